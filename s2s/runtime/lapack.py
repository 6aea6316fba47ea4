"""Calls of `scipy.linalg` in the forms that its derivatives need."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.runtime.splitting import split_eigenvalues, split_singular_values


def require_finite(a: Any) -> None:
    if not np.isfinite(a).all():
        raise ValueError("array must not contain infs or NaNs")


def structured_solve(a: Any, b: Any, assume_a: str | None) -> Any:
    """A solve with a matrix that is given in full and has the structure that it is said to."""
    options = {} if assume_a is None else {"assume_a": assume_a}
    return linalg.solve(a, b, check_finite=False, **options)


def toeplitz_solve(a: Any, b: Any) -> Any:
    """A solve with a Toeplitz matrix that is given in full."""
    return linalg.solve_toeplitz((a[:, 0], a[0]), b, check_finite=False)


def factored_solve(a: Any, b: Any, factors: Any, is_adjoint: bool) -> Any:
    """A solve with `a` or its adjoint, by what `lu_factor` or `cho_factor` has made of it."""
    if isinstance(factors[1], bool):
        return linalg.cho_solve(factors, b, check_finite=False)
    return linalg.lu_solve(factors, b, 2 * is_adjoint, check_finite=False)


def packed_cholesky(a: Any, lower: bool, check_finite: bool) -> Any:
    return linalg.cho_factor(a, lower, check_finite=check_finite)[0]


def packed_lu(a: Any, check_finite: bool) -> Any:
    return tuple(linalg.lu_factor(a, check_finite=check_finite))


def row_order(pivots: Any, rows: int) -> Any:
    """The rows of a matrix, in the order that the swaps of `lu_factor` leave them in."""
    order = np.empty((*pivots.shape[:-1], rows), np.intp)
    for k in np.ndindex(pivots.shape[:-1]):
        places = np.arange(float(rows))[:, None]
        order[k] = linalg.lapack.dlaswp(places, pivots[k])[:, 0] if pivots.size else places[:, 0]
    return order


def pivot_columns(a: Any) -> Any:
    return linalg.qr(a, mode="r", pivoting=True, check_finite=False)[1]


# Bands. Row `i` of one holds the diagonal `above - i`, each entry in its own column.


def _diagonals(below: int, above: int, n: int) -> list[tuple[int, slice, slice]]:
    """For each row of a band, the rows and the columns of the matrix that it fills."""
    offsets = [k for k in range(-above, below + 1) if abs(k) < n]
    return [
        (above + k, slice(max(k, 0), n + min(k, 0)), slice(max(-k, 0), n - max(k, 0)))
        for k in offsets
    ]


def band_solve(band: Any, b: Any, below: int, above: int, definite: bool = False) -> Any:
    if definite:
        return linalg.solveh_banded(band[..., : above + 1, :], b, check_finite=False)
    return linalg.solve_banded((below, above), band, b, check_finite=False)


def band_transpose(band: Any, below: int, above: int) -> Any:
    result = np.zeros(band.shape, band.dtype)
    for i, rows, columns in _diagonals(below, above, band.shape[-1]):
        result[..., -1 - i, rows] = band[..., i, columns]
    return result


def band_product(band: Any, x: Any, below: int, above: int) -> Any:
    stack = np.broadcast_shapes(band.shape[:-2], x.shape[:-2])
    result = np.zeros((*stack, *x.shape[-2:]), np.result_type(band, x))
    for i, rows, columns in _diagonals(below, above, band.shape[-1]):
        result[..., rows, :] += band[..., i, columns, None] * x[..., columns, :]
    return result


def band_outer(left: Any, right: Any, below: int, above: int) -> Any:
    """The band of `left @ right.mT`."""
    stack, n = np.broadcast_shapes(left.shape[:-2], right.shape[:-2]), left.shape[-2]
    result = np.zeros((*stack, below + above + 1, n), np.result_type(left, right))
    for i, rows, columns in _diagonals(below, above, n):
        result[..., i, columns] = (left[..., rows, :] * right[..., columns, :]).sum(-1)
    return result


# Spectral decompositions. The signs and the order of their vectors depend on the driver.


def driven_eigh(a: Any, lower: bool, driver: str | None) -> tuple[Any, Any]:
    w, v = linalg.eigh(a, lower=lower, driver=driver, check_finite=False)
    return split_eigenvalues(w), v


def driven_svd(a: Any, driver: str) -> tuple[Any, Any, Any]:
    return split_singular_values(*linalg.svd(a, False, check_finite=False, lapack_driver=driver))


def driven_extra_vectors(a: Any, driver: str) -> tuple[Any, Any]:
    """The columns of `u` and of `v` that only a full decomposition has."""
    k = min(a.shape[-2:])
    if a.shape[-1] == a.shape[-2]:
        return a[..., :0].copy(), a[..., :0].copy()
    u, _, vh = linalg.svd(a, check_finite=False, lapack_driver=driver)
    return u[..., k:], vh[..., k:, :].conj().mT


def hermitian_vectors(
    a: Any, b: Any, lower: bool, type: int, by_index: Any, by_value: Any, driver: str | None
) -> Any:
    options = {"subset_by_index": by_index, "subset_by_value": by_value, "driver": driver}
    return linalg.eigh(a, b, lower=lower, type=type, check_finite=False, **options)[1]


def tridiagonal_vectors(d: Any, e: Any, select: str, select_range: Any, driver: str) -> Any:
    return linalg.eigh_tridiagonal(d, e, False, select, select_range, lapack_driver=driver)[1]


def band_vectors(band: Any, lower: bool, select: str, select_range: Any) -> Any:
    return linalg.eig_banded(band, lower, select=select, select_range=select_range)[1]


def driven_eig(a: Any) -> tuple[Any, Any]:
    w, v = linalg.eig(a, check_finite=False)
    return split_eigenvalues(w), v + 0j


def left_vectors(a: Any) -> Any:
    return linalg.eig(a, left=True, check_finite=False)[1] + 0j


def pencil_vectors(a: Any, b: Any) -> Any:
    return linalg.eig(a, b, check_finite=False)[1] + 0j


def pencil_values(a: Any, b: Any, with_vectors: bool) -> Any:
    return linalg.eig(a, b)[0] if with_vectors else linalg.eigvals(a, b)


def pencil_order(w: Any, wanted: Any) -> Any:
    """The indices that put the eigenvalues `w` in the order of those that are `wanted`."""
    distances, order = np.abs(wanted[:, None] - w), np.empty(len(w), np.intp)
    for k in range(len(w)):
        order[k] = np.argmin(distances[k])
        distances[:, order[k]] = np.inf
    return order


# Matrix functions and equations


def matrix_slope(a: Any, e: Any, name: str) -> Any:
    """The derivative of the matrix function "expm" or "logm" at `a`, in the direction `e`."""
    n, dtype = a.shape[-1], np.result_type(a, e, 1j if name == "logm" else 1.0)
    if np.iscomplexobj(e) and not np.iscomplexobj(a):  # real arithmetic keeps to a branch cut
        real = matrix_slope(a, e.real, name).astype(dtype)
        return real + 1j * matrix_slope(a, e.imag, name) if e.imag.any() else real
    size = np.abs(e).max((-2, -1), keepdims=True, initial=0)
    if not size.any() or not np.isfinite(size).all():
        return np.full(np.broadcast_shapes(a.shape, e.shape), np.nan if size.any() else 0, dtype)
    if not (is_finite := np.isfinite(a).all((-2, -1), keepdims=True)).all():
        slope = matrix_slope(np.where(is_finite, a, np.eye(n, dtype=a.dtype)), e, name)
        return np.where(is_finite | (size == 0), slope, np.nan)
    if name == "expm" and a.ndim == e.ndim == 2 and n > 30:
        return linalg.expm_frechet(a, e, compute_expm=False, check_finite=False).astype(dtype)
    # The corner of f([[a, e], [0, a]]). A large `e` would make it lose digits to squaring.
    reach = np.abs(a).max((-2, -1), keepdims=True, initial=np.finfo(dtype).eps)
    scale = np.where(size > 0, size, 1) / reach
    stack = np.broadcast_shapes(a.shape[:-2], e.shape[:-2])
    block = np.zeros((*stack, 2 * n, 2 * n), np.result_type(a, e, 1.0))
    block[..., :n, :n] = block[..., n:, n:] = a
    block[..., :n, n:] = e / scale
    try:
        return (getattr(linalg, name)(block)[..., :n, n:] * scale).astype(dtype)
    except ValueError:  # the logarithm of a singular matrix has no finite slope
        return np.full((*stack, n, n), np.nan, dtype)


def sylvester(a: Any, b: Any, q: Any) -> Any:
    """The `x` with `a @ x + x @ b == q`. SciPy needs all three real, or all three complex."""
    dtype = np.result_type(a, b, q, 1.0)
    is_finite = [np.isfinite(m).all((-2, -1), keepdims=True) for m in (a, b)]
    if not (is_posed := is_finite[0] & is_finite[1]).all():
        a, b = (np.where(is_posed, m, np.eye(m.shape[-1], dtype=m.dtype)) for m in (a, b))
        return np.where(
            is_posed | (q == 0).all((-2, -1), keepdims=True), sylvester(a, b, q), np.nan
        )
    if dtype.kind == "c" and not np.iscomplexobj(a) and not np.iscomplexobj(b):
        real = sylvester(a, b, q.real).astype(dtype)
        return real + 1j * sylvester(a, b, q.imag) if q.imag.any() else real
    return linalg.solve_sylvester(*(m.astype(dtype, copy=False) for m in (a, b, q)))


def stein(a: Any, q: Any, method: str | None) -> Any:
    """The `x` with `x == a @ x @ a.conj().T + q`."""
    dtype = np.result_type(a, q, 1.0)
    if not np.isfinite(q).all():
        return np.full(np.broadcast_shapes(a.shape, q.shape), np.nan, dtype)
    return linalg.solve_discrete_lyapunov(a.astype(dtype), q.astype(dtype), method)


def riccati(a: Any, b: Any, q: Any, r: Any, s: Any, discrete: bool, balanced: bool) -> Any:
    solve = linalg.solve_discrete_are if discrete else linalg.solve_continuous_are
    return solve(a, b, q, r, s=s if s.any() else None, balanced=balanced)


def principal_root(a: Any) -> Any:
    """SciPy 1.13 returns a complex root in extended precision, which LAPACK cannot take."""
    root = linalg.sqrtm(a)
    return root.astype(complex) if root.dtype.itemsize > 16 else root
