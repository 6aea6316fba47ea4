"""Build small SSA blocks, for tests that look at what one pass does."""

import numpy as np

from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Const, Loop, Value, calls
from s2s.ir.types import FLOAT, integer, type_of_constant
from s2s.rules import primitive_of


def start(*examples):
    """A builder, and the parameters of its block, which have the types of `examples`."""
    params = [Value(type_of_constant(example)) for example in examples]
    return Builder(Block(params), primitive_of), *params


def add_loop(builder, count, step):
    """Add `for _ in range(count): total = step(total)`, from 0.0, and return the total."""
    loop = Loop(args=((Const(0), count, Const(1)), []), blocks=[Block([Value(integer())])])
    total = Value(FLOAT)
    with builder.inside(loop.body):
        again = step(total)
    builder.add(loop)
    return loop.carry(Const(0.0), total, again, Value(again.type))


def called(block):
    return [op.fn for op in calls(block)]


VECTOR, MATRIX = np.ones(3), np.ones((2, 3))
