"""Making arrays, and moving their entries about."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Dims, Kind, Number, Symbol, assume_not_one, derivative_type, derive, number
from s2s.rules.confirming import vet
from s2s.rules.core.outputs import with_output
from s2s.rules.queries import axis_tuple, distinct_axes, has_rank, is_fixed, literal
from s2s.rules.registry import Array, Axes, composite, constant, general, linear, unknown
from s2s.rules.shapes import (
    array_type,
    concatenated,
    constant_of,
    given_shape,
    is_given,
    is_number,
    length_of,
    nested_shape,
    rearranged,
    reshaped,
    size_of,
)
from s2s.runtime.helpers import as_direction, memory_order, spread, unbroadcast


def _new_array(shape: Tree, dtype: Tree = None, order: Tree = None) -> Number:
    dims, element = given_shape(shape), np.dtype(constant_of(dtype))
    if element.kind not in "biufc":
        raise NotStatic(f"an array has dtype {element}")
    return array_type(element, dims)


def _like(a: Tree, *_: Tree, shape: Tree = None, **__: Tree) -> Dims | None:
    return given_shape(shape) if is_given(shape) else nested_shape(a)


def _square(N: Value, M: Value | None = None, *_: Tree, **__: Tree) -> Dims:
    return length_of(N), length_of(M or N)


def _counted(*bounds: Value, **named: Tree) -> Dims:
    terms = [getattr(bound.type, "length", None) for bound in bounds]
    if None in terms or not terms or named.keys() - {"dtype"}:
        return (Symbol(),)
    return (derive(f"len(range({', '.join(['{}'] * len(terms))}))", *terms),)


constant(np.zeros, np.ones, np.empty, infer=_new_array)
constant(np.zeros_like, np.ones_like, np.empty_like, measures=True, shape=_like)
constant(np.eye, shape=_square)
constant(np.identity, shape=lambda n, *_, **__: _square(n))
unknown(np.arange, shape=_counted)
constant(memory_order)


@composite(np.full)
def full(shape: Any, fill_value: Array, dtype: Any = None, order: str = "C") -> Array:
    result = np.empty(shape, np.asarray(fill_value).dtype if dtype is None else dtype, order)  # type: ignore[call-overload]
    result[...] = fill_value
    return result


@composite(np.full_like)
def full_like(
    a: Array, fill_value: Array, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Array:
    result = (
        np.empty_like(a, dtype)
        if shape is None and order == "K"
        else np.empty_like(a, dtype, order, shape=shape)
    )
    result[...] = fill_value
    return result


def _entries(g: Array, items: Any) -> Any:
    if isinstance(items, tuple):
        return tuple([_entries(g[k], item) for k, item in enumerate(items)])
    return g


@linear(np.array, sequence=True, core_axes=64, shape=nested_shape)
def array(g: Array, object: Any, dtype: Any = None) -> Any:
    return _entries(g, object)


@composite(np.array)
def array_with_options(
    object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", ndmin: int = 0
) -> Array:
    result = np.array(object, dtype) if copy else np.asarray(object, dtype)
    if order not in ("K", None):
        result = np.asarray(result, None, order)
    missing = literal(ndmin) - np.ndim(result)
    return result[(None,) * missing] if missing > 0 else result


@composite(np.asarray, np.asanyarray)
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Array:
    if copy is False and not isinstance(a, np.ndarray):
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    if copy is False:
        vet(np.asarray, a, dtype, order, copy=False)
    if copy or not isinstance(a, np.ndarray):
        a = np.array(a) if dtype is None else np.array(a, dtype)
        return a if order is None else np.asarray(a, None, order)
    return np.asarray(a, dtype, order)


def _all_arrays(arrays: Tree, axis: Tree = 0) -> bool:
    plain = isinstance(arrays, Value) or all(isinstance(item, Value) for item in arrays)
    return plain and not is_number(arrays) and constant_of(axis) is not None


@linear(np.concatenate, sequence=True, core_axes=64, shape=concatenated, accepts=_all_arrays)
def concatenate(g: Array, arrays: Any, /, axis: int = 0) -> Any:
    before = (slice(None),) * axis if axis >= 0 else (...,)
    after = () if axis >= 0 else (slice(None),) * (-1 - axis)
    parts, start = [], 0
    for part in arrays:
        stop = start + np.shape(part)[axis]
        parts.append(g[(*before, slice(start, stop), *after)])
        start = stop
    return parts


@composite(np.concatenate)
def concatenate_anything(
    arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Array:
    if out is not None:  # older versions of NumPy have no signature that tells its position
        return with_output(np.concatenate, out, arrays, axis, dtype=dtype, casting=casting)
    if axis is None:
        result = np.concatenate([np.ravel(part) for part in arrays])
    else:
        result = np.concatenate([np.asarray(part) for part in arrays], axis)
    return result if dtype is None else result.astype(dtype, casting=casting)


@composite(np.stack)
def stack(arrays: Any, axis: int = 0, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    if is_fixed(arrays) and len(arrays) and has_rank(arrays[0]) and np.ndim(arrays[0]) > 1:
        # Joined as NumPy does it, matrices keep their layout.
        result = np.concatenate([np.expand_dims(part, axis) for part in arrays], axis)
        return result if dtype is None else result.astype(dtype, casting=casting)
    result = np.array(arrays)
    result = result if dtype is None else result.astype(dtype, casting=casting, copy=False)
    return result if literal(axis) == 0 else np.moveaxis(result, 0, axis).copy()


def _permuted(a: Value, axes: Tree = None) -> Dims | None:
    shape, order = a.number.shape, constant_of(axes)
    if shape is None or order is None:
        return None if shape is None else shape[::-1]
    order = order if isinstance(order, tuple | list) else (order,)
    if sorted(k % max(len(shape), 1) for k in order) != list(range(len(shape))):
        raise NotStatic("axes don't match array")
    return tuple(shape[k] for k in order)


@linear(np.transpose, result="view", infer=rearranged(_permuted))
def transpose(g: Array, a: Array, axes: Axes = None) -> Array:
    if axes is None:
        return np.transpose(g)
    order = axis_tuple(axes, len(axes) if is_fixed(axes) else 1)
    return np.transpose(g, tuple([order.index(k) for k in range(len(order))]))


@composite(np.ndarray.transpose)
def transpose_method(a: Array, /, *axes: Any) -> Array:
    if not axes:
        return np.transpose(a)
    return np.transpose(a, axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes)


def _swapped(a: Value, axis1: Tree, axis2: Tree) -> Dims | None:
    if a.number.shape is None:
        return None
    shape, i, j = list(a.number.shape), constant_of(axis1), constant_of(axis2)
    if not all(-len(shape) <= k < len(shape) for k in (i, j)):
        raise NotStatic("an axis is out of bounds")
    shape[i], shape[j] = shape[j], shape[i]
    return tuple(shape)


@linear(np.swapaxes, result="view", infer=rearranged(_swapped), literal=("axis1", "axis2"))
def swapaxes(g: Array, a: Array, axis1: int, axis2: int) -> Array:
    return np.swapaxes(g, axis1, axis2)


@composite(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Array, /) -> Array:
    return np.transpose(x) if np.ndim(x) == 2 else np.swapaxes(x, -1, -2)


@composite(np.moveaxis)
def moveaxis(a: Array, source: Axes, destination: Axes) -> Array:
    sources, places = distinct_axes(source, np.ndim(a)), distinct_axes(destination, np.ndim(a))
    order = [k for k in range(np.ndim(a)) if k not in sources]
    for place, k in sorted(zip(places, sources, strict=True)):
        order.insert(place, k)
    return np.transpose(a, tuple(order))


@composite(np.expand_dims)
def expand_dims(a: Array, axis: Axes) -> Array:
    if axis is None:
        raise TypeError("the axis must be an int or a tuple of ints")
    rank = np.ndim(a) + (len(axis) if is_fixed(axis) else 1)
    new = distinct_axes(axis, rank)
    index = tuple([None if k in new else slice(None) for k in range(max(new, default=-1) + 1)])
    return np.asarray(a)[index]


def _squeezed(a: Value, axis: Tree = None) -> Dims | None:
    shape, axes = a.number.shape, constant_of(axis)
    if shape is None:
        return None
    if axes is not None:
        gone = {int(k) % max(len(shape), 1) for k in np.atleast_1d(axes)}
        return tuple(n for k, n in enumerate(shape) if k not in gone)
    known = all(n == 1 or assume_not_one(n) for n in shape)
    return tuple(n for n in shape if n != 1) if known else None


@linear(np.squeeze, result="shared", infer=rearranged(_squeezed))
def squeeze(g: Array, a: Array, axis: Axes = None) -> Array:
    return np.reshape(g, np.shape(a))


def _in_fixed_order(a: Value, shape: Tree, order: Tree = "C") -> bool:
    return constant_of(order) in ("C", "F")


@linear(np.reshape, result="shared", infer=rearranged(reshaped), accepts=_in_fixed_order)
def reshape(g: Array, a: Array, /, shape: Any, order: Any = "C") -> Array:
    return np.reshape(g, np.shape(a)) if order == "C" else np.reshape(g, np.shape(a), order)


@composite(np.ndarray.reshape)
def reshape_method(a: Array, /, *shape: Any, order: Any = "C", copy: Any = None) -> Array:
    new = shape[0] if len(shape) == 1 else shape
    if copy is not None:
        return np.reshape(a, new, order, copy=copy)
    return np.reshape(a, new) if order == "C" else np.reshape(a, new, order)


def _flat(a: Value, order: Tree = None) -> Dims:
    return (Symbol() if a.number.shape is None else size_of(a.number.shape),)


def _unravel(g: Array, out: Array, a: Array, order: Any = "C") -> Array:
    if order in ("C", "F"):
        return reshape(g, a, None, order)
    return np.reshape(g[np.argsort(memory_order(a, order))], np.shape(a))


@general(np.ravel, result="shared", infer=rearranged(_flat), adjoint=_unravel)
def ravel(d_a: Array, out: Array, a: Array, order: Any = "C") -> Array:
    if order == "C":
        return np.ravel(d_a)
    # The other orders follow the layout of `a`, which its tangent need not share.
    return np.ravel(d_a, order) if order == "F" else np.ravel(d_a)[memory_order(a, order)]


@composite(np.ndarray.flatten)
def flatten(a: Array, /, order: Any = "C") -> Array:
    return (np.ravel(a) if order == "C" else np.ravel(a, order)).copy()


def _stretched(a: Value, shape: Tree) -> Number:
    dims = given_shape(shape)
    rank = None if dims is None else len(dims)
    return number({Kind("array", kind.dtype, rank) for kind in a.number.kinds}, dims)


# The transforms undo broadcasting themselves, where a derivative has more entries than its value.
@linear(np.broadcast_to, result="shared", read_only=True, infer=_stretched)
@linear(spread, result="shared", infer=_stretched)
def broadcast_to(g: Array, array: Array, shape: Any) -> Array:
    return g


def _summed(g: Value, shape: Tree) -> Number:
    summed = _stretched(g, shape)
    if summed.rank:
        return summed
    scalars = {kind._replace(form="scalar", rank=0) for kind in g.number.kinds}
    return number(summed.kinds | scalars | {k for k in g.number.kinds if k.rank == 0})


def _direction(given: Value, value: Value, name: Tree) -> Number:
    like, dtype = value.number, derivative_type(value.type).dtype  # type: ignore[union-attr]
    kinds = {Kind("array", dtype, kind.rank) for kind in like.kinds if kind.rank != 0}
    return number(
        kinds | {Kind("scalar", dtype) for kind in like.kinds if not kind.rank}, like.shape
    )


@linear(as_direction, result="shared", infer=_direction)
def direction(g: Array, given: Array, value: Array, name: str) -> Array:
    return g


@linear(unbroadcast, result="shared", infer=_summed)
def sum_to_shape(g: Array, a: Array, shape: Any) -> Array:
    if has_rank(g) and has_rank(a) and np.ndim(g) > np.ndim(a):  # its first axes have length 1
        g = g[(0,) * (np.ndim(g) - np.ndim(a))]
    return spread(g, np.shape(a))
