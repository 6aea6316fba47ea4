"""Run-time lists that may be empty, and so would not give the array that their items do."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Value, assume_runs, calls
from s2s.ir.types import ListOf, Number
from s2s.specialize import flow, operations, rule_calls
from s2s.specialize.context import Context
from s2s.specialize.values import NONE, Abstract, Rows, container_kind


def _appends(op: Op, list_: Value) -> bool:
    if isinstance(op, Loop):
        return any(_appends(inner, list_) for inner in op.body.ops) and assume_runs(op)
    return isinstance(op, Call) and op.fn is list.append and op.args[0] is list_


def _has_items(cx: Context, list_: Abstract) -> bool:
    if isinstance(list_, Rows):
        return _has_items(cx, list_.items[0])
    if not isinstance(list_, Value):
        return bool(cx.content(list_))
    made, ops = list_.op, cx.builder.block.ops
    if not isinstance(made, Call) or made.fn is not markers.NEW_LIST or made not in ops:
        return False
    since = ops[ops.index(made) :]
    if any(op.fn is list.pop for op in calls(Block(ops=since))):
        return False
    return bool(made.args) or any(_appends(op, list_) for op in since)


def expect_items(cx: Context, list_: Abstract) -> None:
    """Raise if it is empty. Other code then starts afresh."""
    if _has_items(cx, list_):
        return
    if cx.options.expects_nothing:
        raise NotStatic("a list of tuples may be empty")
    cx.expectations += 1
    cx.is_optimistic, message = True, "this code is for a list that is not empty"
    flow.branch(
        cx, operations.length(cx, list_), lambda: None, lambda: cx.fail(ValueError, message)
    )


def changes_when_empty(cx: Context, list_: Abstract, has_dtype: bool) -> bool:
    """Whether a user's run-time list would make another kind of array if it had no items.

    NumPy then makes a vector of float64. A rule knows what its own lists hold.
    """
    type_ = getattr(list_, "type", None)
    if not isinstance(type_, ListOf) or not isinstance(type_.item, Number):
        return False
    differs = bool(type_.item.shape) or not (has_dtype or type_.item.dtype == np.float64)
    return differs and (not cx.in_rule or not cx.users_lists.isdisjoint(type_.sites))


def with_inner_arrays(cx: Context, sequence: Abstract) -> Abstract:
    """A fixed sequence with arrays in place of such lists, at any depth, to check each."""
    if container_kind(sequence) != "list" and not isinstance(sequence, tuple):
        return sequence
    items = sequence if isinstance(sequence, tuple) else cx.content(sequence)
    converted = tuple(
        rule_calls.as_array(cx, item)
        if changes_when_empty(cx, item, False)
        else with_inner_arrays(cx, item)
        for item in items
    )
    return sequence if all(map(operator.is_, converted, items)) else converted


def stacked(
    cx: Context, list_: Abstract, stack: Callable[[], Abstract], dtype: Abstract = NONE
) -> Abstract:
    """What `stack` gives, where NumPy would make a vector of a list that is empty."""
    if cx.options.expects_nothing and not _has_items(cx, list_):
        length = operations.length(cx, list_)
        return flow.branch(
            cx, length, stack, lambda: rule_calls.apply(cx, np.zeros, (Const(0), dtype), {})
        )
    expect_items(cx, list_)
    return stack()
