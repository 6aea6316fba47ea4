"""Which values may share memory, and where that memory is written.

A *view* certainly aliases its parent, and its chain of parents ends at a *root*. All values that
may alias, through a view, a branch, a loop or a list, are merged into one *alias set*, whatever
the order of the statements, as in Steensgaard's analysis:

    row = a[0]              # a view, whose root is `a`
    flat = a.reshape(-1)    # may be a copy: a root of its own, in the alias set of `a`

Values from outside the block are taken not to overlap: the guard checks that of written ones.
A `Storage` describes the block as it was, so make a new one after changing the block.
"""

from __future__ import annotations

import enum
import itertools
import operator
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from s2s.ir import markers
from s2s.ir.indexing import is_basic
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Value, flows
from s2s.ir.routines import routine_of
from s2s.ir.types import ListOf, Number, is_mutable

_KEEPERS = (markers.RETURN, markers.STORE, markers.STORE_FIELD, markers.METHOD)


def is_list(value: Value) -> bool:
    return isinstance(value.type, ListOf)


class Aliasing(enum.Enum):
    FRESH = "the result is new memory"
    VIEW = "the result is certainly a view of the first argument"
    SHARED = "the result may be either"


def aliasing(op: Call) -> Aliasing:
    source = op.args[0] if op.args else None
    if op.rule.result == "fresh" or not isinstance(source, Value) or not op.results:
        return Aliasing.FRESH
    result = op.results[0].type
    if not (isinstance(source.type, Number) and is_mutable(source.type) and is_mutable(result)):
        return Aliasing.FRESH
    if op.fn is operator.getitem and not is_basic(op.args[1]):
        return Aliasing.FRESH
    is_certain = isinstance(result, Number) and result.is_array and source.type.is_array
    return Aliasing.VIEW if op.rule.result == "view" and is_certain else Aliasing.SHARED


def parent_of(value: Value) -> Value | None:
    """The array that `value` is a view of."""
    op = value.op
    return op.args[0] if isinstance(op, Call) and aliasing(op) is Aliasing.VIEW else None


def items_of(list_: Value) -> Hashable:
    """Stands for the arrays in a list."""
    return (list_, "items")


def nodes_of(value: Value) -> tuple[Hashable, ...]:
    """What stands for the memory that `value` leads to."""
    if is_list(value):
        return value, items_of(value)
    return (value,) if is_mutable(value.type) else ()


def stored_in_list(op: Call) -> list[Value]:
    if op.fn is markers.NEW_LIST:
        return list(op.args)
    is_store = op.fn in (list.append, list.insert, operator.setitem) and is_list(op.args[0])
    return [op.args[-1]] if is_store else []


def links(op: Call) -> Iterator[tuple[Hashable, Hashable]]:
    """The (source, target) pairs that the call may make aliases of each other."""
    if op.fn in (operator.getitem, list.pop) and is_list(op.args[0]):
        yield from ((items_of(op.args[0]), r) for r in op.results if is_mutable(r.type))
    elif op.fn is markers.OWN and is_list(op.args[0]):
        yield items_of(op.args[0]), items_of(op.results[0])
    elif aliasing(op) is not Aliasing.FRESH:
        yield op.args[0], op.results[0]
    elif (routine := routine_of(op)) and routine.shares_memory:
        arrays = [v for v in op.results[: routine.arity] if is_mutable(v.type)]
        given = [node for value in op.args for node in nodes_of(value)[-1:]]
        yield from itertools.product([*given, *arrays], arrays)
    for item in stored_in_list(op):
        if isinstance(item, Value) and is_mutable(item.type):
            yield item, items_of(op.results[0] if op.fn is markers.NEW_LIST else op.args[0])


def flow_links(source: Value, target: Value) -> Iterator[tuple[Hashable, Hashable]]:
    if is_mutable(source.type):
        yield source, target
    if is_list(source):
        yield items_of(source), items_of(target)


@dataclass(eq=False)
class AliasSet:
    members: list[Hashable] = field(default_factory=list)
    writes: list[Op] = field(default_factory=list)
    is_external: bool = False
    escapes: bool = False
    is_read_only: bool = False
    nest: tuple[Loop, ...] | None = None
    """The enclosing loops that allocate all of its memory afresh in each iteration."""


def common_loops(a: tuple[Loop, ...], b: tuple[Loop, ...]) -> tuple[Loop, ...]:
    count = 0
    while count < min(len(a), len(b)) and a[count] is b[count]:
        count += 1
    return a[:count]


