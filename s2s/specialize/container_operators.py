"""`+`, `*` and `|` on lists, tuples and dicts."""

from __future__ import annotations

import operator
from typing import Any

from s2s.errors import NotStatic
from s2s.ir.nodes import Const, Value, is_const
from s2s.ir.types import is_integer
from s2s.rules.python import sequences
from s2s.specialize import rule_calls, trees
from s2s.specialize.context import Context
from s2s.specialize.values import Abstract, Slice, container_kind, is_list, is_number

_LONGEST_REPEAT = 32


def combine(cx: Context, fn: Any, a: Abstract, b: Abstract) -> Abstract:
    if fn is operator.mul and is_number(a):
        a, b = b, a
    if fn is operator.or_ and container_kind(a) == container_kind(b) == "dict":
        if {trees.class_of_container(a), trees.class_of_container(b)} != {dict}:
            raise NotStatic("a subclass of `dict` is joined at run time")
        return cx.new("dict", dict, cx.content(a) | cx.content(b))
    if fn is operator.add and is_list(a) and is_list(b):
        return rule_calls.expand(cx, sequences.joined, (a, b), {})
    left, right = cx.fixed_items(a), cx.fixed_items(b)
    if fn is operator.mul and is_number(b) and (left is not None or is_list(a)):
        if left is not None and _is_short_shape(cx, left, b):
            b = Const(cx.literal(b))
        is_short = isinstance(b, Const) and b.value <= _LONGEST_REPEAT
        if is_list(a) and (left is None or not is_short):
            return rule_calls.expand(cx, sequences.repeated, (a, b), {})
        items = left * cx.literal(b)
        return cx.new_list(items) if is_list(a) else items
    if fn is operator.add and left is not None and right is not None and is_list(a) == is_list(b):
        return left + right
    folded = rule_calls.fold(cx, fn, (a, b), {})
    if folded is None:
        raise NotStatic(f"`{fn.__name__}` is applied to objects that are known only at run time")
    return folded


def _is_short_shape(cx: Context, items: tuple[Abstract, ...], times: Value) -> bool:
    """Whether `items * times` looks like `[2] * n` or `[slice(None)] * n`, which give a rank."""
    count = getattr(times.number.length, "example", None)
    if count is None or count > _LONGEST_REPEAT or not cx.inputs.can_fix(times):
        return False
    return all(
        isinstance(item, Slice)
        or (is_number(item) and is_integer(item.type) and not is_const(item, 0))
        for item in items
    )
