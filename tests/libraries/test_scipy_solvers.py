"""SciPy's solvers take derivatives as they are."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

optimize = pytest.importorskip("scipy.optimize")
integrate = pytest.importorskip("scipy.integrate")
START = np.array([-1.2, 1.0, 0.8])
TIMES = np.linspace(0, 4, 30)
OBSERVED = 2.5 * np.exp(-1.3 * TIMES) + 0.5


def rosenbrock(x, steepness):
    return np.sum(steepness * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def decay(t, height, rate, floor):
    return height * np.exp(-rate * t) + floor


@pytest.mark.parametrize(
    ("method", "second"),
    [
        ("BFGS", None),
        ("L-BFGS-B", None),
        ("SLSQP", None),
        ("trust-exact", "hess"),
        ("trust-constr", "hess"),
        ("trust-ncg", "hessp"),
        ("Newton-CG", "hessp"),
    ],
)
def test_minimize(method, second):
    given = {"hess": s2s.hessian(rosenbrock), "hessp": s2s.hvp(rosenbrock)}
    found = optimize.minimize(
        s2s.value_and_grad(rosenbrock),
        START,
        args=(100.0,),
        method=method,
        jac=True,
        tol=1e-10,
        **{name: f for name, f in given.items() if name == second},
    )
    assert_allclose(found.x, 1, atol=1e-4)


def test_constraints():
    def circle(x):
        return x @ x - 2

    def weighted(x, multipliers):
        return multipliers[0] * circle(x)

    constraint = optimize.NonlinearConstraint(circle, 0, 0, s2s.grad(circle), s2s.hessian(weighted))
    found = optimize.minimize(
        np.sum,
        [-0.5, -2.0],
        method="trust-constr",
        jac=s2s.grad(np.sum),
        hess=s2s.hessian(np.sum),
        constraints=constraint,
    )
    assert_allclose(found.x, -1, atol=1e-6)


def test_nested_parameters():
    def loss(p):
        return np.sum((decay(TIMES, p["height"], *p["shape"]) - OBSERVED) ** 2)

    start, unflatten = s2s.flatten({"height": 1.0, "shape": np.ones(2)})
    found = optimize.minimize(s2s.value_and_grad(lambda v: loss(unflatten(v))), start, jac=True)
    assert_allclose(unflatten(found.x)["shape"], [1.3, 0.5], rtol=1e-4)


@pytest.mark.parametrize("method", ["trf", "lm"])
def test_least_squares(method):
    def residuals(p, t, *, observed):
        return decay(t, *p) - observed

    found = optimize.least_squares(
        residuals,
        np.ones(3),
        s2s.jacobian(residuals),
        method=method,
        args=(TIMES,),
        kwargs={"observed": OBSERVED},
    )
    assert_allclose(found.x, [2.5, 1.3, 0.5])


@pytest.mark.parametrize("options", [{}, {"bounds": (0, 9)}, {"sigma": 1 + TIMES}])
def test_curve_fit(options):
    jacobian = s2s.curve_jacobian(decay)
    found, _ = optimize.curve_fit(decay, TIMES, OBSERVED, jac=jacobian, **options)
    assert_allclose(found, [2.5, 1.3, 0.5], rtol=1e-6)
    assert_allclose(jacobian(TIMES, 1, 0, 0), np.c_[TIMES**0, -TIMES, TIMES**0])


def test_root():
    def equations(x, target):
        return [x[0] + 0.5 * (x[0] - x[1]) ** 3 - target, 0.5 * (x[1] - x[0]) ** 3 + x[1]]

    found = optimize.root(equations, [0, 0], args=(1.0,), jac=s2s.jacobian(equations))
    assert found.success and found.njev
    assert_allclose(equations(found.x, 1.0), 0, atol=1e-9)


def test_scalar_root():
    def cubic(x):
        return x**3 - 2

    slope = s2s.grad(cubic)
    assert_allclose(optimize.newton(cubic, 1, slope, fprime2=s2s.grad(slope)), 2 ** (1 / 3))


@pytest.mark.parametrize("method", ["Radau", "BDF", "LSODA"])
def test_solve_ivp(method):
    def stiff(t, y, rate):
        return [-rate * (y[0] - np.cos(t)), y[0] - y[1]]

    def solve(jac):
        return integrate.solve_ivp(stiff, (0, 2), [0.0, 1.0], method, jac=jac, args=(1e4,))

    found = solve(s2s.jacobian(stiff, 1))
    assert found.success and found.njev
    assert_allclose(found.y, solve(lambda t, y, rate: np.array([[-rate, 0], [1, -1]])).y)
