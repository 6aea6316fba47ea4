"""`numpy.linalg`: QR decompositions, pseudo-inverses and least squares."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number, derive
from s2s.rules.confirming import (
    is_extreme,
)
from s2s.rules.numpy.matrices import (
    dagger,
    diagonal_of,
    floating,
    hermitian_from,
    identity_like,
    matrix_axes,
    shorter,
)
from s2s.rules.queries import literal
from s2s.rules.registry import Array, Pair, composite, constant, general
from s2s.rules.shapes import typed
from s2s.runtime import linalg, spectral
from s2s.runtime.helpers import detach, guarded_mul
from s2s.runtime.linalg import inverse_or_nan, least_squares, pseudo_inverse, thin_qr
from s2s.runtime.spectral import nan_slope

QRResult: Any = type(np.linalg.qr(np.eye(1)))
NOT_GIVEN = "not given"


def _factor_types(a: Value) -> tuple[Number, Number]:
    (stack, m, n), dtype = matrix_axes(a), floating(a)
    return typed(dtype, (*stack, m, shorter(m, n))), typed(dtype, (*stack, shorter(m, n), n))


def _complement_type(a: Value) -> Number:
    stack, m, n = matrix_axes(a)
    return typed(floating(a), (*stack, m, derive("({} - {})", m, shorter(m, n))))


constant(linalg.householder_complement, infer=_complement_type)


@general(thin_qr, infer=_factor_types, mixes=True)
def qr_tangent(d_a: Array, out: Pair, a: Array) -> Pair:
    q, r = out
    k, is_finite = q.shape[-1], np.isfinite(np.vdot(r, r))
    if not is_finite:  # the columns before the first such entry keep their slopes
        q, r = np.where(np.isfinite(q), q, 0), np.where(np.isfinite(r), r, 0)
    # Any pivot in place of a zero serves the columns before it, and `qr` marks the others.
    square = r[..., :k] + identity_like(r[..., :k]) * (r[..., :k] == 0)
    moved = d_a[..., :k] @ inverse_or_nan(square)
    inner = dagger(q) @ moved
    below = np.tril(inner, -1)
    turn = below - dagger(below)
    if np.iscomplexobj(inner):
        turn = turn + 1j * np.imag(inner) * identity_like(inner)
    # The last column of a square `q` follows from the others, however small its pivot is.
    d_q = q @ turn if q.shape[-2] == k and is_finite else moved - q @ (inner - turn)
    d_r = np.triu(dagger(q) @ d_a - turn @ r)
    if not is_finite:
        d_q, d_r = guarded_mul(d_q, 1 + 0 * out[0]), guarded_mul(d_r, 1 + 0 * out[1])
    return d_q, d_r


def _householder_complement(a: Array, q: Array) -> Array:
    """The product of k reflections differs from the identity by rank k, so `q` determines it."""
    k = q.shape[-1]
    identity = np.eye(q.shape[-2], dtype=q.dtype)
    corner = identity[:k, :k] - dagger(q[..., :k, :])
    # LAPACK skips the reflection of a column that needs none, which is a jump.
    skipped = (np.abs(np.linalg.det(corner)) < 1e-6)[..., None, None]
    inverse = np.linalg.inv(np.where(skipped, identity[:k, :k], corner))
    rest = (identity[:, :k] - q) @ (inverse @ dagger(q[..., k:, :]))
    return nan_slope(spectral.with_value(rest, linalg.householder_complement(a)), skipped)


@composite(np.linalg.qr)
def qr(a: Array, mode: str = "reduced") -> Any:
    mode = literal(mode)
    if mode not in ("reduced", "complete", "r"):
        raise NotImplementedError("use `mode='reduced'`, `'complete'` or `'r'`")
    q, r = thin_qr(a)
    is_zero = diagonal_of(r[..., : q.shape[-1]]) == 0
    if not np.iscomplexobj(a):  # the last column of a square `q` follows from the others
        is_zero = is_zero & (np.arange(q.shape[-1]) != q.shape[-2] - 1)
    is_open = np.cumsum(is_zero, axis=-1) > 0
    if np.any(is_open):
        q, r = nan_slope(q, is_open[..., None, :]), np.triu(nan_slope(r, is_open[..., None]))
    if mode == "complete" and a.shape[-2] > a.shape[-1]:
        r = np.concatenate([r, np.zeros(a[..., a.shape[-1] :, :].shape, r.dtype)], -2)
        q = np.concatenate([q, _householder_complement(a, q)], -1)
    return r if mode == "r" else QRResult(q, r)


def _transposed_type(a: Value, rcond: Tree) -> Number:
    stack, m, n = matrix_axes(a)
    return typed(floating(a), (*stack, n, m))


def _beyond(a: Array, inverse: Array, columns: Array) -> Array:
    """What a matrix does not span of `columns`: exactly zero if it has full row rank."""
    rank = np.real(np.sum(a * inverse.mT, axis=(-2, -1), keepdims=True))
    return (columns - a @ (inverse @ columns)) * (rank < a.shape[-2] - 0.5)


def _tall_change(d_a: Array, inverse: Array, a: Array) -> Array:
    fitted = (inverse @ dagger(inverse)) @ dagger(_beyond(a, inverse, d_a))
    inner = inverse @ d_a
    return fitted + (_beyond(dagger(a), dagger(inverse), dagger(inner)) - inner) @ inverse


@general(pseudo_inverse, infer=_transposed_type, mixes=True)
def pinv_tangent(d_a: Array, out: Array, a: Array, rcond: Any) -> Array:
    a = np.where(np.isinf(a), 0, a)  # NumPy's inverse of such a matrix is 0, or partly NaN
    if is_extreme(out):
        return guarded_mul(_pinv_change(d_a, np.where(np.isnan(out), 0, out), a), 1 + 0 * out)
    return _pinv_change(d_a, out, a)


def _pinv_change(d_a: Array, out: Array, a: Array) -> Array:
    # The order of the products keeps every factor as small as the shorter side allows.
    if a.shape[-2] < a.shape[-1]:
        return dagger(_tall_change(dagger(d_a), dagger(out), dagger(a)))
    return _tall_change(d_a, out, a)


def truncated(a: Array, rcond: Array) -> Array:
    """`a`, with the derivative of what is left when small singular values are dropped.

    The formulas for a pseudo-inverse hold at constant rank, so they need this unless all that the
    threshold drops is rounding error.
    """
    s = np.linalg.svdvals(detach(a))
    kept = s > np.asarray(rcond)[..., None] * s[..., :1]
    if np.all(kept | np.isnan(s) | (s <= 1e3 * np.finfo(s.dtype).eps * s[..., :1])):
        return a
    u, spectrum, v = spectral.svd_frame(a, *spectral.thin_svd(detach(a)))
    return (u * kept[..., None, :]) @ spectrum @ dagger(v)


@composite(np.linalg.pinv)
def pinv(a: Array, rcond: Any = None, hermitian: bool = False, *, rtol: Any = NOT_GIVEN) -> Array:
    a = a * 1.0 if a.dtype.kind not in "fc" else a
    if literal(hermitian):
        a = hermitian_from(a, True)
    if rtol is None:
        return pseudo_inverse(a, max(a.shape[-2], a.shape[-1]) * np.finfo(a.dtype).eps)
    if not isinstance(rtol, str):
        if rcond is not None:
            raise ValueError("`rtol` and `rcond` can't be both set.")
        rcond = rtol
    return pseudo_inverse(a, 1e-15) if rcond is None else pseudo_inverse(truncated(a, rcond), rcond)


def _solution_types(a: Value, b: Value, rcond: Tree) -> tuple[Number, Number]:
    return typed(floating(a, b), (matrix_axes(a)[2], matrix_axes(b)[2])), typed(np.int32, ())


@general(least_squares, operands=2, infer=_solution_types, mixes=True)
def lstsq_tangent(d_a: Array, d_b: Array, out: Pair, a: Array, b: Array, rcond: Any) -> Any:
    x, inverse = out[0], pseudo_inverse(a, rcond)
    fitted = inverse @ (dagger(inverse) @ (dagger(d_a) @ _beyond(a, inverse, b)) - d_a @ x)
    shortest = _beyond(dagger(a), dagger(inverse), dagger(d_a) @ (dagger(inverse) @ x))
    return (fitted + shortest, None), (inverse @ d_b, None)


@composite(np.linalg.lstsq)
def lstsq(a: Array, b: Array, rcond: Any = None) -> Any:
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise np.linalg.LinAlgError("Array must be two-dimensional")
    (m, n), columns = a.shape, b[:, None] if b.ndim == 1 else b
    eps = np.finfo(np.float64).eps  # NumPy solves in double precision
    if rcond is None:
        x, rank = least_squares(a, columns, eps * max(m, n))
    else:
        rcond = float(rcond) if 0 < rcond < 1 else eps / 2
        x, rank = least_squares(truncated(a, rcond), columns, rcond)
    squares = np.sum(np.abs(columns - a @ x) ** 2, axis=0).astype(np.real(x).dtype)
    residuals = squares if rank == n and m > n else squares[:0]
    return (
        x[:, 0] if b.ndim == 1 else x,
        residuals,
        rank,
        np.linalg.svdvals(a).astype(squares.dtype),
    )
