"""Judge a derivative at a tie by those at nearby points, which are on no tie.

Neighbours only judge. No number from them is ever handed out.
"""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from s2s.ir.ties import Site

DIRECTIONS = 3
"""Two opposite neighbours can agree at a real kink, as those of a median do."""
_FAR = 4
"""The outer neighbours are this many steps away."""


class Sample(NamedTuple):
    """One run of the function, with all its outputs and all its inputs in flat arrays."""

    value: Any
    slope: Any
    """The gradient of a fixed weighted sum of the outputs."""
    total: float
    """That sum."""
    offset: Any
    inner: Any
    """The outputs of the functions whose derivatives the function takes."""
    counts: Counter[Site]
    eps: float

    def from_inside(self) -> Sample:
        """The run as the innermost functions see it: all that comes after them is a derivative."""
        return self._replace(value=self.inner, slope=np.concatenate([self.value, self.slope]))

    def is_like(self, other: Sample) -> bool:
        """Whether it has the same outputs, and is defined wherever `other` is."""
        if self.value.shape != other.value.shape or self.slope.shape != other.slope.shape:
            return False
        return bool(np.all(np.isfinite(self.value) | ~np.isfinite(other.value)))


class Finding(enum.Enum):
    RIGHT = "the neighbours tend to this derivative, as far as they can tell"
    KINK = "the function has a kink or a jump here"
    LOST = "the neighbours all tend to another derivative"


def may_be_nearest(steps: float) -> bool:
    """Whether a neighbour's ties may be compared with the point's. Others only give numbers."""
    return 1 <= abs(steps) != _FAR


def _largest(sizes: Any) -> float:
    return float(np.max(sizes, where=np.isfinite(sizes), initial=0.0))


