"""A list of tuples, lists or objects whose length is known only at run time, as one list per field.

    bodies.append(Body(x, m))    ->    xs.append(x); ms.append(m)
    bodies[k].x                  ->    xs[k]

By default the columns hold copies, and neither they nor the objects may change. If the program
writes to an item, the specialiser starts again and *moves* each object into the columns instead:
an item is then a position in them, and the object may not be used under its old name.

Inner lists of any length are kept as arrays, and only `np.array` can read them.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.nodes import Const, Value, made_by
from s2s.rules.python import sequences
from s2s.specialize import empty_lists, methods, operations, rule_calls, runtime_lists, subscripts
from s2s.specialize.context import Context
from s2s.specialize.values import (
    NESTED,
    NONE,
    Abstract,
    Column,
    Conflict,
    Fields,
    Frozen,
    Lesson,
    NamedRow,
    Ref,
    Rows,
    Slice,
    container_kind,
)

_MOVED = "an object is used under another name, after it was put in a list whose items change"


@dataclass(frozen=True, eq=False)
class Member(Frozen):
    """An object that was moved into a list. The items are its position, and the columns."""

    def content(self, cx: Context) -> dict[Hashable, Abstract]:
        place, *columns = self.items
        cells = [subscripts.subscript(cx, column, place) for column in columns]
        return dict(zip(self.keys or (), cells, strict=True))

    def store(self, cx: Context, name: Hashable, value: Abstract) -> None:
        place, *columns = self.items
        if name not in (self.keys or ()):
            raise NotStatic(f"`{name}` is added to an item of a list of varying length")
        subscripts.store_item(cx, columns[(self.keys or ()).index(name)], place, value)


def new(cx: Context, items: Any, site: Hashable) -> Rows:
    form = cx.facts[Lesson.ROWS, site]
    blank = Rows((), form, Ref("object", site=None if _is_of_lists(form) else (Lesson.MOVED, site)))
    rows = [_cells(cx, blank, cx.usable(item)) for item in items]
    places = range(form if isinstance(form, int) else len(form._fields))
    return blank.with_items(tuple(cx.new_list([r[k] for r in rows], (site, k)) for k in places))


def _is_of_lists(form: Any) -> bool:
    return isinstance(form, Fields) and form.cls is list


def _holds_objects_themselves(cx: Context, rows: Rows) -> bool:
    return rows.origin.site in cx.facts


def _require_own(rows: Rows) -> None:
    if rows.origin.path is not None:
        raise NotStatic("a long list from outside is changed")


def _require_copies(cx: Context, rows: Rows) -> None:
    if _holds_objects_themselves(cx, rows):
        raise NotStatic("a list whose items change is rearranged")


def _cells(cx: Context, rows: Rows, row: Abstract) -> tuple[Abstract, ...]:
    """The fields of a row that is about to be put in the list."""
    kind = container_kind(row)
    cells = cx.content(row) if kind in ("object", "list") else row
    if kind == "object":
        form, cells = Fields(row.cls, tuple(cells)), tuple(cells.values())
    else:
        form = runtime_lists.form_of(
            Frozen(cells, "list", list, None, ()) if kind == "list" else row
        )
    if form != rows.form or isinstance(row, Member):
        raise NotStatic("the items of a list have no common structure")
    if form == NESTED:
        _seal(cx, row)
        return (rule_calls.as_array(cx, row),)
    if kind is None:
        return row if isinstance(row, tuple) else row.items
    if _holds_objects_themselves(cx, rows):
        if not isinstance(row, Ref) or row.path or row.mirror:
            raise NotStatic(_MOVED)
        cx.change(row, Conflict(_MOVED))
    for source in [row] if isinstance(row, Ref) else row.sources:
        source.is_merged = source.copy_was_read = True  # so it must not change any more
    return tuple(cells)


def _seal(cx: Context, row: Abstract, is_own: bool = False) -> None:
    """A copy will stand for this list, so neither it nor its items may change any more."""
    if isinstance(row, Rows):
        for column in row.items:
            _seal(cx, column, row.form == NESTED)
        return
    made = made_by(row, markers.NEW_LIST) if isinstance(row, Value) else None
    if made not in cx.builder.block.ops or not (is_own or row.type.item.is_scalar):
        raise NotStatic("a list of lists holds one that may yet change")
    cx.sealed.append(row)


def item(cx: Context, rows: Rows, index: Abstract) -> Abstract:
    form = rows.form
    if _holds_objects_themselves(cx, rows) and not isinstance(index, Slice):
        place = rule_calls.expand(cx, sequences.position, (rows.items[0], index), {})
        return Member((place, *rows.items), "object", form.cls, form._fields, (rows.origin,))
    _require_copies(cx, rows)
    cells = tuple(
        column if isinstance(column, Conflict) else subscripts.subscript(cx, column, index)
        for column in rows.items
    )
    return rows.with_items(cells) if isinstance(index, Slice) else _row(rows, cells)


def _row(rows: Rows, cells: tuple[Abstract, ...]) -> Abstract:
    form = rows.form
    if form == NESTED:
        raise NotStatic("a list of lists of varying length is read by its items")
    if _is_of_lists(form):
        return Frozen(cells, "list", list, None, (rows.origin,))
    if isinstance(form, Fields):
        return Frozen(cells, "object", form.cls, form._fields, (rows.origin,))
    return cells if isinstance(form, int) else NamedRow(cells, form)


def store(cx: Context, rows: Rows, index: Abstract, row: Abstract) -> None:
    _require_own(rows)
    _require_copies(cx, rows)
    for column, cell in zip(rows.items, _cells(cx, rows, row), strict=True):
        subscripts.store_item(cx, column, operations.as_int(cx, index), cx.usable(cell))


def call(cx: Context, rows: Rows, name: str, args: Any) -> Abstract:
    _require_own(rows)
    if name != "append":
        _require_copies(cx, rows)
    if name in ("append", "insert") and args:
        for column, cell in zip(rows.items, _cells(cx, rows, args[-1]), strict=True):
            methods.call(cx, column, name, (*args[:-1], cx.usable(cell)), {})
        return NONE
    if name not in ("pop", "reverse"):
        raise NotStatic(f"`{name}` is called on a list of varying length")
    cells = tuple(methods.call(cx, column, name, args, {}) for column in rows.items)
    return _row(rows, cells) if name == "pop" else NONE


def _require_tuples(rows: Rows) -> None:
    if isinstance(rows.form, Fields) and (not _is_of_lists(rows.form) or rows.form == NESTED):
        raise NotStatic("a list of objects is used as a table")


def transposed(cx: Context, rows: Rows) -> tuple[Abstract, ...]:
    """What `zip(*rows)` gives."""
    _require_tuples(rows)
    empty_lists.expect_items(cx, rows.items[0])
    columns = [rule_calls.expand(cx, sequences.copied, (column,), {}) for column in rows.items]
    return tuple(Column((column,)) for column in columns)


def for_numpy(cx: Context, fn: Any, rows: Rows) -> Abstract:
    """What means the same to a function of NumPy's. `np.concatenate` takes ragged rows too."""
    if fn in (np.block, np.bmat):
        raise NotStatic("a list of varying length is a layout of blocks")
    return rows.items[0] if rows.form == NESTED else as_array(cx, rows)


def as_array(cx: Context, rows: Abstract) -> Abstract:
    def stack() -> Abstract:
        columns = tuple(rule_calls.as_array(cx, column) for column in rows.items)
        return rule_calls.apply(cx, np.stack, (columns, Const(1)), {})

    if rows.form == NESTED:
        return rule_calls.as_array(cx, rows.items[0])
    _require_tuples(rows)
    return empty_lists.stacked(cx, rows.items[0], stack)
