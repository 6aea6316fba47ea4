"""The blocks at run time. Each has a level of its own, under which its body runs."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from s2s.driver import modes, structure
from s2s.driver.argument_trees import Nested
from s2s.driver.bound_call import hidden_result
from s2s.driver.runner import Runner, check_outputs, form_of
from s2s.dynamic import blame
from s2s.dynamic.dry_runs import DryRun
from s2s.dynamic.level import Level, as_it_is
from s2s.dynamic.shadows import base_of
from s2s.dynamic.syntax import Interpreter
from s2s.dynamic.tape import plainly
from s2s.errors import S2SError, UnsupportedError
from s2s.extend.tracking import RunTimeOnly
from s2s.rules.registry import run_time
from s2s.runtime.helpers import as_direction
from s2s.runtime.ties import enter_derivative, leave_derivative

_WATCHED = "what the block watches"
_SEEDS = "output_gradients"


class UnconnectedGradients(enum.StrEnum):
    """What a block gives for a result that does not depend on what it watches."""

    __module__ = "s2s"
    NONE = "none"
    ZERO = "zero"


class MisplacedBlockError(S2SError, TypeError):
    """A block is used where it is not compiled."""


class Idle(Interpreter):
    """The level of a plain call, under which nothing varies."""

    compiles_whole = False

    def call(self, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        if getattr(fn, "__module__", None) == __name__:
            return super().call(fn, *args, **kwargs)
        return plainly(fn, *args, **kwargs)


def _unless_idle(level: Level) -> Level | None:
    return None if isinstance(level, Idle) else level


def _wants_zeros(unconnected_gradients: Any) -> bool:
    if unconnected_gradients not in tuple(UnconnectedGradients):
        raise ValueError(
            f"unconnected_gradients must be 'none' or 'zero', not {unconnected_gradients!r}"
        )
    return bool(unconnected_gradients == "zero")


def _displayed(numbers: Any, part: Callable[[Any], Any]) -> Any:
    if isinstance(numbers, tuple | list):
        return type(numbers)(_displayed(number, part) for number in numbers)
    return part(numbers)


class WatchingBlock(RunTimeOnly):
    level: Interpreter
    engine: Runner
    outer_variable: Callable[[str], tuple[Any, Any]]
    """The owner of a global or of a closure's variable, and the step from the one to the other."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._misplaced()

    def _misplaced(self) -> NoReturn:
        raise MisplacedBlockError(
            f"{type(self).__name__} works only in a `with` statement, and through its methods, "
            "in the body of a function that is decorated with `s2s.differentiable`."
        )

    @classmethod
    def _open(cls, level: Level, *args: Any, **kwargs: Any) -> WatchingBlock:
        block, parent = object.__new__(cls), _unless_idle(level)
        block.engine = Runner(parent)
        interpreter = DryRun if block.engine.is_trial else Interpreter
        block.level = interpreter(parent, cls is GradientTape)
        if block.engine.is_trial:
            enter_derivative()
        block._start(*args, **kwargs)
        return block

    def _start(self) -> None:
        self.places: list[Nested] = []
        self.shadows: dict[int, Any] = {}
        self.level.inputs = self.shadows.values()
        self.originals: dict[int, tuple[Any, Any]] = {}
        """Each stand-in, with what it stands for."""
        self._contents: list[tuple[Any, Any, bytes]] = []
        self._undo: list[tuple[Any, Any]] = []

    def _watch(self, _: Level, root: Any, *steps: Any) -> Any:
        """Put stand-ins where `steps` lead. Returns `root`, or a copy if it cannot be changed."""
        if not steps:
            watched = self._with_stand_ins(root, set())
            copied = Nested(self.engine, watched)
            self.places.append(Nested(self.engine, copied.rebuilt(copied.leaves)))
            if not copied.leaves:
                raise TypeError(f"a block cannot watch a {type(root).__name__}: it has no floats")
            return watched
        is_key, key = isinstance(steps[0], tuple), steps[0]
        old = self.level.getitem(root, key[0]) if is_key else self.level.getattr(root, key)
        return self._replaced(root, {key: (old, self._watch(_, old, *steps[1:]))})

    def _watch_outer(self, level: Level, name: str, *steps: Any) -> None:
        self._watch(level, *self.outer_variable(name), *steps)

    def _with_stand_ins(self, value: Any, seen: set[int]) -> Any:
        if self.engine.kind(value) in ("f", "c") and id(value) not in self.shadows:
            twin = self.engine.twin(self.engine.moved(value) if self.engine.is_trial else value)
            self.shadows[id(twin)] = self.level.table.adopt(twin, set())
            self.originals[id(twin)] = twin, value
            if type(value) is np.ndarray:
                self._contents.append((twin, value, value.tobytes()))
            return twin
        parts = {} if id(value) in seen else structure.children(value) or {}
        if not isinstance(value, tuple):
            seen.add(id(value))
        is_keyed = isinstance(value, tuple | list | dict)
        changes = {
            (key,) if is_keyed else key: (part, self._with_stand_ins(part, seen))
            for key, part in parts.items()
        }
        return self._replaced(value, changes)

    def _replaced(self, owner: Any, changes: dict[Any, tuple[Any, Any]]) -> Any:
        changed = {step: new for step, (old, new) in changes.items() if new is not old}
        if changed and isinstance(owner, tuple):
            items = list(owner)
            for step, new in changed.items():
                items[step[0] if isinstance(step, tuple) else owner._fields.index(step)] = new  # type: ignore[attr-defined]
            copy = structure.filled(owner, None, dict(enumerate(items)))
            self.originals[id(copy)] = copy, owner
            return copy
        for step, new in changed.items():
            if isinstance(owner, np.ndarray):
                self.level.setitem(owner, step[0], new)
            else:
                _store(owner, step, new)
                self._undo.append((owner, step))
        return owner

    def _alias(self, _: Level, value: Any) -> Any:
        """The stand-in for a watched value that has got a second name before the block."""
        twins = (twin for twin, original in self.originals.values() if original is value)
        return next(twins, value)

    def _answer(self, derivatives: list[Any]) -> list[Any]:
        """Report the derivatives to a trial of ties, since the function may not return them."""
        if self.engine.is_trial:
            self.level.witness.answers += [np.array(d) for d in derivatives if d is not None]
        return derivatives

    def _release(self, _: Level | None, value: Any) -> Any:
        while id(value) in self.originals:
            value = self.originals[id(value)][1]
        return value

    def close(self) -> None:
        """Leave the watched objects as a plain run of the body would have."""
        if self.engine.is_trial:
            leave_derivative()
        for owner, step in reversed(self._undo):
            held = owner[step[0]] if isinstance(step, tuple) else getattr(owner, step)
            _store(owner, step, self._release(None, held))
        for twin, array, content in self._contents:
            if array.tobytes() != content:
                raise UnsupportedError("a block writes to an array it watches, by another name")
            if self.level.table.active[id(base_of(twin))][1].is_written:
                self.engine.run(operator.setitem, array, ..., twin)

    def _inside(self, results: Nested) -> list[Any]:
        """The shadows of some results. A watched value itself is found by its stand-in."""
        check_outputs(self.level, results.leaves, _WATCHED)
        for node in results.opaque if self.level.is_reverse or not results.leaves else ():
            if self.level.reaches([node]):
                raise hidden_result(type(node))
        if self.engine.is_trial:
            self.level.witness.inner_outputs += map(np.array, results.leaves)
        twins = {id(value): twin for twin, value in self.originals.values()}
        return [self.level.table.find(twins.get(id(y), y)) for y in results.leaves]


