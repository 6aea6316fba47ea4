"""The routines by which kernels allocate, index and keep lists.

The workspace is an array of words. Its first two hold the ends of the free part: lasting memory
grows from below, and scratch memory, which a loop releases after each iteration, from above.
The next few are described in `teams`.
"""

from __future__ import annotations

from typing import Any

from s2s.runtime.native.instructions import (
    choose,
    inlined,
    ints,
    is_within,
    on_stack,
    require,
    require_room,
    start_of,
)
from s2s.runtime.native.teams import Header


@inlined
def open_workspace(workspace: Any) -> Any:
    """A copy of its header, for registers. A first word of 0 says that all of it is free."""
    start, memory = start_of(workspace), on_stack(Header.END)
    header = ints(start)
    is_new = header[0] == 0
    memory[0] = choose(is_new, start + 8 * Header.END, header[0])
    memory[1] = choose(is_new, start + 8 * workspace.shape[0], header[1])
    memory[Header.RANK] = header[Header.RANK] = choose(is_new, 0, header[Header.RANK])
    memory[Header.SIZE] = header[Header.SIZE] = choose(is_new, 1, header[Header.SIZE])
    memory[Header.SERVICE] = header[Header.SERVICE]
    return memory


@inlined
def close_workspace(workspace: Any, memory: Any) -> Any:
    header = ints(start_of(workspace))
    header[0], header[1] = memory[0], memory[1]
    return header


@inlined
def place(index: int, length: int) -> Any:
    """An index, checked, and counted from the front."""
    front = choose(index < 0, index + length, index)
    require(is_within(front, length))
    return front


@inlined
def slice_end(end: int, length: int, lowest: int, highest: int) -> Any:
    return min(max(choose(end < 0, end + length, end), lowest), highest)


@inlined
def trip_count(start: int, stop: int, step: int) -> Any:
    return max((stop - start + step - choose(step > 0, 1, -1)) // step, 0)


@inlined
def scratch(memory: Any, count: int) -> Any:
    """The address of `count` words that last until the end of this iteration of a loop."""
    require_room(count <= (memory[1] - memory[0]) >> 3)
    memory[1] = start = memory[1] - 8 * count
    return start


@inlined
def lasting(memory: Any, count: int) -> Any:
    start = memory[0]
    require_room(count <= (memory[1] - start) >> 3)
    memory[0] = start + 8 * count
    return start


def grown(low: int, high: int, old: int, used: int, room: int, larger: int) -> Any:
    """The new address of a list's items. The topmost list grows in place."""
    new = choose(old + 8 * room == low, old, low)
    require_room(larger <= (high - new) >> 3)
    source, target = ints(old), ints(new)
    for k in range(choose(new == old, 0, used)):
        target[k] = source[k]
    return new


@inlined
def push(memory: Any, items: Any, width: int) -> Any:
    """Lengthen a list by `width` words, and give their address.

    A list is three words: the address of its items, their length in words, and its room.
    """
    used = items[1]
    if used + width > items[2]:
        larger = 2 * (used + width)
        items[0] = grown(memory[0], memory[1], items[0], used, items[2], larger)
        memory[0], items[2] = items[0] + 8 * larger, larger
    items[1] = used + width
    return items[0] + 8 * used


@inlined
def pop(items: Any, width: int) -> Any:
    left = items[1] - width
    require(left >= 0)
    items[1] = left
    return items[0] + 8 * left


@inlined
def make_room(memory: Any, items: Any, index: int, width: int) -> Any:
    """The address for an item that is inserted before this index."""
    count = items[1] // width
    start = width * slice_end(index, count, 0, count)
    push(memory, items, width)
    words = ints(items[0])
    for k in range(items[1] - 1, start + width - 1, -1):
        words[k] = words[k - width]
    return items[0] + 8 * start


@inlined
def move_to_end(items: Any, index: int, width: int) -> None:
    words = ints(items[0])
    for k in range(index * width, items[1] - width):
        words[k], words[k + width] = words[k + width], words[k]


@inlined
def end_of(items: Any) -> Any:
    """The address after the room of a list."""
    return items[0] + 8 * items[2]
