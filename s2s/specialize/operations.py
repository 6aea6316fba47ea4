"""Operators, truth and lengths, on whatever they are applied to."""

from __future__ import annotations

import enum
import operator
from typing import Any

from s2s.errors import NotStatic
from s2s.frontend import operators
from s2s.ir.nodes import Const, If, Value, is_const, leaves, made_by
from s2s.ir.types import ListOf, Number, Opaque, Shape, can_vary, derive, integer, is_integer
from s2s.rules.python import sequences
from s2s.specialize import (
    container_operators,
    flow,
    iteration,
    nested_lists,
    objects,
    rule_calls,
    sets,
    subscripts,
    tables,
    trees,
)
from s2s.specialize.context import Context
from s2s.specialize.values import (
    FALSE,
    TRUE,
    Abstract,
    Certain,
    DictView,
    Maybe,
    NamedRow,
    Range,
    Ref,
    Rows,
    Segment,
    Table,
    as_list,
    container_kind,
    is_list,
    is_number,
)


def _is_text(value: Abstract) -> bool:
    return isinstance(value, Value) and value.type == Opaque(str)


def _is_numpy(value: Abstract) -> bool:
    return is_number(value) and value.number.is_array


def _converts(cx: Context, fn: Any, a: Abstract, b: Abstract) -> bool:
    """Whether `a` is NumPy's, and makes an array of `b`. A scalar leaves repeating to Python."""
    if not is_number(a) or any(kind.form == "python" for kind in a.number.kinds):
        return False
    is_named = isinstance(b, NamedRow)
    if fn is operator.mul and not a.number.is_array:
        return is_named and any(objects.has_method(cx, b, name) for name in ("__mul__", "__rmul__"))
    is_sequence = is_list(as_list(b)) or isinstance(b, tuple) or isinstance(b, Range)
    return a.number.is_array or is_named or is_sequence


def binary(cx: Context, fn: Any, a: Abstract, b: Abstract) -> Any:
    if isinstance(a, Maybe) or isinstance(b, Maybe):
        return flow.by_presence(cx, (a, b), lambda *known: binary(cx, fn, *known))
    if sets.is_set(a) or sets.is_set(b):
        a, b = sets.as_operand(cx, a), sets.as_operand(cx, b)
    if (
        isinstance(a, Const)
        and isinstance(b, Const)
        and not is_const(a, None)
        and not is_const(b, None)
    ):
        if (folded := rule_calls.fold(cx, fn, (a, b), {})) is not None:
            return folded
    if is_number(a) and is_number(b):
        return _arithmetic(cx, fn, a, b)
    if objects.is_instance(a) or objects.is_instance(b):
        found = objects.overloaded(cx, fn, a, b)
        if found is not NotImplemented:
            return found
    if fn in (operator.eq, operator.ne) and not (_is_numpy(a) or _is_numpy(b)):
        same = _equal(cx, a, b)
        return same if fn is operator.eq else unary(cx, operator.not_, same)
    if is_const(a, None) or is_const(b, None):
        if fn in (operator.eq, operator.ne):
            raise NotStatic("each entry of an array is compared with None")
        cx.fail(TypeError, f"unsupported operand for {fn.__name__}: None")
    if _is_text(a) and fn is operator.mod:
        args = (a, trees.to_tree(cx, b, for_display=True))
        return cx.builder.typed(fn, args, {}, Opaque(str), cx.builder.rules(str.format)).results[0]
    if _is_text(a) and _is_text(b) and fn is operator.add:
        return format_text(cx, "{}{}", [a, b], {})
    if _converts(cx, fn, a, b) or _converts(cx, fn, b, a):
        return rule_calls.apply(cx, fn, (a, b), {})
    return container_operators.combine(cx, fn, a, b)


def _arithmetic(cx: Context, fn: Any, a: Value, b: Value) -> Abstract:
    result = rule_calls.apply(cx, fn, (a, b), {})
    is_python = all(kind.form == "python" for kind in result.number.kinds)
    if fn is operator.pow and is_python and is_integer(result.type):
        if not (isinstance(b, Const) and b.value >= 0):  # `2 ** -1` is a float
            result.type = Number(result.number.kinds | Const(0.5).number.kinds)
    return result


