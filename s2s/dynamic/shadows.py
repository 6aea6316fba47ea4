"""Where derivatives live, found by the identity of their values.

A scalar's derivative is keyed by the object, and an array's by the memory behind it. So containers,
closures, generators and globals need no mirror: whatever holds a value holds its derivative. The
shadow of a view is the same view of the shadow.
"""

from __future__ import annotations

import contextlib
import ctypes
import io
import math
import operator
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from s2s.dynamic import memory
from s2s.dynamic.blame import Veil
from s2s.errors import UnsupportedError
from s2s.runtime.helpers import add_at
from s2s.specialize.guards import may_repeat_entries

Run = Callable[..., Any]
"""Calls a function so that enclosing derivatives, if there are any, see it."""
Store = dict[Any, Any]
"""The derivative of each `Cell` and `Buffer` that has one."""

SCALARS = frozenset(
    [
        float,
        complex,
        np.float16,
        np.float32,
        np.float64,
        np.longdouble,
        np.complex64,
        np.complex128,
        np.clongdouble,
    ]
)
NUMBERS = SCALARS | {
    int,
    bool,
    np.ndarray,
    np.bool_,
    *(np.dtype(code).type for code in "bhilqBHILQ"),
}
LABELS = frozenset([int, bool, type(None), type, type(...), slice, range])
"""Values of these classes never have a derivative."""
_WITHOUT_MEMORY = SCALARS | LABELS | {tuple, list, dict}
"""These neither share memory with an array nor name a file."""
_WITH_MEMORY = (np.ndarray, *memory.BUFFERS)
_SENTINELS = frozenset(map(id, [np.nan, np.inf, math.nan, math.inf]))
"""A branch may return one of these very objects, which every library holds too."""
_FIRST_PURGE = 8
_HEADER, _pointer_at = object.__basicsize__, ctypes.c_size_t.from_address


def base_of(array: Any) -> Any:
    """The array that owns the memory of `array`."""
    if (first := array.base) is None:
        return array
    if type(first) is np.ndarray and first.base is None:
        return first
    owner = array
    while (below := getattr(owner, "base", None)) is not None or type(owner) is memoryview:
        if below is owner:  # as Cython's arrays say of themselves
            break
        owner = owner.obj if below is None else below
        if isinstance(owner, np.ndarray):
            array = owner
    return array


def address(array: Any) -> int:
    """Of its first entry. NumPy's ABI puts that first, and `__array_interface__` is slow."""
    return _pointer_at(id(array) + _HEADER).value


class Cell:
    """The derivative of a scalar."""

    __slots__ = ()

    def read(self, store: Store, run: Run) -> Any:
        return store.get(self)

    def take(self, store: Store, run: Run) -> Any:
        return store.pop(self, None)

    def put(self, store: Store, run: Run, value: Any) -> None:
        store[self] = value

    def add(self, store: Store, run: Run, value: Any) -> None:
        store[self] = run(operator.add, store[self], value) if self in store else value


