"""Between abstract values and the trees of SSA values that operations take."""

from __future__ import annotations

from types import NoneType

import numpy as np

from s2s.errors import NotStatic
from s2s.frontend import operators
from s2s.ir.nodes import Const, Record, Tree, Value, is_const
from s2s.ir.primitive import Primitive
from s2s.specialize.context import Context
from s2s.specialize.values import (
    Abstract,
    Function,
    KnownSet,
    Maybe,
    NamedRow,
    Range,
    Ref,
    Slice,
    container_kind,
)

_PURE = Primitive("constant")


def is_data(cx: Context, value: Abstract) -> bool:
    """Whether it is made of values and built-in sequences alone."""
    if isinstance(value, Value) or isinstance(value, Slice | Range):
        return True
    items = cx.fixed_items(value)
    return items is not None and all(is_data(cx, item) for item in items)


def to_tree(
    cx: Context, value: Abstract, for_display: bool = False, seen: set[int] | None = None
) -> Tree:
    """The tree that builds `value` at run time.

    With `seen`, it is handed to the caller, so the identity of each object must be kept.
    """

    def inner(item: Abstract) -> Tree:
        return to_tree(cx, cx.usable(item), for_display, seen)

    if isinstance(value, Const) and isinstance(value.value, KnownSet):
        raise NotStatic("a set is needed at run time")
    keeps_identity = for_display or seen is not None
    if keeps_identity and isinstance(value, Const) and isinstance(value.value, np.dtype):
        # As an operand it is printed as its class, such as `np.float64`.
        return cx.builder.typed(np.dtype, (value,), {}, value.type, _PURE).results[0]
    if isinstance(value, Value):
        return value
    if isinstance(value, tuple):
        return tuple(map(inner, value))
    if for_display and container_kind(value) == "object":
        cls, hooks = class_of_container(value), ("__repr__", "__str__", "__format__")
        if any(operators.users_method(cls, h) and operators.may_store(cls, h) for h in hooks):
            raise NotStatic("to show an object may change it")
    if isinstance(value, Ref | Function) and value.path is not None and keeps_identity:
        return cx.inputs.handle(value.path)
    if isinstance(value, Ref) and value.mirror is not None and seen is not None:
        raise NotStatic("a differentiated container is handed back")
    kind = container_kind(value)
    if kind in ("list", "dict", "object"):
        if seen is not None:
            sources = [value] if isinstance(value, Ref) else value.sources
            if any(id(ref) in seen or ref.path is not None for ref in sources):
                raise NotStatic("an object is handed back under two names")
            seen.update(map(id, sources))
        if kind == "dict" and class_of_container(value) is not dict:
            raise NotStatic(f"a `{class_of_container(value).__name__}` is needed at run time")
        content = cx.content(value)
        if kind == "list":
            return list(map(inner, content))
        entries = {key: inner(item) for key, item in content.items()}
        return entries if kind == "dict" else Record(class_of_container(value), entries)
    if isinstance(value, Maybe) and is_const(value.absent, None):
        if seen is not None and cx.options.is_fragment:
            return Record(NoneType, {"flag": value.flag, "value": inner(value.value)})
    if isinstance(value, Slice):
        return slice(*map(inner, value.items))
    if isinstance(value, NamedRow):
        if not keeps_identity:
            return tuple(map(inner, value.items))
        cls = value.cls
        return Record(cls, dict(zip(cls._fields, map(inner, value.items), strict=True)))
    if isinstance(value, Range):
        start, stop, step = value.items
        bounds = (
            value.items
            if not is_const(step, 1)
            else (stop,)
            if is_const(start, 0)
            else (start, stop)
        )
        return cx.builder.call(range if keeps_identity else np.arange, *bounds)
    raise NotStatic("a function or iterator is needed at run time")


def class_of_container(value: Abstract) -> type:
    cls: type = value.cls
    return cls


def from_tree(tree: Tree) -> Abstract:
    """The abstract form of an operation's argument. Rules get its lists as tuples."""
    if isinstance(tree, slice):
        return Slice(from_tree((tree.start, tree.stop, tree.step)))
    if isinstance(tree, tuple | list):
        return tuple(map(from_tree, tree))
    return tree if isinstance(tree, Value) else Const(tree)
