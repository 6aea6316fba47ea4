"""Ranges, grids, and arrays made from other things."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Dims, broadcast, integer
from s2s.rules.numpy.along import lined_up
from s2s.rules.queries import literal
from s2s.rules.registry import Array, composite, constant, general
from s2s.rules.shapes import length_of
from s2s.runtime.arrays import arange_count

constant(arange_count, infer=lambda *_: integer())


@composite(np.arange)
def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None) -> Array:
    if stop is None:
        start, stop = None, start
    start, step = 0 if start is None else start, 1 if step is None else step
    natural = np.result_type(np.intp, np.asarray(start), np.asarray(stop), np.asarray(step))
    element = natural if dtype is None else np.dtype(dtype)
    if natural.kind in "iu":
        return np.array(range(start, stop, step), element)
    # NumPy steps by the difference of the first two entries, each rounded to the dtype.
    first, second = element.type(start), element.type(start + step)
    count = arange_count(start, stop, step)
    second = second if count > 1 else first  # the step may be infinite
    return first + np.arange(count, dtype=element) * (second - first)


def _spaced(start: Value, stop: Value, num: Tree = None, endpoint: Tree = None) -> Dims | None:
    ends = broadcast([start.number.shape, stop.number.shape])
    return None if ends is None else (50 if num is None else length_of(num), *ends)


def _fractions(out: Array, num: int, endpoint: bool) -> Array:
    """How far from `start` to `stop` each entry is."""
    return lined_up(np.linspace(0.0, 1.0, num, endpoint), 0, np.ndim(out))


def _linspace_adjoint(
    g: Array, out: Array, start: Array, stop: Array, num: int = 50, endpoint: bool = True
) -> tuple[Array, Array]:
    fractions = _fractions(out, num, endpoint)
    return np.sum(g * (1.0 - fractions), axis=0), np.sum(g * fractions, axis=0)


@general(np.linspace, operands=2, shape=_spaced, adjoint=_linspace_adjoint)
def linspace(
    d_start: Array,
    d_stop: Array,
    out: Array,
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
) -> tuple[Array, Array]:
    fractions = _fractions(out, num, endpoint)
    return d_start * (1.0 - fractions), d_stop * fractions


def _finished(points: Array, dtype: Any, axis: int) -> Array:
    points = points if literal(axis) == 0 else np.moveaxis(points, 0, axis)
    return points if dtype is None else points.astype(dtype)


@composite(np.linspace)
def linspace_with_options(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    points = np.linspace(start, stop, num, endpoint)
    is_whole = dtype is not None and np.dtype(dtype).kind in "iu"
    result = _finished(np.floor(points) if is_whole else points, dtype, axis)
    if not retstep:
        return result
    intervals = num - 1 if endpoint else num
    span = np.asarray(stop, points.dtype) - np.asarray(start, points.dtype)
    return result, span / (intervals if intervals > 0 else np.nan)


@composite(np.logspace)
def logspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    base: Array = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    if np.ndim(base) > max(np.ndim(start), np.ndim(stop)):
        start = np.broadcast_to(start, np.shape(base))
    return _finished(np.power(base, np.linspace(start, stop, num, endpoint)), dtype, axis)


@composite(np.geomspace)
def geomspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    if np.any(start == 0) or np.any(stop == 0):
        raise ValueError("Geometric sequence cannot include zero")
    element = np.result_type(np.asarray(start), np.asarray(stop), 0.0, np.dtype(dtype))
    start, stop = np.asarray(start, element), np.asarray(stop, element)
    direction = start / np.abs(start) if np.iscomplexobj(start) else np.sign(start)
    start, stop = start / direction, stop / direction
    points = np.logspace(np.log10(start), np.log10(stop), num, endpoint)
    points[:1] = start  # the ends are exact
    if endpoint and num > 1:
        points[-1] = stop
    return _finished(points * direction, dtype, axis)


@composite(np.meshgrid)
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    rank, vectors = len(xi), [_vector(x) for x in xi]
    axes = [1 - k if indexing == "xy" and k < 2 <= rank else k for k in range(rank)]
    grids = [
        vectors[k][tuple([slice(None) if j == axes[k] else None for j in range(rank)])]
        for k in range(rank)
    ]
    if not sparse:
        shape = tuple([len(vectors[k]) for k in axes])
        grids = [np.broadcast_to(grid, shape) for grid in grids]
    return tuple([grid.copy() if copy else grid for grid in grids])


def _vector(x: Any) -> Array:
    array = np.atleast_1d(x)
    return array if np.ndim(array) == 1 else np.reshape(array, -1)


@composite(np.ndarray)
def ndarray(shape: Any, dtype: Any = None) -> Array:
    return np.empty(shape, dtype)


@composite(np.fromiter)
def fromiter(iter: Any, dtype: Any, count: int = -1) -> Array:
    items = []
    if count != 0:
        for item in iter:
            items.append(item)
            if count > 0 and len(items) == count:
                break
    if count > 0 and len(items) < count:
        raise ValueError(f"iterator too short: Expected {count} but had only {len(items)} items.")
    if np.dtype(dtype).kind == "O":  # each item is kept whole
        result = np.empty(len(items), object)
        for k, item in enumerate(items):
            result[k] = item
        return result
    result = np.array(items, dtype)
    if np.ndim(result) > 1 + np.dtype(dtype).ndim:
        raise ValueError("setting an array element with a sequence.")
    return result


@composite(np.asarray_chkfinite)
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Array:
    array = np.asarray(a, dtype, order)
    if not np.all(np.isfinite(array)):
        raise ValueError("array must not contain infs or NaNs")
    return array
