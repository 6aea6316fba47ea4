"""Where along a solution the inputs act, and how strongly.

A solver resolves only what it feels. A pulse whose amplitude is zero leaves no trace in its steps,
so the equations for the derivatives would step over it too. They stop at its edges instead.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers.vectors import Vector

SAMPLES = 64
_MOST_SAMPLES = 1000
_REFINEMENTS = 12
_FAINT = 1e-8
"""An effect below this, over the whole span, may be rounding error."""
_NOTABLE = 0.3
"""A change by this share of a slope's range must not lie inside a step."""


class Survey(NamedTuple):
    stops: list[float]
    peaks: Vector
    """The largest size of each slope."""


def survey(
    slopes_at: Function, span: Vector, mesh: Vector, jumps: list[float], units: Vector
) -> Survey:
    """Sample `slopes_at(t)` over a span that a solver has crossed by this mesh.

    It gives a slope for each input, and `units` gives their sizes.
    """
    mesh, known = np.sort(mesh), np.sort(jumps)
    grid = np.linspace(min(span), max(span), SAMPLES)
    is_long = np.diff(mesh) > grid[1] - grid[0]
    times = np.union1d(grid, np.clip([*mesh[:-1][is_long], *mesh[1:][is_long]], *grid[[0, -1]]))

    def table(times: Vector) -> Any:
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.array(list(map(slopes_at, times))), posinf=0, neginf=0)

    def is_inside_a_step(times: Vector) -> Any:
        passed = np.searchsorted(mesh, times[1:]) - np.searchsorted(mesh, times[:-1], "right")
        return (passed <= 0) & (np.diff(np.searchsorted(known, times)) == 0)

    values, width = table(times), np.ptp(span)
    # An input that cancels, as a pendulum's mass does, has rounding errors for a slope.
    peaks, highest = np.max(np.abs(values), axis=0), np.argmax(np.abs(values), axis=0)
    is_faint = (peaks > 0) & (peaks * units * width < _FAINT)
    is_real = np.ones(len(peaks), bool)
    for k in np.unique(highest[is_faint]):
        nearby = table(
            times[k] + np.copysign(1e-9 * width, np.mean(span) - times[k]) * np.arange(8)
        )
        is_real &= ~(is_faint & (highest == k) & (np.ptp(nearby, axis=0) > 0.1 * peaks))
    values *= is_real
    for _ in range(_REFINEMENTS):  # the far tail of a pulse leads to its peak
        is_steep = np.any(np.abs(np.diff(values, axis=0)) > _notable(values), axis=1)
        middles = ((times[:-1] + times[1:]) / 2)[is_steep & is_inside_a_step(times)]
        if not 0 < len(middles) <= _MOST_SAMPLES - len(times):
            break
        times, order = np.unique(np.append(times, middles), return_index=True)
        values = np.concatenate([values, table(middles) * is_real])[order]
    is_broken, notable = ~is_inside_a_step(times), _notable(values)
    is_edge = np.isin(times, mesh) | np.append(is_broken, True) | np.append(True, is_broken)
    steps = itertools.pairwise(np.flatnonzero(is_edge).tolist())
    corners = [k for low, high in steps for k in _corners(times, values, notable, low, high)]
    return Survey(times[corners].tolist(), np.max(np.abs(values), axis=0))


def _notable(values: Any) -> Vector:
    return _NOTABLE * np.ptp(values, axis=0) + 1e-9 * np.max(np.abs(values), axis=0)


def _corners(times: Vector, values: Any, notable: Vector, low: int, high: int) -> Iterator[int]:
    """The samples at which to bend a line so that it follows all the slopes (Douglas-Peucker)."""
    if high - low > 1:
        shares = (times[low:high, None] - times[low]) / (times[high] - times[low])
        misses = np.abs(values[low:high] - values[low] - shares * (values[high] - values[low]))
        worst = np.max(misses / np.where(notable, notable, 1.0), axis=1)
        if worst.max() > 1:
            yield (corner := low + int(np.argmax(worst)))
            yield from _corners(times, values, notable, low, corner)
            yield from _corners(times, values, notable, corner, high)
