"""A derivative has the effects of one plain call, and sees names as they are now."""

import collections
import logging
import random
import sys
import types
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

X = np.array([0.7, -0.4, 1.3])
MODULE = sys.modules[__name__]
CALLS, SCALE, TABLE, OPTIONS = 0, 2.0, np.ones(3), {"power": 2}
TRANSFORMS = {
    "grad": lambda f, x: s2s.grad(f)(x),
    "jvp": lambda f, x: s2s.jvp(f, (x,), (X,)),
    "vjp twice": lambda f, x: list(map(s2s.vjp(f, x)[1], [1.0, 2.0])),
    "jacfwd": lambda f, x: s2s.jacfwd(f)(x),
    "hessian": lambda f, x: s2s.hessian(f)(x),
    "hvp": lambda f, x: s2s.hvp(f)(x, X),
    "reverse over reverse": lambda f, x: s2s.jacrev(s2s.grad(f))(x),
}


class Model:
    def __init__(self):
        self.calls, self.history, self.work = 0, [], np.zeros(3)
        self.rng, self.recent = np.random.default_rng(0), collections.deque(maxlen=2)
        self.chance, self.batches = random.Random(0), iter(range(100))

    def state(self):
        drawn = [self.rng.random(), self.chance.random(), np.random.rand(), next(self.batches)]
        return [self.calls, len(self.history), *self.history, *self.work, *self.recent, *drawn]

    def static(self, x):
        self.calls += 1
        for step in range(4):
            self.work += np.sin(x) * self.rng.normal(size=3)
            print("step", step, f"{self.work[0]:.3f}")
        self.rng.random()
        x *= self.work
        self.history.append(loss := x @ x + np.random.rand())
        warnings.warn("careful", stacklevel=1)
        logging.getLogger(__name__).warning("loss %.3f", loss)
        return loss

    def dynamic(self, x):
        global CALLS
        CALLS += 1
        try:
            loss = self.static(x) * self.chance.random() + next(self.batches)
        finally:
            self.recent.append(x[0])
            sys.stdout.write(f"done {CALLS}\n")
        return loss


@pytest.mark.parametrize("method", ["static", "dynamic"])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_effects_happen_once(name, method, capsys, caplog, monkeypatch):
    def effects(run):
        monkeypatch.setattr(MODULE, "CALLS", 0)
        np.random.seed(0)
        caplog.clear()
        model, x = Model(), X.copy()
        with pytest.warns(UserWarning) as warned:
            run(getattr(model, method), x)
            run(getattr(model, method), x)
        return [*model.state(), *x, CALLS, len(warned)], capsys.readouterr().out, caplog.messages

    numbers, *texts = effects(TRANSFORMS[name])
    want, *want_texts = effects(lambda f, x: f(x))
    assert_allclose(numbers, want)
    assert texts == want_texts


def test_writes_before_an_exception_stay():
    def f(x, log):
        x[0] = 5.0
        log.append("started")
        if x[1] < 0:
            raise ValueError
        return x @ x

    with pytest.raises(ValueError):
        s2s.grad(f)(x := X.copy(), log := [])
    assert x[0] == 5.0 and log == ["started"]


def test_a_differentiated_container_receives_its_writes():
    def f(params):
        params["w"] = params["w"] * 2
        params["steps"] += 1
        return params["w"] @ params["w"]

    params = {"w": X, "steps": 0}
    assert_allclose(s2s.grad(f)(params)["w"], 8 * X)
    assert_allclose([*params["w"], params["steps"]], [*(2 * X), 1])


def test_what_an_earlier_call_left_behind_is_a_constant():
    def f(x, space):
        previous, space.last = space.last, x * x
        return previous @ x

    gradient, space = s2s.grad(f), types.SimpleNamespace(last=np.zeros(3))
    assert_allclose([gradient(X, space), gradient(X, space)], [0 * X, X * X])


def activation(t):
    return np.sin(t)


class Kernel:
    width = 1.0

    def __call__(self, t):
        return t / self.width


KERNEL = Kernel()


def shifted(t, by=0.5):
    return t + by


def uses_names(x):
    return SCALE * sum(KERNEL(activation(shifted(x))) ** OPTIONS["power"] * TABLE) + abs(x[0])


def uses_names_dynamically(x):
    try:
        return uses_names(x)
    finally:
        pass


CHANGES = {
    "number": lambda patch: patch.setattr(MODULE, "SCALE", 5.0),
    "type of a number": lambda patch: patch.setattr(MODULE, "SCALE", 3),
    "array": lambda patch: patch.setattr(MODULE, "TABLE", X),
    "rank of an array": lambda patch: patch.setattr(MODULE, "TABLE", np.array(2.0)),
    "entry": lambda patch: patch.setitem(OPTIONS, "power", 3),
    "helper": lambda patch: patch.setattr(MODULE, "activation", lambda t: t * t),
    "helper for a ufunc": lambda patch: patch.setattr(MODULE, "activation", np.cos),
    "code": lambda patch: patch.setattr(activation, "__code__", (lambda t: t**3).__code__),
    "default": lambda patch: patch.setattr(shifted, "__defaults__", (2.0,)),
    "class attribute": lambda patch: patch.setattr(Kernel, "width", 3.0),
    "field": lambda patch: patch.setitem(vars(KERNEL), "width", 3.0),
    "method": lambda patch: patch.setattr(Kernel, "__call__", lambda self, t: t * t),
    "builtin": lambda patch: patch.setattr(MODULE, "abs", np.cos, raising=False),
    "module": lambda patch: patch.setattr(MODULE, "np", types.SimpleNamespace(sin=np.exp)),
}


@pytest.mark.parametrize("f", [uses_names, uses_names_dynamically])
@pytest.mark.parametrize("name", CHANGES)
def test_a_rebound_name_takes_effect_on_the_next_call(name, f):
    derivative, steps = s2s.value_and_grad(f), 1e-6 * np.eye(3)
    before = derivative(X)
    with pytest.MonkeyPatch.context() as patch:
        CHANGES[name](patch)
        value, gradient = derivative(X)
        want, slopes = f(X), [(f(X + h) - f(X - h)) / 2e-6 for h in steps]
    assert value != before[0]
    assert_allclose([value, *gradient], [want, *slopes], rtol=1e-6, atol=1e-7)
    assert_allclose(derivative(X)[1], before[1])


def test_a_closure_variable_is_read_at_each_call():
    scale, helper = 2.0, np.sin
    gradient = s2s.grad(lambda t: scale * helper(t))
    assert gradient(0.0) == 2
    scale, helper = 3.0, lambda t: 5 * t
    assert gradient(0.0) == 15


def test_a_trial_may_ask_a_logger():
    def loss(x):
        if logging.getLogger(__name__).getEffectiveLevel() <= logging.DEBUG:
            return 0.0
        return x[1] if x[0] == 1.0 else x[0] * x[1]

    assert_allclose(s2s.grad(loss)(np.array([1.0, 3.0])), [3.0, 1.0])
