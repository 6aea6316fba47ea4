"""The builtins, and the questions about types, that are answered at compile time."""

from __future__ import annotations

import abc
import copy
import functools
import itertools
import operator
import types
import typing
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.frontend import operators, scopes, synthetic
from s2s.ir.nodes import Const, Value, is_const
from s2s.rules import queries
from s2s.rules.python import sequences
from s2s.runtime import helpers
from s2s.specialize import (
    calls,
    iteration,
    methods,
    objects,
    operations,
    rule_calls,
    sets,
    subscripts,
    tables,
    variables,
)
from s2s.specialize.context import INTRINSICS, Context, intrinsic
from s2s.specialize.values import (
    FALSE,
    NONE,
    UNBOUND,
    Abstract,
    Missing,
    Partial,
    Range,
    Ref,
    Rows,
    Slice,
    Super,
    container_kind,
    is_list,
    is_number,
    is_runtime_list,
)

for _fn in [*operators.BINARY.values(), *operators.COMPARISONS.values()]:
    INTRINSICS[_fn] = lambda cx, a, b, *, fn=_fn: operations.binary(cx, fn, a, b)
for _fn in operators.IN_PLACE.values():
    INTRINSICS[_fn] = lambda cx, a, b, *, fn=_fn: subscripts.in_place(cx, fn, a, b)
for _fn in (operator.neg, operator.pos, operator.invert):
    INTRINSICS[_fn] = lambda cx, a, *, fn=_fn: operations.unary(cx, fn, a)
INTRINSICS[operator.getitem] = lambda cx, a, b: subscripts.subscript(cx, a, b)
INTRINSICS[len] = lambda cx, a: operations.length(cx, a)
INTRINSICS[pow] = lambda cx, a, b: operations.binary(cx, operator.pow, a, b)
INTRINSICS[callable] = lambda cx, a: Const(objects.is_callable(cx, a))
INTRINSICS[object.__init__] = lambda cx, a: NONE
INTRINSICS[queries.is_literal] = lambda cx, a: Const(isinstance(a, Const))
INTRINSICS[queries.literal] = lambda cx, a: cx.lift(cx.literal(a))
INTRINSICS[queries.is_fixed] = lambda cx, a: Const(
    not isinstance(a, Rows) and cx.fixed_items(a) is not None
)
INTRINSICS[synthetic.init_fields] = lambda cx, a: cx.lift(synthetic.init_fields(cx.literal(a)))


@intrinsic(queries.has_rank)
def _has_rank(cx: Context, a: Abstract) -> Abstract:
    if not is_number(a):
        raise NotStatic("a rule gets an object that is not a plain array")
    return Const(a.number.rank is not None)


@intrinsic(queries.is_compensated)
def _is_compensated(cx: Context, total: Abstract) -> Abstract:
    classes = objects.classes_of(cx, total) - {int, bool} if is_number(total) else set()
    return Const(bool(classes) and classes <= queries.COMPENSATED)


@intrinsic(queries.at_run_time)
def _give_up(cx: Context) -> Abstract:
    raise NotStatic("the structure of a library's object is known only at run time")


@intrinsic(operator.setitem)
def _setitem(cx: Context, container: Abstract, index: Abstract, value: Abstract) -> Abstract:
    subscripts.store_item(cx, container, index, value)
    return NONE


def scatter_by(fn: Any) -> Any:
    def scatter(cx: Context, array: Abstract, index: Abstract, value: Abstract) -> Abstract:
        value = rule_calls.as_array(cx, value)
        if not is_number(array) or not is_number(value):
            raise NotStatic("an object is added to an array")
        subscripts.write_array(cx, fn, array, subscripts.array_index(cx, index), value)
        return NONE

    return scatter


INTRINSICS[helpers.add_at] = scatter_by(helpers.add_at)


@intrinsic(bool, operator.truth)
def _bool(cx: Context, value: Abstract = FALSE) -> Abstract:
    flag = operations.truth(cx, value)
    return flag if isinstance(flag, Const) else cx.builder.call(bool, flag)


def _by_method(name: str) -> Any:
    def call(cx: Context, *args: Abstract) -> Abstract:
        if args and objects.is_instance(args[0]):
            return objects.call_method(cx, args[0], name, *args[1:])
        return NotImplemented

    return call


INTRINSICS.update({fn: _by_method(f"__{fn.__name__}__") for fn in (abs, float, divmod, round)})


