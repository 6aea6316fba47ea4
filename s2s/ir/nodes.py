"""Values, operations and blocks: structured SSA, in the manner of MLIR's `scf` dialect.

Each value is defined once, and is visible in the rest of its block. There are no jumps or phi
nodes: a branch or loop owns its bodies, and its results are what they yield. So a program prints
back as Python with its control flow intact. Only names are immutable, not memory: after
`setitem(%a, 0, %x)` the same `%a` holds something else, so ask `Storage` before moving a read.
"""

from __future__ import annotations

import copy
import itertools
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from s2s.errors import Position
from s2s.ir.types import Number, Type, assume_not_one, derive, type_of_constant

if TYPE_CHECKING:
    from s2s.ir.primitive import Primitive
    from s2s.ir.ties import Test

Tree = Any
"""A `Value`, or a tuple, list, slice, dict or `Record` of trees."""


class Value:
    __slots__ = ("hint", "name", "op", "type", "varied")

    def __init__(self, type_: Type, name: str = "") -> None:
        self.type = type_
        self.name = name
        """The user's name for it. A value with a name gets a statement of its own."""
        self.hint = ""
        """What to call it, if it has no name and turns out to need one."""
        self.op: Op | None = None
        self.varied = False
        """A guess, made while it is built, that it depends on a differentiated input."""

    @property
    def number(self) -> Number:
        assert isinstance(self.type, Number), self.type
        return self.type

    @property
    def label(self) -> str:
        return self.name or self.hint

    def twin(self, type_: Type | None = None) -> Value:
        """A new value that is called the same."""
        other = Value(type_ or self.type, self.name)
        other.hint, other.varied = self.hint, self.varied
        return other

    def __repr__(self) -> str:
        return f"<{self.label}: {self.type}>"


class Const(Value):
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        super().__init__(type_of_constant(value))
        self.value = value

    def __repr__(self) -> str:
        return f"Const({self.value!r})"


@dataclass
class Record:
    """An instance of a class, to be built from its fields.

    That of `NoneType` stands for its field `value` if its field `flag` is true, and else for None.
    """

    cls: type
    fields: dict[str, Tree]


@dataclass(eq=False)
class Block:
    params: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    yields: list[Value] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class Op:
    args: tuple[Tree, ...] = ()
    kwargs: dict[str, Tree] = field(default_factory=dict)
    results: list[Value] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    position: Position | None = None
    backward: bool = False
    """It belongs to a reverse sweep."""

    def operands(self) -> list[Value]:
        return leaves((self.args, self.kwargs) if self.kwargs else self.args)

    def define(self, value: Value) -> Value:
        value.op = self
        self.results.append(value)
        return value


@dataclass(eq=False, kw_only=True)
class Call(Op):
    fn: Any
    rule: Primitive
    unpacks: bool = False
    """`fn` returns a tuple, whose items are the results."""
    pinned: bool = False
    """It must run even if nothing uses it, because a handler waits for what it may raise."""
    test: Test | None = None
    """The test that it makes for the user, if floats decide its outcome."""
    is_watched: bool = False
    """Its test depends on a differentiated input, so it must survive until `count_ties` runs."""

    @property
    def written(self) -> tuple[Value, ...]:
        """The arrays and lists that it changes."""
        if self.rule.writes:
            return self.args[:1]
        return self.args[len(self.args) - self.rule.updates :]


@dataclass(eq=False, kw_only=True)
class If(Op):
    """`args` is the condition. The results are the yields of the block that runs."""


class LoopVariable(NamedTuple):
    """A carried value before the loop, before an iteration, after one, and after the loop."""

    initial: Value
    param: Value
    yielded: Value
    result: Value


@dataclass(eq=False, kw_only=True)
class Loop(Op):
    """`args` is `(bounds, initial)`: those of a `range` or none, and a list of values to carry.

    The body's parameters are the counter, then the carried values.
    """

    conditional: bool = False
    """The loop ends as soon as the first carried value is false."""
    descending: bool = False
    """The range is walked from its end."""

    @property
    def snapshots(self) -> Value | None:
        """For a checkpointed loop: how many states reverse mode may keep, or 0 to choose."""
        return self.kwargs.get("snapshots")

    @property
    def body(self) -> Block:
        return self.blocks[0]

    @property
    def bounds(self) -> tuple[Value, ...]:
        return tuple(self.args[0])

    @property
    def initial(self) -> list[Value]:
        initial: list[Value] = self.args[1]
        return initial

    @property
    def carried(self) -> list[Value]:
        return self.body.params[1:]

    def slots(self) -> list[LoopVariable]:
        rows = zip(self.initial, self.carried, self.body.yields, self.results, strict=True)
        return list(map(LoopVariable._make, rows))

    def carry(self, initial: Value, param: Value, yielded: Value, result: Value) -> Value:
        self.initial.append(initial)
        self.body.params.append(param)
        self.body.yields.append(yielded)
        return self.define(result)


def assume_runs(loop: Loop) -> bool:
    """Whether the loop is sure to run. If need be, make the guard check that it does."""
    terms = [getattr(bound.type, "length", None) for bound in loop.bounds]
    if loop.conditional or None in terms:
        return False
    count = derive("len(range({}, {}, {}))", *terms)
    return count > 0 if isinstance(count, int) else bool(count.formula) and assume_not_one(count)


