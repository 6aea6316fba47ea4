"""Estimate the memory of a derivative, and choose the loops that must be checkpointed.

Sizes are those of the call that is being compiled, and the guard keeps later calls near them. Any
new array is taken to stay on the tape, so the estimate errs on the high side. Only the chunks of a
checkpointed loop are sized by what a trial sweep really stores.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator

from s2s.analysis.activity import Activity
from s2s.analysis.exact_zeros import Zeros
from s2s.analysis.storage import Aliasing, Storage, aliasing, is_list
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Value, calls, clone, definitions, uses
from s2s.ir.types import Dim, Number, Symbol, derive
from s2s.runtime.schedule import RESERVED_SNAPSHOTS, mean_repeats
from s2s.transforms import algebra
from s2s.transforms.adjoint import Adjoint
from s2s.transforms.chunks import can_chunk, chunk

_OBJECT, _ARRAY = 32, 128
"""Bytes for a float on a tape, and for the header of an array."""
_ENDLESS = 1 << 30
"""The iterations of a loop that only a run can count."""
_MOST_PLANNED = 1 << 20
"""The most iterations that chunks are planned for."""
_WORKING_STATES = 4
"""Beside its snapshots, a checkpointed loop holds its first state, its present one and adjoints."""
_LIST_BYTES = 256
"""Bytes that a list of unknown length is hoped to hold, for each entry of the largest array."""


def over_the_limit(size: int, limit: int, why: str) -> MemoryError:
    return MemoryError(f"the call needs {size:,} bytes, and memory_limit is {limit:,}: {why}")


class Estimate:
    def __init__(self, storage: Storage, activity: Activity, is_native: bool) -> None:
        self.storage, self.activity = storage, activity
        self.slack = 1.6 if is_native else 1.0  # a workspace grows by half, and has small items
        self._chunks: dict[Loop, int] = {}
        self._read: dict[Symbol, int] = {}
        self._most_unknown = sys.maxsize
        values = [*storage.externals, *definitions(storage.block)]
        dims = [n for v in values if isinstance(v.type, Number) for n in v.type.shape or ()]
        self._longest = max((self._length(n) or 0 for n in dims), default=0)

    def conditions(self) -> list[str]:
        """For the guard: the calls to which the estimate does not apply."""
        return [f"not {n // 2} <= {symbol.formula} <= {n}" for symbol, n in self._read.items()]

    def _length(self, dim: Dim) -> int | None:
        if isinstance(dim, int):
            return dim
        if dim.example is not None and dim.formula:
            self._read[dim] = dim.example
        return dim.example

    def _bytes(self, value: Value) -> int:
        if not isinstance(value.type, Number):
            return 0
        if value.type.is_scalar:
            return _OBJECT
        size = math.prod(self._length(n) or self._longest for n in value.type.shape or ())
        size = size if self._is_sized(value) else min(size, self._most_unknown)
        return _ARRAY + size * value.type.dtype.itemsize

    def _is_sized(self, value: Value) -> bool:
        return None not in map(self._length, value.number.shape or ())

    def be_hopeful(self) -> None:
        """Where a limit is only a guide: take no unknown array to be larger than all known ones."""
        known = [v for v in definitions(self.storage.block) if isinstance(v.type, Number)]
        sizes = [self._bytes(v) for v in known if self.activity.is_active(v) and self._is_sized(v)]
        self.slack, self._most_unknown = 1, max(max(sizes, default=0) // 8, self._longest)

    def _iterations(self, loop: Loop) -> int:
        terms = [getattr(bound.type, "length", None) for bound in loop.bounds]
        if not terms or None in terms:
            return _ENDLESS
        count = self._length(derive("len(range({}, {}, {}))", *terms))
        return _ENDLESS if count is None else count

    def _made_by(self, op: Op) -> int:
        if isinstance(op, Call):
            is_copied = aliasing(op) is Aliasing.FRESH or any(
                map(self.storage.is_written, op.results)
            )
            return sum(map(self._bytes, op.results)) if is_copied else 0
        return sum(self._made_by(inner) for block in op.blocks for inner in block.ops)

    def _tape(self, op: Op) -> int:
        if isinstance(op, Call) or not self.activity.has_derivative(op):
            return self._made_by(op)
        once = sum(self._tape(inner) for block in op.blocks for inner in block.ops)
        return once * self._iterations(op) if isinstance(op, Loop) else once

    def _outer_loops(self, block: Block) -> Iterator[Loop]:
        for op in block.ops:
            if isinstance(op, Loop):
                yield op
            else:
                yield from (loop for arm in op.blocks for loop in self._outer_loops(arm))

    def _state(self, loop: Loop) -> int:
        written = {self.storage.root(v) for op in calls(loop.body) for v in op.written}
        outer = [root for root in written if not self.storage.is_local(root, loop)]
        return _OBJECT + sum(map(self._bytes, [*loop.carried, *outer]))

    def _least_state(self, loop: Loop) -> int:
        arrays = [v for v in loop.carried if self.activity.is_active(v) and not is_list(v)]
        known = [v for v in arrays if all(self._length(n) for n in v.number.shape or ())]
        return sum(self._bytes(v) - _ARRAY for v in known if v.number.rank)

    def checkpoint_loops(self, block: Block, limit: int) -> None:
        """This changes the block, whose storage and activity must be analysed again."""
        inputs = sum(self._bytes(v) for v in self.storage.externals if self.activity.is_active(v))
        loops = [
            op for op in block.ops if isinstance(op, Loop) and self.activity.has_derivative(op)
        ]
        if (least := 2 * max(map(self._least_state, loops), default=0)) > limit:
            raise over_the_limit(least, limit, "that is a loop's state and its adjoint alone")
        self._fit(block, int(limit / self.slack) - 2 * inputs)
        for loop, size in self._chunks.items():
            chunk(loop, size)

    def _fit(self, block: Block, room: int) -> None:
        loops = sorted(self._outer_loops(block), key=self._tape)
        room -= 2 * (sum(map(self._made_by, block.ops)) - sum(map(self._made_by, loops)))
        for k, loop in enumerate(loops):  # the small ones leave their room to the others
            share = min(room // (len(loops) - k), need := self._tape(loop))
            if share < need and loop.snapshots is None and _can_repeat(loop):
                self._checkpoint(loop, share)
            room -= share

    def _checkpoint(self, loop: Loop, room: int) -> None:
        iteration, state = 2 * sum(map(self._tape, loop.body.ops)), self._state(loop)
        is_too_large = iteration > room // 2 and any(self._outer_loops(loop.body))
        if is_too_large:
            self._fit(loop.body, iteration := room // 2)
        room -= iteration + _WORKING_STATES * state
        size, stored = 1, 0
        if not is_too_large and can_chunk(loop) and self._keeps_shapes(loop):
            stored = self._stored_by_iteration(loop)
            room += max(iteration // 2 - stored, 0)  # what is not stored is free for the adjoint
            size = _best_chunk(min(self._iterations(loop), _MOST_PLANNED), room, stored, state)
        if size > 1:
            self._chunks[loop] = size
        loop.kwargs = {"snapshots": Const(_snapshots(room - (size - 1) * stored, state))}

    def _keeps_shapes(self, loop: Loop) -> bool:
        shapes = [{getattr(v.type, "shape", None) for v in slot} for slot in loop.slots()]
        return all(len(found) == 1 for found in shapes)

    def _stored_by_iteration(self, loop: Loop) -> int:
        """The bytes that a trial sweep puts on tapes in one iteration."""
        if any(self._outer_loops(loop.body)):
            return sum(map(self._tape, loop.body.ops))
        copies: dict[Value, Value] = {}
        body = clone(loop.body, copies)
        trial = Loop(args=(loop.bounds, []), blocks=[Block(body.params[:1], body.ops)])
        for slot, yielded in zip(loop.slots(), body.yields, strict=True):
            trial.carry(slot.initial, copies[slot.param], yielded, slot.result.twin())
        trial.conditional = loop.conditional
        storage = Storage(Block(ops=[trial], yields=list(trial.results)))
        inputs = list(filter(self.activity.is_active, storage.externals))
        outputs = [*trial.results, *filter(storage.is_written, inputs)]
        activity = Activity(storage, inputs, outputs)
        seeds = [(v, algebra.stand_in(v)) for v in outputs if activity.is_active(v)]
        Adjoint(storage, activity, outputs, Zeros.ANY).run(seeds, [])
        saved = {storage.root(op.args[1]) for op in calls(trial.body) if op.fn is list.append}
        return _ARRAY + sum(map(self._bytes, saved))  # and the tuple that holds them

    def directions_within(self, limit: int) -> int:
        """How many tangents one sweep can carry."""

        def held(op: Op) -> int:
            if isinstance(op, Call):
                is_active = any(map(self.activity.is_active, op.results))
                return self._made_by(op) if is_active else 0
            return sum(held(inner) for block in op.blocks for inner in block.ops)

        def listed(op: Op) -> int:
            if isinstance(op, Call):
                items = op.operands()[1:] if op.fn is list.append else []
                return sum(self._bytes(item) for item in items if self.activity.is_active(item))
            once = sum(listed(inner) for block in op.blocks for inner in block.ops)
            count = self._iterations(op) if once and isinstance(op, Loop) else 1
            if count != _ENDLESS:
                return once * count
            return min(once * self._longest, max(once, _LIST_BYTES * self._most_unknown))

        inputs = sum(self._bytes(v) for v in self.storage.externals if self.activity.is_active(v))
        made = sum(held(op) + listed(op) for op in self.storage.block.ops)
        room = int(limit / self.slack / self.slack)  # a list in a workspace leaves gaps as well
        return room // max(2 * inputs + made, 1) - 1


def _snapshots(room: int, state: int) -> int:
    return min(max(room // state, 1), RESERVED_SNAPSHOTS)


def _best_chunk(iterations: int, room: int, stored: int, state: int) -> int:
    """Share the room between a chunk's tape and the snapshots, so that the least runs again."""

    def repeats(size: int) -> float:
        return mean_repeats(-(-iterations // size), _snapshots(room - (size - 1) * stored, state))

    longest = min(max(room - state, 0) // stored + 1, iterations)
    return min(sorted({max(longest * k // 32, 1) for k in range(33)}), key=repeats)


def _can_repeat(loop: Loop) -> bool:
    """Random numbers cannot be drawn again, and a list that grows is a state too large to copy."""
    used = set(uses(loop.body))
    return not any(
        (op.rule.effect and used.intersection(op.results)) or any(map(is_list, op.written))
        for op in calls(loop.body)
    )
