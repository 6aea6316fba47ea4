"""Whole Jacobians, from one run of the function."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.analysis.activity import Activity
from s2s.analysis.dependence import dependent_roots
from s2s.analysis.effects import can_run_again
from s2s.analysis.exact_zeros import Zeros
from s2s.analysis.storage import Storage
from s2s.driver.engine import Body, Engine, Leaves, Pullback, Sweep
from s2s.driver.request import Request
from s2s.driver.tracing import Traced
from s2s.errors import NotStatic, UnsupportedError
from s2s.ir.nodes import Block, Call, Const, Loop, Value, calls, clone
from s2s.ir.routines import routine_of
from s2s.ir.types import derive, integer
from s2s.rules.shapes import size_of
from s2s.specialize import iteration, runtime_lists
from s2s.specialize.context import Context
from s2s.specialize.values import Lesson, Range
from s2s.transforms import algebra
from s2s.transforms.batch import Batch
from s2s.transforms.memory import Estimate
from s2s.transforms.tangent import Tangent

ROWS = Sweep(Zeros.ANY, is_repeated=True)
_COLUMNS_PER_ROW, _ROWS_PER_COLUMN = 2, 8
_USUAL_LIMIT = 1 << 26
"""Bytes of tangents, beyond which the columns are carried in blocks."""
_Size = tuple[int, str]
"""A number of entries in the call being compiled, and how a guard finds it."""


def new_block(y: Any, x: Any) -> Any:
    return np.empty((np.size(y), *np.shape(x)), np.result_type(y, x))


def unit(y: Any, k: int, value: Any) -> Any:
    seed = np.zeros(np.size(y), np.result_type(y))
    seed[k] = value
    return seed.reshape(np.shape(y))[()]


def row_from_parts(real: Any, imaginary: Any) -> Any:
    return np.conj(real) + 1j * np.conj(imaginary)


def shaped(block: Any, y: Any, x: Any) -> Any:
    return block.reshape((*np.shape(y), *np.shape(x)))[()]


def _by_rows(
    engine: Engine, inputs: Leaves, outputs: Leaves, pullback: Pullback, repeat: Any
) -> list[Leaves]:
    if any(engine.kind(x) == "c" for x in inputs) and any(engine.kind(y) == "c" for y in outputs):
        engine.misuse(
            TypeError(
                "the Jacobian of a complex result needs real arguments. "
                "Pass their real and imaginary parts."
            )
        )
    found = []
    for place, y in enumerate(outputs):
        blocks = [engine.call(new_block, y, x) for x in inputs]

        def rows(k: Any, value: complex, place: int = place, y: Any = y) -> Leaves:
            seed = engine.call(unit, y, k, engine.lift(value))
            return pullback([seed if other == place else None for other in range(len(outputs))])

        def fill(k: Any, blocks: Leaves = blocks, y: Any = y, rows: Any = rows) -> None:
            parts = rows(k, 1.0)
            if engine.kind(y) == "c":
                parts = [
                    engine.call(row_from_parts, a, b)
                    for a, b in zip(parts, rows(k, 1j), strict=True)
                ]
            for block, row in zip(blocks, parts, strict=True):
                engine.call(operator.setitem, block, k, row)

        repeat(engine.call(np.size, y), fill)
        found.append(
            [engine.call(shaped, block, y, x) for block, x in zip(blocks, inputs, strict=True)]
        )
    return found


def run_jacobians(
    engine: Engine,
    inputs: Leaves,
    outputs: Leaves,
    pullback: Pullback,
    transposed: Callable[[], Pullback | None],
) -> list[Leaves]:
    """For dynamic calls. The function may have effects, so it cannot run once for each column.

    But its reverse sweep is linear, and a sweep through that sweep gives a column.
    """
    height, width = (sum(map(np.size, leaves)) for leaves in (outputs, inputs))
    is_real = not any(map(np.iscomplexobj, [*inputs, *outputs]))
    with contextlib.suppress(UnsupportedError):
        if is_real and 0 < _ROWS_PER_COLUMN * width < height and (push := transposed()):
            found = _by_rows(engine, outputs, inputs, push, _repeat)
            if all(np.isfinite(block).all() for blocks in found for block in blocks):
                return [
                    [
                        _turned(blocks[k], np.ndim(x))
                        for x, blocks in zip(inputs, found, strict=True)
                    ]
                    for k in range(len(outputs))
                ]
    return _by_rows(engine, inputs, outputs, pullback, _repeat)


def _turned(block: Any, rank: int) -> Any:
    """With its first axes last."""
    return np.moveaxis(np.asarray(block), range(rank), range(-rank, 0)).copy()[()]


def _repeat(count: int, fill: Any) -> None:
    for k in range(count):
        fill(k)


def run_columns(
    engine: Engine, body: Body, inputs: Leaves, seeds: Leaves, names: str
) -> tuple[Leaves, Any]:
    outputs, result, pullback = engine.reverse(body, inputs, ROWS, names)

    def projected(cotangents: Leaves) -> Leaves:
        pairs = zip(seeds, pullback(cotangents), strict=True)
        return [sum(np.tensordot(stack, row, np.ndim(row)) for stack, row in pairs)]

    blocks = _by_rows(engine, [np.zeros(len(seeds[0]))], outputs, projected, _repeat)
    return [np.moveaxis(block, -1, 0) for (block,) in blocks], result


def unit_columns(count: int, start: int, x: Any) -> Any:
    """A tangent of `x` for each of `count` directions, of which its own begin at `start`."""
    units = np.eye(count, np.size(x), -start, np.result_type(x))
    return np.reshape(units, (count, *np.shape(x)))


def from_columns(columns: Any, start: int, x: Any) -> Any:
    block = np.moveaxis(columns[start : start + np.size(x)], 0, -1)
    if np.ndim(x) == 1:
        return block.astype(np.result_type(block, x))
    return np.reshape(block.astype(np.result_type(block, x)), (*block.shape[:-1], *np.shape(x)))[()]


def _tangents(cx: Context, block: Block, outputs: Leaves, given: dict[Value, Value]) -> Leaves:
    """Make a block compute the tangents of `outputs`."""
    storage = Storage(block)
    transform = Tangent(storage, Activity(storage, given, outputs), given, cx.options.has_met_nan)
    transform.run()
    with cx.builder.inside(block):
        return [transform.of(y) or algebra.zeros(cx.builder, y) for y in outputs]


def _carried(
    cx: Context, block: Block, outputs: Leaves, stacks: dict[Value, Value], count: Value
) -> Leaves:
    """The same for a stack of tangents of each input."""
    given = {x: algebra.stand_in(x) for x in stacks}
    seeds = {given[x]: algebra.named(algebra.own(cx.builder, stacks[x]), x) for x in stacks}
    tangents = _tangents(cx, block, outputs, given)
    return Batch(block, seeds, count).run(tangents)


def _in_one_sweep(traced: Traced, stacks: Leaves, count: Value) -> Leaves:
    given = dict(zip(traced.inputs, stacks, strict=True))
    columns = _carried(traced.cx, traced.block, traced.outputs, given, count)
    traced.splice()
    return columns


def _in_a_loop(
    engine: Engine,
    traced: Traced,
    count: Value,
    width: int | None,
    carry: Callable[[Block, Value], Leaves],
) -> Leaves:
    """The function runs once for its value, and then a copy of it in a loop.

    `carry` makes the copy find a stack of `width` columns, or with None a single one.
    """
    builder, copy = traced.cx.builder, clone(traced.block, {})
    copy.yields = copy.yields[: len(traced.outputs)]
    for op in calls(copy):
        op.is_watched, op.test = False, None
    traced.splice()
    builder.position = None
    columns = [engine.call(new_columns, count, y) for y in traced.outputs]
    with builder.inside(Block([first := Value(integer(), "first" if width else "column")])) as body:
        found = carry(copy, first)
        body.ops += copy.ops
        for whole, part in zip(columns, found, strict=True):
            engine.call(put_columns if width else operator.setitem, whole, first, part)
    builder.add(Loop(args=((Const(0), count, Const(width or 1)), []), blocks=[body]))
    return columns


def _in_blocks(
    engine: Engine,
    traced: Traced,
    stacks: Callable[[Value, Value], Leaves],
    count: Value,
    width: int,
) -> Leaves:
    """`stacks` gives the tangents of the inputs, from a block's first column and its size."""

    def carry(copy: Block, first: Value) -> Leaves:
        size = engine.call(block_size, first, Const(width), count)
        given = dict(zip(traced.inputs, stacks(first, size), strict=True))
        return _carried(traced.cx, copy, list(copy.yields), given, size)

    return _in_a_loop(engine, traced, count, width, carry)


