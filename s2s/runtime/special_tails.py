"""Forms of derivatives that keep their digits where the usual recurrence or difference cancels."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special


def patched(usual: Any, is_hard: Any, formula: Callable[..., Any], *operands: Any) -> Any:
    """`usual`, but `formula(*operands)` where `is_hard`. Only those entries are computed."""
    if not np.any(is_hard):
        return usual
    result, is_hard, *spread = np.broadcast_arrays(usual, is_hard, *operands)
    result = result.copy()
    with np.errstate(all="ignore"):
        result[is_hard] = formula(*(operand[is_hard] for operand in spread))
    return result[()]


@functools.cache
def gauss_legendre(count: int) -> tuple[Any, Any]:
    """The nodes and weights of a quadrature from 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return 0.5 * (nodes + 1.0), 0.5 * weights


def _zeros(*operands: Any) -> Any:
    return np.zeros(np.broadcast(*operands).shape, np.result_type(*operands, 0.0))[()]


def power_sum(x: Any, weights: Any, first: float, step: int, order: int) -> Any:
    """Derivative number `order` of the sum of `weights[k] * x ** -(first + step * k)`."""
    inverse, total = 1.0 / x, 0.0
    ratio = inverse**step
    for k in reversed(range(len(weights))):
        total = total * ratio + weights[k] * math.prod(-first - step * k - j for j in range(order))
    return total * inverse ** (first + order)


def dawson_tail(x: Any, is_far: Any, order: int = 0) -> Any:
    """A derivative of the asymptotic series of `2 * dawsn(x)` where `is_far`, and 0 elsewhere."""
    return _gaussian_tail(x, is_far, 0.5, order)


def erfcx_tail(x: Any, is_far: Any, order: int = 0) -> Any:
    """As `dawson_tail`, for `sqrt(pi) * erfcx(x)`."""
    return _gaussian_tail(x, is_far, -0.5, order)


def _gaussian_tail(x: Any, is_far: Any, ratio: float, order: int) -> Any:
    def series(x: Any) -> Any:
        weights = np.cumprod([1.0, *(ratio * np.arange(1, 60, 2))])
        return power_sum(x, weights, 1, 2, order)

    return patched(_zeros(x, is_far), is_far, series, x)


def hankel_tail(v: Any, x: Any, is_far: Any, sign: int = 1, order: int = 0) -> Any:
    """A derivative of Hankel's series where `is_far`, and 0 elsewhere.

    It sums to `sqrt(2 / pi) * kve(v, x)`, or with a `sign` of -1 to `sqrt(2 * pi) * ive(v, x)`.
    """

    def series(v: Any, x: Any) -> Any:
        weights = [1.0]
        for k in range(1, 18):
            weights.append(weights[-1] * sign * (4.0 * v * v - (2 * k - 1) ** 2) / (8 * k))
        return power_sum(x, weights, 0.5, 1, order)

    return patched(_zeros(v, x, is_far), is_far, series, v, x)


def polygamma_of(order: int, x: Any) -> Any:
    """`special.polygamma`, without its overhead."""
    if not order:
        return special.digamma(x)
    return (-1) ** (order + 1) * math.factorial(order) * special.zeta(order + 1, x)


def digamma_rise(x: Any, step: Any, order: int = 0) -> Any:
    """`polygamma(order, x + step) - polygamma(order, x)`."""

    def integral(x: Any, step: Any) -> Any:
        nodes, weights = gauss_legendre(4)
        return step * (weights @ polygamma_of(order + 1, x + np.multiply.outer(nodes, step)))

    def reflected(x: Any, step: Any) -> Any:  # the poles at the two ends cancel
        return (-1) ** (order + 1) * digamma_rise(1.0 - x - step, step, order)

    dtype = np.result_type(x, step, 0.0)
    x, step = np.float64(x), np.float64(step)
    with np.errstate(all="ignore"):
        rise = polygamma_of(order, x + step) - polygamma_of(order, x)
        to_pole = abs(x - np.minimum(np.rint(x), 0.0))
        rise = patched(rise, abs(step) < 0.01 * to_pole, integral, x, step)
        if np.any(x < 0.5):
            is_mirrored = (np.maximum(x, x + step) < 0.5) & (step % 1 == 0)
            rise = patched(rise, is_mirrored, reflected, x, step)
    return rise.astype(dtype, copy=False)


