"""A list of tuples, lists or objects whose length is known only at run time, as one list per field.

    bodies.append(Body(x, m))    ->    xs.append(x); ms.append(m)
    bodies[k].x                  ->    xs[k]

By default the columns hold copies, and neither they nor the objects may change. If the program
writes to an item, the specialiser starts again and *moves* each object into the columns instead:
an item is then a position in them, and the object may not be used under its old name.

Short lists and dicts count as objects do. For longer lists see `nested_lists`.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.nodes import Const
from s2s.rules.python import sequences
from s2s.specialize import (
    empty_lists,
    merging,
    methods,
    nested_lists,
    operations,
    rule_calls,
    runtime_lists,
    subscripts,
)
from s2s.specialize.context import Context
from s2s.specialize.values import (
    NESTED,
    NONE,
    RAGGED,
    Abstract,
    Column,
    Conflict,
    Fields,
    Frozen,
    Kind,
    Lesson,
    NamedRow,
    Ref,
    Rows,
    Segment,
    Slice,
    container_kind,
    is_list,
)

_ANY_LENGTH = (NESTED, RAGGED)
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
    form, origin = cx.facts[Lesson.ROWS, site], Ref("object", site=(Lesson.MOVED, site))
    form = RAGGED if _is_of(list, form) and origin.site in cx.facts else form
    if form == RAGGED:
        blank = Rows((cx.new_list((), (site, 2)),), form, origin)
    else:
        blank = Rows((), form, origin)
    rows = [_cells(cx, blank, cx.usable(item)) for item in items]
    places = range((form if isinstance(form, int) else len(form._fields)) - len(blank.items))
    columns = [cx.new_list([row[k] for row in rows], (site, k)) for k in places]
    return blank.with_items((*columns, *blank.items))


def _is_of(cls: type, form: Any) -> bool:
    return isinstance(form, Fields) and form.cls is cls


def _columns(rows: Rows) -> tuple[Abstract, ...]:
    """Those that have an item for each row."""
    return rows.items[:2] if rows.form == RAGGED else rows.items


def _lay_end_to_end(cx: Context, rows: Rows) -> None:
    _require_own(rows)
    runtime_lists.learn(cx.facts, (((Lesson.ROWS, rows.origin.site[1]), RAGGED),))  # type: ignore[index]


def _holds_objects_themselves(cx: Context, rows: Rows) -> bool:
    return rows.origin.site in cx.facts and rows.form != RAGGED


def _require_own(rows: Rows) -> None:
    if rows.origin.path is not None:
        raise NotStatic("a long list from outside is changed")


def _require_copies(cx: Context, rows: Rows) -> None:
    if _holds_objects_themselves(cx, rows):
        raise NotStatic("a list whose items change is rearranged")


def _cells(cx: Context, rows: Rows, row: Abstract) -> tuple[Abstract, ...]:
    """The fields of a row that is about to be put in the list."""
    if rows.form == RAGGED:
        return nested_lists.bounds_in(cx, rows, row)
    if rows.form == NESTED and is_list(row):
        nested_lists.seal(cx, row, False)
        return (rule_calls.as_array(cx, row),)
    (frozen,) = merging.frozen_objects([row], cx.content, is_any=True)
    if runtime_lists.form_of(frozen) != rows.form or isinstance(row, Member):
        if _is_of(list, rows.form) and is_list(row):
            _lay_end_to_end(cx, rows)
        raise NotStatic("the items of a list have no common structure")
    if container_kind(row) is None:
        return row if isinstance(row, tuple) else row.items
    if _holds_objects_themselves(cx, rows):
        if not isinstance(row, Ref) or row.path or row.mirror:
            raise NotStatic(_MOVED)
        cx.change(row, Conflict(_MOVED))
    nested_lists.seal(cx, row, True)
    cells: tuple[Abstract, ...] = frozen.items
    return cells


def item(cx: Context, rows: Rows, index: Abstract) -> Abstract:
    form = rows.form
    if _holds_objects_themselves(cx, rows) and not isinstance(index, Slice):
        place = rule_calls.expand(cx, sequences.position, (rows.items[0], index), {})
        return Member((place, *rows.items), _kind(form), form.cls, form._fields, (rows.origin,))
    _require_copies(cx, rows)
    cells = tuple(
        column if isinstance(column, Conflict) else subscripts.subscript(cx, column, index)
        for column in _columns(rows)
    )
    if isinstance(index, Slice):
        return rows.with_items((*cells, *rows.items[len(cells) :]))
    return _row(cx, rows, cells)


def _kind(form: Fields) -> Kind:
    return "dict" if form.cls is dict else "object"


def _row(cx: Context, rows: Rows, cells: tuple[Abstract, ...]) -> Abstract:
    form = rows.form
    if form == NESTED:
        _lay_end_to_end(cx, rows)
    if form == RAGGED:
        return Segment((*cells, rows.items[2]), rows.origin)
    if _is_of(list, form):
        return Frozen(cells, "list", list, None, (rows.origin,))
    if isinstance(form, Fields):
        return Frozen(cells, _kind(form), form.cls, form._fields, (rows.origin,))
    return cells if isinstance(form, int) else NamedRow(cells, form)


def store(cx: Context, rows: Rows, index: Abstract, row: Abstract) -> None:
    _require_own(rows)
    _require_copies(cx, rows)
    for column, cell in zip(_columns(rows), _cells(cx, rows, row), strict=True):
        subscripts.store_item(cx, column, operations.as_int(cx, index), cx.usable(cell))


def call(cx: Context, rows: Rows, name: str, args: Any) -> Abstract:
    _require_own(rows)
    if name != "append":
        _require_copies(cx, rows)
    if name in ("append", "insert") and args:
        for column, cell in zip(_columns(rows), _cells(cx, rows, args[-1]), strict=True):
            methods.call(cx, column, name, (*args[:-1], cx.usable(cell)), {})
        return NONE
    if name not in ("pop", "reverse"):
        raise NotStatic(f"`{name}` is called on a list of varying length")
    cells = tuple(methods.call(cx, column, name, args, {}) for column in _columns(rows))
    return _row(cx, rows, cells) if name == "pop" else NONE


def _require_tuples(rows: Rows) -> None:
    if isinstance(rows.form, Fields) and (not _is_of(list, rows.form) or rows.form in _ANY_LENGTH):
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
    return nested_lists.as_arrays(cx, rows) if rows.form in _ANY_LENGTH else as_array(cx, rows)


def as_array(cx: Context, rows: Abstract) -> Abstract:
    def stack() -> Abstract:
        columns = tuple(rule_calls.as_array(cx, column) for column in rows.items)
        return rule_calls.apply(cx, np.stack, (columns, Const(1)), {})

    if rows.form in _ANY_LENGTH:
        return rule_calls.as_array(cx, nested_lists.as_arrays(cx, rows))
    _require_tuples(rows)
    return empty_lists.stacked(cx, rows.items[0], stack)
