"""Replace the loops whose passes are independent by operations on arrays, before a transform.

On NumPy a pass of a loop costs as much as a few hundred entries of an array, and its tape costs
more. In a kernel only functions such as `log` gain, which have vector code for arrays. The result
is optimistic: if it raises, code that has the loop makes the call again.
"""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from s2s.analysis.independence import count_of, example_count, independence_of
from s2s.analysis.storage import Storage, is_list, items_of
from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import (
    Block,
    Call,
    Const,
    Loop,
    Op,
    Value,
    blocks_under,
    calls,
    clone,
    definitions,
    is_const,
    made_by,
    substitute,
    users_in,
    walk,
)
from s2s.ir.types import Number, Symbol, example_size, integer, is_integer
from s2s.rules import primitive_of
from s2s.runtime import lanes
from s2s.settings import settings
from s2s.transforms.lane_indices import Counters, counting
from s2s.transforms.lanes import Lanes, Nest

_FEWEST_PASSES = 32
"""For a loop over numbers. One over short arrays gains from a quarter as many."""
_WIDEST, _MOST_ENTRIES = 256, 1 << 24
"""The entries of one value in a pass, and those of all values in all passes."""
_DEAR = [
    getattr(module, name)
    for module in (np, math)
    for name in "exp expm1 tanh log log1p sin cos".split()
]


class Vectoriser:
    def __init__(self, block: Block, may_fix_sizes: bool, is_native: bool = False) -> None:
        self.block, self.may_fix_sizes, self.is_native = block, may_fix_sizes, is_native
        self.has_changed = False
        self.conditions: list[str] = []
        """For the guard: the calls in which a loop has grown, and the choice is made again."""

    def run(self) -> None:
        storage = Storage(self.block)
        for holder, loop in list(_loops(self.block)):
            if loop in storage.order and not loop.backward and self._replace(holder, loop, storage):
                self.has_changed, storage = True, Storage(self.block)

    def _replace(self, holder: Block, loop: Loop, storage: Storage) -> bool:
        if self.is_native and not _has_vector_code(loop):
            return False
        if independence_of(loop, storage) is None:
            return False
        values = [v for op in calls(loop.body) for v in op.results if isinstance(v.type, Number)]
        sizes = [example_size(value.number.shape) for value in values] or [1]
        passes, most = _passes(loop, storage), _MOST_ENTRIES >> sum(sizes).bit_length()
        fewest = _FEWEST_PASSES // (4 if max(sizes) > 1 else 1)
        if max(sizes) > _WIDEST or passes > most:
            return False
        if passes < fewest and not settings.all_lanes:
            if (formula := getattr(count_of(loop), "formula", "")) and self.may_fix_sizes:
                self.conditions.append(f"{formula} >= {4 * _FEWEST_PASSES}")
            return False
        for is_grid in (True, False) if _rows(loop) else (False,):
            with contextlib.suppress(NotStatic):
                self._substitute(holder, loop, most, storage, is_grid)
                return True
        return False

    def _substitute(
        self, holder: Block, original: Loop, most: int, storage: Storage, is_grid: bool
    ) -> None:
        """In a grid each inner loop gets an axis of its own, which spares the gathers."""
        copy = clone(Block(ops=[original]), {})
        (loop,) = copy.ops
        assert isinstance(loop, Loop)
        builder = Builder(Block(), primitive_of)
        if is_grid:
            builder.block.ops += _take_out_offsets(loop)
            builder.do(lanes.require, builder.call(operator.le, _cells(builder, loop), most))
            for row in _rows(loop):
                inner = Vectoriser(copy, False)
                inner._substitute(loop.body, row, most, Storage(copy), bool(_rows(row)))
        nest = Nest(Storage(copy), most)
        if (independence := independence_of(loop, nest.storage)) is None:
            raise NotStatic("the passes depend on each other")
        reads_list = any(op.fn is operator.getitem and is_list(op.args[0]) for op in calls(copy))
        if reads_list and storage.loops[original]:
            raise NotStatic("a list would become an array in each pass of the outer loop")
        (start, stop, step), param = loop.bounds, loop.body.params[0]
        builder.position, length = loop.position, count_of(loop)
        every = builder.call(range, *loop.bounds)
        (count,) = builder.typed(len, (every,), {}, integer(length)).results
        if not (is_guarded := isinstance(length, int) or bool(length.formula)):
            builder.do(lanes.require, builder.call(operator.le, count, most))
        counter = counting(builder, length, *loop.bounds)
        counter.name, count.name = param.name, "passes"
        if isinstance(start, Const) and is_const(step, 1):
            nest.counters = Counters({counter: int(start.value)}, int(start.value), stop)
        terms = Lanes(nest, loop.body, {param: counter}, count).terms_of(loop, independence)
        builder.block.ops += loop.body.ops
        found = {
            old: _total(builder, slot.initial, term, old)
            for old, slot, term in zip(original.results, loop.slots(), terms, strict=True)
        }
        for list_, items in nest.appended:
            is_changed = storage.is_written(items_of(list_))
            if self._is_only_an_array(list_, original, holder) and not is_changed:
                found[list_] = items
            else:
                _append_each(builder, list_, items)
        place = holder.ops.index(original)
        holder.ops[place : place + 1] = builder.block.ops
        substitute(self.block, found)
        if is_guarded and isinstance(length, Symbol):
            self.conditions.append(f"not 0 <= {length.formula} <= {most}")

    def _is_only_an_array(self, list_: Value, loop: Loop, holder: Block) -> bool:
        """Whether the loop alone fills a list, and what follows it only makes an array of that."""
        maker, place = made_by(list_, markers.NEW_LIST), holder.ops.index(loop)
        allowed: list[Op] = [op for op in calls(loop.body) if op.fn is list.append]
        for op in calls(Block(ops=holder.ops[place + 1 :])):
            allowed += [op] if op.fn in (np.array, len) and op.args[0] is list_ else []
        is_new = maker is not None and maker in holder.ops and not maker.args
        return is_new and all(use in allowed for use in users_in(self.block)[list_])


