"""Operators, truth and subscripts, on whatever they are applied to."""

from __future__ import annotations

import enum
import operator
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.frontend import operators
from s2s.ir import indexing, markers
from s2s.ir.nodes import Block, Const, Tree, Value, calls, is_const, leaves, made_by, map_tree
from s2s.ir.types import ListOf, Number, Opaque, Shape, can_vary, derive, integer, is_integer
from s2s.rules.python import sequences
from s2s.runtime import helpers
from s2s.specialize import (
    containers,
    flow,
    iteration,
    library,
    lists,
    methods,
    objects,
    rows,
    trees,
)
from s2s.specialize.context import Context
from s2s.specialize.values import (
    FALSE,
    TRUE,
    Abstract,
    Fact,
    KnownSet,
    Maybe,
    Ref,
    container_kind,
    is_bundle,
    is_list,
    is_number,
    is_rows,
    is_runtime_list,
)


def learn(cx: Context, facts: tuple[Fact, ...]) -> None:
    lists.learn(cx.facts, facts)


def _is_text(value: Abstract) -> bool:
    return isinstance(value, Value) and value.type == Opaque(str)


def _is_numpy(value: Abstract) -> bool:
    return is_number(value) and value.number.is_array


def binary(cx: Context, fn: Any, a: Abstract, b: Abstract) -> Any:
    if isinstance(a, Maybe) or isinstance(b, Maybe):
        return flow.by_presence(cx, (a, b), lambda *known: binary(cx, fn, *known))
    if (
        isinstance(a, Const)
        and isinstance(b, Const)
        and not is_const(a, None)
        and not is_const(b, None)
    ):
        if (folded := library.fold(cx, fn, (a, b), {})) is not None:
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
        cx.fail(TypeError, f"unsupported operand for {fn.__name__}: None")
    if _is_text(a) and fn is operator.mod:
        args = (a, trees.to_tree(cx, b, for_display=True))
        return cx.builder.typed(fn, args, {}, Opaque(str), cx.builder.rules(str.format)).results[0]
    if _is_text(a) and _is_text(b) and fn is operator.add:
        return format_text(cx, "{}{}", [a, b], {})
    if _is_numpy(a) or _is_numpy(b):
        return library.apply(cx, fn, (a, b), {})
    return containers.combine(cx, fn, a, b)


def _arithmetic(cx: Context, fn: Any, a: Value, b: Value) -> Abstract:
    result = library.apply(cx, fn, (a, b), {})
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
        is_label = isinstance(one, Const) and isinstance(one.value, str | None)
        if is_label and (is_number(other) or cx.fixed_items(other) is not None):
            return FALSE
    if all(
        isinstance(v, tuple) or (isinstance(v, Value) and isinstance(v.type, Shape | Opaque))
        for v in (a, b)
    ):
        args = (trees.to_tree(cx, a), trees.to_tree(cx, b))
        if all(
            isinstance(v, Const) or _is_text(v) or not isinstance(v.type, Opaque)
            for v in leaves(args)
        ):
            return cx.builder.typed(operator.eq, args, {}, TRUE.type).results[0]
    raise NotStatic("objects are compared at run time")


def unary(cx: Context, fn: Any, a: Abstract) -> Any:
    if objects.is_instance(a):
        return objects.call_method(cx, a, operators.method_name(fn))
    if not is_number(a):
        raise NotStatic(f"`{fn.__name__}` is applied to an object that is known only at run time")
    return library.fold(cx, fn, (a,), {}) or library.apply(cx, fn, (a,), {})


def truth(cx: Context, value: Abstract) -> Value:
    """A value whose truth is that of `value`."""
    if isinstance(value, Const):
        try:
            return Const(bool(value.value))
        except Exception as error:
            raise NotStatic(f"a test raises {error!r}") from None
    if is_number(value):
        number: Value = value
        return number
    if objects.is_instance(value) and not is_bundle(value, "named"):
        for name in ("__bool__", "__len__"):
            if objects.has_method(value, name):
                return truth(cx, objects.call_method(cx, value, name))
        return TRUE
    if isinstance(value, Maybe):
        found: Value = flow.branch(
            cx, value.flag, lambda: as_flag(cx, truth(cx, value.value)), lambda: FALSE
        )
        return found
    if objects.is_callable(value):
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
    if (
        isinstance(a, Ref)
        and isinstance(b, Ref)
        and None in (a.path or a.mirror, b.path or b.mirror)
    ):
        return FALSE
    raise NotStatic("the identity of an object is known only at run time")


def is_in(cx: Context, item: Abstract, container: Abstract) -> Value:
    if container_kind(container) == "dict":
        return Const(key_of(cx, item) in cx.content(container))
    if isinstance(container, Const) and isinstance(item, Const):
        return Const(item.value in container.value)
    if objects.is_instance(container) and objects.has_method(container, "__contains__"):
        return truth(cx, objects.call_method(cx, container, "__contains__", item))
    found: Value = library.expand(cx, sequences.contains, (container, item), {})
    return found


