"""Run the body of a loop for all its passes at once. Each pass is a *lane* of a new first axis.

This is Blelloch's flattening. A branch runs on the lanes that take it, and an inner loop on a lane
for each of its passes, so nothing is computed that the loop would not compute:

    for i in range(n):                    i = np.arange(n)
        for j in range(i):          ->    outer, j = inner_counters(n, 0, i)
            total += x[i] * x[j]          total += np.sum(x[i[outer]] * x[j])

The trap: Python's numbers raise, and its ints grow, where NumPy's do not. `runtime.lanes` checks.
"""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from s2s.analysis.independence import ADDITIONS, Independence, independence_of
from s2s.analysis.storage import Storage, is_list
from s2s.analysis.whole_numbers import needs_every_digit
from s2s.errors import NotStatic
from s2s.ir import indexing, markers
from s2s.ir.nodes import (
    Block,
    Call,
    Const,
    If,
    Loop,
    Op,
    Tree,
    Value,
    calls,
    free_values,
    is_const,
    leaves,
    made_by,
    substitute,
)
from s2s.ir.types import FLOAT64, Number, Symbol, integer, is_integer, is_mutable
from s2s.runtime import helpers, lanes
from s2s.runtime.refusals import real_power
from s2s.transforms import algebra
from s2s.transforms.batch import EVERY, Batch
from s2s.transforms.lane_indices import Counters, positions, view_and_index
from s2s.transforms.points import Points, takes_arrays

_INT64 = np.dtype(np.int64)
_OF_MATH = "sin cos tan asin acos atan atan2 sinh cosh tanh exp expm1 log log2 log10 log1p sqrt"
_UFUNCS: dict[Any, Any] = {
    **{getattr(math, name): getattr(np, name) for name in f"{_OF_MATH} fabs hypot pow".split()},
    **{math.floor: np.floor, math.ceil: np.ceil, int: np.trunc, operator.not_: np.logical_not},
}
_CASTS = (float, bool, operator.index, np.float64, np.ndarray.item)
_ROUNDINGS = (np.floor, np.ceil, np.trunc)
_DIVISIONS = (operator.floordiv, operator.mod)
_NEVER_RAISING = (
    *(operator.add, operator.sub, operator.mul, operator.neg, abs, operator.not_, *_CASTS),
    *(operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne),
    *(operator.and_, operator.or_, operator.xor),
)


def _give_up() -> NoReturn:
    raise NotStatic("the passes of the loop cannot run at once")


def _fits_one_dtype(value: Value, use: Call) -> bool:
    """Whether a value whose dtype depends on the path acts as it would in the widest of them."""
    kinds = getattr(value.type, "kinds", ())
    dtypes = {_INT64 if k.form == "python" and k.dtype == bool else k.dtype for k in kinds}
    harmless = "ldD" if use.fn in (operator.add, operator.sub) else "ld"
    return len({k.dtype for k in kinds}) < 2 or all(dtype.char in harmless for dtype in dtypes)


@dataclass
class Nest:
    """What the lanes of a loop share with those of its branches and inner loops."""

    storage: Storage
    """That of the outermost loop."""
    most: int
    """How many lanes there may be."""
    counters: Counters = field(default_factory=Counters)
    appended: list[tuple[Value, Value]] = field(default_factory=list)
    """Each list from outside, with the array of its new items."""


