"""Derivatives, of any order, of special functions in parameters where no closed form exists."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from s2s.runtime.special_tails import digamma_rise, log_beta, patched, polygamma_of

TINY_SHAPE = 0.01
"""Below it an integral cancels terms as large as `1 / shape`, so a recurrence raises the shape."""


def relative_slope(letters: str, of_log: Callable[[str], Any]) -> Any:
    """A derivative of a function over the function, from the derivatives of its logarithm.

    `letters` name the variables: "aab" is twice in `a` and once in `b`.
    """
    if not letters:
        return 1.0
    total = 0.0
    for chosen in itertools.product((True, False), repeat=len(letters) - 1):
        inner = "".join(itertools.compress(letters[1:], chosen))
        outer = "".join(c for c, is_in in zip(letters[1:], chosen, strict=True) if not is_in)
        total = total + of_log(letters[0] + inner) * relative_slope(outer, of_log)
    return total


def _gamma_weight(a: Any, log_t: Any, order: int) -> Any:
    def of_log(letters: str) -> Any:
        return (log_t if len(letters) == 1 else 0.0) - polygamma_of(len(letters) - 1, a)

    return relative_slope("a" * order, of_log)


def _beta_weight(a: Any, b: Any, log_t: Any, log_rest: Any, in_a: int, in_b: int) -> Any:
    def of_log(letters: str) -> Any:
        if len(set(letters)) > 1:
            return polygamma_of(len(letters) - 1, a + b)
        slope = digamma_rise(*((a, b) if "a" in letters else (b, a)), len(letters) - 1)
        return slope + {"a": log_t, "b": log_rest}.get(letters, 0.0)

    return relative_slope("a" * in_a + "b" * in_b, of_log)


def weighted(density: Any, weight: Any) -> Any:
    return np.where(density == 0, 0.0, density * weight)


def _in_double(*values: Any) -> list[Any]:
    return [np.asarray(value, np.float64) for value in values]


def tail_integral(integrand: Callable[[Any], Any], width: Any) -> Any:
    """The integral from 0 away to infinity, on the side that the sign of `width` gives.

    The integrand is smooth, and falls off at least as `exp(-u / width)`. The nodes crowd toward 0
    doubly exponentially, so the trapezoid rule converges geometrically.
    """
    step = 0.04 if np.any(abs(width) > 30.0) else 0.1  # a long tail still bends on a scale of 1
    t = np.arange(-3.6, 4.35, step)
    nodes = np.exp(t - np.exp(-t))
    weights = step * nodes * (1.0 + np.exp(-t))
    batches = min(len(t), 1 + width.size // 512)  # bounds the memory
    total = 0.0
    for part in np.array_split(np.arange(len(t)), batches):
        values = integrand(np.multiply.outer(nodes[part], width))
        total = total + np.tensordot(weights[part], values, 1)
    return width * total


def gamma_density(a: Any, x: Any, order: int = 0) -> Any:
    """The density of the gamma distribution, differentiated `order` times in its shape."""
    dtype = np.result_type(a, x, 0.0)
    a, x = _in_double(a, x)
    with np.errstate(all="ignore"):
        density = np.exp(special.xlogy(a - 1.0, x) - x - special.gammaln(a))
        density = np.where(x == np.inf, 0.0, density)
        if order:
            density = weighted(density, _gamma_weight(a, np.log(x), order))
    return density.astype(dtype, copy=False)[()]


def beta_density(a: Any, b: Any, x: Any, in_a: int = 0, in_b: int = 0) -> Any:
    """The density of the beta distribution, differentiated `in_a` and `in_b` times."""
    dtype = np.result_type(a, b, x, 0.0)
    a, b, x = _in_double(a, b, x)
    with np.errstate(all="ignore"):
        powers = special.xlogy(a - 1.0, x) + special.xlog1py(b - 1.0, -x)
        density = np.exp(powers - log_beta(a, b))
        if in_a or in_b:
            density = weighted(density, _beta_weight(a, b, np.log(x), np.log1p(-x), in_a, in_b))
    return density.astype(dtype, copy=False)[()]


def beta_density_at_ends(a: Any, b: Any, x: Any) -> Any:
    """`beta_density` where `x` is 0 or 1, and 0 elsewhere."""
    zeros = np.zeros(np.broadcast(a, b, x).shape, np.result_type(a, b, x, 0.0))[()]
    return patched(zeros, (x == 0) | (x == 1), beta_density, a, b, x)


def gammainc_slope(a: Any, x: Any, order: int = 1) -> Any:
    """`gammainc`, differentiated `order` times in `a`.

    The density's derivative integrates to 0, so either tail will do. The smaller one is taken, over
    the logarithm of the variable, in which the density is smooth.
    """

    def from_next_shape(a: Any, x: Any) -> Any:
        return gammainc_slope(a + 1.0, x, order) + gamma_density(a + 1.0, x, order)

    dtype = np.result_type(a, x, 0.0)
    a, x = _in_double(a, x)
    with np.errstate(all="ignore"):
        log_x, log_norm = np.log(x), special.gammaln(a)

        def integrand(step: Any) -> Any:
            log_t = log_x + step
            density = np.exp(a * log_t - x * np.exp(step) - log_norm)
            return weighted(density, _gamma_weight(a, log_t, order))

        width = 1.0 / (np.abs(a - x) + np.sqrt(x))
        width = np.where(x < a + 1.0, -np.maximum(width, 1.0 / a), width)
        slope = np.where((x == 0) | (x == np.inf), 0.0, -tail_integral(integrand, width))
    slope = patched(slope, (a > 0) & (a < TINY_SHAPE) & (x < a + 1.0), from_next_shape, a, x)
    return slope.astype(dtype, copy=False)[()]


def _from_next_beta_shape(a: Any, b: Any, x: Any, in_a: int, in_b: int) -> Any:
    """`betainc(a, b, x)` is `betainc(a + 1, b, x) + x**a * (1 - x)**b / (a * beta(a, b))`."""
    logs = {"a": np.log(x), "b": np.log1p(-x)}

    def of_log(letters: str) -> Any:
        order = len(letters) - 1
        if "a" not in letters:
            return digamma_rise(b, a, order) + logs.get(letters, 0.0)
        own = 0.0 if "b" in letters else polygamma_of(order, a + 1.0)
        return polygamma_of(order, a + b) - own + logs.get(letters, 0.0)

    term = (1.0 - x) * beta_density(a + 1.0, b, x) / (a + b)
    rest = betainc_slope(a + 1.0, b, x, in_a, in_b)
    return rest + weighted(term, relative_slope("a" * in_a + "b" * in_b, of_log))


def betainc_slope(a: Any, b: Any, x: Any, in_a: int = 0, in_b: int = 0) -> Any:
    """`betainc`, differentiated at least once in `a` and `b`, by an integral over the logit."""

    def raised(a: Any, b: Any, x: Any) -> Any:
        return _from_next_beta_shape(a, b, x, in_a, in_b)

    def mirrored(a: Any, b: Any, x: Any) -> Any:
        return -_from_next_beta_shape(b, a, 1.0 - x, in_b, in_a)

    dtype = np.result_type(a, b, x, 0.0)
    a, b, x = _in_double(a, b, x)
    with np.errstate(all="ignore"):
        start, log_norm = special.logit(x), log_beta(a, b)

        def integrand(step: Any) -> Any:
            log_t, log_rest = special.log_expit(start + step), special.log_expit(-start - step)
            density = np.exp(a * log_t + b * log_rest - log_norm)
            return weighted(density, _beta_weight(a, b, log_t, log_rest, in_a, in_b))

        width = 1.0 / (np.abs(a - (a + b) * x) + np.sqrt((a + b) * x * (1.0 - x)))
        is_low = x < (a + 1.0) / (a + b + 2.0)
        width = np.where(is_low, -np.maximum(width, 1.0 / a), np.maximum(width, 1.0 / b))
        slope = np.where((x == 0) | (x == 1), 0.0, -tail_integral(integrand, width))
    if in_a:
        is_tiny = is_low & (a > 0) & (a < TINY_SHAPE)
        slope = patched(slope, is_tiny, raised, a, b, x)
    if in_b:
        is_tiny = ~is_low & (b > 0) & (b < TINY_SHAPE)
        slope = patched(slope, is_tiny, mirrored, a, b, x)
    return slope.astype(dtype, copy=False)[()]


def zeta_slope(s: Any, q: Any, order: int = 0) -> Any:
    """Hurwitz's zeta function, differentiated `order` times in `s`, by Euler and Maclaurin's sum.

    Either argument may be complex. Digits cancel where the real part of `s` is well below 0.
    """
    dtype = np.result_type(s, q, 0.0)
    s, q = (np.asarray(value, np.promote_types(dtype, np.float64)) for value in (s, q))
    # The series holds far from the poles, which lie on the negative axis.
    reach = np.abs(s.imag) + np.where(np.abs(q.imag) > 20.0 + abs(s), 0.0, np.maximum(-q.real, 0.0))
    count = 16 + int(np.max(reach, initial=0.0, where=np.isfinite(reach)))
    with np.errstate(all="ignore"):
        total = sum((-np.log(q + k)) ** order * (q + k) ** -s for k in range(count))
        end, bernoulli = q + count, special.bernoulli(16)
        for k in range(order + 1):
            rest = (-1) ** k * math.factorial(k) * end / (s - 1.0) ** (k + 1) + 0.5 * (k == 0)
            for m in range(2, len(bernoulli), 2):
                rising = np.polyval(np.polyder(np.poly(-np.arange(m - 1.0)), k), s)
                rest = rest + bernoulli[m] / math.factorial(m) * rising * (1.0 / end) ** (m - 1)
            factor = math.comb(order, k) * (-np.log(end)) ** (order - k)
            total = total + factor * weighted(end**-s, rest)
    total = np.where(np.isinf(q) & (s.real > 1), 0.0, total)
    return np.asarray(total, dtype)[()]
