"""Whether a loop may close in on a point, as bisection does.

Its result then moves with the input only through the outcomes of a test:

    for _ in range(50):
        step /= 2
        x += step * ((x + step) ** 2 < a)

The test depends on a float that the loop keeps, and *chooses* that float's next value: by a branch,
a mask, an index or a factor. Clipping does too, but chooses one of the test's own operands.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from s2s.analysis.storage import parent_of
from s2s.ir.nodes import Block, Call, Loop, Op, Value, calls, flows, reachable, walk
from s2s.ir.routines import routine_of
from s2s.rules import ties


def is_comparison(op: Call) -> bool:
    return op.test is not None and op.test.tied is ties.level


def may_narrow(loop: Loop, test: Call) -> bool:
    if any(map(routine_of, walk(loop.body))):  # it may make the choice
        return True
    sources = _sources(loop.body)
    tested = reachable(test.operands(), sources)
    slots = [slot for slot in loop.slots() if slot.param in tested and _is_real(slot.param)]
    written = {target for target, _ in _writes(loop.body) if target in tested and _is_real(target)}
    kept = reachable([*(slot.yielded for slot in slots), *written], sources)
    if not is_comparison(test):  # a sign or a position needs no branch to make the choice
        return test.results[0] in kept
    state = {slot.param for slot in slots} | written
    for op in walk(loop.body):
        is_where = isinstance(op, Call) and op.fn is np.where
        for result, options in _choices(op, test, sources):
            if result in kept and _is_real(result) and options.isdisjoint(test.operands()):
                if not is_where or any(not state.isdisjoint(_bases(v)) for v in options):
                    return True
    return False


def _sources(body: Block) -> dict[Value, list[Value]]:
    """What each value is computed from, or is written from, or is chosen by."""
    sources: dict[Value, list[Value]] = defaultdict(list)
    for op in walk(body):
        given = op.operands() if not isinstance(op, Loop) else []
        for result in op.results:
            sources[result] += given
        for source, target in flows(op):
            sources[target].append(source)
        for target, _ in _writes(Block(ops=[op])):
            sources[target] += given
    return sources


def _choices(
    op: Op, test: Call, sources: dict[Value, list[Value]]
) -> Iterator[tuple[Value, set[Value]]]:
    """What the operation makes or writes by the outcome of `test`, each with its options."""
    if isinstance(op, Loop):
        return
    deciding = [value for value in op.operands() if not _is_real(value)]
    if test.results[0] not in reachable(deciding, sources):
        return
    for result in op.results:
        yield result, set(sources[result])
    for target, write in _writes(Block(ops=[op])):
        yield target, set(write.operands())


def _writes(block: Block) -> Iterator[tuple[Value, Call]]:
    for op in calls(block):
        if op.rule.writes and isinstance(op.args[0], Value):
            yield _bases(op.args[0])[-1], op


def _bases(value: Value) -> list[Value]:
    """The value, and the arrays that it is a view of."""
    parent = parent_of(value)
    return [value] if parent is None else [value, *_bases(parent)]


def _is_real(value: Value) -> bool:
    held = getattr(value.type, "item", value.type)
    return hasattr(held, "kinds") and any(kind.dtype.kind == "f" for kind in held.kinds)
