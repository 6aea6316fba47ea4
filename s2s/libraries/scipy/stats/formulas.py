"""`scipy.stats`: formulas of standard distributions, where SciPy's own will not differentiate.

Some are compiled code. Others branch at a special value, such as a skewness of 0, into a form
that has the right value and the wrong slope.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from s2s.extend.implicit import constant_call, order
from s2s.ir.builder import broadcast_shape
from s2s.libraries.scipy import private
from s2s.libraries.scipy.special.distribution_functions import binomial_tail_slope
from s2s.libraries.scipy.special.parameters import with_parameters
from s2s.rules.confirming import (
    confirmed,
    is_extreme,
    matched,
    refuse,
)
from s2s.rules.registry import Array, Partials, Rule, composite, constant, elementwise, observed
from s2s.runtime.distributions import impossible_where, method_of_distribution, nan_unless
from s2s.runtime.elementary import log1p_excess, student_exponent
from s2s.runtime.helpers import detach, guarded_mul
from s2s.runtime.special import log_inv_boxcox, quiet_log, skew_normal_cdf, skew_normal_excess
from s2s.runtime.special_slopes import beta_density, gamma_density
from s2s.runtime.student import NORMAL_FREEDOM, log_height

LOG_2, LOG_PI = math.log(2.0), math.log(math.pi)
LOG_ROOT_TWO_PI, ROOT_TWO_PI = 0.5 * math.log(2.0 * math.pi), math.sqrt(2.0 * math.pi)


def formula(dist: Any, name: str) -> Callable[[Rule], Rule]:
    """Replace a method, if this version of SciPy defines it for this very distribution."""
    return composite(vars(type(dist)).get(name))


@composite(private.NORMAL_DENSITY.find())
def normal_density(x: Array) -> Array:
    return np.exp(-0.5 * x**2) / ROOT_TWO_PI


@composite(private.NORMAL_LOG_DENSITY.find())
def normal_log_density(x: Array) -> Array:
    return -0.5 * x**2 - LOG_ROOT_TWO_PI


@formula(stats.lognorm, "_logpdf")
def lognorm_logpdf(self: Any, x: Array, s: Array) -> Array:
    log_x = np.log(x)
    return normal_log_density(log_x / s) - np.log(s) - log_x


@formula(stats.uniform, "_pdf")
def uniform_pdf(self: Any, x: Array) -> Array:
    return nan_unless(x == x, 1.0)


@formula(stats.logistic, "_logpdf")
def logistic_logpdf(self: Any, x: Array) -> Array:
    if np.iscomplexobj(x):
        raise NotImplementedError("its argument must be real")
    return special.log_expit(x) + special.log_expit(-x)


@formula(stats.t, "_logpdf")
def t_logpdf(self: Any, x: Array, df: Array) -> Array:
    finite = np.where(np.isinf(df), NORMAL_FREEDOM, df)
    return log_height(np.minimum(df, NORMAL_FREEDOM)) - student_exponent(x * x, finite)


@elementwise(log_height, literal=("order",))
def slope_of_log_height(out: Array, df: Array, order: int = 0) -> Array:
    return log_height(df, order + 1)


@elementwise(student_exponent)
def slopes_of_student_exponent(out: Array, square: Array, df: Array) -> Partials:
    spread = df + square
    return 0.5 * (df + 1.0) / spread, 0.5 * (log1p_excess(square / df) - square / spread / df)


@elementwise(log1p_excess)
def slope_of_log1p_excess(out: Array, x: Array) -> Array:
    return x / (1.0 + x) / (1.0 + x)


@formula(stats.t, "_pdf")
def t_pdf(self: Any, x: Array, df: Array) -> Array:
    return np.exp(t_logpdf(self, x, df))


@formula(stats.cauchy, "_logpdf")
def cauchy_logpdf(self: Any, x: Array) -> Array:
    if np.iscomplexobj(x):
        raise NotImplementedError("its argument must be real")
    return -2.0 * np.log(np.hypot(1.0, x)) - LOG_PI


# Older versions of SciPy lose digits in these tails, and the values must be theirs.
_CAUCHY = (
    stats.cauchy if abs(observed(stats.cauchy.isf, 1e-20) * math.pi / 1e20 - 1) < 0.1 else None
)
_USES_BOTH_TAILS = bool(observed(stats.gamma.logsf, 1e-20, 1.0) < 0)


@formula(_CAUCHY, "_ppf")
def cauchy_ppf(self: Any, q: Array) -> Array:
    side = np.where(q < 0.5, -1.0, 1.0)
    tail = np.where(q < 0.5, q, 1.0 - q)
    return side * np.sin(math.pi * (0.5 - tail)) / np.sin(math.pi * tail)


@formula(_CAUCHY, "_isf")
def cauchy_isf(self: Any, q: Array) -> Array:
    return -cauchy_ppf(self, q)


@formula(stats.beta, "_pdf")
def beta_pdf(self: Any, x: Array, a: Array, b: Array) -> Array:
    return beta_density(a, b, x)


@formula(stats.beta, "_logpdf")
def beta_logpdf(self: Any, x: Array, a: Array, b: Array) -> Array:
    return special.xlogy(a - 1.0, x) + special.xlog1py(b - 1.0, -x) - special.betaln(a, b)


@formula(stats.beta, "_cdf")
def beta_cdf(self: Any, x: Array, a: Array, b: Array) -> Array:
    return special.betainc(a, b, x)


@formula(stats.beta, "_sf")
def beta_sf(self: Any, x: Array, a: Array, b: Array) -> Array:
    return special.betaincc(a, b, x)


@formula(stats.beta, "_ppf")
def beta_ppf(self: Any, q: Array, a: Array, b: Array) -> Array:
    return special.betaincinv(a, b, q)


def _log_of_tail(dist: Any, tail: Array, other: Array) -> Array:
    """`log(tail)`, from the other tail where that is the smaller and so has more digits."""
    if not _USES_BOTH_TAILS and isinstance(dist, stats.rv_continuous):
        return quiet_log(tail)
    is_large = other < 0.5
    small = quiet_log(np.where(is_large, 1.0, tail))
    return np.where(is_large, np.log1p(-np.where(is_large, other, 0.0)), small)


constant(skew_normal_excess, shape=broadcast_shape)


def _tails_for_logs(dist: Any, x: Array, args: Partials) -> Partials:
    """The two tails. Their slopes get the error of SciPy's values, so that it cancels in a log."""
    tails = dist._cdf(x, *args), dist._sf(x, *args)
    if not isinstance(dist, type(stats.skewnorm)):
        return tails
    excesses = skew_normal_excess(x, args[0]), skew_normal_excess(-x, -args[0])
    return tuple([detach(p) + (p - detach(p)) * excesses[k] for k, p in enumerate(tails)])


