"""`debug_nans` names the operation at which a derivative stops being finite."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
X = np.array([1.0, 0.0, 4.0])


def forward(f):
    return lambda x: s2s.jvp(f, (x,), (np.ones_like(x),))[1]


def distance(x):
    return np.sqrt(x * x)


def steep(x):
    total = np.sum(np.sin(x))
    for _ in range(2):
        total += np.sum(distance(x))
    return total


@pytest.mark.parametrize("mode", [s2s.grad, forward, s2s.jacfwd, s2s.jacrev, s2s.hessian])
def test_the_line_and_the_entry_are_named(mode):
    def f(x):
        return np.sum(np.sin(x)) + np.sum(np.sqrt(x))

    with s2s.debug_nans(), pytest.raises(FloatingPointError) as caught:
        mode(f)(X)
    assert "np.sum(np.sqrt(x))" in str(caught.value)
    assert "derivative of `sqrt` is not finite" in str(caught.value)


def test_the_calls_that_led_there_are_shown():
    with s2s.debug_nans(), pytest.raises(FloatingPointError) as caught:
        s2s.grad(steep)(X)
    text = str(caught.value)
    assert text.index("in steep") < text.index("in distance") < text.index("first at index [1]")


@pytest.mark.parametrize("mode", [s2s.grad, forward])
def test_a_value_that_was_bad_first_is_reported_too(mode):
    def f(x):
        logs = np.log(x - 2)
        return np.sum(logs * logs)

    with s2s.debug_nans(), pytest.raises(FloatingPointError, match="the value of `log`"):
        mode(f)(X)


@pytest.mark.parametrize("mode", [s2s.grad, forward])
def test_a_write_to_an_array_is_inspected(mode):
    def f(x):
        y = x.copy()
        y[1:] **= 0.5
        return y.sum()

    with s2s.debug_nans(), pytest.raises(FloatingPointError, match=r"y\[1:\] \*\*= 0.5"):
        mode(f)(X)


@pytest.mark.parametrize("mode", [s2s.grad, forward])
def test_what_a_selection_drops_is_no_fault(mode):
    def f(x):
        return np.sum(np.where(x > 0, np.sqrt(x), 0.0))

    want = mode(f)(X)
    with s2s.debug_nans():
        assert_allclose(mode(f)(X), want)


def test_it_applies_to_a_derivative_that_is_compiled_and_ends_with_the_block():
    gradient = s2s.grad(steep)
    gradient(X)
    with pytest.raises(FloatingPointError), s2s.debug_nans():
        gradient(X)
    assert np.isfinite(gradient(X)).all()


def test_a_pullback_is_inspected():
    with s2s.debug_nans():
        _, pullback = s2s.vjp(np.sqrt, X)
        assert_allclose(pullback(np.array([2.0, 0.0, 4.0]))[0], [1, 0, 1])
        with pytest.raises(FloatingPointError, match="`sqrt`"):
            pullback(np.ones(3))


def test_a_bad_tangent_is_blamed_on_the_caller():
    with s2s.debug_nans(), pytest.raises(FloatingPointError, match="a tangent, a cotangent"):
        s2s.jvp(np.sin, (1.0,), (np.nan,))
