"""`vjp` as one program, which returns the value and a closure for the reverse sweep.

    def f_vjp(x):
        y = np.sin(x)
        x_saved = x.copy()
        def backward(d_y):
            return (d_y * np.cos(x_saved),)
        return y, backward

The closure may run many times, and after the caller has written to `x` or `y`. It takes one seed
for each leaf of the value, and `with_user_pullback` finds those in the user's cotangent.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.analysis.exact_zeros import Zeros
from s2s.analysis.storage import is_list
from s2s.driver.bound_call import BoundCall
from s2s.driver.emitter import Emitter
from s2s.driver.engine import Sweep
from s2s.driver.request import Request
from s2s.driver.runner import Runner, UserPullback, nested
from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.nodes import Block, Loop, Value, calls
from s2s.runtime.helpers import as_direction
from s2s.specialize import trees
from s2s.specialize.compilation import Explored
from s2s.specialize.context import Context
from s2s.specialize.values import Abstract
from s2s.transforms import algebra
from s2s.transforms.routines import as_pullback


def emit_vjp(cx: Context, explored: Explored, request: Request) -> tuple[Abstract, Loop]:
    """The value, and the operation that stands for the closure."""
    call = BoundCall(Emitter(cx), explored.callee, request, explored.args, explored.kwargs)
    result, pullback = call.pull(Sweep(Zeros.ANY, is_deferred=True, is_repeated=True))
    if call.output.opaque or not all(map(_is_one_leaf, call.output.leaves)):
        raise NotStatic("only a run shows which parts of its result have cotangents")
    with cx.builder.inside(Block()) as body:
        received = cx.builder.typed(markers.RECEIVE, (), {}, ())
        seeds = [received.define(algebra.stand_in(y)) for y in call.output.leaves]
        cotangents = trees.to_tree(cx, pullback(seeds), seen=set())
    if any(op.rule.doubts for op in [*calls(cx.builder.block), *calls(body)]):
        raise NotStatic("its pullback may have to be found as a limit")
    return result, as_pullback(body, cotangents)


def _is_one_leaf(value: Value) -> bool:
    return not is_list(value) and all(kind.dtype.kind in "fc" for kind in value.number.kinds)


def with_user_pullback(program: Callable[..., Any], /, *inputs: Any) -> tuple[Any, UserPullback]:
    """Run the program. Its pullback then takes a cotangent with the structure of the value."""
    result, backward = program(*inputs)
    engine, output = Runner(), nested(result)
    values = [y.view() if type(y) is np.ndarray else y for y in output.leaves]  # shapes may be set

    def pullback(cotangent: Any) -> Any:
        pairs = zip(output.matched(cotangent, "cotangent"), values, strict=True)
        seeds = [engine.call(as_direction, given, y, "cotangent") for given, y in pairs]
        with np.errstate(all="ignore"):  # entries that were left out may have infinite slopes
            return engine.call(backward, *seeds)

    return result, UserPullback(engine, pullback)
