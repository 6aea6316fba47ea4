"""Everything that a call could read or write: what its arguments, closures and globals lead to."""

from __future__ import annotations

import contextlib
import contextvars
import datetime
import gc
import io
import logging
import math
import sys
import types
import weakref
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from s2s.dynamic import packages
from s2s.dynamic.shadows import SCALARS, Table
from s2s.frontend import origins

_INERT = frozenset([int, bool, type(None), range, type(...), types.CodeType, type(np.sum)])
_ENDS = SCALARS | {str, bytes, np.str_, np.bytes_, io.TextIOWrapper, np.timedelta64, np.datetime64}
_MOST_CLASSES = 2048
Parts = Callable[[Any], list[Any]]


class Sealed:
    """An object of s2s that is not looked into."""

    __slots__ = ()


_CLOSED = (
    Sealed,
    logging.Logger,
    io.TextIOWrapper,
    np.dtype,
    np.generic,
    types.FrameType,
    types.TracebackType,
)


def _behind_function(fn: Any) -> list[Any]:
    found = [*(fn.__closure__ or ()), fn.__defaults__, fn.__kwdefaults__, vars(fn)]
    if not origins.is_library_file(fn.__code__.co_filename):
        found += [scope[name] for scope, name in packages.named_by(fn.__code__, fn.__globals__)]
    return found


def _behind_class(cls: Any) -> list[Any]:
    is_users = origins.is_python_class(cls) and not origins.is_library_class(cls)
    return [*vars(cls).values(), *cls.__bases__] if is_users else []


def _behind_proxy(proxy: Any) -> list[Any]:
    with contextlib.suppress(ReferenceError, AttributeError):
        return [proxy.__reduce_ex__.__self__]
    return []


class _Way(NamedTuple):
    """How the instances of a class are searched."""

    is_shown: bool
    """They may have a derivative, or poison."""
    parts: Parts | None


_PASSED_OVER, _END, _TEXT = _Way(False, None), _Way(True, None), _Way(True, None)


class _Ways(dict[type, _Way]):
    def __missing__(self, cls: type) -> _Way:
        if len(self) > _MOST_CLASSES:
            self.clear()
        way = self[cls] = _way_of(cls)
        return way


_ways = _Ways()


def _way_of(cls: Any) -> _Way:
    if cls in _ENDS:
        return _TEXT if cls is str else _END
    if cls is types.FunctionType:
        return _Way(False, _behind_function)
    if issubclass(cls, type):
        return _Way(False, _behind_class)
    if issubclass(cls, np.void):  # a record is a view of its array, or else a copy
        return _Way(True, lambda record: [record.base])
    if cls in weakref.ProxyTypes:
        return _Way(False, _behind_proxy)
    if cls in _INERT or issubclass(cls, (*_CLOSED, types.ModuleType)):
        return _PASSED_OVER
    if hasattr(cls, "func_globals"):  # Cython's function, which leads to its whole module
        return _Way(True, lambda fn: [x for x in gc.get_referents(fn) if x is not fn.func_globals])
    return _Way(True, next((_insides[c] for c in cls.__mro__ if c in _insides), gc.get_referents))


def look_inside(classes: Iterable[type], parts: Parts) -> None:
    """Give the parts of a library's objects, whose fields tell too little or too much."""
    _insides.update(dict.fromkeys(classes, parts))
    _ways.clear()


def reachable(
    roots: Iterable[Any], seen: dict[int, Any] | None = None, closed: Container[int] = ()
) -> Iterator[Any]:
    """The numbers, arrays, strings and other objects that `roots` lead to.

    The globals of libraries are left out. `seen` receives all that was opened, functions too.
    `closed` has the identities of objects to pass over.
    """
    pending, seen = list(roots), {} if seen is None else seen
    while pending:
        is_shown, parts = _ways[type(value := pending.pop())]
        if parts is None:
            if is_shown:
                yield value
        elif id(value) not in seen and id(value) not in closed:
            seen[id(value)] = value
            if is_shown:
                yield value
            pending += parts(value)


