"""The time that goes into compiling: counted, and announced when it grows long."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

PATIENCE = 3.0
"""Seconds after which a person who is waiting is told why."""


class _Effort(threading.local):
    seconds = 0.0
    is_counting = False


_effort = _Effort()


def seconds_compiling() -> float:
    """The total for this thread, up to the latest compilation that has ended."""
    return _effort.seconds


def seconds_running() -> float:
    """A clock that stands still while this thread compiles."""
    return time.perf_counter() - _effort.seconds


def surplus() -> float:
    """A clock that goes forwards while this thread compiles, and else backwards."""
    return seconds_compiling() - seconds_running()


def _is_watched() -> bool:
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or getattr(sys.stderr, "isatty", bool)()


@contextlib.contextmanager
def counted(subject: str = "") -> Iterator[bool]:
    """Around a compilation of `subject`. Yields False inside another, of which it is a part."""
    if _effort.is_counting:
        yield False
        return
    timer = None
    if subject and _is_watched():
        message = f"s2s: compiling {subject}, which later calls will reuse ...\n"
        timer = threading.Timer(PATIENCE, sys.stderr.write, [message])
        timer.daemon = True
        timer.start()
    start, _effort.is_counting = time.perf_counter(), True
    try:
        yield True
    finally:
        _effort.seconds += time.perf_counter() - start
        _effort.is_counting = False
        if timer is not None:
            timer.cancel()
