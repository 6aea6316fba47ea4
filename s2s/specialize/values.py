"""What the specialiser computes with, besides SSA values and tuples."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

from s2s.errors import NotStatic
from s2s.frontend.source import Definition, Node
from s2s.ir.nodes import Call, Const, Value
from s2s.ir.types import ListOf, Number
from s2s.specialize.guards import Path

Abstract = Any
"""A `Value`, a tuple of abstract values, or an instance of a class in this module."""
Kind = Literal["list", "dict", "object", "iterator", "frame", "loop"]
Slot = tuple["Ref", Hashable]
Fact = tuple[Hashable, Any]
"""Something learnt too late, with which the specialiser starts again.

The key is a `Lesson`, or a pair of one and the site that it is about.
"""

clock = itertools.count()
NONE, TRUE, FALSE = Const(None), Const(True), Const(False)


class Lesson(enum.Enum):
    RUNTIME_LIST = "the length of the list varies; the value sums up its items"
    ROWS = "the same for a list of tuples or objects, or for a dict; the value is their form"
    MOVED = "the objects in the list are changed"
    FIELD = "a field of the objects in the caller's long list is read"
    MIXED = "the items of the list have no common type"
    UNROLL = "the loop must be unrolled"
    ENTERED = "the loop runs at least once, so what it overwrites may have had any type"
    APPENDED = "the caller's list is only appended to"
    READ = "the caller's list is read too"
    TAIL = "a fragment appends to the caller's list"
    ROUTINE = "the function is compiled once, and called; the value says why"
    INLINE = "the function cannot be a routine; the value says why"
    PRUNE = "the program is large, so the large arms that this call does not take are left out"
    QUIET = "the code must be able to run again, so arms that show something are left out"
    TABLES = "true if several long lists of the caller's are read, so that the next will be too"
    EXPAND_ALL = "no call of a composite may be kept as the user wrote it"
    JACOBIAN_BY_ROWS = "the tangents cannot be batched"
    PARTIAL_COTANGENTS = "a pullback is given cotangents for only some outputs"


class Absence:
    """The lack of a value."""


UNBOUND = Absence()
IRRELEVANT = Absence()
"""Nothing reads it on this path, so it merges with anything."""


class KnownSet(frozenset[Any]):
    """A `set` of constants, for as long as it is neither changed nor handed out."""


class Restart(Exception):
    """A fact was learnt."""


class Certain(NotStatic):
    """The program raises `cls` here, as its types show. Only a handler makes that static."""

    def __init__(self, cls: type[Exception], reason: str) -> None:
        super().__init__(reason)
        self.cls = cls

    def in_doubt(self) -> NotStatic:
        """The failure as it is seen from outside a branch or loop that may not run."""
        failure = NotStatic(self.reason)
        failure.position, failure.callers = self.position, self.callers
        return failure


class Missing(Certain):
    """The object has no such attribute."""

    def __init__(self, reason: str) -> None:
        super().__init__(AttributeError, reason)


class Raised(Exception):
    """This path of the program ends in a `raise`."""

    def __init__(self, op: Call | None = None) -> None:
        self.op = op
        """The one operation that raises, or None if each arm of a branch has its own."""


class Unfinished(Raised):
    """This path makes a recursive call, of whose result nothing is known yet."""


@dataclass(eq=False)
class Ref:
    """A mutable object. Its content is on the heap: a tuple for a list, and a dict otherwise."""

    kind: Kind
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
    """An immutable object made of other values. Two that are alike merge item by item.

    A subclass keeps in `items` all that may differ from path to path, and the rest in fields.
    """

    items: tuple[Abstract, ...]

    def with_items(self, items: tuple[Abstract, ...]) -> Self:
        return replace(self, items=items)

    def is_like(self, other: Bundle) -> bool:
        fixed = [part.name for part in fields(self)[1:] if part.compare]
        is_same_kind = type(self) is type(other) and len(self.items) == len(other.items)
        return is_same_kind and all(getattr(self, name) == getattr(other, name) for name in fixed)


class Slice(Bundle):
    """The start, the stop and the step."""


class Range(Bundle):
    """The start, the stop and the step."""


class Method(Bundle):
    """A function, and the instance that it is bound to."""


class Column(Bundle):
    """A tuple of any length. Its one item is a run-time list."""


class Deque(Bundle):
    """A list, and the limit on its length."""


@dataclass(frozen=True, eq=False)
class NamedRow(Bundle):
    """A named tuple."""

    cls: Any


@dataclass(frozen=True)
class Fields:
    """What the objects in a list have in common. It is spelled like the class of a named tuple."""

    cls: type
    _fields: tuple[str, ...]


NESTED = Fields(list, ("entries",))
RAGGED = Fields(list, ("starts", "stops", "entries"))
"""The forms of lists of any length: see `nested_lists`. A short one has a field for each place."""


@dataclass(frozen=True, eq=False)
class Rows(Bundle):
    """A run-time list of tuples, lists or objects, as one list for each column."""

    form: Any
    """The length of the tuples, their class if they are named, or the `Fields` of the objects."""
    origin: Ref = field(compare=False)
    """Stands for each of the objects. Its site is the lesson to learn if one is changed."""

    def is_like(self, other: Bundle) -> bool:
        is_plain = not isinstance(self.form, Fields) and self.origin.path is None
        theirs = getattr(other, "origin", self.origin)
        return super().is_like(other) and (theirs is self.origin or (is_plain and not theirs.path))


@dataclass(frozen=True, eq=False)
class Segment(Bundle):
    """An inner list, as its start and its stop in the list that holds the entries of them all."""

    origin: Ref
    """That of its `Rows`."""


@dataclass(frozen=True, eq=False)
class Table(Bundle):
    """A dict whose keys vary: see `tables`."""

    cls: type
    positions = property(lambda self: self.items[0])
    keys = property(lambda self: self.items[1])
    values = property(lambda self: self.items[2])
    factory = property(lambda self: self.items[3])


@dataclass(frozen=True, eq=False)
class Frozen(Bundle):
    """The content of a list, dict or object that is a different one on each path."""

    kind: Kind
    cls: type
    keys: tuple[Hashable, ...] | None
    sources: tuple[Ref, ...] = field(compare=False)

    def content(self, cx: Any) -> Any:
        return self.items if self.keys is None else dict(zip(self.keys, self.items, strict=True))


@dataclass(frozen=True, eq=False)
class BuiltInMethod(Bundle):
    """A method of its one item, which is a list, a tuple, a dict or a string."""

    name: str


@dataclass(frozen=True, eq=False)
class DictView(Bundle):
    part: str
    """The method of its one item that made it: `keys`, `values` or `items`."""


@dataclass(frozen=True, eq=False)
class Partial(Bundle):
    """A function, a tuple of its leading arguments, and a tuple of those that are named."""

    keywords: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Closure(Bundle):
    """A function that the program defines as it runs. The items are its defaults."""

    node: Node
    frame: Frame


@dataclass(frozen=True, eq=False)
class Super(Bundle):
    """`super()` for its one item."""

    after: type


class Extension(Bundle):
    """A callable that code outside the specialiser adds, such as a derivative."""

    binds = False
    """As a member of a class it becomes a method."""

    def call(self, cx: Any, args: tuple[Abstract, ...], kwargs: dict[str, Abstract]) -> Abstract:
        raise NotImplementedError

    def attribute(self, name: str) -> Abstract:
        raise NotStatic(f"`{name}` is looked up at run time")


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


def is_number(value: Abstract) -> bool:
    return isinstance(value, Value) and isinstance(value.type, Number)


def is_runtime_list(value: Abstract) -> bool:
    return isinstance(value, Value) and isinstance(value.type, ListOf)


def as_list(value: Abstract) -> Abstract:
    """A `deque` or a column is read as its list is. Anything else is left as it is."""
    return value.items[0] if isinstance(value, Deque | Column) else value


def container_kind(value: Abstract) -> str | None:
    """Whether it is a list, a dict or an object, frozen or not."""
    return value.kind if isinstance(value, Ref | Frozen) else None


def is_list(value: Abstract) -> bool:
    return container_kind(value) == "list" or is_runtime_list(value) or isinstance(value, Rows)
