"""A switch that lies right where two solves meet."""

import numpy as np
import pytest
from callbacks import Counted
from numpy.testing import assert_allclose
from scipy import integrate

import s2s

TIGHT = {"rtol": 1e-10, "atol": 1e-12}
POINT = np.array([1.0, 1.0, 0.7])
PLACES = {
    "both vary": lambda p: (p[0], p[1]),
    "the switch varies": lambda p: (1.0, p[1]),
    "the joint varies": lambda p: (p[0], 1.0),
    "they move as one": lambda p: (p[0], p[0]),
}
both_modes = pytest.mark.parametrize("derivative", [s2s.grad, s2s.jacfwd])


def ivp(f, span, y):
    return integrate.solve_ivp(f, span, y, **TIGHT).y[:, -1]


def odeint(f, span, y):
    return integrate.odeint(f, y, span, tfirst=True, **TIGHT)[-1]


def dosed(places, solve=ivp, wrap=lambda f: f):
    def final(p):
        joint, switch = places(p)
        f = wrap(lambda t, y: 2.0 * (t < switch) - p[2] * y)
        return solve(f, (joint, 2.0), solve(f, (0.0, joint), np.array([0.3])))[0]

    def exact(p):
        switch, level = places(p)[1], 2 / p[2]
        return (level + (0.3 - level) * np.exp(-p[2] * switch)) * np.exp(-p[2] * (2 - switch))

    return final, exact


@both_modes
@pytest.mark.parametrize("solve", [ivp, odeint])
@pytest.mark.parametrize("case", PLACES)
def test_chained_solves(derivative, solve, case):
    final, exact = dosed(PLACES[case], solve)
    assert_allclose(derivative(final)(POINT), s2s.grad(exact)(POINT), atol=1e-7)


def test_second_derivatives():
    final, exact = dosed(PLACES["both vary"])
    assert_allclose(s2s.hessian(final)(POINT), s2s.hessian(exact)(POINT), atol=1e-6)


@pytest.mark.parametrize("case", PLACES)
def test_a_callback_that_is_not_compiled_must_switch_with_the_joint(case):
    final, exact = dosed(PLACES[case], wrap=Counted)
    if case == "they move as one":
        assert_allclose(s2s.grad(final)(POINT), s2s.grad(exact)(POINT), atol=1e-7)
    else:
        with pytest.raises(s2s.UnsupportedError, match="switches right at 1"):
            s2s.grad(final)(POINT)


SUMS = {
    "in order": lambda area, joint: area(0, joint) + area(joint, 2),
    "the upper part first": lambda area, joint: area(joint, 2) + area(0, joint),
    "both from the joint": lambda area, joint: area(joint, 2) - area(joint, 0),
    "by points": lambda area, joint: area(0, 2, points=[joint]),
}


@both_modes
@pytest.mark.parametrize("way", SUMS)
@pytest.mark.parametrize("case", PLACES)
def test_integrals(derivative, way, case):
    def total(p):
        joint, switch = PLACES[case](p)

        def area(*limits, **options):
            return integrate.quad(lambda x: 2 * x if x < switch else -p[2], *limits, **options)[0]

        return SUMS[way](area, joint)

    def exact(p):
        switch = PLACES[case](p)[1]
        return switch**2 - p[2] * (2 - switch)

    assert_allclose(derivative(total)(POINT), s2s.grad(exact)(POINT), atol=1e-7)


@both_modes
def test_an_event_at_the_level_of_another_input(derivative):
    def final(p):
        def f(t, y):
            return np.array([1.0 if y[0] < p[1] else 3.0])

        def reached(t, y):
            return y[0] - p[0]

        reached.terminal = True
        first = integrate.solve_ivp(lambda t, y: np.ones(1), (0, 2), [p[2]], events=reached)
        return ivp(f, (first.t[-1], 2.0), first.y[:, -1])[0]

    assert_allclose(derivative(final)(POINT), [0, -2, 3], atol=1e-7)


def test_solves_that_end_at_the_joint():
    def mismatch(joint, switch):
        def f(t, y):
            return 2.0 * (t < switch) - y

        return ivp(f, (0.0, joint), [0.0])[0] - ivp(f, (2.0, joint), [0.0])[0]

    assert_allclose(s2s.grad(lambda t: mismatch(t, t))(1.0), 2 / np.e, rtol=1e-6)
    with pytest.raises(s2s.UnsupportedError, match="switches right at 1"):
        s2s.grad(mismatch, 1)(1.0, 1.0)


def test_an_integrand_that_guards_its_own_span():
    def total(joint):
        def above(x):
            assert x >= joint
            return x * joint

        return integrate.quad(np.cos, 0, joint)[0] + integrate.quad(above, joint, 2)[0]

    assert_allclose(s2s.grad(total)(1.0), np.cos(1) + 0.5)


def test_several_tests_must_all_move_with_the_joint():
    def total(joint, other):
        def f(x):
            return 1.0 * (x < joint) + 2.0 * (x < other)

        return integrate.quad(f, 0, joint)[0] + integrate.quad(f, joint, 2)[0]

    assert_allclose(s2s.grad(lambda t: total(t, 1.0 * t))(1.0), 3.0)
    with pytest.raises(s2s.UnsupportedError, match="switches right at 1"):
        s2s.grad(total, (0, 1))(1.0, 1.0)