class Neighbours:
    def __init__(
        self, here: Sample, sample_at: Callable[[int, float], Sample | None], step: float = 1.0
    ) -> None:
        """`sample_at(direction, steps)` gives None where the function raises."""
        self.here, self._sample_at, self.step = here, sample_at, step
        self._samples: dict[tuple[int, float], Sample | None] = {}

    def scaled(self, factor: float) -> Neighbours:
        """Nearer or farther ones."""
        return Neighbours(self.here, self._sample_at, self.step * factor)

    def around(self, here: Sample, view: Callable[[Sample], Sample]) -> Neighbours:
        """The same neighbours, of another run at the point, and each seen through `view`."""

        def sample_at(direction: int, steps: float) -> Sample | None:
            found = self.at(direction, steps / self.step)
            return found and view(found)

        return Neighbours(view(here), sample_at, self.step)

    def at(self, direction: int, steps: float) -> Sample | None:
        if (direction, steps) not in self._samples:
            found = self._sample_at(direction, steps * self.step)
            self._samples[direction, steps] = found if found and found.is_like(self.here) else None
        return self._samples[direction, steps]

    def nearest(self) -> tuple[int, float, Sample] | None:
        """The first neighbour at which the function is defined, and how to get there."""
        for direction in range(DIRECTIONS):
            for steps in (1.0, -1.0):
                if (found := self.at(direction, steps)) is not None:
                    return direction, steps * self.step, found
        return None

    def _rounding(self, slope: Any) -> float:
        return float(self.here.eps**0.75 * _largest(np.abs(slope)))

    def plainly_confirm(self, sample: Sample) -> bool:
        """Whether it lies midway between two neighbours, as a right one nearly always does."""
        ahead, behind = self.at(0, 1.0), self.at(0, -1.0)
        if ahead is None or behind is None:
            return False
        middle, spread = (ahead.slope + behind.slope) / 2, np.abs(ahead.slope - behind.slope)
        allowed = self.here.eps**0.4 * (np.abs(middle) + spread)
        allowed += self.here.eps * self._rounding(middle)
        is_midway = (np.abs(sample.slope - middle) <= allowed) | ~np.isfinite(middle)
        return bool(np.all(is_midway)) and self._explains(ahead) and self._explains(behind)

    def _explains(self, near: Sample) -> bool:
        """Whether the slopes account for the change in value. They do not across a jump."""
        here = self.here
        if near.offset.shape != near.slope.shape or here.inner.size:
            return True
        changes = (near.slope + here.slope) * np.conj(near.offset) / 2
        missed = abs(near.total - here.total - np.sum(np.real(changes)))
        return not missed > np.sum(np.abs(changes)) + self._rounding(here.value)

    def error_of(self, sample: Sample) -> float:
        """Its distance from the middle of two neighbours."""
        found = [near.slope for steps in (1.0, -1.0) if (near := self.at(0, steps))]
        middle = np.mean(found, axis=0) if found else sample.slope
        gaps = np.where(np.isfinite(middle), np.abs(sample.slope - middle), 0.0)
        return float(np.max(np.nan_to_num(gaps, nan=np.inf), initial=0.0))

    def has_value_of(self, sample: Sample) -> bool:
        """Whether its value is the real one, give or take much less than a step would change."""
        nearest, here = self.nearest(), self.here
        if nearest is None or not sample.is_like(here):
            return False
        allowed = np.abs(nearest[2].value - here.value) / 4 + self._rounding(here.value)
        return not np.any(np.abs(sample.value - here.value) > allowed)

    def _rays(self, direction: int) -> list[tuple[Sample, Sample]]:
        """The inner and outer neighbours on each side of the point."""
        pairs = [
            (self.at(direction, side), self.at(direction, side * _FAR)) for side in (1.0, -1.0)
        ]
        rays = [(inner, outer) for inner, outer in pairs if inner and outer]
        # A root of Python's floats turns complex past the edge of its domain, where NumPy's is NaN.
        return [ray for ray in rays if ray[0].value.dtype == self.here.value.dtype] or rays

    def judge(self, sample: Sample, despite_kinks: bool = False) -> Finding:
        """Extend each ray of neighbours to the point, and compare their limits with `sample`.

        At a kink some entries may agree by chance, so a loss counts there only on request.
        """
        rays: list[tuple[Sample, Sample]] = []
        finding, drift = Finding.RIGHT, 0.0
        for direction in range(DIRECTIONS):
            if not (new := self._rays(direction)):
                continue
            rays += new
            if any(self._jumps(inner.value, outer.value) for inner, outer in new):
                return Finding.KINK
            changes = [outer.slope - inner.slope for inner, outer in rays]
            limits = [ray[0].slope - c / (_FAR - 1) for ray, c in zip(rays, changes, strict=True)]
            limit = np.mean(limits, axis=0)
            rounding = self._rounding(limit)
            # Opposite sides cancel at first order, so their mean bounds the error of `limit`.
            drift = np.maximum(drift, np.abs(np.mean(changes[-len(new) :], axis=0)))
            margin = 16 if len(new) > 1 else 100  # from one side, a logarithm looks like a limit
            gap = np.where(np.isfinite(sample.slope), np.abs(sample.slope - limit), np.inf)
            # An infinite slope is right where the neighbours' slopes grow without levelling off.
            grows = np.any([np.abs(a.slope) > 1.02 * np.abs(b.slope) for a, b in rays], axis=0)
            gap[np.isinf(sample.slope) & grows] = 0.0
            is_lost = np.isfinite(limit) & (gap > margin * drift + rounding)
            spread = np.max(np.abs(limits - limit), axis=0)
            is_kinked = spread > np.max(np.abs(changes), axis=0) + rounding
            has_kink = np.any(is_kinked & (spread >= _largest(gap[is_lost]) / 10))
            # A convention is the middle or one side. A slope that is neither has lost a term.
            to_a_side = np.min(np.abs(limits - sample.slope), axis=0)
            is_astray = to_a_side > 4 * np.max(np.abs(changes), axis=0) + rounding
            is_lost &= (gap > 2 * spread) | (is_astray & despite_kinks)
            if (has_kink and not despite_kinks) or not np.any(is_lost):
                return Finding.KINK if has_kink else Finding.RIGHT
            finding = Finding.LOST
        return finding

    def growth(self) -> Any:
        """How much each entry of the slope grows towards the point, if it does on all sides."""
        if not (rays := self._rays(0)):
            return np.zeros(self.here.slope.shape)
        changes = np.real([inner.slope - outer.slope for inner, outer in rays])
        is_growing = np.all(changes * np.real([inner.slope for inner, _ in rays]) > 0, axis=0)
        is_growing &= np.all(changes * changes[0] > 0, axis=0)
        growth = np.min(np.abs(changes), axis=0)
        return np.where(is_growing & (growth > self._rounding(rays[0][0].slope)), growth, 0.0)

    def jump(self) -> bool:
        return any(self._jumps(inner.value, outer.value) for inner, outer in self._rays(0))

    def _jumps(self, inner: Any, outer: Any) -> bool:
        change, value = outer - inner, self.here.value
        allowed = np.abs(change) + _largest(np.abs(change)) / 100 + self._rounding(value)
        is_missed = np.abs(inner - change / (_FAR - 1) - value) > allowed
        return bool(np.any(is_missed | (np.isfinite(inner) & ~np.isfinite(value))))

    def outrun_slope(self) -> bool:
        """Whether the value moves steadily, and by more than the derivative accounts for."""
        rays, rates, sizes = self._rays(0), [], []
        for inner, outer in rays:  # the point itself is left out, as it may be on a kink too
            way = outer.offset - inner.offset
            if way.shape != inner.slope.shape:
                return False
            expected = np.real(np.vdot(inner.slope + outer.slope, way)) / 2
            rates.append(outer.total - inner.total - expected)
            sizes.append(abs(expected))
        if len(rays) < 2 or not abs(rates[0] + rates[1]) < abs(rates[0]) / 4:
            return False
        return bool(abs(rates[0]) > max(sizes) / 1000 + self._rounding(self.here.value))

    def unexplained_share(self, direction: int = 0) -> float:
        """The same by a finer rule, as a share of the slope. It is 0 unless that is steady."""
        rays = self._rays(direction)
        if len(rays) < 2 or (way := rays[0][0].offset).shape != self.here.slope.shape:
            return 0.0
        samples, steps = [*rays[1][::-1], *rays[0]], np.array([-_FAR, -1, 1, _FAR])
        slopes = np.array([np.real(np.vdot(near.slope, way)) for near in samples])
        if not np.all(np.isfinite(slopes)):
            return 0.0
        expected = np.polyval(np.polyint(np.polyfit(steps, slopes, 3)), steps)
        rates = np.diff([near.total for near in samples] - expected) / np.diff(steps)
        rate, noise = abs(np.mean(rates)), 100 * self.here.eps * _largest(np.abs(self.here.value))
        is_steady = np.ptp(rates) < rate and abs(np.diff(rates, 2)[0]) < rate / 30 and rate > noise
        return float(rate / max(rate, np.max(np.abs(slopes)))) if is_steady else 0.0
