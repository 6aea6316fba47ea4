"""Joining arrays, splitting them, and inserting or deleting entries."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.rules.numpy.along import as_array, as_positions, checked_axis, laid_out_like, with_length
from s2s.rules.numpy.reshaping import with_axes
from s2s.rules.queries import along, has_rank, is_fixed, is_sequence, literal
from s2s.rules.registry import Array, composite, observed, optional


def _joined(arrays: Any, axis: int, dtype: Any, casting: Any) -> Array:
    if casting != "same_kind":
        return np.concatenate(arrays, axis, dtype=dtype, casting=casting)
    if dtype is None:
        return np.concatenate(arrays, axis)
    return np.concatenate(arrays, axis, dtype=dtype)


def _common_rank(arrays: Any) -> int | None:
    """The rank of every item of a sequence of unknown length, which saves a loop over it."""
    return np.ndim(arrays[0]) if not is_fixed(arrays) and has_rank(arrays[0]) else None


@composite(np.vstack, optional(np, "row_stack"))
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    rank = _common_rank(tup)
    if rank == 1 and casting == "same_kind":
        return np.stack(tup, dtype=dtype)
    return _joined(tup if rank else [np.atleast_2d(a) for a in tup], 0, dtype, casting)


@composite(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    rank = _common_rank(tup)
    if rank == 0 and casting == "same_kind":
        return np.stack(tup, dtype=dtype)
    arrays = tup if rank else [np.atleast_1d(a) for a in tup]
    return _joined(arrays, 0 if np.ndim(arrays[0]) == 1 else 1, dtype, casting)


@composite(np.dstack)
def dstack(tup: Any) -> Array:
    return np.concatenate([np.atleast_3d(a) for a in tup], 2)


def _as_columns(a: Array) -> Array:
    return a if np.ndim(a) > 1 else a[:, None]


@composite(np.column_stack)
def column_stack(tup: Any) -> Array:
    if _common_rank(tup) == 1:
        return np.stack(tup, 1)
    return np.concatenate([_as_columns(np.atleast_1d(a)) for a in tup], 1)


def _depth_and_rank(blocks: Any) -> tuple[int, int]:
    """How deeply the lists are nested, and the most axes of any array in them."""
    if isinstance(blocks, tuple):
        raise TypeError("only lists can be used to arrange blocks, not tuples")
    if not isinstance(blocks, list):
        return 0, np.ndim(blocks)
    found = [_depth_and_rank(item) for item in (blocks if is_fixed(blocks) else [blocks[0]])]
    if not found or any([depth != found[0][0] for depth, _ in found]):
        raise ValueError("the lists of blocks must not be empty, and must be nested equally")
    return found[0][0] + 1, max([rank for _, rank in found])


def _assembled(blocks: Any, depth: int, rank: int) -> Array:
    if depth == 0:
        return with_axes(blocks, rank)
    return np.concatenate([_assembled(item, depth - 1, rank) for item in blocks], rank - depth)


@composite(np.block)
def block(arrays: Any) -> Array:
    depth, rank = _depth_and_rank(arrays)
    return _assembled(arrays, depth, max(depth, rank)) if depth else np.array(arrays)


@composite(np.append)
def append(arr: Array, values: Array, axis: Any = None) -> Array:
    if axis is None:
        return np.concatenate((flattened(arr), flattened(values)))
    return np.concatenate((arr, values), axis)


def flattened(a: Array) -> Array:
    return a if has_rank(a) and np.ndim(a) == 1 else np.ravel(a)


def array_and_axis(a: Array, axis: Any) -> tuple[Array, int]:
    """The array that a function with an `axis` works on: a flat one if that is None."""
    return (flattened(a), 0) if axis is None else (a, checked_axis(axis, np.ndim(a)))


def _insert_before(arr: Array, place: Array, values: Array, axis: int, is_scalar: bool) -> Array:
    new = with_axes(np.asarray(values, np.result_type(arr)), np.ndim(arr))
    new = np.moveaxis(new, 0, axis) if is_scalar else new
    new = np.broadcast_to(new, with_length(np.shape(arr), axis, np.shape(new)[axis]))
    before, after = arr[along(axis, slice(None, place))], arr[along(axis, slice(place, None))]
    return np.concatenate((before, new, after), axis)


def _insert_scattered(arr: Array, places: Array, values: Array, axis: int) -> Array:
    count, length = len(places), np.shape(arr)[axis]
    places = np.where(places < 0, places + length, places)
    order = np.argsort(places, kind="stable")
    places[order] += np.arange(count)
    is_old = np.ones(length + count, bool)
    is_old[places] = False
    result = np.empty(with_length(np.shape(arr), axis, length + count), np.result_type(arr))
    result[along(axis, places)] = values
    result[along(axis, is_old)] = arr
    return result


# Before NumPy 2.2, `np.insert` takes booleans for the positions 0 and 1.
_INSERTS_BY_MASK = len(observed(np.insert, [0], np.array([False]), 0)) == 1


@composite(np.insert)
def insert(arr: Array, obj: Array, values: Array, axis: Any = None) -> Array:
    arr, axis = array_and_axis(arr, axis)
    length = np.shape(arr)[axis]
    places = np.arange(length)[obj] if isinstance(obj, slice) else obj
    if _INSERTS_BY_MASK and np.result_type(places).kind == "b":
        places = np.flatnonzero(places)
    places = as_positions(places)
    if np.ndim(places) > 1:
        raise ValueError("index array argument obj to insert must be one dimensional or scalar")
    if np.ndim(places) and len(places) != 1:
        return laid_out_like(_insert_scattered(arr, places, values, axis), arr)
    place = places[0] if np.ndim(places) else places
    if place < -length or place > length:
        raise IndexError(f"index {place} is out of bounds for axis {axis} with size {length}")
    return laid_out_like(_insert_before(arr, place, values, axis, not np.ndim(places)), arr)


@composite(np.delete)
def delete(arr: Array, obj: Array, axis: Any = None) -> Array:
    arr, axis = array_and_axis(arr, axis)
    keep = np.ones(np.shape(arr)[axis], bool)
    is_mask = not isinstance(obj, slice) and np.result_type(obj).kind == "b"
    if is_mask and np.shape(obj) != np.shape(keep):
        raise ValueError("a mask of what to delete must be a vector as long as the axis")
    is_ready = is_mask or isinstance(obj, slice)
    keep[obj if is_ready else as_positions(obj)] = False
    kept = arr[along(axis, keep)]
    # NumPy itself indexes, unless it deletes a slice or one position.
    is_indexed = not isinstance(obj, slice) and (is_ready or np.size(obj) != 1)
    return kept if np.ndim(arr) == 1 or is_indexed else laid_out_like(kept, arr)


@composite(np.array_split)
def array_split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    axis = checked_axis(axis, np.ndim(ary))
    if not is_sequence(indices_or_sections):
        return _sections(ary, indices_or_sections, axis)
    parts, start = [], 0
    for stop in indices_or_sections:
        parts.append(ary[along(axis, slice(start, stop))])
        start = stop
    parts.append(ary[along(axis, slice(start, None))])
    return parts


def _section_count(sections: Array) -> int:
    count: int = sections if np.result_type(sections).kind in "iu" else int(sections)
    if count <= 0:
        raise ValueError("number sections must be larger than 0.")
    return count


def _sections(ary: Array, sections: Array, axis: int) -> list[Array]:
    count = _section_count(sections)
    size, extra = divmod(np.shape(ary)[axis], count)
    return [
        ary[along(axis, slice(k * size + min(k, extra), (k + 1) * size + min(k + 1, extra)))]
        for k in range(count)
    ]


@composite(np.split)
def split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    if is_sequence(indices_or_sections):
        return np.array_split(ary, indices_or_sections, axis)
    axis, count = checked_axis(axis, np.ndim(ary)), _section_count(indices_or_sections)
    if np.shape(ary)[axis] % count:
        raise ValueError("array split does not result in an equal division")
    size = np.shape(ary)[axis] // count
    return [ary[along(axis, slice(k * size, (k + 1) * size))] for k in range(count)]


@composite(np.hsplit)
def hsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    return np.split(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


@composite(np.vsplit)
def vsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    if np.ndim(ary) < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return np.split(ary, indices_or_sections, 0)


@composite(np.dsplit)
def dsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    return np.split(ary, indices_or_sections, 2)


@composite(optional(np, "unstack"))
def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    axis = checked_axis(axis, np.ndim(x))
    return tuple([as_array(x)[along(axis, k)] for k in range(literal(np.shape(x)[axis]))])
