"""`scipy.signal`: the sizes of peaks. Compiled code picks the samples that define them."""

from __future__ import annotations

import numpy as np

from s2s.extend.implicit import constant_call
from s2s.extend.tracking import run_time_composite
from s2s.libraries.scipy import private
from s2s.rules.registry import Array

_PROMINENCES, _WIDTHS = private.PEAK_PROMINENCES.find(), private.PEAK_WIDTHS.find()


@run_time_composite(_PROMINENCES)
def prominences(x: Array, peaks: Array, wlen: int) -> tuple[Array, Array, Array]:
    _, left, right = constant_call(_PROMINENCES, x, peaks, wlen)
    return x[peaks] - np.maximum(x[left], x[right]), left, right


def _crossing(x: Array, heights: Array, sample: Array, inward: int) -> Array:
    """Where the signal rises to `heights` from a `sample`, if that lies below and is not NaN."""
    outer = np.nan_to_num(sample).astype(np.intp)
    is_below = x[outer] < heights
    rise = np.where(is_below, x[outer + inward * is_below] - x[outer], 1.0)
    return sample + inward * np.where(is_below, (heights - x[outer]) / rise, 0.0)


@run_time_composite(_WIDTHS)
def widths(
    x: Array, peaks: Array, rel_height: float, prominences: Array, *bases: Array
) -> tuple[Array, Array, Array, Array]:
    *_, left, right = constant_call(_WIDTHS, x, peaks, rel_height, prominences, *bases)
    heights = x[peaks] - prominences * rel_height
    left = _crossing(x, heights, np.floor(left), 1)
    right = _crossing(x, heights, np.ceil(right), -1)
    return right - left, heights, left, right
