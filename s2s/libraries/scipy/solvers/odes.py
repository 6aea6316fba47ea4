"""One call of an ODE solver: its equation, lifted, and its results with their derivatives."""

from __future__ import annotations

import dataclasses
import operator
from typing import Any

import numpy as np
from scipy import integrate

from s2s.api.custom import stop_gradient
from s2s.extend.implicit import Refusal, Solve, order, untracked, varies, without_derivative
from s2s.extend.tracking import RunTimeOnly
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers import instants
from s2s.libraries.scipy.solvers.closure_conversion import UNSTEADY, Lifted, agree, lift
from s2s.libraries.scipy.solvers.flows import Flow, Problem
from s2s.libraries.scipy.solvers.joints import joint_at
from s2s.libraries.scipy.solvers.operations import Gapped
from s2s.libraries.scipy.solvers.trajectories import Method
from s2s.libraries.scipy.solvers.vectors import (
    Vector,
    as_vector,
    following,
    is_paired,
    reader,
    unknown_like,
)

OWN_STEPS = (
    "the result depends on the times at which the solver chose to step.\n"
    "Pass `t_eval=`, use `dense_output=True`, or take only the first and last columns."
)
_IRREPRODUCIBLE = (
    "a second solve does not reproduce its solution, which is chaotic or not resolved.\n"
    "Tighten the tolerances, limit the step size, or shorten the time span."
)


class _Log(RunTimeOnly):
    """The calls of a right-hand side, out of the way of the search for what callbacks store."""

    def __init__(self) -> None:
        self.calls: list[tuple[Any, Vector, Vector]] = []


class Equation:
    """`y' = f(t, y)` from `y0`. Make it before SciPy runs, and `pose` it afterwards."""

    def __init__(self, solve: Solve, f: Function, y0: Any) -> None:
        self.solve, self.like = solve, unknown_like(np.ravel(y0))
        self.log = _Log()
        unit = 1 + 0j if is_paired(self.like) else None
        self.lifted = self.lift(f if unit is None else lambda t, y: unit * np.asarray(f(t, y)))
        self.state = solve.run(_own_vector, y0)
        """The initial state. Once the problem is posed, that at the constant initial time."""
        self.initial = self.state
        self.problem: Problem
        self.method: Method
        """The user's."""

    def lift(self, callback: Function) -> Lifted:
        read = reader(self.like) if is_paired(self.like) else None

        def flat(t: Any, y: Vector) -> Vector:
            return as_vector(callback(t, y if read is None else read(y)))

        return lift(self.solve, flat, np.float64(0), as_vector(self.like))

    def watched(self, f: Function, time_at: int = 0) -> Function:
        """`f`, with its calls noted, so that `pose` can tell whether it has a memory."""
        log, dtype = self.log, self.like.dtype

        def noted(*args: Any) -> Any:
            t, states = np.float64(args[time_at]), np.array(args[1 - time_at])
            slopes = f(*args)
            if np.size(states) == np.size(slopes) == len(states):
                log.calls.append((t, as_vector(states), as_vector(np.array(slopes, dtype))))
            return slopes

        return noted

    def pose(
        self, start: Any, inner: list[float], end: Any, method: Method, bound: Any = None
    ) -> None:
        """State the problem that SciPy solved, with its inner stops. Both ends may vary."""
        solve, system, p = self.solve, self.lifted.system, self.lifted.p
        state, t0 = solve.constant(self.state), np.float64(float(start))
        stops = [*inner, float(end)]
        with np.errstate(all="ignore"):
            if flaw := self.lifted.flaw_at(t0, state):
                raise Refusal(flaw)
            if len(system(t0, state, p)) != len(state):
                raise Refusal("its right-hand side does not return one slope for each state.")
            if not all(agree(system(t, y, p), slopes) for t, y, slopes in self.log.calls):
                raise Refusal(UNSTEADY)
        times, self.method = (float(start), *stops), method
        if bound is None:  # else a closer solution might pass the event that ended this one
            method = method.tightened()
        self.problem = Problem(
            solve.site, system, state, solve.constant(p), times, method, solve.order, bound
        )
        span, across = stops[-1] - t0, self.problem.search_across
        if joint := joint_at(solve, start, span, True, lambda: across(t0)):
            self.state = solve.run(np.add, self.state, joint.kick(self.state, p))
        if solve.varies(start):
            self.state = solve.run(_at_constant_time, self.problem, self.state, start, p)
        if joint := joint_at(solve, end, span, False, lambda: across(stops[-1])):
            final = solve.run(np.ravel, self.states_at(solve.run(as_vector, end)))
            joint.hold(joint.kick(final, p))  # not every result at the end could be given it

    def states_at(self, times: Vector) -> Any:
        run, p = self.solve.run, self.lifted.p
        if self.solve.varies(times):
            return run(instants.states_at, self.problem, self.state, p, times)
        return run(np.reshape, run(Flow(self.problem, times), self.state, p), (len(times), -1))

    def crossings(self, event: Lifted, times: Vector) -> tuple[Vector, Any]:
        states = self.states_at(times)
        return instants.crossings(self.solve, self.problem, self.lifted.p, event, times, states)

    def attached(self, times: Vector, found: Any, tracked: Any) -> Any:
        """SciPy's states, one in each row, with the derivatives of the tracked ones."""
        slack = max(100 * self.method.rtol, 1e-3) * self.problem.scales
        rows = np.hstack([found.real, found.imag]) if is_paired(self.like) else found
        if not np.all(np.abs(rows - tracked) <= slack):
            # Its phase may have drifted, which is the error of the user's own tolerance.
            again = dataclasses.replace(self.problem, method=self.method).path(times)
            if not np.all(np.abs(rows - again) <= slack):
                raise Refusal(_IRREPRODUCIBLE)
        return self.solve.run(_following_rows, found, tracked)

    def with_gaps(self, found: Any, ends: Any) -> Any:
        """Results at the solver's own steps, of which only the first and last have derivatives."""
        solve, gaps = self.solve, np.ones(np.shape(found), bool)
        gaps[[0, -1]] = False
        solve.refuse_nans(OWN_STEPS)
        whole = solve.constant(found)
        solve.run(operator.setitem, whole, np.array([0, -1][: len(whole)]), ends[: len(whole)])
        gapped = Gapped(solve.site, np.tile(gaps.ravel(), 1 + is_paired(found)), OWN_STEPS)
        # Every input moves the steps, also one that leaves the ends alone.
        flat = solve.run(_depending_on, whole, self.state, self.lifted.p)
        return solve.run(following, solve.constant(found), solve.run(gapped, flat))


