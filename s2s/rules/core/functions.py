"""NumPy's elementary functions."""

from __future__ import annotations

import math

import numpy as np

from s2s.rules.masked_nans import level_at_infinity
from s2s.rules.queries import is_literal
from s2s.rules.registry import Array, Partials, composite, elementwise
from s2s.runtime.elementary import direction_cosine, exp_share, softplus_slope
from s2s.runtime.helpers import absorbing_mul, detach, guarded_div, quiet_div

LOG_2, LOG_10 = math.log(2.0), math.log(10.0)


@elementwise(np.square)
def square(out: Array, x: Array) -> Array:
    return 2.0 * x


@elementwise(np.sqrt, singular=True)
def sqrt(out: Array, x: Array) -> Array:
    return quiet_div(0.5, out)


@elementwise(np.cbrt, math.cbrt, singular=True)
def cbrt(out: Array, x: Array) -> Array:
    return quiet_div(1.0, 3.0 * out * out)


@elementwise(np.reciprocal, singular=True)
def reciprocal(out: Array, x: Array) -> Array:
    return -(out * out)


@elementwise(np.exp, math.exp, overflows=True)
def exp(out: Array, x: Array) -> Array:
    return out


@elementwise(np.exp2, math.exp2, overflows=True)
def exp2(out: Array, x: Array) -> Array:
    return LOG_2 * out


@elementwise(np.expm1, overflows=True)
def expm1(out: Array, x: Array) -> Array:
    return np.exp(x)  # `out + 1` loses every digit where x is very negative


@elementwise(np.log, math.log, singular=True)
def log(out: Array, x: Array) -> Array:
    return 1.0 / x


@elementwise(np.log2, math.log2, singular=True)
def log2(out: Array, x: Array) -> Array:
    return (1.0 / LOG_2) / x


@elementwise(np.log10, math.log10, singular=True)
def log10(out: Array, x: Array) -> Array:
    return (1.0 / LOG_10) / x


@elementwise(np.log1p, math.log1p, singular=True)
def log1p(out: Array, x: Array) -> Array:
    return 1.0 / (1.0 + x)


@elementwise(np.sin)
def sin(out: Array, x: Array) -> Array:
    return np.cos(x)


@elementwise(np.cos)
def cos(out: Array, x: Array) -> Array:
    return -np.sin(x)


@elementwise(np.tan, math.tan)
def tan(out: Array, x: Array) -> Array:
    return 1.0 + out * out


@elementwise(np.arcsin, singular=True)
def arcsin(out: Array, x: Array) -> Array:
    if np.iscomplexobj(x):  # the result knows the side of the branch cut that `x` is on
        return quiet_div(1.0, np.cos(out))
    return quiet_div(1.0, np.sqrt((1.0 - x) * (1.0 + x)))


@elementwise(np.arccos, singular=True)
def arccos(out: Array, x: Array) -> Array:
    return -(quiet_div(1.0, np.sin(out)) if np.iscomplexobj(x) else arcsin(out, x))


@elementwise(np.arctan, math.atan)
def arctan(out: Array, x: Array) -> Array:
    slope = 1.0 / (1.0 + x * x)
    return level_at_infinity(slope, x) if np.iscomplexobj(x) else slope


@elementwise(np.arctan2, math.atan2, singular=True)
def arctan2(out: Array, y: Array, x: Array) -> Partials:
    length = np.hypot(x, y)  # its square would overflow or vanish long before the slope does
    cosine, sine = guarded_div(x, length), guarded_div(y, length)
    inverse = quiet_div(1.0, length)
    return absorbing_mul(cosine, inverse), -absorbing_mul(sine, inverse)


@elementwise(np.hypot)
def hypot(out: Array, x: Array, y: Array) -> Partials:
    length = out + (out == 0)  # a norm has slope 0 at 0
    return direction_cosine(x, y, length), direction_cosine(y, x, length)


@elementwise(direction_cosine)
def turn_of_direction(out: Array, x: Array, y: Array, length: Array) -> Partials:
    sine = direction_cosine(y, x, length)  # the quotient rule cancels where it is small
    turn = guarded_div(sine, length)
    return turn * sine, -(turn * out), None


