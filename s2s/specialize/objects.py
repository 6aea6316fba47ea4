"""Attributes, methods and the making of instances."""

from __future__ import annotations

import collections
import enum
import functools
import sys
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
from s2s.specialize.context import Context
from s2s.specialize.inputs import has_explorer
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
    Slice,
    Super,
    Table,
    container_kind,
    is_list,
    is_number,
)

_CLASS_OF_BUNDLE: dict[type, type] = {
    Rows: list,
    Slice: slice,
    Range: range,
    Closure: types.FunctionType,
    Column: tuple,
    Deque: collections.deque,
}
_BOUNDS = ("start", "stop", "step")
_FIXED_ATTRIBUTES = (
    types.ModuleType,
    int,
    float,
    complex,
    str,
    types.NoneType,
    np.generic,
    np.dtype,
    type(sys.float_info),
)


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


def _member(cx: Context, cls: type, name: str, after: type | None = None) -> Any:
    member = cx.inputs.guard.member(cls, name, after)
    if operators.is_altered_descriptor(member):
        raise NotStatic(f"`{name}` is a descriptor that runs at run time")
    return member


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
        return _constant_attribute(cx, owner.value, name)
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


def _constant_attribute(cx: Context, owner: Any, name: str) -> Abstract:
    cls = type(owner)
    if origins.is_python_class(cls) and not origins.is_library_class(cls):  # an enum, a metaclass
        member = _member(cx, cls, name)
        if isinstance(member, property):
            return calls.call(cx, _class_member(cx, cls, name, ".fget"), (Const(owner),), {})
        if operators.users_method(type(member), "__get__") or hasattr(member, "attrname"):
            raise NotStatic(f"`{name}` is a descriptor that runs at run time")
        if isinstance(owner, enum.Enum) and name in vars(owner):
            path = cx.inputs.guard.fixed(owner)
            return cx.inputs.part(path, f"{{}}.{name}", vars(owner)[name], name, root=True)
        if isinstance(owner, enum.Enum) and isinstance(member, types.FunctionType):
            return Method((_class_member(cx, cls, name), Const(owner)))
        if member is None and operators.users_method(cls, "__getattr__"):
            raise NotStatic(f"attributes of `{cls.__name__}` are looked up at run time")
    if isinstance(owner, type) and origins.is_python_class(owner) and not name.startswith("__"):
        member = _member(cx, owner, name)
        if operators.users_method(type(member), "__get__"):
            raise NotStatic(f"`{name}` is a descriptor that runs at run time")
        if isinstance(member, classmethod):
            return Method((_class_member(cx, owner, name, ".__func__"), Const(owner)))
        is_defined = any(name in vars(base) for base in owner.__mro__)
        if is_defined and not isinstance(member, owner):
            return _class_member(cx, owner, name, ".__func__" * isinstance(member, staticmethod))
        if not is_defined and (member := cx.inputs.guard.member(cls, name)) is not None:
            if not hasattr(type(member), "__get__"):  # a setting on the metaclass
                return _class_member(cx, cls, name)
            if isinstance(member, types.FunctionType):
                return Method((_class_member(cx, cls, name), Const(owner)))
    if isinstance(owner, type) and name == "__init__" and origins.is_plain_class(owner):
        return _class_member(cx, owner, name)
    if type(owner) is types.ModuleType and not cx.in_rule:
        _require_in_module(cx, owner, name)
    try:
        found = getattr(owner, name)
    except AttributeError:
        raise (Missing if isinstance(owner, _FIXED_ATTRIBUTES[1:]) else NotStatic)(
            f"there is no attribute `{name}`"
        ) from None
    if isinstance(owner, types.ModuleType):
        if name not in vars(owner) and not (callable(found) or type(found) is types.ModuleType):
            raise NotStatic(f"the module `{owner.__name__}` computes `{name}` when it is read")
        if not _is_fixed_in(owner, found):
            return cx.inputs.part(
                cx.inputs.guard.fixed(owner), f"{{}}.{name}", found, name, root=True
            )
        if not cx.in_rule and getattr(owner, name) is found:
            cx.inputs.guard.require_attribute(owner, name, found)
    is_value = isinstance(owner, enum.Enum) and name == "value" and not isinstance(found, int | str)
    is_state = cls is types.FunctionType and (name in vars(owner) or type(found) in (tuple, dict))
    can_be_renamed = cls is types.FunctionType or (
        isinstance(owner, type) and origins.is_python_class(owner)
    )
    if can_be_renamed and name in ("__name__", "__qualname__") and not cx.in_rule:
        cx.inputs.guard.reject(f"{cx.inputs.guard.constant(owner)}.{name} != {found!r}")
    if is_value or (is_state and not cx.in_rule):
        return cx.inputs.part(cx.inputs.guard.fixed(owner), f"{{}}.{name}", found, name, root=True)
    if (origins.is_plain_class(type(found)) or has_explorer(found)) and not has_rule(found):
        return cx.inputs.explore(cx.inputs.guard.fixed(found))
    return cx.lift(found)


