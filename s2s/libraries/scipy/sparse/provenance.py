"""Learn from SciPy itself where an operation puts the entries of its operands.

Each entry is replaced by its number, SciPy is called, and the numbers in the result say which
values to fetch. So classes, formats, options and errors are SciPy's own. No number is zero, so an
entry that varies stays stored even where its value is zero, as `patterns` needs.
Constant zeros keep the number 0.
"""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np
from scipy import sparse

from s2s.extend.tracking import Level, as_array, joined, varies
from s2s.libraries.scipy.private import set_dok_entries
from s2s.libraries.scipy.sparse.compiled import Sparse
from s2s.rules.registry import Array
from s2s.runtime.helpers import new_object

ITEMWISE = ("lil", "dok")
"""The formats that hold Python objects. Those carry their derivatives wherever they are put."""


def stored_items(a: Sparse) -> list[Any]:
    """The numbers in a LIL or DOK matrix."""
    return [*a.values()] if a.format == "dok" else [item for row in a.data for item in row]


def _set_items(a: Sparse, items: list[Any]) -> None:
    if a.format == "dok":
        set_dok_entries(a, dict(zip(a.keys(), items, strict=True)))
        return
    data, start = np.empty(len(a.rows), object), 0
    for i, row in enumerate(a.rows):
        data[i], start = items[start : start + len(row)], start + len(row)
    a.data = data


def _scalars(values: Array) -> list[Any]:
    return [values[k] for k in range(len(values))]


def as_items(level: Level, a: Sparse, values: Array) -> list[Any]:
    """A vector as items for `a`. SciPy counts on those of a DOK matrix to be NumPy's."""
    items: list[Any] = level.call(_scalars if a.format == "dok" else np.ndarray.tolist, values)
    return items


def stored_values(level: Level, a: Sparse) -> Array:
    return as_array(level, stored_items(a), a.dtype) if a.format in ITEMWISE else a.data


def _twin(a: Sparse, codes: Array) -> Sparse:
    """A matrix of the class and structure of `a` that stores `codes`."""
    twin = a.copy() if a.format in ITEMWISE else new_object(type(a), a.__dict__)
    if a.format in ITEMWISE:
        twin.dtype = codes.dtype
        _set_items(twin, codes.tolist())
    else:
        twin.data = codes
    return twin


def keys_of(coords: Any, shape: tuple[int, ...]) -> Array:
    """One int for each position, in the order of the rows."""
    return np.ravel_multi_index(tuple(coords), shape)


def places_in(stored: Array, keys: Array) -> tuple[Array, Array]:
    """Where each key would be among the sorted ones that are stored, and whether it is."""
    places = np.searchsorted(stored, keys)
    return places, np.append(stored, -1)[places] == keys


def from_keys(keys: Array, data: Array, shape: tuple[int, ...]) -> Sparse:
    """A COO array with `data` at the positions `keys`, which are sorted and distinct."""
    index = np.int32 if max(shape) < 2**31 else np.int64
    coords = tuple(part.astype(index) for part in np.unravel_index(keys, shape))
    made = sparse.coo_array((data, coords), shape=shape)
    made.has_canonical_format = True
    return made


def like(template: Sparse, a: Sparse) -> Sparse:
    """`a`, converted to the class of `template`."""
    if template.format == "bsr":
        return type(template)(a, blocksize=template.blocksize)
    return type(template)(a)


def added_at(values: Array, slots: Array, count: int) -> Array:
    sums = np.zeros(count, values.dtype)
    np.add.at(sums, slots, values)
    return sums


def _picked(values: Array, places: Array) -> Array:
    return np.ravel(values)[places]


def _gathered(values: Array, codes: Array) -> Array:
    return np.concatenate([np.zeros(1, values.dtype), np.ravel(values)])[codes]


def placed(a: Sparse) -> tuple[Array, Array]:
    """The sorted key of each entry, and where among the stored values it is."""
    shape = (a.nnz,) if a.format in ITEMWISE else a.data.shape
    numbered = _twin(a, np.arange(1.0, math.prod(shape) + 1).reshape(shape)).tocoo()
    keys = keys_of(numbered.coords, a.shape)
    order = np.argsort(keys, kind="stable")
    return keys[order], numbered.data[order].astype(np.intp) - 1


