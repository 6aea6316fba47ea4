"""Whole Jacobians, from one run of the function."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from s2s.analysis.selection import Zeros
from s2s.api.engine import Body, Engine, Leaves, Pullback, Sweep
from s2s.errors import NotStatic
from s2s.ir.nodes import Const
from s2s.specialize import iteration
from s2s.specialize.values import Bundle

if TYPE_CHECKING:
    from s2s.api.emitting import Emitter, Traced

ROWS = Sweep(Zeros.ANY, is_repeated=True)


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
                "the Jacobian of a complex result needs real arguments. Pass their real and imaginary parts."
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
    outputs, result, pullback = engine.reverse(body, inputs, ROWS, names)
    return _by_rows(
        engine, inputs, outputs, pullback, lambda count, fill: list(map(fill, range(count)))
    ), result


def emit_jacobians(engine: Emitter, traced: Traced, mode: str) -> tuple[list[Leaves], Any]:
    if any(engine.kind(leaf) == "list" for leaf in [*traced.inputs, *traced.outputs]):
        raise NotStatic("a Jacobian is taken of a long list")

    def repeat(count: Any, fill: Any) -> None:
        iteration.for_each(engine.cx, Bundle(("range",), (Const(0), count, Const(1))), fill)

    return _by_rows(
        engine, traced.inputs, traced.outputs, engine.pullback(traced, ROWS), repeat
    ), traced.result
