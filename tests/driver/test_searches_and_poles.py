"""Searches that test without `<`, and NaNs at points where the function is smooth."""

import cmath
import heapq
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_ties import engine  # noqa: F401

import s2s

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def by_halving(is_below):
    def root(a):
        low, high = 0.0, 3.0
        for _ in range(55):
            middle = (low + high) / 2
            low, high = (middle, high) if is_below(middle * middle - a) else (low, middle)
        return middle

    return root


def by_finer_grids(pick):
    def root(a):
        centre, width = 1.0, 1.0
        for _ in range(18):
            grid = np.linspace(centre - width, centre + width, 11)
            centre, width = grid[pick(grid * grid, a)], width / 5
        return centre

    return root


def by_a_factor(a):
    x, step = 0.0, 2.0
    for _ in range(50):
        step /= 2
        x += step * ((x + step) ** 2 < a)
    return x


def by_a_mask(a):
    low, high = np.zeros(1), np.full(1, 4.0)
    for _ in range(50):
        middle = (low + high) / 2
        is_above = middle * middle > a
        high[is_above], low[~is_above] = middle[is_above], middle[~is_above]
    return low[0]


def by_writes_in_a_branch(a):
    ends = np.array([0.0, 4.0])
    for _ in range(50):
        middle = ends.mean()
        if middle * middle > a:
            ends[1] = middle
        else:
            ends[0] = middle
    return ends[0]


@pytest.mark.parametrize(
    "root",
    [
        by_a_factor,
        by_a_mask,
        by_writes_in_a_branch,
        by_finer_grids(lambda squares, a: np.sum(squares < a)),
        by_halving(lambda gap: np.sign(gap) == -1),
        by_halving(np.signbit),
        by_halving(lambda gap: math.copysign(1, gap) < 0),
        by_finer_grids(np.searchsorted),
        by_finer_grids(lambda squares, a: np.argmin(abs(squares - a))),
    ],
)
def test_a_search_is_refused(root, engine):  # noqa: F811
    with pytest.raises(s2s.UnsupportedError, match="bisection"):
        s2s.grad(root)(2.0)


@pytest.mark.parametrize(
    ("f", "point", "slope"),
    [
        (lambda k: cmath.cosh(cmath.sqrt(1 - k)).real, 1.0, -0.5),
        (lambda x: 1 / (1 / x + 1 / 3), np.float64(0), 1.0),
        (lambda x: np.exp(2 * np.log(np.abs(x))) + x, 0.0, 1.0),
        (lambda x: np.nansum(x * x / x), np.zeros(1), 1.0),
    ],
)
def test_a_zero_that_meets_an_infinity(f, point, slope, engine):  # noqa: F811
    assert_allclose(s2s.grad(f)(point), slope, rtol=1e-6)


def test_a_pole_in_forward_mode(engine):  # noqa: F811
    hill = s2s.tangent(lambda c: c + 1 / (1 + (2 / c) ** 2))
    assert_allclose(hill(np.float64(0), tangent=3.0), (0.0, 3.0))
    assert np.isnan(hill(np.float64(0), tangent=np.nan)[1])


def test_a_python_float_does_not_raise_where_numpy_has_a_pole(engine):  # noqa: F811
    assert s2s.grad(np.log)(0.0) == np.inf
    assert_allclose(s2s.jvp(lambda h: np.ones(2) / h, (0.0,), (1.0,))[1], [-np.inf, -np.inf])
    with pytest.raises(ZeroDivisionError):
        s2s.grad(lambda h: 1.0 / h)(0.0)


@pytest.mark.parametrize("logs", [False, True])
def test_steps_after_the_last_that_is_read_may_be_nan(logs, engine):  # noqa: F811
    def early_steps(inputs):
        path, state = np.zeros(4), 1.0
        for k in range(4):
            state = np.sin(state * inputs[k])
            path[k] = state
        if logs:
            print(end="")
        return path[:2].sum()

    expected = s2s.grad(early_steps)(np.array([0.3, 0.4, 0.5, 0.2]))
    assert_allclose(s2s.grad(early_steps)(np.array([0.3, 0.4, np.nan, 0.2])), expected)


def test_a_real_pole_or_a_missing_value_stays_nan(engine):  # noqa: F811
    assert np.isnan(s2s.grad(lambda x: x / x**2)(np.float64(0)))
    assert np.isnan(s2s.grad(lambda x, y: np.sqrt(x) * y)(2.0, np.nan))


def test_state_is_saved_again_at_new_round_numbers(engine):  # noqa: F811
    calls = []

    def f(x):
        if x > 0.5:
            return x
        calls.append(1)
        return 3 * x * len(calls) if x != 0 else 0.0

    gradient = s2s.grad(f)
    assert [gradient(1.0), gradient(0.0), len(calls)] == [1.0, 3.0, 1]


def test_a_limit_formula_beside_a_real_kink(engine):  # noqa: F811
    def f(x):
        return max(x[0], 0.0) + (1.0 if abs(x[1]) < 1e-12 else np.expm1(x[1]) / x[1])

    with pytest.raises(s2s.UnsupportedError, match="on a tie"):
        s2s.grad(f)(np.zeros(2))


LOG = []


def logged_smallest(x):
    LOG.append(f"call {len(LOG)}")
    heap = [x, 2 * x]
    heapq.heapify(heap)
    return heap[0]