def _loops(block: Block) -> Iterator[tuple[Block, Loop]]:
    """From the outside in, each with the block that holds it."""
    for op in block.ops:
        if isinstance(op, Loop):
            yield block, op
        for inner in op.blocks:
            yield from _loops(inner)


def _has_vector_code(loop: Loop) -> bool:
    """Whether it is a plain formula of numbers, with a function that is quicker on arrays."""
    ops = [op for op in loop.body.ops if isinstance(op, Call) and op.fn is not list.append]
    is_plain = all(getattr(y.type, "is_scalar", False) for op in ops for y in op.results)
    return is_plain and len(ops) == len(loop.body.ops) and any(op.fn in _DEAR for op in ops)


def _rows(loop: Loop) -> list[Loop]:
    return [op for op in loop.body.ops if isinstance(op, Loop)]


def _take_out_offsets(loop: Loop) -> list[Op]:
    """Remove each invariant such as `n - 1`. Then no inner bound may depend on the loop."""
    inside, moved = set(definitions(loop.body)), list[Op]()
    for op in list(calls(loop.body)):
        if op.fn in (operator.add, operator.sub) and is_integer(op.results[0].type):
            if inside.isdisjoint(op.operands()):
                moved.append(op)
                inside.difference_update(op.results)
    for row in (op for op in walk(loop.body) if op.blocks):
        if not isinstance(row, Loop) or not inside.isdisjoint(row.bounds):
            raise NotStatic("the passes of the inner loops do not form a grid")
    for block in blocks_under(loop.body):
        block.ops = [op for op in block.ops if op not in moved]
    return moved


def _cells(builder: Builder, loop: Loop) -> Value:
    """How many passes the innermost loops of a grid make."""
    if not loop.bounds:
        raise NotStatic("a loop is not counted")
    passes = builder.call(len, builder.call(range, *loop.bounds))
    if not (rows := [_cells(builder, row) for row in _rows(loop)]):
        return passes
    return builder.call(operator.mul, passes, reduce(partial(builder.call, operator.add), rows))


def _passes(loop: Loop, storage: Storage) -> int:
    """How many lanes the loop had in the call that is being compiled, inner loops included."""
    inner = [op for op in walk(loop.body) if isinstance(op, Loop) and storage.loops[op][-1] is loop]
    flat = [_passes(op, storage) for op in inner if independence_of(op, storage) is not None]
    return example_count(loop, storage.loops[loop]) * max([1, *flat])


def _total(builder: Builder, initial: Value, terms: Value, result: Value) -> Value:
    total = builder.call(operator.add, initial, builder.call(np.sum, terms, axis=0))
    if total.number.dtype != result.number.dtype:
        raise NotStatic("the sum has another type than its terms")
    total = _in_form_of(builder, total, result.number)
    total.name, total.varied = result.name, result.varied
    return total


def _in_form_of(builder: Builder, value: Value, type_: Number) -> Value:
    """A Python number for one of NumPy's, where the loop would have given that."""
    is_pythons = all(kind.form == "python" for kind in type_.kinds)
    return builder.call(type(type_.dtype.type(0).item()), value) if is_pythons else value


def _append_each(builder: Builder, list_: Value, items: Value) -> None:
    item = getattr(list_.type, "item", None)
    if not isinstance(item, Number) or len(item.kinds) > 1 or not item.is_scalar:
        raise NotStatic("an item would lose its class, or its aliases")
    with builder.inside(Block([k := Value(integer(), "k")])) as body:
        value = builder.call(operator.getitem, items, k)
        builder.do(list.append, list_, _in_form_of(builder, value, item))
    builder.add(Loop(args=((Const(0), builder.call(len, items), Const(1)), []), blocks=[body]))