def length(cx: Context, value: Abstract) -> Value:
    if isinstance(value, Const) and hasattr(value.value, "__len__"):
        return Const(len(value.value))
    if container_kind(value) in ("list", "dict"):
        return Const(len(cx.content(value)))
    if isinstance(value, tuple) or is_bundle(value, "named"):
        return Const(len(value if isinstance(value, tuple) else value.items))
    if is_bundle(value, "view") or is_rows(value):
        return length(cx, value.items[0])
    if is_bundle(value, "range"):
        return iteration.range_length(cx, value.items)
    if objects.is_instance(value):
        found: Value = objects.call_method(cx, value, "__len__")
        return found
    type_ = getattr(value, "type", None)
    if isinstance(type_, Shape) and type_.dims is not None:
        return Const(len(type_.dims))
    if isinstance(type_, Number) and type_.shape and isinstance(type_.shape[0], int):
        return Const(type_.shape[0])
    if not isinstance(type_, Number | ListOf | Shape) or getattr(type_, "shape", None) == ():
        raise NotStatic("`len` is applied to an object that is known only at run time")
    return cx.builder.call(len, value)


def smaller(cx: Context, a: Value, b: Value) -> Value:
    if isinstance(a, Const) and isinstance(b, Const):
        return Const(min(a.value, b.value))
    terms = a.number.length, b.number.length
    type_ = integer(None if None in terms else derive("min({}, {})", *terms))
    return cx.builder.typed(min, (a, b), {}, type_, cx.builder.rules(operator.index)).results[0]


def format_text(cx: Context, template: str, args: Any, kwargs: dict[str, Abstract]) -> Abstract:
    folded = library.fold(cx, template.format, tuple(args), kwargs)
    if folded is not None:
        return folded
    fields = [trees.to_tree(cx, arg, for_display=True) for arg in args]
    named = {name: trees.to_tree(cx, arg, for_display=True) for name, arg in kwargs.items()}
    return cx.builder.call(str.format, template, *fields, **named)


def _plain_int(value: Any) -> Any:
    """A member of an `IntEnum` as its number. Anything else is left as it is."""
    member = value.value if isinstance(value, Const) else None
    return (
        Const(int(member)) if isinstance(member, enum.Enum) and isinstance(member, int) else value
    )


def as_int(cx: Context, value: Abstract) -> Value:
    value = _plain_int(value)
    if not is_number(value):
        raise NotStatic("an int is expected")
    result: Value = value if is_integer(value.type) else unary(cx, operator.index, value)
    return result


def key_of(cx: Context, key: Abstract) -> Any:
    try:
        return cx.literal(key)
    except NotStatic as failure:
        failure.needs_position = True
        raise


def array_index(cx: Context, index: Abstract) -> Tree:
    def position(value: Value) -> Value:
        is_inexact = is_number(value) and value.number.is_scalar and can_vary(value.type)
        return as_int(cx, value) if is_inexact else _plain_int(value)

    return map_tree(position, trees.to_tree(cx, index))


def subscript(cx: Context, container: Abstract, index: Abstract) -> Any:
    if isinstance(container, Maybe) or isinstance(index, Maybe):
        return flow.by_presence(cx, (container, index), lambda *known: subscript(cx, *known))
    if is_const(container, None):
        cx.fail(TypeError, "'NoneType' object is not subscriptable")
    if objects.is_instance(container) and objects.has_method(container, "__getitem__"):
        return objects.call_method(cx, container, "__getitem__", index)
    if is_rows(container):
        return rows.item(cx, container, index)
    if is_number(container):
        return cx.builder.call(operator.getitem, container, array_index(cx, index))
    if container_kind(container) == "dict":
        key, entries = key_of(cx, index), cx.content(container)
        return (
            cx.usable(entries[key])
            if key in entries
            else cx.fail(KeyError, trees.to_tree(cx, index))
        )
    if isinstance(container, Const) or is_bundle(container, "range"):
        found = library.fold(cx, operator.getitem, (container, cx.lift(key_of(cx, index))), {})
        if found is None:
            raise NotStatic("a range is indexed")
        return found
    if is_runtime_list(container) and is_bundle(index, "slice"):
        return library.expand(cx, sequences.sliced, (container, *index.items), {})
    is_shape = isinstance(container, Value) and isinstance(container.type, Shape)
    if is_runtime_list(container) or (
        is_shape and is_number(index) and not _is_fixed_axis(container, index)
    ):
        return cx.builder.call(operator.getitem, container, as_int(cx, index))
    return _fixed_item(cx, container, index)


def _is_fixed_axis(shape: Value, index: Value) -> bool:
    return isinstance(index, Const) and getattr(shape.type, "dims", None) is not None


def _fixed_item(cx: Context, container: Abstract, index: Abstract) -> Abstract:
    is_fixed_list = container_kind(container) == "list"
    items = cx.content(container) if is_fixed_list else cx.fixed_items(container)
    if items is None:
        raise NotStatic("an object that is known only at run time is indexed")
    if is_number(index) and not cx.inputs.can_fix(index):
        return cx.builder.call(
            operator.getitem, _at_run_time(cx, container, items), as_int(cx, index)
        )
    try:
        found = items[key_of(cx, index)]
    except (IndexError, TypeError) as error:
        cx.fail(type(error), str(error))
    if not is_bundle(index, "slice"):
        return cx.usable(found)
    return cx.new_list(found) if is_fixed_list else found


