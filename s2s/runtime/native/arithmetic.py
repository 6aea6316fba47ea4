"""Python's operators and mathematical functions, as LLVM's instructions."""

from __future__ import annotations

import ast
import operator
from typing import Any

import numpy as np

from s2s.runtime.native.assembly import Assembly, Register, widest_kind

OPERATORS: dict[type, Any] = {
    ast.Add: (operator.add, "add", "fadd"),
    ast.Sub: (operator.sub, "sub", "fsub"),
    ast.Mult: (operator.mul, "mul", "fmul"),
    ast.Div: (operator.truediv, "", "fdiv"),
    ast.FloorDiv: (operator.floordiv, "", ""),
    ast.Mod: (operator.mod, "", ""),
    ast.Pow: (operator.pow, "", ""),
    ast.BitAnd: (operator.and_, "and", ""),
    ast.BitOr: (operator.or_, "or", ""),
    ast.BitXor: (operator.xor, "xor", ""),
    ast.LShift: (operator.lshift, "shl", ""),
    ast.RShift: (operator.rshift, "ashr", ""),
}
"""For constants, for ints and for floats."""
COMPARISONS = {
    ast.Lt: ("slt", "olt"),
    ast.LtE: ("sle", "ole"),
    ast.Gt: ("sgt", "ogt"),
    ast.GtE: ("sge", "oge"),
    ast.Eq: ("eq", "oeq"),
    ast.NotEq: ("ne", "une"),
}
INTRINSICS = ("sqrt", "floor", "ceil", "trunc", "rint", "copysign", "fabs", "fmuladd", "pow")
_IN_C = """exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan arcsin arccos arctan arctan2
    sinh cosh tanh arcsinh arccosh arctanh hypot copysign floor ceil trunc rint fmax fmin"""
C_LIBRARY = {getattr(np, name) for name in _IN_C.split()}
"""The ufuncs that are functions of C's on floats."""
C_NAMES = {"gamma": "tgamma", "fmax": "llvm.maxnum.f64", "fmin": "llvm.minnum.f64"}


def mathematical(code: Assembly, name: str, *operands: Any) -> Register:
    """The function that `math` or NumPy has by this name, on floats."""
    name = f"llvm.{name}.f64" if name in INTRINSICS else C_NAMES.get(name, name)
    return code.call_pure(name.replace("arc", "a"), *operands)


def selected(code: Assembly, condition: Any, yes: Any, no: Any) -> Register:
    kind, test = widest_kind(yes, no), code.converted(condition, "b")
    if kind == "c":
        pairs = zip(code.parts(yes), code.parts(no), strict=True)
        return code.joined(*(selected(code, test, *pair) for pair in pairs))
    yes, no = code.converted(yes, kind), code.converted(no, kind)
    return code.emit(kind, f"select {test}, {yes}, {no}")


def compared(code: Assembly, how: type[ast.cmpop], a: Any, b: Any) -> Any:
    kind = widest_kind(a, b, 0)
    if kind == "c":
        tests = [compared(code, how, *pair) for pair in zip(*map(code.parts, (a, b)), strict=True)]
        return combined(code, ast.BitAnd if how is ast.Eq else ast.BitOr, *tests)
    test = f"icmp {COMPARISONS[how][0]}" if kind == "i" else f"fcmp {COMPARISONS[how][1]}"
    return code.emit("b", f"{test} {code.converted(a, kind)}, {code.converted(b, kind).text}")


def negated(code: Assembly, a: Any) -> Any:
    if not isinstance(a, Register):
        return -a
    if a.kind == "c":
        return code.joined(*(negated(code, part) for part in code.parts(a)))
    return code.emit("f", f"fneg {a}") if a.kind == "f" else combined(code, ast.Sub, 0, a)


def combined(code: Assembly, how: type, a: Any, b: Any) -> Any:
    on_constants, on_ints, on_floats = OPERATORS[how]
    is_division = how in (ast.Div, ast.FloorDiv, ast.Mod)
    if not isinstance(a, Register) and not isinstance(b, Register):
        if (b or not is_division) and how is not ast.Pow:
            return on_constants(a, b)
    if how is ast.Pow:
        return mathematical(code, "pow", a, b)
    is_bitwise = how in (ast.BitAnd, ast.BitOr, ast.BitXor)
    kind = widest_kind(a, b, 0.0 if how is ast.Div else False if is_bitwise else 0)
    if kind == "c":
        return complex_arithmetic(code, how, a, b)
    if how in (ast.FloorDiv, ast.Mod) and kind == "i":
        return floor_division(code, code.converted(a, "i"), b)[how is ast.Mod]
    a, b = code.converted(a, kind), code.converted(b, kind)
    return code.emit(kind, f"{on_floats if kind == 'f' else on_ints} {a}, {b.text}")


def complex_arithmetic(code: Assembly, how: type, a: Any, b: Any) -> Register:
    """Division by a complex number is a routine instead."""
    # A real operand is promoted as NumPy's is, since the sign of a zero picks the side of a cut.
    (p, q), (r, s) = code.parts(a), code.parts(b)
    if how is ast.Div:
        parts = code.parts(complex_arithmetic(code, ast.Mult, a, complex(1.0, -0.0)))
        return code.joined(*(combined(code, how, part, r) for part in parts))
    if how is not ast.Mult:
        return code.joined(combined(code, how, p, r), combined(code, how, q, s))
    pr, qs, ps, qr = (combined(code, how, x, y) for x, y in ((p, r), (q, s), (p, s), (q, r)))
    return code.joined(combined(code, ast.Sub, pr, qs), combined(code, ast.Add, ps, qr))


def floor_division(code: Assembly, a: Register, divisor: Any) -> tuple[Register, Register]:
    """The processor rounds towards zero, and traps at 0 and where the quotient overflows."""
    b = code.converted(divisor, "i")
    if isinstance(divisor, Register) or divisor <= 0:
        code.stop_unless(compared(code, ast.NotEq, b, 0))
        code.stop_unless(compared(code, ast.NotEq, a, -(2**63)))
    quotient, rest = (code.emit("i", f"{how} {a}, {b.text}") for how in ("sdiv", "srem"))
    signs_differ = compared(code, ast.Lt, combined(code, ast.BitXor, rest, b), 0)
    is_high = combined(code, ast.BitAnd, signs_differ, compared(code, ast.NotEq, rest, 0))
    return (
        combined(code, ast.Sub, quotient, is_high),
        combined(code, ast.Add, rest, selected(code, is_high, b, 0)),
    )
