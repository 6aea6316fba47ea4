"""The times at which a right-hand side or an integrand changes its formula.

If such a *switch* comes later, the formula before it acts for longer. No derivative of either
formula shows that, so the derivatives of the state get a *kick* there: the state goes on to the
moved switch by the first formula, and back again by the second. Both steps have length zero, but
their length has derivatives. At a jump this adds to the first derivative, at a kink to the second.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from s2s.api.custom import stop_gradient
from s2s.api.transforms import jvp
from s2s.extend.implicit import Refusal
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers import jumps
from s2s.libraries.scipy.solvers.decisions import Decisions
from s2s.libraries.scipy.solvers.systems import System
from s2s.libraries.scipy.solvers.vectors import Vector

ULPS = 64
"""So many floats away from a switch, a time is surely on one side of it."""
_MOST_JUMPS = 20_000
_PATIENCE = 1000
"""After so many jumps that do not move, the rest are left to the solver's error control."""
_FALSE_ALARM = 40
"""A change that is no jump, as at each knot of a spline, counts as so many."""
_UNTRACED = (
    "its callback switches near {:.6g}, at a place whose motion s2s cannot follow: several tests\n"
    "change there at once, or one touches its threshold. Split the solve there."
)
_SLIDING = (
    "its right-hand side jumps near t = {:.6g}, and pushes the state back to the jump.\n"
    "End the solve there by a terminal event, and go on with the equation for sticking."
)


class Switch(NamedTuple):
    time: float
    kick: System | None
    """`kick(t, y, p)` is zero, and has the derivatives that the state gains."""


class Side(NamedTuple):
    """A point just before a switch, or just after it."""

    t: Any
    y: Vector


class Cause(NamedTuple):
    """`gaps(t, y, p)[entry]` is constant at a switch, and passes through it at this rate."""

    gaps: System
    entry: Any
    rate: Any


@functools.cache
def extrapolation(orders: int) -> Vector:
    """Weights for Euler's method in 1, 2, ... steps, which together have this order."""
    counts = range(1, orders + 1)
    return np.array([math.prod(j / (j - i) for i in counts if i != j) for j in counts], float)


def increment(f: Function, t: Any, y: Vector, p: Vector, h: Any, weights: Any, bias: Any) -> Vector:
    """What `y' = f(t, y, p) + bias` adds to `y` in a step of length `h`."""
    total = np.zeros(len(y))
    for j in range(len(weights)):
        step, change = h / (j + 1), np.zeros(len(y))
        for i in range(j + 1):
            change = change + step * (f(t + i * step, y + change, p) + bias)
        total = total + weights[j] * change
    return total


def _kick(system: System, cause: Cause, before: Side, after: Side, weights: Vector) -> System:
    def kick(t: Any, y: Vector, p: Vector) -> Vector:
        change, onward, delay = y - stop_gradient(y), np.zeros(len(y)), np.float64(0)
        shift = t - stop_gradient(t)  # a joint may move
        early, late = before.t + shift, after.t + shift
        for _ in range(len(weights)):  # each Newton step makes one more order right
            gap = cause.gaps(early + delay, before.y + change + onward, p)[cause.entry][0]
            delay = delay - (gap - stop_gradient(gap)) / cause.rate
            onward = increment(system, early, before.y + change, p, delay, weights, 0.0)
        start = after.y + change + onward
        return onward + increment(system, late + delay, start, p, -delay, weights, 0.0)

    return System(kick, (system.key, cause.gaps.key, kick.__code__))


def _with_slope(system: System) -> System:
    def both(t: Any, y: Vector, p: Vector, dt: Any, dy: Vector, dp: Vector) -> Any:
        return jvp(system, (t, y, p), (dt, dy, dp))

    return system.derived(both)


