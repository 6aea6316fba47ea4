"""The operations on lists, in terms of `append` and indexing, for lists of any length."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np


def identity(value: Any) -> Any:
    return value


def copied(items: Any) -> list[Any]:
    return [item for item in items]


def each(items: Any) -> Iterator[Any]:
    yield from items


def entries(keys: list[Any], values: list[Any]) -> Iterator[Any]:
    """Those of a dict, whose values may be replaced meanwhile."""
    count = len(keys)
    for k in range(count):
        yield keys[k], values[k]
        if len(keys) != count:
            raise RuntimeError("dictionary changed size during iteration")


def parts(pairs: Any, place: int) -> Iterator[Any]:
    for pair in pairs:
        yield pair[place]


def first(items: Any, *default: Any) -> Any:
    for item in items:
        return item
    if default:
        return default[0]
    raise StopIteration


def extend(target: list[Any], items: Any) -> None:
    for item in items:
        target.append(item)


def pop_from_end(items: list[Any], place: int) -> Any:
    """`items.pop(place)` for a place that is negative."""
    item = items[place]
    for k in range(place, -1):
        items[k] = items[k + 1]
    items.pop()
    return item


def joined(first: list[Any], second: list[Any]) -> list[Any]:
    result = [item for item in first]
    for item in second:
        result.append(item)
    return result


def repeated(items: list[Any], times: int) -> list[Any]:
    return [item for _ in range(times) for item in items]


def position(items: list[Any], k: int) -> int:
    """Counted from the start, so that it stays right when the list grows."""
    if k >= len(items) or k < -len(items):
        raise IndexError("list index out of range")
    return k + len(items) if k < 0 else k


def place_between(start: int, stop: int, k: int) -> int:
    """That of item `k` of the list which is this part of a longer one."""
    place = stop + k if k < 0 else start + k
    if not start <= place < stop:
        raise IndexError("list index out of range")
    return place


def arrays(rows: Any) -> list[Any]:
    return [np.array(row) for row in rows]


def _bound(end: int, length: int, low: int) -> int:
    return max(end + length, low) if end < 0 else min(end, length + low)


def sliced(items: list[Any], start: Any, stop: Any, step: Any) -> list[Any]:
    step, length = 1 if step is None else step, len(items)
    low = 0 if step > 0 else -1
    first, last = (0, length) if step > 0 else (length - 1, -1)
    first = first if start is None else _bound(start, length, low)
    last = last if stop is None else _bound(stop, length, low)
    return [items[k] for k in range(first, last, step)]


def reverse(items: list[Any]) -> None:
    for k in range(len(items) // 2):
        items[k], items[-1 - k] = items[-1 - k], items[k]


def contains(items: Any, wanted: Any) -> bool:
    for item in items:
        if item == wanted:
            return True
    return False


def has_entry(array: Any, wanted: Any) -> bool:
    return bool(np.any(array == wanted))


def index(items: Any, wanted: Any) -> int:
    for k, item in enumerate(items):
        if item == wanted:
            return k
    raise ValueError("the item is not in the sequence")


def count(items: Any, wanted: Any) -> int:
    total = 0
    for item in items:
        if item == wanted:
            total += 1
    return total
