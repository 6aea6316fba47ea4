"""Functions that the derivatives of NumPy's and `math`'s own need, and that neither has."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2s.runtime.helpers import guarded_div

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)


def harmless_divisor(a: Any, b: Any) -> Any:
    """`b`, but 1 wherever it would make NaN of an `a` of 0."""
    is_spoiled = (a == 0) & np.logical_not(abs(b) > 0)
    return np.where(is_spoiled, 1, b)[()]


def direction_cosine(x: Any, y: Any, length: Any) -> Any:
    """`x / length`, where `length` is `hypot(x, y)` or, at the origin, 1."""
    return guarded_div(x, length)


def softplus_slope(x: Any, softplus: Any) -> Any:
    """`1 / (1 + exp(-x))`, given `logaddexp(0, x)`."""
    return np.exp(x - softplus)


def exp_share(a: Any, b: Any) -> Any:
    """`exp(a) / (exp(a) + exp(b))`, which is 0 wherever `a` is -inf."""
    if type(a) is type(b) is np.float64 and -700.0 < (gap := float(b) - float(a)) < 700.0:
        return 1.0 / (1.0 + np.exp(gap))
    with np.errstate(all="ignore"):
        share = 1.0 / (1.0 + np.exp(b - a))
    if math.isfinite(np.vdot(share, share)):
        return share
    return np.where(a == -np.inf, 0.0, share)[()]


def log1p_excess(x: Any) -> Any:
    """`log1p(x) - x / (1 + x)` for `x >= 0`, by a series where the two cancel."""
    share = x / (1.0 + x)
    series = share * share * (1 / 2 + share * (1 / 3 + share / 4))
    return np.where(share < 1e-4, series, np.log1p(x) - share)[()]


def student_exponent(square: Any, df: Any) -> Any:
    """How far the log density of Student's t lies below its top, given `t ** 2`."""
    return 0.5 * (df + 1.0) * np.log1p(square / df)


def sinc_derivative(x: Any, order: int) -> Any:
    """A derivative of `np.sinc`."""
    angle = np.pi * np.asarray(x, np.result_type(x, np.float64))
    is_small = np.abs(angle) < 0.5
    far = np.where(is_small, 1, angle)
    sine, cosine = np.sin(far), np.cos(far)
    result = sine / far
    for k in range(1, order + 1):
        sine, cosine = cosine, -sine
        result = (sine - k * result) / far
    result = np.asarray(result)
    if is_small.any():  # the differences cancel there, so sum the Taylor series
        near, total = angle[is_small], 0.0
        for power in range(order % 2 + 14, -1, -2):
            sign = -1 if (power + order) % 4 else 1
            total = total * near * near + sign / (math.factorial(power) * (power + order + 1))
        result[is_small] = total * near if order % 2 else total
    return (np.pi**order * result).astype(np.result_type(x, 0.0))


def bessel_i(x: Any, order: int) -> Any:
    """The modified Bessel function of a whole order, by its series, whose terms never cancel."""
    half = np.asarray(x, float) / 2
    largest = np.max(np.abs(half), initial=0.0, where=np.isfinite(half))
    square, order = half * half, abs(order)
    term = total = half**order / math.factorial(order)
    with np.errstate(over="ignore"):
        for k in range(1, int(min(largest + 7 * math.sqrt(largest), 520)) + 12):
            term = term * (square / (k * (k + order)))
            total = total + term
    return total.astype(np.result_type(x, 0.0))


def polygamma(x: float, order: int) -> float:
    """Derivative number `order + 1` of `math.lgamma`."""
    x, sign = float(x), 1 if order % 2 else -1
    if x == -math.inf:  # the poles have no limit
        return math.nan
    if x < 0:  # reflect. The derivatives of the cotangent are polynomials in it.
        cotangent = np.array([1.0, 0.0])
        for _ in range(order):
            cotangent = np.polymul(np.polyder(cotangent), [-1.0, 0.0, -1.0])
        pole = np.polyval(cotangent, 1 / math.tan(math.pi * math.remainder(x, 1.0)))
        return -sign * polygamma(1 - x, order) - math.pi ** (order + 1) * float(pole)
    total = 0.0
    while x < 12 + order:  # step up to where the asymptotic series is exact to rounding
        total += math.prod([1 / x] * (order + 1))
        x += 1
    total = math.factorial(order) * (total + 0.5 * x ** -(order + 1))
    total += math.factorial(order - 1) * x**-order if order else -math.log(x)
    for k, number in enumerate(_BERNOULLI, 1):
        ratio = math.factorial(2 * k + order - 1) / math.factorial(2 * k)
        total += number * ratio * x ** -(2 * k + order)
    return sign * total


def binary_exponent(x: Any) -> Any:
    """The half of `np.frexp` that carries no derivative."""
    return np.frexp(x)[1]


def cross_product(a: Any, b: Any) -> Any:
    """`np.cross` of vectors of length 3 along the last axis, without its overhead."""
    if a.ndim == b.ndim == 1 and a.dtype == b.dtype == float:
        (a0, a1, a2), (b0, b1, b2) = a.tolist(), b.tolist()
        return np.array([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0])
    first = a[..., 1] * b[..., 2] - a[..., 2] * b[..., 1]
    result = np.empty((*first.shape, 3), first.dtype)
    result[..., 0] = first
    result[..., 1] = a[..., 2] * b[..., 0] - a[..., 0] * b[..., 2]
    result[..., 2] = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return result
