"""Calls at infinite, huge or tied arguments, where the variation checker has found faults."""

import cmath
import math
import statistics

import numpy as np
import pytest
from scipy import special

import s2s

X = np.array([0.3, -1.2, 0.8])
SLOPES = {
    "arctan2": (lambda x: np.arctan2(x, 1.0), np.inf, 0.0),
    "power of infinity": (lambda x: np.power(x, -x), np.inf, 0.0),
    "unwrap": (lambda x: np.unwrap(x * X, period=np.inf)[1], 1.0, -1.2),
    "repeated last knot": (lambda x: np.interp(2.0, [0, 2, 2], x * X), 1.0, 0.8),
    "infinite last knot": (lambda x: np.interp(np.inf, [0, 2, np.inf], x * X), 1.0, 0.8),
    "equal readings": (lambda x: np.std(np.full(3, 0.1) + x), 0.0, 0.0),
    "equal columns": (lambda x: np.std(np.full((3, 2), 0.1) + x, axis=0)[1], 0.0, 0.0),
    "weibull": (lambda x: np.random.default_rng(0).weibull(x * np.arange(2))[0], 1.0, 0.0),
    "real polynomial": (lambda x: np.poly(np.array([1 + 1j * x, 1])).imag[1], 0.0, -1.0),
    "gammainc": (lambda a: special.gammainc(a, 2.0), np.inf, 0.0),
    "gammainc of a tiny shape": (lambda a: special.gammainc(a, 0.5), 1e-12, -special.exp1(0.5)),
    "betainc of a tiny shape": (lambda a: special.betainc(a, 1.0, 0.2), 1e-12, math.log(0.2)),
    "betainc, mirrored": (lambda b: special.betainc(1.0, b, 0.8), 1e-12, -math.log(0.2)),
    "binom beyond n": (lambda k: special.binom(1.0, k), 400.0, -1 / (400 * 399)),
    "zeta": (special.zeta, 1e150, 0.0),
    "erfcx": (lambda x: special.erfcx(x + 1e9j).real, -1.0, 1e-18 / math.sqrt(math.pi)),
    "fdtr": (lambda x: special.fdtr(2.0, 2.0, x), 3.0, 1 / 16),
    "ellipkinc": (
        lambda m: special.ellipkinc(1.55, m),
        1.0,
        (math.tan(1.55) / math.cos(1.55) - math.asinh(math.tan(1.55))) / 4,
    ),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", SLOPES)
def test_slope(name):
    function, x, right = SLOPES[name]
    found = [s2s.grad(function)(x), s2s.tangent(function)(x, tangent=1.0)[1]]
    np.testing.assert_allclose(found, right, rtol=1e-10)


def test_an_overflowed_exprel_does_not_hang():
    assert s2s.grad(special.exprel)(1e150) == np.inf


def test_partition_follows_equal_entries():
    x = np.random.default_rng(0).integers(0, 9, 40).astype(float)
    apart = 1e-6 * np.arange(40)
    _, tangent = s2s.jvp(lambda x: np.partition(x, 17), (x,), (apart,))
    np.testing.assert_allclose(np.partition(x, 17) + tangent, np.partition(x + apart, 17), 1e-12)


def spectrum_into_buffer(x):
    out = np.zeros(4)
    return np.fft.hfft(x, out=out) + out


AS_PLAIN = {
    "histogram": lambda x: np.histogram([0, 1, 2], [0, 1, 2, 3], weights=x * [1, np.nan, 1])[0],
    "hfft": spectrum_into_buffer,
    "lgamma": lambda x: math.lgamma(x[0] - np.inf),
    "log of zero": lambda x: cmath.log(0 * x[0], 2.0).real,
    "harmonic_mean": lambda x: statistics.harmonic_mean([0.5, 2.0], np.float32(x[::2])),
    "fdtr": lambda x: special.fdtr(x * [0, -1, 1], 2.0, np.inf),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", AS_PLAIN)
def test_value_is_the_plain_one(name):
    function = AS_PLAIN[name]
    np.testing.assert_allclose(s2s.jvp(function, (X,), (X,))[0], function(X), 1e-6, strict=True)


@pytest.mark.parametrize("bins", [7, [0.0, 0.1, 0.1, 0.9, 1.0], [-np.inf, 0.5, np.inf]])
def test_a_long_histogram_puts_each_weight_in_its_bin(bins, rng):
    sample = np.concatenate([rng.uniform(-0.2, 1.2, 2000), np.linspace(0, 1, 71), [np.nan]])
    scores, weights = np.arange(1.0, 8.0), np.ones(len(sample))

    def score(weights):
        counts = np.histogram(sample, bins, (0, 1), weights=weights)[0]
        return counts @ scores[: len(counts)]

    value, gradient = s2s.value_and_grad(score)(weights)
    assert value == score(weights) == gradient.sum()
    assert [score(unit) for unit in np.eye(72, len(sample), 2000)] == list(gradient[2000:])
