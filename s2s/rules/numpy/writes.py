"""The functions that write into an array, and `flat`, as assignments to an index."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.nodes import Tree
from s2s.ir.types import Number, Symbol
from s2s.rules.core.methods import ARRAY_PROPERTIES
from s2s.rules.numpy.along import as_positions, checked_axis, in_mode, positions
from s2s.rules.numpy.joining import flattened
from s2s.rules.numpy.selection import as_mask, lane_index
from s2s.rules.registry import Array, composite, constant
from s2s.rules.shapes import given_shape
from s2s.runtime.arrays import flat_positions


def _unravelled(shape: Tree, index: Tree) -> tuple[Number, ...]:
    dims, picked = given_shape(shape), (Symbol(),) if isinstance(index, slice) else None
    picked = picked or index.number.shape
    if not dims or picked is None:
        raise NotStatic("a flat index is used on an array whose axes are not known")
    return (positions(picked),) * len(dims)


constant(flat_positions, infer=_unravelled)


def _flat_index(a: Array, index: Any) -> Any:
    index = slice(None) if index is ... else index
    if not isinstance(index, slice):
        index = np.array(index) if isinstance(index, list) else index
        index = np.flatnonzero(index) if np.result_type(index) == np.bool_ else as_positions(index)
    return index if np.ndim(a) == 1 else flat_positions(np.shape(a), index)


def _cycled(values: Array, shape: Any) -> Array:
    """`values`, repeated or cut short to fill `shape`."""
    return values if np.ndim(values) == 0 else np.resize(values, shape)


class Flat:
    """What `a.flat` is in compiled code, where it is indexed, written or looped over once."""

    def __init__(self, array: Array) -> None:
        self.base = array

    def __len__(self) -> int:
        return np.size(self.base)

    def __iter__(self) -> Iterator[Array]:
        return _entries(self.base)

    def __getitem__(self, index: Any) -> Array:
        picked = self.base[_flat_index(self.base, index)]
        return picked.copy() if np.ndim(picked) else picked

    def __setitem__(self, index: Any, values: Any) -> None:
        where = _flat_index(self.base, index)
        values = np.array(values) if isinstance(values, list | tuple) else values
        if np.size(values) > 0:
            self.base[where] = _cycled(values, np.shape(self.base[where]))


def _entries(a: Array) -> Iterator[Array]:
    for item in a:
        if np.ndim(a) == 1:
            yield item
        else:
            yield from _entries(item)


ARRAY_PROPERTIES["flat"] = Flat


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
def put_method(a: Array, /, indices: Array, values: Array, mode: str = "raise") -> None:
    np.put(a, indices, values, mode)


@composite(np.putmask)
def putmask(a: Array, /, mask: Array, values: Array) -> None:
    chosen = np.reshape(as_mask(mask), np.shape(a))
    if np.size(values) > 0:
        a[chosen] = _cycled(values, np.shape(a))[chosen] if np.ndim(values) else values


@composite(np.place)
def place(arr: Array, mask: Array, vals: Array) -> None:
    chosen = np.reshape(as_mask(mask), np.shape(arr))
    if np.size(vals) == 0 and np.any(chosen):
        raise ValueError("Cannot insert from an empty array!")
    arr[chosen] = _cycled(vals, np.count_nonzero(chosen))


@composite(np.put_along_axis)
def put_along_axis(arr: Array, indices: Array, values: Array, axis: Any) -> None:
    if axis is None:
        arr[_flat_index(arr, indices)] = values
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
        a[(steps,) * len(shape)] = _cycled(val, len(steps))
