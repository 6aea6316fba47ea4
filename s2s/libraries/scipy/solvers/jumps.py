"""Notice where an integrand, or the right-hand side of an ODE, jumps at a place that varies.

The derivative of the integral then has a term that the derivative of the integrand lacks. Adaptive
solvers crowd their steps around a jump, so it is looked for between theirs.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers.vectors import Vector

_NUDGE = 1e-6
_FOURTH_DIFFERENCE = np.array([1.0, -4.0, 6.0, -4.0, 1.0])


def nudged(values: Vector, sign: float) -> Vector:
    """The values, each moved a little, in no particular direction."""
    wiggle = np.sin(1e3 * np.arange(1, len(values) + 1))
    return values + sign * _NUDGE * (wiggle + np.sign(wiggle)) * np.where(values, values, 1e-3)


def moving_jump(f: Function, points: Any, floors: Any = 1e-300, smallest: float = 1e-6) -> Any:
    """A point at which `f(point, 0)` jumps and `f(point, 1)` or `f(point, -1)` does not, or None.

    The search follows straight lines between the `points`. The second argument nudges whatever
    varies. A jump below `smallest`, relative to the size of `f` plus `floors`, is taken for noise.
    """
    if len(points) < 2:
        return None
    with np.errstate(all="ignore"):
        corners = np.array([f(point, 0) for point in points])
        scale = np.max(np.abs(corners), axis=0, initial=0.0, where=np.isfinite(corners)) + floors

        def size(difference: Vector) -> float:
            return float(np.fmax.reduce(np.abs(difference) / scale, initial=0.0))

        for k in range(len(points) - 1):
            line = _Line(f, points[k], points[k + 1], corners[k : k + 2])
            if (jump := _located(line, size, smallest)) is not None:
                below, above = map(line.point, jump)
                sizes = [size(f(above, sign) - f(below, sign)) for sign in (0, 1, -1)]
                if sizes[0] > smallest / 4 and min(sizes) < sizes[0] / 2:
                    return below
    return None


class _Line:
    """A function between two points, in a variable that goes from 0 to 1."""

    def __init__(self, f: Function, start: Any, end: Any, ends: Any) -> None:
        self.f, self.start, self.step = f, start, end - start
        self.values = {0.0: ends[0], 1.0: ends[1]}

    def point(self, x: float) -> Any:
        return self.start + x * self.step

    def roughness(self, low: float, high: float) -> Vector:
        """At least the size of a jump in between, and next to nothing where `f` is smooth."""
        places = [low + (high - low) * k / 4 for k in range(5)]
        for x in places:
            if x not in self.values:
                self.values[x] = self.f(self.point(x), 0)
        return _FOURTH_DIFFERENCE @ [self.values[x] for x in places]


def _located(line: _Line, size: Function, smallest: float) -> tuple[float, float] | None:
    """Two places that rounding barely tells apart, and between which the function jumps."""
    low, high = 0.0, 1.0
    roughness = size(line.roughness(low, high))
    while roughness > smallest:
        if high - low < 1e-13:
            return low, high
        middle = (low + high) / 2
        halves = (low, middle), (middle, high)
        roughness, (low, high) = max((size(line.roughness(*half)), half) for half in halves)
    return None
