"""The helpers of generated code. `s2s dump` copies them, so they need only NumPy."""

from __future__ import annotations

import cmath
import math
import operator
from typing import Any

import numpy as np


def unbroadcast(g: Any, shape: tuple[int, ...]) -> Any:
    """Sum `g` over the axes along which an array of `shape` was broadcast."""
    if getattr(g, "shape", ()) == shape:
        return g
    extra = np.ndim(g) - len(shape)
    if extra < 0:
        return np.reshape(unbroadcast(g, shape[-extra:]), shape)
    axes = [*range(extra), *(extra + i for i, length in enumerate(shape) if length == 1)]
    if g.dtype.char in "efF" and g.size > 256 * math.prod(shape):  # a long sum loses their digits
        return g.sum(tuple(axes), np.result_type(g, np.float64)).astype(g.dtype).reshape(shape)[()]
    return g.sum(tuple(axes)).reshape(shape)[()]


def spread(value: Any, shape: tuple[int, ...]) -> Any:
    """`value`, broadcast to `shape`."""
    if type(value) is np.ndarray and value.shape == shape:
        return value
    result = np.empty(shape, np.result_type(value))
    result[...] = value
    return result


def guarded_mul(g: Any, factor: Any) -> Any:
    """`g * factor`, but 0 wherever `g` is 0, even if the factor is infinite or NaN."""
    size = np.vdot(factor, factor) if type(factor) is np.ndarray else factor
    if cmath.isfinite(size):
        return g * factor
    with np.errstate(all="ignore"):
        return np.where(g == 0, 0, g * factor)[()]


def absorbing_mul(a: Any, b: Any) -> Any:
    """`a * b`, but 0 wherever either is 0, even if the other is infinite or NaN."""
    if type(a) is not np.ndarray and type(b) is not np.ndarray:
        return a * b if a and b else type(a)(0) * type(b)(0)
    if type(a) is type(b):
        if a.shape == b.shape and cmath.isfinite(np.vdot(a, b)):
            return a * b
    elif (single := b if type(a) is np.ndarray else a) and cmath.isfinite(single):
        return a * b
    with np.errstate(all="ignore"):
        product = a * b
    if cmath.isfinite(np.vdot(product, product)):
        return product
    return np.where((a == 0) | (b == 0), 0, product)[()]


def quiet_div(a: Any, b: Any) -> Any:
    """`a / b`, silently infinite where `b` is 0."""
    if type(b) is not np.ndarray and b:
        return a / b
    with np.errstate(all="ignore"):
        return np.divide(a, b)


def guarded_div(g: Any, divisor: Any) -> Any:
    """`g / divisor`, but 0 wherever `g` is 0. Division by zero is silent."""
    if type(divisor) is not np.ndarray and abs(divisor) > 0:
        return g / divisor
    is_short = type(divisor) is np.ndarray and 0 < divisor.size < 256  # then `errstate` is dearer
    if is_short and np.count_nonzero(divisor) == divisor.size:
        if cmath.isfinite(np.vdot(divisor, divisor)):
            return g / divisor
    with np.errstate(all="ignore"):
        result = np.divide(g, divisor)
    if cmath.isfinite(np.vdot(result, result)):
        return result
    return np.where(g == 0, 0, result)[()]


def quiet_power(base: Any, exponent: Any) -> Any:
    """`base ** exponent`, silently infinite where that divides by zero."""
    if type(base) in (float, np.float64) and base > 0:
        return base**exponent
    with np.errstate(all="ignore"):
        return np.power(base * 1.0, exponent)


def last_writes(shape: tuple[int, ...], index: Any) -> Any:
    """Which entries of `a[index] = values` survive, when the index may repeat."""
    winner = np.empty(shape, np.intp)
    picked = np.shape(winner[index])
    order = np.arange(math.prod(picked)).reshape(picked)
    winner[index] = order
    return winner[index] == order


