"""`scipy.ndimage`: spline interpolation, differentiable in the image and in the coordinates."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage, special

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number, broadcast
from s2s.libraries.scipy.ndimage.filters import (
    delivered_in_kind,
    dtype_of_result,
    extended,
    filtered,
    image_rule,
    per_axis,
)
from s2s.rules.confirming import (
    declined,
    turn_down,
)
from s2s.rules.numpy.along import checked_axes, lined_up
from s2s.rules.queries import literal
from s2s.rules.registry import Array, composite, constant, linear
from s2s.rules.shapes import typed
from s2s.runtime.convolution import nearest_places, spline_coefficients

MODES = (
    *("constant", "nearest", "mirror", "reflect", "wrap"),
    *("grid-constant", "grid-mirror", "grid-wrap"),
)
MARGIN = 12
"""How far SciPy pads an image in the modes for which its spline filter has no exact start."""


def _in_double(a: Value, *_: Tree) -> Number:
    return typed(np.result_type(a.number.dtype, np.float64), a.number.shape or ())


@linear(spline_coefficients, infer=_in_double, mixes=True, literal=("transposed",))
def coefficients(g: Array, a: Array, order: int, axis: int, mode: str, transposed: bool) -> Array:
    return spline_coefficients(g, order, axis, mode, not transposed)


@image_rule(ndimage.spline_filter1d)
def spline_filter1d(
    input: Array, order: int = 3, axis: int = -1, output: Any = np.float64, mode: str = "mirror"
) -> Array:
    return filtered(spline_coefficients(input, order, axis, mode, False), input, output)


image_rule(ndimage.spline_filter)(ndimage.spline_filter)  # its source compiles as it stands


def _weights(t: Array, order: int) -> list[Array]:
    """The B-splines that are not zero at the fraction `t` of the way between two knots."""
    weights = [1.0 - t, t]
    for degree in range(2, order + 1):
        rising = [(t + (degree - 1 - j)) * w for j, w in enumerate(weights)]
        falling = [((j + 1) - t) * w for j, w in enumerate(weights)]
        inner = [up + down for up, down in zip(rising[:-1], falling[1:], strict=True)]
        weights = [w / degree for w in (falling[0], *inner, rising[-1])]
    return weights


def _mirrored(k: Array, n: int) -> Array:
    period = max(2 * n - 2, 1)
    k = k % period
    return np.minimum(k, period - k)


def _index_inside(k: Array, n: int, mode: str) -> Array:
    if mode == "grid-wrap":
        return k % n
    if mode in ("reflect", "grid-mirror"):
        return np.minimum(k % (2 * n), 2 * n - 1 - k % (2 * n))
    if mode in ("nearest", "grid-constant"):
        return np.minimum(np.maximum(k, 0), n - 1)
    return _mirrored(k, n)


def _taps(x: Array, n: int, order: int, mode: str) -> tuple[Array, Array]:
    """The entries that count at the positions `x` on one axis, and their weights."""
    if mode == "wrap":  # the two ends are one point
        turns = np.where(x < 0, np.trunc(-x / max(n - 1, 1)) + 1, -np.floor(x / max(n - 1, 1)))
        x = x + (n - 1) * turns * ((x < 0) | (x > n - 1))
    if mode == "constant":
        x = np.where((x >= 0) & (x <= n - 1), x, 0.0)
    x = x if order % 2 else x + 0.5
    knot = np.floor(x)
    if mode in ("constant", "wrap") and order % 2:  # at the last entry, only the inner slope exists
        knot = np.minimum(knot, n - 2)
    steps = lined_up(np.arange(order + 1) - order // 2, 0, x.ndim + 1)
    return _index_inside(knot.astype(np.intp) + steps, n, mode), np.array(_weights(x - knot, order))


def _places_type(shape: Tree, positions: Tree, mode: Tree) -> Number:
    return typed(np.intp, broadcast(x.number.shape for x in positions) or ())


constant(nearest_places, infer=_places_type)


def _nearest(input: Array, positions: list[Array], mode: str, cval: Any) -> Array:
    chosen = nearest_places(input.shape, tuple(positions), mode)
    return np.where(chosen < 0, cval, np.ravel(input)[chosen])


def _interpolated(
    input: Array, positions: list[Array], order: int, mode: str, cval: Any, prefilter: bool
) -> Array:
    """The spline of an image at positions, which have one rank and broadcast together."""
    order, mode, ndim = literal(order), literal(mode), input.ndim
    if not 0 <= order <= 5:
        raise RuntimeError("spline order not supported")
    if mode not in MODES:
        raise RuntimeError("boundary mode not supported")
    if np.iscomplexobj(cval) and not np.iscomplexobj(input):
        raise NotImplementedError("`cval` is complex, and the image is not")
    if order == 0:
        return _nearest(input, positions, mode, cval)
    image, margin = np.asarray(input, np.result_type(input, np.float64)), 0
    if literal(prefilter) and order > 1:
        if mode in ("nearest", "grid-constant"):
            image, margin = extended(image, MARGIN, mode, cval), MARGIN
        for axis in range(ndim):
            image = spline_coefficients(image, order, axis, mode, False)
    if mode == "grid-constant":
        image, margin = extended(image, 1, mode, cval), margin + 1
    places, weights = 0, []
    for axis, x in enumerate(positions):
        index, weight = _taps(x + margin if margin else x, image.shape[axis], order, mode)
        own_axis = (None,) * axis + (slice(None),) + (None,) * (ndim - 1 - axis)
        places = places * image.shape[axis] + index[own_axis]
        weights.append(weight[(slice(None),) + (None,) * (ndim - 1 - axis)])
    result = np.ravel(image)[places]
    for weight in weights:
        result = np.sum(result * weight, axis=0)
    if mode == "constant":
        for x, n in zip(positions, input.shape, strict=True):
            result = np.where((x >= 0) & (x <= n - 1), result, cval)
    return result


def _rounded(result: Array, input: Array, output: Any) -> Array:
    """Unlike a filter, an interpolation rounds an image of ints, and keeps it in range."""
    dtype = dtype_of_result(input, output)
    if dtype.kind in "iu":
        nearest = np.trunc(result + np.copysign(0.5, result))
        result = np.clip(nearest, np.iinfo(dtype).min, np.iinfo(dtype).max)
    elif dtype.kind == "b":
        result = np.trunc(result)
    return delivered_in_kind(result, input, output)


@composite(ndimage.map_coordinates)
def map_coordinates(
    input: Array,
    coordinates: Array,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Array:
    if coordinates.ndim < 2 or len(coordinates) != input.ndim:
        raise RuntimeError("invalid shape for coordinate array")
    positions = [np.asarray(coordinates[k], float) for k in range(input.ndim)]
    result = _interpolated(input, positions, order, mode, cval, prefilter)
    if mode != "constant" and order > 0 and not np.all(np.abs(coordinates) < np.float64(2**30)):
        options = (result.dtype, order, mode, cval, prefilter)  # SciPy's indices overflow there
        result = declined(result, ndimage.map_coordinates, input, coordinates, *options)
    return _rounded(result, input, output)


def _grid(shape: Any, ndim: int) -> list[Array]:
    """The index along each axis, as arrays that broadcast to `shape`."""
    if any([shape[k] < 0 for k in range(ndim)]):
        raise ValueError("negative dimensions are not allowed")
    return [lined_up(np.arange(shape[k]) * 1.0, k, ndim)[(None,) * k] for k in range(ndim)]


@image_rule(ndimage.shift)
def shift(
    input: Array,
    shift: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Array:
    pairs = zip(_grid(input.shape, input.ndim), per_axis(shift, input.ndim), strict=True)
    positions = [k - distance for k, distance in pairs]
    return _rounded(_interpolated(input, positions, order, mode, cval, prefilter), input, output)


@composite(ndimage.zoom)
def zoom(
    input: Array,
    zoom: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Array:
    factors = per_axis(zoom, input.ndim)
    shape = [round(n * factor) for n, factor in zip(input.shape, factors, strict=True)]
    positions = []
    for k, old, new in zip(_grid(shape, input.ndim), input.shape, shape, strict=True):
        if literal(grid_mode):
            positions.append((k + 0.5) * (old / max(new, 1)) - 0.5)
        else:
            positions.append(k * ((old - 1) / max(new - 1, 1)))
    return _rounded(_interpolated(input, positions, order, mode, cval, prefilter), input, output)


@composite(ndimage.affine_transform)
def affine_transform(
    input: Array,
    matrix: Array,
    offset: Any = 0.0,
    output_shape: Any = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Array:
    ndim, matrix = input.ndim, np.real(matrix)  # SciPy drops the rest
    if output_shape is None:
        output_shape = output.shape if isinstance(output, np.ndarray) else input.shape
    matrix, offset = np.diag(matrix) if matrix.ndim == 1 else matrix, per_axis(offset, ndim)
    rows, columns = matrix.shape
    if columns not in (ndim, ndim + 1) or not ndim <= rows <= columns:
        raise RuntimeError("affine matrix has the wrong shape")
    if rows > ndim and np.any(matrix[-1] != np.eye(columns)[-1]):
        raise ValueError("the last row of a homogeneous matrix must be [0, ..., 0, 1]")
    grid, positions = _grid(output_shape, ndim), []
    for axis in range(ndim):
        x = matrix[axis, -1] if columns > ndim else offset[axis]
        for k in range(ndim):
            x = x + grid[k] * matrix[axis, k]
        positions.append(x)
    return _rounded(_interpolated(input, positions, order, mode, cval, prefilter), input, output)


@composite(ndimage.rotate)
def rotate(
    input: Array,
    angle: Any,
    axes: Any = (1, 0),
    reshape: bool = True,
    output: Any = None,
    *args: Any,
    **options: Any,
) -> Array:
    plane = tuple(sorted(checked_axes(axes, input.ndim)))
    if len(plane) != 2 or plane[0] == plane[1]:
        turn_down("its axes are not two", ndimage.rotate, input, angle, axes)
        raise ValueError("axes should contain exactly two different values")
    cos, sin = special.cosdg(angle), special.sindg(angle)
    turn = np.array([[cos, sin], [-sin, cos]])
    images = np.moveaxis(input, plane, (-2, -1))
    old = np.array([images.shape[-2], images.shape[-1]])
    new = (np.abs(turn) @ old + 0.5).astype(int) if literal(reshape) else old
    offset, shape = (old - 1) / 2 - turn @ ((new - 1) / 2), (int(new[0]), int(new[1]))
    dtype = np.result_type(input, np.float64)
    if input.ndim == 2:
        result = affine_transform(input, turn, offset, shape, dtype, *args, **options)
    else:
        turned = []
        for image in images.reshape((-1, *images.shape[-2:])):
            turned.append(affine_transform(image, turn, offset, shape, dtype, *args, **options))
        result = np.moveaxis(
            np.array(turned).reshape((*images.shape[:-2], *shape)), (-2, -1), plane
        )
    return _rounded(result, input, output)
