"""Fold constants, share common subexpressions and drop needless control flow, in one walk.

This is value numbering with a table for each scope: a second `np.sin(x)` reuses the first, unless
`x` may have been written in between. Equal arrays stay apart if either is written or escapes.
The calls that become unused are left for `remove_dead_code`.
"""

from __future__ import annotations

import math
import operator
from collections import ChainMap, Counter
from collections.abc import Hashable
from typing import Any

import numpy as np

from s2s.analysis.storage import Aliasing, AliasSet, Storage, aliasing
from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import (
    Block,
    Call,
    Const,
    Loop,
    Op,
    Tree,
    Value,
    calls,
    is_const,
    leaves,
    made_by,
    map_tree,
    substitute,
)
from s2s.ir.types import BOOL, INT, Number, Shape, Symbol, is_mutable
from s2s.optimize import rewrites
from s2s.optimize.dead import keep_results
from s2s.rules import primitive_of
from s2s.runtime.helpers import never_written

_SIGN_READERS = (np.arctan2, math.atan2, np.copysign, math.copysign, np.signbit)


def _key(tree: Tree) -> Any:
    if isinstance(tree, Const):
        identity = repr(tree.value) if isinstance(tree.type, Number) else id(tree.value)
        return type(tree.value), identity
    if isinstance(tree, Value):
        return tree
    if isinstance(tree, dict):
        return tuple((name, _key(item)) for name, item in tree.items())
    return type(tree), *map(_key, tree if isinstance(tree, tuple | list) else leaves(tree))


def _measures_array(op: Call) -> bool:
    return op.rule.measures and isinstance(op.operands()[0].type, Number)


def _move_test(dropped: Call, kept: Op | None) -> None:
    if isinstance(kept, Call) and dropped.test is not None:
        kept.test = dropped.test
        kept.is_watched |= dropped.is_watched


