"""A dumped module is right, or refuses the call."""

import importlib
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_cli import dumped, run  # noqa: F401

import s2s

SETTINGS = """\
import enum
import functools
from dataclasses import dataclass

import numpy as np


class Norm(enum.Enum):
    ONE, TWO = 1, 2


@dataclass
class Options:
    power: int = 2
    mode: str = "sum"


class Layer:
    gain = 2.0

    def __init__(self):
        self.bias = 1.0

    def __call__(self, x):
        return self.gain * x + self.bias


AXIS, CUBED, MODE, RIDGE, NORM = 0, False, "sum", None, Norm.TWO
ACT, KNOWN, TERMS = np.tanh, frozenset(["sum"]), [1.0, 2.0]
WEIGHTS, SHIFT, TABLE = np.array([1.0, 2.0]), np.ones(2), {"a": 1.0}
MANY, COLUMN = [float(k) for k in range(20)], np.ones(1)
OPTIONS, LAYER = Options(), Layer()
SQUASH = lambda x: x / 2


def scaled(k):
    return lambda x: k * x


SCALED = scaled(3.0)


@functools.wraps(np.square)
def helper(x):
    return x * x


def f(a, shift=SHIFT):
    y = ACT(np.sum(a, axis=AXIS) * WEIGHTS / 20 + shift) * COLUMN
    y = y**3 if CUBED else helper(SQUASH(SCALED(LAYER(y))))
    y = y * sum(TERMS) * sum(TABLE.values()) * sum(MANY) + (0 if RIDGE is None else RIDGE * y)
    y = y**OPTIONS.power if NORM is Norm.TWO and OPTIONS.mode == "sum" else y
    return np.sum(y) if MODE in KNOWN else np.mean(y)


def written(x, out):
    out[0] = 3 * x[0]
    return np.sum(out * x)


def filled(x, k):
    a = np.full(2, k)
    a[0] = 0.5
    return np.sum(a * x)


def asks(x, k):
    return np.sum(x * (2 if isinstance(k, int) else k))


def stepped(x, k):
    before = k
    k *= 2
    return np.sum(x * before)


def doubled(x, data):
    return np.sum(x * np.sum((data + data) ** 2))


def through(x, fn):
    return np.sum(fn(x))


def damped(x, rate=AXIS + 0.5):
    return rate * x


def pure(x):
    return np.sum(helper(x))


PAIRS, RUNS = [(1.0, 2.0)] * 300, [[1.0] * (k % 3) for k in range(300)]


def tabulated(x):
    return x * (sum(a * b for a, b in PAIRS) + sum(sum(run) for run in RUNS))
"""
A, X = np.array([[1.0, 2.0], [3.0, 5.0]]), np.array([0.5, 2.0])


@pytest.fixture
def dump(dumped, run, tmp_path):  # noqa: F811
    (tmp_path / "settings.py").write_text(SETTINGS)

    def load(name, *words):
        assert "needs s2s" not in run("dump", f"settings.py:{name}", *words).err
        return dumped(f"settings.py:{name}", *words), sys.modules["settings"]

    return load


@pytest.mark.parametrize(
    "change",
    [
        *("AXIS = 1", "CUBED = True", "MODE = 'mean'", "RIDGE = 0.5", "NORM = Norm.ONE"),
        *("ACT = np.sin", "KNOWN = frozenset()", "TERMS.append(1.0)", "TABLE['b'] = 1.0"),
        *("WEIGHTS = np.ones((2, 2))", "WEIGHTS = np.ones(1)", "COLUMN = np.ones(2)"),
        *("MANY[3] = np.ones(2)", "OPTIONS.mode = 'other'", "LAYER.gain = 5.0"),
        *("helper = np.sin", "helper = scaled(2.0)", "SQUASH = scaled(2.0)"),
        "Layer.__call__ = lambda self, x: x",
    ],
)
def test_a_global_that_is_built_in_has_changed(dump, change):
    gradient, module = dump("f", "--args", "float64[:, :]")
    assert_allclose(gradient(A), s2s.grad(module.f)(A))
    exec(change, vars(module))
    with pytest.raises(ValueError, match="settings.*Dump it again"):
        gradient(A)


def test_long_tables_are_read_at_each_call(dump):
    gradient, module = dump("tabulated", "--args", "float")
    assert gradient(1.0) == 900
    module.PAIRS[0] = (5.0, 2.0)
    module.RUNS[0].append(3.0)
    assert gradient(1.0) == 911