def _require_in_module(cx: Context, module: types.ModuleType, name: str) -> None:
    if name in vars(module) or operators.instances_have(types.ModuleType, name):
        return
    if "__getattr__" not in vars(module):
        scope = cx.inputs.guard.constant(vars(module))
        cx.inputs.guard.reject(f"{name!r} in {scope} or '__getattr__' in {scope}")
        raise Missing(f"the module has no attribute `{name}`")
    if not origins.is_library_module(module):  # a library's hook only loads its parts late
        raise NotStatic(f"the module `{module.__name__}` computes `{name}` when it is read")


def _is_fixed_in(module: types.ModuleType, attribute: Any) -> bool:
    """Whether it is compiled in: a library's code, or a constant such as `np.pi`."""
    if isinstance(attribute, int | float | complex | np.number):
        top = module.__name__.partition(".")[0]
        return origins.is_standard_module(module) or top in ("numpy", "scipy")
    is_simple = callable(attribute) or isinstance(attribute, _FIXED_ATTRIBUTES)
    return is_simple and origins.is_library_module(module)


def _class_member(
    cx: Context, cls: type, name: str, suffix: str = "", after: type | None = None
) -> Abstract:
    """What a class or a base defines, with a guard that it still does."""
    guard = cx.inputs.guard
    guard.member(cls, name, after)
    order = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    for base in order:
        if name in vars(base):
            member = vars(base)[name]
            member = getattr(member, suffix[1:]) if suffix else member
            member = synthetic.readable(member, base)
            if member is not vars(base)[name] and not suffix:
                generated = f"{guard.constant(base)}.{name}.__code__.co_filename"
                guard.reject(f"{generated} != '<string>'")
                for k, default in enumerate(vars(base)[name].__defaults__ or ()):
                    if type(default) in (bool, int, float, str):
                        current = f"{guard.constant(base)}.{name}.__defaults__[{k}]"
                        guard.reject(f"repr({current}) != {repr(default)!r}")
                return Function(member, guard.fixed(member))
            step = f"{{}}.__dict__[{name!r}]{suffix}"
            return cx.inputs.part(guard.fixed(base), step, member, name, root=True)
    raise Missing(f"`{cls.__name__}` has no attribute `{name}`")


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
    member = _member(cx, cls, name)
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
    member = _member(cx, cls, name, after)
    if isinstance(member, property):
        return calls.call(cx, _class_member(cx, cls, name, ".fget", after), (owner,), {})
    if isinstance(member, staticmethod | classmethod):
        function = _class_member(cx, cls, name, ".__func__", after)
        return Method((function, Const(cls))) if isinstance(member, classmethod) else function
    if isinstance(member, functools.cached_property):
        value = calls.call(cx, _class_member(cx, cls, name, ".func", after), (owner,), {})
        methods.store(cx, owner, name, value)
        return value
    if isinstance(member, types.MemberDescriptorType):
        raise Missing(f"the slot `{name}` is empty")
    found = _class_member(cx, cls, name, "", after)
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
    member = _member(cx, cls, name)
    if not plainly and has_method(cx, owner, "__setattr__"):
        call_method(cx, owner, "__setattr__", Const(name), value)
    elif isinstance(member, property) and member.fset is not None:
        calls.call(cx, _class_member(cx, cls, name, ".fset"), (owner, value), {})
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
        make = _class_member(cx, cls, "__new__", ".__func__")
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
