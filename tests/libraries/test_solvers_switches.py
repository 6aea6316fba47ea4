"""Jumps, kinks and brief effects in the callbacks of solvers."""

import numpy as np
import pytest
from callbacks import Counted
from numpy.testing import assert_allclose
from scipy import integrate, optimize

import s2s

TIGHT = {"rtol": 1e-10, "atol": 1e-12}
TABLE = np.linspace(0.0, 1.0, 201)


def slope(f, x):
    return s2s.jvp(f, (x,), (1.0,))[1]


def curvature(f, x):
    return slope(lambda x: slope(f, x), x)


def adjoint(f, x):
    """The parameters that do nothing make the adjoint equation the cheaper way."""
    return s2s.grad(lambda xs: f(xs[0], xs[1:]))(np.append(x, np.zeros(60)))[0]


def solved(f, start, end, method="RK45"):
    def final(k, unused=TABLE[:1]):
        def rhs(t, y):
            return f(t, y, k) + 0 * unused[0]

        return integrate.solve_ivp(rhs, (0, end), [start], method, **TIGHT).y[0, -1]

    return final


def pulse(amplitude, unused=TABLE[:1]):
    def rhs(y, t):
        return amplitude * np.exp(-((t - 537.0) ** 2)) + 0 * unused[0]

    return integrate.odeint(rhs, [1.0], [0.0, 1000.0])[-1, 0]


def saturating(limit):
    path = integrate.odeint(lambda y, t: -np.minimum(y, limit), [2.0], [0.0, 3.0], **TIGHT)
    return path[-1, 0]


ODES = {
    "small jump": (solved(lambda t, y, k: 1e4 * np.cos(t) + (t < k), 0.0, 2), 0.9, 1.0),
    "backwards": (solved(lambda t, y, k: -y + (t < k), 1.0, -2, "LSODA"), -0.9, -np.exp(1.1)),
    "by the state": (solved(lambda t, y, k: k if y[0] < 1 else 0.5, 0.0, 2), 2.0, 0.125),
    "runs dry": (solved(lambda t, y, k: -k * (y > 0), 1.0, 2), 0.9, 0.0),
    "table": (solved(lambda t, y, k: 1e4 + TABLE[int(100 * (t + k))], 0.0, 0.3), 0.3033, 0.15),
    "brief, of size 0": (solved(lambda t, y, k: k * (5 < t < 5.001), 1.0, 9), 0.0, 0.001),
    "smooth pulse of size 0": (pulse, 0.0, np.sqrt(np.pi)),
    "cancels": (solved(lambda t, y, k: -(k * 9.8 * np.sin(y)) / (k * 3), 1.0, 2), 0.7, 0.0),
    "faint": (solved(lambda t, y, k: 1e-15 * k * np.cos(t), 1.0, 30), 1.0, 1e-15 * np.sin(30)),
}


@pytest.mark.parametrize("derivative", [slope, adjoint])
@pytest.mark.parametrize("name", ODES)
def test_odes(derivative, name):
    f, x, want = ODES[name]
    assert_allclose(derivative(f, x), want, rtol=1e-5, atol=1e-7 * (want == 0))


def test_the_second_derivative_at_a_kink_that_moves():
    want = s2s.hessian(lambda k: k * np.exp((2 - k) / k - 3))(0.8)
    assert_allclose(s2s.hessian(saturating)(0.8), want, rtol=1e-6)


def test_the_second_derivative_at_a_jump_that_moves():
    f = solved(lambda t, y, k: -y + (t < k * k), 0.0, 2)
    assert_allclose(curvature(f, 0.9), (2 + 4 * 0.81) * np.exp(0.81 - 2), rtol=1e-6)


def quad(f, low, high, **options):
    return lambda a: integrate.quad(f, low, high, (a,), **options)[0]


def weak_kink(a):
    found = optimize.minimize(
        lambda t: 1e-3 * abs(t[0] - a) + (t[0] - 0.5) ** 2, [0.2], method="Nelder-Mead"
    )
    return found.x[0]


def tail(a):
    return integrate.quad_vec(lambda x: np.exp(-a * x), 0, np.inf, points=[1.0, 2.0])[0]


def small_jump(a):
    return optimize.brentq(lambda x: x - 0.5 + 1e-7 * np.sign(x - a), 0, 1.3)


OTHERS = {
    "step": (quad(lambda x, a: x * (x < a), 1, 0), 0.3, -0.3),
    "step at a fixed point": (quad(lambda x, a: x * (x < a), 0, 1, points=[0.3]), 0.3, 0.3),
    "step in the tail": (quad(lambda x, a: np.exp(-x) * (x < a), 0, np.inf), 30.0, np.exp(-30)),
    "points and no end": (tail, 2.0, -0.25),
    "root at a jump": (small_jump, 0.5, 1.0),
    "minimum at a kink": (weak_kink, 0.5, 1.0),
}


@pytest.mark.parametrize("derivative", [slope, lambda f, x: s2s.grad(f)(x)])
@pytest.mark.parametrize("name", OTHERS)
def test_integrals_roots_and_minima(derivative, name):
    f, x, want = OTHERS[name]
    assert_allclose(derivative(f, x), want, rtol=1e-6)


def test_the_second_derivative_of_an_integral_with_a_kink():
    assert_allclose(curvature(quad(lambda x, a: abs(x - a), 0, 1), 0.3), 2.0)


def test_a_complex_integral_from_right_to_left():
    def f(k):
        return integrate.quad(lambda t: 1j * k * t, 1.0, 0.0, complex_func=True)[0].imag

    assert_allclose(slope(f, 2.0), f(1.0))


def friction(k):
    return integrate.solve_ivp(lambda t, y: -k * np.sign(y), (0, 1.0002), [1.0]).y[0, -1]


REFUSED = {
    "pushes the state back": (friction, 1.0),
    "several tests": (solved(lambda t, y, k: 1.0 * (t < k) + (t < 1), 0.0, 2), 1.0),
    "cannot follow": (solved(Counted(lambda t, y, k: 1e4 + (t < k)), 0.0, 2), 0.9),
    "integrand jumps": (quad(Counted(lambda x, a: np.exp(-x) * (x < a)), 0, np.inf), 20.0),
    "a kink or a jump": (
        lambda a: optimize.brentq(Counted(lambda x: x - 0.5 + 1e-4 * np.sign(x - a)), 0, 1.3),
        0.5,
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_refusals(reason):
    with pytest.raises(s2s.UnsupportedError, match=reason):
        slope(*REFUSED[reason])


@pytest.mark.parametrize("count", [3, 40])
def test_a_vector_of_integrals_of_very_different_sizes(count):
    rates = np.linspace(1.0, 200.0, count)

    def decays(a):
        def integrand(x):
            return np.exp(-a * rates * x) + (np.sin(a * x) ** 2 + np.cos(a * x) ** 2 - 1)

        return integrate.quad_vec(integrand, 1.0, 2.0)[0]

    slopes = s2s.tangent(decays)(1.0, tangent=1.0)[1]
    wanted = (2 + 1 / rates) * np.exp(-2 * rates) - (1 + 1 / rates) * np.exp(-rates)
    assert_allclose(slopes, wanted, atol=1e-13)
