"""Numbers and arrays in a kernel, as delayed (pull) arrays: a shape and a function of the index.

Composing those functions fuses operations. `x * y + 1.0` emits nothing, and its `at(("i",))` is
`((x_data[i] * y_data[i]) + 1.0)`. A loop is emitted only when the entries must be in memory.

A formula reads memory where it is used, not where it was made. So before a write to anything in
its `reads`, it must be `evaluated`.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2s.backends.native.code import Code, Int, NotNative, Parallel, plus, times
from s2s.runtime.native.assembly import ELEMENTS
from s2s.runtime.native.foreign import WIDEST

Index = tuple[Int, ...]
Body = Callable[[Index], object]
ZEROS = {"c": "0j", "f": "0.0", "i": "0", "b": "False"}
_POINTERS = {"float64": "floats", "int64": "ints", "bool": "flags"}
_MOST_UNROLLED = 4
_LINE = 8
"""Floats in a cache line."""
_ON_STACK = range(1, 17)
"""The sizes of the arrays in a loop that LLVM gets the chance to keep in registers."""
_MANY_ROWS = 2000
_FEW = 8
"""A loop of fewer passes than this gains nothing from vector instructions."""


@dataclass(frozen=True)
class Memory:
    pointer: str
    offset: Int
    strides: Index
    dtype: str

    def cell(self, index: Index) -> str:
        return f"{self.pointer}[{position(self.offset, self.strides, index)}]"


@dataclass(frozen=True)
class Tensor:
    shape: Index
    kind: str
    """That of its register: "b", "i", "f" or "c". In memory it may be narrower."""
    at: Callable[[Index], str]
    """The expression for an entry. It may emit statements, so it holds only in this scope."""
    cost: int = 0
    reads: frozenset[Hashable] = frozenset()
    """The alias sets whose memory the formula reads."""
    memory: Memory | None = None
    constant: Any = None
    is_small: bool = False
    """An int that is a length or a counter, or near one, so that sums of such cannot overflow."""
    variable: str = ""
    """The name that holds a number, if it is that simple."""
    factors: tuple[Tensor, ...] = ()
    """Arrays of its shape. Where an entry of one is 0, so is its own, whatever the others are."""
    operands: tuple[Tensor, ...] = ()
    """All that it reads, if each entry needs only their entries at the same index."""

    @property
    def rank(self) -> int:
        return len(self.shape)

    def cell(self, index: Index) -> str:
        """An entry, as the target of an assignment."""
        assert self.memory is not None
        return self.memory.cell(index)

    def keeps_clear_of(self, target: Tensor) -> bool:
        """Whether a write to an entry of `target` can change no other entry of this."""
        if self.reads.isdisjoint(target.reads):
            return True
        if self.memory is not None:
            return self.memory == target.memory
        return bool(self.operands) and all(part.keeps_clear_of(target) for part in self.operands)

    def cast(self, kind: str) -> Tensor:
        if self.kind == kind:
            return self
        if self.kind == "c" and kind != "b":
            raise NotNative("it discards an imaginary part")
        if self.constant is not None and (kind != "i" or self.kind == "b"):
            return literal(np.dtype(WIDEST[kind]).type(self.constant))
        template = "({} != 0)" if kind == "b" else f"np.{WIDEST[kind]}({{}})"
        if (self.kind, kind) == ("f", "i"):
            template = "int(below({}, 9e15))"  # beyond 2**53 it may be an int that was rounded
        return Tensor(
            self.shape, kind, lambda k: template.format(self.at(k)), self.cost, self.reads
        )

    def rounded(self, dtype: str) -> Tensor:
        """What is left of the entries in this dtype."""
        wide = self.cast(kind_of(dtype))
        if dtype == WIDEST[wide.kind] or (self.memory and self.memory.dtype == dtype):
            return wide
        if wide.constant is not None:
            with np.errstate(all="ignore"):
                return literal(np.asarray(wide.constant).astype(dtype))
        template = f"rounded({{}}, np.{dtype})"
        return replace(
            wide, at=lambda k: template.format(wide.at(k)), memory=None, is_small=False, variable=""
        )

    def viewed(self, shape: Index, starts: Index, steps: Sequence[Index]) -> Tensor:
        """The array whose axis k moves through this one by `steps[k]`, from the index `starts`."""
        if (old := self.memory) is not None:
            strides = tuple(position(0, old.strides, step) for step in steps)
            memory = replace(old, offset=position(old.offset, old.strides, starts), strides=strides)
            return stored(shape, memory, self.reads)

        def at(index: Index) -> str:
            moves = [tuple(step[k] for step in steps) for k in range(self.rank)]
            return self.at(tuple(map(position, starts, moves, itertools.repeat(index))))

        return Tensor(shape, self.kind, at, self.cost, self.reads)

    def window(self, shape: Index, axis: int, start: Int) -> Tensor:
        """The part that begins at `start` along `axis`. Leading axes that `shape` lacks go."""
        steps = [unit(self.rank, k) for k in range(self.rank - len(shape), self.rank)]
        return self.viewed(shape, unit(self.rank, axis, start), steps)

    def permuted(self, axes: Sequence[int | None]) -> Tensor:
        """Axis k of the result is the axis `axes[k]`, or a new one of length 1."""
        shape = tuple(1 if k is None else self.shape[k] for k in axes)
        return self.viewed(shape, unit(self.rank, None), [unit(self.rank, k) for k in axes])


def kind_of(dtype: Any) -> str:
    if np.dtype(dtype).name not in ELEMENTS or not np.dtype(dtype).isnative:
        raise NotNative(f"it has dtype {np.dtype(dtype)}")
    return str(np.dtype(dtype).kind).replace("u", "i")


def pointer_to(dtype: str, address: str) -> str:
    return (
        f"{_POINTERS[dtype]}({address})"
        if dtype in _POINTERS
        else f"entries({address}, np.{dtype})"
    )


def scalar(text: Int, kind: str, is_small: bool = False) -> Tensor:
    if isinstance(text, int):
        return literal(text)
    return Tensor((), kind, lambda _: text, is_small=is_small, variable=text * text.isidentifier())


def literal(value: Any) -> Tensor:
    kind, value = kind_of(np.asarray(value).dtype), np.asarray(value).item()
    text = f"complex({value.real!r}, {value.imag!r})" if kind == "c" else repr(value)
    text = text.replace("inf", "np.inf").replace("nan", "np.nan")
    text = f"({text})" if text.startswith("-") else text
    is_small = kind == "i" and abs(value) < 2**31
    return Tensor((), kind, lambda _: text, constant=value, is_small=is_small)


def formula(shape: Index, kind: str, at: Callable[[Index], str], *parts: Tensor) -> Tensor:
    reads = frozenset().union(*(part.reads for part in parts))
    return Tensor(shape, kind, at, 1 + sum(part.cost for part in parts), reads)


def position(start: Int, strides: Index, index: Index) -> Int:
    return functools.reduce(plus, map(times, index, strides), start)


def stored(shape: Index, memory: Memory, reads: Iterable[Hashable] = ()) -> Tensor:
    kind = kind_of(memory.dtype)

    def at(index: Index) -> str:
        return f"({memory.cell(index)} != 0)" if kind == "b" else memory.cell(index)

    return Tensor(shape, kind, at, 0, frozenset(reads), memory)


def is_unrolled(shape: Index) -> bool:
    known = [length for length in shape if isinstance(length, int)]
    return len(known) == len(shape) and math.prod(known) <= _MOST_UNROLLED


def unit(rank: int, axis: int | None, step: Int = 1) -> Index:
    return tuple(step if k == axis else 0 for k in range(rank))


class Arrays:
    """Emits the loops and allocations that put tensors in memory."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.wish, self.is_lasting = "t", False
        """The name for the current operation's result, and whether it outlives the iteration."""
        self.dtype = "float64"
        """The dtype of that result."""
        self._stores: list[str] | None = None

    def whole(self, a: Any) -> Int:
        """An int, as a number or a variable."""
        if not isinstance(a, Tensor) or a.shape or a.kind != "i":
            raise NotNative("an int is needed")
        return self.code.resolve(self.code.let(a.at(()))) if a.constant is None else a.constant

    def strides(self, shape: Index) -> Index:
        return tuple(self.code.size(shape[k + 1 :]) for k in range(len(shape)))

    def at_pointer(self, pointer: str, shape: Index, dtype: str) -> Tensor:
        shape = tuple(map(self.code.pure, shape))
        return stored(shape, Memory(pointer, 0, self.strides(shape), dtype))

    def is_packed(self, a: Tensor) -> bool:
        resolve = self.code.resolve
        return a.memory is not None and all(
            resolve(length) == 1 or self.code.pure(mine) == resolve(usual)
            for length, mine, usual in zip(
                a.shape, a.memory.strides, self.strides(a.shape), strict=True
            )
        )

    def words(self, shape: Index, dtype: str) -> Int:
        size, item = self.code.size(shape), np.dtype(dtype).itemsize
        if item >= 8 or isinstance(size, int):
            return -(-size * item // 8) if isinstance(size, int) else times(size, item // 8)
        return self.code.pure(f"({size} + {8 // item - 1}) // {8 // item}", "words")

    def allocate(self, shape: Index, kind: str, is_result: bool = True) -> Tensor:
        """`kind` may be a dtype. Else floats have the precision of the operation's result."""
        code, is_aimed = self.code, kind in ("f", "c") and kind == np.dtype(self.dtype).kind
        dtype = self.dtype if is_aimed else WIDEST.get(kind, kind)
        pool = "lasting" if is_result and self.is_lasting else "scratch"
        words = self.words(shape, dtype)
        if pool == "scratch" and code.open_loops and dtype == "float64" and words in _ON_STACK:
            text = f"few_floats({words})"
        else:
            code.allocations[pool] += 1
            text = pointer_to(dtype, f"{pool}(memory, {words})")
        pointer = code.let(text, self.wish if is_result else "work")
        return self.at_pointer(pointer, shape, dtype)

    def are_few(self, length: Int) -> bool:
        example = self.code.example(length)
        return example is not None and example < _FEW

    def each(
        self,
        shape: Index,
        body: Body,
        split: Parallel | None = None,
        done: Index = (),
        apart: int = 0,
    ) -> None:
        """Emit a loop nest over `shape`. With `split`, threads may split the outermost loop.

        Along the last `apart` axes the passes are independent. A loop around unrolled ones takes
        long to vectorise, so it must be a long one.
        """
        shape = tuple(map(self.code.resolve, shape))
        if is_unrolled(shape):
            places = list(itertools.product(*map(range, map(int, shape))))
            outer, self._stores = self._stores, [] if len(places) > 1 else None
            for rest in places:
                body(done + rest)
            self.code.lines.extend(self._stores or ())
            self._stores = outer
        elif shape[0] == 1:
            self.each(shape[1:], body, split, (*done, 0), apart)
        else:
            counter = self.code.name("ijk"[len(done) % 3], inner=True)
            kind = self._span(shape, len(shape) <= apart)
            with self.code.scope(header := f"for {counter} in {kind}({shape[0]})"):
                self.each(shape[1:], body, None, (*done, counter), apart)
            if split is not None:
                self.code.independent[f"{header}:"] = replace(split, count=shape[0])

    def _span(self, shape: Index, is_independent: bool) -> str:
        """The kind of range for a loop over the first axis."""
        if is_unrolled(shape[1:]) and set(shape[1:]) - {1}:
            is_long = (self.code.example(shape[0]) or 0) >= _MANY_ROWS
            return "each" if is_long and is_independent else "few"
        if self.are_few(shape[0]):
            return "few"
        if len(shape) > 1:
            return "range"
        is_long = (self.code.example(shape[0]) or math.inf) >= 4 * _FEW
        return "each" if is_independent else "range" if is_long else "several"

    def store(self, target: str, symbol: str, value: str) -> None:
        """In the body of `each`. Unrolled, all stores come last, so that LLVM can share loads."""
        if self._stores is None:
            self.code.add(f"{target} {symbol} {value}")
        else:
            self._stores.append(f"{target} {symbol} {self.code.let(value)}")

    def fill(self, target: Tensor, source: Tensor) -> Tensor:
        """`source` must not read `target`."""
        source = self.broadcast(source.cast(target.kind), target.shape)

        def assign(index: Index) -> None:
            self.store(target.cell(index), "=", source.at(index))

        self.each(target.shape, assign, Parallel(), apart=target.rank)
        return target

    def copy(self, a: Tensor, is_result: bool = True, dtype: str = "") -> Tensor:
        return self.fill(self.allocate(a.shape, dtype or a.kind, is_result), a)

    def evaluated(self, a: Tensor, wish: str = "t") -> Tensor:
        """The same entries, computed now, so that later writes do not matter."""
        if a.shape:
            return self.copy(a, is_result=False)
        if a.constant is not None:
            return a
        return scalar(self.code.let(a.at(()), wish), a.kind, a.is_small)

    def fitting(self, number: Tensor, dtype: str) -> Tensor:
        """An int, checked to lie in the range of a narrower type. NumPy raises for Python's."""
        low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        number = self.evaluated(number)
        self.code.add(f"require({low} <= {number.at(())} <= {high})")
        return number

    def cheap(self, a: Tensor) -> Tensor:
        """The same entries, fit to be read many times."""
        return self.evaluated(a) if a.cost or (not a.shape and a.reads) else a

    def is_scattered(self, a: Tensor) -> bool:
        """Whether each entry has a cache line to itself, as in a column of a wide matrix."""
        steps = zip(a.shape, a.memory.strides, strict=True) if a.memory else ()
        moves = [self.code.example(step) for n, step in steps if self.code.resolve(n) != 1]
        return bool(moves) and all(step is not None and abs(step) >= _LINE for step in moves)

    def pointer(self, a: Tensor) -> str:
        assert a.memory is not None
        start = a.memory.pointer
        return start if a.memory.offset == 0 else f"advance({start}, {a.memory.offset})"

    def same_shape(self, a: Index, b: Index) -> Index:
        if len(a) != len(b):
            raise NotNative("the ranks differ")
        return tuple(map(self.code.same, a, b))

    def common_shape(self, parts: Iterable[Tensor]) -> Index:
        shapes = [tuple(map(self.code.resolve, part.shape))[::-1] for part in parts]
        found: list[Int] = []
        for lengths in itertools.zip_longest(*shapes, fillvalue=1):
            longest = max(lengths, key=lambda n: self.code.example(n) != 1)
            first, *others = [n for n in lengths if not self.code.is_stretched(n, longest)] or [1]
            for other in others:
                first = self.code.same(first, other)
            found.append(first)
        return tuple(found[::-1])

    def broadcast(self, a: Tensor, shape: Index) -> Tensor:
        resolve, rank = self.code.resolve, a.rank
        if rank > len(shape):
            self.code.same(a.shape[0], 1)
            return self.broadcast(a.permuted(range(1, rank)), shape)
        axes = range(rank - len(shape), rank)
        if shape and tuple(map(resolve, a.shape)) == tuple(map(resolve, shape)):
            return replace(a, shape=shape)
        kept = [
            None if k < 0 or self.code.is_stretched(a.shape[k], length) else k
            for k, length in zip(axes, shape, strict=True)
        ]
        for k, length in zip(kept, shape, strict=True):
            if k is not None:
                self.code.same(a.shape[k], length)
        if any(k is None and resolve(n) != 1 for k, n in zip(kept, shape, strict=True)):
            a = self.evaluated(a) if kept[0] is None and self.is_scattered(a) else self.cheap(a)
        return a.viewed(shape, unit(rank, None), [unit(rank, k) for k in kept]) if shape else a
