"""What a graph is made of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Role = Literal["input", "global", "operation", "write", "test", "output"]


class Reading(NamedTuple):
    """A node at a point, the last time that it ran. None stands for no derivative."""

    value: Any
    tangent: Any = None
    adjoint: Any = None
    passes: int = 1


@dataclass(eq=False)
class Vertex:
    """One value of the function."""

    number: int
    role: Role
    line: int
    name: str = ""
    text: str = ""
    """How it is computed from the names of other nodes."""
    sources: set[int] = field(default_factory=set)
    """The numbers of the nodes that it may depend on."""


@dataclass(eq=False)
class Cluster:
    """A loop, one arm of a branch, or the whole function."""

    title: str
    members: list[Vertex | Cluster] = field(default_factory=list)
