"""The comments that say which line of the user's each run of statements comes from."""

from __future__ import annotations

from typing import NamedTuple

from s2s.backends.python.printer import Comment
from s2s.ir.nodes import Block, Loop, Op, walk

_LONGEST_QUOTE = 78


class _Line(NamedTuple):
    file: str
    number: int
    backward: bool


def _line_of(op: Op) -> _Line | None:
    return None if op.position is None else _Line(op.position.file, op.position.line, op.backward)


def leaders(block: Block) -> dict[Op, Op]:
    """The operations that set up a loop or were hoisted from it. They share its heading."""
    found: dict[Op, Op] = {}
    for end, loop in enumerate(block.ops):
        if isinstance(loop, Loop) and loop.position is not None:
            lines = {None, *map(_line_of, walk(Block(ops=[loop])))}
            while end and not block.ops[end - 1].blocks and _line_of(block.ops[end - 1]) in lines:
                end -= 1
                found[block.ops[end]] = loop
    return found


class Headings:
    """A line is quoted once. Later runs of its statements get only its number."""

    def __init__(self) -> None:
        self.last: _Line | None = None
        self.quoted: set[_Line] = set()

    def above(self, op: Op, is_first: bool) -> list[Comment]:
        if op.position is None or (line := _line_of(op)) is None or line == self.last:
            return []
        turns = line.backward and self.last is not None and not self.last.backward
        self.last, text = line, op.position.place
        if line.backward:
            text = f"reverse of {text}"
        elif line not in self.quoted:
            text = f"{text}  {op.position.text}"
        self.quoted.add(line)
        text = text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 4] + " ..."
        return [Comment(text, turns and not is_first)]
