"""The engine that makes dynamic calls, for a function that does not compile whole."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Hashable
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.lib.array_utils import byte_bounds

from s2s.driver import jacobians, structure
from s2s.driver.argument_trees import Nested
from s2s.driver.bound_call import moved
from s2s.driver.engine import Body, Copies, Leaves, Pullback, Sweep
from s2s.driver.modes import ones_for
from s2s.driver.request import Request
from s2s.dynamic import blame, veils
from s2s.dynamic.dry_runs import DryRun
from s2s.dynamic.fragments import Derived, Fragment
from s2s.dynamic.level import Level, by_its_method
from s2s.dynamic.lookups import NO_LOOKUPS
from s2s.dynamic.nans import DEBUGGING, Inspector
from s2s.dynamic.reach import Sealed, reachable
from s2s.dynamic.shadows import Shadow, Store, address, base_of
from s2s.dynamic.stopwatch import STOPWATCH, Timed, bytes_behind
from s2s.dynamic.syntax import Interpreter
from s2s.dynamic.tape import Step, plainly, repays_a_transpose
from s2s.dynamic.witness import Trial, Witness
from s2s.errors import UnsupportedError
from s2s.ir.types import kind_of
from s2s.rules.registry import InstancesOf, run_time
from s2s.runtime.refusals import check_determined
from s2s.runtime.ties import WITNESS
from s2s.specialize.guards import overlap
from s2s.transforms.memory import over_the_limit


class UserPullback(Sealed):
    """Maps a cotangent of the result to those of the arguments. It can be called many times."""

    def __init__(self, engine: Runner, pullback: Callable[[Any], Any]) -> None:
        self._engine, self._pullback = engine, pullback

    def __call__(self, cotangent: Any) -> Any:
        return self._pullback(cotangent)

    def call_under(self, level: Level, args: Any, kwargs: Any) -> Any:
        engine = self._engine
        outer, engine.run = engine.run, level.call
        try:
            return self(*args, **kwargs)
        finally:
            engine.run = outer


class StandIn:
    """A container of the caller's, and the copy of it that the function gets."""

    def __init__(self, original: Any, copy: Any) -> None:
        self.original, self.copy = original, copy
        self.held, self.given = _parts(original), _parts(copy)
        self.attributes = structure.attributes(copy) if isinstance(copy, dict) else {}

    def refresh_cache(self, level: Level) -> None:
        """What a `cached_property` has kept depends on the other fields, unless it is stale."""
        for name, member in structure.cached_properties(type(self.copy), self.given).items():
            with contextlib.suppress(Exception):  # the plain call would not run it
                fresh = level.call(member.func, self.copy)
                old, new = (nested(x).leaves for x in (self.given[name], fresh))
                if len(old) == len(new) and all(map(_is_close, old, new)):
                    vars(self.copy)[name] = self.given[name] = fresh

    def is_out_of_step(self, every: list[StandIn], arguments: Any) -> bool:
        """Whether a float was replaced under one name of the container, and not under another."""
        floats = [key for key, part in self.held.items() if Runner().kind(part) in ("f", "c")]
        outside, inside = _parts(self.original), _parts(self.copy)
        for key in floats:
            theirs = outside.get(key)
            if theirs is not self.held[key] and not _is_equal(theirs, inside.get(key)):
                return True
        if all(inside.get(key) is self.given[key] for key in floats):
            return False
        is_copied_twice = sum(other.original is self.original for other in every) > 1
        return is_copied_twice or id(self.original) in nested(arguments).containers

    def write_back(self, originals: dict[int, Any]) -> None:
        before, after, old = self.given, _parts(self.copy), _parts(self.original)
        if list(after) != list(before) or any(after[key] is not before[key] for key in after):
            same = {id(before[key]): old[key] for key in before if key in old} | originals
            parts = {key: same.get(id(part), part) for key, part in after.items()}
            structure.filled(self.original, self.original, parts)
        for name, part in (
            structure.attributes(self.copy).items() if isinstance(self.copy, dict) else ()
        ):
            if name not in self.attributes or part is not self.attributes[name]:
                structure.set_fields(self.original, {name: originals.get(id(part), part)})


def _parts(container: Any) -> dict[Hashable, Any]:
    return structure.children(container) or {}


