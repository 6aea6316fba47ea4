"""Notice where an integrand, or the right-hand side of an ODE, jumps at a place that varies.

The derivative of the integral then has a term that the derivative of the integrand lacks. Adaptive
solvers crowd their steps around a jump, so it is looked for among theirs.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.solvers.systems import Function, Vector

_SMALLEST = 1e-6
"""A jump that is smaller, relative to the function, is taken for noise."""
_SMOOTH_TRIES = 4
_NUDGE = 1e-6


def nudged(values: Vector, sign: float) -> Vector:
    """The values, each moved a little, in no particular direction."""
    wiggle = np.random.default_rng(0).uniform(-1, 1, len(values))
    return values + sign * _NUDGE * (wiggle + np.sign(wiggle)) * np.where(values, values, 1e-3)


def moving_jump(f: Function, places: Vector, values: Any) -> float | None:
    """A place where `f(place, 0)` jumps and `f(place, 1)` or `f(place, -1)` does not.

    The second argument nudges whatever varies. `values` has a row for each of the sorted `places`.
    """
    if len(places) < 2 or not values.size:
        return None
    scale = np.max(np.abs(values), axis=0, initial=1e-300, where=np.isfinite(values))
    widths = np.diff(places)[:, None]
    slopes = np.diff(values, axis=0) / widths
    padded = np.concatenate(
        [slopes[1:2], slopes, slopes[-2:-1]] if len(slopes) > 1 else [slopes] * 3
    )
    trends = np.where(np.abs(padded[:-2]) < np.abs(padded[2:]), padded[:-2], padded[2:])
    surprises = np.nan_to_num(np.max(np.abs(slopes - trends) * widths / scale, axis=1), posinf=0)
    tries = _SMOOTH_TRIES
    for k in np.argsort(-surprises):
        if surprises[k] < _SMALLEST or not tries:
            break

        def rest(place: float, sign: float, k: Any = k) -> Vector:
            return (f(place, sign) - trends[k] * (place - places[k])) / scale

        jump = _located(rest, places[k], places[k + 1], surprises[k])
        tries -= jump is None
        if jump is not None:
            sizes = [_size(rest(jump[1], sign) - rest(jump[0], sign)) for sign in (0, 1, -1)]
            if min(sizes) < sizes[0] / 2:
                return jump[0]
    return None


def _size(difference: Vector) -> float:
    return float(np.max(np.abs(difference)))


def _located(f: Function, low: float, high: float, surprise: float) -> tuple[float, float] | None:
    """Two adjacent places between which `f` jumps, or None if it turns out to be continuous."""
    below, above = f(low, 0), f(high, 0)
    for _ in range(70):
        middle = low + (high - low) / 2
        if not low < middle < high:
            break
        value = f(middle, 0)
        if _size(value - below) > _size(above - value):
            high, above = middle, value
        else:
            low, below = middle, value
        if not _size(above - below) > max(surprise / 16, _SMALLEST):
            return None
    return low, high
