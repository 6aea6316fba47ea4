"""Views that add, flip and slide axes, and the functions that roll and repeat entries."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from s2s.errors import NotStatic
from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Dims, Shape, Symbol, broadcast, is_integer, pad
from s2s.rules.confirming import (
    is_unsigned,
    vet,
)
from s2s.rules.numpy.along import (
    as_array,
    as_operand,
    as_positions,
    as_tuple,
    checked_axes,
    checked_axis,
    in_c_order,
    positions,
    symbolic,
    with_length,
)
from s2s.rules.queries import along, is_fixed, literal
from s2s.rules.registry import Array, Axes, composite, constant, linear
from s2s.rules.shapes import constant_of, given_shape, length_of, rearranged, same_shape, size_of
from s2s.runtime.arrays import overlap_add, repeated_positions

BACKWARD = slice(None, None, -1)


def with_axes(a: Array, ndim: int) -> Array:
    """`a`, with leading axes of length 1 until it has `ndim`."""
    missing = ndim - literal(np.ndim(a))
    return as_array(a)[(None,) * missing] if missing > 0 else a


def _as_3d(a: Array) -> Array:
    return a if np.ndim(a) > 2 else with_axes(a, 2)[:, :, None]


def _one_or_all(arrays: list[Array]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


@composite(np.atleast_1d)
def atleast_1d(*arys: Any) -> Any:
    return _one_or_all([with_axes(as_operand(a), 1) for a in arys])


@composite(np.atleast_2d)
def atleast_2d(*arys: Any) -> Any:
    return _one_or_all([with_axes(as_operand(a), 2) for a in arys])


@composite(np.atleast_3d)
def atleast_3d(*arys: Any) -> Any:
    return _one_or_all([_as_3d(as_operand(a)) for a in arys])


@composite(np.rollaxis)
def rollaxis(a: Array, axis: int, start: int = 0) -> Array:
    axis, start = checked_axis(axis, np.ndim(a)), literal(start)
    start = checked_axis(start, np.ndim(a)) if start != np.ndim(a) else start
    return np.moveaxis(a, axis, start - 1 if axis < start else start)


@composite(np.flip)
def flip(m: Array, axis: Axes = None) -> Array:
    axes = checked_axes(axis, np.ndim(m))
    index = [BACKWARD if k in axes else slice(None) for k in range(max(axes, default=-1) + 1)]
    return as_array(m)[tuple(index)]


@composite(np.flipud)
def flipud(m: Array) -> Array:
    return np.flip(m, 0)


@composite(np.fliplr)
def fliplr(m: Array) -> Array:
    return np.flip(m, 1)


@composite(np.rot90)
def rot90(m: Array, k: int = 1, axes: Axes = (0, 1)) -> Array:
    first, second = checked_axes(axes, np.ndim(m))
    if first == second:
        raise ValueError("Axes must be different.")
    turns = k % 4
    if turns == 0:
        return m[:]
    if turns == 2:
        return np.flip(m, (first, second))
    if turns == 1:
        return np.swapaxes(np.flip(m, second), first, second)
    return np.flip(np.swapaxes(m, first, second), second)


@linear(np.roll, shape=same_shape)
def roll(g: Array, a: Array, shift: Any, axis: Axes = None) -> Array:
    back = tuple([-step for step in shift]) if is_fixed(shift) else np.negative(shift)
    return np.roll(g, back, axis)


def _common_shape(*shapes: Tree) -> Shape:
    return Shape(broadcast(map(given_shape, shapes)))


constant(np.broadcast_shapes, infer=_common_shape)


@composite(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Array, ...]:
    arrays = [as_array(as_operand(a)) for a in args]
    shape = np.broadcast_shapes(*[np.shape(a) for a in arrays])
    # One that has the shape already is returned itself, and so stays writable.
    return tuple([a if np.shape(a) == shape else np.broadcast_to(a, shape) for a in arrays])


def _slides_one_axis(x: Value, window_shape: Tree, axis: Tree = None) -> bool:
    is_one = is_integer(getattr(window_shape, "type", Shape(None)))
    return is_one and type(constant_of(axis)) is int and constant_of(axis) >= 0


def _windowed(x: Value, window_shape: Value, axis: Tree) -> Dims | None:
    shape, k = x.number.shape, constant_of(axis)
    if shape is None:
        return None
    if k >= len(shape):
        raise NotStatic("an axis is out of bounds")
    count = symbolic("({} - {} + 1)", shape[k], window_shape)
    return (*shape[:k], count, *shape[k + 1 :], length_of(window_shape))


@linear(
    sliding_window_view,
    result="shared",
    read_only=True,
    accepts=_slides_one_axis,
    infer=rearranged(_windowed),
)
def windows(g: Array, x: Array, window_shape: int, axis: Any = None) -> Array:
    return overlap_add(g, axis)


@composite(sliding_window_view)
def windows_along_axes(
    x: Array, window_shape: Any, axis: Axes = None, *, subok: bool = False
) -> Array:
    for width, k in zip(as_tuple(window_shape), checked_axes(axis, np.ndim(x)), strict=True):
        x = sliding_window_view(x, width, k)
    return x


def _overlapped(windows: Value, axis: Tree) -> Dims | None:
    shape, k = windows.number.shape, constant_of(axis)
    return shape and (*shape[:k], Symbol(), *shape[k + 1 : -1])


@linear(overlap_add, infer=rearranged(_overlapped))
def overlapped(g: Array, windows: Array, axis: int) -> Array:
    return sliding_window_view(g, np.shape(windows)[-1], axis).copy()


def _has_fixed_counts(A: Value, reps: Tree) -> bool:
    return A.number.rank is not None and isinstance(reps, tuple | list)


def _tiled(A: Value, reps: Tree) -> Dims:
    assert A.number.shape is not None
    rank = max(len(A.number.shape), len(reps))
    pairs = zip(pad(A.number.shape, rank), pad(tuple(reps), rank), strict=True)
    return tuple(n if _is_one(count) else symbolic("({} * {})", n, count) for n, count in pairs)


def _is_one(count: Any) -> bool:
    return bool(getattr(count, "value", count) == 1)


@linear(np.tile, accepts=_has_fixed_counts, infer=rearranged(_tiled))
def tile(g: Array, A: Array, reps: Any) -> Array:
    rank = np.ndim(g)
    counts = (1,) * (rank - len(reps)) + tuple(reps)
    lengths = (1,) * (rank - np.ndim(A)) + tuple(np.shape(A))
    blocks = np.reshape(g, tuple([n for k in range(rank) for n in (counts[k], lengths[k])]))
    total = np.sum(blocks, axis=tuple(range(0, 2 * rank, 2)))
    return total if rank == np.ndim(A) else np.reshape(total, np.shape(A))


@composite(np.tile)
def tile_by_any_counts(A: Array, reps: Any) -> Array:
    return np.tile(A, as_tuple(reps))


def _repeats_evenly(a: Value, repeats: Tree, axis: Tree = None) -> bool:
    return is_integer(getattr(repeats, "type", Shape(None))) and bool(a.number.rank)


def _repeated(a: Value, repeats: Value, axis: Tree = None) -> Dims:
    shape, k = a.number.shape, constant_of(axis)
    assert shape is not None
    if k is None:
        shape, k = (size_of(shape),), 0
    if not -len(shape) <= k < len(shape):
        raise NotStatic("an axis is out of bounds")
    k %= len(shape)
    return (*shape[:k], symbolic("({} * {})", shape[k], repeats), *shape[k + 1 :])


@linear(np.repeat, accepts=_repeats_evenly, infer=rearranged(_repeated))
def repeat(g: Array, a: Array, repeats: int, axis: Any = None) -> Array:
    k = np.ndim(a) - 1 if axis is None else axis % np.ndim(a)
    return np.sum(np.reshape(g, with_length(np.shape(a), k, np.shape(a)[k], repeats)), axis=k + 1)


constant(repeated_positions, infer=lambda *_: positions((Symbol(),)))


@composite(np.repeat)
def repeat_unevenly(a: Array, repeats: Array, axis: Any = None) -> Array:
    a = np.ravel(a) if axis is None or not np.ndim(a) else a
    k = 0 if axis is None else checked_axis(axis, np.ndim(a))
    if not np.ndim(repeats):
        return np.repeat(a, int(repeats), k)
    return in_c_order(a[along(k, repeated_positions(np.shape(a)[k], as_positions(repeats)))])


@composite(np.resize)
def resize(a: Array, new_shape: Any) -> Array:
    shape, size = as_tuple(new_shape), 1
    if is_unsigned(*shape):
        vet(np.resize, a, new_shape)
    for length in shape:
        if length < 0:
            raise ValueError("all elements of `new_shape` must be non-negative")
        size = size * int(length)
    if np.size(a) == 0:
        return np.zeros(shape, np.result_type(a))
    return np.reshape(np.tile(np.ravel(a), -(-size // np.size(a)))[:size], shape)