def boxcox_slope(log_x: Any, power: Any, order: int = 1) -> Any:
    """`(x ** power - 1) / power`, differentiated `order` times in the power."""

    def limit(power: Any) -> Any:
        return math.factorial(order) / (-power) ** (order + 1)

    with np.errstate(all="ignore"):
        exponent = power * log_x
        is_far = exponent < -60.0 - 10.0 * order
        # It has overflowed long before 800, and SciPy's time grows with the argument.
        exponent = np.where(is_far, 0.0, np.minimum(exponent, 800.0))
        mean = special.hyp1f1(order + 1, order + 2, exponent) / (order + 1)
        slope = patched(log_x ** (order + 1) * mean, is_far, limit, power)
    return slope.astype(np.result_type(log_x, power, 0.0), copy=False)


def elliptic_slope(phi: Any, m: Any, is_mild: Any, power: float = 0.5, order: int = 1) -> Any:
    """A derivative in `m` of the integral to `phi` of `(1 - m * sin ** 2) ** power`.

    It is 0 except where `is_mild`.
    """

    def integral(end: Any, m: Any) -> Any:
        nodes, weights = gauss_legendre(48)
        square = np.sin(np.multiply.outer(nodes, end)) ** 2
        usual = end * (weights @ (square**order * (1.0 - m * square) ** (power - order)))
        return patched(usual, (abs(end) >= 1.5) & (m > 0.9), beside_pole, end, m)

    def beside_pole(end: Any, m: Any) -> Any:  # over `arcsinh(tan(phi))`, which stretches the peak
        nodes, weights = gauss_legendre(48)
        end = np.arcsinh(np.tan(end))
        t = np.multiply.outer(nodes, end)
        square, cosine = np.tanh(t) ** 2, 1.0 / np.cosh(t)
        rest = cosine * cosine + (1.0 - m) * square
        return end * (weights @ (cosine * square**order * rest ** (power - order)))

    def over_periods(phi: Any, m: Any) -> Any:
        periods = np.rint(phi / math.pi)
        whole = patched(np.zeros(len(m)), periods != 0, integral, 0.5 * math.pi, m)
        total = 2.0 * periods * whole + integral(phi - math.pi * periods, m)
        return math.prod(k - power for k in range(order)) * total

    return patched(_zeros(phi, m, is_mild), is_mild, over_periods, phi, m)


def log_beta(a: Any, b: Any) -> Any:
    """`special.betaln`, which loses digits where one argument is far larger than the other."""

    def by_stirling(small: Any, large: Any) -> Any:
        both = small + large
        rise = (large - 0.5) * np.log1p(small / large) + small * (np.log(both) - 1.0)
        ends = [power_sum(x, (1 / 12, -1 / 360, 1 / 1260), 1, 2, 0) for x in (both, large)]
        return special.gammaln(small) - rise - (ends[0] - ends[1])

    small, large = np.minimum(a, b), np.maximum(a, b)
    return patched(special.betaln(a, b), (large > 100.0) & (small > 0), by_stirling, small, large)


def log_ratio(x: Any, y: Any) -> Any:
    """`log(x / y)`, also where the quotient overflows. It is -inf wherever `x` is 0."""

    def difference(x: Any, y: Any) -> Any:
        return np.where(x == 0, -np.inf, np.log(x) - np.log(y))

    with np.errstate(all="ignore"):
        usual = np.log(np.divide(x, y))
    return patched(usual, np.logical_not(abs(usual) < 80.0), difference, x, y)