def entries(level: Level, a: Sparse) -> tuple[Array, Array]:
    """The sorted keys of the positions that are stored, and the sum of the values at each."""
    keys, places = placed(a)
    values = level.call(_picked, stored_values(level, a), places)
    is_first = np.diff(keys, prepend=-1) != 0
    if is_first.all():
        return keys, values
    return keys[is_first], level.call(added_at, values, is_first.cumsum() - 1, int(is_first.sum()))


def _may_repeat(a: Sparse) -> bool:
    """Whether SciPy might add up or reorder stored entries. Asking `a` itself would change it."""
    return hasattr(type(a), "sum_duplicates") and not _twin(a, a.data).has_canonical_format


class Coding:
    """The values that the numbers of one call stand for."""

    def __init__(self, level: Level) -> None:
        self.level = level
        self.arrays: list[tuple[Array, Array]] = []
        self.twins: list[tuple[Sparse, Sparse]] = []
        self.count = 0

    def array(self, values: Any) -> Array:
        values = as_array(self.level, values)
        codes = np.arange(self.count + 1.0, self.count + 1 + values.size).reshape(values.shape)
        if not varies(self.level, values):
            codes[values == 0] = 0
        self.count += values.size
        self.arrays.append((codes, values))
        return codes

    def matrix(self, a: Sparse) -> Sparse:
        if _may_repeat(a):
            keys, values = entries(self.level, a)
            twin = like(a, from_keys(keys, self.array(values), a.shape))
        else:
            twin = _twin(a, self.array(stored_values(self.level, a)))
        self.twins.append((twin, a))
        return twin

    def anything(self, value: Any) -> Any:
        """Number a matrix, an array, a scalar, or nested sequences of them and None."""
        if value is None:
            return None
        if sparse.issparse(value):
            return self.matrix(value)
        if isinstance(value, np.ndarray) and value.dtype == object:
            coded = np.empty(value.shape, object)
            for place in np.ndindex(value.shape):
                coded[place] = self.anything(value[place])
            return coded
        if isinstance(value, list | tuple) and not all(isinstance(v, _NUMBERS) for v in value):
            return [self.anything(item) for item in value]
        return self.array(value)[()]

    @property
    def dtype(self) -> Any:
        return np.result_type(*(values for _, values in self.arrays))

    def values(self, codes: Array, dtype: Any) -> Array:
        """What an array of numbers stands for. Where SciPy made no copy, neither does this."""
        for given, values in self.arrays:
            if codes.shape == given.shape and codes.strides == given.strides:
                if codes.size and codes.ctypes.data == given.ctypes.data:
                    return as_array(self.level, values, dtype)
        source = joined(self.level, [values for _, values in self.arrays])
        found = self.level.call(_gathered, source, np.asarray(codes).real.astype(np.intp))
        return as_array(self.level, found, dtype)

    def fill(self, a: Sparse, dtype: Any) -> Sparse:
        """Replace the numbers in `a`, which SciPy has made, by their values."""
        if a.format in ITEMWISE:
            values = self.values(np.array(stored_items(a)), dtype)
            a.dtype = values.dtype
            _set_items(a, as_items(self.level, a, values))
        else:
            a.data = self.values(a.data, dtype)
        return a

    def decoded(self, result: Any, dtype: Any = None) -> Any:
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        if not sparse.issparse(result):
            values = self.values(np.asarray(result), dtype)
            if isinstance(result, np.ndarray):
                return values if type(result) is np.ndarray else values.view(type(result))
            return self.level.call(_only, values)
        given = next((a for twin, a in self.twins if twin is result and a.dtype == dtype), None)
        return self.fill(result, dtype) if given is None else given


_NUMBERS = (numbers.Number, np.bool_)


def _only(values: Array) -> Array:
    return np.ravel(values)[0]


def built(level: Level, template: Sparse, keys: Array, values: Array) -> Sparse:
    """A matrix of the class and shape of `template`, with `values` at the sorted `keys`."""
    coding = Coding(level)
    return coding.decoded(like(template, from_keys(keys, coding.array(values), template.shape)))
