"""Carry out a step of a twin, at compile time or by dynamic calls."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.registry import cpu_target

from s2s.dynamic.tape import plainly
from s2s.errors import UnsupportedError
from s2s.ir.nodes import Call, Const, Value
from s2s.ir.primitive import Primitive
from s2s.ir.types import Kind, Symbol, Type, derive, integer, kind_of
from s2s.rules.registry import run_time
from s2s.runtime.integers import signed
from s2s.specialize import calls, flow, values
from s2s.specialize.context import Context, intrinsic
from s2s.specialize.guards import overlap

Function = Callable[..., Any]
_PURE = Primitive("constant")
_STEP = 2**16
"""A counter that moves by less than this never gets as far as 64 bits."""


class Running:
    """Values are at hand. `level` is the derivative in progress, or None."""

    def __init__(self, level: Any) -> None:
        self.level, self.call = level, plainly if level is None else level.call

    def lift(self, constant: Any) -> Any:
        return constant

    def known(self, value: Any) -> Any:
        """The object itself, if that is known. Floats may vary, and are not."""
        return None if isinstance(value, float | complex | np.inexact | np.ndarray) else value

    def function(self, callee: Any) -> Any:
        """The object that is called, if that is known."""
        return callee

    def apply(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.call(callee, *args, **kwargs)

    def kinds(self, value: Any) -> frozenset[Kind]:
        """Empty for what is not a number or an array."""
        return frozenset(filter(None, [kind_of(value)]))

    def is_array(self, value: Any) -> bool:
        kinds = self.kinds(value)
        return bool(kinds) and all(kind.form == "array" for kind in kinds)

    def may_overlap(self, a: Any, b: Any) -> bool:
        return self.is_array(a) and self.is_array(b) and overlap(a, b)

    def signed(self, whole: Any, terms: Any) -> Any:
        """One of Python's ints, refused beyond 64 bits. If it is a sum, `terms` were added."""
        return signed(whole)

    def is_huge(self, value: Any) -> bool:
        return type(value) is int and value >= 2**63

    def helper(self, fn: Function, type_: Type, *args: Any) -> Any:
        """Call a function of whole numbers, whose result has this type."""
        return fn(*args)


class Compiling(Running):
    def __init__(self, cx: Context) -> None:
        self.cx = cx
        self.call = lambda fn, /, *args, **kwargs: calls.call(cx, Const(fn), args, kwargs)

    def lift(self, constant: Any) -> Any:
        return self.cx.lift(constant)

    def known(self, value: Any) -> Any:
        return value.value if isinstance(value, Const) else None

    def function(self, callee: Any) -> Any:
        return callee.fn if isinstance(callee, values.Function) else self.known(callee)

    def apply(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return calls.call(self.cx, callee, args, kwargs)

    def kinds(self, value: Any) -> frozenset[Kind]:
        return value.number.kinds if values.is_number(value) else frozenset()

    def may_overlap(self, a: Any, b: Any) -> bool:
        """Inputs that overlap are left to dynamic calls, so only views made here count."""
        return self.is_array(a) and self.is_array(b) and _viewed(a) is _viewed(b)

    def _holds(self, value: Any, test: str) -> bool:
        """Whether an int passes a test, which the guard then repeats at each call."""
        length = value.value if isinstance(value, Const) else value.number.length
        example = length.example if isinstance(length, Symbol) else length
        if type(example) is not int or not eval(test.format(example)):  # our own text
            return False
        if isinstance(length, Symbol):
            condition = f"not {test.format(length.formula)}"
            if condition not in self.cx.inputs.guard.conditions:
                self.cx.inputs.guard.conditions.append(condition)
        return True

    def signed(self, whole: Any, terms: Any) -> Any:
        if self._holds(whole, "abs({}) < 2**62"):
            return whole
        length = whole.number.length
        if not isinstance(length, Symbol) or length.example is not None:
            return self.helper(signed, integer(), whole)
        if any(isinstance(term, Const) and abs(term.value) < _STEP for term in terms):
            return whole
        return self.helper(signed, integer(derive("signed({})", length)), whole)

    def is_huge(self, value: Any) -> bool:
        return self._holds(value, "({}) >= 2**63")

    def helper(self, fn: Function, type_: Type, *args: Any) -> Any:
        if all(isinstance(arg, Const) for arg in args):
            with contextlib.suppress(ArithmeticError, UnsupportedError):  # only if it is reached
                return Const(fn(*(arg.value for arg in args)))
        return self.cx.builder.typed(fn, args, {}, type_, _PURE).results[0]


def _viewed(array: Any) -> Any:
    while isinstance(op := array.op, Call) and op.rule.result != "fresh":
        if not isinstance(op.args[0], Value):
            break
        array = op.args[0]
    return array


def step(action: Function) -> Function:
    """A function for twins to call, which does `action(engine, ...)` with the engine at work."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        return action(Running(None), *args, **kwargs)

    def emit(cx: Context, /, *args: Any, **kwargs: Any) -> Any:
        return flow.by_presence(cx, args, lambda *known: action(Compiling(cx), *known, **kwargs))

    plain.__name__ = plain.__qualname__ = action.__name__
    intrinsic(plain)(emit)
    run_time(plain, always=True)(lambda level, _, /, *a, **k: action(Running(level), *a, **k))
    return plain


def numba_type(engine: Running, value: Any) -> Any:
    """The type that Numba gives a number, an array or a tuple of those. Else None."""
    if isinstance(value, tuple):
        items = [numba_type(engine, item) for item in value]
        return None if None in items else numba.types.BaseTuple.from_types(items)
    kinds = engine.kinds(value)
    if not kinds or any(kind.rank is None or kind.dtype.char in "egG" for kind in kinds):
        return None
    if engine.is_huge(value):
        return numba.uint64
    found = [
        numba.types.Array(numba.from_dtype(kind.dtype), kind.rank, "A")
        if kind.form == "array"
        else numba.from_dtype(kind.dtype)
        for kind in kinds
    ]
    return cpu_target.typing_context.unify_types(*found)


def dtype_of(type_: Any) -> np.dtype[Any] | None:
    """That of one of Numba's types of numbers."""
    is_numeric = isinstance(type_, numba.types.Number | numba.types.Boolean)
    return numba.np.numpy_support.as_dtype(type_) if is_numeric else None
