"""The functions that find, make and compare indices. None of them carries a derivative."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.builder import broadcast_shape
from s2s.ir.nodes import Tree
from s2s.ir.types import BOOL, Dims, Number, Symbol, broadcast
from s2s.rules.numpy.along import as_positions, positions
from s2s.rules.queries import is_fixed, literal
from s2s.rules.registry import Array, composite, constant, optional
from s2s.rules.shapes import constant_of, given_shape, nested_shape


def _known(shape: Dims | None) -> Dims:
    if shape is None:
        raise NotStatic("the number of axes of an index is known only at run time")
    return shape


def _coordinates(count: int) -> tuple[Number, ...]:
    """The type of a tuple of index vectors, which are all as long."""
    return (positions((Symbol(),)),) * count


def _unravelled(indices: Tree, shape: Tree, order: Tree = None) -> tuple[Number, ...]:
    return (positions(_known(nested_shape(indices))),) * len(_known(given_shape(shape)))


def _ravelled(multi_index: Tree, *_: Tree, **__: Tree) -> Number:
    if isinstance(multi_index, tuple | list):
        return positions(_known(broadcast([nested_shape(part) for part in multi_index])))
    return positions(_known(nested_shape(multi_index))[1:])


def _grid(dimensions: Tree, dtype: Tree = None, sparse: Tree = False) -> Dims | None:
    dims = given_shape(dimensions)
    return None if dims is None or constant_of(sparse) else (len(dims), *dims)


def _listed_coordinates(a: Tree) -> Dims | None:
    shape = nested_shape(a)
    return None if shape is None else (Symbol(), len(shape))


def _like_first(a: Tree, *_: Tree, **__: Tree) -> Dims | None:
    return nested_shape(a)


def _searched(a: Tree, v: Tree, *_: Tree, **__: Tree) -> Dims | None:
    return nested_shape(v)


def _has_axes(a: Tree) -> bool:
    return bool(nested_shape(a))


constant(np.nonzero, accepts=_has_axes, infer=lambda a: _coordinates(len(_known(nested_shape(a)))))
constant(np.flatnonzero, infer=lambda a: positions((Symbol(),)))
constant(np.argwhere, shape=_listed_coordinates)
constant(np.searchsorted, shape=_searched)
constant(np.digitize, np.isin, shape=_like_first)
constant(np.ravel_multi_index, infer=_ravelled)
constant(np.lexsort, np.packbits, np.unpackbits)
constant(np.unravel_index, infer=_unravelled)
constant(np.indices, shape=_grid, literal=("sparse",))
constant(np.triu_indices, np.tril_indices, infer=lambda *_, **__: _coordinates(2))
constant(
    np.triu_indices_from,
    np.tril_indices_from,
    measures=True,
    infer=lambda *_, **__: _coordinates(2),
)
constant(np.isclose, shape=broadcast_shape)
constant(optional(np, "bitwise_count"), shape=broadcast_shape)
constant(np.allclose, np.array_equal, np.array_equiv, infer=lambda *_, **__: BOOL)


@composite(np.where)
def where_true(condition: Array, /) -> tuple[Array, ...]:
    return np.nonzero(condition)


@composite(np.diag_indices)
def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    return (np.arange(n),) * literal(ndim)  # type: ignore[no-any-return]


@composite(np.diag_indices_from)
def diag_indices_from(arr: Array) -> tuple[Array, ...]:
    shape = np.shape(arr)
    if len(shape) < 2 or any([length != shape[0] for length in shape[1:]]):
        raise ValueError("input array must be at least 2-d, with dimensions of equal length")
    return np.diag_indices(shape[0], len(shape))


def _cross_index(index: Any, axis: int, rank: int) -> Array:
    vector = np.atleast_1d(index)
    if np.ndim(vector) != 1 or not is_fixed(index) and np.ndim(index) != 1:
        raise ValueError("Cross index must be 1 dimensional")
    if vector.dtype == np.bool_:
        vector = np.flatnonzero(vector)
    elif is_fixed(index) and not index:
        vector = as_positions(vector)
    return vector[tuple([slice(None) if k == axis else None for k in range(rank)])]


@composite(np.ix_)
def ix_(*args: Any) -> tuple[Array, ...]:
    return tuple([_cross_index(index, k, len(args)) for k, index in enumerate(args)])
