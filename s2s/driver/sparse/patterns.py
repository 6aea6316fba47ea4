"""Find the pattern of a Jacobian by running a function's SSA on sets of inputs.

Beside each active value goes an array of *names* of the same shape: see `unions`. Views of the
value have the same views of its names, so writes come out right. Indices and trip counts are those
of the call. Where the inputs decide a branch both arms run, and writes only add to a set.
"""

from __future__ import annotations

import enum
import functools
import itertools
import operator
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from s2s.analysis.dependence import dependent_roots
from s2s.analysis.effects import can_run_again
from s2s.analysis.storage import is_list
from s2s.driver.bound_call import BoundCall
from s2s.driver.emitter import Emitter
from s2s.driver.evaluator import Evaluator
from s2s.driver.sparse import rigidity
from s2s.driver.sparse.spreading import spread
from s2s.driver.sparse.unions import Names, Unions
from s2s.driver.tracing import Traced
from s2s.dynamic.tape import plainly
from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Value, calls, leaves, map_tree
from s2s.ir.routines import routine_of
from s2s.ir.types import Number
from s2s.runtime import helpers
from s2s.specialize import compilation
from s2s.specialize.context import Context
from s2s.specialize.options import Options
from s2s.versions import key_of, versions_for

_LONGEST_DETOUR = 10_000
"""Iterations of a `while` loop in an arm that is not taken, which may never end."""
_MARKERS: dict[Any, Callable[..., Any]] = {
    markers.NEW_LIST: lambda *items: list(items),
    markers.OWN: lambda value: list(value) if type(value) is list else np.array(value),
    **dict.fromkeys((markers.SAME, *markers.OF_CUSTOM_RULES), lambda value, *_: value),
}


class Pattern(NamedTuple):
    rows: Any
    columns: Any
    shape: tuple[int, int]
    has_branches: bool
    """The inputs decide a branch, of which an arm may be missing."""
    surely_holds: Callable[[Any, Any], bool] | None = None
    """For a rigid pattern, a test of the arguments by position and by name."""


