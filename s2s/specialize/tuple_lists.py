"""A list of tuples whose length is known only at run time, kept as one list for each column."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.nodes import Const
from s2s.rules.python import sequences
from s2s.specialize import empty_lists, methods, operations, rule_calls, runtime_lists, subscripts
from s2s.specialize.context import Context
from s2s.specialize.values import NONE, Abstract, Column, NamedRow, Rows, Slice


def _row(rows: Rows, cells: list[Abstract]) -> Abstract:
    form = rows.form
    return tuple(cells) if isinstance(form, int) else NamedRow(tuple(cells), form)


def item(cx: Context, rows: Rows, index: Abstract) -> Abstract:
    cells = [subscripts.subscript(cx, column, index) for column in rows.items]
    return rows.with_items(tuple(cells)) if isinstance(index, Slice) else _row(rows, cells)


def store(cx: Context, rows: Rows, index: Abstract, row: Abstract) -> None:
    for column, cell in zip(rows.items, runtime_lists.cells(rows.form, row), strict=True):
        subscripts.store_item(cx, column, operations.as_int(cx, index), cx.usable(cell))


def call(cx: Context, rows: Rows, name: str, args: Any) -> Abstract:
    if name in ("append", "insert") and args:
        for column, cell in zip(rows.items, runtime_lists.cells(rows.form, args[-1]), strict=True):
            methods.call(cx, column, name, (*args[:-1], cx.usable(cell)), {})
        return NONE
    if name not in ("pop", "reverse"):
        raise NotStatic(f"`{name}` is called on a list of varying length")
    cells = [methods.call(cx, column, name, args, {}) for column in rows.items]
    return _row(rows, cells) if name == "pop" else NONE


def transposed(cx: Context, rows: Rows) -> tuple[Abstract, ...]:
    """What `zip(*rows)` gives."""
    empty_lists.expect_items(cx, rows.items[0])
    columns = [rule_calls.expand(cx, sequences.copied, (column,), {}) for column in rows.items]
    return tuple(Column((column,)) for column in columns)


def as_array(cx: Context, rows: Abstract) -> Abstract:
    def stack() -> Abstract:
        columns = tuple(rule_calls.as_array(cx, column) for column in rows.items)
        return rule_calls.apply(cx, np.stack, (columns, Const(1)), {})

    return empty_lists.stacked(cx, rows.items[0], stack)
