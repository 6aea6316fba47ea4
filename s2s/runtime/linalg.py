"""Triangular matrices, Cholesky factors and cofactors, for stacks of matrices, in NumPy alone."""

from __future__ import annotations

from typing import Any

import numpy as np


def half_lower(a: Any) -> Any:
    """The lower triangle with half the real diagonal, so that `t + t.conj().mT` is Hermitian."""
    result, k = np.tril(a * 1.0), np.arange(a.shape[-1])
    result[..., k, k] = 0.5 * result[..., k, k].real
    return result


def substitute_blocks(a: Any, b: Any, lower: bool) -> Any:
    """Solve with a triangular matrix by halves, so that products do most of the work."""
    n = a.shape[-1]
    if n <= 48:
        return np.linalg.solve(a, b)
    top, bottom = slice(n // 2), slice(n // 2, n)
    first, then = (top, bottom) if lower else (bottom, top)
    known = substitute_blocks(a[..., first, first], b[..., first, :], lower)
    rest = substitute_blocks(
        a[..., then, then], b[..., then, :] - a[..., then, first] @ known, lower
    )
    return np.concatenate((known, rest) if lower else (rest, known), axis=-2)


def solve_factor(a: Any, b: Any) -> Any:
    """`np.linalg.solve(a, b)`, faster where `a` proves to be triangular."""
    n = a.shape[-1]
    if n > 64 and a.shape[-2] == n == b.shape[-min(b.ndim, 2)] and np.isfinite(np.vdot(a, a)):
        above = ~np.tri(n, dtype=bool)
        lower = not a[..., 0, -1].any() and not ((a != 0) & above).any()
        if lower or not ((a.mT != 0) & above).any():
            if b.ndim == 1:
                return substitute_blocks(a, b[:, None], lower)[..., 0]
            return substitute_blocks(a, b, lower)
    return np.linalg.solve(a, b)


def cholesky_adjoint(g: Any, factor: Any) -> Any:
    """The Hermitian adjoint of `a`, given the adjoint `g` of its lower Cholesky factor.

    It undoes the factorisation one block of columns at a time, with 2n^3/3 operations in products,
    where the closed formula takes six times as many.
    """
    n, width = factor.shape[-1], 40
    if not factor.diagonal(0, -2, -1).all():  # zeros stand for unused entries that were not finite
        is_gap = (factor == 0) & np.eye(n, dtype=bool)
        factor = np.where(is_gap, np.finfo(factor.dtype).max ** 0.4, factor)
    result = np.empty(factor.shape, np.result_type(g, factor))
    for start in reversed(range(0, n, width)):
        block, below = slice(start, start + width), slice(start + width, n)
        corner = factor[..., block, block]
        inverse = inverse_or_nan(corner)
        d_corner = g[..., block, block]
        if start + width < n:
            panel = factor[..., below, block]
            d_panel = (0.5 * g[..., below, block] - result[..., below, below] @ panel) @ inverse
            result[..., below, block] = d_panel
            result[..., block, below] = d_panel.conj().mT
            d_corner = d_corner - 2.0 * (d_panel.conj().mT @ panel)
        half = inverse.conj().mT @ half_lower(corner.conj().mT @ np.tril(d_corner)) @ inverse
        result[..., block, block] = 0.5 * (half + half.conj().mT)
    return result


def slogdet(a: Any) -> tuple[Any, Any]:
    sign, logarithm = np.linalg.slogdet(a)
    return sign, logarithm


def inverse_or_nan(a: Any) -> Any:
    """`np.linalg.inv(a)`, with NaN for each matrix that is singular."""
    try:
        return np.linalg.inv(a)
    except np.linalg.LinAlgError:
        singular = (np.linalg.slogdet(a)[0] == 0)[..., None, None]
        harmless = np.where(singular, np.eye(a.shape[-1], dtype=a.dtype), a)
        return np.where(singular, np.nan, np.linalg.inv(harmless))


def cofactors(a: Any, det: Any) -> Any:
    """The gradient of the determinant `det` of `a`, which exists where the inverse does not."""
    if a.ndim == 2 and 1e-30 < abs(det) < 1e30:
        return det * np.linalg.inv(a).T
    with np.errstate(all="ignore"):
        det = np.asarray(det)
        result = det[..., None, None] * inverse_or_nan(a).mT
        lost = ~np.isfinite(result).all((-2, -1)) | (abs(det) < np.finfo(det.dtype).tiny)
        lost = lost & np.isfinite(a).all((-2, -1))
        if lost.any():
            u, s, vh = np.linalg.svd(a[lost])
            others = np.where(np.eye(a.shape[-1], dtype=bool), 1, s[:, None, :]).prod(-1)
            others = others * (np.linalg.det(u) * np.linalg.det(vh))[:, None]
            result[lost] = (u.conj() * others[:, None, :]) @ vh.conj()
    return result


def around_singular(a: Any) -> tuple[Any, Any]:
    """Shifts that make `a` regular, and weights that interpolate cofactors from there to `a`.

    Along a direction of rank r, cofactors are polynomials of degree r, so this is exact.
    """
    finite = np.where(np.isfinite(a), a, 0)
    s = np.linalg.svd(finite, compute_uv=False)
    small = s <= 1e-4 * s[..., :1]
    if not small.any():
        return np.zeros((1, *a.shape), a.dtype), np.ones((1,) * (a.ndim + 1), s.dtype)
    u, s, vh = np.linalg.svd(finite)
    count = int(small.sum(-1).max()) // 2 * 2 + 2  # even, so that no node is 0
    angles = (np.arange(count) + 0.5) * np.pi / count
    nodes = np.cos(angles)
    weights = (-1.0) ** np.arange(count) * np.tan(angles)
    least_kept = np.where(small, s[..., :1], s).min(-1, keepdims=True)
    size = np.maximum(least_kept, 4 * count * (small * s).max(-1, keepdims=True))
    direction = (u * (small * (size + (size == 0)))[..., None, :]) @ vh
    stacked = (count,) + (1,) * a.ndim
    nodes, weights = (x.astype(s.dtype).reshape(stacked) for x in (nodes, weights / weights.sum()))
    return nodes * direction, weights


def thin_qr(a: Any) -> tuple[Any, Any]:
    q, r = np.linalg.qr(a)
    return q, r


def householder_complement(a: Any) -> Any:
    """The columns that only a complete QR decomposition has."""
    return np.linalg.qr(a, "complete")[0][..., min(a.shape[-2:]) :]


def least_squares(a: Any, b: Any, rcond: Any) -> tuple[Any, Any]:
    x, _, rank, _ = np.linalg.lstsq(a, b, rcond)
    return x, rank


def pseudo_inverse(a: Any, rcond: Any) -> Any:
    return np.linalg.pinv(a, rcond)
