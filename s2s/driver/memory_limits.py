"""Check a call against its `memory_limit`, which an estimate has shaped the code for."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable
from typing import Any

from s2s.runtime.locks import fork_safe_lock
from s2s.transforms.memory import over_the_limit

ADVICE = (
    "A reverse sweep stores values of every iteration of a loop. "
    "With `memory_limit=`, in bytes, s2s computes some of them again instead."
)
_measuring = fork_safe_lock()


def within(limit: int, compute: Callable[[], Any]) -> Any:
    """The result of `compute`, or `MemoryError` if its peak was higher."""
    with _measuring:
        is_ours = not tracemalloc.is_tracing()
        if is_ours:
            tracemalloc.start()
        try:
            start, earlier_peak = tracemalloc.get_traced_memory()
            result = compute()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            if is_ours:
                tracemalloc.stop()
    if peak > earlier_peak and peak - start > limit:
        why = "it is no less with checkpoints in the loops that can be repeated"
        raise over_the_limit(peak - start, limit, why)
    return result
