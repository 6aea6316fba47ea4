"""A value that is an int on one path and a float on another keeps all its digits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

LARGE = 2**55


def remainder(v):
    return (v * 1103515245 + 12345) % 1000003


def difference(v):
    return (v + 1) - v


def truncated(v):
    return int(v) % 7


def comparison(v):
    return 1.0 * (v == LARGE + 3)


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("weight", [remainder, difference, truncated, comparison])
def test_a_large_int_beside_floats(weight, backend):
    def f(x, data):
        total = 0.0
        for i in range(len(x)):
            v = LARGE + i if i % 2 else data[i]
            total = total + weight(v) * x[i] * x[i] + 3.0 * x[i]
        return total

    x = data = np.linspace(1, 2, 40)
    weights = np.array([weight(LARGE + i if i % 2 else data[i]) for i in range(40)])
    assert_allclose(s2s.grad(f, backend=backend)(x, data), 2 * weights * x + 3)
