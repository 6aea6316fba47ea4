"""The methods of a `deque`, in terms of a list and its greatest length, which may be None."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def made(source: Any, limit: int | None) -> list[Any]:
    if limit is not None and limit < 0:
        raise ValueError("maxlen must be non-negative")
    items = [item for item in source]
    return items if limit is None else items[max(len(items) - limit, 0) :]


def append(items: list[Any], limit: int | None, item: Any) -> None:
    items.append(item)
    if limit is not None and len(items) > limit:
        items.pop(0)


def appendleft(items: list[Any], limit: int | None, item: Any) -> None:
    items.insert(0, item)
    if limit is not None and len(items) > limit:
        items.pop()


def extend(items: list[Any], limit: int | None, source: Any) -> None:
    for item in [item for item in source]:
        append(items, limit, item)


def pop(items: list[Any], limit: int | None) -> Any:
    return items.pop()


def popleft(items: list[Any], limit: int | None) -> Any:
    return items.pop(0)


def store(items: list[Any], limit: int | None, index: int, item: Any) -> None:
    items[index] = item


METHODS: dict[str, Callable[..., Any]] = {
    **{method.__name__: method for method in (append, appendleft, extend, pop, popleft)},
    "__setitem__": store,
}
