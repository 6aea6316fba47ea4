"""`scipy.special`: sigmoids, error functions, entropies and sums in log space."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from s2s.rules.core.reductions import keep_axes
from s2s.rules.registry import Array, Axes, composite, elementwise, general
from s2s.rules.shapes import reduced, same_shape
from s2s.runtime.helpers import guarded_div, guarded_mul, quiet_div
from s2s.runtime.special import log_sum_exp, quiet_log, weights_of

Partials = tuple[Array, ...]
ERF_SLOPE, ROOT_HALF = 2.0 / math.sqrt(math.pi), math.sqrt(0.5)
ROOT_TWO_PI = math.sqrt(2.0 * math.pi)


@elementwise(special.expit)
def expit(out: Array, x: Array, /) -> Array:
    return out * special.expit(-x)  # `1 - out` loses every digit where x is large


@elementwise(special.log_expit)
def log_expit(out: Array, x: Array, /) -> Array:
    return -np.expm1(out)


@elementwise(special.logit, singular=True)
def logit(out: Array, x: Array, /) -> Array:
    return quiet_div(1.0, x * (1.0 - x))


@elementwise(special.erf)
def erf(out: Array, x: Array, /) -> Array:
    return ERF_SLOPE * np.exp(-(x * x))


@elementwise(special.erfc)
def erfc(out: Array, x: Array, /) -> Array:
    return -ERF_SLOPE * np.exp(-(x * x))


@elementwise(special.ndtr)
def ndtr(out: Array, x: Array, /) -> Array:
    return (1.0 / ROOT_TWO_PI) * np.exp(-0.5 * x * x)


@elementwise(special.log_ndtr)
def log_ndtr(out: Array, x: Array, /) -> Array:
    return quiet_div(2.0 / ROOT_TWO_PI, special.erfcx(-ROOT_HALF * x))


@elementwise(special.erfcx)
def erfcx(out: Array, x: Array, /) -> Array:
    return 2.0 * x * out - ERF_SLOPE


@elementwise(special.gammaln, special.loggamma, singular=True)
def gammaln(out: Array, x: Array, /) -> Array:
    return special.digamma(x)


@elementwise(special.digamma, singular=True)
def digamma(out: Array, x: Array, /) -> Array:
    return special.polygamma(1, x)


@elementwise(special.polygamma, singular=True)
def polygamma(out: Array, n: Array, x: Array) -> Partials:
    return None, special.polygamma(n + 1, x)


@elementwise(quiet_log, singular=True)
def log_quietly(out: Array, x: Array, /) -> Array:
    return quiet_div(1.0, x)


@elementwise(special.xlogy, singular=True)
def xlogy(out: Array, x: Array, y: Array, /) -> Partials:
    return quiet_log(y), guarded_div(x, y)


@general(log_sum_exp, shape=reduced, selects=True)
def sum_in_log_space(
    d_a: Array, out: Array, a: Array, axis: Axes = None, *, keepdims: bool = False
) -> Array:
    return np.sum(guarded_mul(weights_of(a, axis), d_a), axis=axis, keepdims=keepdims)


@general(weights_of, special.softmax, shape=same_shape, selects=True)
def softmax(d_x: Array, out: Array, x: Array, axis: Axes = None) -> Array:
    moved = guarded_mul(out, d_x)
    return moved - out * np.sum(moved, axis=axis, keepdims=True)


@composite(special.logsumexp)
def logsumexp(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return log_sum_exp(a, axis, keepdims=keepdims)


@composite(special.log_softmax)
def log_softmax(x: Array, axis: Axes = None) -> Any:
    return x - log_sum_exp(x, axis, keepdims=True)
