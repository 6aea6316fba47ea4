"""Inner lists of any length, in a list whose own length is known only at run time.

They are `NESTED` at first: each is kept as an array, which serves `np.array(rows)` and its kin. If
the program reads one, the specialiser starts again and lays them end to end, as `RAGGED` rows:

    rows.append(row)    ->    starts.append(len(entries)); entries.extend(row); stops.append(...)
    rows[i][j]          ->    entries[starts[i] + j]

The trap: these are copies. A list that has another name must not change, by either name.
"""

from __future__ import annotations

import operator

from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.nodes import Const, Value, made_by
from s2s.rules.python import sequences
from s2s.specialize import operations, rule_calls, runtime_lists, subscripts
from s2s.specialize.context import Context
from s2s.specialize.values import (
    NESTED,
    Abstract,
    Ref,
    Rows,
    Segment,
    Slice,
    container_kind,
    is_list,
)


def seal(cx: Context, row: Abstract, may_hold_arrays: bool) -> None:
    """A copy will stand for this list or object, so it may not change any more."""
    if container_kind(row) is not None:
        for source in [row] if isinstance(row, Ref) else row.sources:
            source.is_merged = source.copy_was_read = True
        for item in () if may_hold_arrays else cx.fixed_items(row) or ():
            if not getattr(getattr(item, "type", None), "is_scalar", False):
                raise NotStatic("a list of lists holds an item that may yet change")
    elif isinstance(row, Rows):
        for column in row.items:
            seal(cx, column, may_hold_arrays or row.form == NESTED)
    else:
        made = made_by(row, markers.NEW_LIST) if isinstance(row, Value) else None
        if made not in cx.builder.block.ops or not (may_hold_arrays or row.type.item.is_scalar):
            raise NotStatic("a list of lists holds one that may yet change")
        cx.sealed.append(row)


def bounds_in(cx: Context, rows: Rows, row: Abstract) -> tuple[Abstract, Abstract]:
    """Where a row stands among the entries. A new one is put at their end."""
    if isinstance(row, Segment) and row.origin is rows.origin:
        return row.items[0], row.items[1]
    if not is_list(row) or (rows.origin.site in cx.facts and row is not cx.unnamed):
        raise NotStatic("a list of lists is changed, and one of them has another name")
    seal(cx, row, True)
    start = operations.length(cx, entries := rows.items[-1])
    rule_calls.expand(cx, sequences.extend, (entries, row), {})
    return start, operations.length(cx, entries)


def length(cx: Context, row: Segment) -> Value:
    count: Value = operations.binary(cx, operator.sub, row.items[1], row.items[0])
    return count


def entry_at(cx: Context, row: Segment, offset: Value) -> Abstract:
    """For a loop, whose offsets need no check."""
    place = operations.binary(cx, operator.add, row.items[0], offset)
    return subscripts.subscript(cx, row.items[2], place)


def _place(cx: Context, row: Segment, index: Abstract) -> Abstract:
    given = (*row.items[:2], operations.as_int(cx, index))
    return rule_calls.expand(cx, sequences.place_between, given, {})


def item(cx: Context, row: Segment, index: Abstract) -> Abstract:
    if isinstance(index, Slice):
        return _as_users(cx, rule_calls.expand(cx, sequences.sliced, (row, *index.items), {}))
    return subscripts.subscript(cx, row.items[2], _place(cx, row, index))


def store(cx: Context, row: Segment, index: Abstract, value: Abstract) -> None:
    if row.origin.path is not None:
        raise NotStatic("a long list from outside is changed")
    runtime_lists.learn(cx.facts, ((row.origin.site, True),))
    subscripts.store_item(cx, row.items[2], _place(cx, row, index), value)


def copied(cx: Context, row: Segment) -> Abstract:
    return item(cx, row, Slice((Const(None),) * 3))


def as_arrays(cx: Context, rows: Rows) -> Abstract:
    """A list with an array for each row."""
    if rows.form == NESTED:
        return rows.items[0]
    return _as_users(cx, rule_calls.expand(cx, sequences.arrays, (rows,), {}))


def _as_users(cx: Context, list_: Abstract) -> Abstract:
    """Unlike a rule's own list, it makes a vector of floats if it is empty."""
    cx.users_lists.update(getattr(getattr(list_, "type", None), "sites", ()))
    return list_
