"""Constants of narrow types, extreme sizes, and what Python's own numbers do."""

import math

import numpy as np
import pytest
from checking import check, slope
from numpy.testing import assert_allclose
from scipy import signal, special

import s2s

P = np.array([0.7, 1.3, 0.4])
BYTES = np.array([3, 200, 255], np.uint8)


def subtracted_at(p):
    y = 2 * p
    np.subtract.at(y, [0, 0, 2], BYTES)
    return y * y


NARROW = {
    "roll": lambda p: np.roll(p**2, np.uint32(1)),
    "roll by an array": lambda p: np.roll(np.outer(p, P), np.array([1, 2], np.uint8), (0, 1)),
    "bessel": lambda p: special.jv(np.arange(3, dtype=np.uint32), p),
    "bessel of uint64": lambda p: special.iv(np.arange(3, dtype=np.uint64), p),
    "bessel slope": lambda p: special.jvp(np.uint8(1), p, 1),
    "polyval": lambda p: np.polyval(np.array([20000, 3, 1], np.int16), p),
    "polyval of int32": lambda p: np.polyval(np.array([2**31 - 1, 3, 1], np.int32), p),
    "base": lambda p: BYTES**p,
    "half base": lambda p: BYTES.astype(np.float16) ** p,
    "exponent": lambda p: p ** np.arange(3, dtype=np.uint8),
    "ratio": lambda p: special.fdtr(BYTES, p + 4, np.uint8(2)),
    "subtract.at": subtracted_at,
    "correction": lambda p: np.var(np.tile(p, 100), correction=np.uint8(1)),
    "count": lambda p: signal.resample(p, np.uint8(4)),
    "shape": lambda p: np.resize(p, (np.uint8(2), np.uint8(5))),
    "weights": lambda p: p[0] * np.histogramdd(p[:, None], 1, weights=BYTES)[0],
}


@pytest.mark.parametrize("name", NARROW)
def test_narrow_constants(name):
    check(NARROW[name], P, switches=(), second=name in ("bessel", "base"))


def test_a_narrow_factor_is_not_copied():
    assert "asarray" not in s2s.grad(lambda p: np.sum(BYTES * p)).source(P)


@pytest.mark.parametrize("powers", [np.arange(4), np.arange(4.0), np.arange(4, dtype=np.uint8)])
def test_higher_derivatives_of_whole_powers_at_zero(powers):
    second = s2s.grad(s2s.grad(lambda x: np.sum(x**powers)))
    assert second(0.0) == 2.0
    assert s2s.grad(second)(0.0) == 6.0


@pytest.mark.parametrize("hypot", [np.hypot, math.hypot])
@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_hypot_at_any_scale(hypot, size):
    def f(x):
        return hypot(size * x, size) / size

    assert_allclose([s2s.grad(f)(1.0), s2s.jvp(f, (1.0,), (1.0,))[1]], 0.5**0.5)


@pytest.mark.parametrize(
    "same", [lambda y: y.conj(), lambda y: y.conjugate(), lambda y: y.real, np.real, np.conj]
)
@pytest.mark.parametrize("factor", [2.0, 2.0 + 1j])
def test_aliases_are_those_of_numpy(same, factor):
    def f(p):
        y = factor * p
        other = same(y)
        y[0] = p[1] * p[2]
        return other * other

    check(f, P, second=False)


def test_conjugate_of_a_scalar():
    check(lambda x, p: x.conjugate() * p[0].conj() * (1j * x).conjugate(), 0.3, P)


def modulus_of_a_root(b):
    return abs((-b + (b * b - 4) ** 0.5) / 2 + 1)


def roots_in_a_loop(x):
    total = 0.0
    for k in range(4):
        total = total + 0.5 * total * x + (x - k) ** 1.5
    return total.real


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize(
    "f", [modulus_of_a_root, roots_in_a_loop, lambda x: abs(pow(-2, x)), lambda x: ((-x) ** x).imag]
)
def test_a_power_of_a_negative_float_is_complex(f, backend):
    pytest.importorskip(backend)
    for x in (3.5, 1.25):
        want = f(x), slope(lambda h, x=x: f(x + h))
        assert_allclose(s2s.value_and_grad(f, backend=backend)(x), want, rtol=1e-7)
    check(f, 1.25, switches=())


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_power_of_a_negative_numpy_float_is_nan():
    assert np.isnan(s2s.value_and_grad(modulus_of_a_root)(np.float64(1.0))).all()


def test_a_complex_power_is_refused_where_the_code_cannot_run_again():
    def f(x, log):
        log[0] += 1
        return modulus_of_a_root(x)

    log = np.zeros(1)
    with pytest.raises(s2s.UnsupportedError, match="is complex"):
        s2s.grad(f)(1.0, log)
    assert log[0] <= 1


def test_a_complex_power_is_noticed_where_only_its_slope_is_used():
    assert_allclose(s2s.grad(lambda x: (x**1.25).real)(-1.0), 1.25 * math.cos(math.pi / 4))
