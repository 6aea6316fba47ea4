"""What the compiler knows about a test of floats. `s2s.rules.ties` lists the tests."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

from s2s.errors import Position


class Count(enum.Enum):
    """What is counted at a test."""

    EQUAL = "an equality that holds"
    TOLERANT = "an equality that holds within a tolerance"
    KEY = "a hash or a fine rounding, which may find what an earlier call has stored"
    UNSEEN = "a test of varying values that is made out of sight, and may be on a tie"
    ORDER = "a comparison of equal values, or within a thin threshold"
    KINK = "a slope that is a convention, and is differentiated again"
    STEEP = "an infinite slope, which a zero may cancel"
    POLE = "a division by zero, whose infinity a later step may turn finite"
    NAN = "a NaN that is looked for"
    CLOSE = "a comparison of nearly equal values, such as bisection ends with"
    VISIT = "any comparison"

    __hash__ = object.__hash__  # that of `Enum` is slow, and each count is looked up


SLOPES = frozenset([Count.KINK, Count.STEEP, Count.POLE])
"""These ties decide no path, and usually need no counting."""


class Site(NamedTuple):
    position: Position | None
    kind: Count


class Test(NamedTuple):
    kind: Count
    tied: Callable[..., Any] | None
    """Where the two operands are tied. None: wherever the function itself gives True."""
    places: tuple[int, ...]
    """The positions of the operands. A single one is compared with zero."""
    near: Callable[..., Any] | None = None
    """Where they are nearly tied, if a search such as bisection could end on this test."""

    def operands(self, args: tuple[Any, ...], zero: Any) -> tuple[Any, Any]:
        return args[self.places[0]], args[self.places[1]] if self.places[1:] else zero
