"""Derivatives through `solve_ivp` and `odeint`."""

import types

import numpy as np
import pytest
from checking import check
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from scipy.integrate import RK45, odeint, quad, solve_ivp
from scipy.optimize import brentq

import s2s

TIGHT = {"rtol": 1e-10, "atol": 1e-12}
TIMES = np.linspace(0.0, 1.0, 4)
GRID = np.linspace(0.0, 1.0, 30)


def slope(f, x):
    return s2s.jvp(f, (x,), (1.0,))[1]


both_modes = pytest.mark.parametrize("derivative", [slope, lambda f, x: s2s.grad(f)(x)])


def verify(f, *args, second=False):
    check(f, *args, second=second, rtol=1e-5, switches=())


def decay(t, y, k):
    return -k * y


def spring(t, y, k):
    return np.array([y[1], -k * np.sin(y[0]) + np.cos(t)])


def linear(t, y, matrix):
    return matrix @ y


@pytest.mark.parametrize("method", ["RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA", RK45])
def test_every_method_against_the_matrix_exponential(method):
    def end(matrix, start):
        found = solve_ivp(linear, (0, 1), start, method, args=(matrix,), rtol=1e-7, atol=1e-9)
        return found.y[0, -1]

    matrix, start = np.random.default_rng(0).normal(size=(4, 4)), np.arange(1.0, 5.0)
    want = linalg.expm_frechet(matrix.T, np.outer([1, 0, 0, 0], start))[1]
    d_matrix, d_start = s2s.grad(end, (0, 1))(matrix, start)
    assert_allclose(d_matrix, want, atol=2e-5)
    assert_allclose(d_start, linalg.expm(matrix)[0], atol=2e-5)
    value, tangent = s2s.jvp(end, (matrix, start), (matrix, None))
    assert value == end(matrix, start)
    assert_allclose(tangent, np.vdot(want, matrix), atol=5e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_varying_span_and_times(sign):
    def sampled(k, start, end):
        times = start + (end - start) * np.array([0.2, 0.7])
        found = solve_ivp(spring, (start, end), [1, 0], "DOP853", times, args=(k,), **TIGHT)
        whole = solve_ivp(spring, (start, end), [k, 0], "DOP853", args=(k,), **TIGHT)
        return found.y, found.t, whole.y[:, -1], whole.y[:, 0], whole.t[-1], whole.t[0]

    verify(sampled, 1.3, 0.2, 1.1 * sign, second=sign > 0)


def test_third_derivative():
    def end(k):
        return solve_ivp(decay, (0, k), [1.0], args=(k,), **TIGHT).y[0, -1]

    want = s2s.grad(s2s.grad(s2s.grad(lambda k: np.exp(-k * k))))(0.7)
    assert_allclose(s2s.grad(s2s.grad(s2s.grad(end)))(0.7), want, rtol=1e-6)


def test_events_and_a_restart():
    def bounces(drag, level):
        def fall(t, y):
            return [y[1], -9.8 - drag * y[1]]

        def floor(t, y):
            return y[0] - level

        floor.terminal, floor.direction = True, -1
        events = [lambda t, y: y[1], floor, lambda t, y: y[0] - 99]
        first = solve_ivp(fall, (0, np.inf), [1.0, 2.0], events=events, **TIGHT)
        after = first.y[:, -1] * np.array([1.0, -0.8])
        second = solve_ivp(fall, (first.t[-1], 9), after, events=events, **TIGHT)
        return second.t_events[0], second.y_events[0], second.t_events[1], second.y[:, -1]

    verify(bounces, 0.3, 0.1, second=True)


@both_modes
def test_a_switch_at_the_terminal_event_is_no_jump(derivative):
    def arrival(k):
        def full(t, y):
            return y[0] - 0.5

        full.terminal = True
        found = solve_ivp(
            lambda t, y: [k if y[0] < 0.5 else 0.3], (0, 9), [0], events=full, **TIGHT
        )
        return found.t[-1]

    assert_allclose(derivative(arrival, 2.0), -0.125, rtol=1e-6)


@both_modes
def test_an_event_function_that_jumps_is_refused_only_if_used(derivative):
    def solved(k):
        return solve_ivp(decay, (0, 2), [1], args=(k,), events=lambda t, y, k: np.sign(y[0] - 0.5))

    with pytest.raises(s2s.UnsupportedError, match="event function jumps"):
        derivative(lambda k: solved(k).t_events[0][0], 1.0)
    assert_allclose(derivative(lambda k: solved(k).y[0, -1], 1.0), -2 * np.exp(-2), rtol=1e-2)


def test_dense_output():
    def sampled(k, t):
        found = solve_ivp(spring, (0, 2 * k), [1, 0], dense_output=True, args=(k,), **TIGHT)
        return found.sol(t), found.sol(TIMES), found.sol([t, 0.1]), found.sol.t_max

    verify(sampled, 1.3, 0.4, second=True)


@both_modes
def test_dense_output_inside_other_solvers(derivative):
    def solved(k):
        return solve_ivp(decay, (0, 2), [1.0], dense_output=True, args=(k,), **TIGHT)

    def half_life(k):
        found = solved(k)
        return brentq(lambda t: found.sol(t)[0] - 0.5, 0, 2)

    def area(k):
        path = solved(k).sol
        return quad(lambda t: path(t)[0], 0, 1)[0]

    assert_allclose(derivative(half_life, 1.0), -np.log(2), rtol=1e-6)
    assert_allclose(derivative(area, 1.0), 2 / np.e - 1, rtol=1e-6)
    with pytest.raises(s2s.UnsupportedError, match="outside its span"):
        derivative(lambda k: solved(k).sol(2.5)[0], 1.0)


@both_modes
def test_shooting(derivative):
    def rate(target):
        def miss(k):
            return solve_ivp(decay, (0, 1), [1.0], args=(k,), **TIGHT).y[0, -1] - target

        return brentq(miss, 0, 3)

    assert_allclose(derivative(rate, 0.4), -2.5, rtol=1e-6)


@both_modes
@pytest.mark.parametrize("part", ["y", "t", "ts"])
def test_the_solvers_own_steps_are_refused(derivative, part):
    def mean(k):
        found = solve_ivp(decay, (0, 2), [1.0], args=(k,), dense_output=True)
        return np.mean(found.sol.ts if part == "ts" else found[part])

    with pytest.raises(s2s.UnsupportedError, match="chose to step"):
        derivative(mean, 1.0)


@both_modes
def test_failure_is_refused_but_can_be_handled(derivative):
    def blow_up(k, is_careful):
        start = np.array([k])
        found = solve_ivp(lambda t, y: y * y, (0, 2), start, dense_output=True)
        return 3 * start[0] if is_careful and not found.success else found.y[0, -1]

    assert derivative(lambda k: blow_up(k, True), 1.0) == 3
    with pytest.raises(s2s.UnsupportedError, match=r"(?s)found = solve_ivp.*failed"):
        derivative(lambda k: blow_up(k, False), 1.0)


@both_modes
@pytest.mark.parametrize("rtol", [1e-3, 1e-9])
@pytest.mark.parametrize(
    ("f", "want"),
    [
        (lambda t, y, k: -y + (t < k), np.exp(-1.1)),
        (lambda t, y, k: k * np.where(y > 0.6, -1.0, -0.3) * y, -(0.6**1.7) * np.exp(-0.54)),
    ],
)
def test_a_jump_that_moves(derivative, f, want, rtol):
    found = derivative(lambda k: solve_ivp(f, (0, 2), [1.0], args=(k,), rtol=rtol).y[0, -1], 0.9)
    assert_allclose(found, want, rtol=max(rtol, 1e-4))


@both_modes
def test_the_default_tolerance_gives_a_close_derivative(derivative):
    def prey(birth, **options):
        def f(t, y):
            return np.array([birth - y[1], y[0] - 3]) * y

        return solve_ivp(f, (0, 15), [10.0, 5.0], **options).y[0, -1]

    want = (prey(1.5001, method="DOP853", **TIGHT) - prey(1.4999, method="DOP853", **TIGHT)) / 2e-4
    assert_allclose(derivative(prey, 1.5), want, rtol=5e-3)


def test_piecewise_constant_controls_from_rest():
    def end(u):
        found = solve_ivp(lambda t, y: u[min(int(20 * t), 19)] - y, (0, 1), [0.0], rtol=1e-7)
        return found.y[0, -1]

    want = np.diff(np.exp(np.linspace(-1, 0, 21)))
    assert_allclose(s2s.grad(end)(np.zeros(20)), want, rtol=1e-5)
    assert_allclose(s2s.grad(end)(np.cos(np.arange(20.0))), want, rtol=1e-5)


@both_modes
def test_an_equilibrium_still_has_accurate_derivatives(derivative):
    def end(push):
        return solve_ivp(lambda t, y: [y[1], push - 25 * y[0]], (0, 5), [0, 0], **TIGHT).y[0, -1]

    assert_allclose(derivative(end, 0.0), (1 - np.cos(25)) / 25, rtol=1e-5)


@pytest.mark.parametrize("size", [1e-12, 1e12])
def test_the_size_of_a_direction_does_not_matter(size):
    def end(matrix):
        return solve_ivp(linear, (0, 3), np.ones(3), args=(matrix,), rtol=1e-7).y[0, -1]

    matrix = np.random.default_rng(1).normal(size=(3, 3))
    want = s2s.grad(end)(matrix)
    assert_allclose(s2s.vjp(end, matrix)[1](size)[0] / size, want, rtol=1e-9)
    assert_allclose(
        s2s.jvp(end, (matrix,), (size * matrix,))[1] / size, np.vdot(want, matrix), 1e-4
    )


def robertson(t, y, k):
    slow, fast = k[0] * y[0] - k[1] * y[1] * y[2], k[2] * y[1] ** 2
    return np.array([-slow, slow - fast, fast])


@pytest.mark.parametrize("method", ["Radau", "BDF", "LSODA"])
def test_the_adjoint_of_a_very_stiff_problem(method):
    def left(logs, end):
        options = {"args": (np.exp(logs),), "rtol": 1e-6, "atol": 1e-12}
        return solve_ivp(robertson, (0, end), [1, 0, 0], method, **options).y[0, -1]

    # The unused parameters make the adjoint the cheaper way.
    logs = np.log([0.04, 1e4, 3e7, *[1.0] * 40])
    d_logs, d_end = s2s.grad(left, (0, 1))(logs, 1e8)
    # Late on, the first species is close to k1**2 / (k0**2 * k2 * t).
    value = left(logs, 1e8)
    assert_allclose(np.append(d_logs[:3], d_end * 1e8) / value, [-2, 2, -1, -1], rtol=5e-3)


@pytest.mark.parametrize("structure", ["jac_sparsity", "jac", "bands"])
def test_a_stiff_heat_equation(structure):
    size = 40
    laplacian = size**2 * sparse.diags([1.0, -2.0, 1.0], [-1, 0, 1], (size, size), "csc")
    dense = laplacian.toarray()
    options = {
        "jac_sparsity": {"method": "BDF", "jac_sparsity": laplacian},
        "jac": {"method": "Radau", "jac": lambda t, y: laplacian},
        "bands": {"method": "LSODA", "lband": 1, "uband": 1},
    }[structure]

    def heat(source):
        found = solve_ivp(lambda t, y: dense @ y + source, (0, 1), np.zeros(size), **options)
        return np.sum(found.y[:, -1])

    want = np.linalg.solve(dense, linalg.expm(dense) - np.eye(size)).sum(axis=0)
    assert_allclose(s2s.grad(heat)(np.ones(size)), want, rtol=2e-3)
    assert_allclose(s2s.jvp(heat, (np.ones(size),), (want,))[1], want @ want, rtol=2e-3)


def test_the_rows_of_a_jacobian_agree_with_its_columns():
    def path(matrix):
        return solve_ivp(linear, (0, 1), np.ones(3), t_eval=GRID, args=(matrix,), rtol=1e-8).y

    matrix = np.random.default_rng(2).normal(size=(3, 3))
    tangent = s2s.jvp(path, (matrix,), (matrix,))[1]
    assert_allclose(np.tensordot(s2s.jacobian(path)(matrix), matrix), tangent, atol=1e-4)


def test_complex_and_vectorized():
    def evolved(field, start):
        hamiltonian = np.array([[1.0, field], [field, -1.0]])
        options = {"t_eval": TIMES, "vectorized": True, "dense_output": True, **TIGHT}
        found = solve_ivp(lambda t, y: -1j * hamiltonian @ y, (0, 1), start, **options)
        last = solve_ivp(lambda t, y: -1j * field * y, (0, 1), start, **TIGHT).y[:, -1]
        return found.y, found.sol(0.3), last

    verify(evolved, 0.7, np.array([1.0 + 0.2j, 0.5]))


class Tank:
    def __init__(self, inflow, hole):
        self.inflow, self.hole, self.calls, self.seen = inflow, hole, 0, []

    def slope(self, level, t):
        self.calls += 1
        self.seen.append(t)
        print(t)
        return self.inflow - self.hole * np.sqrt(level)


def test_side_effects_happen_once(capsys):
    def filled(inflow, hole):
        tank = Tank(inflow, hole)
        return odeint(tank.slope, 0.5, TIMES, rtol=1e-11, atol=1e-12)[-1, 0], (
            tank.calls,
            tank.seen,
        )

    (value, effects), _ = s2s.value_and_grad(filled, has_aux=True)(1.0, 0.4)
    printed = capsys.readouterr().out
    assert (value, effects) == filled(1.0, 0.4)
    assert printed == capsys.readouterr().out
    verify(lambda *args: filled(*args)[0], 1.0, 0.4)


def test_an_infinite_slope_at_the_start():
    def level(rates):
        def f(t, y):
            return rates[0] - np.sum(rates[1:]) * np.sqrt(np.abs(y))

        return solve_ivp(f, (0, 1), [0.0], **TIGHT).y[0, -1]

    verify(level, np.array([1.0, *[0.1] * 5]))


@both_modes
def test_a_callback_with_a_memory_is_refused(derivative):
    def heated(power):
        heater = types.SimpleNamespace(is_on=True)

        def f(t, y):
            if y[0] > 0.5:
                heater.is_on = False
            return power * heater.is_on - y

        return solve_ivp(f, (0, 2), [0.0]).y[0, -1]

    with pytest.raises(s2s.UnsupportedError, match="same result twice"):
        derivative(heated, 1.0)


def test_inputs_that_change_after_the_solve():
    def staged(k, state):
        state, rates, drive = state.copy(), np.array([k]), np.zeros(2)

        def f(y, t):
            return drive - rates[0] * y**2

        for stage in range(2):
            drive[:] = stage + 1.0
            state[:] = odeint(f, state, [0, 1], **TIGHT)[-1]
            rates[0] *= 2
        return state

    verify(staged, 0.6, np.array([1.0, 2.0]))


@both_modes
def test_a_callback_that_writes_to_its_argument(derivative):
    def clamped(t, y, k):
        y[y < 0] = 0.0
        return -k * y

    def end(k):
        return solve_ivp(clamped, (0, 1), [1.0], args=(k,), rtol=1e-7).y[0, -1]

    assert_allclose(derivative(end, 1.0), -1 / np.e, rtol=1e-5)


def test_odeint_options():
    def dosed(k, end):
        def f(y, t, k):
            return [k * (t < 0.4) - y[0], y[0] - k * y[1]]

        times = np.array([0, 0.3, 0.3, 1.0]) * end
        found, report = odeint(f, [0, k], times, (k,), full_output=True, tcrit=[0.4, 9], **TIGHT)
        assert report["message"] == "Integration successful."
        return found

    verify(dosed, 0.8, 1.5)


@both_modes
def test_a_span_of_length_zero(derivative):
    def end(t):
        return (
            solve_ivp(decay, (0, t), [2.0], args=(3.0,)).y[0, -1]
            + odeint(decay, 1 + t, [0.0], (3.0,), tfirst=True).sum()
        )

    assert_allclose(derivative(end, 0.0), -5)
