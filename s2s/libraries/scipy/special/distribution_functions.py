"""`scipy.special`: incomplete gamma and beta functions, and the distributions built on them."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from s2s.libraries.scipy import private
from s2s.libraries.scipy.special.parameters import doubled, with_parameters
from s2s.rules.confirming import (
    confirmed,
)
from s2s.rules.registry import Array, Partials, composite, elementwise, observed
from s2s.runtime.helpers import guarded_div, guarded_mul, quiet_div
from s2s.runtime.special_slopes import (
    beta_density,
    beta_density_at_ends,
    betainc_slope,
    gamma_density,
    gammainc_slope,
)
from s2s.runtime.student import NORMAL_FREEDOM, stdtr_slope, student_density

TINY = float(np.finfo(float).tiny)
noncentral_density = private.NONCENTRAL_DENSITY.find()


@elementwise(gamma_density, singular=True, literal=("order",))
def slopes_of_gamma_density(out: Array, a: Array, x: Array, order: int = 0) -> Partials:
    # The density of the shape below is the same as the quotient, and holds at x = 0 too.
    has_lower = a > 1
    lower = gamma_density(np.where(has_lower, a - 1.0, a), x, order)
    top = guarded_mul(a - 1.0, out) + (order * gamma_density(a, x, order - 1) if order else 0.0)
    in_x = np.where(has_lower, lower, guarded_div(top, x)) - out
    return gamma_density(a, x, order + 1), in_x


@elementwise(gammainc_slope, singular=True, literal=("order",))
def slopes_of_gammainc(out: Array, a: Array, x: Array, order: int = 1) -> Partials:
    return gammainc_slope(a, x, order + 1), gamma_density(a, x, order)


@elementwise(special.gammainc, singular=True)
def gammainc(out: Array, a: Array, x: Array, /) -> Partials:
    return gammainc_slope(a, x), gamma_density(a, x)


@elementwise(special.gammaincc, singular=True)
def gammaincc(out: Array, a: Array, x: Array, /) -> Partials:
    return -gammainc_slope(a, x), -gamma_density(a, x)


@elementwise(special.gammaincinv, singular=True)
def gammaincinv(out: Array, a: Array, y: Array, /) -> Partials:
    density = gamma_density(a, out)
    return -guarded_div(gammainc_slope(a, out), density), quiet_div(1.0, density)


@elementwise(special.gammainccinv, singular=True)
def gammainccinv(out: Array, a: Array, y: Array, /) -> Partials:
    in_a, in_y = gammaincinv(out, a, y)
    return in_a, -in_y


@elementwise(beta_density, beta_density_at_ends, singular=True, literal=("in_a", "in_b"))
def slopes_of_beta_density(
    out: Array, a: Array, b: Array, x: Array, in_a: int = 0, in_b: int = 0
) -> Partials:
    left, right = guarded_div(a - 1.0, x), guarded_div(b - 1.0, 1.0 - x)
    in_x = guarded_mul(out, left - right)
    if not in_a and not in_b:  # at an end that is 0 / 0, but equals densities of lower shapes
        has_a, has_b = a > 1, b > 1
        rise = beta_density_at_ends(np.where(has_a, a - 1.0, a), b, x)
        fall = beta_density_at_ends(a, np.where(has_b, b - 1.0, b), x)
        rise = np.where(has_a, (a + b - 1.0) * rise, guarded_mul(out, left))
        fall = np.where(has_b, (a + b - 1.0) * fall, guarded_mul(out, right))
        in_x = np.where((x == 0) | (x == 1), rise - fall, in_x)
    if in_a:
        in_x = in_x + in_a * guarded_div(beta_density(a, b, x, in_a - 1, in_b), x)
    if in_b:
        in_x = in_x - in_b * guarded_div(beta_density(a, b, x, in_a, in_b - 1), 1.0 - x)
    return beta_density(a, b, x, in_a + 1, in_b), beta_density(a, b, x, in_a, in_b + 1), in_x


@elementwise(betainc_slope, singular=True, literal=("in_a", "in_b"))
def slopes_of_betainc(
    out: Array, a: Array, b: Array, x: Array, in_a: int = 0, in_b: int = 0
) -> Partials:
    in_x = beta_density(a, b, x, in_a, in_b)
    return betainc_slope(a, b, x, in_a + 1, in_b), betainc_slope(a, b, x, in_a, in_b + 1), in_x


@elementwise(special.betainc, singular=True)
def betainc(out: Array, a: Array, b: Array, x: Array, /) -> Partials:
    return slopes_of_betainc(out, a, b, x)


@elementwise(special.betaincc, singular=True)
def betaincc(out: Array, a: Array, b: Array, x: Array, /) -> Partials:
    in_a, in_b, in_x = slopes_of_betainc(out, a, b, x)
    return -in_a, -in_b, -in_x


@elementwise(special.betaincinv, singular=True)
def betaincinv(out: Array, a: Array, b: Array, y: Array, /) -> Partials:
    in_a, in_b, density = slopes_of_betainc(y, a, b, out)
    is_capped = (out > 0) & (np.float64(out) <= TINY)  # SciPy goes no lower
    slopes = -guarded_div(in_a, density), -guarded_div(in_b, density), quiet_div(1.0, density)
    return tuple([np.where(is_capped, 0.0, slope) for slope in slopes])


@elementwise(special.betainccinv, singular=True)
def betainccinv(out: Array, a: Array, b: Array, y: Array, /) -> Partials:
    in_a, in_b, in_y = betaincinv(out, a, b, y)
    return in_a, in_b, -in_y


@elementwise(student_density, literal=("order",))
def slopes_of_student_density(out: Array, df: Array, t: Array, order: int = 0) -> Partials:
    freedom, x = np.minimum(doubled(df), NORMAL_FREEDOM), np.where(np.isinf(t), 0.0, doubled(t))
    spread = freedom + x * x
    factor = x / spread
    in_t = -(out * (factor * (freedom + 1.0)))
    for k in tuple(range(1, order + 1)):  # Leibniz's rule for the product above
        factor = factor * -k / spread
        lower = student_density(df, t, order - k)
        in_t = in_t - math.comb(order, k) * lower * factor * (1.0 - x * x)
    return student_density(df, t, order + 1), in_t


@elementwise(stdtr_slope, literal=("order",))
def slopes_of_stdtr(out: Array, df: Array, t: Array, order: int = 1) -> Partials:
    return stdtr_slope(df, t, order + 1), student_density(df, t, order)


@elementwise(special.stdtr)
def stdtr(out: Array, df: Array, t: Array, /) -> Partials:
    return stdtr_slope(df, t), student_density(df, t)


@elementwise(special.stdtrit, singular=True)
def stdtrit(out: Array, df: Array, p: Array, /) -> Partials:
    in_df, density = stdtr(p, df, out)
    is_capped = np.isfinite(out) & (np.abs(out) * TINY**0.5 > 0.999 * np.sqrt(df))  # by SciPy
    in_df = np.where(is_capped, 0.5 * out / df, -guarded_div(in_df, density))
    is_fixed = np.abs(out) == np.float64(1e100)  # the cap of older versions
    return np.where(is_fixed, 0.0, in_df), np.where(
        is_capped | is_fixed, 0.0, quiet_div(1.0, density)
    )


@composite(special.chdtr)
def chdtr(v: Array, x: Array, /) -> Array:
    return special.gammainc(0.5 * v, 0.5 * x)


_IS_CERTAIN_BELOW_ZERO = observed(special.chdtrc, 1.0, -1.0) == 1.0  # NaN in newer versions


@composite(special.chdtrc)
def chdtrc(v: Array, x: Array, /) -> Array:
    if _IS_CERTAIN_BELOW_ZERO:
        return np.where(x < 0, 1.0, special.gammaincc(0.5 * v, 0.5 * x))[()]
    return special.gammaincc(0.5 * v, 0.5 * x)


@composite(special.chdtri)
def chdtri(v: Array, p: Array, /) -> Array:
    return 2.0 * special.gammainccinv(0.5 * v, p)


@composite(special.gdtr)
def gdtr(a: Array, b: Array, x: Array, /) -> Array:
    return special.gammainc(b, a * x)


@composite(special.gdtrc)
def gdtrc(a: Array, b: Array, x: Array, /) -> Array:
    return special.gammaincc(b, a * x)


@composite(special.pdtr)
def pdtr(k: Array, m: Array, /) -> Array:
    return special.gammaincc(k // 1 + 1, m)


@composite(special.pdtrc)
def pdtrc(k: Array, m: Array, /) -> Array:
    return special.gammainc(k // 1 + 1, m)


@elementwise(special.fdtr, singular=True)
def fdtr(out: Array, dfn: Array, dfd: Array, x: Array, /) -> Partials:
    # It is `betainc(dfn / 2, dfd / 2, share)`. The smaller of `share` and `rest` has the digits.
    total = dfd + 1.0 * dfn * x
    share, rest = quiet_div(1.0 * dfn * x, total), quiet_div(dfd, total)
    is_low = share < rest
    a, b = np.where(is_low, 0.5 * dfn, 0.5 * dfd), np.where(is_low, 0.5 * dfd, 0.5 * dfn)
    in_a, in_b, density = slopes_of_betainc(out, a, b, np.where(is_low, share, rest))
    in_log_ratio = guarded_mul(share * rest, density)
    in_dfn = 0.5 * np.where(is_low, in_a, -in_b) + quiet_div(in_log_ratio, dfn)
    in_dfd = 0.5 * np.where(is_low, in_b, -in_a) - quiet_div(in_log_ratio, dfd)
    return in_dfn, in_dfd, density * rest * quiet_div(dfn, total)


@elementwise(special.fdtrc, singular=True)
def fdtrc(out: Array, dfn: Array, dfd: Array, x: Array, /) -> Partials:
    in_dfn, in_dfd, in_x = fdtr(out, dfn, dfd, x)
    return -in_dfn, -in_dfd, -in_x


@composite(special.fdtri)
def fdtri(dfn: Array, dfd: Array, p: Array, /) -> Array:
    share = special.betaincinv(0.5 * dfn, 0.5 * dfd, p)
    x = quiet_div(dfd * share, dfn * special.betainccinv(0.5 * dfd, 0.5 * dfn, p))
    return confirmed(x, special.fdtri, dfn, dfd, p) if np.any(share <= np.float64(TINY)) else x


def binomial_tail_slope(k: Array, n: Array, p: Array) -> Array:
    """The derivative in `p` of the probability of more than `k` successes."""
    k = np.floor(k)
    return np.where((k < 0) | (k >= n), 0.0, beta_density(k + 1.0, n - k, p))


@with_parameters(special.bdtrc, 2)
def bdtrc(out: Array, k: Array, n: Array, p: Array, /) -> Partials:
    return None, None, binomial_tail_slope(k, n, p)


@with_parameters(special.bdtr, 2)
def bdtr(out: Array, k: Array, n: Array, p: Array, /) -> Partials:
    return None, None, -binomial_tail_slope(k, n, p)


@with_parameters(noncentral_density, 1, start=1, singular=True)
def noncentral_chi_square(out: Array, x: Array, df: Array, nc: Array, /) -> Partials:
    higher = noncentral_density(x, df + 2.0, nc)
    return 0.5 * (guarded_div((df - 2.0) * out + nc * higher, x) - out), None, 0.5 * (higher - out)


@with_parameters(noncentral_density and special.chndtr, 1, start=1, singular=True)
def chndtr(out: Array, x: Array, df: Array, nc: Array, /) -> Partials:
    densities = noncentral_density(x, df, nc), noncentral_density(x, df + 2.0, nc)
    is_flat = nc > np.float64(1e100)  # older versions of SciPy give NaN there
    return np.where(is_flat, 0.0, densities[0]), None, -np.where(is_flat, 0.0, densities[1])
