"""A list of tuples whose length is known only at run time, kept as one list for each column."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.nodes import Const
from s2s.rules.python import sequences
from s2s.specialize import empty_lists, methods, operations, rule_calls, runtime_lists, subscripts
from s2s.specialize.context import Context
from s2s.specialize.values import NONE, Abstract, Bundle, is_bundle


def _row(rows: Bundle, cells: list[Abstract]) -> Abstract:
    form = rows.tag[1]
    return tuple(cells) if isinstance(form, int) else Bundle(("named", form), tuple(cells))


def item(cx: Context, rows: Bundle, index: Abstract) -> Abstract:
    cells = [subscripts.subscript(cx, column, index) for column in rows.items]
    return Bundle(rows.tag, tuple(cells)) if is_bundle(index, "slice") else _row(rows, cells)


def store(cx: Context, rows: Bundle, index: Abstract, row: Abstract) -> None:
    for column, cell in zip(rows.items, runtime_lists.cells(rows.tag[1], row), strict=True):
        subscripts.store_item(cx, column, operations.as_int(cx, index), cx.usable(cell))


def call(cx: Context, rows: Bundle, name: str, args: Any) -> Abstract:
    if name in ("append", "insert") and args:
        for column, cell in zip(
            rows.items, runtime_lists.cells(rows.tag[1], args[-1]), strict=True
        ):
            methods.call(cx, column, name, (*args[:-1], cx.usable(cell)), {})
        return NONE
    if name not in ("pop", "reverse"):
        raise NotStatic(f"`{name}` is called on a list of varying length")
    cells = [methods.call(cx, column, name, args, {}) for column in rows.items]
    return _row(rows, cells) if name == "pop" else NONE


def transposed(cx: Context, rows: Bundle) -> tuple[Abstract, ...]:
    """What `zip(*rows)` gives."""
    empty_lists.expect_items(cx, rows.items[0])
    columns = [rule_calls.expand(cx, sequences.copied, (column,), {}) for column in rows.items]
    return tuple(Bundle(("column",), (column,)) for column in columns)


def as_array(cx: Context, rows: Abstract) -> Abstract:
    def stack() -> Abstract:
        columns = tuple(rule_calls.as_array(cx, column) for column in rows.items)
        return rule_calls.apply(cx, np.stack, (columns, Const(1)), {})

    return empty_lists.stacked(cx, rows.items[0], stack)
