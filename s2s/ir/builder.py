"""Append typed operations to a block."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from s2s.errors import Position
from s2s.ir.nodes import Block, Call, Const, Op, Tree, Value, leaves, map_tree
from s2s.ir.primitive import Primitive
from s2s.ir.specimens import result_kinds
from s2s.ir.types import (
    Dim,
    Number,
    Symbol,
    Type,
    broadcast,
    can_vary,
    derive,
    is_integer,
    is_mutable,
    number,
)

Types = Type | tuple[Type, ...] | None
_FORMULAS = {
    operator.add: "({} + {})",
    operator.sub: "({} - {})",
    operator.mul: "({} * {})",
    operator.floordiv: "({} // {})",
    operator.neg: "(-{})",
}


class Builder:
    """Appends calls to `block`, and infers their types from the primitives that `rules` finds.

    `call(np.sin, x)` adds the operation and returns its result. Each new operation inherits
    `position`, `backward` and `pinned`, so a pass sets them from the operation that it rewrites.
    """

    def __init__(self, block: Block, rules: Callable[[Any], Primitive | None]) -> None:
        self.block = block
        self.open_blocks = [block]
        self.rules = rules
        self.position: Position | None = None
        self.backward = False
        self.pinned = False
        self.count = 0
        """How many operations it has added."""
        self.written: set[Value] = set()

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, position, self.block = self.block, self.position, block
        self.open_blocks.append(block)
        try:
            yield block
        finally:
            self.open_blocks.pop()
            self.block, self.position = outer, position

    def add(self, op: Op) -> None:
        op.position, op.backward = self.position, self.backward
        self.block.ops.append(op)
        self.count += 1

    def call(self, fn: Any, *args: Any, **kwargs: Any) -> Value:
        """Call a primitive that has one result. Plain Python operands become constants."""
        (result,) = self.emit(fn, args, kwargs).results
        return result

    def do(self, fn: Any, *args: Any) -> None:
        """Call a primitive for what it writes."""
        self.emit(fn, args, {})

    def emit(self, fn: Any, args: Tree, kwargs: Tree, rule: Primitive | None = None) -> Call:
        rule = rule or self.rules(fn)
        assert rule is not None, fn
        args, kwargs = map_tree(_as_value, tuple(args)), map_tree(_as_value, kwargs)
        return self.typed(fn, args, kwargs, infer(fn, rule, args, kwargs), rule)

    def typed(
        self, fn: Any, args: Tree, kwargs: Tree, types: Types, rule: Primitive | None = None
    ) -> Call:
        """Add a call whose result types are known already."""
        rule = rule or self.rules(fn)
        assert rule is not None, fn
        op = Call(fn=fn, rule=rule, args=tuple(args), kwargs=kwargs, pinned=self.pinned)
        op.unpacks = isinstance(types, tuple)
        varied = rule.form != "constant" and any(map(is_varied, op.operands()))
        for type_ in types if isinstance(types, tuple) else [types] if types else []:
            op.define(Value(type_)).varied = varied and can_vary(type_)
        for target in _owners(args[0]) if rule.writes else ():
            target.varied |= varied
            self.written.add(target)
        self.add(op)
        return op


def is_varied(value: Value) -> bool:
    return any(owner.varied for owner in _owners(value))


def _owners(value: Value) -> Iterator[Value]:
    """`value`, and the arrays that it may be a view of."""
    yield value
    op = value.op
    if isinstance(op, Call) and op.rule.result != "fresh" and op.rule.form != "constant":
        if isinstance(op.args[0], Value) and is_mutable(value.type):
            yield from _owners(op.args[0])


def _as_value(item: Any) -> Value:
    return item if isinstance(item, Value) else Const(item)


def infer(fn: Any, rule: Primitive, args: Tree, kwargs: Tree) -> Types:
    if rule.infer is not None:
        types: Types = rule.infer(*args, **kwargs)
        return types
    pointwise = rule.form == "elementwise" or rule.shape is broadcast_shape
    outcome = result_kinds(fn, args, kwargs, sized=not pointwise)
    if isinstance(outcome, tuple):
        return tuple(number(kinds) for kinds in outcome)
    find_shape = broadcast_shape if pointwise else rule.shape
    shape = find_shape(*args, **kwargs) if find_shape else None
    if shape is not None:  # specimens try every rank for an operand that may have several
        outcome = frozenset(kind for kind in outcome if kind.rank in (len(shape), None)) or outcome
    result = number(outcome, shape)
    if is_integer(result):
        return replace(result, length=_length(fn, leaves(args)) if pointwise else Symbol())
    return result


def broadcast_shape(*args: Tree, **_: Tree) -> Any:
    return broadcast(arg.type.shape for arg in leaves(args) if isinstance(arg.type, Number))


def _length(fn: Any, operands: list[Value]) -> Dim:
    """The same arithmetic on the same ints gives the same symbol."""
    terms = [getattr(value.type, "length", None) for value in operands]
    return derive(_FORMULAS[fn], *terms) if fn in _FORMULAS and None not in terms else Symbol()
