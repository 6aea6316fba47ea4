"""Where the text of code that has no file may still be found. The caller checks each candidate."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Iterator
from types import CodeType

_MOST_LINES = 1000


def candidates(code: CodeType, file: str) -> Iterator[str]:
    if (lines_of := getattr(linecache, "_getlines_from_code", None)) is not None:
        yield "".join(lines_of(code))  # the prompt of Python 3.13
    if file == "<string>" and sys.argv[:1] == ["-c"]:
        yield from sys.orig_argv[-len(sys.argv) :][:1]
    elif file.startswith("<stdin"):
        yield from _statements_at_the_prompt()
    elif file != "<string>" and not os.path.exists(file):
        yield from _notebook_cells()


def _statements_at_the_prompt() -> Iterator[str]:
    readline, statement = sys.modules.get("readline"), ""
    last = readline.get_current_history_length() if readline else 0
    for k in range(last, max(last - _MOST_LINES, 0), -1):
        line = readline.get_history_item(k) or ""  # type: ignore[union-attr]
        if statement[:1].strip() and not statement.startswith(tuple(")]}")) and line[:1] != "@":
            statement = ""
        statement = f"{line}\n{statement}"
        if line[:1].strip():
            yield statement


def _notebook_cells() -> Iterator[str]:
    """IPython keeps no text for what `%time` runs, and miscounts lines at form feeds."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    history = getattr(getattr(shell, "history_manager", None), "input_hist_raw", [])
    for cell in reversed(history[-_MOST_LINES:]):
        if cell.lstrip().startswith("%%time"):
            cell = cell.lstrip().partition("\n")[2]
        yield shell.transform_cell(cell)  # type: ignore[union-attr]
        for line in cell.splitlines():
            if line.startswith(("%time ", "%timeit ")):
                yield line.partition(" ")[2].strip()
