"""Strip-mine a loop, so that reverse mode can keep one state for a chunk of iterations.

    for k in range(a, b):           for first in range(a, b, size):
        body                  ->        for k in range(first, min(first + size, b)):
                                            body

The outer loop is then checkpointed, and the inner one has an ordinary tape. Without the inner
tape every iteration would be run once more, just before its adjoint.
"""

from __future__ import annotations

import operator

from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Const, If, Loop, Value
from s2s.ir.types import integer
from s2s.rules import primitive_of


def can_chunk(loop: Loop) -> bool:
    """Whether the loop counts upwards by a known step, as a `while` loop does."""
    step = loop.bounds[2] if loop.bounds else Const(1)
    return not loop.descending and isinstance(step, Const) and step.value > 0


def chunk(loop: Loop, size: int) -> None:
    """Make each iteration of `loop` run `size` of the present ones."""
    first, inner = Value(integer(), "first"), Loop(args=((), []), blocks=[loop.body])
    outer = Block([first, *(param.twin() for param in loop.carried)])
    builder = Builder(outer, primitive_of)
    builder.position = inner.position = loop.position
    if loop.bounds:
        start, stop, step = loop.bounds
        assert isinstance(step, Const)
        stride = Const(size * step.value)
        end = builder.call(operator.add, first, stride)
        is_whole = builder.call(operator.lt, end, stop)
        builder.add(least := If(args=(is_whole,), blocks=[Block(yields=[v]) for v in (end, stop)]))
        bounds = first, least.define(Value(integer(), "end")), step
        loop.args = (start, stop, stride), loop.initial
    else:  # a `while` loop does not read its counter
        bounds = Const(0), Const(size), Const(1)
    inner.args, inner.conditional = (bounds, outer.params[1:]), loop.conditional
    outer.yields = [inner.define(result.twin()) for result in loop.results]
    builder.add(inner)
    loop.blocks = [outer]
