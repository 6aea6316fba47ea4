"""Derivatives through `scipy.integrate.ode`."""

import numpy as np
import pytest
from checking import check
from numpy.testing import assert_allclose
from scipy.integrate import complex_ode, ode

import s2s

TIGHT = {"rtol": 1e-11, "atol": 1e-13}


def slope(f, x):
    return s2s.jvp(f, (x,), (1.0,))[1]


both_modes = pytest.mark.parametrize("derivative", [slope, lambda f, x: s2s.grad(f)(x)])


def verify(f, *args):
    check(f, *args, second=False, rtol=1e-5, switches=())


def decay(t, y, k):
    return -k * y


def started(name, k, y=1.0):
    return ode(decay).set_integrator(name, **TIGHT).set_initial_value(y).set_f_params(k)


@pytest.mark.parametrize("name", ["vode", "lsoda", "dopri5"])
def test_successive_calls(name):
    def path(k, push, start, step):
        solver = ode(lambda t, y, k: [y[1], push * np.cos(t) - k * np.sin(y[0])])
        solver.set_integrator(name, **TIGHT).set_initial_value([k, 0.5], start).set_f_params(k)
        rows = []
        while solver.successful() and len(rows) < 3:
            rows.append(solver.integrate(solver.t + step))  # `lsoda` may reuse one array
        return np.array(rows), solver.y, solver.t

    args = 1.3, 0.4, 0.1, 0.2
    verify(path, *args)
    assert np.array_equal(s2s.jvp(path, args, args)[0][0], path(*args)[0])


@pytest.mark.parametrize("name", ["vode", "dopri5"])
def test_a_write_to_the_state_counts_only_where_scipy_reads_it(name):
    def dosed(k, dose):
        solver = started(name, k)
        solver.integrate(0.3)
        solver.y[0] += dose
        return solver.integrate(0.6)

    verify(dosed, 0.7, 0.0)


def test_complex_states():
    def waves(k):
        wrapped = complex_ode(lambda t, y: 1j * k * y).set_integrator("dop853", rtol=1e-9)
        solvers = started("zvode", 1j * k, k + 1j), wrapped.set_initial_value([1j])
        return [solver.integrate(t) for solver in solvers for t in (0.2, 0.4)]

    verify(waves, 0.7)


@both_modes
@pytest.mark.parametrize("name", ["lsoda", "dopri5"])
def test_a_solver_from_outside_with_a_tie(derivative, name):
    solver = started(name, 1.0)

    def end(k):
        solver.set_initial_value(1.0).set_f_params(k if k > 1.0 else 2 * k - k)
        solver.integrate(0.5)
        return solver.integrate(1.0)[0]

    assert_allclose([derivative(end, 1.0), derivative(end, 1.0)], -np.exp(-1), rtol=1e-6)
    assert solver.t == 1.0 and solver.f is decay


def test_second_order():
    def end(k):
        solver = started("vode", k)
        solver.integrate(0.5)
        return solver.integrate(1.0)[0]

    assert_allclose(s2s.hessian(end)(0.7), np.exp(-0.7), rtol=1e-6)


def switched(k, name="vode", restarts=False):
    solver = started(name, k)
    solver.integrate(0.5)
    if restarts:
        solver.set_initial_value(solver.y, solver.t)
    return solver.set_f_params(k * k).integrate(1.0)[0]


@both_modes
@pytest.mark.parametrize("options", [("dopri5", False), ("vode", True)])
def test_new_parameters(derivative, options):
    assert_allclose(derivative(lambda k: switched(k, *options), 1.0), -1.5 / np.e, rtol=1e-6)


def dosed_until(end, joint):
    solver = ode(lambda t, y: (t < end) - y).set_integrator("dopri5", **TIGHT)
    solver.set_initial_value(1.5).integrate(joint)
    return solver.integrate(2.0)[0]


@both_modes
@pytest.mark.parametrize("joint", [lambda end: 0.5, lambda end: 1.0, lambda end: end])
def test_a_switch_that_moves(derivative, joint):
    assert_allclose(derivative(lambda end: dosed_until(end, joint(end)), 1.0), 1 / np.e, rtol=1e-6)


class Model:
    """Its right-hand side is not compiled, and leads back to the solver."""

    def __init__(self, k, end=9.0):
        self.k, self.end, self.calls = k, end, 0
        self.solver = ode(self.slope, lambda t, y: [[-k]]).set_integrator("vode")

    def slope(self, t, y):
        self.calls += 1
        return (t > self.end) - self.k * y

    def run(self):
        self.solver.set_initial_value(1.0).integrate(1.0)
        return self.solver.integrate(2.0)[0]


@both_modes
def test_a_model_that_holds_its_solver(derivative):
    assert_allclose(derivative(lambda k: Model(k).run(), 0.5), -2 / np.e, rtol=1e-4)


def with_solout(k, solout):
    """SciPy 1.17 cannot take `set_f_params` beside it."""
    solver = ode(lambda t, y: -k * y).set_integrator("dopri5", **TIGHT).set_initial_value(1.0)
    solver.set_solout(solout)
    return solver


def observed(k, solout):
    return with_solout(k, solout).integrate(1.0)[0]


@both_modes
def test_a_solout_that_only_looks(derivative):
    assert_allclose(derivative(lambda k: observed(k, lambda t, y: 0), 1.0), -1 / np.e, rtol=1e-6)


def recorded(k):
    seen = []
    observed(k, lambda t, y: seen.append(y[0]))
    return seen[-1]


def late(k):
    solver = started("vode", 1.0)
    solver.integrate(0.5)
    return solver.set_f_params(k).integrate(1.0)[0]


def after_a_stop(k):
    solver = with_solout(k, lambda t, y: -1 if 0 < t < 0.5 else 0)
    solver.integrate(1.0)
    solver.set_solout(None)
    return solver.integrate(1.0)[0]


@both_modes
@pytest.mark.filterwarnings("ignore:dopri5")
@pytest.mark.parametrize(
    ("f", "why"),
    [
        (switched, "stepped ahead"),
        (lambda end: Model(1.0, end).run(), "switches"),
        (late, "stepped ahead"),
        (lambda k: started("vode", k).integrate(1.0, step=True)[0], "chose to step"),
        (lambda k: started("lsoda", k).integrate(1.0, relax=True)[0], "chose to step"),
        (lambda k: started("dopri5", 1e9 * k).integrate(1.0)[0], "failed"),
        (lambda k: observed(k, lambda t, y: y.fill(0.5)), "solout"),
        (after_a_stop, "solout"),
        (recorded, "out of sight"),
    ],
)
def test_refusals(derivative, f, why):
    with pytest.raises(s2s.UnsupportedError, match=why):
        derivative(f, 1.0)