class Lanes(Points):
    """`seeds` are the values of `block` that differ between the lanes, each with its array."""

    def __init__(self, nest: Nest, block: Block, seeds: dict[Value, Value], count: Value) -> None:
        super().__init__(block, seeds, count)
        self.nest = nest

    def terms_of(self, loop: Loop, independence: Independence) -> list[Value]:
        """Run the body of `loop`. Returns what each lane adds to each of the loop's sums."""
        body, call = loop.body, self.builder.call
        with self.builder.inside(start := Block()):
            if independence.needs_distinct_counters:
                self.builder.do(lanes.require, call(operator.ge, self.new[body.params[0]], 0))
            zeros = {s.param: self._zero(s.initial, s.result) for s in loop.slots()}
        substitute(body, zeros)
        terms = self.run(list(body.yields))
        body.ops[:0] = start.ops
        return terms

    def _zero(self, initial: Value, result: Value) -> Value:
        if result.number.is_scalar:
            zero = result.number.dtype.type(0)
            return Const(zero.item() if zero.dtype in (FLOAT64, _INT64) else zero)
        shape = self.builder.call(np.shape, initial)
        return self.builder.call(np.zeros, shape, result.number.dtype)

    # Operations

    def _call(self, op: Call) -> None:
        is_given = any(value in self.new for value in op.operands())
        if not all(_fits_one_dtype(value, op) for value in op.operands() if value in self.new):
            _give_up()
        if op.rule.writes and op.args[0] not in self.new and self._is_outside(op.args[0]):
            self._write(op)
        elif is_given and op.rule.measures:
            op.args = tuple(map(self._blank, op.args))
            self.builder.block.ops.append(op)
        elif is_given and op.fn in (*_UFUNCS, *_CASTS):
            self._pointwise(op)
        else:
            super()._call(op)

    def _is_outside(self, target: Value) -> bool:
        if self.storage.root(target) not in self.storage.externals:
            return False
        return target in self.nest.storage.externals or _give_up()

    def _blank(self, tree: Tree) -> Tree:
        """An array like that of one lane, even if there are no lanes."""
        if not any(value in self.new for value in leaves(tree)):
            return tree
        if not isinstance(tree, Value) or not is_mutable(tree.type) or is_list(tree):
            _give_up()
        return self.builder.call(np.zeros, self._shape(tree), tree.number.dtype)

    def _in_turn(self, op: Call) -> list[Value]:
        _give_up()

    def _pointwise(self, op: Call) -> None:
        builder, (result,) = self.builder, op.results
        fn = _UFUNCS.get(op.fn, operator.pow if op.fn is real_power else op.fn)
        is_pythons = any(kind.form == "python" for kind in result.number.kinds)
        if op.pinned or op.kwargs or not all(isinstance(arg, Value) for arg in op.args):
            _give_up()
        rank = result.number.rank or 0
        operands = [self.aligned(v, rank) if v in self.new else v for v in op.args]
        if needs_every_digit(op.fn, [arg.type for arg in op.args]):
            builder.do(lanes.require_exact, *(v for v in operands if not is_const(v, 0)))
        has_out = len(operands) != getattr(fn, "nin", len(operands))
        if fn is operator.add and is_const(op.args[0], 0) and result.number.is_scalar:
            found = operands[1]  # the first term of a sum
        elif fn in _CASTS and result.number.is_scalar and len(operands) == 1:
            found = builder.call(operator.ne, *operands, 0) if fn is bool else operands[0]
        elif takes_arrays(Call(fn=fn, rule=op.rule)) and not has_out:
            if is_pythons:
                found = self._like_python(op, fn, operands)
            else:
                found = builder.call(fn, *operands)
            if found.number.dtype != result.number.dtype and fn not in _ROUNDINGS:
                _give_up()  # an array is not weak, as a Python number is
            assert isinstance(found.op, Call)
            found.op.test, found.op.is_watched = op.test, op.is_watched
        else:
            found = Batch._at_once(self, op) if op.fn in (np.copy, np.asarray) else None
        self._set(op, [self._as(found or _give_up(), result)])

    def _like_python(self, op: Call, fn: Any, operands: list[Value]) -> Value:
        builder, result = self.builder, op.results[0]
        is_whole = result.number.dtype.kind == "i"
        if result.number.dtype.kind != "b":
            operands = [self._as(v, result) if v.number.dtype == bool else v for v in operands]
        if is_whole and op.fn in _DIVISIONS:
            builder.do(lanes.require, builder.call(operator.ne, operands[1], 0))
        elif is_whole and (op.fn is operator.mul or op.fn in _UFUNCS):
            builder.do(lanes.require_small, *operands)
        elif is_whole and op.fn not in _NEVER_RAISING:
            _give_up()
        found = builder.call(fn, *operands)
        if not is_whole and op.fn not in _NEVER_RAISING:
            builder.do(lanes.require_finite, found)
        return found

    # Indices

    def _indexed(self, op: Call) -> None:
        target, has_index = op.args[0], len(op.args) > 1 and op.fn is not list.append
        if not has_index or not any(value in self.new for value in leaves(op.args[1])):
            self._structural(op)
        elif op.fn is operator.getitem:
            view, index = view_and_index(self, self.nest.counters, self._table(target), op.args[1])
            found = view if index is None else self.builder.call(op.fn, view, index)
            is_exposed = index is None and self.nest.storage.is_written(target)
            self._set(op, [algebra.own(self.builder, found) if is_exposed else found])
        else:
            self._write(op)

    def _table(self, target: Value) -> Value:
        if not is_list(target):
            return target
        kinds = getattr(getattr(target.type, "item", None), "kinds", ())
        items = {(kind.rank, kind.dtype) for kind in kinds}
        if target in self.new or items not in ({(0, _INT64)}, {(0, FLOAT64)}):
            _give_up()
        return self.builder.call(np.array, target)

    def _write(self, op: Call) -> None:
        builder, (target, *index, value) = self.builder, op.args
        if op.fn is list.append and isinstance(value.type, Number):
            self.nest.appended.append((target, self.of(value)))
            return
        if is_list(target) or op.fn not in (operator.setitem, *ADDITIONS):
            _give_up()
        if not isinstance(value, Value) or is_list(value):
            _give_up()
        rank = indexing.indexed_type(target, index[0]).rank
        if rank is None or value.number.rank is None or value.number.rank > rank:
            _give_up()
        if target.number.dtype.kind not in "fc" and value.number.dtype != target.number.dtype:
            _give_up()  # a number that does not fit raises, and an array wraps round
        if op.fn is helpers.add_at and indexing.may_repeat(index[0]):
            _give_up()
        if any(v in self.new for v in leaves(index)):
            view, picks = view_and_index(self, self.nest.counters, target, index[0])
            is_scattered = op.fn in ADDITIONS and picks is not None
            fn = np.add.at if is_scattered else helpers.add_at if op.fn in ADDITIONS else op.fn
            if picks is None and (part := made_by(view, operator.getitem)) in builder.block.ops:
                builder.block.ops.remove(part)  # an outer loop can follow a write, and not a view
                view, picks = part.args
            builder.do(fn, view, ... if picks is None else picks, self.aligned(value, rank))
        elif op.fn in ADDITIONS:
            builder.do(op.fn, target, *index, builder.call(np.sum, self.of(value), axis=0))
        else:
            _give_up()

    def _set(self, op: Call, results: list[Value]) -> None:
        super()._set(op, results)
        if op.fn in (operator.add, operator.sub) and is_integer(op.results[0].type):
            (counter, shift), starts = op.args, self.nest.counters.starts
            if isinstance(shift, Const) and self.new[counter] in starts:
                starts[results[0]] = op.fn(starts[self.new[counter]], int(shift.value))

    # Control flow

    def _structured(self, op: Op) -> None:
        if isinstance(op, If) and op.args[0] in self.new:
            return self._branch(op)
        if isinstance(op, Loop) and all(map(self.is_batched, op.results)):
            if (independence := independence_of(op, self.nest.storage)) is not None:
                return self._inner_loop(op, independence)
        return super()._structured(op)

    def _within(self, block: Block, chosen: Value, count: Value) -> Lanes:
        """The lanes for an inner block. `chosen` picks for each of them one of ours."""
        given = [value for value in free_values(block) if value in self.new]
        inner = Lanes(self.nest, block, dict.fromkeys([*given, *block.params[:1]], count), count)
        if any(is_list(value) or inner.storage.is_written(value) for value in given):
            _give_up()
        for value in given:
            inner.new[value] = picked = self.builder.call(operator.getitem, self.new[value], chosen)
            picked.type, picked.hint = inner._type(value.type), value.label
        return inner

    def _length_of(self, call: Any, array: Value) -> Value:
        count = self.builder.call(call, array)
        count.type = integer(array.number.shape[0] if call is len else Symbol())  # type: ignore[index]
        return count

    def _branch(self, op: If) -> None:
        call, flags = self.builder.call, self.new[op.args[0]]
        flags = flags if flags.number.dtype == bool else call(operator.ne, flags, 0)
        if not all(isinstance(y.type, Number) for y in op.results):
            _give_up()
        if any(map(self.nest.storage.is_written, op.results)):
            _give_up()
        arms = [(op.blocks[0], flags), (op.blocks[1], call(np.logical_not, flags))]
        for (arm, mask), (other, _) in (arms, arms[::-1]):
            if any(isinstance(each, Call) and each.fn is markers.RAISE for each in arm.ops):
                self._unless_taken(arm, mask)
                self._block(other)
                self.builder.block.ops += other.ops
                return self._yield(op, list(map(self.of, other.yields)))
        if not any(arm.ops for arm in op.blocks):
            pairs = zip(op.results, *(arm.yields for arm in op.blocks), strict=True)
            return self._yield(op, [self._chosen(flags, *pair) for pair in pairs])
        found = [
            call(np.zeros, (self.count, *self._shape_of(y)), y.number.dtype) for y in op.results
        ]
        for arm, mask in arms:
            if arm.ops or not all(is_const(value, 0) for value in arm.yields):
                inner = self._within(arm, mask, self._length_of(np.count_nonzero, mask))
                inner._block(arm)
                self.builder.block.ops += arm.ops
                for result, value in zip(found, arm.yields, strict=True):
                    self.builder.do(operator.setitem, result, mask, inner.new.get(value, value))
        return self._yield(op, found)

    def _unless_taken(self, arm: Block, mask: Value) -> None:
        """An arm that raises, as a check of the inputs or a cold path does."""
        raises = next(op for op in calls(arm) if op.fn is markers.RAISE)
        is_alone = len(arm.ops) == 1 and all(isinstance(v, Const) for v in raises.operands())
        is_taken = self.builder.call(np.any, mask)
        with self.builder.inside(Block()) as block:
            self.builder.do(markers.RAISE, *(raises.args if is_alone else [lanes.NeedsTheLoop]))
        self.builder.add(If(args=(is_taken,), blocks=[block, Block()]))

    def _chosen(self, flags: Value, result: Value, *options: Value) -> Value:
        if (rank := result.number.rank) is None:
            _give_up()
        if rank:
            flags = self.builder.call(operator.getitem, flags, (EVERY, *[None] * rank))
        return self.builder.call(np.where, flags, *(self.aligned(v, rank) for v in options))

    def _shape_of(self, result: Value) -> tuple[Value, ...]:
        """The shape that both arms of a branch give, if a value from before it shows that."""
        assert result.op is not None
        place = result.op.results.index(result)
        for arm in result.op.blocks if result.number.rank != 0 else ():
            value = arm.yields[place]
            if value in free_values(arm) and value.number.shape == result.number.shape:
                return self._shape(value)
        if (dims := result.number.shape) is None or not all(isinstance(n, int) for n in dims):
            _give_up()
        return tuple(map(Const, dims))

    def _yield(self, op: Op, found: list[Value]) -> None:
        for result, value in zip(op.results, found, strict=True):
            self.new[result] = value = self._as(value, result)
            value.name = value.name or result.name
            algebra.with_shape_of(self.builder, value, Value(self._type(result.type)))

    def _inner_loop(self, op: Loop, independence: Independence) -> None:
        builder, length = self.builder, Symbol()
        args = (self.count, *(self.new.get(v, v) for v in op.bounds), Const(self.nest.most))
        flat = builder.typed(lanes.inner_counters, args, {}, (positions(length),) * 2)
        owners, counter = flat.results
        owners.name, counter.name = "outer_pass", op.body.params[0].name
        if any(not slot.result.number.is_scalar for slot in op.slots()):
            _give_up()
        inner = self._within(op.body, owners, self._length_of(len, owners))
        inner.new[op.body.params[0]] = counter
        terms = inner.terms_of(op, independence)
        builder.block.ops += op.body.ops
        totals = []
        for slot, term in zip(op.slots(), terms, strict=True):
            totals.append(algebra.own(builder, self._as(self.of(slot.initial), slot.result)))
            builder.do(np.add.at, totals[-1], owners, term)
        self._yield(op, totals)
