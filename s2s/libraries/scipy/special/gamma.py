"""`scipy.special`: gamma, beta and zeta functions, and the distribution functions built on them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from s2s.libraries.scipy.special.parameters import with_parameters
from s2s.rules.registry import Array, Partials, composite, elementwise, optional
from s2s.rules.shapes import is_number
from s2s.runtime.helpers import guarded_div, guarded_mul, quiet_div
from s2s.runtime.special import fixed_parameter
from s2s.runtime.special_slopes import (
    beta_density,
    betainc_slope,
    gamma_density,
    gammainc_slope,
    zeta_slope,
)

LOG_PI, LOG_TWO_PI = math.log(math.pi), math.log(2.0 * math.pi)


@elementwise(special.gammaln, special.loggamma, singular=True)
def gammaln(out: Array, x: Array, /) -> Array:
    return special.digamma(x)


@elementwise(special.gamma, singular=True)
def gamma(out: Array, x: Array, /) -> Array:
    return out * special.digamma(x)


def _is_pole(x: Array) -> Array:
    return (np.real(x) <= 0) & (np.floor(np.real(x)) == x)


def _slope_over_gamma(out: Array, x: Array, numerator: Array) -> Array:
    """The derivative in `x` of `out = numerator / gamma(x)`. Only the poles use `numerator`."""
    at_pole = _is_pole(x)
    pole = np.where(at_pole, x, 0.0)
    angle = math.pi * pole
    reflected = np.cos(angle) - special.digamma(1.0 - pole) * np.sin(angle) / math.pi
    elsewhere = -out * special.digamma(np.where(at_pole, 1.0, x))
    return np.where(at_pole, numerator * special.gamma(1.0 - pole) * reflected, elsewhere)


@elementwise(special.rgamma)
def rgamma(out: Array, x: Array, /) -> Array:
    return _slope_over_gamma(out, x, 1.0)


@elementwise(special.digamma, singular=True)
def digamma(out: Array, x: Array, /) -> Array:
    return zeta_slope(2.0, x) if np.iscomplexobj(x) else special.zeta(2.0, x)


@elementwise(special.betaln, singular=True)
def betaln(out: Array, a: Array, b: Array, /) -> Partials:
    both = special.digamma(a + b)
    return special.digamma(a) - both, special.digamma(b) - both


@elementwise(special.beta, singular=True)
def beta(out: Array, a: Array, b: Array, /) -> Partials:
    in_a, in_b = betaln(out, a, b)
    return out * in_a, out * in_b


@elementwise(special.poch, singular=True)
def poch(out: Array, z: Array, m: Array, /) -> Partials:
    in_top = out * special.digamma(z + m)
    top = special.gamma(np.where(_is_pole(z), z + m, 1.0))
    return in_top + _slope_over_gamma(out, z, top), in_top


@elementwise(special.binom, singular=True)
def binom(out: Array, n: Array, k: Array, /) -> Partials:
    rest = n - k + 1.0
    top = special.gamma(np.where(_is_pole(rest) | _is_pole(k + 1.0), n + 1.0, 1.0))
    in_rest = _slope_over_gamma(out, rest, top * special.rgamma(k + 1.0))
    in_k = _slope_over_gamma(out, k + 1.0, top * special.rgamma(rest))
    return out * special.digamma(n + 1.0) + in_rest, in_k - in_rest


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
    value = special.gamma(np.asarray(n, np.result_type(n, np.float64)) + 1.0)
    return value if extend == "complex" else np.where(n < 0, 0.0, value)[()]


@composite(special.multigammaln)
def multigammaln(a: Array, d: int) -> Array:
    if np.any(a <= 0.5 * (d - 1)):
        raise ValueError("`a` must exceed `0.5 * (d - 1)`")
    terms = special.gammaln(np.asarray(a)[..., None] - 0.5 * np.arange(d))
    return 0.25 * LOG_PI * d * (d - 1) + np.sum(terms, axis=-1)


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
    return np.where(is_left, reflected, slope)


@elementwise(special.zetac, singular=True)
def zetac(out: Array, x: Array, /) -> Array:
    return _riemann_slope(x)


@elementwise(special.zeta, singular=True, accepts=lambda x, q: is_number(q))
def hurwitz_zeta(out: Array, x: Array, q: Array) -> Partials:
    return zeta_slope(x, q, 1), -x * special.zeta(x + 1.0, q)


@composite(special.zeta)
def riemann_zeta(x: Array, q: None = None) -> Array:
    if q is not None:
        raise NotImplementedError("`q` must be a number or an array")
    return special._ufuncs._riemann_zeta(x)


elementwise(special._ufuncs._riemann_zeta, singular=True)(zetac)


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


@elementwise(beta_density, singular=True, literal=("in_a", "in_b"))
def slopes_of_beta_density(
    out: Array, a: Array, b: Array, x: Array, in_a: int = 0, in_b: int = 0
) -> Partials:
    in_x = out * (guarded_div(a - 1.0, x) - guarded_div(b - 1.0, 1.0 - x))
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
    return -guarded_div(in_a, density), -guarded_div(in_b, density), quiet_div(1.0, density)


@elementwise(special.betainccinv, singular=True)
def betainccinv(out: Array, a: Array, b: Array, y: Array, /) -> Partials:
    in_a, in_b, in_y = betaincinv(out, a, b, y)
    return in_a, in_b, -in_y


@elementwise(special.stdtr)
def stdtr(out: Array, df: Array, t: Array, /) -> Partials:
    half = 0.5 * df
    height = special.poch(half, 0.5) / np.sqrt(math.pi * df)
    density = height * np.exp(-(half + 0.5) * np.log1p(t * t / df))
    # The tail is `betainc(df / 2, df / 2, x)`, a form that is smooth through t = 0.
    side, radius = np.where(t > 0, -1.0, 1.0), np.sqrt(t * t + df)
    x = half / (radius * (radius - side * t))
    in_shape = betainc_slope(half, half, x, 1, 0) + betainc_slope(half, half, x, 0, 1)
    return 0.5 * (side * in_shape - guarded_mul(density, t) / df), density


@elementwise(special.stdtrit, singular=True)
def stdtrit(out: Array, df: Array, p: Array, /) -> Partials:
    in_df, density = stdtr(p, df, out)
    return -guarded_div(in_df, density), quiet_div(1.0, density)


@composite(special.chdtr)
def chdtr(v: Array, x: Array, /) -> Array:
    return special.gammainc(0.5 * v, 0.5 * x)


@composite(special.chdtrc)
def chdtrc(v: Array, x: Array, /) -> Array:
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


@composite(special.fdtr)
def fdtr(dfn: Array, dfd: Array, x: Array, /) -> Array:
    scaled = 1.0 * dfn * x  # a product of narrow ints would wrap round
    return special.betainc(0.5 * dfn, 0.5 * dfd, scaled / (dfd + scaled))


@composite(special.fdtrc)
def fdtrc(dfn: Array, dfd: Array, x: Array, /) -> Array:
    return special.betainc(0.5 * dfd, 0.5 * dfn, dfd / (dfd + 1.0 * dfn * x))


@composite(special.fdtri)
def fdtri(dfn: Array, dfd: Array, p: Array, /) -> Array:
    share = special.betaincinv(0.5 * dfn, 0.5 * dfd, p)
    return quiet_div(dfd * share, dfn * special.betainccinv(0.5 * dfd, 0.5 * dfn, p))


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


def _from_stats(name: str) -> Any:
    """SciPy 1.13 keeps the compiled densities in `scipy.stats`, which is slow to import."""
    from scipy import stats

    return optional(optional(stats, "_boost"), name)


noncentral_density: Any = optional(special._ufuncs, "_ncx2_pdf") or _from_stats("_ncx2_pdf")


@with_parameters(noncentral_density, 1, start=1, singular=True)
def noncentral_chi_square(out: Array, x: Array, df: Array, nc: Array, /) -> Partials:
    higher = noncentral_density(x, df + 2.0, nc)
    return 0.5 * (guarded_div((df - 2.0) * out + nc * higher, x) - out), None, 0.5 * (higher - out)


@with_parameters(noncentral_density and special.chndtr, 1, start=1, singular=True)
def chndtr(out: Array, x: Array, df: Array, nc: Array, /) -> Partials:
    return noncentral_density(x, df, nc), None, -noncentral_density(x, df + 2.0, nc)


@with_parameters(special.wright_bessel, 2)
def wright_bessel(out: Array, a: Array, b: Array, x: Array, /) -> Partials:
    return None, None, special.wright_bessel(a, a + b, x)


@with_parameters(optional(special, "log_wright_bessel"), 2, singular=True)
def log_wright_bessel(out: Array, a: Array, b: Array, x: Array, /) -> Partials:
    return None, None, np.exp(special.log_wright_bessel(a, a + b, x) - out)
