"""Sum a gradient in the caller's buffer, for `.into` and `.add_into`.

    d_x = np.zeros(x.shape)              buffers[...] = 0.0
    d_x[1:] += g                  ->     buffers[1:] += g
    buffers[...] = d_x

The guard keeps a buffer from overlapping any input. A buffer may have any strides, so the
accumulator must only be indexed: its `reshape` could be a copy.
"""

from __future__ import annotations

import operator

import numpy as np

from s2s.analysis.independence import ADDITIONS
from s2s.ir.nodes import Block, Call, Const, Op, Value, is_const, made_by, substitute, users_in
from s2s.runtime import helpers

_ACCESSES = (operator.getitem, operator.setitem, *ADDITIONS)


def sum_in_buffers(block: Block) -> None:
    checks = [op for op in block.ops if isinstance(op, Call) and op.fn is helpers.check_buffer]
    users = users_in(block)
    for check in checks:
        buffer = check.args[0]
        *_, write = uses = users[buffer]
        if len(uses) != 2 or write not in block.ops or not _is_whole_write(write):
            continue
        assert isinstance(write, Call)
        total = write.args[2]
        zeros = made_by(total, np.zeros)
        if zeros is None or zeros not in block.ops or total.number.dtype != buffer.number.dtype:
            continue
        allowed = _ACCESSES if write.fn is operator.setitem else ADDITIONS
        is_checked = all(block.ops.index(op) < block.ops.index(zeros) for op in checks)
        if is_checked and _is_only_indexed(total, allowed, write, users):
            block.ops.remove(write)
            write.args = (buffer, Const(...), Const(0.0))
            place = block.ops.index(zeros)
            block.ops[place : place + 1] = [write] if write.fn is operator.setitem else []
            substitute(block, {total: buffer})


def _is_whole_write(op: Op | None) -> bool:
    is_write = isinstance(op, Call) and op.fn in (operator.setitem, helpers.add_at)
    return is_write and is_const(op.args[1], ...)  # type: ignore[union-attr]


def _is_only_indexed(
    array: Value, allowed: tuple[object, ...], write: Op, users: dict[Value, list[Op | None]]
) -> bool:
    """Whether it is only the target of such calls, and no view of it is taken."""
    return all(
        op is write
        or (
            isinstance(op, Call)
            and op.fn in allowed
            and array not in op.operands()[1:]
            and all(result.number.is_scalar for result in op.results)
        )
        for op in users[array]
    )