class Storage:
    def __init__(self, block: Block) -> None:
        self.block = block
        self.order: dict[Op, int] = {}
        self.end: dict[Op, int] = {}
        """For each operation, the `order` of the last one nested in it, or else its own."""
        self.loops: dict[Op, tuple[Loop, ...]] = {}
        self.place: dict[Op, Block] = {}
        self.owner: dict[Block, Op] = {}
        self.home: dict[Value, Block] = dict.fromkeys(block.params, block)
        self.externals: dict[Value, None] = {}
        self._alias_sets: dict[Hashable, AliasSet] = {}
        self._roots: dict[Value, Value] = {}
        self._receivers: list[Op] = []
        for param in block.params:
            self._external(param)
        self._scan(block, ())
        for value in block.yields:
            self._escape(value)
        for aliases in set(self._alias_sets.values()) if self._receivers else ():
            if aliases.is_external or aliases.escapes:  # the caller may write between the sweeps
                aliases.writes += self._receivers

    def alias_set(self, node: Hashable) -> AliasSet:
        if node not in self._alias_sets:
            self._alias_sets[node] = AliasSet([node])
        return self._alias_sets[node]

    def root(self, value: Value) -> Value:
        return self._roots.get(value, value)

    def is_written(self, value: Hashable) -> bool:
        return value in self._alias_sets and bool(self._alias_sets[value].writes)

    def join(self, a: Hashable, b: Hashable) -> None:
        big, small = sorted((self.alias_set(a), self.alias_set(b)), key=lambda r: -len(r.members))
        if big is small:
            return
        big.members += small.members
        big.writes += small.writes
        big.is_external |= small.is_external
        big.escapes |= small.escapes
        big.is_read_only |= small.is_read_only
        if big.nest is None or small.nest is None:
            big.nest = small.nest if big.nest is None else big.nest
        else:
            big.nest = common_loops(big.nest, small.nest)
        self._alias_sets.update(dict.fromkeys(small.members, big))

    def _born(self, value: Value, loops: tuple[Loop, ...]) -> None:
        for node in nodes_of(value):
            aliases = self.alias_set(node)
            aliases.nest = loops if aliases.nest is None else common_loops(aliases.nest, loops)

    def _external(self, value: Value) -> None:
        self.externals[value] = None
        self._born(value, ())
        for node in nodes_of(value):
            self.alias_set(node).is_external = True

    def _escape(self, value: Value) -> None:
        for node in nodes_of(value):
            self.alias_set(node).escapes = True

    def _use(self, values: list[Value]) -> None:
        for value in values:
            if not (value in self.home or value in self.externals or isinstance(value, Const)):
                self._external(value)

    def _scan(self, block: Block, loops: tuple[Loop, ...]) -> None:
        for op in block.ops:
            self.order[op], self.loops[op], self.place[op] = len(self.order), loops, block
            self._use(op.operands())
            for inner in op.blocks:
                self.owner[inner] = op
                for param in inner.params:
                    self.home[param] = inner
                    self._born(param, loops)
                self._scan(inner, (*loops, op) if isinstance(op, Loop) else loops)
            self.end[op] = len(self.order) - 1
            for result in op.results:
                self.home[result] = block
                self._born(result, loops)
            if isinstance(op, Call):
                self._call(op)
            else:
                for pair in flows(op):
                    for source, target in flow_links(*pair):
                        self.join(source, target)
        self._use(block.yields)

    def _call(self, op: Call) -> None:
        for source, target in links(op):
            self.join(source, target)
        if aliasing(op) is Aliasing.VIEW:
            self._roots[op.results[0]] = self.root(op.args[0])
        if op.rule.read_only:
            self.alias_set(op.results[0]).is_read_only = True
        for target in op.args[:1] if op.fn is markers.CLOBBER else op.written:
            self.alias_set(target).writes.append(op)
        if (routine := routine_of(op)) and routine.has_pullback:
            for value in (*op.args, *op.results):
                self._escape(value)
        if op.fn in _KEEPERS:
            for value in op.operands():
                self._escape(value)
        if op.fn is markers.RECEIVE:
            self._receivers.append(op)
            for value in op.results:
                self._external(value)

    def is_changed(self, value: Value) -> bool:
        """Whether this code writes to it. `RECEIVE` only stands for what a caller might do."""
        writes = self.alias_set(value).writes if self.is_written(value) else ()
        return any(getattr(op, "fn", None) is not markers.RECEIVE for op in writes)

    def contains(self, outer: Op, op: Op) -> bool:
        return self.order[outer] <= self.order[op] <= self.end[outer]

    def is_local(self, value: Value, op: Op) -> bool:
        """Whether `value` is defined in one of the blocks under `op`."""
        owner = self.owner.get(self.home.get(value, self.block))
        return owner is not None and self.contains(op, owner)

    def may_follow(self, later: Op, op: Op, aliases: AliasSet) -> bool:
        """Whether `later` can run after `op`, on the same memory of the alias set."""
        if self.order[later] > self.end[op]:
            return True
        return len(common_loops(self.loops[later], self.loops[op])) > len(aliases.nest or ())

    def is_overwritten(self, value: Value, op: Op, after: bool = False) -> bool:
        """Whether what `value` holds just before `op`, or just after it, may change later."""
        aliases = self.alias_set(value)
        return any(
            self.may_follow(write, op, aliases) or (not after and self.contains(op, write))
            for write in reversed(aliases.writes)
        )
