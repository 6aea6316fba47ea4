"""The functions behind the methods and properties of arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.rules.queries import conj
from s2s.rules.registry import Array, composite, has_rule

ARRAY_PROPERTIES: dict[str, Any] = {
    "T": np.transpose,
    "mT": np.matrix_transpose,
    "real": np.real,
    "imag": np.imag,
    "shape": np.shape,
    "ndim": np.ndim,
    "size": np.size,
}
SAME_AS_FUNCTION = frozenset(
    "all any argmax argmin argpartition argsort cumprod cumsum diagonal dot "
    "max mean min nonzero prod ravel repeat round searchsorted squeeze std sum swapaxes take trace "
    "var".split()
)
"""The methods that take what the NumPy function of their name takes."""


def method_function(name: str) -> Any:
    """The function with a rule that a method of arrays and NumPy scalars stands for, or None."""
    fn = getattr(np, name) if name in SAME_AS_FUNCTION else getattr(np.ndarray, name, None)
    return fn if fn is not None and has_rule(fn) else None


@composite(np.ndarray.conj, np.ndarray.conjugate)
def conjugate(a: Array, out: Array = None, /) -> Array:
    """Unlike `np.conj`, the method makes no copy of an array that is real."""
    return conj(a) if out is None else np.conj(a, out)


@composite(np.ndarray.fill)
def fill(a: Array, value: Any, /) -> None:
    a[...] = value


@composite(np.ndarray.__copy__, np.ndarray.__deepcopy__)
def duplicate(a: Array, memo: Any = None, /) -> Array:
    return np.copy(a) if isinstance(a, np.ndarray) else a


@composite(np.ndarray.tolist)
def tolist(a: Array, /) -> Any:
    return a.item() if np.ndim(a) == 0 else [row.tolist() for row in a]