@composite(stats.rv_continuous._logcdf)
def any_logcdf(self: Any, x: Array, *args: Array) -> Array:
    return _log_of_tail(self, *_tails_for_logs(self, x, args))


@composite(stats.rv_continuous._logsf)
def any_logsf(self: Any, x: Array, *args: Array) -> Array:
    return _log_of_tail(self, *_tails_for_logs(self, x, args)[::-1])


def _solved(z: Array, dist: Any, tail: Any, sign: float, q: Array, shapes: Any) -> Array:
    """The `z` at which `tail` is `q`. Each Newton step adds zero and makes one more order right."""
    density = constant_call(dist._pdf, z, *shapes)
    is_inside = np.isfinite(z) & (density > 0)
    slope, change = np.where(is_inside, sign * density, 1.0), 0.0
    start = np.where(is_inside, z, constant_call(dist._ppf, np.full(np.shape(z), 0.5), *shapes))
    for _ in range(order()):
        residual = tail(start + change, *shapes) - q
        change = change - (residual - constant_call(np.copy, residual)) / slope
    return z + np.where(is_inside, change, 0.0)


@composite(stats.rv_continuous._ppf)
@formula(stats.skewnorm, "_ppf")
@formula(stats.invgauss, "_ppf")
def any_ppf(self: Any, q: Array, *args: Array) -> Array:
    return _solved(constant_call(self._ppf, q, *args), self, self._cdf, 1.0, q, args)


