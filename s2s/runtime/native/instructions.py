"""What kernels use beside arithmetic and routines: pointers, checks and hints.

A kernel does not explain a failed check. It gives up, and the NumPy code that it stands for runs
instead. Each instruction gets the function that is being written, and then its operands.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from s2s.runtime.native.arithmetic import combined, compared, mathematical, negated, selected
from s2s.runtime.native.assembly import (
    ELEMENTS,
    IS_FULL,
    Assembly,
    Register,
    in_register,
    llvm_type,
)

Function = Callable[..., Any]


def instruction(emit: Function) -> Function:
    vars(emit)["is_instruction"] = True
    return emit


def inlined(routine: Function) -> Function:
    """Its body takes the place of each call, so it may return only at its end.

    LLVM turns a loop into vector instructions only if it calls nothing.
    """
    vars(routine)["is_inlined"] = True
    return routine


class Span(NamedTuple):
    start: Any
    stop: Any
    step: Any = 1
    is_short: bool = False
    is_independent: bool = False
    is_long: bool = True


@instruction
def few(code: Assembly, *ends: Any) -> Span:
    """A `range` that is expected to be too short to repay vector instructions."""
    start, stop = (0, *ends)[-2:]
    return Span(start, stop, 1, True)


@instruction
def several(code: Assembly, count: Any) -> Span:
    """A `range` that is expected to fill a vector, but not four at a time."""
    return Span(0, count, is_long=False)


@instruction
def each(code: Assembly, count: Any) -> Span:
    """A `range` in which no pass touches memory that another one writes."""
    return Span(0, count, is_independent=True)


@instruction
def require(code: Assembly, condition: Any) -> None:
    code.stop_unless(condition)


@instruction
def require_room(code: Assembly, condition: Any) -> None:
    """Else ask for a larger workspace."""
    code.stop_unless(condition, IS_FULL)


@instruction
def require_later(code: Assembly, condition: Any) -> None:
    """Give up after the loop, which can then still be vectorised."""
    if code.doubt is None:
        code.doubt = code.variable("b")
        code.slots.append(f"store i1 1, i1* {code.doubt.text}")
    code.write(code.doubt, combined(code, ast.BitAnd, code.read(code.doubt), condition))


@instruction
def is_within(code: Assembly, index: Any, length: Any) -> Register:
    """`0 <= index < length`, in one comparison."""
    return code.emit("b", f"icmp ult {in_register(index)}, {in_register(length).text}")


@instruction
def choose(code: Assembly, condition: Any, yes: Any, no: Any) -> Register:
    return selected(code, condition, yes, no)


@instruction
def accumulate(code: Assembly, total: Register, term: Any) -> Register:
    """A sum whose terms may be taken in any order, so that several are added at once."""
    if total.kind == "c":
        pairs = zip(code.parts(total), code.parts(term), strict=True)
        return code.joined(*(accumulate(code, *pair) for pair in pairs))
    code.has_sum = True
    return code.emit("f", f"fadd reassoc {total}, {code.converted(term, 'f').text}")


@instruction
def fused(code: Assembly, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, with one rounding where the processor can, as in BLAS."""
    return mathematical(code, "fmuladd", a, b, c)


@instruction
def horner(code: Assembly, x: Any, *coefficients: Any) -> Any:
    """A polynomial from its constant term up, with fused multiply-adds where there are such."""
    step = functools.partial(mathematical, code, "fmuladd", x)
    return functools.reduce(step, reversed(coefficients))


@instruction
def rounded(code: Assembly, x: Any, dtype: Any) -> Register:
    """What is left of `x` in a narrower type."""
    name = np.dtype(dtype).name
    if ELEMENTS[name][0] == "c":
        return code.joined(*(rounded(code, part, np.finfo(dtype).dtype) for part in code.parts(x)))
    return code.widened(code.narrowed(x, name), name)


@instruction
def to_bits(code: Assembly, x: Any) -> Register:
    return code.emit("i", f"bitcast {in_register(x)} to i64")


@instruction
def from_bits(code: Assembly, bits: Any) -> Register:
    return code.emit("f", f"bitcast {in_register(bits)} to double")


@instruction
def entries(code: Assembly, address: Any, dtype: Any) -> Register:
    """A pointer to numbers of this dtype, or of the dtype of another pointer."""
    name = dtype.kind if isinstance(dtype, Register) else np.dtype(dtype).name
    return code.emit(name, f"inttoptr {in_register(address)} to {llvm_type(name)}")


@instruction
def floats(code: Assembly, address: Any) -> Any:
    return entries(code, address, np.float64)


@instruction
def ints(code: Assembly, address: Any) -> Any:
    return entries(code, address, np.int64)


@instruction
def flags(code: Assembly, address: Any) -> Any:
    return entries(code, address, np.bool_)


@instruction
def advance(code: Assembly, pointer: Register, count: Any) -> Register:
    return code.moved(pointer, count)


@instruction
def address_of(code: Assembly, pointer: Register) -> Register:
    return code.to_words(pointer)[0]


@instruction
def item_size(code: Assembly, pointer: Register) -> int:
    return np.dtype(pointer.kind).itemsize


@instruction
def on_stack(code: Assembly, count: int) -> Register:
    """Words that nothing else can point to, so that LLVM may keep them in registers."""
    return code.words(count)


@instruction
def few_floats(code: Assembly, count: int) -> Register:
    """The same for floats. They start as zeros, since LLVM may assume that no garbage is read."""
    block = code.on_stack(type_ := f"[{count} x double]")
    code.do(f"store {type_} zeroinitializer, {type_}* {block}")
    return code.emit("float64", f"bitcast {type_}* {block} to double*")


@instruction
def zero_for(code: Assembly, pointer: Register) -> Register:
    return code.converted(0, ELEMENTS[pointer.kind][0])


@instruction
def call_address(code: Assembly, address: Register, *words: Any) -> Register:
    return code.call_address(address, *words)


@instruction
def start_of(code: Assembly, array: Register) -> Register:
    """The address of the first entry of an array that the kernel was given."""
    start: Register = array_field(code, array, "data")
    return start


def array_field(code: Assembly, array: Register, name: str) -> Any:
    """An array is a pointer to its Python object, whose layout is a part of NumPy's C API."""
    place = object.__basicsize__ // 8 + ["data", "ndim", "shape", "strides"].index(name)
    word = code.load(code.moved(array, place))
    return word if name == "data" else ints(code, word)


def absolute(code: Assembly, x: Any) -> Register:
    kind = in_register(x).kind
    if kind in ("b", "i"):
        return selected(code, compared(code, ast.Lt, x, 0), negated(code, x), x)
    return mathematical(code, "fabs", x) if kind == "f" else code.call_pure("hypot", *code.parts(x))


def extreme(how: type, code: Assembly, first: Any, *others: Any) -> Any:
    for other in others:
        first = selected(code, compared(code, how, other, first), other, first)
    return first


BUILTINS: dict[Any, Function] = {
    abs: absolute,
    max: functools.partial(extreme, ast.Gt),
    min: functools.partial(extreme, ast.Lt),
    range: lambda code, *ends: Span(*ends) if len(ends) > 1 else Span(0, *ends),
    complex: Assembly.joined,
    **dict.fromkeys((int, np.int64), lambda code, x: code.converted(x, "i")),
    **dict.fromkeys((float, np.float64), lambda code, x: code.converted(x, "f")),
    np.complex128: lambda code, x: code.converted(x, "c"),
}
