"""Axes, and indices along them, for the rules that rearrange arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from s2s.ir.nodes import Tree
from s2s.ir.types import Dim, Dims, Number, Symbol, derive
from s2s.rules.queries import is_sequence, literal
from s2s.rules.registry import Array, Axes
from s2s.rules.shapes import typed
from s2s.runtime.arrays import in_order, is_in_fortran_order


def checked_axis(axis: int, ndim: int) -> int:
    """`axis`, counted from the front and known at compile time."""
    known: int = literal(axis)
    if not -ndim <= known < ndim:
        raise AxisError(known, ndim)
    return known % ndim


def checked_axes(axis: Axes, ndim: int) -> tuple[int, ...]:
    """The axes that an int, a sequence of ints or None (all of them) names."""
    if axis is None:
        return tuple(range(ndim))
    return tuple([checked_axis(k, ndim) for k in as_tuple(axis)])


def as_tuple(counts: Any) -> tuple[Any, ...]:
    """An int or a sequence of them, such as a shape."""
    return tuple(counts) if is_sequence(counts) else (counts,)


def lined_up(vector: Array, axis: int, ndim: int) -> Array:
    """A vector, as a view that broadcasts along one axis of an array."""
    return vector if axis == ndim - 1 else vector[(slice(None),) + (None,) * (ndim - 1 - axis)]


def with_length(shape: Any, axis: int, *lengths: int) -> tuple[int, ...]:
    """`shape`, with `lengths` in place of one axis."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def as_array(a: Array) -> Array:
    """`np.asarray(a)`, which leaves an array with axes visibly itself."""
    return a if np.ndim(a) else np.asarray(a)


def in_c_order(picked: Array) -> Array:
    """Indexing picks a layout of its own, which would change what `ravel` makes a view of."""
    return np.asarray(picked, None, "C") if np.ndim(picked) > 1 else picked


def laid_out_like(result: Array, a: Array) -> Array:
    """`result` in Fortran order if `a` is, and else in C order."""
    return in_order(result, is_in_fortran_order(a)) if np.ndim(a) > 1 else in_c_order(result)


def as_operand(a: Any) -> Array:
    """An array in place of a sequence. A Python number stays one, with no dtype of its own."""
    return np.array(a) if isinstance(a, list | tuple | range) else a


def as_positions(indices: Array) -> Array:
    """Indices as NumPy's functions read them, for which booleans are 0 and 1."""
    is_whole = np.result_type(indices).kind in "iu"
    if not is_whole and np.result_type(indices).kind != "b" and np.size(indices) > 0:
        raise TypeError("indices must be integers")
    return indices if is_whole else np.asarray(indices, np.intp)


def mode_name(mode: Any, names: tuple[str, ...] = ("clip", "wrap", "raise")) -> Any:
    """A `mode`, which NumPy also takes as its position among the `names`."""
    if isinstance(mode, str):
        if mode in names:
            return mode
    elif 0 <= literal(mode) < len(names):
        return names[literal(mode)]
    raise ValueError(f"mode must be one of {names}")


def in_mode(indices: Array, length: int, mode: Any) -> Array:
    """Indices that are out of range, as the `mode` of `np.take` and its like treats them."""
    mode = mode_name(mode)
    if mode == "wrap":
        return indices % length
    if mode == "clip":
        return np.minimum(np.maximum(indices, 0), length - 1)
    return indices


def positions(shape: Dims) -> Number:
    """The type of an array of indices, or of one index."""
    return typed(np.intp, shape)


def symbolic(template: str, *terms: Tree | Dim) -> Dim:
    """The length that `template` computes from lengths and from SSA values that are ints."""
    lengths = [_length(term) for term in terms]
    return Symbol() if None in lengths else derive(template, *lengths)


def _length(term: Tree | Dim) -> Dim | None:
    if isinstance(term, int | Symbol):
        return term
    type_ = getattr(term, "type", None)
    return type_.length if isinstance(type_, Number) else None
