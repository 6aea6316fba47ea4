"""Lists in a kernel: flat records of words, in which an array is its address and its shape."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from s2s.backends.native.code import Int, NotNative, times
from s2s.backends.native.tensors import (
    POINTERS,
    Arrays,
    Entries,
    cast,
    kind_of,
    literal,
    scalar,
    unit,
    viewed,
)
from s2s.ir.types import Number, Shape, Type


@dataclass(frozen=True)
class Form:
    """What a kernel knows of a type."""

    kind: str
    rank: int
    is_shape: bool = False

    @property
    def has_address(self) -> bool:
        return self.rank > 0 and not self.is_shape


def form_of(type_: Type) -> Form:
    if isinstance(type_, Shape) and type_.dims is not None:
        return Form("i", len(type_.dims), True)
    if not isinstance(type_, Number) or type_.rank is None:
        raise NotNative(f"a value is a {type_}")
    kinds = {kind_of(kind.dtype) for kind in type_.kinds}
    if type_.rank and len(kinds) > 1:
        raise NotNative("an array may have several dtypes")
    return Form(max(kinds, key="bif".index), type_.rank)


@dataclass
class Layout:
    """The record of one item."""

    forms: list[Form]
    is_private: bool = False
    """One place appends to it and one kernel reads it, so unchanging lengths need no word."""
    lengths: dict[tuple[int, int], Int] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return sum(f.rank + (not f.is_shape) for f in self.forms) - len(self.lengths)


@dataclass(frozen=True)
class Items:
    header: str
    layout: Layout


def new_header(arrays: Arrays, extra: int = 0) -> str:
    header = arrays.code.let(f"ints(lasting(memory, {3 + extra}))", arrays.wish)
    arrays.code.add(f"{header}[0] = {header}[1] = {header}[2] = 0")
    return header


def new_list(arrays: Arrays, layout: Layout) -> Items:
    return Items(new_header(arrays), layout)


def count(items: Items) -> str:
    return f"({items.header}[1] // {max(items.layout.width, 1)})"


def record(arrays: Arrays, items: Items, position: Int) -> str:
    return arrays.code.let(
        f"{items.header}[0] + {times(position, 8 * items.layout.width)}", "record"
    )


def checked(arrays: Arrays, items: Items, index: Any) -> str:
    return record(arrays, items, f"place({arrays.whole(index)}, {count(items)})")


def _lengths(arrays: Arrays, form: Form, item: Any) -> list[Int]:
    return [
        arrays.code.resolve(n) for n in (map(arrays.whole, item) if form.is_shape else item.shape)
    ]


def append(arrays: Arrays, items: Items, fields: list[Any]) -> None:
    layout = items.layout
    for k, (form, item) in enumerate(zip(layout.forms, fields, strict=True)):
        for axis, length in enumerate(_lengths(arrays, form, item) if layout.is_private else ()):
            if arrays.code.depth(length) == 0:
                layout.lengths[k, axis] = length
    address = arrays.code.let(f"push(memory, {items.header}, {layout.width})", "record")
    write(arrays, layout, address, fields)


def _pointers(arrays: Arrays, layout: Layout, address: str) -> dict[bool, str]:
    """The record as floats and as ints, by whether floats are wanted."""
    kinds = {form.kind == "f" and not form.rank for form in layout.forms}
    return {
        is_float: arrays.code.let(f"{'floats' if is_float else 'ints'}({address})", "fields")
        for is_float in sorted(kinds)
    }


def write(arrays: Arrays, layout: Layout, address: str, fields: list[Any]) -> None:
    """The arrays among the fields must be packed, and last."""
    words: list[tuple[bool, Int]] = []
    for k, (form, item) in enumerate(zip(layout.forms, fields, strict=True)):
        if form.has_address:
            words.append((False, f"address_of({arrays.pointer(item)})"))
        elif not form.is_shape:
            words.append((form.kind == "f", cast(item, form.kind).at(())))
        lengths = enumerate(_lengths(arrays, form, item))
        words += [(False, n) for axis, n in lengths if (k, axis) not in layout.lengths]
    pointers = _pointers(arrays, layout, address)
    for k, (is_float, text) in enumerate(words):
        arrays.code.add(f"{pointers[is_float]}[{k}] = {text}")


def read(arrays: Arrays, layout: Layout, address: str, wishes: list[str]) -> list[Any]:
    code, pointers, words = arrays.code, _pointers(arrays, layout, address), iter(range(1 << 30))
    found: list[Any] = []
    for k, (form, wish) in enumerate(zip(layout.forms, wishes, strict=True)):
        first = (
            ""
            if form.is_shape
            else f"{pointers[form.kind == 'f' and not form.rank]}[{next(words)}]"
        )
        shape = tuple(
            layout.lengths[k, axis]
            if (k, axis) in layout.lengths
            else code.let(f"{pointers[False]}[{next(words)}]", "n")
            for axis in range(form.rank)
        )
        if form.is_shape:
            found.append(tuple(scalar(length, "i", True) for length in shape))
        elif form.rank:
            pointer = code.let(f"{POINTERS[form.kind]}({first})", wish)
            found.append(arrays.at_pointer(pointer, shape, form.kind))
        else:
            found.append(scalar(code.let(first + " != 0" * (form.kind == "b"), wish), form.kind))
    return found


def _item(arrays: Arrays, items: Items, position: Int) -> Entries:
    (item,) = read(arrays, items.layout, record(arrays, items, position), ["item"])
    if not isinstance(item, Entries):
        raise NotNative("the items are shapes")
    return item


def stacked(arrays: Arrays, items: Items) -> Entries:
    code = arrays.code
    code.add(f"require({(length := code.let(count(items), 'n'))} > 0)")
    first = _item(arrays, items, 0)
    result = arrays.allocate((length, *first.shape), first.kind)
    rank = len(result.shape)

    def copy(index: tuple[Int, ...]) -> None:
        row = viewed(
            result, first.shape, unit(rank, 0, index[0]), [unit(rank, k) for k in range(1, rank)]
        )
        arrays.fill(row, _item(arrays, items, index[0]))

    arrays.each((length,), copy)
    return result


def zeros_like(arrays: Arrays, items: Items, layout: Layout) -> Items:
    result, zero = new_list(arrays, layout), literal(0.0)

    def add(index: tuple[Int, ...]) -> None:
        shape, arrays.is_lasting = _item(arrays, items, index[0]).shape, True
        append(arrays, result, [arrays.fill(arrays.allocate(shape, "f"), zero) if shape else zero])

    arrays.each((arrays.code.let(count(items), "n"),), add)
    return result


def shared_copy(arrays: Arrays, items: Items) -> Items:
    """A list that can be popped while the original stays whole."""
    result = new_list(arrays, items.layout)
    for k in range(2):
        arrays.code.add(f"{result.header}[{k}] = {items.header}[{k}]")
    return result


def pop(arrays: Arrays, items: Items, wishes: list[str]) -> list[Any]:
    address = arrays.code.let(f"pop({items.header}, {items.layout.width})", "record")
    return read(arrays, items.layout, address, wishes)
