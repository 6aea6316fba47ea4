"""Reading and writing parts of arrays."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from s2s.backends.native.code import Int, NotNative, Parallel, minus, plus
from s2s.backends.native.creation_and_shapes import array, ravel
from s2s.backends.native.tensors import (
    Arrays,
    Index,
    Tensor,
    formula,
    position,
    scalar,
    unit,
)
from s2s.backends.native.translations import known, require_tensors, translates
from s2s.runtime import helpers

_RUN, _DEAR = 64, 8
"""How many entries of a mask are passed over at once, unless its formula has such a cost."""


def _in_bounds(arrays: Arrays, index: Int, length: Int) -> Int:
    length = arrays.code.resolve(length)
    if isinstance(index, str):
        return arrays.code.once(f"place({index}, {length})", "at")
    needed = index + 1 if index >= 0 else -index
    if isinstance(length, str):
        arrays.code.require(f"{length} >= {needed}")
    elif length < needed:
        raise NotNative("an index is out of bounds")
    return index if index >= 0 else plus(length, index)


def _sliced(arrays: Arrays, part: slice, length: Int) -> tuple[Int, int, Int]:
    """Where a slice starts, its step and its length."""
    code, step = arrays.code, 1 if part.step is None else known(part.step)
    ends: list[Any] = [end and arrays.whole(end) for end in (part.start, part.stop)]
    length = code.resolve(length)
    if not step:
        raise NotNative("a step is zero")
    if isinstance(length, int) and not any(isinstance(end, str) for end in ends):
        span = range(length)[ends[0] : ends[1] : step]
        return span.start, step, len(span)
    limits = (0, length) if step > 0 else (-1, plus(length, -1))

    def clipped(end: Int | None, default: Int) -> Int:
        if end is None or isinstance(end, str):
            text = f"slice_end({end}, {length}, {limits[0]}, {limits[1]})"
            return default if end is None else code.pure(text, "end")
        # Clipping a constant end is rare, and is left to NumPy so that lengths stay comparable.
        code.require(f"{length} >= {end + 1 if step < 0 <= end else abs(end)}")
        return end if end >= 0 else plus(length, end)

    start, stop = map(clipped, ends, limits if step > 0 else limits[::-1])
    distance = minus(stop, start) if step > 0 else minus(start, stop)
    if not any(isinstance(end, str) for end in ends) and abs(step) == 1:
        distance = code.pure(_slice_length(length, ends, step))
        if None not in ends:
            code.require(f"{distance} >= 0")
        return start, step, distance
    count = distance if abs(step) == 1 else f"({distance} + {abs(step) - 1}) // {abs(step)}"
    return start, step, code.pure(f"max({count}, 0)")


def _slice_length(length: Int, ends: list[Any], step: int) -> Int:
    """For constant ends. Slices of equal length get equal text, so they need no check."""
    defaults = [(0, 0), (1, 0)] if step > 0 else [(1, -1), (0, -1)]  # multiple of `length`, rest
    start, stop = (d if e is None else (int(e < 0), e) for e, d in zip(ends, defaults, strict=True))
    multiple, rest = (stop[0] - start[0]) * step, (stop[1] - start[1]) * step
    return rest if multiple == 0 else plus(length, rest) if multiple > 0 else minus(rest, length)


def _nonzero(arrays: Arrays, mask: Tensor) -> list[Tensor]:
    code = arrays.code
    lists = [arrays.allocate((code.size(mask.shape),), "i", False) for _ in mask.shape]
    count = code.variable(0, "count")

    def visit(index: Index) -> None:
        test = code.let(mask.at(index))
        for found, k in zip(lists, index, strict=True):
            code.add(f"{found.cell((count,))} = {k}")
        code.add(f"{count} += {test}")

    is_long = mask.rank == 1 and (code.example(mask.shape[0]) or 0) >= 8 * _RUN
    if is_long and mask.cost < _DEAR:
        _where_any(arrays, mask, visit)
    else:
        arrays.each(mask.shape, visit)
    return [replace(found, shape=(count,)) for found in lists]


def _where_any(arrays: Arrays, mask: Tensor, visit: Callable[[Index], None]) -> None:
    """Visit the runs of a mask that select something, which a vectorised count finds."""
    code, (length,) = arrays.code, mask.shape
    with code.scope(
        f"for {(start := code.name('start', inner=True))} in range(0, {length}, {_RUN})"
    ):
        stop, hits = (
            code.variable(f"min({start} + {_RUN}, {length})", "stop"),
            code.variable(0, "hits"),
        )
        with code.scope(f"for {(k := code.name('i', inner=True))} in range({start}, {stop})"):
            code.add(f"{hits} += {mask.at((k,))}")
        with code.scope(f"if {hits} > 0", is_branch=True):
            with code.scope(f"for {(k := code.name('i', inner=True))} in few({start}, {stop})"):
                visit((k,))


@translates(np.nonzero)
def nonzero(arrays: Arrays, a: Tensor) -> list[Tensor]:
    return [replace(found, memory=None) for found in _nonzero(arrays, a.cast("b"))]


@translates(np.flatnonzero)
def flatnonzero(arrays: Arrays, a: Tensor) -> Tensor:
    return nonzero(arrays, a if a.rank == 1 else ravel(arrays, a))[0]


def _expanded(arrays: Arrays, a: Tensor, index: Any) -> list[Any]:
    """The parts of an index, with masks as positions, and one part that is `...`."""
    given = index if isinstance(index, tuple) else (index,)
    parts = [array(arrays, part) if isinstance(part, tuple | list) else part for part in given]
    if all(part is not ... for part in parts):
        parts.append(...)
    is_mask = [isinstance(part, Tensor) and part.kind == "b" for part in parts]
    widths = [
        part.rank if mask else int(part is not None and part is not ...)
        for part, mask in zip(parts, is_mask, strict=True)
    ]
    found: list[Any] = []
    axis = 0
    for part, mask, width in zip(parts, is_mask, widths, strict=True):
        if part is ...:
            width = a.rank - sum(widths)
            found += [slice(None)] * width
        if not mask:
            found.append(part)
        elif not width:
            raise NotNative("an index is a bool")
        else:
            arrays.same_shape(part.shape, a.shape[axis : axis + width])
            found += _nonzero(arrays, part)
        axis += width
    return found


def selected(arrays: Arrays, a: Tensor, index: Any) -> tuple[Tensor, Callable[[Index], str]]:
    """The entries that an index selects, and each of them as the target of an assignment."""
    parts, rank = _expanded(arrays, a, index), a.rank
    is_advanced = any(isinstance(part, Tensor) and part.shape for part in parts)
    shape: list[Int] = []
    starts: list[Int] = []
    steps: list[Index] = []
    picks: dict[int, Tensor] = {}
    for part in parts:
        axis = len(starts)
        if part is None:
            shape.append(1)
            steps.append(unit(rank, None))
        elif isinstance(part, Tensor) and not is_advanced:
            starts.append(_in_bounds(arrays, arrays.whole(part), a.shape[axis]))
        elif part is not ...:
            if isinstance(part, Tensor):
                picks[len(shape)], part = part, slice(None)
            start, step, length = _sliced(arrays, part, a.shape[axis])
            starts.append(start)
            shape.append(length)
            steps.append(unit(rank, axis, step))
    view = (arrays.cheap(a) if picks else a).viewed(tuple(shape), tuple(starts), steps)
    if not picks:
        return view, lambda k: view.cell(k)
    places = [k for k, part in enumerate(parts) if isinstance(part, Tensor)]
    return _picked(arrays, view, picks, places[-1] - places[0] == len(places) - 1)


def _picked(
    arrays: Arrays, view: Tensor, picks: dict[int, Tensor], are_adjacent: bool
) -> tuple[Tensor, Callable[[Index], str]]:
    if any(pick.kind != "i" for pick in picks.values()):
        raise NotNative("an index is not made of ints")
    common = arrays.common_shape(picks.values())
    picks = {axis: arrays.broadcast(pick, common) for axis, pick in picks.items()}
    kept = [length for axis, length in enumerate(view.shape) if axis not in picks]
    at = min(picks) if are_adjacent else 0

    def located(index: Index) -> Index:
        chosen, rest = index[at : at + len(common)], iter(index[:at] + index[at + len(common) :])
        return tuple(
            arrays.code.let(f"place({picks[k].at(chosen)}, {n})", "at")
            if k in picks
            else next(rest)
            for k, n in enumerate(view.shape)
        )

    shape = (*kept[:at], *common, *kept[at:])
    entries = formula(shape, view.kind, lambda k: view.at(located(k)), view, *picks.values())
    return entries, lambda k: view.cell(located(k))


@translates(operator.getitem)
def item(arrays: Arrays, a: Any, index: Any) -> Any:
    if isinstance(a, tuple):
        return a[known(index)]
    require_tensors(a)
    return selected(arrays, a, index)[0]


def _apart(arrays: Arrays, tree: Any, target: Tensor) -> Any:
    """An index or a value that stays as it is while `target` is written."""
    if isinstance(tree, tuple | list):
        return type(tree)(_apart(arrays, part, target) for part in tree)
    is_at_risk = isinstance(tree, Tensor) and tree.shape and tree.reads & target.reads
    return arrays.evaluated(tree) if is_at_risk else tree


def _write(arrays: Arrays, a: Any, index: Any, value: Any, symbol: str) -> None:
    if isinstance(value, tuple | list) and getattr(a, "memory", None):
        arrays.dtype = a.memory.dtype
        value = array(arrays, value)
    require_tensors(a, value)
    if a.memory is None or (
        symbol != "=" and a.kind not in ("f", "c", value.kind.replace("b", "i"))
    ):
        raise NotNative("the target cannot take it")
    if a.kind == "i" and a.memory.dtype != "int64" and not value.shape:
        value = arrays.fitting(value.cast("i"), a.memory.dtype)
    entries, target = selected(arrays, a, _apart(arrays, index, a))
    if value.shape and not entries.shape:
        raise NotNative("it stores a sequence in one entry")
    if entries.memory is None or value.rank != entries.rank:
        value = _apart(arrays, value, a)
    elif not (value := arrays.broadcast(value, entries.shape)).keeps_clear_of(entries):
        value = _apart(arrays, value, a)
    source = arrays.broadcast(value.cast(a.kind), entries.shape)

    def assign(k: Index) -> None:
        text = source.at(k)
        arrays.store(target(k), symbol, text)

    is_view = entries.memory is not None  # an index of arrays may repeat an entry
    arrays.each(
        entries.shape, assign, Parallel() if is_view else None, apart=entries.rank * is_view
    )


@translates(operator.setitem)
def store(arrays: Arrays, a: Any, index: Any, value: Any) -> None:
    _write(arrays, a, index, value, "=")


@translates(helpers.add_at, np.add.at)
def add(arrays: Arrays, a: Any, index: Any, value: Any) -> None:
    _write(arrays, a, index, value, "+=")


@translates(helpers.last_writes)
def last_writes(arrays: Arrays, shape: Any, index: Any) -> Tensor:
    winner = arrays.allocate(tuple(map(arrays.whole, shape)), "i", False)
    entries, target = selected(arrays, winner, index)
    strides = arrays.strides(tuple(map(arrays.code.pure, entries.shape)))
    serial = functools.partial(position, 0, strides)
    arrays.each(entries.shape, lambda k: arrays.code.add(f"{target(k)} = {serial(k)}"))
    return formula(entries.shape, "b", lambda k: f"({entries.at(k)} == {serial(k)})", entries)


@translates(np.shape)
def shape(arrays: Arrays, a: Tensor) -> tuple[Tensor, ...]:
    return tuple(scalar(arrays.code.resolve(length), "i", True) for length in a.shape)


@translates(len)
def length(arrays: Arrays, a: Any) -> Tensor:
    return scalar(len(a), "i") if isinstance(a, tuple) else shape(arrays, a)[0]


@translates(np.size)
def size(arrays: Arrays, a: Tensor) -> Tensor:
    return scalar(arrays.code.size(a.shape), "i", True)


@translates(helpers.check_length)
def check_length(arrays: Arrays, items: Any, count: Any) -> None:
    arrays.code.same(arrays.whole(length(arrays, items)), arrays.whole(count))


@translates(helpers.check_mask)
def check_mask(arrays: Arrays, a: Tensor, mask: Tensor) -> None:
    arrays.same_shape(a.shape[:1], mask.shape)
