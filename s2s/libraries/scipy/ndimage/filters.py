"""`scipy.ndimage`: linear filters.

A filter pads its input as its mode says, and then uses only the windows that fit.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import ndimage

from s2s.dynamic.primitives import by_rule
from s2s.extend.tracking import Level, signature_of
from s2s.ir.nodes import Const, Tree, Value
from s2s.ir.primitive import Function
from s2s.ir.types import Number
from s2s.rules.confirming import (
    confirmed,
    turn_down,
)
from s2s.rules.numpy.along import checked_axes, checked_axis
from s2s.rules.queries import at_run_time, conj, distinct_axes, is_sequence, literal
from s2s.rules.registry import Array, Axes, Pair, Rule, composite, linear, run_time, unknown
from s2s.rules.shapes import given_shape, same_shape, typed
from s2s.runtime.convolution import convolution_part


def _part_type(a: Value, v: Value, start: Tree, shape: Tree, method: Tree) -> Number:
    return typed(np.result_type(a.number.dtype, v.number.dtype, 1.0), given_shape(shape) or ())


def reversed_axes(a: Array) -> Array:
    return a[(slice(None, None, -1),) * a.ndim]


def _opposite_part(g: Array, other: Array, start: Any, shape: Any, method: str) -> Array:
    start = tuple([n - 1 - k for n, k in zip(other.shape, start, strict=True)])
    return convolution_part(g, conj(reversed_axes(other)), start, shape, method)


@linear(convolution_part, operands=2, infer=_part_type, mixes=True, core_axes=64, literal=())
def part(g: Array, a: Array, v: Array, start: Any, shape: Any, method: str) -> Pair:
    return _opposite_part(g, v, start, a.shape, method), _opposite_part(
        g, a, start, v.shape, method
    )


def dtype_of_result(input: Array, output: Any) -> Any:
    like = input if output is None else output
    return like.dtype if isinstance(like, np.ndarray) else np.dtype(like)


def _unless_whole(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """An image of ints has no derivative, so SciPy may round it at each step in its own way."""
    given = signature_of(fn).bind(*args, **kwargs)
    given.apply_defaults()
    input, output = given.arguments["input"], given.arguments["output"]
    if dtype_of_result(np.asarray(input), output).kind not in "biu":
        return by_rule(level, fn, args, kwargs)
    level.note_unseen_test()
    return fn(*args, **kwargs)


def image_rule(function: Function) -> Callable[[Rule], Rule]:
    """A composite for the calls that a derivative reaches. SciPy rounds images of ints itself."""
    signature = inspect.signature(function)

    def writes_nothing(*args: Tree, **kwargs: Tree) -> bool:
        try:
            output = signature.bind(*args, **kwargs).arguments.get("output")
        except TypeError:
            return False
        return bool(args) and (output is None or isinstance(output, Const))

    unknown(function, accepts=writes_nothing, shape=same_shape)
    run_time(function)(_unless_whole)
    return composite(function)


def filtered(result: Array, input: Array, output: Any) -> Array:
    """`delivered`, for an `image_rule` whose steps SciPy would each round to whole numbers."""
    if dtype_of_result(input, output).kind in "biu":
        at_run_time()
    return delivered_in_kind(result, input, output)


def delivered_in_kind(result: Array, input: Array, output: Any) -> Array:
    """`delivered`, for the functions that cannot store real results as complex ones."""
    if dtype_of_result(input, output).kind == "c" and not np.iscomplexobj(result):
        raise RuntimeError("array type not supported")
    return delivered(result, input, output)


def delivered(result: Array, input: Array, output: Any) -> Array:
    """The result in the dtype of the input, or as the `output` option asks."""
    if isinstance(output, np.ndarray):
        output[...] = result
        return output
    dtype = dtype_of_result(input, output)
    return np.asarray(result, np.result_type(dtype, 1j) if np.iscomplexobj(result) else dtype)


def _is_per_axis(option: Any) -> bool:
    return option is not None and not isinstance(option, str) and is_sequence(option)


def per_axis(option: Any, count: int) -> list[Any]:
    """An option that is given once, or once for each axis."""
    if not _is_per_axis(option):
        return [option] * count
    if len(option) != count:
        raise RuntimeError("sequence argument must have length equal to input rank")
    return [option[k] for k in range(count)]


def filter_axes(axes: Axes, ndim: int) -> tuple[int, ...]:
    return distinct_axes(checked_axes(axes, ndim), ndim)


def window_axes(axes: Axes, ndim: int, *options: Any) -> tuple[int, ...]:
    """The axes, sorted. SciPy pairs `options` with them in one order or the other, case by case."""
    given = filter_axes(axes, ndim)
    ordered = tuple(sorted(given))
    if given != ordered and any([_is_per_axis(option) for option in options]):
        raise NotImplementedError("give its `axes` in increasing order")
    return ordered


def extended(a: Array, widths: Any, mode: str, cval: Any) -> Array:
    """`a`, continued beyond its edges."""
    mode = literal(mode)
    if mode in ("constant", "grid-constant"):
        return np.pad(a, widths, constant_values=cval)
    names = {"reflect": "symmetric", "grid-mirror": "symmetric", "mirror": "reflect"}
    names = {**names, "nearest": "edge", "wrap": "wrap", "grid-wrap": "wrap"}
    if mode not in names:
        raise RuntimeError("boundary mode not supported")
    return np.pad(a, widths, names[mode])  # type: ignore[call-overload]


def around(a: Array, sizes: Any, origins: Any, mode: str, cval: Any) -> Array:
    """`a`, with room for a window of these sizes at each entry."""
    widths = [(n // 2 + k, (n - 1) // 2 - k) for n, k in zip(sizes, origins, strict=True)]
    for before, after in widths:
        if before < 0 or after < 0:
            raise ValueError("Invalid origin: it must lie within the window")
    return extended(a, tuple(widths), mode, cval)


def on_all_axes(values: Any, axes: tuple[int, ...], ndim: int, others: Any) -> list[Any]:
    given = per_axis(values, len(axes))
    return [given[axes.index(k)] if k in axes else others for k in range(ndim)]


def spread_kernel(kernel: Array, axes: tuple[int, ...], ndim: int) -> Array:
    """A kernel over some axes, with length 1 along the others."""
    if kernel.ndim != len(axes):
        raise RuntimeError("the kernel must have one axis for each axis that is filtered")
    return kernel[tuple([slice(None) if k in axes else None for k in range(ndim)])]


def _correlated(
    a: Array, weights: Array, origins: Any, mode: str, cval: Any, method: str = "direct"
) -> Array:
    a = a if a.dtype.kind in "fc" else a.astype(float)
    padded = around(a, weights.shape, origins, mode, cval)
    start = tuple([n - 1 for n in weights.shape])
    return convolution_part(padded, conj(reversed_axes(weights)), start, a.shape, method)


def _along(a: Array, weights: Array, axis: int, mode: str, cval: Any, origin: int = 0) -> Array:
    axes = (checked_axis(axis, a.ndim),)
    origins = on_all_axes(origin, axes, a.ndim, 0)
    return _correlated(a, spread_kernel(weights, axes, a.ndim), origins, mode, cval)


def _define_products(name: str, flips: bool) -> None:
    one_axis = getattr(ndimage, f"{name}1d")

    def oriented(weights: Array, origins: list[Any]) -> Any:
        if not flips:
            return weights, origins
        origins = [n % 2 - 1 - k for n, k in zip(weights.shape, origins, strict=True)]
        return conj(reversed_axes(weights)), origins

    def line(
        input: Array,
        weights: Array,
        axis: int = -1,
        output: Any = None,
        mode: str = "reflect",
        cval: Any = 0.0,
        origin: int = 0,
    ) -> Array:
        kernel, origins = oriented(weights, [origin])
        result = _along(input, kernel, axis, mode, cval, origins[0])
        if np.max(np.abs(weights)) < 1e-14:  # SciPy takes such weights to be symmetric
            options = (axis, result.dtype, mode, cval, origin)
            result = confirmed(result, one_axis, input, weights, *options)
        return filtered(result, input, output)

    def several(
        input: Array,
        weights: Array,
        output: Any = None,
        mode: str = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
        *,
        axes: Axes = None,
    ) -> Array:
        axes = window_axes(axes, input.ndim, origin)
        weights = np.where(np.isnan(weights), 0, weights)  # SciPy skips these like zeros
        origins = on_all_axes(origin, axes, input.ndim, 0)
        weights, origins = oriented(spread_kernel(weights, axes, input.ndim), origins)
        return filtered(_correlated(input, weights, origins, mode, cval, "nonzero"), input, output)

    image_rule(one_axis)(line)
    image_rule(getattr(ndimage, name))(several)


_define_products("correlate", False)
_define_products("convolve", True)


# Separable filters


def _bell(sigma: Array, order: int, radius: int) -> Array:
    """The weights of a sampled Gaussian, or of one of its derivatives, for a correlation."""
    if np.iscomplexobj(sigma) or np.result_type(sigma).itemsize == 1:  # its square would wrap
        turn_down("`sigma` is complex, or has 8 bits", ndimage.gaussian_filter, np.ones(1), sigma)
    t, precision = np.arange(-radius, radius + 1), (1.0 / sigma) ** 2
    weights = np.exp(-0.5 * precision * (t * t))
    weights = weights / np.sum(weights)
    if order < 0:
        raise ValueError("order must be non-negative")
    before = 0.0 * weights
    for k in range(order):  # Hermite's recurrence
        before, weights = weights, (t * weights - k * before) * precision
    return weights


@image_rule(ndimage.gaussian_filter1d)
def gaussian_filter1d(
    input: Array,
    sigma: Any,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
) -> Array:
    radius = int(truncate * sigma + 0.5) if radius is None else radius
    return filtered(_along(input, _bell(sigma, order, radius), axis, mode, cval), input, output)


@image_rule(ndimage.gaussian_filter)
def gaussian_filter(
    input: Array,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Axes = None,
) -> Array:
    axes, result = filter_axes(axes, input.ndim), input * 1.0
    options = [per_axis(option, len(axes)) for option in (sigma, order, mode, radius)]
    for axis, width, count, ends, reach in zip(axes, *options, strict=True):
        if width > 1e-15:
            result = gaussian_filter1d(
                result, width, axis, count, None, ends, cval, truncate, radius=reach
            )
    return filtered(result, input, output)


def _gaussian_derivatives(
    input: Array, sigma: Any, order: int, mode: Any, cval: Any, axes: Axes, options: Any
) -> list[Array]:
    """One along each of `axes`. The mode of that axis serves all the others too."""
    found = []
    for axis, ends in zip(axes, per_axis(mode, len(axes)), strict=True):
        orders = on_all_axes(order, (axis,), input.ndim, 0)
        found.append(gaussian_filter(input, sigma, orders, None, ends, cval, **options))
    return found


@image_rule(ndimage.gaussian_laplace)
def gaussian_laplace(
    input: Array,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    axes: Axes = None,
    **options: Any,
) -> Array:
    axes = window_axes(axes, input.ndim, sigma, mode)
    sigma = on_all_axes(sigma, axes, input.ndim, 0)
    terms = _gaussian_derivatives(input, sigma, 2, mode, cval, axes, options)
    return filtered(sum(terms), input, output)


@image_rule(ndimage.gaussian_gradient_magnitude)
def gaussian_gradient_magnitude(
    input: Array,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    axes: Axes = None,
    **options: Any,
) -> Array:
    axes = window_axes(axes, input.ndim, sigma, mode)  # `sigma` smooths the other axes too
    slopes = _gaussian_derivatives(input, sigma, 1, mode, cval, axes, options)
    return filtered(np.linalg.norm(np.array(slopes), axis=0), input, output)


@image_rule(ndimage.uniform_filter1d)
def uniform_filter1d(
    input: Array,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Array:
    result = _along(input, np.ones(size) / size, axis, mode, cval, origin)
    if not np.all(np.isfinite(result)):  # SciPy keeps a running sum, which never recovers
        is_finite = np.isfinite(result)
        result = np.where(is_finite & (np.cumsum(~is_finite, axis) > 0), np.nan, result)
    return filtered(result, input, output)


@image_rule(ndimage.uniform_filter)
def uniform_filter(
    input: Array,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Axes = None,
) -> Array:
    axes, result = filter_axes(axes, input.ndim), input * 1.0
    options = [per_axis(option, len(axes)) for option in (size, mode, origin)]
    for axis, count, ends, offset in zip(axes, *options, strict=True):
        if count > 1:
            result = uniform_filter1d(result, int(count), axis, None, ends, cval, offset)
    return filtered(result, input, output)


# SciPy's source of these compiles as it stands, and constant images still take the short way.
for _function in (ndimage.sobel, ndimage.prewitt, ndimage.laplace):
    image_rule(_function)(_function)