class Search:
    """Finds the switches of `system(t, y, p)` along `y = state_at(t)`."""

    def __init__(
        self,
        system: System,
        state_at: Callable[[float], Vector],
        p: Vector,
        inside: float,
        order: int,
    ) -> None:
        self.system, self.state_at, self.p, self.order = system, state_at, p, order
        self._patience = _PATIENCE
        with np.errstate(all="ignore"):
            self.decisions = Decisions(system, order > 1, *self.side(inside), p)

    def side(self, t: float) -> Side:
        return Side(np.float64(t), self.state_at(t))

    @functools.cached_property
    def f(self) -> Function:
        return self.system.compiled(*self.decisions.example)

    def _outcomes(self, t: float) -> tuple[bytes, ...]:
        return self.decisions.outcomes(*self.side(t), self.p)

    def changes(self, times: Vector) -> Iterator[tuple[Side, Side]]:
        """The two sides of each change of an outcome between these times, in their order."""
        moves = self.decisions.moves
        if not moves or len(times) < 2:
            return

        def differ(a: tuple[bytes, ...], b: tuple[bytes, ...]) -> bool:
            if self._patience > 0:
                return a != b
            return any(x != y for x, y in itertools.compress(zip(a, b, strict=True), moves))

        low, last = float(times[0]), float(times[-1])
        sign, known = np.sign(last - low), self._outcomes(low)
        for end in times[1:].tolist():
            at_end = self._outcomes(end) if sign * (end - low) > 0 else known
            while sign * (end - low) > 0 and differ(known, at_end):
                high, width = end, abs(end - low)
                while abs(high - low) > max(2 * math.ulp(high), 1e-16 * width):
                    middle = (low + high) / 2
                    is_past = differ(known, self._outcomes(middle))
                    low, high = (low, middle) if is_past else (middle, high)
                scale = min(max(abs(high), 1e-3 * width), abs(last - times[0]))
                margin = sign * max(1e-12 * scale, ULPS * math.ulp(high))
                yield self.side(low - margin), self.side(low := high + margin)
                known = self._outcomes(low)
            if sign * (end - low) > 0:
                low, known = end, at_end

    def has_jump(self, before: Side, after: Side, f: Function) -> bool:
        """Whether the change in `f` is beyond rounding, and stays as the two sides part."""
        half, p = (after.t - before.t) / 2, self.p
        ends = f(*before, p), f(*after, p)
        near = ends[1] - ends[0]
        far = f(*self.side(after.t + half), p) - f(*self.side(before.t - half), p)
        dy, dp = self._nudges(before)
        shaken = f(before.t, before.y + dy, p + dp) - ends[0]
        noise = 1e-14 * np.maximum(*np.abs(ends)) + 1e-8 * np.nan_to_num(np.abs(shaken))
        return bool(np.any(np.abs(near) > 10 * np.abs(far - near) + noise))

    def _nudges(self, at: Side) -> list[Vector]:
        both = np.append(at.y, self.p)
        return np.split(jumps.nudged(both, 1) - both, [len(at.y)])

    def _has_jump_in_slope(self, before: Side, after: Side) -> bool:
        """As at a kink, or at a jump whose height is zero and varies."""
        direction = np.float64(0), *self._nudges(before)
        both = _with_slope(self.system).compiled(*before, self.p, *direction)
        return self.has_jump(before, after, lambda *point: both(*point, *direction)[1])

    def _changed(self, before: Side, after: Side) -> Iterator[tuple[int, Any]]:
        """Each decision that changes, and the entries in which it does."""
        sides = zip(self._outcomes(before.t), self._outcomes(after.t), strict=True)
        for decision, (old, new) in enumerate(sides):
            size = min(len(old), len(new))  # a loop may have made another pass
            if old[:size] != new[:size]:
                old_bits, new_bits = (np.frombuffer(x[:size], np.int64) for x in (old, new))
                yield decision, np.flatnonzero(old_bits != new_bits)

    def _moves(self, before: Side, after: Side) -> bool:
        return any(self.decisions.moves[k] for k, _ in self._changed(before, after))

    def _slope(self, gaps: System, at: Side, dt: float, dy: Vector, dp: Vector) -> Any:
        args = *at, self.p, np.float64(dt), dy, dp
        return _with_slope(gaps).compiled(*args)(*args)

    def causes(self, before: Side, after: Side, velocity: Vector) -> tuple[list[Cause], Any]:
        """The tests that decide when the switch comes, and how far one nudge moves each."""
        dy, dp = self._nudges(before)
        causes, delays = [], []
        for decision, entries in self._changed(before, after):
            if (gaps := self.decisions.gaps(decision)) is None:
                continue
            values, rates = self._slope(gaps, before, 1.0, velocity, 0 * dp)
            shifts, later = self._slope(gaps, before, 0.0, dy, dp)[1], gaps(*after, self.p)
            for k in entries:
                # A gap that jumps is the effect of another decision.
                if abs(later[k] - values[k]) < 1e5 * abs(rates[k] * (after.t - before.t)) < np.inf:
                    causes.append(Cause(gaps, np.array([k]), rates[k]))
                    delays.append(shifts[k] / rates[k])
        return causes, delays

    def cause(self, before: Side, after: Side, velocity: Vector) -> Cause | None:
        """What decides when the switch comes, if it moves. `velocity` is that of the state."""
        causes, delays = self.causes(before, after, velocity)
        if not are_alike(delays):
            raise Refusal(_UNTRACED.format(before.t))
        return causes[0] if delays[0] else None

    def switches(self, times: Vector) -> list[Switch]:
        """Those between these times at which the equation of some derivative jumps."""
        found = []
        with np.errstate(all="ignore"):
            for before, after in self.changes(times):
                time, kick = float(before.t + after.t) / 2, None
                is_jump, moves = self.has_jump(before, after, self.f), self._moves(before, after)
                if moves and (is_jump or self.order > 1):
                    kick = self._kick(before, after, is_jump)
                if is_switch := is_jump or bool(kick) or self._has_jump_in_slope(before, after):
                    found.append(Switch(time, kick))
                if not moves:
                    self._patience -= 1 if is_switch else _FALSE_ALARM
                if len(found) > _MOST_JUMPS:
                    raise Refusal(f"its callback switches more than {_MOST_JUMPS} times.")
        return found

    def matters(self, before: Side, after: Side, end_moves: bool) -> bool:
        """Whether a switch lies at this end of a span, and would change a derivative if it left."""
        is_decided = any(self._changed(before, after))
        if self.decisions.is_complete:
            if not (is_decided if end_moves else self._moves(before, after)):
                return False
        return (is_decided and self.order > 1) or self.has_jump(before, after, self.f)

    def crosses(self, cause: Cause, before: Side, after: Side) -> bool:
        """Whether the state goes on beyond the switch, and is not pushed back."""
        rates = self._slope(cause.gaps, before, 1.0, self.f(*after, self.p), 0 * self.p)[1]
        return not rates[cause.entry][0] / cause.rate < -1e-6

    def kick(self, cause: Cause, before: Side, after: Side) -> System:
        return _kick(self.system, cause, before, after, extrapolation(self.order))

    def _kick(self, before: Side, after: Side, is_jump: bool) -> System | None:
        if (cause := self.cause(before, after, self.f(*before, self.p))) is None:
            return None
        if is_jump and not self.crosses(cause, before, after):
            raise Refusal(_SLIDING.format(before.t))
        return self.kick(cause, before, after)


def are_alike(delays: list[float]) -> bool:
    """Whether there is a cause, and all causes move as one."""
    return bool(delays) and np.allclose(delays, delays[0], rtol=1e-6, atol=0)
