"""Tell the user's code from that of libraries, and plain objects from those with hidden state."""

from __future__ import annotations

import enum
import functools
import os
import sys
import sysconfig
import types
from collections.abc import Callable
from typing import Any, TypeVar

Answer = TypeVar("Answer")
_OWN = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD = sysconfig.get_paths()["stdlib"] + os.sep
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


def for_each_class(question: Callable[[type], Answer]) -> Callable[[type], Answer]:
    return functools.lru_cache(maxsize=1024)(question)


def is_own_file(file: str) -> bool:
    return file.startswith((_OWN, "<s2s "))


def is_rule_file(file: str) -> bool:
    """Whether it restates a library's functions, so that its comparisons count as the user's."""
    folders = file.removeprefix(_OWN).split(os.sep)[:-1] if file.startswith(_OWN) else []
    return folders[:1] in (["rules"], ["libraries"]) and folders[-1] not in ("solvers", "numba")


@functools.lru_cache(maxsize=4096)
def is_library_file(file: str) -> bool:
    installed = "site-packages" in file or "dist-packages" in file
    return installed or file.startswith((_STANDARD, _OWN, "<frozen "))


@functools.lru_cache(maxsize=4096)
def is_standard_file(file: str) -> bool:
    """Whether it is Python's or s2s's, and so is neither the user's nor an installed package's."""
    return is_own_file(file) or (is_library_file(file) and "-packages" not in file)


def _is_from(module: Any, accepts: Callable[[str], bool]) -> bool:
    name = getattr(module, "__name__", "")
    file = vars(module).get("__file__") if module is not None else None
    return accepts(file) if file else name in sys.builtin_module_names


def is_library_module(module: Any) -> bool:
    return _is_from(module, is_library_file)


def is_standard_module(module: Any) -> bool:
    return _is_from(module, is_standard_file)


@for_each_class
def is_library_class(cls: type) -> bool:
    return is_library_module(sys.modules.get(cls.__module__))


@for_each_class
def is_standard_class(cls: type) -> bool:
    return is_standard_module(sys.modules.get(cls.__module__))


@for_each_class
def is_python_class(cls: type) -> bool:
    return bool(cls.__flags__ & _HEAP_TYPE) and not cls.__flags__ & _IMMUTABLE_TYPE


@for_each_class
def is_plain_class(cls: type) -> bool:
    """Whether an instance is nothing but its fields."""
    if cls is types.SimpleNamespace:
        return True
    if issubclass(cls, enum.Enum | type) or not all(map(is_python_class, cls.__mro__[:-1])):
        return False
    new = cls.__new__
    return cls is not object and (new is object.__new__ or isinstance(new, types.FunctionType))


def python_function(compiled: Any) -> Any:
    """The Python function behind one that Numba compiles, or None."""
    is_numba = str(type(compiled).__module__).startswith("numba.")
    return getattr(compiled, "py_func", None) if is_numba else None


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields") and hasattr(cls, "_make")


@for_each_class
def slot_names(cls: type) -> tuple[str, ...]:
    return tuple(
        name
        for base in reversed(cls.__mro__)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType) and not name.startswith("__")
    )


def fields_of(instance: object) -> dict[str, Any]:
    """The fields of an instance of a plain class, read without running its code."""
    fields = {}
    cls: Any = type(instance)
    for name in slot_names(cls):
        try:
            fields[name] = object.__getattribute__(instance, name)
        except AttributeError:
            continue
    if type(instance).__dictoffset__:
        fields.update(object.__getattribute__(instance, "__dict__"))
    return fields
