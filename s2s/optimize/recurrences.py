"""Carry what a pass of a loop stores to the next pass, which would read it back.

    for t in range(1, n):              previous = y[0]
        y[t] = f(y[t - 1])      ->     for t in range(1, n):
                                           y[t] = previous = f(previous)

In machine code the trip through memory is a third of such a loop's time. This runs before a
transform, so that the adjoint is carried too.
"""

from __future__ import annotations

import operator

import numpy as np

from s2s.analysis.effects import has_effects
from s2s.analysis.storage import Storage
from s2s.ir import indexing
from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Call, Const, If, Loop, Tree, Value, made_by, substitute, walk
from s2s.ir.types import FLOAT64, Number, is_integer
from s2s.rules import primitive_of


def _shift(part: Tree, counter: Value) -> int | None:
    """By how much a part of an index exceeds the counter."""
    if part is counter:
        return 0
    op = made_by(part, operator.add, operator.sub)
    if op and op.args[0] is counter and type(step := getattr(op.args[1], "value", None)) is int:
        return int(op.fn(0, step))
    return None


def _is_float(value: Tree) -> bool:
    type_ = getattr(value, "type", None)
    return isinstance(type_, Number) and all(kind.dtype == FLOAT64 for kind in type_.kinds)


def _lags(read: Call, write: Call, loop: Loop, storage: Storage) -> bool:
    """Whether `read` names the entry that `write` named in the pass before."""
    counter, step = loop.body.params[0], loop.bounds[2]
    parts = indexing.parts_of(read.args[1]), indexing.parts_of(write.args[1])
    if len(parts[0]) != len(parts[1]) or not isinstance(step, Const):
        return False
    for ours, theirs in zip(*parts, strict=True):
        if not all(isinstance(part, Value) and is_integer(part.type) for part in (ours, theirs)):
            return False
        if isinstance(ours, Const) and isinstance(theirs, Const):
            is_same = ours.value == theirs.value
        elif (shift := _shift(ours, counter)) is not None:
            is_same = shift + step.value == _shift(theirs, counter)
        else:
            is_same = ours is theirs and not storage.is_local(ours, loop)
        if not is_same:
            return False
    return True


def _recurrences(loop: Loop, storage: Storage) -> list[tuple[Call, Call]]:
    """Pairs of a read and a later write in each pass, which is the only one to its array."""
    ops, found = [op for op in loop.body.ops if isinstance(op, Call) and not op.pinned], []
    for place, write in enumerate(ops):
        if write.fn is not operator.setitem or not all(map(_is_float, write.args[::2])):
            continue
        array, _, value = write.args
        writes = [op for op in storage.alias_set(array).writes if storage.contains(loop, op)]
        if writes == [write] and value.number.is_scalar and not storage.is_local(array, loop):
            reads = (op for op in ops[:place] if op.fn is operator.getitem and op.args[0] is array)
            found += [
                (read, write)
                for read in reads
                if read.results[0].number.is_scalar and _lags(read, write, loop, storage)
            ]
    return found


def _carry(holder: Block, loop: Loop, read: Call, write: Call) -> Value:
    """Returns the loop's new parameter, which takes the place of the read."""
    (start, stop, step), counter = loop.bounds, loop.body.params[0]
    builder, old = Builder(Block(), primitive_of), read.results[0]
    builder.position = read.position
    with builder.inside(Block()) as first:
        index = [
            part
            if (shift := _shift(part, counter)) is None
            else builder.call(operator.add, start, shift)
            for part in indexing.parts_of(read.args[1])
        ]
        first.yields = [builder.call(operator.getitem, read.args[0], tuple(index))]
    assert isinstance(step, Const)
    runs = builder.call(operator.lt if step.value > 0 else operator.gt, start, stop)
    builder.add(guard := If(args=(runs,), blocks=[first, Block(yields=[Const(np.float64(0))])]))
    place = holder.ops.index(loop)
    holder.ops[place:place] = builder.block.ops
    with builder.inside(loop.body):
        stored = builder.call(np.float64, write.args[2])
    old.hint = f"previous_{read.args[0].label or 'entry'}"
    loop.carry(guard.define(old.twin()), param := old.twin(), stored, old.twin())
    loop.body.ops.remove(read)
    return param


def carry_recurrences(storage: Storage) -> bool:
    """Returns whether the block has changed."""
    found = [
        (loop, *pair)
        for loop in walk(storage.block)
        if isinstance(loop, Loop) and loop.bounds and not (loop.conditional or loop.descending)
        for pair in _recurrences(loop, storage)
        if not has_effects(loop.body)  # which an `IndexError` ahead of the loop would skip
    ]
    carried = {
        read.results[0]: _carry(storage.place[loop], loop, read, write)
        for loop, read, write in found
    }
    substitute(storage.block, carried)
    return bool(found)
