"""Dead-code elimination by mark and sweep: keep only what an output or an effect depends on.

`a[0] = x` is live only if a live read can follow it, or the caller can see `a`, so unused tapes
go too. An unused call that might raise is removed, unless it is `pinned` or its rule `checks`.
"""

from __future__ import annotations

import bisect

from s2s.analysis.storage import Aliasing, AliasSet, Storage, aliasing, is_list, items_of
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Value, blocks_under, calls


class _Liveness:
    def __init__(self, block: Block) -> None:
        self.storage = storage = Storage(block)
        self.values: set[Value] = set()
        self.ops: set[Op] = set()
        self.pending = list(block.yields)
        self.unread: dict[AliasSet, list[Op]] = {}
        """The writes to each alias set that no live read is known to follow."""
        self.readers: list[tuple[Op, AliasSet]] = []
        for op in calls(block):
            target = storage.alias_set(op.args[0]) if op.rule.writes else None
            is_seen = target is not None and (target.is_external or target.escapes)
            if op.rule.effect or op.rule.checks or op.pinned or op.is_watched or is_seen:
                self.keep(op)
        while self.pending or self.readers:
            if self.pending:
                self.need(self.pending.pop())
            else:
                self.read(*self.readers.pop())

    def read(self, reader: Op, aliases: AliasSet) -> None:
        storage = self.storage
        if aliases not in self.unread:
            self.unread[aliases] = sorted(aliases.writes, key=storage.order.__getitem__)
        # No write after the reader's outermost loop can come before it.
        writes, last = self.unread[aliases], storage.end[(*storage.loops[reader], reader)[0]]
        count = bisect.bisect_right(writes, last, key=storage.order.__getitem__)
        seen = {write for write in writes[:count] if storage.may_follow(reader, write, aliases)}
        writes[:count] = [write for write in writes[:count] if write not in seen]
        for write in seen:
            self.keep(write)

    def keep(self, op: Op) -> None:
        while op not in self.ops:
            self.ops.add(op)
            if isinstance(op, Loop):
                self.pending += [*op.bounds, *op.kwargs.values()]
                if op.conditional:
                    self.pending.append(op.carried[0])
            else:
                self.pending += op.operands()
                for value in _read_by(op):
                    nodes = (value, items_of(value)) if is_list(value) else (value,)
                    self.readers += [(op, self.storage.alias_set(node)) for node in nodes]
            op = self.storage.owner.get(self.storage.place[op], op)

    def need(self, value: Value) -> None:
        if value in self.values or isinstance(value, Const):
            return
        self.values.add(value)
        home = self.storage.home.get(value)
        op = value.op or (self.storage.owner.get(home) if home else None)
        if op is None or op not in self.storage.order:
            return
        self.keep(op)
        if isinstance(op, Loop) and value is not op.body.params[0]:
            k = op.results.index(value) if value.op else op.carried.index(value)
            self.pending += [op.initial[k], op.carried[k], op.body.yields[k]]
        elif not isinstance(op, Call | Loop):
            self.pending += [block.yields[op.results.index(value)] for block in op.blocks]


def _read_by(op: Op) -> list[Value]:
    values = [value for value in op.operands() if not isinstance(value, Const)]
    if not isinstance(op, Call):
        return values
    if op.rule.measures or aliasing(op) is Aliasing.VIEW or op.fn is markers.CLOBBER:
        return list(filter(is_list, values))
    return values[1:] if op.rule.writes and not is_list(values[0]) else values


def remove_dead_code(block: Block) -> None:
    live = _Liveness(block)
    for inner in blocks_under(block):
        inner.ops = [op for op in inner.ops if op in live.ops]
        for op in inner.ops:
            if not isinstance(op, Call):
                needed = op.carried if isinstance(op, Loop) else op.results
                keep_results(op, [value in live.values for value in needed])


def keep_results(op: Op, kept: list[bool]) -> None:
    """Drop results of a branch, or carried values of a loop."""

    def only(values: list[Value]) -> list[Value]:
        return [value for value, is_kept in zip(values, kept, strict=True) if is_kept]

    op.results = only(op.results)
    for block in op.blocks:
        block.yields = only(block.yields)
    if isinstance(op, Loop):
        op.args = (op.args[0], only(op.initial))
        op.body.params[1:] = only(op.carried)
