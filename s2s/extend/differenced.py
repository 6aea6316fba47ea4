"""The rule by central differences that `register_differences` gives to a function."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.driver.argument_trees import Nested
from s2s.driver.engine import Leaves
from s2s.errors import UnsupportedError
from s2s.extend.application import Application, fresh_copy
from s2s.extend.custom import Custom, Function
from s2s.runtime.helpers import as_direction


def _shifted(x: Any, shift: Any) -> Any:
    return x + shift if np.ndim(x) or isinstance(x, np.generic) else x + float(shift)


def _quotient(above: Any, below: Any, distance: float) -> Any:
    return (above - below) / distance


def _stacked(columns: list[Any], x: Any, y: Any) -> Any:
    return np.reshape(np.array(columns), np.shape(x) + np.shape(y))


def _pushed(total: Any, tangent: Any, block: Any) -> Any:
    return total + np.tensordot(tangent, block, np.ndim(tangent))


def _pulled(total: Any, seed: Any, block: Any) -> Any:
    return total + np.tensordot(block, seed, np.ndim(seed))


class Differenced(Custom):
    """All its arithmetic goes through the enclosing derivative, which gives higher orders."""

    def __init__(self, fun: Function, step: float | None) -> None:
        super().__init__(fun)
        self.rules, self.step = (fun,), step

    def _blocks(self, call: Application, place: int) -> Leaves:
        """The derivatives of each output, of shape `x.shape + y.shape`, for one input."""
        run, x = call.level.run, call.inputs.leaves[place]
        dtype, columns = np.result_type(x), []

        def outputs_at(shift: Any) -> Leaves:
            leaves = [fresh_copy(run, leaf) for leaf in call.inputs.leaves]
            leaves[place] = run(_shifted, x, shift)
            found = Nested(call.engine, run(self.fun, *call.inputs.rebuilt(leaves, keep=True)))
            return [fresh_copy(run, y) for y in found.leaves]  # it may reuse one buffer

        for k, entry in enumerate(np.ravel(x)):
            step = self.step or np.finfo(dtype).eps ** (1 / 3) * max(abs(entry), 1.0)
            step = (entry + dtype.type(step)) - entry  # one that the floats can take exactly
            shift = step * np.eye(1, np.size(x), k, dtype).reshape(np.shape(x))
            pairs = zip(outputs_at(shift), outputs_at(-shift), strict=True)
            columns.append([run(_quotient, *pair, 2 * float(step)) for pair in pairs])
        return [
            run(_stacked, [column[k] for column in columns], x, y)
            for k, y in enumerate(call.values())
        ]

    def _apply(self, call: Application, fixed: tuple[Any, ...], args: tuple[Any, ...]) -> Any:
        run = call.level.run
        result = Nested(call.engine, run(self.fun, *args))
        call.returns(result.rebuilt([fresh_copy(run, y) for y in result.leaves], keep=True))
        if any(map(np.iscomplexobj, [*call.inputs.leaves, *call.values()])):
            raise UnsupportedError(f"differences of `{call.name}` need real arguments and results")
        blocks = {k: self._blocks(call, k) for k, shadow in enumerate(call.shadows) if shadow}

        def summed(add: Any, like: Any, pairs: Any) -> Any:
            total = np.zeros(np.shape(like), np.result_type(like))
            for direction, block in pairs:
                total = (
                    total if direction is None else call.engine.run(add, total, direction, block)
                )
            return call.engine.run(as_direction, total, like, "a difference")

        def pullback(seeds: Leaves) -> Leaves:
            return [
                summed(_pulled, x, zip(seeds, blocks[k], strict=True)) if k in blocks else None
                for k, x in enumerate(call.inputs.leaves)
            ]

        if call.level.is_reverse:
            return call.finish(pullback=pullback)
        tangents = call.tangents()
        return call.finish(
            tangents=[
                summed(_pushed, y, [(tangents[k], blocks[k][place]) for k in blocks])
                for place, y in enumerate(call.values())
            ]
        )
