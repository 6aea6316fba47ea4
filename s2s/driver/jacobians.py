"""Whole Jacobians, from one run of the function."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.analysis.exact_zeros import Zeros
from s2s.driver.engine import Body, Engine, Leaves, Pullback, Sweep
from s2s.driver.tracing import Traced
from s2s.errors import NotStatic
from s2s.ir.nodes import Const
from s2s.ir.types import derive
from s2s.rules.shapes import size_of
from s2s.specialize import iteration, runtime_lists
from s2s.specialize.values import Lesson, Range
from s2s.transforms import algebra
from s2s.transforms.batch import Batch
from s2s.transforms.tangent import Tangent

ROWS = Sweep(Zeros.ANY, is_repeated=True)
_COLUMNS_PER_ROW = 2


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
    engine: Engine, body: Body, inputs: Leaves, names: str
) -> tuple[list[Leaves], Any]:
    def repeat(count: int, fill: Any) -> None:
        for k in range(count):
            fill(k)

    outputs, result, pullback = engine.reverse(body, inputs, ROWS, names)
    return _by_rows(engine, inputs, outputs, pullback, repeat), result


def unit_columns(count: int, start: int, x: Any) -> Any:
    """A tangent of `x` for each of `count` directions, of which its own begin at `start`."""
    units = np.eye(count, np.size(x), -start, np.result_type(x))
    return np.reshape(units, (count, *np.shape(x)))


def from_columns(columns: Any, start: int, x: Any) -> Any:
    block = np.moveaxis(columns[start : start + np.size(x)], 0, -1)
    if np.ndim(x) == 1:
        return block.astype(np.result_type(block, x))
    return np.reshape(block.astype(np.result_type(block, x)), (*block.shape[:-1], *np.shape(x)))[()]


def _by_columns(engine: Engine, traced: Traced) -> list[Leaves]:
    builder, starts = traced.cx.builder, [Const(0)]
    for x in traced.inputs:
        starts.append(engine.call(operator.add, starts[-1], engine.call(np.size, x)))
    count = starts.pop()
    if (size := _size(traced.inputs)) is not None:
        traced.cx.inputs.guard.conditions.append(f"{size[1]} == 0")
    seeds = {}
    for start, x in zip(starts, traced.inputs, strict=True):
        units, seed = engine.call(unit_columns, count, start, x), algebra.stand_in(x)
        seeds[seed] = algebra.named(algebra.own(builder, units), x)
    given = dict(zip(traced.inputs, seeds, strict=True))
    transform = Tangent(traced.storage, traced.activity, given, traced.cx.options.has_met_nan)
    transform.run()
    with builder.inside(traced.block):
        tangents = [transform.of(y) or algebra.zeros(builder, y) for y in traced.outputs]
    columns = Batch(traced.block, seeds, count).run(tangents)
    traced.splice()
    builder.position, traced.cx.is_by_columns = None, True
    for found in columns:
        found.varied = True
    pairs = list(zip(starts, traced.inputs, strict=True))
    return [[engine.call(from_columns, found, *pair) for pair in pairs] for found in columns]


def _size(values: Leaves) -> tuple[int, str] | None:
    """How many entries they have in the call being compiled, and how a guard finds that."""
    shapes = [value.number.shape for value in values]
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
    engine: Engine, traced: Traced, mode: str, transpose: Callable[[Traced, Sweep], Pullback]
) -> tuple[list[Leaves], Any]:
    if any(engine.kind(leaf) == "list" for leaf in [*traced.inputs, *traced.outputs]):
        raise NotStatic("a Jacobian is taken of a long list")

    if _prefers_columns(engine, traced, mode):
        try:
            return _by_columns(engine, traced), traced.result
        except NotStatic:
            runtime_lists.learn(traced.cx.facts, ((Lesson.JACOBIAN_BY_ROWS, True),))

    def repeat(count: Any, fill: Any) -> None:
        iteration.for_each(traced.cx, Range((Const(0), count, Const(1))), fill)

    return _by_rows(
        engine, traced.inputs, traced.outputs, transpose(traced, ROWS), repeat
    ), traced.result
