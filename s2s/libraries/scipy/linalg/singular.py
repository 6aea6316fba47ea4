"""`scipy.linalg`: singular values, QR factors, and what is made from them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.ir.types import Symbol
from s2s.libraries.scipy.linalg.stacks import and_in_loop, as_from_loop, require_single
from s2s.libraries.scipy.linalg.systems import checked
from s2s.rules.confirming import turn_down, vet
from s2s.rules.numpy import linalg_spectral as rules
from s2s.rules.numpy.linalg_least_squares import truncated
from s2s.rules.numpy.matrices import dagger, hermitian_from, matrix_axes
from s2s.rules.queries import literal
from s2s.rules.registry import Array, composite, constant, general, observed
from s2s.rules.shapes import typed
from s2s.runtime import lapack, spectral
from s2s.runtime.helpers import detach
from s2s.runtime.linalg import least_squares, pseudo_inverse

general(lapack.driven_svd, infer=rules.singular_types, mixes=True, adjoint=rules.svd_adjoint)(
    rules.svd_tangent
)
constant(lapack.driven_extra_vectors, infer=rules.extra_types)
constant(lapack.pivot_columns, infer=lambda a: typed(np.int32, (*matrix_axes(a)[0], Symbol())))


@composite(linalg.svd)
def svd(
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    a = checked(a, check_finite)
    thin = lapack.driven_svd(a, lapack_driver)
    if not literal(compute_uv):
        return thin[1]
    rest = lapack.driven_extra_vectors(a, lapack_driver) if literal(full_matrices) else None
    return as_from_loop(linalg.svd, rules.finished_svd(thin, rest), a)


@composite(linalg.svdvals)
def svdvals(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return svd(a, False, False, False, check_finite)


def _frame(a: Array) -> Any:
    """A singular value decomposition whose derivatives exist where singular values repeat."""
    return spectral.svd_frame(a, *spectral.thin_svd(detach(a)))


@composite(linalg.polar)
def polar(a: Array, side: str = "right") -> Any:
    if side not in ("right", "left"):
        raise ValueError("`side` must be either 'right' or 'left'")
    u, spectrum, v = _frame(checked(a, True))
    basis = v if side == "right" else u
    return as_from_loop(linalg.polar, (u @ dagger(v), basis @ spectrum @ dagger(basis)), a)


# Older versions of SciPy transpose a complex `A` without conjugating it.
_CONJUGATES = bool(observed(linalg.orthogonal_procrustes, [[1j]], [[1.0]])[0][0, 0].imag < 0)


@composite(linalg.orthogonal_procrustes)
def orthogonal_procrustes(A: Array, B: Array, check_finite: bool = True) -> Any:
    if A.shape[-2] != B.shape[-2] or A.shape[-1] != B.shape[-1]:
        raise ValueError("the shapes of A and B differ")
    A, B = checked(A, check_finite), checked(B, check_finite)
    u, spectrum, v = _frame((dagger(A) if _CONJUGATES else A.mT) @ B)
    results = u @ dagger(v), np.real(np.linalg.trace(spectrum))
    return as_from_loop(linalg.orthogonal_procrustes, results, A, B)


def _threshold(a: Array, rcond: Any) -> Any:
    return max(a.shape[-2], a.shape[-1]) * np.finfo(a.dtype).eps if rcond is None else rcond


def _rank(a: Array, rcond: Any) -> Any:
    s = np.linalg.svdvals(detach(a))
    return np.sum(s > np.asarray(rcond)[..., None] * s[..., :1], axis=-1)


@composite(*and_in_loop(linalg.null_space))
def null_space(A: Array, rcond: Any = None, *, check_finite: bool = True) -> Array:
    require_single(2, A)
    A = checked(A, check_finite)
    rcond = _threshold(A, rcond)
    basis = dagger(svd(detach(A))[2][_rank(A, rcond) :])
    rows = pseudo_inverse(truncated(A, rcond), rcond) @ truncated(A, rcond)
    # Projecting a fixed basis, and making it orthonormal again, follows the space smoothly.
    moved = basis - rows @ basis
    moved = moved @ dagger(np.linalg.inv(np.linalg.cholesky(dagger(moved) @ moved)))
    return spectral.arbitrary_basis(spectral.with_value(moved, basis))


@composite(linalg.pinv)
def pinv(
    a: Array,
    *,
    atol: Any = None,
    rtol: Any = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    a = checked(a, check_finite)
    rcond = _threshold(a, rtol)
    if rcond < 0 or (atol is not None and atol < 0):
        raise ValueError("atol and rtol values must be positive.")
    if atol is not None:
        largest = np.linalg.svdvals(detach(a))[..., 0]
        rcond = rcond + atol / (largest + (largest == 0))
    inverse = pseudo_inverse(a if atol is None and rtol is None else truncated(a, rcond), rcond)
    if literal(return_rank):
        return as_from_loop(linalg.pinv, (inverse, _rank(a, rcond)), a)
    return inverse


@composite(linalg.pinvh)
def pinvh(
    a: Array,
    atol: Any = None,
    rtol: Any = None,
    lower: bool = True,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    a = hermitian_from(checked(a, check_finite), literal(lower))
    return pinv(a, atol=atol, rtol=rtol, return_rank=return_rank, check_finite=False)


# For dependent columns, SciPy gives no residues, or since version 1.18 NaNs.
_HAS_NAN_RESIDUES = np.size(observed(linalg.lstsq, np.zeros((2, 1)), np.ones(2))[1]) > 0


def _residues(a: Array, b: Array, x: Array, rank: int) -> Array:
    is_deficient = rank < a.shape[1]
    if len(a) <= a.shape[1] or (is_deficient and not _HAS_NAN_RESIDUES):
        return np.zeros(0, x.real.dtype)
    squares = np.sum(np.abs(b - a @ x) ** 2, axis=0)
    return np.full_like(squares, np.nan)[()] if is_deficient else squares


@composite(*and_in_loop(linalg.lstsq))
def lstsq(
    a: Array,
    b: Array,
    cond: Any = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: Any = None,
) -> Any:
    a, b = checked(a, check_finite), checked(b, check_finite)
    if a.ndim != 2 or b.ndim > 2:
        raise NotImplementedError("a stack of least-squares problems")
    if len(a) != len(b):
        raise ValueError("Shape mismatch: a and b should have the same number of rows")
    if lapack_driver not in (None, "gelsd", "gelss", "gelsy"):
        raise ValueError("the LAPACK driver is not found")
    columns = b[:, None] if b.ndim == 1 else b
    if cond is None:
        x, rank = least_squares(a, columns, np.finfo(np.result_type(a, b)).eps)
    else:
        if cond >= 1:
            turn_down("`cond` is 1 or more", linalg.lstsq, a, b, cond, lapack_driver=lapack_driver)
        x, rank = least_squares(truncated(a, cond), columns, cond)
    x = x[:, 0] if b.ndim == 1 else x
    if lapack_driver == "gelsy":
        return x, np.zeros(0, x.dtype), int(rank), None
    return x, _residues(a, b, x, rank), int(rank), np.linalg.svdvals(np.asarray(a, x.dtype))


@composite(linalg.qr)
def qr(
    a: Array,
    overwrite_a: bool = False,
    lwork: Any = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> Any:
    a, mode = checked(a, check_finite), literal(mode)
    if mode not in ("full", "qr", "r", "economic"):
        raise NotImplementedError("use `mode='full'`, `'economic'` or `'r'`")
    if lwork is not None:
        vet(linalg.qr, a, False, lwork, mode, pivoting, False)
    order = [lapack.pivot_columns(a)] if literal(pivoting) else []
    if order:
        a = np.take_along_axis(a, order[0][..., None, :], -1)
    q, r = np.linalg.qr(a, "reduced" if mode == "economic" else "complete")
    if mode == "r" and not order and a.ndim > 2 and hasattr(linalg.qr, "__wrapped__"):
        return r  # the loop unpacks a single result
    return as_from_loop(linalg.qr, (r, *order) if mode == "r" else (q, r, *order), a)


@composite(linalg.rq)
def rq(
    a: Array,
    overwrite_a: bool = False,
    lwork: Any = None,
    mode: str = "full",
    check_finite: bool = True,
) -> Any:
    if lwork is not None:
        vet(linalg.rq, a, False, lwork, mode, check_finite)
    if literal(mode) not in ("full", "r", "economic"):
        raise ValueError("Mode argument should be one of ['full', 'r', 'economic']")
    flipped = dagger(checked(a, check_finite)[..., ::-1, ::-1])
    q, r = np.linalg.qr(flipped, "reduced" if mode == "economic" else "complete")
    r, q = [dagger(factor)[..., ::-1, ::-1].copy() for factor in (r, q)]
    return r if mode == "r" else as_from_loop(linalg.rq, (r, q), a)
