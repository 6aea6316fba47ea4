"""The registry of translations. Each gets an `Arrays`, then the arguments of the call.

Numbers and arrays arrive as `Entries`, shapes as tuples of them, other constants as they are.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from s2s.backends.native.code import NotNative
from s2s.backends.native.tensors import Entries

F = TypeVar("F", bound=Callable[..., Any])
TRANSLATIONS: dict[Any, Callable[..., Any]] = {}


def translates(*functions: Any) -> Callable[[F], F]:
    def register(translation: F) -> F:
        TRANSLATIONS.update(dict.fromkeys(functions, translation))
        return translation

    return register


def known(argument: Any) -> Any:
    """The value of an option, which must be a constant."""
    if isinstance(argument, tuple | list):
        return tuple(map(known, argument))
    if isinstance(argument, Entries) and argument.constant is None:
        raise NotNative("an option is known only at run time")
    return argument.constant if isinstance(argument, Entries) else argument


def axes_of(axis: Any, rank: int) -> tuple[int, ...]:
    axis = known(axis)
    chosen = range(rank) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if not all(-rank <= k < rank for k in chosen):
        raise NotNative("an axis is out of bounds")
    return tuple(k % rank for k in chosen)


def numbers(*arguments: Any) -> None:
    if not all(isinstance(argument, Entries) for argument in arguments):
        raise NotNative("an operand is not a number or an array")
