"""`scipy.ndimage`: filters that choose one entry of each window."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage

from s2s.ir.primitive import Function
from s2s.libraries.scipy.ndimage.filters import (
    around,
    delivered_in_kind,
    filtered,
    image_rule,
    on_all_axes,
    per_axis,
    reversed_axes,
    spread_kernel,
    window_axes,
)
from s2s.rules.confirming import (
    turn_down,
)
from s2s.rules.numpy.along import checked_axis
from s2s.rules.registry import Array, Axes, composite, constant
from s2s.rules.shapes import typed
from s2s.runtime.convolution import places_of_choice, sources_of_ranks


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


constant(
    places_of_choice, infer=lambda windows, *_, **__: typed(np.intp, windows.number.shape[:-1])
)


def choice(
    windows: Array, usual: Array, function: Function, /, *args: Any, **options: Any
) -> Array:
    """`usual`, unless there is a NaN. Then the order of SciPy's comparisons decides, so ask it."""
    if not np.any(np.isnan(usual)):
        return usual
    places = places_of_choice(windows, function, *args, **options)
    return np.asarray(np.take_along_axis(windows, places[..., None], -1)[..., 0], usual.dtype)


def _define_choice(function: Function, line: Function, choose: Function) -> None:
    def several(
        input: Array,
        size: Any = None,
        footprint: Any = None,
        output: Any = None,
        *args: Any,
        **options: Any,
    ) -> Array:
        windows = neighbours(input, size, footprint, *args, **options)
        given = (input, size, footprint, None, *args)
        return filtered(
            choice(windows, choose(windows), function, *given, **options), input, output
        )

    def one_axis(
        input: Array, size: int, axis: int = -1, output: Any = None, *args: Any, **options: Any
    ) -> Array:
        return several(
            input, size, None, output, *args, axes=checked_axis(axis, input.ndim), **options
        )

    image_rule(function)(several)
    image_rule(line)(one_axis)


_define_choice(ndimage.maximum_filter, ndimage.maximum_filter1d, lambda w: np.max(w, axis=-1))
_define_choice(ndimage.minimum_filter, ndimage.minimum_filter1d, lambda w: np.min(w, axis=-1))


constant(sources_of_ranks, infer=lambda input, *_, **__: typed(np.intp, input.number.shape))


def ranked(input: Array, cval: Any, function: Function, /, *args: Any, **options: Any) -> Array:
    """`function(input, *args, **options)`, which picks by rank from `input` padded with `cval`."""
    entries = np.append(input, np.asarray(cval, input.dtype))
    return entries[sources_of_ranks(input, entries[-1], function, *args, **options)]


def _by_rank(
    function: Function,
    input: Array,
    which: tuple[Any, ...],
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Axes = None,
) -> Array:
    options = {"mode": mode, "origin": origin, "axes": axes}
    return filtered(
        ranked(input, cval, function, *which, size, footprint, **options), input, output
    )


@image_rule(ndimage.rank_filter)
def rank_filter(input: Array, rank: int, *args: Any, **options: Any) -> Array:
    return _by_rank(ndimage.rank_filter, input, (rank,), *args, **options)


@image_rule(ndimage.percentile_filter)
def percentile_filter(input: Array, percentile: float, *args: Any, **options: Any) -> Array:
    return _by_rank(ndimage.percentile_filter, input, (percentile,), *args, **options)


@image_rule(ndimage.median_filter)
def median_filter(input: Array, *args: Any, **options: Any) -> Array:
    return _by_rank(ndimage.median_filter, input, (), *args, **options)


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
    return delivered_in_kind(result.reshape(input.shape), input, output)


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
    given = (input, size, footprint, structure, None, mode, cval, origin)
    options = {} if axes is None else {"axes": axes}
    axes = window_axes(axes, input.ndim, size, footprint, structure, origin)
    count = len(axes)
    heights = None if structure is None else np.asarray(structure, float)
    if footprint is not None:
        chosen = np.asarray(footprint, bool)
    elif size is None and heights is None:
        raise ValueError("size, footprint, or structure must be specified")
    else:
        chosen = np.ones(tuple(per_axis(size, count)) if heights is None else heights.shape, bool)
    function = ndimage.grey_dilation if dilates else ndimage.grey_erosion
    if heights is not None and chosen.shape != heights.shape:
        turn_down("`footprint` and `structure` differ in shape", function, *given, **options)
    if dilates:  # a dilation is to an erosion what a convolution is to a correlation
        chosen, heights = reversed_axes(chosen), None if heights is None else reversed_axes(heights)
        origin = [n % 2 - 1 - k for n, k in zip(chosen.shape, per_axis(origin, count), strict=True)]
    windows = neighbours(input, None, chosen, mode, cval, origin, axes)
    if heights is not None:
        windows = windows + (heights[chosen] if dilates else -heights[chosen])
    usual = (np.max if dilates else np.min)(windows, axis=-1)
    return filtered(choice(windows, usual, function, *given, **options), input, output)


@image_rule(ndimage.grey_dilation)
def grey_dilation(input: Array, *args: Any, **options: Any) -> Array:
    return _grey(input, True, *args, **options)


@image_rule(ndimage.grey_erosion)
def grey_erosion(input: Array, *args: Any, **options: Any) -> Array:
    return _grey(input, False, *args, **options)


def _define_pair(function: Function, dilates_first: bool) -> None:
    @image_rule(function)
    def both(
        input: Array,
        size: Any = None,
        footprint: Any = None,
        structure: Any = None,
        output: Any = None,
        mode: str = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
        **options: Any,
    ) -> Array:
        if structure is None:  # one order must settle the ties of both steps
            options = {**options, "mode": mode, "origin": origin}
            return filtered(
                ranked(input, cval, function, size, footprint, **options), input, output
            )
        window, edges = (size, footprint, structure), (mode, cval, origin)
        half = _grey(input, dilates_first, *window, None, *edges, **options)
        return _grey(half, not dilates_first, *window, output, *edges, **options)


_define_pair(ndimage.grey_opening, False)
_define_pair(ndimage.grey_closing, True)
