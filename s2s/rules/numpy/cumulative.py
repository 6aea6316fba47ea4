"""Products and running reductions. Their derivatives never divide by an entry that may be zero."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.rules.core.reductions import count_of, keep_axes, running
from s2s.rules.queries import along, axis_tuple, conj, literal
from s2s.rules.registry import Array, Axes, composite, general, optional
from s2s.rules.shapes import rearranged, reduced, same_shape
from s2s.runtime.helpers import absorbing_mul
from s2s.runtime.recurrences import product_of_others, recurrence, shifted


def flipped(a: Array, axis: int) -> Array:
    return a[along(axis, slice(None, None, -1))]


def _shifted_adjoint(g: Array, out: Array, a: Array, axis: int, fill: float) -> Array:
    return flipped(shifted(flipped(g, axis), axis, 0), axis)


@general(shifted, infer=rearranged(same_shape), adjoint=_shifted_adjoint)
def shift(d_a: Array, out: Array, a: Array, axis: int, fill: float) -> Array:
    return shifted(d_a, axis, 0)


def carried_back(factors: Array, g: Array, axis: int) -> Array:
    """The adjoint of the terms of a `recurrence`, which is the same recurrence run backwards."""
    later = shifted(flipped(conj(factors), axis), axis, 0)
    return flipped(recurrence(later, flipped(g, axis), axis), axis)


def _recurrence_adjoint(g: Array, out: Array, factors: Array, terms: Array, axis: int) -> Any:
    d_terms = carried_back(factors, g, axis)
    return absorbing_mul(d_terms, conj(shifted(out, axis, 0))), d_terms


@general(recurrence, operands=2, shape=same_shape, adjoint=_recurrence_adjoint)
def recur(
    d_factors: Array, d_terms: Array, out: Array, factors: Array, terms: Array, axis: int
) -> Any:
    driven = absorbing_mul(d_factors, shifted(out, axis, 0))
    return recurrence(factors, driven, axis), recurrence(factors, d_terms, axis)


def _cumprod_adjoint(g: Array, out: Array, a: Array, axis: Any = None) -> Array:
    k = 0 if axis is None else axis
    d_out = carried_back(np.reshape(a, np.shape(out)), g, k)
    return np.reshape(absorbing_mul(d_out, conj(shifted(out, k, 1))), np.shape(a))


@general(np.cumprod, shape=running, adjoint=_cumprod_adjoint)
def cumprod(d_a: Array, out: Array, a: Array, axis: Any = None) -> Array:
    k = 0 if axis is None else axis
    terms = absorbing_mul(np.reshape(d_a, np.shape(out)), shifted(out, k, 1))
    return recurrence(np.reshape(a, np.shape(out)), terms, k)


@composite(np.cumprod)
def cumprod_as(a: Array, axis: Any = None, dtype: Any = None) -> Array:
    products = np.cumprod(np.asarray(a, dtype), axis)
    return products if dtype is None else products.astype(dtype, copy=False)


def _others_adjoint(g: Array, out: Array, a: Array, product: Array, axis: Axes) -> Array:
    return conj(others(conj(g), out, a, product, axis))  # a Hessian is symmetric


# The derivative in `a` is the whole of it: `product` is there only to save work.
@general(product_of_others, shape=same_shape, adjoint=_others_adjoint)
def others(d_a: Array, out: Array, a: Array, product: Array, axis: Axes) -> Array:
    axes = axis_tuple(axis, np.ndim(a))
    front, shape = tuple(range(len(axes))), (count_of(a, axis), np.size(product))
    moved = np.moveaxis(np.asarray(a), axes, front)
    rows = np.reshape(moved, shape)
    d_rows = np.reshape(np.moveaxis(np.asarray(d_a), axes, front), shape)
    before, d_before = _earlier(rows, d_rows)
    after, d_after = _earlier(rows[::-1], d_rows[::-1])
    change = absorbing_mul(d_before, after[::-1]) + absorbing_mul(before, d_after[::-1])
    return np.moveaxis(np.reshape(change, np.shape(moved)), front, axes)


def _earlier(rows: Array, d_rows: Array) -> tuple[Array, Array]:
    """The product of the rows before each row, and its tangent."""
    products = np.cumprod(rows, 0)
    return shifted(products, 0, 1), shifted(cumprod(d_rows, products, rows, 0), 0, 0)


def _prod_adjoint(
    g: Array, out: Array, a: Array, axis: Axes = None, *, keepdims: bool = False
) -> Array:
    slopes = conj(product_of_others(a, keep_axes(out, a, axis, keepdims), axis))
    return absorbing_mul(keep_axes(g, a, axis, keepdims), slopes)


@general(np.prod, shape=reduced, adjoint=_prod_adjoint)
def prod(d_a: Array, out: Array, a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    slopes = product_of_others(a, keep_axes(out, a, axis, keepdims), axis)
    return np.sum(absorbing_mul(d_a, slopes), axis=axis, keepdims=keepdims)


@composite(np.prod)
def prod_with_options(
    a: Array,
    axis: Axes = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Array = True,
) -> Array:
    factors = np.asarray(a, dtype)
    if where is not True:
        factors = np.where(where, factors, factors.dtype.type(1))
    total = np.prod(factors, axis=axis, keepdims=keepdims)
    total = total if initial is None else total * total.dtype.type(initial)
    return total if dtype is None else total.astype(dtype)


def _cumulative(fn: Any, first: int, x: Array, axis: Any, dtype: Any, with_first: bool) -> Array:
    if axis is None and np.ndim(x) > 1:
        raise ValueError("For arrays which have more than one dimension `axis` is required.")
    k = 0 if axis is None else literal(axis)
    result = fn(x if np.ndim(x) else np.ravel(x), k, dtype)
    if not with_first:
        return result
    shape = list(np.shape(result))
    shape[k] = 1
    return np.concatenate([np.full(tuple(shape), first, result.dtype), result], k)


@composite(optional(np, "cumulative_sum"))
def cumulative_sum(
    x: Array, /, *, axis: Any = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    return _cumulative(np.cumsum, 0, x, axis, dtype, include_initial)


@composite(optional(np, "cumulative_prod"))
def cumulative_prod(
    x: Array, /, *, axis: Any = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    return _cumulative(np.cumprod, 1, x, axis, dtype, include_initial)
