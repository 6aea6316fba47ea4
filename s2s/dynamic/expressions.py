"""Rewrite an expression so that its operations are calls on a level."""

from __future__ import annotations

import copy
import functools
import sys
import traceback
import types
import weakref
from typing import Any

import gast

from s2s.errors import Position
from s2s.frontend import bytecode, operators
from s2s.frontend.source import Node
from s2s.specialize.flow import RESULT

LEVEL = "__s2s__"
_FRAME_READERS = ("locals", "globals", "vars", "dir")
_CONVERSIONS = {ord("r"): "repr", ord("s"): "str", ord("a"): "ascii"}


POSITIONS: dict[int, dict[int, Position]] = {}
"""By the identity of each rewritten code object, the positions of its instructions so far."""


def note_rewritten(code: types.CodeType) -> types.CodeType:
    """Its inner functions stay as they are, but its comprehensions and classes use the level."""
    for part in (code, *bytecode.codes_in(code)):
        if LEVEL in part.co_varnames + part.co_freevars + part.co_cellvars:
            POSITIONS[id(part)] = {}
            weakref.finalize(part, POSITIONS.pop, id(part), None).atexit = False
    return code


def has_level(code: types.CodeType) -> bool:
    """Whether the code has been rewritten."""
    return id(code) in POSITIONS


