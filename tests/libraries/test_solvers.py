"""Derivatives through SciPy's integrals, roots and optima."""

import math

import numpy as np
import pytest
from checking import check
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special
from scipy.sparse import linalg

import s2s
from s2s.libraries.scipy.solvers import freezing


def slope(f, x):
    return s2s.jvp(f, (x,), (1.0,))[1]


both_modes = pytest.mark.parametrize("derivative", [slope, lambda f, x: s2s.grad(f)(x)])
quad = integrate.quad


def quantile(p):
    def mass(x):
        return quad(lambda t: np.exp(-t * t / 2), -np.inf, x)[0] / np.sqrt(2 * np.pi)

    return optimize.brentq(lambda x: mass(x) - p, -5, 5)


def bounded(a):
    return optimize.minimize(lambda x: (x[0] - a) ** 2, [0.5], bounds=[(0, 1)]).x[0]


def fallback(a):
    found = optimize.root(lambda x: x**2 + a, [1.0])
    return found.x[0] if found.success else 3 * a


class Bond:
    def __init__(self, coupon):
        self.coupon, self.calls = coupon, 0

    def mispricing(self, rate):
        self.calls += 1
        return self.coupon / rate - 20


CHAIN, LOAD = np.array([[1.0, -1, 0], [-1, 2, -1], [0, -1, 1]]), np.array([1.0, 2, -3])


def turning_null_space(a):
    axis = np.array([1.0, a])
    return linalg.cg(np.outer(axis, axis), axis, rtol=1e-12)[0][1]


KNOWN = {
    "cg, singular": (lambda a: linalg.cg(CHAIN, a * LOAD, rtol=1e-12)[0][0], 2.0, 5 / 3),
    "cg, singular, x0": (lambda a: linalg.cg(CHAIN, LOAD, a * np.ones(3))[0][0], 2.0, 1.0),
    "cg, singular, turning": (turning_null_space, 2.0, -3 / 25),
    "bicg with M": (
        lambda a: linalg.bicg(np.diag([a, 1]), np.ones(2), M=np.eye(2))[0][0],
        2.0,
        -0.25,
    ),
    "singular end": (lambda a: quad(lambda x: 1 / np.sqrt(a - x), 0, a)[0], 4.0, 0.5),
    "singular power": (lambda a: quad(lambda x: x**a, 0, 1)[0], -0.5, -4.0),
    "reversed limits": (lambda a: quad(lambda x: a * x, a, 0)[0], 2.0, -6.0),
    "equal limits": (lambda a: quad(np.exp, 1, a)[0], 1.0, np.e),
    "kink": (lambda a: quad(lambda x: abs(x - a), 0, 1)[0], 0.3, -0.4),
    "fixed jump": (lambda a: quad(lambda x: a * (x < 0.3), 0, 1)[0], 2.0, 0.3),
    "moving jump": (lambda a: quad(lambda x: x * (x < a), 0, 1)[0], 0.3, 0.3),
    "named jump": (lambda a: quad(lambda x: x * (x < a), 0, 1, points=[a])[0], 0.3, 0.3),
    "zero integrand": (
        lambda a: quad(lambda x: a * np.sin(99 * x) ** 2, 0, np.pi)[0],
        0.0,
        np.pi / 2,
    ),
    "weight": (lambda w: quad(lambda x: 1.0, 0, 1, weight="cos", wvar=w)[0], np.pi, -1 / np.pi),
    "root of an integral": (quantile, special.ndtr(1.0), np.sqrt(2 * np.pi * np.e)),
    "integral of a root": (
        lambda a: quad(lambda x: optimize.brentq(lambda y: y * y - a * x, 0, 9), 1, 4)[0],
        1.0,
        7 / 3,
    ),
    "method": (lambda c: optimize.brentq(Bond(c).mispricing, 0.01, 1), 4.0, 0.05),
    "inside its bounds": (bounded, 0.3, 1.0),
    "failure handled": (fallback, 1.0, 3.0),
    "many roots at once": (
        lambda a: optimize.newton(lambda x: x * x - a * np.arange(1, 41), np.ones(40))[24],
        1.0,
        2.5,
    ),
}
REFUSED = {
    "own iterations": (lambda a: quad(lambda x: np.sin(a * x), 0, 1)[1], 0.3),
    "singular": (lambda a: optimize.brentq(lambda x: x**3 - a, -1, 2, maxiter=500), 0.0),
    "bound": (bounded, 2.0),
    "did not converge|singular": (lambda a: optimize.root(lambda x: x**2 + a, [1.0]).x[0], 1.0),
    "constraints": (
        lambda a: (
            optimize.minimize(
                lambda x: x @ x, [1.0, 1.0], constraints={"type": "eq", "fun": lambda x: x[0] - a}
            ).fun
        ),
        1.0,
    ),
}


@both_modes
@pytest.mark.parametrize("name", KNOWN)
def test_known_derivatives(derivative, name):
    f, x, want = KNOWN[name]
    assert_allclose(derivative(f, x), want, rtol=1e-6)


