"""No step of a reverse sweep handles a whole array to touch one entry."""

import numpy as np
import pytest
from checking import check

import s2s


def two_buffers_swap(x):
    a, b = x.copy(), 2 * x
    for i in range(len(x) - 1):
        a[i] = b[i] * b[i + 1]
        a, b = b, a
    return a.sum() + b[0]


def rebound_in_a_rare_branch(x):
    y, total = x, 0.0
    for i in range(len(x)):
        total += y[i] ** 2
        if i == 3:
            y = np.sin(y)
        total += np.cos(y[i - 1])
    return total + y.sum()


def one_of_two(x):
    y, total = np.sin(x), 0.0
    for i in range(len(x)):
        z = x if i % 2 else y
        total += z[i] * z[i - 1]
    return total


def whole_arrays_made(derivative, x):
    """How often generated code calls a function that makes or adds a whole array."""
    text = derivative.source(x).replace(".copy()", " * counted()")
    text = text.replace("np.zeros(", "counted() * np.zeros(")
    calls = []
    scope = vars(s2s.runtime.helpers) | vars(s2s.runtime.scalars)
    scope["counted"] = lambda: calls.append(1) or 1.0
    exec(text, scope)
    scope[derivative.__name__](x)
    return len(calls)


@pytest.mark.parametrize("f", [two_buffers_swap, rebound_in_a_rare_branch, one_of_two])
def test_the_number_of_whole_arrays_does_not_grow(f):
    check(f, np.linspace(0.5, 1.0, 6), static=True)
    few, many = (whole_arrays_made(s2s.grad(f), np.full(n, 0.5)) for n in (10, 100))
    assert few == many
