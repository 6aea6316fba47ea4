"""Take an argument or result apart into its leaves, and put other leaves in their places."""

from __future__ import annotations

import operator
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2s.api.engine import Engine, Leaves
from s2s.runtime.helpers import check_length


@dataclass
class Nested:
    """A value taken apart into the leaves that can vary and the structure around them."""

    engine: Engine
    root: Any
    leaves: Leaves = field(default_factory=list)
    subclassed: list[Any] = field(default_factory=list)
    """Instances of subclasses of `ndarray`, which may vary and yet are not leaves."""
    _parts: dict[int, dict[Hashable, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._collect(self.root)

    def varies(self, node: Any) -> bool:
        return self.engine.kind(node) in ("f", "c", "list")

    def _collect(self, node: Any) -> None:
        if self.varies(node):
            self.leaves.append(node)
        elif id(node) not in self._parts or isinstance(node, tuple):
            children = self.engine.children(node)
            if children is not None:
                self._parts[id(node)] = children
                for child in children.values():
                    self._collect(child)
            elif not self.engine.kind(node) and issubclass(self.engine.class_of(node), np.ndarray):
                self.subclassed += [node] * (self.engine.class_of(node) is not np.ndarray)

    def rebuilt(self, leaves: Leaves, keep: bool = False, is_stand_in: bool = False) -> Any:
        """The same structure with other leaves. What cannot vary is kept, or else becomes None."""
        engine, fresh, made = self.engine, iter(leaves), {}
        own = set(map(id, self.leaves))

        def rebuild(node: Any) -> Any:
            if id(node) in own:
                return next(fresh)
            if id(node) not in self._parts:
                return node if keep else engine.lift(None)
            if id(node) not in made or isinstance(node, tuple):
                blank = engine.blank(node, is_stand_in)
                made[id(node)] = node if blank is None else blank
                parts = {key: rebuild(part) for key, part in self._parts[id(node)].items()}
                made[id(node)] = engine.filled(node, blank, parts)
            return made[id(node)]

        return rebuild(self.root)

    def matched(self, other: Any, name: str) -> Leaves:
        """The parts of `other` that stand where the leaves do. None stands for a whole part."""
        found: Leaves = []
        self._match(self.root, other, name, found, set())
        return found

    def _match(self, node: Any, other: Any, name: str, found: Leaves, seen: set[int]) -> None:
        engine = self.engine
        other = None if other is None or engine.is_none(other) else other
        if self.varies(node):
            found.append(other)
        elif id(node) in self._parts and (id(node) not in seen or isinstance(node, tuple)):
            seen.add(id(node))
            mine = self._parts[id(node)]
            theirs = None if other is None else self._counterparts(node, other, name)
            for key, part in mine.items():
                step = (
                    f"[{key!r}]"
                    if issubclass(engine.class_of(node), tuple | list | dict)
                    else f".{key}"
                )
                self._match(part, theirs and theirs.get(key), name + step, found, seen)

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
