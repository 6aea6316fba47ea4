"""The `out=`, `where=` and `order=` of any function, as a computation and then a write."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.rules.registry import Array


def with_output(fn: Any, out: Any, /, *args: Any, **options: Any) -> Array:
    target = out[0] if isinstance(out, tuple) else out
    casting = options.pop("casting", "same_kind")
    if isinstance(fn, np.ufunc) and "where" in options:
        chosen = np.broadcast_to(options.pop("where"), np.shape(target))
        operands = [_entries(arg, chosen) for arg in args]
        target[chosen] = _cast(fn(*operands, **options), target, casting)
    else:
        target[...] = _cast(fn(*args, **options), target, casting)
    return target


def with_mask(fn: Any, where: Any, /, *args: Any, **options: Any) -> Array:
    """With no `out`, NumPy leaves the other entries unset. Here they are zero."""
    shape = np.broadcast_shapes(np.shape(where), *[np.shape(arg) for arg in args])
    chosen = np.broadcast_to(where, shape).astype(bool)
    values = fn(*[_entries(arg, chosen) for arg in args], **options)
    if isinstance(values, tuple):
        return tuple([_placed(part, chosen) for part in values])
    return _placed(values, chosen)


def with_order(fn: Any, order: Any, /, *args: Any, **options: Any) -> Array:
    """The `order=` of a ufunc, which chooses only the layout of the result."""
    order = "K" if order is None else order.upper()
    if order not in ("C", "F", "A", "K"):
        raise ValueError("order must be one of 'C', 'F', 'A', or 'K'")
    result = fn(*args, **options)
    if order == "K" or np.ndim(result) < 2:
        return result
    if order == "A" and all([np.asarray(arg).flags.f_contiguous for arg in args]):
        return np.asarray(result, None, "F")
    return np.asarray(result, None, "F" if order == "F" else "C")


def _placed(values: Array, chosen: Array) -> Array:
    result = np.zeros(np.shape(chosen), np.result_type(values))
    result[chosen] = values
    return result[()]


def _entries(operand: Any, chosen: Array) -> Array:
    """Only the chosen entries are computed, so the others cannot warn."""
    return operand if np.ndim(operand) == 0 else np.broadcast_to(operand, np.shape(chosen))[chosen]


def _cast(result: Array, target: Array, casting: Any) -> Array:
    if not np.can_cast(np.result_type(result), target.dtype, casting):
        raise TypeError(f"cannot cast the result to the dtype of `out` by the rule '{casting}'")
    return result
