"""Python's floats in scalar loops, with NumPy's results.

Python's floats are several times quicker than NumPy's, but raise where NumPy's give infinity or
NaN. So generated code asks `floats` for its numbers and functions, and after an error it runs once
more with a `floats` that hands out NumPy's.
"""

from __future__ import annotations

import functools
import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.runtime.refusals import real_power

Function = Callable[..., Any]


class floats:
    """What generated code calls on single numbers."""

    of, view, pow = float, memoryview, math.pow
    exp, expm1, sqrt, hypot = math.exp, math.expm1, math.sqrt, math.hypot
    log, log2, log10, log1p = math.log, math.log2, math.log10, math.log1p
    sin, cos, tan, sinh, cosh, tanh = math.sin, math.cos, math.tan, math.sinh, math.cosh, math.tanh
    asin, acos, atan, atan2 = math.asin, math.acos, math.atan, math.atan2


def numpy_counterparts() -> dict[str, Any]:
    names = [name for name in vars(floats) if not name.startswith("_")]
    found = {name: getattr(np, name, unchanged) for name in names}
    return found | {"pow": real_power}


def unchanged(value: Any) -> Any:
    return value


def with_python_floats(*written: str) -> Callable[[Function], Function]:
    """`written` are the arguments that the function writes to."""

    def decorate(function: Any) -> Function:
        places = [function.__code__.co_varnames.index(argument) for argument in written]

        @functools.wraps(function)
        def attempt(*args: Any, **kwargs: Any) -> Any:
            saved = []
            for k, argument in zip(places, written, strict=True):
                array = args[k] if k < len(args) else kwargs[argument]
                if array.flags.writeable:
                    saved.append((array, array.copy()))
            try:
                return function(*args, **kwargs)
            except (ArithmeticError, LookupError, NotImplementedError, TypeError, ValueError):
                for array, content in saved:
                    array[...] = content
            patient = types.SimpleNamespace(**numpy_counterparts())
            scope = {k: patient if v is floats else v for k, v in function.__globals__.items()}
            careful = types.FunctionType(function.__code__, scope, None, function.__defaults__)
            careful.__kwdefaults__ = function.__kwdefaults__
            return careful(*args, **kwargs)

        return attempt

    return decorate
