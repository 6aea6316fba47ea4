"""Translate a block out of SSA, into the syntax tree of a Python function.

`variables` decides what gets a name, `expressions` spells each call, and `idioms` tidies up. The
block keeps its operations. What a branch or loop passes on becomes an assignment, unless both
ends share a variable. Those assignments are one parallel copy, `a, b = b, a`: in sequence they
would lose a value (the swap problem).
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from s2s.analysis.storage import is_list
from s2s.backends.python import idioms
from s2s.backends.python.expressions import Speller, is_conditional_product, is_scalar
from s2s.backends.python.headings import Headings, leaders
from s2s.backends.python.namespace import Namespace, claim_name
from s2s.backends.python.variables import Variables, is_large
from s2s.errors import Position
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Tree, Value, calls
from s2s.ir.routines import is_pullback

PULLBACK = "backward"


@dataclass
class Signature:
    name: str
    parameters: list[str]
    sources: dict[Value, str] = field(default_factory=dict)
    """For each of the block's parameters, an expression in terms of the function's."""
    arguments: Sequence[str] = ()
    """The parameters that every caller passes, which excludes globals and defaults."""

    @classmethod
    def of(cls, name: str, params: list[Value], reserved: Iterable[str] = ()) -> Signature:
        """With one parameter for each value."""
        taken = {name, *reserved}
        names = [claim_name(param.label, taken) for param in params]
        return cls(name, names, dict(zip(params, names, strict=True)))


class _Writer:
    def __init__(
        self, block: Block, namespace: Namespace, is_final: bool, is_fragment: bool
    ) -> None:
        twice = [op for op in calls(block) if is_final and is_conditional_product(op)]
        self.variables = Variables(block, {op: [op.args[0]] for op in twice})
        self.speller = Speller(namespace, self.value, self.variables.inlined, is_final, is_fragment)
        self.mentions: list[tuple[ast.Name, Value]] = []
        self.parameters: list[tuple[ast.arg, Value]] = []
        self.headings = Headings()

    def value(self, value: Value) -> ast.expr:
        if value in self.variables.inlined:
            assert isinstance(value.op, Call)
            return self.speller.expression(value.op)
        return self.name(value)

    def name(self, value: Value) -> ast.Name:
        self.mentions.append((node := ast.Name("", ast.Load()), value))
        vars(node).update(is_list=is_list(value))
        return node

    def targets(self, values: list[Value], is_tuple: bool) -> ast.expr:
        names: list[ast.expr] = [self.name(value) for value in values]
        return ast.Tuple(names, ast.Load()) if is_tuple else names[0]

    def moves(self, sources: list[Value], targets: list[Value]) -> list[ast.stmt]:
        variables = self.variables.of
        pairs = list(zip(sources, targets, strict=True))
        pairs = [(s, t) for s, t in pairs if variables.get(s) is not variables[t]]
        groups = [[pair] for pair in pairs if isinstance(pair[0], Const)]
        together = [pair for pair in pairs if not isinstance(pair[0], Const)]  # they may swap
        found: list[ast.stmt] = []
        for group in filter(None, [together, *groups]):
            values = tuple(source for source, _ in group)
            value = self.speller.tree(values if len(group) > 1 else values[0])
            found.append(ast.Assign([self.targets([t for _, t in group], len(group) > 1)], value))
        return found

    def block(self, block: Block) -> list[ast.stmt]:
        nested: list[list[ast.stmt]] = [[]]
        leading = leaders(block)
        for op in block.ops:
            if op.results and op.results[0] in self.variables.inlined:
                continue
            fn = getattr(op, "fn", None)
            if fn is markers.EXIT:
                if not idioms.without_comments(nested.pop()):
                    nested[-1].pop()
                    idioms.drop_last_comments(nested[-1])
                continue
            nested[-1] += self.headings.above(leading.get(op, op), not nested[-1])
            if fn is markers.ENTER:
                manager = ast.withitem(self.speller.call(op.args[0].value, **op.kwargs))
                nested[-1].append(statement := ast.With([manager], []))
                nested.append(statement.body)
                continue
            for made in self.operation(op):
                vars(made).update(origin=self.origin(op), fn=fn)
                nested[-1].append(made)
        return nested[0]

    def origin(self, op: Op) -> Position | None:
        """A statement of the compiler's own stands for the first expression folded into it."""
        folded = (v.op for v in op.operands() if v.op and v in self.variables.inlined)
        return op.position or next(filter(None, map(self.origin, folded)), None)

    def operation(self, op: Op) -> list[ast.stmt]:
        if isinstance(op, Loop):
            return [self.pullback(op.body)] if is_pullback(op) else self.loop(op)
        if not isinstance(op, Call):
            test = self.speller.tree(op.args[0])
            arms = [self.block(block) + self.moves(block.yields, op.results) for block in op.blocks]
            return [ast.If(test, *arms)]
        if not op.results:
            return [self.speller.statement(op)]
        if not any(self.variables.counts[result] for result in op.results):
            return [ast.Expr(self.speller.expression(op))]
        statement = ast.Assign([self.targets(op.results, op.unpacks)], self.speller.expression(op))
        statement.is_scalar = all(map(is_scalar, [*op.results, *op.args[:1]]))  # type: ignore[attr-defined]
        return [statement]

    def pullback(self, body: Block) -> ast.stmt:
        received, *ops = body.ops
        params = [ast.arg("") for _ in received.results]
        self.parameters += zip(params, received.results, strict=True)
        arguments = ast.arguments([], params, None, [], [], None, [])
        statements = self.block(Block(ops=ops)) or [ast.Pass()]
        return ast.FunctionDef(PULLBACK, arguments, statements, [], None)

    def body(self, block: Block) -> list[ast.stmt]:
        """A function returns what it yields, and then its pullback."""
        ops, trees = block.ops, list[Tree](block.yields)
        if has_pullback := bool(ops) and is_pullback(ops[-1]):
            returns = [op for op in ops if getattr(op, "fn", None) is markers.RETURN]
            ops = [op for op in ops if op not in returns]
            trees += [op.args[0] for op in returns]
        statements = self.block(Block(ops=ops, yields=block.yields))
        results = list(map(self.speller.tree, trees))
        if has_pullback:
            results.append(ast.Name(PULLBACK, ast.Load()))
        ending = ast.Return(results[0] if len(results) == 1 else ast.Tuple(results, ast.Load()))
        vars(ending).update(after_gap=has_pullback)
        return [*statements, ending] if results else statements

    def loop(self, op: Loop) -> list[ast.stmt]:
        before = self.moves(op.initial, op.carried)
        span = self.speller.span(op.bounds) if op.bounds else None
        body = self.block(op.body) + self.moves(op.body.yields, op.carried)
        if span is None:
            return [*before, ast.While(self.name(op.carried[0]), body, [])]
        if op.conditional:
            body.append(ast.If(ast.UnaryOp(ast.Not(), self.name(op.carried[0])), [ast.Break()], []))
        counter = op.body.params[0]
        counter.hint = counter.hint or "k"
        target = self.name(counter) if self.variables.counts[counter] else ast.Name("_", ast.Load())
        if op.descending and self.variables.counts[counter]:
            span = ast.Call(self.speller.namespace.refer(reversed), [span], [])
        return [*before, ast.For(target, span, body or [ast.Pass()], [])]


