"""B-splines in one variable: `BSpline`, the functions that fit one, and FITPACK's interface."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import interpolate

from s2s.api.implicit import without_derivative
from s2s.ir.primitive import Function
from s2s.rules.libraries.scipy_interpolate import (
    Interpolant,
    as_doubles,
    blanked,
    column,
    placed,
    samples_first,
    solve_entries,
    store,
    wrapped,
)
from s2s.rules.queries import literal
from s2s.rules.registry import Array, composite
from s2s.rules.tracking import Level, replaces, signature_of, varies
from s2s.runtime.helpers import detach

BSpline, UnivariateSpline = interpolate.BSpline, interpolate.UnivariateSpline
SMOOTHING = "a smoothing spline chooses its own knots. Fix them, as `make_lsq_spline` does."
_MODES = {"extrapolate": 0, "zeros": 1, "raise": 2, "const": 3}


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


def _evaluated(t: Array, c: Array, k: int, x: Array, nu: int = 0) -> Array:
    which, weights = basis(t, k, np.ravel(x), nu)
    local = c[which]
    return np.sum(column(weights, local) * local, 1).reshape(np.shape(x) + np.shape(c)[1:])


def _is_outside(t: Array, k: int, x: Array) -> Array:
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
    y = _evaluated(t, self.c, k, wrapped(x, t[k], t[-k - 1]) if mode == "periodic" else x, nu)
    return placed(y if mode else blanked(y, _is_outside(t, k, x)), np.ndim(x), self.axis)


def _differentiated(t: Array, c: Array, k: int) -> tuple[Array, Array]:
    n = len(t) - k - 1
    return t[1:-1], k * (c[1:n] - c[: n - 1]) / column(t[k + 1 : -1] - t[1:n], c)


def _integrated(t: Array, c: Array, k: int) -> tuple[Array, Array]:
    n = len(t) - k - 1
    sums = np.cumsum(c[:n] * column(t[k + 1 :] - t[:n], c), 0) / (k + 1)
    return np.concatenate([t[:1], t, t[-1:]]), np.concatenate([np.zeros_like(sums[:1]), sums])


def _padded(c: Array, tail: Array) -> Array:
    """FITPACK keeps as many coefficients as knots. Nothing reads the last ones."""
    return np.concatenate([c, tail[len(c) :]])


def _derived(level: Level, tck: Any, result: Any) -> tuple[Array, Array]:
    """The knots and coefficients of `result`, which is a derivative or antiderivative of `tck`."""
    t, c, degree = tck
    for k in range(degree, result[2], 1 if result[2] > degree else -1):
        t, c = level.call(_integrated if result[2] > degree else _differentiated, t, c, k)
    return t, level.call(_padded, c, result[1])


@replaces(BSpline.derivative, BSpline.antiderivative)
def derived(level: Level, fn: Function, self: Interpolant, nu: int = 1) -> Interpolant:
    result = fn(self, nu)
    t, c = _derived(level, self.tck, result.tck)
    store(result, t=t, c=c)
    return result


def _integral(t: Array, c: Array, k: int, a: Array, b: Array, mode: Any) -> Array:
    limits, start, end = np.array([a, b], np.float64), t[k], t[-k - 1]
    knots, sums = _integrated(t, c, k)
    if mode != "periodic":
        ends = _evaluated(knots, sums, k + 1, limits if mode else clamped(t, k, limits))
        return ends[1] - ends[0]
    turns = (limits - start) // (end - start)
    points = np.concatenate([wrapped(limits, start, end), np.array([start, end])])
    ends = _evaluated(knots, sums, k + 1, points)
    return ends[1] - ends[0] + (turns[1] - turns[0]) * (ends[3] - ends[2])


@composite(BSpline.integrate)
def integrate(self: Interpolant, a: Array, b: Array, extrapolate: Any = None) -> Array:
    mode = self.extrapolate if extrapolate is None else extrapolate
    return np.asarray(_integral(self.t, self.c, literal(self.k), a, b, mode))


@replaces(BSpline.__init__)
def construct(
    level: Level, fn: Function, self: Interpolant, t: Any, c: Any, *args: Any, **kwargs: Any
) -> None:
    fn(self, t, c, *args, **kwargs)
    c = level.call(np.ascontiguousarray, samples_first(level, c, self.axis))
    store(self, t=as_doubles(level, t), c=c)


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
    x, c = as_doubles(level, x), samples_first(level, y, axis)
    conditions = _conditions(level, bc_type, k, c.shape[1:])
    kind = "not-a-knot" if not conditions else "periodic" if bc_type == "periodic" else "given"
    knots = knots_for(level, spline.t, x, k, kind) if t is None else as_doubles(level, t)
    if k > 1 or t is not None:
        c = level.call(interpolated, knots, k, x, c, conditions)
    store(spline, t=knots, c=level.call(np.ascontiguousarray, c))
    return spline


def _fitted(t: Array, k: int, x: Array, y: Array, w: Array) -> Array:
    """The coefficients of least squares. B-splines keep the normal equations well conditioned."""
    which, weights = basis(t, k, x)
    weighted = column(w * w, weights) * weights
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
    x, t, w = (as_doubles(level, v) for v in (x, t, np.ones(len(x)) if w is None else w))
    store(spline, t=t, c=level.call(_fitted, t, k, x, samples_first(level, y, spline.axis), w))
    return spline


def _as_fitpack(x: Array, tck: Any, nu: int, ext: int) -> Array:
    t, c, k, x = np.asarray(tck[0]), np.asarray(tck[1]), tck[2], np.asarray(x, np.float64)
    if not 0 <= nu <= k:
        raise ValueError("the order of the derivative must lie between 0 and the degree")
    if not 0 <= ext <= 3:
        raise ValueError("ext must be 0, 1, 2 or 3")
    if ext == 2 and np.any(_is_outside(t, k, x)):
        raise ValueError("Found x value not in the domain")
    # FITPACK extrapolates derivatives even where it keeps the value constant.
    y = _evaluated(t, c, k, clamped(t, k, x) if ext == 3 and nu == 0 else x, nu)
    return blanked(y, _is_outside(t, k, x), 0.0) if ext == 1 else y


@composite(interpolate.splev)
def splev(x: Array, tck: Any, der: int = 0, ext: int = 0) -> Any:
    if isinstance(tck, BSpline):
        if ext != 0:
            raise ValueError(f"Extrapolation mode {ext} is not supported by BSpline.")
        return tck(x, der, True)
    t, c, k = tck
    if np.ndim(c[0]):
        return [_as_fitpack(x, (t, part, k), der, ext) for part in c]
    return _as_fitpack(x, tck, der, ext)


@composite(UnivariateSpline.__call__)
def evaluate_univariate(self: Interpolant, x: Array, nu: int = 0, ext: Any = None) -> Array:
    mode = self.ext if ext is None else _MODES.get(ext, -1) if isinstance(ext, str) else ext
    return _as_fitpack(x, self._eval_args, nu, mode)


@composite(UnivariateSpline.integral)
def integral(self: Interpolant, a: Array, b: Array) -> Array:
    return splint(a, b, self._eval_args)


@composite(interpolate.splint)
def splint(a: Array, b: Array, tck: Any) -> Array:
    t, c, k = tck.tck if isinstance(tck, BSpline) else tck
    if np.ndim(c) > 1:
        raise NotImplementedError("it is differentiated for one curve at a time")
    return float(_integral(np.asarray(t), np.asarray(c), literal(k), a, b, False))


def _moved_roots(roots: Array, tck: Any, slopes: Array) -> Array:
    """A Newton step of length zero. Each one makes the derivatives of one more order right."""
    miss = _as_fitpack(roots, tck, 0, 0)
    return roots - (miss - detach(miss)) / slopes


@replaces(UnivariateSpline.roots, interpolate.sproot)
def spline_roots(level: Level, fn: Function, /, tck: Any, *args: Any, **kwargs: Any) -> Array:
    roots = fn(tck, *args, **kwargs)
    t, c, k = tck.tck if isinstance(tck, BSpline) else getattr(tck, "_eval_args", tck)
    if np.ndim(c) > 1:
        raise NotImplementedError("it is differentiated for one curve at a time")
    slopes = _as_fitpack(roots, (t, c, k), 1, 0)
    if np.any(np.abs(slopes) * np.ptp(t) <= 1e-8 * np.abs(c).max()):
        raise NotImplementedError("a root lies where the slope is zero")
    for _ in range(level.depth):
        roots = level.call(_moved_roots, roots, (t, c, k), slopes)
    return roots


def _through_points(level: Level, tck: Any, x: Any, y: Any) -> tuple[Array, Array, int]:
    x, y, k = as_doubles(level, x), as_doubles(level, y), tck[2]
    t = knots_for(level, tck[0], x, k)
    return t, level.call(_padded, level.call(interpolated, t, k, x, y), tck[1]), k


@replaces(interpolate.splrep)
def splrep(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    given = signature_of(fn).bind(*args, **kwargs).arguments
    if given.get("s") or (given.get("s") is None and given.get("w") is not None):
        raise NotImplementedError(SMOOTHING)
    if given.get("t") is not None or any(map(given.get, ("task", "per", "full_output"))):
        raise NotImplementedError("`make_interp_spline` and `make_lsq_spline` cover these options")
    if varies(level, given.get("xb"), given.get("xe")):
        raise NotImplementedError("the ends of its interval vary")
    return _through_points(level, fn(*args, **kwargs), given["x"], given["y"])


def _chord_lengths(points: Array) -> Array:
    along = np.cumsum(np.linalg.norm(np.diff(points), axis=0))
    return np.append(0.0, along / along[-1])


@replaces(interpolate.splprep)
def splprep(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    given = signature_of(fn).bind(*args, **kwargs).arguments
    if given.get("s") is None or given["s"]:
        raise NotImplementedError(SMOOTHING)
    if given.get("t") is not None or any(map(given.get, ("task", "per", "full_output"))):
        raise NotImplementedError("`make_interp_spline` and `make_lsq_spline` cover these options")
    if varies(level, given.get("ub"), given.get("ue")):
        raise NotImplementedError("the ends of its interval vary")
    (t, _, k), _ = fn(*args, **kwargs)
    points, u = as_doubles(level, given["x"]), given.get("u")
    u = level.call(_chord_lengths, points) if u is None else as_doubles(level, u)
    t = knots_for(level, t, u, k)
    return [t, list(level.call(interpolated, t, k, u, points.T).T), k], u


def require_interpolation(level: Level, given: dict[str, Any]) -> None:
    if given.get("s", 0) != 0:
        raise NotImplementedError(SMOOTHING)
    if varies(level, given.get("bbox")):
        raise NotImplementedError("its `bbox` varies")


@replaces(UnivariateSpline.__init__, interpolate.InterpolatedUnivariateSpline.__init__)
def univariate(level: Level, fn: Function, self: Interpolant, /, *args: Any, **kwargs: Any) -> None:
    bound = signature_of(fn).bind(self, *args, **kwargs)
    bound.apply_defaults()
    require_interpolation(level, given := bound.arguments)
    fn(self, *args, **kwargs)
    _set_spline(level, self, *_through_points(level, self._eval_args, given["x"], given["y"])[:2])


def _set_spline(level: Level, self: Interpolant, t: Array, c: Array) -> None:
    state = level.call(without_derivative, self._data, "FITPACK's state", SMOOTHING)
    self._eval_args, self._data = (t, c, self._eval_args[2]), (*state[:8], t, c, *state[10:])


@replaces(UnivariateSpline.derivative, UnivariateSpline.antiderivative)
def derived_univariate(level: Level, fn: Function, self: Interpolant, n: int = 1) -> Interpolant:
    result = fn(self, n)
    _set_spline(level, result, *_derived(level, self._eval_args, result._eval_args))
    return result
