"""Lead the traceback of an error in generated code to the user's line."""

from __future__ import annotations

import ast
import traceback
from types import TracebackType
from typing import Any

from s2s.errors import Position


def blame(error: BaseException) -> None:
    """Continue the traceback of an error in generated code to the user's line behind it."""
    step = error.__traceback__
    if isinstance(error, MemoryError):  # a notebook keeps the last error, and with it the tapes
        traceback.clear_frames(step)
    while step is not None:
        origins = step.tb_frame.f_globals.get("__origins__")
        position = origins().get(step.tb_lineno) if origins else None
        following = step.tb_next
        if position is not None and not (
            following and "__blamed__" in following.tb_frame.f_globals
        ):
            step.tb_next = _frame_at(position, following)
        step = following


def _frame_at(position: Position, following: TracebackType | None) -> TracebackType:
    tree: Any = ast.parse("stop")
    for node in (tree.body[0], tree.body[0].value):
        node.lineno = node.end_lineno = position.line
        node.col_offset, node.end_col_offset = position.column, position.end_column or 1 << 10
    code = compile(tree, position.file, "exec").replace(co_name=position.function)
    try:
        # A frame keeps its callers alive, but a generator's does not. They lead to the error, so
        # the cycle would hold the tapes of a failed call until the next collection.
        next(eval(each, {"__blamed__": True}) for each in [code])
    except NameError as stop:
        made: Any = stop.__traceback__
    while made.tb_next is not None:
        made = made.tb_next
    made.tb_next = following
    found: TracebackType = made
    return found
