"""Rewrite a kernel without control flow so that a team of threads can run it.

Loops whose passes are independent are shared out. Any other statement is run by every thread,
unless it writes memory: that is left to the first. The threads meet around each write.
"""

from __future__ import annotations

import ast
import itertools
from dataclasses import dataclass

from s2s.backends.native.code import Code, Passes
from s2s.runtime import routines

_WRITERS = {
    name
    for name, found in vars(routines).items()
    if "forceinline" not in getattr(found, "targetoptions", {"forceinline"})
}


@dataclass
class _Statement:
    lines: list[str]
    reads_memory: bool
    writes_memory: bool
    used: set[str]
    assigned: set[str]


def _statements(lines: list[str]) -> list[_Statement]:
    found = []
    for node in ast.parse("\n".join(lines)).body:
        names = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
        used = {name.id for name in names}
        assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        accesses = {
            type(part.ctx)
            for part in ast.walk(node)
            if isinstance(part, ast.Subscript) and not isinstance(part.value, ast.Attribute)
        }
        writes = ast.Store in accesses or bool(used & _WRITERS)
        text = lines[node.lineno - 1 : node.end_lineno]
        found.append(_Statement(text, bool(accesses), writes, used, assigned))
    return found


def _shared_loop(lines: list[str], passes: Passes) -> list[str]:
    loop = [f"{lines[0].partition(' in ')[0]} in share(memory, {passes.count}):", *lines[1:]]
    total, size = passes.total, passes.size
    if size is not None:
        before = f"{total} = own_sums(memory, {total}, {size})"
        return [before, *loop, f"{total} = pooled_sums(memory, {total}, {size})"]
    return [*loop, f"{total} = pooled(memory, {total})" if total else "meet(memory)"]


def shared_out(code: Code, ending: str) -> tuple[list[str], int]:
    """The kernel's lines and how often its threads meet, which is 0 if it is to have only one."""
    *statements, last = _statements([*code.lines, ending])

    def role(statement: _Statement) -> Passes | str:
        alone = "first" if statement.writes_memory else "all"
        return code.independent.get(statement.lines[0], alone)

    lines: list[str] = []
    meetings, is_reading, private = 0, False, set[str]()
    for who, group in itertools.groupby(statements, role):
        run = list(group)
        text = [line for statement in run for line in statement.lines]
        used = {name for statement in run for name in statement.used}
        if used & private or (who != "all" and "memory" in used):
            return code.lines, 0
        if who == "all":
            lines += text
            is_reading |= any(statement.reads_memory for statement in run)
            continue
        lines += ["meet(memory)"] * is_reading
        meetings, is_reading = meetings + 1 + is_reading, False
        private.update(*(statement.assigned for statement in run))
        if isinstance(who, Passes):
            lines += _shared_loop(text, who)
            private.discard(who.total)
        else:
            lines += ["if is_first(memory):", *(f" {line}" for line in text), "meet(memory)"]
    is_of_use = any(isinstance(role(statement), Passes) for statement in statements)
    return (lines, meetings) if is_of_use and not last.used & private else (code.lines, 0)
