"""What the rules for interpolation share, and interpolation in tables and scattered data.

An interpolant is SciPy's own object. SciPy makes it and checks the arguments, and then its knots
and coefficients are replaced by equal ones that carry derivatives. Evaluation compiles.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import interpolate, spatial

from s2s.dynamic.functions import run_rewritten
from s2s.extend.audit import accounted_for
from s2s.extend.tracking import Level, as_array, replaces
from s2s.ir.primitive import Function
from s2s.libraries.scipy import private
from s2s.rules.queries import literal
from s2s.rules.registry import Array, composite

Interpolant = Any


def inexact(a: Array) -> Array:
    """The array in double precision, in which SciPy interpolates."""
    return np.asarray(a, np.complex128 if np.iscomplexobj(a) else np.float64)


def as_doubles(level: Level, value: Any) -> Array:
    array = as_array(level, value)
    return as_array(level, array, np.complex128 if np.iscomplexobj(array) else np.float64)


def as_reals(level: Level, value: Any) -> Array:
    """For knots, and all that FITPACK takes: SciPy drops their imaginary parts."""
    return as_doubles(level, as_array(level, value).real)


def samples_first(level: Level, y: Any, axis: int) -> Array:
    return np.moveaxis(as_doubles(level, y), axis, 0)


def column(v: Array, like: Array) -> Array:
    """`v` with axes added at its end, so that it lines up with the leading axes of `like`."""
    return v[(..., *(None,) * (np.ndim(like) - np.ndim(v)))]


def placed(y: Array, rank: int, axis: int) -> Array:
    """Values whose `rank` leading axes are those of the points, with these moved to `axis`."""
    axis = literal(axis)
    if axis == 0 or rank == 0:
        return np.asarray(y)
    return np.moveaxis(y, tuple(range(rank)), tuple(range(axis, axis + rank)))


def wrapped(x: Array, start: Array, end: Array) -> Array:
    return start + (x - start) % (end - start)


def blanked(y: Array, is_outside: Array, fill: Array = np.nan) -> Array:
    return np.where(column(is_outside, y), fill, y)


def _getter(cls: type, name: str) -> Any:
    """Since version 1.17, SciPy hands out these arrays through its array API layer."""
    return getattr(getattr(cls, name, None), "fget", None)


@composite(*(_getter(getattr(interpolate, cls), "c") for cls in ("PPoly", "BSpline", "NdBSpline")))
def coefficients(self: Interpolant) -> Array:
    return private.behind_property(self, "c")


@composite(_getter(interpolate.PPoly, "x"))
def breakpoints(self: Interpolant) -> Array:
    return private.behind_property(self, "x")


@composite(_getter(interpolate.BSpline, "t"))
def knots(self: Interpolant) -> Array:
    return private.behind_property(self, "t")


@composite(_getter(interpolate.RegularGridInterpolator, "values"))
def grid_values(self: Interpolant) -> Array:
    return private.behind_property(self, "values")


@composite(_getter(interpolate.RegularGridInterpolator, "grid"))
def grid_points(self: Interpolant) -> Any:
    return private.behind_property(self, "grid")


def store(interpolant: Interpolant, **fields: Any) -> None:
    holder = private.holder_of(interpolant)
    for name, value in fields.items():
        setattr(holder, f"_{name}" if _getter(type(holder), name) else name, accounted_for(value))
        if isinstance(value, np.ndarray) and getattr(interpolant, name) is not value:
            raise NotImplementedError("this version of SciPy keeps its interpolants in another way")


@composite(private.QUERY_RESULTS.find())
def query_results(self: Interpolant, y: Array, x_shape: Any) -> Array:
    """The rest of `interp1d` is plain NumPy, and compiles from SciPy's source."""
    shape, axis = private.value_layout(self)
    return placed(y.reshape(x_shape + shape), len(x_shape), axis)


def as_points(xi: Any, count: int) -> Array:
    """One array with the coordinates last, from any form that SciPy takes query points in."""
    if isinstance(xi, tuple):
        if len(xi) > 1:
            return np.asarray(np.stack(np.broadcast_arrays(*xi), -1), np.float64)
        return as_points(xi[0], count)
    points = np.asarray(xi, np.float64)
    return points.reshape(-1, count) if np.ndim(points) == 1 else points


def _barycentric(corners: Array, values: Array, xi: Array) -> Array:
    """The linear function through `values` at the `corners` of one simplex for each point."""
    edges = np.swapaxes(corners[:, 1:] - corners[:, :1], 1, 2)
    weights = np.linalg.solve(edges, (xi - corners[:, 0])[:, :, None])[:, :, 0]
    return values[:, 0] + np.sum(column(weights, values) * (values[:, 1:] - values[:, :1]), 1)


def _in_simplices(
    points: Array, values: Array, xi: Array, corners: Array, is_outside: Array, fill: Array
) -> Array:
    xi = blanked(xi, is_outside, 0.0)  # it may be infinite
    return blanked(_barycentric(points[corners], values[corners], xi), is_outside, fill)


@replaces(interpolate.griddata)
def griddata(
    level: Level,
    fn: Function,
    points: Any,
    values: Any,
    xi: Any,
    method: str = "linear",
    fill_value: Any = np.nan,
    rescale: bool = False,
) -> Array:
    sites = level.call(as_points, points, 1)
    if sites.shape[-1] == 1:  # SciPy hands this to `interp1d`
        given = (points, values, xi, method, fill_value, rescale)
        return accounted_for(run_rewritten(level, fn, given, {}))
    plain = fn(points, values, xi, method, fill_value, rescale)
    values, count = as_doubles(level, values), sites.shape[-1]
    if method == "nearest":
        chosen = fn(points, np.arange(len(sites)), xi, method, rescale=rescale)
        nearest = level.call(np.take, values, chosen.astype(np.intp), 0)
        return accounted_for(as_array(level, nearest, plain.dtype))
    if method != "linear":
        raise NotImplementedError("cubic `griddata` estimates its slopes by an iteration")
    queries = level.call(np.reshape, level.call(as_points, xi, count), (-1, count))
    offset, scale = (sites.mean(0), np.ptp(sites, 0)) if rescale else (0.0, 1.0)
    mesh = spatial.Delaunay((sites - offset) / scale)
    found = mesh.find_simplex((queries - offset) / scale)
    corners = mesh.simplices[found]
    result = level.call(_in_simplices, sites, values, queries, corners, found < 0, fill_value)
    return level.call(np.reshape, result, plain.shape)
