"""Rewrite a function so that its operations are calls on a level, named `__s2s__`.

The result keeps the user's file name and positions, so tracebacks and debuggers lead to their
lines. Inner functions are left alone: they are rewritten when they are called.
"""

from __future__ import annotations

import ast
import copy
import functools
import types
import weakref
from typing import Any

import gast

from s2s.backends.namespace import identifier
from s2s.dynamic import regions
from s2s.frontend import operators, origins, scopes
from s2s.frontend.source import Definition, Node, NoSource, definition_of
from s2s.specialize.driver import compiling
from s2s.specialize.flow import RESULT

LEVEL, DONE = "__s2s__", "__done__"
_FRAME_READERS = ("locals", "globals", "vars", "dir")
_STATIC = (
    gast.Assign,
    gast.AugAssign,
    gast.AnnAssign,
    gast.Expr,
    gast.If,
    gast.Return,
    gast.Assert,
    gast.Pass,
    *scopes.LOOPS,
)
_FUTURE_ANNOTATIONS = 0x1000000
_CONVERSIONS = {ord("r"): "repr", ord("s"): "str", ord("a"): "ascii"}


def _name(text: str, context: type = gast.Load) -> Node:
    return gast.Name(text, context(), None, None)


def _member(path: str) -> Node:
    return functools.reduce(
        lambda owner, part: gast.Attribute(owner, part, gast.Load()), path.split("."), _name(LEVEL)
    )


def _on_level(path: str, *args: Any, like: Node = None) -> Node:
    nodes = [arg if isinstance(arg, gast.AST) else gast.Constant(arg, None) for arg in args]
    call = gast.Call(_member(path), nodes, [])
    return call if like is None else gast.copy_location(call, like)


def _shape(target: Node) -> Any:
    if isinstance(target, gast.Tuple | gast.List):
        return tuple(map(_shape, target.elts))
    return ... if isinstance(target, gast.Starred) else None


def _does_work(body: list[Node]) -> bool:
    kinds = (gast.BinOp, gast.Call, gast.Subscript, gast.AugAssign, *scopes.LOOPS)
    return any(isinstance(node, kinds) for node in scopes.own_nodes(body))


class _Expressions(gast.NodeTransformer):  # type: ignore[misc]
    """Rewrites one statement's own expressions and targets."""

    def __init__(self, first_parameter: str | None) -> None:
        self.first_parameter = first_parameter

    def visit_BinOp(self, node: Node) -> Node:
        return _on_level(
            operators.BINARY[type(node.op)].__name__,
            self.visit(node.left),
            self.visit(node.right),
            like=node,
        )

    def visit_UnaryOp(self, node: Node) -> Node:
        if isinstance(node.op, gast.Not) or isinstance(node.operand, gast.Constant):
            return self.generic_visit(node)
        return _on_level(
            operators.UNARY[type(node.op)].__name__, self.visit(node.operand), like=node
        )

    def visit_Attribute(self, node: Node) -> Node:
        owner = self.visit(node.value)
        if isinstance(node.ctx, gast.Load):
            return _on_level("getattr", owner, node.attr, like=node)
        node.value = (
            _on_level("on", owner, like=node) if isinstance(node.ctx, gast.Store) else owner
        )
        return node

    def visit_Subscript(self, node: Node) -> Node:
        self.generic_visit(node)
        node.value = (
            node.value if isinstance(node.ctx, gast.Del) else _on_level("at", node.value, like=node)
        )
        return node

    def visit_Starred(self, node: Node) -> Node:
        self.generic_visit(node)
        node.value = (
            _on_level("iterable", node.value, like=node)
            if isinstance(node.ctx, gast.Load)
            else node.value
        )
        return node

    def visit_Call(self, node: Node) -> Node:
        called = getattr(node.func, "id", None)
        if called in _FRAME_READERS and not node.args:
            return node
        self.generic_visit(node)
        if called == "super" and not node.args and self.first_parameter:
            node.args = [_name("__class__"), _name(self.first_parameter)]
        if called in ("eval", "exec") and len(node.args) == 1:
            node.args += [_on_level("builtins.globals"), _on_level("builtins.locals")]
        node.func, node.args = _member("call"), [node.func, *node.args]
        return node

    def visit_JoinedStr(self, node: Node) -> Node:
        parts = gast.List([self.visit(part) for part in node.values], gast.Load())
        return _on_level(
            "call", gast.Attribute(gast.Constant("", None), "join", gast.Load()), parts, like=node
        )

    def visit_FormattedValue(self, node: Node) -> Node:
        value = self.visit(node.value)
        if node.conversion in _CONVERSIONS:
            value = _on_level(
                "call", _member(f"builtins.{_CONVERSIONS[node.conversion]}"), value, like=node
            )
        spec = self.visit(node.format_spec) if node.format_spec else ""
        return _on_level("call", _member("builtins.format"), value, spec, like=node)

    def visit_comprehension(self, node: Node) -> Node:
        shape = _shape(node.target)
        self.generic_visit(node)
        node.iter = _on_level("each", node.iter, shape, like=node.iter)
        return node

    def visit_YieldFrom(self, node: Node) -> Node:
        node.value = _on_level("iterable", self.visit(node.value), like=node)
        return node

    def visit_Lambda(self, node: Node) -> Node:
        node.args.defaults = list(map(self.visit, node.args.defaults))
        node.args.kw_defaults = [
            default and self.visit(default) for default in node.args.kw_defaults
        ]
        return node