def _at_run_time(cx: Context, container: Abstract, items: tuple[Abstract, ...]) -> Value:
    """A fixed sequence that is indexed by a variable, as a run-time list."""
    if not items:
        cx.fail(IndexError, "index out of range")
    summary = lists.summary_of(items)
    if isinstance(container, Ref) and ("mixed", container.site) not in cx.facts:
        learn(cx, lists.promotion([container], items))
    if summary is None or isinstance(container, Ref):
        raise NotStatic("a sequence of objects is indexed by a variable", needs_position=True)
    values = tuple(map(cx.usable, items))
    return cx.builder.typed(markers.NEW_LIST, values, {}, ListOf(lists.item_type(summary))).results[
        0
    ]


def store_item(cx: Context, container: Abstract, index: Abstract, value: Abstract) -> None:
    if is_number(container):
        given = library.as_array(cx, value)
        if not is_number(given):
            raise NotStatic("an object is stored in an array")
        write_array(cx, operator.setitem, container, array_index(cx, index), given)
    elif is_rows(container):
        rows.store(cx, container, index, value)
    elif is_runtime_list(container):
        item = lists.check_item(cx.facts, container, value)
        methods.write_list(cx, operator.setitem, container, as_int(cx, index), item)
    elif container_kind(container) == "dict":
        methods.store(cx, container, key_of(cx, index), value)
    elif container_kind(container) == "list":
        if is_number(index) and not cx.inputs.can_fix(index):
            _at_run_time(cx, container, (*cx.content(container), value))
        position = key_of(cx, index)
        methods.store(
            cx,
            container,
            position,
            iteration.items_of(cx, value) if isinstance(position, slice) else value,
        )
    else:
        objects.call_method(cx, container, "__setitem__", index, value)


def write_array(cx: Context, fn: Any, array: Value, index: Tree, value: Value) -> None:
    dtypes = {kind.dtype for kind in array.number.kinds if kind.form == "array"}
    if len(dtypes) != 1:
        raise NotStatic("the dtype of an array that is written depends on the path")
    indexing.indexed_type(array, index)
    cx.builder.do(fn, array, index, value)


def is_view(value: Abstract) -> bool:
    op = made_by(value, operator.getitem)
    return op is not None and value.number.is_array and indexing.is_basic(op.args[1])


def add_in_place(
    cx: Context, fn: Any, array: Abstract, index: Abstract, change: Abstract, mark: int
) -> bool:
    """Emit `array[index] += change` as one operation, if nothing was written since `mark`."""
    if fn not in (operator.iadd, operator.isub) or not (is_number(array) and is_number(change)):
        return False
    where, since = array_index(cx, index), Block(ops=cx.builder.block.ops[mark:])
    if not can_vary(array.type) or not can_vary(change.type) or indexing.may_repeat(where):
        return False
    if any(op.rule.writes for op in calls(since)):
        return False
    change = change if fn is operator.iadd else unary(cx, operator.neg, change)
    write_array(cx, helpers.add_at, array, where, change)
    return True


def in_place(cx: Context, fn: Any, target: Abstract, change: Abstract) -> Abstract:
    if isinstance(target, Maybe) or isinstance(change, Maybe):
        return flow.by_presence(cx, (target, change), lambda *known: in_place(cx, fn, *known))
    if isinstance(target, Const) and isinstance(target.value, KnownSet):
        raise NotStatic("a set is changed")
    plain = operators.PLAIN_FORM[fn]
    if is_list(target) and is_number(change) and fn is not operator.imul:  # NumPy's `__radd__`
        return binary(cx, plain, target, change)
    if objects.is_instance(target) and objects.has_method(target, operators.method_name(fn)):
        return objects.call_method(cx, target, operators.method_name(fn), change)
    if is_list(target) or container_kind(target) == "dict":
        if fn not in (operator.iadd, operator.ior):
            raise NotStatic("a list is repeated in place")
        objects.call_method(cx, target, "extend" if fn is operator.iadd else "update", change)
        return target
    if not is_number(target) or target.number.is_scalar:
        return binary(cx, plain, target, change)
    change = library.as_array(cx, change)
    if not is_number(change):
        raise NotStatic("an array is updated with an object")
    if target.number.is_array and add_in_place(
        cx, fn, target, Const(...), change, len(cx.builder.block.ops)
    ):
        return target
    result = binary(cx, plain, target, change)
    arrays = Number(frozenset(k for k in target.number.kinds if k.form == "array"), None)
    if not np.can_cast(result.number.dtype, arrays.dtype, "same_kind"):
        raise NotStatic("the result of an update does not fit its array")
    if target.number.is_array:
        write_array(cx, operator.setitem, target, Const(...), result)
        return target
    if result.number.dtype != arrays.dtype:
        raise NotStatic("an update casts its result on some paths only")
    cx.builder.do(markers.CLOBBER, target)
    return result
