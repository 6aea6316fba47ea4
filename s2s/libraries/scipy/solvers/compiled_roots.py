"""Compile the search for a root of one smooth equation, with its derivative in line.

    y = brentq(lambda y: g(y, p), a, b)    ->    root = brentq(g_compiled, a, b, args=(p,))
                                                 y = root - (g(root, p) - its value) / slope

The second line has the value of the root, and the first derivative that the implicit function
theorem gives. Anything more takes the run-time rule in `roots`: a second order, a callback that
may jump, or a root that turns out not to be simple.
"""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from s2s.api.custom import stop_gradient
from s2s.api.transforms import jvp
from s2s.errors import NotStatic
from s2s.ir.nodes import Const
from s2s.ir.primitive import Function, Primitive
from s2s.ir.routines import calls_reached
from s2s.ir.types import FLOAT, FLOAT64, can_vary
from s2s.specialize import cold_paths, flow, routines, rule_calls
from s2s.specialize.context import Context
from s2s.specialize.values import Abstract, is_number

_SEARCH = Primitive("constant", checks=True)
_OPTIONS = {"xtol", "rtol", "maxiter"}
_AT_RUN_TIME = "a solver's rule is applied at run time"


def compile_search(solver: Function, cx: Context, /, *args: Abstract, **kwargs: Abstract) -> Any:
    if cx.order != 1 or cx.options.is_fragment or not rule_calls.fits(solver, args, kwargs):
        raise NotStatic(_AT_RUN_TIME)
    given = inspect.signature(solver).bind(*args, **kwargs).arguments
    f, ends, extra = given.pop("f"), (given.pop("a"), given.pop("b")), given.pop("args", ())
    extra = extra if isinstance(extra, tuple) else (extra,)
    if not given.keys() <= _OPTIONS or not all(map(is_number, [*ends, *given.values()])):
        raise NotStatic(_AT_RUN_TIME)
    routine, captured = routines.of_callback(cx, f, [FLOAT], extra, "residual")
    residual = routine.block.yields[0].type if routine.arity == 1 else None
    is_scalar = getattr(residual, "is_scalar", False) and getattr(residual, "dtype", 0) == FLOAT64
    if not is_scalar or any(map(_may_jump, calls_reached(routine.block))):
        raise NotStatic(_AT_RUN_TIME)
    options = {**given, "args": tuple(captured)}
    (root,) = cx.builder.typed(solver, (Const(routine), *ends), options, FLOAT, _SEARCH).results
    root.hint = "root"
    is_simple, solution = rule_calls.expand(cx, _with_derivative, (f, root, extra), {})
    flow.branch(cx, is_simple, lambda: None, lambda: cold_paths.leave(cx, _AT_RUN_TIME))
    return solution


def _may_jump(op: Any) -> bool:
    is_flat = op.rule.form == "constant" and not op.rule.measures
    return op.test is not None or (is_flat and any(can_vary(v.type) for v in op.operands()))


def _slope(f: Any, y: float, args: Any) -> Any:
    return stop_gradient(jvp(lambda y: f(y, *args), (y,), (1.0,))[1])


def _with_derivative(f: Any, root: float, args: Any) -> tuple[Any, Any]:
    """Whether the root is simple and exact to rounding, and the root with its derivative."""
    residual, slope = f(root, *args), _slope(f, root, args)
    size = 2e-9 * abs(root) + 1e-11
    # Towards a multiple root, the slope changes by as much as it has left.
    change = abs(_slope(f, root - size, args) - slope)
    is_simple = change < 0.1 * abs(slope) < np.inf and abs(residual) <= size * abs(slope)
    if not is_simple:
        return False, root
    return True, float(root - (residual - stop_gradient(residual)) / slope)
