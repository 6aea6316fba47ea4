"""Lists in a kernel: flat records of words, in which an array is its address and its shape."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2s.backends.native.code import Int, NotNative, times
from s2s.backends.native.tensors import (
    Arrays,
    Tensor,
    kind_of,
    literal,
    pointer_to,
    scalar,
)
from s2s.ir.routines import PULLBACK
from s2s.ir.types import Number, Shape, Type
from s2s.runtime.native.foreign import WIDEST


@dataclass(frozen=True)
class Form:
    """What a kernel knows of a type."""

    dtype: str
    rank: int
    is_shape: bool = False

    @property
    def kind(self) -> str:
        return kind_of(self.dtype)

    @property
    def item_size(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def has_address(self) -> bool:
        return self.rank > 0 and not self.is_shape

    @property
    def word(self) -> str:
        """The pointer type by which its first word in a record is read."""
        return "floats" if self.kind in ("f", "c") and not self.rank else "ints"

    @property
    def width(self) -> int:
        """How many words of a record it takes."""
        return self.rank + (not self.is_shape) + (self.kind == "c" and not self.rank)


def may_be_real(type_: Number) -> bool:
    """A number that is complex on some paths only. Arithmetic may take it for complex on all."""
    return {kind.dtype.kind for kind in type_.kinds} > {"c"}


def is_of_two_precisions(type_: Number) -> bool:
    """Such as one of Python's floats on some paths, and a `float32` on others."""
    return len({kind.dtype for kind in type_.kinds}) > 1 and type_.dtype.name not in WIDEST.values()


def form_of(type_: Type) -> Form:
    if type_ == PULLBACK:  # the address of its record
        return Form("int64", 0)
    if isinstance(type_, Shape) and type_.dims is not None:
        return Form("int64", len(type_.dims), True)
    if not isinstance(type_, Number) or type_.rank is None:
        raise NotNative(f"a value is a {type_}")
    dtypes = {kind.dtype for kind in type_.kinds}
    for dtype in dtypes:
        kind_of(dtype)
    if len(dtypes) > 1 and type_.rank:
        raise NotNative("its dtype depends on the values")
    # A narrow int beside a Python int need not fit its dtype.
    is_wide = len(dtypes) > 1 and type_.dtype.kind in "iu"
    return Form("int64" if is_wide else type_.dtype.name, type_.rank)


@dataclass
class Schema:
    """The words that hold one item of a list."""

    forms: list[Form]
    is_private: bool = False
    """One place appends to it and one kernel reads it, so fixed lengths are not stored."""
    lengths: dict[tuple[int, int], Int] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return sum(form.width for form in self.forms) - len(self.lengths)


@dataclass(frozen=True)
class Items:
    header: str
    schema: Schema


def new_header(arrays: Arrays, extra: int = 0, is_local: bool = False) -> str:
    """`is_local`: the list has no other name, and stays in this kernel."""
    words = "on_stack(3)" if is_local else f"ints(lasting(memory, {3 + extra}))"
    header = arrays.code.let(words, arrays.wish)
    arrays.code.add(f"{header}[0] = {header}[1] = {header}[2] = 0")
    return header


def count(items: Items) -> str:
    return f"({items.header}[1] // {max(items.schema.width, 1)})"


def record(arrays: Arrays, items: Items, position: Int) -> str:
    offset = times(position, 8 * items.schema.width)
    return arrays.code.let(f"{items.header}[0] + {offset}", "record")


def checked(arrays: Arrays, items: Items, index: Any) -> str:
    return record(arrays, items, f"place({arrays.whole(index)}, {count(items)})")


def _lengths(arrays: Arrays, form: Form, item: Any) -> list[Int]:
    lengths = map(arrays.whole, item) if form.is_shape else item.shape
    return list(map(arrays.code.resolve, lengths))


def append(arrays: Arrays, items: Items, fields: list[Any]) -> None:
    schema = items.schema
    for k, (form, item) in enumerate(zip(schema.forms, fields, strict=True)):
        for axis, length in enumerate(_lengths(arrays, form, item) if schema.is_private else ()):
            if arrays.code.depth(length) == 0:
                schema.lengths[k, axis] = length
    address = arrays.code.let(f"push(memory, {items.header}, {schema.width})", "record")
    write(arrays, schema, address, fields)


def _pointers(arrays: Arrays, schema: Schema, address: str) -> dict[str, str]:
    """A pointer to the record for each type of word in it."""
    words = sorted({form.word for form in schema.forms}, reverse=True)
    return {word: arrays.code.let(f"{word}({address})", "fields") for word in words}


