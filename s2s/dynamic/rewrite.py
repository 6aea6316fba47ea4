"""Rewrite a function so that its operations are calls on a level, named `__s2s__`.

The result keeps the user's file name and positions, so tracebacks and debuggers lead to their
lines. Inner functions are left alone: they are rewritten when they are called.
"""

from __future__ import annotations

import ast
import copy
import types
from collections.abc import Iterator
from typing import Any

import gast

from s2s.dynamic import regions
from s2s.dynamic.expressions import (
    LEVEL,
    Expressions,
    looped,
    member,
    on_level,
    shape_of,
    unpacked,
    variable,
)
from s2s.frontend import liveness, operators, scopes
from s2s.frontend.source import Definition, Node
from s2s.specialize.flow import RESULT

DONE = "__done__"
_STATIC = (
    gast.Assign,
    gast.AugAssign,
    gast.AnnAssign,
    gast.Expr,
    gast.If,
    gast.Return,
    gast.Assert,
    gast.Pass,
    gast.Try,
    *scopes.LOOPS,
)
_ARITHMETIC = (
    *(gast.BinOp, gast.UnaryOp, gast.Compare, gast.Call, gast.Name, gast.Constant),
    *(gast.Attribute, gast.Subscript, gast.Slice, gast.Tuple),
)
_OWN_SCOPES = (
    *(gast.Lambda, gast.ClassDef, gast.JoinedStr),
    *(gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp),
)
_READING_PATTERNS = (gast.MatchClass, gast.MatchSequence, gast.MatchMapping)
_ITERATORS = ("range", "zip", "enumerate", "reversed", "map", "filter")
FUTURE_ANNOTATIONS = 0x1000000


def _does_work(body: list[Node]) -> bool:
    kinds = (gast.BinOp, gast.Call, gast.Subscript, gast.AugAssign, *scopes.LOOPS)
    return any(isinstance(node, kinds) for node in scopes.own_nodes(body))


def _is_formula(node: Node) -> bool:
    """Whether it is several operations, of the kinds that nearly always compile as one fragment."""
    parts = [part for part in scopes.all_nodes([node]) if isinstance(part, gast.expr)]
    callees = [getattr(part.func, "value", None) for part in parts if isinstance(part, gast.Call)]
    return (
        all(isinstance(part, _ARITHMETIC) for part in parts)
        and all(getattr(owner, "id", "") in ("np", "numpy", "math") for owner in callees)
        and sum(isinstance(part, gast.BinOp | gast.Call | gast.Subscript) for part in parts) > 1
    )


def _formulas(node: Node, is_region: bool = False) -> Iterator[Node]:
    """The largest formulas inside a statement, other than one that is all of its region."""
    is_plain = isinstance(node, gast.Assign | gast.Return)
    is_whole = is_region and is_plain and not _does_work(getattr(node, "targets", []))
    for child in gast.iter_child_nodes(node):
        if isinstance(child, gast.BinOp | gast.Call) and not is_whole and _is_formula(child):
            yield child
        elif not isinstance(child, _OWN_SCOPES):
            yield from _formulas(child)


def _may_read_the_frame(node: Node) -> bool:
    """Then it needs all variables, and a region hands back only those that the source reads."""
    callee = getattr(node, "func", None)
    if (name := getattr(callee, "attr", getattr(callee, "id", ""))) in (
        "eval",
        "query",
        "evaluate",
    ):
        return any(isinstance(arg, gast.Constant | gast.JoinedStr) for arg in node.args[:1])
    is_listing = name in ("vars", "dir") and not node.args
    return is_listing or getattr(node, "id", "") in ("locals", "eval", "exec")


def _read_by(pattern: Node) -> list[str]:
    """The attributes that a pattern reads, or the methods by which it reads items."""
    is_of_items = isinstance(pattern, gast.MatchSequence | gast.MatchMapping)
    return ["__iter__", "__getitem__", "get"] if is_of_items else getattr(pattern, "kwd_attrs", [])


def _loops_over_a_call(node: Node) -> bool:
    """Iterators are left out, because a region cannot take one."""
    callee = getattr(node.iter, "func", None) if isinstance(node, gast.For) else None
    return callee is not None and getattr(callee, "id", "") not in _ITERATORS


