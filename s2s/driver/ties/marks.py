"""Tell the points at which a verdict on a tie holds again.

Ties that hold by the form of the code recur at any point. Round numbers make others, so a verdict
is kept only for the same ones.
"""

from __future__ import annotations

import types
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from s2s.driver.runner import nested
from s2s.dynamic.shadows import LABELS, SCALARS
from s2s.dynamic.snapshots import settings_behind

_WITHOUT_ENTRIES = LABELS | {str, types.FunctionType}
_DOUBLES = (float, np.float64)
_FEW = 12
_LARGEST_SETTING = 64
"""Larger arguments that are not differentiated are data."""


def marks_of(differentiated: Iterable[Any], others: Iterable[Any], roots: Any) -> Hashable:
    """A mark of the entries of the arguments that are round or repeated, or None if none is."""
    moving = _entries(differentiated)
    settings = [x for x in _entries(others) if len(x) <= _LARGEST_SETTING]
    mark, first = _marked([*moving, *settings])
    if first < sum(map(len, moving)):  # `k * x == 0` holds near 0 only while `k` is 0
        return mark, _marked(settings_behind(roots))[0]
    return mark


def _entries(values: Iterable[Any]) -> list[Any]:
    """A vector, or a tuple of one number, for each leaf."""
    found: list[Any] = []
    for value in values:
        if (cls := type(value)) in SCALARS:
            found.append((value,))
        elif cls is np.ndarray:
            found += [value.ravel()] if value.dtype.kind in "fc" else []
        elif cls not in _WITHOUT_ENTRIES:
            found += map(np.ravel, nested(value).leaves)
    return found


def _marked(vectors: list[Any]) -> tuple[Hashable, float]:
    """The mark, and the place of the first entry that it shows."""
    if len(vectors) <= _FEW and sum(map(len, vectors)) <= _FEW and not _shows_any(vectors):
        return None, np.inf
    values = np.concatenate([(np.nan,), *vectors]).real  # NaN is never shown
    with np.errstate(all="ignore"):
        is_round = np.rint(values * 1e4) / 1e4 == values
    is_shown = is_round.copy()
    is_shown[1:] |= values[1:] == values[:-1]  # whatever their value, as on a line of symmetry
    if not (first := int(is_shown.argmax())):
        return None, np.inf
    return hash((is_shown.tobytes(), is_round.tobytes(), values[is_round].tobytes())), first - 1


def _shows_any(vectors: list[Any]) -> bool:
    """A quick test before `_marked`, for a few numbers. It may err by saying yes."""
    last = None
    for vector in vectors:
        for value in vector.tolist() if type(vector) is np.ndarray else vector:
            if type(value) not in _DOUBLES or value == last or not abs(value) < 1e9:
                return True
            if round((last := float(value)) * 1e4) / 1e4 == last:
                return True
    return False