@formula(stats.skewnorm, "_isf")
@formula(stats.invgauss, "_isf")
def any_isf(self: Any, q: Array, *args: Array) -> Array:
    return _solved(constant_call(self._isf, q, *args), self, self._sf, -1.0, q, args)


@formula(stats.ncx2, "_pdf")
def ncx2_pdf(self: Any, x: Array, df: Array, nc: Array) -> Array:
    density = np.exp(self._logpdf(x, df * 1.0, nc * 1.0))
    if is_extreme(x, nc):
        return confirmed(density, method_of_distribution, "ncx2", "pdf", x, df, nc)
    return density


@formula(stats.geninvgauss, "_logpdf")
def geninvgauss_logpdf(self: Any, x: Array, p: Array, b: Array) -> Array:
    log_norm = np.log(2.0 * special.kve(p, b)) - b
    inside = np.where(x > 0, x, 1.0)
    value = (p - 1.0) * np.log(inside) - 0.5 * b * (inside + 1.0 / inside) - log_norm
    return impossible_where(x <= 0, value)


@formula(stats.kappa4, "_get_support")
def kappa4_support(self: Any, h: Array, k: Array) -> Partials:
    if np.iscomplexobj(h) or np.iscomplexobj(k):
        raise NotImplementedError("its shapes must be real")
    if not np.all(np.isfinite(h + k)):
        refuse("`kappa4` has no rule where a shape is not finite.")
    h, k = np.broadcast_arrays(h, k)
    end, start = 1.0 / np.where(k == 0, 1.0, k), special.boxcox(np.where(h > 0, h, 1.0), -k)
    low = np.where(h > 0, start, impossible_where(np.logical_not(k < 0), end))
    return low[()], -impossible_where(np.logical_not(k > 0), -end)


@formula(stats.kappa4, "_logpdf")
def kappa4_logpdf(self: Any, x: Array, h: Array, k: Array) -> Array:
    rate, log_cdf = log_inv_boxcox(-x, k), kappa4_logcdf(self, x, h, k)
    return guarded_mul(1.0 - k, rate) + guarded_mul(1.0 - h, log_cdf)


@formula(stats.kappa4, "_logcdf")
def kappa4_logcdf(self: Any, x: Array, h: Array, k: Array) -> Array:
    return log_inv_boxcox(-np.exp(log_inv_boxcox(-x, k)), h)


@formula(stats.kappa4, "_ppf")
def kappa4_ppf(self: Any, q: Array, h: Array, k: Array) -> Array:
    return -special.boxcox(-special.boxcox(q, h), k)


@formula(stats.skewnorm, "_logpdf")
def skewnorm_logpdf(self: Any, x: Array, a: Array) -> Array:
    return LOG_2 + normal_log_density(x) + special.log_ndtr(guarded_mul(a, x))


@formula(stats.skewnorm, "_pdf")
def skewnorm_pdf(self: Any, x: Array, a: Array) -> Array:
    return 2.0 * normal_density(x) * special.ndtr(guarded_mul(a, x))


@formula(stats.skewnorm, "_cdf")
def skewnorm_cdf(self: Any, x: Array, a: Array) -> Array:
    return skew_normal_cdf(x, a)


@elementwise(skew_normal_cdf)
def slopes_of_skew_normal_cdf(out: Array, x: Array, a: Array) -> Partials:
    spread = 1.0 + a * a
    return skewnorm_pdf(None, x, a), -np.exp(-0.5 * x * x * spread) / (math.pi * spread)


