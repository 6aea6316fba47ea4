"""Loops over ranges, arrays, containers and generators."""

from __future__ import annotations

import functools
import itertools
import operator
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from s2s.errors import NotStatic
from s2s.frontend import operators
from s2s.ir.nodes import Const, Value, is_const
from s2s.ir.types import ListOf, Number, Shape, Symbol, derive, integer
from s2s.specialize import (
    cold_paths,
    flow,
    methods,
    nested_lists,
    objects,
    operations,
    runtime_lists,
    sets,
    subscripts,
    trees,
)
from s2s.specialize.context import Context
from s2s.specialize.flow import MORE
from s2s.specialize.values import (
    FALSE,
    NONE,
    TRUE,
    Abstract,
    Deque,
    DictView,
    Fact,
    Lesson,
    Range,
    Ref,
    Rows,
    Segment,
    Slot,
    Table,
    as_list,
    container_kind,
    is_runtime_list,
)

_SHORT, _SHORT_IN_RULE, _LONGEST_UNROLLED = 3, 32, 256
Body = Callable[[Abstract], None]


class Sequence(NamedTuple):
    """Something that can be looped over by position."""

    length: Value | None
    """None if it never ends."""
    item: Callable[[Value], Abstract]
    most: int | None = None
    """If its items are compile-time objects, so that a loop must be unrolled: how many."""
    lists: tuple[Abstract, ...] = ()
    """The lists behind it, which must not be resized meanwhile."""


class Zip(NamedTuple):
    parts: tuple[Abstract, ...]
    is_strict: bool


class Enumerate(NamedTuple):
    items: Abstract
    start: Value


class Reversed(NamedTuple):
    items: Abstract
    size_mark: int


class Count(NamedTuple):
    start: Value


class Generator(NamedTuple):
    produce: Callable[[Body, Ref], None]
    """Runs the generator's code, with the loop's body in place of each `yield`."""


class Checkpointed(NamedTuple):
    steps: Abstract
    snapshots: Value


Source = Zip | Enumerate | Reversed | Count | Generator | Checkpointed


@dataclass(eq=False, kw_only=True)
class Iterator(Ref):
    """It can be consumed once, and only whole. Its content says whether it is still fresh."""

    source: Source


def new_iterator(cx: Context, source: Source) -> Iterator:
    iterator = Iterator("iterator", source=source)
    cx.heap.write((iterator, None), TRUE)
    if cx.builder.pinned:
        cx.untried.add(iterator)
    return iterator


def _consume(cx: Context, iterator: Iterator) -> None:
    if not is_const(cx.content(iterator), True):
        raise NotStatic("an iterator is used twice")
    cx.change(iterator, FALSE)
    cx.untried.discard(iterator)


def source_of(value: Abstract) -> Source | None:
    return value.source if isinstance(value, Iterator) else None


def classes(iterator: Abstract) -> tuple[type, ...]:
    """What it may be at run time. Rules write `map`, `chain` and their kin as generators."""
    if isinstance(source_of(iterator), Checkpointed):
        raise NotStatic("the class of an object is known only at run time")
    return types.GeneratorType, map, filter, zip, enumerate, reversed, itertools.count


def range_length(cx: Context, bounds: tuple[Value, ...]) -> Value:
    start, stop, step = bounds
    if all(isinstance(bound, Const) for bound in bounds):
        return Const(len(range(*cx.literal(bounds))))
    terms = [bound.number.length for bound in bounds]
    if is_const(start, 0) and is_const(step, 1):
        terms = [stop.number.length]
    length = Symbol() if None in terms else derive(f"len(range({'{}, ' * len(terms)}))", *terms)
    span = cx.builder.call(range, *bounds)
    return cx.builder.typed(len, (span,), {}, integer(length)).results[0]


def _fixed(items: tuple[Abstract, ...], *behind: Abstract) -> Sequence:
    return Sequence(Const(len(items)), lambda k: items[k.value], len(items), behind)  # type: ignore[attr-defined]


def _is_blank(cx: Context, items: Abstract) -> bool:
    """Whether it is `[None] * n`, which stands for an option that was not given."""
    return all(is_const(cx.usable(item), None) for item in cx.content(items))


def _blank_item(cx: Context, items: Abstract, k: Value) -> Abstract:
    if isinstance(k, Const):
        return subscripts.subscript(cx, items, k)
    if not _is_blank(cx, items):
        raise NotStatic("a list is filled while it is looped over", needs_position=True)
    return NONE


