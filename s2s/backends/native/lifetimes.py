"""What kernels need of the whole program: who uses each value, and how long memory lasts."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

from s2s.analysis.storage import Region, Storage, aliasing, is_list
from s2s.ir.nodes import Block, Call, Loop, Op, Value, blocks_under, walk
from s2s.ir.types import Type, is_mutable


class Lifetimes:
    def __init__(self, block: Block, storage: Storage) -> None:
        """`storage` is from before the tapes were packed, when it could still see their items."""
        self.storage = storage
        self.uses: dict[Value, list[tuple[Block, float]]] = defaultdict(list)
        """The block and the order of each operation that needs a value's entries."""
        self.in_memory: set[Value] = set()
        """The values that some operation cannot take as formulas."""
        self.lasting: set[Region] = set()
        """Regions whose arrays may be needed, by reference, after the pass that made them."""
        self.fields: dict[Region, list[Type]] = {}
        """The types in the tuples of each packed tape."""
        self._writes: dict[Hashable, list[int]] = {}
        for inner in blocks_under(block):
            for op in inner.ops:
                if not (isinstance(op, Call) and op.rule.measures):
                    for value in op.operands():
                        self.uses[value].append((inner, storage.order[op]))
                if isinstance(op, Call) and (op.rule.mixes or op.fn is list.append):
                    self.in_memory.update(op.operands())
            for value in inner.yields:
                self.uses[value].append((inner, storage.end[storage.owner[inner]] + 0.5))
        for op in walk(block):
            if isinstance(op, Loop):
                self._carried(op)
            elif isinstance(op, Call) and op.fn is list.pop and op.unpacks:
                tape = op.args[0]
                source = tape.op.args[:1] if isinstance(tape.op, Call) else ()
                for value in (tape, *source):
                    self.fields[storage.region(value)] = [result.type for result in op.results]

    def _carried(self, loop: Loop) -> None:
        """A carried array is copied after each pass, unless something could tell."""
        for _, param, yielded, _ in loop.slots():
            if is_mutable(param.type) and not is_list(param):
                is_moved = self._is_own(yielded, loop.body) and loop.body.yields.count(yielded) == 1
                if self.storage.is_written(param) and not is_moved:
                    self.lasting.add(self.storage.region(param))

    def _is_own(self, value: Value, block: Block) -> bool:
        op = value.op
        is_item = (
            isinstance(op, Call)
            and bool(op.args)
            and isinstance(op.args[0], Value)
            and is_list(op.args[0])
        )
        is_fresh = isinstance(op, Call) and aliasing(op) == "fresh" and not is_item
        return is_fresh and self.storage.home.get(value) is block

    def is_item(self, value: Value) -> bool:
        """Whether a list may hold it."""
        return any(isinstance(member, tuple) for member in self.storage.region(value).members)

    def is_lasting(self, value: Value) -> bool:
        return self.storage.region(value) in self.lasting or self.is_item(value)

    def may_wait(self, value: Value, op: Op, reads: Iterable[Any]) -> bool:
        """Whether each use of `value` is in the block of `op`, before any write to `reads`."""
        storage, uses = self.storage, self.uses[value]
        if any(block is not storage.place[op] for block, _ in uses):
            return False
        last = max((order for _, order in uses), default=0)
        for region in reads:
            if region not in self._writes:
                self._writes[region] = sorted(storage.order[write] for write in region.writes)
            orders = self._writes[region]
            k = bisect.bisect_right(orders, storage.order[op])
            if k < len(orders) and orders[k] < last:
                return False
        return True