def calling_frame() -> types.FrameType | None:
    """The innermost frame of rewritten code."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((frame for frame in frames if has_level(frame.f_code)), None)


def _is_plain_index(node: Node) -> bool:
    """Whether it is an expression outside brackets too."""
    parts = node.elts if isinstance(node, gast.Tuple) else [node]
    return not any(isinstance(part, gast.Slice | gast.Starred) for part in parts)


def _gives_bool(comparison: Node) -> bool:
    return all(isinstance(op, gast.Is | gast.IsNot | gast.In | gast.NotIn) for op in comparison.ops)


def variable(text: str, context: type = gast.Load) -> Node:
    return gast.Name(text, context(), None, None)


def member(path: str) -> Node:
    return functools.reduce(
        lambda owner, part: gast.Attribute(owner, part, gast.Load()),
        path.split("."),
        variable(LEVEL),
    )


def on_level(path: str, *args: Any, like: Node = None) -> Node:
    nodes = [arg if isinstance(arg, gast.AST) else gast.Constant(arg, None) for arg in args]
    call = gast.Call(member(path), nodes, [])
    return call if like is None else gast.copy_location(call, like)


def shape_of(target: Node) -> Any:
    if isinstance(target, gast.Tuple | gast.List):
        return tuple(map(shape_of, target.elts))
    return ... if isinstance(target, gast.Starred) else None


def _as_key(node: Node) -> Node:
    is_plain = isinstance(node, gast.Constant | gast.Starred)
    return node if is_plain else on_level("key", node, like=node)


def looped(items: Node, shape: Any) -> Node:
    """Python loops over a set of constants without making it, and so in another order."""
    is_constant = isinstance(items, gast.Set) and {*map(type, items.elts)} == {gast.Constant}
    return items if is_constant else on_level("each", items, shape, like=items)


def unpacked(value: Node, shape: Any) -> Node:
    is_flat = isinstance(shape, tuple) and tuple not in map(type, shape)
    return on_level("iterable", value) if is_flat else on_level("unpack", value, shape)


class Expressions(gast.NodeTransformer):  # type: ignore[misc]
    """Rewrites one statement's own expressions and targets."""

    def __init__(self, first_parameter: str | None) -> None:
        self.first_parameter = first_parameter
        self.regions: dict[Node, tuple[int, Node]] = {}
        """The expressions that are first tried as one fragment, each with a key and a call."""

    def visit(self, node: Node) -> Node:
        region, slow = self.regions.pop(node, None), super().visit(node)
        if region is None:
            return slow
        (key, call), result = region, gast.Constant(RESULT, None)
        fast = gast.BoolOp(gast.And(), [on_level("tries", key), call])
        either = gast.BoolOp(gast.Or(), [fast, gast.Dict([result], [slow])])
        return gast.copy_location(gast.Subscript(either, result, gast.Load()), node)

    def store(self, node: Node) -> Node | None:
        """An assignment to one attribute or item as a call, which evaluates the value first too."""
        target = node.targets[0] if len(node.targets) == 1 else None
        if isinstance(target, gast.Attribute):
            name, key = "store_attribute", target.attr
        elif isinstance(target, gast.Subscript) and _is_plain_index(target.slice):
            name, key = "store_item", self.visit(target.slice)
        else:
            return None
        call = on_level(name, self.visit(node.value), self.visit(target.value), key, like=target)
        return gast.copy_location(gast.Expr(call), node)

    def visit_BinOp(self, node: Node) -> Node:
        return on_level(
            operators.BINARY[type(node.op)].__name__,
            self.visit(node.left),
            self.visit(node.right),
            like=node,
        )

    def visit_UnaryOp(self, node: Node) -> Node:
        if isinstance(node.op, gast.Not):
            node.operand = self.test(node.operand)
            return node
        if isinstance(node.operand, gast.Constant):
            return node
        return on_level(
            operators.UNARY[type(node.op)].__name__, self.visit(node.operand), like=node
        )

    def test(self, node: Node) -> Node:
        """An expression whose truth is all that counts."""
        if isinstance(node, gast.BoolOp):
            node.values = list(map(self.test, node.values))
            return node
        is_flag = isinstance(node, gast.Compare | gast.Constant | gast.UnaryOp)
        return self.visit(node) if is_flag else on_level("truth", self.visit(node), like=node)

    def visit_BoolOp(self, node: Node) -> Node:
        if all(isinstance(part, gast.Compare) and _gives_bool(part) for part in node.values[:-1]):
            return self.generic_visit(node)
        node.values = [on_level("link", self.visit(part), like=part) for part in node.values]
        return gast.copy_location(gast.Attribute(node, "value", gast.Load()), node)

    def visit_IfExp(self, node: Node) -> Node:
        node.test = self.test(node.test)
        node.body, node.orelse = self.visit(node.body), self.visit(node.orelse)
        return node

    def visit_Compare(self, node: Node) -> Node:
        self.generic_visit(node)
        kind, operands = type(node.ops[0]), (node.left, *node.comparators)
        if len(operands) > 2 and all(type(op) in operators.COMPARISONS for op in node.ops):
            node.left, *node.comparators = [on_level("link", part, like=node) for part in operands]
        is_identity = kind in (gast.Is, gast.IsNot)
        if len(operands) > 2 or (is_identity and isinstance(operands[1], gast.Constant)):
            return node
        if kind in operators.COMPARISONS:
            return on_level("compare", operators.COMPARISONS[kind].__name__, *operands, like=node)
        found = on_level("is_same" if is_identity else "is_in", *operands, like=node)
        return found if kind in (gast.In, gast.Is) else gast.UnaryOp(gast.Not(), found)

    def visit_keyword(self, node: Node) -> Node:
        value = self.visit(node.value)
        node.value = value if node.arg else on_level("keywords", value, like=value)
        return node

    def visit_Dict(self, node: Node) -> Node:
        self.generic_visit(node)
        pairs = zip(node.keys, node.values, strict=True)
        node.values = [v if key else on_level("keywords", v, like=v) for key, v in pairs]
        node.keys = [key and _as_key(key) for key in node.keys]
        return node

    def visit_DictComp(self, node: Node) -> Node:
        self.generic_visit(node)
        node.key = _as_key(node.key)
        return node

    def visit_Set(self, node: Node) -> Node:
        self.generic_visit(node)
        node.elts = list(map(_as_key, node.elts))
        return node

    def visit_SetComp(self, node: Node) -> Node:
        items = gast.copy_location(gast.ListComp(node.elt, node.generators), node)
        return on_level("call", member("builtins.set"), self.visit(items), like=node)

    def visit_GeneratorExp(self, node: Node) -> Node:
        self.generic_visit(node)
        node.generators[0].ifs.append(variable(LEVEL))  # by which it is known to be rewritten
        return node

    def visit_Attribute(self, node: Node) -> Node:
        owner = self.visit(node.value)
        if isinstance(node.ctx, gast.Load):
            return on_level("getattr", owner, node.attr, like=node)
        node.value = on_level("on", owner, like=node)
        return node

    def visit_Subscript(self, node: Node) -> Node:
        self.generic_visit(node)
        if isinstance(node.ctx, gast.Load) and _is_plain_index(node.slice):
            return on_level("getitem", node.value, node.slice, like=node)
        node.value = on_level("at", node.value, like=node)
        return node

    def visit_Starred(self, node: Node) -> Node:
        self.generic_visit(node)
        node.value = (
            on_level("iterable", node.value, like=node)
            if isinstance(node.ctx, gast.Load)
            else node.value
        )
        return node

    def visit_Call(self, node: Node) -> Node:
        called = getattr(node.func, "id", "")
        self.generic_visit(node)
        if called == "super" and not node.args and self.first_parameter:
            node.args = [variable("__class__"), variable(self.first_parameter)]
        node.func, in_frame = on_level("callee", node.func, like=node), copy.copy(node)
        if called in _FRAME_READERS and not node.args and not node.keywords:
            in_frame.func = variable(called)
        elif called in ("eval", "exec") and len(node.args) == 1:
            scopes = [on_level("builtins.globals"), on_level("builtins.locals")]
            in_frame.func, in_frame.args = node.func, [*node.args, *scopes]
        else:
            return node
        is_builtin = gast.Compare(variable(called), [gast.Is()], [member(f"builtins.{called}")])
        return gast.copy_location(gast.IfExp(is_builtin, in_frame, node), node)

    def visit_JoinedStr(self, node: Node) -> Node:
        parts = gast.List([self.visit(part) for part in node.values], gast.Load())
        return on_level(
            "call", gast.Attribute(gast.Constant("", None), "join", gast.Load()), parts, like=node
        )

    def visit_FormattedValue(self, node: Node) -> Node:
        value = self.visit(node.value)
        if node.conversion in _CONVERSIONS:
            value = on_level(
                "call", member(f"builtins.{_CONVERSIONS[node.conversion]}"), value, like=node
            )
        spec = self.visit(node.format_spec) if node.format_spec else ""
        return on_level("call", member("builtins.format"), value, spec, like=node)

    def visit_comprehension(self, node: Node) -> Node:
        shape = shape_of(node.target)
        tests, node.ifs = node.ifs, []
        self.generic_visit(node)
        node.ifs = list(map(self.test, tests))
        node.iter = looped(node.iter, shape)
        return node

    def visit_YieldFrom(self, node: Node) -> Node:
        node.value = on_level("iterable", self.visit(node.value), like=node)
        return node

    def visit_Lambda(self, node: Node) -> Node:
        node.args.defaults = list(map(self.visit, node.args.defaults))
        node.args.kw_defaults = [
            default and self.visit(default) for default in node.args.kw_defaults
        ]
        return node
