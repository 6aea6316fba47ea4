"""B-splines in one variable: `BSpline`, and the functions that fit one."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import interpolate

from s2s.extend.tracking import Level, replaces, varies
from s2s.ir.primitive import Function
from s2s.libraries.scipy.interpolate.tables import (
    Interpolant,
    as_doubles,
    as_reals,
    blanked,
    column,
    placed,
    samples_first,
    store,
    wrapped,
)
from s2s.libraries.scipy.sparse.linalg.direct import solve_entries
from s2s.rules.queries import literal
from s2s.rules.registry import Array, composite
from s2s.runtime.helpers import detach

BSpline = interpolate.BSpline


def basis(t: Array, k: int, x: Array, nu: int = 0) -> tuple[Array, Array]:
    """For each point of a vector, which `k + 1` B-splines reach it, and their `nu`th slopes."""
    k, nu = literal(k), literal(nu)
    span = (k + np.searchsorted(t[k + 1 : len(t) - k - 1], x, "right"))[:, None]
    points, edge = x[:, None], np.zeros((len(x), 1))
    weights = 0.0 * points + (1.0 if nu <= k else 0.0)
    for degree in range(1, k + 1):
        ends = span + np.arange(1, degree + 1)
        low, high = t[ends - degree], t[ends]
        shares = weights / np.where(high == low, np.inf, high - low)
        if degree > k - nu:
            falling, rising = -degree * shares, degree * shares
        else:
            falling, rising = (high - points) * shares, (points - low) * shares
        weights = np.concatenate([falling, edge], 1) + np.concatenate([edge, rising], 1)
    return span + np.arange(-k, 1), weights


def spline_at(t: Array, c: Array, k: int, x: Array, nu: int = 0) -> Array:
    which, weights = basis(t, k, np.ravel(x), nu)
    local = c[which]
    return np.sum(column(weights, local) * local, 1).reshape(np.shape(x) + np.shape(c)[1:])


def lies_outside(t: Array, k: int, x: Array) -> Array:
    return (x < t[k]) | (x > t[-k - 1])


def clamped(t: Array, k: int, x: Array) -> Array:
    """The nearest points of the base interval. Those at its ends keep their derivatives."""
    return np.where(x < t[k], t[k], np.where(x > t[-k - 1], t[-k - 1], x))


@composite(BSpline.__call__)
def evaluate(self: Interpolant, x: Array, nu: int = 0, extrapolate: Any = None) -> Array:
    if nu < 0:
        raise ValueError("Order of derivative cannot be negative")
    mode = self.extrapolate if extrapolate is None else extrapolate
    t, k, x = self.t, self.k, np.asarray(x, np.float64)
    y = spline_at(t, self.c, k, wrapped(x, t[k], t[-k - 1]) if mode == "periodic" else x, nu)
    return placed(y if mode else blanked(y, lies_outside(t, k, x)), np.ndim(x), self.axis)


def _differentiated(t: Array, c: Array, k: int) -> tuple[Array, Array]:
    n = len(t) - k - 1
    return t[1:-1], k * (c[1:n] - c[: n - 1]) / column(t[k + 1 : -1] - t[1:n], c)


def _integrated(t: Array, c: Array, k: int) -> tuple[Array, Array]:
    n = len(t) - k - 1
    sums = np.cumsum(c[:n] * column(t[k + 1 :] - t[:n], c), 0) / (k + 1)
    return np.concatenate([t[:1], t, t[-1:]]), np.concatenate([np.zeros_like(sums[:1]), sums])


def with_tail(c: Array, tail: Array) -> Array:
    """FITPACK keeps as many coefficients as knots. Nothing reads the last ones."""
    return np.concatenate([c, tail[len(c) :]])


def derived_spline(level: Level, tck: Any, result: Any) -> tuple[Array, Array]:
    """The knots and coefficients of `result`, which is a derivative or antiderivative of `tck`."""
    t, c, degree = tck
    for k in range(degree, result[2], 1 if result[2] > degree else -1):
        t, c = level.call(_integrated if result[2] > degree else _differentiated, t, c, k)
    return t, level.call(with_tail, c, result[1])


@replaces(BSpline.derivative, BSpline.antiderivative)
def derived(level: Level, fn: Function, self: Interpolant, nu: int = 1) -> Interpolant:
    result = fn(self, nu)
    t, c = derived_spline(level, self.tck, result.tck)
    store(result, t=t, c=c)
    return result


def spline_integral(t: Array, c: Array, k: int, a: Array, b: Array, mode: Any) -> Array:
    limits, start, end = np.array([a, b], np.float64), t[k], t[-k - 1]
    knots, sums = _integrated(t, c, k)
    if mode != "periodic":
        ends = spline_at(knots, sums, k + 1, limits if mode else clamped(t, k, limits))
        return ends[1] - ends[0]
    turns = (limits - start) // (end - start)
    points = np.concatenate([wrapped(limits, start, end), np.array([start, end])])
    ends = spline_at(knots, sums, k + 1, points)
    return ends[1] - ends[0] + (turns[1] - turns[0]) * (ends[3] - ends[2])


@composite(BSpline.integrate)
def integrate(self: Interpolant, a: Array, b: Array, extrapolate: Any = None) -> Array:
    mode = self.extrapolate if extrapolate is None else extrapolate
    return np.asarray(spline_integral(self.t, self.c, literal(self.k), a, b, mode))


@replaces(BSpline.__init__)
def construct(
    level: Level, fn: Function, self: Interpolant, t: Any, c: Any, *args: Any, **kwargs: Any
) -> None:
    fn(self, t, c, *args, **kwargs)
    c = level.call(np.ascontiguousarray, samples_first(level, c, self.axis))
    store(self, t=as_reals(level, t), c=c)


def default_knots(x: Array, k: int, kind: str = "not-a-knot") -> Array:
    """The knots of the spline that interpolates at `x`."""
    if k == 0:
        return np.concatenate([x, x[-1:]])
    middles = (x[:-1] + x[1:]) / 2
    if kind == "periodic":
        cycle = x[:-1] if k % 2 else np.concatenate([x[:1], middles[:-1]])
        places = np.arange(-k, len(x) + k)
        return cycle[places % len(cycle)] + (x[-1] - x[0]) * (places // len(cycle))
    skip = (k + 1) // 2 if kind == "not-a-knot" else 1
    inner = middles if kind == "not-a-knot" and k % 2 == 0 else x
    return np.concatenate([np.repeat(x[:1], k + 1), inner[skip:-skip], np.repeat(x[-1:], k + 1)])


def knots_for(level: Level, t: Array, x: Array, k: int, kind: str = "not-a-knot") -> Array:
    """SciPy's choice of knots, `t`, with the derivatives that it has from `x`."""
    if not varies(level, x):
        return t
    found = level.call(default_knots, x, k, kind)
    if found.shape != t.shape or not np.allclose(found, t, 0, 1e-12 * np.abs(t).max()):
        raise NotImplementedError("its points vary, and its knots are not the default ones")
    return found