def _own_vector(value: Any) -> Vector:
    return np.copy(as_vector(value))


def _depending_on(values: Any, state: Vector, p: Vector) -> Vector:
    return as_vector(values) + np.sum(np.concatenate([state, p])[:0])


def _at_constant_time(problem: Problem, state: Vector, start: Any, p: Vector) -> Vector:
    return instants.carried(problem, state[None], as_vector(start), p, True)[0]


def _following_rows(found: Any, tracked: Any) -> Any:
    change, size = tracked - stop_gradient(tracked), found.shape[1]
    if np.iscomplexobj(found):
        return found + (change[:, :size] + 1j * change[:, size:])
    return found + change


class _Interpolant(RunTimeOnly):
    """SciPy's dense output, for plain calls."""

    def __init__(self, solution: Any, problem: Problem) -> None:
        self.solution, self.problem = solution, problem

    def rows(self, times: Vector, state: Vector, p: Vector) -> Any:
        """Its values, moved as the inputs have been. A solver around this one may nudge them."""
        problem, other = self.problem, self.problem.at(state, p)
        found = np.ascontiguousarray(self.solution(times).T)
        if other is problem:
            return found
        change = other.path(times) - problem.path(times)
        return found + reader(found.T)(change.T.ravel()).T

    def flaw(self, times: Vector, orders: int) -> str:
        """Why it has no derivatives at these times, which vary in so many orders."""
        if np.any((times < self.solution.t_min) | (times > self.solution.t_max)):
            return "it is used outside its span."
        try:
            if orders:
                instants.footing(self.problem, times, orders)
        except Refusal as error:
            return str(error)
        return ""


class DenseOutput(integrate.OdeSolution):  # type: ignore[misc]
    """SciPy's dense output, whose values have derivatives."""

    def __init__(self, solution: Any, equation: Equation, ends: tuple[Any, Any]) -> None:
        self._interpolant = _Interpolant(solution, equation.problem)
        self._inputs = equation.state, equation.lifted.p
        self.t_min, self.t_max = ends if solution.ascending else ends[::-1]
        self.ascending, self.side = solution.ascending, solution.side
        self.n_segments = solution.n_segments

    def __call__(self, t: Any) -> Any:
        interpolant, (state, p) = self._interpolant, self._inputs
        if np.ndim(t) > 1:
            return interpolant.solution(stop_gradient(t))  # it raises
        times = as_vector(t)
        rows = untracked(interpolant.rows, times, state, p)
        if order() and varies(times, state, p):
            if flaw := untracked(interpolant.flaw, times, order() * varies(times)):
                rows = without_derivative(rows, "a dense output", flaw)
            else:
                tracked = instants.states_at(interpolant.problem, state, p, times)
                rows = _following_rows(rows, tracked)
        return rows.T if np.ndim(t) else rows[0]

    def _of_steps(self, name: str) -> Any:
        steps = untracked(getattr, self._interpolant.solution, name)
        return without_derivative(steps, f"`{name}` of a dense output", OWN_STEPS)

    @property
    def ts(self) -> Any:
        return self._of_steps("ts")

    @property
    def ts_sorted(self) -> Any:
        return self._of_steps("ts_sorted")

    @property
    def interpolants(self) -> Any:
        return self._of_steps("interpolants")
