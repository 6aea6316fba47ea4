"""What a vectorised loop calls. Where it might differ from the loop, it gives up."""

from __future__ import annotations

import cmath
from typing import Any

import numpy as np


class NeedsTheLoop(Exception):
    """Code with the user's own loop takes over, and gives its result or its error."""


def inner_counters(passes: int, start: Any, stop: Any, step: int, most: int) -> tuple[Any, Any]:
    """For each pass of an inner loop: the pass of the outer one that it is in, and its counter.

    More than `most` of them would take too much memory.
    """
    if type(start) is type(stop) is int:
        require(passes * len(range(start, stop, step)) <= most)
        counter = np.arange(start, stop, step, dtype=np.int64)
        return np.arange(passes).repeat(len(counter)), counter[None].repeat(passes, 0).ravel()
    first = np.full(passes, start, np.int64)
    lengths = np.maximum((np.asarray(stop, np.int64) - first + (step - 1)) // step, 0)
    require((total := lengths.sum()) <= most)
    owners = np.repeat(np.arange(passes), lengths)
    return owners, (first - step * (lengths.cumsum() - lengths))[owners] + step * np.arange(total)


def require(holds: Any) -> None:
    if not (holds.all() if type(holds) is np.ndarray else holds):
        raise NeedsTheLoop


def require_finite(values: Any) -> None:
    """Python's floats raise where NumPy's give infinity or NaN."""
    require(cmath.isfinite(np.vdot(values, values)))


def require_small(*factors: Any) -> None:
    """Python's ints do not wrap round."""
    require(all(np.abs(factor).max(initial=0) < 2**31 for factor in factors))


def require_exact(*numbers: Any) -> None:
    """A float that stands for an int has all its digits."""
    for size in map(np.abs, numbers):
        require((size < 2**53) | ~(size < np.inf))
