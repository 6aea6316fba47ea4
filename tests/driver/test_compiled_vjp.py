"""`vjp` as one program that returns a closure."""

import dataclasses

import numpy as np
import pytest
from checking import compiler, is_static
from numpy.testing import assert_allclose

import s2s
from s2s.driver.request import request_for
from s2s.driver.runner import Runner

X = np.array([0.3, -0.7, 1.1])


@pytest.fixture
def without_dynamic_calls(monkeypatch):
    def refused(*_):
        raise AssertionError("a level was made")

    monkeypatch.setattr(Runner, "new_level", refused)


@dataclasses.dataclass
class Outputs:
    state: np.ndarray
    energy: float
    steps: int


def stepped(p, x):
    if p["rate"] < 0:
        raise ValueError("rate {} is negative".format(p["rate"]))
    for _ in range(4):
        x = x + p["rate"] * np.sin(x)
    return Outputs(x, np.sum(x * x), 4)


def test_a_structured_pullback_makes_no_dynamic_calls(without_dynamic_calls):
    y, pullback = s2s.vjp(stepped, {"rate": 0.15}, X)
    for cotangent in (Outputs(X, None, None), Outputs(None, 2.0, None), Outputs(X, 1.0, None)):
        _, (d_p, d_x) = s2s.adjoint(stepped, (0, 1))({"rate": 0.15}, X, cotangent=cotangent)
        found = pullback(cotangent)
        assert_allclose([found[0]["rate"], *found[1]], [d_p["rate"], *d_x])
    assert_allclose(y.energy, stepped({"rate": 0.15}, X).energy)


def test_later_writes_do_not_reach_the_pullback(without_dynamic_calls):
    weights, x, cotangent = X + 2.0, X.copy(), np.ones(3)
    y, pullback = s2s.vjp(lambda x: np.exp(weights * x * x), x)
    want = y * 2 * weights * x
    x[:], y[:], weights[:] = 5.0, 6.0, 7.0
    pullback(cotangent)[0][:] = 8.0
    assert_allclose(pullback(cotangent)[0], want)
    assert_allclose(cotangent, 1.0)


def test_the_source_has_both_sweeps():
    source = s2s.Derivative(np.tanh, request_for("vjp")).source(X)
    assert "def backward(" in source and "return tanh_x, backward" in source


def test_a_compiled_pullback_can_be_differentiated():
    _, pullback = s2s.vjp(lambda x: np.sin(x) * x, X)
    slope = s2s.grad(lambda c: np.sum(pullback(c * c)[0]))(X)
    assert_allclose(slope, 2 * X * (np.sin(X) + X * np.cos(X)))


@pytest.mark.parametrize("specialize", [True, False])
def test_a_result_that_may_be_an_int(specialize):
    def clipped(x):
        return (0 if x[0] < 0 else x[0] ** 2), x[1] * 3.0

    with compiler(specialize=specialize):
        assert_allclose(s2s.vjp(clipped, X)[1]((1.0, 1.0))[0], [0.6, 3.0, 0.0])
        assert_allclose(s2s.vjp(clipped, -X)[1]((None, 1.0))[0], [0.0, 3.0, 0.0])


def test_a_cotangent_of_another_shape_is_refused():
    assert is_static(s2s.Derivative(np.tanh, request_for("vjp")), X)
    with pytest.raises(ValueError, match=r"cotangent has shape \(2,\), but its value has \(3,\)"):
        s2s.vjp(np.tanh, X)[1](np.ones(2))


def test_a_pullback_is_linear_at_a_cotangent_of_zero():
    _, pullback = s2s.vjp(lambda x: x[0] * x[1] / x[2], X)
    assert_allclose(s2s.jvp(pullback, (0.0,), (1.0,))[1], pullback(1.0))


def test_a_custom_rule_may_write_to_its_residuals():
    def backward(slope, g):
        slope *= g
        return (slope,)

    square = s2s.custom_vjp(lambda x: x * x)
    square.defvjp(lambda x: (x * x, 2 * x), backward)
    assert_allclose(s2s.jacrev(square)(X), np.diag(2 * X))
