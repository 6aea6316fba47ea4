"""Room on the stack: compiling and dynamic calls take several frames for each of the user's."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_FRAMES = 40_000
_lock = threading.Lock()
_limits: list[int] = []
"""The user's recursion limit, once for each block of `room` that is open in any thread."""


@contextmanager
def room() -> Iterator[None]:
    with _lock:
        _limits.append(users_limit())
        sys.setrecursionlimit(max(_limits[0], _FRAMES))
    try:
        yield
    finally:
        with _lock:
            limit = _limits.pop()
            if not _limits:
                sys.setrecursionlimit(limit)


def users_limit() -> int:
    return next(iter(_limits), sys.getrecursionlimit())
