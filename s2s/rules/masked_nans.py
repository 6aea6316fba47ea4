"""Keep a NaN that the program left out from spreading through the adjoint of a product.

    np.nansum(design @ w)    # a row of `design` is NaN, and the adjoint of that row is 0

`design.T @ g` would still be NaN, since a matrix product knows no exact zeros.
"""

from __future__ import annotations

import numpy as np

from s2s.rules.queries import has_rank
from s2s.rules.registry import Array


def spared(value: Array, g: Array, out: Array, is_linear: bool) -> Array:
    """`value`, an operand or `out` itself, made finite where it spoils only unused results.

    An infinite operand spoils all that it meets in a product, but need not in a solve.
    """
    if not np.isfinite(np.vdot(out, out)):
        if np.all(np.isfinite(out) | (g == 0)):
            if is_linear:
                return np.where(np.isfinite(value), value, 0.0)
            return _without_nans(value)
    return value


def _without_nans(a: Array) -> Array:
    """With numbers that no rule trips over: a whole matrix of them is positive definite."""
    filled = np.where(np.isnan(a), 0.7, a)
    if not has_rank(a) or np.ndim(a) < 2:
        return filled
    return filled + (np.isnan(a) & (np.arange(a.shape[-2])[:, None] == np.arange(a.shape[-1])))
