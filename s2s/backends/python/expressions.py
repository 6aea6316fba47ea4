"""The text of one call: its operator, or the cheapest way that NumPy has to say it."""

from __future__ import annotations

import ast
import operator
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2s.backends.python.namespace import Namespace, dotted
from s2s.frontend import operators, origins
from s2s.ir import indexing, markers
from s2s.ir.nodes import Call, Const, Record, Tree, Value, is_const, made_by
from s2s.ir.types import ListOf, Number
from s2s.runtime import helpers

_BINARY = {fn: getattr(ast, node.__name__) for node, fn in operators.BINARY.items()}
_UNARY = {fn: getattr(ast, node.__name__) for node, fn in operators.UNARY.items()}
_COMPARISONS = {fn: getattr(ast, node.__name__) for node, fn in operators.COMPARISONS.items()}
_PROPERTIES = {
    np.shape: "shape",
    np.ndim: "ndim",
    np.size: "size",
    np.transpose: "T",
    np.real: "real",
    np.imag: "imag",
}
_METHODS: dict[Any, str] = {
    fn: fn.__name__
    for fn in (
        *(np.sum, np.mean, np.max, np.min, np.any, np.all, np.argmax, np.argmin, np.prod),
        *(np.cumsum, np.dot, np.ravel, np.squeeze, np.swapaxes, np.transpose, np.reshape),
    )
}
LOAD = ast.Load()


def is_array(tree: Tree) -> bool:
    return isinstance(tree, Value) and isinstance(tree.type, Number) and tree.type.is_array


def is_scalar(tree: Tree) -> bool:
    return isinstance(tree, Value) and isinstance(tree.type, Number) and tree.type.is_scalar


def is_conditional_product(op: Call) -> bool:
    """Whether it may print as `g * p if g else 0.0`, which cannot be differentiated again."""
    is_on_scalars = op.fn is helpers.guarded_mul and all(map(is_scalar, op.args))
    return is_on_scalars and op.results[0].number.dtype == np.float64


def _is_numpys(fn: Any) -> bool:
    module = getattr(getattr(fn, "__objclass__", fn), "__module__", None) or ""
    return isinstance(fn, np.ufunc) or module.partition(".")[0] == "numpy"


def _briefly(argument: Tree) -> Tree:
    """NumPy takes `np.float64` for `np.dtype(np.float64)`. Other code can tell them apart."""
    value = argument.value if isinstance(argument, Const) else None
    is_usual = isinstance(value, np.dtype) and np.dtype(value.type) == value
    return Const(value.type) if is_usual else argument  # type: ignore[union-attr]


