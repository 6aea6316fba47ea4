import math
from dataclasses import dataclass

import numpy as np
import pytest

import s2s

X = np.array([0.3, 1.2, -0.7])


@dataclass
class Layer:
    kernel: np.ndarray
    size: int = 2


def overwrites(x, rng):
    x[0] = x[1] * x[2]
    return x * rng.normal(size=3) + np.random.rand()


@pytest.mark.parametrize(
    "f, args",
    [
        (lambda x: np.sin(x) * np.sum(x), (X,)),
        (lambda x: x**3, (2,)),
        (lambda x: math.log(x), (1e-9,)),
        (lambda x: math.sqrt(x - 1), (1.0001,)),
        (lambda x: np.sin(1e4 * x), (X,)),
        (lambda x: 1e9 + np.exp(x), (X,)),
        (lambda x, unused: np.cos(x), (np.zeros(2), 1.0)),
        (lambda x: np.sum(np.tanh(x)), (np.linspace(-2, 2, 500, dtype=np.float32),)),
        (
            lambda x: np.exp(x.astype(np.float32)).astype(float) * x.astype(np.float32),
            (X.astype("f"),),
        ),
        (lambda z: np.abs(z) * z, (X + 1j,)),
        (lambda p, n: {"y": p["layer"].kernel * n, "n": n}, ({"layer": Layer(X)}, 3)),
        (overwrites, (X.copy(), np.random.default_rng(0))),
    ],
)
def test_right_derivatives_pass(f, args):
    before = repr(args)
    assert s2s.check_grads(f, args) is None
    assert repr(args) == before


def with_slope(slope):
    @s2s.custom_jvp
    def square(x):
        return x * x

    square.defjvp(lambda primals, tangents: (square(*primals), slope(*primals) * tangents[0]))
    return square


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_the_message_names_mode_argument_entry_and_amount(mode):
    error = np.zeros((20, 30))
    error[7, 11] = 0.01
    square = with_slope(lambda x: 2 * x + error)

    def f(scale, params):
        return scale * np.sum(square(params["layer"].kernel), axis=1)

    with pytest.raises(AssertionError) as caught:
        s2s.check_grads(f, (1.0, {"layer": Layer(np.ones((20, 30)))}), modes=[mode])
    words = " ".join(str(caught.value).split())
    assert words.startswith(f"{mode} mode")
    assert "result[7] with respect to params['layer'].kernel[7, 11]" in words
    assert "s2s 2.01 differences 2" in words and "off by 0.01" in words


def test_second_order_finds_what_first_order_cannot():
    square = with_slope(lambda x: 2 * s2s.stop_gradient(x))
    s2s.check_grads(square, (X,))
    with pytest.raises(AssertionError, match="forward over forward mode"):
        s2s.check_grads(square, (X,), order=2)
    s2s.check_grads(lambda x, k=1.0: np.sin(k * x), (X,), order=2, kwargs={"k": 2.0})


@pytest.mark.parametrize(
    "f, x, message",
    [
        (with_slope(lambda x: 2.001 * x), 1e-6, "relative 0.0005"),
        (with_slope(lambda x: np.nan * x), 1.0, "s2s +nan"),
        (lambda x: max(x, 0.0), 0.0, "kink"),
        (lambda x: x**1.5 * np.sqrt(x), np.zeros(1), "edge of the function's domain"),
        (lambda x: x * np.inf, 1.0, "result is inf"),
    ],
)
def test_wrong_derivatives_and_bad_points_fail(f, x, message):
    with pytest.raises(AssertionError, match=message):
        s2s.check_grads(f, (x,))


def test_wrong_use():
    with pytest.raises(TypeError, match="args must be a tuple"):
        s2s.check_grads(np.sin, X)
    with pytest.raises(ValueError, match="order"):
        s2s.check_grads(np.sin, (X,), order=0)
    with pytest.raises(ValueError, match="modes"):
        s2s.check_grads(np.sin, (X,), modes=["sideways"])
    with pytest.raises(TypeError, match="no float"):
        s2s.check_grads(lambda x: len(x), (X,))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize(
    ("f", "x", "reason"),
    [
        (lambda x: np.sum(np.sqrt(x) * x), [1.0, 0.0], "gives nan, so the point is on the edge"),
        (lambda x: math.asin(x[1]) + x[0], [0.0, 1.0], "raises ValueError"),
        (lambda x: x[x >= 0], [1.0, 0.0], "another shape"),
    ],
)
def test_it_says_why_there_are_no_differences(f, x, reason, mode):
    with pytest.raises(AssertionError, match=rf"(?s)cannot be checked.* x\[1\].*{reason}"):
        s2s.check_grads(f, (np.array(x),), modes=mode)
