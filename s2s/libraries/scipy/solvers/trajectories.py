"""Step an ODE with one of SciPy's solvers, and keep its solution as a polynomial for each step."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate

from s2s.extend.implicit import Refusal
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers.switches import ULPS
from s2s.libraries.scipy.solvers.vectors import Vector

DEGREES = {"RK23": 3, "RK45": 4, "DOP853": 7, "Radau": 3, "BDF": 5, "LSODA": 12}
"""The highest degree of each solver's interpolants."""
_GUIDED_STEPS = 6
"""No step spans more steps of its guide, so none skips what the guide had to resolve."""
_LOOSEST = 1e-5
"""Errors grow faster in a derivative than in its solution, which a looser tolerance would show."""
STUCK = (
    "the equation of its derivatives cannot be integrated.\n"
    "The right-hand side may have an infinite or undefined slope along the solution."
)


class Method(NamedTuple):
    """How to integrate."""

    name: str
    rtol: float
    atol: Vector
    max_step: float = np.inf
    first_step: float | None = None
    sparsity: Any = None
    """Where the Jacobian can have entries, if that is known."""

    def tightened(self) -> Method:
        """The method for a derivative."""
        factor = min(_LOOSEST / self.rtol, 1.0)
        return self._replace(rtol=factor * self.rtol, atol=factor * self.atol)

    def solver(self, f: Function, start: float, state: Vector, bound: float) -> Any:
        if not (np.isfinite(state).all() and np.isfinite(f(start, state)).all()):
            raise Refusal(STUCK)  # SciPy would look for a first step for ever
        first = self.first_step and min(self.first_step, abs(bound - start))
        options = {"jac_sparsity": self.sparsity} if self.name in ("Radau", "BDF") else {}
        return getattr(integrate, self.name)(
            f, start, state, bound, rtol=self.rtol, atol=self.atol,
            max_step=self.max_step, first_step=first, **options,
        )  # fmt: skip


@functools.cache
def _interpolation(degree: int) -> tuple[Vector, Any]:
    """Nodes in [-1, 1], and the matrix that turns values there into coefficients."""
    nodes = -np.cos(np.pi * np.arange(degree + 1) / degree)
    return nodes, np.linalg.inv(np.vander(nodes, increasing=True))


class Trajectory:
    """A solution between `mesh[0]` and `mesh[-1]`, which may come in either order."""

    def __init__(self, times: list[float], samples: list[Any], end: float, is_stiff: bool) -> None:
        values, bounds = np.array(samples).swapaxes(1, 2), np.array(times)
        self.is_stiff = is_stiff
        self.mesh = np.append(bounds[:-1], end)
        self.sign = 1.0 if end >= times[0] else -1.0
        self._inner = self.sign * bounds[1:-1]
        self._starts, self._halves = bounds[:-1], np.diff(bounds) / 2
        self._halves[self._halves == 0] = 1.0
        self._powers = np.arange(values.shape[1], dtype=np.float64)
        self._coefficients = _interpolation(values.shape[1] - 1)[1] @ (values - values[:, :1])
        self._coefficients[:, 0] += values[:, 0]
        self._lists = self._inner.tolist(), self._starts.tolist(), self._halves.tolist()
        self.peaks = np.max(np.abs(values), axis=(0, 1))
        self.first = values[0, 0].copy()

    def at(self, t: float) -> Vector:
        inner, starts, halves = self._lists
        k = bisect.bisect_left(inner, self.sign * t)
        return np.dot(((t - starts[k]) / halves[k] - 1.0) ** self._powers, self._coefficients[k])

    def _located(self, times: Vector) -> tuple[Any, Any]:
        k = np.searchsorted(self._inner, self.sign * times)
        return k, ((times - self._starts[k]) / self._halves[k] - 1.0)[:, None]

    def __call__(self, times: Vector) -> Any:
        """The states at these times, one in each row."""
        k, x = self._located(times)
        states = ((x**self._powers)[:, None] @ self._coefficients[k])[:, 0]
        states[times == self.mesh[0]] = self.first
        return states

    def slopes(self, times: Vector) -> Any:
        k, x = self._located(times)
        basis = self._powers[1:] * x ** self._powers[:-1] / self._halves[k, None]
        return (basis[:, None] @ self._coefficients[k, 1:])[:, 0]

    def step_sizes(self, times: Vector) -> Vector:
        return 2 * np.abs(self._halves[self._located(times)[0]])


