"""Join what two paths leave in a variable.

`generalize` gives a template: the structure that the two share, with a new SSA value, a hole,
wherever they differ. `fill` then says what each path puts into the holes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.builder import Builder, is_varied
from s2s.ir.nodes import Const, Value, is_const
from s2s.ir.types import Dim, ListOf, Number, Opaque, Shape, Type, join
from s2s.specialize import runtime_lists
from s2s.specialize.values import (
    FALSE,
    IRRELEVANT,
    NONE,
    TRUE,
    UNBOUND,
    Abstract,
    Bundle,
    Closure,
    Conflict,
    Fact,
    Frozen,
    Maybe,
    Ref,
    container_kind,
    force,
    is_runtime_list,
)

Contents = Callable[[Ref], Any]
"""The content of an object at the end of one path."""


def _is_absent(value: Abstract) -> bool:
    return value is UNBOUND or is_const(value, None)


def _same_constant(a: Abstract, b: Abstract) -> bool:
    if not isinstance(a, Const) or not isinstance(b, Const) or type(a.value) is not type(b.value):
        return False
    is_data = isinstance(a.type, Number) or isinstance(a.value, str)
    return a.value is b.value or (is_data and repr(a.value) == repr(b.value))


def _freeze(value: Abstract, contents: Contents) -> Abstract:
    if not isinstance(value, Ref):
        return value
    try:
        content = contents(value)
    except NotStatic as failure:
        return Conflict(failure.reason)
    if isinstance(content, Conflict) or value.kind == "iterator":
        return content if isinstance(content, Conflict) else Conflict("an iterator varies")
    value.is_merged = True
    keys = tuple(content) if isinstance(content, dict) else None
    items = tuple(content.values()) if isinstance(content, dict) else content
    return Frozen(items, value.kind, value.cls, keys, (value,))


def frozen_objects(items: Any, contents: Contents, is_any: bool = False) -> list[Abstract]:
    """Only to tell their form: the objects themselves may still change.

    The caller's objects and frozen ones are left as they are, unless `is_any`.
    """

    def frozen(item: Abstract) -> Abstract:
        is_read = container_kind(item) if is_any else isinstance(item, Ref) and not item.path
        content: Any = contents(item) if is_read else None
        if isinstance(content, tuple) and item.kind == "list":
            return Frozen(content, "list", list, None, ())
        if not isinstance(content, dict):
            return item
        return Frozen(tuple(content.values()), item.kind, item.cls, tuple(content), ())

    return list(map(frozen, items))


class Merger:
    _DEEPEST = 12

    def __init__(self, since: int | None = None, remedy: tuple[Fact, ...] = ()) -> None:
        self.since = since
        """In a loop: objects born after this time are new on each iteration."""
        self.remedy = remedy
        self.holes: set[Value] = set()
        self.symbols: set[Dim] = set()
        self.name = ""
        self.contents: tuple[Contents, Contents]

    def conflict(self, what: str, *remedies: tuple[Fact, ...]) -> Conflict:
        reason = f"`{self.name}` {what}" if self.name else f"a value {what}"
        return Conflict(reason, tuple(filter(None, (*remedies, self.remedy))))

    def generalize(self, a: Abstract, b: Abstract, depth: int = 0) -> Abstract:
        """The template for `a` and `b`. It is `a` itself if that has room for `b`."""
        if a is b or isinstance(a, Conflict):
            return a
        try:
            a, b = force(a), force(b)
        except NotStatic as failure:
            return Conflict(failure.reason)
        if a is b or _same_constant(a, b):
            return a
        if isinstance(b, Conflict):
            return b
        if depth > self._DEEPEST:
            return self.conflict("is nested more deeply on each iteration")
        if a is IRRELEVANT or b is IRRELEVANT:
            side = int(a is IRRELEVANT)
            return self._opened((a, b)[side], side, depth)
        if any(_is_absent(v) or isinstance(v, Maybe) for v in (a, b)):
            return self._optional(a, b, depth)
        if isinstance(a, Value) and isinstance(b, Value):
            return self._hole(a, b)
        if is_runtime_list(a) or is_runtime_list(b):
            return self._lists(a, b)
        return self._structures(a, b, depth)

    def _structures(self, a: Abstract, b: Abstract, depth: int) -> Abstract:
        def each(x: Any, y: Any) -> Any:
            merged = tuple(self.generalize(p, q, depth + 1) for p, q in zip(x, y, strict=True))
            return x if all(_is_unchanged(m, p) for m, p in zip(merged, x, strict=True)) else merged

        if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
            return each(a, b)
        if isinstance(a, dict) and isinstance(b, dict) and list(a) == list(b):
            old = tuple(a.values())
            return a if (new := each(old, b.values())) is old else dict(zip(a, new, strict=True))
        x, y = _freeze(a, self.contents[0]), _freeze(b, self.contents[1])
        if isinstance(x, Bundle) and isinstance(y, Bundle) and x.is_like(y):
            items = each(x.items, y.items)
            if not (isinstance(x, Frozen) and isinstance(y, Frozen)):
                return x if items is x.items else x.with_items(items)
            # An object that is new on each iteration is never written through its frozen copy.
            more = [r for r in y.sources if r not in x.sources and not self._is_new(r)]
            if x is a and items is x.items and not more:
                return a
            return replace(x, items=items, sources=tuple(dict.fromkeys(x.sources + y.sources)))
        if container_kind(a) == container_kind(b) == "list":
            return self._lists(a, b)
        return self.conflict("has another structure on each path")

    def _is_new(self, ref: Ref) -> bool:
        return self.since is not None and ref.born > self.since

    def _lists(self, a: Abstract, b: Abstract) -> Conflict:
        items: list[Abstract] = []
        for value, contents in zip((a, b), self.contents, strict=True):
            if container_kind(value) == "list":
                items += frozen_objects(getattr(_freeze(value, contents), "items", ()), contents)
            elif not is_runtime_list(value):
                return self.conflict("is a list on one path only")
        return self.conflict("is a list of varying length", runtime_lists.promotion([a, b], items))

    def contents_of(self, ref: Ref, a: Abstract, b: Abstract) -> Abstract:
        """The template for the content of `ref`."""
        if (
            ref.kind == "list"
            and isinstance(a, tuple)
            and isinstance(b, tuple)
            and len(a) != len(b)
        ):
            items = [*frozen_objects(a, self.contents[0]), *frozen_objects(b, self.contents[1])]
            remedy = runtime_lists.promotion([ref], items)
            return self.conflict("is a list of varying length", remedy)
        return self.generalize(a, b)

    def _optional(self, a: Abstract, b: Abstract, depth: int) -> Abstract:
        def parts(value: Abstract) -> tuple[Abstract, Abstract, Abstract]:
            if isinstance(value, Maybe):
                return value.flag, value.value, value.absent
            return (FALSE, IRRELEVANT, value) if _is_absent(value) else (TRUE, value, None)

        (flag_a, x, absent_a), (flag_b, y, absent_b) = parts(a), parts(b)
        if absent_a and absent_b and (absent_a is UNBOUND) != (absent_b is UNBOUND):
            return self.conflict("is None on one path and unbound on another")
        name, self.name = self.name, f"has_{self.name or 'value'}"
        flag, self.name = self.generalize(flag_a, flag_b), name
        value = self.generalize(x, y, depth)
        if isinstance(value, Conflict):
            return value
        if isinstance(a, Maybe) and flag is a.flag and value is a.value:
            return a
        return Maybe(flag, value, UNBOUND if UNBOUND in (absent_a, absent_b) else NONE)

    def _opened(self, value: Abstract, side: int, depth: int) -> Abstract:
        """The template for a value that matters on one path only."""

        def each(items: Any) -> Any:
            opened = tuple(self._opened(item, side, depth + 1) for item in items)
            return items if all(p is q for p, q in zip(opened, items, strict=True)) else opened

        if depth > self._DEEPEST:
            return self.conflict("is nested too deeply")
        if isinstance(value, Ref) and self._is_new(value):
            value = _freeze(value, self.contents[side])
        if isinstance(value, Value) and not isinstance(value, Const):
            # After `old = x`, the second side holds the hole of `x`, which `old` must not share.
            return self._hole(value, Value(_blank_type(value.type)), is_template=side == 0)
        if isinstance(value, tuple):
            return each(value)
        if isinstance(value, dict):
            return dict(zip(value, each(tuple(value.values())), strict=True))
        if isinstance(value, Maybe):
            flag, inner = each((value.flag, value.value))
            return (
                value
                if (flag, inner) == (value.flag, value.value)
                else Maybe(flag, inner, value.absent)
            )
        if isinstance(value, Bundle):
            if isinstance(value, Closure) and self._is_new(value.frame):
                return self.conflict("is a function that is made anew on each iteration")
            items = each(value.items)
            return value if items is value.items else value.with_items(items)
        return value

    def _hole(self, a: Value, b: Value, is_template: bool = True) -> Abstract:
        x, y = a.type, b.type
        type_: Type
        if isinstance(x, Number) and isinstance(y, Number):
            type_ = join(x, y, self.symbols)
        elif isinstance(x, ListOf) and isinstance(y, ListOf):
            assert isinstance(x.item, Number) and isinstance(y.item, Number)
            if runtime_lists.summary(x.item) != runtime_lists.summary(y.item):
                return self.conflict(
                    "holds other items on each path", runtime_lists.promotion([a, b], [])
                )
            type_ = x if y.sites <= x.sites else ListOf(x.item, x.sites | y.sites)
        elif isinstance(x, Shape) and isinstance(y, Shape):
            type_ = x if x == y else Shape(None)
        elif x == y == Opaque(str) or (x == y and not isinstance(a, Const)):
            type_ = x
        else:
            return self.conflict("has another type on each path")
        has_room = type_ is x or (type_ == x and not isinstance(x, ListOf))
        if is_template and a in self.holes and has_room:
            return a
        hole = Value(type_, self.name)
        hole.varied = self.since is not None or is_varied(a) or is_varied(b)
        self.holes.add(hole)
        return hole

    def fill(
        self, template: Abstract, value: Abstract, contents: Contents, found: dict[Value, Any]
    ) -> None:
        """Note in `found` what `value` puts into each hole, or `IRRELEVANT`."""
        if isinstance(template, Value):
            if template in self.holes:
                found[template] = force(value)
            return
        if not isinstance(template, tuple | dict | Maybe | Bundle):
            return
        value = force(value)
        if isinstance(template, Maybe):
            if isinstance(value, Maybe):
                value = (value.flag, value.value)
            elif value is not IRRELEVANT:
                value = (FALSE, IRRELEVANT) if _is_absent(value) else (TRUE, value)
            template = (template.flag, template.value)
        parts = _parts(template)
        given = [value] * len(parts) if value is IRRELEVANT else _parts(_freeze(value, contents))
        for part, item in zip(parts, given, strict=True):
            self.fill(part, item, contents, found)


def _is_unchanged(merged: Abstract, original: Abstract) -> bool:
    return merged is original or merged is getattr(original, "explored", None)


def _parts(value: Abstract) -> tuple[Abstract, ...]:
    if isinstance(value, dict):
        return tuple(value.values())
    parts: tuple[Abstract, ...] = value.items if isinstance(value, Bundle) else value
    return parts


def replace_holes(template: Abstract, values: dict[Value, Value]) -> Abstract:
    def each(items: Any) -> Any:
        return tuple(replace_holes(item, values) for item in items)

    if isinstance(template, Value):
        return values.get(template, template)
    if isinstance(template, tuple):
        return each(template)
    if isinstance(template, dict):
        return dict(zip(template, each(template.values()), strict=True))
    if isinstance(template, Maybe):
        return Maybe(*each((template.flag, template.value, template.absent)))
    if isinstance(template, Bundle):
        return template.with_items(each(template.items))
    return template


def _blank_type(type_: Type) -> Type:
    if isinstance(type_, Shape):
        return Shape(None)
    if not isinstance(type_, Number) or type_.shape is None:
        return type_
    shape = tuple(n if isinstance(n, int) else 0 for n in type_.shape)
    return Number(type_.kinds, shape, None if type_.length is None else 0)


def placeholder(builder: Builder, type_: Type) -> Value:
    """A value of this type for a path on which nothing reads it."""
    if isinstance(type_, ListOf):
        return builder.typed(markers.NEW_LIST, (), {}, type_).results[0]
    if not isinstance(type_, Number):
        return Const(None)
    kind = min(type_.kinds, key=lambda kind: (kind.form == "array", str(kind)))
    if kind.form != "array":
        zero = kind.dtype.type(0)
        return Const(zero.item() if kind.form == "python" else zero)
    dims = (0,) * (kind.rank or 0) if type_.shape is None else type_.shape
    shape = tuple(n if isinstance(n, int) else 0 for n in dims)
    return builder.call(np.zeros, shape, *[kind.dtype] * (kind.dtype != np.float64))
