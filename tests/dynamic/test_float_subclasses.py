"""Instances of subclasses of `float` that are made from varying values."""

import cmath
import copy
import math

import numpy as np
import pytest
from checking import check
from numpy.testing import assert_allclose

import s2s

X = np.array([0.7, 1.9])


class Bare(float):
    pass


class Degrees(float):
    scale = 0.25

    def __new__(cls, value, name="latitude"):
        self = super().__new__(cls, value)
        self.name, self.half = name, value / 2
        return self

    def __add__(self, other):
        return Degrees(float.__add__(self, other) * 2.0)

    def __rmul__(self, other):
        return super().__rmul__(other) + 3.0 * super().real

    def __pow__(self, other):
        return 7.0 * self.real

    @property
    def radians(self):
        return math.radians(self)


class Tagged(float):
    def __init__(self, value):
        self.tag = "length"


class TwoFaced(float):
    def __float__(self):
        return 5.0 * self.real


def arithmetic(x):
    a, b = Bare(x[0]), Bare(x[1])
    a += 1
    return a * b - b / 3 + 2**b + (-b) ** 2 + abs(b) % 0.7 + sum([b, b]) + max(b, Bare(0.1))


def functions(x):
    a, b = Bare(x[0]), Bare(x[1])
    return math.sin(a) + np.exp(b) + math.hypot(a, b) + math.fsum([a, b]) + divmod(b, a)[1]


def arrays(x):
    a, out = Bare(x[0]), np.zeros(2)
    out[0] = a
    return np.array([a, Bare(x[1])]) * out + x * a + np.sum([a, a]) + np.full(2, a)


def own_methods(x):
    d = Degrees(x[0])
    return (
        (d + x[1]) * d.scale
        + 2.0 * d
        + d.radians
        + d.half * len(d.name)
        + d.real
        + d.imag
        + math.pow(d, 2)
    )


def own_conversion(x):
    t, c = Tagged(x[0]), TwoFaced(0.3)
    return float(t) * Bare(t) + x * (float(c) + math.cos(c) + cmath.sin(c).real) + x * c + c * x[1]


def in_a_loop(x):
    total, d = 0.0, Degrees(x[0])
    for k in range(20):
        total += d.real * k + d * x[1] + d.half
    return total


def shortcut(x):
    angle = Bare(x[0] - 0.7)
    return (math.sin(angle) if angle else 0.0) + (0.0 if angle == 0 else 2 * angle) + x[1]


@pytest.mark.parametrize(
    "f", [arithmetic, functions, arrays, own_methods, own_conversion, in_a_loop]
)
def test_the_derivative_passes_through(f):
    check(f, X, static=False)


def test_a_shortcut_at_zero_is_a_tie():
    assert_allclose(s2s.grad(shortcut)(X), [3.0, 1.0])


def test_it_may_be_the_result():
    value, gradient = s2s.value_and_grad(lambda x: Degrees(x[0] * x[1]))(X)
    assert type(value) is Degrees
    assert_allclose(gradient, X[::-1])


@pytest.mark.parametrize("route", [copy.copy, lambda b: float.fromhex(b.hex()), complex, TwoFaced])
def test_other_routes_are_right_or_refused(route):
    try:
        assert_allclose(s2s.grad(lambda x: (route(Bare(x[0])) * x[1]).real)(X), X[::-1])
    except s2s.UnsupportedError as error:
        assert "no derivative is known" in str(error)
