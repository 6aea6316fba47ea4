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
_FEW = 16
_LARGEST_SETTING = 64
"""Larger arguments that are not differentiated are data."""


def marks_of(differentiated: Iterable[Any], others: Iterable[Any], roots: Any) -> Hashable:
    """A mark of the entries of the arguments that are round or repeated, or None if none is."""
    moving = _entries(differentiated)
    vectors = moving + [x for x in _entries(others) if len(x) <= _LARGEST_SETTING]
    mark, first = _marked(vectors)
    if first < sum(map(len, moving)):  # `k * x == 0` holds near 0 only while `k` is 0
        seen = set(map(id, vectors))
        if rest := [x for x in roots if id(x) not in seen]:
            return mark, _marked(settings_behind(rest))[0]
    return mark


def _entries(values: Iterable[Any]) -> list[Any]:
    """A vector, or a tuple of one number, for each leaf."""
    found: list[Any] = []
    for value in values:
        if (cls := type(value)) in SCALARS:
            found.append((value,))
        elif cls is np.ndarray:
            if value.dtype.kind in "fc":
                found.append(value if value.ndim == 1 else value.ravel())
        elif cls not in _WITHOUT_ENTRIES:
            found += map(np.ravel, nested(value).leaves)
    return found


def _marked(vectors: list[Any]) -> tuple[Hashable, float]:
    """The mark, and the place of the first entry that it shows."""
    if len(vectors) <= _FEW and sum(map(len, vectors)) <= _FEW:
        return _marked_one_by_one(vectors)
    values = np.concatenate([(np.nan,), *vectors]).real  # NaN is never shown
    with np.errstate(all="ignore"):
        nearest = values * 1e4
        is_round = np.divide(np.rint(nearest, nearest), 1e4, nearest) == values
    is_shown = is_round.copy()
    is_shown[1:] |= values[1:] == values[:-1]  # whatever their value, as on a line of symmetry
    if not (first := int(is_shown.argmax())):
        return None, np.inf
    flags = np.packbits([is_shown, is_round]).tobytes()
    return hash((flags, values[is_round].tobytes())), first - 1


def _marked_one_by_one(vectors: list[Any]) -> tuple[Hashable, float]:
    """For a few numbers Python is quicker than NumPy."""
    shown: list[tuple[int, float | None]] = []
    place, last = 0, None
    for vector in vectors:
        for number in vector.tolist() if type(vector) is np.ndarray else vector:
            value = float(number.real)
            is_round = abs(value) > 1e15 or (value == value and round(value * 1e4) / 1e4 == value)
            if is_round or value == last:
                shown.append((place, value if is_round else None))
            place, last = place + 1, value
    return (hash(tuple(shown)), shown[0][0]) if shown else (None, np.inf)
