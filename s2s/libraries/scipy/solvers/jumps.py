"""Notice a jump that moves, from the values of a callback whose decisions are not all known.

Nothing tells how it moves, so it can only be refused. Adaptive solvers crowd their steps around a
jump, so it is looked for between theirs.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers.vectors import Vector

_NUDGE = 1e-6
_SMALLEST = 1e-6
"""A jump below this share of the size of a function is taken for noise."""
_FOURTH_DIFFERENCE = np.array([1.0, -4.0, 6.0, -4.0, 1.0])


def nudged(values: Vector, sign: float) -> Vector:
    """The values, each moved a little, in no particular direction."""
    wiggle = np.sin(1e3 * np.arange(1, len(values) + 1))
    return values + sign * _NUDGE * (wiggle + np.sign(wiggle)) * np.where(values, values, 1e-3)


def moving_jump(f: Function, points: Any, is_known: Function, floors: Any, noise: float) -> Any:
    """A point at which `f(point, 0)` jumps and `f(point, 1)` or `f(point, -1)` does not, or None.

    The search follows straight lines between the `points`. The second argument nudges whatever
    varies. `is_known(below, above)` excuses a jump. The size of `f` on a line is at least `floors`,
    and at least the share `noise` of its largest size.
    """
    if len(points) < 2:
        return None
    with np.errstate(all="ignore"):
        corners = np.array([f(point, 0) for point in points])
        sizes = np.nan_to_num(np.abs(corners), posinf=0)
        scales = np.maximum(np.maximum(sizes[:-1], sizes[1:]), noise * sizes.max(axis=0)) + floors
        for k, scale in enumerate(scales):
            size = functools.partial(_size, scale)
            line = _Line(f, points[k], points[k + 1], corners[k : k + 2])
            if (jump := _located(line, size)) is None:
                continue
            below, above = map(line.point, jump)
            found = [size(f(above, sign) - f(below, sign)) for sign in (0, 1, -1)]
            moves = found[0] > _SMALLEST / 4 and min(found) < found[0] / 2
            if moves and not is_known(line.point(jump[0] - 1e-3), line.point(jump[1] + 1e-3)):
                return below
    return None


def _size(scale: Vector, difference: Vector) -> float:
    return float(np.fmax.reduce(np.abs(difference) / scale, initial=0.0))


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


def _located(line: _Line, size: Function) -> tuple[float, float] | None:
    """Two places that rounding barely tells apart, and between which the function jumps."""
    low, high = 0.0, 1.0
    roughness = size(line.roughness(low, high))
    while roughness > _SMALLEST:
        if high - low < 1e-13:
            return low, high
        middle = (low + high) / 2
        halves = (low, middle), (middle, high)
        roughness, (low, high) = max((size(line.roughness(*half)), half) for half in halves)
    return None
