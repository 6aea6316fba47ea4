"""Count the infinite slopes that a guarded product would cancel without a trace.

A guard takes `0 * inf` for 0. That is right if the zero means "left out", but not if it is a limit:

    (1 / (1 + k / x))[0]        # at x = 0 the slope is 1 / k

Unguarded code gives NaN there, which is judged as a tie. So where code is guarded, and a curved
function comes after the infinite slope, that slope counts as a tie itself.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from s2s.analysis.activity import Activity, sources_of
from s2s.analysis.exact_zeros import (
    POWERS,
    Selection,
    Zeros,
    mentions_infinity,
    overflow_paths,
    values_behind,
)
from s2s.analysis.storage import Storage
from s2s.ir.nodes import Call, Const, Value, calls, leaves
from s2s.ir.ties import Count, Test
from s2s.rules import ties

_SUMS = (operator.add, operator.sub, operator.neg, np.add, np.subtract, np.negative, np.where)
_PRODUCTS, _QUOTIENTS = (operator.mul, np.multiply), (operator.truediv, np.divide)
_AT_A_POLE = Test(Count.POLE, ties.infinite, (0,))


def watch_in_reverse(storage: Storage, activity: Activity, selection: Selection) -> None:
    curved = [op for op in calls(storage.block) if _is_curved(op, activity)]

    def is_guarded(op: Call) -> bool:  # the reverse of a checkpointed loop guards everything
        return selection.at(op) >= Zeros.RARE or any(loop.snapshots for loop in storage.loops[op])

    _watch(storage, activity, _operands(curved), is_guarded)


def watch_in_forward(storage: Storage, activity: Activity) -> None:
    """There the infinity comes first, and the guard of the curved function cancels it."""
    block = storage.block
    are_all_guarded, overflows = mentions_infinity(block), overflow_paths(block)
    guarded = [
        op
        for op in calls(block)
        if are_all_guarded or op in overflows or op.rule.selects or op.rule.absorbs
        if _is_curved(op, activity)
    ]
    _watch(storage, activity, _operands(guarded), lambda _: True)


def watch_in_part(storage: Storage, activity: Activity) -> None:
    """For a fragment or a routine, after which anything may come."""
    block = storage.block
    curved = [op for op in calls(block) if _is_curved(op, activity)]
    _watch(storage, activity, [*block.yields, *block.params, *_operands(curved)], lambda _: True)


def _operands(ops: list[Call]) -> list[Value]:
    return [value for op in ops for value in sources_of(op)]


def _watch(
    storage: Storage, activity: Activity, ends: list[Value], is_guarded: Callable[[Call], bool]
) -> None:
    found = [op for op in calls(storage.block) if op.rule.singular and is_guarded(op)]
    behind = values_behind(storage, activity, ends) if found else set()
    for op in found:
        if storage.root(op.results[0]) in behind and (test := _test_of(op)) is not None:
            operands = sources_of(op) if test is _AT_A_POLE else test.operands(op.args, ())
            if any(map(activity.is_active, leaves(operands))):
                op.test, op.is_watched = test, True


def _test_of(op: Call) -> Test | None:
    if op.test is not None or op.backward or op.rule.absorbs or op.unpacks:
        return op.test if op.test and op.test.kind in (Count.STEEP, Count.POLE) else None
    if all(kind.form == "python" for kind in op.results[0].number.kinds):  # it raises at a pole
        return None
    if op.fn in POWERS and isinstance(op.args[1], Const) and op.args[1].value.real >= 0:
        return None
    return ties.test_of(op.fn, op.args, {}) or _AT_A_POLE


def _is_curved(op: Call, activity: Activity) -> bool:
    """Whether a slope of it may be zero at one point alone."""
    if not any(map(activity.is_active, op.results)) or op.fn in _SUMS:
        return False
    if op.fn in _QUOTIENTS:
        return activity.is_active(op.args[1])
    if op.fn in _PRODUCTS or op.rule.form == "linear":
        return sum(any(map(activity.is_active, leaves(x))) for x in op.args[: op.rule.operands]) > 1
    return op.rule.form != "structural"
