"""The layer through which SciPy and scikit-learn call NumPy. Each ships its own copy."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.extend.tracking import Level, replaces
from s2s.ir.primitive import Function
from s2s.rules.confirming import (
    rejects,
)
from s2s.rules.registry import Array, composite


def asarray(
    obj: Any,
    /,
    *,
    dtype: Any = None,
    device: Any = None,
    copy: Any = None,
    order: Any = None,
    subok: bool = False,
) -> Array:
    if device not in (None, "cpu"):
        raise ValueError(f"Unsupported device for NumPy: {device!r}")
    return (np.asanyarray if subok else np.asarray)(obj, dtype, order, copy=copy)


def _always_able_to_copy(obj: Any, /, *, copy: Any = None, **options: Any) -> Array:
    if copy is False:
        raise NotImplementedError("this version does not take `copy=False`")
    return asarray(obj, copy=copy, **options)


def clip(x: Array, /, min: Array = None, max: Array = None) -> Array:
    """Unlike NumPy's, it keeps the dtype of `x`."""
    return np.asarray(np.clip(x, min, max), np.result_type(x))[()]


def define_layer(namespace: Any) -> None:
    if namespace is None:
        return
    is_old = rejects(namespace.asarray, np.ones(1), copy=False)
    composite(namespace.asarray)(_always_able_to_copy if is_old else asarray)
    if namespace.clip is not np.clip:
        composite(namespace.clip)(clip)


def inspect_only(level: Level, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return level.run(function, *args, **kwargs)


def inspectors(*functions: Any) -> None:
    """Functions that check or describe their arguments: they write nothing and return no floats."""
    replaces(*functions)(inspect_only)