def leaves(tree: Tree) -> list[Value]:
    if isinstance(tree, Value):
        return [tree]
    if isinstance(tree, slice):
        tree = (tree.start, tree.stop, tree.step)
    elif isinstance(tree, Record):
        tree = tree.fields.values()
    elif isinstance(tree, dict):
        tree = tree.values()
    found: list[Value] = []
    for item in tree:
        if isinstance(item, Value):
            found.append(item)
        else:
            found += leaves(item)
    return found


def map_tree(change: Callable[[Any], Any], tree: Tree) -> Tree:
    """`tree` with `change` applied to each of its leaves."""
    kind = type(tree)
    if kind is tuple or kind is list:
        return kind([map_tree(change, item) for item in tree])
    if kind is slice:
        return slice(*map_tree(change, (tree.start, tree.stop, tree.step)))
    if kind is dict:
        return {key: map_tree(change, item) for key, item in tree.items()}
    if kind is Record:
        return Record(tree.cls, map_tree(change, tree.fields))
    return change(tree)


def is_const(tree: Tree, value: object) -> bool:
    if not isinstance(tree, Const):
        return False
    if isinstance(value, int | float) and not isinstance(value, bool):
        return type(tree.value) in (int, float) and tree.value == value
    return tree.value is value


def made_by(value: Tree, *functions: object) -> Call | None:
    """The call of one of `functions` that defines `value`, if there is one."""
    op = value.op if isinstance(value, Value) else None
    return op if isinstance(op, Call) and any(op.fn is fn for fn in functions) else None


def walk(block: Block) -> Iterator[Op]:
    """Every operation under `block`, in the order of the source."""
    pending = [iter(block.ops)]  # nested generators would cost their depth at each step
    while pending:
        for op in pending[-1]:
            yield op
            if op.blocks:
                pending.append(itertools.chain.from_iterable(inner.ops for inner in op.blocks))
                break
        else:
            pending.pop()


def calls(block: Block) -> Iterator[Call]:
    return (op for op in walk(block) if isinstance(op, Call))


def blocks_under(block: Block) -> list[Block]:
    return [block, *(inner for op in walk(block) for inner in op.blocks)]


def uses(block: Block) -> list[Value]:
    """Each use of a value under `block`, yields included."""
    used = [value for op in walk(block) for value in op.operands()]
    return used + [value for inner in blocks_under(block) for value in inner.yields]


def users_in(block: Block) -> dict[Value, list[Op | None]]:
    """The operations that use each value, with None for a block that yields it."""
    users: dict[Value, list[Op | None]] = defaultdict(list)
    for op in walk(block):
        for value in op.operands():
            users[value].append(op)
    for value in [*block.yields, *(v for op in walk(block) for b in op.blocks for v in b.yields)]:
        users[value].append(None)
    return users


def definitions(block: Block) -> list[Value]:
    params = [value for inner in blocks_under(block) for value in inner.params]
    return params + [value for op in walk(block) for value in op.results]


def free_values(block: Block) -> list[Value]:
    """The values that `block` uses and does not define, in order of first use."""
    defined = set(definitions(block))
    return [v for v in dict.fromkeys(uses(block)) if v not in defined and not isinstance(v, Const)]


def flows(op: Op) -> Iterator[tuple[Value, Value]]:
    """The (source, target) pairs by which a branch or loop passes values on."""
    if isinstance(op, Loop):
        for initial, param, yielded, result in op.slots():
            yield from ((initial, param), (yielded, param), (initial, result), (yielded, result))
    else:
        for block in op.blocks:
            yield from zip(block.yields, op.results, strict=True)


def reachable(start: Iterable[Value], edges: Mapping[Value, list[Value]]) -> set[Value]:
    found, pending = set(), list(start)
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += edges.get(value, ())
    return found


def remove_ops(block: Block, unwanted: Container[Op | None]) -> None:
    for inner in blocks_under(block):
        inner.ops = [op for op in inner.ops if op not in unwanted]


def clone(block: Block, mapping: dict[Value, Value]) -> Block:
    """A copy of `block`. `mapping` replaces its free values, and gains those that it defines."""

    def use(value: Value) -> Value:
        return mapping.get(value, value)

    result = Block([mapping.setdefault(param, param.twin()) for param in block.params])
    for op in block.ops:
        twin = copy.copy(op)
        twin.args, twin.kwargs = map_tree(use, op.args), map_tree(use, op.kwargs)
        twin.blocks, twin.results = [clone(inner, mapping) for inner in op.blocks], []
        mapping.update({value: twin.define(value.twin()) for value in op.results})
        result.ops.append(twin)
    result.yields = [use(value) for value in block.yields]
    return result


def substitute(block: Block, mapping: dict[Value, Value]) -> None:
    """Replace uses of values, in place."""

    def use(value: Value) -> Value:
        while value in mapping:
            value = mapping[value]
        return value

    if mapping:
        for op in walk(block):
            op.args, op.kwargs = map_tree(use, op.args), map_tree(use, op.kwargs)
        for inner in blocks_under(block):
            inner.yields = [use(value) for value in inner.yields]
