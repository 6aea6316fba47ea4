"""The states of an ODE at constant times, as a function of its initial state and its parameters."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from s2s.api.transforms import jvp, vjp
from s2s.extend.implicit import CallSite, Refusal, untracked
from s2s.extend.tracking import RunTimeOnly
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers import costates, jumps, surveys
from s2s.libraries.scipy.solvers.operations import Operation, Vectors
from s2s.libraries.scipy.solvers.switches import Search, Switch
from s2s.libraries.scipy.solvers.systems import System
from s2s.libraries.scipy.solvers.trajectories import (
    Method,
    Rough,
    Trajectory,
    finite_at_ends,
    integrated,
)
from s2s.libraries.scipy.solvers.vectors import Vector

_JUMP = (
    "its right-hand side switches near t = {:.6g}, at a time whose motion s2s cannot follow.\n"
    "End the solve there, by `t_span` or a terminal event, and start another."
)
_MOST_STORED = 3_000_000
"""The limit on states times steps times inputs, for keeping the sensitivities to all inputs."""
_SWEEPS_ALIKE = 3
"""This many pullbacks use the same method, and so agree to the last digit."""
_RELATIVES_KEPT = 4
_FEW = 8


@dataclasses.dataclass(eq=False)
class Problem(RunTimeOnly):
    """`y' = system(t, y, p)`, from `state` at the first stop to the last one."""

    site: CallSite
    system: System
    state: Vector
    p: Vector
    stops: tuple[float, ...]
    method: Method
    order: int
    """How many derivatives are being taken."""
    bound: float | None = None
    """Where the user's solver was heading when an event stopped it."""
    parent: Problem | None = None
    """The problem of which this one is the tangent."""

    def __post_init__(self) -> None:
        self._sweeps = 0
        self._relatives: dict[tuple[bytes, ...], Problem] = {}
        self._columns: dict[tuple[int, ...], list[Problem] | None] = {}
        self._is_checked = False

    @functools.cached_property
    def f(self) -> Function:
        return self.system.compiled(np.float64(0), self.state, self.p)

    @functools.cached_property
    def path(self) -> Trajectory:
        f, p = self.f, self.p

        def slope(t: float, y: Vector) -> Vector:
            return f(np.float64(t), y, p)

        if self.parent is None:
            return integrated(slope, self.state, self.stops, self.method, bound=self.bound)
        guarded = finite_at_ends(slope, (self.stops[0], self.stops[-1]))
        kicks = {t: _of_state(kick, t, self.state, p) for t, kick in self.switches if kick}
        guide = self.parent.path.mesh
        return integrated(guarded, self.state, self.stops, self.method, guide, kicks=kicks)

    @functools.cached_property
    def _search(self) -> Search:
        start = self.inside(self.path.mesh[:1])[0]
        return Search(self.system, self.path.at, self.p, start, self.order)

    @functools.cached_property
    def switches(self) -> list[Switch]:
        if self.parent is not None:
            return [Switch(t, kick and _with_tangent(kick)) for t, kick in self.parent.switches]
        mesh = self.path.mesh
        times = np.union1d(mesh, np.linspace(mesh[0], mesh[-1], surveys.SAMPLES))
        return self._search.switches(self.inside(times[:: int(self.path.sign)]))

    @functools.cached_property
    def _survey(self) -> surveys.Survey:
        """Its peaks are the relative change of the states in a unit of time, by each input."""
        if self.parent is not None or self.stops[0] == self.stops[-1]:
            return surveys.Survey([], np.zeros(len(self.state) + len(self.p)))
        path, pull = self.path, self._bound(_pullbacks(self.system)[2])
        weights = np.random.default_rng(0).uniform(1, 2, len(self.state)) / self.scales
        span, known = self.inside(path.mesh[[0, -1]]), [t for t, _ in self.switches]
        units = np.append(self.scales, np.where(self.p, np.abs(self.p), 1.0))
        return surveys.survey(lambda t: pull(t, path.at(t), weights), span, path.mesh, known, units)

    @functools.cached_property
    def _all_stops(self) -> tuple[float, ...]:
        """Where the equations for derivatives start afresh."""
        start, end = self.stops[0], self.stops[-1]
        stops = [start, *(t for t, _ in self.switches), end]
        for t in (*self.stops[1:-1], *self._survey.stops):
            if not np.isclose(stops, t, rtol=1e-13, atol=0).any():
                stops.append(t)
        return tuple(sorted(stops, reverse=end < start))

    @functools.cached_property
    def _leverage(self) -> Vector:
        """At most about the relative change of the states, for a unit change in each parameter."""
        seen = self._survey.peaks[len(self.state) :] * abs(self.stops[-1] - self.stops[0])
        return np.fmin(1 / np.fmax(np.abs(self.p), 1.0), np.where(seen > 0, seen, 1.0))

    @functools.cached_property
    def scales(self) -> Vector:
        """The size of each state, against which the relative tolerance counts."""
        return self.path.peaks + self.method.atol / self.method.rtol

    def _relative(self, vectors: Vectors, make: Callable[[], Problem]) -> Problem:
        key = tuple(vector.tobytes() for vector in vectors)
        if key not in self._relatives:
            self._relatives = dict(list(self._relatives.items())[-_RELATIVES_KEPT:]) | {key: make()}
        return self._relatives[key]

    def at(self, state: Vector, p: Vector) -> Problem:
        """The same equation with these inputs, which are almost always its own."""
        if state.tobytes() == self.state.tobytes() and p.tobytes() == self.p.tobytes():
            return self
        inputs = {"state": state.copy(), "p": p.copy()}
        return self._relative((state, p, p[:0]), lambda: dataclasses.replace(self, **inputs))

    def along(self, d_state: Vector, d_p: Vector) -> Problem:
        """The problem whose states are these, followed by their tangents."""
        return self._relative((d_state, d_p), lambda: self._tangent(d_state, d_p))

    def _tangent(self, d_state: Vector, d_p: Vector) -> Problem:
        self.check()
        method, pattern = self.method.tightened(), self.method.sparsity
        # A tangent has no units of its own, so its tolerance follows the size of the direction.
        ratios = np.abs(np.append(d_state / np.fmax(np.abs(self.state), 1.0), d_p * self._leverage))
        size = np.max(ratios, where=np.isfinite(ratios), initial=0.0) or 1.0
        method = method._replace(
            atol=np.concatenate([method.atol, np.maximum(size * method.atol, 1e-140)]),
            sparsity=None if pattern is None else sparse.kron(np.tri(2), pattern, "csc"),
        )
        if method.name == "LSODA" and pattern is not None and self.path.is_stiff:
            method = method._replace(name="BDF")
        state, p = np.concatenate([self.state, d_state]), np.concatenate([self.p, d_p])
        system, stops = _with_tangent(self.system), self._all_stops
        return Problem(self.site, system, state, p, stops, method, self.order - 1, None, self)

    def inside(self, times: Vector) -> Vector:
        """The times, with the two ends moved just inside: the right-hand side may switch there."""
        (start, end), path = self.path.mesh[[0, -1]], self.path
        margins = np.maximum(1e-9 * path.step_sizes(times), 64 * np.spacing(np.abs(times)))
        margins = path.sign * np.minimum(margins, abs(end - start) / 2)
        return times + margins * (times == start) - margins * (times == end)

    def check(self) -> None:
        """Refuse a jump that moves and is none of the switches, so that it has no kick."""
        if self._is_checked or (self.parent is None and self._search.decisions.is_complete):
            return
        mesh, stride = self.path.mesh, 3 if self.method.name in ("BDF", "LSODA") else 1
        self._refuse_jumps(self.inside(np.append(mesh[:-1:stride], mesh[-1])))
        self._is_checked = True

    def search_across(self, end: float) -> Search:
        """A search along the straight line on which the state passes one end."""
        inside, search = self.inside(np.array([end]))[0], copy.copy(self._search)
        state, slope = self.path.at(end), self.f(inside, self.path.at(inside), self.p)
        search.state_at = lambda t: state + (t - end) * slope
        return search

    def _refuse_jumps(self, times: Vector) -> None:
        f, duration = self.f, abs(self.stops[-1] - self.stops[0])
        both, size = np.append(self.scales, self.p), len(self.state)
        shifts = {sign: jumps.nudged(both, sign)[:size] - self.scales for sign in (0, 1, -1)}
        nudged = {sign: jumps.nudged(both, sign)[size:] for sign in shifts}
        points = np.column_stack([times, self.path(times)])

        def slope(point: Vector, sign: int) -> Vector:
            state = point[1:] + shifts[sign] if sign else point[1:]
            return f(point[0], state, nudged[sign])

        floors = 1e-3 * self.scales / (duration or 1.0)
        point = jumps.moving_jump(slope, points, self._is_decided, floors, 1.0)
        if point is not None:
            raise Refusal(_JUMP.format(point[0]))

    def _is_decided(self, *points: Vector) -> bool:
        """Whether a known decision changes between two points, each a time and then a state."""
        if self.parent is not None:
            return self.parent._is_decided(*points)
        decisions, end = self._search.decisions, 1 + len(self.state)
        return len({decisions.outcomes(x[0], x[1:end], self.p) for x in points}) > 1

    def pulled_back(self, times: Vector, cotangents: Any, wanted: tuple[int, ...]) -> Vector:
        """The joined cotangents of the wanted inputs, from those of the states at these times.

        A tangent problem for each input takes over once that costs less than the adjoint sweeps,
        and serves all later calls, such as those for the other rows of a Jacobian.
        """
        self._sweeps += 1
        size = len(self.state)
        places = [*range(size * (0 in wanted)), *range(size, size + len(self.p) * (1 in wanted))]
        is_new = wanted not in self._columns and len(places) <= self._affordable(len(times))
        if is_new:
            units = (np.eye(1, size + len(self.p), k)[0] for k in places)
            self._columns[wanted] = [self._tangent(unit[:size], unit[size:]) for unit in units]
        if (columns := self._columns.get(wanted)) is None:
            return self._adjoint(times, cotangents, wanted)
        found = np.array([np.vdot(cotangents, column.path(times)[:, size:]) for column in columns])
        if is_new and len(places) > _FEW:
            # One input's tangent can step over the short time for which that input acts.
            swept = self._adjoint(times, cotangents, wanted)
            if not np.allclose(found, swept, 0, 100 * self.method.rtol * np.max(np.abs(swept))):
                self._columns[wanted] = None
                return swept
        return found

    def _affordable(self, stops: int) -> float:
        """How many tangent problems cost as much as the adjoint sweeps so far."""
        steps, per_stop = len(self.path.mesh), 40 if self.path.is_stiff else 2
        is_compiled = self.method.name == "LSODA" and self.path.is_stiff
        sweep = (2.5 + per_stop * stops / steps) * (4 if is_compiled else 1)
        spent = sweep * (self._sweeps if self._sweeps > _SWEEPS_ALIKE else 1)
        return min(spent, _MOST_STORED / (steps * len(self.state)))

    def _adjoint(self, times: Vector, cotangents: Any, wanted: tuple[int, ...]) -> Vector:
        self.check()
        method, largest = self.method.tightened(), np.max(np.abs(cotangents))
        cotangents = cotangents / largest
        impulses: dict[float, Any] = dict.fromkeys(self._all_stops[1:-1], 0.0)
        for t, cotangent in zip(times.tolist(), cotangents, strict=True):
            impulses[t] = impulses.get(t, 0.0) + cotangent
        sizes = np.abs(cotangents) * (np.abs(self.path(times)) + method.atol / method.rtol)
        error = 1e-2 * method.rtol * np.max(sizes)
        size, floors = len(self.state), error * self._leverage
        atol = np.full(size, error / np.max(self.scales))
        to_state, to_parameters, to_both = _pullbacks(self.system)
        path, backward = self.path, self._backward_method(atol, len(impulses))
        kicks: costates.Kicks = {
            t: functools.partial(self._bound(_pullbacks(kick)[2]), np.float64(t), path.at(t))
            for t, kick in self.switches
            if kick is not None
        }
        if 1 in wanted and not path.is_stiff:
            joint = backward._replace(atol=np.concatenate([backward.atol, floors]))
            with contextlib.suppress(Rough):
                total = costates.joint_sweep(path, impulses, kicks, self._bound(to_both), joint)
                return largest * total[size * (0 not in wanted) :]
        rest, total = None, np.zeros(size + len(self.p))
        if 1 in wanted:
            rest = costates.RunningIntegral(self._bound(to_parameters), method.rtol, floors)
        with np.errstate(all="ignore"):
            costates.sweep(path, impulses, kicks, total, self._bound(to_state), backward, rest)
        return largest * total[size * (0 not in wanted) : None if 1 in wanted else size]

    def _bound(self, pullback: System) -> Function:
        compiled = pullback.compiled(self.p, np.float64(0), self.state, self.state)
        return functools.partial(compiled, self.p)

    def _backward_method(self, atol: Vector, stops: int) -> Method:
        """A one-step method, since the costate jumps at each stop."""
        method, pattern = self.method.tightened(), self.method.sparsity
        is_long = method.rtol < 1e-6 and len(self.path.mesh) > 4 * stops
        is_high_order = method.name == "DOP853" or (method.name == "LSODA" and is_long)
        name = "Radau" if self.path.is_stiff else "DOP853" if is_high_order else "RK45"
        pattern = None if pattern is None else pattern.T
        return Method(name, method.rtol, np.maximum(atol, 1e-140), method.max_step, None, pattern)


