"""Rearrange a program so that parts of it can become functions of their own."""

from __future__ import annotations

from collections.abc import Callable

from s2s.ir.nodes import Block, Call, Op, Tree, Value, uses
from s2s.ir.primitive import Primitive


def outline(callee: object, args: Tree, results: list[Value], rule: Primitive) -> Call:
    """A call that takes over the definition of `results`."""
    op = Call(fn=callee, rule=rule, args=args, unpacks=bool(results))
    for result in results:
        op.define(result)
    return op


def sink(block: Block, is_movable: Callable[[Call], bool]) -> None:
    """Move calls that read no memory down to just before their first use."""
    waiting: dict[Value, Op] = {}
    ops: list[Op] = []
    for op in block.ops:
        if isinstance(op, Call) and is_movable(op) and not op.pinned:
            waiting[op.results[0]] = op
        else:
            ops += [waiting.pop(v) for v in uses(Block(ops=[op])) if v in waiting] + [op]
    block.ops = ops
