"""Plain Python behind the rules of `scipy.special`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from s2s.runtime.special_slopes import tail_integral
from s2s.runtime.special_tails import patched


def fixed_parameter(value: Any) -> Any:
    """`value`, as a parameter in which no derivative is known."""
    return +value


def quiet_log(x: Any) -> Any:
    """`np.log(x)`, silently -inf at 0 and NaN below."""
    with np.errstate(all="ignore"):
        return np.log(x)


def largest_exponent(a: Any, axis: Any = None) -> Any:
    """What to take from `a` so that `exp` does not overflow. It keeps the axes."""
    top = np.maximum.reduce(np.real(a), axis=axis, keepdims=True, initial=-np.inf)
    return np.where(np.isfinite(top), top, 0)


def log_sum_exp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    top = largest_exponent(a, axis)
    with np.errstate(all="ignore"):
        total = np.log(np.exp(a - top).sum(axis, keepdims=True)) + top
    return total if keepdims else total.squeeze(axis)[()]


def weights_of(x: Any, axis: Any = None) -> Any:
    """`softmax`, but 0 where every term is -inf."""
    with np.errstate(all="ignore"):
        terms = np.exp(x - largest_exponent(x, axis))
        total = terms.sum(axis, keepdims=True)
        return terms / (total + (total == 0))


def normal_hazard(x: Any) -> Any:
    """The normal density over the probability of exceeding `x`."""
    with np.errstate(all="ignore"):
        return math.sqrt(2.0 / math.pi) / special.erfcx(math.sqrt(0.5) * x)


def skew_normal_cdf(x: Any, a: Any) -> Any:
    from scipy import stats  # slow to import, and already there if this is called

    usual = special.ndtr(x) - 2.0 * special.owens_t(x, a)  # it cancels in the short tail
    return patched(usual, (usual < 1e-4) & (a > 0), stats.skewnorm.cdf, x, a)


def skew_normal_excess(x: Any, a: Any) -> Any:
    """SciPy's `skewnorm.cdf` over the true one, from which it drifts far in the short tail."""

    def ratio(x: Any, a: Any) -> Any:
        def integrand(step: Any) -> Any:
            spread = 1.0 + (a + step) ** 2
            return np.exp(-0.5 * x * x * spread) / (math.pi * spread)

        exact = tail_integral(integrand, 1.0 / (x * x * a - x))
        return np.where(exact > 1e-300, skew_normal_cdf(x, a) / exact, 1.0)

    return patched(np.ones(np.broadcast(x, a).shape)[()], (a > 0) & (a * x < -4.0), ratio, x, a)


def log_inv_boxcox(y: Any, power: Any) -> Any:
    """`log1p(power * y) / power`, which is `y` at a power of 0."""
    with np.errstate(all="ignore"):
        return np.where(power == 0, y, np.log1p(power * y) / power)[()]