@intrinsic(range)
def _range(cx: Context, *bounds: Abstract) -> Abstract:
    ints = tuple(operations.as_int(cx, bound) for bound in bounds)
    if not 1 <= len(ints) <= 3 or any(is_const(step, 0) for step in ints[2:]):
        raise NotStatic("`range` is called in an unusual way")
    return Range((Const(0), *ints, Const(1)) if len(ints) == 1 else (*ints, Const(1))[:3])


@intrinsic(slice)
def _slice(cx: Context, *ends: Abstract) -> Abstract:
    return Slice((NONE, *ends, NONE) if len(ends) == 1 else (*ends, NONE)[:3])


@intrinsic(zip)
def _zip(cx: Context, *parts: Abstract, strict: Abstract = FALSE) -> Abstract:
    return iteration.new_iterator(cx, iteration.Zip(parts, cx.literal(strict)))


@intrinsic(enumerate)
def _enumerate(cx: Context, iterable: Abstract, start: Abstract = None) -> Abstract:
    return iteration.new_iterator(cx, iteration.Enumerate(iterable, start or Const(0)))


@intrinsic(reversed)
def _reversed(cx: Context, items: Abstract) -> Abstract:
    return iteration.new_iterator(cx, iteration.Reversed(items, iteration.size_mark(cx, items)))


@intrinsic(itertools.count)
def _count(cx: Context, start: Abstract = None) -> Abstract:
    return iteration.new_iterator(cx, iteration.Count(start or Const(0)))


@intrinsic(iter)
def _iter(cx: Context, items: Abstract) -> Abstract:
    if container_kind(items) == "iterator":
        return items
    operations.require_items(items)
    iterator = rule_calls.expand(cx, sequences.each, (items,), {})
    is_array = is_number(items) and items.number.rank
    if is_array or is_list(items) or isinstance(items, tuple) or container_kind(items) == "dict":
        cx.untried.discard(iterator)  # no handler can be waiting
    return iterator


@intrinsic(map, filter)
def _lazy(cx: Context, fn: Abstract, *sources: Abstract, **options: Abstract) -> Abstract:
    """Their rules are generators, which would raise only when they are read."""
    for items in sources:
        operations.require_items(items)
    return NotImplemented


@intrinsic(next)
def _next(cx: Context, items: Abstract, *default: Abstract) -> Abstract:
    if container_kind(items) != "iterator":
        raise NotStatic("an iterator from outside is advanced")
    return rule_calls.expand(cx, sequences.first, (items, *default), {})


@intrinsic(tuple)
def _tuple(cx: Context, items: Abstract = ()) -> Abstract:
    return iteration.items_of(cx, items)


@intrinsic(list)
def _list(cx: Context, items: Abstract = ()) -> Abstract:
    operations.require_items(items)
    return rule_calls.expand(cx, sequences.copied, (items,), {})


@intrinsic(dict)
def _dict(cx: Context, source: Abstract = (), /, **named: Abstract) -> Abstract:
    return tables.new_dict(cx, methods.entries_of(cx, source, **named))


@intrinsic(sorted)
def _sorted(
    cx: Context, items: Abstract, *, key: Abstract = NONE, reverse: Abstract = FALSE
) -> Abstract:
    def rank(item: Abstract) -> Any:
        return cx.literal(item if is_const(key, None) else calls.call(cx, key, (item,), {}))

    if isinstance(items, Const) and sets.is_set(items) and is_const(key, None):
        items = cx.lift(tuple(items.value))  # its order does not matter
    every = iteration.items_of(cx, items)
    if is_const(key, None) and all(isinstance(item, tuple) and item for item in every):
        heads = [cx.literal(item[0]) for item in every]  # the items of a dict, for one
        if len(set(heads)) == len(heads):
            return cx.new_list(
                sorted(every, key=lambda i: cx.literal(i[0]), reverse=cx.literal(reverse))
            )
    return cx.new_list(sorted(every, key=rank, reverse=cx.literal(reverse)))


@intrinsic(str, format)
def _text(cx: Context, value: Abstract, *spec: Abstract) -> Abstract:
    if rule_calls.is_constant(cx, value) or spec or not is_number(value):
        return NotImplemented
    return operations.format_text(cx, "{}", [value], {})


@intrinsic(print)
def _print(cx: Context, *values: Abstract, **options: Abstract) -> Abstract:
    if "file" in options and cx.options.is_fragment:
        raise NotStatic("what is printed to a file may be read back")
    return NotImplemented


