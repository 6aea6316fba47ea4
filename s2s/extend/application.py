"""How a rule that states a derivative hands it to the level: custom rules and solvers alike."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.driver.argument_trees import Nested
from s2s.driver.engine import Leaves
from s2s.driver.runner import Runner
from s2s.dynamic.level import Level
from s2s.dynamic.shadows import Run, Store
from s2s.runtime.helpers import as_direction


def zeros_like(leaf: Any) -> Any:
    return np.zeros(np.shape(leaf), np.result_type(leaf))[()]


def fresh_copy(run: Run, leaf: Any) -> Any:
    return (
        run(np.copy, leaf)
        if type(leaf) is np.ndarray
        else run(operator.neg, run(operator.neg, leaf))
    )


class Application:
    """One call of a function that has a custom rule, under one level."""

    def __init__(self, level: Level, name: str, args: tuple[Any, ...]) -> None:
        self.level, self.name, self.args = level, name, args
        self.engine = Runner(level.parent)
        self.inputs = Nested(self.engine, args)
        self.shadows = list(map(level.table.find, self.inputs.leaves))
        self.output: Nested

    def pair(self, returned: Any, second: str) -> Any:
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise TypeError(f"the rule of `{self.name}` must return a pair (value, {second})")
        return returned

    def returns(self, value: Any) -> None:
        self.output = Nested(self.engine, value)

    def values(self) -> Leaves:
        return self.output.leaves

    def tangents(self) -> Leaves:
        level = self.level
        found = [shadow and shadow.read(level.table.store, level.run) for shadow in self.shadows]
        return [
            zeros_like(x) if d is None else fresh_copy(level.run, d)
            for x, d in zip(self.inputs.leaves, found, strict=True)
        ]

    def like(self, nested: Nested, derivatives: Any, what: str) -> Leaves:
        """What the rule returned, checked against the values that it belongs to."""
        name = f"the {what} from the rule of `{self.name}`"
        pairs = zip(nested.matched(derivatives, name), nested.leaves, strict=True)
        return [
            None if d is None else self.engine.run(as_direction, d, value, name)
            for d, value in pairs
        ]

    def finish(
        self, tangents: Leaves | None = None, pullback: Callable[[Leaves], Leaves] | None = None
    ) -> Any:
        """The result, as new objects that carry the rule's derivative."""
        level, engine = self.level, self.engine
        leaves = [fresh_copy(level.run, leaf) for leaf in self.output.leaves]
        made: list[Any] = [level.table.adopt(leaf, set()) for leaf in leaves]
        for shadow, tangent in zip(made, tangents or (), strict=False):
            if tangent is not None:
                shadow.put(level.table.store, level.run, tangent)

        def step(store: Store, run: Run, shadows: list[Any] = self.shadows) -> None:
            seeds = [shadow.take(store, run) for shadow in made]
            if pullback is not None and any(seed is not None for seed in seeds):
                engine.run = run
                for shadow, share in zip(shadows, pullback(seeds), strict=True):
                    if shadow is not None and share is not None:
                        shadow.add(store, run, share)

        if level.is_reverse:
            level.tape.append(step)
        return self.output.rebuilt(leaves, keep=True)
