"""Room on the stack: compiling and dynamic calls take several frames for each of the user's.

The recursion limit is all that keeps Python from overrunning a thread's stack and crashing. So it
is raised only as far as the stack of the thread allows.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from s2s.runtime.locks import fork_safe_lock

T = TypeVar("T")
_MOST_FRAMES = 40_000
_FRAME_BYTES = 320
"""What a frame takes of the C stack, on average, if each call of the user's passes through C."""
_USUAL_BYTES = 2 << 20
_lock = fork_safe_lock()
_limits: list[tuple[int, int]] = []
"""The user's recursion limit and the thread, for each block of `room` that is open."""


def _stack_bytes() -> int:
    """The size of this thread's stack, which Python does not tell."""
    with suppress(AttributeError, OSError, TypeError):  # a system without these functions
        system, thread = ctypes.CDLL(None), ctypes.c_void_p(threading.get_ident())
        if sys.platform == "darwin":
            system.pthread_get_stacksize_np.restype = ctypes.c_size_t
            return int(system.pthread_get_stacksize_np(thread))
        attributes, size = (ctypes.c_size_t * 32)(), ctypes.c_size_t()
        if system.pthread_getattr_np(thread, attributes) == 0:
            system.pthread_attr_getstacksize(attributes, ctypes.byref(size))
            system.pthread_attr_destroy(attributes)
            return size.value
    return _USUAL_BYTES


class _Thread(threading.local):
    def __init__(self) -> None:
        # For the main thread, musl reports only the part of the stack that has been used so far.
        least = _USUAL_BYTES if threading.current_thread() is threading.main_thread() else 0
        self.frames = min(max(_stack_bytes(), least) // _FRAME_BYTES, _MOST_FRAMES)


_thread = _Thread()


@contextmanager
def room() -> Iterator[None]:
    frames = max(users_limit(), _thread.frames)
    with suppress(ValueError):  # the stack is not that deep
        sys._getframe(frames)
        # A thread with a larger stack has raised the limit, which all threads share.
        raise RecursionError("maximum recursion depth exceeded")
    with _lock:
        _limits.append(entry := (users_limit(), threading.get_ident()))
        sys.setrecursionlimit(max(sys.getrecursionlimit(), frames))
    try:
        yield
    finally:
        _close(entry)


def _close(entry: tuple[int, int]) -> None:
    with _lock:
        _limits.remove(entry)
        if not _limits:
            sys.setrecursionlimit(entry[0])


def _close_for_other_threads() -> None:
    """They do not exist in a forked process."""
    for entry in list(_limits):
        if entry[1] != threading.get_ident():
            _close(entry)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_for_other_threads)


def users_limit() -> int:
    with _lock:
        return _limits[0][0] if _limits else sys.getrecursionlimit()


def in_one_chunk(function: Callable[..., T], /, *args: Any) -> T:
    """Call it with a megabyte of Python's frame stack to itself.

    CPython maps that stack in chunks of 16 KB, and unmaps one as soon as it is empty. Deep code
    that works near the end of a chunk makes two system calls for each call of its own.
    """
    return function(*args)


in_one_chunk.__code__ = in_one_chunk.__code__.replace(co_stacksize=1 << 16)
