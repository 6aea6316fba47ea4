"""Apply a block to many points, for `vmap`: all at once where that is sure to be the same.

Points part ways at a branch, a mask or a length that depends on them, and effects happen once for
each. Such a block becomes the body of a loop instead.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable

import numpy as np

from s2s.analysis.dependence import deciders, dependent_roots
from s2s.analysis.effects import can_run_again
from s2s.analysis.storage import is_list
from s2s.errors import NotStatic
from s2s.ir import indexing, markers
from s2s.ir.builder import Builder, broadcast_shape
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Value, calls, leaves
from s2s.ir.types import ListOf, Number, can_vary, example_size, renew
from s2s.transforms import algebra
from s2s.transforms.batch import Batch

_PARTING = "points may part ways"
_FEW_ENTRIES = 16


def takes_arrays(op: Call) -> bool:
    """Whether an elementwise function does for an array what it does for each of its entries."""
    module = str(getattr(op.fn, "__module__", ""))
    if module == "_operator":
        return op.fn not in (operator.not_, operator.index)
    is_helper = module.startswith("s2s.runtime.") and not op.rule.checks
    return is_helper or isinstance(op.fn, np.ufunc) or op.fn in (abs, np.where, np.real, np.imag)


class Points(Batch):
    def _differing(self, seeds: Iterable[Value]) -> set[Value]:
        return dependent_roots(self.storage, seeds)

    def _structured(self, op: Op) -> None:
        if any(map(self.is_batched, deciders(op))):
            raise NotStatic(_PARTING)
        super()._structured(op)

    def _call(self, op: Call) -> None:
        given = [value for value in op.operands() if value in self.new]
        if not given or op.rule.measures or op.fn is markers.NEW_LIST:
            return super()._call(op)
        if op.pinned or op.rule.form == "unknown":
            raise NotStatic(_PARTING)
        ops = self.builder.block.ops
        mark = len(ops)
        if op.rule.form == "elementwise" or op.rule.shape is broadcast_shape:
            self._pointwise(op)
        elif op.rule.form == "structural":
            self._indexed(op)
        elif op.rule.form == "constant":
            if not op.results or any(getattr(y.type, "rank", None) != 0 for y in op.results):
                raise NotStatic(_PARTING)
            self._set(op, self._in_turn(op))
        elif op.fn is np.unique or not set(given) <= set(leaves(op.args[: op.rule.operands])):
            raise NotStatic(_PARTING)
        elif op.test is not None or (
            op.rule.operands > 1 and not all(can_vary(v.type) for v in given)
        ):
            self._set(op, self._in_turn(op))
        else:
            super()._call(op)
        for made in calls(Block(ops=ops[mark:])) if op.test is not None else ():
            if made.fn is op.fn:
                made.test, made.is_watched = op.test, op.is_watched
        return None

    def _pointwise(self, op: Call) -> None:
        (result,) = op.results
        if all(kind.form == "python" for kind in result.number.kinds):  # they raise, or grow
            raise NotStatic(_PARTING)
        if not takes_arrays(op) or op.kwargs or not all(isinstance(a, Value) for a in op.args):
            return self._set(op, self._in_turn(op))
        rank = result.number.rank or 0
        operands = [self.aligned(v, rank) if v in self.new else v for v in op.args]
        return self._set(op, [self.builder.call(op.fn, *operands)])

    def _indexed(self, op: Call) -> None:
        target = op.args[0]
        has_index = len(op.args) > 1 and op.fn is not list.append
        parts = indexing.parts_of(op.args[1]) if has_index else ()
        moving = [part for part in parts if any(v in self.new for v in leaves(part))]
        if not moving:
            return self._structural(op)
        if is_list(target) or not all(
            isinstance(part, Value) and not is_list(part) and part.number.dtype.kind in "iu"
            for part in moving
        ):
            raise NotStatic(_PARTING)
        is_lookup = op.fn is operator.getitem and len(parts) == 1 and target not in self.new
        if is_lookup and not self.storage.is_written(target):
            return self._set(op, [self.builder.call(op.fn, target, self.new[moving[0]])])
        return self._set(op, self._in_turn(op))


def is_slight(block: Block) -> bool:
    """Whether a point has so few numbers that a kernel can vectorise only across the points."""
    if any(op.blocks for op in block.ops):
        return False
    types = [value.type for op in block.ops for value in op.results]
    return all(example_size(t.shape) <= _FEW_ENTRIES for t in types if isinstance(t, Number))


def all_at_once(
    builder: Builder, block: Block, stacks: dict[Value, Value], count: Value
) -> list[Value]:
    """Append `block` for all points, or raise `NotStatic`. `stacks` hold the rows that it uses."""
    batch = Points(block, stacks, count)
    if not can_run_again(block, batch.storage):
        raise NotStatic(_PARTING)
    found = batch.run(list(block.yields))
    builder.block.ops += block.ops
    return [algebra.own(builder, stack) for stack in found]


def one_by_one(builder: Builder, body: Block, results: list[Value], count: Value) -> list[Value]:
    """Append a loop over the points, and stack its results."""
    lists = [builder.typed(markers.NEW_LIST, (), {}, ListOf(renew(y.type))) for y in results]
    with builder.inside(body):
        for made, y in zip(lists, results, strict=True):
            made.results[0].name = f"{y.label or 'result'}_of_each"
            builder.do(list.append, made.results[0], y)
    builder.add(Loop(args=((Const(0), count, Const(1)), []), blocks=[body]))
    return [builder.call(np.array, made.results[0]) for made in lists]
