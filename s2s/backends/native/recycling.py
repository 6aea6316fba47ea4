"""Give the memory of a dead array to a later one of its size, among a kernel's outer statements.

    t = floats(scratch(memory, n))          t = floats(scratch(memory, n))
    ...                              ->     ...
    u = floats(scratch(memory, n))          u = t

Scratch memory is otherwise released only by a loop, so a long run of array operations would touch
new pages, and miss the cache, at each step. Only an array whose pointer is never copied is known
to be dead.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable

_ALLOCATION = re.compile(r"(\w+) = (\w+\(scratch\(memory, .*)")
_TARGETS = re.compile(r" *([\w, ]+?) [-+*]?= ")
_NAME = re.compile(r"(\w+)(\[?)")
_BORROWING = re.compile(r" *(multiply\(|factorize\(|\w+ = eliminate\()")
"""The statements that take a pointer, and do not keep it."""


def recycled(lines: list[str], ending: str) -> list[str]:
    last_use: dict[str, int] = {}
    escaping = set()
    for k, line in enumerate([*lines, ending]):
        if not _ALLOCATION.fullmatch(line) and not line.lstrip().startswith(("'", '"')):
            for name, is_indexed in _NAME.findall(line):
                last_use[name] = k
                if not is_indexed and not _BORROWING.match(line):
                    escaping.add(name)
    versions = Counter[str]()
    """How often each variable has been assigned so far."""
    owners: dict[Hashable, list[str]] = defaultdict(list)
    """For each size and dtype, the latest name of each buffer."""
    found = list(lines)
    for k, line in enumerate(lines):
        for target in targets[1].split(", ") if (targets := _TARGETS.match(line)) else ():
            versions[target] += 1
        if allocation := _ALLOCATION.fullmatch(line):
            name, call = allocation.groups()
            form = call, *(versions[size] for size, _ in _NAME.findall(call))
            if dead := next((x for x in reversed(owners[form]) if last_use.get(x, k) < k), None):
                owners[form].remove(dead)
                found[k] = f"{name} = {dead}"
            if name not in escaping:
                owners[form].append(name)
    return found
