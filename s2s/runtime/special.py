"""Plain Python behind the rules of `scipy.special`."""

from __future__ import annotations

from typing import Any

import numpy as np


def quiet_log(x: Any) -> Any:
    """`np.log(x)`, silently -inf at 0 and NaN below."""
    with np.errstate(all="ignore"):
        return np.log(x)


def log_sum_exp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    top = np.max(a, axis=axis, keepdims=True, initial=-np.inf)
    top = np.where(np.isfinite(top), top, 0)
    with np.errstate(all="ignore"):
        total = np.log(np.sum(np.exp(a - top), axis=axis, keepdims=True)) + top
    return total if keepdims else np.squeeze(total, axis)[()]


def weights_of(x: Any, axis: Any = None) -> Any:
    top = np.max(x, axis=axis, keepdims=True, initial=-np.inf)
    terms = np.exp(x - np.where(np.isfinite(top), top, 0))
    return terms / np.maximum(np.sum(terms, axis=axis, keepdims=True), 1)
