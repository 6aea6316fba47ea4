"""The helpers that find which entries a quantile, an interpolation or a convolution reads."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

# The `alpha` and `beta` of Hyndman and Fan, for the methods that are continuous in `q`.
_PLOTTING_POSITIONS = {
    "linear": (1.0, 1.0),
    "interpolated_inverted_cdf": (0.0, 1.0),
    "hazen": (0.5, 0.5),
    "weibull": (0.0, 0.0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}


def quantile_sources(out: Any, a: Any, q: Any, axis: Any, method: str, weights: Any) -> Any:
    """Each quantile in `out` lies `offset + slope * q` of the way between two entries of `a`.

    Returns the flat positions of the two, the offset and the slope, each in the shape of `out`.
    NaN is skipped. Where `out` is NaN, so is the offset.
    """
    a, q = np.asarray(a), np.asarray(q, float)
    axes = tuple(range(a.ndim)) if axis is None else tuple(np.atleast_1d(axis).tolist())
    last, length = tuple(range(-len(axes), 0)), math.prod(a.shape[k] for k in axes)
    if a.size == 0:
        if np.size(out):
            raise ValueError("a quantile of no entries has no derivative")
        return (np.zeros(np.shape(out), np.intp),) * 2 + (np.zeros(np.shape(out)),) * 2
    places = np.moveaxis(np.arange(a.size).reshape(a.shape), axes, last)
    rows = np.moveaxis(a, axes, last).reshape(-1, length)
    order, missing = np.argsort(rows), np.isnan(rows)
    each = np.arange(len(rows))
    top = np.maximum(length - 1 - missing.sum(1), 0)
    levels = q.reshape(-1, 1)
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        slope = top + 2 - alpha - beta
        position = alpha - 1 + slope * levels
        slope = slope * ((position >= 0) & (position <= top))
        position = np.clip(position, 0, top)
    else:  # a step function of q: the quantile of the ranks is the position
        ranks = np.where(missing, np.nan, np.argsort(order))
        ranks[missing.all(1)] = 0.0
        ranks = np.moveaxis(ranks.reshape(places.shape), last, axes)
        found = np.nanquantile(ranks, q.ravel(), axis, method=method, weights=weights)  # type: ignore[call-overload]
        position = found.reshape(q.size, len(rows))
        slope = np.zeros(position.shape)
    below = np.minimum(position.astype(np.intp), np.maximum(top - 1, 0))
    places = places.reshape(-1, length)
    lower, upper = (places[each, order[each, k]] for k in (below, np.minimum(below + 1, top)))
    offset = (position - below - slope * levels).reshape(np.shape(out))
    parts = lower, upper, np.where(np.isnan(out), np.nan, offset), slope
    return tuple(part.reshape(np.shape(out))[()] for part in parts)


def segment_of(x: Any, knots: Any) -> Any:
    """The knots on either side of each `x`. Outside them, both are the nearest knot."""
    last = len(knots) - 1
    if knots[0] == -np.inf or np.count_nonzero(knots[1:] >= knots[:-1]) < last:
        # NumPy does not ask for sorted knots, and only its own search can tell which it reads.
        position = np.nan_to_num(np.interp(x, knots, np.arange(last + 1.0)))
        return np.floor(position).astype(np.intp), np.ceil(position).astype(np.intp)
    upper = knots.searchsorted(x, "right")
    if knots[last - 1] < knots[last] < np.inf:  # the last knot belongs to the last segment
        upper = upper - (x == knots[last])
    return np.maximum(upper - 1, 0), np.minimum(upper, last)


def convolution_window(a: Any, v: Any, start: int, count: int) -> Any:
    """`np.convolve(a, v)[start : start + count]`, at the cost of those entries alone."""
    if len(a) < len(v):
        a, v = v, a
    first = start - len(v) + 1
    stop = start + count
    if first == 1 - len(v) and stop == len(a) + len(v) - 1:
        return np.convolve(a, v)
    if first >= 0 and stop <= len(a):
        return np.convolve(a[first:stop], v, "valid")
    padded, inside = np.zeros(stop - first, a.dtype), a[max(first, 0) : stop]
    padded[max(-first, 0) :][: len(inside)] = inside
    return np.convolve(padded, v, "valid")
