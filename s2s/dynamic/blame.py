"""Where a derivative was lost, and the message that tells the user so."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from itertools import islice
from types import CodeType, FrameType
from typing import Any

from s2s.dynamic.expressions import POSITIONS
from s2s.errors import Position, UnsupportedError
from s2s.frontend import origins

AS_TEXT = "a number does not survive as text."
WAY_OUT = (
    "Rewrite it with NumPy, give it a rule with `s2s.custom_jvp` or `s2s.register_jvp`,\n"
    "let `s2s.register_differences` estimate its derivative,\n"
    "or wrap its input in `s2s.stop_gradient` if it should count as a constant."
)


@dataclass(eq=False)
class Origin:
    what: str
    why: str
    calls: list[Position]
    carriers: list[str]
    """The variables at that line that hold the values which it was given."""
    earlier: Origin | None = None
    beside: tuple[Origin, ...] = ()
    """Other blockers, whose results were combined with this one's."""

    @property
    def chain(self) -> list[Origin]:
        return [*(self.earlier.chain if self.earlier else ()), self]

    def joined(self, other: Origin) -> Origin:
        """The origin of a value that is computed from values of both origins."""
        known = [origin.chain[0].calls[-1:] for origin in (self, *self.beside)]
        new = [o for o in (other, *other.beside) if o.chain[0].calls[-1:] not in known]
        return replace(self, beside=(*self.beside, *new)) if new else self

    def refusal(self, inputs: str) -> UnsupportedError:
        first, *later = self.chain
        where = "\n".join(position.excerpt() for position in first.calls)
        subject = ", ".join(f"`{name}`" for name in first.carriers) or "Its input"
        verb = "depend" if len(first.carriers) > 1 else "depends"
        cause = f"{subject} {verb} on {inputs}, which you are differentiating, and"
        if subject == inputs:
            cause = f"You are differentiating {inputs}, and"
        parts = [
            f"no derivative is known for {first.what}",
            where,
            f"{cause}\n{first.why}\n{WAY_OUT}",
            _listed("The same value also passes through:", later),
            _listed("Nor is a derivative known for:", [other.chain[0] for other in self.beside]),
        ]
        return UnsupportedError("\n\n".join(filter(None, parts)))


@dataclass(eq=False)
class Veil(Origin):
    """Poison that a read may lift again: see `veils`."""

    def lift(self) -> None:
        """Take the poison off the fields, and give them their derivatives."""
        raise NotImplementedError


def _listed(title: str, origins_: list[Origin]) -> str:
    excerpts = [origin.calls[-1].excerpt() for origin in origins_ if origin.calls]
    return "\n".join([title, *excerpts]) if excerpts else ""


def position_in(code: CodeType, instruction: int) -> Position:
    """That of an instruction of rewritten code."""
    if (known := POSITIONS[id(code)].get(instruction)) is None:
        line, end_line, column, end = next(islice(code.co_positions(), instruction // 2, None))
        place = line or code.co_firstlineno, column or 0, end if end_line == line else None
        known = POSITIONS[id(code)][instruction] = Position(code.co_filename, code.co_name, *place)
    return known


def origin_here(what: str, why: str, given: list[Any], earlier: Origin | None = None) -> Origin:
    calls: list[Position] = []
    names: list[str] = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if id(code) in POSITIONS and not origins.is_own_file(code.co_filename):
            calls.insert(0, position := position_in(code, frame.f_lasti))
            if len(calls) == 1:
                held = frame.f_locals.items()
                names = [n for n, v in held if any(v is g for g in given) and n in position.text]
        frame = frame.f_back
    return Origin(what, why, calls, names, earlier, earlier.beside if earlier else ())


def of_shared_memory() -> Origin:
    why = "a value that was written under another name for the same memory is not followed."
    return origin_here("a shared buffer", why, [])


def name_of(fn: Any) -> str:
    name = getattr(fn, "__qualname__", None) or getattr(fn, "__name__", None) or type(fn).__name__
    module = getattr(fn, "__module__", None)
    return (
        f"`{name}`"
        if module in (None, "builtins", "__main__")
        else f"`{module.lstrip('_')}.{name}`"
    )
