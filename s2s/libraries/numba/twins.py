"""Rewrite a function into its *twin*, whose operators and calls are the functions of `steps`.

`a // b` becomes `__numba__.operate("floordiv", is_quiet, a, b)`, which follows Numba's types.
"""

from __future__ import annotations

import ast
import builtins
import copy
import functools
import types
from typing import Any

import gast

from s2s.dynamic.rewritten_code import with_code
from s2s.frontend import bytecode, operators, source

STEPS = "__numba__"
"""A last parameter of each twin, which holds the module of steps."""
NUMERIC_BUILTINS = (abs, min, max, sum, int, pow)
_AS_THEY_ARE = set(vars(builtins)) - {fn.__name__ for fn in (*NUMERIC_BUILTINS, round)}
_AS_FUNCTIONS = ("argsort", "conj", "conjugate")
"""Methods of arrays that Numba does in its own way. Its `conj` copies a real array."""
_VIEWS = (ast.Name, ast.Subscript, ast.Attribute)
Casts = tuple[tuple[str, str], ...]
"""Variables with the dtypes that `locals=` gives them."""


def _step(name: str, *args: Any, like: ast.AST) -> Any:
    nodes: list[Any] = [a if isinstance(a, ast.AST) else ast.Constant(a) for a in args]
    function = ast.Attribute(ast.Name(STEPS, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(function, nodes, []), like)


def _loaded(target: Any) -> Any:
    value = copy.deepcopy(target)
    value.ctx = ast.Load()
    return value


def _has_effects(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Call | ast.NamedExpr | ast.Yield) for part in ast.walk(node))


class _Rewriter(ast.NodeTransformer):
    def __init__(self, is_quiet: bool, casts: Casts) -> None:
        self.is_quiet, self.casts = is_quiet, dict(casts)

    def operation(self, table: dict[type, Any], node: Any, *operands: ast.expr) -> Any:
        name = table[getattr(gast, type(node.op).__name__)].__name__
        return _step("operate", name, self.is_quiet, *map(self.visit, operands), like=node)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return self.operation(operators.BINARY, node, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not) or isinstance(node.operand, ast.Constant):
            return self.generic_visit(node)
        return self.operation(operators.UNARY, node, node.operand)

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        if getattr(node.func, "id", "") in _AS_THEY_ARE:
            return node
        if isinstance(node.func, ast.Attribute) and node.func.attr in _AS_FUNCTIONS:
            call = _step("method", node.func.value, node.func.attr, *node.args, like=node)
        else:
            call = _step("call", node.func, *node.args, like=node)
        call.keywords = node.keywords
        return call

    def visit_AugAssign(self, node: Any) -> Any:
        target, original = node.target, copy.deepcopy(node)
        if not isinstance(target, ast.Name | ast.Subscript) or _has_effects(target):
            return self.generic_visit(node)
        value = self.operation(operators.IN_PLACE, node, _loaded(target), node.value)
        spelled = ast.copy_location(ast.Assign([self.visit(target)], value), node)
        if isinstance(target, ast.Name):
            return [spelled, *self.converted([target], node)]
        # An array casts what is stored in it, and `+=` on one compiles to less.
        is_view = isinstance(original.value, _VIEWS) and not _has_effects(original.value)
        operands = [copy.deepcopy(original.target.value)]
        if is_view:
            operands.append(copy.deepcopy(original.value))
        test = _step("is_own_array", *map(self.visit, operands), like=node)
        kept: Any = self.generic_visit(original)
        return ast.copy_location(ast.If(test, [kept], [spelled]), node)

    def visit_Assign(self, node: ast.Assign) -> Any:
        self.generic_visit(node)
        target, *others = node.targets
        if not others and isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
            node.value = _step("stored", _loaded(target.value), node.value, like=node)
        return [node, *self.converted(node.targets, node)]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is None:
            return ast.copy_location(ast.Pass(), node)
        return self.visit(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_For(self, node: ast.For) -> Any:
        self.generic_visit(node)
        node.body[:0] = self.converted([node.target], node)
        return node

    def converted(self, targets: list[Any], like: ast.AST) -> list[Any]:
        """Statements that give the variables among `targets` their declared types."""
        parts = [part for target in targets for part in ast.walk(target)]
        names = [p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)]
        names += [part.arg for part in parts if isinstance(part, ast.arg)]
        return [
            ast.Assign(
                [ast.Name(name, ast.Store())],
                _step("declared", ast.Name(name, ast.Load()), self.casts[name], like=like),
            )
            for name in names
            if name in self.casts
        ]


@functools.lru_cache(maxsize=1024)
def _twin_code(
    definition: source.Definition, free: tuple[str, ...], is_quiet: bool, casts: Casts
) -> types.CodeType:
    node, rewriter = definition.node, _Rewriter(is_quiet, casts)
    function = gast.FunctionDef("twin", node.args, definition.body, [], None, None, [])
    tree = gast.gast_to_ast(copy.deepcopy(gast.copy_location(function, node)))
    args, tree.args = tree.args, ast.arguments([], [], None, [], [], None, [])
    rewriter.generic_visit(tree)
    tree.body[:0], tree.args = rewriter.converted([args], tree), args
    args.kwonlyargs.append(ast.arg(STEPS))
    args.kw_defaults.append(None)
    scope: Any = ast.parse(f"def scope({', '.join(free)}): pass").body[0]
    scope.body = [ast.fix_missing_locations(tree)]
    module = compile(ast.Module([scope], []), definition.file, "exec", dont_inherit=True)
    _, code, *inner = bytecode.codes_in(module)
    code = code.replace(co_name=definition.name, co_qualname=definition.name)
    _register(code, [tree], definition)
    parts = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.Lambda)]
    for own in inner:
        nodes = [n for n in parts if getattr(n, "name", "<lambda>") == own.co_name]
        nodes = [n for n in nodes if n.lineno == own.co_firstlineno and bytecode.covers(n, own)]
        _register(own, nodes[-1:], definition)
    return code


def _register(code: types.CodeType, nodes: list[Any], original: source.Definition) -> None:
    for node in map(gast.ast_to_gast, nodes):
        source.register(code, source.Definition(code.co_name, original.file, node, original.text))


def twin_of(fn: Any, steps: types.ModuleType, is_quiet: bool, casts: Casts) -> Any:
    """A function with the globals, closure and defaults of `fn`. It may raise `NoSource`."""
    code = _twin_code(source.definition_of(fn), fn.__code__.co_freevars, is_quiet, casts)
    twin = with_code(fn, code)
    twin.__kwdefaults__ = {**(fn.__kwdefaults__ or {}), STEPS: steps}
    return twin
