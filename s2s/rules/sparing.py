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
            value = np.where(
                np.isfinite(value) if is_linear else value == value, value, _filler(value)
            )
    return value


def _filler(like: Array) -> Array:
    """Numbers that no rule trips over: as a matrix, they are positive definite."""
    if has_rank(like) and np.ndim(like) > 1:
        return np.eye(like.shape[-2], like.shape[-1], dtype=np.float32) + 0.7
    return 0.7
