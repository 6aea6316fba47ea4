"""The SSA that the specialiser makes of a small function, and what it asks the guard to check."""

import operator

import numpy as np
from blocks_by_hand import VECTOR, called, start
from checking import is_static

import s2s
from s2s.ir.nodes import If, Loop, walk
from s2s.ir.types import Symbol, assume_length, assume_not_one
from s2s.ir.verify import verify
from s2s.specialize.compilation import expand_rule


def specialised(function, *examples):
    builder, *params = start(*examples)
    builder.block.yields = [expand_rule(builder, function, tuple(params), {})]
    verify(builder.block)
    return builder.block


def test_calls_containers_and_constant_tests_leave_no_trace():
    def f(x):
        steps = {"first": lambda v: np.sin(v)}
        return steps["first"](x) if len(steps) == 1 else np.cos(x)

    assert called(specialised(f, VECTOR)) == [np.sin]


def test_a_test_of_a_number_stays_a_branch():
    def f(x):
        return np.sin(x) if x > 0 else np.cos(x)

    (branch,) = [op for op in walk(specialised(f, 1.0)) if isinstance(op, If)]
    assert [called(arm) for arm in branch.blocks] == [[np.sin], [np.cos]]


def test_a_while_loop_stays_a_loop():
    def f(x):
        while x < 100.0:
            x = x * x
        return x

    (loop,) = [op for op in walk(specialised(f, 2.0)) if isinstance(op, Loop)]
    assert loop.conditional and called(loop.body).count(operator.mul) == 1


def test_only_what_the_example_shows_is_assumed_of_a_length():
    seen, unseen = Symbol(formula="len(x)", example=3), Symbol()
    assert not assume_not_one(unseen) and not unseen.is_assumed_above_one
    assert assume_not_one(seen) and seen.is_assumed_above_one
    assert not assume_length(seen, 2) and not seen.is_pinned
    assert assume_length(seen, 3) and seen.is_pinned


def test_a_function_of_numpy_without_a_rule_is_inlined():
    gradient = s2s.grad(lambda x: np.sum(np.abs(np.emath.sqrt(x) + 1) ** 2))
    assert is_static(gradient, np.array([4.0, 9.0]))
    np.testing.assert_allclose(gradient(np.array([4.0, 9.0])), [3 / 2, 4 / 3])
    np.testing.assert_allclose(gradient(np.array([-4.0, 9.0])), [-1, 4 / 3])
