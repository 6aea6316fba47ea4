"""Functions in the IR. A call of one is an ordinary `Call`, whose `fn` is a `Routine`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Loop, Op, calls
from s2s.ir.ties import Site
from s2s.ir.types import Opaque


@dataclass(eq=False)
class Routine:
    """A function that is compiled once, however often it is called. It may call itself.

    Its block is closed: all that it uses is a parameter, and it returns what the block yields. It
    has no effects and writes none of its arguments, so a pass need not look inside a call.
    """

    __name__: str
    block: Block = field(default_factory=Block)
    is_recursive: bool = False
    arity: int = 0
    """How many of its results are the user's. Counts of ties and derivatives follow those."""
    shares_memory: bool = False
    """A result may be an alias of an argument, or of another result."""
    has_pullback: bool = False
    """It also returns its reverse sweep, as a closure that holds its arguments and results."""
    counters: dict[Site, int] = field(default_factory=dict)
    """The places of the results that count its ties."""
    derived: dict[Hashable, Routine] = field(default_factory=dict)
    is_analysed: bool = False
    is_watched: bool = False

    def __call__(self) -> None:
        raise TypeError(f"`{self.__name__}` exists only at compile time")


PULLBACK = Opaque(type("Pullback", (), {}))
"""The type of the closure that a routine returns."""


def routine_of(op: Op) -> Routine | None:
    return op.fn if isinstance(op, Call) and type(op.fn) is Routine else None


def routines_under(block: Block) -> list[Routine]:
    """All that the block calls or hands to a library, each after those that it calls itself."""
    seen: set[Routine] = set()
    found: list[Routine] = []

    def visit(inner: Block) -> None:
        named = (getattr(arg, "value", None) for op in calls(inner) for arg in op.args[:1])
        for routine in [*map(routine_of, calls(inner)), *named]:
            if type(routine) is Routine and routine not in seen:
                seen.add(routine)
                visit(routine.block)
                found.append(routine)

    visit(block)
    return found


def calls_reached(block: Block) -> Iterator[Call]:
    """The calls in the block, and in the routines that it calls."""
    for inner in [block, *(routine.block for routine in routines_under(block))]:
        yield from calls(inner)


def is_pullback(op: Op) -> bool:
    """Whether it is a reverse sweep that others call. It is a loop, as it may run many times."""
    return isinstance(op, Loop) and any(
        getattr(inner, "fn", None) is markers.RECEIVE for inner in op.body.ops
    )