def _returns_in(loop: Node) -> list[list[Node]]:
    """The arms of its branches that end by returning a call, if to `break` there closes nothing."""
    callee = getattr(getattr(loop, "iter", None), "func", None)
    is_plain = isinstance(loop, gast.While) or getattr(callee, "id", "") == "range"
    arms = [loop.body] if is_plain else []
    for arm in arms:  # the list grows
        arms += [part for n in arm if isinstance(n, gast.If) for part in (n.body, n.orelse) if part]
    ends = [arm for arm in arms if isinstance(arm[-1], gast.Return)]
    return [arm for arm in ends if any(isinstance(n, gast.Call) for n in gast.walk(arm[-1]))]


def _taking(name: str) -> Node:
    """The statement that takes over a variable, or the result, if a region has set it."""
    value = gast.Subscript(variable(DONE), key := gast.Constant(name, None), gast.Load())
    store = gast.Assign([variable(name, gast.Store)], value, None)
    is_set = gast.Compare(key, [gast.In()], [variable(DONE)])
    return gast.If(is_set, [gast.Return(value) if name == RESULT else store], [])


class _Rewriter:
    def __init__(self, definition: Definition, code: types.CodeType, has_regions: bool) -> None:
        self.evaluates_annotations = not code.co_flags & FUTURE_ANNOTATIONS
        self.definition, self.has_regions = definition, has_regions
        self.expressions = Expressions(next(iter(scopes.parameters(definition.node)), None))
        self.variables = scopes.scope_of(definition).names | set(code.co_freevars)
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
        parameters = set(scopes.parameters(definition.node))
        self.assigned = liveness.assigned_before(body, parameters) if has_regions else {}
        self.has_regions &= not any(map(_may_read_the_frame, scopes.own_nodes(body)))
        self.for_handlers: set[str] = set()
        """The names that may be read after an exception in the present statement."""
        self.regions: list[regions.Region] = []
        self.is_in_class = False

    def is_static(self, node: Node) -> bool:
        """Whether a statement may be part of a region."""
        if not isinstance(node, _STATIC) or scopes.is_generator([node]) or scopes.leaves_loop(node):
            return False
        inner = list(scopes.own_nodes([node]))
        return not self.shared.intersection(scopes.bound_names([node])) and not any(
            isinstance(n, gast.Name) and (n.id == "super" or isinstance(n.ctx, gast.Del))
            for n in inner
        )

    def block(self, body: list[Node], after: set[str] | None, exits: set[str]) -> list[Node]:
        """`after` are the names that are live after it, or None where it must have no regions."""
        if after is None or not self.has_regions:
            return [made for statement in body for made in self.statement(statement, None, exits)]
        lives = [after]
        for statement in reversed(body):
            lives.insert(0, liveness.live_before_statement(statement, lives[0], exits))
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

    def attempt(
        self, body: list[Node], outputs: list[str], first: Node
    ) -> tuple[regions.Region, Node]:
        """A new region that begins in the statement `first`, and the call that runs it."""
        inputs = sorted(liveness.live_before(body, set(), set()) & self.variables)
        self.regions.append(region := regions.Region(self.definition, body, inputs, outputs))
        if set(inputs) <= self.assigned.get(first, set()) - self.shared:
            return region, on_level("region", region.key, *map(variable, inputs))
        return region, on_level("region_in_frame", region.key)

    def region(
        self, body: list[Node], lives: list[set[str]], start: int, end: int, exits: set[str]
    ) -> list[Node]:
        """Try the statements as one fragment; else each half; else one operation at a time."""
        if end - start == 1 and _loops_over_a_call(body[start]):
            slow = self.items_then_loop(body[start], lives[end], exits)
        elif end - start == 1 and _returns_in(body[start]):
            slow = self.loop_then_return(body[start], lives[end], exits)
        elif end - start == 1:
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
        outputs = [name for name in bound if name in lives[end] | self.for_handlers]
        region, call = self.attempt(statements, outputs, statements[0])
        returns = any(isinstance(node, gast.Return) for node in scopes.own_nodes(statements))
        taken = [_taking(name) for name in [RESULT] * returns + outputs] or [gast.Pass()]
        attempt = gast.NamedExpr(variable(DONE, gast.Store), call)
        has_run = gast.Compare(attempt, [gast.IsNot()], [gast.Constant(None, None)])
        test = gast.BoolOp(gast.And(), [on_level("tries", region.key), has_run])
        return [gast.copy_location(gast.If(test, taken, slow), statements[0])]

    def items_then_loop(self, node: Node, after: set[str], exits: set[str]) -> list[Node]:
        """A loop may be static once the call that gives its items has been made."""
        self.variables |= {name := f"__items_{node.lineno}_{node.col_offset}__"}
        loop = copy.copy(node)
        loop.iter = gast.copy_location(variable(name), node.iter)
        target = gast.copy_location(variable(name, gast.Store), node.iter)
        first = gast.copy_location(gast.Assign([target], node.iter, None), node)
        drop = gast.copy_location(gast.Delete([variable(name, gast.Del)]), node)
        # Let go of a generator at once, so that its `finally` runs. `f_locals` may hold it too.
        refresh = gast.copy_location(gast.Expr(on_level("builtins.locals")), node)
        looping = gast.Try(self.block([loop], after, exits), [], [], [drop, refresh])
        return [*self.statement(first, after, exits), gast.copy_location(looping, node)]

    def loop_then_return(self, node: Node, after: set[str], exits: set[str]) -> list[Node]:
        """An iteration may be static though what it returns is not, such as a report."""
        self.variables |= {name := f"__exit_{node.lineno}_{node.col_offset}__"}
        loop = scopes.copied(node)

        def taking(number: int) -> Node:
            return gast.Assign([variable(name, gast.Store)], gast.Constant(number, None), None)

        made = [gast.copy_location(taking(0), node), loop]
        for number, arm in enumerate(_returns_in(loop), 1):
            result = arm.pop()
            arm += [gast.copy_location(part, result) for part in (taking(number), gast.Break())]
            is_taken = gast.Compare(variable(name), [gast.Eq()], [gast.Constant(number, None)])
            made.append(gast.copy_location(gast.If(is_taken, [result], []), result))
        for statement in made:
            gast.fix_missing_locations(statement)
        self.assigned |= liveness.assigned_before(made, self.assigned.get(node, set()))
        ahead = liveness.live_before(made[2:], after, exits)
        return [
            made[0],
            *self.block([loop], ahead, exits),
            *self.block(made[2:], after, exits),
        ]

    def statement(self, original: Node, after: set[str] | None, exits: set[str]) -> list[Node]:
        node = copy.copy(original)

        def own(part: Node) -> Node:
            return self.expressions.visit(scopes.copied(part))

        if isinstance(node, (gast.If, *scopes.LOOPS)):
            between = after
            if isinstance(node, scopes.LOOPS) and after is not None:
                between = liveness.live_in_loop(node, after, exits)
            node.body = self.block(
                node.body, between, exits if isinstance(node, gast.If) else between or set()
            )
            node.orelse = self.block(node.orelse, after, exits)
            if isinstance(node, gast.For):
                node.iter = looped(own(node.iter), shape_of(node.target))
                node.target = own(node.target)
            else:
                node.test = self.expressions.test(scopes.copied(node.test))
        elif isinstance(node, gast.Try | gast.TryStar):
            body = self.tried(node, after, exits)
            guard = gast.With([gast.withitem(on_level("guarded"), None)], body, None)
            node.body, node.handlers = (
                [gast.copy_location(guard, node)],
                list(map(copy.copy, node.handlers)),
            )
            for handler in node.handlers:
                handler.type = handler.type and own(handler.type)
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
            is_strict = is_quiet and scopes.heeds_warnings(node)
            node.items = list(map(own, node.items))
            for item in node.items:
                manager, shape = item.context_expr, shape_of(item.optional_vars)
                item.context_expr = on_level("managed", manager, shape, like=manager)
            if is_strict:  # as under a `try`, an operation counts even if its result is not used
                node.items.append(gast.withitem(on_level("guarded"), None))
            node.body = self.block(node.body, after if is_quiet else None, exits)
        elif isinstance(node, gast.Match):
            patterns = [n for case in node.cases for n in gast.walk(case.pattern)]
            node.subject, node.cases = own(node.subject), list(map(copy.copy, node.cases))
            if any(isinstance(n, gast.MatchValue) for n in patterns):
                node.subject = on_level("matched", node.subject, like=node.subject)
            if any(isinstance(n, _READING_PATTERNS) for n in patterns):
                names = tuple(name for n in patterns for name in _read_by(n))
                node.subject = on_level("check_pattern", node.subject, names, like=node.subject)
            for case in node.cases:
                case.guard, case.body = (
                    case.guard and own(case.guard),
                    self.block(case.body, after, exits),
                )
        elif isinstance(node, gast.ClassDef):
            maker = on_level("metaclass", like=node)
            maker.keywords = list(map(own, node.keywords))
            node.bases, node.keywords = (
                list(map(own, node.bases)),
                [gast.keyword("metaclass", maker)],
            )
            node.decorator_list = [on_level("tracked", own(d), like=d) for d in node.decorator_list]
            outer, self.is_in_class = self.is_in_class, True
            node.body, self.is_in_class = self.block(node.body, None, exits), outer
        elif isinstance(node, gast.FunctionDef | gast.AsyncFunctionDef):
            node.args = scopes.copied(node.args)
            self.expressions.visit_Lambda(node)
            node.returns, given = self.annotation(node.returns), node.args
            named = [*given.posonlyargs, *given.args, *given.kwonlyargs]
            for parameter in filter(None, [*named, given.vararg, given.kwarg]):
                parameter.annotation = self.annotation(parameter.annotation)
            node.decorator_list = [on_level("tracked", own(d), like=d) for d in node.decorator_list]
        else:
            node = scopes.copied(original)
            # A formula binds nothing, so it can be a region even under `try`.
            has_formulas = self.has_regions and not self.is_in_class
            for part in _formulas(node, after is not None) if has_formulas else ():
                result = gast.copy_location(gast.Return(scopes.copied(part)), part)
                formula, call = self.attempt([result], [], original)
                formula.is_statements, self.expressions.regions[part] = False, (formula.key, call)
            return self.simple(node)
        return [node]

    def annotation(self, node: Node | None) -> Node | None:
        """One that only names types is left as it is."""
        if node is None or not self.evaluates_annotations:
            return node
        may_compute = any(
            isinstance(part, gast.Call)
            or (isinstance(part, gast.BinOp) and not isinstance(part.op, gast.BitOr))
            or getattr(part, "id", "") in self.variables
            for part in gast.walk(node)
        )
        return self.expressions.visit(scopes.copied(node)) if may_compute else node

    def tried(self, node: Node, after: set[str] | None, exits: set[str]) -> list[Node]:
        """The body of a `try`."""
        outer = self.for_handlers
        later = scopes.read_names([*node.handlers, *node.orelse, *node.finalbody])
        self.for_handlers = outer | exits | (after or set()) | set(later)
        body = self.block(node.body, None if after is None else self.for_handlers, exits)
        self.for_handlers = outer
        return body

    def simple(self, node: Node) -> list[Node]:
        if isinstance(node, gast.AnnAssign):
            if self.is_in_class and isinstance(node.target, gast.Name):  # it may declare a field
                node.value = node.value and self.expressions.visit(node.value)
                node.annotation = self.annotation(node.annotation)
                return [node]
            if node.value is None:
                return [node]
            node = gast.copy_location(gast.Assign([node.target], node.value, None), node)
        if isinstance(node, gast.Assign) and (store := self.expressions.store(node)) is not None:
            return [store]
        shapes = (
            list(map(shape_of, getattr(node, "targets", ())))
            if isinstance(node, gast.Assign)
            else []
        )
        node = self.expressions.visit(node)
        if isinstance(node, gast.AugAssign) and isinstance(node.target, gast.Subscript):
            node.target.value.func = member("updating")
        elif isinstance(node, gast.AugAssign) and isinstance(node.target, gast.Name):
            update = on_level(
                operators.IN_PLACE[type(node.op)].__name__,
                variable(node.target.id),
                node.value,
                like=node,
            )
            node = gast.copy_location(gast.Assign([node.target], update, None), node)
        if not any(shapes):
            return [node]
        made = [gast.Assign([variable(DONE, gast.Store)], node.value, None)]
        for target, shape in zip(node.targets, shapes, strict=True):
            made.append(gast.Assign([target], unpacked(variable(DONE), shape), None))
        return [gast.copy_location(statement, node) for statement in made]


_CONSUMERS = ("sum", "list", "tuple", "min", "max", "any", "all", "sorted", "dict", "set")
_QUIET = ("errstate", "catch_warnings", "_open")


def rewritten_tree(
    fn: Any, definition: Definition, has_regions: bool = True
) -> tuple[ast.FunctionDef, list[regions.Region]]:
    code = fn.__code__
    rewriter = _Rewriter(definition, code, has_regions)
    args = scopes.copied(definition.node.args)
    args.posonlyargs.insert(0, variable(LEVEL, gast.Param))
    args.defaults, args.kw_defaults = [], [None] * len(args.kwonlyargs)
    for param in gast.walk(args):
        param.annotation = None
    body = rewriter.block(definition.body, set(), set())
    function = gast.FunctionDef("rewritten", args, body, [], None, None, [])
    return ast.fix_missing_locations(
        gast.gast_to_ast(gast.copy_location(function, definition.node))
    ), rewriter.regions
