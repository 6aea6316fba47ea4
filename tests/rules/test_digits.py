"""Derivatives keep their digits, and stay finite, at the far ends of their range."""

import math
import subprocess
import sys

import numpy as np
import pytest
from digits import distributions, elementary
from digits import special as special_cases
from digits.judge import Case, judge
from digits.ranges import between
from scipy import special, stats

import s2s

CASES = {case.name: case for case in elementary.CASES + special_cases.CASES + distributions.CASES}
SLICE = """numpy.hypot numpy.logaddexp math.lgamma log_cosh softplus special.erfcx special.dawsn
    special.log_ndtr special.rgamma special.betaln special.k0e""".split()


@pytest.mark.parametrize("name", SLICE)
def test_against_mpmath(name):
    case = CASES[name]
    for dtype in ("float64", "float32") if case.takes_arrays else ("float64",):
        compared, faults = judge(case, dtype, count=8, seed=0)
        assert compared and not faults


def test_the_judge_notices_lost_digits():
    strict = Case("tanh", np.tanh, CASES["numpy.tanh"].exact, (between(12, 15),))
    assert judge(strict, "float64", count=3, seed=0)[1]


def log_cosh(x):
    return np.log(np.cosh(x))


def masked_log_cosh(x):
    return np.where(x > 0, np.log(np.cosh(x)), 0.0)


SLOPES = {
    "logaddexp": (lambda x: np.logaddexp(x + 1e17, 1e17), 0.0, 0.5),
    "logaddexp2": (lambda x: np.logaddexp2(x - 1e17, -1e17), 0.0, 0.5),
    "hypot": (lambda x: np.hypot(1e200 * x, 1e200) / 1e200, 1.0, math.sqrt(0.5)),
    "lpmv": (lambda x: special.lpmv(2, 3, x), 1.0, -30.0),
    "poch": (lambda x: special.poch(x, 3), -5.0, 47.0),
    "i1e": (special.i1e, 1e10, -0.5e-15 / math.sqrt(2 * math.pi)),
    "t.logpdf": (lambda df: stats.t.logpdf(0.0, df), 1e8, 0.25e-16),
    "stdtr": (lambda x: special.stdtr(np.inf, x), 0.0, 1 / math.sqrt(2 * math.pi)),
    "skewnorm.logcdf": (lambda x: stats.skewnorm.logcdf(x, 9.0), -1.95, 160.91594886),
    "hmean": (lambda x: stats.hmean(np.array([x, 2.0 + x, 5.0])), 0.0, 3.0),
    "rel_entr": (lambda x: np.sum(special.rel_entr(x * np.array([0.0, 1.0]), 1.0)), 1.0, 1.0),
    "kl_div": (lambda x: np.sum(special.kl_div(x * np.array([0.0, 1.0]), 1.0)), math.e, 1.0),
    "norm.pdf": (lambda x: np.sum(stats.norm.pdf(np.array([np.inf, 0.0]), 0, x)), 1.0, -0.39894228),
}
CURVATURES = {
    "log_cosh": (log_cosh, 380.0, 0.0),
    "log_cosh in float32": (log_cosh, np.float32(55), 0.0),
    "masked_log_cosh": (masked_log_cosh, 380.0, 0.0),
    "softplus": (lambda x: np.logaddexp(0.0, x), 40.0, math.exp(-40)),
    "eval_chebyt": (lambda x: special.eval_chebyt(0.0, x), 0.3, 0.0),
    "powers": (lambda x: np.sum(x ** np.arange(4)), 0.0, 2.0),
    "binom.pmf at 0": (lambda p: stats.binom.pmf(1, 5, p), 0.0, -40.0),
    "binom.pmf at 1": (lambda p: stats.binom.pmf(3, 5, p), 1.0, 20.0),
    "log_ndtr": (special.log_ndtr, np.float32(-5000), -1.0),
}


def both_modes(function, x):
    return [s2s.grad(function)(x), s2s.tangent(function)(x, tangent=1.0)[1]]


@pytest.mark.parametrize("name", SLOPES)
def test_slope(name):
    function, x, right = SLOPES[name]
    np.testing.assert_allclose(both_modes(function, x), right, rtol=1e-8)


@pytest.mark.parametrize("name", CURVATURES)
def test_curvature(name):
    function, x, right = CURVATURES[name]
    rounding = 4 * np.finfo(type(x)).eps
    found = both_modes(s2s.grad(function), x)
    np.testing.assert_allclose(found, right, rtol=100 * rounding, atol=0 if right else rounding)


def shares_and_lengths(x):
    return np.sum(np.logaddexp(x, x[::-1]) + np.logaddexp(0.0, x) + np.hypot(x, 2.0))


def test_kernels_have_the_same_formulas():
    x = np.array([1e17, -3.0, 0.5, 1e17])
    native = s2s.grad(shares_and_lengths, backend="numba")
    np.testing.assert_allclose(native(x), s2s.grad(shares_and_lengths)(x), rtol=1e-14)
    kernels = native.source(x).partition("@kernel")[2]
    assert "np.hypot" in kernels and "exp_share" not in kernels and "softplus_slope" not in kernels


SCALED = stats.Covariance.from_diagonal([1e6, 1e-6])
AS_IN_SCIPY = {
    "zscore of constant data": lambda x: stats.zscore(np.full(3, 0.1) + 0.0 * x),
    "zscore of complex data": lambda x: np.abs(stats.zscore(x + 1j * x * x)),
    "missing weight": lambda x: stats.gmean(x, weights=[1.0, np.nan, 2.0], nan_policy="omit"),
    "short tail": lambda x: stats.skewnorm.logcdf(-1.0 - x, 9.0),
    "size by position": lambda x: stats.norm.rvs(x[0], x[1], 3, random_state=2),
    "covariance object": lambda x: stats.multivariate_normal.logpdf(np.zeros(2), x[:2], SCALED),
}


@pytest.mark.filterwarnings("ignore:Precision loss")
@pytest.mark.parametrize("name", AS_IN_SCIPY)
def test_value_is_scipys(name):
    function, x = AS_IN_SCIPY[name], np.array([0.3, 0.5, 0.9])
    np.testing.assert_allclose(s2s.tangent(function)(x, tangent=x)[0], function(x), rtol=1e-10)


def test_a_fractional_moment_raises():
    with pytest.raises(ValueError, match="integral"):
        s2s.grad(lambda x: stats.moment(x, 2.5))(np.array([0.3, 0.5, 0.9]))


def test_a_missing_numpy_function_costs_only_its_rule():
    script = "import numpy as np; del np.fix; import s2s; assert s2s.grad(np.sin)(0.0) == 1.0"
    subprocess.run([sys.executable, "-c", script], check=True)
