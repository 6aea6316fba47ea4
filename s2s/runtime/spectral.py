"""Eigenvalue and singular value decompositions, and what their derivatives are made of.

A cluster is a group of eigenvalues that are equal to within rounding. Its eigenvectors have no
derivative, but the space they span has one. A frame is a basis that follows these spaces smoothly,
with the block-diagonal matrix `spectrum` that the matrix becomes in it.

Each NaN that is made here is `UNDETERMINED`, so a derivative that keeps one is sought as a limit,
and else refused.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.runtime.refusals import undetermined
from s2s.runtime.splitting import close_values, split_eigenvalues, split_singular_values, suspect


def eigh(a: Any, lower: bool) -> tuple[Any, Any]:
    w, v = np.linalg.eigh(a, "L" if lower else "U")
    return split_eigenvalues(w), v


def complex_eig(a: Any) -> tuple[Any, Any]:
    w, v = np.linalg.eig(a)
    return split_eigenvalues(w) + 0j, v + 0j


def thin_svd(a: Any, is_for_values: bool = False) -> tuple[Any, Any, Any]:
    """Asked for values alone, LAPACK gives NaN for an infinite matrix. For vectors it may hang."""
    if is_for_values and np.isinf(a).any():
        is_lost: Any = np.isnan(np.linalg.svdvals(a)).any(-1, keepdims=True)
        u, s, vh = thin_svd(np.where(np.isinf(a), 0, a))
        return np.where(is_lost[..., None], np.nan, u), np.where(is_lost, np.nan, s), vh
    return split_singular_values(*np.linalg.svd(a, full_matrices=False))


def extra_singular_vectors(a: Any) -> tuple[Any, Any]:
    """The columns of `u` and of `v` that only a full decomposition has."""
    k = min(a.shape[-2:])
    if a.shape[-1] == a.shape[-2]:
        return (np.zeros((*a.shape[:-1], 0), (a[..., :0] * 1.0).dtype),) * 2
    u, _, vh = np.linalg.svd(a)
    return u[..., k:], vh[..., k:, :].conj().mT


def diagonal_matrices(w: Any, dtype: Any) -> Any:
    result, k = np.zeros((*w.shape, w.shape[-1]), dtype), np.arange(w.shape[-1])
    result[..., k, k] = w
    return result


def eigh_frame(a: Any, w: Any, v: Any, lower: bool) -> tuple[Any, Any]:
    return diagonal_matrices(w, v.dtype), v.copy()


def svd_frame(a: Any, u: Any, s: Any, vh: Any) -> tuple[Any, Any, Any]:
    return u.copy(), diagonal_matrices(s, u.dtype), vh.conj().mT.copy()


def eig_frame(a: Any, w: Any, v: Any) -> tuple[Any, Any]:
    """Eigenvectors that are nearly dependent give way to a basis of their invariant subspace."""
    spectrum, basis = diagonal_matrices(w, v.dtype), v.copy()
    if not v.size:
        return spectrum, basis
    least = np.finfo(v.dtype).eps ** 0.45
    rows = np.abs(v).max(-1, keepdims=True)
    s = np.linalg.svd(v / (rows + (rows == 0)), compute_uv=False)
    for k in map(
        tuple, np.argwhere((s[..., -1] < least * s[..., 0]) | (rows.min((-2, -1)) < least))
    ):
        values, left = np.linalg.eig(a[k].T)
        left = left[:, np.abs(w[k][:, None] - values).argmin(-1)]
        overlap = np.abs(np.sum(left * v[k], 0))
        good = overlap > least * np.maximum(np.sum(np.abs(left * v[k]), 0), least)
        good &= ~clustered(spectrum[k]).any(-1)
        if np.sum(~good) > 1:
            rest = np.linalg.svd(left[:, good].T)[2][good.sum() :].conj().T
            basis[k][:, ~good] = rest
            block = rest.conj().T @ a[k] @ rest
            spectrum[k][np.ix_(~good, ~good)] = block + (block == 0) * np.finfo(v.dtype).tiny
    return spectrum, basis


def coupled(spectrum: Any) -> Any:
    """The eigenvalues of the one block that `eig_frame` could not make diagonal."""
    return ((spectrum != 0) & ~np.eye(spectrum.shape[-1], dtype=bool)).any(-1)


def clustered(spectrum: Any) -> Any:
    """Which pairs of different eigenvalues are in one cluster."""
    w, eps = spectrum.diagonal(0, -2, -1), np.finfo(spectrum.dtype).eps
    size, n = np.abs(w), w.shape[-1]
    reach = 8 * n**0.5 * eps * size.max(-1, keepdims=True, initial=0) + eps**0.6 * size
    near = np.abs(w[..., None] - w[..., None, :]) <= reach[..., None]
    block = coupled(spectrum)
    return (near | near.mT | (block[..., None] & block[..., None, :])) & ~np.eye(n, dtype=bool)


def over_gaps(m: Any, spectrum: Any) -> Any:
    """The `x` with `x @ spectrum - spectrum @ x == m` between clusters, and zero within them."""
    w, n = spectrum.diagonal(0, -2, -1), spectrum.shape[-1]
    within = clustered(spectrum) | np.eye(n, dtype=bool)
    gaps = w[..., None, :] - w[..., None]
    result = np.where(within, 0, m / np.where(gaps == 0, 1, gaps))
    blocks = coupled(spectrum)
    for k in map(tuple, np.argwhere(blocks.any(-1))):
        block = blocks[k]
        for j in np.flatnonzero(~block):
            shifted = w[k][j] * np.eye(block.sum()) - spectrum[k][np.ix_(block, block)]
            result[k][block, j] = np.linalg.solve(shifted, m[k][block, j])
            result[k][j, block] = -np.linalg.solve(shifted.T, m[k][j, block])
    return result


def suspect_if_close(spectrum: Any) -> Any:
    """Zeros. A second derivative divides twice by each gap, which may be too small for that."""
    close = close_values(spectrum.diagonal(0, -2, -1))
    if np.count_nonzero(close) > spectrum.size // max(spectrum.shape[-1], 1):
        suspect(close & ~clustered(spectrum) & ~np.eye(spectrum.shape[-1], dtype=bool))
    return np.zeros_like(spectrum)


def over_sums(m: Any, spectrum: Any) -> Any:
    """The `x` with `x @ spectrum + spectrum @ x == m`, and zero where that leaves it open."""
    s = spectrum.diagonal(0, -2, -1).real
    sums = s[..., None, :] + s[..., None]
    return m / np.where(sums > np.finfo(s.dtype).tiny, sums, np.inf)


def significant(m: Any, whole: Any) -> Any:
    """The entries of `m` that are more than the rounding error of the matrices `whole`."""
    size = np.abs(whole).max((-2, -1), keepdims=True, initial=0, where=np.isfinite(whole))
    return ~(np.abs(m) <= np.finfo(size.dtype).eps ** 0.55 * size)


def nan_if_split(m: Any, spectrum: Any, weights: Any) -> Any:
    """NaN where `m` mixes two eigenvectors of a cluster and `weights` is not 0, else zero."""
    split = clustered(spectrum)
    if split.any():
        split = split & (weights != 0) & (significant(m, m) | coupled(spectrum)[..., None])
    return undetermined(split, spectrum.dtype)


def moved_eigenvalues(m: Any, spectrum: Any) -> Any:
    """The tangents of the eigenvalues, where `m` is that of the matrix, seen in the frame."""
    return m.diagonal(0, -2, -1) + undetermined(coupled(spectrum), m.dtype)


def within_clusters(g_w: Any, turn: Any, spectrum: Any, kind: str) -> Any:
    """The diagonal blocks of the adjoint of a matrix, seen in the frame. NaN where unknown.

    `g_w` is the adjoint of the eigenvalues and `turn` that of the eigenvectors. `kind` says what
    reaches the output: "values", "vectors", or "both".
    """
    result = diagonal_matrices(g_w, spectrum.dtype)
    pairs = clustered(spectrum)
    if not pairs.any():
        return result
    weights = g_w[..., None]
    unknown = coupled(spectrum)[..., None] & (weights != 0)
    if kind != "values":
        unknown = unknown | significant(turn - turn.conj().mT, turn)  # the basis matters
    if kind == "both":
        # With a single cluster, `v @ f(w) @ inv(v)` can hide from `turn` altogether, and
        # from `g_w` too, as an entry off the diagonal of a logarithm of the identity does.
        alone = (pairs.sum(-1) == pairs.shape[-1] - 1)[..., None]
        uneven = significant(weights - weights.mT, weights)
        unknown = unknown | uneven | alone | significant(turn, turn).any(-2, keepdims=True)
    return result + undetermined(pairs & unknown, result.dtype)


def vectors_read(spectrum: Any, picks: Any) -> Any:
    """Which vectors the program reads, or all if `picks` is None.

    Each pick is a matrix, the axis along which its vectors lie, and the paths of indices into it.
    """
    result = np.full(spectrum.shape[:-1], picks is None)
    numbers = np.arange(result.size).reshape(result.shape)
    for matrix, axis, paths in picks or ():
        for path in paths:
            places = np.broadcast_to(np.expand_dims(numbers, axis), matrix.shape)
            for index in path:
                places = places[index]
            result.reshape(-1)[places] = True
    return result


def nan_if_hidden(turn: Any, spectrum: Any, basis: Any, picks: Any) -> Any:
    """NaN for a cluster that may matter although its vectors have no adjoint, else zero.

    In `(v * np.sinh(w)) @ v.T`, a cluster at 0 has none although it is read. Its values
    show that it matters, unless they all get the same weight. A pattern in its vectors makes that
    likely. Without one the cluster is only suspect.
    """
    pairs = clustered(spectrum)
    if pairs.any():
        is_idle = ~significant(turn, turn).any(-2) & vectors_read(spectrum, picks)
        present = significant(basis, basis)
        apart = present.mT @ ~present  # one vector has an entry where another has none
        hidden = apart & apart.mT
        pairs &= is_idle[..., None] & is_idle[..., None, :]
        suspect(pairs)
        sizes = np.abs(basis)
        for k in np.unique(np.nonzero(pairs)[-1]):  # or two differ only in signs
            alike = ~significant(sizes - sizes[..., k, None], sizes)
            hidden[..., k, :] |= alike.all(-2, where=present)
        pairs &= hidden
    return undetermined(pairs, spectrum.dtype)


def nan_if_turned(g: Any, basis: Any) -> Any:
    """Zero, or NaN if the adjoint `g` tells one orthonormal basis of a space from another."""
    turned = np.zeros((*g.shape[:-2], 1, 1), bool)
    if g.any():
        turn = basis.conj().mT @ g
        turned = significant(turn - turn.conj().mT, g).any((-2, -1), keepdims=True)
    return undetermined(turned, g.dtype)


def complement(basis: Any, rest: Any) -> Any:
    """`rest`, which spans what the orthonormal columns of `basis` leave out."""
    return rest.copy()


def arbitrary_basis(basis: Any) -> Any:
    """`basis`, of which only the span is determined."""
    return basis.copy()


def nan_slope(x: Any, where: Any) -> Any:
    """`x`, which has no derivative `where` this is true."""
    return x + np.zeros_like(where)


def with_value(x: Any, value: Any) -> Any:
    """`value`, with the derivative of `x`, which is the same to rounding."""
    return value.copy()
