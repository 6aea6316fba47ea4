"""Everything that a call could read or write: what its arguments, closures and globals lead to."""

from __future__ import annotations

import contextlib
import contextvars
import gc
import io
import logging
import types
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from s2s.dynamic import packages
from s2s.dynamic.shadows import SCALARS
from s2s.frontend import origins

_INERT = frozenset([int, bool, type(None), range, type(...), types.CodeType, type(np.sum)])
_ENDS = SCALARS | {str, bytes, np.str_, np.bytes_, io.TextIOWrapper, np.timedelta64, np.datetime64}
INSIDES: dict[type, Callable[[Any], list[Any]]] = {}
"""The parts of an instance of a library's class, if its fields tell too little or too much."""


class Sealed:
    """An object of s2s that is not looked into."""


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


def reachable(roots: Iterable[Any], seen: dict[int, Any] | None = None) -> Iterator[Any]:
    """The numbers, arrays, strings and other objects that `roots` lead to.

    The globals of libraries are left out. `seen` receives all that was opened, functions too.
    """
    pending, seen = list(roots), {} if seen is None else seen
    while pending:
        value = pending.pop()
        cls = type(value)
        if cls in _ENDS:
            yield value
        elif cls not in _INERT and id(value) not in seen:
            seen[id(value)] = value
            if cls is types.FunctionType:
                pending += _behind_function(value)
            elif issubclass(cls, type):
                if origins.is_python_class(value) and not origins.is_library_class(value):
                    pending += [*vars(value).values(), *value.__bases__]
            elif issubclass(cls, np.void):  # a record is a view of its array, or else a copy
                yield value
                pending.append(value.base)
            elif cls in weakref.ProxyTypes:
                with contextlib.suppress(ReferenceError, AttributeError):
                    pending.append(value.__reduce_ex__.__self__)
            elif not issubclass(cls, (*_CLOSED, types.ModuleType)):
                yield value
                pending += _parts(value)


def carriers(roots: Iterable[Any], carries: Callable[[Any], bool]) -> Iterator[Any]:
    """The values with a derivative that `roots` lead to, also through the globals of packages."""
    roots, seen = list(roots), dict[int, Any]()
    yield from filter(carries, reachable(roots, seen))
    yield from filter(carries, in_packages(roots, seen, carries))


def search(roots: list[Any], carries: Callable[[Any], bool], most: int) -> bool | None:
    """Whether `roots` lead to a value with a derivative, or None after `most` others."""
    seen: dict[int, Any] = {}
    for value in reachable(roots, seen):
        if carries(value):
            return True
        if (most := most - 1) < 0:
            return None
    return any(map(carries, in_packages(roots, seen, carries)))


def in_packages(
    roots: list[Any], seen: dict[int, Any], carries: Callable[[Any], bool]
) -> list[Any]:
    """What the code of installed packages may read, among all that was `seen` behind `roots`."""
    functions = [value for value in seen.values() if type(value) is types.FunctionType]
    if not functions and not any(map(callable, roots)):
        return []
    functions = [fn for fn in functions if _is_installed(fn.__code__.co_filename)]
    classes = {c for c in seen.values() if issubclass(type(c), type) and _is_installed_class(c)}
    if not functions and not classes:
        return []
    near, far = packages.held_for(functions, classes, carries)
    return [*near, *reachable([*far, *contextvars.copy_context().values()])]


def _is_installed(file: str) -> bool:
    return origins.is_library_file(file) and not origins.is_standard_file(file)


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


def _parts(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):
        return [
            *_objects_in(value),
            *getattr(value, "__dict__", {}).values(),
        ]
    if isinstance(value, np.ufunc) and not value.__name__.endswith("(vectorized)"):
        return []
    if type(value) is dict:  # from Python 3.13 the collector does not see into an object's own dict
        return [*gc.get_referents(value), *value.values()]
    if isinstance(value, tuple(INSIDES)):
        return next(INSIDES[base] for base in type(value).__mro__ if base in INSIDES)(value)
    if type(value) is weakref.ref:
        return [value()]
    if isinstance(value, np.flatiter):
        return [value.base]
    if isinstance(value, np.nditer | np.broadcast):
        return list(value.operands if isinstance(value, np.nditer) else value.iters or ())
    if isinstance(value, memoryview):
        with contextlib.suppress(ValueError):  # it has been released
            return [value.obj]
    if hasattr(type(value), "func_globals"):  # Cython's function, which leads to its whole module
        return [part for part in gc.get_referents(value) if part is not value.func_globals]
    return gc.get_referents(value)