def _store(owner: Any, step: Any, value: Any) -> None:
    if isinstance(step, tuple):
        owner[step[0]] = value
        return
    try:
        object.__setattr__(owner, step, value)
    except AttributeError:
        raise TypeError(f"a block cannot watch `{step}`, which is computed, not stored") from None


class ForwardAccumulator(WatchingBlock):
    """`with ForwardAccumulator(primals, tangents) as acc:` carries tangents through its body."""

    __module__ = "s2s"

    def _start(self, primals: Any, tangents: Any) -> None:  # type: ignore[override]
        super()._start()
        self.primals, self.tangents = primals, tangents

    def _seed(self, _: Level) -> None:
        watched = Nested(self.engine, _displayed(self.primals, lambda k: self.places[k].root))
        given = watched.matched(self.tangents, "tangents")
        if len(set(map(id, watched.leaves))) < len(watched.leaves):
            raise ValueError("primals names a value twice")
        for twin, tangent in zip(watched.leaves, given, strict=True):
            direction = self.engine.run(as_direction, tangent, twin, "tangents")
            self.shadows[id(twin)].put(self.level.table.store, self.engine.run, direction)

    def jvp(self, primals: Any, unconnected_gradients: str = "none") -> Any:
        """The tangent of a result of the block. It is looked up, not computed."""
        self._misplaced()

    def _jvp(
        self, level: Level, y: Any, connected: Any, unconnected_gradients: Any = "none"
    ) -> Any:
        if isinstance(connected, tuple | list) and len(connected) == len(y):
            pairs = zip(y, connected, strict=True)
            return type(y)(self._jvp(level, *pair, unconnected_gradients) for pair in pairs)
        has_zeros = _wants_zeros(unconnected_gradients) or connected
        results, store = Nested(self.engine, y), self.level.table.store
        found = [
            self.engine.handed_out(shadow, store, form_of(leaf)) if shadow or has_zeros else None
            for shadow, leaf in zip(self._inside(results), results.leaves, strict=True)
        ]
        return results.rebuilt(self._answer(found))


