"""In loops, split short vectors such as `np.array([dx, dy])` into their entries.

This is scalar replacement of aggregates: arithmetic on a few numbers takes a fraction of the time
of one NumPy call. A vector that is written stays whole. Assumed lengths are added to the guard.
"""

from __future__ import annotations

import operator
from dataclasses import replace

import numpy as np

from s2s.analysis.storage import Storage, stored_in_list
from s2s.ir.builder import Builder
from s2s.ir.nodes import (
    Block,
    Call,
    Const,
    Loop,
    Op,
    Tree,
    Value,
    assume_runs,
    calls,
    is_const,
    substitute,
    walk,
)
from s2s.ir.types import FLOAT64, Kind, Number, assume_length, number
from s2s.optimize.dead import keep_results
from s2s.rules import primitive_of

_LONGEST = 4
_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv, operator.neg)
_VECTOR, _ENTRY = Kind("array", FLOAT64, 1), number([Kind("scalar", FLOAT64)])


def _is_vector(tree: Tree) -> bool:
    return isinstance(tree, Value) and getattr(tree.type, "kinds", None) == {_VECTOR}


def _is_real(tree: Tree) -> bool:
    type_ = getattr(tree, "type", None)
    return isinstance(type_, Number) and type_.is_scalar and type_.dtype in (FLOAT64, np.int64)


def _is_arithmetic(op: Call) -> bool:
    return op.fn in _ARITHMETIC or (op.fn is operator.pow and is_const(op.args[1], 2))


