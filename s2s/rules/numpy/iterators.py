"""`a.flat`, `np.nditer` and NumPy's other iterators, as loops over indices."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.nodes import Tree
from s2s.ir.types import Number, Symbol, broadcast
from s2s.rules.core.methods import ARRAY_PROPERTIES
from s2s.rules.numpy.along import as_array, as_operand, as_positions, as_tuple, positions
from s2s.rules.registry import Array, composite, constant
from s2s.rules.shapes import given_shape, nested_shape
from s2s.runtime.arrays import flat_positions, visiting_order


def _unravelled(shape: Tree, index: Tree) -> tuple[Number, ...]:
    dims, picked = given_shape(shape), (Symbol(),) if isinstance(index, slice) else None
    picked = picked or index.number.shape
    if not dims or picked is None:
        raise NotStatic("a flat index is used on an array whose axes are not known")
    return (positions(picked),) * len(dims)


constant(flat_positions, infer=_unravelled)


def flat_index(a: Array, index: Any) -> Any:
    index = slice(None) if index is ... else index
    if not isinstance(index, slice):
        index = as_operand(index)
        index = np.flatnonzero(index) if np.result_type(index) == np.bool_ else as_positions(index)
    return index if np.ndim(a) == 1 else flat_positions(np.shape(a), index)


def cycled(values: Array, shape: Any) -> Array:
    """`values`, repeated or cut short to fill `shape`."""
    return values if np.ndim(values) == 0 else np.resize(values, shape)


def _coordinates(shape: Any, position: int) -> tuple[int, ...]:
    if len(shape) < 2:
        return (position,) * len(shape)
    return (*_coordinates(shape[:-1], position // shape[-1]), position % shape[-1])


class Flat:
    """What `a.flat` is in compiled code. As in NumPy, a subscript rewinds it."""

    def __init__(self, array: Array) -> None:
        self.base, self.index = array, 0

    @property
    def coords(self) -> tuple[int, ...]:
        return _coordinates(np.shape(self.base), self.index)

    def __len__(self) -> int:
        return np.size(self.base)

    def copy(self) -> Array:
        return np.ravel(self.base).copy()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return self.copy()

    def __iter__(self) -> Iterator[Array]:
        while self.index < np.size(self.base):
            yield self.__next__()

    def __next__(self) -> Array:
        if self.index >= np.size(self.base):
            raise StopIteration
        entry = self.base[self.coords]
        self.index += 1
        return entry

    def __getitem__(self, index: Any) -> Array:
        picked, self.index = self.base[flat_index(self.base, index)], 0
        return picked.copy() if np.ndim(picked) else picked

    def __setitem__(self, index: Any, values: Any) -> None:
        where, self.index = flat_index(self.base, index), 0
        values = as_operand(values)
        if np.size(values) > 0:
            self.base[where] = cycled(values, np.shape(self.base[where]))


ARRAY_PROPERTIES["flat"] = Flat


def _each_index(shape: tuple[int, ...], prefix: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    if len(prefix) == len(shape):
        yield prefix
    else:
        for k in range(shape[len(prefix)]):
            yield from _each_index(shape, (*prefix, k))


@composite(np.ndindex)
def ndindex(*shape: Any) -> Iterator[tuple[int, ...]]:
    return _each_index(as_tuple(shape[0]) if len(shape) == 1 else shape, ())


@composite(np.ndenumerate)
def ndenumerate(arr: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
    for index in np.ndindex(np.shape(arr)):
        yield index, arr[index]


def _visited(operands: Tree, *_: Tree) -> Number:
    shape = broadcast(map(nested_shape, operands))
    if shape is None:
        raise NotStatic("the number of axes that `np.nditer` visits is known only at run time")
    return positions((Symbol(), len(shape)))


constant(visiting_order, infer=_visited)


class Entries:
    """What `np.nditer` is in compiled code. Its items are views that have no axes."""

    def __init__(self, operands: tuple[Array, ...], flags: Any, places: Array) -> None:
        self.operands, self.flags, self.iterindex = operands, flags, 0
        self.places, self.has_started = places, False
        self.shape = np.broadcast_shapes(*[np.shape(a) for a in operands])

    def __enter__(self) -> Entries:
        return self

    def __exit__(self, *_: Any) -> None:
        return None

    @property
    def finished(self) -> bool:
        return self.iterindex >= len(self.places)

    @property
    def multi_index(self) -> tuple[int, ...]:
        return tuple([int(self.places[self.iterindex, k]) for k in range(len(self.shape))])

    @property
    def index(self) -> int:
        order: Any = "F" if "f_index" in self.flags else "C"
        return int(np.ravel_multi_index(self.multi_index, self.shape, order=order))

    @property
    def value(self) -> Any:
        items = [self[k] for k in range(len(self.operands))]
        return items[0] if len(items) == 1 else tuple(items)

    def iternext(self) -> bool:
        self.iterindex += 1
        return not self.finished

    def __getitem__(self, k: int) -> Array:
        a = self.operands[k]
        own = self.multi_index[len(self.shape) - np.ndim(a) :]
        return a[(*[min(i, n - 1) for i, n in zip(own, np.shape(a), strict=True)], ...)]

    def __setitem__(self, k: int, value: Array) -> None:
        self[k][...] = value

    def __iter__(self) -> Iterator[Any]:
        for k in range(self.iterindex + int(self.has_started), len(self.places)):
            self.iterindex, self.has_started = k, True
            yield self.value
        self.iterindex = len(self.places)


@composite(np.nditer)
def nditer(op: Any, flags: Any = None, op_flags: Any = None, *, order: str = "K") -> Entries:
    given = tuple(op) if isinstance(op, list | tuple) else (op,)
    if any([flag not in ("multi_index", "c_index", "f_index") for flag in flags or ()]):
        raise NotImplementedError("of its flags, only those that track an index are covered")
    arrays = [None if a is None else as_array(as_operand(a)) for a in given]
    places = visiting_order(tuple(arrays), op_flags, order)
    present = [a for a in arrays if a is not None]
    if len(present) < len(arrays):
        shape = np.broadcast_shapes(*[np.shape(a) for a in present])
        dtype = np.result_type(*present)
        arrays = [np.empty_like(present[0], dtype, shape=shape) if a is None else a for a in arrays]
    return Entries(tuple(arrays), flags or (), places)


class Broadcast:
    """What `np.broadcast` is in compiled code."""

    def __init__(self, arrays: tuple[Array, ...]) -> None:
        self.arrays, self.numiter, self.index = arrays, len(arrays), 0
        self.shape, self.size = np.shape(arrays[0]), np.size(arrays[0])
        self.ndim = self.nd = np.ndim(arrays[0])

    def __iter__(self) -> Iterator[tuple[Array, ...]]:
        for k in range(self.index, self.size):
            self.index = k + 1
            yield tuple([a[_coordinates(self.shape, k)] for a in self.arrays])


@composite(np.broadcast)
def broadcast_entries(*arrays: Any) -> Broadcast:
    return Broadcast(np.broadcast_arrays(*arrays))
