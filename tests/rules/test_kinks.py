"""Stated derivatives at kinks, zeros and overflow, where differences say nothing."""

import math
import statistics

import numpy as np
import pytest
from checking import compiler
from numpy.testing import assert_allclose

import s2s

INF, NAN = np.inf, np.nan
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

KINKS = {
    "abs": (lambda x: np.sum(np.abs(x) + np.fabs(x)), [0.0, -1.0], [0, -2]),
    "complex abs": (lambda x: np.sum(np.abs(x * 1j)), [0.0, -1.0], [0, -1]),
    "math.fabs": (lambda x: math.fabs(x[0]) + abs(x[1]), [0.0, 0.0], [0, 0]),
    "hypot": (lambda x: np.hypot(x[0], x[1]) + math.hypot(*x), [0.0, 0.0], [0, 0]),
    "angles": (lambda x: np.arctan2(x[0], x[1]) + np.angle(x[0] + 1j * x[1]), [0.0, 0.0], [0, 0]),
    "dist": (lambda x: math.dist(x, (0.0, 0.0)), [0.0, 0.0], [0, 0]),
    "std": (lambda x: np.std(x) + np.nanstd(x) + statistics.stdev(x), [2.0, 2.0], [0, 0]),
    "max": (np.max, [1.0, 3.0, 3.0], [0, 0.5, 0.5]),
    "min along an axis": (lambda x: np.sum(x.min(1)), [[1.0, 1.0], [0, 2]], [[0.5, 0.5], [1, 0]]),
    "maximum.reduce": (np.maximum.reduce, [3.0, 3.0, 3.0], [1 / 3] * 3),
    "maximum": (lambda x: np.sum(np.maximum(x, 0.0)), [0.0, 1.0, -1.0], [0.5, 1, 0]),
    "fmin": (lambda x: np.fmin(x[0], x[1]), [NAN, 1.0], [0, 1]),
    "ptp": (np.ptp, [1.0, 1.0, 2.0], [-0.5, -0.5, 1]),
    "Python's max": (lambda x: max(x[0], x[1]), [1.0, 1.0], [1, 0]),
    "max of infinities": (np.max, [-INF, -INF], [0.5, 0.5]),
}
ZEROS = {
    "prod, one zero": (np.prod, [2.0, 0.0, 3.0], [0, 6, 0]),
    "prod, two zeros": (np.prod, [2.0, 0.0, 0.0], [0, 0, 0]),
    "prod that underflows": (np.prod, [1e-200, 1e-200, 1e100], [1e-100, 1e-100, 0]),
    "cumprod": (lambda x: np.sum(np.cumprod(x)), [2.0, 0.0, 3.0], [1, 8, 0]),
    "powers of zero": (lambda x: np.sum(x ** np.arange(3)), [0.0, 0.0, 0.0], [0, 1, 0]),
    "exponent of zero": (lambda x: np.sum(0.0**x), [2.0], [0]),
    "polyval at zero": (lambda x: np.polyval(x[:3], x[3]), [1.0, 2, 3, 0], [0, 0, 1, 2]),
    "harmonic mean": (statistics.harmonic_mean, [0.0, 3.0], [2, 0]),
    "sinc": (lambda x: np.sum(np.sinc(x)), [0.0], [0]),
}
LEFT_OUT = {
    "where": (lambda x: np.sum(np.where(x > 0, np.sqrt(x), 0.0)), [-1.0, 0, 4], [0, 0, 0.25]),
    "entropy": (lambda x: np.sum(np.where(x > 0, x * np.log(x), 0.0)), [0.0, 1.0], [0, 1]),
    "mask": (lambda x: np.sum(np.log(x)[x > 0]), [0.0, -1.0, 2.0], [0, 0, 0.5]),
    "index": (lambda x: (1 / x)[1], [0.0, 2.0], [0, -0.25]),
    "overflow": (lambda x: np.sum(np.where(x < 9, np.exp(x), x)), [1e3, 0.0], [1, 1]),
    "nansum": (lambda x: np.nansum(np.sqrt(x)), [-1.0, 4.0], [0, 0.25]),
    "nanmean": (lambda x: np.nanmean(x * x), [NAN, 3.0], [0, 6]),
    "nanmax": (lambda x: np.nanmax(np.sqrt(x)), [-1.0, 0.0, 4.0], [0, 0, 0.25]),
    "nanvar": (lambda x: np.nanvar(x * x), [NAN, 1.0, 2.0], [0, -3, 6]),
    "nanprod": (lambda x: np.nanprod(np.sqrt(x)), [-1.0, 4.0], [0, 0.25]),
    "nanmedian": (lambda x: np.nanmedian(np.sqrt(x)), [-1.0, 4.0], [0, 0.25]),
    "nancumsum": (lambda x: np.sum(np.nancumsum(np.sqrt(x))), [-1.0, 4.0], [0, 0.25]),
    "nan_to_num": (lambda x: np.sum(np.nan_to_num(np.sqrt(x))), [-1.0, 4.0], [0, 0.25]),
    "sum(where=)": (lambda x: np.sum(np.log(x), where=x > 0), [0.0, 2.0], [0, 0.5]),
    "log(where=)": (lambda x: np.log(x, out=None, where=x > 0)[1], [0.0, 2.0], [0, 0.5]),
    "divide(where=)": (
        lambda x: np.divide(x[1], x, out=None, where=x > 0)[2],
        [0.0, 2, 4],
        [0, 0.25, -0.125],
    ),
    "scalar where=": (lambda x: np.sqrt(x[0], out=None, where=x[0] > 0), [4.0], [0.25]),
    "modf(where=)": (lambda x: np.modf(x, where=x > 0)[0][1], [-1.5, 2.5], [0, 1]),
    "mean(where=)": (lambda x: np.mean(np.log(x), where=x > 0), [0.0, 2.0], [0, 0.5]),
    "clip": (lambda x: np.sum(np.clip(np.log(x), -5, 5)), [0.0, 2.0], [0, 0.5]),
    "sqrt of a floor": (lambda x: np.sum(np.sqrt(np.maximum(x, 0))), [-1.0, 4.0], [0, 0.25]),
    "median": (lambda x: np.median(np.sqrt(x)), [0.0, 4.0, 9.0], [0, 0.25, 0]),
    "trace": (lambda x: np.trace(np.sqrt(x)), [[4.0, 0], [0, 1]], [[0.25, 0], [0, 0.5]]),
    "einsum": (lambda x: np.einsum("ii", np.sqrt(x)), [[4.0, 0], [0, 1]], [[0.25, 0], [0, 0.5]]),
    "row of sums": (lambda x: np.sum(np.sqrt(x), 1)[1], [[0.0], [4.0]], [[0], [0.25]]),
    "row of products": (lambda x: np.prod(x, 1)[1], [[NAN, INF], [2, 3]], [[0, 0], [3, 2]]),
    "row of spreads": (lambda x: np.std(x, 1)[1], [[NAN, 1], [1, 3]], [[0, 0], [-0.5, 0.5]]),
    "row of extremes": (lambda x: np.max(x, 1)[1], [[NAN, 1], [1, 3]], [[0, 0], [0, 1]]),
    "start of cumsum": (lambda x: np.cumsum(np.sqrt(x))[0], [4.0, 0.0], [0.25, 0]),
    "start of cumprod": (lambda x: np.cumprod(x)[1], [2.0, 3.0, INF], [3, 2, 0]),
    "entry of outer": (lambda x: np.multiply.outer(x, x)[0, 0], [2.0, INF], [4, 0]),
    "entry of polyval": (lambda x: np.polyval(x[:2], x[2:])[0], [2.0, 1, 3, INF], [3, 1, 2, 0]),
    "entry of interp": (lambda x: np.interp(x, [0, 1], [0, 2])[0], [0.5, NAN], [2, 0]),
}
EXTREMES = {
    "logaddexp": (lambda x: np.logaddexp(x[0], x[1]), [-INF, 1.0], [0, 1]),
    "logaddexp of sentinels": (np.logaddexp.reduce, [-INF, -INF, 1.0], [0, 0, 1]),
    "logaddexp of a log": (lambda x: np.logaddexp(np.log(x[0]), x[1]), [1.0, -INF], [1, 0]),
    "softplus": (lambda x: np.sum(np.logaddexp(0, x)), [1e3, -1e3], [1, 0]),
    "tanh": (lambda x: np.sum(np.tanh(x)), [1e3, -INF], [0, 0]),
    "hypot": (lambda x: np.hypot(x[0], x[1]), [3e200, 4e200], [0.6, 0.8]),
    "arctan2, huge": (lambda x: np.arctan2(x[0], x[1]), [3e200, 4e200], [16e-202, -12e-202]),
    "atan2, tiny": (lambda x: math.atan2(x[0], x[1]), [3e-200, 4e-200], [16e198, -12e198]),
    "angle, huge": (lambda x: np.angle(x[1] + 1j * x[0]), [3e200, 4e200], [16e-202, -12e-202]),
    "angle, tiny": (lambda x: np.angle(x[1] + 1j * x[0]), [3e-200, 4e-200], [16e198, -12e198]),
    "arcsinh": (lambda x: np.sum(np.arcsinh(x)), [1e200], [1e-200]),
    "expm1": (lambda x: np.sum(np.expm1(x)), [-50.0], [math.exp(-50)]),
}
CASES = [
    pytest.param(*case, id=name)
    for family in (KINKS, ZEROS, LEFT_OUT, EXTREMES)
    for name, case in family.items()
]