def carriers(roots: Iterable[Any], carries: Callable[[Any], bool]) -> Iterator[Any]:
    """The values with a derivative that `roots` lead to, also through the globals of packages."""
    roots, seen = list(roots), dict[int, Any]()
    yield from filter(carries, reachable(roots, seen))
    yield from filter(carries, in_packages(roots, seen, carries))


def search(roots: list[Any], table: Table, most: float = math.inf) -> bool | None:
    """Whether there are `carriers`, or None after `most` objects. The nearest come first."""
    pending, seen = list(roots), dict[int, Any]()
    active, poisoned, ways = table.active, table.poisoned, _ways
    for value in pending:  # the list grows
        if (way := ways[type(value)]) is _PASSED_OVER or (way is _TEXT and not poisoned):
            continue
        if (key := id(value)) in seen:
            continue
        if key in active or (way[0] and (poisoned or isinstance(value, np.ndarray))):
            if table.carries(value):
                return True
        if (parts := way[1]) is not None:
            seen[key] = value
            pending += parts(value)
            if len(pending) > most:
                return None
    return any(map(table.carries, in_packages(roots, seen, table.carries)))


def in_packages(
    roots: list[Any], seen: dict[int, Any], carries: Callable[[Any], bool]
) -> list[Any]:
    """What the code of installed packages may read, among all that was `seen` behind `roots`."""
    if not any(map(_may_run_python, roots)) and types.FunctionType not in map(type, seen.values()):
        return []
    code: list[Any] = list(filter(callable, seen.values()))
    functions = [
        fn
        for fn in code
        if type(fn) is types.FunctionType and _is_installed(fn.__code__.co_filename)
    ]
    classes = {c for c in code if issubclass(type(c), type) and _is_installed_class(c)}
    if not functions and not classes:
        return []
    near, far = packages.held_for(functions, classes, carries)
    variables = contextvars.copy_context().values()
    return [*near, *reachable(variables), *reachable(far, closed=packages.CENSUS)]


def _may_run_python(value: Any) -> bool:
    """A class such as `float` is mostly given as a dtype, and calls nothing by itself."""
    return origins.is_python_class(value) if type(value) is type else callable(value)


def _is_installed(file: str) -> bool:
    return origins.is_library_file(file) and not origins.is_standard_file(file)


@origins.for_each_class
def _is_installed_class(cls: type) -> bool:
    is_foreign = origins.is_python_class(cls) and not origins.is_standard_class(cls)
    return is_foreign and origins.is_library_class(cls)


def _objects_in(array: Any) -> list[Any]:
    if not array.dtype.hasobject:
        return []
    plain = np.asarray(array)
    if plain.dtype.names:
        return [item for name in plain.dtype.names for item in _objects_in(plain[name])]
    return list(plain.flat) if plain.dtype == object else []


def _in_array(array: Any) -> list[Any]:
    if type(array) is np.ndarray:
        return _objects_in(array)
    return [*_objects_in(array), *getattr(array, "__dict__", {}).values()]


def _in_view(view: Any) -> list[Any]:
    with contextlib.suppress(ValueError):  # it has been released
        return [view.obj]
    return []


_insides: dict[type, Parts] = {
    np.ndarray: _in_array,
    np.ufunc: lambda fn: gc.get_referents(fn) if fn.__name__.endswith("(vectorized)") else [],
    np.flatiter: lambda entries: [entries.base],
    np.nditer: lambda entries: list(entries.operands),
    np.broadcast: lambda entries: list(entries.iters or ()),
    memoryview: _in_view,
    weakref.ref: lambda reference: [*gc.get_referents(reference), weakref.ref.__call__(reference)],
    datetime.tzinfo: lambda _: [],
}
if sys.version_info >= (3, 13):  # the collector no longer sees into an object's own dict
    _insides[dict] = lambda items: [*gc.get_referents(items), *dict.values(items)]
