"""The code that each transform makes of a block that is built by hand."""

import operator

import numpy as np
import pytest
from blocks_by_hand import VECTOR, add_loop, called, start

from s2s.analysis.activity import Activity
from s2s.analysis.exact_zeros import Zeros
from s2s.analysis.storage import Storage
from s2s.ir import markers
from s2s.ir.nodes import Const, Loop, Value
from s2s.ir.types import integer
from s2s.ir.verify import verify
from s2s.transforms.adjoint import Adjoint
from s2s.transforms.batch import Batch
from s2s.transforms.tangent import Tangent


def reverse_of(block, x, out):
    storage = Storage(block)
    adjoint = Adjoint(storage, Activity(storage, [x], [out]), [out], Zeros.NONE)
    return adjoint.run([(out, Value(out.type))], [x])


def test_a_tangent_follows_its_value():
    builder, x, d_x, data = start(1.0, 1.0, 1.0)
    out, inactive = builder.call(np.sin, x), builder.call(np.exp, data)
    storage = Storage(builder.block)
    tangent = Tangent(storage, Activity(storage, [x], [out, inactive]), {x: d_x})
    tangent.run()
    verify(builder.block)
    assert called(builder.block) == [np.sin, np.cos, operator.mul, np.exp]
    assert tangent.of(inactive) is None


@pytest.mark.parametrize("is_overwritten", [False, True])
def test_an_operand_is_copied_only_if_it_is_overwritten(is_overwritten):
    builder, x, data = start(VECTOR, VECTOR)
    out = builder.call(operator.mul, x, data)
    if is_overwritten:
        builder.do(operator.setitem, data, 0, 0.0)
    reverse_of(builder.block, x, out)
    assert (markers.OWN in called(builder.block)) == is_overwritten


def test_a_loop_is_reversed_with_a_tape():
    builder, x = start(1.0)
    out = add_loop(builder, Const(3), lambda t: builder.call(np.sin, builder.call(np.add, t, x)))
    reverse = reverse_of(builder.block, x, out)
    assert [op.descending for op in reverse.ops if isinstance(op, Loop)] == [True]
    assert called(builder.block).count(list.append) == called(reverse).count(list.pop) == 1


def test_a_batch_moves_the_axis_of_a_sum():
    builder, d_x = start(VECTOR)
    total, many = builder.call(np.sum, d_x, axis=0), start(np.ones((5, 3)))[1]
    (batched,) = Batch(builder.block, {d_x: many}, Value(integer(5))).run([total])
    assert batched.number.shape == (5,) and batched.op.kwargs["axis"].value == 1
