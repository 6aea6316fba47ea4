"""Check that values which may alias, but are not certain views, can be treated as copies.

The transforms give each root a derivative of its own. That is right as long as nothing is read
through one root after the same memory was written through another:

    flat = a.reshape(-1)    # a view, or perhaps a copy
    flat[0] = x             # `a` is now stale
    return a.sum()          # a hazard

This is a forward dataflow analysis, iterated to a fixed point in loops. It leaves the IR unchanged.
A program with a hazard is left to dynamic calls, which see what NumPy really did.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from s2s.analysis.storage import Storage, flow_links, is_list, items_of, links
from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Loop, Op, Value

Link = tuple[Hashable, Hashable]


@dataclass
class _State:
    aliases: dict[Hashable, frozenset[Hashable]] = field(default_factory=dict)
    stale: frozenset[Hashable] = frozenset()

    def of(self, node: Hashable) -> frozenset[Hashable]:
        return self.aliases.get(node, frozenset())

    def copy(self) -> _State:
        return _State(dict(self.aliases), self.stale)

    def join(self, other: _State) -> _State:
        nodes = {*self.aliases, *other.aliases}
        return _State({n: self.of(n) | other.of(n) for n in nodes}, self.stale | other.stale)

    def link(self, node: Hashable, others: Iterable[Hashable]) -> None:
        for other in set(others) - {node}:
            self.aliases[node] = self.of(node) | {other}
            self.aliases[other] = self.of(other) | {node}

    def forget(self, nodes: set[Hashable]) -> None:
        for node in nodes:
            for other in self.aliases.pop(node, ()):
                self.aliases[other] = self.of(other) - {node}
        self.stale -= nodes

    def bind(self, pairs: list[Link], fresh: set[Hashable]) -> None:
        """Assign all targets at once. `fresh` are the nodes that lose their old meaning."""
        shared = [(target, self.of(source) | {source}) for source, target in pairs]
        stale = {target for source, target in pairs if source in self.stale}
        self.forget(fresh)
        for target, group in shared:
            siblings = {other for source, other in pairs if source in group}
            self.link(target, (group - fresh) | siblings)
        self.stale |= stale


class _Checker:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.clobbered: set[Hashable] = set()

    def node(self, node: Hashable) -> Hashable:
        return self.storage.root(node) if isinstance(node, Value) else node

    def tracked(self, pairs: Iterable[Link]) -> list[Link]:
        return [(self.node(a), self.node(b)) for a, b in pairs if self.storage.alias_set(a).writes]

    def assign(self, state: _State, sources: list[Value], targets: list[Value]) -> _State:
        pairs = [link for pair in zip(sources, targets, strict=True) for link in flow_links(*pair)]
        state.bind(self.tracked(pairs), _nodes(targets))
        return state

    def block(self, block: Block, state: _State) -> _State:
        for op in block.ops:
            if isinstance(op, Call):
                self.call(op, state)
            elif isinstance(op, Loop):
                state = self.loop(op, state)
            else:
                self.read(op, op.operands(), state)
                ends = [
                    self.assign(self.block(b, state.copy()), b.yields, op.results)
                    for b in op.blocks
                ]
                state = ends[0].join(ends[1])
        return state

    def loop(self, op: Loop, state: _State) -> _State:
        state = self.assign(state, op.initial, op.carried)
        while True:
            end = self.assign(self.block(op.body, state.copy()), op.body.yields, op.carried)
            wider = state.join(end)
            has_same_aliases = all(v == state.of(k) for k, v in wider.aliases.items())
            if wider.stale == state.stale and has_same_aliases:
                return self.assign(state, op.carried, op.results)
            state = wider

    def read(self, op: Op, values: list[Value], state: _State) -> None:
        filled = op.args[0] if isinstance(op, Call) and op.rule.writes and not op.results else None
        for value in values if state.stale else ():
            is_filled = value is filled and is_list(value)  # storing an item reads no other item
            nodes = {value} if is_filled else _nodes([self.storage.root(value)])
            if nodes & state.stale:
                name = value.label or "an array"
                failure = NotStatic(f"`{name}` may have been written under another name")
                failure.position = op.position
                raise failure

    def call(self, op: Call, state: _State) -> None:
        if not op.rule.measures or any(map(is_list, op.operands())):
            self.read(op, op.operands(), state)
        is_view = bool(op.results) and self.storage.root(op.results[0]) is not op.results[0]
        if not is_view:
            written = [r for r in op.results if self.storage.is_written(r) or is_list(r)]
            if written or op.rule.writes:
                state.bind(self.tracked(links(op)), _nodes(written))
        if op.rule.writes or op.fn is markers.CLOBBER:
            target = self.storage.root(op.args[0])
            state.stale |= state.of(target)
            if op.fn is markers.CLOBBER:
                state.stale |= {target}
                self.clobbered |= state.of(target) | {target}


def _nodes(values: list[Value]) -> set[Hashable]:
    return {*values, *(items_of(value) for value in values if is_list(value))}


def check(storage: Storage, externals_are_read: bool) -> None:
    """Raise `NotStatic` at a hazard. The caller may go on to read what came from outside."""
    block, checker = storage.block, _Checker(storage)
    state = checker.block(block, _State())
    externals = _nodes(list(storage.externals))
    seen_later = _nodes([storage.root(value) for value in block.yields])
    if state.stale & (seen_later | externals if externals_are_read else seen_later):
        raise NotStatic("an array that outlives the call may have been written under another name")
    if checker.clobbered & externals:
        raise NotStatic("`+=` or a library may change a number or an array from outside")
    for value in storage.externals:
        if is_list(value) and storage.alias_set(items_of(value)).writes:
            raise NotStatic("an array in a long list from outside is written")
