"""Python's floats in scalar loops, with NumPy's results.

Python's floats are several times quicker than NumPy's, but raise where NumPy's give infinity or
NaN. So generated code asks `floats` for its numbers and functions, and after an error it runs once
more with a `floats` that hands out NumPy's.
"""

from __future__ import annotations

import functools
import math
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

Function = Callable[..., Any]
FUNCTIONS = {
    **{name: name for name in "exp expm1 log log2 log10 log1p sqrt sin cos tan".split()},
    **{name: name for name in "sinh cosh tanh hypot".split()},
    **{"asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2"},
}


def unchanged(value: Any) -> Any:
    return value


def family(name: str, members: dict[str, Any]) -> Any:
    module = types.ModuleType(name)  # Python finds the attributes of a module fastest
    vars(module).update(members)
    return module


def quick_floats() -> Any:
    functions = {name: getattr(math, name) for name in (*FUNCTIONS, "pow")}
    return family("floats", {"of": float, "view": memoryview, **functions})


def careful_floats() -> Any:
    functions = {name: getattr(np, theirs) for name, theirs in FUNCTIONS.items()}
    return family("floats", {"of": unchanged, "view": unchanged, "pow": operator.pow, **functions})


def with_python_floats(name: str, *written: str) -> Callable[[Function], Function]:
    """Give a function the global `name`. `written` are the arguments that it writes to."""

    def decorate(function: Any) -> Function:
        function.__globals__[name] = quick_floats()
        places = [function.__code__.co_varnames.index(argument) for argument in written]

        @functools.wraps(function)
        def attempt(*args: Any, **kwargs: Any) -> Any:
            saved = []
            for k, argument in zip(places, written, strict=True):
                array = args[k] if k < len(args) else kwargs[argument]
                saved += [(array, array.copy())] * array.flags.writeable
            try:
                return function(*args, **kwargs)
            except Exception:
                for array, content in saved:
                    array[...] = content
            scope = {**function.__globals__, name: careful_floats()}
            careful = types.FunctionType(function.__code__, scope, None, function.__defaults__)
            careful.__kwdefaults__ = function.__kwdefaults__
            return careful(*args, **kwargs)

        return attempt

    return decorate