def test_a_tie_on_a_path_with_effects_that_no_earlier_call_took():
    def f(x):
        if x[0] > 5:
            y = logged_smallest(x[0])
        else:
            y = x[0]
        if x[1] == 0:
            return y
        return y + 3 * x[1]

    LOG.clear()
    gradient = s2s.grad(f)
    for x in [1.3, 2.2], [1.3, 2.2], [6.0, 0.0]:
        assert_allclose(gradient(np.array(x)), [1, 3])
    assert LOG == ["call 0"]


def test_a_search_beside_a_steeper_term_is_refused(engine):  # noqa: F811
    root = by_halving(lambda gap: gap < 0)
    with pytest.raises(s2s.UnsupportedError, match="bisection"):
        s2s.grad(lambda x: root(x[0]) + 1e4 * x[1] ** 2)(np.array([2.0, 5.0]))


def test_a_guard_that_leaves_only_rounding_is_refused():
    def growth(x):
        shifted = x + 1e-16
        return np.expm1(shifted) / shifted

    with pytest.raises(s2s.UnsupportedError, match="tie"):
        s2s.grad(growth)(0.0)
    assert_allclose(s2s.grad(growth)(1.0), 1.0)


def test_a_cube_root_of_a_cube_keeps_its_tangent_at_zero(engine):  # noqa: F811
    assert_allclose(s2s.tangent(lambda x: np.cbrt(x**3))(0.0, tangent=1.0)[1], 1.0)


@pytest.mark.parametrize("zero", [0.0, np.float64(0.0)], ids=["python", "numpy"])
@pytest.mark.parametrize("n", [3, 1.5, np.float64(5.0)])
def test_a_root_of_a_power_keeps_its_slope_at_the_end_of_its_domain(engine, zero, n):  # noqa: F811
    def same(x, n):
        return (x**n) ** (1 / n)

    assert_allclose(s2s.tangent(same)(zero, n, tangent=1.0)[1], 1.0)
    assert_allclose(s2s.grad(same)(zero, n), 1.0)
    assert_allclose(s2s.jacfwd(lambda x: (x**5) ** 0.2)(np.zeros(1)), [[1.0]])


def test_a_tiny_step_never_hands_out_its_rounding():
    try:  # whether the huge terms cancel depends on the processor's `cbrt`
        assert s2s.hessian(lambda x: np.cbrt(x) ** 3)(0.0) == 0.0
    except s2s.UnsupportedError as refusal:
        assert "only rounding" in str(refusal)


def mixture(w):
    return np.logaddexp(*(np.log(w) + np.array([-1.0, -2.0])))


GUARDED = [
    (lambda x: (1 / (1 + 1.5 / x))[0], 1 / 1.5),
    (lambda x: np.cos(np.sqrt(x))[:1].sum(), -0.5),
    (lambda x: np.max(np.exp(np.log(x)) + np.array([5, 0])), 1.0),
    (lambda x: (10 ** np.log10(x))[0], 1.0),
    (lambda x: (1 / (1 + x**-1))[0], 1.0),
    (lambda x: max(-np.inf, np.cos(np.sqrt(x[0]))), -0.5),
    (mixture, np.e / 0.8),
]


@pytest.mark.parametrize(("f", "slope"), GUARDED)
def test_a_guard_does_not_take_a_limit_for_an_entry_that_is_left_out(f, slope, engine):  # noqa: F811
    x = np.array([0.0, 0.8])
    found = [derive(f)(x)[0] for derive in (s2s.grad, s2s.jacfwd, s2s.jacrev)]
    assert_allclose([*found, s2s.vjp(f, x)[1](1.0)[0][0]], slope, rtol=1e-6)


def test_an_infinite_slope_that_is_left_out_still_counts_for_nothing(engine):  # noqa: F811
    def of_the_rest(x):
        return np.sum(np.sin(np.sqrt(x))[1:] + np.exp(-1 / x)[1:])

    assert_allclose(s2s.grad(of_the_rest)(np.array([0.0, 1.0])), [0, np.cos(1) / 2 + np.exp(-1)])


def test_a_slope_that_is_infinite_stays_so(engine):  # noqa: F811
    found = s2s.grad(lambda x: np.exp(np.sqrt(x))[0] * x[1])(np.array([0.0, 2.0]))
    assert_allclose(found, [np.inf, 1.0])


def test_an_infinite_slope_in_a_checkpointed_loop_is_not_taken_for_zero():
    def mixed(w):
        total = 0.0
        for k in s2s.checkpointed(range(2)):
            total = total + np.logaddexp(np.log(w[k]), 0.0)
        return total

    with np.errstate(all="ignore"):
        assert_allclose(s2s.grad(mixed)(np.array([0.0, 1.0])), [1.0, 0.5], rtol=1e-6)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.logaddexp(0.5 * np.log(x[0]), 1.0),
        lambda x: np.sqrt(x * x[::-1])[0] ** 1.5,
        lambda x: (1 / (1 + (x[1] / x) ** 0.5))[0],
    ],
)
def test_an_infinite_slope_that_a_zero_hides_is_refused(f, engine):  # noqa: F811
    with pytest.raises(s2s.UnsupportedError, match="slope is infinite"):
        s2s.grad(f)(np.array([0.0, 2.0]))


def test_a_slope_that_levels_off_slowly_is_not_taken_for_infinite(engine):  # noqa: F811
    def slowly(x):
        return (x - np.sqrt(x) ** 2.5)[0]

    assert_allclose(s2s.grad(slowly)(np.array([0.0, 2.0])), [1.0, 0.0])