class _Finder:
    """Finds the vectors to split, with their lengths."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.lengths: dict[Value, int] = {}
        self.refused: set[Value] = set()

    def fits(self, value: Value, length: int) -> bool:
        if value in self.lengths:
            return self.lengths[value] == length
        return _is_vector(value) and assume_length((value.number.shape or (0,))[0], length)

    def length_made_by(self, op: Call) -> int:
        if op.pinned or len(op.results) != 1 or not _is_vector(op.results[0]):
            return 0
        if op.fn is np.array and isinstance(items := op.args[0], tuple | list):
            return len(items) if 1 < len(items) <= _LONGEST and all(map(_is_real, items)) else 0
        length = max((self.lengths.get(value, 0) for value in op.operands()), default=0)
        if length and _is_arithmetic(op):
            return length if all(_is_real(v) or self.fits(v, length) for v in op.args) else 0
        return 0

    def run(self) -> dict[Value, int]:
        ops = [op for op in walk(self.storage.block) if self.storage.loops[op] or op.blocks]
        while self.grow(ops) or self.shrink(ops):
            pass
        return self.lengths

    def grow(self, ops: list[Op]) -> bool:
        count = len(self.lengths)
        for op in ops:
            if isinstance(op, Call) and (length := self.length_made_by(op)):
                self.add(op.results[0], length)
            elif isinstance(op, Loop) and op.snapshots is None:
                # It is only a guess that a carried vector is as long as those that it meets.
                for initial, param, yielded, result in op.slots():
                    (guess,) = yielded.number.shape or () if _is_vector(yielded) else (0,)
                    guess = self.lengths.get(yielded, guess)
                    if isinstance(guess, int) and 1 < guess <= _LONGEST and self.lengths:
                        if _is_vector(param) and self.fits(initial, guess):
                            if not self.shows_alias(op, initial, yielded, result):
                                self.add(param, guess)
        return len(self.lengths) > count

    def shows_alias(self, loop: Loop, initial: Value, yielded: Value, result: Value) -> bool:
        """Whether it could be told that the vector after the loop is a new one."""
        storage = self.storage
        if any(map(storage.is_written, (initial, yielded, result))):
            return True
        if not storage.alias_set(result).escapes:
            return False
        kept = [item for op in calls(storage.block) for item in stored_in_list(op)]
        shown = [*kept, *storage.block.yields, *storage.externals]
        aliases = storage.alias_set(result)
        others = {v for v in shown if v is not result and storage.alias_set(v) is aliases}
        return bool(others - {initial}) or (bool(others) and not assume_runs(loop))

    def add(self, value: Value, length: int) -> None:
        if value not in self.refused and not self.storage.is_written(value):
            self.lengths[value] = length

    def shrink(self, ops: list[Op]) -> bool:
        slots = [slot for op in ops if isinstance(op, Loop) for slot in op.slots()]
        known = self.lengths
        wrong = [p for _, p, yielded, _ in slots if p in known and known.get(yielded) != known[p]]
        if wrong:
            self.refused.update(wrong)
            self.lengths.clear()
        return bool(wrong)


class _Splitter:
    def __init__(self, block: Block, lengths: dict[Value, int]) -> None:
        self.builder, self.lengths = Builder(block, primitive_of), lengths
        self.parts: dict[Value, list[Value]] = {}
        self.mapping: dict[Value, Value] = {}

    def entries(self, value: Value, length: int) -> list[Value]:
        if value in self.parts:
            return self.parts[value]
        if _is_real(value):
            return [value] * length
        return [self.builder.call(operator.getitem, value, k) for k in range(length)]

    def split(self, vector: Value, parts: list[Value]) -> None:
        """The vector is put together again, for any use that needs it whole."""
        self.parts[vector] = parts
        for k, part in enumerate(parts):
            part.name = part.name or (vector.name and f"{vector.name}_{k}")
        (whole,) = self.builder.typed(np.array, (list(parts),), {}, vector.type).results
        whole.name, whole.hint, self.mapping[vector] = vector.name, vector.hint, whole

    def call(self, op: Call) -> bool:
        builder, result = self.builder, op.results[0]
        if result in self.lengths:
            if op.fn is np.array:
                parts = [v if v.type == _ENTRY else builder.call(np.float64, v) for v in op.args[0]]
            else:
                columns = [self.entries(value, self.lengths[result]) for value in op.args]
                parts = [builder.call(op.fn, *row) for row in zip(*columns, strict=True)]
            self.split(result, parts)
            return True
        parts = self.parts.get(op.args[0], []) if op.args and isinstance(op.args[0], Value) else []
        index = op.args[-1].value if parts and isinstance(op.args[-1], Const) else None
        if op.fn is operator.getitem and type(index) is int and -len(parts) <= index < len(parts):
            self.mapping[result] = parts[index]
        elif parts and op.fn is np.sum and len(op.operands()) == 1:
            total = parts[0]
            for part in parts[1:]:
                total = builder.call(operator.add, total, part)
            total.name, self.mapping[result] = result.name, total
        return result in self.mapping

    def loop(self, op: Loop) -> None:
        builder, slots = self.builder, op.slots()
        chosen = [slot for slot in slots if slot.param in self.lengths]
        starts = [self.entries(initial, self.lengths[param]) for initial, param, _, _ in chosen]
        params = [[Value(_ENTRY) for _ in start] for start in starts]
        ops, op.body.ops = op.body.ops, []
        with builder.inside(op.body):
            for (_, param, _, _), parts in zip(chosen, params, strict=True):
                self.split(param, parts)
            self.run(ops)
        keep_results(op, [param not in self.lengths for _, param, _, _ in slots])
        builder.block.ops.append(op)
        for (_, _, yielded, result), start, parts in zip(chosen, starts, params, strict=True):
            rows = zip(start, parts, self.parts[yielded], strict=True)
            result.type = replace(result.number, shape=(len(parts),))
            self.split(result, [op.carry(*row, Value(_ENTRY)) for row in rows])

    def run(self, ops: list[Op]) -> None:
        for op in ops:
            self.builder.position, self.builder.backward = op.position, op.backward
            if isinstance(op, Loop):
                self.loop(op)
                continue
            for block in op.blocks:
                inner, block.ops = block.ops, []
                with self.builder.inside(block):
                    self.run(inner)
            if not (isinstance(op, Call) and op.results and self.call(op)):
                self.builder.block.ops.append(op)


def split_short_vectors(block: Block) -> bool:
    """Returns whether there were any."""
    if not any(isinstance(op, Loop) for op in walk(block)):
        return False
    lengths = _Finder(Storage(block)).run()
    if not any(isinstance(value.op, Call) and _is_arithmetic(value.op) for value in lengths):
        return False
    splitter, ops, block.ops = _Splitter(block, lengths), block.ops, []
    splitter.run(ops)
    substitute(block, splitter.mapping)
    return True