def write_function(
    block: Block,
    signature: Signature,
    namespace: Namespace,
    is_final: bool,
    is_fragment: bool = False,
) -> ast.FunctionDef:
    """Unless `is_final`, the text may be differentiated again. A fragment serves dynamic calls."""
    namespace.taken.update(signature.parameters, [signature.name])
    writer = _Writer(block, namespace, is_final, is_fragment)
    used = [value for value in block.params if writer.variables.counts[value]]
    sources = {value: signature.sources[value] for value in used}
    fixed = {value: text for value, text in sources.items() if text in signature.parameters}
    loads: list[ast.stmt] = [
        ast.Assign([writer.name(value)], ast.parse(text, mode="eval").body)
        for value, text in sources.items()
        if value not in fixed
    ]
    body = loads + writer.body(block)
    reserved = {"_", *namespace.objects, *(set(signature.parameters) - set(fixed.values()))}
    if writer.parameters:
        reserved.add(PULLBACK)
    writer.variables.assign_names(fixed, reserved)
    for node, value in writer.mentions:
        node.id = writer.variables.of[value].name
    for param, value in writer.parameters:
        param.arg = writer.variables.of[value].name
    arguments = ast.arguments([], list(map(ast.arg, signature.parameters)), None, [], [], None, [])
    function = ast.FunctionDef(signature.name, arguments, body, [], None)
    idioms.polish(function)
    if is_final:
        large = [v for op in block.ops for v in op.results if is_large(v)]
        variables = writer.variables.of
        idioms.release(function, {variables[v].name for v in large if v in variables})
    return function


def origins_by_line(module: ast.Module, parsed: ast.Module) -> dict[int, Position]:
    """The user's position behind each line of a module's printed text."""
    found: dict[int, Position] = {}

    def visit(made: list[ast.stmt], read: list[ast.stmt]) -> None:
        for ours, theirs in zip(idioms.without_comments(made), read, strict=False):
            if (origin := getattr(ours, "origin", None)) is not None:
                found[theirs.lineno] = origin
            for part in ("body", "orelse"):
                visit(getattr(ours, part, []), getattr(theirs, part, []))

    visit(module.body, parsed.body)
    return found
