"""Split an abstract value into its SSA values and the rest, so that it can cross a call."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from s2s.errors import NotStatic
from s2s.ir.nodes import Const, Value
from s2s.ir.types import Number
from s2s.specialize.values import (
    Abstract,
    Bundle,
    Closure,
    Frozen,
    Function,
    Maybe,
    Ref,
    force,
)

if TYPE_CHECKING:
    from s2s.specialize.context import Context

Maker = Callable[["Context", Iterator[Value]], Abstract]


@dataclass(frozen=True)
class Outline:
    shape: Hashable
    """Equal for two abstract values that differ only in their `values`."""
    values: list[Value]
    names: list[str]
    make: Maker

    def rebuilt(self, cx: Context, values: list[Value]) -> Abstract:
        return self.make(cx, iter(values))


def outline_of(cx: Context, whole: Abstract, since: int | None = None) -> Outline:
    """Objects count by identity. Those born after `since` count by content, and are made anew."""
    values: list[Value] = []
    names: list[str] = []
    seen: set[Ref] = set()

    def several(items: Any, labels: Any, join: Callable[..., Abstract]) -> tuple[Any, Maker]:
        parts = [visit(item, label) for item, label in zip(items, labels, strict=False)]
        shape = tuple(shape for shape, _ in parts)
        return shape, lambda cx, given: join(cx, tuple(make(cx, given) for _, make in parts))

    def alike(items: Any, name: str, join: Callable[..., Abstract]) -> tuple[Any, Maker]:
        return several(items, [name] * len(items), join)

    def new_object(ref: Ref, name: str) -> tuple[Any, Maker]:
        if ref in seen or ref.kind not in ("list", "dict", "object") or ref.factory or ref.mirror:
            raise NotStatic("it returns an iterator, or an object under two names")
        seen.add(ref)
        shape, make = visit(cx.content(ref), name)
        return (ref.cls, shape), lambda cx, given: cx.new(ref.kind, ref.cls, make(cx, given))

    def visit(item: Abstract, name: str) -> tuple[Any, Maker]:
        item = cx.usable(force(item))
        if isinstance(item, Const) and not isinstance(item.type, Number):
            is_text = isinstance(item.value, str | bytes)
            return (type(item.value), item.value if is_text else id(item.value)), lambda *_: item
        if isinstance(item, Value):
            values.append(item)
            names.append(name)
            return Value, lambda _, given: next(given)
        if isinstance(item, tuple):
            return alike(item, name, lambda _, items: items)
        if isinstance(item, dict):
            labels = [key if isinstance(key, str) else name for key in item]
            shape, make = several(
                item.values(), labels, lambda _, items: dict(zip(item, items, strict=True))
            )
            return (tuple(map(repr, item)), shape), make
        if isinstance(item, Maybe):
            shape, make = alike((item.flag, item.value, item.absent), name, lambda _, p: Maybe(*p))
            return (Maybe, shape), make
        if isinstance(item, Closure | Frozen) and since is not None:
            raise NotStatic("it returns a function, or an object that depends on the path")
        if isinstance(item, Bundle):
            shape, make = alike(item.items, name, lambda _, items: item.with_items(items))
            fixed = [getattr(item, part.name) for part in fields(item)[1:]]
            return (type(item), *fixed, shape), make
        if isinstance(item, Ref) and since is not None and item.born > since:
            return new_object(item, name)
        return item.fn if isinstance(item, Function) else item, lambda *_: item

    shape, make = visit(whole, "")
    return Outline(shape, values, names, make)
