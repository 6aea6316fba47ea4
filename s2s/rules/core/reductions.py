"""Sums, means and extremes."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Dims, Symbol
from s2s.rules.queries import along, axis_tuple, has_rank
from s2s.rules.registry import Array, Axes, composite, constant, general, linear
from s2s.rules.shapes import constant_of, reduced, size_of
from s2s.runtime.helpers import guarded_mul, spread


def keep_axes(reduction: Array, a: Array, axis: Axes, keepdims: bool) -> Array:
    """A reduction of `a`, in a shape that broadcasts against `a`."""
    if keepdims or axis is None:
        return reduction
    if not has_rank(a):
        return np.reshape(reduction, np.shape(np.any(a, axis=axis, keepdims=True)))
    axes = axis_tuple(axis, np.ndim(a))
    return reduction if max(axes, default=-1) < len(axes) else np.expand_dims(reduction, axes)


def count_of(a: Array, axis: Axes) -> int:
    """How many entries of `a` go into each entry of a reduction."""
    if axis is None:
        return np.size(a)
    count = 1
    for k in axis if isinstance(axis, tuple) else (axis,):
        count = count * np.shape(a)[k]
    return count


@linear(np.sum, shape=reduced)
def sum_(g: Array, a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return spread(keep_axes(g, a, axis, keepdims), np.shape(a))


@composite(np.sum)
def sum_with_options(
    a: Array,
    axis: Axes = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Array = True,
) -> Array:
    terms = np.asarray(a) if dtype is None else np.asarray(a, dtype)
    if where is not True:
        terms = np.where(where, terms, terms.dtype.type(0))
    total = np.sum(terms, axis=axis, keepdims=keepdims)
    total = total if initial is None else total + initial
    return total if dtype is None else total.astype(dtype)


@linear(np.mean, shape=reduced)
def mean(g: Array, a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return spread(keep_axes(g, a, axis, keepdims) / count_of(a, axis), np.shape(a))


@composite(np.mean)
def mean_with_options(
    a: Array, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False, where: Array = True
) -> Array:
    terms = np.asarray(a) if dtype is None else np.asarray(a, dtype)
    if where is True:
        return np.mean(terms, axis=axis, keepdims=keepdims)
    total = np.sum(terms, axis=axis, keepdims=keepdims, where=where)
    count = np.sum(np.broadcast_to(where, terms.shape), axis=axis, keepdims=keepdims)
    return (total / count).astype(np.result_type(terms, 0.0))


def _shares(out: Array, a: Array, axis: Axes, keepdims: bool) -> Array:
    """How much of an extreme each entry is: ties split it evenly."""
    reached = a == keep_axes(out, a, axis, keepdims)
    count = np.sum(reached, axis=axis, keepdims=axis is not None)
    return reached / np.maximum(count, 1).astype(np.result_type(out))


def _extreme_adjoint(
    g: Array, out: Array, a: Array, axis: Axes = None, *, keepdims: bool = False
) -> Array:
    return guarded_mul(_shares(out, a, axis, keepdims), keep_axes(g, a, axis, keepdims))


@general(np.max, np.amax, np.min, np.amin, shape=reduced, selects=True, adjoint=_extreme_adjoint)
@general(np.nanmax, np.nanmin, shape=reduced, selects=True, adjoint=_extreme_adjoint)
def extreme(
    d_a: Array, out: Array, a: Array, axis: Axes = None, *, keepdims: bool = False
) -> Array:
    return np.sum(guarded_mul(_shares(out, a, axis, keepdims), d_a), axis=axis, keepdims=keepdims)


def running(a: Value, axis: Tree = None) -> Dims | None:
    shape = a.number.shape
    if constant_of(axis) is not None:
        return shape
    return (Symbol() if shape is None else size_of(shape),)


@linear(np.cumsum, shape=running)
def cumsum(g: Array, a: Array, axis: Any = None) -> Array:
    if axis is None:
        backward = np.cumsum(g[::-1])[::-1]
        return backward if has_rank(a) and np.ndim(a) == 1 else np.reshape(backward, np.shape(a))
    flip = along(axis, slice(None, None, -1))
    return np.reshape(np.cumsum(g[flip], axis)[flip], np.shape(a))


@composite(np.cumsum)
def cumsum_as(a: Array, axis: Any = None, dtype: Any = None) -> Array:
    total = np.cumsum(np.asarray(a, dtype), axis)
    return total if dtype is None else total.astype(dtype, copy=False)


def _extreme_with_options(fn: Any, pair: Any, alias: Any = None) -> None:
    @composite(fn, alias)
    def extreme_of_some(
        a: Array,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        initial: Array = None,
        where: Array = True,
    ) -> Array:
        a = np.asarray(a)
        if initial is None:
            if where is not True:
                raise ValueError("to use a `where` mask one has to specify `initial`")
            return fn(a, axis, keepdims=keepdims)
        start = a.dtype.type(initial)
        if np.size(a) == 0:
            return np.sum(a, axis, a.dtype, keepdims=keepdims) + start
        terms = a if where is True else np.where(where, a, start)
        return pair(fn(terms, axis, keepdims=keepdims), start)


_extreme_with_options(np.max, np.maximum, np.amax)
_extreme_with_options(np.min, np.minimum, np.amin)
_extreme_with_options(np.nanmax, np.fmax)
_extreme_with_options(np.nanmin, np.fmin)

constant(np.argsort, np.argpartition)
constant(np.any, np.all, np.argmax, np.argmin, np.count_nonzero, np.nanargmax, np.nanargmin)
