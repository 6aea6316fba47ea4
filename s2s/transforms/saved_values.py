"""Make the forward sweep's values available to the reverse sweep.

A value from outside every loop and branch is simply used. Indices and views are computed again.
Anything else goes on a tape: a list that its block appends to, and the block's reverse pops.
`value` gives the same object again, and `content` what it held, which takes a copy if the memory
may change (to-be-recorded analysis). After `y = x * x; x[0] = 0`, only `content` is right for `x`.
"""

from __future__ import annotations

import enum
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from s2s.analysis.storage import Storage, is_list, parent_of
from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import (
    Block,
    Call,
    Const,
    Loop,
    Op,
    Tree,
    Value,
    blocks_under,
    leaves,
    map_tree,
    substitute,
    uses,
)
from s2s.ir.types import ListOf, integer, is_integer, is_mutable
from s2s.rules import primitive_of
from s2s.runtime.helpers import memory_order
from s2s.transforms.algebra import drop_unused

_CHEAP = (operator.add, operator.sub, operator.mul, operator.neg)


class Place(enum.Enum):
    BEFORE = "before an operation"
    AFTER = "after an operation"
    START = "at the start of a block"
    END = "at the end of a block"


@dataclass
class _Scope:
    """The reverse of one block."""

    head: Block = field(default_factory=Block)
    recalled: dict[Value, Value] = field(default_factory=dict)


