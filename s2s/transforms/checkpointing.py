"""The reverse of a checkpointed loop, which runs iterations again from a few saved states.

    states = [the state on entry]
    for last in reversed(range(iterations)):
        state = copy(states[-1])
        while it is before `last`: run on to the next snapshot, and push a copy
        run iteration `last` and its adjoint; pop the state if it was that iteration's

A state is what the loop carries, and the outer memory that it writes. `next_snapshot` is the
schedule. Effects are dropped from the repeated body, and one whose result is used is refused.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from s2s.analysis.activity import Activity
from s2s.analysis.exact_zeros import Zeros
from s2s.analysis.storage import Storage, parent_of
from s2s.errors import UnsupportedError
from s2s.ir import markers
from s2s.ir.nodes import (
    Block,
    Const,
    If,
    Loop,
    Value,
    calls,
    clone,
    free_values,
    map_tree,
    remove_ops,
    uses,
)
from s2s.ir.types import BOOL, ListOf, integer, is_mutable
from s2s.runtime.schedule import next_snapshot
from s2s.transforms import algebra
from s2s.transforms.saved_values import count_iterations

Values = list[Value]


def _repeatable(body: Block) -> Block:
    """A copy without the effects, which have happened."""
    used = set(uses(body))
    for op in calls(body):
        if op.rule.effect and used.intersection(op.results):
            where = f"\n\n{op.position.excerpt()}\n" if op.position else ""
            raise UnsupportedError(
                f"checkpointed code runs again, and `{op.fn.__name__}` would not give the same "
                f"result.{where}\nCall it before the checkpointed code, and pass its result in."
            )
    copy = clone(body, {})
    kept = (markers.ENTER, markers.EXIT)
    remove_ops(copy, {op for op in calls(copy) if op.rule.effect and op.fn not in kept})
    return copy


class Replay:
    def __init__(self, adjoint: Any, op: Loop) -> None:
        """`adjoint` is the reverse sweep that has met the loop, and is built on this module."""
        self.adjoint, self.op, self.builder = adjoint, op, adjoint.builder
        storage, saved = adjoint.storage, adjoint.saved
        self.body = _repeatable(op.body)
        self.carried = list(op.carried)  # `count_iterations` adds to the loop's own
        self.buffers: Values = []
        self.outer: dict[Value, Value] = {}
        for value in free_values(self.body):
            writes = storage.alias_set(value).writes if is_mutable(value.type) else []
            root = storage.root(value)
            if any(storage.contains(op, write) for write in writes):
                self._bring_in(value)
                if root not in self.buffers:
                    self.buffers.append(root)
            elif adjoint.activity.is_active(value):
                self._bring_in(value)
        for value in free_values(self.body):
            if value not in self.buffers:
                self.outer[value] = saved.content(value, op)
        self.first = [saved.content(value, op) for value in [*op.initial, *self.buffers]]
        self.templates = [*op.carried, *self.buffers]
        self.bounds = map_tree(saved.value, op.bounds)
        if op.conditional:
            self.iterations = saved.value(count_iterations(op, saved))
        else:
            span = self.builder.call(range, *self.bounds)
            (self.iterations,) = self.builder.typed(len, (span,), {}, integer()).results
        assert op.snapshots is not None
        self.snapshots = saved.value(op.snapshots)

    def _bring_in(self, value: Value) -> None:
        """Make a view inside the body, so that it follows its root."""
        if self.adjoint.storage.root(value) is not value and value in free_values(self.body):
            parent, mapping = parent_of(value), {}  # type: ignore[var-annotated]
            assert parent is not None and value.op is not None
            view = clone(Block(ops=[value.op]), mapping)
            self.body = clone(self.body, mapping)
            self.body.ops[:0] = view.ops
            self._bring_in(parent)

    def _copied(self, state: Values) -> Values:
        return [algebra.own(self.builder, v) if is_mutable(v.type) else v for v in state]

    def _one_iteration(self, k: Value, state: Values) -> Block:
        builder, count = self.builder, len(self.carried)
        if self.bounds:
            start, _, step = self.bounds
            k = builder.call(operator.add, start, builder.call(operator.mul, k, step))
        given = dict(zip([*self.body.params, *self.buffers], [k, *state], strict=True))
        copy = clone(Block(ops=self.body.ops, yields=self.body.yields), self.outer | given)
        copy.yields += state[count:]
        return copy

    def _loop(
        self, bounds: tuple[Value, ...], first: Values, like: Values, body: Callable[..., Values]
    ) -> tuple[Loop, Values]:
        params = [value.twin() for value in like]
        loop = Loop(args=(bounds, []), blocks=[Block([Value(integer(), "k")])])
        with self.builder.inside(loop.body):
            again = body(loop.body.params[0], params)
        rows = zip(first, params, again, strict=True)
        results = [loop.carry(start, param, end, param.twin()) for start, param, end in rows]
        self.builder.add(loop)
        return loop, results

    def _when(self, condition: Value, action: Callable[[], object]) -> None:
        with self.builder.inside(Block()) as arm:
            action()
        self.builder.add(If(args=(condition,), blocks=[arm, Block()]))

    def _state_before(self, last: Value, stacks: Values) -> Values:
        builder, count = self.builder, len(self.carried)
        tops = [
            builder.typed(operator.getitem, (stack, Const(-1)), {}, like.type).results[0]
            for stack, like in zip(stacks, [Value(integer()), *self.templates], strict=True)
        ]
        at, *state = self._copied(tops)
        buffers = state[count:]

        def advance(k: Value, carried: Values) -> Values:
            block = self._one_iteration(k, carried + buffers)
            builder.block.ops += block.ops
            return block.yields[:count]

        def leg(_: Value, params: Values) -> Values:
            kept, start = builder.call(len, stacks[0]), params[1]
            stop = builder.call(next_snapshot, start, last, kept, self.snapshots, self.iterations)
            stop.name = "stop"
            carried = self._loop((start, stop, Const(1)), params[2:], self.carried, advance)[1]
            is_short = builder.call(operator.lt, stop, last)
            self._when(is_short, lambda: self._push(stacks, [stop, *carried, *buffers]))
            return [is_short, stop, *carried]

        like = [Value(BOOL, "is_short"), Value(integer(), "start"), *self.carried]
        first = [builder.call(operator.lt, at, last), at, *state[:count]]
        is_kept = builder.call(operator.eq, at, last)
        self._when(is_kept, lambda: [builder.call(list.pop, stack) for stack in stacks])
        legs, results = self._loop((), first, like, leg)
        legs.conditional = True
        return results[2:] + buffers

    def _push(self, stacks: Values, state: Values) -> None:
        for stack, value in zip(stacks, self._copied(state), strict=True):
            self.builder.do(list.append, stack, value)

    def run(self, slots: list[int], scalars: Values, last: Values) -> Values:
        """The adjoints of some carried values and outer scalars before the loop, from `last`."""
        builder, adjoint, op = self.builder, self.adjoint, self.op
        stacks, likes = [], [Value(integer(), "pass"), *self.templates]
        for like, value in zip(likes, [Const(0), *self.first], strict=True):
            stacks += builder.typed(markers.NEW_LIST, (value,), {}, ListOf(like.type)).results
            stacks[-1].name = f"{like.label or 'state'}_kept"

        def step_back(k: Value, seeds: Values) -> Values:
            state = self._state_before(k, stacks)
            block = self._one_iteration(k, state)
            inside = self.outer | dict(zip(self.templates, state, strict=True))
            arrays = {
                inside[value]: accumulator
                for value, accumulator in adjoint.accumulators.items()
                if value in self.buffers or value in self.outer
            }
            return self._reversed(block, slots, [inside[v] for v in scalars], state, arrays, seeds)

        forms = list(map(algebra.stand_in, [*(op.carried[k] for k in slots), *scalars]))
        loop, results = self._loop((Const(0), self.iterations, Const(1)), last, forms, step_back)
        loop.descending = True
        return results

    def _reversed(
        self,
        block: Block,
        slots: list[int],
        scalars: Values,
        state: Values,
        arrays: dict[Value, Value],
        seeds: Values,
    ) -> Values:
        block.yields = [block.yields[k] for k in slots]
        storage, carried = Storage(block), [state[k] for k in slots]
        activity = Activity(storage, [*carried, *scalars, *arrays], [*block.yields, *arrays])
        outputs, is_hasty = [*block.yields, *arrays], self.adjoint.selection.is_hasty
        inner = type(self.adjoint)(storage, activity, outputs, Zeros.ANY, is_hasty=is_hasty)
        if self.adjoint.selection.has_met_nan:
            inner.selection.guard_infinities()
            inner.selection.doubt_loops()
        inner.accumulators.update(arrays)
        inner.sums.update(zip(scalars, seeds[len(slots) :], strict=True))
        reverse = inner.run(zip(block.yields, seeds, strict=False), [*carried, *scalars])
        self.builder.block.ops += block.ops + reverse.ops
        return list(reverse.yields)
