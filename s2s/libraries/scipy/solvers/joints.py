"""Switches at a *joint*, where two solves meet and neither has the switch inside its span.

Nearby, one of them has it. So the solve that comes second takes it, by a kick for its motion
away from the joint. Where that is not possible the two must stay together.
"""

from __future__ import annotations

import contextlib
import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.dynamic.veils import require_still
from s2s.extend.implicit import Refusal, Solve
from s2s.libraries.scipy.solvers import jumps
from s2s.libraries.scipy.solvers.switches import Cause, Search, Side, are_alike
from s2s.libraries.scipy.solvers.vectors import Vector, as_vector, following

_NEAR = 2e-9
"""The search for switches stays this share of a span away from its ends, at most."""
_NUDGES = 1e3
"""So many of the usual nudges take a jump well away from the joint."""
_PARTS = (
    "its callback switches right at {:.6g}, where it meets another solve, and the two move apart.\n"
    "Cross the switch in one call, or split at the place of the switch as it varies."
)
_first_sides: weakref.WeakKeyDictionary[object, dict[str, bool]] = weakref.WeakKeyDictionary()
"""For each derivative in progress and each end of a solve, whether the first solve lay above it."""


def joint_at(
    solve: Solve, end: Any, span: float, is_start: bool, search: Callable[[], Search]
) -> Joint | None:
    """A switch at this end of a span, if an earlier solve lies on the other side."""
    time, is_above = float(end), (span > 0) == is_start
    if not span or not math.isfinite(time):
        return None
    sides = _first_sides.setdefault(solve.level, {})
    if sides.setdefault(f"{time + 0.0:.10g}", is_above) == is_above:
        return None
    near = math.copysign(max(_NEAR * abs(span), 1e5 * math.ulp(time)), span)
    # The callback need not be defined beyond the span.
    with np.errstate(all="ignore"), contextlib.suppress(Exception):
        found = search()
        before, after = found.side(time - near), found.side(time + near)
        if found.matters(before, after, solve.varies(end)):
            return Joint(solve, end, found, before, after)
    return None


class Joint:
    def __init__(self, solve: Solve, end: Any, search: Search, before: Side, after: Side) -> None:
        self.solve, self.end, self.search = solve, end, search
        self.before, self.after = before, after

    def kick(self, state: Vector, p: Vector) -> Vector:
        """Zeros, with the derivatives that the state at the joint gains."""
        search, before, after = self.search, self.before, self.after
        with np.errstate(all="ignore"):
            causes, delays = search.causes(before, after, search.f(*before, search.p))
            if are_alike(delays):
                if not search.crosses(causes[0], before, after):
                    return np.zeros(len(state))  # the other solve has not come this way
                time = self.solve.run(np.float64, self.end)
                return self.solve.run(search.kick(causes[0], before, after), time, state, p)
            for cause in causes:
                self.hold(self.solve.run(_gap, cause, before, self.end, state, p))
            if not causes:
                self._hold_by_values(p)
        return np.zeros(len(state))

    def hold(self, values: Vector) -> None:
        """Refuse in the end, unless these have no derivative."""
        origin = self.solve.site.origin(_PARTS.format(float(self.end)))
        require_still(self.solve.level, values, origin)

    def _hold_by_values(self, p: Vector) -> None:
        """With no test to go by, see which inputs move the jump: none, or one equal to the end."""
        solve, known = self.solve, self.search.p
        nudged, twins = jumps.nudged(known, _NUDGES), known == float(self.end)
        if self._leaves(np.where(twins, known, nudged), _NUDGES):
            if not solve.varies(self.end):
                raise Refusal(_PARTS.format(float(self.end)))
            return  # both are computed, as by an event, and so do not meet by chance
        entries = np.arange(len(known))
        movers = [k for k in entries[twins] if self._leaves(np.where(entries == k, nudged, known))]
        place = solve.run(np.take, p, movers) if movers else np.zeros(1)
        self.hold(solve.run(np.subtract, self.end, place))

    def _leaves(self, p: Vector, state_nudge: float = 0) -> bool:
        """Whether the jump is gone from the joint with these inputs."""
        f, sides = self.search.f, (self.before, self.after)
        shift = jumps.nudged(self.before.y, state_nudge) - self.before.y
        here = np.diff([f(t, y, self.search.p) for t, y in sides], axis=0)
        there = np.diff([f(t, y + shift, p) for t, y in sides], axis=0)
        return bool(np.max(np.abs(there)) < np.max(np.abs(here)) / 2)


def _gap(cause: Cause, side: Side, end: Any, state: Vector, p: Vector) -> Vector:
    return cause.gaps(following(side.t, as_vector(end)), following(side.y, state), p)[cause.entry]