class Buffer:
    """The derivative of a block of memory: a contiguous array of the same extent.

    Most arrays are all of their memory, in C's order, and need no `Window` on it.
    """

    __slots__ = ("dtype", "is_written", "shape", "start", "strides")
    overlaps = False

    def __init__(self, base: Any, dtype: np.dtype[Any]) -> None:
        self.dtype = own = base.dtype
        self.is_written = False
        self.start: int | None = None
        """The address of the memory, which only views need."""
        self.strides: tuple[int, ...] | None = None
        """Those of the base, if the derivative has its layout."""
        if own.kind not in "fc":
            self.dtype = dtype
        elif base.flags.c_contiguous and base.ndim:
            self.shape, self.strides = base.shape, base.strides
            return
        self.start, end = byte_bounds(base) if base.size else (0, 0)
        self.shape = (-(-(end - self.start) // self.dtype.itemsize),)

    def shadow_of(self, array: Any, base: Any) -> Buffer | Window:
        if array is base and array.strides == self.strides:
            if array.dtype is self.dtype and array.shape == self.shape:
                return self
        return Window(self, array, base)

    def read(self, store: Store, run: Run) -> Any:
        """The derivative's own memory, which may be written."""
        if (found := store.get(self)) is None:
            found = store[self] = np.zeros(self.shape, self.dtype)
        return found

    def take(self, store: Store, run: Run) -> Any:
        return store.pop(self, None)

    def put(self, store: Store, run: Run, value: Any) -> None:
        run(operator.setitem, self.read(store, run), ..., value)

    def add(self, store: Store, run: Run, value: Any) -> None:
        run(add_at, self.read(store, run), ..., value)


class Window:
    """The derivative of an array: its part of a buffer."""

    __slots__ = ("buffer", "dtype", "is_whole", "offset", "overlaps", "shape", "strides")

    def __init__(self, buffer: Buffer, array: Any, base: Any) -> None:
        self.buffer, self.dtype = buffer, array.dtype
        self.shape, self.strides = array.shape, array.strides
        is_dense = array.flags.forc
        self.is_whole = is_dense and array is base
        self.overlaps = not is_dense and may_repeat_entries(array)
        if self.overlaps and any(stride % array.itemsize for stride in array.strides):
            raise UnsupportedError(
                f"the entries of an array with strides {array.strides} may share some of their "
                f"bytes.\nUse strides that are multiples of {array.itemsize}."
            )
        if self.is_whole or not array.size:
            self.offset = 0
            return
        if buffer.start is None:
            buffer.start = address(base)
        self.offset = address(array) - buffer.start

    def read(self, store: Store, run: Run) -> Any:
        whole = self.buffer.read(store, run)
        return np.ndarray(self.shape, self.dtype, whole, self.offset, self.strides)

    def _positions(self) -> Any:
        steps = np.indices(self.shape, sparse=True)
        offsets = sum(step * stride for step, stride in zip(steps, self.strides, strict=True))
        return (self.offset + offsets) // self.dtype.itemsize

    def take(self, store: Store, run: Run) -> Any:
        if self.buffer not in store:
            return None
        view = self.read(store, run)
        if self.is_whole:
            del store[self.buffer]
            return view
        taken = run(np.copy, view)
        if self.overlaps:  # an entry that shows several times counts once
            is_first = np.zeros(view.size, bool)
            is_first[np.unique(self._positions(), return_index=True)[1]] = True
            taken = run(np.where, is_first.reshape(self.shape), taken, 0.0)
        run(operator.setitem, view, ..., 0.0)
        return taken

    def put(self, store: Store, run: Run, value: Any) -> None:
        run(operator.setitem, self.read(store, run), ..., value)

    def add(self, store: Store, run: Run, value: Any) -> None:
        if self.overlaps:
            flat = self.buffer.read(store, run).reshape(-1).view(self.dtype)
            run(np.add.at, flat, self._positions(), value)
        else:
            run(add_at, self.read(store, run), ..., value)


def blank_of(value: Any) -> Any:
    """Enough of a number, an array or a list to make a zero for it."""
    if type(value) is np.ndarray:
        return value.shape, value.dtype
    return list(map(blank_of, value)) if type(value) is list else None


def zero_for(blank: Any) -> Any:
    if type(blank) is tuple:
        shape, dtype = blank
        return np.zeros(shape, dtype if dtype.kind in "fc" else float)
    return 0.0 if blank is None else list(map(zero_for, blank))


class Items:
    """The derivative of a list of numbers, item by item."""

    def __init__(self, shadows: list[Any], items: list[Any]) -> None:
        self.shadows = shadows
        self.blanks = list(map(blank_of, items))

    def _filled(self, found: list[Any]) -> list[Any]:
        pairs = zip(found, self.blanks, strict=True)
        return [zero_for(blank) if d is None else d for d, blank in pairs]

    def read(self, store: Store, run: Run) -> Any:
        return self._filled([shadow and shadow.read(store, run) for shadow in self.shadows])

    def take(self, store: Store, run: Run) -> Any:
        found = [shadow and shadow.take(store, run) for shadow in self.shadows]
        return None if all(d is None for d in found) else self._filled(found)

    def put(self, store: Store, run: Run, values: Any) -> None:
        for shadow, value in zip(self.shadows, values, strict=True):
            if shadow is not None:
                shadow.put(store, run, value)

    def add(self, store: Store, run: Run, values: Any) -> None:
        for shadow, value in zip(self.shadows, values, strict=True):
            if shadow is not None:
                shadow.add(store, run, value)


Shadow = Cell | Buffer | Window | Items


def _file_key(file: Any) -> str | None:
    """The same for every spelling of a path. NumPy adds a suffix when it saves."""
    name = getattr(file, "name", None) if isinstance(file, io.IOBase) else file
    name = file.filename if isinstance(file, np.memmap) else name
    if isinstance(name, str | os.PathLike):
        with contextlib.suppress(AttributeError):  # a `Path` that is still being made
            return os.path.abspath(os.fsdecode(name)).removesuffix(".npy").removesuffix(".npz")
    return None


class Table:
    """The active values of one derivative, and those that are poisoned.

    It holds on to each, so that its identity is not given to another object.
    """

    def __init__(self, on_alias: Callable[[], Any], is_outermost: bool) -> None:
        """`on_alias` gives the origin for an object that shares the memory of one that varies."""
        self._on_alias = on_alias
        self._spans: dict[int, memory.Span] = {}
        """The memory that may have had other names before it began to vary, by the key of each."""
        self._borrowed: dict[int, memory.Span] = {}
        """That part of it which an array may own without being its base."""
        self.active: dict[int, tuple[Any, Any]] = {}
        self.poisoned: dict[int, tuple[Any, Any]] = {}
        self.files: dict[str | None, Any] = {}
        """The origin of the poison in each file, by `_file_key`."""
        self.constants = LABELS | {str} if is_outermost else LABELS
        """The classes of which no instance varies so far, in this or an enclosing derivative."""
        self.has_veils = False
        self.store: Store = {}
        """The tangents, in forward mode."""
        self._purge_at = _FIRST_PURGE

    def is_active(self, value: Any) -> bool:
        if not isinstance(value, np.ndarray):
            return id(value) in self.active
        base = base_of(value)
        return id(base) in self.active and (base is value or not memory.is_whole_field(value, base))

    def carries(self, value: Any) -> bool:
        """Whether it has a derivative, or should have one."""
        if type(value) in _WITHOUT_MEMORY:
            return id(value) in self.active or id(value) in self.poisoned
        if type(value) is np.ndarray and value.base is None and id(value) in self.active:
            return True
        if isinstance(value, np.ndarray) and self.is_active(value):
            return True
        return (
            bool(self.poisoned)
            and self.may_be_poisoned(value)
            and self.poison_of(value) is not None
        )

    def may_be_poisoned(self, value: Any) -> bool:
        """A quick test before `poison_of`, which also knows arrays, buffers and files by sight."""
        return id(value) in self.poisoned or bool(self.files) or isinstance(value, _WITH_MEMORY)

    def poison_of(self, value: Any) -> Any:
        cls = type(value)
        if cls is np.ndarray and not (self.files or self._borrowed):
            base = value if (base := value.base) is None else base
            if type(base) is cls and base.flags.owndata:  # nothing else can name its memory
                entry = self.poisoned.get(id(base))
                return entry and entry[1]
        if cls in _WITHOUT_MEMORY:
            entry = self.poisoned.get(id(value))
            return entry and entry[1]
        if isinstance(value, np.ndarray):
            value = base_of(value)
            is_known = id(value) in self.poisoned or id(value) in self.active
            if not is_known and id(value.base) in self.poisoned:
                value = value.base  # the bytes that it was made from
        if id(value) in self.poisoned:
            return self.poisoned[id(value)][1]
        if self.files and id(value) not in self.active and _file_key(value) in self.files:
            return self.files[_file_key(value)]
        if self._spans and id(value) not in self.active and self._has_alias(value):
            self.poison(value, origin := self._on_alias())
            return origin
        return None

    def _has_alias(self, owner: Any) -> bool:
        is_array = issubclass(type(owner), np.ndarray)
        spans = self._spans if memory.is_borrower(owner) else self._borrowed if is_array else None
        if not spans:
            return False
        own = memory.span_of(owner)
        return any(memory.meet(own, span) for span in spans.values())

    def poison_file(self, name: Any, origin: Any) -> None:
        self.files[_file_key(name)], self.constants = origin, LABELS
        self._look_out()

    def _look_out(self) -> None:
        self.poisoned[id(self.files)] = self.files, None  # nothing looks while there is no poison

    def poison(self, value: Any, origin: Any) -> None:
        owner = base_of(value) if isinstance(value, np.ndarray) else value
        if id(owner) not in self.poisoned:
            self.poisoned[id(owner)] = owner, origin
            self.has_veils |= isinstance(origin, Veil)
            self.constants = LABELS if type(owner) is str else self.constants
            if isinstance(owner, (np.ndarray, *memory.BUFFERS)):
                self._locate(owner)

    def poison_written(self, target: Any, origin: Any) -> None:
        """Poison what was written, also under the other names of its memory."""
        self.poison(target, origin)
        owner = base_of(target) if isinstance(target, np.ndarray) else target
        if memory.is_borrower(owner) or self._borrowed:
            span = memory.span_of(owner)
            for other, shadow in list(self.active.values()):
                if type(shadow) is Buffer and memory.meet(span, memory.span_of(other)):
                    self.poison(other, origin)
                    shadow.is_written = True
        self._mapped(owner, lambda: origin)

    def _locate(self, owner: Any) -> None:
        self._spans[id(owner)] = span = memory.span_of(owner)
        if memory.is_borrower(owner):
            self._borrowed[id(owner)] = span

    def _mapped(self, owner: Any, origin: Callable[[], Any]) -> None:
        if isinstance(owner, np.memmap) and owner.filename:
            self.poison_file(owner.filename, origin())

    def expect_aliases(self, array: Any) -> None:
        """Other objects may show its memory: it was a constant, or has given its address away."""
        self._locate(base := base_of(array))
        self._mapped(base, self._on_alias)
        self._look_out()

    def find(self, value: Any) -> Shadow | None:
        if type(value) is np.ndarray:
            base = value if value.base is None else base_of(value)
            entry = self.active.get(id(base))
            return entry and entry[1].shadow_of(value, base)
        if type(value) is list:
            shadows = list(map(self.find, value))
            return Items(shadows, value) if any(shadows) else None
        entry = self.active.get(id(value))
        return entry and entry[1]

    def adopt(self, value: Any, new: set[int]) -> Shadow | None:
        """A shadow for a result, or None if it had one before the step whose results are `new`."""
        cls, active = type(value), self.active
        if cls is not np.ndarray:
            if cls in SCALARS and id(value) not in active and id(value) not in _SENTINELS:
                active[id(value)] = value, (cell := Cell())
                return cell
            return Items([self.adopt(item, new) for item in value], value) if cls is list else None
        if (dtype := value.dtype).kind not in "fc":
            return None
        key = id(base := value if value.base is None else base_of(value))
        if key in active:
            return active[key][1].shadow_of(value, base) if key in new else None
        new.add(key)
        active[key] = base, (buffer := Buffer(base, dtype))
        return buffer if buffer.strides and base is value else Window(buffer, value, base)

    def purge(self) -> None:
        """Forget the values that only this table still holds."""
        if len(self.active) + len(self.poisoned) > self._purge_at:
            references, store, spans = sys.getrefcount, self.store, self._spans
            for table in (self.active, self.poisoned):
                for key in [key for key, entry in table.items() if references(entry[0]) <= 2]:
                    if key not in self._borrowed:
                        shadow = table.pop(key)[1]
                        if store or spans:
                            store.pop(shadow, None)
                            spans.pop(key, None)
            self._purge_at = 2 * (len(self.active) + len(self.poisoned)) + _FIRST_PURGE
