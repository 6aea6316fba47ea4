"""`scipy.linalg`: LU factors, and the solves with them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number
from s2s.libraries.scipy.linalg.factored import arguments_behind
from s2s.libraries.scipy.linalg.stacks import as_from_loop, require_known_rank
from s2s.libraries.scipy.linalg.systems import checked, substitution
from s2s.rules.masked_nans import zero_if_unused
from s2s.rules.numpy.along import positions
from s2s.rules.numpy.matrices import (
    dagger,
    floating,
    identity_like,
    matrix_axes,
    shorter,
)
from s2s.rules.queries import conj, literal
from s2s.rules.registry import Array, Pair, composite, constant, general
from s2s.rules.shapes import length_of, typed
from s2s.runtime.helpers import detach, never_written
from s2s.runtime.lapack import factored_solve, packed_lu, row_order
from s2s.runtime.linalg import inverse_or_nan

_BLOCK = 40


def _packed_types(a: Value, _: Tree) -> tuple[Number, Number]:
    stack, m, n = matrix_axes(a)
    return typed(floating(a), (*stack, m, n)), typed(np.int32, (*stack, shorter(m, n)))


constant(row_order, infer=lambda piv, n: positions((*piv.number.shape[:-1], length_of(n))))


def _rows(a: Array, order: Array) -> Array:
    if order.ndim == 1:
        return a[order] if a.ndim <= 2 else a[..., order, :]
    if a.ndim == 1:
        return a[order]
    stack = np.broadcast_shapes(a.shape[:-2], order.shape[:-1])
    order = np.broadcast_to(order, (*stack, order.shape[-1]))[..., None]
    return np.take_along_axis(np.broadcast_to(a, (*stack, *a.shape[-2:])), order, -2)


def _with_safe_pivot(packed: Array) -> Array:
    """The last row's pivot divides nothing, so it has no part in the slopes. It may well be 0."""
    m, n = packed.shape[-2:]
    first = detach(packed[..., :1, :1])  # it has the matrix's scale
    is_last = np.eye(m, n, dtype=bool) & (np.arange(n) == m - 1)
    return np.where(is_last, np.where(first == 0, 1, first), packed)


def _lu_adjoint(g: Pair, out: Pair, a: Array, check_finite: bool) -> Array:
    """Undo the elimination one block at a time.

    That takes 4n^3/3 operations in products, where the transpose of the tangent takes 9n^3.
    """
    packed, k = _with_safe_pivot(out[0]), out[1].shape[-1]
    d_a = np.zeros(packed.shape, np.result_type(g[0], packed))
    for start in range((k - 1) // _BLOCK * _BLOCK, -1, -_BLOCK):
        stop = min(start + _BLOCK, k)
        block, rest = slice(start, stop), slice(stop, None)
        corner, done = dagger(packed[..., block, block]), d_a[..., rest, rest]
        low, up = np.triu(corner, 1) + identity_like(corner), np.tril(corner)  # L and U, daggered
        over_low, over_up = inverse_or_nan(low), inverse_or_nan(up)
        below, beside = dagger(packed[..., rest, block]), dagger(packed[..., block, rest])
        d_below = (g[0][..., rest, block] - done @ beside) @ over_up
        d_beside = over_low @ (g[0][..., block, rest] - below @ done)
        d_low = np.tril(g[0][..., block, block] - d_beside @ beside, -1)
        d_up = np.triu(g[0][..., block, block] - below @ d_below)
        inner = np.tril(low @ d_low, -1) + np.triu(d_up @ up)
        d_a[..., block, block] = over_low @ inner @ over_up
        d_a[..., rest, block] = d_below
        d_a[..., block, rest] = d_beside
    d_a = zero_if_unused(d_a[None], g[0][None], a.ndim - 1)[0]
    return _rows(d_a, np.argsort(row_order(out[1], a.shape[-2])))


@general(packed_lu, infer=_packed_types, mixes=True, adjoint=_lu_adjoint)
def lu_tangent(d_a: Array, out: Pair, a: Array, check_finite: bool) -> Pair:
    packed, k = _with_safe_pivot(out[0]), out[1].shape[-1]
    d_a, corner = _rows(d_a, row_order(out[1], a.shape[-2])), packed[..., :k, :k]
    inverse = inverse_or_nan(np.triu(corner))
    top = substitution(0, True, True)(corner, d_a[..., :k, :])
    inner = top[..., :k] @ inverse
    low = np.tril(inner, -1)
    d_packed = np.zeros(packed.shape, top.dtype)
    d_packed[..., :k, :] = np.triu(top - low @ np.triu(packed[..., :k, :]))
    d_packed[..., :k, :k] += low + np.tril(corner, -1) @ low
    d_packed[..., k:, :k] = d_a[..., k:, :k] @ inverse - packed[..., k:, :k] @ np.triu(inner)
    return d_packed, None


@composite(linalg.lu_factor)
def lu_factor(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    require_known_rank(2, a)
    factors = packed_lu(a.copy("K"), check_finite)  # solves refer to the copy, which stays as it is
    return as_from_loop(linalg.lu_factor, factors, a)


@composite(linalg.lu)
def lu(
    a: Array,
    permute_l: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
) -> Any:
    require_known_rank(2, a)
    packed, pivots = packed_lu(a, check_finite)
    m, k = a.shape[-2], pivots.shape[-1]
    low = np.tril(packed[..., :k], -1) + np.eye(m, k, dtype=packed.dtype)
    up, order = np.triu(packed[..., :k, :]), np.argsort(row_order(pivots, m))
    if literal(permute_l):
        return _rows(low, order), up
    if literal(p_indices):
        return order.astype(np.int32), low, up
    return np.eye(m, dtype=packed.real.dtype)[order], low, up


@composite(linalg.lu_solve)
def lu_solve(
    lu_and_piv: Any, b: Array, trans: int = 0, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    packed, b, trans = np.asarray(lu_and_piv[0]), checked(b, check_finite), literal(trans)
    if trans not in (0, 1, 2):
        raise ValueError("trans must be 0, 1 or 2")
    if packed.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError("Shapes of lu and b are incompatible")
    pivots = np.asarray(lu_and_piv[1])
    given = arguments_behind(packed_lu, lu_and_piv[0], lu_and_piv[1])
    if given is not None and b.ndim <= 2 and never_written(given[0], packed, pivots):
        factors = detach(packed), pivots
        if trans == 1:
            return conj(factored_solve(given[0], conj(b), factors, True))
        return factored_solve(given[0], b, factors, trans == 2)
    order = row_order(pivots, packed.shape[-1])
    low, up = substitution(trans, True, True), substitution(trans, False, False)
    columns = b[:, None] if b.ndim == 1 else b
    if trans == 0:
        x = up(packed, low(packed, _rows(columns, order)))
    else:
        x = _rows(low(packed, up(packed, columns)), np.argsort(order))
    return x[..., 0] if b.ndim == 1 else x
