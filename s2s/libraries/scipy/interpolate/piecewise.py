"""Piecewise polynomials: `PPoly`, and the cubic interpolants that are built on it."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from scipy import interpolate

from s2s.extend.tracking import Level, replaces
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
from s2s.rules.confirming import (
    confirmed,
)
from s2s.rules.queries import literal
from s2s.rules.registry import Array, composite
from s2s.runtime.grid_splines import plain_pieces
from s2s.runtime.helpers import detach

PPoly = interpolate.PPoly


def interval_of(breaks: Array, x: Array) -> Array:
    """The piece that each point falls in, or else the nearest one."""
    if breaks[0] <= breaks[-1]:
        return np.searchsorted(breaks[1:-1], x, "right")
    return np.searchsorted(-breaks[1:-1], -x, "right")


def _differentiated(c: Array, nu: int) -> Array:
    for _ in range(nu):
        c = c[:-1] * column(np.arange(len(c) - 1, 0, -1), c) if len(c) > 1 else np.zeros_like(c)
    return c


def horner(c: Array, offset: Array) -> Array:
    y = c[0] + 0.0 * offset  # of the result's shape, and NaN where the point is
    for k in range(1, len(c)):
        y = y * offset + c[k]
    return y


def _integrated(c: Array, breaks: Array, nu: int) -> Array:
    widths = column(np.diff(breaks), c[0])
    for _ in range(nu):
        c = c / column(np.arange(len(c), 0, -1), c)
        areas = horner(c, widths) * widths
        starts = np.concatenate([np.zeros_like(areas[:1]), np.cumsum(areas[:-1], 0)])
        c = np.concatenate([c, starts[None]])
    return c


def _evaluated(c: Array, breaks: Array, x: Array, nu: int, extrapolate: Any) -> Array:
    if extrapolate == "periodic":
        x = wrapped(x, breaks[0], breaks[-1])
    piece = interval_of(breaks, x)
    local = _differentiated(c[:, piece], literal(nu))
    y = horner(local, column(x - breaks[piece], local[0]))
    if extrapolate:
        return y
    return blanked(y, (x < min(breaks[0], breaks[-1])) | (x > max(breaks[0], breaks[-1])))


@composite(PPoly.__call__)
def evaluate(self: Interpolant, x: Array, nu: int = 0, extrapolate: Any = None) -> Array:
    if not isinstance(self, PPoly):
        raise NotImplementedError("convert it with `PPoly.from_bernstein_basis` first")
    if nu < 0:
        raise ValueError("Order of derivative cannot be negative")
    mode = self.extrapolate if extrapolate is None else extrapolate
    x = np.asarray(x, np.float64)
    y = _evaluated(self.c, self.x, x, nu, mode)
    if abs(self.x[-1] - self.x[0]) > 1e100:  # SciPy forms powers of the offsets, which overflow
        y = confirmed(y, plain_pieces, self.c, self.x, x, nu, mode)
    return placed(y, np.ndim(x), self.axis)


@composite(PPoly.integrate)
def integrate(self: Interpolant, a: Array, b: Array, extrapolate: Any = None) -> Array:
    mode = self.extrapolate if extrapolate is None else extrapolate
    breaks, limits = self.x, np.array([a, b], np.float64)
    if np.any(np.isnan(limits)):
        raise ValueError("Integral bounds not in order")
    c = _integrated(self.c, breaks, 1)
    ends = _evaluated(c, breaks, limits, 0, mode)
    if mode != "periodic":
        return np.asarray(ends[1] - ends[0])
    turns = (limits - breaks[0]) // (breaks[-1] - breaks[0])
    whole = _evaluated(c, breaks, breaks[-1], 0, True)
    return np.asarray(ends[1] - ends[0] + (turns[1] - turns[0]) * whole)


def _spare(self: Interpolant) -> Interpolant:
    """A copy for a plain call, in which SciPy replaces the arrays that are not contiguous."""
    return copy.deepcopy(self)


@replaces(PPoly.derivative, PPoly.antiderivative)
def derived(level: Level, fn: Function, self: Interpolant, nu: int = 1) -> Interpolant:
    result, order = fn(_spare(self), nu), nu if fn is PPoly.derivative else -nu
    if order > 0:
        store(result, c=level.call(_differentiated, self.c, order), x=self.x)
    else:
        c = level.call(np.copy, self.c)
        store(result, c=level.call(_integrated, c, self.x, -order), x=self.x)
    return result


def _moved_roots(c: Array, breaks: Array, roots: Array, y: Array, slopes: Array) -> Array:
    """A Newton step of length zero. Each one makes the derivatives of one more order right."""
    miss = _evaluated(c, breaks, roots, 0, True) - y
    return roots - (miss - detach(miss)) / slopes


@replaces(PPoly.solve)
def solve(
    level: Level,
    fn: Function,
    self: Interpolant,
    y: Any = 0.0,
    discontinuity: bool = True,
    extrapolate: Any = None,
) -> Array:
    if self.c.ndim > 2:
        raise NotImplementedError("the roots of several polynomials come in an array of objects")
    roots = fn(_spare(self), y, discontinuity, extrapolate)
    y = as_reals(level, y)
    terms = _evaluated(np.abs(self.c), self.x, roots, 0, True)
    miss, slopes = (_evaluated(self.c, self.x, roots, nu, True) for nu in (0, 1))
    tolerance = 1e-8 * (np.abs(terms) + np.abs(self.c[-1]).max())
    if not np.all((np.abs(miss - y) <= tolerance) & (np.abs(slopes) * np.ptp(self.x) > tolerance)):
        raise NotImplementedError("a root lies at a jump, or where the slope is zero")
    for _ in range(level.depth):
        roots = level.call(_moved_roots, self.c, self.x, roots, y, slopes)
    return roots


@replaces(PPoly.__init__)
def construct(
    level: Level,
    fn: Function,
    self: Interpolant,
    c: Any,
    x: Any,
    extrapolate: Any = None,
    axis: int = 0,
) -> None:
    fn(self, c, x, extrapolate, axis)
    c = np.moveaxis(as_doubles(level, c), (axis, axis + 1), (0, 1))
    store(self, c=level.call(np.ascontiguousarray, c), x=as_reals(level, x))


def _secants(x: Array, y: Array) -> tuple[Array, Array]:
    widths = column(np.diff(x), y)
    return widths, np.diff(y, axis=0) / widths


def hermite(x: Array, y: Array, slopes: Array) -> Array:
    """The coefficients of the cubics that have these values and slopes at both ends."""
    h, secants = _secants(x, y)
    before, after = (secants - slopes[:-1]) / h, (slopes[1:] - secants) / h
    return np.stack([(after - before) / h, 2 * before - after, slopes[:-1], y[:-1]])


def _pchip_end(h: Array, m: Array) -> Array:
    slope = m[0] + h[0] * (m[0] - m[1]) / (h[0] + h[1])
    overshoots = (np.sign(m[0]) != np.sign(m[1])) & (np.abs(slope) > 3 * np.abs(m[0]))
    return np.where(np.sign(slope) != np.sign(m[0]), 0.0, np.where(overshoots, 3 * m[0], slope))


def pchip_slopes(x: Array, y: Array) -> Array:
    h, m = _secants(x, y)
    if len(x) == 2:
        return np.concatenate([m, m])
    is_monotone = np.sign(m[:-1]) * np.sign(m[1:]) > 0
    left, right = np.where(is_monotone, m[:-1], 1.0), np.where(is_monotone, m[1:], 1.0)
    share = (h[:-1] + 2 * h[1:]) / (3 * (h[:-1] + h[1:]))
    inner = np.where(is_monotone, left * (right / (share * right + (1 - share) * left)), 0.0)
    return np.concatenate([_pchip_end(h, m)[None], inner, _pchip_end(h[::-1], m[::-1])[None]])


def _akima_slopes(x: Array, y: Array, is_modified: bool) -> Array:
    m = _secants(x, y)[1]
    if len(x) == 2:
        return np.concatenate([m, m])
    for _ in range(2):
        m = np.concatenate([2 * m[:1] - m[1:2], m, 2 * m[-1:] - m[-2:-1]])
    weights = np.abs(m[1:] - m[:-1])
    if is_modified:
        weights = weights + 0.5 * np.abs(m[1:] + m[:-1])
    total = weights[:-2] + weights[2:]
    is_curved = total > 1e-9 * np.max(total)
    blend = m[1:-2] + weights[:-2] / np.where(is_curved, total, 1.0) * (m[2:-1] - m[1:-2])
    return np.where(is_curved, blend, 0.5 * (m[:-3] + m[3:]))


def _smoothness(h0: Array, h1: Array, m0: Array, m1: Array) -> tuple[Array, Array]:
    """The equations in three slopes that make the curvature continuous between two pieces."""
    return np.ravel(np.stack([h1, 2 * (h0 + h1), h0], 1)), 3 * (h1 * m0 + h0 * m1)


def _end_condition(h: Array, m: Array, kind: str, value: Array) -> tuple[Array, Array]:
    """An equation in the slopes at the first two points."""
    if kind == "slope":
        return np.array([1.0, 0.0]), value + np.zeros_like(m[:1])
    if kind == "curvature":
        return np.array([2.0, 1.0]), 3 * m[:1] - 0.5 * value * h[:1]
    if kind == "line":
        return np.array([1.0, 0.0]), m[:1]
    if kind == "parabola":
        return np.array([1.0, 1.0]), 2 * m[:1]
    h0, h1 = h[:1], h[1:2]
    side = ((3 * h0 + 2 * h1) * h1 * m[:1] + h0 * h0 * m[1:2]) / (h0 + h1)
    return np.ravel(np.concatenate([h1, h0 + h1])), side


def _spline_slopes(x: Array, y: Array, first: Any, last: Any) -> Array:
    h, m = _secants(x, y)
    n = len(x)
    inner, sides = _smoothness(h[:-1], h[1:], m[:-1], m[1:])
    head, head_side = _end_condition(h, m, *first)
    tail, tail_side = _end_condition(-h[::-1], m[::-1], *last)
    middle = np.arange(1, n - 1)
    rows = np.concatenate([np.repeat(middle, 3), np.array([0, 0, n - 1, n - 1])])
    cols = np.ravel(middle[:, None] + np.arange(-1, 2))
    cols = np.concatenate([cols, np.array([0, 1, n - 1, n - 2])])
    entries = np.concatenate([inner, head, tail])
    return solve_entries(entries, rows, cols, np.concatenate([head_side, sides, tail_side]))


def _periodic_slopes(x: Array, y: Array) -> Array:
    h, m = _secants(x, y)
    entries, sides = _smoothness(np.roll(h, 1, 0), h, np.roll(m, 1, 0), m)
    each = np.arange(len(h))
    cols = np.ravel(each[:, None] + np.arange(-1, 2)) % len(h)
    slopes = solve_entries(entries, np.repeat(each, 3), cols, sides)
    return np.concatenate([slopes, slopes[:1]])


def _end_conditions(level: Level, bc_type: Any, count: int) -> list[tuple[str, Array]]:
    ends = [bc_type] * 2 if isinstance(bc_type, str) else bc_type
    is_free = all(isinstance(end, str) and end == "not-a-knot" for end in ends)
    free = "line" if count == 2 else "parabola" if count == 3 and is_free else "not-a-knot"
    named = {"not-a-knot": free, "clamped": "slope", "natural": "curvature"}
    return [
        (named[end], 0.0)
        if isinstance(end, str)
        else ("slope" if end[0] == 1 else "curvature", as_doubles(level, end[1]))
        for end in ends
    ]


def _set_cubics(level: Level, self: Interpolant, x: Any, y: Any, slopes: Any, *rest: Any) -> None:
    """`slopes(x, y, *rest)` gives the slopes at the points."""
    x, y = level.call(np.copy, as_doubles(level, x)), samples_first(level, y, self.axis)
    store(self, c=level.call(hermite, x, y, level.call(slopes, x, y, *rest)), x=x)


def _given_slopes(x: Array, y: Array, slopes: Array) -> Array:
    return slopes


@replaces(interpolate.CubicHermiteSpline.__init__)
def hermite_spline(
    level: Level, fn: Function, self: Interpolant, x: Any, y: Any, dydx: Any, *args: Any, **kw: Any
) -> None:
    fn(self, x, y, dydx, *args, **kw)
    _set_cubics(level, self, x, y, _given_slopes, samples_first(level, dydx, self.axis))


def _require_real(y: Any) -> None:
    if np.iscomplexobj(y):  # newer versions of SciPy raise
        raise NotImplementedError("it compares values, so they must be real")


@replaces(interpolate.PchipInterpolator.__init__)
def pchip(
    level: Level, fn: Function, self: Interpolant, x: Any, y: Any, *args: Any, **kwargs: Any
) -> None:
    fn(self, x, y, *args, **kwargs)
    _require_real(y)
    _set_cubics(level, self, x, y, pchip_slopes)


@replaces(interpolate.Akima1DInterpolator.__init__)
def akima(
    level: Level, fn: Function, self: Interpolant, x: Any, y: Any, *args: Any, **kwargs: Any
) -> None:
    fn(self, x, y, *args, **kwargs)
    _require_real(y)
    _set_cubics(level, self, x, y, _akima_slopes, kwargs.get("method") == "makima")


@replaces(interpolate.CubicSpline.__init__)
def cubic_spline(
    level: Level,
    fn: Function,
    self: Interpolant,
    x: Any,
    y: Any,
    axis: int = 0,
    bc_type: Any = "not-a-knot",
    extrapolate: Any = None,
) -> None:
    fn(self, x, y, axis, bc_type, extrapolate)
    if isinstance(bc_type, str) and bc_type == "periodic":
        _set_cubics(level, self, x, y, _periodic_slopes)
    else:
        _set_cubics(level, self, x, y, _spline_slopes, *_end_conditions(level, bc_type, len(x)))
