"""Attributes, methods and the making of instances."""

from __future__ import annotations

import collections
import functools
import types
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.frontend import operators, origins, synthetic
from s2s.ir.nodes import Const, Value, is_const
from s2s.ir.types import ListOf, Number, Opaque, Shape
from s2s.rules.core.methods import ARRAY_PROPERTIES, method_function
from s2s.rules.python import queues
from s2s.rules.registry import has_rule, rule_of_instances
from s2s.specialize import calls, exceptions, methods, sets, trees
from s2s.specialize.constant_attributes import constant_attribute
from s2s.specialize.context import Context
from s2s.specialize.members import class_member, plain_member
from s2s.specialize.values import (
    Abstract,
    BuiltInMethod,
    Certain,
    Closure,
    Column,
    Deque,
    Extension,
    Function,
    Method,
    Missing,
    NamedRow,
    Partial,
    Range,
    Rows,
    Segment,
    Slice,
    Super,
    Table,
    container_kind,
    is_list,
    is_number,
)

_CLASS_OF_BUNDLE: dict[type, type] = {
    Rows: list,
    Segment: list,
    Slice: slice,
    Range: range,
    Closure: types.FunctionType,
    Column: tuple,
    Deque: collections.deque,
}
_BOUNDS = ("start", "stop", "step")


def is_instance(value: Abstract) -> bool:
    return container_kind(value) == "object" or isinstance(value, NamedRow)


def is_callable(cx: Context, value: Abstract) -> bool:
    if is_instance(value):
        return has_method(cx, value, "__call__")
    if isinstance(value, Const):
        return callable(value.value)
    return isinstance(value, Function | Method | BuiltInMethod | Partial | Closure | Extension)


def classes_of(cx: Context, value: Abstract) -> set[type]:
    """The classes that it may be an instance of."""
    if isinstance(value, Const):
        return {type(cx.literal(value))}
    type_ = getattr(value, "type", None)
    if isinstance(type_, Number):
        forms = {
            "array": lambda t: np.ndarray,
            "scalar": lambda t: t,
            "python": lambda t: type(t(0).item()),
        }
        return {forms[kind.form](kind.dtype.type) for kind in type_.kinds}  # type: ignore[no-untyped-call]
    if isinstance(value, tuple) or isinstance(type_, Shape):
        return {tuple}
    if type_ is not None:
        return {list if isinstance(type_, ListOf) else type_.cls}
    if is_instance(value) or container_kind(value) in ("list", "dict") or isinstance(value, Table):
        return {trees.class_of_container(value)}
    if isinstance(value, Function):
        return {types.FunctionType}
    if type(value) in _CLASS_OF_BUNDLE:
        return {_CLASS_OF_BUNDLE[type(value)]}
    raise NotStatic("the class of an object is known only at run time")


def has_method(cx: Context, value: Abstract, name: str) -> bool:
    """Whether the class of an instance defines a special method in Python."""
    found = cx.inputs.guard.member(trees.class_of_container(value), name)
    return found is not None and not isinstance(
        found, types.WrapperDescriptorType | types.MethodDescriptorType
    )


def call_method(cx: Context, owner: Abstract, name: str, *args: Abstract) -> Any:
    return calls.call(cx, special_method(cx, owner, name), args, {})


def special_method(cx: Context, owner: Abstract, name: str) -> Abstract:
    """Python looks for one in the class, and not among the instance's own attributes."""
    if is_instance(owner) and name.startswith("__"):
        if cx.inputs.guard.member(cls := trees.class_of_container(owner), name) is None:
            why = f"`{cls.__name__}` has no `{name}`"
            raise Certain(TypeError, why) if name in ("__len__", "__call__") else NotStatic(why)
    is_plain = container_kind(owner) == "object" and not has_method(cx, owner, "__getattribute__")
    if is_plain and name.startswith("__") and name in cx.content(owner):
        return _inherited(cx, owner, name, None)
    return get_attribute(cx, owner, name)


def overloaded(cx: Context, fn: Any, a: Abstract, b: Abstract) -> Abstract:
    """The result of an operator that a class defines, or `NotImplemented`."""
    attempts = [(a, operators.method_name(fn), b), (b, operators.reflected_name(fn), a)]
    if (
        is_instance(a)
        and is_instance(b)
        and trees.class_of_container(b) is not trees.class_of_container(a)
        and issubclass(trees.class_of_container(b), trees.class_of_container(a))
    ):
        raise NotStatic("a subclass may override an operator")
    is_numpys = is_number(a) and (
        a.number.is_array
        or (
            operators.reads_as_array(trees.class_of_container(b))
            and any(k.form != "python" for k in a.number.kinds)
        )
    )
    if is_numpys and not operators.outranks_arrays(trees.class_of_container(b)):
        if isinstance(b, NamedRow) and not has_method(cx, b, "__array__"):
            return NotImplemented
        raise NotStatic("NumPy applies an operator to an object")
    for owner, name, other in attempts:
        if is_instance(owner) and has_method(cx, owner, name):
            result = call_method(cx, owner, name, other)
            if not is_const(result, NotImplemented):
                return result
    return NotImplemented


