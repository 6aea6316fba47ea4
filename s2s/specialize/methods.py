"""The methods of lists, tuples and dicts, and writes to containers."""

from __future__ import annotations

import operator
from typing import Any

from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.nodes import Const, Value, is_const, made_by
from s2s.rules.python import sequences
from s2s.specialize import (
    iteration,
    objects,
    row_lists,
    rule_calls,
    runtime_lists,
    subscripts,
    tables,
    trees,
)
from s2s.specialize.context import Context
from s2s.specialize.values import (
    NONE,
    Abstract,
    DictView,
    Lesson,
    NamedRow,
    Ref,
    Rows,
    Table,
    container_kind,
    is_runtime_list,
)

_WRITTEN_IN_PYTHON = {
    "extend": sequences.extend,
    "index": sequences.index,
    "count": sequences.count,
    "copy": sequences.copied,
}
_NEAR_THE_END = range(-8, -1)


def _callers(cx: Context, container: Abstract) -> Value | None:
    """The caller's own object, if a write to `container` must reach one."""
    while isinstance(container, Ref) and container.mirror is not None:
        container = container.mirror
    if not isinstance(container, Ref) or container.path is None:
        return None
    cx.inputs.changed.append(container.path)
    return cx.inputs.handle(container.path)


def _stored(cx: Context, value: Abstract) -> Any:
    if not isinstance(value, Value | tuple) and not getattr(value, "path", None):
        raise NotStatic("a new object is stored in one from outside")
    return (
        tuple(_stored(cx, item) for item in value)
        if isinstance(value, tuple)
        else trees.to_tree(cx, value, seen=set())
    )


def _change(cx: Context, container: Abstract, content: Any) -> None:
    """Replace the content of a container that is not the caller's."""
    if _callers(cx, container) is not None or getattr(container, "mirror", None):
        raise NotStatic("a container from outside is rearranged")
    cx.change(container, content)


def store(cx: Context, container: Abstract, key: Any, value: Abstract) -> None:
    """Set an item of a list or dict, or a field of an object."""
    if isinstance(container, row_lists.Member):
        container.store(cx, key, value)
        return
    content = cx.content(container)
    new: Any = list(content) if isinstance(content, tuple) else dict(content)
    if isinstance(key, slice):
        new[key] = value
        _change(cx, container, tuple(new))
        return
    try:
        new[key] = value
    except (IndexError, TypeError) as error:
        cx.fail(type(error), str(error))
    cx.change(container, tuple(new) if isinstance(content, tuple) else new)
    if container.mirror is not None:
        store(cx, container.mirror, key, value)
    elif (handle := _callers(cx, container)) is not None and cx.deferred:
        cx.deferred.store(container, key)
    elif handle is not None:
        marker = markers.STORE_FIELD if container.kind == "object" else markers.STORE
        cx.builder.do(marker, handle, trees.to_tree(cx, cx.lift(key)), _stored(cx, value))


def _append(cx: Context, container: Abstract, value: Abstract) -> None:
    is_callers = isinstance(container, Ref) and container.path is not None
    if (
        is_callers
        and (Lesson.READ, container.site) not in cx.facts
        and not container.load.cache_info().currsize
    ):
        cx.facts[Lesson.APPENDED, container.site] = True  # a history: its length must not matter
    else:
        cx.change(container, (*cx.content(container), value))
    if container.mirror is not None:
        _append(cx, container.mirror, value)
    elif (handle := _callers(cx, container)) is not None and cx.deferred:
        if (Lesson.APPENDED, container.site) not in cx.facts:
            raise NotStatic("a list from outside is both read and lengthened")
        call(cx, cx.deferred.tail(container), "append", (value,), {})
    elif handle is not None:
        cx.builder.do(markers.METHOD, handle, "append", _stored(cx, value))


def _may_be_same(list_: Any, new: Any) -> bool:
    if made_by(list_, markers.NEW_LIST):
        return list_ is new
    return not list_.type.sites.isdisjoint(new.type.sites)


def write_list(cx: Context, fn: Any, list_: Value, *args: Any) -> Abstract:
    if list_ in cx.inputs.leaves:
        if cx.options.is_fragment:
            raise NotStatic("a list from outside is changed")
        cx.inputs.changed.append(cx.inputs.leaves[list_])
    if any(_may_be_same(list_, other) for other in cx.sealed):
        raise NotStatic("a list is changed after it was put in another")
    if fn is not operator.setitem:
        cx.resized.append(list_)
    results = cx.builder.emit(fn, (list_, *args), {}).results
    return results[0] if results else NONE


