"""Get and set attributes as Python does, following properties and descriptors."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from s2s.dynamic import (
    boxes,
    packages,
    poison,
)
from s2s.dynamic.containers import read_from, setitem
from s2s.dynamic.functions import python_method
from s2s.dynamic.level import UNKNOWN, Level
from s2s.dynamic.reach import reachable
from s2s.dynamic.shadows import LABELS, SCALARS
from s2s.frontend import operators, origins
from s2s.rules.core.methods import ARRAY_PROPERTIES

_ADDRESSES = ("__array_interface__", "__array_struct__")
_OF_A_CALL = ("__code__", "__defaults__", "__kwdefaults__")
_POINTERS = type(np.empty(0).ctypes)
_PLAIN_DESCRIPTORS = (
    *(
        types.FunctionType,
        types.MemberDescriptorType,
        types.GetSetDescriptorType,
        staticmethod,
        classmethod,
    ),
    *(
        types.MethodDescriptorType,
        types.WrapperDescriptorType,
        types.ClassMethodDescriptorType,
        functools.partialmethod,
    ),
)


def get_attribute(level: Level, owner: Any, name: Any) -> Any:
    key = type(owner), name
    if (read := level.readers.get(key, UNKNOWN)) is UNKNOWN:
        read = level.readers[key] = _reader(level, *key)
    if read is None:
        return _by_protocol(level, owner, name)
    try:
        if type(read) is property:
            found = level.callee(read.fget)(owner)
        else:
            found = read(owner, name)
    except AttributeError:
        if isinstance(owner, types.ModuleType) and "__getattr__" in vars(owner):
            method = None
        elif key[0] is types.ModuleType:
            return getattr(owner, name)  # for Python's own message
        elif (method := level.member(key[0], "__getattr__")) is None or read is getattr:
            raise
    else:
        table = level.table
        if table.has_veils or level.parent:
            return read_from(level, owner, found)
        if table.poisoned and type(found) not in LABELS and not callable(found):
            return read_from(level, owner, found) if table.may_be_poisoned(owner) else found
        return found
    return level.callee(method)(owner, name) if method else level.call(owner.__getattr__, name)


def _reader(level: Level, cls: type, name: Any) -> Any:
    """The property or the built-in function that reads an attribute, or None if it takes more."""
    if cls in SCALARS or cls is super or cls is _POINTERS or issubclass(cls, type):
        return None
    if issubclass(cls, np.ndarray) and name in _ADDRESSES:
        return None
    if not origins.is_python_class(cls):
        return object.__getattribute__ if cls is types.ModuleType else getattr
    member = level.member(cls, name)
    if python_method(level, cls, "__getattribute__") is not None:
        return None
    if type(member) is property and member.fget is not None:
        return member
    return None if _computes(member) else _built_in_lookup(cls)


@origins.for_each_class
def _built_in_lookup(cls: type) -> Any:
    bases = (base for base in cls.__mro__ if not origins.is_python_class(base))
    return next(vars(c)["__getattribute__"] for c in bases if "__getattribute__" in vars(c))


def _by_protocol(level: Level, owner: Any, name: Any) -> Any:
    cls = type(owner)
    if cls in SCALARS and name in ("T", "real", "imag") and hasattr(owner, name):
        return level.call(ARRAY_PROPERTIES[name], owner)
    if cls is super:
        instance = owner.__self__
        member = operators.class_attribute(owner.__self_class__, name, owner.__thisclass__)
        return (
            _described(level, member, instance, name) if _computes(member) else getattr(owner, name)
        )
    if issubclass(cls, np.ndarray) and name in _ADDRESSES:
        for each in (each for each in level.lineage if each.table.is_active(owner)):
            each.table.expect_aliases(owner)
    if cls is np.recarray and not owner.dtype.hasobject and not level.varies(owner):
        return getattr(owner, name)  # NumPy's own hook only makes a view of a field
    if cls is _POINTERS and name == "data":
        poison.refuse(level, "`.ctypes.data`", "an address leads out of sight.", [owner])
    if isinstance(owner, type) and not origins.is_library_class(owner):
        member = operators.class_attribute(owner, name)
        if (method := operators.users_method(type(member), "__get__")) is not None:
            return level.call(method, member, None, owner)
        if member is not None or origins.is_library_class(cls):
            return getattr(owner, name)
    elif not origins.is_python_class(cls) or isinstance(owner, type):
        return read_from(level, owner, getattr(owner, name))
    try:
        if (method := python_method(level, cls, "__getattribute__")) is not None:
            return level.call(method, owner, name)
        return read_from(level, owner, plain_attribute(level, owner, name))
    except AttributeError:
        if (method := operators.class_attribute(cls, "__getattr__")) is None:
            raise
    return level.call(method, owner, name)


def plain_attribute(level: Level, owner: Any, name: Any) -> Any:
    member = level.member(type(owner), name)
    is_stored = (
        not hasattr(member, "__set__") and name in getattr(owner, "__dict__", ())
        if _computes(member)
        else True
    )
    if not is_stored:
        return _described(level, member, owner, name)
    return _built_in_lookup(type(owner))(owner, name)


def _described(level: Level, member: Any, owner: Any, name: Any) -> Any:
    if member is boxes.REAL_PART:
        return level.call(float.__float__, owner)
    if isinstance(member, functools.cached_property) and not operators.is_altered_descriptor(
        member
    ):
        return vars(owner).setdefault(name, level.call(member.func, owner))
    if (method := python_method(level, type(member), "__get__")) is not None:
        return level.call(method, member, owner, type(owner))
    getter = getattr(member, "fget", None)
    if getter is not None and (isinstance(member, property) or level.reaches([owner])):
        return level.call(getter, owner)
    return member.__get__(owner, type(owner))


def store_attribute(level: Level, value: Any, owner: Any, name: str) -> None:
    """`owner.name = value`, with the parts in the order in which Python evaluates them."""
    if (type(owner), name) in level.plain_fields and id(owner) not in packages.CENSUS:
        setattr(owner, name, value)
    else:
        set_attribute(level, owner, name, value)


def set_attribute(level: Level, owner: Any, name: Any, value: Any) -> None:
    if (method := python_method(level, type(owner), "__setattr__")) is not None:
        level.callee(method)(owner, name, value)
    elif type(owner) is np.ndarray and name in ("real", "imag", "flat"):
        setitem(level, getattr(owner, name), slice(None) if name == "flat" else ..., value)
    else:
        set_plainly(level, owner, name, value, setattr)


def set_plainly(level: Level, owner: Any, name: Any, value: Any, store: Any) -> None:
    member = level.member(type(owner), name)
    if member is vars(np.ndarray)["shape"]:
        level.note_reshape(owner)
    if member is not None and (method := python_method(level, type(member), "__set__")) is not None:
        level.call(method, member, owner, value)
    elif isinstance(member, property) and member.fset is not None:
        level.call(member.fset, owner, value)
    elif member is not None and _converts(member) and not name.startswith("__"):
        poison.call_opaque(level, store, (owner, name, value), {}, may_write=level.reaches([value]))
    else:
        level.note_store(owner)
        if type(name) is str and (origin := level.table.poison_of(name)) is not None:
            level.table.poison(sys.intern(name), origin)  # that is the string which Python keeps
        is_function = type(owner) is types.FunctionType
        if isinstance(owner, type) or (is_function and name in _OF_A_CALL):
            level.forget_members()
        store(owner, name, value)
        if isinstance(owner, type | types.ModuleType):
            packages.note_assignment(owner, name)
        elif store is setattr and not is_function and not isinstance(owner, np.ndarray):
            level.plain_fields.add((type(owner), name))


def delete_attribute(level: Level, owner: Any, name: Any, delete: Any = delattr) -> None:
    member = level.member(type(owner), name)
    if delete is delattr and (method := python_method(level, type(owner), "__delattr__")):
        level.call(method, owner, name)
    elif member is not None and (method := python_method(level, type(member), "__delete__")):
        level.call(method, member, owner)
    elif isinstance(member, property) and member.fdel is not None:
        level.call(member.fdel, owner)
    else:
        if isinstance(owner, type):
            level.forget_members()
        delete(owner, name)


def check_pattern(level: Level, subject: Any, names: Any) -> Any:
    """`match` reads attributes and items by itself, so what a method computes would be lost."""
    for value in reachable([subject]):
        for name in {"__iter__", "__getitem__", "get"}.intersection(names):
            if isinstance(value, Sequence | Mapping) and operators.users_method(type(value), name):
                poison.refuse(level, f"`{name}`", "a pattern calls it out of sight.", [value])
        for name in [*names, *getattr(type(value), "__match_args__", ())]:
            if isinstance(operators.class_attribute(type(value), name), property):
                why = "a class pattern reads the property out of sight."
                poison.refuse(level, f"the property `{name}`", why, [value])
    return subject


def _converts(member: Any) -> bool:
    """Whether it is a compiled descriptor, which may keep a number in another form."""
    is_slot = isinstance(member, types.MemberDescriptorType)
    return hasattr(type(member), "__set__") and not is_slot and not isinstance(member, property)


def _computes(member: Any) -> bool:
    if member is boxes.REAL_PART:
        return True
    if member is None or isinstance(member, _PLAIN_DESCRIPTORS):
        return origins.is_python_class(type(member)) and operators.is_altered_descriptor(member)
    is_descriptor = hasattr(type(member), "__get__")
    return (
        is_descriptor
        and not callable(member)
        and (hasattr(member, "fget") or origins.is_python_class(type(member)))
    )
