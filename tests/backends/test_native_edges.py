"""At the edges of the number types, a kernel gives the plain call's outcome."""

import numpy as np
import pytest

import s2s

pytest.importorskip("llvmlite")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
ONES, SINGLE = np.ones(3), np.ones(3, np.float32)


def branch_cut(x):
    s = 0.0
    for i in range(len(x)):
        s += np.sqrt(-4.0 * complex(x[i], 0.0)).imag
    return s


def flag_sum(x):
    on, s = False, 0.0
    for v in x:
        s += v * (on + on)
        on = v > 0
    return s


def clamp_uint8(x, k):
    s = 0.0
    for i in range(len(x)):
        s += x[i] * (min(k[i], 200) * 2)
    return s


def python_or_f32(x):
    t, s = 1e8 + 0.5, 0.0
    for v in x:
        s += (t - 1e8) * v
        t = np.float32(1e8) * v
    return s


def int_or_float(x):
    c, s = 0, 0.0
    for v in x:
        s += np.arctan2(-c, -v)
        c = v
    return s


def big_counter(x, n):
    s = 0.0
    for i in range(n, n + 4):
        s += x[0] * (i * 60 % 7)
    return s


def spacing_f32(x):
    s = 0.0
    for v in x:
        s += np.spacing(v) + (np.nextafter(v, np.float32(9)) - v)
    return s


def pow_edges(x):
    y = np.zeros((3, 2))
    for i in range(len(x)):
        y[i, 0], y[i, 1] = x[i] ** -0.5, x[i] ** 1.5
    return y


def isclose_unsigned(x, k):
    s = 0.0
    for i in range(len(x)):
        s += x[i] * np.isclose(k[0], k[1], atol=2)
    return s


def narrow_overflow(x, n):
    s = 0.0
    for i in range(len(x)):
        s += x[i] * np.uint8(n + i)
    return s


def broadcast_down(x):
    s = 0.0
    for i in range(x.size):
        s += np.sum(np.broadcast_to(x * i, (3,)))
    return s


def clip_python_float(x):
    for _ in range(len(x)):
        x = np.clip(0.1, x, 5)
    return x


def singular_inverse(a):
    s = 0.0
    for i in range(len(a)):
        s += np.linalg.inv(a * 2.0**i)[0, 0]
    return s


def slogdet_underflow(a):
    s = 0.0
    for i in range(len(a)):
        s += np.linalg.slogdet(a * 2.0**i)[1]
    return s


def list_of_python_and_f32(x):
    h = [0.1]
    for v in x:
        h.append(v * h[-1])
    return np.array(h)


VALUES = {
    branch_cut: [ONES],
    flag_sum: [ONES],
    clamp_uint8: [ONES, np.full(3, 150, np.uint8)],
    python_or_f32: [SINGLE],
    int_or_float: [ONES],
    big_counter: [ONES, 2**60],
    spacing_f32: [SINGLE],
    pow_edges: [np.array([-0.0, -np.inf, 1.0])],
    isclose_unsigned: [ONES, np.array([3, 4], np.uint8)],
    clip_python_float: [SINGLE],
    slogdet_underflow: [np.diag([1e-200, 1.234e-123, 1e200])],
    list_of_python_and_f32: [SINGLE],
}


@pytest.mark.parametrize("f", VALUES)
def test_value(f):
    np.testing.assert_allclose(s2s.jit(f)(*VALUES[f]), f(*VALUES[f]), rtol=1e-12, strict=True)


@pytest.mark.parametrize(
    ("f", "args", "error"),
    [
        (narrow_overflow, [ONES, 300], OverflowError),
        (broadcast_down, [ONES[None]], ValueError),
        (singular_inverse, [np.arange(1.0, 10).reshape(3, 3)], np.linalg.LinAlgError),
    ],
)
def test_error(f, args, error):
    with pytest.raises(error):
        s2s.jit(f)(*args)
