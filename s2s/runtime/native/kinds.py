"""How values pass between Python and machine code, and the notation for that.

`float; float64[:, :]; float64[::]!` is a Python float, a matrix in C order, and a vector with any
stride whose memory is written. `tuple[:, :]` is a shape of two lengths, and `float64[:]*` a list
of vectors.
"""

from __future__ import annotations

import ctypes
import struct
import sys
from typing import Any, NamedTuple

import numpy as np

LARGEST_INT = 2**62
CLASSES = {cls.__name__: cls for cls in (float, int, bool, complex, tuple, object)}
LOWEST_ADDRESS = 4096
ALL_MEMORY = memoryview((ctypes.c_char * (sys.maxsize // 2)).from_address(LOWEST_ADDRESS)).cast("B")
"""A view by address costs a fifth as much from this as from an array interface."""


class Kind(NamedTuple):
    cls: Any
    dtype: Any
    rank: int | None
    """None for a number or an object."""
    is_strided: bool
    is_written: bool
    is_list: bool

    @property
    def is_array(self) -> bool:
        return self.rank is not None and self.cls is not tuple and not self.is_list

    @property
    def is_number(self) -> bool:
        return self.rank is None and not self.is_list

    @property
    def register(self) -> str:
        """The kind of register that holds a number."""
        return {"u": "i", "O": "i"}.get(self.dtype.kind, str(self.dtype.kind))

    def layout(self, has_strides: bool) -> str:
        """Its words as `struct` spells them. An array is its address, its shape and its strides."""
        if self.is_list:
            return "q"
        if self.rank is None:
            return {"f": "d", "c": "dd"}.get(self.register, "q")
        return "q" * (self.rank if self.cls is tuple else 1 + self.rank * (1 + has_strides))

    def words_of(self, number: Any) -> tuple[Any, ...]:
        if self.cls is object:
            return (id(number),)
        if (kind := self.dtype.kind) == "f":
            return (float(number),)
        if kind == "c":
            return complex(number).real, complex(number).imag
        if not -LARGEST_INT < int(number) < LARGEST_INT:
            raise LookupError
        return (int(number),)

    def value_of(self, words: Any) -> Any:
        """An array is a view that does not keep its memory alive."""
        if self.is_list or self.cls is tuple:
            return self.items_at(*words) if self.is_list else words
        if (rank := self.rank) is not None:
            shape, strides = words[1 : rank + 1], words[rank + 1 :]
            return np.ndarray(shape, self.dtype, ALL_MEMORY, words[0] - LOWEST_ADDRESS, strides)
        if self.cls is object:
            return ctypes.cast(words[0], ctypes.py_object).value
        return self.cls(words[0] if len(words) == 1 else complex(*words))

    def conformed(self, given: Any) -> Any:
        """An array that machine code can read as this kind, or else `LookupError`."""
        array = np.array(given, np.int64) if self.cls is tuple else np.asarray(given)
        if self.cls is tuple:
            is_fit = array.shape == (self.rank,)
        else:
            is_fit = array.dtype == self.dtype and array.ndim == self.rank
        if self.is_written:
            is_fit &= array is given and array.flags["BEHAVED" if self.is_strided else "CARRAY"]
            is_fit &= not any(stride % array.itemsize for stride in array.strides)
        if not is_fit:
            raise LookupError
        return array if self.is_written else np.require(array, requirements=["C", "A"])

    def records_of(self, items: Any, held: list[Any]) -> Any:
        """The words of a list, as kernels lay it out. `held` gets the arrays that they point to."""
        item, words = self._replace(is_list=False), list[Any]()
        for value in items:
            if item.rank is None:
                words += item.words_of(value)
            else:
                held.append(array := item.conformed(value))
                words += array.__array_interface__["data"][0], *array.shape
        return np.frombuffer(struct.pack(item.layout(False) * len(items), *words), np.int64)

    def items_at(self, header: int) -> list[Any]:
        """A copy of a kernel's list."""
        start, length = struct.unpack_from("qq", ALL_MEMORY, header - LOWEST_ADDRESS)
        item, start = self._replace(is_list=False), max(start - LOWEST_ADDRESS, 0)
        records = struct.iter_unpack(item.layout(False), ALL_MEMORY[start : start + 8 * length])
        if item.rank is None:
            return list(map(item.value_of, records))
        return [
            np.ndarray(shape, item.dtype, ALL_MEMORY, at - LOWEST_ADDRESS).copy()
            for at, *shape in records
        ]


def parse_kinds(text: str) -> list[Kind]:
    kinds = []
    for part in filter(None, map(str.strip, text.split(";"))):
        (name, _, axes), is_list = part.removesuffix("*").partition("["), part.endswith("*")
        cls = CLASSES.get(name) or getattr(np, name)
        rank = axes.count(",") + (axes[0] != "]") if axes else None
        kinds.append(Kind(cls, np.dtype(cls), rank, "::" in axes, "!" in axes, is_list))
    return kinds


def spans_of(kinds: list[Kind], has_strides: bool) -> tuple[str, list[tuple[Kind, slice]]]:
    """The layout of values that lie side by side, and where each has its words."""
    layout, spans = "", []
    for kind in kinds:
        spans.append((kind, slice(len(layout), len(layout := layout + kind.layout(has_strides)))))
    return layout, spans
