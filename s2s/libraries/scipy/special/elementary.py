"""`scipy.special`: sigmoids, error functions, entropies, power transforms and sums in log space."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from s2s.ir.builder import broadcast_shape
from s2s.ir.nodes import Tree, Value
from s2s.rules.core import functions
from s2s.rules.registry import (
    Array,
    Axes,
    Partials,
    composite,
    constant,
    elementwise,
    general,
    optional,
)
from s2s.rules.shapes import reduced, same_shape
from s2s.runtime.helpers import guarded_div, guarded_mul, quiet_div, quiet_power
from s2s.runtime.special import (
    largest_exponent,
    log_inv_boxcox,
    log_sum_exp,
    normal_hazard,
    quiet_log,
    weights_of,
)

ERF_SLOPE, ROOT_HALF = 2.0 / math.sqrt(math.pi), math.sqrt(0.5)
ROOT_TWO_PI, DEGREE = math.sqrt(2.0 * math.pi), math.pi / 180.0

elementwise(special.cbrt, singular=True)(functions.cbrt)
elementwise(special.exp2)(functions.exp2)
elementwise(special.expm1)(functions.expm1)
constant(special.round, special.gammasgn, shape=broadcast_shape)
constant(largest_exponent, shape=lambda a, axis=None: reduced(a, axis, keepdims=True))


@elementwise(quiet_log, singular=True)
def log_quietly(out: Array, x: Array, /) -> Array:
    return quiet_div(1.0, x)


@elementwise(special.log1p, singular=True)
def log1p(out: Array, x: Array, /) -> Array:
    return quiet_div(1.0, 1.0 + x)


@elementwise(special.exp10)
def exp10(out: Array, x: Array, /) -> Array:
    return functions.LOG_10 * out


@elementwise(special.exprel)
def exprel(out: Array, x: Array, /) -> Array:
    return _exprel_slope(x)


def _exprel_slope(x: Array) -> Array:
    return 0.5 * special.hyp1f1(2, 3, x)  # the quotient rule cancels near 0


@elementwise(special.cosm1)
def cosm1(out: Array, x: Array, /) -> Array:
    return -np.sin(x)


@elementwise(special.sindg)
def sindg(out: Array, x: Array, /) -> Array:
    return DEGREE * special.cosdg(x)


@elementwise(special.cosdg)
def cosdg(out: Array, x: Array, /) -> Array:
    return -DEGREE * special.sindg(x)


@elementwise(special.tandg, singular=True)
def tandg(out: Array, x: Array, /) -> Array:
    return DEGREE * (1.0 + out * out)


@elementwise(special.cotdg, singular=True)
def cotdg(out: Array, x: Array, /) -> Array:
    return -tandg(out, x)


@elementwise(special.expit)
def expit(out: Array, x: Array, /) -> Array:
    return out * special.expit(-x)  # `1 - out` loses every digit where x is large


@elementwise(special.log_expit)
def log_expit(out: Array, x: Array, /) -> Array:
    return -np.expm1(out)


@elementwise(special.logit, singular=True)
def logit(out: Array, x: Array, /) -> Array:
    return quiet_div(1.0, x * (1.0 - x))


@composite(optional(special, "softplus"))
def softplus(x: Array) -> Array:
    return np.logaddexp(0, x)


@elementwise(special.erf)
def erf(out: Array, x: Array, /) -> Array:
    return ERF_SLOPE * np.exp(-(x * x))


@elementwise(special.erfc)
def erfc(out: Array, x: Array, /) -> Array:
    return -ERF_SLOPE * np.exp(-(x * x))


@elementwise(special.erfi)
def erfi(out: Array, x: Array, /) -> Array:
    return ERF_SLOPE * np.exp(x * x)


@elementwise(special.erfcx)
def erfcx(out: Array, x: Array, /) -> Array:
    return 2.0 * x * out - ERF_SLOPE


@elementwise(special.erfinv, singular=True)
def erfinv(out: Array, y: Array, /) -> Array:
    return quiet_div(1.0 / ERF_SLOPE, np.exp(-(out * out)))


@elementwise(special.erfcinv, singular=True)
def erfcinv(out: Array, y: Array, /) -> Array:
    return -erfinv(out, y)


@elementwise(special.dawsn)
def dawsn(out: Array, x: Array, /) -> Array:
    return 1.0 - 2.0 * x * out


@elementwise(special.wofz)
def wofz(out: Array, z: Array, /) -> Array:
    return 1j * ERF_SLOPE - 2.0 * z * out


@elementwise(special.voigt_profile, singular=True)
def voigt_profile(out: Array, x: Array, sigma: Array, gamma: Array, /) -> Partials:
    # Where the Gaussian is far narrower, the Faddeeva function's slope cancels to nothing.
    point = x + 1j * gamma
    is_lorentzian = np.abs(point) > 300.0 * sigma
    width, far = np.where(is_lorentzian, 1.0, sigma), np.where(is_lorentzian, point, 1.0)
    z = ROOT_HALF * point / width
    w = special.wofz(z)
    slope, ratio = wofz(w, z), (sigma / far) ** 2
    in_point = np.where(
        is_lorentzian,
        (-1j / math.pi) * (1.0 + 3.0 * ratio + 15.0 * ratio * ratio) / (far * far),
        (ROOT_HALF / ROOT_TWO_PI) * slope / (width * width),
    )
    in_sigma = np.where(
        is_lorentzian,
        (2j / math.pi) * sigma * (1.0 + 6.0 * ratio + 45.0 * ratio * ratio) / far**3,
        -(w + z * slope) / (ROOT_TWO_PI * width * width),
    )
    return np.real(in_point), np.real(in_sigma), -np.imag(in_point)


@elementwise(special.ndtr)
def ndtr(out: Array, x: Array, /) -> Array:
    return (1.0 / ROOT_TWO_PI) * np.exp(-0.5 * x * x)


@elementwise(special.log_ndtr)
def log_ndtr(out: Array, x: Array, /) -> Array:
    return normal_hazard(-x)


@elementwise(normal_hazard)
def hazard(out: Array, x: Array, /) -> Array:
    return guarded_mul(out, out - x)


@elementwise(special.ndtri, singular=True)
def ndtri(out: Array, p: Array, /) -> Array:
    return quiet_div(ROOT_TWO_PI, np.exp(-0.5 * out * out))


@elementwise(special.ndtri_exp, singular=True)
def ndtri_exp(out: Array, y: Array, /) -> Array:
    return quiet_div(1.0, normal_hazard(-out))


@elementwise(special.owens_t)
def owens_t(out: Array, h: Array, a: Array, /) -> Partials:
    spread = 1.0 + a * a
    in_h = -0.5 * ndtr(out, h) * special.erf(ROOT_HALF * a * h)
    return in_h, np.exp(-0.5 * h * h * spread) / (2.0 * math.pi * spread)


def _has_one_branch(z: Value, *_: Tree, k: Tree = None, **__: Tree) -> bool:
    return k is None or (isinstance(k, Value) and k.number.is_scalar)


@elementwise(special.lambertw, singular=True, accepts=_has_one_branch)
def lambertw(out: Array, z: Array, k: Any = 0, tol: float = 1e-8) -> Array:
    return quiet_div(np.exp(-out), 1.0 + out)


@elementwise(special.wrightomega)
def wrightomega(out: Array, z: Array, /) -> Array:
    return quiet_div(out, 1.0 + out)


@elementwise(special.xlogy, singular=True)
def xlogy(out: Array, x: Array, y: Array, /) -> Partials:
    return quiet_log(y), _ratio(x, y)


@elementwise(special.xlog1py, singular=True)
def xlog1py(out: Array, x: Array, y: Array, /) -> Partials:
    return special.log1p(y), _ratio(x, 1.0 + y)


def _ratio(x: Array, y: Array) -> Array:
    """`x / y`, where a term `x * log(y)` is flat in `y` if `x` is 0."""
    return guarded_div(x * 1.0, y)


@elementwise(special.entr, singular=True)
def entr(out: Array, x: Array, /) -> Array:
    return -1.0 - quiet_log(x)


@elementwise(special.rel_entr, singular=True)
def rel_entr(out: Array, x: Array, y: Array, /) -> Partials:
    ratio = _ratio(x, y)
    return quiet_log(ratio) + 1.0, -ratio


@elementwise(special.kl_div, singular=True)
def kl_div(out: Array, x: Array, y: Array, /) -> Partials:
    ratio = _ratio(x, y)
    return quiet_log(ratio), 1.0 - ratio


@elementwise(special.huber)
def huber(out: Array, delta: Array, r: Array, /) -> Partials:
    return np.maximum(np.abs(r) - delta, 0.0), np.clip(r, -delta, delta)


@elementwise(special.pseudo_huber)
def pseudo_huber(out: Array, delta: Array, r: Array, /) -> Partials:
    length = np.hypot(delta, r)
    excess = guarded_div(r * r, length + delta)
    return guarded_div(excess * excess, length), guarded_div(delta * r, length)


def _slope_in_power(log_x: Array, power: Array) -> Array:
    """The derivative of `(x ** power - 1) / power` in the power."""
    at_zero = np.isneginf(log_x)
    log_x = np.where(at_zero, 0.0, log_x)
    limit = quiet_div(1.0, np.where(at_zero, power * power, 1.0))
    return np.where(at_zero, limit, log_x * log_x * _exprel_slope(power * log_x))


@elementwise(special.boxcox, singular=True)
def boxcox(out: Array, x: Array, lmbda: Array, /) -> Partials:
    return quiet_power(x, lmbda - 1.0), _slope_in_power(quiet_log(x), lmbda)


@elementwise(special.boxcox1p, singular=True)
def boxcox1p(out: Array, x: Array, lmbda: Array, /) -> Partials:
    return quiet_power(1.0 + x, lmbda - 1.0), _slope_in_power(special.log1p(x), lmbda)


@elementwise(log_inv_boxcox, singular=True)
def inverse_boxcox_in_log_space(out: Array, y: Array, power: Array, /) -> Partials:
    in_y = quiet_div(1.0, 1.0 + power * y)
    return in_y, -(in_y * _slope_in_power(out, power))


@composite(special.inv_boxcox)
def inv_boxcox(y: Array, lmbda: Array, /) -> Array:
    return np.exp(log_inv_boxcox(y, lmbda))


@composite(special.inv_boxcox1p)
def inv_boxcox1p(y: Array, lmbda: Array, /) -> Array:
    return np.expm1(log_inv_boxcox(y, lmbda))


@elementwise(special.powm1, singular=True)
def powm1(out: Array, x: Array, y: Array, /) -> Partials:
    return guarded_mul(y * 1.0, quiet_power(x, y - 1)), special.xlogy(quiet_power(x, y), x)


@general(log_sum_exp, shape=reduced, selects=True)
def sum_in_log_space(
    d_a: Array, out: Array, a: Array, axis: Axes = None, *, keepdims: bool = False
) -> Array:
    return np.sum(guarded_mul(weights_of(a, axis), d_a), axis=axis, keepdims=keepdims)


@general(weights_of, special.softmax, shape=same_shape, selects=True)
def softmax(d_x: Array, out: Array, x: Array, axis: Axes = None) -> Array:
    moved = guarded_mul(out, d_x)
    return moved - out * np.sum(moved, axis=axis, keepdims=True)


def _inexact(a: Array) -> Array:
    return a if np.result_type(a).kind in "fc" else a * 1.0


@composite(special.logsumexp)
def logsumexp(
    a: Array, axis: Axes = None, b: Array = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    if b is None and not return_sign:
        terms = _inexact(a)
        return log_sum_exp(terms if np.ndim(a) else np.reshape(terms, 1), axis, keepdims=keepdims)
    weights = 1 if b is None else b
    terms = np.asarray(a, np.result_type(a, weights, 0.0))
    top = largest_exponent(np.atleast_1d(np.where(weights == 0, -np.inf, terms)), axis=axis)
    # A term of weight 0 counts for nothing however large it is, but its weight has a slope.
    shifted, limit = terms - top, math.log(np.finfo(terms.dtype).max) - 1.0
    shifted = np.where((weights == 0) & np.logical_not(np.real(shifted) < limit), limit, shifted)
    total = np.sum(weights * np.exp(shifted), axis=axis, keepdims=keepdims)
    top = top if keepdims else np.sum(top, axis=axis)
    if not return_sign:
        return quiet_log(total) + top
    size = np.abs(total)
    sign = guarded_div(total, size) if np.iscomplexobj(total) else np.sign(total)
    return quiet_log(size) + top, sign


@composite(special.log_softmax)
def log_softmax(x: Array, axis: Axes = None) -> Any:
    # Shifting first keeps the digits that a large common offset would round away.
    shifted = x - largest_exponent(_inexact(x), axis=axis)
    return shifted - log_sum_exp(shifted, axis, keepdims=True)