class _Rewriter:
    def __init__(self, definition: Definition, free: tuple[str, ...], has_regions: bool) -> None:
        self.definition, self.has_regions = definition, has_regions
        self.expression = _Expressions(next(iter(scopes.parameters(definition.node)), None)).visit
        self.variables = scopes.scope_of(definition).names | set(free)
        body = definition.body
        deferred = [
            n
            for n in scopes.own_nodes(body)
            if isinstance(n, (*scopes.FUNCTIONS, gast.ClassDef, gast.GeneratorExp))
        ]
        consumed = {
            n.args[0]
            for n in scopes.own_nodes(body)
            if isinstance(n, gast.Call) and n.args and getattr(n.func, "id", "") in _CONSUMERS
        }
        self.shared = scopes.declared(body, gast.Global, gast.Nonlocal)
        """The variables that other code can see change."""
        self.shared |= {
            name for node in deferred if node not in consumed for name in scopes.free_names(node)
        }
        self.has_regions &= not any(
            getattr(n, "id", "") in (*_FRAME_READERS, "eval", "exec")
            for n in scopes.own_nodes(body)
        )
        self.regions: list[regions.Region] = []

    def is_static(self, node: Node) -> bool:
        """Whether a statement may be part of a region."""
        if not isinstance(node, _STATIC) or scopes.is_generator([node]) or scopes.leaves_loop(node):
            return False
        inner = list(scopes.own_nodes([node]))
        return not self.shared.intersection(scopes.bound_names([node])) and not any(
            isinstance(n, gast.Try | gast.Delete) or getattr(n, "id", "") == "super" for n in inner
        )

    def block(self, body: list[Node], after: set[str] | None, exits: set[str]) -> list[Node]:
        """`after` are the names that are live after it, or None where it must have no regions."""
        if after is None or not self.has_regions:
            return [made for statement in body for made in self.statement(statement, None, exits)]
        lives = [after]
        for statement in reversed(body):
            lives.insert(0, regions.live_before_statement(statement, lives[0], exits))
        result, start = [], 0
        while start < len(body):
            end = start
            while end < len(body) and self.is_static(body[end]):
                end += 1
            if end == start:
                result += self.statement(body[start], lives[start + 1], exits)
            else:
                result += self.region(body, lives, start, end, exits)
            start = max(end, start + 1)
        return result

    def region(
        self, body: list[Node], lives: list[set[str]], start: int, end: int, exits: set[str]
    ) -> list[Node]:
        """Try the statements as one piece; else each half; in the end one operation at a time."""
        if end - start == 1:
            slow = self.statement(body[start], lives[end], exits)
        else:
            middle = (start + end) // 2
            slow = self.region(body, lives, start, middle, exits) + self.region(
                body, lives, middle, end, exits
            )
        statements = body[start:end]
        if not _does_work(statements):
            return slow
        bound = scopes.bound_names(statements)
        inputs = [
            name for name in regions.live_before(statements, set(), set()) if name in self.variables
        ]
        outputs = [name for name in bound if name in lives[end]]
        region = regions.Region(self.definition, statements, sorted(inputs), outputs)
        self.regions.append(region)
        returns = any(isinstance(node, gast.Return) for node in scopes.own_nodes(statements))
        lines = [f"if {RESULT!r} in {DONE}: return {DONE}[{RESULT!r}]"] * returns
        lines += [f"if {name!r} in {DONE}: {name} = {DONE}[{name!r}]" for name in outputs]
        taken = "".join(f"\n    {line}" for line in lines or ["pass"])
        frame = f"{LEVEL}.builtins.locals(), {LEVEL}.builtins.globals()"
        text = f"if ({DONE} := {LEVEL}.region({region.key}, {frame})) is not None:{taken}"
        choice = gast.parse(text).body[0]
        for node in gast.walk(choice):
            gast.copy_location(node, statements[0])
        choice.orelse = slow
        return [choice]

    def statement(self, original: Node, after: set[str] | None, exits: set[str]) -> list[Node]:
        node = copy.copy(original)

        def own(part: Node) -> Node:
            return self.expression(copy.deepcopy(part))

        if isinstance(node, (gast.If, *scopes.LOOPS)):
            between = after
            if isinstance(node, scopes.LOOPS) and after is not None:
                between = regions.live_in_loop(node, after, exits)
            node.body = self.block(
                node.body, between, exits if isinstance(node, gast.If) else between or set()
            )
            node.orelse = self.block(node.orelse, after, exits)
            if isinstance(node, gast.For):
                node.iter = _on_level("each", own(node.iter), _shape(node.target), like=node.iter)
                node.target = own(node.target)
            else:
                node.test = own(node.test)
        elif isinstance(node, gast.Try | gast.TryStar):
            guard = gast.With(
                [gast.withitem(_on_level("guarded"), None)],
                self.block(node.body, None, exits),
                None,
            )
            node.body, node.handlers = (
                [gast.copy_location(guard, node)],
                list(map(copy.copy, node.handlers)),
            )
            for holder, part in [
                (node, "orelse"),
                (node, "finalbody"),
                *((h, "body") for h in node.handlers),
            ]:
                setattr(holder, part, self.block(getattr(holder, part), None, exits))
        elif isinstance(node, gast.With):
            is_quiet = all(
                getattr(getattr(i.context_expr, "func", None), "attr", "") in _QUIET
                for i in node.items
            )
            node.items = list(map(own, node.items))
            for item in node.items:
                item.context_expr = _on_level("managed", item.context_expr, like=item.context_expr)
            node.body = self.block(node.body, after if is_quiet else None, exits)
        elif isinstance(node, gast.Match):
            patterns = [
                n
                for case in node.cases
                for n in gast.walk(case.pattern)
                if isinstance(n, gast.MatchClass)
            ]
            node.subject, node.cases = own(node.subject), list(map(copy.copy, node.cases))
            if patterns:
                names = tuple(name for pattern in patterns for name in pattern.kwd_attrs)
                node.subject = _on_level("check_pattern", node.subject, names, like=node.subject)
            for case in node.cases:
                case.guard, case.body = (
                    case.guard and own(case.guard),
                    self.block(case.body, after, exits),
                )
        elif isinstance(node, gast.ClassDef):
            node.body = self.block(node.body, None, exits)
        elif isinstance(node, gast.FunctionDef | gast.AsyncFunctionDef):
            node.args = copy.deepcopy(node.args)
            _Expressions.visit_Lambda(self.expression.__self__, node)
            node.decorator_list = [
                _on_level("tracked", own(d), like=d) for d in node.decorator_list
            ]
        else:
            return self.simple(copy.deepcopy(original))
        return [node]

    def simple(self, node: Node) -> list[Node]:
        if isinstance(node, gast.AnnAssign):
            if node.value is None:
                return [node]
            node = gast.copy_location(gast.Assign([node.target], node.value, None), node)
        shapes = (
            list(map(_shape, getattr(node, "targets", ()))) if isinstance(node, gast.Assign) else []
        )
        node = self.expression(node)
        if isinstance(node, gast.AugAssign) and isinstance(node.target, gast.Subscript):
            node.target.value.func = _member("updating")
        elif isinstance(node, gast.AugAssign) and isinstance(node.target, gast.Name):
            update = _on_level(
                operators.IN_PLACE[type(node.op)].__name__,
                _name(node.target.id),
                node.value,
                like=node,
            )
            node = gast.copy_location(gast.Assign([node.target], update, None), node)
        if not any(shapes):
            return [node]
        made = [gast.Assign([_name(DONE, gast.Store)], node.value, None)]
        for target, shape in zip(node.targets, shapes, strict=True):
            made.append(gast.Assign([target], _on_level("unpack", _name(DONE), shape), None))
        return [gast.copy_location(statement, node) for statement in made]


