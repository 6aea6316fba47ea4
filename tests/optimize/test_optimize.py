"""Cases at the edge of each pass. The language and rule tests compare with and without all."""

import math

import numpy as np
import pytest
from checking import check

import s2s
from s2s.optimize import buffers


def test_nothing_that_can_fail_leaves_a_loop_that_does_not_run():
    def f(x, data):
        total = x
        for value in data:
            total = total + value * data[0] * x / len(data)
        return total

    gradient = s2s.grad(f)
    assert gradient(2.0, np.array([2.0, 4.0])) == 7.0
    assert gradient(2.0, np.empty(0)) == 1.0


def test_a_guard_clause_stays_ahead_of_what_it_guards():
    def f(x, n):
        for _ in range(len(x)):
            if n == 0:
                raise ValueError("n is zero")
            x = x * (1 / n)
        return x.sum()

    with pytest.raises(ValueError, match="n is zero"):
        s2s.grad(f)(np.ones(3), 0)


def test_an_invariant_is_computed_and_saved_once():
    def f(w, xs):
        total = 0.0
        for x in xs:
            total = np.sin(total + x * np.exp(w).sum())
        return total

    source = s2s.grad(f).source(np.ones(3), np.ones(5))
    assert source.index("= np.exp(w)") < source.index("\n    for ")
    check(f, np.arange(3.0) / 4, np.arange(5.0) / 9)


def test_outer_products_of_a_loop_become_one_product():
    def f(w, h, n):
        for _ in range(n):
            h = np.tanh(w @ h)
        return h.sum()

    w, h = np.arange(9.0).reshape(3, 3) / 20, np.ones(3)
    assert "None" not in s2s.grad(f).source(w, h, 4)
    for n in (0, 1, 4):
        s2s.check_grads(f, (w, h, n))


def ratios(x, y):
    total = 0.0
    for k in range(len(x)):
        y[k] += 1.0
        total += np.log(x[k]) * 2.0 + x[k] ** 1.5 + 1.0 / x[k] + np.exp(x[k]) * y[k]
    return total


@pytest.mark.parametrize("odd", [0.0, -1.0, 1000.0, math.nan, 2.0])
def test_python_floats_keep_the_results_of_numpy(odd):
    x, y = np.array([1.0, odd]), np.zeros(2)
    both = s2s.value_and_grad(ratios)
    assert "floats.view" in both.source(x, y)
    with np.errstate(all="ignore"):
        value, gradient = both(x, y)
        np.testing.assert_allclose(value, ratios(x, np.zeros(2)), strict=True)
    assert type(value) is np.float64 and y.tolist() == [1.0, 1.0]
    assert gradient[0] == pytest.approx(2.5 + math.e)


def test_python_floats_are_not_used_where_a_second_run_would_show(capsys):
    def f(x):
        print("once")
        return ratios(x, np.zeros(2))

    with np.errstate(all="ignore"):
        s2s.grad(f)(np.array([1.0, 0.0]))
    assert capsys.readouterr().out == "once\n"


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("mode", [s2s.grad, s2s.jacfwd])
@pytest.mark.parametrize(
    ("f", "slopes"),
    [
        (lambda x: np.sum(1 / (1 + np.exp(-x))), [0.0, 0.25, 0.0]),
        (lambda x: np.sum(x / (1 + np.exp(-x))), [0.0, 0.5, 1.0]),
        (lambda x: np.sum(1 / np.cosh(x) ** 2), [0.0, 0.0, 0.0]),
        (lambda x: np.sum(np.exp(-np.exp(x))), [0.0, -1 / math.e, 0.0]),
    ],
)
def test_an_overflow_that_is_undone_has_a_finite_slope(f, slopes, mode):
    np.testing.assert_allclose(mode(f)(np.array([-1000.0, 0.0, 1000.0])), slopes)


def test_a_saved_array_keeps_its_layout():
    def f(m):
        return np.sum(np.cumsum(np.ravel(m, order="K")) ** 2)

    (gradient,) = s2s.vjp(f, np.asfortranarray(np.arange(6.0).reshape(2, 3)))[1](1.0)
    assert gradient.tolist() == [[80, 74, 50], [80, 66, 30]]


def test_second_derivative_of_a_write_with_spare_axes():
    def f(v):
        a = np.ones((2, 3))
        a[1] = np.sin(v)[None, None, :]
        return np.sum(a**3)

    check(f, np.arange(3.0))


def test_short_vectors_are_split_only_for_their_own_length():
    def f(y, n):
        for _ in range(n):
            y = y + 0.1 * np.array([y[-1], -y[0]]) / y**2
        return np.sum(y) + np.max(y)

    gradient = s2s.grad(f)
    assert "y_1" in gradient.source(np.ones(2), 3)
    for y in ([1.0, 2.0], [1.5]):
        check(f, np.array(y), 3)
    with pytest.raises(ValueError, match="broadcast"):
        gradient(np.ones(3), 3)


def test_an_error_in_the_returned_expression_leads_to_its_line():
    def f(x):
        return np.sum(x + np.ones(len(x) + 1))

    with pytest.raises(ValueError) as caught:
        s2s.value_and_grad(f)(np.ones(2))
    assert f.__code__.co_firstlineno in [entry.lineno for entry in caught.traceback]


def chain_of_updates(x):
    hidden = np.tanh(x * x + 1.0)
    part, scaled = hidden[1:], 2.0 * hidden
    for _ in range(len(x)):
        step = np.exp(-scaled) * x
        x = x - 0.1 * np.sin(step) / (2.0 + step)
    kept = x * scaled
    return np.cos(kept) * hidden + part.sum() * (1.0 - kept)


def test_dead_buffers_are_reused_and_live_ones_are_not(monkeypatch):
    monkeypatch.setattr(buffers, "_LARGE", 1)
    x = np.array([0.7, -0.4, 1.3, 2.1, 0.2, 0.5])
    check(chain_of_updates, x)
    assert "out=" in s2s.elementwise_grad(chain_of_updates).source(x)
