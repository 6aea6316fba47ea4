"""Lists that a loop uses as stacks."""

import numpy as np
import pytest
from checking import check, is_static
from samples import normal

import s2s


def counted_cycles(x):
    cycles, stack, depth = [], [], 0
    for value in x:
        stack += [value]
        depth += 1
        while depth >= 4:
            a, b, c, d = stack[-4], stack[-3], stack[-2], stack[-1]
            if abs(c - b) > min(abs(b - a), abs(d - c)):
                break
            cycles.append(stack.pop(-3) - c)
            del stack[-2]
            depth -= 2
    return np.sum(np.array(cycles) ** 2) + np.sum(np.cumsum(np.array(stack)) ** 2)


def test_items_are_taken_from_below_the_top():
    assert is_static(s2s.grad(counted_cycles), normal(30))
    check(counted_cycles, normal(30))


@pytest.mark.parametrize("is_counted", [True, False])
def test_an_inner_loop_that_always_raises_does_so_only_if_it_runs(is_counted):
    def f(x, limit):
        total = 0.0
        for k in range(len(x)):
            total += x[k] ** 2
            for _ in range(limit, k if is_counted else 0):
                total += (1.0, 2.0)[2]
            while k > limit and not is_counted:
                total += (1.0, 2.0)[2]
        return total

    gradient = s2s.grad(f)
    np.testing.assert_allclose(gradient(normal(5), 9), 2 * normal(5))
    with pytest.raises(IndexError):
        gradient(normal(5), 2)
