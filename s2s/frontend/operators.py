"""Python's operators: their syntax, their functions and their special methods."""

from __future__ import annotations

import dis
import functools
import operator
import types
from collections.abc import Callable, Mapping
from typing import Any

import gast

from s2s.frontend import bytecode, origins

_ARITHMETIC = {
    gast.Add: "add",
    gast.Sub: "sub",
    gast.Mult: "mul",
    gast.Div: "truediv",
    gast.FloorDiv: "floordiv",
    gast.Mod: "mod",
    gast.Pow: "pow",
    gast.MatMult: "matmul",
    gast.LShift: "lshift",
    gast.RShift: "rshift",
    gast.BitAnd: "and",
    gast.BitOr: "or",
    gast.BitXor: "xor",
}
BINARY: dict[type, Any] = {k: getattr(operator, f"__{name}__") for k, name in _ARITHMETIC.items()}
IN_PLACE: dict[type, Any] = {k: getattr(operator, f"i{name}") for k, name in _ARITHMETIC.items()}
PLAIN_FORM: dict[Any, Any] = {IN_PLACE[node]: BINARY[node] for node in BINARY}
UNARY: dict[type, Any] = {
    gast.USub: operator.neg,
    gast.UAdd: operator.pos,
    gast.Invert: operator.invert,
    gast.Not: operator.not_,
}
COMPARISONS: dict[type, Any] = {
    gast.Eq: operator.eq,
    gast.NotEq: operator.ne,
    gast.Lt: operator.lt,
    gast.LtE: operator.le,
    gast.Gt: operator.gt,
    gast.GtE: operator.ge,
}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}

_STORES = {dis.opmap["STORE_ATTR"], dis.opmap["STORE_SUBSCR"]}
_STORING_CALLS = {"setattr", "__setattr__", "setdefault"}


@functools.lru_cache(maxsize=256)
def method_name(function: Any) -> str:
    """The special method behind an operator's function."""
    return f"__{function.__name__.rstrip('_')}__"


@functools.lru_cache(maxsize=256)
def reflected_name(function: Any) -> str:
    name = function.__name__.rstrip("_")
    return f"__{_MIRRORED.get(name, 'r' + name)}__"


def class_attribute(cls: type, name: str, after: type | None = None) -> Any:
    """What `cls` or a base defines under `name`, without running a descriptor; else None."""
    order, scopes = _scopes(cls)
    if order is not cls.__mro__:  # its bases have been replaced
        _scopes.cache_clear()
        order, scopes = _scopes(cls)
    for scope in scopes[order.index(after) + 1 :] if after else scopes:
        if name in scope:
            return scope[name]
    return None


def instances_have(cls: type, name: str) -> bool:
    """Unlike `hasattr(cls, name)` it leaves out what only a class has, such as `__call__`."""
    return any(name in vars(base) for base in cls.__mro__)


@functools.lru_cache(maxsize=1024)
def _scopes(cls: type) -> tuple[tuple[type, ...], list[Mapping[str, Any]]]:
    """A class and its bases, with live views of their members."""
    return cls.__mro__, list(map(vars, cls.__mro__))


def users_method(cls: type, name: str) -> Any:
    """A special method that the user wrote for the class, or None."""
    member = class_attribute(cls, name)
    if not isinstance(member, types.FunctionType):
        return None
    file = member.__code__.co_filename
    return None if file == "<string>" or origins.is_library_file(file) else member


def reads_as_array(cls: type) -> bool:
    """Whether even a NumPy scalar makes an array of such an operand, unless it is outranked."""
    is_sequence = hasattr(cls, "__len__") and hasattr(cls, "__getitem__")
    return hasattr(cls, "__array__") or (is_sequence and not issubclass(cls, dict))


def outranks_arrays(cls: type) -> bool:
    """Whether NumPy leaves `array + instance` and its kin to the instance."""
    if hasattr(cls, "__array_ufunc__"):
        return cls.__array_ufunc__ is None
    priority = getattr(cls, "__array_priority__", 0)
    return isinstance(priority, int | float) and priority > 0


PLACEHOLDER = (
    type(gap) if (gap := vars(functools).get("Placeholder")) is not None else NotImplemented
)
"""The class of `functools.Placeholder`, which came with Python 3.14."""


def partial_arguments(
    held: tuple[Any, ...], given: tuple[Any, ...], class_of: Callable[[Any], Any] = type
) -> tuple[Any, ...]:
    """What a `partial` passes on. The first of `given` stand in for each `Placeholder`."""
    gaps = [k for k, argument in enumerate(held) if class_of(argument) is PLACEHOLDER]
    if len(given) < len(gaps):
        raise TypeError(
            "missing positional arguments in 'partial' call; "
            f"expected at least {len(gaps)}, got {len(given)}"
        )
    filling = dict(zip(gaps, given, strict=False))
    return (*(filling.get(k, argument) for k, argument in enumerate(held)), *given[len(gaps) :])


def overrides(cls: type, base: type, *names: str) -> bool:
    """Whether `cls` derives from `base`, and has a method of its own under one of the names."""
    return issubclass(cls, base) and any(
        class_attribute(cls, name) is not class_attribute(base, name) for name in names
    )


def is_altered_descriptor(member: Any) -> bool:
    """Whether it is of a subclass of `property` or its kin that gets or sets in its own way."""
    bases = (property, staticmethod, classmethod, functools.cached_property)
    return any(overrides(type(member), base, "__get__", "__set__", "__delete__") for base in bases)


def is_altered_tuple(cls: type) -> bool:
    return overrides(cls, tuple, "__iter__", "__getitem__", "__len__")


def may_store(cls: type, hook: str) -> bool:
    """Whether the hook names, perhaps through other members, one that stores something."""
    names = [hook]
    for name in names:  # the list grows
        member = class_attribute(cls, name)
        if isinstance(member, functools.cached_property):
            return True
        if type(fn := getattr(member, "fget", member)) is types.FunctionType:
            named = bytecode.names_in(fn.__code__)
            if not (
                _STORES.isdisjoint(fn.__code__.co_code[::2]) and _STORING_CALLS.isdisjoint(named)
            ):
                return True
            names += named.difference(names)
    return False
