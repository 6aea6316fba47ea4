"""The functions that write into an array, as assignments to an index."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.rules.numpy.along import as_positions, checked_axis, in_mode
from s2s.rules.numpy.iterators import Flat, cycled, flat_index
from s2s.rules.numpy.joining import flattened
from s2s.rules.numpy.selection import as_mask, lane_index
from s2s.rules.registry import Array, composite


@composite(np.copyto)
def copyto(dst: Array, src: Array, casting: Any = "same_kind", where: Array = True) -> None:
    given = np.result_type(src, dst) if type(src) in (int, float, complex) else np.result_type(src)
    if not np.can_cast(given, dst.dtype, casting):
        raise TypeError(f"Cannot cast from {given} to {dst.dtype} by the rule '{casting}'")
    if where is True:
        dst[...] = src
    else:
        chosen = np.broadcast_to(where, np.shape(dst))
        dst[chosen] = np.broadcast_to(src, np.shape(dst))[chosen] if np.ndim(src) else src


@composite(np.put)
def put(a: Array, ind: Array, v: Array, mode: str = "raise") -> None:
    Flat(a)[in_mode(flattened(as_positions(ind)), np.size(a), mode)] = v


@composite(np.ndarray.put)
def put_method(a: Array, /, indices: Array, values: Array, mode: Any = "raise") -> None:
    np.put(a, indices, values, mode)


@composite(np.putmask)
def putmask(a: Array, /, mask: Array, values: Array) -> None:
    chosen = np.reshape(as_mask(mask), np.shape(a))
    if np.size(values) > 0:
        a[chosen] = cycled(values, np.shape(a))[chosen] if np.ndim(values) else values


@composite(np.place)
def place(arr: Array, mask: Array, vals: Array) -> None:
    chosen = np.reshape(as_mask(mask), np.shape(arr))
    if np.size(vals) == 0 and np.any(chosen):
        raise ValueError("Cannot insert from an empty array!")
    arr[chosen] = cycled(vals, np.count_nonzero(chosen))


@composite(np.put_along_axis)
def put_along_axis(arr: Array, indices: Array, values: Array, axis: Any) -> None:
    if axis is None:
        arr[flat_index(arr, indices)] = values
    else:
        arr[lane_index(np.shape(arr), indices, checked_axis(axis, np.ndim(arr)))] = values


@composite(np.fill_diagonal)
def fill_diagonal(a: Array, val: Array, wrap: bool = False) -> None:
    shape = np.shape(a)
    if len(shape) < 2:
        raise ValueError("array must be at least 2-d")
    if len(shape) > 2 and any([length != shape[0] for length in shape]):
        raise ValueError("All dimensions of input must be of equal length")
    if wrap and len(shape) == 2:
        Flat(a)[:: shape[1] + 1] = val
    elif np.size(val) > 0:
        steps = np.arange(min(shape[0], shape[1]))
        a[(steps,) * len(shape)] = cycled(val, len(steps))
