"""What one call of a derivative has looked up in the classes of libraries, kept for the next.

A level asks each class about each name once, and in a short call that is a fifth of the time. To
check that all the answers still hold is much quicker than to find them again.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping
from typing import Any

from s2s.dynamic.level import Level
from s2s.frontend import operators, origins

_MOST_MEMBERS = 4000
"""A library may make new classes at each call."""


class Lookups:
    """It never changes once it is made, so threads can share it."""

    def __init__(self, level: Level | None = None) -> None:
        """Takes what the level has found."""
        tables = (level.members, level.methods, level.readers) if level else ({}, {}, {})
        self._members, self._methods, self._readers = (
            {key: found for key, found in table.items() if _lasts(key[0])} for table in tables
        )
        self._fields = {key for key in level.plain_fields if _lasts(key[0])} if level else set()
        self._classes = list({cls for cls, _ in self._members})
        self._orders = [cls.__mro__ for cls in self._classes]
        self._scopes: list[Mapping[str, Any]] = []
        self._names: list[str] = []
        self._values: list[Any] = []
        absent: dict[type, set[str]] = {}
        for (cls, name), member in self._members.items():
            for base in filter(origins.is_python_class, _searched(cls, name)):
                if name in vars(base):
                    self._scopes.append(vars(base))
                    self._names.append(name)
                    self._values.append(member)
                else:
                    absent.setdefault(base, set()).add(name)
        self._absent = list(absent.values())
        self._lacks = [vars(base).keys().isdisjoint for base in absent]

    def _are_current(self) -> bool:
        orders = map(operator.attrgetter("__mro__"), self._classes)
        values = map(operator.getitem, self._scopes, self._names)
        try:
            return (
                all(map(operator.is_, orders, self._orders))
                and all(map(operator.is_, values, self._values))
                and all(map(operator.call, self._lacks, self._absent))
            )
        except KeyError:
            return False

    def lend(self, level: Level) -> Lookups:
        """Start a level with these answers, if they hold. Returns those that it has got."""
        if not self._are_current():
            return NO_LOOKUPS
        level.members, level.methods = self._members.copy(), self._methods.copy()
        level.readers, level.plain_fields = self._readers.copy(), self._fields.copy()
        return self

    def after(self, level: Level) -> Lookups:
        """These, with what the level that they were lent to has added, if that is much."""
        news = itertools.islice(level.members, known := len(self._members), None)
        if known > _MOST_MEMBERS or 8 * sum(_lasts(cls) for cls, _ in news) <= known:
            return self
        # Code that runs plainly may have changed a class since the level looked.
        members = level.members.items()
        is_true = all(operators.class_attribute(*key) is member for key, member in members)
        return Lookups(level) if is_true else NO_LOOKUPS


def _searched(cls: type, name: str) -> tuple[type, ...]:
    """The bases up to the one that has the member."""
    holders = (k + 1 for k, base in enumerate(cls.__mro__) if name in vars(base))
    return cls.__mro__[: next(holders, None)]


def _lasts(cls: type) -> bool:
    return origins.is_library_class(cls) and "<locals>" not in cls.__qualname__


NO_LOOKUPS = Lookups()
