"""What the derivatives of NumPy's array manipulation call. They need only NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np


def fold_padding(g: Any, shape: tuple[int, ...], pad_width: Any, mode: Any) -> Any:
    """The transpose of `np.pad`: add the border of `g` to the entries that it copies."""
    widths = np.broadcast_to(pad_width, (len(shape), 2))
    for axis, (length, (before, after)) in enumerate(zip(shape, widths, strict=True)):
        padded = g.swapaxes(0, axis)
        folded = padded[before : before + length].copy("K")
        if before or after:
            source = np.pad(np.arange(length), (before, after), mode)
            np.add.at(folded, source[:before], padded[:before])
            np.add.at(folded, source[before + length :], padded[before + length :])
        g = folded.swapaxes(0, axis)
    return g


def overlap_add(windows: Any, axis: int) -> Any:
    """The transpose of sliding a window along `axis`: add each window back in its place."""
    count, width = windows.shape[axis], windows.shape[-1]
    shape = (*windows.shape[:axis], count + width - 1, *windows.shape[axis + 1 : -1])
    total = np.zeros(shape, windows.dtype)
    # The two axes play the same part, so loop over the shorter.
    pieces = windows if width <= count else windows.swapaxes(axis, -1)
    for k in range(pieces.shape[-1]):
        total[(slice(None),) * axis + (slice(k, k + pieces.shape[axis]),)] += pieces[..., k]
    return total


def repeated_positions(length: int, repeats: Any) -> Any:
    """Where each entry of `np.repeat` comes from, along an axis of this length."""
    return np.arange(length).repeat(np.asarray(repeats, np.intp))


def sorting_order(a: Any, ordered: Any, axis: int) -> Any:
    """The stable `np.argsort` of `a`, whose sorted form is `ordered`."""
    lanes = ordered.swapaxes(0, axis)
    # Without ties every method agrees, and the default one is several times faster.
    is_strict = (lanes[:-1] < lanes[1:]).all()
    return a.argsort(axis, None if is_strict else "stable")


def partition_order(a: Any, partitioned: Any, kth: Any, axis: int) -> Any:
    """The indices that take `a` to `partitioned`, its `np.partition`."""
    ascending, order = a.argsort(axis, "stable"), np.empty(a.shape, np.intp)
    lanes = np.take_along_axis(a, ascending, axis).swapaxes(0, axis)
    # Values cannot tell where equal entries went. Ranks can, if the dtype holds them exactly.
    sources = ascending
    if (lanes[:-1] == lanes[1:]).any() and len(lanes) < 2 ** np.finfo(a.dtype).nmant:
        ranks = np.partition(ascending.argsort(axis).astype(a.dtype), kth, axis)
        sources = np.take_along_axis(ascending, ranks.real.astype(np.intp), axis)
    # The entries that the ranks have put elsewhere are matched by their values.
    values = np.take_along_axis(a, sources, axis)
    places, picks = (np.lexsort((x, values == partitioned), axis) for x in (partitioned, values))
    np.put_along_axis(order, places, np.take_along_axis(sources, picks, axis), axis)
    return order


def first_occurrences(a: Any, axis: int | None, equal_nan: bool) -> Any:
    """Where in `a` each entry of its `np.unique` comes from."""
    return np.unique(a, return_index=True, axis=axis, equal_nan=equal_nan)[1]


def flat_positions(shape: tuple[int, ...], index: Any) -> Any:
    """The index into an array of `shape` that stands for `index` into its `flat`."""
    size = int(np.prod(shape))
    if isinstance(index, slice):
        index = np.arange(*index.indices(size))
    elif np.any((index < -size) | (index >= size)):
        raise IndexError(f"an index is out of bounds for size {size}")
    return np.unravel_index(index % max(size, 1), shape)


def arange_count(start: Any, stop: Any, step: Any) -> int:
    """The length of `np.arange(start, stop, step)`."""
    return len(np.arange(start, stop, step))


def has_flags(a: Any, flags: tuple[str, ...]) -> bool:
    return all(a.flags[flag] for flag in flags)


def reshapes_in_place(a: Any, shape: Any, order: Any) -> bool:
    return np.size(a) == 0 or np.may_share_memory(a, np.reshape(a, shape, order))


def visiting_order(operands: tuple[Any, ...], op_flags: Any, order: Any) -> Any:
    """The index of each entry that `np.nditer` visits, one a row."""
    iterator = np.nditer(operands, ["multi_index"], op_flags, order=order)
    return np.array([iterator.multi_index for _ in iterator], np.intp)


def is_in_fortran_order(a: Any) -> bool:
    """`np.isfortran`, for `in_order` alone. The entries never depend on its answer."""
    return bool(a.flags.fnc)


def in_order(a: Any, is_fortran: bool) -> Any:
    return np.asarray(a, order="F" if is_fortran else "C")
