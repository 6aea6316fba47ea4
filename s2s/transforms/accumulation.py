"""Where a reverse sweep keeps the adjoint of each value, and how it adds to one.

An adjoint starts as nothing, and is then a sum of SSA values. An array gets an accumulator, which
is updated in place, only when a part of it is read or written, or when a loop or a branch adds to
it. A view has no accumulator of its own: it gets the same view of its root's.
"""

from __future__ import annotations

import operator

from s2s.analysis.activity import Activity
from s2s.analysis.storage import Storage, is_list, parent_of
from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Value, map_tree
from s2s.ir.types import integer, is_mutable
from s2s.rules import primitive_of
from s2s.runtime import helpers
from s2s.transforms.algebra import named, own, zeros
from s2s.transforms.saved_values import SavedValues


class Accumulation:
    def __init__(
        self, storage: Storage, activity: Activity, is_deferred: bool, is_repeated: bool
    ) -> None:
        self.storage, self.activity = storage, activity
        self.builder = Builder(Block(), primitive_of)
        self.builder.backward = True
        self.saved = SavedValues(storage, self.builder, is_deferred, is_repeated)
        self.sums: dict[Value, Value] = {}
        self.accumulators: dict[Value, Value] = {}
        self.current = storage.block
        self.now: tuple[Op, bool] | None = None
        """The moment that is being reversed: a forward operation, and whether after it."""

    def _at_end(self, block: Block) -> None:
        self.now = (block.ops[-1], True) if block.ops else None

    def _zeros(self, value: Value) -> Value:
        if self.now is None:
            return zeros(self.builder, self.saved.value(value))
        op, after = self.now
        found: Value = self.saved.using(op, value, lambda v: [zeros(self.builder, v)], after)[0]
        return found

    def accumulator(self, value: Value) -> Value:
        parent = parent_of(value) if value in self.storage.home else None
        if parent is not None:
            op = value.op
            assert isinstance(op, Call)
            options = map_tree(self.saved.value, op.args[1:])
            args = (self.accumulator(parent), *options)
            return self.builder.emit(op.fn, args, op.kwargs).results[0]
        if value not in self.accumulators:
            so_far = self.sums.pop(value, None)
            start = self._zeros(value) if so_far is None else own(self.builder, so_far)
            self.accumulators[value] = named(start, value)
        return self.accumulators[value]

    def add(self, value: Value, g: Value) -> None:
        if not self.activity.is_active(value):
            return
        is_local = self.storage.home.get(value, self.storage.block) is self.current
        is_view = self.storage.root(value) is not value
        is_written_view = is_view and self.storage.is_written(value)
        in_place = value in self.accumulators or not is_local or is_written_view
        if is_list(value):
            if in_place or value in self.sums or not is_list(g):
                self._add_items(self.accumulator(value), g)
            else:
                self.sums[value] = g
        elif is_mutable(value.type) and in_place:
            op = value.op
            if is_view and isinstance(op, Call) and op.fn is operator.getitem:
                index = map_tree(self.saved.value, op.args[1])
                self.builder.do(helpers.add_at, self.accumulator(op.args[0]), index, g)
            else:
                self.builder.do(helpers.add_at, self.accumulator(value), ..., g)
        elif value in self.sums:
            self.sums[value] = self.builder.call(operator.add, self.sums[value], g)
        else:
            self.sums[value] = g

    def _add_items(self, target: Value, items: Value) -> None:
        builder, k = self.builder, Value(integer(), "k")
        bounds = (Const(0), builder.call(len, target), Const(1))
        with builder.inside(Block([k])) as body:
            self._add_item(target, k, builder.call(operator.getitem, items, k))
        builder.add(Loop(args=(bounds, []), blocks=[body]))

    def _add_item(self, target: Value, k: Value, g: Value) -> None:
        total = self.builder.call(operator.add, self.builder.call(operator.getitem, target, k), g)
        self.builder.do(operator.setitem, target, k, total)

    def _has(self, value: Value) -> bool:
        root = self.storage.root(value)
        return root in self.accumulators or root in self.sums

    def take(self, value: Value) -> Value | None:
        g = self.accumulators.pop(value, None) or self.sums.pop(value, None)
        return g and named(g, value)

    def _take_or_zeros(self, value: Value) -> Value:
        return self.take(value) or self._zeros(value)
