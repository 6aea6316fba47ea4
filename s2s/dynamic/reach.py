"""Everything that a call could read or write: what its arguments, closures and globals lead to."""

from __future__ import annotations

import gc
import io
import logging
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from s2s.dynamic.shadows import SCALARS
from s2s.frontend import origins

_INERT = frozenset([int, bool, type(None), range, type(...), types.CodeType, type(np.sum)])
_ENDS = SCALARS | {str, bytes, io.TextIOWrapper}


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


def _names(code: types.CodeType) -> set[str]:
    inner = (
        _names(constant) for constant in code.co_consts if isinstance(constant, types.CodeType)
    )
    return set(code.co_names).union(*inner)


def _behind_function(fn: Any) -> list[Any]:
    found = [*(fn.__closure__ or ()), fn.__defaults__, fn.__kwdefaults__, vars(fn)]
    if not origins.is_library_file(fn.__code__.co_filename):
        names, scopes = _names(fn.__code__), [fn.__globals__]
        for scope in scopes:  # the list grows by the user's modules that are named
            for value in [scope[name] for name in names if name in scope]:
                if not isinstance(value, types.ModuleType):
                    found.append(value)
                elif not origins.is_library_module(value) and all(
                    vars(value) is not s for s in scopes
                ):
                    scopes.append(vars(value))
    return found


def reachable(roots: Iterable[Any]) -> Iterator[Any]:
    """The numbers, arrays, strings and other objects that `roots` lead to."""
    pending, seen = list(roots), {}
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
            elif issubclass(cls, np.void):  # a record is a view of its array
                pending.append(value.base)
            elif not issubclass(cls, (*_CLOSED, types.ModuleType)):
                yield value
                pending += _parts(value)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):
        return [
            *(value.flat if value.dtype == object else ()),
            *getattr(value, "__dict__", {}).values(),
        ]
    if isinstance(value, np.ufunc) and not value.__name__.endswith("(vectorized)"):
        return []
    if type(value) is dict:  # from Python 3.13 the collector does not see into an object's own dict
        return [*gc.get_referents(value), *value.values()]
    if isinstance(value, np.flatiter):
        return [value.base]
    if isinstance(value, np.nditer | np.broadcast):
        return list(value.operands if isinstance(value, np.nditer) else value.iters or ())
    return [value.obj] if isinstance(value, memoryview) else gc.get_referents(value)
