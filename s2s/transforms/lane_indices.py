"""Turn an index that differs between the lanes of a loop into one NumPy index for all of them.

    A[i, 2:]   with `i` counting up from 1    ->    A[1:, 2:]                       a slice
    A[0, j]    with any `j`                   ->    A[0, :][j]                      a gather
    row[j]     with a `row` for each lane     ->    row[np.arange(count), j]

The trap: a slice ends quietly where the loop would raise an IndexError, so its end is checked.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, field

import numpy as np

from s2s.errors import NotStatic
from s2s.ir import indexing
from s2s.ir.builder import Builder
from s2s.ir.nodes import Const, Tree, Value, is_const, leaves
from s2s.ir.types import Dim, Kind, Number
from s2s.runtime import lanes
from s2s.transforms.batch import EVERY, Batch


@dataclass
class Counters:
    """The lanes that count up in ones from a known number, and so can be a slice."""

    starts: dict[Value, int] = field(default_factory=dict)
    first: int = 0
    stop: Value | None = None
    """The bounds of the outermost loop, if its counter is such a lane."""


def positions(length: Dim) -> Number:
    return Number(frozenset([Kind("array", np.dtype(np.int64), 1)]), (length,))


def counting(builder: Builder, length: Dim, start: Value, stop: Value, step: Value) -> Value:
    bounds = [start, stop, step]
    if is_const(step, 1):
        bounds = [stop] if is_const(start, 0) else [start, stop]
    arange = builder.typed(np.arange, tuple(bounds), {"dtype": Const(np.int64)}, positions(length))
    return arange.results[0]


def view_and_index(
    batch: Batch, counters: Counters, target: Value, index: Tree
) -> tuple[Value, Tree]:
    """A view, and the index that gives the lanes from it. None if the view is the lanes."""
    call, parts = batch.builder.call, list(indexing.parts_of(index))
    picking = [k for k, part in enumerate(parts) if not isinstance(part, slice)]
    rank = _rank_of_picks(batch, target, parts, picking)
    moving = [k for k in picking if rank or parts[k] in batch.new]
    picks = [batch.aligned(parts[k], rank) for k in moving]
    start = counters.starts.get(picks[0], -1) if len(picks) == 1 else -1
    if is_slice := start >= 0 and target not in batch.new:
        parts[moving[0]] = _span(batch, counters, target, moving[0], start)
    whole = [EVERY if k in moving and not is_slice else part for k, part in enumerate(parts)]
    axes = [sum(isinstance(part, slice) for part in whole[:k]) for k in moving]
    if target in batch.new:
        length = batch.count.number.length
        assert length is not None
        own = counting(batch.builder, length, Const(0), batch.count, Const(1))
        picks.insert(0, call(operator.getitem, own, (EVERY, *[None] * rank)) if rank else own)
        whole, axes = [EVERY, *whole], [0, *(axis + 1 for axis in axes)]
    view = batch.new.get(target, target)
    if not indexing.is_whole(tuple(whole)):
        view = call(operator.getitem, view, _index(whole))
    order = (*axes, *(k for k in range(view.number.rank or 0) if k not in axes))
    if order != tuple(sorted(order)):
        view = call(np.transpose, view, order)
    return view, None if is_slice else _index(picks)


def _rank_of_picks(batch: Batch, target: Value, parts: list[Tree], picking: list[int]) -> int:
    """The rank that the index arrays of one lane broadcast to."""
    ends = [end for part in parts if isinstance(part, slice) for end in leaves(part)]
    if target.number.rank is None or any(end in batch.new for end in ends):
        raise NotStatic("the lanes would have different shapes")
    if not all(_is_position(parts[k]) for k in picking):
        raise NotStatic("a part of the index is neither a slice nor made of ints")
    rank: int = max((parts[k].number.rank for k in picking), default=0)
    if rank and picking != list(range(len(picking))):
        raise NotStatic("NumPy would move the axes of the index arrays")
    return rank


def _span(batch: Batch, counters: Counters, target: Value, axis: int, start: int) -> slice:
    """The slice for lanes that count up from `start`."""
    call, none = batch.builder.call, Const(None)
    length = (target.number.shape or ())[axis]
    ends_with_axis = counters.stop is not None and counters.stop.number.length == length
    if ends_with_axis and start == counters.first:
        return slice(Const(start or None), none, none)
    stop = call(operator.add, batch.count, start)
    if not ends_with_axis or start > counters.first:
        size = call(operator.getitem, call(np.shape, target), axis)
        batch.builder.do(lanes.require, call(operator.le, stop, size))
    return slice(Const(start or None), stop, none)


def _is_position(part: Tree) -> bool:
    type_ = getattr(part, "type", None)
    return isinstance(type_, Number) and type_.rank is not None and type_.dtype.kind in "iu"


def _index(parts: list[Tree]) -> Tree:
    return parts[0] if len(parts) == 1 else tuple(parts)
