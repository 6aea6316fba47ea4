"""The object by which NumPy's own source takes arrays in, and gives its result their class.

That source is read where an argument is of a subclass of `ndarray`, as in `np.linspace`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.dynamic import poison, subclasses
from s2s.dynamic.builtins import always
from s2s.dynamic.conversion import wrapped_by
from s2s.dynamic.level import Level
from s2s.dynamic.syntax import Interpreter
from s2s.libraries.private_names import Private
from s2s.rules.registry import MethodsOf

_CONVERTER = Private("numpy._core._multiarray_umath:_array_converter").find()


@always(_CONVERTER)
def _converter(level: Level, cls: Any, /, *given: Any) -> Any:
    """It hands arrays out again as they are, so all else that varies becomes one first."""
    made = cls(*(level.call(np.asanyarray, x) if level.reaches([x]) else x for x in given))
    is_alike = not level.reaches(given) or made.result_type() == cls(*given).result_type()
    return made if is_alike else poison.call_opaque(level, cls, given, {})


@always(MethodsOf(_CONVERTER))
def _method(level: Interpreter, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    if method.__name__ != "wrap" or not level.reaches(args):
        return method(*args, **kwargs)
    result, expected = level.call(np.asanyarray, args[0]), method(*args, **kwargs)
    is_scalar = not isinstance(expected, np.ndarray)
    owners = subclasses.among(method.__self__.as_arrays())
    owner = max(owners, key=lambda array: array.__array_priority__, default=None)
    if owner is not None and expected is not args[0]:
        result = wrapped_by(level, owner, result, None, is_scalar)
    if is_scalar and isinstance(result, np.ndarray):
        result = level.getitem(result, ())
    is_equal = np.array_equal(np.asarray(result), np.asarray(expected), equal_nan=True)
    if is_equal and type(result) is type(expected):
        return result
    return poison.call_opaque(level, method, args, kwargs)