def _is_equal(a: Any, b: Any) -> bool:
    return a is b or bool(kind_of(a) and kind_of(b) and np.array_equal(a, b, equal_nan=True))


def _is_close(a: Any, b: Any) -> bool:
    rounding = np.finfo(np.result_type(a)).eps ** 0.75 * np.nanmax(np.abs(a), initial=0.0)
    return np.shape(a) == np.shape(b) and np.allclose(a, b, 0.0, rounding, equal_nan=True)


class Runner:
    evaluator: ClassVar[type[Any]]
    """Makes the inner derivative of a Hessian. `evaluator` sets it, being built on this class."""

    def __init__(self, parent: Level | None = None) -> None:
        """`parent` is the derivative that is in progress around this one."""
        self.parent = parent
        self.run = plainly if parent is None else parent.call
        self.is_trial = type(WITNESS.get()) is Trial
        self.level: Level | None = None
        """The derivative whose function is running."""
        self.derivatives: dict[Derived, Fragment] = parent.derivatives if parent else {}
        """The code that has run for whole functions and regions, to show to the user."""
        self.lookups = NO_LOOKUPS
        """Those of the latest function, or of an earlier call."""
        self.stand_ins: list[StandIn] = []
        self._standing_in: set[int] = set()
        self._tape: list[Step] = []
        """That of the latest function."""

    def call(self, fn: Any, *args: Any) -> Any:
        return self.run(fn, *args)

    def moved(self, leaf: Any) -> Any:
        return self.call(moved, leaf) if WITNESS.get().reach else leaf

    def lift(self, constant: Any) -> Any:
        return constant

    def is_none(self, value: Any) -> bool:
        return value is None

    def kind(self, value: Any) -> str:
        kind = kind_of(value)
        return "" if kind is None else kind.dtype.kind

    def rank(self, value: Any) -> int | None:
        kind = kind_of(value)
        return None if kind is None else kind.rank

    def children(self, node: Any) -> dict[Hashable, Any] | None:
        return structure.children(node)

    def class_of(self, node: Any) -> type:
        return type(node)

    def blank(self, node: Any, is_stand_in: bool) -> Any:
        made = structure.blank(node)
        if is_stand_in and made is not None:
            self._standing_in.add(id(made))
        return made

    def filled(self, node: Any, blank: Any, children: dict[Hashable, Any]) -> Any:
        made = structure.filled(node, blank, children)
        if id(blank) in self._standing_in:
            self.stand_ins.append(stand_in := StandIn(node, made))
            if stand_in.attributes and self.level is not None:
                self._poison_doubles(self.level, stand_in)
        return made

    def _poison_doubles(self, level: Level, stand_in: StandIn) -> None:
        """The attributes of a dict may hold its floats once more, and those stay the caller's."""
        held = set(map(id, reachable(stand_in.attributes.values())))
        why = "it holds an item a second time, and s2s differentiates a copy of the item."
        origin = blame.origin_here(f"an attribute of a {type(stand_in.copy).__name__}", why, [])
        for leaf in nested(stand_in.original).leaves:
            if id(leaf) in held:
                level.table.poison(leaf, origin)

    def relinked(self, node: Any, copies: Copies) -> Any:
        if callable(node):
            node = structure.relinked(node, {id(original): copy for original, copy in copies})
        if self.level is not None:
            self._poison_behind(self.level, node, copies)
        return node

    def _poison_behind(self, level: Level, node: Any, copies: Copies) -> None:
        """An object that is not copied still leads to the caller's floats, and not to ours."""
        for original in structure.leads_back(node, copies):
            why = "it refers to the object that holds it, and s2s differentiates a copy of that."
            origin = blame.origin_here(f"what a {type(node).__name__} reads", why, [])
            for leaf in nested(original).leaves:
                level.table.poison(leaf, origin)

    def hides_derivative(self, node: Any) -> bool:
        return self.level is not None and any(map(self.level.carries, reachable([node])))

    def parameters(self, fn: Any) -> tuple[str, ...]:
        return structure.positional_names(fn)

    def default(self, fn: Any, name: str) -> tuple[Any, ...]:
        parameter = structure.signature_of(fn).parameters.get(name)
        return (
            ()
            if parameter is None or parameter.default is parameter.empty
            else (parameter.default,)
        )

    def derivative(self, fn: Any, request: Request) -> Any:
        return self.evaluator(fn, request)

    def misuse(self, error: Exception) -> NoReturn:
        raise error

    def callable(self, pullback: Callable[[Any], Any]) -> Any:
        return UserPullback(self, pullback)

    def twin(self, leaf: Any) -> Any:
        """A copy with its own identity, and with the layout that decides what `reshape` does."""
        if type(leaf) is not np.ndarray:
            return self.run(operator.neg, self.run(operator.neg, leaf))
        twin = np.empty_like(leaf)
        if not leaf.flags.forc and leaf.flags.writeable:
            low, high = byte_bounds(leaf)
            memory = np.empty((high - low) // leaf.itemsize + 1, leaf.dtype)
            twin = np.ndarray(leaf.shape, leaf.dtype, memory, address(leaf) - low, leaf.strides)
        self.run(operator.setitem, twin, ..., leaf)
        if not leaf.flags.writeable:
            twin.flags.writeable = False
        return twin

    def _traced(
        self, level: Interpreter, body: Body, inputs: Leaves, tangents: Leaves | None, names: str
    ) -> Any:
        """Run the function. Returns the shadows of its inputs, its outputs and its result."""
        twins = list(map(self.twin, inputs))
        shadows: list[Any] = [level.table.adopt(twin, set()) for twin in twins]
        for shadow, tangent in zip(shadows, tangents or (), strict=False):
            shadow.put(level.table.store, self.run, tangent)
        called: list[Any] = []
        level.inputs = shadows
        level.originals = {id(pair[0]): pair for pair in zip(twins, inputs, strict=True)}

        def invoke(fn: Any, args: Any, kwargs: Any) -> Any:
            for stand_in in self.stand_ins if not called else ():
                level.originals[id(stand_in.copy)] = stand_in.copy, stand_in.original
                stand_in.refresh_cache(level)
            called.extend([fn, (args, kwargs)])
            return level.call(fn, *args, **kwargs)

        self.level, lent = level, self.lookups.lend(level)
        try:
            outputs, result = body(twins, invoke)
            self.lookups = lent.after(level) if self.parent is None else lent
        except MemoryError:
            level.tape.clear()  # the traceback leads to the level, and may be kept
            raise
        finally:
            self.level, level.originals = None, {}
            level.callees.clear()
            is_sound = self._write_back(level, inputs, twins, called)
        if not is_sound:
            raise UnsupportedError(
                f"{names} shares memory with another input, and one of the two is written.\n"
                "Pass a copy, so that each has a derivative of its own."
            )
        check_outputs(level, outputs, names)
        return shadows, outputs, result

    def _write_back(self, level: Level, inputs: Leaves, twins: Leaves, called: list[Any]) -> bool:
        """Give the caller's objects what a plain call would have left in them."""
        is_sound = not any(s.is_out_of_step(self.stand_ins, called[1:2]) for s in self.stand_ins)
        for k, (leaf, twin) in enumerate(zip(inputs, twins, strict=True)):
            if type(leaf) is np.ndarray and level.table.active[id(base_of(twin))][1].is_written:
                others = [*inputs[:k], *inputs[k + 1 :], *reachable(called)]
                is_sound &= not any(
                    type(other) is np.ndarray and overlap(leaf, other) for other in others
                )
                self.run(operator.setitem, leaf, ..., twin)
            elif type(leaf) is np.ndarray and leaf.flags.writeable:
                is_sound &= leaf.tobytes() == twin.tobytes()
        originals = {id(twin): leaf for leaf, twin in zip(inputs, twins, strict=True)}
        originals |= {id(stand_in.copy): stand_in.original for stand_in in self.stand_ins}
        for stand_in in self.stand_ins:
            stand_in.write_back(originals)
        self.stand_ins.clear()
        self._standing_in.clear()
        return is_sound

    def handed_out(self, shadow: Shadow | None, store: Store, like: Any) -> Any:
        found = None if shadow is None else shadow.read(store, self.run)
        shape, dtype, is_array = like
        check_determined(0.0 if found is None else found)
        if is_array:
            return np.zeros(shape, dtype) if found is None else self.run(np.copy, found)
        if found is None:
            return dtype.type(0)
        return (
            found if type(found) is float and dtype == np.float64 else self.run(dtype.type, found)
        )

    def new_level(self, is_reverse: bool) -> Interpreter:
        if self.is_trial:
            return DryRun(self.parent, is_reverse)
        if DEBUGGING.get():
            return Inspector(self.parent, is_reverse)
        if (watch := STOPWATCH.get()) is None:
            level = Interpreter(self.parent, is_reverse)
        else:
            level = Timed(watch, self.parent, is_reverse)
        level.takes_shortcuts = self.parent is None
        level.derivatives = self.derivatives
        return level

    def forward(
        self, body: Body, inputs: Leaves, tangents: Leaves, names: str
    ) -> tuple[Leaves, Any]:
        level = self.new_level(is_reverse=False)
        _, outputs, result = self._traced(level, body, inputs, tangents, names)
        found = [
            self.handed_out(level.table.find(y), level.table.store, form_of(y)) for y in outputs
        ]
        level.table.active.clear()
        return level.handing_out(found), result

    def reverse(
        self, body: Body, inputs: Leaves, sweep: Sweep, names: str
    ) -> tuple[Leaves, Any, Pullback]:
        level = self.new_level(is_reverse=True)
        shadows, outputs, result = self._traced(level, body, inputs, None, names)
        ends, forms = list(map(level.table.find, outputs)), list(map(form_of, inputs))
        level.table.active.clear()
        self._tape = level.tape
        if sweep.memory_limit and (size := bytes_behind(level.tape, inputs)) > sweep.memory_limit:
            level.tape.clear()
            raise over_the_limit(size, sweep.memory_limit, "dynamic calls store all their values")

        def pullback(seeds: Leaves) -> Leaves:
            pairs = [
                (end, seed)
                for end, seed in zip(ends, seeds, strict=True)
                if end is not None and seed is not None
            ]
            store = level.sweep(pairs, self.run)
            found = zip(shadows, forms, strict=True)
            return level.handing_out([self.handed_out(s, store, form) for s, form in found])

        return outputs, result, pullback

    def jacobians(
        self, body: Body, inputs: Leaves, request: Request, names: str
    ) -> tuple[list[Leaves], Any]:
        sweep = jacobians.ROWS._replace(memory_limit=request.memory_limit)
        outputs, result, pullback = self.reverse(body, inputs, sweep, names)

        def transposed() -> Pullback | None:
            is_plain = self.parent is None and not (self.is_trial or request.memory_limit)
            rows = sum(map(np.size, outputs))
            if request.mode == "jacrev" or not (is_plain and repays_a_transpose(self._tape, rows)):
                return None
            return self._transposed(pullback, outputs, names)

        return jacobians.run_jacobians(self, inputs, outputs, pullback, transposed), result

    def _transposed(self, pullback: Pullback, outputs: Leaves, names: str) -> Pullback:
        outer = Runner()

        def body(seeds: Leaves, _: Any) -> tuple[Leaves, Any]:
            assert outer.level is not None
            self.run = outer.level.call
            try:
                return pullback(seeds), None
            finally:
                self.run = plainly

        with Witness().listening():  # the run has counted its ties already
            return outer.reverse(body, list(map(ones_for, outputs)), jacobians.ROWS, names)[2]

    def columns(
        self, body: Body, inputs: Leaves, seeds: Leaves, request: Request, names: str
    ) -> tuple[Leaves, Any]:
        return jacobians.run_columns(self, body, inputs, seeds, names)

    def invoke(self, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.run(fn, *args, **kwargs)

    def over_points(self, point: Callable[[Leaves], Leaves], arrays: Leaves, count: Any) -> Leaves:
        rows = [point([self.run(operator.getitem, a, k) for a in arrays]) for k in range(count)]
        return [self.run(np.array, list(column)) for column in zip(*rows, strict=True)]


def nested(value: Any) -> Nested:
    return Nested(Runner(), value)


def form_of(value: Any) -> tuple[Any, ...]:
    return np.shape(value), np.result_type(value), type(value) is np.ndarray


def check_outputs(level: Level, outputs: Leaves, names: str) -> None:
    origin = level.poison_among(outputs) or next(iter(level.refusals), None)
    origin = origin or veils.broken_proviso(level)
    if origin is not None:
        raise origin.refusal(names)
    if any(map(level.reinterprets, outputs)):
        raise UnsupportedError("the result reads the bits of an array as numbers of another type")


run_time(InstancesOf(UserPullback))(by_its_method)
