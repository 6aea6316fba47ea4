"""Find the values that depend on some inputs at all: ints and bools too, unlike activity."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from s2s.analysis.storage import Storage
from s2s.ir.nodes import Block, Call, Loop, Op, Value, calls, flows, reachable, walk


def deciders(op: Op) -> list[Value]:
    """What decides which way a branch goes, or how often a loop runs."""
    if not isinstance(op, Loop):
        return [op.args[0]]
    return [*op.bounds, *op.carried[:1] * op.conditional]


def dependent_roots(storage: Storage, inputs: Iterable[Value]) -> set[Value]:
    """A shape does not count as depending on the entries of its array."""
    root, onward = storage.root, defaultdict(list)
    for op in walk(storage.block):
        if isinstance(op, Call):
            sources = [] if op.rule.measures else op.operands()
            pairs = [(a, b) for a in sources for b in (*op.results, *op.written)]
        else:
            written = [v for inner in calls(Block(ops=[op])) for v in inner.written]
            params = [param for block in op.blocks for param in block.params]
            decided = [*op.results, *params, *written]
            pairs = [*flows(op), *((a, b) for a in deciders(op) for b in decided)]
        for source, target in pairs:
            onward[root(source)].append(root(target))
    return reachable(map(root, inputs), onward)
