"""The conventions of SciPy's solvers for their arguments and results."""

from __future__ import annotations

from typing import Any

from s2s.extend.tracking import signature_of
from s2s.ir.primitive import Function

DIAGNOSTIC = "this part of its result depends on the solver's own iterations."


def arguments_of(function: Function, args: Any, kwargs: Any) -> dict[str, Any]:
    """All the arguments of a call by name, defaults included."""
    bound = signature_of(function).bind(*args, **kwargs)
    bound.apply_defaults()
    named = [p.name for p in bound.signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    return {name: bound.arguments[name] for name in named} | bound.kwargs


def with_arguments(function: Function, args: Any) -> Function:
    """`function`, with SciPy's `args=` after the arguments of each call."""
    extra = args if isinstance(args, tuple) else (args,)
    return lambda *point: function(*point, *extra)


def with_first(function: Function) -> Function:
    """The value alone, of a callback that returns its derivatives too."""
    return lambda x: function(x)[0]