def integrated(
    f: Function,
    state: Vector,
    stops: Sequence[float],
    method: Method,
    guide: Vector | None = None,
    bound: float | None = None,
    kicks: Mapping[float, Function] | None = None,
) -> Trajectory:
    """Solve `y' = f(t, y)` from the first stop to the last, starting afresh at each.

    `guide` is the mesh of a related solution. The last step may go on as far as `bound`.
    `kicks[t](y)` is added to the state at the stop `t`.
    """
    nodes = (_interpolation(DEGREES[method.name])[0] + 1) / 2
    times, samples, is_stiff = [stops[0]], [], False
    for start, end in itertools.pairwise(stops if stops[0] != stops[-1] else ()):
        with np.errstate(all="ignore"):
            limit = end if bound is None or end != stops[-1] else bound
            if kicks and start in kicks:
                state = state + kicks[start](state)
            inner = f if len(stops) == 2 else _between(f, start, limit)
            for solver in _steps(method.solver(inner, start, state, limit), end, method, guide):
                if solver.t != (t := times[-1]):
                    times.append(float(solver.t))
                    samples.append(solver.dense_output()(t + (solver.t - t) * nodes))
        state, is_stiff = solver.y, is_stiff or solver.njev > 0 or solver.nlu > 0
    if not samples:
        times, samples = times * 2, [np.outer(state, np.ones(len(nodes)))]
    return Trajectory(times, samples, stops[-1], is_stiff)


def interior(start: float, end: float) -> tuple[float, float]:
    """The lowest and highest time that a jump at either end leaves alone."""
    low, high = sorted((start, end))
    margins = [
        min(ULPS * math.ulp(t), (high - low) / 2) if abs(t) < np.inf else 0 for t in (low, high)
    ]
    return low + margins[0], high - margins[1]


def _between(f: Function, start: float, end: float) -> Function:
    low, high = interior(start, end)
    return lambda t, y: f(min(max(t, low), high), y)


class Rough(Exception):
    """An explicit step was rejected twice, as at a jump, where its error estimate is poor."""


def final_state(
    f: Function, state: Vector, span: tuple[float, float], method: Method, guide: Vector
) -> tuple[Vector, float]:
    """The end of a smooth solution, and a step size with which to go on from there."""
    with np.errstate(all="ignore"):
        solver, calls = method.solver(f, span[0], state, span[1]), 0
        sizes: list[float] = []
        for _ in _steps(solver, span[1], method, guide):
            if sizes and solver.nfev - calls > 2 * solver.n_stages:
                raise Rough
            sizes.append(solver.step_size)
            calls = solver.nfev
    return solver.y, max(sizes[-2:]) * (1.0 if len(sizes) > 2 else 2.0)


def _steps(solver: Any, end: float, method: Method, guide: Vector | None) -> Iterator[Any]:
    sign = float(solver.direction)
    ahead = [] if guide is None else (sign * guide).tolist()
    while (t := sign * solver.t) < sign * end:
        k = bisect.bisect_right(ahead, t) + _GUIDED_STEPS
        solver.max_step = min(method.max_step, ahead[k] - t if k < len(ahead) else np.inf)
        _step(solver)
        yield solver


def _step(solver: Any) -> None:
    try:
        solver.step()
    except ValueError as error:
        if "infs or NaNs" not in str(error):  # an implicit method met them in its Jacobian
            raise
        raise Refusal(STUCK) from None
    if solver.status == "failed" or not np.isfinite(solver.y).all():
        raise Refusal(STUCK)


def finite_at_ends(f: Function, ends: tuple[float, float]) -> Function:
    """`f(t, y)`, with zeros for what is not finite at an end: one instant does not count."""
    low, high = interior(*ends)
    return lambda t, y: f(t, y) if low < t < high else np.nan_to_num(f(t, y), posinf=0, neginf=0)