@formula(stats.genpareto, "_get_support")
def genpareto_support(self: Any, c: Array) -> Partials:
    return 0.0, -impossible_where(np.logical_not(c < 0), 1.0 / np.where(c < 0, c, 1.0))


@formula(stats.genpareto, "_logsf")
def genpareto_logsf(self: Any, x: Array, c: Array) -> Array:
    return -log_inv_boxcox(x, c)


@formula(stats.genpareto, "_logpdf")
def genpareto_logpdf(self: Any, x: Array, c: Array) -> Array:
    is_flat_end = (c == -1) & (x == 1)
    return -(1.0 + c) * log_inv_boxcox(np.where(is_flat_end, 0.0, x), c)


@formula(stats.genextreme, "_get_support")
def genextreme_support(self: Any, c: Array) -> Partials:
    end = 1.0 / np.where(c == 0, 1.0, c)
    return impossible_where(np.logical_not(c < 0), end), -impossible_where(
        np.logical_not(c > 0), -end
    )


@composite(private.EXTREME_LOG_RATE.find())
def genextreme_loglogcdf(self: Any, x: Array, c: Array) -> Array:
    return log_inv_boxcox(-(x * np.float64(1.0)), c)


@formula(stats.genextreme, "_logpdf")
def genextreme_logpdf(self: Any, x: Array, c: Array) -> Array:
    is_end = (c * x == 1) | np.isinf(x)
    log_rate = log_inv_boxcox(-np.where(is_end, 0.0, x), c)
    value = impossible_where(is_end, (1.0 - c) * log_rate - np.exp(log_rate))
    return np.where((c == 1) & (x == 1), 0.0, value)


@formula(stats.genextreme, "_ppf")
def genextreme_ppf(self: Any, q: Array, c: Array) -> Array:
    return -special.boxcox(-np.log(q), c)


@formula(stats.genextreme, "_isf")
def genextreme_isf(self: Any, q: Array, c: Array) -> Array:
    return -special.boxcox(-np.log1p(-q), c)


@composite(private.LOG_NORMAL_MASS.find())
def log_normal_mass(a: Array, b: Array) -> Array:
    """The log probability between two bounds, from the lower tail, which has the digits."""
    is_upper = a > -b
    low, high = np.where(is_upper, -b, a), np.where(is_upper, -a, b)
    has_low, has_high = np.logical_not(np.isinf(low)), np.logical_not(np.isinf(high))
    top = np.where(has_high, special.log_ndtr(np.where(has_high, high, 0.0)), 0.0)
    gap = np.where(has_low, special.log_ndtr(np.where(has_low, low, 0.0)) - top, -1.0)
    return top + np.where(has_low, quiet_log(-np.expm1(gap)), 0.0)


def _truncated_tails(x: Array, a: Array, b: Array) -> Partials:
    if np.iscomplexobj(x):
        refuse("the tails of `truncnorm` have a rule only for real arguments.")
    mass = log_normal_mass(a, b)
    return log_normal_mass(a, x) - mass, log_normal_mass(x, b) - mass


def _from_smaller(log_tail: Array, log_other: Array) -> Array:
    is_large = log_other < log_tail
    return np.where(is_large, np.log1p(-np.exp(np.where(is_large, log_other, -1.0))), log_tail)


def _unless_narrow(found: Array, method: str, x: Array, a: Array, b: Array) -> Array:
    """The mass between close bounds is a difference, of which rounding leaves little."""
    if np.any(b - a < 1e-6):
        return matched(found, method_of_distribution, "truncnorm", method, x, a, b)
    return found


@formula(stats.truncnorm, "_logcdf")
def truncnorm_logcdf(self: Any, x: Array, a: Array, b: Array) -> Array:
    return _unless_narrow(_from_smaller(*_truncated_tails(x, a, b)), "logcdf", x, a, b)


@formula(stats.truncnorm, "_logsf")
def truncnorm_logsf(self: Any, x: Array, a: Array, b: Array) -> Array:
    found = _from_smaller(*_truncated_tails(x, a, b)[::-1])
    return _unless_narrow(found, "logsf", x, a, b)