def interpolated(t: Array, k: int, x: Array, y: Array, conditions: Any = ()) -> Array:
    """The coefficients of the spline through the points.

    A condition is `(nu, ends, signs, value)`: a signed sum of derivatives at `x[ends]` is `value`.
    """
    cols, weights = basis(t, k, x)
    rows = np.arange(len(x))
    for nu, ends, signs, value in conditions:
        which, slopes = basis(t, k, x[ends], nu)
        cols, rows = np.concatenate([cols, which]), np.concatenate([rows, 0 * ends + len(y)])
        weights = np.concatenate([weights, signs[:, None] * slopes])
        y = np.concatenate([y, value + np.zeros_like(y[:1])])
    return solve_entries(np.ravel(weights), np.repeat(rows, k + 1), np.ravel(cols), y)


def _conditions(level: Level, bc_type: Any, k: int, shape: tuple[int, ...]) -> tuple[Any, ...]:
    if bc_type == "periodic":
        return tuple((nu, np.array([0, -1]), np.array([1.0, -1.0]), 0.0) for nu in range(1, k))
    named = {None: [], "not-a-knot": [], "clamped": [(1, 0.0)], "natural": [(2, 0.0)]}
    ends = [bc_type] * 2 if isinstance(bc_type, str | None) else bc_type
    found = []
    for place, end in zip((0, -1), ends, strict=True):
        for nu, given in named[end] if isinstance(end, str | None) else end:
            value = as_doubles(level, given)
            value = level.call(np.reshape, value, shape) if value.ndim else value
            found.append((int(nu), np.array([place]), np.ones(1), value))
    return tuple(found)


@replaces(interpolate.make_interp_spline)
def make_interp_spline(
    level: Level,
    fn: Function,
    x: Any,
    y: Any,
    k: int = 3,
    t: Any = None,
    bc_type: Any = None,
    axis: int = 0,
    check_finite: bool = True,
) -> Interpolant:
    spline = fn(x, y, k, t, bc_type, axis, check_finite)
    x, c = as_reals(level, x), samples_first(level, y, axis)
    conditions = _conditions(level, bc_type, k, c.shape[1:])
    kind = "not-a-knot" if not conditions else "periodic" if bc_type == "periodic" else "given"
    knots = knots_for(level, spline.t, x, k, kind) if t is None else as_reals(level, t)
    if k > 1 or t is not None:
        c = level.call(interpolated, knots, k, x, c, conditions)
    store(spline, t=knots, c=level.call(np.ascontiguousarray, c))
    return spline


def _fitted(t: Array, k: int, x: Array, y: Array, w: Array) -> Array:
    """The coefficients of least squares. B-splines keep the normal equations well conditioned."""
    which, weights = basis(t, k, x)
    relative = w / detach(np.max(np.abs(w)))  # so that the squares stay in range
    weighted = column(relative * relative, weights) * weights
    sides = np.zeros((len(t) - k - 1, *np.shape(y)[1:]), y.dtype)
    np.add.at(sides, which, column(weighted, y[:, None]) * y[:, None])
    rows, cols = np.repeat(which, k + 1), np.ravel(np.tile(which, (1, k + 1)))
    return solve_entries(np.ravel(weighted[:, :, None] * weights[:, None, :]), rows, cols, sides)


@replaces(interpolate.make_lsq_spline)
def make_lsq_spline(
    level: Level,
    fn: Function,
    x: Any,
    y: Any,
    t: Any,
    k: int = 3,
    w: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Interpolant:
    spline = fn(x, y, t, k, w, *args, **kwargs)
    x, t, w = (as_reals(level, v) for v in (x, t, np.ones(len(x)) if w is None else w))
    store(spline, t=t, c=level.call(_fitted, t, k, x, samples_first(level, y, spline.axis), w))
    return spline