def get_attribute(cx: Context, owner: Abstract, name: str) -> Any:
    if sets.is_set(owner):
        return sets.method(cx, owner, name)
    if name == "__class__" and (is_number(owner) or is_list(owner) or isinstance(owner, tuple)):
        return calls.call(cx, Const(type), (owner,), {})
    if is_number(owner):
        return _number_attribute(cx, owner, name)
    if isinstance(owner, Const):
        return constant_attribute(cx, owner.value, name)
    if is_instance(owner):
        return _instance_attribute(cx, owner, name)
    if isinstance(owner, Super):
        return _inherited(cx, owner.items[0], name, owner.after)
    if isinstance(owner, Extension):
        return owner.attribute(name)
    if isinstance(owner, Deque):
        return _deque_attribute(owner, name)
    if isinstance(owner, Slice | Range) and name in _BOUNDS:
        return owner.items[_BOUNDS.index(name)]
    (cls,) = classes_of(cx, owner)
    if isinstance(owner, Function) or not operators.instances_have(cls, name):
        raise (NotStatic if isinstance(owner, Function) or cls.__dictoffset__ else Missing)(
            f"`{name}` is looked up at run time"
        )
    if isinstance(owner, Value) and isinstance(owner.type, Opaque):
        member = getattr(cls, name)
        if isinstance(member, property) and has_rule(member.fget):
            return calls.call(cx, Const(member.fget), (owner,), {})
        if has_rule(member):
            return Method((Const(member), owner))
    elif callable(operators.class_attribute(cls, name)):
        return BuiltInMethod((owner,), name)
    raise NotStatic(f"`{cls.__name__}.{name}` is looked up at run time")


def call_built_in_method(cx: Context, method: BuiltInMethod, args: Any, kwargs: Any) -> Abstract:
    (owner,), name = method.items, method.name
    is_container = container_kind(owner) == "dict" or is_list(owner) or isinstance(owner, Table)
    if is_container or cx.fixed_items(owner) is not None:
        return methods.call(cx, owner, name, args, kwargs)
    return calls.call(cx, get_attribute(cx, owner, name), args, kwargs)


def _deque_attribute(deque: Deque, name: str) -> Abstract:
    if name == "maxlen":
        return deque.items[1]
    if name not in queues.METHODS:
        raise NotStatic(f"`deque.{name}` is looked up at run time")
    return Partial((Const(queues.METHODS[name]), deque.items, ()))


def _number_attribute(cx: Context, owner: Value, name: str) -> Abstract:
    present = {operators.instances_have(cls, name) for cls in classes_of(cx, owner)}
    if present == {False} and not cx.in_rule:
        raise Missing(f"a number has no attribute `{name}`")
    if name == "imag" and float in classes_of(cx, owner) and not cx.in_rule:
        raise NotStatic("a power of Python's floats may be complex")
    if name == "dtype":
        dtypes = {kind.dtype for kind in owner.number.kinds}
        if len(dtypes) > 1:
            raise NotStatic("a dtype depends on the path")
        return Const(*dtypes)
    if name in ARRAY_PROPERTIES:
        return calls.call(cx, Const(ARRAY_PROPERTIES[name]), (owner,), {})
    fn = method_function(name)
    if fn is None:
        raise NotStatic(f"`.{name}` of an array is looked up at run time")
    return Method((Const(fn), owner))


def _fields(cx: Context, owner: Abstract) -> dict[str, Abstract]:
    if isinstance(owner, NamedRow):
        return dict(zip(owner.cls._fields, owner.items, strict=True))
    fields: dict[str, Abstract] = cx.content(owner)
    return fields


