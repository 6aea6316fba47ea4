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
FUNCTIONS = ("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "hypot")
TRIGONOMETRY = ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh")


def unchanged(value: Any) -> Any:
    return value


def float_functions(library: Any, of: Function, view: Function, power: Function) -> Any:
    floats = types.ModuleType("floats")  # Python finds the attributes of a module fastest
    vars(floats).update({name: getattr(library, name) for name in FUNCTIONS + TRIGONOMETRY})
    vars(floats).update(of=of, view=view, pow=power)
    return floats


def with_python_floats(name: str, *written: str) -> Callable[[Function], Function]:
    """Give a function the global `name`. `written` are the arguments that it writes to."""

    def decorate(function: Any) -> Function:
        function.__globals__[name] = float_functions(math, float, memoryview, math.pow)
        places = [function.__code__.co_varnames.index(argument) for argument in written]

        @functools.wraps(function)
        def attempt(*args: Any, **kwargs: Any) -> Any:
            saved = []
            for k, argument in zip(places, written, strict=True):
                array = args[k] if k < len(args) else kwargs[argument]
                saved += [(array, array.copy())] * array.flags.writeable
            try:
                return function(*args, **kwargs)
            except (ArithmeticError, LookupError, NotImplementedError, TypeError, ValueError):
                for array, content in saved:
                    array[...] = content
            floats = float_functions(np, unchanged, unchanged, operator.pow)
            scope = {**function.__globals__, name: floats}
            careful = types.FunctionType(function.__code__, scope, None, function.__defaults__)
            careful.__kwdefaults__ = function.__kwdefaults__
            return careful(*args, **kwargs)

        return attempt

    return decorate
