"""What kernels need to know of the whole program: who uses each value, and how long it lives.

This is escape analysis. An array is *lasting* if a reference to it may outlive the iteration that
made it, as after `tape.append(x * y)`. Any other goes in scratch memory. When unsure, answer
"lasting": that costs memory, whereas scratch memory is overwritten by the next iteration.
"""

from __future__ import annotations

import bisect
import math
import operator
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from s2s.analysis.storage import (
    Aliasing,
    AliasSet,
    Storage,
    aliasing,
    is_list,
    items_of,
    links,
    stored_in_list,
)
from s2s.ir import markers
from s2s.ir.nodes import (
    Block,
    Call,
    Const,
    Loop,
    Op,
    Value,
    blocks_under,
    calls,
    flows,
    free_values,
    is_const,
    uses,
    walk,
)
from s2s.ir.routines import is_pullback, routine_of
from s2s.ir.types import Dim, Type, is_mutable
from s2s.runtime.schedule import RESERVED_SNAPSHOTS, next_snapshot


def is_checkpointed(loop: Loop) -> bool:
    """Whether the user asked for the loop's memory to be bounded, or it reverses such a loop."""
    inner = [op for leg in loop.body.ops if isinstance(leg, Loop) for op in leg.body.ops]
    is_reverse = any(isinstance(op, Call) and op.fn is next_snapshot for op in inner)
    return is_reverse or loop.snapshots is not None


def held_by(pullback: Op) -> list[Value]:
    """What the forward sweep of a routine leaves for its pullback."""
    return free_values(Block(ops=[pullback]))


def _makes_pullback(op: Op) -> bool:
    return (routine := routine_of(op)) is not None and routine.has_pullback


def _stacks(block: Block, storage: Storage) -> set[Value]:
    """The lists that start with an array, are read only at the top, and keep items unwritten."""
    counts, found = Counter(uses(block)), dict[Value, list[Call]]()
    for op in calls(block):
        if op.fn is markers.NEW_LIST and len(op.args) == 1:
            is_written = storage.is_written(items_of(op.results[0]))
            if getattr(op.args[0].type, "rank", 0) and not is_written:
                found[op.results[0]] = []
        elif op.args and isinstance(op.args[0], Value) and op.args[0] in found:
            is_drop = op.fn is list.pop and len(op.args) == 1 and not counts[op.results[0]]
            is_top = op.fn is operator.getitem and is_const(op.args[1], -1)
            if is_drop or is_top or op.fn in (list.append, len):
                found[op.args[0]].append(op)
    popped = [stack for stack, ops in found.items() if any(op.fn is list.pop for op in ops)]
    return {stack for stack in popped if len(found[stack]) == counts[stack]}


def _depths(block: Block) -> dict[Value, int]:
    """How many snapshots each list may come to hold, where a schedule says so."""
    found: dict[Value, int] = {}
    for leg in blocks_under(block):
        for op in leg.ops:
            most = op.args[3] if isinstance(op, Call) and op.fn is next_snapshot else None
            if isinstance(most, Const) and 0 < most.value <= RESERVED_SNAPSHOTS:
                found |= {push.args[0]: most.value for push in calls(leg) if push.fn is list.append}
    return found


def _is_grown_or_cut(old: Value, new: Value) -> bool:
    if not isinstance(op := new.op, Call) or old not in op.operands():
        return False
    is_gather = any(
        getattr(v.type, "rank", 0) and v.number.dtype.kind == "i" for v in op.operands()[1:]
    )
    return op.fn is np.concatenate or (op.fn is operator.getitem and not is_gather)


def _changing_lengths(initial: Value, param: Value, yielded: Value, known: set[Dim]) -> set[Dim]:
    """A guess: an array that keeps its shape needs no new memory, and a kernel checks that."""
    found = set()
    shapes = [getattr(value.type, "shape", None) or () for value in (initial, param, yielded)]
    for first, during, after in zip(*shapes, strict=False):
        old, new = (getattr(n, "example", n) for n in (first, after))
        differ = old == 0 or (None not in (old, new) and old != new)
        if {during, after} & known or (
            during != first and (differ or _is_grown_or_cut(param, yielded))
        ):
            found.add(during)
    return found


