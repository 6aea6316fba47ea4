"""What each analysis says about a block that is built by hand."""

import operator

import numpy as np
import pytest
from blocks_by_hand import MATRIX, VECTOR, start

from s2s.analysis import hazards
from s2s.analysis.activity import Activity
from s2s.analysis.exact_zeros import Selection, Zeros
from s2s.analysis.linearity import is_linear
from s2s.analysis.storage import Aliasing, Storage, aliasing
from s2s.errors import NotStatic


def test_only_a_certain_view_has_its_parent_as_root():
    builder, a = start(MATRIX)
    row, flat = builder.call(operator.getitem, a, 0), builder.call(np.reshape, a, -1)
    new, storage = builder.call(np.sin, a), Storage(builder.block)
    assert [aliasing(v.op) for v in (new, row, flat)] == list(Aliasing)
    assert (storage.root(row), storage.root(flat)) == (a, flat)
    assert storage.alias_set(flat) is storage.alias_set(a) is not storage.alias_set(new)


def test_a_write_through_a_view_activates_its_root():
    builder, x = start(1.0)
    buffer, unused = builder.call(np.zeros, (2, 3)), builder.call(np.sin, x)
    builder.do(operator.setitem, builder.call(operator.getitem, buffer, 1), 0, x)
    total = builder.call(np.sum, buffer)
    activity = Activity(Storage(builder.block), [x], [total])
    assert activity.is_active(buffer)
    assert unused in activity.varied and not activity.is_active(unused)


def test_a_read_after_a_write_through_a_possible_copy_is_a_hazard():
    builder, x = start(1.0)
    a = builder.call(np.zeros, (2, 3))
    builder.do(operator.setitem, builder.call(np.reshape, a, -1), 0, x)
    hazards.check(Storage(builder.block), externals_are_read=True)
    builder.call(np.sum, a)
    with pytest.raises(NotStatic, match="under another name"):
        hazards.check(Storage(builder.block), externals_are_read=True)


def test_exact_zeros_reach_only_what_a_selection_may_leave_out():
    builder, x = start(VECTOR)
    root = builder.call(np.sqrt, x)
    chosen = builder.call(np.where, builder.call(operator.gt, x, 0), root, 0.0)
    out, storage = builder.call(np.sin, chosen), Storage(builder.block)
    selection = Selection(storage, Activity(storage, [x], [out]), [out], Zeros.NONE, False)
    assert (selection.at(root.op), selection.at(out.op)) == (Zeros.ANY, Zeros.NONE)


def test_a_product_is_linear_in_one_factor_at_a_time():
    builder, a, b = start(VECTOR, VECTOR)
    builder.call(operator.mul, a, b)
    assert is_linear(builder.block, [a]) and not is_linear(builder.block, [a, b])
