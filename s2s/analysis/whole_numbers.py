"""Find arithmetic that is exact on ints, where a path may give a float instead.

Arrays and kernels hold a value that is "int or float" as a float, which keeps only 53 bits.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from s2s.ir.types import Number, Type

_ON_LAST_DIGITS = (
    *(operator.add, operator.sub, operator.mod, operator.floordiv, int),
    *(operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge),
)


def may_be_an_int(type_: Type) -> bool:
    return isinstance(type_, Number) and any(kind.dtype.kind in "iu" for kind in type_.kinds)


def needs_every_digit(fn: Any, types: Sequence[Type]) -> bool:
    """Whether this call would go wrong on an int that a float has rounded."""
    if fn not in _ON_LAST_DIGITS or not all(map(may_be_an_int, types)):
        return False
    return any(isinstance(type_, Number) and type_.dtype.kind == "f" for type_ in types)
