"""The value alone as native code, and derivatives that `njit` code calls."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s
from s2s.driver import runner

numba = pytest.importorskip("numba")
X = np.linspace(0.2, 1.0, 8)
SLOPES = 2 * X * 0.9 ** np.arange(7, -1, -1)


def smoothed(x):
    level = 0.0
    for v in x:
        level = 0.9 * level + v * v
    return level


def test_jit_is_a_kernel_that_can_be_differentiated():
    compiled = s2s.jit(smoothed)
    assert compiled(X) == pytest.approx(smoothed(X), rel=1e-14)
    assert "@kernel" in compiled.source(X) and not compiled.explain(X).fallbacks
    assert_allclose(s2s.grad(compiled)(X), SLOPES)


def test_jit_writes_to_its_argument():
    def halved(x):
        for k in range(len(x)):
            x[k] /= 2

    x = X.copy()
    assert s2s.jit(halved)(x) is None
    assert_allclose(x, X / 2)


def test_jit_leaves_each_tie_to_the_derivative_that_meets_it():
    def blend(weights):
        total = 0.0
        for k, weight in enumerate(weights):
            if weight != 0:
                total += (weight - k) ** 2 - k**2
        return total

    def descend(weights):
        for _ in range(3):
            weights = weights - 0.25 * s2s.grad(blend)(weights)
        return weights

    compiled = s2s.jit(descend)
    for _ in range(3):
        assert_allclose(compiled(np.zeros(3)), 0.875 * np.arange(3))


def test_a_pullback_runs_as_a_kernel_on_what_the_function_saw(monkeypatch):
    x, scale = X.copy(), np.array([2.0, 3.0])

    def scaled(x):
        return smoothed(x) * scale

    monkeypatch.delattr(runner.Runner, "reverse")
    value, pullback = s2s.vjp(scaled, x, backend="numba")
    assert_allclose(value, scaled(X))
    assert_allclose(pullback(np.ones(2))[0], 5 * SLOPES)
    x[:], scale[:] = 7.0, [1.0, 0.0]
    assert_allclose(pullback(scale)[0], 2 * SLOPES)
    assert np.all(x == 7.0) and scale.tolist() == [1.0, 0.0]


def test_a_native_pullback_can_be_differentiated():
    _, pullback = s2s.vjp(smoothed, X, backend="numba")
    assert_allclose(s2s.grad(lambda seed: np.sum(pullback(seed**2)[0]))(3.0), 6 * SLOPES.sum())


def test_vjp_has_the_effects_of_its_function_once(capsys):
    def talkative(x):
        print("called")
        return smoothed(x)

    assert_allclose(s2s.vjp(talkative, X, backend="numba")[1](1.0)[0], SLOPES)
    assert capsys.readouterr().out == "called\n"


def test_njit_code_calls_a_gradient():
    gradient = s2s.grad(smoothed, backend="numba")
    assert_allclose(numba.njit(lambda x: x - gradient(x))(X), X - SLOPES)


def test_the_typing_error_has_our_reason():
    def talkative(x):
        for entry in x:
            print(entry)
        return x @ x

    gradient = s2s.grad(talkative, backend="numba")
    with pytest.raises(numba.TypingError, match="is not native code: `print` stays on NumPy"):
        numba.njit(lambda x: gradient(x))(X)


def test_a_native_pullback_through_an_njit_function_beside_a_dead_proxy():
    @numba.njit
    def squares(x):
        total = 0.0
        for entry in x:
            total += entry * entry
        return total

    def f(x):
        return squares(x)

    f.owner = weakref.proxy(np.ones(1))
    x = np.linspace(0.1, 2.0, 300)
    _, pullback = s2s.vjp(f, x, backend="numba")
    assert_allclose(pullback(1.0)[0], 2 * x)


def test_a_native_pullback_leaves_the_callers_arrays_alone_in_any_thread():
    x = X.copy()
    _, pullback = s2s.vjp(smoothed, x, backend="numba")
    x += 1.0
    x.flags.writeable = False
    with ThreadPoolExecutor(3) as pool:
        for (found,) in pool.map(pullback, [1.0] * 30):
            assert_allclose(found, SLOPES)


def test_vjp_of_a_labelled_argument():
    series = pytest.importorskip("pandas").Series([1.0, 2.0], ["a", "b"])
    (found,) = s2s.vjp(lambda s: (s * s).sum(), series, argnums=0, backend="numba")[1](1.0)
    assert found.to_dict() == {"a": 2.0, "b": 4.0}
