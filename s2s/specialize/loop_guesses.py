"""The types that a loop's variables start with, in the search for their fixed point.

A loop's body is run again whenever a type has grown. An inner loop would start its own search
afresh each time, and so double the work at each depth. So it starts from what it found last time.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import Self

from s2s.ir.nodes import Value
from s2s.ir.types import BOOL, Number, Symbol, Type, renew
from s2s.specialize.values import UNBOUND, Abstract, Maybe, is_number


class LoopGuesses:
    def __init__(self) -> None:
        self._found: dict[Hashable, tuple[Number, Number]] = {}
        """For each variable: its type before the loop, and inside it."""
        self._optional: dict[Hashable, Type] = {}
        """The types of the variables that have no value before the loop."""
        self._inner: dict[Hashable, LoopGuesses] = {}
        self._visits: Counter[Hashable] = Counter()

    def enter(self, site: Hashable, is_outermost: bool) -> LoopGuesses:
        """Those of an inner loop. Each copy that unrolling makes of it has its own."""
        if is_outermost:
            return LoopGuesses()
        self._visits[site] += 1
        return self._inner.setdefault((site, self._visits[site]), LoopGuesses())

    def for_a_round(self) -> Self:
        self._visits.clear()
        return self

    def note(self, name: Hashable, before: Abstract, inside: Abstract) -> None:
        if isinstance(inside, Maybe) and inside.absent is UNBOUND and is_number(inside.value):
            self._optional[name] = inside.value.type
        elif is_number(inside) and is_number(before):
            if inside.number.rank == before.number.rank is not None:
                self._found[name] = before.number, inside.number

    def for_variable(self, name: Hashable, value: Abstract) -> Abstract:
        """Something to merge with `value`, or None if the loop may leave the variable alone."""
        if value is UNBOUND or (isinstance(value, Maybe) and value.absent is UNBOUND):
            type_ = self._optional.get(name)
            return type_ and Maybe(Value(BOOL), Value(renew(type_)), UNBOUND)
        if not is_number(value):
            return None
        now = value.number
        before, inside = self._found.get(name, (None, None))
        if before is None or inside is None or before.rank != now.rank:
            return Value(now) if now.is_scalar else None
        axes = zip(now.shape or (), before.shape or (), inside.shape or (), strict=True)
        shape = tuple(n if old == new else Symbol(new.is_never_one) for n, old, new in axes)  # type: ignore[union-attr]
        length = None if inside.length is None else Symbol()
        return Value(Number(inside.kinds, shape, length))
