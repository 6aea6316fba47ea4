"""Compile a call of a function that has a `custom_jvp`, with its rule in place of its source.

The rule is linear in its tangents, so its slope is the same at any of them. The arguments
themselves serve, and only the derivative of the result is kept:

    y = f(x)    ->    y, dy = rule((stop_gradient(x),), (x,))
                      y = with_slope(y, dy)

The value of `dy` is then dead code. This holds at first order only, and only for a rule that is
plainly linear. Any other call is left to dynamic calls, which test the rule.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from s2s.analysis.linearity import is_homogeneous, is_linear
from s2s.driver.emitter import Emitter, Wrapper
from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.builder import is_varied
from s2s.ir.nodes import Block, Const, Value
from s2s.ir.nodes import calls as calls_in
from s2s.ir.types import can_vary, is_mutable
from s2s.rules.registry import Array, Partials, elementwise, unknown
from s2s.runtime.helpers import detach
from s2s.specialize import calls
from s2s.specialize.context import Context
from s2s.specialize.guards import Path
from s2s.specialize.inputs import Inputs
from s2s.specialize.values import NONE, Abstract, Lesson, is_number

_AT_RUN_TIME = "a custom rule is applied at run time"

unknown(markers.CONSTANT, result="shared", infer=lambda value: value.type)


@elementwise(markers.WITH_SLOPE, infer=lambda value, _: value.type)
def _with_slope(out: Array, value: Array, slope: Array) -> Partials:
    return None, 1.0


def explore(inputs: Inputs, path: Path) -> Abstract:
    custom, guard = path.example, inputs.guard
    guard.reject(f"len({path.variable}.rules) != {len(custom.rules)}")
    guard.reject(f"{path.variable}.nondiff_argnums != {custom.nondiff_argnums}")
    if inputs.options.is_fragment or not custom.rules:
        return inputs.handle(path)
    fun = inputs.part(path, "{}.fun", custom.fun, "fun", True)
    rule = inputs.part(path, "{}.rules[0]", custom.rules[0], "rule", True)
    return _Ruled((fun, rule), custom.nondiff_argnums)


@dataclass(frozen=True, eq=False)
class _Ruled(Wrapper):
    nondiff_argnums: tuple[int, ...]
    binds = True

    def call(self, cx: Context, args: Any, kwargs: Any) -> Abstract:
        fun, rule = self.items
        if any(fun is other for other in cx.custom_rules) or not cx.order:
            return calls.call(cx, fun, args, kwargs)  # as the rule itself calls for the value
        is_complete = len(args) == len(Emitter(cx).parameters(fun)) and not kwargs
        if cx.order > 1 or cx.options.is_trial or not is_complete or cx.builder.pinned:
            raise NotStatic(_AT_RUN_TIME)
        places = [range(len(args))[k] for k in self.nondiff_argnums]
        given = [arg for k, arg in enumerate(args) if k not in places]
        if not all(map(is_number, given)):
            raise NotStatic(_AT_RUN_TIME)
        if not any(map(is_varied, given)) and Lesson.EXPAND_ALL not in cx.facts:
            return _constant(cx, calls.call(cx, fun, args, kwargs))
        cx.custom_rules.append(fun)
        try:
            return _by_rule(cx, rule, [args[k] for k in places], given)
        finally:
            cx.custom_rules.pop()


def _constant(cx: Context, value: Abstract) -> Value:
    if not is_number(value):
        raise NotStatic(_AT_RUN_TIME)
    return cx.builder.call(markers.CONSTANT, value)


def _by_rule(cx: Context, rule: Abstract, fixed: list[Abstract], given: list[Value]) -> Value:
    builder = cx.builder
    primals = tuple(builder.call(detach, value) for value in given)
    tangents = tuple(builder.call(markers.SAME, v) if can_vary(v.type) else NONE for v in given)
    with builder.inside(Block()) as block:
        pair = cx.fixed_items(calls.call(cx, rule, (*fixed, primals, tangents), {}))
    if pair is None or len(pair) != 2 or not all(map(is_number, pair)):
        raise NotStatic(_AT_RUN_TIME)
    y, dy = pair
    block.yields = [dy]
    moving = [tangent for tangent in tangents if tangent is not NONE]
    is_plain = is_linear(block, moving) and is_homogeneous(block, moving)
    is_pure = not any(op.rule.writes or op.rule.effect for op in calls_in(block))
    has_form = (y.number.shape, y.number.dtype) == (dy.number.shape, dy.number.dtype)
    if not (is_plain and is_pure and has_form and can_vary(y.type)) or isinstance(y, Const):
        raise NotStatic(_AT_RUN_TIME)
    for op in calls_in(block):
        op.test = None  # the rule answers for the ties of its function
    builder.block.ops += block.ops
    result = builder.call(markers.WITH_SLOPE, _constant(cx, y), dy)
    # The marker goes in the end, and the program may write to the result.
    return builder.call(markers.OWN, result) if is_mutable(y.type) else result
