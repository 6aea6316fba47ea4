"""The helpers behind polynomials, whose coefficients run from the highest power down."""

from __future__ import annotations

from typing import Any

import numpy as np


def horner(p: Any, x: Any) -> Any:
    """`np.polyval` of a vector and an array, with no temporary arrays."""
    total = np.zeros(np.shape(x), np.result_type(p, x))
    if total.ndim == 0:
        value, point = total[()], x[()]
        for coefficient in p:
            value = value * point + coefficient
        return value
    for coefficient in p:
        total *= x
        total += coefficient
    return total


def roots_of(p: Any, roots: Any) -> Any:
    """The `roots` that were found for `p`, as a function of `p`."""
    return roots.copy()
