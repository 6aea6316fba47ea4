"""The states of an ODE at times that vary: its ends, the times asked for, and its events.

From the state at the constant time, take a step whose length is zero but has derivatives.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from s2s.api.custom import stop_gradient
from s2s.api.transforms import jvp
from s2s.extend.implicit import Refusal, Solve, order, untracked, varies
from s2s.libraries.scipy.solvers import jumps
from s2s.libraries.scipy.solvers.closure_conversion import Lifted
from s2s.libraries.scipy.solvers.flows import Flow, Problem
from s2s.libraries.scipy.solvers.switches import extrapolation, increment
from s2s.libraries.scipy.solvers.systems import System
from s2s.libraries.scipy.solvers.vectors import Vector

_STIFF = 3.0
"""A step that is longer than this many of the fastest time scale is beyond any explicit method."""
_TOO_STIFF = (
    "it is too stiff for higher derivatives with respect to a time.\n"
    "Rescale time so that the duration is a parameter of the right-hand side."
)
_NO_CROSSING = "an event function jumps, or touches zero without crossing it."


class Footing(NamedTuple):
    """Where steps of length zero evaluate the right-hand side, with a row for each time."""

    times: Vector
    offsets: Any
    """From the state at the time itself."""
    corrections: Any
    """What they add to the right-hand side."""
    slopes: Any


def footing(problem: Problem, times: Vector, orders: int) -> Footing:
    path, f, p, rtol = problem.path, problem.f, problem.p, problem.method.rtol
    inside = problem.inside(times)
    states = path(inside)
    with np.errstate(all="ignore"):
        slopes = np.array([f(t, y, p) for t, y in zip(inside, states, strict=True)])
    if not np.isfinite(slopes).all():
        raise Refusal("its right-hand side is not finite at a time that varies.")
    corrections = np.zeros_like(slopes)
    if path.is_stiff:
        # The right-hand side magnifies the error in a state, and the interpolant's slope does not.
        shift = jumps.nudged(problem.scales, 1) - problem.scales
        moved = np.array([f(t, y + shift, p) for t, y in zip(inside, states, strict=True)])
        stiffness = np.max(np.abs((moved - slopes) / shift), axis=1) * path.step_sizes(inside)
        is_stiff = (stiffness > _STIFF) & (times != path.mesh[0])
        if orders > 1 and np.any(rtol * stiffness[is_stiff] ** orders > math.sqrt(rtol)):
            raise Refusal(_TOO_STIFF)
        corrections[is_stiff] = (path.slopes(inside) - slopes)[is_stiff]
    return Footing(inside, states - path(times), corrections, slopes + corrections)


def _stepper(system: System) -> System:
    def stepped(states: Any, starts: Any, lengths: Any, p: Vector, at: Any, weights: Any) -> Any:
        changes = np.zeros(states.shape)
        for k in range(len(states)):
            start, bias = states[k] + at.offsets[k], at.corrections[k]
            changes[k] = increment(system, starts[k], start, p, lengths[k], weights, bias)
        return states + changes

    return system.derived(stepped)


def carried(problem: Problem, states: Any, times: Vector, p: Vector, is_back: bool = False) -> Any:
    """The states at the times, from those at their constant values, or the other way round."""
    if not varies(times):
        return states
    at = untracked(footing, problem, times, order())
    stepped, weights = untracked(_stepper, problem.system), untracked(extrapolation, order())
    shifts = times - stop_gradient(times)
    starts = at.times + shifts if is_back else at.times
    return stepped(states, starts, -shifts if is_back else shifts, p, at, weights)


def states_at(problem: Problem, state: Vector, p: Vector, times: Vector) -> Any:
    """The states with their derivatives, one in each row."""
    flat = untracked(Flow, problem, times)(state, p)
    return carried(problem, np.reshape(flat, (len(times), len(state))), times, p)


def _newton_step(event: System, times: Vector, states: Any, q: Vector, rates: Vector) -> Vector:
    values = np.zeros(len(times))
    for k in range(len(times)):
        values[k] = event(times[k], states[k], q)[0]
    return times - (values - stop_gradient(values)) / rates


def crossings(
    solve: Solve, problem: Problem, p: Vector, event: Lifted, times: Vector, states: Any
) -> tuple[Vector, Any]:
    """The times of an event and the states then, from the tracked states at the constant times."""
    system, q, rates = event.system, event.p, np.zeros(len(times))
    slopes, steps = footing(problem, times, solve.order).slopes, problem.path.step_sizes(times)
    for k, (t, state, slope) in enumerate(zip(times, states, slopes, strict=True)):
        if flaw := event.flaw_at(t, state):
            raise Refusal(flaw)
        with np.errstate(all="ignore"):
            (value,), (rates[k],) = jvp(system, (t, state, q), (np.float64(1), slope, None))
        if not abs(value) < abs(rates[k]) * max(steps[k], 1e-3 * np.ptp(problem.stops)) < np.inf:
            raise Refusal(_NO_CROSSING)
    moved = states
    for _ in range(solve.order):
        times = solve.run(_newton_step, system, times, moved, q, rates)
        moved = solve.run(carried, problem, states, times, p)
    return times, moved