def _truncated_quantile(q: Array, rest: Array, a: Array, b: Array) -> Array:
    """`ndtr` of the quantile is `rest * ndtr(a) + q * ndtr(b)`, and likewise in the mirror."""
    side = np.where(a > -b, -1.0, 1.0)
    ends = np.stack(np.broadcast_arrays(side * a, side * b, q)[:2])
    logs = special.log_ndtr(np.where(np.isinf(ends), 0.0, ends))
    logs = impossible_where(np.isneginf(ends), np.where(np.isposinf(ends), 0.0, logs))
    weights = np.stack(np.broadcast_arrays(rest, q, side)[:2])
    return side * special.ndtri_exp(special.logsumexp(logs, axis=0, b=weights))


@formula(stats.truncnorm, "_ppf")
def truncnorm_ppf(self: Any, q: Array, a: Array, b: Array) -> Array:
    return _unless_narrow(_truncated_quantile(q, 1.0 - q, a, b), "ppf", q, a, b)


@formula(stats.truncnorm, "_isf")
def truncnorm_isf(self: Any, q: Array, a: Array, b: Array) -> Array:
    return _unless_narrow(_truncated_quantile(1.0 - q, q, a, b), "isf", q, a, b)


@formula(stats.poisson, "_pmf")
def poisson_pmf(self: Any, k: Array, mu: Array) -> Array:
    return nan_unless(np.isfinite(mu) | (k == 0), gamma_density(k + 1.0, mu))


@composite(stats.rv_discrete._entropy)
def any_discrete_entropy(self: Any, *args: Array) -> Array:
    if not isinstance(self, type(stats.poisson)):
        raise NotImplementedError("sum `scipy.special.entr` of the `pmf` over its support")
    if np.isinf(args[0]):
        refuse("the entropy of `poisson` has no rule where its mean is infinite.")
    if np.isnan(args[0]):
        return args[0] * np.nan
    reach = 12.0 * np.sqrt(args[0]) + 30.0
    counts = np.arange(max(int(args[0] - reach), 0), int(args[0] + reach))
    mass = poisson_pmf(self, counts, args[0])
    return np.sum(special.entr(np.where(mass > 1e-150, mass, 1.0)))


@with_parameters(private.BINOMIAL_MASS.find(), 2)
def binomial_mass(out: Array, k: Array, n: Array, p: Array, /) -> Partials:
    return None, None, binomial_tail_slope(k - 1, n, p) - binomial_tail_slope(k, n, p)


@formula(stats.binom, "_cdf")
def binom_cdf(self: Any, x: Array, n: Array, p: Array) -> Array:
    return special.betaincc(np.floor(x) + 1.0, n - np.floor(x), p)


@formula(stats.binom, "_sf")
def binom_sf(self: Any, x: Array, n: Array, p: Array) -> Array:
    return special.betainc(np.floor(x) + 1.0, n - np.floor(x), p)


@formula(stats.nbinom, "_pmf")
def nbinom_pmf(self: Any, x: Array, n: Array, p: Array) -> Array:
    return p / (n + x) * beta_density(n, x + 1.0, p)


def _unless_endless(tail: Array, method: str, x: Array, n: Array, p: Array) -> Array:
    if is_extreme(n):
        return confirmed(tail, method_of_distribution, "nbinom", method, x, n, p)
    return tail


@formula(stats.nbinom, "_cdf")
def nbinom_cdf(self: Any, x: Array, n: Array, p: Array) -> Array:
    return _unless_endless(special.betainc(n, np.floor(x) + 1.0, p), "cdf", x, n, p)


@formula(stats.nbinom, "_sf")
def nbinom_sf(self: Any, x: Array, n: Array, p: Array) -> Array:
    return _unless_endless(special.betaincc(n, np.floor(x) + 1.0, p), "sf", x, n, p)


formula(stats.nbinom, "_logcdf")(any_logcdf)
