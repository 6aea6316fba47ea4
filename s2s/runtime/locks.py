"""Locks that a forked process can use."""

from __future__ import annotations

import logging  # noqa: F401
import os
import threading


def fork_safe_lock() -> threading.RLock:
    """A fork waits for it, so that the child inherits neither a held lock nor work half done.

    A fork takes the newest of these first. So while one is held, only older ones may be taken.
    `logging` has such a lock too, which is why it is imported before any of ours is made.
    """
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock
