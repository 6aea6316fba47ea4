"""Sets of inputs, named by ints so that NumPy can move them as it moves the entries of an array.

Name 0 is the empty set, and 1 to n are the inputs. A union is only a new name with edges to its
parts, so a long sum costs no more than its terms. The sets are spelled out once, at the end.
"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import numpy as np

Names = Any
"""An int, or an array of them."""


class Unions:
    def __init__(self, inputs: int) -> None:
        self.inputs, self.count = inputs, inputs + 1
        self.depths = np.zeros(2 * self.count, np.int32)
        """A union is deeper than its parts."""
        self._edges: list[tuple[Any, Any]] = []
        self._pairs: list[int] = []
        """For each union of two numbers: its name, and theirs."""

    def new(self, count: int, depth: int) -> int:
        """The first of `count` new names."""
        first, self.count = self.count, self.count + count
        if self.count > len(self.depths):
            self.depths = np.concatenate([self.depths, np.zeros(self.count, np.int32)])
        self.depths[first : self.count] = depth
        return first

    def collected(self, shape: tuple[int, ...], places: Any, parts: Names) -> Any:
        """An array in which each entry is the union of the `parts` that have its flat place."""
        places, parts = (np.ravel(a) for a in np.broadcast_arrays(places, parts))
        places, parts = places[parts != 0], parts[parts != 0]
        names = np.zeros(math.prod(shape), np.intp)
        if len(parts):
            names[places] = 1
            used = np.flatnonzero(names)
            first = self.new(len(used), 1 + int(self.depths[parts].max()))
            names[used] = np.arange(first, self.count)
            self._edges.append((names[places], parts))
        return names.reshape(shape)

    def along(self, names: Any, axes: Any) -> Any:
        """The unions along some axes, which are kept with length 1. None stands for all."""
        names = np.asarray(names)
        summed = np.lib.array_utils.normalize_axis_tuple(
            range(names.ndim) if axes is None else axes, names.ndim
        )
        shape = tuple(1 if k in summed else n for k, n in enumerate(names.shape))
        return self.collected(shape, np.arange(math.prod(shape)).reshape(shape), names)

    def joined(self, a: Names, b: Names) -> Names:
        """Entry by entry, with broadcasting. An array that it returns is new."""
        if type(a) is not np.ndarray and type(b) is not np.ndarray:
            if a == b or not a or not b:
                return a or b
            name = self.new(1, 1 + int(max(self.depths[a], self.depths[b])))
            self._pairs += name, a, b
            return name
        names = np.asarray(np.maximum(a, b))
        is_new = (a != b) & (np.minimum(a, b) != 0)
        if count := int(np.count_nonzero(is_new)):
            parts = [np.broadcast_to(side, names.shape)[is_new] for side in (a, b)]
            first = self.new(count, 1 + max(int(self.depths[side].max()) for side in parts))
            names[is_new] = made = np.arange(first, self.count)
            self._edges += [(made, side) for side in parts]
        return names

    def spelled_out(self, names: Any) -> tuple[Any, Any]:
        """The pairs of a place in `names` and an input that its set holds, sorted by place."""
        pairs = np.array(self._pairs, np.intp).reshape(-1, 3).T
        edges = [*self._edges, (pairs[0], pairs[1]), (pairs[0], pairs[2])]
        wholes, parts = (np.concatenate(side) for side in zip(*edges, strict=True))
        parts, sizes = (
            parts[np.argsort(wholes, kind="stable")],
            np.bincount(wholes, minlength=self.count),
        )
        ends = np.cumsum(sizes)
        waiting: dict[int, list[Any]] = defaultdict(list)

        def postpone(places: Any, held: Any) -> None:
            depths = self.depths[held]
            order = np.argsort(depths, kind="stable")
            cuts = np.flatnonzero(np.diff(depths[order])) + 1
            for group in np.split(order, cuts) if len(order) else ():
                waiting[int(depths[group[0]])].append(places[group] * self.count + held[group])

        def distinct(depth: int) -> Any:
            keys = np.sort(np.concatenate(waiting.pop(depth, [np.zeros(0, np.intp)])))
            return np.divmod(keys[np.diff(keys, prepend=-1) != 0], self.count)

        postpone(np.flatnonzero(names), names[names != 0])
        for depth in range(max(waiting, default=0), 0, -1):  # so each union is opened once
            if depth in waiting:
                places, held = distinct(depth)
                counts = sizes[held]
                shifts = np.repeat(ends[held] - np.cumsum(counts), counts)
                postpone(np.repeat(places, counts), parts[shifts + np.arange(len(shifts))])
        places, held = distinct(0)
        return places, held - 1