def _equal(cx: Context, a: Abstract, b: Abstract) -> Value:
    def every(pairs: list[tuple[Abstract, Abstract]]) -> Value:
        if not pairs:
            return TRUE
        same = as_flag(cx, truth(cx, binary(cx, operator.eq, *pairs[0])))
        found: Value = flow.branch(cx, same, lambda: every(pairs[1:]), lambda: FALSE)
        return found

    left, right = cx.fixed_items(a), cx.fixed_items(b)
    if left is not None and right is not None:
        if len(left) != len(right) or is_list(a) != is_list(b):
            return FALSE
        return every(list(zip(left, right, strict=True)))
    if isinstance(a, Const) and isinstance(b, Const):
        return Const(bool(a.value == b.value))
    for one, other in ((a, b), (b, a)):
        is_word = isinstance(one, Const) and isinstance(one.value, str | None)
        if is_word and (is_number(other) or cx.fixed_items(other) is not None):
            return FALSE
        is_pythons = is_number(one) and all(kind.form == "python" for kind in one.number.kinds)
        if is_pythons and cx.fixed_items(other) is not None:
            return FALSE
    if all(
        isinstance(v, tuple) or (isinstance(v, Value) and isinstance(v.type, Shape | Opaque))
        for v in (a, b)
    ):
        args = (trees.to_tree(cx, a), trees.to_tree(cx, b))
        if all(
            is_label(v) or not isinstance(v.type, Opaque)  # other text may hold a tied number
            for v in leaves(args)
        ):
            return cx.builder.typed(operator.eq, args, {}, TRUE.type).results[0]
    raise NotStatic("objects are compared at run time")


def is_label(value: Abstract) -> bool:
    """Whether it is a constant object, one of several that branches choose from, or a part."""
    if not isinstance(value, Value) or not isinstance(value.type, Opaque):
        return False
    if isinstance(value.op, If):
        place = value.op.results.index(value)
        return all(is_label(block.yields[place]) for block in value.op.blocks)
    return (
        is_label(op.args[0]) if (op := made_by(value, operator.getitem)) else type(value) is Const
    )


def unary(cx: Context, fn: Any, a: Abstract) -> Any:
    if objects.is_instance(a):
        return objects.call_method(cx, a, operators.method_name(fn))
    if not is_number(a):
        raise NotStatic(f"`{fn.__name__}` is applied to an object that is known only at run time")
    return rule_calls.fold(cx, fn, (a,), {}) or rule_calls.apply(cx, fn, (a,), {})


def truth(cx: Context, value: Abstract) -> Value:
    """A value whose truth is that of `value`."""
    if isinstance(value, Const):
        try:
            return Const(bool(value.value))
        except Exception as error:
            raise NotStatic(f"a test raises {error!r}") from None
    if is_number(value):
        number: Value = value
        return binary(cx, operator.ne, number, Const(0)) if can_vary(number.type) else number
    if objects.is_instance(value) and not isinstance(value, NamedRow):
        for name in ("__bool__", "__len__"):
            if objects.has_method(cx, value, name):
                return truth(cx, objects.call_method(cx, value, name))
        return TRUE
    if isinstance(value, Maybe):
        found: Value = flow.branch(
            cx, value.flag, lambda: as_flag(cx, truth(cx, value.value)), lambda: FALSE
        )
        return found
    if objects.is_callable(cx, value):
        return TRUE
    return truth(cx, length(cx, value))


def as_flag(cx: Context, value: Value) -> Value:
    if value.number.is_scalar and value.number.dtype.kind == "b":
        return value
    return Const(bool(value.value)) if isinstance(value, Const) else cx.builder.call(bool, value)


