"""Numbers and arrays as real vectors, in which solvers are differentiated, and back again."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.api.custom import stop_gradient
from s2s.ir.primitive import Function

Vector = Any
"""A float64 array with one axis."""


def as_vector(value: Any) -> Vector:
    """All the numbers in `value`. Imaginary parts follow the real ones."""
    flat = np.ravel(np.asarray(value))
    if np.iscomplexobj(flat):
        return np.asarray(np.concatenate([np.real(flat), np.imag(flat)]), dtype=np.float64)
    return np.asarray(flat, dtype=np.float64)


def reader(like: Any, start: int = 0) -> Function:
    """The inverse of `as_vector` for values like this one, from a given place in a vector."""
    shape, middle = np.shape(like), start + np.size(like)
    end, is_array, is_complex = middle + np.size(like), type(like) is np.ndarray, is_paired(like)

    def read(vector: Vector) -> Any:
        if not is_array:
            return vector[start] + 1j * vector[middle] if is_complex else vector[start]
        flat = vector[start:middle]
        return np.reshape(flat + 1j * vector[middle:end] if is_complex else flat, shape)

    return read


def is_paired(value: Any) -> bool:
    """Whether each of its numbers takes two entries of a vector."""
    return bool(np.iscomplexobj(value))


def unknown_like(start: Any) -> Any:
    """What a solver passes to its callback, for a starting point that it does not reshape."""
    value = np.array(start, complex if is_paired(start) else float)
    return value if value.ndim else value[()]


def following(value: Any, tracked: Vector) -> Any:
    """`value`, with the derivatives of a vector that holds about the same numbers."""
    moved = value + reader(value)(tracked - stop_gradient(tracked))
    return np.asarray(moved, value.dtype) if type(value) is np.ndarray else type(value)(moved)