@both_modes
@pytest.mark.parametrize("reason", REFUSED)
def test_refusals_name_the_line_and_the_reason(derivative, reason):
    with pytest.raises(s2s.UnsupportedError, match=rf"(?s)test_solvers.py.*({reason})"):
        derivative(*REFUSED[reason])


def test_the_callback_has_its_side_effects_once():
    def calls(coupon):
        bond = Bond(coupon)
        return optimize.brentq(bond.mispricing, 0.01, 1), bond.calls

    assert s2s.value_and_grad(calls, has_aux=True)(4.0)[0] == calls(4.0)


def test_the_reverse_sweep_sees_the_callback_as_it_was():
    def total(a):
        weights, result = np.ones(2), 0.0
        for k in range(2):
            weights[k] = 3.0
            result += quad(lambda x: np.sin(a * x * weights).sum(), 0, k + 1)[0]
        return result

    check(total, 0.7, second=False, switches=())


class KeyedModel:
    """It holds its parameter as text too, as the key of a cache does."""

    def __init__(self, a):
        self.a, self.key, self.calls = a, f"{a:.8f}", []

    def rate(self, z):
        self.calls.append(len(self.key))
        return np.sqrt(self.a + z)

    def rate_from_text(self, z):
        return self.rate(z) * float(self.key)


@both_modes
def test_text_that_a_callback_holds_matters_only_if_it_is_read(derivative):
    found = derivative(lambda a: quad(KeyedModel(a).rate, 0, 1)[0], 0.3)
    assert_allclose(found, np.sqrt(1.3) - np.sqrt(0.3))
    with pytest.raises(s2s.UnsupportedError):
        derivative(lambda a: quad(KeyedModel(a).rate_from_text, 0, 1)[0], 0.3)


@both_modes
@pytest.mark.parametrize("hold", [lambda text: [text], lambda text: {text: 1}])
def test_a_callback_that_compiles_may_not_read_a_number_from_text(derivative, hold):
    def area(a):
        texts = hold(repr(float(a)))

        def height(t):
            for text in texts:
                t = t * float(text)
            return a * t

        return quad(height, 0, 1)[0]

    with pytest.raises(s2s.UnsupportedError):
        derivative(area, 0.3)


class Careful:
    """Its methods compile only optimistically, as a library's do."""

    def __init__(self, a):
        self.a, self.late = a, a * a

    def rate(self, t):
        try:
            count = len(t)
        except TypeError:
            count = 1
        return count * np.exp(self.a * t)

    def with_a_cold_path(self, t):
        if t > 0.5:
            return self.a * t + sorted([self.late, -1.0], key=str)[1] * (t - 0.5) ** 4
        return self.a * t

    def with_a_handler(self, t):
        try:
            return self.a * math.sqrt(t) ** 8
        except ValueError:
            return self.late * t**4


@both_modes
def test_an_optimistic_callback_is_not_copied_for_each_point(derivative, monkeypatch):
    copies = []
    monkeypatch.setattr(freezing._Thawer, "release", lambda self: copies.append(self))
    found = derivative(lambda a: quad(Careful(a).rate, 0, 1)[0], 1.0)
    assert_allclose(found, 1.0)
    assert len(copies) < 10


@both_modes
def test_a_callback_is_followed_where_its_optimistic_code_raises(derivative):
    found = derivative(lambda a: quad(Careful(a).with_a_cold_path, 0, 1)[0], 0.7)
    assert_allclose(found, 0.5 + 1.4 * 0.5**5 / 5)
    found = derivative(lambda a: quad(Careful(a).with_a_handler, -1, 1)[0], 0.7)
    assert_allclose(found, (1 + 1.4) / 5)


class Scaled(np.ndarray):
    def __array_finalize__(self, source):
        self.scale = getattr(source, "scale", 1.0)


def scaled(entries, scale):
    found = np.asarray(entries).view(Scaled)
    found.scale = scale
    return found


def records(a):
    found = np.zeros(2, [("rate", float), ("count", int)])
    found["rate"], found["count"] = a * a, 1
    return found


HOLDERS = {
    "subclass": (lambda a: scaled([a, 1.0], a), lambda x: np.asarray(x)[0] * x.scale),
    "subclass, no axis": (lambda a: scaled(a, a), lambda x: np.asarray(x)[()] * x.scale),
    "masked": (lambda a: np.ma.array([a * a, a], mask=[0, 1]), lambda x: x.sum()),
    "records": (records, lambda x: x["rate"][0] * x["count"][1]),
    "objects": (lambda a: np.array([Careful(a)]), lambda x: x[0].late),
    "keys": (lambda a: {float(a * a): 1}, sum),
    "frozenset": (lambda a: frozenset([float(a * a)]), max),
}


@both_modes
@pytest.mark.parametrize("name", HOLDERS)
def test_a_callback_may_hold_its_parameter_in(derivative, name):
    hold, read = HOLDERS[name]

    def area(a):
        held = hold(a)
        return quad(lambda t: read(held) * t, 0, 1)[0]

    assert_allclose(derivative(area, 0.7), 0.7)
