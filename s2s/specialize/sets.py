"""Sets of labels, such as the names of options. They are constants for as long as they are read."""

from __future__ import annotations

from typing import Any

from s2s.errors import NotStatic
from s2s.ir.nodes import Const, Value
from s2s.ir.types import Opaque
from s2s.specialize import iteration, rule_calls
from s2s.specialize.context import Context, intrinsic
from s2s.specialize.values import Abstract, DictView, KnownSet, Partial, is_number

_READING = "issubset issuperset isdisjoint union intersection difference symmetric_difference copy"


def is_set(value: Abstract) -> bool:
    if isinstance(value, Const):
        return isinstance(value.value, KnownSet)
    return isinstance(value, Value) and value.type == Opaque(set)


def as_constant(cx: Context, value: Abstract) -> Abstract:
    """A set of the caller's as a constant, if it can be one. Anything else as it is."""
    path = cx.inputs.leaves.get(value) if is_set(value) else None
    known = path and cx.inputs.fixed_set(path)
    return value if known is None else Const(known)


def in_order(cx: Context, value: Abstract) -> Abstract:
    """For a loop. The order of a set that the code makes depends on how Python builds it."""
    if isinstance(value, Const) and is_set(value) and len(value.value) > 1:
        raise NotStatic("the order of a set is known only at run time")
    return as_constant(cx, value)


def members(cx: Context, value: Abstract, sought: Abstract) -> Abstract:
    """For `sought in value`."""
    if not isinstance(value := as_constant(cx, value), Const) or not _can_hash(sought):
        raise NotStatic("a set is searched at run time")
    return value if isinstance(sought, Const) else cx.lift(tuple(value.value))


def _can_hash(value: Abstract) -> bool:
    if isinstance(value, tuple):
        return all(map(_can_hash, value))
    return isinstance(value, Const) or (is_number(value) and not value.number.is_array)


def as_operand(cx: Context, value: Abstract) -> Abstract:
    """Beside a set, the keys of a dict act as one."""
    is_keys = isinstance(value, DictView) and value.part == "keys"
    return _set(cx, value) if is_keys else as_constant(cx, value)


def _labels(cx: Context, items: Abstract) -> Any:
    if is_set(items) and isinstance(known := as_constant(cx, items), Const):
        return cx.literal(known)
    found = iteration.items_of(cx, items)
    if not all(
        isinstance(item, Const | tuple) and rule_calls.is_constant(cx, item) for item in found
    ):
        raise NotStatic("a set is made at run time")
    return list(map(cx.literal, found))


@intrinsic(set)
def _set(cx: Context, items: Abstract = ()) -> Abstract:
    return cx.lift(set(_labels(cx, items)))


def method(cx: Context, owner: Abstract, name: str) -> Abstract:
    if name not in _READING.split() or not isinstance(owner := as_constant(cx, owner), Const):
        raise NotStatic(f"`{name}` of a set is called at run time")
    return Partial((Const(_read), (Const(getattr(cx.literal(owner), name)),), ()))


def _read(cx: Context, bound: Abstract, *others: Abstract) -> Abstract:
    return cx.lift(bound.value(*(_labels(cx, other) for other in others)))


intrinsic(_read)(_read)
