"""`numpy.linalg`: eigenvalues, singular values and their vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number, derive
from s2s.rules.masked_nans import zero_if_unused
from s2s.rules.numpy.linalg_frames import (
    Triple,
    adjoint_in_frame,
    divisors,
    eigenvector_turn,
    outside,
    singular_vector_changes,
    unpaired,
)
from s2s.rules.numpy.matrices import (
    dagger,
    floating,
    hermitian_from,
    matrix_axes,
    onto_triangle,
    real_of,
    shorter,
)
from s2s.rules.queries import conj, literal
from s2s.rules.registry import Array, Pair, composite, constant, general
from s2s.rules.shapes import typed
from s2s.runtime import spectral
from s2s.runtime.helpers import absorbing_mul, detach
from s2s.runtime.linalg import inverse_or_nan
from s2s.runtime.refusals import undetermined
from s2s.runtime.spectral import moved_eigenvalues, nan_slope, over_sums

EighResult: Any = type(np.linalg.eigh(np.eye(1)))
EigResult: Any = type(np.linalg.eig(np.eye(1)))
SVDResult: Any = type(np.linalg.svd(np.eye(1)))
HAS_REAL_EIG = not np.iscomplexobj(np.linalg.eigvals(np.eye(1)))
_SIGNS_ZEROS = bool(np.linalg.svd(np.zeros((1, 1)), hermitian=True).Vh.any())
"""Older versions of NumPy multiply the vector of a zero eigenvalue by its sign, which is 0."""
Used = tuple[bool, ...]
WHOLE = (((),),) * 3
"""For `picked`: each result is read whole."""


def steady_phase(entries: Array) -> Array:
    """Ones, with the derivative that keeps these entries of complex vectors real, like LAPACK."""
    clear = np.abs(entries) > np.finfo(entries.dtype).eps ** 0.35
    entries = np.where(clear, entries, 1.0)
    ratio = detach(entries) / entries
    return ratio / np.abs(ratio)


# Hermitian matrices


def hermitian_types(a: Value, *_: Tree) -> tuple[Number, Number]:
    (stack, n, _columns), dtype = matrix_axes(a), floating(a)
    return typed(real_of(dtype), (*stack, n)), typed(dtype, (*stack, n, n))


def eigh_adjoint(
    g: Pair,
    out: Pair,
    a: Array,
    lower: bool,
    *_: Any,
    used: Used = (True, True),
    picked: Any = WHOLE,
) -> Array:
    spectrum, basis = spectral.eigh_frame(a, *out, lower)
    turn, picks = dagger(basis) @ g[1], ((basis, -2, picked[1]),)
    inner = adjoint_in_frame(g[0], turn, (spectrum, basis), (used[0], used[1]), picks)
    return onto_triangle(basis @ inner @ dagger(basis), lower)


@general(spectral.eigh, infer=hermitian_types, mixes=True, adjoint=eigh_adjoint)
def eigh_tangent(
    d_a: Array, out: Pair, a: Array, lower: bool, *_: Any, used: Used = (True, True)
) -> Pair:
    spectrum, basis = spectral.eigh_frame(a, *out, lower)
    m = dagger(basis) @ hermitian_from(d_a, lower) @ basis
    return np.real(moved_eigenvalues(m, spectrum)), basis @ eigenvector_turn(m, spectrum, used[0])


def with_lapack_phases(v: Array, lower: bool) -> Array:
    """The reduction to a real tridiagonal matrix leaves one row of the eigenvectors real."""
    if not np.iscomplexobj(v):
        return v
    return v * steady_phase(v[..., :1, :] if lower else v[..., -1:, :])


def _is_lower(uplo: str) -> bool:
    if literal(uplo).upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    return bool(literal(uplo).upper() == "L")


@composite(np.linalg.eigh)
def eigh(a: Array, UPLO: str = "L") -> Any:
    w, v = spectral.eigh(a, _is_lower(UPLO))
    return EighResult(w, with_lapack_phases(v, _is_lower(UPLO)))


@composite(np.linalg.eigvalsh)
def eigvalsh(a: Array, UPLO: str = "L") -> Array:
    return spectral.eigh(a, _is_lower(UPLO))[0]


# General matrices


def general_types(a: Value) -> tuple[Number, Number]:
    (stack, n, _), dtype = matrix_axes(a), np.result_type(floating(a), np.complex64)
    return typed(dtype, (*stack, n)), typed(dtype, (*stack, n, n))


def eig_adjoint(g: Pair, out: Pair, a: Array, *, used: Used = (True, True)) -> Array:
    spectrum, basis = spectral.eig_frame(a, *out)
    # Vectors that need not be orthogonal can depend on the basis in a way that `turn` hides.
    inner = adjoint_in_frame(g[0], dagger(basis) @ g[1], (spectrum, basis), (True, used[1]))
    return dagger(inverse_or_nan(basis)) @ inner @ dagger(basis)


@general(spectral.complex_eig, infer=general_types, mixes=True, adjoint=eig_adjoint)
def eig_tangent(d_a: Array, out: Pair, a: Array) -> Pair:
    spectrum, basis = spectral.eig_frame(a, *out)
    m = inverse_or_nan(basis) @ d_a @ basis
    return moved_eigenvalues(m, spectrum), basis @ eigenvector_turn(m, spectrum, True)


def normalized(v: Array) -> Array:
    """LAPACK's complex eigenvectors, which keep length 1 and a real largest entry as they move."""
    size = np.abs(v) * (v.imag == 0)
    largest = np.arange(v.shape[-2])[:, None] == np.argmax(size, axis=-2, keepdims=True)
    phase = steady_phase(np.sum(np.where(largest, v, 0.0), axis=-2, keepdims=True))
    return v * (phase / np.linalg.norm(v, axis=-2, keepdims=True))


