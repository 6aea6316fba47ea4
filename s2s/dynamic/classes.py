"""Make a class inside a dynamic call.

Python calls `__init_subclass__`, `__set_name__` and the metaclass from C, out of sight. So a float
that they store, while anything that varies is in their reach, has lost its derivative.
"""

from __future__ import annotations

import types
from typing import Any

import numpy as np

from s2s.dynamic import blame
from s2s.dynamic.expressions import calling_frame
from s2s.dynamic.level import Level
from s2s.dynamic.reach import Sealed, reachable
from s2s.dynamic.shadows import SCALARS


def made(level: Level, metaclass: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`metaclass(name, bases, namespace, **keywords)`."""
    roots = [metaclass, *args, *kwargs.values()]
    before = {id(value): value for value in reachable(roots)}
    cls = metaclass(*args, **kwargs)
    for each in level.lineage:
        if given := list(filter(each.carries, before.values())):
            why = "the code that Python runs as it makes a class is not followed."
            origin = blame.origin_here(f"a member of `{args[0]}`", why, given)
            for value in reachable([*getattr(cls, "__dict__", {}).values(), *roots]):
                if id(value) not in before and (
                    type(value) in SCALARS or type(value) is np.ndarray
                ):
                    each.table.poison(value, origin)
    return cls


def by_type(level: Level, name: Any, bases: Any, namespace: Any, /, **keywords: Any) -> Any:
    """`type(name, bases, namespace)`, which puts the class in the module of its caller."""
    module = frame.f_globals.get("__name__") if (frame := calling_frame()) else None
    return made(level, type, name, bases, {"__module__": module, **namespace}, **keywords)


class Maker(Sealed):
    """Stands for the metaclass in a `class` statement."""

    def __init__(self, level: Level, keywords: dict[str, Any]) -> None:
        self._level, self._keywords = level, keywords

    def __prepare__(self, name: str, bases: tuple[type, ...]) -> Any:
        self._metaclass, namespace, self._keywords = types.prepare_class(
            name, bases, self._keywords
        )
        return namespace

    def __call__(self, *args: Any) -> Any:
        return made(self._level, self._metaclass, *args, **self._keywords)
