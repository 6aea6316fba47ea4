"""What NumPy makes of an index: a view or a copy, and of which shape."""

from __future__ import annotations

from typing import Any

from s2s.errors import NotStatic
from s2s.ir.nodes import Tree, Value, is_const, leaves
from s2s.ir.types import Dim, Dims, Kind, ListOf, Number, Symbol, broadcast, derive, number


def parts_of(index: Tree) -> tuple[Tree, ...]:
    return index if isinstance(index, tuple) else (index,)


def is_whole(index: Tree) -> bool:
    """Whether the index is made of `...` and `:` alone."""
    return all(
        all(is_const(end, None) for end in leaves(part))
        if isinstance(part, slice)
        else is_const(part, ...)
        for part in parts_of(index)
    )


def _is_position(part: Tree) -> bool:
    type_ = getattr(part, "type", None)
    return isinstance(type_, Number) and type_.is_scalar and type_.dtype.kind != "b"


def _is_basic(part: Tree) -> bool:
    return (
        isinstance(part, slice) or is_const(part, None) or is_const(part, ...) or _is_position(part)
    )


def is_basic(index: Tree) -> bool:
    """Whether the index gives a view, or one entry."""
    return all(map(_is_basic, parts_of(index)))


def _as_array(part: Tree) -> tuple[bool, Dims]:
    """Whether an advanced index is a mask, and its shape."""
    if isinstance(part, tuple | list):
        inner = [_as_array(item) for item in part]
        is_mask = bool(inner) and all(mask for mask, _ in inner)
        return is_mask, (len(part), *(inner[0][1] if inner else ()))
    type_, outer = part.type, ()
    if isinstance(type_, ListOf):
        type_, outer = type_.item, (Symbol(),)  # type: ignore[assignment]
    if not isinstance(type_, Number) or type_.shape is None:
        raise NotStatic("an index is not a number, a slice or an array of known rank")
    if len({kind.dtype.kind == "b" for kind in type_.kinds}) > 1:
        raise NotStatic("an index may be a mask or not")
    return type_.dtype.kind == "b", (*outer, *type_.shape)


def may_repeat(index: Tree) -> bool:
    """Whether the index can name an entry twice."""
    advanced = [part for part in parts_of(index) if not _is_basic(part)]
    if len(advanced) == 1 and isinstance(advanced[0], list):
        positions = [getattr(item, "value", None) for item in advanced[0]]
        if all(type(position) is int and position >= 0 for position in positions):
            return len(set(positions)) < len(positions)
    return not all(_as_array(part)[0] for part in advanced)


def _sliced(length: Dim, part: slice) -> Dim:
    if is_whole(part):
        return length
    ends: list[Any] = []
    for end in leaves(part):
        ends.append(None if is_const(end, None) else getattr(end.type, "length", None))
        if ends[-1] is None and not is_const(end, None):
            return Symbol()
    if ends == [None, None, -1]:
        return length
    if ends == [None, -1, None]:  # as long as `[1:]`, so let it have the same symbol
        ends = [1, None, None]
    return derive("len(range({})[{}:{}:{}])", length, *ends)


def _width(part: Tree) -> int:
    """How many axes one part of an index uses up."""
    if _is_basic(part):
        return int(not is_const(part, None) and not is_const(part, ...))
    is_mask, shape = _as_array(part)
    return len(shape) if is_mask else 1


def indexed_shape(shape: Dims, index: Tree) -> Dims:
    parts, basic = parts_of(index), is_basic(index)
    spare = len(shape) - sum(map(_width, parts))
    if spare < 0:
        raise NotStatic("an index has more parts than its array has axes")
    kept: list[Dim] = []
    picks: list[Dims] = []
    places, axis, first = [], 0, 0
    for place, part in enumerate(parts):
        if is_const(part, ...):
            kept += shape[axis : axis + spare]
            axis += spare
        elif is_const(part, None):
            kept.append(1)
        elif isinstance(part, slice):
            kept.append(_sliced(shape[axis], part))
        elif not basic:
            is_mask, dims = _as_array(part)
            first = first if picks else len(kept)
            picks.append((Symbol(),) if is_mask else dims)
            places.append(place)
        axis += _width(part)
    kept += shape[axis:]
    # Advanced indices that are apart put their axes in front.
    at = first if places and places[-1] - places[0] == len(places) - 1 else 0
    return (*kept[:at], *(broadcast(picks) or ()), *kept[at:])


def indexed_type(array: Value, index: Tree) -> Number:
    type_, parts = array.number, parts_of(index)
    stays_array = any(is_const(part, ...) for part in parts)
    kinds, shape = set(), None
    for kind in type_.kinds:
        if kind.form == "python":
            continue
        if kind.rank is None:
            kinds.add(Kind("array", kind.dtype, None))
            if not stays_array and not any(
                isinstance(p, slice) or is_const(p, None) for p in parts
            ):
                kinds.add(Kind("scalar", kind.dtype))
        elif type_.shape is not None or kind.rank >= sum(map(_width, parts)):
            shape = indexed_shape(type_.shape or tuple(Symbol() for _ in range(kind.rank)), index)
            kinds.add(Kind("array" if shape or stays_array else "scalar", kind.dtype, len(shape)))
    if not kinds:
        raise NotStatic("a number is indexed")
    result = number(kinds, shape if type_.shape is not None else None)
    if result.is_scalar and result.dtype.kind in "iu":
        return Number(result.kinds, (), Symbol())
    return result
