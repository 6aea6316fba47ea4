"""The exceptions of s2s, and the source positions that they show."""

from __future__ import annotations

import linecache
import os
import sys
from typing import NamedTuple


class S2SError(Exception):
    """The base class of the errors that s2s raises on its own account."""

    __module__ = "s2s"


class UnsupportedError(S2SError):
    """A derivative has to pass through something that s2s cannot differentiate."""

    __module__ = "s2s"


class InternalError(S2SError):
    """A bug in s2s, not in the program that it was given."""

    __module__ = "s2s"


class Position(NamedTuple):
    """A span of a user's file. Columns count UTF-8 bytes, as the parser's do."""

    file: str
    function: str
    line: int
    column: int = 0
    end_column: int | None = None

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    @property
    def place(self) -> str:
        """`model.py:7`, or `In[3]:7` for a notebook's cell."""
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        cell = shell.compile.format_code_name(self.file) if shell is not None else None
        return f"{cell[1] if cell else os.path.basename(self.file)}:{self.line}"

    def excerpt(self) -> str:
        """The position as a traceback shows it, with carets under the span."""
        header = f'  File "{self.file}", line {self.line}, in {self.function}'
        line = linecache.getline(self.file, self.line).rstrip()
        if not line:
            return header
        raw, indent = line.encode(), len(line) - len(line.lstrip())
        start = max(len(raw[: self.column].decode(errors="ignore")), indent)
        end = len(raw[: self.end_column].decode(errors="ignore"))
        carets = " " * (start - indent) + "^" * max(end - start, 1)
        return f"{header}\n    {line.lstrip()}\n    {carets}"


class NotStatic(Exception):
    """Some code cannot be resolved at compile time, and is left to dynamic calls.

    Users never see it: it only chooses the slower of two right ways.
    """

    def __init__(
        self,
        reason: str,
        *,
        is_refusal: bool = False,
        needs_position: bool = False,
        is_too_large: bool = False,
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.position: Position | None = None
        self.callers: list[Position] = []
        """The calls that led to `position`, the innermost first."""
        self.is_refusal = is_refusal
        """A rule declined, so dynamic calls will not do better."""
        self.is_too_large = is_too_large
        """The compiler has run out of room, so no one place is to blame."""
        self.needs_position = needs_position
        """Unrolling the loop around it may help."""
