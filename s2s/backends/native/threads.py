"""Rewrite a kernel without control flow for a team of threads, in SPMD style.

Every thread runs the whole text, but only its share of each `Parallel` loop. Any other statement
that writes memory is left to the first thread. Barriers (`meet`) surround each write:

    for i in share(memory, n): y[i] = x[i] * 2.0
    meet(memory)

A variable that is set in a shared loop differs between threads. If a later statement uses one,
the kernel keeps its text and runs on one thread.
"""

from __future__ import annotations

import ast
import enum
import itertools
from dataclasses import dataclass

from s2s.backends.native.code import Code, Parallel
from s2s.runtime.native import matrices

_WRITERS = {routine.__name__ for routine in matrices.ROUTINES}


class _Threads(enum.Enum):
    ALL = enum.auto()
    FIRST = enum.auto()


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


def _shared_loop(lines: list[str], split: Parallel) -> list[str]:
    loop = [f"{lines[0].partition(' in ')[0]} in share(memory, {split.count}):", *lines[1:]]
    total, size = split.total, split.size
    if size is not None:
        before = f"{total} = own_sums(memory, {total}, {size})"
        return [before, *loop, f"{total} = pooled_sums(memory, {total}, {size})"]
    return [*loop, f"{total} = pooled(memory, {total})" if total else "meet(memory)"]


def shared_out(code: Code, ending: str) -> tuple[list[str], int]:
    """The kernel's lines and how often its threads meet, which is 0 if it is to have only one."""
    *statements, last = _statements([*code.lines, ending])

    def role(statement: _Statement) -> Parallel | _Threads:
        alone = _Threads.FIRST if statement.writes_memory else _Threads.ALL
        return code.independent.get(statement.lines[0], alone)

    lines: list[str] = []
    meetings, is_reading, private = 0, False, set[str]()
    for who, group in itertools.groupby(statements, role):
        run = list(group)
        text = [line for statement in run for line in statement.lines]
        used = {name for statement in run for name in statement.used}
        if used & private or (who is not _Threads.ALL and "memory" in used):
            return code.lines, 0
        if who is _Threads.ALL:
            lines += text
            is_reading |= any(statement.reads_memory for statement in run)
            continue
        if is_reading:
            lines.append("meet(memory)")
        meetings, is_reading = meetings + (2 if is_reading else 1), False
        private.update(*(statement.assigned for statement in run))
        if isinstance(who, Parallel):
            lines += _shared_loop(text, who)
            private.discard(who.total)
        else:
            lines += ["if is_first(memory):", *(f" {line}" for line in text), "meet(memory)"]
    is_of_use = any(isinstance(role(statement), Parallel) for statement in statements)
    return (lines, meetings) if is_of_use and not last.used & private else (code.lines, 0)
