"""Find the long loops that threads can share, and cut each out as a kernel over a `range`.

`analysis.independence` says whether passes can run at once. A loop with tapes is shared together
with its reverse or not at all, because each thread keeps tapes of its own. `runtime.native.shares`
runs them.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from s2s.analysis.independence import arrays_added_to, example_count
from s2s.analysis.storage import Storage, is_list
from s2s.backends.native.code import NotNative
from s2s.backends.native.kernel import inputs_of, kernel_text
from s2s.backends.native.lifetimes import Lifetimes
from s2s.backends.native.outlining import Part
from s2s.ir import markers
from s2s.ir.nodes import (
    Block,
    Call,
    Const,
    Loop,
    Op,
    Value,
    calls,
    free_values,
    made_by,
    users_in,
)
from s2s.ir.types import Number, example_size, integer
from s2s.runtime.native import shares

_UNKNOWN_PASSES = 8


@dataclass(eq=False)
class SharedLoop:
    loop: Loop
    sums: list[Value]
    """The arrays from outside that it only adds to."""
    tapes: list[Value]
    """Those that it fills."""
    effort: int
    is_uneven: bool

    @property
    def ops(self) -> list[Op]:
        return [*(tape.op for tape in self.tapes if tape.op), self.loop]

    def as_part(self, ops: list[Op], lifetimes: Lifetimes) -> Part:
        """Its kernel takes any range, and any starts for the totals. Raises `NotNative`."""
        loop, original = self.loop, self.loop.args
        bounds = [Value(integer(), name) for name in ("start", "stop", "step")]
        starts, results = [value.twin() for value in loop.initial], [*self.tapes, *loop.results]
        step = bounds[2] if self.is_uneven else loop.bounds[2]  # a constant step allows SIMD
        loop.args = ((*bounds[:2], step), starts)
        try:
            given = [*starts, *(v for v in inputs_of(ops) if v not in (*bounds, *starts))]
            text = kernel_text(Block([*bounds, *given], ops, results), lifetimes)
        finally:
            loop.args = original
        if set(ops) != set(self.ops) or text.call_outs:
            raise NotNative("the threads would share a list, or wait for Python")
        threads = {
            "effort": self.effort,
            "sums": tuple(map(given.index, [*starts, *self.sums])),
            "totals": len(starts),
            "tapes": len(self.tapes),
            "is_uneven": self.is_uneven,
        }
        operands = [*loop.bounds, *loop.initial, *given[len(starts) :]]
        return Part(Block(operands, ops, results), text, threads)


def shared_loops(ops: list[Op], block: Block, storage: Storage) -> list[SharedLoop]:
    """Those among `ops` that repay threads here. `storage` is from before the tapes were packed."""
    sums = {op: arrays_added_to(op, storage) for op in ops if isinstance(op, Loop)}
    loops = [loop for loop, arrays in sums.items() if arrays is not None]
    users, found = users_in(block), []
    for loop in loops:
        if not (tapes := _changed_lists(loop)):
            group = [loop]
        elif (reverse := _reverse_of(loop, tapes, users, storage)) in loops:
            group = [loop, reverse]
        else:
            continue
        effort = sum(_effort(each.body, (each,)) for each in group) // len(group)
        spare = sum(example_size(a.number.shape) for each in group for a in sums[each] or ())
        whole = example_count(loop, ()) * effort - 4 * spare
        if shares.threads_for(whole) > 1:
            is_uneven = any(op.blocks for op in loop.body.ops)
            for each in group:
                filled = tapes if each is loop else []
                found.append(SharedLoop(each, sums[each] or [], filled, effort, is_uneven))
    return found


def _changed_lists(loop: Loop) -> list[Value]:
    written = {value for op in calls(loop.body) for value in op.written}
    return [value for value in free_values(loop.body) if is_list(value) and value in written]


def _reverse_of(
    loop: Loop, tapes: list[Value], users: dict[Value, list[Op | None]], storage: Storage
) -> Any:
    """The loop that empties the tapes which this one fills, if that is all that uses them."""
    places = defaultdict[Any, set[Loop]](set)
    for tape in tapes:
        maker = made_by(tape, markers.NEW_LIST)
        if maker is None or maker.args:
            return None
        for op in users[tape]:
            if not isinstance(op, Call) or op.args[0] is not tape or not storage.loops[op]:
                return None
            places[op.fn].add(storage.loops[op][0])
    if places.keys() != {list.append, list.pop} or places[list.append] != {loop}:
        return None
    reverse, *others = places[list.pop]
    has_same_range = list(map(_identity, loop.bounds)) == list(map(_identity, reverse.bounds))
    is_reverse = reverse.backward and not loop.backward and reverse.descending != loop.descending
    is_pair = is_reverse and has_same_range and not others
    return reverse if is_pair and set(_changed_lists(reverse)) == set(tapes) else None


def _identity(value: Value) -> Any:
    return value.value if isinstance(value, Const) else value


def _effort(block: Block, around: tuple[Loop, ...]) -> int:
    """How many operations on single entries one run of the block makes."""
    total = 0
    for op in block.ops:
        if isinstance(op, Loop):
            passes = (example_count(op, around) if op.bounds else 0) or _UNKNOWN_PASSES
            total += passes * _effort(op.body, (*around, op))
        elif op.blocks:
            total += max(_effort(arm, around) for arm in op.blocks)
        else:
            is_move = isinstance(op, Call) and (op.rule.form == "structural" or op.rule.measures)
            values = op.results if is_move else [*op.operands(), *op.results]
            shapes = [value.type.shape for value in values if isinstance(value.type, Number)]
            total += max(map(example_size, shapes), default=1)
    return total
