"""Translate a kernel from Python's syntax into LLVM's assembly, in one walk.

    for i in range(n):                   %v3 = getelementptr inbounds double, double* %x, i64 %i
        total += x[i]            ->      %v4 = load double, double* %v3
                                         %v5 = fadd double %total, %v4

A variable has the kind of its first value. Each lives on the stack, and LLVM builds the SSA. A
routine is compiled for the kinds of its arguments, and returns a status as the kernel does.

The trap: `and`, `or` and `a if test else b` evaluate all their operands.
"""

from __future__ import annotations

import ast
import builtins
import functools
import types
from typing import Any, NamedTuple

import numpy as np

from s2s.runtime.native.arithmetic import (
    C_LIBRARY,
    combined,
    compared,
    mathematical,
    negated,
    selected,
)
from s2s.runtime.native.assembly import Assembly, Register, in_register
from s2s.runtime.native.foreign import Foreign, loop_for
from s2s.runtime.native.instructions import BUILTINS, Span, array_field
from s2s.runtime.native.syntax import definition_of

METADATA = [
    '!0 = !{!"branch_weights", i32 1000, i32 1}',
    '!1 = !{!"llvm.loop.vectorize.width", i32 1}',
    '!2 = !{!"llvm.loop.interleave.count", i32 1}',
    '!3 = !{!"llvm.loop.interleave.count", i32 4}',
    '!4 = !{!"llvm.loop.unroll.full"}',
]
SCALAR, ONE_VECTOR, FOUR_VECTORS, UNROLLED = "!1", "!2", "!3", "!4"


class Source(NamedTuple):
    """A function. An inner one declares the kinds of its results, as it may call itself."""

    node: ast.FunctionDef
    scope: Any

    @classmethod
    def of(cls, function: Any) -> Source:
        is_inner = isinstance(function, Source)
        return function if is_inner else cls(definition_of(function), function.__globals__)

    @property
    def declared(self) -> list[str] | None:
        kinds = getattr(self.node.returns, "value", None)
        return list(kinds) if isinstance(kinds, str) else None


class Module:
    """A kernel, with the routines that it calls.

    Its entry takes a table of foreign addresses, and a frame that brings the arguments and takes
    the results back.
    """

    def __init__(self, kernel: Any, kinds: list[str]) -> None:
        self.declarations: dict[str, str] = {}
        self.functions: list[str] = []
        self.metadata = list(METADATA)
        self.routines: dict[Any, tuple[str, list[str]]] = {}
        """The name and the kinds of the result, for a routine and the kinds of its arguments."""
        self.foreign: list[Foreign] = []
        code = Assembly(self.declarations)
        self.define(
            code, kernel, code.read_frame(Register("int64", "%frame"), kinds), "i64 @entry("
        )

    def define(
        self, code: Assembly, function: Any, args: list[Register], heading: str
    ) -> list[str]:
        body = Body(self, code, source := Source.of(function), args)
        body.run(source.node.body)
        body.settle()
        hint = " noinline" if heading.startswith("internal") else ""
        self.functions.append(code.text(f"{heading}i64* %table, i64* noalias %frame){hint}"))
        return body.result_kinds

    def call(self, code: Assembly, routine: Any, operands: list[Any]) -> Any:
        args = list(map(in_register, operands))
        source = Source.of(routine)
        if (key := (source.node, *(arg.kind for arg in args))) not in self.routines:
            parameters = [Register(arg.kind, f"%arg{k}") for k, arg in enumerate(args)]
            name = f"@routine{len(self.routines)}"
            self.routines[key] = name, source.declared or []  # before its body, which may call it
            heading = f"internal i64 {name}({''.join(f'{p}, ' for p in parameters)}"
            kinds = self.define(Assembly(self.declarations), routine, parameters, heading)
            self.routines[key] = name, kinds
        name, kinds = self.routines[key]
        frame, given = code.new_frame((), 2 * len(kinds)), "".join(f"{arg}, " for arg in args)
        code.pass_on(code.emit("i", f"call i64 {name}({given}i64* %table, {frame})"))
        results = code.read_frame(frame, kinds)
        return results[0] if len(results) == 1 else tuple(results)

    def addresses_of(self, code: Assembly, callee: Foreign) -> list[Register]:
        if callee not in self.foreign:
            self.foreign.append(callee)
        start = sum(len(other.addresses) for other in self.foreign[: self.foreign.index(callee)])
        part = code.moved(Register("int64", "%table"), start)
        return code.read_frame(part, ["i"] * len(callee.addresses))

    def note(self, text: str) -> str:
        """The name of a new node of metadata. `self` in it stands for that name."""
        name = f"!{len(self.metadata)}"
        self.metadata.append(f"{name} = {text.replace('self', name)}")
        return name

    def loop_hint(self, *hints: str) -> str:
        return ", !llvm.loop " + self.note(f"distinct !{{self, {', '.join(hints)}}}")

    def text(self) -> str:
        return "\n".join([*self.declarations.values(), *self.functions, *self.metadata])


