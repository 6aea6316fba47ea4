"""SciPy's adaptive quadrature."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from scipy import integrate

from s2s.errors import UnsupportedError
from s2s.extend.implicit import Refusal, Solve, solver
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers.closure_conversion import lift
from s2s.libraries.scipy.solvers.integrals import Quadrature, tracked_integral
from s2s.libraries.scipy.solvers.signatures import DIAGNOSTIC, arguments_of, with_arguments
from s2s.libraries.scipy.solvers.vectors import as_vector, following

_LEAST_LIMIT, _LOOSEST = 200, 1e-4


def _integral(solve: Solve, value: Any, lifted: Any, given: dict[str, Any], **weight: Any) -> Any:
    """SciPy's `value` for the integral that the arguments describe, with its derivatives."""
    a, b, points = given["a"], given["b"], given["points"]
    if np.any(np.isinf(lifted.p)):
        return solve.refused(value, "a parameter of its integrand is infinite.")
    if a == b and np.isinf(a):
        return solve.refused(value, "both of its limits are the same infinity.")
    if points is not None and np.isscalar(points):
        points = [points]
    inside = [] if points is None else solve.run(list, points)
    inside = sorted((x for x in inside if min(a, b) < x < max(a, b)), reverse=bool(a > b))
    cuts = [solve.run(np.float64, x) for x in (a, *inside, b)]
    fixed: tuple[float, ...] = ()
    if not solve.varies(inside):
        cuts, fixed = [cuts[0], cuts[-1]], tuple(map(float, inside))
    # SciPy's value is often far better than a loose tolerance asks for, and so must its slope be.
    tolerances = np.clip([given["epsabs"], given["epsrel"]], 0.0, _LOOSEST).tolist()
    limit = max(min(given["limit"], 2000), _LEAST_LIMIT)
    rule = Quadrature(tolerances[0], tolerances[1], limit, weight, fixed, lifted.calls_a_solver)
    try:
        tracked = tracked_integral(solve, lifted, cuts, rule)
    except (Refusal, UnsupportedError) as error:
        return solve.refused(value, error)
    if not np.all(np.isfinite(tracked)):
        return solve.refused(value, "it is not finite, or its integrand is not at a limit.")
    value = solve.constant(value)
    return solve.run(following, value, tracked) if np.ndim(tracked) else value


def _weighted(f: Function, weight: str, a: Any, b: Any, wvar: Any) -> Function:
    """The integrand times its weight function."""
    if weight in ("sin", "cos"):
        wave = np.sin if weight == "sin" else np.cos
        return lambda x: f(x) * wave(wvar * x)

    a, b = (a, b) if a < b else (b, a)

    def weighted(x: Any) -> Any:
        factor = (x - a) ** wvar[0] * (b - x) ** wvar[1]
        factor = factor * np.log(x - a) if weight in ("alg-loga", "alg-log") else factor
        return f(x) * (factor * np.log(b - x) if weight in ("alg-logb", "alg-log") else factor)

    return weighted


@functools.cache
def _complex_unit_backwards() -> complex:
    """-1 in the releases of SciPy that ignore the order of the limits of a complex integral."""
    return complex(-integrate.quad(lambda x: 1.0, 1, 0, complex_func=True)[0])


@solver(integrate.quad)
def quad(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    f, a, b = with_arguments(given["func"], given["args"]), given["a"], given["b"]
    weight, wvar, options = given["weight"], given["wvar"], {}
    if weight is not None and not solve.varies(a, b, wvar):
        options = {"weight": weight, "wvar": np.array(wvar).tolist(), "limlst": given["limlst"]}
    elif weight == "cauchy" or (weight is not None and np.isinf([a, b]).any()):
        why = "with this weight neither its limits nor `wvar` may vary."
        return solve.refused(solve.plainly(function, **given), why)
    elif weight is not None:
        f = _weighted(f, weight, a, b, wvar)
    unit: complex = 1
    if given["complex_func"]:
        unit = _complex_unit_backwards() if b < a else 1 + 0j
    lifted = lift(solve, lambda x: as_vector(unit * f(x)), np.float64(0))
    found = solve.plainly(function, **given)
    value = _integral(
        solve, found[0], lifted, given | {"points": None} if weight else given, **options
    )
    return value, *solve.refused(found[1:], DIAGNOSTIC)


@solver(integrate.quad_vec)
def quad_vec(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    f = with_arguments(given["f"], given["args"])
    lifted = lift(solve, lambda x: as_vector(f(x)), np.float64(0))
    found = solve.plainly(function, **given)
    return _integral(solve, found[0], lifted, given), *solve.refused(found[1:], DIAGNOSTIC)


def _over_inner(
    f: Function, ranges: tuple[Any, ...], options: tuple[Any, ...], outer: tuple[Any, ...]
) -> Any:
    """The integral over the first variables of `f`, with the innermost first, as for `nquad`."""
    if not ranges:
        return f(*outer)
    low, high = ranges[-1](*outer) if callable(ranges[-1]) else ranges[-1]
    chosen = options[-1](*outer) if callable(options[-1]) else options[-1]

    def integrand(x: Any) -> Any:
        return _over_inner(f, ranges[:-1], options[:-1], (x, *outer))

    return integrate.quad(integrand, low, high, **chosen)[0]


@solver(integrate.nquad)
def nquad(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    """SciPy's result, with the derivatives of one `quad` inside another."""
    given = arguments_of(function, args, kwargs)
    ranges, options = tuple(solve.run(list, given["ranges"])), given["opts"] or {}
    options = (options,) * len(ranges) if isinstance(options, dict) else tuple(options)
    tracked = solve.run(_over_inner, given["func"], ranges, options, tuple(given["args"] or ()))
    found = solve.plainly(function, **given)
    value = solve.run(following, solve.constant(found[0]), solve.run(as_vector, tracked))
    return value, *solve.refused(found[1:], DIAGNOSTIC)
