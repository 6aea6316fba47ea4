"""Lower the call that a transform differentiates into a block of its own, and analyse it."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterator
from typing import Any

from s2s import pipeline
from s2s.analysis.activity import ActiveUnknown, Activity
from s2s.analysis.exact_zeros import may_meet_infinity
from s2s.analysis.storage import Aliasing, Storage, aliasing, is_list
from s2s.driver.engine import Body, Leaves
from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Value, definitions
from s2s.ir.types import is_mutable
from s2s.specialize import calls, runtime_lists
from s2s.specialize.context import Context
from s2s.specialize.guards import Path
from s2s.specialize.values import (
    Abstract,
    Bundle,
    Frame,
    Lazy,
    Lesson,
    Maybe,
    Ref,
    Slot,
    clock,
)
from s2s.transforms.steep_ties import watch_in_forward
from s2s.transforms.ties import watch_tests


class Traced:
    """A call of the function, in a block of its own that is ready for a transform."""

    def __init__(self, cx: Context, body: Body, inputs: Leaves, is_forward: bool = False) -> None:
        if cx.options.is_trial and cx.options.is_fragment and cx.active_calls:
            raise NotStatic("a trial must see each derivative that the function takes")
        self.cx = cx
        self.inputs = [self._watched(leaf) for leaf in inputs]
        start = next(clock)
        cx.heap.begin()
        cx.order, cx.takes_derivatives = cx.order + 1, True
        try:
            with cx.builder.inside(Block()) as self.block:
                outputs, self.result = body(self.inputs, lambda fn, a, k: calls.call(cx, fn, a, k))
        finally:
            cx.order -= 1
            changes, _ = cx.heap.undo()
        _require_in_step(cx, changes, start)
        _require_distinct(cx, changes)
        for slot, value in changes.items():
            cx.heap.write(slot, value)
        outer = [value for slot, value in changes.items() if slot[0].born < start]
        own = set(definitions(self.block))
        values = (item for item in reached(cx, [self.result, *outer]) if isinstance(item, Value))
        self.kept = [value for value in dict.fromkeys(values) if value in own]
        self.block.yields = [*outputs, *self.kept]
        storage = pipeline.analyse(self.block, externals_are_read=False)
        self.storage = pipeline.restructure_loops(cx, storage)
        self.outputs = self.block.yields[: len(outputs)]
        _require_apart(cx, self.storage)
        try:
            self.activity = Activity(self.storage, self.inputs, self.outputs)
        except ActiveUnknown:
            runtime_lists.learn(cx.facts, ((Lesson.EXPAND_ALL, True),))
            raise
        options = cx.options
        is_inner = cx.order > 0 or options.is_fragment or options.is_trial
        watch_tests(self.block, self.activity, is_inner, options.has_met_nan, is_forward)
        if is_forward:
            watch_in_forward(self.storage, self.activity)
        cx.may_meet_infinity |= may_meet_infinity(self.block, self.activity)

    def _watched(self, leaf: Value) -> Value:
        watched = self.cx.builder.call(markers.SAME, leaf)
        watched.name, watched.hint, watched.varied = leaf.name, leaf.hint, True
        return watched

    def analyse_again(self) -> None:
        self.storage = Storage(self.block)
        self.activity = Activity(self.storage, self.inputs, self.outputs)

    def splice(self) -> None:
        """Move the operations to where the call was made."""
        builder = self.cx.builder
        builder.block.ops += self.block.ops
        for old, new in zip(self.kept, self.block.yields[len(self.outputs) :], strict=True):
            old.varied = True
            if old is not new:  # it was merged with another, but variables still name it
                builder.typed(markers.SAME, (new,), {}, None).define(old)


def path_of(container: Abstract) -> Path | None:
    """Where the caller has it, also if it is a stand-in."""
    while getattr(container, "mirror", None) is not None:
        container = container.mirror
    return getattr(container, "path", None)


def reached(cx: Context, pending: list[Abstract]) -> Iterator[Abstract]:
    """All that abstract values lead to."""
    seen = set()
    while pending:
        yield (item := pending.pop())
        if isinstance(item, tuple | list | dict):
            pending += item.values() if isinstance(item, dict) else item
        elif isinstance(item, Bundle | Maybe | Lazy):
            pending += vars(item).values()
        elif isinstance(item, Ref) and item not in seen:
            seen.add(item)
            if item.kind == "iterator":
                raise NotStatic("an iterator outlives a differentiated call")
            keys = item.names if isinstance(item, Frame) else [None]
            pending += [
                getattr(item, "parent", None),
                *(cx.heap.slots.get((item, key)) for key in keys),
            ]


def _require_in_step(cx: Context, changes: dict[Slot, Abstract], start: int) -> None:
    """A stand-in passes its writes on to its original, but does not see those by other names."""

    def entries(content: Any) -> dict[Hashable, Abstract]:
        return dict(enumerate(content)) if isinstance(content, tuple) else dict(cx.usable(content))

    for (stand_in, _), content in changes.items():
        original = stand_in.mirror
        if original is None or original.born > start or (original, None) not in changes:
            continue
        if original.path and sum(known is original for known in cx.inputs._explored.values()) < 2:
            continue
        now, mine = entries(changes[original, None]), entries(content)
        for key, old in entries(cx.heap.peek((original, None))).items():
            if now.get(key) is not old and now.get(key) is not mine.get(key):
                raise NotStatic("a differentiated container may be changed under another name")


def _require_distinct(cx: Context, changes: dict[Slot, Abstract]) -> None:
    """A container that was copied must not turn out to be another one too, in a later call."""
    originals = [path_of(ref) for ref, _ in changes if ref.mirror is not None]
    for cls in dict.fromkeys(type(path.example) for path in originals if path):
        alike = [path for _, path in cx.inputs.objects.values() if type(path.example) is cls]
        if len(alike) > 1:
            identities = ", ".join(f"id({path.variable})" for path in alike)
            cx.inputs.guard.reject(f"len({{{identities}}}) < {len(alike)}")


def _require_apart(cx: Context, storage: Storage) -> None:
    """What a differentiated call writes must not be among its other inputs under another name."""

    def origin(value: Value) -> Value | None:
        op = value.op
        while isinstance(op, Call) and (
            op.fn is markers.SAME or aliasing(op) is not Aliasing.FRESH
        ):
            value, op = op.args[0], op.args[0].op
        is_item = (
            isinstance(op, Call) and op.fn in (operator.getitem, list.pop) and is_list(op.args[0])
        )
        return (
            value if value in cx.inputs.leaves or (isinstance(op, Call) and not is_item) else None
        )

    arrays = [value for value in storage.externals if is_mutable(value.type)]
    for value in filter(storage.is_written, arrays):
        for other in arrays:
            if other is not value and is_list(other) == is_list(value):
                if origin(value) is None or origin(other) in (None, origin(value)):
                    raise NotStatic("an input that is written may overlap another")
