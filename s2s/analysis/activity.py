"""Find the values that need derivatives.

A value is active when it is *varied* (depends on a differentiated input) and *useful* (can
influence an output). This is Hascoët and Pascual's activity analysis, but flow-insensitive: two
graph searches, which leave the IR unchanged. It is done on roots, so a write activates every view:

    buf = np.zeros(3)    # active, because of the write
    tail = buf[1:]
    tail[0] = x
    return buf.sum()

When unsure, answer "active": a needless derivative costs time, a missing one gives a wrong number.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from s2s.analysis.storage import Storage, stored_in_list
from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.nodes import Call, Op, Value, flows, leaves, reachable, walk
from s2s.ir.types import can_vary


class ActiveUnknown(NotStatic):
    """A derivative reaches a call that was emitted in the hope that none would."""


def sources_of(op: Call) -> list[Value]:
    """The operands whose derivatives the call passes on."""
    if op.rule.form == "constant":
        return []
    if op.fn is markers.NEW_LIST:
        return stored_in_list(op)
    if op.fn is list.pop:
        return [op.args[0]]
    if op.rule.writes:
        return [op.args[-1]]
    return op.operands() if op.rule.form == "unknown" else leaves(op.args[: op.rule.operands])


def targets_of(op: Call) -> list[Value]:
    return [*op.results, *op.written] if op.rule.updates else op.results or list(op.written)


class Activity:
    def __init__(self, storage: Storage, inputs: Iterable[Value], outputs: Iterable[Value]) -> None:
        self.root = root = storage.root
        onward: dict[Value, list[Value]] = defaultdict(list)
        back: dict[Value, list[Value]] = defaultdict(list)
        unknown = []
        for op in walk(storage.block):
            pairs: Iterable[tuple[Value, Value]] = flows(op)
            if isinstance(op, Call):
                pairs = [(source, target) for source in sources_of(op) for target in targets_of(op)]
                if op.rule.form == "unknown":
                    unknown.append(op)
            for source, target in pairs:
                if can_vary(source.type) and can_vary(target.type):
                    onward[root(source)].append(root(target))
                    back[root(target)].append(root(source))
        self.varied = reachable(map(root, inputs), onward)
        self._active = self.varied & reachable(map(root, outputs), back)
        for op in unknown:
            if any(map(self.is_active, targets_of(op))) and any(map(self.is_active, op.operands())):
                name = getattr(op.fn, "__name__", op.fn)
                failure = ActiveUnknown(f"no derivative is known for `{name}`", is_refusal=True)
                failure.position = op.position
                raise failure

    def is_active(self, value: Value) -> bool:
        return self.root(value) in self._active

    def has_derivative(self, op: Op) -> bool:
        """Whether the operation, or any inside it, makes or changes an active value."""
        if isinstance(op, Call):
            touched = [*targets_of(op), *op.written]
            return op.rule.form != "constant" and any(map(self.is_active, touched))
        inside = (inner for block in op.blocks for inner in block.ops)
        return any(map(self.is_active, op.results)) or any(map(self.has_derivative, inside))

    def used_in(self, op: Op) -> list[Value]:
        """The active values whose derivatives a branch or loop touches, its own included."""
        used = [source for source, target in flows(op) if self.is_active(target)]
        for inner in (inner for block in op.blocks for inner in block.ops):
            if not isinstance(inner, Call):
                used += self.used_in(inner)
            elif self.has_derivative(inner):
                used += [*sources_of(inner), *inner.written]
        return [value for value in dict.fromkeys(used) if self.is_active(value)]
