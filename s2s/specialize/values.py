"""What the specialiser computes with, besides SSA values and tuples."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from s2s.errors import NotStatic
from s2s.frontend.source import Definition
from s2s.ir.nodes import Const, Value
from s2s.ir.types import ListOf, Number

if TYPE_CHECKING:
    from s2s.specialize.guards import Path

Abstract = Any
"""A `Value`, a tuple of abstract values, or an instance of a class in this module."""
Slot = tuple["Ref", Hashable]
Fact = tuple[Hashable, Any]
"""Something learnt too late, with which the specialiser starts again."""

clock = itertools.count()
NONE, TRUE, FALSE = Const(None), Const(True), Const(False)


class Absence:
    """The lack of a value."""


UNBOUND = Absence()
IRRELEVANT = Absence()
"""Nothing reads it on this path, so it merges with anything."""


class KnownSet(frozenset[Any]):
    """A `set` of constants, for as long as it is neither changed nor handed out."""


class Restart(Exception):
    """A fact was learnt."""


class Missing(NotStatic):
    """The object has no such attribute."""

    def in_doubt(self) -> NotStatic:
        """The failure as it is seen from outside a branch or loop that may not run."""
        failure = NotStatic(self.reason)
        failure.position = self.position
        return failure


class Raised(Exception):
    """This path of the program ends in a `raise`."""


@dataclass(eq=False)
class Ref:
    """A mutable object. Its content is on the heap: a tuple for a list, and a dict otherwise."""

    kind: Literal["list", "dict", "object", "iterator", "frame", "loop"]
    cls: type = object
    site: Hashable = None
    born: int = field(default_factory=lambda: next(clock))
    path: Path | None = None
    """Where the guard finds it, if it is the caller's."""
    load: Callable[[], Abstract] | None = None
    """Explores the content that it had on entry."""
    mirror: Ref | None = None
    """The object that it is a copy of, which receives its writes too."""
    factory: Abstract = None
    """What makes the missing entries of a `defaultdict`."""
    is_merged: bool = False
    """A frozen copy of it stands for it on some path."""
    changed_since: bool = False
    copy_was_read: bool = False


@dataclass(eq=False)
class Function:
    """A function object of the program."""

    fn: Any
    path: Path | None
    """None for a function of s2s, whose globals need no guard."""


@dataclass(eq=False, kw_only=True)
class Frame(Ref):
    definition: Definition
    names: frozenset[str]
    declared_global: frozenset[str] = frozenset()
    parent: Frame | None
    function: Function
    """The outermost enclosing function, which has the globals and the closure."""
    stack: tuple[Hashable, ...]
    """The calls that led here."""
    loops: list[Ref] = field(default_factory=list)
    on_yield: Callable[[Abstract], None] | None = None
    is_captured: bool = False


@dataclass(frozen=True, eq=False)
class Bundle:
    """An immutable object made of other values. Two with equal tags merge item by item.

    The first entry of the tag is one of: slice, range, named (a named tuple), frozen (a list, dict
    or object that is one of several), method, attribute (a built-in method), partial, closure,
    super, rows (a list of tuples, by column), column (a tuple of any length, as a list), deque (a
    list and its limit), or a kind that the public transforms add.
    """

    tag: tuple[Any, ...]
    items: tuple[Abstract, ...]
    sources: tuple[Ref, ...] = ()


@dataclass(frozen=True, eq=False)
class Maybe:
    """`value` where `flag` is true, and otherwise None or no value at all."""

    flag: Value
    value: Abstract
    absent: Abstract


@dataclass(frozen=True, eq=False)
class Conflict:
    """A value that differs between paths in a way that SSA cannot hold. Harmless until read."""

    reason: str
    remedies: tuple[tuple[Fact, ...], ...] = ()


@dataclass(eq=False)
class Lazy:
    """A part of an input that has not been looked at, and so is not guarded."""

    explore: Callable[[], Abstract]
    explored: Abstract = None

    def force(self) -> Abstract:
        if self.explored is None:
            self.explored = self.explore()
        return self.explored


def force(value: Abstract) -> Abstract:
    return value.force() if isinstance(value, Lazy) else value


def is_bundle(value: Abstract, kind: str) -> bool:
    return isinstance(value, Bundle) and value.tag[0] == kind


def is_number(value: Abstract) -> bool:
    return isinstance(value, Value) and isinstance(value.type, Number)


def is_runtime_list(value: Abstract) -> bool:
    return isinstance(value, Value) and isinstance(value.type, ListOf)


def is_rows(value: Abstract) -> bool:
    return is_bundle(value, "rows")


def as_list(value: Abstract) -> Abstract:
    """A `deque` or a column is read as its list is. Anything else is left as it is."""
    return value.items[0] if is_bundle(value, "deque") or is_bundle(value, "column") else value


def container_kind(value: Abstract) -> str | None:
    """Whether it is a list, a dict or an object, frozen or not."""
    if isinstance(value, Ref):
        return value.kind
    return value.tag[1] if is_bundle(value, "frozen") else None


def is_list(value: Abstract) -> bool:
    return container_kind(value) == "list" or is_runtime_list(value) or is_rows(value)
