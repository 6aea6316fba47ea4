"""Read, write and loop over the items of anything, keeping their derivatives."""

from __future__ import annotations

import collections
import functools
import operator
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from s2s.dynamic import (
    blame,
    caching,
    conversion,
    fallbacks,
    memory,
    packages,
    poison,
    scalars,
    tie_tests,
)
from s2s.dynamic.boxes import Box, unboxed
from s2s.dynamic.expressions import has_level
from s2s.dynamic.functions import python_method
from s2s.dynamic.level import Level
from s2s.dynamic.primitives import by_rule
from s2s.dynamic.reach import Sealed
from s2s.dynamic.shadows import LABELS, NUMBERS, SCALARS
from s2s.frontend import origins

_SEQUENCES = (list, tuple, range)
_VIEWS: tuple[Any, ...] = ({}.keys(), {}.values(), {}.items())
_COLLECTIONS = frozenset([*_SEQUENCES, dict, set, frozenset, *map(type, _VIEWS)])
_SUBCLASS = "it is not a plain array."


def _field_of(record: Any, key: Any) -> Any:
    """A view of one field of a record, which is given by name or by position."""
    return np.asarray(record)[key if isinstance(key, str | list) else record.dtype.names[key]]


Shape = Any
"""The nesting of an assignment's target: None for a name, `...` for a starred one, or a tuple."""


# Items


def getitem(level: Level, container: Any, index: Any) -> Any:
    cls = type(container)
    if cls in _SEQUENCES or (cls is dict and type(index) in level.table.constants):
        return container[index]
    if (method := python_method(level, cls, "__getitem__")) is not None:
        if not isinstance(container, np.void):
            return level.callee(types.MethodType(method, container))(index)
    if isinstance(container, type) and hasattr(container, "__class_getitem__"):
        return level.call(container.__class_getitem__, index)
    if isinstance(container, np.void) and container.dtype.names:
        return getitem(level, _field_of(container, index), ())
    if cls is np.ndarray and container.dtype == object:  # it hands out what it holds
        return container[index]
    if cls is np.ndarray or cls in SCALARS:
        if not level.reaches([container]):
            return level.run(operator.getitem, container, index)
        if cls is np.ndarray and (is_basic(index) or _names_fields(index)):
            view = container[index]
            if type(view) is cls or (isinstance(view, np.void) and view.dtype.names):
                return view
            if type(view) is np.float64 and level.takes_shortcuts and _is_plain(index):
                if scalars.entry(level, container, index, view) is view:
                    return view
        if cls is np.ndarray and container.dtype.names:
            return fallbacks.picked_records(level, container, index)
        return by_rule(level, operator.getitem, (container, _plain_index(level, index)), {})
    if isinstance(container, dict):
        return item_of_dict(level, container, index)
    if cls is np.flatiter:
        array = container.base.view(np.ndarray)
        places = np.unravel_index(np.arange(array.size)[index], array.shape or (1,))
        return getitem(level, np.atleast_1d(array), places)
    if isinstance(container, np.ndarray):
        return level.call(np.ndarray.__getitem__, container, index)
    if isinstance(container, (str, bytes, *memory.BUFFERS)):
        return poison.call_opaque(level, operator.getitem, (container, index), {}, _SUBCLASS, False)
    return read_from(level, container, container[index])


def _is_plain(index: Any) -> bool:
    return type(index) is int or (type(index) is tuple and all(type(k) is int for k in index))


def item_of_dict(level: Level, container: Any, key: Any) -> Any:
    """`dict.__getitem__`, which calls `__missing__`."""
    tie_tests.look_up(level, container, caching.as_key(level, key))
    if not dict.__contains__(container, key):
        if (method := python_method(level, type(container), "__missing__")) is not None:
            return level.call(method, container, key)
        supply(level, container, key)
    return dict.__getitem__(container, key)


def read_from(level: Level, holder: Any, found: Any) -> Any:
    """What comes out of a foreign object has no derivative if the object has none."""
    if (level.table.has_veils or level.parent) and (veil := level.veil_on([found])) is not None:
        veil.lift()
    origin = level.table.poison_of(holder) if level.table.poisoned else None
    if origin is None or callable(found) or type(origin) is Box:
        return found
    return poison.spread_to(level, found, origin, set(map(id, poison.carriers_in(level, [found]))))