class Body:
    """The statements of one function, or of one inlined call."""

    def __init__(self, module: Module, code: Assembly, source: Source, args: list[Any]) -> None:
        self.module, self.code, self.scope = module, code, source.scope
        if inner := [node for node in source.node.body if isinstance(node, ast.FunctionDef)]:
            self.scope = dict(self.scope)
            self.scope |= {node.name: Source(node, self.scope) for node in inner}
        self.declared = source.declared
        self.variables: dict[str, Register] = {}
        self.loop_ends: list[str] = []
        self.result_kinds: list[str] = []
        names = [parameter.arg for parameter in source.node.args.args]
        self.given = dict(zip(names, args, strict=True))
        """The parameters, which are never assigned."""

    def run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            getattr(self, f"do_{type(statement).__name__}")(statement)

    def value(self, node: ast.expr) -> Any:
        return getattr(self, f"of_{type(node).__name__}")(node)

    def settle(self) -> None:
        """Make the checks that `require_later` has put off."""
        if self.code.doubt is not None:
            self.code.stop_unless(self.code.read(self.code.doubt))
            self.code.doubt = None

    # Statements

    def do_Pass(self, node: ast.Pass) -> None:
        pass

    def do_FunctionDef(self, node: ast.FunctionDef) -> None:
        """It is compiled where it is first called."""

    def do_Expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def do_Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value)

    def assign(self, target: Any, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            for inner, part in zip(target.elts, value, strict=True):
                self.assign(inner, part)
        elif isinstance(target, ast.Subscript):
            self.code.store(self.cell(target), value)
        else:
            if target.id not in self.variables:
                self.variables[target.id] = self.code.variable(in_register(value).kind)
            self.code.write(self.variables[target.id], value)

    def do_AugAssign(self, node: ast.AugAssign) -> None:
        code, how = self.code, type(node.op)
        if isinstance(node.target, ast.Subscript):
            cell = self.cell(node.target)
            code.store(cell, combined(code, how, code.load(cell), self.value(node.value)))
        else:
            old = self.value(node.target)
            self.assign(node.target, combined(code, how, old, self.value(node.value)))

    def do_If(self, node: ast.If) -> None:
        code = self.code
        yes, no, end = code.label(), code.label(), code.label()
        test = self.value(node.test)
        self.settle()
        code.fork(test, yes, no)
        for arm, onward in [(node.body, no), (node.orelse, end)]:
            self.run(arm)
            self.settle()
            code.jump(end, onward)

    def do_While(self, node: ast.While) -> None:
        code = self.code
        self.settle()
        top, end = code.label(), code.label()
        code.jump(top, top)
        code.fork(self.value(node.test), code.label(), end)
        self.loop_body(node.body, end)
        self.settle()  # or a wrong number could keep the loop from ending
        code.jump(top, end, self.module.loop_hint(SCALAR, ONE_VECTOR))

    def do_For(self, node: ast.For) -> None:
        code, span = self.code, self.value(node.iter)
        self.settle()
        counter, top, end = code.variable("i"), code.label(), code.label()
        code.write(counter, span.start)
        code.fork(self.goes_on(span, span.start), top, end)
        self.assign(node.target, now := code.read(counter))
        is_innermost = not any(hasattr(statement, "body") for statement in node.body)
        hints, code.has_sum = [SCALAR] * (span.is_short or not is_innermost), False
        if is_innermost and all(type(end) is int for end in span[:3]):
            hints += [UNROLLED] * (len(range(*span[:3])) <= 4)
        if span.is_independent and is_innermost:
            group = self.module.note("distinct !{}")
            hints.append(self.module.note(f'!{{!"llvm.loop.parallel_accesses", {group}}}'))
            code.access_group = f", !llvm.access.group {group}"
        start = len(code.lines)
        self.loop_body(node.body, end)
        code.access_group = ""
        if not is_innermost:
            self.settle()
        # Only a short sum gains from several vectors at once, and each costs time to compile.
        is_sum = code.has_sum and SCALAR not in hints and len(code.lines) - start < 40
        hints.append(FOUR_VECTORS if is_sum and span.is_long else ONE_VECTOR)
        code.write(
            counter, after := code.emit("i", f"add nsw {now}, {in_register(span.step).text}")
        )
        code.repeat_if(self.goes_on(span, after), top, end, self.module.loop_hint(*hints))
        self.settle()

    def goes_on(self, span: Span, counter: Any) -> Any:
        code = self.code
        if not isinstance(span.step, Register):
            return compared(code, ast.Lt if span.step > 0 else ast.Gt, counter, span.stop)
        tests = [compared(code, how, counter, span.stop) for how in (ast.Lt, ast.Gt)]
        return selected(code, compared(code, ast.Gt, span.step, 0), *tests)

    def loop_body(self, statements: list[ast.stmt], end: str) -> None:
        self.loop_ends.append(end)
        self.run(statements)
        self.loop_ends.pop()

    def do_Break(self, node: ast.Break) -> None:
        self.leave(self.loop_ends[-1])

    def do_Return(self, node: ast.Return) -> None:
        found = () if node.value is None else self.value(node.value)
        parts = found if type(found) is tuple else (found,)
        if self.declared is not None:
            pairs = zip(parts, self.declared, strict=True)
            found = parts = tuple(self.code.converted(*pair) for pair in pairs)
        self.result_kinds = [in_register(part).kind for part in parts if type(part) is not tuple]
        self.code.fill_frame(Register("int64", "%frame"), found)
        self.leave("exit0")

    def leave(self, target: str) -> None:
        self.settle()
        self.code.jump(target)

    # Expressions

    def of_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def of_Tuple(self, node: ast.Tuple) -> Any:
        return tuple(map(self.value, node.elts))

    def of_Name(self, node: ast.Name) -> Any:
        if node.id in self.given:
            return self.given[node.id]
        if node.id in self.variables:
            return self.code.read(self.variables[node.id])
        return self.scope[node.id] if node.id in self.scope else getattr(builtins, node.id)

    def of_Attribute(self, node: ast.Attribute) -> Any:
        owner = self.value(node.value)
        if not isinstance(owner, Register):
            return getattr(owner, node.attr)
        if node.attr in ("real", "imag"):
            return self.code.parts(owner)[node.attr == "imag"]
        return array_field(self.code, owner, node.attr)

    def cell(self, node: ast.Subscript) -> Register:
        return self.code.moved(self.value(node.value), self.value(node.slice), "inbounds")

    def of_Subscript(self, node: ast.Subscript) -> Any:
        return self.code.load(self.cell(node))

    def of_BinOp(self, node: ast.BinOp) -> Any:
        return combined(self.code, type(node.op), self.value(node.left), self.value(node.right))

    def of_UnaryOp(self, node: ast.UnaryOp) -> Any:
        code, operand = self.code, self.value(node.operand)
        if isinstance(node.op, ast.Not):
            return combined(code, ast.BitXor, code.converted(operand, "b"), True)
        is_minus = isinstance(node.op, ast.USub)
        return negated(code, operand) if is_minus else combined(code, ast.BitXor, operand, -1)

    def of_Compare(self, node: ast.Compare) -> Any:
        code, terms = self.code, list(map(self.value, [node.left, *node.comparators]))
        tests = [compared(code, type(how), *terms[k : k + 2]) for k, how in enumerate(node.ops)]
        return functools.reduce(functools.partial(combined, code, ast.BitAnd), tests)

    def of_BoolOp(self, node: ast.BoolOp) -> Any:
        found, *others = map(self.value, node.values)
        for other in others:
            arms = (found, other) if isinstance(node.op, ast.Or) else (other, found)
            found = selected(self.code, found, *arms)
        return found

    def of_IfExp(self, node: ast.IfExp) -> Any:
        return selected(self.code, *map(self.value, (node.test, node.body, node.orelse)))

    def of_Call(self, node: ast.Call) -> Any:
        code, callee, args = self.code, self.value(node.func), list(map(self.value, node.args))
        if isinstance(callee, Source):
            return self.module.call(code, callee, args)
        if isinstance(callee, np.ufunc):
            is_real = all(in_register(arg).kind != "c" for arg in args[: callee.nin])
            callee = callee if callee in C_LIBRARY and is_real else loop_for(callee, args)
        if isinstance(callee, Foreign):
            return callee.emit(code, self.module.addresses_of(code, callee), *args)
        if callee in BUILTINS:
            return BUILTINS[callee](code, *args)
        if not isinstance(callee, types.FunctionType):
            return mathematical(code, callee.__name__, *args)
        if hasattr(callee, "is_instruction"):
            return callee(code, *args)
        if not hasattr(callee, "is_inlined"):
            return self.module.call(code, callee, args)
        body = Body(self.module, code, source := Source.of(callee), args)
        statements = source.node.body
        if not isinstance(last := statements[-1], ast.Return) or last.value is None:
            return body.run(statements)
        body.run(statements[:-1])
        return body.value(last.value)