def verdict(answers: set[bool]) -> Value:
    if len(answers) > 1:
        raise NotStatic("the class of a value depends on the path")
    return Const(*answers)


@intrinsic(isinstance)
def _isinstance(cx: Context, value: Abstract, classes: Abstract) -> Abstract:
    is_iterator = container_kind(value) == "iterator"
    own = iteration.classes(value) if is_iterator else objects.classes_of(cx, value)
    wanted = cx.literal(classes)
    return verdict({_is_subclass(cx, cls, wanted) for cls in own})


def _is_subclass(cx: Context, cls: type, wanted: Any) -> bool:
    if isinstance(wanted, tuple) or typing.get_origin(wanted) in (types.UnionType, typing.Union):
        options = wanted if isinstance(wanted, tuple) else typing.get_args(wanted)
        return any(_is_subclass(cx, cls, option) for option in options)
    guard = cx.inputs.guard
    check: Any = type(typing.get_origin(wanted) or wanted).__instancecheck__
    if check not in (type.__instancecheck__, abc.ABCMeta.__instancecheck__):
        raise NotStatic("a class decides for each object whether it is an instance")
    if check is not type.__instancecheck__ and not cx.in_rule:  # classes can be registered later
        question = f"issubclass({guard.constant(cls)}, {guard.constant(wanted)})"
        guard.reject(f"{question} is not {issubclass(cls, wanted)}")
    if guard.member(cls, "__class__") is not object.__dict__["__class__"]:
        raise NotStatic("an object claims another class")
    return issubclass(cls, wanted)


@intrinsic(type)
def _type(cx: Context, value: Abstract) -> Abstract:
    classes = objects.classes_of(cx, value)
    verdict({True, len(classes) == 1})
    return Const(*classes)


@intrinsic(getattr)
def _getattr(cx: Context, owner: Abstract, name: Abstract, default: Abstract = None) -> Abstract:
    try:
        return objects.get_attribute(cx, owner, cx.literal(name))
    except Missing:
        if default is None:
            raise
        return default


@intrinsic(hasattr)
def _hasattr(cx: Context, owner: Abstract, name: Abstract) -> Abstract:
    if is_number(owner):
        classes = objects.classes_of(cx, owner)
        return verdict({operators.instances_have(cls, cx.literal(name)) for cls in classes})
    return Const(_getattr(cx, owner, name, UNBOUND) is not UNBOUND)


@intrinsic(setattr)
def _setattr(cx: Context, owner: Abstract, name: Abstract, value: Abstract) -> Abstract:
    objects.set_attribute(cx, owner, cx.literal(name), value)
    return NONE


@intrinsic(object.__setattr__)
def _set_plainly(cx: Context, owner: Abstract, name: Abstract, value: Abstract) -> Abstract:
    objects.set_attribute(cx, owner, cx.literal(name), value, plainly=True)
    return NONE


@intrinsic(super)
def _super(cx: Context, cls: Abstract = None, instance: Abstract = None) -> Abstract:
    if cls is None:
        cls = variables.load(cx, "__class__")
        instance = variables.load(cx, scopes.parameters(cx.frame.definition.node)[0])
    return Super((instance,), cx.literal(cls))


@intrinsic(functools.partial)
def _partial(cx: Context, fn: Abstract, /, *args: Abstract, **named: Abstract) -> Abstract:
    return Partial((fn, args, tuple(named.values())), tuple(named))


@intrinsic(functools.wraps)
def _wraps(cx: Context, wrapped: Abstract) -> Abstract:
    return Const(sequences.identity)


@intrinsic(copy.copy)
def _copy(cx: Context, value: Abstract) -> Abstract:
    kind = container_kind(value)
    if kind == "list" or is_runtime_list(value):
        return _list(cx, value)
    if is_number(value):
        return value if value.number.is_scalar else rule_calls.apply(cx, np.copy, (value,), {})
    if isinstance(value, Ref) and kind in ("dict", "object"):
        hooks = "copy getstate setstate reduce reduce_ex getnewargs getnewargs_ex".split()
        if not any(objects.has_method(cx, value, f"__{name}__") for name in hooks):
            (made := cx.new(kind, value.cls, cx.content(value))).factory = value.factory
            return made
    raise NotStatic("an object is copied at run time")


@intrinsic(copy.deepcopy)
def _deepcopy(cx: Context, value: Abstract) -> Abstract:
    """One number or array needs no record of what has been copied."""
    if is_const(value, None):
        return value
    return _copy(cx, value) if is_number(value) else NotImplemented