def test_numbers_are_read_at_each_call(dump):
    gradient, module = dump("f", "--args", "float64[:, :]")
    change = "WEIGHTS = -WEIGHTS; SHIFT[0] = 0; TERMS[0] = 4.0; MANY += [2.0]; SCALED = scaled(0.5)"
    exec(f"{change}; OPTIONS.power = 3; Layer.gain = 0.1", vars(module))
    assert_allclose(gradient(A), s2s.grad(module.f)(A))


def test_a_function_whose_source_has_changed(dump, tmp_path, monkeypatch):
    gradient, module = dump("pure")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    remarks = SETTINGS.replace("return x * x", '"""Square it."""\n    return (x * x)  # so')
    (tmp_path / "settings.py").write_text(f"\n\n{remarks}")
    importlib.reload(module)
    assert_allclose(gradient(X), 2 * X)
    (tmp_path / "settings.py").write_text(SETTINGS.replace("return x * x", "return x + x"))
    importlib.reload(module)
    with pytest.raises(ValueError, match="settings.helper"):
        gradient(X)
    del sys.modules["settings"]  # it reads no global, so it runs by itself
    assert_allclose(gradient(X), 2 * X)


def test_a_default_that_names_a_global(run, tmp_path):  # noqa: F811
    (tmp_path / "settings.py").write_text(SETTINGS)
    text = run("dump", "settings.py:damped").out
    sys.modules["settings"].damped.__defaults__ = (2.0,)  # as after an edit of the global
    exec(text, scope := {})
    assert scope["damped_grad"](1.0) == 2.0


def test_a_function_as_an_argument(dump):
    gradient, module = dump("through", "--at", "np.ones(2), SCALED")
    assert_allclose(gradient(X, module.scaled(5.0)), 5.0)
    with pytest.raises(ValueError, match="fn"):
        gradient(X, module.SQUASH)


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_overlapping_arguments(dump, backend):
    pytest.importorskip(backend)
    gradient, _ = dump("written", "--args", "float64[:], float64[:]", "--backend", backend)
    x = np.arange(1.0, 5.0)
    with pytest.raises(ValueError, match="`out` is written, and shares memory with `x`"):
        gradient(x[:2], x[1:3])
    assert_allclose(gradient(x[::2], x[1::2]), [6.0, 4.0])
    assert_allclose(x, [1, 3, 3, 4])


@pytest.mark.parametrize("name", ["filled", "asks", "stepped", "doubled"])
@pytest.mark.parametrize("kinds", ["", "float64[:], float", "float64[:], float64[:]"])
def test_other_kinds_of_numbers(dumped, tmp_path, name, kinds):  # noqa: F811
    (tmp_path / "settings.py").write_text(SETTINGS)
    gradient = dumped(f"settings.py:{name}", *["--args", kinds] * bool(kinds))
    plain, accepted = s2s.grad(getattr(sys.modules["settings"], name)), 0
    for (
        text
    ) in "3.0 3 True np.float64(3) np.float32(3) np.array(3.0) X X.astype(int) [1.0]".split():
        try:
            found = gradient(X, eval(text, {"np": np, "X": X.copy()}))
        except TypeError as error:
            assert "--args" in str(error)
        else:
            given = eval(text, {"np": np, "X": X.copy()})
            if type(given) is list and not isinstance(gradient, s2s.Derivative):
                given = np.array(given)  # a module that runs by itself takes it for an array
            assert_allclose(found, plain(X, given), err_msg=text)
            accepted += 1
    assert accepted


@pytest.mark.parametrize(
    "x", [X.astype(np.float32), X.astype(">f8"), np.ma.array(X), np.array(1.0), 1.0]
)
def test_nothing_is_converted_that_could_behave_otherwise(dump, x):
    with pytest.raises(TypeError, match=r"`x` is of type .* float64\[:\]"):
        dump("pure", "--args", "float64[:]")[0](x)


def test_what_any_derivative_converts(dump):
    gradient, _ = dump("doubled", "--args", "float64[:], float")
    for k in (3, 3.0, np.float64(3)):
        assert_allclose(gradient(np.arange(2), k), 36.0)
    assert_allclose(gradient([0, 1], 3), 36.0)
    tangent, _ = dump("pure", "--args", "float64[:]", "--mode", "tangent")
    assert tangent(X, tangent=[0, 1])[1] == 4.0
    adjoint, _ = dump("pure", "--args", "float", "--mode", "adjoint")
    assert adjoint(3, cotangent=1)[1] == 6.0
    product, _ = dump("pure", "--args", "float64[:]", "--mode", "hvp")
    assert_allclose(product(X, [0, 1]), [0, 2])
