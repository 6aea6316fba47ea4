"""What the rules of linear algebra share: result types, adjoints of matrices and triangles."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Dim, Dims, Number, derive
from s2s.rules.queries import conj, literal
from s2s.rules.registry import Array, linear
from s2s.rules.shapes import array_type, same_shape
from s2s.runtime.linalg import half_lower


def floating(*operands: Value) -> np.dtype[Any]:
    """The dtype in which LAPACK works on these operands."""
    dtypes = [operand.number.dtype for operand in operands]
    return np.result_type(*(d if d.kind in "fc" else np.float64 for d in dtypes))


def real_of(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.finfo(dtype).dtype


def matrix_axes(a: Value) -> tuple[Dims, Dim, Dim]:
    """The axes of a stack of matrices: those of the stack, the rows and the columns."""
    shape = a.number.shape
    if shape is None or len(shape) < 2:
        raise NotStatic("an operand is not known to be a matrix or a stack of matrices")
    return shape[:-2], shape[-2], shape[-1]


def shorter(rows: Dim, columns: Dim) -> Dim:
    return rows if rows == columns else derive("min({}, {})", rows, columns)


def per_matrix(a: Value, *_: Tree, **__: Tree) -> Dims | None:
    return None if a.number.shape is None else a.number.shape[:-2]


def like_first(count: int) -> Callable[..., Number]:
    """An `infer` for a result in the shape of the first of `count` operands, in their dtype."""

    def infer(*args: Value, **_: Tree) -> Number:
        return array_type(floating(*args[:count]), args[0].number.shape)

    return infer


def option(value: Any) -> Any:
    """A flag, an order or a mode, made known at compile time. Floats stay as they are."""
    return literal(value) if isinstance(value, int | str | np.integer | np.bool_) else value


def dagger(a: Array) -> Array:
    return conj(a).mT


def times_matrices(numbers: Array, a: Array) -> Array:
    """Each matrix of a stack times its own number."""
    return numbers * a if np.ndim(a) == 2 else numbers[..., None, None] * a


def diagonal_of(a: Array) -> Array:
    k = np.arange(min(a.shape[-2], a.shape[-1]))
    return a[..., k, k]


def identity_like(a: Array) -> Array:
    return np.eye(a.shape[-1], dtype=a.dtype)


def triangle(a: Array, lower: bool, offset: int = 0) -> Array:
    """One triangle, without the `offset` diagonals nearest the middle."""
    return np.tril(a, -offset) if lower else np.triu(a, offset)


@linear(half_lower, shape=same_shape, selects=True)
def lower_half(g: Array, a: Array) -> Array:
    return half_lower(g)


def half_triangle(a: Array, lower: bool) -> Array:
    return half_lower(a) if lower else half_lower(a.mT).mT


def hermitian_from(a: Array, lower: bool) -> Array:
    """The Hermitian matrix that LAPACK sees when it reads one triangle."""
    half = half_triangle(a, lower)
    return half + dagger(half)


def onto_triangle(g: Array, lower: bool) -> Array:
    """The adjoint of `hermitian_from`."""
    return half_triangle(g + dagger(g), lower)
