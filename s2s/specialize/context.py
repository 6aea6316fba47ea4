"""The state of one run of the specialiser."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import Const, Value
from s2s.ir.types import ListOf, Shape
from s2s.specialize import runtime_lists
from s2s.specialize.deferred_writes import Deferred
from s2s.specialize.heap import Heap
from s2s.specialize.inputs import Inputs
from s2s.specialize.loop_guesses import LoopGuesses
from s2s.specialize.options import Options
from s2s.specialize.preview import Preview
from s2s.specialize.routines import Routines
from s2s.specialize.values import (
    Abstract,
    Conflict,
    Frame,
    KnownSet,
    Lesson,
    NamedRow,
    Raised,
    Range,
    Ref,
    Rows,
    Slice,
    container_kind,
    force,
)

Intrinsic = Callable[..., Abstract]
INTRINSICS: dict[Any, Intrinsic] = {}
"""Functions that are carried out at compile time. `NotImplemented` leaves a call to the rules."""


def intrinsic(*functions: Any) -> Callable[[Intrinsic], Intrinsic]:
    def register(handler: Intrinsic) -> Intrinsic:
        INTRINSICS.update(dict.fromkeys(functions, handler))
        return handler

    return register


class Context:
    frame: Frame

    def __init__(self, builder: Builder, facts: dict[Hashable, Any], options: Options) -> None:
        self.builder, self.options = builder, options
        self.facts = facts
        """What earlier runs have learnt."""
        self.heap = Heap()
        self.inputs = Inputs(facts, options)
        self.node: Hashable = None
        """The expression that is being evaluated."""
        self.unnamed: Abstract = None
        """The list that the latest expression has made, to which nothing else refers."""
        self.sealed: list[Value] = []
        """Run-time lists for which a copy stands in another list."""
        self.steps = 0
        """How many statements were evaluated."""
        self.most_operations = math.inf
        """The count of the builder at which the arm at hand is no longer worth compiling."""
        self.preview = Preview(self.inputs, builder)
        self.inlined = 0
        """How many calls of the user's functions were."""
        self.routines = Routines()
        self.takes_derivatives = self.is_by_columns = self.is_raising = False
        self.order = 0
        """How many derivatives are being taken of the code at hand."""
        self.may_meet_infinity = False
        """A slope of the code may be infinite where the code is finite."""
        self.keeps_loops = False
        """A memory limit, or a map over points, needs the loops as they are."""
        self.is_deciding = False
        """The composite at hand makes its tests for the user."""
        self.branch_depth = 0
        self.loop_depth = 0
        self.loop_guesses = LoopGuesses()
        self.active_calls: list[tuple[Hashable, int]] = []
        self.expanding: list[Hashable] = []
        """The composites that are being inlined, each with its first argument."""
        self.resized: list[Value] = []
        """The run-time lists whose length has been changed."""
        self.is_optimistic = False
        """The code is right only if nothing raises. After an error, dynamic calls start afresh."""
        self.exits: dict[str, list[NotStatic]] = {}
        """The paths that are left to dynamic calls, by what the code raises when it meets one."""
        self.skips_handlers = False
        """The code lacks what the program does after an exception."""
        self.custom_rules: list[Any] = []
        """The functions whose custom rules are being inlined."""
        self.expects_no_nan = False
        """A NaN in the result counts as such an error: it may be one that the program left out."""
        self.expectations = 0
        """How many times the code checks that a list is not empty."""
        self.users_lists: set[Hashable] = set()
        """The sites of the run-time lists that no rule has made."""
        self.untried: set[Ref] = set()
        """The iterators made under a `try` that nothing has looped over."""
        self.deferred = Deferred(self) if options.is_fragment else None

    @property
    def site(self) -> Hashable:
        return (self.frame.stack, self.node) if self.active_calls else self.node

    @property
    def in_rule(self) -> bool:
        return not self.active_calls or self.frame.function.path is None

    @property
    def is_in_composite(self) -> bool:
        """As `in_rule`, but not for the one operation of a dynamic call, which is the user's."""
        return bool(self.active_calls) and self.in_rule

    @contextmanager
    def running(self, frame: Frame) -> Iterator[None]:
        outer, node, position = getattr(self, "frame", frame), self.node, self.builder.position
        self.frame = frame
        try:
            yield
        except NotStatic as failure:
            failure.position = failure.position or self.builder.position
            if position is not None and position not in (failure.position, *failure.callers[-1:]):
                failure.callers.append(position)
            raise
        finally:
            self.frame, self.node, self.builder.position = outer, node, position

    def usable(self, value: Abstract) -> Abstract:
        """A value that is about to be used."""
        value = force(value)
        if isinstance(value, Conflict):
            for remedy in value.remedies:
                if not any((Lesson.MIXED, key[1]) in self.facts for key, _ in remedy):  # type: ignore[index]
                    runtime_lists.learn(self.facts, remedy)
            raise NotStatic(value.reason)
        return value

    def content(self, container: Abstract) -> Any:
        """The items of a list, or the entries of a dict or object. They may be unexplored."""
        if isinstance(container, Ref):
            return self.usable(self.heap.read((container, None)))
        for source in container.sources:
            source.copy_was_read = True
            _check_frozen(source)
        return container.content(self)

    def change(self, container: Abstract, content: Any) -> None:
        if not isinstance(container, Ref):
            for source in container.sources:
                if isinstance(source.site, tuple) and source.site[0] is Lesson.MOVED:
                    runtime_lists.learn(self.facts, ((source.site, True),))
            raise NotStatic("an object that is changed is not the same one on every path")
        container.changed_since = container.is_merged
        _check_frozen(container)
        self.heap.write((container, None), content)

    def new(self, kind: Any, cls: type, content: Any) -> Ref:
        ref = Ref(kind, cls, self.site)
        self.heap.write((ref, None), content)
        return ref

    def new_list(self, items: Any, site: Hashable = None) -> Abstract:
        site = site or self.site
        if runtime_lists.is_in_columns(self.facts, site):
            from s2s.specialize import row_lists  # it is built on this module

            return row_lists.new(self, items, site)
        if (Lesson.RUNTIME_LIST, site) not in self.facts or (Lesson.MIXED, site) in self.facts:
            ref = self.new("list", list, tuple(items))
            ref.site = site
            return ref
        type_ = ListOf(
            runtime_lists.item_type(self.facts[Lesson.RUNTIME_LIST, site]), frozenset([site])
        )
        if not self.in_rule:
            self.users_lists.add(site)
        values = tuple(
            runtime_lists.check_item(self.facts, Value(type_), self.usable(i)) for i in items
        )
        return self.builder.typed(markers.NEW_LIST, values, {}, type_).results[0]

    def fixed_items(self, value: Abstract) -> tuple[Abstract, ...] | None:
        """The items of a sequence whose length is known now."""
        if isinstance(value, tuple):
            items = value
        elif isinstance(value, NamedRow):
            items = value.items
        elif container_kind(value) == "list":
            items = self.content(value)
        elif isinstance(value, Rows):
            raise NotStatic("the length of a list is known only at run time")
        elif isinstance(value, Value) and isinstance(value.type, Shape):
            dims = value.type.dims
            return None if dims is None else tuple(self.axis(value, k) for k in range(len(dims)))
        else:
            return None
        return tuple(map(self.usable, items))

    def axis(self, shape: Value, k: int) -> Value:
        assert isinstance(shape.type, Shape) and shape.type.dims is not None
        length = shape.type.dims[k]
        return (
            Const(length)
            if isinstance(length, int)
            else self.builder.call(operator.getitem, shape, k)
        )

    def literal(self, value: Abstract) -> Any:
        """The Python value of something that must be known at compile time."""
        if isinstance(value, Const):
            return set(value.value) if isinstance(value.value, KnownSet) else value.value
        items = self.fixed_items(value)
        if items is not None:
            cls = list if container_kind(value) == "list" else tuple
            return cls(map(self.literal, items))
        if isinstance(value, Slice | Range):
            return (slice if isinstance(value, Slice) else range)(*self.literal(value.items))
        if isinstance(value, Value):
            return self.inputs.literal(value)
        raise NotStatic("an object is needed at compile time")

    def lift(self, value: Any) -> Abstract:
        """The abstract form of a constant."""
        if type(value) is tuple:
            return tuple(map(self.lift, value))
        if type(value) is list:
            return self.new_list(map(self.lift, value))
        if type(value) is dict:
            return self.new("dict", dict, {key: self.lift(item) for key, item in value.items()})
        if type(value) in (slice, range):
            return (Slice if type(value) is slice else Range)(
                self.lift((value.start, value.stop, value.step))
            )
        if hasattr(value, "__array_function__") and not isinstance(value, type):
            raise NotStatic("an array is needed at compile time")
        return Const(KnownSet(value) if type(value) is set else value)

    def fail(self, cls: type[BaseException], *args: Any) -> NoReturn:
        """The program raises here."""
        raise Raised(self.builder.emit(markers.RAISE, (cls, *args), {}))


def _check_frozen(ref: Ref) -> None:
    if ref.changed_since and ref.copy_was_read:
        raise NotStatic("an object that is changed is not the same one on every path")
