"""Roots and stationary points, differentiated by the implicit function theorem.

From a root that SciPy has found, take Newton steps of length zero with a constant Jacobian. They
leave the value alone, and each makes one more order of derivatives right.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from s2s.api.custom import stop_gradient
from s2s.api.transforms import grad, jacobian, jvp
from s2s.errors import UnsupportedError
from s2s.extend.implicit import Refusal, Solve
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers.closure_conversion import lift
from s2s.libraries.scipy.solvers.switches import Cause, Search
from s2s.libraries.scipy.solvers.systems import System
from s2s.libraries.scipy.solvers.vectors import Vector, as_vector, following, reader

_LARGEST_DENSE = 16
"""Beyond this many unknowns it pays to see whether each equation has just one."""
_WORST_CONDITION = 1e13
_PROBE = 2e-9
"""So near to a multiple root, relative to its size, rounding hides the residual."""
_STALLED = 1e-7
"""A Newton step longer than this, relative to the solution, is no rounding error."""
_STUCK = "it did not converge, or stopped at a bound, a kink or a jump."
_SINGULAR = "the {} is singular at the solution, which therefore has no derivative."


class Equations:
    """A callback whose root is sought, or whose minimum if it is an objective."""

    def __init__(
        self, solve: Solve, callback: Function, unknown: Any, is_objective: bool = False
    ) -> None:
        read = reader(unknown)
        self.solve, self._start = solve, as_vector(unknown)
        self.size = len(self._start)
        self.lifted = lift(solve, lambda x: as_vector(callback(read(x))), as_vector(unknown))
        self.system = _gradient(self.lifted.system) if is_objective else self.lifted.system
        self.matrix = "Hessian" if is_objective else "Jacobian"
        self.is_objective = is_objective
        self.limits: tuple[Any, ...] = (-np.inf, np.inf)
        """The bounds that the solver kept to."""

    def solution(self, found: Any, has_converged: bool, tolerance: float = 0.0) -> Any:
        """What the solver found, with its derivatives, or else marked as having none.

        A solver that reports failure may be at the root all the same, and one that reports success
        may not, so the length of a Newton step has the last word.
        """
        solve, x, p = self.solve, as_vector(found), self.lifted.p
        reach = np.maximum(np.abs(x), 1.0) * (max(tolerance, 1e-2) if has_converged else 1e-6)
        try:
            with np.errstate(all="ignore"):
                system, x, inverse = self._defining(x, reach)
        except (Refusal, UnsupportedError) as error:
            return solve.refused(found, error)
        for _ in range(solve.order):
            x = solve.run(_newton_step, x, solve.run(system, x, p), inverse)
        return solve.run(following, solve.constant(found), x)

    def value(self, found: Any, solution: Any) -> Any:
        """What the solver reports as the callback's value at its solution, with its derivatives."""
        solve = self.solve
        if solve.is_poisoned(solution):
            return solve.refused(found, solution)
        tracked = solve.run(self.lifted.system, solve.run(as_vector, solution), self.lifted.p)
        return solve.run(following, solve.constant(found), tracked)

    @functools.cached_property
    def _residual(self) -> Function:
        return self.system.compiled(self._start, self.lifted.p)

    @functools.cached_property
    def _slope(self) -> Function:
        return _slope(self.system).compiled(self._start, self.lifted.p, self._start)

    def _defining(self, x: Vector, reach: Vector) -> tuple[System, Vector, Any]:
        """The equations that fix the solution, a point near it, and their inverse Jacobian."""
        if len(x) != self.size:
            raise Refusal("its solution is complex, but its starting point is real.")
        if flaw := self.lifted.flaw_at(x):
            raise Refusal(flaw)
        residual = self._residual(x, self.lifted.p)
        if len(residual) != len(x):
            raise Refusal("it does not have as many equations as unknowns.")
        if not np.isfinite(residual).all():
            raise Refusal("it did not converge.")
        try:
            inverse = self._inverse(self._jacobian(x))
        except Refusal:
            if held := self._held_by_a_jump(x, reach / 10):
                return held
            raise
        step = _product(inverse, residual)
        if held := self._held_by_a_jump(x, np.clip(2 * step, -reach, reach)):
            return held
        is_outside = np.any((x - step < self.limits[0]) | (x - step > self.limits[1]))
        if is_outside or not np.all(np.abs(step) <= reach):
            raise Refusal(_STUCK)
        return self.system, *self._polished(x, step, inverse)

    def _held_by_a_jump(self, x: Vector, step: Vector) -> tuple[System, Vector, Any] | None:
        """If the residual jumps over zero within this step, the solution moves with the jump."""
        lifted, p = self.lifted.system, self.solve.constant(self.lifted.p)
        step = step + np.copysign(_PROBE * np.abs(x) + 1e-14, step)
        width = float(np.max(np.abs(step), initial=0.0))
        if not 0 < width < np.inf:
            return None
        # The line's parameter has the size of the solution, so that both round alike.
        middle = max(width, float(np.max(np.abs(x))))
        velocity = step / width
        system = lifted.derived(lambda t, x, p: lifted(x, p))
        order = 2 if self.is_objective else 1  # the gradient jumps at an objective's kink
        search = Search(system, lambda t: x + (t - middle) * velocity, p, middle, order)
        residual = self._residual
        for before, after in search.changes(middle + width * np.linspace(-1, 1, 3)):
            if not search.has_jump(before, after, lambda t, x, p: residual(x, p)):
                continue
            if np.all(residual(before.y, p) * residual(after.y, p) > 0):
                continue
            if len(x) > 1:
                raise Refusal(_STUCK)
            if (cause := search.cause(before, after, velocity)) is not None:
                return _gap(cause), before.y, velocity / cause.rate
        return None

    def _polished(self, x: Vector, step: Vector, inverse: Any) -> tuple[Vector, Any]:
        """A point at least as near to the root as `x`, and the inverse of the Jacobian there."""
        is_polished = bool(np.any(np.abs(step) > 5 * _PROBE * np.abs(x)))
        nearby = x - (step if is_polished else _PROBE * x)
        # Towards a multiple root, each Newton step takes away half of the Jacobian or more.
        again = self._jacobian(nearby, is_diagonal=inverse.ndim == 1 and not is_polished)
        change = inverse * again - 1 if inverse.ndim == again.ndim == 1 else None
        if change is None:
            change = _product(_dense(inverse), _dense(again)) - np.eye(len(x))
            change = np.sqrt(np.abs(np.sum(change * change.T, axis=1)))  # whatever the units
        if not np.max(np.abs(change), initial=0.0) < 0.2:
            raise Refusal(_SINGULAR.format(self.matrix))
        # Across a jump that no known decision explains, Newton steps go back and forth.
        size, p = np.max(np.abs(step), initial=0.0), self.lifted.p
        if size > _STALLED * max(np.max(np.abs(x), initial=0.0), 1.0):
            back = _product(inverse, self._residual(nearby, p))
            if not np.max(np.abs(back)) < 0.9 * size:
                raise Refusal(_STUCK)
        return (nearby, self._inverse(again)) if is_polished else (x, inverse)

    def _jacobian(self, x: Vector, is_diagonal: bool = False) -> Any:
        """The matrix, or its diagonal if it has nothing else."""
        p = self.lifted.p
        if len(x) > _LARGEST_DENSE:
            probe, diagonal = _probe(len(x)), self._slope(x, p, np.ones(len(x)))
            if is_diagonal:
                return diagonal
            expected = diagonal * probe
            if (abs(self._slope(x, p, probe) - expected) <= 1e-13 * abs(expected)).all():
                return diagonal
        return jacobian(self.system)(x, p)

    def _inverse(self, matrix: Any) -> Any:
        sizes = np.abs(matrix).reshape(len(matrix), -1).max(axis=1, initial=0.0)
        if np.all(np.isfinite(sizes) & (sizes > 0)):
            if matrix.ndim == 1:
                return 1 / matrix
            balanced = matrix / sizes[:, None]
            columns = np.abs(balanced).max(axis=0)
            if columns.all() and np.linalg.cond(balanced / columns, 1) < _WORST_CONDITION:
                return np.linalg.inv(balanced / columns) / columns[:, None] / sizes
        raise Refusal(_SINGULAR.format(self.matrix))


@functools.lru_cache(8)
def _probe(size: int) -> Vector:
    return np.random.default_rng(0).uniform(1, 2, size)


def _gap(cause: Cause) -> System:
    gaps, entry = cause.gaps, cause.entry
    return gaps.derived(lambda x, p: gaps(np.float64(0), x, p)[entry])


def _dense(matrix: Any) -> Any:
    return np.diag(matrix) if matrix.ndim == 1 else matrix


def _product(matrix: Any, other: Any) -> Any:
    return matrix * other if matrix.ndim == 1 else matrix @ other


def _newton_step(x: Vector, residual: Vector, inverse: Any) -> Vector:
    return x - _product(inverse, residual - stop_gradient(residual))


def _gradient(objective: System) -> System:
    return objective.derived(lambda x, p: grad(lambda x: np.sum(objective(x, p)))(x))


def _slope(system: System) -> System:
    return system.derived(lambda x, p, dx: jvp(lambda x: system(x, p), (x,), (dx,))[1])