@dataclass
class Speller:
    """Turns calls into syntax trees. Unless `is_final`, they must stay differentiable."""

    namespace: Namespace
    value: Callable[[Value], ast.expr]
    inlined: set[Value]
    is_final: bool
    is_fragment: bool

    def tree(self, tree: Tree) -> ast.expr:
        if isinstance(tree, Const):
            return self.namespace.refer(tree.value)
        if isinstance(tree, Value):
            return self.value(tree)
        if isinstance(tree, slice):
            return self.call(slice, tree.start, tree.stop, tree.step)
        if isinstance(tree, dict):
            keys = list(map(self.namespace.refer, tree))
            return ast.Dict([*keys], list(map(self.tree, tree.values())))
        if isinstance(tree, Record):
            return self._record(tree)
        items = list(map(self.tree, tree))
        return ast.List(items, LOAD) if isinstance(tree, list) else ast.Tuple(items, LOAD)

    def _record(self, record: Record) -> ast.expr:
        cls, fields = record.cls, record.fields
        if cls is types.NoneType:
            flag, value = self.tree(fields["flag"]), self.tree(fields["value"])
            return ast.IfExp(flag, value, ast.Constant(None))
        if origins.is_named_tuple(cls):
            return self.method(Const(cls), "_make", (list(fields.values()),), {})
        if cls is types.SimpleNamespace and all(map(str.isidentifier, fields)):
            return self.call(cls, **fields)
        return self.call(helpers.new_object, Const(cls), fields)

    def _arguments(self, function: ast.expr, args: Tree, kwargs: dict[str, Tree]) -> ast.expr:
        keywords = [ast.keyword(name, self.tree(value)) for name, value in kwargs.items()]
        return ast.Call(function, list(map(self.tree, args)), keywords)

    def call(self, fn: Any, /, *args: Tree, **kwargs: Tree) -> ast.expr:
        return self._arguments(self.namespace.refer(fn), args, kwargs)

    def method(self, owner: Tree, name: str, args: Tree, kwargs: dict[str, Tree]) -> ast.expr:
        return self._arguments(dotted(self.tree(owner), [name]), args, kwargs)

    def subscript(self, container: Value, index: Tree) -> ast.Subscript:
        def part(item: Tree) -> ast.expr:
            if not isinstance(item, slice):
                return self.tree(item)
            ends = (item.start, item.stop, item.step)
            return ast.Slice(*(None if is_const(end, None) else self.tree(end) for end in ends))

        owner, parts = self.tree(container), index if isinstance(index, tuple) else (index,)
        items = list(map(part, parts))
        return ast.Subscript(owner, items[0] if len(items) == 1 else ast.Tuple(items, LOAD), LOAD)

    def expression(self, op: Call) -> ast.expr:
        fn, args, kwargs = op.fn, op.args, op.kwargs
        if _is_numpys(fn):
            args, kwargs = (*map(_briefly, args),), {k: _briefly(v) for k, v in kwargs.items()}
        if fn is operator.matmul and self.is_final:
            if all(is_array(a) and a.number.rank in (1, 2) for a in args):
                return self.method(args[0], "dot", args[1:], {})
        if fn in _BINARY:
            return ast.BinOp(self.tree(args[0]), _BINARY[fn](), self.tree(args[1]))
        if fn in _COMPARISONS:
            return ast.Compare(self.tree(args[0]), [_COMPARISONS[fn]()], [self.tree(args[1])])
        if fn in _UNARY:
            return ast.UnaryOp(_UNARY[fn](), self.tree(args[0]))
        if fn is operator.getitem:
            return self.subscript(*args)
        if fn is markers.NEW_LIST:
            return self.tree(list(args))
        if fn is markers.OWN:
            is_copyable = is_array(args[0]) or isinstance(args[0].type, ListOf)
            keeps_layout = is_array(args[0]) and args[0].number.rank not in (0, 1)
            if is_copyable and not keeps_layout:
                return self.method(args[0], "copy", (), {})
            return self.call(np.copy if keeps_layout else np.array, args[0])
        if fn is markers.CALL:
            return self._arguments(self.tree(args[0]), args[1:], {})
        if fn is markers.METHOD:
            return self.method(args[0], args[1].value, args[2:], kwargs)
        if fn is markers.STORE_FIELD:
            return self._arguments(dotted(self.namespace.refer(object), ["__setattr__"]), args, {})
        if fn is range:
            return self.span(args) if len(args) == 3 else self.call(range, *args)
        if self.is_final and is_conditional_product(op):
            product = ast.BinOp(self.tree(args[0]), ast.Mult(), self.tree(args[1]))
            zero: ast.expr = ast.Constant(0.0)
            if self.is_fragment:  # dynamic calls tell numbers apart by identity, so each is new
                zero = ast.BinOp(self.tree(args[0]), ast.Mult(), zero)
            return ast.IfExp(self.tree(args[0]), product, zero)
        if args and is_array(args[0]):
            if fn in _PROPERTIES and len(args) == 1 and not kwargs:
                return dotted(self.tree(args[0]), [_PROPERTIES[fn]])
            is_reshape_with_options = fn is np.reshape and (len(args) != 2 or kwargs)
            lacks_keyword = not kwargs.keys().isdisjoint(("axes", "axis1", "axis2"))
            if fn in _METHODS and not is_reshape_with_options and not lacks_keyword:
                return self.method(args[0], _METHODS[fn], args[1:], kwargs)
        if _is_method(fn):
            return self.method(args[0], fn.__name__, args[1:], kwargs)
        return self.call(fn, *args, **kwargs)

    def span(self, bounds: tuple[Value, ...]) -> ast.expr:
        start, stop, step = bounds
        if not is_const(step, 1):
            return self.call(range, start, stop, step)
        return self.call(range, stop) if is_const(start, 0) else self.call(range, start, stop)

    def statement(self, op: Call) -> ast.stmt:
        """A call that has no result."""
        fn, args = op.fn, op.args
        if fn in (operator.setitem, markers.STORE):
            return ast.Assign([self.subscript(*args[:2])], self.tree(args[2]))
        if fn is helpers.add_at:
            is_whole = indexing.is_whole(args[1]) and args[0] not in self.inlined
            target = self.tree(args[0]) if is_whole else self.subscript(*args[:2])
            negation = made_by(args[2], operator.neg) if args[2] in self.inlined else None
            sign, change = (ast.Sub(), negation.args[0]) if negation else (ast.Add(), args[2])
            return ast.AugAssign(target, sign, self.tree(change))  # type: ignore[arg-type]
        if fn is markers.RAISE:
            return ast.Raise(self._arguments(self.tree(args[0]), args[1:], {}), None)
        if fn is markers.RETURN:
            return ast.Return(self.tree(args[0]))
        return ast.Expr(self.expression(op))


def _is_method(fn: Any) -> bool:
    """Whether it is a method that was looked up on a class, and so gets its instance first."""
    if isinstance(fn, types.MethodDescriptorType):
        return True
    owner, _, name = getattr(fn, "__qualname__", "").rpartition(".")
    if getattr(fn, "__self__", None) is not None or isinstance(fn, type | np.ufunc):
        return False
    return bool(owner) and "<" not in owner and name == fn.__name__