def _one_by_one(engine: Engine, traced: Traced, stacks: Leaves, count: Value) -> Leaves:
    """The arrays of a single tangent stay in the cache, and in a kernel the loop costs nothing."""

    def carry(copy: Block, k: Value) -> Leaves:
        given = {
            x: algebra.own(traced.cx.builder, engine.call(operator.getitem, stack, k))
            for x, stack in zip(traced.inputs, stacks, strict=True)
        }
        return _tangents(traced.cx, copy, list(copy.yields), given)

    return _in_a_loop(engine, traced, count, None, carry)


def _gains_nothing_from_a_batch(traced: Traced) -> bool:
    """It has no matrix algebra, and hoisting would take all its dear work out of a loop."""
    ops, storage = list(calls(traced.block)), traced.storage
    if any(op.blocks for op in traced.block.ops) or any(map(_is_dear_to_repeat, ops)):
        return False
    written = filter(storage.is_written, (value for op in ops for value in op.operands()))
    unhoisted = dependent_roots(storage, list(written))
    dear = (op for op in ops if isinstance(op.fn, np.ufunc) or op.fn is operator.pow)
    return can_run_again(traced.block, storage) and unhoisted.isdisjoint(
        storage.root(op.results[0]) for op in dear
    )


def _is_dear_to_repeat(op: Call) -> bool:
    return op.rule.mixes or routine_of(op) is not None


