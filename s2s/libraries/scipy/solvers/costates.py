"""The adjoint of an ODE: a linear equation backwards in time, and an integral for the parameters.

The states come from the stored trajectory. Integrating them backwards too would be unstable
wherever the problem is dissipative.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from s2s.extend.implicit import Refusal
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers.trajectories import (
    STUCK,
    Method,
    Trajectory,
    final_state,
    integrated,
    interior,
)
from s2s.libraries.scipy.solvers.vectors import Vector

Impulses = dict[float, Any]
Kicks = dict[float, Function]
"""At a switch: what the costate and the parameters' cotangents gain, joined, given the costate."""
_FINEST = 1e-7
"""A step this much shorter than the time since the last restart needs a new origin of time."""
_STEPS_PER_PANEL = 8
_DEEPEST = 40

# Lobatto's four-point rule and its Kronrod extension. With nodes at the ends, no jump can hide.
_OUTER, _INNER = np.sqrt(2 / 3), np.sqrt(1 / 5)
_NODES = (np.array([-1, -_OUTER, -_INNER, 0, _INNER, _OUTER, 1]) + 1) / 2
_WEIGHTS = np.array([77, 432, 625, 672, 625, 432, 77]) / 2940
_ERRORS = _WEIGHTS - np.array([1, 0, 5, 0, 5, 0, 1]) / 12


class RunningIntegral:
    """A running integral of `share(t, state, costate)`, with error control for each component."""

    def __init__(self, share: Function, rtol: float, floors: Vector) -> None:
        self.share, self.rtol, self.floors = share, rtol, floors
        self.total, self._sizes = np.zeros(len(floors)), np.zeros(len(floors))

    def add(self, leg: _Leg, costates: Trajectory) -> None:
        mesh = np.union1d(leg.guide, costates.mesh)
        cuts = [*mesh[:-1:_STEPS_PER_PANEL], mesh[-1]]
        pending = [(low, high, 0, 0.0) for low, high in itertools.pairwise(cuts)][::-1]
        while pending:
            low, high, depth, around = pending.pop()
            elapsed = low + (high - low) * _NODES
            times = np.clip(leg.start - leg.sign * elapsed, *leg.inside)
            values = np.array(list(map(self.share, times, leg.path(times), costates(elapsed))))
            if not np.isfinite(values[1:-1]).all():
                raise Refusal(STUCK)
            values[~np.isfinite(values)] = 0.0
            values *= high - low
            size = _WEIGHTS @ np.abs(values)
            around = np.maximum(around, size)
            allowed = self.floors + self.rtol * (self._sizes + around)
            if depth < _DEEPEST and np.any(np.abs(_ERRORS @ values) > allowed):
                middle = (low + high) / 2
                pending += [(middle, high, depth + 1, around), (low, middle, depth + 1, around)]
            else:
                self.total += leg.sign * (_WEIGHTS @ values)
                self._sizes += size


class _Leg:
    """A stretch of the way back from `start` towards `target`, in the time elapsed along it."""

    def __init__(self, path: Trajectory, start: float, target: float) -> None:
        self.path, self.start, self.sign = path, start, path.sign
        low, high = np.searchsorted(self.sign * path.mesh, [self.sign * target, self.sign * start])
        passed = path.mesh[low:high][::-1]
        times = np.concatenate([[start], passed[passed != target], [target]])
        elapsed = np.abs(times - start)
        too_fine = np.flatnonzero(np.diff(elapsed) < _FINEST * elapsed[:-1])
        last = too_fine[0] if len(too_fine) else len(times) - 1
        self.end, self.guide = float(times[last]), elapsed[: last + 1]
        self.span = 0.0, float(elapsed[last])
        margin = 1e-6 * (times[last - 1] - self.end) * (self.end == path.mesh[0])
        self.inside = interior(start, self.end + margin)
        """The right-hand side may jump at either end, and have an infinite slope at the start."""

    def slope(self, pull: Function) -> Function:
        """The right-hand side on this leg, for a vector that starts with the costate."""
        start, sign, state_at, (low, high) = self.start, self.sign, self.path.at, self.inside
        size = len(self.path.first)

        def slope(elapsed: float, costate: Vector) -> Vector:
            t = min(max(start - sign * elapsed, low), high)
            found = pull(np.float64(t), state_at(t), costate[:size])
            return found if sign > 0 else -found

        return slope


def _legs(path: Trajectory, impulses: Impulses, kicks: Kicks, total: Vector) -> Iterator[_Leg]:
    """The way back. At each stop on it, `total` gains what is due. It starts with the costate."""
    stops, size = sorted({*impulses, float(path.mesh[0])}, reverse=path.sign > 0), len(path.first)
    for t, stop in itertools.pairwise([*stops, stops[-1]]):
        if t in kicks:
            total += kicks[t](total[:size])
        total[:size] += impulses.get(t, 0.0)
        while t != stop and total[:size].any():
            yield (leg := _Leg(path, t, stop))
            t = leg.end


def sweep(
    path: Trajectory,
    impulses: Impulses,
    kicks: Kicks,
    total: Vector,
    pull: Function,
    method: Method,
    rest: RunningIntegral | None,
) -> None:
    """Add the costate at the start, followed by the cotangents of the parameters, to `total`.

    `pull(t, state, costate)` is the costate times the Jacobian of the right-hand side.
    """
    size = len(path.first)
    for leg in _legs(path, impulses, kicks, total):
        costates = integrated(leg.slope(pull), total[:size].copy(), leg.span, method, leg.guide)
        total[:size] = costates.at(leg.span[1])
        if rest is not None:
            rest.add(leg, costates)
    if rest is not None:
        total[size:] += rest.total


def joint_sweep(
    path: Trajectory, impulses: Impulses, kicks: Kicks, pull: Function, method: Method
) -> Vector:
    """The costate followed by the cotangents of the parameters, which `pull` returns too.

    The integral comes free with the stages of an explicit method, but must not be `Rough`.
    """
    total = np.zeros(len(method.atol))
    for leg in _legs(path, impulses, kicks, total):
        total[:], step = final_state(leg.slope(pull), total.copy(), leg.span, method, leg.guide)
        method = method._replace(first_step=step)
    return total