@pytest.mark.parametrize("optimize", [True, False], ids=["optimized", "plain"])
@pytest.mark.parametrize(("f", "at", "want"), CASES)
def test_stated_gradient(f, at, want, optimize):
    with compiler(optimize=optimize):
        for transform in (s2s.grad, s2s.jacfwd):
            assert_allclose(transform(f)(np.array(at)), want, rtol=1e-12, err_msg=str(transform))


@pytest.mark.parametrize(
    ("f", "at", "want"),
    [
        (np.prod, [0.0, 0.0, 3.0], [[0, 3, 0], [3, 0, 0], [0, 0, 0]]),
        (lambda x: np.sum(np.where(x < 1, np.sin(x) ** 2, np.log(x))), [0.0], [[2]]),
        (lambda x: np.sum(x ** np.arange(3)), [0.0, 0.0, 0.0], np.diag([0, 0, 2])),
        (lambda x: np.sum(np.sinc(x)), [0.0], [[-(np.pi**2) / 3]]),
        (lambda x: np.polyval([1.0, 0.0, 0.0], x[0]), [0.0], [[2]]),
        (np.var, [1.0, 1.0], [[0.5, -0.5], [-0.5, 0.5]]),
    ],
)
def test_stated_hessian(f, at, want):
    assert_allclose(s2s.hessian(f)(np.array(at)), want, rtol=1e-12)


@pytest.mark.parametrize(
    "f",
    [
        lambda p: np.sum(np.polymul(p, [1.0, 2.0])),
        lambda p: np.sum(np.poly1d(p).coeffs),
        lambda p: np.sum(np.polynomial.polynomial.polyadd(p[::-1], [1.0])),
    ],
)
def test_reading_a_shortened_polynomial_is_refused(f):
    with pytest.raises(s2s.UnsupportedError, match="highest coefficient is 0"):
        s2s.grad(f)(np.array([0.0, 1.0, 2.0]))