def write(arrays: Arrays, schema: Schema, address: str, fields: list[Any]) -> None:
    """The arrays among the fields must be contiguous, and live as long as the list."""
    words: list[tuple[str, Int]] = []
    for k, (form, item) in enumerate(zip(schema.forms, fields, strict=True)):
        if form.has_address:
            words.append(("ints", f"address_of({arrays.pointer(item)})"))
        elif form.kind == "c":
            number = arrays.code.let(item.cast("c").at(()))
            words += [("floats", f"{number}.real"), ("floats", f"{number}.imag")]
        elif not form.is_shape:
            words.append((form.word, item.cast(form.kind).at(())))
        lengths = enumerate(_lengths(arrays, form, item))
        words += [("ints", n) for axis, n in lengths if (k, axis) not in schema.lengths]
    pointers = _pointers(arrays, schema, address)
    for k, (word, text) in enumerate(words):
        arrays.code.add(f"{pointers[word]}[{k}] = {text}")


def read(arrays: Arrays, schema: Schema, address: str, wishes: list[str]) -> list[Any]:
    code, pointers, words = arrays.code, _pointers(arrays, schema, address), itertools.count()
    found: list[Any] = []
    for k, (form, wish) in enumerate(zip(schema.forms, wishes, strict=True)):
        first = "" if form.is_shape else f"{pointers[form.word]}[{next(words)}]"
        shape = tuple(
            schema.lengths[k, axis]
            if (k, axis) in schema.lengths
            else code.let(f"{pointers['ints']}[{next(words)}]", "n")
            for axis in range(form.rank)
        )
        if form.is_shape:
            found.append(tuple(scalar(length, "i", True) for length in shape))
        elif form.rank:
            pointer = code.let(pointer_to(form.dtype, first), wish)
            found.append(arrays.at_pointer(pointer, shape, form.dtype))
        elif form.kind == "c":
            text = f"complex({first}, {pointers['floats']}[{next(words)}])"
            found.append(scalar(code.let(text, wish), "c"))
        else:
            text = f"{first} != 0" if form.kind == "b" else first
            found.append(scalar(code.let(text, wish), form.kind))
    return found


def _item(arrays: Arrays, items: Items, position: Int) -> Tensor:
    (item,) = read(arrays, items.schema, record(arrays, items, position), ["item"])
    if not isinstance(item, Tensor):
        raise NotNative("the items are shapes")
    return item


def stacked(arrays: Arrays, items: Items) -> Tensor:
    code = arrays.code
    code.add(f"require({(length := code.let(count(items), 'n'))} > 0)")
    first = _item(arrays, items, 0)
    result = arrays.allocate((length, *first.shape), first.kind)

    def copy(index: tuple[Int, ...]) -> None:
        arrays.fill(result.window(first.shape, 0, index[0]), _item(arrays, items, index[0]))

    arrays.each((length,), copy)
    return result


def zeros_like(arrays: Arrays, items: Items, schema: Schema) -> Items:
    result, zero = Items(new_header(arrays), schema), literal(0.0)

    def add(index: tuple[Int, ...]) -> None:
        shape, arrays.is_lasting = _item(arrays, items, index[0]).shape, True
        append(
            arrays,
            result,
            [arrays.fill(arrays.allocate(shape, schema.forms[0].dtype), zero) if shape else zero],
        )

    arrays.each((arrays.code.let(count(items), "n"),), add)
    return result


def shared_copy(arrays: Arrays, items: Items) -> Items:
    """A list that can be popped while the original stays whole."""
    result = Items(new_header(arrays), items.schema)
    for k in range(2):
        arrays.code.add(f"{result.header}[{k}] = {items.header}[{k}]")
    return result


def insert(arrays: Arrays, items: Items, index: Any, fields: list[Any]) -> None:
    given = f"memory, {items.header}, {arrays.whole(index)}, {items.schema.width}"
    write(arrays, items.schema, arrays.code.let(f"make_room({given})", "record"), fields)


def pop(arrays: Arrays, items: Items, wishes: list[str], index: Any = None) -> list[Any]:
    code, width = arrays.code, items.schema.width
    if index is not None:
        code.add(
            f"move_to_end({items.header}, place({arrays.whole(index)}, {count(items)}), {width})"
        )
    address = code.let(f"pop({items.header}, {width})", "record")
    return read(arrays, items.schema, address, wishes or ["dropped"] * len(items.schema.forms))
