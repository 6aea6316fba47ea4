"""Numbers and arrays in a kernel.

An array is a formula for its entry at an index. Composing formulas is what fuses operations: no
loop is written until something needs the entries in memory.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2s.backends.native.code import Code, Int, NotNative, Passes, plus, times

Index = tuple[Int, ...]
POINTERS = {"f": "floats", "i": "ints", "b": "flags"}
ZEROS = {"f": "0.0", "i": "0", "b": "False"}
_MOST_UNROLLED = 4


@dataclass(frozen=True)
class Memory:
    pointer: str
    offset: Int
    strides: Index


@dataclass(frozen=True)
class Entries:
    shape: Index
    kind: str
    """That of float64, int64 or bool."""
    at: Callable[[Index], str]
    """It may add statements, so its result is good only where it is called."""
    cost: int = 0
    reads: frozenset[Hashable] = frozenset()
    """The regions whose memory the formula reads."""
    memory: Memory | None = None
    constant: Any = None
    is_small: bool = False
    """An int that is a length or a counter, or near one, so that sums of such cannot overflow."""


def kind_of(dtype: Any) -> str:
    if np.dtype(dtype) not in (np.float64, np.int64, np.bool_):
        raise NotNative(f"it has dtype {dtype}")
    return str(np.dtype(dtype).kind)


def scalar(text: Int, kind: str, is_small: bool = False) -> Entries:
    if isinstance(text, int):
        return literal(text)
    return Entries((), kind, lambda _: str(text), is_small=is_small)


def literal(value: Any) -> Entries:
    kind, value = kind_of(np.asarray(value).dtype), np.asarray(value).item()
    text = repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    text = f"({text})" if text.startswith("-") else text
    is_small = kind == "i" and abs(value) < 2**31
    return Entries((), kind, lambda _: text, constant=value, is_small=is_small)


def formula(shape: Index, kind: str, at: Callable[[Index], str], *parts: Entries) -> Entries:
    reads = frozenset().union(*(part.reads for part in parts))
    return Entries(shape, kind, at, 1 + sum(part.cost for part in parts), reads)


def cast(a: Entries, kind: str) -> Entries:
    if a.kind == kind:
        return a
    if a.constant is not None and (kind != "i" or a.kind == "b"):
        return literal({"f": float, "i": int, "b": bool}[kind](a.constant))
    template = {"f": "np.float64({})", "i": "np.int64({})", "b": "({} != 0)"}[kind]
    if (a.kind, kind) == ("f", "i"):
        template = "int(below({}, 4e18))"
    return Entries(a.shape, kind, lambda index: template.format(a.at(index)), a.cost, a.reads)


def offset_of(memory: Memory, index: Index) -> Int:
    total = memory.offset
    for position, stride in zip(index, memory.strides, strict=True):
        total = plus(total, times(position, stride))
    return total


def stored(shape: Index, kind: str, memory: Memory, reads: Iterable[Hashable] = ()) -> Entries:
    def at(index: Index) -> str:
        text = f"{memory.pointer}[{offset_of(memory, index)}]"
        return f"({text} != 0)" if kind == "b" else text

    return Entries(shape, kind, at, 0, frozenset(reads), memory)


def cell(array: Entries, index: Index) -> str:
    """An entry, as the target of an assignment."""
    assert array.memory is not None
    return f"{array.memory.pointer}[{offset_of(array.memory, index)}]"


def viewed(a: Entries, shape: Index, starts: Index, steps: Sequence[Index]) -> Entries:
    """The array whose axis k moves through `a` by `steps[k]`, from the index `starts`."""
    if a.memory is not None:
        moves = replace(a.memory, offset=0)
        strides = tuple(offset_of(moves, step) for step in steps)
        memory = Memory(a.memory.pointer, offset_of(a.memory, starts), strides)
        return stored(shape, a.kind, memory, a.reads)

    def at(index: Index) -> str:
        along = [Memory("", start, tuple(s[k] for s in steps)) for k, start in enumerate(starts)]
        return a.at(tuple(offset_of(axis, index) for axis in along))

    return Entries(shape, a.kind, at, a.cost, a.reads)


def unit(rank: int, axis: int | None, step: Int = 1) -> Index:
    return tuple(step if k == axis else 0 for k in range(rank))


def permuted(a: Entries, axes: Sequence[int | None]) -> Entries:
    """Axis k of the result is `axes[k]` of `a`, or a new one of length 1."""
    shape = tuple(1 if k is None else a.shape[k] for k in axes)
    return viewed(a, shape, unit(len(a.shape), None), [unit(len(a.shape), k) for k in axes])


class Arrays:
    """Writes the loops and allocations."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.wish, self.is_lasting = "t", False
        """How the result of the current operation is to be called, and kept."""

    def whole(self, a: Any) -> Int:
        """An int, as a number or a variable."""
        if not isinstance(a, Entries) or a.shape or a.kind != "i":
            raise NotNative("an int is needed")
        return self.code.resolve(self.code.let(a.at(()))) if a.constant is None else a.constant

    def strides(self, shape: Index) -> Index:
        return tuple(self.code.size(shape[k + 1 :]) for k in range(len(shape)))

    def at_pointer(self, pointer: str, shape: Index, kind: str) -> Entries:
        shape = tuple(map(self.code.pure, shape))
        return stored(shape, kind, Memory(pointer, 0, self.strides(shape)))

    def is_packed(self, a: Entries) -> bool:
        resolve = self.code.resolve
        return a.memory is not None and all(
            resolve(length) == 1 or self.code.pure(mine) == resolve(usual)
            for length, mine, usual in zip(
                a.shape, a.memory.strides, self.strides(a.shape), strict=True
            )
        )

    def allocate(self, shape: Index, kind: str, is_result: bool = True) -> Entries:
        code, is_lasting = self.code, is_result and self.is_lasting
        code.allocations += not is_lasting
        code.lasting += is_lasting
        text = f"{'lasting' if is_lasting else 'scratch'}(memory, {code.size(shape)})"
        pointer = code.let(f"{POINTERS[kind]}({text})", self.wish if is_result else "work")
        return self.at_pointer(pointer, shape, kind)

    def each(
        self,
        shape: Index,
        body: Callable[[Index], object],
        passes: Passes | None = None,
        done: Index = (),
    ) -> None:
        """With `passes`, those of the outermost loop are independent."""
        shape = tuple(map(self.code.resolve, shape))
        known = [length for length in shape if isinstance(length, int)]
        if len(known) == len(shape) and math.prod(known) <= _MOST_UNROLLED:
            for rest in itertools.product(*map(range, known)):
                body(done + rest)
        elif shape[0] == 1:
            self.each(shape[1:], body, passes, (*done, 0))
        else:
            counter = self.code.name("ijk"[len(done) % 3], inner=True)
            with self.code.scope(header := f"for {counter} in range({shape[0]})"):
                self.each(shape[1:], body, None, (*done, counter))
            if passes is not None:
                self.code.independent[f"{header}:"] = replace(passes, count=shape[0])

    def fill(self, target: Entries, source: Entries) -> Entries:
        source, add = self.stretched(cast(source, target.kind), target.shape), self.code.add
        self.each(target.shape, lambda k: add(f"{cell(target, k)} = {source.at(k)}"), Passes())
        return target

    def copy(self, a: Entries, is_result: bool = True) -> Entries:
        return self.fill(self.allocate(a.shape, a.kind, is_result), a)

    def evaluated(self, a: Entries, wish: str = "t") -> Entries:
        """The same entries, computed now, so that later writes do not matter."""
        if a.shape:
            return self.copy(a, is_result=False)
        if a.constant is not None:
            return a
        return scalar(self.code.let(a.at(()), wish), a.kind, a.is_small)

    def cheap(self, a: Entries) -> Entries:
        """The same entries, fit to be read many times."""
        return self.evaluated(a) if a.cost or (not a.shape and a.reads) else a

    def pointer(self, a: Entries) -> str:
        assert a.memory is not None
        start = a.memory.pointer
        return start if a.memory.offset == 0 else f"advance({start}, {a.memory.offset})"

    def common_shape(self, parts: Iterable[Entries]) -> Index:
        """Only an axis that is known to have length 1 is broadcast."""
        shapes = [tuple(map(self.code.resolve, part.shape))[::-1] for part in parts]
        found: list[Int] = []
        for lengths in itertools.zip_longest(*shapes, fillvalue=1):
            first, *others = [n for n in lengths if n != 1] or [1]
            for other in others:
                first = self.code.same(first, other)
            found.append(first)
        return tuple(found[::-1])

    def stretched(self, a: Entries, shape: Index) -> Entries:
        resolve, rank = self.code.resolve, len(a.shape)
        if rank > len(shape):
            self.code.same(a.shape[0], 1)
            return self.stretched(permuted(a, range(1, rank)), shape)
        axes = range(rank - len(shape), rank)
        kept = [k if k >= 0 and resolve(a.shape[k]) != 1 else None for k in axes]
        for k, length in zip(kept, shape, strict=True):
            if k is not None:
                self.code.same(a.shape[k], length)
        if any(k is None and resolve(n) != 1 for k, n in zip(kept, shape, strict=True)):
            a = self.cheap(a)
        return viewed(a, shape, unit(rank, None), [unit(rank, k) for k in kept]) if shape else a
