"""Reading and writing items, and updates in place."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.frontend import operators
from s2s.ir import indexing, markers, nodes
from s2s.ir.nodes import Block, Const, Tree, Value, is_const, made_by, map_tree
from s2s.ir.primitive import Primitive
from s2s.ir.types import ListOf, Number, Shape, can_vary, is_integer
from s2s.rules.python import sequences
from s2s.runtime import helpers
from s2s.specialize import (
    calls,
    flow,
    iteration,
    merging,
    methods,
    nested_lists,
    objects,
    operations,
    row_lists,
    rule_calls,
    runtime_lists,
    sets,
    tables,
    trees,
)
from s2s.specialize.context import Context
from s2s.specialize.values import (
    Abstract,
    Certain,
    Column,
    Lesson,
    Maybe,
    Range,
    Ref,
    Rows,
    Segment,
    Slice,
    Table,
    as_list,
    container_kind,
    is_list,
    is_number,
    is_runtime_list,
)

_PURE = Primitive("constant")


def key_of(cx: Context, key: Abstract) -> Any:
    try:
        return cx.literal(key)
    except NotStatic as failure:
        failure.needs_position = True
        raise


def key_in(cx: Context, mapping: Abstract, key: Abstract) -> Any:
    tables.prefer_for(cx, mapping, key)
    found = key_of(cx, key)
    try:
        hash(found)
    except TypeError as error:
        cx.fail(TypeError, str(error))
    return found


def entries_for(cx: Context, mapping: Abstract, key: Any) -> dict[Any, Abstract]:
    """Enough of a dict to look up `key`."""
    found = cx.inputs.look_up(mapping, key)
    return cx.content(mapping) if found is None else found


def array_index(cx: Context, index: Abstract) -> Tree:
    def position(value: Value) -> Value:
        is_inexact = is_number(value) and value.number.is_scalar and can_vary(value.type)
        return operations.as_int(cx, value) if is_inexact else operations.plain_int(value)

    return map_tree(position, trees.to_tree(cx, index))


def subscript(cx: Context, container: Abstract, index: Abstract) -> Any:
    if isinstance(container, Maybe) or isinstance(index, Maybe):
        return flow.by_presence(cx, (container, index), lambda *known: subscript(cx, *known))
    if is_const(container, None):
        cx.fail(TypeError, "'NoneType' object is not subscriptable")
    if objects.is_instance(container) and objects.has_method(cx, container, "__getitem__"):
        return objects.call_method(cx, container, "__getitem__", index)
    if not isinstance(index, Slice):
        container = as_list(container)
    elif isinstance(container, Column):
        return Column((subscript(cx, container.items[0], index),))
    if isinstance(container, Rows):
        return row_lists.item(cx, container, index)
    if isinstance(container, Segment):
        return nested_lists.item(cx, container, index)
    if isinstance(container, Table):
        return tables.item(cx, container, index)
    if is_number(container):
        if container.number.shape == () and is_number(index) and is_integer(index.type):
            forms = {kind.form == "python" for kind in container.number.kinds}
            if len(forms) == 1:
                raise Certain(TypeError if True in forms else IndexError, "a number is indexed")
        return cx.builder.call(operator.getitem, container, array_index(cx, index))
    if container_kind(container) == "dict":
        return _entry(cx, container, index)
    if operations.is_label(container) and not isinstance(container, Const):
        args = (container, trees.to_tree(cx, cx.lift(key_of(cx, index))))
        return cx.builder.typed(operator.getitem, args, {}, container.type, _PURE).results[0]
    if isinstance(container, Const) or isinstance(container, Range):
        found = rule_calls.fold(cx, operator.getitem, (container, cx.lift(key_of(cx, index))), {})
        if found is None:
            raise NotStatic("a range is indexed")
        return found
    if is_runtime_list(container) and isinstance(index, Slice):
        return rule_calls.expand(cx, sequences.sliced, (container, *index.items), {})
    is_shape = isinstance(container, Value) and isinstance(container.type, Shape)
    if is_runtime_list(container) or (
        is_shape and is_number(index) and not _is_fixed_axis(container, index)
    ):
        return cx.builder.call(operator.getitem, container, operations.as_int(cx, index))
    return _fixed_item(cx, container, index)


def _entry(cx: Context, mapping: Abstract, index: Abstract) -> Abstract:
    entries = entries_for(cx, mapping, key := key_in(cx, mapping, index))
    if key in entries:
        return cx.usable(entries[key])
    factory = getattr(mapping, "factory", None)
    if trees.class_of_container(mapping) is dict or is_const(factory, None):
        cx.fail(KeyError, trees.to_tree(cx, index))
    if factory is None:
        raise NotStatic("a missing entry is made at run time")
    made = calls.call(cx, factory, (), {})
    methods.store(cx, mapping, key, made)
    return made


def _is_fixed_axis(shape: Value, index: Value) -> bool:
    return isinstance(index, Const) and getattr(shape.type, "dims", None) is not None


def _fixed_item(cx: Context, container: Abstract, index: Abstract) -> Abstract:
    is_fixed_list = container_kind(container) == "list"
    items = cx.content(container) if is_fixed_list else cx.fixed_items(container)
    if items is None:
        raise NotStatic("an object that is known only at run time is indexed")
    if is_number(index) and not cx.inputs.can_fix(index):
        return cx.builder.call(
            operator.getitem, _at_run_time(cx, container, items), operations.as_int(cx, index)
        )
    try:
        found = items[key_of(cx, index)]
    except (IndexError, TypeError) as error:
        cx.fail(type(error), str(error))
    if not isinstance(index, Slice):
        return cx.usable(found)
    return cx.new_list(found) if is_fixed_list else found


def _at_run_time(cx: Context, container: Abstract, items: tuple[Abstract, ...]) -> Value:
    """A fixed sequence that is indexed by a variable, as a run-time list."""
    if not items:
        cx.fail(IndexError, "index out of range")
    summary = runtime_lists.summary_of(items)
    if isinstance(container, Ref) and (Lesson.MIXED, container.site) not in cx.facts:
        rows = merging.frozen_objects(items, cx.content)
        runtime_lists.learn(cx.facts, runtime_lists.promotion([container], rows))
    if summary is None or isinstance(container, Ref):
        raise NotStatic("a sequence of objects is indexed by a variable", needs_position=True)
    values = tuple(map(cx.usable, items))
    return cx.builder.typed(
        markers.NEW_LIST, values, {}, ListOf(runtime_lists.item_type(summary))
    ).results[0]


def store_item(cx: Context, container: Abstract, index: Abstract, value: Abstract) -> None:
    if is_number(container):
        given = rule_calls.as_array(cx, value)
        if not is_number(given):
            raise NotStatic("an object is stored in an array")
        write_array(cx, operator.setitem, container, array_index(cx, index), given)
    elif isinstance(container, Rows):
        row_lists.store(cx, container, index, value)
    elif isinstance(container, Segment):
        nested_lists.store(cx, container, index, value)
    elif is_runtime_list(container):
        item = runtime_lists.check_item(cx.facts, container, value)
        methods.write_list(cx, operator.setitem, container, operations.as_int(cx, index), item)
    elif container_kind(container) == "dict":
        methods.store(cx, container, key_in(cx, container, index), value)
    elif isinstance(container, Table):
        tables.store(cx, container, index, value)
    elif container_kind(container) == "list":
        if not isinstance(container, Ref):
            cx.change(container, None)  # a copy cannot change, but this learns what can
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
    if any(op.rule.writes for op in nodes.calls(since)):
        return False
    change = change if fn is operator.iadd else operations.unary(cx, operator.neg, change)
    write_array(cx, helpers.add_at, array, where, change)
    return True


def in_place(cx: Context, fn: Any, target: Abstract, change: Abstract) -> Abstract:
    if isinstance(target, Maybe) or isinstance(change, Maybe):
        return flow.by_presence(cx, (target, change), lambda *known: in_place(cx, fn, *known))
    if sets.is_set(target):
        raise NotStatic("a set is changed")
    plain = operators.PLAIN_FORM[fn]
    if is_list(target) and is_number(change) and fn is not operator.imul:  # NumPy's `__radd__`
        return operations.binary(cx, plain, target, change)
    if objects.is_instance(target) and objects.has_method(cx, target, operators.method_name(fn)):
        return objects.call_method(cx, target, operators.method_name(fn), change)
    if is_list(target) or container_kind(target) == "dict":
        if fn not in (operator.iadd, operator.ior):
            raise NotStatic("a list is repeated in place")
        objects.call_method(cx, target, "extend" if fn is operator.iadd else "update", change)
        return target
    if not is_number(target) or target.number.is_scalar:
        return operations.binary(cx, plain, target, change)
    change = rule_calls.as_array(cx, change)
    if not is_number(change):
        raise NotStatic("an array is updated with an object")
    if target.number.is_array and add_in_place(
        cx, fn, target, Const(...), change, len(cx.builder.block.ops)
    ):
        return target
    result = operations.binary(cx, plain, target, change)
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
