"""The helpers behind the derivatives of products and running reductions."""

from __future__ import annotations

from typing import Any

import numpy as np


def _is_moderate(products: Any) -> bool:
    """Whether a division by these products loses nothing to zeros, underflow or overflow."""
    sizes = np.abs(products)
    limit = np.sqrt(np.finfo(sizes.dtype).max)
    return bool(sizes.size == 0 or (sizes.min() > 1 / limit and sizes.max() < limit))


def shifted(a: Any, axis: int, fill: float) -> Any:
    """`a`, moved one place along `axis`, with `fill` in the first place."""
    result = np.empty_like(a)
    view = result.swapaxes(axis, 0)
    view[:1], view[1:] = fill, a.swapaxes(axis, 0)[:-1]
    return result


def recurrence(factors: Any, terms: Any, axis: int) -> Any:
    """Solve `y[k] = factors[k] * y[k - 1] + terms[k]` along `axis`, from `y[0] = terms[0]`."""
    dtype = np.result_type(factors, terms, 0.0)
    carry = factors.astype(dtype).swapaxes(axis, 0)
    with np.errstate(all="ignore"):
        carry[:1] = 1
        products = np.cumprod(carry, 0).swapaxes(axis, 0)
        if _is_moderate(products):
            result = products * np.cumsum(terms / products, axis)
            if np.isfinite(result).all():
                return result
        # Each pass doubles the number of earlier terms that an entry has taken in.
        result = terms.astype(dtype)
        total, reach = result.swapaxes(axis, 0), 1
        while reach < len(total) and carry[reach:].any():
            total[reach:] += _absorbed(carry[reach:], total[:-reach])
            carry[reach:] = _absorbed(carry[reach:], carry[:-reach])
            reach *= 2
    return result


def _absorbed(a: Any, b: Any) -> Any:
    product = a * b
    if np.isnan(product).any():
        product[(a == 0) | (b == 0)] = 0
    return product


def product_of_others(a: Any, product: Any, axis: Any) -> Any:
    """For each entry of `a`, what the others along `axis` multiply to. `product` is that of all."""
    a = np.asarray(a)
    with np.errstate(all="ignore"):
        if _is_moderate(product):
            return np.asarray(product / a)
        axes = tuple(range(a.ndim)) if axis is None else np.atleast_1d(axis).tolist()
        front = list(range(len(axes)))
        moved = np.moveaxis(a, axes, front)
        rows = moved.reshape(-1, np.size(product))
        before = shifted(np.cumprod(rows, 0), 0, 1)
        after = shifted(np.cumprod(rows[::-1], 0), 0, 1)[::-1]
        return np.moveaxis(_absorbed(before, after).reshape(moved.shape), front, axes)