_CONSUMERS = ("sum", "list", "tuple", "min", "max", "any", "all", "sorted", "dict", "set")
_QUIET = ("errstate", "catch_warnings", "_open")


def rewritten_tree(fn: Any, definition: Definition) -> tuple[ast.FunctionDef, list[regions.Region]]:
    code = fn.__code__
    has_regions = not origins.is_library_file(code.co_filename) or origins.is_own_file(
        code.co_filename
    )
    rewriter = _Rewriter(definition, code.co_freevars, has_regions)
    args = copy.deepcopy(definition.node.args)
    args.posonlyargs.insert(0, _name(LEVEL, gast.Param))
    args.defaults, args.kw_defaults = [], [None] * len(args.kwonlyargs)
    for param in gast.walk(args):
        param.annotation = None
    body = rewriter.block(definition.body, set(), set())
    function = gast.FunctionDef("rewritten", args, body, [], None, None, [])
    return ast.fix_missing_locations(
        gast.gast_to_ast(gast.copy_location(function, definition.node))
    ), rewriter.regions


def readable_tree(fn: Any) -> ast.FunctionDef:
    """The rewritten function, with its regions numbered from 1."""
    function, made = rewritten_tree(fn, definition_of(fn))
    numbers = {region.key: k for k, region in enumerate(reversed(made), 1)}
    for node in ast.walk(function):
        if isinstance(node, ast.Constant) and type(node.value) is int:
            node.value = numbers.get(node.value, node.value)
    function.name = identifier(fn.__name__, "function")
    return function


