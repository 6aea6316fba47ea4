"""Give the library the last word on arguments for which a composite may differ from it.

    if is_extreme(x):
        return confirmed(result, signal.lfilter_zi, b, a)

A composite serves constant operands too, so only the derivative is refused, and never the value.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.primitive import Function
from s2s.ir.types import type_of_constant
from s2s.rules.registry import Array, Pair, constant, elementwise, observed
from s2s.runtime.confirming import has_order as has_order
from s2s.runtime.confirming import is_extreme as is_extreme
from s2s.runtime.confirming import overruled, own_result, require_agreement
from s2s.runtime.confirming import refuse as refuse
from s2s.runtime.confirming import turn_down as turn_down
from s2s.runtime.confirming import vet as vet
from s2s.runtime.spectral import with_value

constant(vet, turn_down, refuse, effect=True, checks=True, infer=lambda *_, **__: None)
constant(is_extreme, has_order, infer=lambda *_: type_of_constant(True))
constant(own_result, infer=lambda like, *_, **__: like.type)
constant(require_agreement, infer=lambda *_: type_of_constant(1.0))


@elementwise(overruled, literal=("name", "if_equal"))
def slope_if_equal(
    out: Array, x: Array, value: Array, name: str = "", if_equal: bool = True
) -> Pair:
    return require_agreement(x, value, name, if_equal), None


def _overruled(result: Any, if_equal: bool, function: Function, args: Any, kwargs: Any) -> Any:
    def replaced(x: Any, part: Any) -> Any:
        if not isinstance(x, np.ndarray | np.inexact) or x.dtype.kind not in "fc":
            return x
        value = own_result(x, part, function, *args, **kwargs)
        return overruled(x, value, function.__name__, if_equal)

    if isinstance(result, tuple):
        return tuple([replaced(x, part) for part, x in enumerate(result)])
    return replaced(result, None)


def confirmed(result: Any, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """The library's result, with the derivative of `result` if their finite entries agree."""
    return _overruled(result, True, function, args, kwargs)


def matched(result: Array, function: Function, /, *args: Any, **kwargs: Any) -> Array:
    """The library's result where its own rounding is coarse, with the derivative of `result`."""
    return with_value(result, own_result(result, None, function, *args, **kwargs))


def declined(result: Any, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """The library's result, whose derivative is refused if `result` has one."""
    return _overruled(result, False, function, args, kwargs)


def is_unsigned(*options: Any) -> bool:
    """Libraries negate such an option, and then fail or wrap round."""
    return any([isinstance(option, np.unsignedinteger) for option in options])


def rejects(function: Function, /, *args: Any, **kwargs: Any) -> bool:
    """Whether the installed library raises at a trial call."""
    try:
        observed(function, *args, **kwargs)
    except (ValueError, TypeError, NotImplementedError):
        return True
    return False