def _of_state(kick: System, t: float, example: Vector, p: Vector) -> Function:
    compiled = kick.compiled(np.float64(t), example, p)
    return lambda y: compiled(np.float64(t), y, p)


def _with_tangent(system: System) -> System:
    def both(t: Any, states: Vector, q: Vector) -> Vector:
        size, count = len(states) // 2, len(q) // 2
        primals, tangents = (states[:size], q[:count]), (states[size:], q[count:])
        return np.concatenate(jvp(lambda y, p: system(t, y, p), primals, tangents))

    return system.derived(both)


def _pullbacks(system: System) -> tuple[System, ...]:
    def to_state(p: Vector, t: Any, y: Vector, costate: Vector) -> Vector:
        return vjp(lambda y: system(t, y, p), y)[1](costate)[0]

    def to_parameters(p: Vector, t: Any, y: Vector, costate: Vector) -> Vector:
        return vjp(lambda p: system(t, y, p), p)[1](costate)[0]

    def to_both(p: Vector, t: Any, y: Vector, costate: Vector) -> Vector:
        return np.concatenate(vjp(lambda y, p: system(t, y, p), y, p)[1](costate))

    return tuple(map(system.derived, (to_state, to_parameters, to_both)))


class Flow(Operation):
    """`flow(state, p)` is the states at the given times, one after the other."""

    def __init__(self, problem: Problem, times: Vector) -> None:
        self.problem, self.site, self.times = problem, problem.site, np.array(times, np.float64)

    def __call__(self, *primals: Vector) -> Vector:
        return self.problem.at(*primals).path(self.times).ravel()

    def tangent(self, primals: Vectors, tangents: Vectors) -> Vector:
        state, p = primals
        d_state = np.zeros(len(state)) if tangents[0] is None else tangents[0]
        d_p = np.zeros(len(p)) if tangents[1] is None else tangents[1]
        flow = untracked(self._along, state, p, d_state, d_p)
        both = flow(np.concatenate([state, d_state]), np.concatenate([p, d_p]))
        return np.ravel(np.reshape(both, (len(self.times), 2, len(state)))[:, 1])

    def _along(self, state: Vector, p: Vector, d_state: Vector, d_p: Vector) -> Flow:
        return Flow(self.problem.at(state, p).along(d_state, d_p), self.times)

    def adjoint(self, primals: Vectors, cotangent: Vector, wanted: tuple[int, ...]) -> Vectors:
        problem, size = self.problem.at(*primals), len(primals[0])
        rows = cotangent.reshape(-1, size)
        times, rows = self.times[rows.any(axis=1)], rows[rows.any(axis=1)]
        if not np.isfinite(rows).all():
            return tuple(np.full(len(primals[k]), np.nan) for k in wanted)
        joined = problem.pulled_back(times, rows, wanted)
        return tuple(np.split(joined, [size] * (len(wanted) - 1)))
