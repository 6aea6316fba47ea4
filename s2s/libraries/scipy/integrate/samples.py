"""`scipy.integrate`: integrals of a function that is given by its samples."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import integrate

from s2s.rules.confirming import (
    confirmed,
    is_extreme,
    turn_down,
    vet,
)
from s2s.rules.numpy.calculus import trapezoid
from s2s.rules.queries import literal
from s2s.rules.registry import Array, composite, constant, observed
from s2s.rules.shapes import array_type, length_of
from s2s.runtime.romberg import romberg_weights

_KEEPS_DTYPE = observed(integrate.trapezoid, np.ones(2, np.float32), np.ones(2)).dtype == np.float32
constant(romberg_weights, infer=lambda count: array_type(np.float64, (length_of(count),)))


@composite(integrate.trapezoid)
def scipys_trapezoid(y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1) -> Array:
    """Newer versions give the dtype of `y`, whatever that of `x` is."""
    area, dtype = trapezoid(y, x, dx, axis), np.result_type(y, 0.0)
    return area.astype(dtype) if _KEEPS_DTYPE and area.dtype != dtype else area


def _samples(y: Array, x: Array, dx: Array, axis: int) -> tuple[Array, Array]:
    """The heights and the widths between them, along the last axis."""
    if isinstance(axis, tuple | list):
        raise TypeError("`axis` must be an integer")
    heights = np.moveaxis(y, literal(axis), -1)
    if np.shape(heights)[-1] == 0:
        raise ValueError("At least one point is required along `axis`.")
    if x is None:
        spacing = np.moveaxis(dx, literal(axis), -1) if np.ndim(dx) else dx
        return heights, spacing * np.ones(
            np.shape(heights)[-1] - 1, np.result_type(y, spacing, 0.0)
        )
    if np.ndim(x) not in (1, np.ndim(y)):
        raise ValueError("If given, shape of x must be 1-D or the same as y.")
    places = np.asarray(x) if np.ndim(x) == 1 else np.moveaxis(x, literal(axis), -1)
    if np.shape(places)[-1] != np.shape(heights)[-1]:
        raise ValueError("If given, length of x along axis must be the same as y.")
    return heights, np.diff(places)


def _trapezia(y: Array, widths: Array) -> Array:
    return widths * (y[..., 1:] + y[..., :-1]) / 2.0


def _running_total(areas: Array, initial: Array, axis: int) -> Array:
    totals = np.cumsum(areas, axis=-1)
    if initial is not None:
        start = np.moveaxis(initial, literal(axis), -1) if np.ndim(initial) else initial
        zero = np.zeros((*np.shape(totals)[:-1], 1), totals.dtype)
        totals = np.concatenate([zero, totals], axis=-1) + start
    return np.moveaxis(totals, -1, literal(axis))


@composite(integrate.cumulative_trapezoid)
def cumulative_trapezoid(
    y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1, initial: Any = None
) -> Array:
    if initial is not None and initial != 0:
        turn_down("`initial` is not 0", integrate.cumulative_trapezoid, y, x, dx, axis, initial)
        raise ValueError("`initial` must be `None` or `0`.")
    return _running_total(
        _trapezia(*_samples(y, x, dx, axis)), None if initial is None else 0, axis
    )


def _ratio(a: Array, b: Array) -> Array:
    """`a / b`, or 0 where two samples coincide."""
    return (b != 0) * a / (b + (b == 0))


def _under_parabola(near: Array, middle: Array, far: Array, width: Array, other: Array) -> Array:
    """The area from `near` to `middle` under the parabola that also passes through `far`."""
    share = _ratio(width, width + other)
    bend = share * _ratio(width, other)
    weight = (3.0 + share + bend) * (other != 0)
    return width / 6.0 * ((3.0 - share) * near + weight * middle - bend * far)


def _under_even_parabola(near: Array, middle: Array, far: Array, width: Array, _: Array) -> Array:
    """The same for equal widths, whose ratio is 1 even where they are 0."""
    return width / 12.0 * (5.0 * near + 8.0 * middle - far)


# Older versions of SciPy add the last interval in double precision, and drop imaginary parts.
_ENDS_IN_DOUBLE = observed(integrate.simpson, np.ones(4, np.float32)).dtype == np.float64
_SUMS_COMPLEX = np.iscomplexobj(observed(integrate.cumulative_simpson, np.ones(3, complex)))


@composite(integrate.simpson)
def simpson(y: Array, x: Array = None, *, dx: Array = 1.0, axis: int = -1) -> Array:
    heights, widths = _samples(y, x, dx, axis)
    total = _by_parabolas(heights, widths, x is None)
    if is_extreme(widths):
        return confirmed(total, integrate.simpson, y, x=x, dx=dx, axis=axis)
    return total


def _by_parabolas(y: Array, widths: Array, is_even: bool) -> Array:
    count = np.shape(y)[-1]
    if count == 2:
        return np.sum(_trapezia(y, widths), axis=-1)
    end = count - 1 - (count - 1) % 2
    left, middle, right = y[..., 0:end:2], y[..., 1:end:2], y[..., 2 : end + 1 : 2]
    first, second = widths[..., 0:end:2], widths[..., 1:end:2]
    if is_even:
        total = np.sum(first * (left + 4.0 * middle + right), axis=-1) / 3.0
    else:
        first, second = np.asarray(first, np.float64), np.asarray(second, np.float64)
        span = first + second
        ends = left * (2.0 - _ratio(second, first)) + right * (2.0 - _ratio(first, second))
        inner = middle * (_ratio(span, first) * _ratio(span, second))
        total = np.sum(span * (ends + inner), axis=-1) / 6.0
    if count % 2 == 0:
        area = _under_even_parabola if is_even else _under_parabola
        last = area(y[..., -1], y[..., -2], y[..., -3], widths[..., -1], widths[..., -2])
        total = total + (last * np.float64(1.0) if _ENDS_IN_DOUBLE else last)
    return total


@composite(integrate.cumulative_simpson)
def cumulative_simpson(
    y: Array, *, x: Array = None, dx: Array = 1.0, axis: int = -1, initial: Array = None
) -> Array:
    if initial is not None and np.ndim(initial):  # it must have the very shape of a slice
        vet(integrate.cumulative_simpson, y, x=x, dx=dx, axis=axis, initial=initial)
    y, widths = _samples(y, x, np.float64(dx), axis)
    if not _SUMS_COMPLEX and (np.iscomplexobj(y) or np.iscomplexobj(widths)):
        raise NotImplementedError("this version of SciPy drops the imaginary parts")
    if np.shape(y)[-1] < 3:
        return _running_total(_trapezia(y, widths), initial, axis)
    if x is not None and np.any(widths <= 0):
        raise ValueError("Input x must be strictly increasing.")
    left, middle, right = y[..., :-2], y[..., 1:-1], y[..., 2:]
    area = _under_even_parabola if x is None else _under_parabola
    ahead = area(left, middle, right, widths[..., :-1], widths[..., 1:])
    behind = area(right, middle, left, widths[..., 1:], widths[..., :-1])
    # Intervals share a parabola in pairs, and an odd one at the end borrows from behind.
    areas = np.concatenate([ahead[..., :1], behind], axis=-1)
    areas[..., :-1:2] = ahead[..., ::2]
    return _running_total(areas, initial, axis)


@composite(integrate.romb)
def romb(y: Array, dx: Array = 1.0, axis: int = -1, show: bool = False) -> Array:
    if show:
        raise NotImplementedError("`show=True` prints a table that is not computed here")
    heights = np.moveaxis(y, literal(axis), -1)
    return heights @ romberg_weights(np.shape(heights)[-1]) * dx
