"""`scipy.special`: sigmoids, entropies, power transforms and sums in log space."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from s2s.ir.builder import broadcast_shape
from s2s.ir.nodes import Tree, Value
from s2s.libraries.scipy.special.parameters import doubled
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
from s2s.runtime.elementary import direction_cosine
from s2s.runtime.helpers import guarded_div, guarded_mul, quiet_div, quiet_power
from s2s.runtime.special import (
    largest_exponent,
    log_inv_boxcox,
    log_sum_exp,
    quiet_log,
    weights_of,
)
from s2s.runtime.special_tails import boxcox_slope, log_ratio

DEGREE = math.pi / 180.0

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
    return boxcox_slope(1.0, x)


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
    return DEGREE * (1.0 + out * out) * (abs(x) <= 1e14)  # beyond that SciPy returns 0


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
    return log_ratio(x, y) + 1.0, -_ratio(x, y)


@elementwise(special.kl_div, singular=True)
def kl_div(out: Array, x: Array, y: Array, /) -> Partials:
    return log_ratio(x, y), 1.0 - _ratio(x, y)


@elementwise(log_ratio, singular=True)
def slopes_of_log_ratio(out: Array, x: Array, y: Array, /) -> Partials:
    return quiet_div(1.0, x), -quiet_div(1.0, y)


@elementwise(special.huber)
def huber(out: Array, delta: Array, r: Array, /) -> Partials:
    return np.maximum(np.abs(r) - delta, 0.0), np.clip(r, -delta, delta)


@elementwise(special.pseudo_huber)
def pseudo_huber(out: Array, delta: Array, r: Array, /) -> Partials:
    delta, r = doubled(delta), doubled(r)
    length = np.hypot(delta, r)
    excess = r * guarded_div(r, length + delta)  # `length - delta`
    slope = direction_cosine(r, delta, length + (length == 0))
    return excess * guarded_div(excess, length), delta * slope


@elementwise(boxcox_slope, singular=True, literal=("order",))
def slopes_of_boxcox(out: Array, log_x: Array, power: Array, order: int = 1) -> Partials:
    return guarded_mul(np.exp(power * log_x), log_x**order), boxcox_slope(log_x, power, order + 1)


@elementwise(special.boxcox, singular=True)
def boxcox(out: Array, x: Array, lmbda: Array, /) -> Partials:
    return quiet_power(x, lmbda - 1.0), boxcox_slope(quiet_log(x), lmbda)


@elementwise(special.boxcox1p, singular=True)
def boxcox1p(out: Array, x: Array, lmbda: Array, /) -> Partials:
    return quiet_power(1.0 + x, lmbda - 1.0), boxcox_slope(special.log1p(x), lmbda)


@elementwise(log_inv_boxcox, singular=True)
def inverse_boxcox_in_log_space(out: Array, y: Array, power: Array, /) -> Partials:
    in_y = quiet_div(1.0, 1.0 + power * y)
    return in_y, -(in_y * boxcox_slope(out, power))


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
