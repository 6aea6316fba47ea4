"""Loop-invariant code motion: move what is the same in every iteration out of its loop.

`np.exp(w)` moves if the loop neither defines nor writes `w`, and nothing writes or keeps the
result. A call that can fail moves only if the loop is sure to run and no `raise` comes first.
"""

from __future__ import annotations

import operator

import numpy as np

from s2s.analysis.storage import Aliasing, Storage, aliasing, is_list
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Loop, Op, Value, assume_runs, calls, definitions, walk
from s2s.ir.routines import is_pullback
from s2s.ir.types import Number, is_integer, is_mutable

_SAFE_ON_SCALARS = (operator.add, operator.sub, operator.mul, operator.neg)


def _cannot_fail(op: Call) -> bool:
    if op.fn in _SAFE_ON_SCALARS:
        return all(isinstance(v.type, Number) and v.type.is_scalar for v in op.operands())
    return op.fn in (np.shape, np.size) or (op.fn is np.transpose and len(op.operands()) == 1)


def _is_invariant(storage: Storage, op: Call, loop: Loop, inside: set[Value]) -> bool:
    rule, operands = op.rule, op.operands()
    if rule.writes or rule.effect or op.pinned or not inside.isdisjoint(operands):
        return False
    if any(map(is_list, [*operands, *op.results])) or op.fn is markers.OWN:
        return False
    if op.fn in (operator.add, operator.sub) and is_integer(op.results[0].type):
        return False  # `i + 1` reads best where it stands, and costs next to nothing
    alias_sets = [storage.alias_set(v) for v in op.results if is_mutable(v.type)]
    is_view = aliasing(op) is Aliasing.VIEW
    if any(aliases.writes or (aliases.escapes and not is_view) for aliases in alias_sets):
        return False
    read = [] if rule.measures else filter(storage.is_written, operands)
    return not any(storage.contains(loop, w) for v in read for w in storage.alias_set(v).writes)


def _hoisted(storage: Storage, loop: Loop) -> list[Call]:
    kept: list[Op] = []
    inside, moved = set(definitions(loop.body)), []
    is_reached, open_errstates = True, 0
    for op in loop.body.ops:
        if (
            isinstance(op, Call)
            and not open_errstates
            and _is_invariant(storage, op, loop, inside)
            and (_cannot_fail(op) or (is_reached and assume_runs(loop)))
        ):
            moved.append(op)
            inside.difference_update(op.results)
        else:
            kept.append(op)
            fn = getattr(op, "fn", None)
            if fn is markers.ENTER or fn is markers.EXIT:
                open_errstates += 1 if fn is markers.ENTER else -1
            is_reached &= not any(call.fn is markers.RAISE for call in calls(Block(ops=[op])))
    loop.body.ops = kept
    return moved


def hoist(block: Block) -> None:
    if not any(isinstance(op, Loop) for op in walk(block)):
        return
    storage = Storage(block)

    def visit(inner: Block) -> None:
        ops: list[Op] = []
        for op in inner.ops:
            for nested in op.blocks:
                visit(nested)
            # A checkpointed loop and a pullback repeat their work on purpose.
            if isinstance(op, Loop) and op.snapshots is None and not is_pullback(op):
                ops += _hoisted(storage, op)
            ops.append(op)
        inner.ops = ops

    visit(block)
