"""Which calls make a difference when code runs a second time."""

from __future__ import annotations

import warnings

from s2s.analysis.storage import Storage
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, calls
from s2s.runtime import helpers, refusals, ties

_HARMLESS = (
    *(markers.ENTER, markers.EXIT, markers.RAISE, markers.CALL),
    *(helpers.check_length, helpers.check_buffer, refusals.check_determined),
    *(ties.note_ties, ties.shift_at_tie, ties.offset_of),
    *(ties.enter_derivative, ties.leave_derivative),
)
_FILTERS = (warnings.simplefilter, warnings.filterwarnings)


def has_effect(op: Call) -> bool:
    is_harmless = op.rule.checks or op.fn in _HARMLESS
    return op.rule.effect and not is_harmless


def changes_inputs(storage: Storage) -> bool:
    return any(storage.is_changed(value) for value in storage.externals)


def has_effects(block: Block) -> bool:
    entered = []
    for op in calls(block):
        if op.fn is markers.ENTER:
            entered.append(op.args[0].value)
        elif op.fn is markers.EXIT:
            entered.pop()
        elif has_effect(op) and op.fn not in (markers.RETURN, markers.RECEIVE):
            if not (op.fn in _FILTERS and warnings.catch_warnings in entered):  # which undoes it
                return True
    return False


def can_run_again(block: Block, storage: Storage) -> bool:
    return not has_effects(block) and not changes_inputs(storage)
