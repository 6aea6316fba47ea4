"""Differences, quadrature, interpolation and convolution."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Dims, derive
from s2s.rules.confirming import (
    declined,
)
from s2s.rules.numpy.along import lined_up, mode_name
from s2s.rules.queries import along, conj, distinct_axes, literal
from s2s.rules.registry import Array, Axes, composite, constant, general, linear, optional
from s2s.rules.shapes import constant_of, length_of, retyped, same_shape
from s2s.runtime.helpers import guarded_mul
from s2s.runtime.segments import convolution_window, segment_of


def part(a: Array, axis: int, start: Any, stop: Any) -> Array:
    return a[along(axis % np.ndim(a), slice(start, stop))]


def _as_slab(end: Array, a: Array, axis: int) -> Array:
    if np.ndim(end):
        return end
    shape = list(np.shape(a))
    shape[axis] = 1
    return np.broadcast_to(np.asarray(end), tuple(shape))


@composite(np.diff)
def diff(a: Array, n: int = 1, axis: int = -1, prepend: Array = None, append: Array = None) -> Any:
    n, axis = literal(n), literal(axis)
    if n == 0:
        return a
    if n < 0:
        raise ValueError("order must be non-negative")
    if np.ndim(a) == 0:
        raise ValueError("diff requires input that is at least one dimensional")
    if not -np.ndim(a) <= axis < np.ndim(a):
        raise np.exceptions.AxisError(axis, np.ndim(a))
    if prepend is not None:
        a = np.concatenate([_as_slab(prepend, a, axis), a], axis)
    if append is not None:
        a = np.concatenate([a, _as_slab(append, a, axis)], axis)
    for _ in range(n):
        later, earlier = part(a, axis, 1, None), part(a, axis, None, -1)
        a = later != earlier if a.dtype == np.bool_ else later - earlier
    return a


@composite(np.ediff1d)
def ediff1d(ary: Array, to_end: Array = None, to_begin: Array = None) -> Array:
    flat = np.ravel(ary)
    steps = flat[1:] - flat[:-1]
    if to_begin is not None:
        steps = np.concatenate([_fitted(to_begin, flat.dtype), steps])
    return steps if to_end is None else np.concatenate([steps, _fitted(to_end, flat.dtype)])


def _fitted(end: Array, dtype: Any) -> Array:
    if not np.can_cast(np.result_type(end), dtype, "same_kind"):
        raise TypeError("the ends must be compatible with `ary` under the `same_kind` rule")
    return np.asarray(np.ravel(end), dtype)


def _slopes(f: Array, spacing: Array, axis: int, edge_order: int) -> Array:
    """The differences of `np.gradient` along one axis."""
    if np.shape(f)[axis] < edge_order + 1:
        raise ValueError("at least (edge_order + 1) elements are required along each axis")
    if np.ndim(spacing) > 1 or (np.ndim(spacing) == 1 and len(spacing) != np.shape(f)[axis]):
        raise ValueError("distances must be scalars, or 1d with the length of their dimension")
    if np.ndim(spacing) == 0:
        middle = (part(f, axis, 2, None) - part(f, axis, None, -2)) / (2.0 * spacing)
        first = (part(f, axis, 1, 2) - part(f, axis, 0, 1)) / spacing
        last = (part(f, axis, -1, None) - part(f, axis, -2, -1)) / spacing
    else:
        steps = lined_up(np.diff(spacing * 1.0), axis, np.ndim(f))
        secants = np.diff(f, 1, axis) / steps
        before, after = steps[:-1], steps[1:]
        weighted = after * part(secants, axis, None, -1) + before * part(secants, axis, 1, None)
        middle = weighted / (before + after)
        first, last = part(secants, axis, 0, 1), part(secants, axis, -1, None)
    if edge_order == 2:  # a secant of a parabola is the mean of the slopes at its ends
        first = 2.0 * first - part(middle, axis, 0, 1)
        last = 2.0 * last - part(middle, axis, -1, None)
    return np.asarray(np.concatenate([first, middle, last], axis), f.dtype)


@composite(np.gradient)
def gradient(f: Array, *varargs: Any, axis: Axes = None, edge_order: int = 1) -> Any:
    axes = distinct_axes(axis, np.ndim(f))
    f = np.asarray(f, np.result_type(f, 0.0))
    spacings = [np.array(h) if isinstance(h, list | tuple | range) else h for h in varargs]
    if len(spacings) <= 1 and (not spacings or np.ndim(spacings[0]) == 0):
        spacings = (spacings or [1.0]) * len(axes)
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    if literal(edge_order) > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    slopes = [_slopes(f, h, k, literal(edge_order)) for h, k in zip(spacings, axes, strict=True)]
    return slopes[0] if len(axes) == 1 else tuple(slopes)


@composite(np.trapezoid, optional(np, "trapz"))
def trapezoid(y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1) -> Array:
    axis = literal(axis)
    heights = part(y, axis, 1, None) + part(y, axis, None, -1)
    if x is None and np.ndim(dx) == 0:
        return np.sum(heights, axis) * dx / 2.0
    if x is not None:
        dx = (
            lined_up(np.diff(x), axis % np.ndim(y), np.ndim(y))
            if np.ndim(x) == 1
            else np.diff(x, 1, axis)
        )
    return np.sum(dx * heights, axis) / 2.0


constant(segment_of, infer=lambda x, knots: (retyped(x, np.intp), retyped(x, np.intp)))


@general(np.interp, operands=3, shape=same_shape, selects=True)
def interp(
    d_x: Array, d_xp: Array, d_fp: Array, out: Array, x: Array, xp: Array, fp: Array
) -> tuple[Array, Array, Array]:
    x = np.real(x) if np.iscomplexobj(x) else x  # NumPy drops the rest
    lower, upper = segment_of(x, xp)
    is_inside = lower != upper
    scale = is_inside / np.where(is_inside, xp[upper] - xp[lower], 1)
    fraction = guarded_mul(scale, x - xp[lower])
    slope = guarded_mul(scale, fp[upper] * 1.0 - fp[lower])

    def blend(values: Array) -> Array:
        return guarded_mul(1.0 - fraction, values[lower]) + guarded_mul(fraction, values[upper])

    return slope * d_x, -slope * blend(d_xp), blend(d_fp)


@composite(np.interp)
def interp_with_options(
    x: Array, xp: Array, fp: Array, left: Array = None, right: Array = None, period: Array = None
) -> Array:
    x, xp, fp = np.asarray(x), np.asarray(xp), np.asarray(fp)
    if period is not None:
        if period == 0:
            raise ValueError("period must be a non-zero value")
        if len(xp) != len(fp):
            raise ValueError("fp and xp are not of the same length")
        period = abs(period)
        knots = np.asarray(xp, float) % period
        order = np.argsort(knots)
        knots, values = knots[order], fp[order]
        knots = np.concatenate([knots[-1:] - period, knots, knots[:1] + period])
        values = np.concatenate([values[-1:], values, values[:1]])
        found = np.interp(np.asarray(x, float) % period, knots, values)
        if not np.all(np.isfinite(xp)):
            return declined(found, np.interp, x, xp, fp, period=period)
        return found
    result: Array = np.interp(x, xp, fp)
    if left is not None:
        result = np.where(x < xp[0], left, result)
    if right is not None:
        result = np.where(x > xp[-1], right, result)
    return result if np.ndim(x) else result[()]


_MODES = ("valid", "same", "full")
_LENGTHS = {"full": "({} + {} - 1)", "same": "max({}, {})", "valid": "(abs({} - {}) + 1)"}


def _convolved(a: Value, v: Value, mode: Tree = "full") -> Dims:
    assert a.number.shape and v.number.shape
    return (derive(_LENGTHS[constant_of(mode)], a.number.shape[0], v.number.shape[0]),)


def _are_vectors(a: Value, v: Value, mode: Tree = "full") -> bool:
    return a.number.rank == v.number.rank == 1 and constant_of(mode) in _LENGTHS


@linear(convolution_window, operands=2, mixes=True, shape=lambda a, v, start, n: (length_of(n),))
def window(g: Array, a: Array, v: Array, start: int, count: int) -> tuple[Array, Array]:
    return (
        convolution_window(g, conj(v[::-1]), len(v) - 1 - start, len(a)),
        convolution_window(g, conj(a[::-1]), len(a) - 1 - start, len(v)),
    )


@linear(np.convolve, operands=2, mixes=True, core_axes=1, shape=_convolved, accepts=_are_vectors)
def convolve(g: Array, a: Array, v: Array, mode: str = "full") -> tuple[Array, Array]:
    if mode == "full":
        return np.correlate(g, v), np.correlate(g, a)
    return window(g, a, v, (len(a) + len(v) - 1 - len(g)) // 2, len(g))


@composite(np.convolve)
def convolve_scalars(a: Array, v: Array, mode: Any = "full") -> Array:
    if np.ndim(a) > 1 or np.ndim(v) > 1:
        raise ValueError("object too deep for desired array")
    return np.convolve(np.ravel(a), np.ravel(v), mode_name(mode, _MODES))


def _correlated(a: Value, v: Value, mode: Tree = "valid") -> Dims:
    return _convolved(a, v, mode)


@linear(np.correlate, operands=2, mixes=True, core_axes=1, shape=_correlated, accepts=_are_vectors)
def correlate(g: Array, a: Array, v: Array, mode: str = "valid") -> tuple[Array, Array]:
    # NumPy swaps the operands if the second is longer, which rounds the centre the other way.
    start = (len(a) + len(v) - 1 - len(g) + int(len(a) < len(v))) // 2
    d_a, d_kernel = window(g, a, conj(v[::-1]), start, len(g))
    return d_a, conj(d_kernel[::-1])


@composite(np.correlate)
def correlate_in_any_mode(a: Array, v: Array, mode: Any = "valid") -> Array:
    if np.ndim(a) != 1 or np.ndim(v) != 1:
        raise ValueError("the operands must be vectors")
    return np.correlate(np.ravel(a), np.ravel(v), mode_name(mode, _MODES))