def new_columns(count: int, y: Any) -> Any:
    return np.empty((count, *np.shape(y)), np.result_type(y, 0.0))


def block_size(first: int, width: int, count: int) -> int:
    return min(width, count - first)


def some_columns(whole: Any, first: int, size: int) -> Any:
    return whole[first : first + size]


def put_columns(whole: Any, first: int, part: Any) -> None:
    whole[first : first + len(part)] = part


def _handed_over(cx: Context, columns: Leaves) -> Leaves:
    cx.builder.position, cx.is_by_columns = None, True
    for found in columns:
        found.varied = True
    return columns


def emit_columns(engine: Engine, traced: Traced, seeds: Leaves, limit: int | None) -> Leaves:
    _require_arrays(engine, traced)
    count, shape = engine.call(len, seeds[0]), seeds[0].number.shape
    width = _block_width(traced, shape and _total([shape[:1]]), limit)

    def stacks(first: Value, size: Value) -> Leaves:
        return [engine.call(some_columns, stack, first, size) for stack in seeds]

    if (width or traced.cx.options.is_native) and _gains_nothing_from_a_batch(traced):
        columns = _one_by_one(engine, traced, seeds, count)
    elif width:
        columns = _in_blocks(engine, traced, stacks, count, width)
    else:
        columns = _in_one_sweep(traced, seeds, count)
    return _handed_over(traced.cx, columns)


