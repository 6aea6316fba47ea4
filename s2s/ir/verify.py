"""Check that SSA is well formed: single definitions that dominate their uses, matching yields."""

from __future__ import annotations

from s2s.errors import InternalError
from s2s.ir.nodes import Block, Const, If, Loop, Op, Value, flows
from s2s.ir.text import format_block
from s2s.ir.types import Number


def verify(block: Block, stage: str = "") -> None:
    """Raise `InternalError`, with the program, if the closed `block` is malformed."""
    try:
        _check_block(block, set(), set())
    except _Malformed as problem:
        where = f" after {stage}" if stage else ""
        raise InternalError(f"malformed SSA{where}: {problem}\n\n{format_block(block)}") from None


class _Malformed(Exception):
    pass


def _check_block(block: Block, visible: set[Value], seen: set[Value]) -> None:
    own: list[Value] = []

    def define(values: list[Value]) -> None:
        for value in values:
            if value in seen or isinstance(value, Const):
                raise _Malformed(f"{value} is defined twice")
            seen.add(value)
            visible.add(value)
            own.append(value)

    def use(values: list[Value]) -> None:
        for value in values:
            if value not in visible and not isinstance(value, Const):
                raise _Malformed(f"{value} is used where it is not defined")

    define(block.params)
    for op in block.ops:
        use(op.operands())
        for inner in op.blocks:
            _check_block(inner, visible, seen)
        _check_op(op)
        define(op.results)
    use(block.yields)
    visible.difference_update(own)


def _check_op(op: Op) -> None:
    if any(result.op is not op for result in op.results):
        raise _Malformed("a result does not point to its operation")
    if any(len(block.yields) != len(op.results) for block in op.blocks):
        raise _Malformed("a block's yields do not match its operation's results")
    if isinstance(op, If) and (len(op.args), len(op.blocks)) != (1, 2):
        raise _Malformed("a branch needs one condition and two blocks")
    if isinstance(op, Loop):
        if not len(op.initial) == len(op.carried) == len(op.results):
            raise _Malformed("a loop's initial values do not match its parameters")
        if not op.bounds and not op.conditional:
            raise _Malformed("a loop has neither bounds nor a condition")
    for source, target in flows(op):
        a, b = source.type, target.type
        if isinstance(a, Number) and isinstance(b, Number):
            if None not in (a.rank, b.rank) and a.rank != b.rank:
                raise _Malformed(f"{source} flows into {target}, which has another rank")
