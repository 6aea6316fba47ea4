"""Attributes of what is known at compile time: modules, classes, functions and enums."""

from __future__ import annotations

import enum
import sys
import types
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.frontend import operators, origins
from s2s.ir.nodes import Const
from s2s.rules.registry import has_rule
from s2s.specialize import calls
from s2s.specialize.context import Context
from s2s.specialize.inputs import has_explorer
from s2s.specialize.members import class_member, plain_member
from s2s.specialize.values import (
    Abstract,
    Method,
    Missing,
)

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


def constant_attribute(cx: Context, owner: Any, name: str) -> Abstract:
    cls = type(owner)
    if origins.is_python_class(cls) and not origins.is_library_class(cls):  # an enum, a metaclass
        member = plain_member(cx, cls, name)
        if isinstance(member, property):
            return calls.call(cx, class_member(cx, cls, name, ".fget"), (Const(owner),), {})
        if operators.users_method(type(member), "__get__") or hasattr(member, "attrname"):
            raise NotStatic(f"`{name}` is a descriptor that runs at run time")
        if isinstance(owner, enum.Enum) and name in vars(owner):
            path = cx.inputs.guard.fixed(owner)
            return cx.inputs.part(path, f"{{}}.{name}", vars(owner)[name], name, root=True)
        if isinstance(owner, enum.Enum) and isinstance(member, types.FunctionType):
            return Method((class_member(cx, cls, name), Const(owner)))
        if member is None and operators.users_method(cls, "__getattr__"):
            raise NotStatic(f"attributes of `{cls.__name__}` are looked up at run time")
    if isinstance(owner, type) and origins.is_python_class(owner) and not name.startswith("__"):
        member = plain_member(cx, owner, name)
        if operators.users_method(type(member), "__get__"):
            raise NotStatic(f"`{name}` is a descriptor that runs at run time")
        if isinstance(member, classmethod):
            return Method((class_member(cx, owner, name, ".__func__"), Const(owner)))
        is_defined = any(name in vars(base) for base in owner.__mro__)
        if is_defined and not isinstance(member, owner):
            return class_member(cx, owner, name, ".__func__" * isinstance(member, staticmethod))
        if not is_defined and (member := cx.inputs.guard.member(cls, name)) is not None:
            if not hasattr(type(member), "__get__"):  # a setting on the metaclass
                return class_member(cx, cls, name)
            if isinstance(member, types.FunctionType):
                return Method((class_member(cx, cls, name), Const(owner)))
    if isinstance(owner, type) and name == "__init__" and origins.is_plain_class(owner):
        return class_member(cx, owner, name)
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
