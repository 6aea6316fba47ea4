"""Objects whose fields do not hold all of their derivative.

A sparse matrix drops an entry that is zero, although the entry may move. Its rules keep such
entries aside, and *veil* its fields with poison, so that no other code computes with them unseen.
Reading a field lifts the veil, on the *proviso* that what was kept aside does not move.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.dynamic.blame import Origin
from s2s.dynamic.level import Level


def require_still(level: Level, values: Any, origin: Origin) -> None:
    """Refuse in the end, unless each derivative of `values` is zero. Nothing may write to them."""
    for each in level.lineage:
        if each.carries(values):
            each.provisos.append((values, origin))


def is_still(level: Level, values: Any, origin: Origin) -> bool:
    """Whether each derivative of `values` is zero. In reverse mode that costs a sweep."""
    return not any(
        _moves(each, [(values, origin)]) for each in level.lineage if each.carries(values)
    )


def broken_proviso(level: Level) -> Origin | None:
    """Why to refuse, if a proviso fails. One sweep settles all that hold."""
    provisos: list[tuple[Any, Origin]] = level.provisos
    if not provisos or not _moves(level, provisos):
        return None
    return next((pair for pair in provisos if _moves(level, [pair])), provisos[0])[1]


def _moves(level: Level, provisos: list[tuple[Any, Origin]]) -> bool:
    table = level.table
    if any(table.poison_of(values) for values, _ in provisos):
        return True
    shadows: list[Any] = [table.find(values) for values, _ in provisos]
    store = table.store
    if level.is_reverse:  # with random weights, so that nothing cancels
        rng = np.random.default_rng(0)
        seeds = [(shadow, _weights(rng, shadow.shape, shadow.dtype)) for shadow in shadows]
        store, shadows = level.sweep(seeds, level.run), list(level.inputs)
    slopes = [found for s in shadows if (found := s.read(store, level.run)) is not None]
    for slope in slopes if level.parent else ():  # a higher derivative need not be zero
        require_still(level.parent, level.run(np.array, slope), provisos[0][1])  # type: ignore[arg-type]
    return any(map(np.any, slopes))


def _weights(rng: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    real, imaginary = rng.uniform(1, 2, (2, *shape))
    return (real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)
