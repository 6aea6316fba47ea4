"""Run a Python function from its rewritten source."""

from __future__ import annotations

import types
from typing import Any

from s2s.dynamic import (
    poison,
    rewrite,
)
from s2s.dynamic.level import Args, Kwargs, Level
from s2s.frontend import operators, origins, synthetic
from s2s.frontend.source import NoSource
from s2s.rules.registry import (
    rule_of_instances,
)
from s2s.specialize import recursion_limit

_SHALLOW = 16
"""Calls that are nested no deeper than this need no extra room on the stack."""


def run_rewritten(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """Call `fn` so that the level sees each of its operations."""
    try:
        runner = rewrite.rewritten(fn)
    except NoSource as failure:
        if fn.__code__.co_filename == "<string>" and fn.__name__ in (
            "__new__",
            "__eq__",
            "__repr__",
            "__setattr__",
        ):
            return fn(*args, **kwargs)  # generated for a named tuple or a dataclass
        owner = (
            next((c for c in type(args[0]).__mro__ if vars(c).get("__init__") is fn), None)
            if args
            else None
        )
        if owner is not None and (readable := synthetic.readable(fn, owner)) is not fn:
            return run_rewritten(level, readable, args, kwargs)
        return poison.call_opaque(level, fn, args, kwargs, str(failure))
    if level.witness is not None and level.witness.state is not None:
        level.witness.state.cover_globals(fn)
    level.nesting += 1
    try:
        if level.nesting < _SHALLOW:
            return runner(level, *args, **kwargs)
        if level.nesting > recursion_limit.users_limit():
            raise RecursionError("maximum recursion depth exceeded")
        with recursion_limit.room():
            return runner(level, *args, **kwargs)
    finally:
        level.nesting -= 1


def python_method(cls: type, name: str) -> Any:
    """A special method that the class defines in Python, or None."""
    if not origins.is_python_class(cls):
        return None
    member = operators.class_attribute(cls, name)
    member = member.__func__ if isinstance(member, staticmethod) else member
    is_wrapper = hasattr(member, "__get__") and rule_of_instances(type(member)) is not None
    return member if isinstance(member, types.FunctionType) or is_wrapper else None
