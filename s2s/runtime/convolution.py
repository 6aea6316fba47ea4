"""Convolutions over any number of axes, and the spline filter of `scipy.ndimage`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import fft, ndimage


def _box(start: Any, shape: Any) -> tuple[slice, ...]:
    return tuple(slice(k, k + n) for k, n in zip(start, shape, strict=True))


def _cut_out(a: Any, start: Any, shape: Any) -> Any:
    """A box of `a`, with zeros where it reaches beyond."""
    first = [max(k, 0) for k in start]
    counts = [max(k + n - j, 0) for k, n, j in zip(start, shape, first, strict=True)]
    inside = a[_box(first, counts)]
    if inside.shape == tuple(shape):
        return inside
    result = np.zeros(shape, a.dtype)
    result[_box([j - k for j, k in zip(first, start, strict=True)], inside.shape)] = inside
    return result


def _valid_by_fft(a: Any, v: Any, shape: Any) -> Any:
    is_real = a.dtype.kind != "c"
    there, back = (fft.rfftn, fft.irfftn) if is_real else (fft.fftn, fft.ifftn)
    lengths = [fft.next_fast_len(n, is_real) for n in a.shape]
    whole = back(there(a, lengths) * there(v, lengths), lengths)
    return whole[_box([n - 1 for n in v.shape], shape)].copy()


def _valid_by_sums(a: Any, v: Any, shape: Any, skips_zeros: bool) -> Any:
    # SciPy pairs the terms of an odd kernel, so that a level signal has a slope of exactly 0.
    is_odd = a.ndim == 1 and not skips_zeros and v[0] == -v[-1] and np.array_equal(v, -v[::-1])
    in_any_order = not is_odd and not (skips_zeros and not v.all())
    if a.ndim == 1 and in_any_order:
        return np.convolve(a, v, "valid")
    weights, result = np.flip(v), np.zeros(shape, a.dtype)
    if result.size < v.size and in_any_order:
        line = weights.ravel()
        for k in np.ndindex(*shape):
            result[k] = a[_box(k, v.shape)].ravel() @ line
        return result
    largest = np.abs(v).max()
    is_line = 3 < v.size == max(v.shape) and v.dtype.char in "fd" and 0 < largest < np.inf
    if is_line and (is_odd or v.all()):
        # SciPy tests the weights for symmetry with an absolute tolerance.
        scale, axis = math.ldexp(1.0, math.frexp(largest)[1]), int(np.argmax(v.shape))
        whole = ndimage.correlate1d(a, weights.ravel() / scale, axis)
        return whole[_box([n // 2 for n in v.shape], shape)] * scale
    for j in np.ndindex(*v.shape):
        if not skips_zeros or weights[j] != 0:
            result += weights[j] * a[_box(j, shape)]
    return result


def convolution_part(a: Any, v: Any, start: Any, shape: Any, method: str) -> Any:
    """The box of the full convolution that begins at `start` and has this `shape`.

    The method is "fft", "direct", or "nonzero", in which a weight of zero hides a NaN.
    """
    dtype = np.result_type(a, v, 1.0)
    if 0 in shape or not a.size or not v.size:
        return np.zeros(shape, dtype)
    a, v = (a, v) if a.size >= v.size else (v, a)
    first = [k - n + 1 for k, n in zip(start, v.shape, strict=True)]
    a = _cut_out(a, first, [m + n - 1 for m, n in zip(shape, v.shape, strict=True)])
    a, v = a.astype(dtype, copy=False), v.astype(dtype, copy=False)
    if method == "fft":
        return _valid_by_fft(a, v, shape)
    return _valid_by_sums(a, v, shape, method == "nonzero")


def nearest_places(shape: Any, positions: Any, mode: str) -> Any:
    """The flat index of the entry that is nearest to each position, or -1 for the fill value."""
    places = np.arange(math.prod(shape)).reshape(shape)
    return ndimage.map_coordinates(places, np.broadcast_arrays(*positions), None, 0, mode, -1)


def sources_of_ranks(image: Any, cval: Any, function: Any, /, *args: Any, **options: Any) -> Any:
    """The flat index of the entry that a rank filter picks, or `image.size` for the padding.

    SciPy filters the ranks of the entries, so that one order settles the ties in all the windows.
    """
    if np.iscomplexobj(image):
        raise TypeError("Complex type not supported")
    entries = np.append(image, cval)
    order, ranks = np.argsort(entries, kind="stable"), np.empty(entries.size)
    ranks[order] = np.arange(entries.size)
    padding = ranks[-1]
    ranks = np.where(np.isnan(entries), np.nan, ranks - padding)  # the filter pads with zeros
    if np.isnan(cval):
        options["cval"] = np.nan
    chosen = function(ranks[:-1].reshape(image.shape), *args, **options) + padding
    return order[np.nan_to_num(chosen, nan=-1).astype(np.intp)]


def places_of_choice(windows: Any, function: Any, /, *args: Any, **options: Any) -> Any:
    """Where in its window each result of a filter for the least or greatest entry is."""
    chosen = function(*args, **options)[..., None]
    windows = windows.astype(chosen.dtype, copy=False)
    return np.argmax((windows == chosen) | (np.isnan(windows) & np.isnan(chosen)), axis=-1)


def spline_coefficients(a: Any, order: int, axis: int, mode: str, transposed: bool) -> Any:
    """`ndimage.spline_filter1d` in double precision, or its transpose."""
    n, dtype = a.shape[axis], np.result_type(a, np.float64)
    if not transposed:
        return ndimage.spline_filter1d(a, order, axis, dtype, mode)
    lines = a.swapaxes(axis, -1)
    if n <= 48:  # SciPy's start at a reflecting end is exact only for longer lines
        return (lines @ ndimage.spline_filter1d(np.eye(n), order, 0, mode=mode)).swapaxes(axis, -1)
    weights = np.ones(n)
    if mode not in ("reflect", "grid-mirror", "nearest", "grid-wrap"):
        weights[[0, -1]] = 0.5  # a mirror counts the end points once and the others twice
    filtered = ndimage.spline_filter1d(lines / weights, order, -1, dtype, mode)
    return (filtered * weights).swapaxes(axis, -1)
