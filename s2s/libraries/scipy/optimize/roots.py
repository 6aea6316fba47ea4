"""SciPy's root finders. Only the root has a derivative: brackets and starting points have none."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from scipy import optimize

from s2s.extend.implicit import Solve, solver
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers.compiled_roots import compile_search
from s2s.libraries.scipy.solvers.roots import Equations
from s2s.libraries.scipy.solvers.signatures import (
    DIAGNOSTIC,
    arguments_of,
    with_arguments,
    with_first,
)
from s2s.libraries.scipy.solvers.vectors import unknown_like
from s2s.specialize.context import intrinsic


def _reported(solve: Solve, equations: Equations, report: Any, tolerance: float) -> Any:
    """A `RootResults` whose root has its derivatives."""
    root = equations.solution(report.root, report.converged, tolerance)
    report = solve.refused(report, DIAGNOSTIC)
    report.root = root
    return report


_BRACKETING = (optimize.brentq, optimize.brenth, optimize.ridder, optimize.bisect)
for _solver in _BRACKETING:
    intrinsic(_solver)(functools.partial(compile_search, _solver))


@solver(*_BRACKETING, optimize.toms748)
def bracketed(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    equations = Equations(solve, with_arguments(given["f"], given["args"]), np.float64(0))
    root, report = solve.plainly(function, **given | {"full_output": True})
    report.root = root
    report = _reported(solve, equations, report, 4 * (given["xtol"] + given["rtol"]))
    return (report.root, report) if given["full_output"] else report.root


@solver(optimize.newton)
def newton(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    residual = with_arguments(given["func"], tuple(given["args"]))
    equations = Equations(solve, residual, unknown_like(given["x0"]))
    found = solve.plainly(function, **given | {"full_output": True})
    if np.size(given["x0"]) > 1:
        root = equations.solution(found.root, found.converged.all(), given["tol"])
        return found._replace(root=root) if given["full_output"] else root
    report = _reported(solve, equations, found[1], given["tol"])
    return (report.root, report) if given["full_output"] else report.root


@solver(optimize.root_scalar)
def root_scalar(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    residual = with_arguments(given["f"], given["args"])
    if any(not callable(given[name]) and given[name] for name in ("fprime", "fprime2")):
        residual = with_first(residual)
    start = 0.0 if given["x0"] is None else given["x0"]
    equations = Equations(solve, residual, unknown_like(start))
    report = solve.plainly(function, **given)
    return _reported(solve, equations, report, 4 * (given["xtol"] or 0))


@solver(optimize.fsolve)
def fsolve(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    residual = with_arguments(given["func"], given["args"])
    equations = Equations(solve, residual, unknown_like(np.ravel(given["x0"])))
    found = solve.plainly(function, **given)
    if not given["full_output"]:  # SciPy has warned if it failed, and the Newton step will tell
        return equations.solution(found, True, given["xtol"])
    root = equations.solution(found[0], found[2] == 1, given["xtol"])
    return root, *solve.refused(found[1:], DIAGNOSTIC)


@solver(optimize.root)
def root(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    residual = with_arguments(given["fun"], given["args"])
    is_minpack = given["method"].lower() in ("hybr", "lm")
    if is_minpack and not callable(given["jac"]) and given["jac"]:
        residual = with_first(residual)
    start = np.ravel(given["x0"]) if is_minpack else given["x0"]
    equations = Equations(solve, residual, unknown_like(start))
    found = solve.plainly(function, **given)
    result = solve.refused(found, DIAGNOSTIC)
    result.x = equations.solution(found.x, found.success, given["tol"] or 0.0)
    if not solve.is_poisoned(result.x):
        result.fun = solve.constant(found.fun)  # it is zero wherever the root goes
    return result


@solver(optimize.broyden1, optimize.broyden2, optimize.anderson, optimize.newton_krylov)
def quasi_newton(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    equations = Equations(solve, given["F"], unknown_like(given["xin"]))
    return equations.solution(solve.plainly(function, **given), True)


@solver(optimize.fixed_point)
def fixed_point(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    mapped = with_arguments(given["func"], tuple(given["args"]))
    equations = Equations(solve, lambda x: np.asarray(mapped(x)) - x, unknown_like(given["x0"]))
    return equations.solution(solve.plainly(function, **given), True, given["xtol"])
