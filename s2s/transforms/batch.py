"""Carry many tangents through one sweep, along a new first axis: vector forward mode.

Like JAX's `vmap`, it rewrites a block in place: `np.sum(d_x, axis=0)` gets `axis=1`. A value is
*batched* if it depends on a seed. The primal values are not, so they are computed once. A call
with no rule here is applied to each direction in turn. That makes a copy, so a view that is
written cannot be batched that way, and raises `NotStatic`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from s2s.analysis.activity import Activity
from s2s.analysis.storage import Aliasing, Storage, aliasing, is_list
from s2s.errors import NotStatic
from s2s.ir import indexing, markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Tree, Value, leaves, map_tree
from s2s.ir.routines import routine_of
from s2s.ir.types import Kind, ListOf, Number, Type, can_vary, integer
from s2s.rules import primitive_of
from s2s.rules.shapes import constant_of
from s2s.runtime import helpers
from s2s.transforms import algebra

EVERY = slice(Const(None), Const(None), Const(None))
_ALONG_AXES = (np.sum, np.mean, np.cumsum)


def _rank(value: Value) -> int:
    rank = value.number.rank
    if rank is None:
        raise NotStatic("the rank of a tangent is not known")
    return rank


class Batch:
    def __init__(self, block: Block, seeds: dict[Value, Value], count: Value) -> None:
        """`seeds` maps a tangent that `block` uses to `count` of them."""
        self.block, self.count, self.new = block, count, dict(seeds)
        self.storage = Storage(block)
        self.varied = self._differing(seeds)
        self.builder = Builder(Block(), primitive_of)

    def _differing(self, seeds: Iterable[Value]) -> set[Value]:
        return Activity(self.storage, seeds, []).varied

    def run(self, wanted: list[Value]) -> list[Value]:
        self._block(self.block)
        with self.builder.inside(self.block):
            return list(map(self.of, wanted))

    def is_batched(self, value: Tree) -> bool:
        return any(self.storage.root(leaf) in self.varied for leaf in leaves(value))

    def _type(self, type_: Type) -> Type:
        if isinstance(type_, ListOf):
            return ListOf(self._type(type_.item))
        assert isinstance(type_, Number) and self.count.number.length is not None
        rank = 1 + _rank(Value(type_))
        shape = (self.count.number.length, *(type_.shape or ()))
        return Number(frozenset([Kind("array", type_.dtype, rank)]), shape)

    def _twin(self, value: Value) -> Value:
        self.new[value] = value.twin(self._type(value.type))
        return self.new[value]

    def _shape(self, value: Value) -> tuple[Value, ...]:
        """The shape that one direction of `value` has."""
        call, skip = self.builder.call, 1 if value in self.new else 0
        shape = call(np.shape, self.new.get(value, value)) if _rank(value) else None
        return tuple(call(operator.getitem, shape, k + skip) for k in range(_rank(value)))

    def of(self, value: Value) -> Value:
        """`value` for each direction, whether or not it differs between them."""
        if value in self.new:
            return self.new[value]
        if is_list(value):
            raise NotStatic("a long list of tangents is the same in each direction")
        return self.builder.call(helpers.spread, value, (self.count, *self._shape(value)))

    def _as(self, batch: Value, like: Value) -> Value:
        """A batch of Python's numbers has a dtype of its own, which they had not."""
        if is_list(like) or batch.number.dtype == like.number.dtype:
            return batch
        return self.builder.call(np.asarray, batch, like.number.dtype)

    def aligned(self, value: Value, rank: int) -> Value:
        """An operand that broadcasts against a batch of values of that rank."""
        missing = rank - _rank(value)
        if value not in self.new or missing <= 0:
            return self.new.get(value, value)
        return self.builder.call(operator.getitem, self.new[value], (EVERY, *[None] * missing))

    def _block(self, block: Block) -> None:
        ops, block.ops = block.ops, []
        with self.builder.inside(block):
            for op in ops:
                self.builder.position, self.builder.backward = op.position, op.backward
                self._call(op) if isinstance(op, Call) else self._structured(op)

    def _structured(self, op: Op) -> None:
        places = [k for k, result in enumerate(op.results) if self.is_batched(result)]
        if isinstance(op, Loop):
            for k in places:
                op.initial[k] = self._as(self.of(op.initial[k]), op.carried[k])
                op.body.params[k + 1] = self._twin(op.carried[k])
        for block in op.blocks:
            self._block(block)
            with self.builder.inside(block):
                for k in places:
                    block.yields[k] = self._as(self.of(block.yields[k]), op.results[k])
        for k in places:
            op.results[k] = self._twin(op.results[k])
            op.results[k].op = op
        self.builder.block.ops.append(op)

    def _call(self, op: Call) -> None:
        is_given = any(value in self.new for value in op.operands())
        if op.fn is markers.NEW_LIST and self.is_batched(op.results[0]):
            type_ = self._type(op.results[0].type)
            self._set(op, self.builder.typed(op.fn, map_tree(self.of, op.args), {}, type_).results)
        elif not is_given:
            self.builder.block.ops.append(op)
            for result in filter(self.is_batched, op.results):  # it is written later
                self.new[result] = algebra.named(self._lifted(result), result)
        elif routine_of(op):
            raise NotStatic("a recursion carries one tangent at a time")
        elif op.rule.form == "structural":
            self._structural(op)
        elif op.rule.form == "constant":
            self._measure(op)
        else:
            found = self._at_once(op)
            self._set(op, self._in_turn(op) if found is None else [found])

    def _lifted(self, value: Value) -> Value:
        if value.op is not None and getattr(value.op, "fn", None) is np.zeros:
            shape = (self.count, *self._shape(value))
            return self.builder.call(np.zeros, shape, *value.op.args[1:])
        return algebra.own(self.builder, self.of(value))

    def _set(self, op: Call, results: list[Value]) -> None:
        for old, new in zip(op.results, results, strict=True):
            if aliasing(op) is Aliasing.FRESH and not is_list(old) and isinstance(new.op, Call):
                is_exposed = any(map(self.storage.is_written, [old, *op.operands()]))
                if is_exposed and aliasing(new.op) is not Aliasing.FRESH:
                    new = algebra.own(self.builder, new)
            if new.op is not None:
                new.name, new.hint = new.name or old.name, new.hint or old.hint
                algebra.with_shape_of(self.builder, new, Value(self._type(old.type)))
            self.new[old] = new

    def _measure(self, op: Call) -> None:
        """It asks about one direction's shape, which any direction shows."""
        if not op.rule.measures:
            raise NotStatic("the value of a tangent decides something")

        def one(value: Value) -> Value:
            if value not in self.new or is_list(value):
                return self.new.get(value, value)
            return self.builder.call(operator.getitem, self.new[value], 0)

        op.args = map_tree(one, op.args)
        self.builder.block.ops.append(op)

    def _structural(self, op: Call) -> None:
        builder, fn, target = self.builder, op.fn, self.new[op.args[0]]
        if fn is markers.OWN:
            self._set(op, [algebra.own(builder, target)])
        elif is_list(target):
            rest = op.args[1:] if op.results else (*op.args[1:-1], self.of(op.args[-1]))
            self._set(op, builder.emit(fn, (target, *rest), {}).results)
        elif not _keeps_first_axis(op.args[1]):
            self._set(op, self._in_turn(op))
        elif fn is operator.getitem:
            self._set(op, [builder.call(fn, target, (EVERY, *indexing.parts_of(op.args[1])))])
        else:
            rank = indexing.indexed_type(op.args[0], op.args[1]).rank
            if rank is None or _rank(op.args[2]) > rank:
                self._in_turn(op)
            else:
                index = (EVERY, *indexing.parts_of(op.args[1]))
                builder.do(fn, target, index, self.aligned(op.args[2], rank))

    def _in_turn(self, op: Call) -> list[Value]:
        builder, k = self.builder, Value(integer(), "direction")
        if aliasing(op) is Aliasing.VIEW and self.storage.is_written(op.results[0]):
            raise NotStatic("a view of a tangent cannot hold many directions")

        def apply(at: Value) -> list[Value]:
            def one(value: Value) -> Value:
                if value in self.new and is_list(value):
                    raise NotStatic("a long list of tangents is used whole")
                is_many = value in self.new
                return builder.call(operator.getitem, self.new[value], at) if is_many else value

            return builder.emit(op.fn, map_tree(one, op.args), op.kwargs, op.rule).results

        results = [
            builder.call(np.zeros, (self.count, *self._shape(first)), first.number.dtype)
            for first in (apply(Const(0)) if op.results else ())
        ]
        with builder.inside(Block([k])) as body:
            for result, found in zip(results, apply(k), strict=True):
                builder.do(operator.setitem, result, k, found)
        builder.add(Loop(args=((Const(0), self.count, Const(1)), []), blocks=[body]))
        return results

    def _at_once(self, op: Call) -> Value | None:
        if len(op.results) != 1 or op.unpacks:
            return None
        rank, (first, *rest) = _rank(op.results[0]), op.args
        if op.rule.form == "elementwise" or op.fn is np.conj:
            if isinstance(op.fn, type) or op.fn is np.ndarray.item:  # a cast of a scalar
                return self.builder.call(np.asarray, self.of(first), op.results[0].number.dtype)
            count = op.rule.operands
            operands = [self.aligned(value, rank) for value in op.args[:count]]
            return self.builder.call(op.fn, *operands, *op.args[count:], **op.kwargs)
        rules: dict[Any, Callable[..., Value | None]] = {
            **dict.fromkeys((operator.matmul, np.matmul, np.dot), self._product),
            **dict.fromkeys((helpers.spread, np.broadcast_to), self._spread),
            **dict.fromkeys((np.reshape, np.ravel), self._reshape),
            **dict.fromkeys(_ALONG_AXES, self._along_axes),
            **dict.fromkeys((np.outer, np.multiply.outer), self._outer),
            helpers.unbroadcast: self._unbroadcast,
            np.roll: self._roll,
            np.transpose: self._transpose,
            np.array: self._array,
            np.concatenate: self._concatenate,
        }
        return rules[op.fn](op, first, *rest, **op.kwargs) if op.fn in rules else None

    def _product(self, op: Call, a: Value, b: Value) -> Value | None:
        call, ranks = self.builder.call, (_rank(a), _rank(b))
        if max(ranks) > 2 or not min(ranks):
            return None
        if a in self.new and b in self.new and ranks == (1, 1) and can_vary(op.results[0].type):
            return call(np.sum, call(operator.mul, self.new[a], self.new[b]), axis=1)
        if a in self.new and b in self.new:
            left = self.aligned(a, 2)
            right = (
                self.new[b] if ranks[1] == 2 else call(operator.getitem, self.new[b], (..., None))
            )
            index = tuple(EVERY if rank == 2 else 0 for rank in ranks)
            return call(operator.getitem, call(operator.matmul, left, right), (EVERY, *index))
        if a in self.new:
            return call(operator.matmul, self.new[a], b)
        if ranks[1] == 1:
            return call(operator.matmul, self.new[b], call(np.transpose, a))
        return call(operator.matmul, a, self.new[b])

    def _outer(self, op: Call, a: Value, b: Value) -> Value | None:
        if (_rank(a), _rank(b)) != (1, 1):
            return None
        column = self.builder.call(operator.getitem, self.new.get(a, a), (..., None))
        return self.builder.call(operator.mul, column, self.aligned(b, 2))

    def _unbroadcast(self, op: Call, g: Value, shape: Tree) -> Value | None:
        rank, call = _rank(op.results[0]), self.builder.call
        if _rank(g) < rank:
            return None
        dims = self._dims(shape, rank)
        summed = call(op.fn, self.new[g], (self.count, *[1] * (_rank(g) - rank), *dims))
        return call(np.reshape, summed, (self.count, *dims))

    def _roll(self, op: Call, a: Value, shift: Tree, axis: Tree = None) -> Value | None:
        axes, rank = constant_of(axis), _rank(a)
        if not rank or (axes is None and rank > 1):
            return None
        moved = tuple(1 + int(k) % rank for k in np.atleast_1d(axes or 0))
        return self.builder.call(op.fn, self.new[a], shift, moved if np.ndim(axes) else moved[0])

    def _dims(self, shape: Tree, rank: int) -> tuple[Value, ...]:
        if isinstance(shape, tuple | list):
            return tuple(shape)
        if isinstance(shape.type, Number):
            return (shape,)
        return tuple(self.builder.call(operator.getitem, shape, k) for k in range(rank))

    def _spread(self, op: Call, a: Value, shape: Tree) -> Value:
        rank = _rank(op.results[0])
        whole = (self.count, *self._dims(shape, rank))
        return self.builder.call(op.fn, self.aligned(a, rank), whole)

    def _reshape(self, op: Call, a: Value, *shape: Tree, **options: Tree) -> Value | None:
        if options or len(shape) != (1 if op.fn is np.reshape else 0):
            return None
        dims = self._dims(shape[0], _rank(op.results[0])) if shape else (Const(-1),)
        return self.builder.call(np.reshape, self.new[a], (self.count, *dims))

    def _along_axes(self, op: Call, a: Value, axis: Tree = None, **options: Tree) -> Value | None:
        axes, rank = constant_of(axis), _rank(a)
        if not rank or (axes is None and op.fn is np.cumsum and rank > 1):
            return None
        every = range(rank) if axes is None else np.atleast_1d(axes)
        moved = tuple(1 + int(k) % rank for k in every)
        axes = moved[0] if len(moved) == 1 else moved
        return self.builder.call(op.fn, self.new[a], axis=axes, **options)

    def _transpose(self, op: Call, a: Value, axes: Tree = None) -> Value:
        order = constant_of(axes) or range(_rank(a))[::-1]
        return self.builder.call(op.fn, self.new[a], (0, *(1 + k % _rank(a) for k in order)))

    def _array(self, op: Call, items: Tree, *dtype: Tree, **options: Tree) -> Value:
        sizes: list[int] = []
        inner = items
        while isinstance(inner, tuple | list):
            sizes, inner = [*sizes, len(inner)], inner[0]
        depth = len(sizes)
        stacked = self.builder.call(np.array, map_tree(self.of, items), *dtype, **options)
        if is_list(inner) and _rank(stacked) == depth + 2:  # an empty list has no second axis
            shape = (*sizes, self.builder.call(len, self.of(inner)), self.count)
            stacked = self.builder.call(np.reshape, stacked, shape)
        if is_list(inner):
            depth += 1
        order = (depth, *range(depth), *range(depth + 1, _rank(stacked)))
        axes = () if order == (1, 0) else (order,)
        return self.builder.call(np.transpose, stacked, *axes) if depth else stacked

    def _concatenate(self, op: Call, arrays: Tree, axis: Tree = 0) -> Value:
        moved = 1 + constant_of(axis) % _rank(op.results[0])
        return self.builder.call(np.concatenate, map_tree(self.of, arrays), moved)


def _keeps_first_axis(index: Tree) -> bool:
    """Whether `a[:, index]` is `[part[index] for part in a]`: advanced indices must be adjacent."""
    places = [
        k
        for k, part in enumerate(indexing.parts_of(index))
        if not isinstance(part, slice)
        and not (isinstance(part, Const) and part.value in (None, ...))
    ]
    return indexing.is_basic(index) or places[-1] - places[0] == len(places) - 1