def sequence_of(cx: Context, value: Abstract) -> Sequence:
    def add(a: Value, b: Value) -> Value:
        total: Value = b if is_const(a, 0) else operations.binary(cx, operator.add, a, b)
        return total

    value = value.keys if isinstance(value, Table) else sets.in_order(cx, as_list(value))
    operations.require_items(value)
    if container_kind(value) == "list":  # read item by item, as the loop may write to it
        count = len(cx.content(value))
        if count > _SHORT and _is_blank(cx, value):
            return Sequence(Const(count), lambda k: _blank_item(cx, value, k), None, (value,))
        return Sequence(Const(count), lambda k: subscripts.subscript(cx, value, k), count, (value,))
    if isinstance(value, Rows):
        first = sequence_of(cx, value.items[0])
        return first._replace(item=lambda k: subscripts.subscript(cx, value, k))
    if isinstance(value, Segment):
        entry_at = functools.partial(nested_lists.entry_at, cx, value)
        return Sequence(nested_lists.length(cx, value), entry_at)
    items = cx.fixed_items(value)
    if items is not None:
        return _fixed(items)
    if container_kind(value) == "dict":
        return _fixed(tuple(map(cx.lift, cx.content(value))), value)
    if isinstance(value, DictView):
        keys = list(cx.content(value.items[0]))

        def entry(k: Value) -> Abstract:
            return methods.view_item(cx, value, keys[cx.literal(k)])

        return Sequence(Const(len(keys)), entry, len(keys), value.items)
    if isinstance(value, Const) and isinstance(value.value, str | bytes | frozenset):
        return _fixed(tuple(map(cx.lift, value.value)))
    if isinstance(value, Range):
        start, _, step = value.items

        def term(k: Value) -> Value:
            return add(
                start, k if is_const(step, 1) else operations.binary(cx, operator.mul, k, step)
            )

        return Sequence(range_length(cx, value.items), term)
    if isinstance(value, Value) and isinstance(value.type, Number | ListOf | Shape):
        length = operations.length(cx, value)
        behind = (value,) if is_runtime_list(value) else ()
        return Sequence(length, lambda k: subscripts.subscript(cx, value, k), None, behind)
    if isinstance(source := source_of(value), Zip | Enumerate | Reversed | Count):
        _consume(cx, value)
        if isinstance(source, Zip):
            return _zipped(cx, [sequence_of(cx, part) for part in source.parts], source.is_strict)
        if isinstance(source, Count):
            return Sequence(None, lambda k: add(source.start, k))
        inner = sequence_of(cx, source.items)
        if isinstance(source, Enumerate):
            return inner._replace(item=lambda k: (add(source.start, k), inner.item(k)))
        if size_mark(cx, source.items) != source.size_mark:
            raise NotStatic("a list changes size after it is reversed")
        last = operations.binary(cx, operator.sub, inner.length, Const(1))
        return inner._replace(
            item=lambda k: inner.item(operations.binary(cx, operator.sub, last, k))
        )
    raise NotStatic("this kind of object cannot be looped over by position")


def _zipped(cx: Context, parts: list[Sequence], strict: bool) -> Sequence:
    lengths = [part.length for part in parts if part.length is not None]
    bounds = [part.most for part in parts if part.most is not None]
    if bounds:  # the loop is unrolled, so it is better to know where it ends
        lengths = [Const(cx.literal(n)) if cx.inputs.can_fix(n) else n for n in lengths]
    length: Value | None = lengths[0] if lengths else None if parts else Const(0)
    for other in lengths[1:]:
        assert length is not None
        if strict:
            differ = operations.binary(cx, operator.ne, length, other)
            flow.branch(
                cx,
                differ,
                lambda: cx.fail(ValueError, "zip() arguments differ in length"),
                lambda: None,
            )
        if other.number.length != length.number.length:
            length = operations.smaller(cx, length, other)
    behind = tuple(list_ for part in parts for list_ in part.lists)
    return Sequence(
        length, lambda k: tuple(p.item(k) for p in parts), min(bounds, default=None), behind
    )


def new_control(cx: Context) -> Ref:
    control = Ref("loop")
    cx.heap.write((control, MORE), TRUE)
    return control


def for_each(
    cx: Context,
    value: Abstract,
    body: Body,
    control: Ref | None = None,
    assigned: Iterable[Slot] = (),
) -> None:
    """Run `body` on each item, for as long as the `MORE` flag of `control` stays set."""
    control, site = control or new_control(cx), cx.site
    if objects.is_instance(value):
        if operators.may_store(trees.class_of_container(value), "__len__"):
            raise NotStatic("Python may ask for a length here, and `__len__` stores something")
        if objects.has_method(cx, value, "__iter__"):
            value = objects.call_method(cx, value, "__iter__")
    if isinstance(value, Table):
        value = objects.call_method(cx, value, "keys")
    match source_of(value):
        case Generator(produce):
            _consume(cx, value)
            produce(body, control)
        case Enumerate(items, start) if isinstance(source_of(items), Generator):
            _consume(cx, value)
            _enumerate_generator(cx, items, start, body, control)
        case Checkpointed(steps, snapshots):
            _consume(cx, value)
            sequence = sequence_of(cx, steps)
            if sequence.most is None:
                _rolled(cx, steps, sequence, body, control, assigned, False, (), snapshots)
            else:
                _unrolled(cx, sequence, sequence.most, body, control)
        case Reversed(Range() as span):
            _consume(cx, value)
            _by_position(cx, site, span, body, control, assigned, True)
        case _:
            _by_position(cx, site, value, body, control, assigned, False)


