"""Loops that take another form in a kernel: recurrences, formulas with vector code, and masks."""

import math

import numpy as np
import pytest
from checking import check_kernels
from numpy.testing import assert_allclose

import s2s

pytest.importorskip("llvmlite")


def filtered(x, a):
    y = np.zeros(len(x))
    for t in range(1, len(x)):
        y[t] = a * np.tanh(y[t - 1]) + x[t]
    return y


def from_the_end(x, a):
    for t in range(len(x) - 3, -1, -2):
        x[t] = x[t] - a * x[t + 2] * x[t + 1]
    return x


def round_the_start(x, a):
    y = x * 1.0
    for t in range(len(y)):
        y[t] = y[t - 1]
    return y * a


def along_rows(x, a):
    u = np.outer(x, x[:3])
    for i in range(len(u)):
        for j in range(i, 2):
            u[i, j + 1] = a * u[i, j] * u[i - 1, j]
    return u


def with_a_second_write(x, a):
    y, other = (z := x * 1.0), z[::-1]
    for t in range(1, len(y)):
        y[t] = a * y[t - 1] + 1.0
        other[t] *= 0.5
    return y


def on_some_passes(x, a):
    y = x * 1.0
    for t in range(1, len(y)):
        last = y[t - 1]
        if t % 3:
            y[t] = a * last
    return y


def in_single_precision(x, a):
    y = np.ones(len(x), np.float32)
    for t in range(1, len(y)):
        y[t] = y[t - 1] * 1.1
    return y * x * a


CARRIED = [filtered, from_the_end, round_the_start, along_rows]


@pytest.mark.parametrize("f", [*CARRIED, with_a_second_write, on_some_passes, in_single_precision])
def test_a_recurrence_is_carried_only_where_memory_would_give_the_same(f, rng):
    check_kernels(f, x := rng.normal(size=9), 0.7)
    source = s2s.tangent(f, 1, backend="numba").source(x, 0.7, tangent=1.0)
    assert ("previous_" in source) == (f in CARRIED)


def test_a_recurrence_of_no_passes_reads_nothing():
    def f(x, y):
        for t in range(5, len(y)):
            y[t] = x * y[t - 1]
        return np.sum(y) * x

    assert s2s.grad(f, backend="numba")(2.0, np.ones(3)) == 3.0


def likelihood(scales, data):
    total = 0.0
    for t in range(len(data)):
        total += math.log(scales[t]) + data[t] ** 2 / scales[t]
    return total


def test_a_formula_with_a_logarithm_gets_vector_code_and_raises_as_python_does(rng):
    scales, data = rng.uniform(1, 2, 200), rng.normal(size=200)
    gradient = s2s.value_and_grad(likelihood, backend="numba")
    value, slopes = gradient(scales, data)
    assert_allclose(value, likelihood(scales, data))
    assert_allclose(slopes, 1 / scales - data**2 / scales**2)
    assert "vector_log(" in gradient.source(scales, data)
    assert not gradient.explain(scales, data).fallbacks
    with pytest.raises(IndexError):
        gradient(scales[:150], data)
    with pytest.raises(ValueError, match="domain|positive"):
        gradient(-scales, data)


def group_means(x, labels):
    total = 0.0
    for k in range(labels.max() + 1):
        total += k * x[labels == k].mean()
    return total


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("groups", [2, 300])
def test_a_long_mask_goes_on_the_tape_as_positions(backend, groups, rng):
    x, labels = rng.normal(size=(3000, 2)), rng.permutation(np.arange(3000) % groups)
    gradient = s2s.grad(group_means, backend=backend)
    assert np.allclose(gradient(x, labels), labels[:, None] / (x.size / groups))
    assert "flatnonzero" in gradient.source(x, labels)
    with pytest.raises(IndexError, match="boolean index"):
        s2s.value_and_grad(group_means, backend=backend)(x, labels[:-1])