@elementwise(np.sinh, overflows=True)
def sinh(out: Array, x: Array) -> Array:
    return np.cosh(x)


@elementwise(np.cosh, overflows=True)
def cosh(out: Array, x: Array) -> Array:
    return np.sinh(x)


@elementwise(np.tanh, math.tanh)
def tanh(out: Array, x: Array) -> Array:
    return 1.0 - out * out


@elementwise(np.arcsinh)
def arcsinh(out: Array, x: Array) -> Array:
    return quiet_div(1.0, np.cosh(out)) if np.iscomplexobj(x) else 1.0 / np.hypot(1.0, x)


@elementwise(np.arccosh, singular=True)
def arccosh(out: Array, x: Array) -> Array:
    if np.iscomplexobj(x):
        return quiet_div(1.0, np.sinh(out))
    return quiet_div(1.0, np.sqrt(x - 1.0) * np.sqrt(x + 1.0))


@elementwise(np.arctanh, math.atanh, singular=True)
def arctanh(out: Array, x: Array) -> Array:
    return 1.0 / ((1.0 - x) * (1.0 + x))


@elementwise(np.deg2rad, np.radians, math.radians)
def radians(out: Array, x: Array) -> Array:
    return math.pi / 180.0


@elementwise(np.rad2deg, np.degrees, math.degrees)
def degrees(out: Array, x: Array) -> Array:
    return 180.0 / math.pi


@elementwise(np.logaddexp, selects=True)
def logaddexp(out: Array, a: Array, b: Array) -> Partials:
    # `exp(a - out)` would carry the rounding of `out`, which is large where both terms are.
    if is_literal(a) and a == 0:
        return None, softplus_slope(b, out)
    if is_literal(b) and b == 0:
        return softplus_slope(a, out), None
    return exp_share(a, b), exp_share(b, a)


@elementwise(np.logaddexp2, selects=True)
def logaddexp2(out: Array, a: Array, b: Array) -> Partials:
    top = np.maximum(np.maximum(a, b), np.finfo(np.result_type(out)).min)
    first, second = LOG_2 * (a - detach(top)), LOG_2 * (b - detach(top))
    return exp_share(first, second), exp_share(second, first)


@elementwise(exp_share, selects=True)
def slopes_of_share(out: Array, a: Array, b: Array) -> Partials:
    slope = out * exp_share(b, a)  # `1 - out` loses every digit where `a` is far larger
    return slope, -slope


@elementwise(softplus_slope, selects=True)
def softplus_curvature(out: Array, x: Array, softplus: Array) -> Partials:
    return out * np.exp(-softplus), None


def _share(wins: Array, ties: Array, out: Array) -> Array:
    return wins + np.result_type(out, 0.5).type(0.5) * ties


@elementwise(np.maximum, selects=True)
def maximum(out: Array, a: Array, b: Array) -> Partials:
    ties = a == b
    return _share(a > b, ties, out), _share(a < b, ties, out)


@elementwise(np.minimum, selects=True)
def minimum(out: Array, a: Array, b: Array) -> Partials:
    return maximum(out, b, a)


@elementwise(np.fmax, np.fmin, selects=True)
def extreme_ignoring_nan(out: Array, a: Array, b: Array) -> Partials:
    ties = a == b
    return _share((out == a) ^ ties, ties, out), _share((out == b) ^ ties, ties, out)


@composite(np.clip, np.ndarray.clip)
def clip(
    a: Array, a_min: Array = None, a_max: Array = None, *, min: Array = None, max: Array = None
) -> Array:
    low, high = a_min if min is None else min, a_max if max is None else max
    bounds = [bound for bound in (low, high) if bound is not None]
    may_be_narrow = any([np.ndim(b) > 0 or np.result_type(b).itemsize < 8 for b in bounds])
    if may_be_narrow and np.ndim(a) == 0 and np.result_type(a) == np.float64:
        a = np.float64(a)  # one of Python's floats would yield to the precision of a bound
    if low is None:
        return np.positive(a) if high is None else np.minimum(a, high)
    return np.maximum(a, low) if high is None else np.minimum(np.maximum(a, low), high)