def united(a: Pattern, b: Pattern) -> Pattern:
    width = max(a.shape[1], 1)
    keys = np.union1d(a.rows * width + a.columns, b.rows * width + b.columns)
    return a._replace(rows=keys // width, columns=keys % width)


class Reach(enum.IntEnum):
    """How much of what the inputs decide a pattern covers."""

    PATH = 0
    BOTH_ARMS = 1
    """And all that a mask may select."""
    ANY_INDEX = 2


class _Raised(Exception):
    """The function raises on this path."""


class _Program(NamedTuple):
    start: Block
    """What comes before the function. Its parameters are what the guard finds."""
    traced: Traced
    is_rigid: bool


def _is_mask(value: Value) -> bool:
    return isinstance(value.type, Number) and value.type.dtype.kind == "b"


def _blank(value: Any) -> Names:
    if type(value) is list or type(value) is tuple:
        return list(map(_blank, value))
    return np.zeros(value.shape, np.intp) if type(value) is np.ndarray else 0


class _Run:
    def __init__(
        self,
        program: _Program,
        given: tuple[Any, ...],
        reach: Reach,
        passes: Counter[Loop],
        opens_masks: bool,
    ) -> None:
        """`opens_masks`: each mask that the inputs decide selects everything.

        A `while` loop might then never end, so it stops soon after the `passes` of the real run.
        """
        self.passes = passes
        self.traced = traced = program.traced
        self.values: dict[Value, Any] = dict(zip(program.start.params, given, strict=True))
        self.names: dict[Value, Names] = {}
        self.is_active = traced.activity.is_active
        self.deciding = dependent_roots(traced.storage, traced.inputs)
        self.reach, self.opens_masks = reach, opens_masks
        self.has_branches = self.has_masks = False
        self.uncertainty = 0
        """How many branches that the inputs decide are open."""
        self.undoing: list[tuple[bool, Callable[[], Any]]] | None = None
        """In an arm that is not taken: how to take back each write, and whether a tape got it."""
        aliases = traced.storage.alias_set
        popped = (op.args[0] for op in calls(traced.block) if op.fn is list.pop and op.backward)
        self.tapes = set(map(aliases, popped))
        for op in program.start.ops:
            self.run(op, False)
        sizes = [np.size(self.values[x]) for x in traced.inputs]
        self.unions = Unions(sum(sizes))
        for x, end, size in zip(traced.inputs, itertools.accumulate(sizes), sizes, strict=True):
            names = np.arange(end - size + 1, end + 1).reshape(np.shape(self.values[x]))
            self.names[x] = names if type(self.values[x]) is np.ndarray else int(names)

    def value(self, value: Value) -> Any:
        return value.value if type(value) is Const else self.values[value]

    def named(self, value: Value) -> Names:
        found = self.names.get(value)
        return _blank(self.value(value)) if found is None else found

    def block(self, block: Block) -> list[tuple[Any, Names]]:
        for op in block.ops:
            self.run(op, True)
        return list(map(self.pair, block.yields))

    def pair(self, value: Value) -> tuple[Any, Names]:
        return self.value(value), self.names.get(value)

    def bind(self, targets: list[Value], pairs: list[tuple[Any, Names]]) -> None:
        for target, (value, names) in zip(targets, pairs, strict=True):
            self.values[target] = value
            if self.is_active(target):
                self.names[target] = _blank(value) if names is None else names

    def run(self, op: Op, is_inside: bool) -> None:
        if isinstance(op, Call):
            self.call(op, is_inside)
        else:
            self.bind(op.results, self.loop(op) if isinstance(op, Loop) else self.branch(op))

    def loop(self, op: Loop) -> list[tuple[Any, Names]]:
        state = list(map(self.pair, op.initial))
        steps: Any = range(*map(self.value, op.bounds)) if op.bounds else itertools.count()
        for count, k in enumerate(reversed(steps) if op.descending else steps):
            if op.conditional and not state[0][0]:
                break
            if not (op.bounds or self.opens_masks):
                self.passes[op] = max(self.passes[op], count + 1)
            elif not op.bounds and count > 2 * self.passes[op]:
                break
            if op.conditional and self.undoing is not None and count > _LONGEST_DETOUR:
                raise _Raised
            self.bind(op.body.params, [(k, None), *state])
            state = self.block(op.body)
        return state

    def branch(self, op: Op) -> list[tuple[Any, Names]]:
        taken, other = op.blocks if self.value(op.args[0]) else op.blocks[::-1]
        is_uncertain = self.traced.storage.root(op.args[0]) in self.deciding
        self.has_branches |= is_uncertain
        if not (is_uncertain and self.reach):
            return self.block(taken)
        self.uncertainty += 1
        try:  # both arms fill their tapes, so a reverse sweep empties them in the opposite order
            if op.backward:
                found, others = self.block(taken), self.detour(other)
            else:
                others, found = self.detour(other), self.block(taken)
        finally:
            self.uncertainty -= 1
        for k, (value, theirs) in enumerate(others):
            mine, is_written = found[k][1], self.traced.storage.is_written(op.results[k])
            if theirs is None or type(value) is list or np.shape(value) != np.shape(found[k][0]):
                continue
            if is_written and type(mine) is np.ndarray:
                mine[...] = self.unions.joined(mine, theirs)
            else:
                found[k] = found[k][0], self.unions.joined(0 if mine is None else mine, theirs)
        return found

    def detour(self, arm: Block) -> list[tuple[Any, Names]]:
        """Run an arm that is not taken. It leaves only its names, and what it puts on tapes."""
        outer, self.undoing = self.undoing, []
        try:
            found, has_failed = self.block(arm), False
        except Exception:  # the arm was not meant for these values
            found, has_failed = [], True
        undoing, self.undoing = self.undoing, outer
        for is_tape, undo in reversed(undoing):
            if has_failed or not is_tape:
                undo()
        return found

    def call(self, op: Call, is_inside: bool) -> None:
        fn, rule = op.fn, op.rule
        if fn is markers.RAISE:
            raise _Raised
        if rule.effect and not op.results:
            return
        args = map_tree(self.value, op.args)
        kwargs = map_tree(self.value, op.kwargs) if op.kwargs else {}
        decided = self._decided_parts(op) if rule.form == "structural" else []
        if self.opens_masks and any(map(_is_mask, decided)):
            opened = {v: np.ones_like(self.value(v)) for v in decided if _is_mask(v)}
            args = map_tree(lambda v: opened.get(v, self.value(v)), op.args)
        if rule.writes and self.undoing is not None:
            self._remember(op, args)
        result = plainly(_MARKERS.get(fn, fn), *args, **kwargs)
        results = result if op.unpacks else [result][: len(op.results)]
        self.values.update(zip(op.results, results, strict=True))
        if not is_inside or not any(map(self.is_active, op.written or op.results)):
            return
        if rule.form == "constant":
            found = list(map(_blank, results))
        elif rule.form == "elementwise":
            found = [self._pointwise(op, args, result)]
        elif rule.form == "structural" and fn is not markers.SAME:
            self.has_masks |= any(map(_is_mask, decided))
            if self.reach is Reach.ANY_INDEX and not all(map(_is_mask, decided)):
                found = self._anywhere(op, result)
            else:
                found = self._structural(op, args, is_certain=not decided)
        else:
            names = map_tree(self.named, op.args[: rule.operands])
            found = spread(self.unions, op, names, args, kwargs, results)
        for target, value, each in zip(op.results, results, found, strict=True):
            is_number = type(value) is not np.ndarray and type(value) is not list
            self.names[target] = int(each) if is_number else each

    def _remember(self, op: Call, args: Any) -> None:
        assert self.undoing is not None
        target, is_tape = args[0], self.traced.storage.alias_set(op.args[0]) in self.tapes
        if type(target) is not list:
            undo = functools.partial(operator.setitem, target, args[1], np.array(target[args[1]]))
            self.undoing.append((False, undo))
            return
        for items in (target, self.names.get(op.args[0])):
            if items is not None and op.fn is list.append:
                self.undoing.append((is_tape, items.pop))
            elif items is not None and op.fn is list.pop and len(args) == 1:
                self.undoing.append((is_tape, functools.partial(items.append, items[-1])))
            elif items is not None:
                undo = functools.partial(operator.setitem, items, slice(None), list(items))
                self.undoing.append((is_tape, undo))

    def _pointwise(self, op: Call, args: Any, result: Any) -> Names:
        operands = op.args[1:] if op.fn is markers.WITH_SLOPE else op.args[: op.rule.operands]
        names = [self.names.get(v, 0) if isinstance(v, Value) else 0 for v in operands]
        if result is args[0] and len(names) == 1:
            return names[0]
        if op.fn is np.where and self.traced.storage.root(op.args[0]) not in self.deciding:
            found = np.where(args[0], *(self.names.get(v, 0) for v in op.args[1:]))
        else:
            found = functools.reduce(self.unions.joined, names)
        if type(result) is not np.ndarray:
            return found
        made = np.empty(result.shape, np.intp)
        made[...] = found
        return made

    def _decided_parts(self, op: Call) -> list[Value]:
        """The parts of an array's index that depend on the inputs."""
        if len(op.args) < 2 or op.fn in _MARKERS or is_list(op.args[0]):
            return []
        return [v for v in leaves(op.args[1]) if self.traced.storage.root(v) in self.deciding]

    def _anywhere(self, op: Call, result: Any) -> list[Names]:
        """Read from any entry of an array, or write to any."""
        target = self.named(op.args[0])
        moved = self.unions.collected((), 0, target if op.results else self.named(op.args[-1]))
        if op.results and self.traced.storage.is_written(op.results[0]):
            target[...] = moved
            return [target[map_tree(self.value, op.args[1])]]
        if op.results:
            return [np.full(np.shape(result), moved)]
        target[...] = self.unions.joined(target, moved)
        return []

    def _structural(self, op: Call, args: Any, is_certain: bool) -> list[Names]:
        fn, unions = op.fn, self.unions
        if fn in _MARKERS:
            return [_MARKERS[fn](*map(self.named, op.args))]
        target = self.named(op.args[0])
        if op.results:
            return [fn(target, *args[1:])]
        new, index = self.named(op.args[-1]), args[1]
        if fn in (list.append, list.insert):
            fn(target, *args[1:-1], new)
        elif fn is operator.setitem and is_certain and not self.uncertainty:
            target[index] = new
        elif fn == np.add.at:  # an entry that is named twice is collected at its last place
            old = np.array(target[index])
            target[index] = np.arange(old.size).reshape(old.shape)
            last = np.array(target[index])
            target[index] = unions.collected((old.size,), last, unions.joined(old, new))[last]
        elif is_list(op.args[0]) and fn is not helpers.add_at and np.ndim(new):
            target[index] = new
        else:
            target[index] = unions.joined(target[index], new)
        return []


def _compile(
    derivative: Evaluator, args: Any, kwargs: Any, attempts: compilation.Attempts
) -> tuple[Any, _Program]:
    def trace(cx: Context) -> Traced:
        given = compilation.explore(cx, derivative.example(args, kwargs))
        cx.routines.are_forbidden = True
        call = BoundCall(Emitter(cx), given.callee, derivative.request, given.args, given.kwargs)
        return Traced(cx, call.body, call.inputs)

    traced: Traced = attempts.run(trace)
    start, inputs = attempts.cx.builder.block, attempts.cx.inputs
    if not can_run_again(traced.block, traced.storage) or any(map(routine_of, calls(traced.block))):
        raise NotStatic("it has effects, or is recursive")
    if any(map(is_list, [*traced.inputs, *traced.outputs])):
        raise NotStatic("a Jacobian is taken of a long list")
    start.params = list(inputs.leaves)
    program = _Program(start, traced, rigidity.is_rigid(start, traced.block, traced.storage))
    return inputs.guard.build(list(inputs.leaves.values())), program


def pattern_of(derivative: Evaluator, args: Any, kwargs: Any, reach: Reach) -> Pattern | None:
    """That of the function of `derivative`. None if it cannot run aside, or raises."""
    make = functools.partial(_compile, derivative, args, kwargs)
    for options in (Options(expects_nothing=True), Options()):
        versions = versions_for((key_of(derivative.fun), derivative.request, options, "pattern"))
        version, given = versions.find(derivative.fun, args, kwargs, make, options)
        if version.code is not None:
            break
    else:
        return None
    found = _found_by(run := functools.partial(_Run, version.code, given, reach, Counter()), False)
    if found is not None and version.code.is_rigid:
        facts = rigidity.facts_about(given)

        def surely_holds(args: Any, kwargs: Any) -> bool:
            inputs = version.guard(derivative.fun, args, kwargs)
            return bool(inputs) and rigidity.facts_about(inputs) == facts

        return found[0]._replace(surely_holds=surely_holds)
    if found is not None and found[1] and reach:
        if (wider := _found_by(run, True)) is not None and wider[0].shape == found[0].shape:
            return united(found[0], wider[0])
    return found and found[0]


def _found_by(start: Callable[[bool], _Run], opens_masks: bool) -> tuple[Pattern, bool] | None:
    """The pattern of one run, and whether that met a mask which the inputs decide."""
    try:
        with np.errstate(all="ignore"):
            run = start(opens_masks)
            run.block(run.traced.block)
    except (_Raised, ArithmeticError, LookupError, TypeError, ValueError):
        return None  # the real call will tell
    names = np.concatenate(
        [np.zeros(0, np.intp), *(np.ravel(run.named(y)) for y in run.traced.outputs)]
    )
    rows, columns = run.unions.spelled_out(names)
    return Pattern(rows, columns, (len(names), run.unions.inputs), run.has_branches), run.has_masks