def _block_width(traced: Traced, count: _Size | None, limit: int | None) -> int | None:
    """How many of `count` columns to carry at a time, if not all."""
    guard, size = traced.cx.inputs.guard, _size(traced.inputs)
    if not (size and count and can_run_again(traced.block, traced.storage)):
        return None
    estimate = Estimate(traced.storage, traced.activity, traced.cx.options.is_native)
    if limit is None:
        estimate.be_hopeful()
    width = max(estimate.directions_within(limit or _USUAL_LIMIT), 1)
    if limit is None and 16 * count[0] < width:  # far from the limit: keep the guard short
        guard.conditions += [
            f"{formula} > {max(4 * n, 64)}" for n, formula in sorted({size, count})
        ]
        return None
    guard.conditions += [*estimate.conditions(), f"{count[1]} > {max(width, count[0])}"]
    return width if width < count[0] else None


def _by_columns(engine: Engine, traced: Traced, limit: int | None) -> list[Leaves]:
    starts = [Const(0)]
    for x in traced.inputs:
        starts.append(engine.call(operator.add, starts[-1], engine.call(np.size, x)))
    count = starts.pop()
    if (size := _size(traced.inputs)) is not None:
        traced.cx.inputs.guard.conditions.append(f"{size[1]} == 0")
    pairs = list(zip(starts, traced.inputs, strict=True))

    def stacks(first: Value, size: Value) -> Leaves:
        return [
            engine.call(unit_columns, size, engine.call(operator.sub, start, first), x)
            for start, x in pairs
        ]

    if (width := _block_width(traced, size, limit)) is None:
        columns = _in_one_sweep(
            traced, [engine.call(unit_columns, count, *p) for p in pairs], count
        )
    else:
        columns = _in_blocks(engine, traced, stacks, count, width)
    _handed_over(traced.cx, columns)
    return [[engine.call(from_columns, found, *pair) for pair in pairs] for found in columns]


def _require_arrays(engine: Engine, traced: Traced) -> None:
    if any(engine.kind(leaf) == "list" for leaf in [*traced.inputs, *traced.outputs]):
        raise NotStatic("a Jacobian is taken of a long list")


def _size(values: Leaves) -> _Size | None:
    return _total([value.number.shape for value in values])


def _total(shapes: list[Any]) -> _Size | None:
    if None in shapes:
        return None
    total = derive(f"({' + '.join(['{}'] * len(shapes)) or 0})", *map(size_of, shapes))
    if isinstance(total, int):
        return total, str(total)
    return None if total.example is None else (total.example, total.formula)


def _prefers_columns(engine: Engine, traced: Traced, mode: str) -> bool:
    inputs, outputs = _size(traced.inputs), _size(traced.outputs)
    if (
        mode == "jacrev"
        or traced.cx.facts.get(Lesson.JACOBIAN_BY_ROWS)
        or (inputs and not inputs[0])
    ):
        return False
    if any(engine.kind(x) == "c" for x in traced.inputs):
        return False
    if mode == "jacfwd" or inputs is None or outputs is None:
        return mode == "jacfwd" or (outputs is None and (inputs is None or inputs[0] < 1000))
    # Each row is a sweep of its own, whereas the columns share one.
    is_wide = inputs[0] > _COLUMNS_PER_ROW * outputs[0]
    traced.cx.inputs.guard.conditions.append(
        f"({inputs[1]} > {_COLUMNS_PER_ROW} * {outputs[1]}) != {is_wide}"
    )
    return not is_wide


def emit_jacobians(
    engine: Engine, traced: Traced, request: Request, transpose: Callable[[Traced, Sweep], Pullback]
) -> tuple[list[Leaves], Any]:
    _require_arrays(engine, traced)
    if _prefers_columns(engine, traced, request.mode):
        try:
            return _by_columns(engine, traced, request.memory_limit), traced.result
        except NotStatic:
            runtime_lists.learn(traced.cx.facts, ((Lesson.JACOBIAN_BY_ROWS, True),))

    def repeat(count: Any, fill: Any) -> None:
        iteration.for_each(traced.cx, Range((Const(0), count, Const(1))), fill)

    pullback = transpose(traced, ROWS._replace(memory_limit=request.memory_limit))
    return _by_rows(engine, traced.inputs, traced.outputs, pullback, repeat), traced.result