def _enumerate_generator(
    cx: Context, items: Abstract, start: Value, body: Body, control: Ref
) -> None:
    counter = (Ref("loop"), "count")
    cx.heap.write(counter, start)

    def numbered(item: Abstract) -> None:
        count = cx.heap.read(counter)
        cx.heap.write(counter, operations.binary(cx, operator.add, count, Const(1)))
        body((count, item))

    for_each(cx, items, numbered, control)


def _by_position(
    cx: Context,
    site: Any,
    value: Abstract,
    body: Body,
    control: Ref,
    assigned: Iterable[Slot],
    descending: bool,
) -> None:
    sequence = sequence_of(cx, value)
    length, remedy = sequence.length, (((Lesson.UNROLL, site), True),)
    known = getattr(length and length.type, "length", None)
    size = known if isinstance(known, int) else getattr(known, "example", None)
    can_unroll = length is not None and cx.inputs.can_fix(length) and size <= _LONGEST_UNROLLED  # type: ignore[operator]
    is_short = isinstance(known, int) and known <= (_SHORT_IN_RULE if cx.in_rule else _SHORT)
    sizes = [size_mark(cx, behind) for behind in sequence.lists]
    if sequence.most is not None:
        _unrolled(cx, sequence, sequence.most, body, control)
    elif is_short or (can_unroll and (Lesson.UNROLL, site) in cx.facts):
        count = cx.literal(length)
        fixed = sequence._replace(length=Const(count))
        if descending:
            fixed = fixed._replace(item=lambda k: sequence.item(Const(count - 1 - cx.literal(k))))
        _unrolled(cx, fixed, count, body, control)
    else:
        facts: tuple[Fact, ...] = remedy if can_unroll else ()
        try:
            _rolled(cx, value, sequence, body, control, assigned, descending, facts)
        except NotStatic as failure:
            if failure.needs_position:
                runtime_lists.learn(cx.facts, facts)
            raise
    if sizes != [size_mark(cx, behind) for behind in sequence.lists]:
        raise NotStatic("a container changes size while it is looped over")


def size_mark(cx: Context, container: Abstract) -> int:
    """A number that changes when the size of a list or dict may have."""
    if isinstance(container, Rows) or isinstance(container, Deque):
        return size_mark(cx, container.items[0])
    if is_runtime_list(container):
        return sum(bool(container.type.sites & other.type.sites) for other in cx.resized)  # type: ignore[union-attr]
    return len(cx.content(container)) if container_kind(container) in ("list", "dict") else 0


def _unrolled(cx: Context, sequence: Sequence, count: int, body: Body, control: Ref) -> None:
    if isinstance(sequence.length, Const):
        count = min(count, sequence.length.value)
    for k in map(Const, range(count)):
        if is_const(cx.heap.read((control, MORE)), False):
            break

        def iteration_body(k: Value = k) -> None:
            inside = operations.binary(cx, operator.lt, k, sequence.length)
            flow.branch(cx, inside, lambda: body(sequence.item(k)), lambda: None)

        flow.when(cx, (control, MORE), iteration_body)


def _rolled(
    cx: Context,
    value: Abstract,
    sequence: Sequence,
    body: Body,
    control: Ref,
    assigned: Iterable[Slot],
    descending: bool,
    remedy: tuple[Fact, ...],
    snapshots: Value | None = None,
) -> None:
    counter = (control, "count")

    def iteration_body(k: Value) -> None:
        cx.heap.write((control, MORE), TRUE)
        if sequence.length is None:
            k = cx.heap.read(counter)
            cx.heap.write(counter, operations.binary(cx, operator.add, k, Const(1)))
        body(k if isinstance(value, Range) else sequence.item(k))

    bounds = () if sequence.length is None else (Const(0), sequence.length, Const(1))
    bounds = value.items if isinstance(value, Range) else bounds
    cx.heap.write(counter, Const(0))

    entered = (Lesson.ENTERED, cx.site) if bounds and cold_paths.may_start_afresh(cx) else None

    def whole_loop() -> None:
        if entered in cx.facts:
            is_empty = operations.binary(cx, operator.eq, sequence.length, Const(0))
            flow.branch(cx, is_empty, lambda: cold_paths.leave(cx, "a loop is empty"), lambda: None)
        flow.loop(
            cx, bounds, iteration_body, control, assigned, descending, remedy, snapshots, entered
        )

    flow.when(cx, (control, MORE), whole_loop)


def items_of(cx: Context, value: Abstract) -> tuple[Abstract, ...]:
    """All the items, as `*value` gives them."""
    items = cx.fixed_items(value)
    if items is not None:
        return items
    if isinstance(source_of(value), Generator) or objects.is_instance(value):
        slot = (Ref("loop"), "items")
        cx.heap.write(slot, ())
        for_each(
            cx, value, lambda item: cx.heap.write(slot, (*cx.usable(cx.heap.read(slot)), item))
        )
        return tuple(cx.usable(cx.heap.read(slot)))
    sequence = sequence_of(cx, value)
    count = cx.literal(sequence.length)
    if count > _LONGEST_UNROLLED:
        raise NotStatic("too many items are unpacked to compile each one")
    return tuple(sequence.item(Const(k)) for k in range(count))
