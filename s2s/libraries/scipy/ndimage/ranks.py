"""`scipy.ndimage`: filters that choose one entry of each window."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage

from s2s.ir.primitive import Function
from s2s.libraries.scipy.ndimage.filters import (
    around,
    delivered,
    image_rule,
    on_all_axes,
    per_axis,
    reversed_axes,
    spread_kernel,
    window_axes,
)
from s2s.rules.registry import Array, Axes, composite


def neighbours(
    input: Array,
    size: Any,
    footprint: Any,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    axes: Axes = None,
) -> Array:
    """The entries in the window around each entry, along a new last axis."""
    axes, ndim = window_axes(axes, input.ndim, size, footprint, origin), input.ndim
    if footprint is not None:
        chosen = spread_kernel(np.asarray(footprint, bool), axes, ndim)
    elif size is not None:
        chosen = np.ones(tuple(on_all_axes(size, axes, ndim, 1)), bool)
    else:
        raise RuntimeError("no footprint or filter size provided")
    if not isinstance(mode, str):
        raise NotImplementedError("a rank filter with a mode for each axis")
    padded = around(input, chosen.shape, on_all_axes(origin, axes, ndim, 0), mode, cval)
    return np.lib.stride_tricks.sliding_window_view(padded, chosen.shape)[..., chosen]


def ranked(windows: Array, rank: int) -> Array:
    if not -windows.shape[-1] <= rank < windows.shape[-1]:
        raise RuntimeError("rank not within filter footprint size")
    return np.sort(windows)[..., rank]


def _define_choice(function: Function, line: Function | None, choose: Function) -> None:
    def several(
        input: Array,
        size: Any = None,
        footprint: Any = None,
        output: Any = None,
        *args: Any,
        **options: Any,
    ) -> Array:
        return delivered(
            choose(neighbours(input, size, footprint, *args, **options)), input, output
        )

    def one_axis(
        input: Array, size: int, axis: int = -1, output: Any = None, *args: Any, **options: Any
    ) -> Array:
        return several(input, size, None, output, *args, axes=axis, **options)

    image_rule(function)(several)
    if line is not None:
        image_rule(line)(one_axis)


_define_choice(ndimage.maximum_filter, ndimage.maximum_filter1d, lambda w: np.max(w, axis=-1))
_define_choice(ndimage.minimum_filter, ndimage.minimum_filter1d, lambda w: np.min(w, axis=-1))
_define_choice(ndimage.median_filter, None, lambda w: ranked(w, w.shape[-1] // 2))


@image_rule(ndimage.rank_filter)
def rank_filter(
    input: Array,
    rank: int,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    *args: Any,
    **options: Any,
) -> Array:
    windows = neighbours(input, size, footprint, *args, **options)
    return delivered(ranked(windows, rank), input, output)


@image_rule(ndimage.percentile_filter)
def percentile_filter(
    input: Array,
    percentile: float,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    *args: Any,
    **options: Any,
) -> Array:
    windows = neighbours(input, size, footprint, *args, **options)
    share = percentile + 100.0 if percentile < 0 else percentile
    if not 0 <= share <= 100:
        raise RuntimeError("invalid percentile")
    rank = min(int(windows.shape[-1] * share / 100.0), windows.shape[-1] - 1)
    return delivered(ranked(windows, rank), input, output)


@composite(ndimage.generic_filter)
def generic_filter(
    input: Array,
    function: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    extra_arguments: Any = (),
    extra_keywords: Any = None,
    *,
    axes: Axes = None,
) -> Array:
    windows = neighbours(np.asarray(input, float), size, footprint, mode, cval, origin, axes)
    keywords, result = extra_keywords or {}, np.zeros(input.size)
    for k, window in enumerate(windows.reshape(-1, windows.shape[-1])):
        result[k] = function(window, *extra_arguments, **keywords)
    return delivered(result.reshape(input.shape), input, output)


# Grey morphology


def _grey(
    input: Array,
    dilates: bool,
    size: Any = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Axes = None,
) -> Array:
    axes = window_axes(axes, input.ndim, size, footprint, structure, origin)
    count = len(axes)
    heights = None if structure is None else np.asarray(structure, float)
    if footprint is not None:
        chosen = np.asarray(footprint, bool)
    elif size is None and heights is None:
        raise ValueError("size, footprint, or structure must be specified")
    else:
        chosen = np.ones(tuple(per_axis(size, count)) if heights is None else heights.shape, bool)
    if dilates:  # a dilation is to an erosion what a convolution is to a correlation
        chosen, heights = reversed_axes(chosen), None if heights is None else reversed_axes(heights)
        origin = [n % 2 - 1 - k for n, k in zip(chosen.shape, per_axis(origin, count), strict=True)]
    windows = neighbours(input, None, chosen, mode, cval, origin, axes)
    if heights is not None:
        windows = windows + (heights[chosen] if dilates else -heights[chosen])
    return delivered((np.max if dilates else np.min)(windows, axis=-1), input, output)


def _define_grey(function: Function, steps: tuple[bool, ...]) -> None:
    """`steps` says for each step whether it dilates."""

    def operation(
        input: Array,
        size: Any = None,
        footprint: Any = None,
        structure: Any = None,
        output: Any = None,
        *args: Any,
        **options: Any,
    ) -> Array:
        result = input
        for dilates in steps:
            result = _grey(result, dilates, size, footprint, structure, None, *args, **options)
        return delivered(result, input, output)

    image_rule(function)(operation)


_define_grey(ndimage.grey_dilation, (True,))
_define_grey(ndimage.grey_erosion, (False,))
_define_grey(ndimage.grey_opening, (False, True))
_define_grey(ndimage.grey_closing, (True, False))
