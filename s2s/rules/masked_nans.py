"""Keep NaNs and infinities that do not move the result from spreading through a derivative.

    np.nansum(design @ w)    # a row of `design` is NaN, and the adjoint of that row is 0

`design.T @ g` would still be NaN, since a matrix product knows no exact zeros.

    ndtr(cuts / scale)       # a cut is infinite, and stays so whatever the scale

The quotient has an infinite slope there and `ndtr` has none, which would make NaN too.
"""

from __future__ import annotations

import numpy as np

from s2s.rules.queries import has_rank
from s2s.rules.registry import Array


def spared(value: Array, g: Array, out: Array, drops_infinities: bool) -> Array:
    """`value`, an operand or `out` itself, made finite where it spoils only unused results.

    An infinite operand spoils all that it meets in a product, but need not in a solve.
    """
    if not np.isfinite(np.vdot(out, out)):
        if np.all(np.isfinite(out) | (g == 0)):
            is_finite = np.isfinite(value)
            value = np.where(is_finite, value, 0.0) if drops_infinities else _without_nans(value)
    return value


def zero_if_unused(adjoint: Array, g: Array, stack_axes: int) -> Array:
    """`adjoint`, without the NaNs of those matrices of a stack whose results were all left out."""
    if stack_axes > 0 and not np.isfinite(np.vdot(adjoint, adjoint)):
        is_unused = np.all(g == 0, axis=tuple(range(stack_axes, np.ndim(g))))
        is_unused = np.expand_dims(is_unused, tuple(range(stack_axes, np.ndim(adjoint))))
        return np.where(is_unused & np.isnan(adjoint), 0.0, adjoint)
    return adjoint


def level_at_infinity(slope: Array, *operands: Array) -> Array:
    """`slope`, but 0 where it is not finite and an operand is infinite already.

    An infinity that arises from finite operands keeps its slope, as `1 / x` does at 0. What undoes
    that one may leave a finite slope, which must not be taken for 0.
    """
    is_infinite = np.isinf(operands[0])
    for operand in operands[1:]:
        is_infinite = is_infinite | np.isinf(operand)
    return np.where(is_infinite & ~np.isfinite(slope), 0.0, slope)[()]


def level_where_absorbed(slope: Array, out: Array) -> Array:
    """The slope of a guarded product, but 0 where a zero has hidden a NaN or an infinity."""
    if not np.isfinite(np.vdot(slope, slope)):
        return np.where(~np.isfinite(slope) & (out == 0), 0.0, slope)[()]
    return slope


def _without_nans(a: Array) -> Array:
    """With numbers that no rule trips over: a whole matrix of them is positive definite."""
    filled = np.where(np.isnan(a), 0.7, a)
    if not has_rank(a) or np.ndim(a) < 2:
        return filled
    return filled + (np.isnan(a) & (np.arange(a.shape[-2])[:, None] == np.arange(a.shape[-1])))
