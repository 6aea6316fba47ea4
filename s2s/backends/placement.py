"""Where a part of a program runs, and why, as `explain` tells it."""

from __future__ import annotations

from typing import NamedTuple

from s2s.errors import Position


class Placement(NamedTuple):
    position: Position | None
    reason: str
    lines: frozenset[tuple[str, int]]
    """The files and lines that its operations come from."""
    kernel: str = ""
    """The name of the kernel, or nothing for a part that stays on NumPy."""
