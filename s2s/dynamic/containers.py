"""Read, write and loop over the items of anything, keeping their derivatives."""

from __future__ import annotations

import collections
import functools
import operator
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from s2s.dynamic import fallbacks, memory, poison, tie_tests, veils
from s2s.dynamic.dispatch import Dispatcher, python_method
from s2s.dynamic.expressions import has_level
from s2s.dynamic.shadows import SCALARS
from s2s.frontend import origins

_SEQUENCES = (list, tuple, range)
_SUBCLASS = "it is not a plain array."


def _field_of(record: Any, key: Any) -> Any:
    """A view of one field of a record, which is given by name or by position."""
    return np.asarray(record)[key if isinstance(key, str | list) else record.dtype.names[key]]


Shape = Any
"""The nesting of an assignment's target: None for a name, `...` for a starred one, or a tuple."""


class Containers(Dispatcher):
    # Items

    def getitem(self, container: Any, index: Any) -> Any:
        cls = type(container)
        if isinstance(container, np.void) and container.dtype.names:
            return self.getitem(_field_of(container, index), ())
        if cls is np.ndarray and container.dtype == object:  # it hands out what it holds
            return container[index]
        if cls is np.ndarray or cls in SCALARS:
            if not self.reaches([container]):
                return self.run(operator.getitem, container, index)
            if cls is np.ndarray and (is_basic(index) or _names_fields(index)):
                view = container[index]
                if type(view) is cls or (type(view) is np.void and view.dtype.names):
                    return view
            return self.by_rule(operator.getitem, (container, _plain_index(index)), {})
        if cls in _SEQUENCES:
            return container[index]
        if (method := python_method(cls, "__getitem__")) is not None:
            return self.call(types.MethodType(method, container), index)
        if isinstance(container, dict):
            tie_tests.look_up(self, container, index)
            if (method := python_method(cls, "__missing__")) and index not in container:
                return self.call(method, container, index)
            self.supply(container, index)
            return container[index]
        if cls is np.flatiter:
            array = container.base.view(np.ndarray)
            places = np.unravel_index(np.arange(array.size)[index], array.shape or (1,))
            return self.getitem(np.atleast_1d(array), places)
        if isinstance(container, np.ndarray):
            return self.call(np.ndarray.__getitem__, container, index)
        if isinstance(container, (str, bytes, *memory.BUFFERS)):
            return poison.call_opaque(
                self, operator.getitem, (container, index), {}, _SUBCLASS, False
            )
        return self.read_from(container, container[index])

    def read_from(self, holder: Any, found: Any) -> Any:
        """What comes out of a foreign object has no derivative if the object has none."""
        if (veil := veils.veil_on(self, [found])) is not None:
            veil.lift()
        origin = self.table.poison_of(holder) if self.table.poisoned else None
        if origin is None or callable(found):
            return found
        return poison.spread_to(
            self, found, origin, set(map(id, poison.carriers_in(self, [found])))
        )

    def supply(self, mapping: Any, key: Any) -> None:
        """Make what a `defaultdict` lacks, which it would do out of sight."""
        if isinstance(mapping, collections.defaultdict) and key not in mapping:
            if mapping.default_factory is not None:
                mapping[key] = self.call(mapping.default_factory)

    def keywords(self, source: Any) -> Any:
        """What `**source` gives."""
        is_plain = python_method(type(source), "__getitem__") is None
        return source if is_plain else {key: self.getitem(source, key) for key in source.keys()}

    def setitem(self, container: Any, index: Any, value: Any) -> None:
        cls = type(container)
        if (method := python_method(cls, "__setitem__")) is not None:
            self.call(method, container, index, value)
        elif isinstance(container, np.flatiter):
            array = container.base
            places = np.arange(array.size)[index]
            values = self.call(np.resize, value, np.shape(places)) if np.ndim(value) else value
            self.setitem(array, np.unravel_index(places, array.shape), values)
        elif isinstance(container, np.void) and container.dtype.names:
            self.setitem(_field_of(container, index), ..., value)
        elif isinstance(container, np.ndarray):
            self._store(container, index, value)
        elif isinstance(container, list | dict) or cls.__module__ == "collections":
            container[index] = (
                self.iterable(value)
                if isinstance(container, list) and type(index) is slice
                else value
            )
        elif hasattr(cls, "__setitem__"):
            poison.call_opaque(self, container.__setitem__, (index, value), {})
        else:
            container[index] = value  # for Python's own error

    def _store(self, array: Any, index: Any, value: Any) -> None:
        if _names_fields(index):
            self.setitem(array[index], ..., value)
        elif array.dtype == object:
            fallbacks.store_objects(self, array, index, value)
        elif array.dtype.names and self.reaches([array, value]):
            fallbacks.store_records(self, np.asarray(array), index, value)
        else:
            self.by_rule(operator.setitem, (array, _plain_index(index), value), {})

    # Loops

    def iterable(self, items: Any) -> Any:
        """Something that yields the items of `items` with their derivatives, to Python itself."""
        cls = type(items)
        if cls is np.flatiter:
            return self._remaining(items)
        if cls is np.ndarray and not items.dtype.names:
            may_vary = items.dtype.kind in "fc" or self.carries(items)
            return self._entries(items, len(items)) if may_vary and items.ndim else items
        if (method := python_method(cls, "__iter__")) is not None:
            iterator = self.call(method, items)
            return (
                self._advanced(iterator)
                if python_method(type(iterator), "__next__")
                else self.iterable(iterator)
            )
        if isinstance(items, np.ndarray | np.void):
            return self._entries(items, len(items))  # type: ignore[arg-type]
        if python_method(cls, "__getitem__") is not None and not hasattr(cls, "__iter__"):
            return self._entries(items, None)
        is_foreign = cls is types.GeneratorType and not _is_rewritten(items.gi_code)
        is_hidden = cls.__name__ == "iterator" or isinstance(
            items, map | filter | np.nditer | np.broadcast | memoryview
        )
        if (is_foreign or is_hidden or isinstance(items, str | bytes)) and self.reaches([items]):
            return self._opaque_items(iter(items))
        if self.table.poisoned and self.table.poison_of(items) and isinstance(items, Iterable):
            return (self.read_from(items, item) for item in items)
        return items

    def _entries(self, items: Any, count: int | None) -> Iterator[Any]:
        k = 0
        while k != count:
            try:
                item = self.getitem(items, k)
            except IndexError:
                return
            yield item
            k += 1

    def _remaining(self, entries: Any) -> Iterator[Any]:
        """The entries that `a.flat` has yet to give, each of which moves it on."""
        array = entries.base.view(np.ndarray)
        while entries.index < array.size:
            place = entries.coords
            next(entries)
            yield self.getitem(array, place)

    def _advanced(self, iterator: Any) -> Iterator[Any]:
        while True:
            try:
                item = self.call(type(iterator).__next__, iterator)
            except StopIteration:
                return
            yield item

    def _opaque_items(self, iterator: Any) -> Iterator[Any]:
        origin = poison.origin_here("an iterator", "it was made out of sight of s2s.", [])
        for item in iterator:
            self.table.poison(item, origin) if isinstance(item, str) else None
            yield poison.spread_to(self, item, origin)

    def unpack(self, value: Any, shape: Shape) -> Any:
        if not isinstance(shape, tuple):
            return value
        if not any(isinstance(part, tuple) for part in shape):
            return self.iterable(value)
        items, star = list(self.iterable(value)), shape.index(...) if ... in shape else len(shape)
        for k, part in enumerate(shape):
            place = k if k < star else k - len(shape)
            if isinstance(part, tuple) and -len(items) <= place < len(items):
                items[place] = self.unpack(items[place], part)
        return items

    def each(self, items: Any, shape: Shape) -> Any:
        items = self.iterable(items)
        return (
            map(functools.partial(self.unpack, shape=shape), items)
            if isinstance(shape, tuple)
            else items
        )


def _names_fields(index: Any) -> bool:
    return isinstance(index[0] if type(index) is list and index else index, str)


def _is_rewritten(code: types.CodeType) -> bool:
    return has_level(code) or origins.is_own_file(code.co_filename)


def is_basic(index: Any) -> bool:
    if type(index) is tuple:
        return all(map(is_basic, index))
    return (
        index is None
        or index is ...
        or type(index) in (int, slice, str)
        or isinstance(index, np.integer)
    )


def _plain_index(index: Any) -> Any:
    """The index with arrays for its sequences, so that their lengths need no new code."""

    def part(item: Any) -> Any:
        if isinstance(item, _SEQUENCES) or python_method(type(item), "__array__"):
            array = np.asarray(item)
            return array if array.size else array.astype(np.intp)
        return item

    return tuple(map(part, index)) if type(index) is tuple else part(index)
