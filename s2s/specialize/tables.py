"""A dict whose keys are known only at run time, such as the memo of a recurrence.

Its keys and values are two lists, in the order of insertion, and a plain dict finds positions:

    table[k] = v    ->    place = positions.setdefault(k, len(values))
                          if place == len(values): keys.append(k); values.append(v)
                          else: values[place] = v

So the transforms see only lists. To the analyses `positions` is a list too, as it is mutable.
Keys are whole numbers and constants, or tuples of those: a float would have ties.
"""

from __future__ import annotations

import collections
import operator
from collections.abc import Hashable
from typing import Any

from s2s.errors import NotStatic
from s2s.ir.nodes import Const, Tree, Value, is_const, leaves
from s2s.ir.primitive import Primitive
from s2s.ir.types import ListOf, Opaque, integer, is_integer
from s2s.rules.python import sequences
from s2s.specialize import (
    calls,
    flow,
    methods,
    operations,
    rule_calls,
    runtime_lists,
    subscripts,
)
from s2s.specialize.context import Context
from s2s.specialize.values import NONE, Abstract, Lesson, Ref, Table

_PURE, _WRITING = Primitive("constant"), Primitive("constant", writes=True)


def _is_key(key: Abstract) -> bool:
    if isinstance(key, tuple):
        return all(map(_is_key, key))
    is_label = isinstance(key, Const) and isinstance(key.value, str | bool | None)
    return is_label or (isinstance(key, Value) and is_integer(key.type))


def prefer_for(cx: Context, mapping: Abstract, key: Abstract) -> None:
    """Start again with a table in the place of `mapping`, if this key calls for one."""
    if isinstance(mapping, Ref) and not (mapping.path or mapping.mirror) and _is_key(key):
        if not (isinstance(mapping.site, tuple) and mapping.site[-1] is dict):
            return  # it was not made by `new_dict`
        is_fixed = all(isinstance(v, Const) or cx.inputs.can_fix(v) for v in leaves(key))
        if not is_fixed and (Lesson.MIXED, mapping.site) not in cx.facts:
            runtime_lists.learn(cx.facts, (((Lesson.ROWS, mapping.site), dict),))


def new_dict(cx: Context, entries: dict[Any, Abstract], factory: Abstract = None) -> Abstract:
    """With a `factory` it is a `defaultdict`."""
    cls = dict if factory is None else collections.defaultdict
    if runtime_lists.is_in_columns(cx.facts, site := (cx.site, dict)):
        return _new(cx, entries, site, cls, factory or NONE)
    ref = cx.new("dict", cls, entries)
    ref.site, ref.factory = site, factory
    return ref


def _new(cx: Context, entries: Any, site: Hashable, cls: type, factory: Abstract) -> Table:
    positions = cx.builder.typed(dict, (), {}, ListOf(Opaque(dict)), _PURE).results[0]
    positions.hint = "positions"
    keys, values = (cx.new_list((), (site, part)) for part in ("keys", "values"))
    table = Table((positions, keys, values, factory), cls)
    for key, value in entries.items():
        store(cx, table, cx.lift(key), cx.usable(value))
    return table


def _place(cx: Context, table: Table, fn: Any, key: Tree, default: Value) -> Value:
    if not _is_key(key):
        raise NotStatic("a dict whose keys vary has one that is not a whole number")
    rule = _WRITING if fn is dict.setdefault else _PURE
    (place,) = cx.builder.typed(fn, (table.positions, key, default), {}, integer(), rule).results
    place.hint = "place"
    return place


def has(cx: Context, table: Table, key: Abstract) -> Value:
    return cx.builder.call(operator.ge, _place(cx, table, dict.get, key, Const(-1)), 0)


def _found_or(cx: Context, table: Table, key: Abstract, otherwise: flow.Action) -> Abstract:
    place = _place(cx, table, dict.get, key, Const(-1))

    def found() -> Abstract:
        return subscripts.subscript(cx, table.values, place)

    return cx.usable(flow.branch(cx, cx.builder.call(operator.ge, place, 0), found, otherwise))


def _stored(cx: Context, table: Table, key: Abstract, value: Abstract) -> Abstract:
    store(cx, table, key, value)
    return value


def item(cx: Context, table: Table, key: Abstract) -> Abstract:
    def missing() -> Abstract:
        if is_const(table.factory, None):
            cx.fail(KeyError, key)
        return _stored(cx, table, key, calls.call(cx, table.factory, (), {}))

    return _found_or(cx, table, key, missing)


def store(cx: Context, table: Table, key: Abstract, value: Abstract) -> None:
    count = operations.length(cx, table.values)
    place = _place(cx, table, dict.setdefault, key, count)

    def add() -> None:
        methods.call(cx, table.keys, "append", (key,), {})
        methods.call(cx, table.values, "append", (value,), {})

    def replace() -> None:
        subscripts.store_item(cx, table.values, place, value)

    flow.branch(cx, cx.builder.call(operator.eq, place, count), add, replace)


def call(cx: Context, table: Table, name: str, args: Any) -> Abstract:
    if name in ("get", "setdefault") and 1 <= len(args) <= 2:
        key, default = (*args, NONE)[:2]
        if name == "get":
            return _found_or(cx, table, key, lambda: default)
        return _found_or(cx, table, key, lambda: _stored(cx, table, key, default))
    if name in ("keys", "values", "items") and not args:
        pairs = rule_calls.expand(cx, sequences.entries, (table.keys, table.values), {})
        if name == "items":
            return pairs
        return rule_calls.expand(cx, sequences.parts, (pairs, Const(int(name == "values"))), {})
    raise NotStatic(f"`{name}` is called on a dict whose keys vary")