def _instance_attribute(cx: Context, owner: Abstract, name: str) -> Abstract:
    cls = trees.class_of_container(owner)
    if name == "__class__":
        return Const(cls)
    if has_method(cx, owner, "__getattribute__") or name == "__dict__":
        raise NotStatic(f"attributes of `{cls.__name__}` are looked up at run time")
    member = plain_member(cx, cls, name)
    if isinstance(member, types.FunctionType) and getattr(owner, "path", None):
        bound = types.MethodType(member, owner.path.example)
        if has_rule(bound):  # a method of one object, such as `scipy.stats.norm.pdf`
            cx.inputs.guard.require_same(owner.path)
            return Const(bound)
    if isinstance(member, types.FunctionType) and has_rule(member):
        cx.inputs.guard.require_attribute(cls, name, member)
        return Method((Const(member), owner))
    if not isinstance(member, property) and name in (fields := _fields(cx, owner)):
        return cx.usable(fields[name])
    if isinstance(owner, NamedRow) and name in ("_replace", "_asdict", "count", "index"):
        return BuiltInMethod((owner,), name)
    try:
        with exceptions.as_missing(cx):
            return _inherited(cx, owner, name, None)
    except Missing:
        if not has_method(cx, owner, "__getattr__"):
            raise
    with exceptions.as_missing(cx):
        return call_method(cx, owner, "__getattr__", Const(name))


def _inherited(cx: Context, owner: Abstract, name: str, after: type | None) -> Abstract:
    if not is_instance(owner):
        raise NotStatic("`super` is used outside an instance's method")
    cls = trees.class_of_container(owner)
    member = plain_member(cx, cls, name, after)
    if isinstance(member, property):
        return calls.call(cx, class_member(cx, cls, name, ".fget", after), (owner,), {})
    if isinstance(member, staticmethod | classmethod):
        function = class_member(cx, cls, name, ".__func__", after)
        return Method((function, Const(cls))) if isinstance(member, classmethod) else function
    if isinstance(member, functools.cached_property):
        value = calls.call(cx, class_member(cx, cls, name, ".func", after), (owner,), {})
        methods.store(cx, owner, name, value)
        return value
    if isinstance(member, types.MemberDescriptorType):
        raise Missing(f"the slot `{name}` is empty")
    found = class_member(cx, cls, name, "", after)
    if isinstance(member, types.FunctionType | types.WrapperDescriptorType) or (
        isinstance(found, Extension) and found.binds
    ):
        return Method((found, owner))
    if hasattr(type(member), "__get__"):
        raise NotStatic(f"`{name}` is a descriptor that runs at run time")
    return found


def set_attribute(
    cx: Context, owner: Abstract, name: str, value: Abstract, plainly: bool = False
) -> None:
    if container_kind(owner) != "object":
        raise NotStatic(f"`{name}` is set on an object that is known only at run time")
    cls = trees.class_of_container(owner)
    member = plain_member(cx, cls, name)
    if not plainly and has_method(cx, owner, "__setattr__"):
        call_method(cx, owner, "__setattr__", Const(name), value)
    elif isinstance(member, property) and member.fset is not None:
        calls.call(cx, class_member(cx, cls, name, ".fset"), (owner, value), {})
    elif isinstance(member, types.MemberDescriptorType) or (
        cls.__dictoffset__ and not hasattr(member, "__set__")
    ):
        if isinstance(value, Value) and not isinstance(value, Const) and not cx.in_rule:
            value.name = value.name or name.lstrip("_")
        methods.store(cx, owner, name, value)
    else:
        raise NotStatic(f"`{name}` is set at run time")


def instantiate(cx: Context, cls: Any, args: Any, kwargs: Any) -> Abstract:
    is_row = origins.is_named_tuple(cls) and not operators.is_altered_tuple(cls)
    if is_row and synthetic.has_plain_constructor(cls):
        given = dict(zip(cls._fields, args, strict=False)) | kwargs
        make = class_member(cx, cls, "__new__", ".__func__")
        missing = [name for name in cls._fields if name not in given]
        found = {name: calls.default_of(cx, make, name) for name in missing}
        defaults = {name: value for name, value in found.items() if value is not None}
        if len(given) != len(args) + len(kwargs) or set(given | defaults) != set(cls._fields):
            raise NotStatic(f"the arguments do not fit `{cls.__name__}`")
        return NamedRow(tuple((given | defaults)[name] for name in cls._fields), cls)
    if cls is types.SimpleNamespace and not args:
        return cx.new("object", cls, dict(kwargs))
    for owner, name in ((cls, "__new__"), (cls, "__del__"), (type(cls), "__call__")):
        cx.inputs.guard.member(owner, name)
    is_usual = cls.__new__ is object.__new__ and type(cls).__call__ is type.__call__
    if not origins.is_plain_class(cls) or not is_usual or getattr(cls, "__abstractmethods__", None):
        raise NotStatic(f"`{cls.__name__}` is made at run time")
    if hasattr(cls, "__del__") or rule_of_instances(cls) is not None:
        raise NotStatic(f"`{cls.__name__}` is made at run time")
    instance = cx.new("object", cls, {})
    calls.call(cx, get_attribute(cx, instance, "__init__"), args, kwargs)
    return instance
