"""The binomial schedule of checkpoints (Griewank's `revolve`)."""

from __future__ import annotations

import math

RESERVED_SNAPSHOTS = 256
"""A kernel makes room at once for up to so many states. A longer stack grows, and leaves gaps."""


def mean_repeats(total: int, snapshots: int) -> float:
    """How often an iteration is run, on average, only to reach a later one."""
    repeats = 0
    while math.comb(snapshots + repeats, repeats) < total:
        repeats += 1
    return repeats - math.comb(snapshots + repeats, snapshots + 1) / total


def next_snapshot(start: int, last: int, kept: int, snapshots: int, total: int) -> int:
    """The iteration at which to keep a state, going from `start` towards reversing `last`.

    `kept` states are held already. With `s` more and `r` repeats, `comb(s + 1 + r, r)` iterations
    can be reversed, so those after the next state must fit one state fewer.
    """
    spare, count = (snapshots or int(math.sqrt(total)) + 1) - kept, last - start + 1
    if spare <= 0:
        return last
    repeats, before = 1, 1  # `before` iterations can be reversed with one repeat fewer
    while before * (spare + 1 + repeats) // repeats < count:
        before = before * (spare + 1 + repeats) // repeats
        repeats += 1
    after = before * (spare + 1) // (spare + repeats)
    return start + max(1, min(before, count - after))