def _comes_out_real(a: Array, w: Array) -> Any:
    return HAS_REAL_EIG and not np.iscomplexobj(a) and np.all(w.imag == 0)


@composite(np.linalg.eig)
def eig(a: Array) -> Any:
    w, v = spectral.complex_eig(a)
    v = normalized(v)
    if _comes_out_real(a, w):
        w, v = w.real.copy(), v.real.copy()
    return EigResult(w, v)


@composite(np.linalg.eigvals)
def eigvals(a: Array) -> Array:
    w = spectral.complex_eig(a)[0]
    return w.real.copy() if _comes_out_real(a, w) else w


# Singular values


def singular_types(a: Value, *_: Tree) -> tuple[Number, Number, Number]:
    (stack, m, n), dtype = matrix_axes(a), floating(a)
    k = shorter(m, n)
    values = typed(real_of(dtype), (*stack, k))
    return typed(dtype, (*stack, m, k)), values, typed(dtype, (*stack, k, n))


def extra_types(a: Value, *_: Tree) -> tuple[Number, ...]:
    (stack, m, n), dtype = matrix_axes(a), floating(a)
    return tuple(
        typed(dtype, (*stack, size, derive("({} - {})", size, shorter(m, n)))) for size in (m, n)
    )


constant(spectral.extra_singular_vectors, infer=extra_types)


def _open_at_zero(u: Array, s: Array, v: Array) -> Array:
    return unpaired(s <= np.finfo(s.dtype).tiny, u, v)


def svd_adjoint(
    g: Triple, out: Triple, a: Array, *_: Any, used: Used = (True, True, True), picked: Any = WHOLE
) -> Array:
    u, spectrum, v = spectral.svd_frame(a, *out)
    is_open = _open_at_zero(u, out[1], v)
    if not used[0] and not used[2]:
        inner = adjoint_in_frame(nan_slope(g[1], is_open), spectrum, (spectrum, u), (True, False))
        return zero_if_unused(u @ inner @ dagger(v), g[1], a.ndim - 2)
    g_u, g_v = g[0], dagger(g[2])
    # `u f(s) v` has a slope at a singular value of zero, which the vectors' adjoints do not show.
    g_s = absorbing_mul(g[1], 1.0 + undetermined(is_open, g[1].dtype))
    left, right = dagger(u) @ g_u, dagger(v) @ g_v
    picks = ((u, -2, picked[0]), (out[2], -1, picked[2]))
    inner = adjoint_in_frame(g_s, left + right, (spectrum, u), (used[1], True), picks)
    spectrum, inverse = divisors(u, spectrum, v)
    apart = over_sums((left - right) - dagger(left - right), spectrum)
    inner = 0.5 * (inner + dagger(inner) + apart)
    d_a = (u @ inner + outside(u, g_u) @ inverse) @ dagger(v)
    return d_a + u @ dagger(outside(v, g_v) @ inverse)


@general(spectral.thin_svd, infer=singular_types, mixes=True, adjoint=svd_adjoint)
def svd_tangent(
    d_a: Array, out: Triple, a: Array, *_: Any, used: Used = (True, True, True)
) -> Triple:
    u, spectrum, v = spectral.svd_frame(a, *out)
    inner = dagger(u) @ d_a @ v
    m = 0.5 * (inner + dagger(inner))
    turn = eigenvector_turn(m, spectrum, used[1])
    d_u, d_v = singular_vector_changes(d_a, inner, turn, (u, spectrum, v))
    return d_u, np.real(moved_eigenvalues(m, spectrum)), dagger(d_v)


def _completed(basis: Array, rest: Array) -> Array:
    return np.concatenate([basis, spectral.arbitrary_basis(spectral.complement(basis, rest))], -1)


def finished_svd(thin: Triple, rest: Pair | None) -> Triple:
    """LAPACK's decomposition, from its thin part and perhaps the `rest` of the vectors."""
    u, s, vh = thin
    is_open = _open_at_zero(u, s, vh.mT)
    u, vh = nan_slope(u, is_open[..., None, :]), nan_slope(vh, is_open[..., None])
    if np.iscomplexobj(u):
        is_wide = u.shape[-2] < vh.shape[-1]
        phase = steady_phase(np.where(is_wide, u[..., :1, :], conj(vh[..., :1]).mT))
        u, vh = u * phase, dagger(phase) * vh
    if rest is not None and u.shape[-2] != vh.shape[-1]:
        u, vh = _completed(u, rest[0]), dagger(_completed(dagger(vh), rest[1])).copy()
    return u, s, vh


def _from_eigh(a: Array) -> Triple:
    w, v = np.linalg.eigh(a)
    order = np.argsort(np.abs(w))[..., ::-1]
    w, u = np.take_along_axis(w, order, -1), np.take_along_axis(v, order[..., None, :], -1)
    sign = np.copysign(1, detach(w)) if _SIGNS_ZEROS else np.sign(w)
    return u, np.abs(w), dagger(u * sign[..., None, :])


@composite(np.linalg.svd)
def svd(
    a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    if literal(hermitian):
        parts = _from_eigh(a)
        return SVDResult(*parts) if literal(compute_uv) else parts[1]
    if not literal(compute_uv):
        return spectral.thin_svd(a, True)[1]
    rest = spectral.extra_singular_vectors(a) if literal(full_matrices) else None
    return SVDResult(*finished_svd(spectral.thin_svd(a), rest))


@composite(np.linalg.svdvals)
def svdvals(x: Array, /) -> Array:
    return spectral.thin_svd(x, True)[1]
