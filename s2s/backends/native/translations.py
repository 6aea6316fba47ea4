"""The registry of translations. Each gets an `Arrays`, then the arguments of the call.

Numbers and arrays arrive as `Tensor`, shapes as tuples of them, other constants as they are.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from s2s.backends.native.code import NotNative
from s2s.backends.native.tensors import Tensor

F = TypeVar("F", bound=Callable[..., Any])
TRANSLATIONS: dict[Any, Callable[..., Any]] = {}


def translates(*functions: Any) -> Callable[[F], F]:
    """A call is `NotNative` unless it fits the signature, and its `Tensor` annotations."""

    def register(translation: F) -> F:
        signature = inspect.signature(translation, eval_str=True)
        operands = {name for name, p in signature.parameters.items() if p.annotation is Tensor}

        @functools.wraps(translation)
        def checked(*args: Any, **kwargs: Any) -> Any:
            try:
                given = signature.bind(*args, **kwargs).arguments
            except TypeError:
                raise NotNative("it has other arguments") from None
            require_tensors(*(given[name] for name in given if name in operands))
            return translation(*args, **kwargs)

        TRANSLATIONS.update(dict.fromkeys(functions, checked))
        return cast(F, checked)

    return register


def known(argument: Any) -> Any:
    """The value of an option, which must be a constant."""
    if isinstance(argument, tuple | list):
        return tuple(map(known, argument))
    if isinstance(argument, Tensor) and argument.constant is None:
        raise NotNative("an option is known only at run time")
    return argument.constant if isinstance(argument, Tensor) else argument


def axes_of(axis: Any, rank: int) -> tuple[int, ...]:
    axis = known(axis)
    chosen = range(rank) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if not all(-rank <= k < rank for k in chosen):
        raise NotNative("an axis is out of bounds")
    return tuple(k % rank for k in chosen)


def require_tensors(*arguments: Any) -> None:
    if not all(isinstance(argument, Tensor) for argument in arguments):
        raise NotNative("an operand is not a number or an array")
