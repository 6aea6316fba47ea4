"""FITPACK's interface to B-splines: `splev` and its relatives, and `UnivariateSpline`."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import interpolate

from s2s.extend.audit import accounted_for
from s2s.extend.implicit import without_derivative
from s2s.extend.tracking import Level, replaces, signature_of, varies
from s2s.ir.primitive import Function
from s2s.libraries.scipy.interpolate.bsplines import (
    BSpline,
    clamped,
    derived_spline,
    interpolated,
    knots_for,
    lies_outside,
    spline_at,
    spline_integral,
    with_tail,
)
from s2s.libraries.scipy.interpolate.tables import Interpolant, as_reals, blanked
from s2s.libraries.scipy.private import fit_state, set_spline, spline_parts
from s2s.rules.queries import literal
from s2s.rules.registry import Array, composite
from s2s.runtime.helpers import detach

UnivariateSpline = interpolate.UnivariateSpline
SMOOTHING = "a smoothing spline chooses its own knots. Fix them, as `make_lsq_spline` does."
_MODES = {"extrapolate": 0, "zeros": 1, "raise": 2, "const": 3}


def _as_fitpack(x: Array, tck: Any, nu: int, ext: int) -> Array:
    t, c, k, x = np.asarray(tck[0]), np.asarray(tck[1]), tck[2], np.asarray(x, np.float64)
    if not 0 <= nu <= k:
        raise ValueError("the order of the derivative must lie between 0 and the degree")
    if not 0 <= ext <= 3:
        raise ValueError("ext must be 0, 1, 2 or 3")
    if ext == 2 and np.any(lies_outside(t, k, x)):
        raise ValueError("Found x value not in the domain")
    # FITPACK extrapolates derivatives even where it keeps the value constant.
    y = spline_at(t, c, k, clamped(t, k, x) if ext == 3 and nu == 0 else x, nu)
    return blanked(y, lies_outside(t, k, x), 0.0) if ext == 1 else y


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
    return _as_fitpack(x, spline_parts(self), nu, mode)


@composite(UnivariateSpline.integral)
def integral(self: Interpolant, a: Array, b: Array) -> Array:
    return splint(a, b, spline_parts(self))


@composite(interpolate.splint)
def splint(a: Array, b: Array, tck: Any) -> Array:
    t, c, k = tck.tck if isinstance(tck, BSpline) else tck
    if np.ndim(c) > 1:
        raise NotImplementedError("it is differentiated for one curve at a time")
    return float(spline_integral(np.asarray(t), np.asarray(c), literal(k), a, b, False))


def _moved_roots(roots: Array, tck: Any, slopes: Array) -> Array:
    """A Newton step of length zero. Each one makes the derivatives of one more order right."""
    miss = _as_fitpack(roots, tck, 0, 0)
    return roots - (miss - detach(miss)) / slopes


@replaces(UnivariateSpline.roots, interpolate.sproot)
def spline_roots(level: Level, fn: Function, /, tck: Any, *args: Any, **kwargs: Any) -> Array:
    roots = fn(tck, *args, **kwargs)
    tck = spline_parts(tck) if isinstance(tck, UnivariateSpline) else tck
    t, c, k = tck.tck if isinstance(tck, BSpline) else tck
    if np.ndim(c) > 1:
        raise NotImplementedError("it is differentiated for one curve at a time")
    if np.iscomplexobj(c):
        raise NotImplementedError("its coefficients must be real")
    slopes = _as_fitpack(roots, (t, c, k), 1, 0)
    if np.any(np.abs(slopes) * np.ptp(t) <= 1e-8 * np.abs(c).max()):
        raise NotImplementedError("a root lies where the slope is zero")
    for _ in range(level.depth):
        roots = level.call(_moved_roots, roots, (t, c, k), slopes)
    return roots


def _through_points(level: Level, tck: Any, x: Any, y: Any) -> tuple[Array, Array, int]:
    x, y, k = as_reals(level, x), as_reals(level, y), tck[2]
    t = knots_for(level, tck[0], x, k)
    return accounted_for(
        (t, level.call(with_tail, level.call(interpolated, t, k, x, y), tck[1]), k)
    )


def _require_plain_fit(level: Level, given: dict[str, Any], ends: tuple[str, str]) -> None:
    if given.get("t") is not None or any(map(given.get, ("task", "per", "full_output"))):
        raise NotImplementedError("`make_interp_spline` and `make_lsq_spline` cover these options")
    if varies(level, *map(given.get, ends)):
        raise NotImplementedError("the ends of its interval vary")


@replaces(interpolate.splrep)
def splrep(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    given = signature_of(fn).bind(*args, **kwargs).arguments
    if given.get("s") or (given.get("s") is None and given.get("w") is not None):
        raise NotImplementedError(SMOOTHING)
    _require_plain_fit(level, given, ("xb", "xe"))
    return _through_points(level, fn(*args, **kwargs), given["x"], given["y"])


def _chord_lengths(points: Array) -> Array:
    along = np.cumsum(np.linalg.norm(np.diff(points), axis=0))
    return np.append(0.0, along / along[-1])


@replaces(interpolate.splprep)
def splprep(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    given = signature_of(fn).bind(*args, **kwargs).arguments
    if given.get("s") is None or given["s"]:
        raise NotImplementedError(SMOOTHING)
    _require_plain_fit(level, given, ("ub", "ue"))
    (t, _, k), _ = fn(*args, **kwargs)
    points, u = as_reals(level, given["x"]), given.get("u")
    u = level.call(_chord_lengths, points) if u is None else as_reals(level, u)
    t = knots_for(level, t, u, k)
    return accounted_for(([t, list(level.call(interpolated, t, k, u, points.T).T), k], u))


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
    _adopt(level, self, *_through_points(level, spline_parts(self), given["x"], given["y"])[:2])


def _adopt(level: Level, self: Interpolant, t: Array, c: Array) -> None:
    state = level.call(without_derivative, fit_state(self), "FITPACK's state", SMOOTHING)
    accounted_for((t, c, state))
    set_spline(self, t, c, state)


@replaces(UnivariateSpline.derivative, UnivariateSpline.antiderivative)
def derived_univariate(level: Level, fn: Function, self: Interpolant, n: int = 1) -> Interpolant:
    result = fn(self, n)
    _adopt(level, result, *derived_spline(level, spline_parts(self), spline_parts(result)))
    return result