def memory_order(a: Any, order: Any) -> Any:
    """Where each entry of `np.ravel(a, order)` stands in `np.ravel(a)`."""
    places = np.empty_like(a, np.intp, order)
    places[...] = np.arange(np.size(a)).reshape(np.shape(a))
    return places.ravel(order)


def add_at(array: Any, index: Any, value: Any) -> None:
    """`array[index] += value`, for an index that names no entry twice."""
    array[index] += value


def scatter_add(array: Any, axis: int, places: Any, values: Any) -> None:
    """`np.add.at` along one axis, a vector at a time, for which it is several times quicker."""
    target = np.moveaxis(array, axis, -1)
    shape = (*array.shape[:axis], len(places), *array.shape[axis + 1 :])
    source = np.moveaxis(np.broadcast_to(values, shape), axis, -1)
    for vector in np.ndindex(target.shape[:-1]):
        np.add.at(target[vector], places, source[vector])


def zeros_like_list(items: list[Any]) -> list[Any]:
    """A zero derivative for each item."""
    return [
        np.zeros(item.shape, np.result_type(item, 0.0)) if type(item) is np.ndarray else 0.0
        for item in items
    ]


def check_length(items: Any, count: int) -> None:
    """Raise what an assignment of `items` to `count` names would."""
    if len(items) < count:
        raise ValueError(f"not enough values to unpack (expected {count}, got {len(items)})")
    if len(items) > count:
        raise ValueError(f"too many values to unpack (expected {count})")


def check_mask(array: Any, mask: Any) -> None:
    """Raise what `array[mask]` would, if their lengths differ."""
    if len(array) != len(mask):
        operator.getitem(array, mask)


def detach(value: Any) -> Any:
    """A copy of `value` that carries no derivative."""
    return value.copy("K") if type(value) is np.ndarray else operator.neg(-value)


def never_written(*arrays: Any) -> bool:
    """False, unless the optimiser can show that nothing writes to the arrays, here or later."""
    return False


def new_object(cls: type[Any], fields: dict[str, Any]) -> Any:
    """An instance of `cls` with these fields, made without running its `__init__`."""
    instance = cls.__new__(cls) if cls.__module__ == "types" else object.__new__(cls)  # type: ignore[call-overload]
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


def as_direction(given: Any, value: Any, name: str) -> Any:
    """The tangent or cotangent `given`, checked against its value. None stands for zero."""
    dtype = np.result_type(value, 0.0)
    if given is None:
        return np.zeros(np.shape(value), dtype)[()]
    array = np.asarray(given)
    if array.dtype.kind not in "biuf" + dtype.kind:
        raise TypeError(f"{name} has dtype {array.dtype}, but its value has dtype {dtype}")
    if array.shape != np.shape(value):
        raise ValueError(f"{name} has shape {array.shape}, but its value has {np.shape(value)}")
    return array.astype(dtype, copy=False)[()]


def check_buffer(buffer: Any, value: Any) -> None:
    """Raise unless `buffer` can take the gradient with respect to `value`."""
    if buffer.shape != np.shape(value):
        raise ValueError(f"buffers has shape {buffer.shape}, but the gradient {np.shape(value)}")
    if buffer.dtype.kind not in ("c" if np.iscomplexobj(value) else "fc"):
        raise TypeError(f"buffers has dtype {buffer.dtype}, which cannot hold the gradient")
    if not buffer.flags.writeable:
        raise ValueError("buffers holds an array that is read-only")


def matmul_left(g: Any, a: Any, b: Any) -> Any:
    """The adjoint of `a` in `a @ b`, for operands of any rank."""
    if b.ndim == 1:
        return np.multiply.outer(g, b)
    return (b @ g[..., None])[..., 0] if a.ndim == 1 else g @ b.mT


def matmul_right(g: Any, a: Any, b: Any) -> Any:
    """The adjoint of `b` in `a @ b`, for operands of any rank."""
    if a.ndim == 1:
        return g * a if b.ndim == 1 else a[:, None] * g[..., None, :]
    return (g[..., None, :] @ a)[..., 0, :] if b.ndim == 1 else a.mT @ g
