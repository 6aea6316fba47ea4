"""The distributions of `scipy.stats`, in their argument and their shapes."""

import mpmath as mp
from scipy import stats

from digits.judge import Case
from digits.ranges import PROBABILITY, between, negative, one_of, powers, real, signed, up_to
from digits.special import (
    SHAPE,
    betainc,
    boxcox,
    expit,
    gammainc,
    gammaincc,
    log_inv_boxcox,
    log_ndtr,
    ndtri,
    stdtr,
)

COUNT = one_of(0.0, 1.0, 2.0, 7.0, 20.0)
FREEDOM = one_of(SHAPE, powers(2, 15))
MILD, SKEW = powers(-1, 1), one_of(signed(powers(-12, 0)), 0.0)


def normal(x):
    return -x * x / 2 - mp.log(2 * mp.pi) / 2


def student(x, df):
    return -mp.log(mp.beta(df / 2, 0.5) * mp.sqrt(df)) - (df + 1) / 2 * mp.log1p(x * x / df)


def gamma(x, a):
    return (a - 1) * mp.log(x) - x - mp.loggamma(a)


def gamma_logsf(x, a):
    return mp.log1p(-gammainc(a, x)) if x < a else mp.log(gammaincc(a, x))


def beta(x, a, b):
    return (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - mp.log(mp.beta(a, b))


def extreme(x, c):
    return (1 - c) * log_inv_boxcox(-x, c) - mp.exp(log_inv_boxcox(-x, c))


def binomial(k, p):
    return mp.binomial(20, k) * p ** int(k) * (1 - p) ** int(20 - k)


def negative_binomial(k, n, p):
    return mp.log(mp.binomial(k + n - 1, k)) + n * mp.log(p) + k * mp.log1p(-p)


def case(name, exact, *ranges, **options):
    family, method = name.split(".")
    return Case(f"stats.{name}", getattr(getattr(stats, family), method), exact, ranges, **options)


def density(family, log_density, *ranges, method="pdf", **options):
    options["fixed"] = int(method == "pmf")
    yield case(f"{family}.log{method}", log_density, *ranges, **options)
    yield case(f"{family}.{method}", lambda *a: mp.exp(log_density(*a)), *ranges, **options)


CASES = [
    *density("norm", normal, real(9)),
    *density("t", student, real(9), FREEDOM),
    *density("cauchy", lambda x: -mp.log(mp.pi * (1 + x * x)), real(30)),
    *density("logistic", lambda x: mp.log(expit(x) * expit(-x)), real(4), absolute_slope=True),
    *density("laplace", lambda x: -abs(x) - mp.log(2), signed(up_to(4))),
    *density("gumbel_r", lambda x: -x - mp.exp(-x), real(3), absolute_slope=True),
    *density("lognorm", lambda x, s: normal(mp.log(x) / s) - mp.log(s * x), up_to(20), MILD),
    *density("gamma", gamma, up_to(4), SHAPE),
    *density("chi2", lambda x, df: gamma(x / 2, df / 2) - mp.log(2), up_to(4), SHAPE),
    *density("invgamma", lambda x, a: gamma(1 / x, a) - 2 * mp.log(x), up_to(9), SHAPE),
    *density("beta", beta, PROBABILITY, SHAPE, FREEDOM),
    *density("weibull_min", lambda x, c: mp.log(c * x ** (c - 1)) - x**c, up_to(3), MILD),
    *density("genpareto", lambda x, c: -(1 + c) * log_inv_boxcox(x, c), up_to(6), SKEW),
    *density("genextreme", extreme, real(2), SKEW, absolute_slope=True),
    *density("skewnorm", lambda x, a: mp.log(2) + normal(x) + log_ndtr(a * x), real(3), real(2)),
    *density("poisson", lambda k, mu: gamma(mu, k + 1), COUNT, up_to(4), method="pmf"),
    *density("nbinom", negative_binomial, COUNT, FREEDOM, PROBABILITY, method="pmf"),
    Case(
        "stats.binom.pmf",
        lambda k, p: stats.binom.pmf(k, 20, p),
        binomial,
        (COUNT, one_of(PROBABILITY, 0.0, 1.0)),
        fixed=1,
    ),
    case("norm.cdf", mp.ncdf, real(1.6)),
    case("norm.logsf", lambda x: log_ndtr(-x), one_of(real(1.6), up_to(12))),
    case("norm.ppf", ndtri, PROBABILITY),
    case("t.cdf", lambda x, df: stdtr(df, x), real(1.3), FREEDOM),
    case("t.logcdf", lambda x, df: mp.log(stdtr(df, x)), negative(up_to(9)), between(1, 12)),
    case("cauchy.cdf", lambda x: mp.atan2(1, -x) / mp.pi, real(20)),
    case("cauchy.ppf", lambda q: -mp.cot(mp.pi * q), PROBABILITY),
    case("logistic.logcdf", lambda x: -mp.log1p(mp.exp(-x)), real(4)),
    case("expon.cdf", lambda x: -mp.expm1(-x), up_to(3)),
    case("lognorm.logcdf", lambda x, s: log_ndtr(mp.log(x) / s), up_to(20), MILD),
    case("gamma.logsf", gamma_logsf, up_to(2), SHAPE),
    case("gamma.cdf", lambda x, a: gammainc(a, x), up_to(3), SHAPE),
    case("beta.sf", lambda x, a, b: betainc(b, a, 1 - x), powers(-9, 0), SHAPE, SHAPE),
    case("genpareto.ppf", lambda q, c: boxcox(-mp.log1p(-q), c), PROBABILITY, SKEW),
    case("genextreme.ppf", lambda q, c: -boxcox(mp.log(-mp.log(q)), c), PROBABILITY, SKEW),
    case("poisson.cdf", lambda k, mu: gammaincc(k + 1, mu), COUNT, up_to(2), fixed=1),
]
