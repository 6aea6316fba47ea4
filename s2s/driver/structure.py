"""Which objects are followed inward, and how real ones are taken apart and put together."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import operator
import types
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, cast

from s2s.dynamic.reach import reachable
from s2s.frontend import operators, origins
from s2s.runtime.helpers import new_object

_LINKS = (types.FunctionType, types.MethodType, types.CellType, functools.partial, type)


def is_followed(cls: type) -> bool:
    """Whether the fields of its instances count as parts of an argument or result."""
    if not origins.is_plain_class(cls):
        return False
    return (
        cls is types.SimpleNamespace
        or dataclasses.is_dataclass(cls)
        or not origins.is_library_class(cls)
    )


def relinked(value: Any, copies: dict[int, Any], within: tuple[int, ...] = ()) -> Any:
    """A method, `partial` or closure with copies in place of the objects that it holds.

    `copies` are by the identity of their originals. What holds none of those comes back itself.
    """
    if id(value) in copies or id(value) in within:
        return copies.get(id(value), value)
    old = _held_by(value)
    new = [relinked(part, copies, (*within, id(value))) for part in old]
    if all(map(operator.is_, old, new)):
        return value
    if type(value) is tuple:
        return tuple(new)
    if isinstance(value, types.MethodType):
        return types.MethodType(*new)
    if isinstance(value, functools.partial):
        return type(value)(new[0], *new[1], **dict(zip(value.keywords, new[2], strict=True)))
    if isinstance(value, types.CellType):
        return types.CellType(*new)
    cells, defaults, named = new
    twin = types.FunctionType(value.__code__, value.__globals__, value.__name__, defaults, cells)
    twin.__kwdefaults__ = dict(zip(value.__kwdefaults__ or (), named, strict=True)) or None
    vars(twin).update(vars(value))
    return twin


def enclosed(value: Any, copies: Iterable[Any]) -> Iterator[Any]:
    """All that a method, `partial` or closure holds, as far as `relinked` looks, but `copies`."""
    pending, seen = [value], {id(made): made for made in copies}
    while pending:
        if id(part := pending.pop()) not in seen:
            seen[id(part)] = part
            pending += _held_by(part)
            yield part


def _held_by(value: Any) -> tuple[Any, ...]:
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, functools.partial):
        return value.func, value.args, tuple(value.keywords.values())
    if isinstance(value, types.FunctionType):
        return value.__closure__, value.__defaults__, tuple((value.__kwdefaults__ or {}).values())
    if isinstance(value, types.CellType):
        with contextlib.suppress(ValueError):  # it is empty
            return (value.cell_contents,)
    return value if type(value) is tuple else ()


def _built_in(mapping: dict[Any, Any]) -> Any:
    """The class that stores its items. The methods of a subclass may check or change them."""
    return next(base for base in type(mapping).__mro__ if not origins.is_python_class(base))


def attributes(mapping: dict[Any, Any]) -> dict[str, Any]:
    """What a dict holds beside its items."""
    return {} if _is_own_namespace(mapping) else origins.fields_of(mapping)


def _is_own_namespace(mapping: dict[Any, Any]) -> bool:
    """Whether its items are its attributes."""
    has_namespace = bool(type(mapping).__dictoffset__)
    return has_namespace and object.__getattribute__(mapping, "__dict__") is mapping


def cached_properties(cls: type, fields: Iterable[Any]) -> dict[str, Any]:
    """The `cached_property` behind each field that one has stored."""
    is_object = not issubclass(cls, dict | list | tuple)
    members = {name: operators.class_attribute(cls, name) for name in fields if is_object}
    return {k: m for k, m in members.items() if isinstance(m, functools.cached_property)}


def children(node: Any) -> dict[Hashable, Any] | None:
    if type(node) is list or type(node) is tuple or origins.is_named_tuple(type(node)):
        return dict(enumerate(node))
    if isinstance(node, dict):
        return dict(_built_in(node).items(node))
    return dict(origins.fields_of(node).items()) if is_followed(type(node)) else None


def blank(node: Any) -> Any:
    if isinstance(node, tuple):
        return None
    if isinstance(node, list):
        return []
    if isinstance(node, dict):
        empty = _built_in(node).__new__(type(node))
        if _is_own_namespace(node):
            object.__setattr__(empty, "__dict__", empty)
        set_fields(empty, attributes(node))
        return empty
    return new_object(type(node), {})


def filled(node: Any, target: Any, parts: dict[Any, Any]) -> Any:
    """`target`, which is like `node`, with exactly these parts."""
    if isinstance(node, tuple):
        return getattr(type(node), "_make", tuple)(parts.values())
    if isinstance(node, list):
        target[:] = parts.values()
    elif isinstance(node, dict):
        # Some classes keep each item as an attribute too.
        old, base = children(node) or {}, _built_in(node)
        twins = [k for k, held in attributes(node).items() if k in old and old[k] is held]
        base.clear(target)
        for key, part in parts.items():
            base.__setitem__(target, key, part)
        set_fields(target, {name: parts[name] for name in twins if name in parts})
    else:
        for name in origins.fields_of(target).keys() - parts.keys():
            object.__delattr__(target, name)
        set_fields(target, parts)
    return target


def set_fields(target: Any, fields: dict[str, Any]) -> None:
    """Store them without running the code of its class."""
    for name, part in fields.items():
        if name in origins.slot_names(cast(Any, type(target))):
            object.__setattr__(target, name, part)
        else:
            object.__getattribute__(target, "__dict__")[name] = part


def signature_of(fn: Any) -> inspect.Signature:
    try:
        return inspect.signature(fn)
    except (TypeError, ValueError):
        return inspect.Signature([inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)])


def positional_names(fn: Any) -> tuple[str, ...]:
    if type(fn) is types.FunctionType and not vars(fn):  # `inspect` takes 20 microseconds
        return fn.__code__.co_varnames[: fn.__code__.co_argcount]
    parameters = signature_of(fn).parameters.values()
    return tuple(
        p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
    )


def _is_link(value: Any) -> bool:
    return type(value) is tuple or isinstance(value, _LINKS)


def leads_back(node: Any, copies: list[tuple[Any, Any]]) -> list[Any]:
    """The originals that a function, or an object that is not followed inward, refers to.

    A function's own globals are left out: there an original holds constants.
    """
    parts = enclosed(node, [copy for _, copy in copies])
    reached = set(map(id, reachable(part for part in parts if not _is_link(part))))
    return [original for original, _ in copies if id(original) in reached]
