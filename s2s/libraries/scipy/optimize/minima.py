"""SciPy's minimisers and least-squares fits. A minimum is a root of the gradient."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import optimize

from s2s.extend.implicit import Solve, solver
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers.closure_conversion import lift
from s2s.libraries.scipy.solvers.roots import Equations
from s2s.libraries.scipy.solvers.signatures import (
    DIAGNOSTIC,
    arguments_of,
    with_arguments,
    with_first,
)
from s2s.libraries.scipy.solvers.vectors import following, unknown_like

_AT_A_BOUND = "its solution lies on a bound, where the gradient need not vanish."
_CONSTRAINED = "it has constraints. Eliminate them, or solve the optimality conditions with `root`."
_LOSSES: dict[str, Function] = {
    "linear": lambda z: z,
    "soft_l1": lambda z: 2 * (np.sqrt(1 + z) - 1),
    "huber": lambda z: np.where(z <= 1, z, 2 * np.sqrt(np.maximum(z, 0.5)) - 1),
    "cauchy": np.log1p,
    "arctan": np.arctan,
}
_FLAG_PLACES = {"fmin": 4, "fmin_powell": 5, "fmin_bfgs": 6, "fmin_cg": 4, "fmin_ncg": 5}
"""Where the full output of each of the older minimisers has its warning flag."""


def _minimum(
    equations: Equations, x: Any, has_converged: bool, limits: Any = None, tolerance: Any = None
) -> Any:
    """The minimiser with its derivatives. `limits` holds the lower bounds and the upper ones."""
    if limits is not None:
        limits = (limits.lb, limits.ub) if isinstance(limits, optimize.Bounds) else limits
        if any(np.isclose(x, np.array(side, float), 1e-9, 1e-14).any() for side in limits):
            return equations.solve.refused(x, _AT_A_BOUND)
        equations.limits = tuple(np.array(side, float) for side in limits)
    return equations.solution(x, has_converged, tolerance or 0.0)


def _reported(equations: Equations, found: Any, x: Any, name: str = "fun") -> Any:
    """An `OptimizeResult` whose minimiser and minimum have their derivatives."""
    result = equations.solve.refused(found, DIAGNOSTIC)
    result.x, result[name] = x, equations.value(found[name], x)
    return result


@solver(optimize.minimize)
def minimize(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    objective, bounds = with_arguments(given["fun"], given["args"]), given["bounds"]
    objective = with_first(objective) if given["jac"] is True else objective
    equations = Equations(solve, objective, unknown_like(np.ravel(given["x0"])), is_objective=True)
    found = solve.plainly(function, **given)
    if given["constraints"]:
        return solve.refused(found, _CONSTRAINED)
    if bounds is not None and not isinstance(bounds, optimize.Bounds):
        bounds = tuple(zip(*bounds, strict=True))
    x = _minimum(equations, found.x, found.success, bounds, given["tol"])
    return _reported(equations, found, x)


@solver(optimize.minimize_scalar)
def minimize_scalar(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    objective = with_arguments(given["fun"], given["args"])
    equations = Equations(solve, objective, np.float64(0), is_objective=True)
    found = solve.plainly(function, **given)
    x = _minimum(equations, found.x, found.success, given["bounds"], given["tol"])
    return _reported(equations, found, x)


@solver(optimize.fminbound, optimize.brent, optimize.golden)
def scalar_minimum(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    objective = with_arguments(given["func"], given["args"])
    equations = Equations(solve, objective, np.float64(0), is_objective=True)
    found = solve.plainly(function, **given)
    bounds = (given["x1"], given["x2"]) if "x1" in given else None
    if not given["full_output"]:
        return _minimum(equations, found, True, bounds)
    x = _minimum(equations, found[0], True, bounds)
    return x, equations.value(found[1], x), *found[2:]


@solver(*(getattr(optimize, name) for name in _FLAG_PLACES))
def fmin(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    objective = with_arguments(given["func" if "func" in given else "f"], given["args"])
    equations = Equations(solve, objective, unknown_like(np.ravel(given["x0"])), is_objective=True)
    found = solve.plainly(function, **given | {"full_output": True})
    x = _minimum(equations, found[0], found[_FLAG_PLACES[function.__name__]] == 0)
    rest = solve.refused(found[2:], DIAGNOSTIC)
    if given["full_output"]:
        return x, equations.value(found[1], x), *rest
    return (x, rest[-1]) if given["retall"] else x


def _fit(solve: Solve, residuals: Function, start: Any, options: dict[str, Any]) -> Equations:
    """The cost of a least-squares problem, with the loss that its options name."""
    loss, scale = options.get("loss", "linear"), options.get("f_scale", 1.0)
    rho = with_first(loss) if callable(loss) else _LOSSES.get(loss, np.positive)

    def cost(x: Any) -> Any:
        scaled = np.ravel(np.asarray(residuals(x))) / scale
        return 0.5 * scale * scale * np.sum(rho(scaled * scaled))

    return Equations(solve, cost, unknown_like(np.ravel(start)), is_objective=True)


@solver(optimize.least_squares)
def least_squares(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    fun, extra, named = given["fun"], tuple(given["args"]), given["kwargs"] or {}

    def residuals(x: Any) -> Any:
        return np.ravel(np.asarray(fun(np.copy(x), *extra, **named), dtype=np.float64))

    equations, pure = _fit(solve, residuals, given["x0"], given), solve.pure_callbacks
    lifted = lift(solve, residuals, unknown_like(np.ravel(given["x0"])))
    solve.pure_callbacks = pure  # it is the same callback again
    found = solve.plainly(function, **given)
    x = _minimum(equations, found.x, found.success, given["bounds"])
    result = _reported(equations, found, x, "cost")
    if not solve.is_poisoned(x):
        result.fun = solve.run(following, found.fun, solve.run(lifted.system, x, lifted.p))
    return result


@solver(optimize.leastsq)
def leastsq(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    equations = _fit(solve, with_arguments(given["func"], given["args"]), given["x0"], {})
    found = solve.plainly(function, **given)
    x = _minimum(equations, found[0], found[-1] in (1, 2, 3, 4))
    return x, *solve.refused(found[1:], DIAGNOSTIC)


def _observations(xdata: Any, ydata: Any, sigma: Any, omits_nan: bool) -> tuple[Any, Any, Any]:
    """The data as `curve_fit` passes it on, and what multiplies the residuals."""
    ydata = np.asarray(ydata, dtype=np.float64)
    if isinstance(xdata, list | tuple | np.ndarray):
        xdata = np.asarray(xdata, dtype=np.float64)
    sigma = np.asarray(1.0 if sigma is None else sigma, dtype=np.float64)
    if omits_nan:
        kept = ~(np.isnan(ydata) | np.isnan(xdata).reshape(-1, len(ydata)).any(axis=0))
        xdata, ydata = xdata[..., kept], ydata[kept]
        if sigma.size > 1:
            sigma = sigma[kept] if sigma.ndim == 1 else sigma[kept][:, kept]
    if sigma.ndim == 2 and sigma.size > 1:
        return xdata, ydata, np.linalg.inv(np.linalg.cholesky(sigma))
    return xdata, ydata, 1 / np.ravel(sigma)


@solver(optimize.curve_fit)
def curve_fit(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    found, model = solve.plainly(function, **given), given["f"]
    data = given["xdata"], given["ydata"], given["sigma"], given["nan_policy"] == "omit"
    xdata, ydata, weights = solve.run(_observations, *data)

    def residuals(x: Any) -> Any:
        misfit = model(xdata, *[x[k] for k in places]) - ydata
        return weights @ misfit if weights.ndim == 2 else weights * misfit

    # Only SciPy's result tells how many parameters there are. It raises if it does not converge.
    places = tuple(range(len(found[0])))
    x = _minimum(_fit(solve, residuals, found[0], given), found[0], True, given["bounds"])
    return x, *solve.refused(found[1:], "only the parameters that it finds have derivatives.")
