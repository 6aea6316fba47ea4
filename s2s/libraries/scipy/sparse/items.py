"""Reading and writing items of LIL and DOK matrices, in time that does not grow with the matrix.

The entries that an index may touch are numbered in place for the length of SciPy's own call.
"""

from __future__ import annotations

import bisect
import functools
import itertools
from typing import Any

import numpy as np
from scipy import sparse

from s2s.extend.tracking import Level, ahead_of_its_rule, as_array, methods, varies
from s2s.ir.primitive import Function
from s2s.libraries.scipy.private import dok_entries
from s2s.libraries.scipy.sparse import structure as structure  # it has the rules that come next
from s2s.libraries.scipy.sparse.compiled import Sparse
from s2s.libraries.scipy.sparse.patterns import attach, complete, copied, hide
from s2s.libraries.scipy.sparse.provenance import ITEMWISE, Coding, as_items

Slot = tuple[Any, Any]
"""A list or a dict, and where in it an entry is."""


def _position(a: Sparse, key: Any) -> tuple[int, int] | None:
    """The row and column that `key` names, if it is a valid pair of ints."""
    if type(key) is not tuple or len(key) != 2 or a.ndim != 2:
        return None
    pairs = list(zip(key, a.shape, strict=True))
    if not all(isinstance(k, int | np.integer) and -n <= k < n for k, n in pairs):
        return None
    return int(key[0]) % a.shape[0], int(key[1]) % a.shape[1]


def _slot(a: Sparse, i: int, j: int) -> Slot | None:
    if a.format == "dok":
        return (held, (i, j)) if (i, j) in (held := dok_entries(a)) else None
    k = bisect.bisect_left(a.rows[i], j)
    return (a.data[i], k) if a.rows[i][k : k + 1] == [j] else None


def _lines(a: Sparse, key: Any) -> list[Any]:
    """The rows and the columns in which lies all that `key` selects."""
    parts = (*key, slice(None))[:2] if type(key) is tuple else (key, slice(None))
    if a.ndim == 2 and not any(p is None or p is ... or sparse.issparse(p) for p in parts):
        try:
            found = [np.arange(n)[part] for part, n in zip(parts, a.shape, strict=True)]
            return [set(np.ravel(lines).tolist()) for lines in found]
        except (IndexError, TypeError, ValueError):  # a mask of the whole matrix, or a mistake
            pass
    return list(map(range, a.shape))


def _slots(a: Sparse, lines: list[Any]) -> list[Slot]:
    if a.format == "lil":
        rows, cols = lines
        return [(a.data[i], k) for i in rows for k, j in enumerate(a.rows[i]) if j in cols]
    held = dok_entries(a)
    if a.ndim == 1:
        return [(held, key) for key in held]
    if len(lines[0]) * len(lines[1]) < len(held):
        return [(held, key) for key in itertools.product(*lines) if key in held]
    return [(held, (i, j)) for i, j in held if i in lines[0] and j in lines[1]]


def _put(slots: list[Slot], items: Any) -> None:
    for (holder, place), item in zip(slots, items, strict=True):
        holder[place] = item


def _typed(level: Level, a: Sparse, item: Any) -> Any:
    return item if type(item) is a.dtype.type else level.call(a.dtype.type, item)


def _getitem(fn: Function, level: Level, a: Sparse, key: Any) -> Any:
    if (position := _position(a, key)) is not None:
        slot = _slot(a, *position)
        return fn(a, key) if slot is None else _typed(level, a, slot[0][slot[1]])
    slots = _slots(a, _lines(a, key))
    items = [holder[place] for holder, place in slots]
    if not varies(level, *items):
        return fn(a, key)
    coding = Coding(level)
    _put(slots, coding.array(as_array(level, items, a.dtype)).tolist())
    try:
        found = fn(a, key)
    finally:
        _put(slots, items)
    return coding.decoded(found)


def _setitem(fn: Function, level: Level, a: Sparse, key: Any, x: Any) -> None:
    if a.dtype.kind not in "fc" or not varies(level, x):
        fn(a, key, x)
        return
    if (position := _position(a, key)) is not None and np.isscalar(x):
        item = _typed(level, a, x)
        if _slot(a, *position) is None:
            fn(a, position, 1.0)
        _put([_slot(a, *position)], [item])  # type: ignore[list-item]
        return
    lines, coding = _lines(a, key), Coding(level)
    codes = coding.anything(x)
    fresh = coding.values(np.arange(coding.count + 1.0), a.dtype)
    slots = _slots(a, lines)
    items = [*as_items(level, a, fresh), *(holder[place] for holder, place in slots)]
    _put(slots, map(float, range(coding.count + 1, len(items))))
    try:
        fn(a, key, codes)
    finally:
        slots = _slots(a, lines)
        _put(slots, [items[int(holder[place].real)] for holder, place in slots])


def _get(fn: Function, level: Level, a: Sparse, key: Any) -> Any:
    found = _getitem(fn, level, complete(level, a), key)
    return attach(level, fn(a, key), found) if sparse.issparse(found) else found


def _set(fn: Function, level: Level, a: Sparse, key: Any, x: Any) -> None:
    full = complete(level, a)
    may_drop = varies(level, x) and (sparse.issparse(x) or not np.all(x))
    if full is a and may_drop and a.dtype.kind in "fc":
        hide(level, a, full := copied(a))
    _setitem(fn, level, full, key, complete(level, x))
    if full is not a:
        fn(a, key, x)


def _by_format(rule: Function, level: Level, fn: Function, a: Sparse, *args: Any) -> Any:
    return rule(fn, level, a, *args) if a.format in ITEMWISE else NotImplemented


for _name, _rule in (("__getitem__", _get), ("__setitem__", _set)):
    for _fn in methods([sparse.lil_array, sparse.dok_array], _name):
        ahead_of_its_rule(_fn, functools.partial(_by_format, _rule))