def call(cx: Context, owner: Abstract, name: str, args: Any, kwargs: Any) -> Abstract:
    if container_kind(owner) == "dict":
        return _dict_method(cx, owner, name, args, kwargs)
    if isinstance(owner, Table) and not kwargs:
        return tables.call(cx, owner, name, args)
    if isinstance(owner, NamedRow) and name in ("_replace", "_asdict") and not args:
        fields = dict(zip(owner.cls._fields, owner.items, strict=True))
        if name == "_asdict":
            return cx.new("dict", dict, fields)
        if kwargs.keys() <= fields.keys():
            return owner.with_items(tuple((fields | kwargs).values()))
    if not kwargs and name in _WRITTEN_IN_PYTHON:
        return rule_calls.expand(cx, _WRITTEN_IN_PYTHON[name], (owner, *args), {})
    if not kwargs and isinstance(owner, Rows):
        return row_lists.call(cx, owner, name, args)
    if not kwargs and is_runtime_list(owner):
        return _runtime_list_method(cx, owner, name, args)
    if not kwargs and container_kind(owner) == "list":
        return _list_method(cx, owner, name, args)
    raise NotStatic(f"`{name}` is called at run time")


def _runtime_list_method(cx: Context, owner: Value, name: str, args: Any) -> Abstract:
    if name == "append" and len(args) == 1:
        return write_list(
            cx, list.append, owner, runtime_lists.check_item(cx.facts, owner, args[0])
        )
    if name == "insert" and len(args) == 2 and is_const(args[0], 0):
        return write_list(
            cx, list.insert, owner, 0, runtime_lists.check_item(cx.facts, owner, args[1])
        )
    if name == "pop" and (not args or is_const(args[0], -1)):
        return write_list(cx, list.pop, owner)
    if name == "pop" and is_const(args[0], 0):
        return write_list(cx, list.pop, owner, 0)
    if name == "pop" and isinstance(args[0], Const) and args[0].value in _NEAR_THE_END:
        return rule_calls.expand(cx, sequences.pop_from_end, (owner, *args), {})
    if name == "__delitem__" and isinstance(args[0], Const):
        _runtime_list_method(cx, owner, "pop", args)
        return NONE
    if name == "reverse":
        return rule_calls.expand(cx, sequences.reverse, (owner,), {})
    raise NotStatic(f"`{name}` is called on a list of varying length")


def _list_method(cx: Context, owner: Abstract, name: str, args: Any) -> Abstract:
    if name == "append" and len(args) == 1:
        _append(cx, owner, args[0])
        return NONE
    if name not in ("insert", "pop", "reverse", "clear", "__delitem__"):
        raise NotStatic(f"`{name}` is called at run time")
    items = list(cx.content(owner))
    try:
        result = getattr(items, name)(*map(cx.literal, args[:1]), *args[1:])
    except (IndexError, TypeError) as error:
        cx.fail(type(error), str(error))
    _change(cx, owner, tuple(items))
    return NONE if result is None else cx.usable(result)


def _dict_method(cx: Context, owner: Abstract, name: str, args: Any, kwargs: Any) -> Abstract:
    if name == "get" and 1 <= len(args) <= 2:
        key, default = subscripts.key_in(cx, owner, args[0]), (*args, NONE)[1]
        return cx.usable(subscripts.entries_for(cx, owner, key).get(key, default))
    entries = cx.content(owner)
    if name in ("keys", "values", "items"):
        return DictView((owner,), name)
    if name == "copy" and trees.class_of_container(owner) is dict:
        return cx.new("dict", dict, entries)
    if name == "update":
        for key, value in entries_of(cx, *args, **kwargs).items():
            store(cx, owner, key, value)
        return NONE
    if name not in ("setdefault", "pop", "__delitem__") or not args:
        raise NotStatic(f"`{name}` is called at run time")
    key, default = subscripts.key_in(cx, owner, args[0]), args[1] if len(args) > 1 else NONE
    if key not in entries:
        if name == "setdefault":
            store(cx, owner, key, default)
        elif len(args) == 1:
            cx.fail(KeyError, trees.to_tree(cx, args[0]))
        return default
    if name in ("pop", "__delitem__"):
        _change(cx, owner, {other: item for other, item in entries.items() if other != key})
    return cx.usable(entries[key])


def entries_of(cx: Context, source: Abstract = (), /, **named: Abstract) -> dict[Any, Abstract]:
    """What `dict(source, **named)` holds."""
    if container_kind(source) == "dict":
        return {key: cx.usable(item) for key, item in cx.content(source).items()} | named
    if objects.is_instance(source) and objects.has_method(cx, source, "keys"):
        raise NotStatic("a dict is made from a mapping of another class")
    pairs = [iteration.items_of(cx, pair) for pair in iteration.items_of(cx, source)]
    if any(len(pair) != 2 for pair in pairs):
        raise NotStatic("a dict is made from something other than pairs")
    return {cx.literal(key): value for key, value in pairs} | named


def view_item(cx: Context, view: DictView, key: Any) -> Abstract:
    """One item of a dict's keys, values or items, as it is now."""
    if view.part == "keys":
        return cx.lift(key)
    value = cx.usable(cx.content(view.items[0])[key])
    return value if view.part == "values" else (cx.lift(key), value)