class Lifetimes:
    def __init__(self, block: Block, storage: Storage) -> None:
        """`storage` is from before the tapes were packed, when it could still see their items."""
        self.storage = storage
        self.uses: dict[Value, list[tuple[Block, float]]] = defaultdict(list)
        """The block and the order of each operation that needs a value's entries."""
        self.in_memory: set[Value] = set()
        """The values that some operation cannot take as formulas."""
        self.lasting: set[AliasSet] = set()
        """The arrays that pullbacks hold, and carried ones that cannot be copied at each pass."""
        self.fields: dict[AliasSet, list[Type]] = {}
        """The types in the tuples of each packed tape."""
        self.stacks = _stacks(block, storage)
        """The lists of arrays that may as well hold copies of them."""
        self.depths = _depths(block)
        self.renewed: set[Value] = set()
        """Results of loops that must not be the arrays that those started with."""
        self.passed_on = {source for op in walk(block) if op.blocks for source, _ in flows(op)}
        """What gets another name, from a loop or a branch."""
        self.copied: frozenset[AliasSet] = frozenset()
        """The lists that are Python's outside the kernels, and are copied in or out."""
        self.resized: set[Value] = set()
        """The carried arrays that are expected to change their shape."""
        self._changing: set[Dim] = set()
        self.restated: dict[Call, Any] = {}
        """What `restating` has made of some calls."""
        self._in_lists = self._held(block)
        self._writes: dict[Hashable, list[int]] = {}
        for inner in blocks_under(block):
            for op in inner.ops:
                if not (isinstance(op, Call) and op.rule.measures):
                    for value in op.operands():
                        self.uses[value].append((inner, storage.order[op]))
                if isinstance(op, Call) and (op.rule.mixes or op.fn is list.append):
                    self.in_memory.update(op.operands())
            for value in inner.yields:
                end = storage.end[storage.owner[inner]] if inner is not block else math.inf
                self.uses[value].append((inner, end + 0.5))
        for op in walk(block):
            held = held_by(op) if is_pullback(op) else op.operands() if _makes_pullback(op) else []
            self.lasting.update(storage.alias_set(v) for v in held if is_mutable(v.type))
            if isinstance(op, Loop):
                self._carried(op)
            elif isinstance(op, Call) and op.fn is list.pop and op.unpacks:
                tape = op.args[0]
                source = tape.op.args[:1] if isinstance(tape.op, Call) else ()
                for value in (tape, *source):
                    self.fields[storage.alias_set(value)] = [result.type for result in op.results]

    def _carried(self, loop: Loop) -> None:
        """Mark a carried array as lasting if a write could tell a copy of it from the original."""
        is_bounded = any(map(is_checkpointed, (loop, *self.storage.loops[loop])))
        for initial, param, yielded, _ in loop.slots():
            if changing := _changing_lengths(initial, param, yielded, self._changing):
                self._changing |= {n for n in changing if not isinstance(n, int)}
                self.resized.add(param)
                self.lasting.add(self.storage.alias_set(param))
            is_array = is_mutable(param.type) and not is_list(param)
            if is_array and not self._is_left_alone(param, loop):
                is_new = self._is_own(yielded, loop.body)
                is_new = is_new or (is_bounded and self._is_handed_on(yielded, loop))
                if is_bounded and isinstance(yielded.op, Loop) and yielded.op in loop.body.ops:
                    self.renewed.add(yielded)
                    is_new = True
                if not is_new or loop.body.yields.count(yielded) > 1:
                    self.lasting.add(self.storage.alias_set(param))

    def _is_handed_on(self, value: Value, loop: Loop) -> bool:
        """Whether a carried array goes on under another name, and a new one takes its own."""
        return any(
            param is value
            and self._is_own(yielded, loop.body)
            and self._is_own(initial, self.storage.place[loop])
            and len(self.uses[initial]) == 1
            for initial, param, yielded, _ in loop.slots()
        )

    def _is_left_alone(self, param: Value, loop: Loop) -> bool:
        """Whether arrays are written only before the loop comes to carry them."""
        storage, order = self.storage, self.storage.order

        def is_early(write: Op) -> bool:
            around = set(storage.loops[write]).intersection(storage.loops[loop])
            if order[write] < order[loop] and not around:
                return True
            root = (
                storage.root(write.args[0])
                if isinstance(write, Call) and write.rule.writes
                else None
            )
            if root is None or root.op not in order or not self._is_own(root, storage.home[root]):
                return False
            is_made_anew = order[write] < order[loop] and around <= set(storage.loops[root.op])
            return order[root.op] > order[loop] or is_made_anew

        return all(map(is_early, storage.alias_set(param).writes))

    def _is_own(self, value: Value, block: Block) -> bool:
        op = value.op
        if not isinstance(op, Call) or aliasing(op) is not Aliasing.FRESH:
            return False
        is_item = any(isinstance(first, Value) and is_list(first) for first in op.args[:1])
        return not is_item and self.storage.home.get(value) is block

    def _held(self, block: Block) -> set[Hashable]:
        """What may end up in a list, by reference. The results of loops are copied for that."""
        sources: dict[Hashable, list[Hashable]] = defaultdict(list)
        for op in walk(block):
            for source, target in links(op) if isinstance(op, Call) else flows(op):
                if not (isinstance(op, Loop) and target in op.results):
                    sources[target].append(source)
            if isinstance(op, Call) and op.fn is list.append and isinstance(op.args[1], tuple):
                sources[items_of(op.args[0])] += op.args[1]
        found: set[Hashable] = set()
        pending: list[Hashable] = [node for node in sources if isinstance(node, tuple)]
        while pending:
            node: Any = pending.pop()
            if node not in found and not (isinstance(node, tuple) and node[0] in self.stacks):
                found.add(node)
                pending += sources.get(node, ())
        return found

    def is_item(self, value: Value) -> bool:
        """Whether a list may hold it, or share memory with it that is written."""
        if not self.storage.is_written(value):
            return value in self._in_lists
        return any(isinstance(member, tuple) for member in self.storage.alias_set(value).members)

    def is_lasting(self, value: Value) -> bool:
        return self.storage.alias_set(value) in self.lasting or self.is_item(value)

    def outliving(self, loop: Loop) -> list[Value] | None:
        """The outer lists that a loop grows, or None if an iteration's own cannot be freed."""
        inside, storage = list(calls(loop.body)), self.storage
        stores = [op for op in inside if stored_in_list(op) and op.fn is not markers.NEW_LIST]
        outer = [op for op in stores if loop not in (storage.alias_set(op.args[0]).nest or ())]
        grown = list(dict.fromkeys(op.args[0] for op in outer))
        by_reference = [
            v for op in outer if op.args[0] not in self.stacks for v in op.operands()[1:]
        ]
        leaves_more = (
            any(is_list(value) or self.is_lasting(value) for value in loop.carried)
            or any(is_mutable(value.type) for value in by_reference)
            or any(storage.is_local(value, loop) for value in grown)
            or any(map(_makes_pullback, inside))
        )
        has_lists = any(op.fn is markers.NEW_LIST for op in inside)
        return grown if has_lists and not leaves_more else None

    def may_wait(self, value: Value, op: Call, reads: Iterable[Any]) -> bool:
        """Whether each use of `value` is in the block of `op`, before any write to `reads`."""
        storage, uses = self.storage, self.uses[value]
        if any(block is not storage.place[op] for block, _ in uses):
            return False
        last = max((order for _, order in uses), default=0)
        for aliases in reads:
            if aliases not in self._writes:
                self._writes[aliases] = sorted(storage.order[write] for write in aliases.writes)
            orders = self._writes[aliases]
            k = bisect.bisect_right(orders, storage.order[op])
            if k < len(orders) and orders[k] < last:
                return False
        return True
