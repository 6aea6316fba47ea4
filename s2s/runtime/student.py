"""Derivatives of Student's t distribution in its degrees of freedom.

They fall as `df ** -2`, while the terms of the textbook's formulas fall as `1 / df`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from s2s.runtime.elementary import log1p_excess
from s2s.runtime.special_slopes import relative_slope, tail_integral, weighted
from s2s.runtime.special_tails import gauss_legendre, patched, polygamma_of, power_sum

NORMAL_FREEDOM = 1e100
"""From here on the distribution is normal to rounding."""


def log_height(df: Any, order: int = 0) -> Any:
    """The log density at 0, differentiated `order` times."""

    def series(df: Any) -> Any:
        total = power_sum(df, (-1 / 4, 1 / 24, -1 / 20, 17 / 112, -31 / 36, 691 / 88), 1, 2, order)
        return total if order else total - 0.5 * math.log(2.0 * math.pi)

    with np.errstate(all="ignore"):
        if order:
            rise = polygamma_of(order - 1, 0.5 * df + 0.5) - polygamma_of(order - 1, 0.5 * df)
            usual = rise / 2**order + 0.5 * math.factorial(order - 1) * np.divide(-1.0, df) ** order
        else:
            usual = np.log(special.poch(0.5 * df, 0.5) / np.sqrt(math.pi * df))
    return patched(usual, df > 30.0, series, df)


def _weight(df: Any, ratio: Any, excess: Any, order: int) -> Any:
    """A derivative of the density over the density. `ratio` is `t ** 2 / df`."""
    share = 1.0 / (1.0 + 1.0 / ratio)

    def of_log(letters: str) -> Any:
        count = len(letters)
        slope = _repeated([0.0, 0.5], df, share, count - 1) + log_height(df, count)
        return slope + (_repeated([0, 0, 0.5], df, share, count - 2) if count > 1 else -excess / 2)

    return relative_slope("d" * order, of_log)


def _repeated(coefficients: list[float], df: Any, share: Any, order: int) -> Any:
    """A derivative of `polynomial(share) / df`, where `share` is `t ** 2 / (df + t ** 2)`."""
    polynomial = np.polynomial.Polynomial(coefficients)
    for power in range(1, order + 1):
        polynomial = polynomial.deriv() * [0, -1, 1] - power * polynomial
    return polynomial(share) * (1.0 / df) ** (order + 1)


def student_density(df: Any, t: Any, order: int = 0) -> Any:
    """The density, differentiated `order` times in `df`."""
    dtype = np.result_type(df, t, 0.0)
    df, t = np.minimum(np.float64(df), NORMAL_FREEDOM), np.float64(t)
    with np.errstate(all="ignore"):
        ratio = t * t / df
        density = np.exp(log_height(df) - 0.5 * (df + 1.0) * np.log1p(ratio))
        if order:
            density = weighted(density, _weight(df, ratio, log1p_excess(ratio), order))
    return density.astype(dtype, copy=False)[()]


def stdtr_slope(df: Any, t: Any, order: int = 1) -> Any:
    """`stdtr`, differentiated `order` times in `df`. It integrates over `asinh(t / sqrt(df))`."""

    def integrand(df: Any, angle: Any) -> Any:
        ratio, is_huge = np.sinh(angle) ** 2, angle > 20.0
        log_cosh = np.where(is_huge, angle - math.log(2.0), 0.5 * np.log1p(ratio))
        excess = np.where(is_huge, 2.0 * log_cosh - 1.0, log1p_excess(ratio))
        density = np.sqrt(df) * np.exp(log_height(df) - df * log_cosh)
        return weighted(density, _weight(df, ratio, excess, order))

    def from_the_middle(df: Any, angle: Any) -> Any:  # the tail's integral cancels to 0 there
        nodes, weights = gauss_legendre(8)
        return angle * (weights @ integrand(df, np.multiply.outer(nodes, angle)))

    dtype = np.result_type(df, t, 0.0)
    df, t = np.minimum(np.float64(df), NORMAL_FREEDOM), np.float64(t)
    with np.errstate(all="ignore"):
        angle = np.arcsinh(abs(t) / np.sqrt(df))
        width = np.asarray(np.maximum(1.0 / (df * np.tanh(angle) + np.sqrt(df)), 1.0 / df))
        slope = -tail_integral(lambda step: integrand(df, angle + step), width)
        slope = patched(slope, angle * np.sqrt(df + 1.0) < 0.3, from_the_middle, df, angle)
    return (np.sign(t) * slope).astype(dtype, copy=False)[()]
