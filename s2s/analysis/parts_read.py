"""Find the parts of an array that a program reads, where it does nothing but index it."""

from __future__ import annotations

import operator

from s2s.analysis.storage import Storage
from s2s.ir.nodes import Call, Const, Op, Tree, Value, blocks_under, leaves, walk

Path = tuple[Tree, ...]
"""Indices that are applied in turn. None at all give the whole array."""


def picks(storage: Storage, source: Op, array: Value, outputs: list[Value]) -> tuple[Path, ...]:
    """The index paths by which `source`'s result `array` is read: `[0][1]` for `a[0][1] * 2`."""
    block = storage.block
    escaping = {*outputs, *(value for inner in blocks_under(block) for value in inner.yields)}
    outermost = set(block.ops)

    def is_followed(op: Op, value: Value) -> bool:
        if not isinstance(op, Call) or op.fn is not operator.getitem or op.args[0] is not value:
            return False
        varying = [part for part in leaves(op.args[1]) if not isinstance(part, Const)]
        # The adjoint of `source` reads the index, so it must be in scope there, and unchanged.
        is_kept = {source, op} <= outermost and not any(map(storage.is_written, varying))
        return is_kept or not varying

    def paths(value: Value) -> list[Path]:
        readers = [op for op in walk(block) if any(value is own for own in op.operands())]
        readers = [op for op in readers if not (isinstance(op, Call) and op.rule.measures)]
        steps = [op for op in readers if isinstance(op, Call) and is_followed(op, value)]
        if value in escaping or len(steps) < len(readers):
            return [()]
        return [(op.args[1], *rest) for op in steps for rest in paths(op.results[0])]

    return tuple(paths(array))
