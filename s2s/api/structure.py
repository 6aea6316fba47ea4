"""Which objects are followed inward, and how real ones are taken apart and put together."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import types
from collections.abc import Hashable
from typing import Any, cast

from s2s.frontend import origins
from s2s.runtime.helpers import new_object


def is_followed(cls: type) -> bool:
    """Whether the fields of its instances count as parts of an argument or result."""
    if not origins.is_plain_class(cls):
        return False
    return (
        cls is types.SimpleNamespace
        or dataclasses.is_dataclass(cls)
        or not origins.is_library_class(cls)
    )


def _holds(function: Any, owner: Any) -> bool:
    if isinstance(function, types.MethodType):
        return function.__self__ is owner
    cells = function.__closure__ or () if isinstance(function, types.FunctionType) else ()
    return any(_is_object_cell(cell, owner) for cell in cells)


def _is_object_cell(cell: Any, owner: Any) -> bool:
    try:
        return cell.cell_contents is owner
    except ValueError:
        return False


def refers_to(instance: Any) -> bool:
    """Whether one of an object's fields is a method or closure of that very object."""
    is_object = instance is not None and is_followed(type(instance))
    return is_object and any(
        _holds(field, instance) for field in origins.fields_of(instance).values()
    )


def _rebound(function: Any, old: Any, new: Any) -> Any:
    if isinstance(function, types.MethodType):
        return types.MethodType(function.__func__, new)
    cells = tuple(
        types.CellType(new) if _is_object_cell(cell, old) else cell for cell in function.__closure__
    )
    return with_closure(function, cells)


def with_closure(function: Any, cells: tuple[Any, ...]) -> Any:
    twin = types.FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__, cells
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    vars(twin).update(vars(function))
    return twin


def children(node: Any) -> dict[Hashable, Any] | None:
    if type(node) is list or type(node) is tuple or origins.is_named_tuple(type(node)):
        return dict(enumerate(node))
    if isinstance(node, dict):
        return dict(node)
    return dict(origins.fields_of(node).items()) if is_followed(type(node)) else None


def blank(node: Any) -> Any:
    if isinstance(node, tuple):
        return None
    if isinstance(node, list | dict):
        empty = copy.copy(node)
        empty.clear()
        return empty
    return new_object(type(node), {})


def filled(node: Any, target: Any, parts: dict[Any, Any]) -> Any:
    """`target`, which is like `node`, with exactly these parts."""
    if isinstance(node, tuple):
        return getattr(type(node), "_make", tuple)(parts.values())
    if isinstance(node, list):
        target[:] = parts.values()
    elif isinstance(node, dict):
        target.clear()
        for key, part in parts.items():
            target[key] = part
    else:
        for name in origins.fields_of(target).keys() - parts.keys():
            object.__delattr__(target, name)
        for name, part in parts.items():
            part = (
                _rebound(part, node, target) if target is not node and _holds(part, node) else part
            )
            if name in origins.slot_names(cast(Any, type(target))):
                object.__setattr__(target, name, part)
            else:
                object.__getattribute__(target, "__dict__")[name] = part
    return target


def signature_of(fn: Any) -> inspect.Signature:
    try:
        return inspect.signature(fn)
    except (TypeError, ValueError):
        return inspect.Signature([inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)])


def positional_names(fn: Any) -> tuple[str, ...]:
    parameters = signature_of(fn).parameters.values()
    return tuple(
        p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
    )
