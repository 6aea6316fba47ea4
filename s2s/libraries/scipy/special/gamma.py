"""`scipy.special`: gamma, beta and zeta functions."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from s2s.libraries.scipy import private
from s2s.libraries.scipy.special.parameters import doubled, value_in_double, with_parameters
from s2s.rules.confirming import (
    vet,
)
from s2s.rules.queries import is_literal
from s2s.rules.registry import Array, Partials, composite, elementwise
from s2s.rules.shapes import is_number
from s2s.runtime.special import fixed_parameter
from s2s.runtime.special_slopes import (
    zeta_slope,
)
from s2s.runtime.special_tails import digamma_rise

LOG_PI, LOG_TWO_PI = math.log(math.pi), math.log(2.0 * math.pi)
riemann_ufunc = private.RIEMANN_ZETA.find()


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
