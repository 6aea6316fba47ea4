"""Strength reduction: replace calls by ones that cost NumPy less.

`np.sum(a * b)` becomes `np.dot(a, b)`, a first `+=` into zeros becomes `=`, and the outer products
that a loop adds up become one matrix product. The result is not fit to be differentiated again.
"""

from __future__ import annotations

import operator
from collections import Counter

import numpy as np

from s2s.ir import indexing, markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import (
    Block,
    Call,
    Const,
    Loop,
    Op,
    Tree,
    Value,
    blocks_under,
    is_const,
    made_by,
    substitute,
    uses,
)
from s2s.ir.types import FLOAT64, Kind, ListOf, Number, assume_fills, example_size, number
from s2s.optimize.copies import Uses
from s2s.rules import primitive_of
from s2s.runtime import helpers

_MANY = 512


def is_float_array(tree: Tree, rank: int | None = None) -> bool:
    type_ = getattr(tree, "type", None)
    if not isinstance(type_, Number) or not type_.is_array or not type_.rank:
        return False
    return all(kind.dtype == FLOAT64 for kind in type_.kinds) and rank in (None, type_.rank)


class _Cheapener:
    def __init__(self, block: Block) -> None:
        self.uses, self.counts = Uses(block), Counter(uses(block))
        self.storage = self.uses.storage
        self.builder = Builder(block, primitive_of)
        self.mapping: dict[Value, Value] = {}
        self.blank: dict[Value, set[int]] = {}
        """Arrays of zeros, with the entries that have been written since."""

    def only_for(self, op: Op, value: Tree, *functions: object) -> Call | None:
        """The call that made `value` for `op` alone, if its operands are as they were then."""
        maker, storage = made_by(value, *functions), self.storage
        if maker is None or self.counts[value] > 1 or storage.is_written(value):
            return None
        if maker not in storage.place or storage.place[maker] is not storage.place[op]:
            return None
        read = filter(storage.is_written, maker.operands())
        times = (storage.order[w] for v in read for w in storage.alias_set(v).writes)
        return None if any(storage.order[maker] < t < storage.order[op] for t in times) else maker

    def total(self, op: Call) -> Value | None:
        """A sum of products needs no array of them, and a mean is slower than a sum."""
        if op.fn not in (np.sum, np.mean) or len(op.args) > 1 or op.kwargs:
            return None
        builder, (terms,) = self.builder, op.args
        if not is_float_array(terms):
            return None
        product, square = (self.only_for(op, terms, fn) for fn in (operator.mul, operator.pow))
        factors = product.args if product else ()
        factors = square.args[:1] * 2 if square and is_const(square.args[1], 2) else factors
        shape = terms.number.shape
        # The shapes in a reverse sweep are known to fit, so no error is lost there.
        fits = assume_fills if op.backward else operator.eq
        if factors and all(is_float_array(f) and fits(f.number.shape, shape) for f in factors):
            total = builder.call(np.dot if terms.number.rank == 1 else np.vdot, *factors)
            terms = factors[0]
        elif op.fn is np.mean:
            total = builder.call(np.sum, terms)
        else:
            return None
        if op.fn is np.sum:
            return total
        return builder.call(operator.truediv, total, builder.call(np.size, terms))

    def subtraction(self, op: Op) -> None:
        """A negation right before its `+=` is printed as `-=`, and makes no array."""
        if isinstance(op, Call) and op.fn is helpers.add_at:
            if negation := self.only_for(op, op.args[2], operator.neg):
                if negation is not self.builder.block.ops[-1]:
                    op.args = (*op.args[:2], self.builder.call(operator.neg, *negation.args))

    def first_write(self, op: Op) -> None:
        """Adding to zeros is assigning."""
        if isinstance(op, Call) and op.fn is helpers.add_at and op.args[0] in self.blank:
            index, written = op.args[1], self.blank[op.args[0]]
            entry = index.value if isinstance(index, Const) and type(index.value) is int else -1
            if indexing.is_basic(index) and (not written or (entry >= 0 and entry not in written)):
                op.fn = operator.setitem
            written.add(entry)
            if entry >= 0:
                return
        if isinstance(op, Call) and op.fn is np.zeros and is_float_array(op.results[0]):
            self.blank[op.results[0]] = set()
        elif self.blank:
            for value in uses(Block(ops=[op])):
                self.blank.pop(value, None)

    def outer_products(self, loop: Loop) -> list[Op]:
        """Collect the vectors whose outer products a loop adds up. One product follows the loop."""
        builder, after = self.builder, Block()
        for op in list(loop.body.ops):
            factors = self._outer_factors(op, loop)
            if factors is None:
                continue
            lists = []
            for factor in factors:
                (made,) = builder.typed(markers.NEW_LIST, (), {}, ListOf(factor.type)).results
                made.hint = f"each_{factor.label}" if factor.label else "factors"
                lists.append(made)
            with builder.inside(Block()) as pushes:
                builder.position = op.position
                for made, factor in zip(lists, factors, strict=True):
                    builder.do(list.append, made, factor)
            at = loop.body.ops.index(op)
            loop.body.ops[at : at + 1] = pushes.ops
            with builder.inside(after):
                builder.position, matrix = op.position, number([Kind("array", FLOAT64, 2)])
                left, right = (builder.typed(np.array, (v,), {}, matrix).results[0] for v in lists)
                total = builder.typed(np.dot, (builder.call(np.transpose, left), right), {}, matrix)
                builder.do(helpers.add_at, op.args[0], ..., total.results[0])
        return after.ops

    def _outer_factors(self, op: Op, loop: Loop) -> list[Value] | None:
        if not (isinstance(op, Call) and op.fn is helpers.add_at and op.backward):
            return None
        storage, (target, index, term) = self.storage, op.args
        product = self.only_for(op, term, operator.mul)
        if not product or not indexing.is_whole(index) or not is_float_array(target, 2):
            return None
        if storage.root(target) is not target or storage.is_local(target, loop):
            return None
        for use in self.uses.of[storage.alias_set(target)]:
            is_sum = isinstance(use, Call) and use.fn is helpers.add_at and use.args[0] is target
            only_adds = is_sum and storage.root(use.args[2]) is not target
            if storage.contains(loop, use) and not only_adds:
                return None
        column, row = made_by(product.args[0], operator.getitem), product.args[1]
        if not column or not _adds_axis(column.args[1], 1):
            return None
        inner = made_by(row, operator.getitem)
        factors = [column.args[0], inner.args[0] if inner and _adds_axis(inner.args[1], 0) else row]
        is_kept = all(is_float_array(f, 1) and not storage.is_overwritten(f, op) for f in factors)
        is_whole = product.results[0].number.shape == target.number.shape  # nothing is broadcast
        return factors if is_kept and is_whole else None

    def run(self, block: Block) -> None:
        builder, ops, block.ops = self.builder, block.ops, []
        self.blank = {}
        with builder.inside(block):
            for op in ops:
                builder.position, builder.backward = op.position, op.backward
                self.first_write(op)
                self.subtraction(op)
                if isinstance(op, Call) and op.fn == np.add.at:
                    _scatter_by_vectors(op)
                new = self.total(op) if isinstance(op, Call) and not op.pinned else None
                if new is not None:
                    self.mapping[old := op.results[0]] = new
                    new.name, new.hint = old.name, old.hint
                else:
                    builder.position = None
                    after = self.outer_products(op) if isinstance(op, Loop) else []
                    block.ops += [op, *after]


def _scatter_by_vectors(op: Call) -> None:
    array, index, values = op.args
    *before, places = indexing.parts_of(index)
    type_ = getattr(places, "type", None)
    is_long = isinstance(type_, Number) and type_.rank == 1 and example_size(type_.shape) >= _MANY
    if (
        is_long
        and places.number.dtype.kind == "i"
        and is_float_array(array)
        and array.number.rank > 1
    ):
        if all(isinstance(part, slice) for part in before) and indexing.is_whole(tuple(before)):
            op.fn, op.args = helpers.scatter_add, (array, Const(len(before)), places, values)


def _adds_axis(index: Tree, axis: int) -> bool:
    """Whether the index only gives a vector a new axis, at this place."""
    parts = indexing.parts_of(index)
    if len(parts) == 3 and is_const(parts[0], ...):
        parts = parts[1:]
    return len(parts) == 2 and is_const(parts[axis], None) and indexing.is_whole(parts[1 - axis])


def cheapen(block: Block) -> None:
    cheapener = _Cheapener(block)
    for inner in blocks_under(block):
        cheapener.run(inner)
    substitute(block, cheapener.mapping)
