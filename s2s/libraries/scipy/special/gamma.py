"""`scipy.special`: gamma, beta and zeta functions, and the distribution functions built on them."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from s2s.libraries.scipy import private
from s2s.libraries.scipy.special.parameters import doubled, value_in_double, with_parameters
from s2s.rules.confirming import (
    confirmed,
    vet,
)
from s2s.rules.queries import is_literal
from s2s.rules.registry import Array, Partials, composite, elementwise, observed, optional
from s2s.rules.shapes import is_number
from s2s.runtime.helpers import guarded_div, guarded_mul, quiet_div
from s2s.runtime.special import fixed_parameter
from s2s.runtime.special_slopes import (
    beta_density,
    beta_density_at_ends,
    betainc_slope,
    gamma_density,
    gammainc_slope,
    zeta_slope,
)
from s2s.runtime.special_tails import digamma_rise
from s2s.runtime.student import NORMAL_FREEDOM, stdtr_slope, student_density

LOG_PI, LOG_TWO_PI = math.log(math.pi), math.log(2.0 * math.pi)
TINY = float(np.finfo(float).tiny)
riemann_ufunc, noncentral_density = private.RIEMANN_ZETA.find(), private.NONCENTRAL_DENSITY.find()


@elementwise(special.gammaln, special.loggamma, singular=True)
def gammaln(out: Array, x: Array, /) -> Array:
    return special.digamma(x)


@elementwise(special.gamma, singular=True)
def gamma(out: Array, x: Array, /) -> Array:
    return out * special.digamma(x)


def _distance_to_pole(x: Array) -> Array:
    return np.abs(x - np.minimum(np.rint(np.real(x)), 0.0))


def _is_near_pole(x: Array) -> Array:
    return _distance_to_pole(x) < 0.01


def _rgamma_slope_near_pole(x: Array, is_near: Array) -> Array:
    """By reflection, since `digamma(x) / gamma(x)` is infinite over infinite there."""
    x = np.where(is_near, x, 0.0)
    whole = np.rint(np.real(x))
    angle = math.pi * (x - whole)
    turn = np.cos(angle) - special.digamma(1.0 - x) * np.sin(angle) / math.pi
    return (1.0 - 2.0 * (whole % 2)) * special.gamma(1.0 - x) * turn


@elementwise(special.rgamma)
def rgamma(out: Array, x: Array, /) -> Array:
    is_near = _is_near_pole(x)
    elsewhere = -out * special.digamma(np.where(is_near, 1.0, x))
    return np.where(is_near, _rgamma_slope_near_pole(x, is_near), elsewhere)


@elementwise(special.digamma, singular=True)
def digamma(out: Array, x: Array, /) -> Array:
    return zeta_slope(2.0, x) if np.iscomplexobj(x) else special.zeta(2.0, x)


@elementwise(special.betaln, singular=True)
def betaln(out: Array, a: Array, b: Array, /) -> Partials:
    return -digamma_rise(a, b), -digamma_rise(b, a)


@elementwise(digamma_rise, singular=True, literal=("order",))
def slopes_of_rise(out: Array, x: Array, step: Array, order: int = 0) -> Partials:
    return digamma_rise(x, step, order + 1), special.polygamma(order + 1, x + step)


@elementwise(special.beta, singular=True)
def beta(out: Array, a: Array, b: Array, /) -> Partials:
    in_a, in_b = betaln(out, a, b)
    return out * in_a, out * in_b


@elementwise(special.poch, singular=True)
def poch(out: Array, z: Array, m: Array, /) -> Partials:
    out, z, m = value_in_double(special.poch, out, z, m), doubled(z), doubled(m)
    near_zero = _is_near_pole(z) & (_distance_to_pole(z) < 0.5 * _distance_to_pole(z + m))
    in_m = out * special.digamma(z + m)
    top = special.gamma(np.where(near_zero, z + m, 1.0))
    elsewhere = out * digamma_rise(np.where(near_zero, 1.0, z), np.where(near_zero, 1.0, m))
    return np.where(near_zero, in_m + top * _rgamma_slope_near_pole(z, near_zero), elsewhere), in_m


def _binom_slopes_beyond(n: Array, k: Array) -> Partials:
    """For `k > n`, by reflection, since the gamma functions overflow one by one."""
    gap = k - n
    whole = np.rint(gap)
    angle, size = math.pi * (gap - whole), (1.0 - 2.0 * (whole % 2)) * special.beta(n + 1.0, gap)
    sine, cosine = np.sin(angle) / math.pi, np.cos(angle)
    in_n = sine * (special.digamma(n + 1.0) - special.digamma(gap)) - cosine
    return size * in_n, size * (cosine - sine * digamma_rise(gap, n + 1.0))


@elementwise(special.binom, singular=True)
def binom(out: Array, n: Array, k: Array, /) -> Partials:
    # It is `poch(n - k + 1, k) / gamma(k + 1)`. SciPy's own value has few digits near its zeros.
    rest, k = doubled(n) - doubled(k) + 1.0, doubled(k)
    near_zero = _is_near_pole(rest) | _is_near_pole(k + 1.0)
    start, count = np.where(near_zero, 1.0, rest), np.where(near_zero, 1.0, k)
    in_n = out * digamma_rise(start, count)
    in_k = out * digamma_rise(count + 1.0, start - count - 1.0)
    is_beyond = near_zero & (rest < -0.5) & (n > -0.5)
    beyond_n, beyond_k = _binom_slopes_beyond(
        np.where(is_beyond, doubled(n), 0.0), np.where(is_beyond, k, 2.0)
    )
    in_n, in_k = np.where(is_beyond, beyond_n, in_n), np.where(is_beyond, beyond_k, in_k)
    near_zero = near_zero & np.logical_not(is_beyond)
    start, count = np.where(near_zero, rest, 1.0), np.where(near_zero, k, 1.0)
    product, share = special.poch(start, count), special.rgamma(count + 1.0)
    in_start, in_count = poch(product, start, count)
    near_k = (in_count - in_start) * share + product * rgamma(share, count + 1.0)
    return np.where(near_zero, in_start * share, in_n), np.where(near_zero, near_k, in_k)


def _refuse_exact(exact: bool) -> None:
    if exact:
        raise NotImplementedError("with `exact=True` it is defined for whole numbers only")


@composite(special.comb)
def comb(N: Array, k: Array, *, exact: bool = False, repetition: bool = False) -> Array:
    _refuse_exact(exact)
    N, k = np.asarray(N), np.asarray(k)
    if repetition:
        return special.binom(N + k - 1, k)
    return np.where((k <= N) & (k >= 0), special.binom(N, k), 0.0)[()]


@composite(special.perm)
def perm(N: Array, k: Array, exact: bool = False) -> Array:
    _refuse_exact(exact)
    N, k = np.asarray(N), np.asarray(k)
    return np.where((k <= N) & (k >= 0), special.poch(N - k + 1, k), 0.0)[()]


@composite(special.factorial)
def factorial(n: Array, exact: bool = False, extend: str = "zero") -> Array:
    _refuse_exact(exact)
    if extend not in ("zero", "complex"):
        raise ValueError("`extend` must be either 'zero' or 'complex'")
    if np.iscomplexobj(n) and extend != "complex":
        raise ValueError("complex arguments need `extend='complex'`")
    value = special.gamma(np.asarray(n, np.result_type(n, np.float64)) + 1.0)
    return value if extend == "complex" else np.where(n < 0, 0.0, value)[()]


@composite(special.multigammaln)
def multigammaln(a: Array, d: int) -> Array:
    if np.any(a <= 0.5 * (d - 1)):
        vet(special.multigammaln, a, d)
        raise ValueError("`a` must exceed `0.5 * (d - 1)`")
    terms = special.gammaln(np.asarray(a)[..., None] - 0.5 * np.arange(d))
    return 0.25 * LOG_PI * d * (d - 1) + np.sum(terms, None if is_literal(d) and d < 1 else -1)


@with_parameters(special.polygamma, 1, singular=True)
def polygamma(out: Array, n: Array, x: Array) -> Partials:
    return None, special.polygamma(n + 1, x)


@composite(special.polygamma)
def polygamma_by_name(n: Array, x: Array) -> Array:
    return special.polygamma(fixed_parameter(n), x)


@elementwise(zeta_slope, singular=True, literal=("order",))
def slopes_of_zeta(out: Array, s: Array, q: Array, order: int = 0) -> Partials:
    in_q = s * zeta_slope(s + 1.0, q, order)
    if order:
        in_q = in_q + order * zeta_slope(s + 1.0, q, order - 1)
    return zeta_slope(s, q, order + 1), -in_q


def _riemann_slope(s: Array) -> Array:
    """Left of 0 the sum cancels, so the functional equation is differentiated there."""
    is_left = np.real(s) < -0.5
    right, mirrored = np.where(is_left, 1.0 - s, s), np.where(is_left, 1.0 - s, 2.0)
    slope, angle = zeta_slope(right, 1.0, 1), 0.5 * math.pi * mirrored
    factor = 2.0 * np.exp(special.loggamma(mirrored) - LOG_TWO_PI * mirrored)
    turn = (special.digamma(mirrored) - LOG_TWO_PI) * np.cos(angle) - 0.5 * math.pi * np.sin(angle)
    reflected = -factor * (turn * zeta_slope(mirrored, 1.0) + np.cos(angle) * slope)
    is_zero = np.real(s) <= np.float64(-(2**54))  # every float there is even
    return np.where(is_left, np.where(is_zero, 0.0, reflected), slope)


@elementwise(special.zetac, singular=True)
def zetac(out: Array, x: Array, /) -> Array:
    return _riemann_slope(x)


@elementwise(special.zeta, singular=True, accepts=lambda x, q: is_number(q))
def hurwitz_zeta(out: Array, x: Array, q: Array) -> Partials:
    return zeta_slope(x, q, 1), -x * special.zeta(x + 1.0, q)


@composite(riemann_ufunc and special.zeta)
def riemann_zeta(x: Array, q: None = None) -> Array:
    if q is not None:
        raise NotImplementedError("`q` must be a number or an array")
    return riemann_ufunc(x)


elementwise(riemann_ufunc, singular=True)(zetac)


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


@with_parameters(special.wright_bessel, 2)
def wright_bessel(out: Array, a: Array, b: Array, x: Array, /) -> Partials:
    return None, None, special.wright_bessel(a, a + b, x)


@with_parameters(optional(special, "log_wright_bessel"), 2, singular=True)
def log_wright_bessel(out: Array, a: Array, b: Array, x: Array, /) -> Partials:
    # Where the difference has lost its digits, the leading asymptotic term has more.
    is_far = out > 1e8
    far = np.where(is_far, a * x, 1.0) ** (-a / (1.0 + a))
    gap = np.where(is_far, 0.0, special.log_wright_bessel(a, a + b, x) - out)
    return None, None, far * np.exp(gap)
