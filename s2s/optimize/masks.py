"""Put a mask's positions on the tape in its place, if it serves only as an index.

A loop over bins or groups picks a few entries of a long array in each pass. With the positions,
neither its tape nor its reverse sweep grows with the entries that were passed over.
"""

from __future__ import annotations

import operator

import numpy as np

from s2s.analysis.storage import Storage, is_list
from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Call, Op, Value, calls, made_by, users_in
from s2s.ir.types import ListOf, Number, example_size, renew
from s2s.rules import primitive_of
from s2s.runtime import helpers

_LONG = 1000
_ACCESSES = (operator.getitem, operator.setitem, helpers.add_at)


def _is_long_mask(value: Value) -> bool:
    type_ = value.type
    is_vector = isinstance(type_, Number) and type_.is_array and type_.rank == 1
    return is_vector and value.number.dtype == bool and example_size(value.number.shape) >= _LONG


def _is_indexed_by(op: Op | None, mask: Value) -> bool:
    is_access = isinstance(op, Call) and op.fn in _ACCESSES and not is_list(op.args[0])
    return is_access and op is not None and op.args[1] is mask and op.operands().count(mask) == 1


def _before(op: Op, storage: Storage, fn: object, *args: Value) -> Call:
    builder, ops = Builder(Block(), primitive_of), storage.place[op].ops
    builder.position = op.position
    ops.insert(ops.index(op), made := builder.emit(fn, args, {}))
    return made


def tape_positions(block: Block) -> None:
    pushes = [op for op in calls(block) if op.fn is list.append and _is_long_mask(op.args[1])]
    if not pushes:
        return
    storage, users = Storage(block), users_in(block)
    for push in pushes:
        tape, mask = push.args
        maker, pop = made_by(tape, markers.NEW_LIST), users[tape][-1]
        if not maker or maker.args or len(users[tape]) != 2 or storage.is_written(mask):
            continue
        if not isinstance(pop, Call) or pop.fn is not list.pop or mask.op is None:
            continue
        (popped,), accesses = pop.results, [op for op in users[mask] if op is not push]
        if not accesses or not all(_is_indexed_by(op, mask) for op in accesses):
            continue
        if not all(_is_indexed_by(op, popped) for op in users[popped]):
            continue
        home = storage.home[mask].ops
        following = next(op for op in home[home.index(mask.op) + 1 :] if op in storage.place)
        (positions,) = _before(following, storage, np.flatnonzero, mask).results
        positions.hint = f"{mask.label or 'mask'}_positions"
        for op in filter(None, accesses):
            if (op.args[0].number.shape or ())[:1] != mask.number.shape:
                _before(op, storage, helpers.check_mask, op.args[0], mask)
            op.args = (op.args[0], positions, *op.args[2:])
        push.args, tape.type = (tape, positions), ListOf(renew(positions.type))
        popped.type, popped.name, popped.hint = renew(positions.type), "", positions.hint
