"""Find the user's tests as they are emitted. In a trial, let each be steered."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2s.ir.nodes import Const, Tree, Value, leaves
from s2s.ir.ties import SLOPES, Count, Test
from s2s.ir.types import Number, can_vary
from s2s.rules.ties import TAKING_TRUTH, TESTING, among, decides_for_user, test_of, truths_taken
from s2s.runtime.ties import shift_at_tie
from s2s.specialize import rule_calls
from s2s.specialize.context import Context

Args = tuple[Tree, ...]


def test_in(cx: Context, fn: Any, args: Args, kwargs: dict[str, Tree]) -> Test | None:
    """The test that a call of a primitive makes on the user's behalf, if floats decide it."""
    if fn not in TESTING or cx.options.is_rule:
        return None
    test = test_of(fn, tuple(map(_known, args)), {k: _known(v) for k, v in kwargs.items()})
    if test is None or not any(map(_may_vary, leaves(test.operands(args, ())))):
        return None
    file = cx.frame.definition.file if cx.active_calls else ""
    if file.startswith("<s2s ") or not all(map(_holds_numbers, test.operands(args, ()))):
        return None
    is_rules_own = cx.active_calls and cx.in_rule and not decides_for_user(file)
    if test.kind is Count.POLE:  # whole programs find a NaN instead, and Python's floats raise
        is_pythons = all(kind.form == "python" for v in leaves(args) for kind in _kinds(v))
        return test if cx.options.is_fragment and not (is_rules_own or is_pythons) else None
    return None if is_rules_own and not cx.is_deciding and test.kind not in SLOPES else test


def _kinds(value: Value) -> Any:
    return getattr(value.type, "kinds", ())


def with_flags(cx: Context, fn: Any, args: Args, kwargs: dict[str, Tree]) -> Args:
    """The arguments, with `x != 0` for floats of which only the truth counts."""
    is_rules_own = cx.active_calls and cx.in_rule and not cx.is_deciding
    if fn not in TAKING_TRUTH or cx.options.is_rule or is_rules_own:
        return args
    count = truths_taken(fn, _known(args[1] if args[1:] else kwargs.get("dtype")))

    def flags(value: Any) -> Any:
        array = value if isinstance(value, Const) else rule_calls.as_array(cx, value)
        is_inexact = isinstance(array, Value) and _may_vary(array)
        return rule_calls.apply(cx, operator.ne, (array, Const(0)), {}) if is_inexact else value

    return (*map(flags, args[:count]), *args[count:])


def _known(tree: Tree) -> Any:
    return tree.value if isinstance(tree, Const) else tree


def _may_vary(value: Value) -> bool:
    return not isinstance(value, Const) and can_vary(value.type)


def _holds_numbers(tree: Tree) -> bool:
    return all(isinstance(getattr(v.type, "item", v.type), Number) for v in leaves(tree))


def steered(cx: Context, fn: Any, test: Test, args: Args, kwargs: dict[str, Tree]) -> Args:
    """The arguments, of which the first operand is shifted by what the trial asks for."""
    builder, place = cx.builder, test.places[0]
    operand = args[place]
    if not isinstance(getattr(operand, "type", None), Number):
        operand = builder.call(np.array, operand)
    like = operand
    if (
        test.places[1:]
        and test.tied is not among
        and isinstance(getattr(args[1], "type", None), Number)
    ):
        is_whole = fn in (np.array_equal, np.array_equiv, np.allclose)
        like = operand if is_whole else builder.call(operator.sub, operand, args[1])
    # The numerator of a division is no part of its test, and must stay plainly linear.
    shown = (operand,) * len(args) if test.kind is Count.POLE else args
    given = (Const(builder.position), Const(fn), like, *shown)
    type_ = builder.call(operator.mul, like, 0.0).type
    (shift,) = builder.typed(shift_at_tie, given, kwargs, type_).results
    return (*args[:place], builder.call(operator.add, operand, shift), *args[place + 1 :])