class GradientTape(WatchingBlock):
    """`with GradientTape() as tape:` keeps what `tape.gradient` needs of its body."""

    __module__ = "s2s"

    def _start(  # type: ignore[override]
        self, number: int, persistent: bool = False, watch_accessed_variables: bool = True
    ) -> None:
        super()._start()
        self.number = number

    def watch(self, tensor: Any) -> None:
        """Accepted, and not needed: a tape watches what its `gradient` calls name."""

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: str = "none",
    ) -> Any:
        """The gradient of the sum of `target`, or of its product with `output_gradients`."""
        self._misplaced()

    def _gradient(
        self,
        level: Level,
        number: int,
        target: Any,
        sources: Any,
        connected: tuple[int, ...],
        output_gradients: Any = None,
        unconnected_gradients: Any = "none",
    ) -> Any:
        if number != self.number:  # it has watched what the queries of another block name
            raise UnsupportedError(
                "`gradient` is asked of another tape than the last one above it with that name.\n"
                "Call it where only one tape can have that name, such as in each arm of a branch."
            )
        is_inside = self.level in level.lineage
        engine = self.engine if is_inside else Runner(_unless_idle(level))
        results = Nested(self.engine, target)
        given = results.matched(output_gradients, _SEEDS)
        seeds = [
            (end, modes.ones_for(y) if g is None else engine.run(as_direction, g, y, _SEEDS))
            for end, y, g in zip(self._inside(results), results.leaves, given, strict=True)
            if end is not None
        ]
        store = self.level.sweep(seeds, engine.run)
        wants_zeros = _wants_zeros(unconnected_gradients)

        def gradient(k: int) -> Any:
            twins = self.places[k].leaves
            shadows = [self.shadows[id(twin)] for twin in twins]
            is_reached = any(getattr(shadow, "buffer", shadow) in store for shadow in shadows)
            found = [
                engine.handed_out(shadow, store, form_of(twin))
                for shadow, twin in zip(shadows, twins, strict=True)
            ]
            self._answer(found)
            if not (k in connected or wants_zeros or (is_reached and any(map(np.any, found)))):
                return None
            return self.places[k].rebuilt(self._unseen(level, found) if is_inside else found)

        return _displayed(sources, gradient)

    def _unseen(self, level: Level, gradients: list[Any]) -> list[Any]:
        """The tape, and the blocks inside it, did not see its own reverse sweep."""
        why = "a tape does not record its own gradient. Take it after the block, in an outer one."
        origin = blame.origin_here("`tape.gradient`", why, [])
        for inner in level.lineage[: level.lineage.index(self.level) + 1]:
            for gradient in gradients:
                inner.table.poison(gradient, origin)
        return gradients


@run_time(vars(WatchingBlock)["_open"].__func__, always=True)
@run_time(WatchingBlock._watch, WatchingBlock._watch_outer, always=True)
@run_time(WatchingBlock._release, WatchingBlock._alias, ForwardAccumulator._seed, always=True)
@run_time(ForwardAccumulator._jvp, GradientTape._gradient, always=True)
def _with_level(level: Level, method: Any, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    return method(owner, level, *args, **kwargs)


run_time(GradientTape.watch, always=True)(as_it_is)