def supply(level: Level, mapping: Any, key: Any) -> None:
    """Make what a `defaultdict` lacks, which it would do out of sight."""
    if isinstance(mapping, collections.defaultdict) and key not in mapping:
        if mapping.default_factory is not None:
            mapping[key] = level.call(mapping.default_factory)


def keywords(level: Level, source: Any) -> Any:
    """What `**source` gives."""
    cls = type(source)
    is_read_directly = isinstance(source, dict) and cls.__iter__ is dict.__iter__
    if is_read_directly or python_method(level, cls, "__getitem__") is None:
        return source
    keys = iterable(level, level.call(source.keys))
    return {key: getitem(level, source, key) for key in keys}


def store_item(level: Level, value: Any, container: Any, index: Any) -> None:
    """`container[index] = value`, with the parts in the order in which Python evaluates them."""
    if type(container) is dict and id(container) not in packages.CENSUS:
        container[index if type(index) in LABELS else caching.as_key(level, index)] = value
    else:
        setitem(level, container, index, value)


def setitem(level: Level, container: Any, index: Any, value: Any) -> None:
    level.note_store(container)
    cls = type(container)
    if isinstance(container, dict):
        caching.as_key(level, index)
    if cls is dict or (cls is list and type(index) is int):
        container[index] = value
    elif (method := python_method(level, cls, "__setitem__")) is not None:
        level.callee(method)(container, index, value)
    elif isinstance(container, np.flatiter):
        array = container.base
        places = np.arange(array.size)[index]
        if array.dtype.names:  # a tuple is one record
            value = level.call(np.array, value, array.dtype)
        values = level.call(np.resize, value, np.shape(places)) if np.ndim(value) else value
        setitem(level, array, np.unravel_index(places, array.shape), values)
    elif isinstance(container, np.void) and container.dtype.names:
        setitem(level, _field_of(container, index), ..., value)
    elif isinstance(container, np.ndarray):
        _store(level, container, index, value)
    elif isinstance(container, list | dict) or cls.__module__ == "collections":
        container[index] = (
            iterable(level, value)
            if isinstance(container, list) and type(index) is slice
            else value
        )
    elif hasattr(cls, "__setitem__"):
        poison.call_opaque(level, container.__setitem__, (index, value), {})
    else:
        container[index] = value  # for Python's own error


def _store(level: Level, array: Any, index: Any, value: Any) -> None:
    if _names_fields(index):
        setitem(level, array[index], ..., value)
    elif array.dtype == object:
        fallbacks.store_objects(level, array, index, value)
    elif _is_stored_as_number(level, array, index, value):
        _store(level, array, index, conversion.as_entry(level, array.dtype.kind, value))
    elif array.dtype.kind in "fc" and value is None:
        _store(level, array, index, np.array(None, array.dtype))
    elif array.dtype.kind in "fc" and type(value) is np.ndarray and value.dtype == object:
        _store(level, array, index, level.call(np.array, value, array.dtype))
    elif array.dtype.names and level.reaches([array, value]):
        fallbacks.store_records(level, np.asarray(array), index, value)
    else:
        value = unboxed(level, value)
        if type(value) in (list, tuple):
            value = conversion.with_entries(level, array.dtype.kind, value)
        by_rule(level, operator.setitem, (array, _plain_index(level, index), value), {})


def _is_stored_as_number(level: Level, array: Any, index: Any, value: Any) -> bool:
    """In a single entry NumPy stores `float(value)`, which may differ from what its array holds."""
    if type(value) in NUMBERS or conversion.entry_hook(level, array.dtype.kind, value) is None:
        return False
    is_array_like = hasattr(value, "__array__") or hasattr(value, "__len__")
    return not is_array_like or (is_basic(index) and not isinstance(array[index], np.ndarray))


# Loops


def iterable(level: Level, items: Any) -> Any:
    """Something that yields the items of `items` with their derivatives, to Python itself."""
    if (cls := type(items)) in _COLLECTIONS and id(items) not in level.table.poisoned:
        return items
    level.note_loop(items)
    is_lazy = "__len__" in caching.caching_hooks(cls)
    return _LazilyCounted(level, items) if is_lazy else _items_of(level, items)


def all_items(level: Level, items: Any) -> list[Any]:
    """What a loop over `items` gives. Unlike `list`, it does not ask for their length."""
    return list(iter(iterable(level, items)))