class _Simplifier:
    def __init__(self, block: Block) -> None:
        self.storage = Storage(block)
        self.builder = Builder(block, primitive_of)
        self.mapping: dict[Value, Value] = {}
        self.known: ChainMap[Hashable, list[Value]] = ChainMap()
        self.writes: Counter[AliasSet] = Counter()
        self.stamps: dict[Op, Hashable] = {}
        self.reads_signs_of_zeros = any(op.fn in _SIGN_READERS for op in calls(block))
        numbers = [value for value in reversed(block.params) if isinstance(value.type, Number)]
        self.arrays = arrays = {value.number.shape: value for value in numbers}
        self.axes = {n: (v, k) for shape, v in arrays.items() for k, n in enumerate(shape or ())}

    def use(self, value: Value) -> Value:
        while value in self.mapping:
            value = self.mapping[value]
        return value

    def replace(self, old: Value, new: Value) -> None:
        self.mapping[old] = new
        if is_mutable(old.type) and is_mutable(new.type):
            self.storage.join(old, new)
        if not isinstance(new, Const) and new.op is not None:
            new.name, new.hint = new.name or old.name, new.hint or old.hint

    def block(self, block: Block) -> None:
        ops, block.ops = block.ops, []
        self.known = self.known.new_child()
        with self.builder.inside(block):
            self.run(ops)
        self.known = self.known.parents
        block.yields = list(map(self.use, block.yields))

    def run(self, ops: list[Op]) -> None:
        for op in ops:
            op.args, op.kwargs = map_tree(self.use, op.args), map_tree(self.use, op.kwargs)
            if isinstance(op, Call):
                self.call(op)
            else:
                self.loop(op) if isinstance(op, Loop) else self.branch(op)

    def branch(self, op: Op) -> None:
        condition = op.args[0]
        if isinstance(condition, Const):
            taken = op.blocks[0 if condition.value else 1]
            self.run(taken.ops)
            for result, yielded in zip(op.results, taken.yields, strict=True):
                self.replace(result, self.use(yielded))
            return
        for block in op.blocks:
            self.block(block)
        seen: dict[Hashable, Value] = {}
        is_flag = condition.number.is_scalar and condition.number.dtype == BOOL.dtype
        for result, a, b in zip(op.results, op.blocks[0].yields, op.blocks[1].yields, strict=True):
            if _key(a) == _key(b):
                self.replace(result, a)
            elif is_flag and is_const(a, True) and is_const(b, False):
                self.mapping[result] = condition
            elif (twin := seen.setdefault(_key((a, b)), result)) is not result:
                self.replace(result, twin)
        keep_results(op, [result not in self.mapping for result in op.results])
        self.builder.block.ops.append(op)

    def loop(self, op: Loop) -> None:
        self.block(op.body)
        for k, (initial, param, yielded, result) in enumerate(op.slots()):
            is_condition = op.conditional and k == 0
            if not is_condition and (yielded is param or _key(yielded) == _key(initial)):
                self.replace(param, initial)
                self.replace(result, initial)
        keep_results(op, [result not in self.mapping for result in op.results])
        self.builder.block.ops.append(op)

    def stamp(self, op: Op) -> Hashable:
        """Equal for two moments between which the memory that `op` reads cannot change."""
        alias_sets = [
            self.storage.alias_set(v) for v in op.operands() if self.storage.is_written(v)
        ]
        counts = [self.writes[aliases] for aliases in alias_sets]
        return (self.builder.block, *counts) if counts else None

    def maker(self, value: Tree, *functions: object) -> Call | None:
        """The call that made `value`, if making it again here would give the same."""
        if (op := made_by(value, *functions)) is None or self.storage.is_written(value):
            return None
        return op if self.stamps.get(op, op) == self.stamp(op) else None

    def is_shareable(self, value: Value) -> bool:
        """Whether nothing can tell it from another array with the same content."""
        aliases = self.storage.alias_set(value) if is_mutable(value.type) else AliasSet()
        return not aliases.writes and not aliases.escapes

    def call(self, op: Call) -> None:
        builder, rule = self.builder, op.rule
        builder.position, builder.backward = op.position, op.backward
        if rule.writes or op.fn is markers.CLOBBER:
            rewrites.narrow_write(self.maker, op)
            self.writes[self.storage.alias_set(op.args[0])] += 1
        elif rule.updates:
            self.writes.update(map(self.storage.alias_set, op.written))
        if len(op.results) == 1 and not op.unpacks and not op.pinned and self.rewrite(op):
            if rule.writes:
                builder.block.ops.append(op)
            return
        self.stamps[op] = self.stamp(op)
        if not (rule.writes or rule.effect or op.fn in (markers.NEW_LIST, markers.OWN)):
            is_view = aliasing(op) is Aliasing.VIEW
            if is_view or all(map(self.is_shareable, op.results)):
                stamp = None if is_view or _measures_array(op) else self.stamps[op]
                key = (op.fn, _key(op.args), _key(op.kwargs), stamp)
                if (first := self.known.setdefault(key, op.results)) is not op.results:
                    for old, new in zip(op.results, first, strict=True):
                        self.replace(old, new)
                    _move_test(op, first[0].op)
                    return
        builder.block.ops.append(op)

    def rewrite(self, op: Call) -> bool:
        result = op.results[0]
        if op.fn is never_written:
            self.replace(result, Const(not any(map(self.storage.is_written, op.operands()))))
            return True
        if self.reads_signs_of_zeros and op.fn is operator.add and not op.backward:
            if is_const(op.args[0], 0):  # 0.0 + -0.0 is 0.0
                return False
        with self.builder.inside(Block()) as made:
            new = self.measure(op) if not op.rule.effect else None
            if new is None and not op.rule.writes and not op.rule.effect:
                new = rewrites.rewrite(self.builder, self.maker, op)
        if new is None:
            return False
        maker = new.op if new.op in made.ops else None
        is_alias = not isinstance(maker, Call) or aliasing(maker) is not Aliasing.FRESH
        if is_alias and is_mutable(new.type) and aliasing(op) is Aliasing.FRESH:
            if not self.is_shareable(result) or self.storage.is_written(new):
                return False
        for call in made.ops:
            if isinstance(call, Call) and aliasing(call) is not Aliasing.FRESH:
                self.storage.join(call.args[0], call.results[0])
        if new.op in made.ops and is_mutable(new.type) and is_mutable(result.type):
            self.storage.join(result, new)
        self.run(made.ops)
        self.replace(result, self.use(new))
        return True

    def measure(self, op: Call) -> Value | None:
        """A shape or length that the types prove equal to one that is at hand."""
        result = op.results[0]
        type_, source = result.type, op.args[0] if op.args else None
        if isinstance(type_, Shape) and type_.dims is not None:
            if all(isinstance(n, int) for n in type_.dims):
                literal = Const(type_.dims)
                literal.type = type_
                return literal
            if self.arrays.get(type_.dims, source) is not source:
                return self.builder.call(np.shape, self.arrays[type_.dims])
            key: Hashable = type_
        elif isinstance(type_, Number) and type_.length is not None and type_.kinds == INT.kinds:
            is_measure = op.rule.measures or op.fn in (operator.getitem, list.pop)
            if isinstance(type_.length, int):
                return Const(type_.length)
            array, k = self.axes.get(type_.length, (None, 0))
            is_direct = source is array or (
                isinstance(source, Value) and source.op and source.op.args[:1] == (array,)
            )
            if is_measure and array is not None and not is_direct:
                if k == 0:
                    return self.builder.call(len, array)
                return self.builder.call(operator.getitem, self.builder.call(np.shape, array), k)
            key = type_.length
            assert isinstance(key, Symbol)
        else:
            return None
        (first,) = self.known.setdefault(key, [result])
        return None if first is result else first


def simplify(block: Block) -> None:
    simplifier = _Simplifier(block)
    simplifier.block(block)
    substitute(block, simplifier.mapping)
