"""Interpolation on rectangular grids, as sums of products of one weight for each axis."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import interpolate

from s2s.extend.audit import accounted_for
from s2s.extend.tracking import Level, as_array, replaces, signature_of
from s2s.ir.primitive import Function
from s2s.libraries.scipy import private
from s2s.libraries.scipy.interpolate.bsplines import (
    basis,
    clamped,
    default_knots,
    interpolated,
    knots_for,
)
from s2s.libraries.scipy.interpolate.fitpack import require_interpolation
from s2s.libraries.scipy.interpolate.piecewise import hermite, horner, pchip_slopes
from s2s.libraries.scipy.interpolate.tables import (
    Interpolant,
    as_doubles,
    as_points,
    as_reals,
    blanked,
    column,
    inexact,
    store,
)
from s2s.rules.queries import literal
from s2s.rules.registry import Array, composite, constant
from s2s.runtime.grid_splines import grid_spline_coefficients
from s2s.runtime.spectral import with_value

RegularGrid, RectSpline = interpolate.RegularGridInterpolator, interpolate.RectBivariateSpline
_DEGREES = {"slinear": 1, "cubic": 3, "quintic": 5}

constant(grid_spline_coefficients, infer=lambda exact, *_: exact.number)


def _contracted(c: Array, factors: Any) -> Array:
    """For each axis of `c`, `factors` has the indices and the weights that each point takes."""
    count = len(factors)
    spread = [
        which[(slice(None), *(None,) * axis, slice(None), *(None,) * (count - axis - 1))]
        for axis, (which, _) in enumerate(factors)
    ]
    local = c[tuple(spread)]
    for _, weights in factors:
        local = np.sum(column(weights, local) * local, 1)
    return local


def _cell(points: Array, x: Array) -> tuple[Array, Array]:
    """The interval that each of `x` falls in, and how far along it."""
    low = np.searchsorted(points[1:-1], x, "right")
    if len(points) == 1:
        return low, 0.0 * x
    return low, (x - points[low]) / (points[low + 1] - points[low])


def _linear(points: Array, x: Array) -> tuple[Array, Array]:
    low, share = _cell(points, x)
    return np.minimum(low[:, None] + np.arange(2), len(points) - 1), np.stack([1 - share, share], 1)


def _nearest(points: Array, x: Array) -> Array:
    low, share = _cell(points, x)
    return np.where(share > 0.5, low + 1, low)


def _pchip(grid: Any, values: Array, xi: Array) -> Array:
    """It is not linear in the values, so each point has a table of its own after one axis."""
    table, each = values[..., None], np.arange(len(xi))
    for axis in range(len(grid) - 1, -1, -1):
        points, x, y = grid[axis], xi[:, axis], np.moveaxis(table, axis, 0)
        low = np.searchsorted(points[1:-1], x, "right")
        c = np.moveaxis(hermite(points, y, pchip_slopes(points, y)), 1, -2)
        table = horner(c[..., low, each % c.shape[-1]], x - points[low])
    return np.moveaxis(table, -1, 0)


def _coefficients(knots: Any, degrees: Any, grid: Any, values: Array) -> Array:
    for axis, points in enumerate(grid):
        lines = np.moveaxis(values, axis, 0)
        values = np.moveaxis(interpolated(knots[axis], degrees[axis], points, lines), 0, axis)
    return values


def _spline(self: Interpolant, xi: Array, method: str, nu: Any) -> Array:
    grid, k = self.grid, _DEGREES[method.removesuffix("_legacy")]
    knots = [default_knots(points, k) for points in grid]
    if method == self.method and method in _DEGREES:
        c = private.grid_spline(self).c
    else:
        c = _coefficients(knots, [k] * len(grid), grid, inexact(self.values))
        if method in _DEGREES:
            c = with_value(c, grid_spline_coefficients(c, tuple(grid), self.values, method))
    orders = [0] * len(grid) if nu is None else nu
    return _contracted(c, [basis(t, k, xi[:, axis], orders[axis]) for axis, t in enumerate(knots)])


def _on_grid(self: Interpolant, xi: Array, method: str, nu: Any) -> Array:
    grid, values = self.grid, self.values
    if nu is not None and method not in _DEGREES:
        raise ValueError(f"Can only compute derivatives for spline methods, got {method!r}.")
    if method == "linear":
        return _contracted(values, [_linear(p, xi[:, axis]) for axis, p in enumerate(grid)])
    if method == "nearest":
        return values[tuple([_nearest(p, xi[:, axis]) for axis, p in enumerate(grid)])]
    if method == "pchip":
        return np.asarray(_pchip(grid, inexact(values), xi), values.dtype)
    if method.removesuffix("_legacy") not in _DEGREES:
        raise ValueError(f"Method '{method}' is not defined")
    return _spline(self, xi, method, nu)


@composite(RegularGrid.__call__)
def evaluate(self: Interpolant, xi: Any, method: Any = None, *, nu: Any = None) -> Array:
    count = len(self.grid)
    points = as_points(xi, count)
    if points.shape[-1] != count:
        raise ValueError("The requested sample points xi do not have the dimension of the grid")
    flat = points.reshape(-1, count)
    first, last = np.array([p[0] for p in self.grid]), np.array([p[-1] for p in self.grid])
    if self.bounds_error and not np.all((first <= flat) & (flat <= last)):
        raise ValueError("One of the requested xi is out of bounds")
    y = _on_grid(self, flat, self.method if method is None else method, nu)
    if not self.bounds_error:
        if self.fill_value is not None:
            is_outside = np.any((flat < first) | (flat > last), 1)
            y = blanked(y, is_outside, np.asarray(self.fill_value, y.dtype))
        y = blanked(y, np.any(np.isnan(flat), 1))
    return y.reshape(points.shape[:-1] + np.shape(y)[1:])


@replaces(RegularGrid.__init__)
def regular_grid(
    level: Level, fn: Function, self: Interpolant, points: Any, values: Any, *args: Any, **kw: Any
) -> None:
    fn(self, points, values, *args, **kw)
    axes = [as_reals(level, p) for p in points]
    descending = tuple(axis for axis, p in enumerate(axes) if p[0] > p[-1])
    grid = tuple(
        level.call(np.ascontiguousarray, p[::-1] if axis in descending else p)
        for axis, p in enumerate(axes)
    )
    values = np.flip(as_array(level, values, self.values.dtype), descending)
    store(self, grid=grid, values=values)
    if self.method in _DEGREES:
        k = _DEGREES[self.method]
        knots = tuple(level.call(default_knots, p, k) for p in grid)
        c = level.call(_coefficients, knots, (k,) * len(grid), grid, as_doubles(level, values))
        spline = private.grid_spline(self)
        store(spline, c=level.call(with_value, c, spline.c))
        accounted_for(spline)  # `evaluate` takes its knots from the grid


@composite(RectSpline.__call__)
def evaluate_bivariate(
    self: Interpolant, x: Array, y: Array, dx: int = 0, dy: int = 0, grid: bool = True
) -> Array:
    (tx, ty, c), kx, ky = self.tck[:3], literal(self.degrees[0]), literal(self.degrees[1])
    if (dx or dy) and not (0 <= dx < kx and 0 <= dy < ky):
        raise ValueError("the order of a derivative must be less than the degree")
    x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
    if grid:
        if np.any(np.diff(np.ravel(x)) < 0) or np.any(np.diff(np.ravel(y)) < 0):
            raise ValueError("x and y must be strictly increasing when `grid` is True")
        x, y = np.ravel(x)[:, None], np.ravel(y)
    u, v = np.broadcast_arrays(clamped(tx, kx, x), clamped(ty, ky, y))
    rows, cols = len(tx) - kx - 1, len(ty) - ky - 1
    factors = [basis(tx, kx, np.ravel(u), dx), basis(ty, ky, np.ravel(v), dy)]
    return _contracted(c[: rows * cols].reshape(rows, cols), factors).reshape(np.shape(u))


@replaces(RectSpline.__init__)
def rect_spline(
    level: Level, fn: Function, self: Interpolant, /, *args: Any, **kwargs: Any
) -> None:
    given = signature_of(fn).bind(self, *args, **kwargs).arguments
    require_interpolation(level, given)
    fn(self, *args, **kwargs)
    grid = tuple(level.call(np.ravel, as_reals(level, given[name])) for name in "xy")
    knots = tuple(knots_for(level, self.tck[i], grid[i], self.degrees[i]) for i in (0, 1))
    c = level.call(_coefficients, knots, self.degrees, grid, as_reals(level, given["z"]))
    self.tck = (*knots, level.call(np.ravel, c))
    accounted_for((self.tck, self.fp))  # the residual of an interpolating spline stays zero
