"""Take an argument or result apart into its leaves, and put other leaves in their places."""

from __future__ import annotations

import functools
import operator
import types
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from s2s.driver.engine import Engine, Leaves
from s2s.runtime.helpers import check_length

_NOT_DATA = (
    *(types.NoneType, str, bytes, type, range, slice, types.ModuleType),
    *(types.FunctionType, types.MethodType, functools.partial),
)


class Match(NamedTuple):
    """A part that is no container, and what stands in its place in another value."""

    own: Any
    other: Any
    name: str


class Nested:
    """A value taken apart into the leaves that can vary and the structure around them."""

    def __init__(self, engine: Engine, root: Any) -> None:
        self.engine, self.root = engine, root
        self.leaves: Leaves = []
        self.opaque: list[Any] = []
        """The objects that are not followed inward and yet may hold floats, such as a `Series`."""
        self.containers: dict[int, Any] = {}
        """By identity."""
        self._parts: dict[int, dict[Hashable, Any]] = {}
        self._collect(root)

    def varies(self, node: Any) -> bool:
        return self.engine.kind(node) in ("f", "c", "list")

    def _collect(self, node: Any) -> None:
        engine = self.engine
        if self.varies(node):
            self.leaves.append(node)
        elif id(node) not in self._parts or isinstance(node, tuple):
            children = engine.children(node)
            if children is not None:
                self.containers[id(node)], self._parts[id(node)] = node, children
                for child in children.values():
                    self._collect(child)
            elif not engine.kind(node) and not issubclass(engine.class_of(node), _NOT_DATA):
                self.opaque.append(node)

    def rebuilt(self, leaves: Leaves, keep: bool = False, is_stand_in: bool = False) -> Any:
        """The same structure with other leaves. What cannot vary is kept, or else becomes None."""
        engine, fresh, own = self.engine, iter(leaves), set(map(id, self.leaves))
        blanks = {key: engine.blank(node, is_stand_in) for key, node in self.containers.items()}
        copies = [(self.containers[k], blank) for k, blank in blanks.items() if blank is not None]
        made: dict[int, Any] = {}

        def rebuild(node: Any) -> Any:
            if id(node) in own:
                return next(fresh)
            if id(node) not in self._parts:
                return engine.relinked(node, copies) if keep else engine.lift(None)
            if id(node) not in made or isinstance(node, tuple):
                blank = blanks[id(node)]
                made[id(node)] = node if blank is None else blank
                parts = {key: rebuild(part) for key, part in self._parts[id(node)].items()}
                made[id(node)] = engine.filled(node, blank, parts)
            return made[id(node)]

        return rebuild(self.root)

    def matched(self, other: Any, name: str) -> Leaves:
        """The parts of `other` that stand where the leaves do. None stands for a whole part."""
        return [match.other for match in self.matches(other, name) if self.varies(match.own)]

    def matches(self, other: Any, name: str) -> list[Match]:
        """The same for every part that is no container, whether or not it can vary."""
        return list(self._match(self.root, other, name, set()))

    def _match(self, node: Any, other: Any, name: str, seen: set[int]) -> Iterator[Match]:
        engine = self.engine
        other = None if other is None or engine.is_none(other) else other
        if id(node) not in self._parts:
            yield Match(node, other, name)
        elif id(node) not in seen or isinstance(node, tuple):
            seen.add(id(node))
            theirs = {} if other is None else self._counterparts(node, other, name)
            is_keyed = issubclass(engine.class_of(node), tuple | list | dict)
            for key, part in self._parts[id(node)].items():
                step = f"[{key!r}]" if is_keyed else f".{key}"
                yield from self._match(part, theirs.get(key), name + step, seen)

    def _counterparts(self, node: Any, other: Any, name: str) -> dict[Hashable, Any]:
        engine, mine = self.engine, self._parts[id(node)]
        theirs = engine.children(other)
        if (
            theirs is None
            and engine.kind(other)
            and list(mine) == list(range(len(mine)))
            and engine.rank(other)
        ):
            engine.call(check_length, other, engine.lift(len(mine)))
            theirs = {k: engine.call(operator.getitem, other, engine.lift(k)) for k in mine}
        is_sequence = issubclass(engine.class_of(node), tuple | list)
        if (
            theirs is None
            or not theirs.keys() <= mine.keys()
            or (is_sequence and len(theirs) != len(mine))
        ):
            content = f"{len(mine)} items" if is_sequence else list(mine)
            wanted = f"{engine.class_of(node).__name__} with {content}"
            engine.misuse(
                ValueError(f"{name} does not have the structure of its value, a {wanted}")
            )
        return theirs