class SavedValues:
    def __init__(
        self, storage: Storage, builder: Builder, is_deferred: bool, is_repeated: bool
    ) -> None:
        self.storage, self.builder = storage, builder
        self.is_deferred = is_deferred
        """Other code runs between the sweeps, and may write to the inputs and outputs."""
        self.is_repeated = is_repeated
        """The reverse sweep may run again, so it must leave the tapes as they are."""
        self.forward = Builder(Block(), primitive_of)
        self.prologue = Block()
        """What the reverse sweep does first."""
        self._scopes: dict[Block, _Scope] = {}
        self._inserted: dict[tuple[Place, Op | Block], Block] = defaultdict(Block)
        self._snapshots: dict[tuple[Value, Block, int], Value] = {}

    @contextmanager
    def reversing(
        self, forward: Block, reverse: Block, known: dict[Value, Value]
    ) -> Iterator[None]:
        scope = self._scopes[forward] = _Scope(recalled=known)
        with self.builder.inside(reverse):
            yield
        reverse.ops[:0] = scope.head.ops

    @contextmanager
    def inserting(self, where: Place, anchor: Op | Block) -> Iterator[Builder]:
        """Add code to the forward sweep. It takes its place there in `finish`."""
        with self.forward.inside(self._inserted[where, anchor]) as block:
            ops = [anchor] if isinstance(anchor, Op) else anchor.ops
            near = ops[-1 if where is Place.END else 0] if ops else None
            self.forward.position = near.position if near else None
            yield self.forward
        home = anchor if isinstance(anchor, Block) else self.storage.place[anchor]
        for op in reversed(block.ops):
            if op.results and op.results[0] in self.storage.home:
                break
            self.storage.home.update(dict.fromkeys(op.results, home))

    def finish(self) -> None:
        for block in blocks_under(self.storage.block):
            ops = self._added(Place.START, block)
            for op in block.ops:
                ops += [*self._added(Place.BEFORE, op), op, *self._added(Place.AFTER, op)]
            block.ops = ops + self._added(Place.END, block)

    def _added(self, where: Place, anchor: Op | Block) -> list[Op]:
        return self._inserted[where, anchor].ops if (where, anchor) in self._inserted else []

    def _scope(self, value: Value) -> _Scope | None:
        return self._scopes.get(self.storage.home.get(value, self.storage.block))

    def value(self, value: Value) -> Value:
        """The value itself. What it holds may have changed since."""
        scope = self._scope(value)
        if scope is None:
            return value
        if value not in scope.recalled:
            op = value.op
            args = map_tree(self.value, op.args) if op and self._is_cheap(value) else None
            with self.builder.inside(scope.head):
                self.builder.position = None
                if isinstance(op, Call) and args is not None:
                    call = self.builder.typed(op.fn, args, op.kwargs, value.type, op.rule)
                else:
                    call = self.builder.typed(list.pop, (self._tape(value),), {}, value.type)
            (again,) = call.results
            again.name, again.hint = value.name, value.hint
            scope.recalled[value] = again
        return scope.recalled[value]

    def _is_cheap(self, value: Value, depth: int = 0) -> bool:
        op = value.op
        if not isinstance(op, Call) or depth > 3:
            return False
        if parent_of(value) is None and not (op.fn in _CHEAP and is_integer(value.type)):
            return False
        return all(self._is_free(v) or self._is_cheap(v, depth + 1) for v in op.operands())

    def _is_free(self, value: Value) -> bool:
        scope = self._scope(value)
        return scope is None or value in scope.recalled

    def _tape(self, value: Value) -> Value:
        with self.inserting(Place.START, self.storage.block) as forward:
            forward.position = None
            (tape,) = forward.typed(markers.NEW_LIST, (), {}, ListOf(value.type)).results
            tape.hint = "tape"
        with self.inserting(Place.END, self.storage.home[value]) as forward:
            forward.position = None
            forward.do(list.append, tape, value)
        if self.is_repeated:
            with self.builder.inside(self.prologue):
                tape = self.builder.call(markers.OWN, tape)
                tape.hint = "tape"
        return tape

    def content(self, value: Value, op: Op, after: bool = False) -> Value:
        """`value` as it was just before `op` ran, or just after."""
        if not is_mutable(value.type):
            return self.value(value)
        storage, aliases = self.storage, self.storage.alias_set(value)
        is_exposed = self.is_deferred and (aliases.is_external or aliases.escapes)
        if not is_exposed and not storage.is_overwritten(value, op, after):
            return self.value(value)
        for loop in storage.loops[op]:  # copy it once, outside the loops that leave it alone
            is_inside = value.op is loop or storage.is_local(value, loop)
            if not is_inside and not any(storage.contains(loop, write) for write in aliases.writes):
                op, after = loop, False
                break
        moment = storage.end[op] + 1 if after else storage.order[op]
        version = sum(storage.order[write] < moment for write in aliases.writes)
        key = (value, storage.place[op], version)
        if key not in self._snapshots:
            with self.inserting(Place.AFTER if after else Place.BEFORE, op) as forward:
                self._snapshots[key] = copy = forward.call(markers.OWN, value)
                copy.hint = f"{value.label}_saved" if value.label else "saved"
        return self.value(self._snapshots[key])

    def _measured(self, op: Call, value: Value) -> Value:
        """The shape or size of a value, which is cheaper to keep than the value."""
        home = self.storage.home.get(value, self.storage.block)
        where: tuple[Place, Op | Block] = (Place.START, home)
        if value.op is not None and value.op in self.storage.order:
            where = (Place.AFTER, value.op)
        with self.inserting(*where) as forward:
            args = (value, *op.args[1:])
            (result,) = forward.typed(op.fn, args, op.kwargs, op.results[0].type, op.rule).results
            result.hint = f"{value.label}_{op.fn.__name__}".lstrip("_")
        return self.value(result)

    def using(
        self, op: Op, tree: Tree, build: Callable[[Tree], list[Tree]], after: bool = False
    ) -> list[Tree]:
        """Run `build` on stand-ins for the forward values in `tree`, and recall those it used."""
        originals: dict[Value, Value] = {}

        def stand_in(value: Value) -> Value:
            if isinstance(value, Const):
                return value
            originals[proxy := value.twin()] = value
            return proxy

        with self.builder.inside(Block()) as block:
            results = build(map_tree(stand_in, tree))
        block.yields = leaves([result for result in results if result is not None])
        drop_unused(block)
        mapping: dict[Value, Value] = {}
        for inner in blocks_under(block):
            for call in list(inner.ops):
                if isinstance(call, Call) and _is_measure(call) and call.args[0] in originals:
                    mapping[call.results[0]] = self._measured(call, originals[call.args[0]])
                    inner.ops.remove(call)
        for proxy in dict.fromkeys(uses(block)):
            if proxy in originals:
                original = originals[proxy]
                mapping[proxy] = self.content(original, op, after or original in op.results)
        substitute(block, mapping)
        self.builder.block.ops += block.ops
        return [None if r is None else map_tree(lambda v: mapping.get(v, v), r) for r in results]


def _is_measure(op: Call) -> bool:
    if op.fn is memory_order:  # a saved copy would have another layout
        is_measure = isinstance(op.args[1], Const)
    else:
        is_measure = op.rule.measures and bool(op.results) and not is_mutable(op.results[0].type)
    return is_measure and isinstance(op.args[0], Value) and not is_list(op.args[0])


def count_iterations(loop: Loop, saved: SavedValues) -> Value:
    """Make a loop that may end early count its iterations."""
    param, result = Value(integer(), "passes"), Value(integer(), "passes")
    with saved.inserting(Place.END, loop.body) as forward:
        forward.position = None
        loop.carry(Const(0), param, forward.call(operator.add, param, 1), result)
    saved.storage.home[result] = saved.storage.place[loop]
    return result