class _LazilyCounted(Sealed):
    """`list` and its kin ask for a length before they loop, and this one stores something."""

    def __init__(self, level: Level, items: Any) -> None:
        self.level, self.items = level, items

    def __iter__(self) -> Iterator[Any]:
        iterator: Iterator[Any] = iter(_items_of(self.level, self.items))
        return iterator

    def __len__(self) -> Any:
        return self.level.call(len, self.items)


def _items_of(level: Level, items: Any) -> Any:
    if (cls := type(items)) is np.flatiter:
        return _remaining(level, items)
    if cls is np.ndarray and not items.dtype.names:
        may_vary = items.dtype.kind in "fc" or level.carries(items)
        return _entries(level, items, len(items)) if may_vary and items.ndim else items
    if (method := python_method(level, cls, "__iter__")) is not None:
        iterator = level.callee(method)(items)
        return (
            advanced(level, iterator)
            if python_method(level, type(iterator), "__next__")
            else iterable(level, iterator)
        )
    if isinstance(items, np.ndarray | np.void):
        return _entries(level, items, len(items))  # type: ignore[arg-type]
    if python_method(level, cls, "__getitem__") is not None and not hasattr(cls, "__iter__"):
        return _entries(level, items, None)
    if cls is np.nditer and all(array.dtype == object for array in items.operands):
        return items  # it hands out what they hold
    is_foreign = cls is types.GeneratorType and not is_rewritten(items.gi_code)
    is_hidden = cls.__name__ == "iterator" or isinstance(
        items, map | filter | np.nditer | np.broadcast | memoryview
    )
    if (is_foreign or is_hidden or isinstance(items, str | bytes)) and level.reaches([items]):
        return _opaque_items(level, iter(items))
    if level.table.poisoned and level.table.poison_of(items) and isinstance(items, Iterable):
        return (read_from(level, items, item) for item in items)
    return items


def _entries(level: Level, items: Any, count: int | None) -> Iterator[Any]:
    k = 0
    while k != count:
        try:
            item = getitem(level, items, k)
        except IndexError:
            return
        yield item
        k += 1


def _remaining(level: Level, entries: Any) -> Iterator[Any]:
    """The entries that `a.flat` has yet to give, each of which moves it on."""
    array = entries.base.view(np.ndarray)
    while entries.index < array.size:
        place = entries.coords
        next(entries)
        yield getitem(level, array, place)


def advanced(level: Level, iterator: Any) -> Iterator[Any]:
    while True:
        try:
            item = level.call(type(iterator).__next__, iterator)
        except StopIteration:
            return
        yield item


def _opaque_items(level: Level, iterator: Any) -> Iterator[Any]:
    origin = blame.origin_here("an iterator", "it was made out of sight of s2s.", [])
    for item in iterator:
        level.table.poison(item, origin) if isinstance(item, str) else None
        yield poison.spread_to(level, item, origin)


def unpack(level: Level, value: Any, shape: Shape) -> Any:
    if not isinstance(shape, tuple):
        return value
    if tuple not in map(type, shape):
        return iterable(level, value)
    items, star = all_items(level, value), shape.index(...) if ... in shape else len(shape)
    for k, part in enumerate(shape):
        place = k if k < star else k - len(shape)
        if isinstance(part, tuple) and -len(items) <= place < len(items):
            items[place] = unpack(level, items[place], part)
    return items


def each(level: Level, items: Any, shape: Shape) -> Any:
    items = iterable(level, items)
    if not isinstance(shape, tuple):
        return items
    if tuple not in map(type, shape):
        return map(functools.partial(iterable, level), items)
    return map(functools.partial(unpack, level, shape=shape), items)


def _names_fields(index: Any) -> bool:
    return isinstance(index[0] if type(index) is list and index else index, str)


def is_rewritten(code: types.CodeType) -> bool:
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


def _plain_index(level: Level, index: Any) -> Any:
    """The index with arrays for its sequences, so that their lengths need no new code."""

    def part(item: Any) -> Any:
        if isinstance(item, _SEQUENCES) or python_method(level, type(item), "__array__"):
            array = np.asarray(item)
            return array if array.size else array.astype(np.intp)
        if type(item) is slice:
            return slice(part(item.start), part(item.stop), part(item.step))
        method = python_method(level, type(item), "__index__")
        return item if method is None else level.call(method, item)

    return tuple(map(part, index)) if type(index) is tuple else part(index)