_codes: dict[int, types.CodeType | NoSource] = {}


def compile_rewritten(fn: Any, definition: Definition) -> types.CodeType:
    code = fn.__code__
    with compiling():
        function, made = rewritten_tree(fn, definition)
        scope: Any = ast.parse(f"def scope({', '.join(code.co_freevars)}): pass").body[0]
        scope.body = [function]
        flags = code.co_flags & _FUTURE_ANNOTATIONS
        module = compile(
            ast.Module([scope], []), code.co_filename, "exec", flags, dont_inherit=True
        )
    for region in made:
        regions.REGIONS[region.key] = region
        weakref.finalize(code, regions.REGIONS.pop, region.key).atexit = False
    (outer,) = (constant for constant in module.co_consts if isinstance(constant, types.CodeType))
    (inner,) = (constant for constant in outer.co_consts if isinstance(constant, types.CodeType))
    return inner.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def rewritten(fn: Any) -> Any:
    """A function like `fn`, with the same globals and closure, that takes a level first."""
    original = fn.__code__
    if id(original) not in _codes:
        try:
            _codes[id(original)] = compile_rewritten(fn, definition_of(fn))
        except NoSource as failure:
            _codes[id(original)] = failure.with_traceback(None)
        weakref.finalize(original, _codes.pop, id(original), None).atexit = False
    code = _codes[id(original)]
    if isinstance(code, NoSource):
        raise NoSource(*code.args)
    return with_code(fn, code)


def with_code(fn: Any, code: types.CodeType) -> Any:
    cells = dict(zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True))
    twin = types.FunctionType(
        code,
        fn.__globals__,
        fn.__name__,
        fn.__defaults__,
        tuple(cells[n] for n in code.co_freevars),
    )
    twin.__kwdefaults__ = fn.__kwdefaults__
    return twin