def identical(cx: Context, a: Abstract, b: Abstract) -> Value:
    if isinstance(a, Const) and not isinstance(b, Const):
        a, b = b, a
    if isinstance(a, Maybe) and is_const(b, None):
        absent: Value = unary(cx, operator.not_, a.flag)
        return absent
    if isinstance(a, Const) and isinstance(b, Const):
        return Const(a.value is b.value)
    if isinstance(b, Const) and not isinstance(a, Maybe):
        if not isinstance(a, Value) or type(b.value) not in objects.classes_of(cx, a):
            return FALSE
    if a is b:
        return TRUE
    if isinstance(b, Const) and type(b.value) is bool and objects.classes_of(cx, a) == {bool}:
        flag: Value = a if b.value else unary(cx, operator.not_, a)
        return flag
    if (
        isinstance(a, Ref)
        and isinstance(b, Ref)
        and None in (a.path or a.mirror, b.path or b.mirror)
    ):
        return FALSE
    raise NotStatic("the identity of an object is known only at run time")


def is_in(cx: Context, item: Abstract, container: Abstract) -> Value:
    if sets.is_set(container):
        container = sets.members(cx, container, item)
    if container_kind(container) == "dict":
        key = subscripts.key_in(cx, container, item)
        return Const(key in subscripts.entries_for(cx, container, key))
    if isinstance(container, Table):
        return tables.has(cx, container, item)
    if isinstance(container, Const) and isinstance(item, Const):
        return Const(item.value in container.value)
    if objects.is_instance(container) and objects.has_method(cx, container, "__contains__"):
        return truth(cx, objects.call_method(cx, container, "__contains__", item))
    rule = sequences.has_entry if _is_numpy(container) else sequences.contains
    found: Value = rule_calls.expand(cx, rule, (container, item), {})
    return found


def require_items(value: Abstract) -> None:
    if is_const(value, None) or (is_number(value) and value.number.shape == ()):
        raise Certain(TypeError, "a single value is counted or looped over")


def length(cx: Context, value: Abstract) -> Value:
    value = sets.as_constant(cx, as_list(value))
    if isinstance(value, Const) and hasattr(value.value, "__len__"):
        return Const(len(value.value))
    if container_kind(value) in ("list", "dict"):
        return Const(len(cx.content(value)))
    if isinstance(value, tuple) or isinstance(value, NamedRow):
        return Const(len(value if isinstance(value, tuple) else value.items))
    if isinstance(value, DictView) or isinstance(value, Rows):
        return length(cx, value.items[0])
    if isinstance(value, Segment):
        return nested_lists.length(cx, value)
    if isinstance(value, Table):
        return length(cx, value.values)
    if isinstance(value, Range):
        return iteration.range_length(cx, value.items)
    if objects.is_instance(value):
        found: Value = objects.call_method(cx, value, "__len__")
        return found
    type_ = getattr(value, "type", None)
    if isinstance(type_, Shape) and type_.dims is not None:
        return Const(len(type_.dims))
    if isinstance(type_, Number) and type_.shape and isinstance(type_.shape[0], int):
        return Const(type_.shape[0])
    require_items(value)
    if not isinstance(type_, Number | ListOf | Shape):
        raise NotStatic("`len` is applied to an object that is known only at run time")
    return cx.builder.call(len, value)


def smaller(cx: Context, a: Value, b: Value) -> Value:
    if isinstance(a, Const) and isinstance(b, Const):
        return Const(min(a.value, b.value))
    terms = a.number.length, b.number.length
    type_ = integer(None if None in terms else derive("min({}, {})", *terms))
    return cx.builder.typed(min, (a, b), {}, type_, cx.builder.rules(operator.index)).results[0]


def format_text(cx: Context, template: str, args: Any, kwargs: dict[str, Abstract]) -> Abstract:
    folded = rule_calls.fold(cx, template.format, tuple(args), kwargs)
    if folded is not None:
        return folded
    fields = [trees.to_tree(cx, arg, for_display=True) for arg in args]
    named = {name: trees.to_tree(cx, arg, for_display=True) for name, arg in kwargs.items()}
    return cx.builder.call(str.format, template, *fields, **named)


def plain_int(value: Any) -> Any:
    """A member of an `IntEnum` as its number. Anything else is left as it is."""
    member = value.value if isinstance(value, Const) else None
    return (
        Const(int(member)) if isinstance(member, enum.Enum) and isinstance(member, int) else value
    )


def as_int(cx: Context, value: Abstract) -> Value:
    value = plain_int(value)
    if not is_number(value):
        raise NotStatic("an int is expected")
    result: Value = value if is_integer(value.type) else unary(cx, operator.index, value)
    return result
