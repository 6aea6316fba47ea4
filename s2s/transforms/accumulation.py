"""Where a reverse sweep keeps the adjoint of each value, and how it adds to one.

An adjoint starts as nothing, and is then a sum of SSA values. An array gets an accumulator, which
is updated in place, only when a part of it is read or written, or when a loop or a branch adds to
it. A view has no accumulator of its own: it gets the same view of its root's.
"""

from __future__ import annotations

import operator
from typing import Any

from s2s.analysis.activity import Activity
from s2s.analysis.storage import Storage, is_list, parent_of
from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Call, Const, If, Loop, Op, Tree, Value, map_tree
from s2s.ir.types import integer, is_mutable
from s2s.rules import primitive_of
from s2s.runtime import helpers
from s2s.transforms.algebra import named, own, zeros
from s2s.transforms.saved_values import SavedValues


def has_entries(value: Value) -> bool:
    return not is_list(value) and value.number.is_array and bool(value.number.rank)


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
        self.spare: dict[Value, Value] = {}
        """For some values: a sum that nothing else uses, so that it can be the accumulator."""
        self.in_place: set[Value] = set()
        """The sums that have become accumulators. Whoever passed them in must own them."""
        self.threaded: dict[Value, Block] = {}
        """The outer arrays whose adjoints an arm of a branch starts afresh, and yields."""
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
            start = self._zeros(value) if so_far is None else self._owned(value, so_far)
            self.accumulators[value] = named(start, value)
        return self.accumulators[value]

    def _owned(self, value: Value, g: Value) -> Value:
        if self.spare.pop(value, None) is not g:
            return own(self.builder, g)
        self.in_place.add(g)
        return g

    def take_owned(self, value: Value) -> Value:
        """The adjoint of an array, in memory that nothing else uses."""
        accumulator = self.accumulator(value)
        del self.accumulators[value]
        return accumulator

    def offer(self, value: Value, g: Value) -> None:
        """Nothing else uses `g`, which was just added to `value`."""
        if self.sums.get(value) is g and has_entries(value) and has_entries(g):
            self.spare[value] = g

    def is_local(self, value: Value) -> bool:
        """Whether the block that is being reversed holds all of its adjoint."""
        home = self.threaded.get(value) or self.storage.home.get(value, self.storage.block)
        return home is self.current

    def scatter(self, fn: Any, array: Value, index: Tree, g: Value) -> None:
        """Add to some entries. After `z = x if i % 2 else y`, those of `x` or `y` are meant."""
        op, storage, choices = array.op, self.storage, []
        if isinstance(op, If) and storage.loops.get(op) and not storage.is_written(array):
            choices = [block.yields[op.results.index(array)] for block in op.blocks]
        if not op or not choices or not all(self._outlives(c, array, op) for c in choices):
            self.builder.do(fn, self.accumulator(array), index, g)
            return
        arms = [Block(), Block()]
        for choice, arm in zip(choices, arms, strict=True):
            with self.builder.inside(arm):
                if self.activity.is_active(choice):
                    self.builder.do(fn, self.accumulator(choice), index, g)
        self.builder.add(If(args=(self.saved.content(op.args[0], op),), blocks=arms))

    def _outlives(self, choice: Value, array: Value, op: Any) -> bool:
        """Whether it comes from outside the loop, and so has its accumulator already."""
        root = self.storage.root(choice)
        is_ready = root in self.accumulators or not self.activity.is_active(choice)
        is_outer = not self.storage.is_local(choice, self.storage.loops[op][-1])
        return is_ready and is_outer and choice.number.kinds == array.number.kinds

    def add(self, value: Value, g: Value) -> None:
        if not self.activity.is_active(value):
            return
        is_view = self.storage.root(value) is not value
        is_written_view = is_view and self.storage.is_written(value)
        in_place = value in self.accumulators or not self.is_local(value) or is_written_view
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
        self.spare.pop(value, None)
        g = self.accumulators.pop(value, None) or self.sums.pop(value, None)
        return g and named(g, value)

    def _take_or_zeros(self, value: Value) -> Value:
        return self.take(value) or self._zeros(value)
