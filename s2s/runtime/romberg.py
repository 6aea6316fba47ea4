"""Romberg's rule as a weighted sum."""

from __future__ import annotations

from typing import Any

import numpy as np


def romberg_weights(count: int) -> Any:
    """The weight of each of `count` samples, a unit apart."""
    if count < 2 or (count - 1) & (count - 2):
        raise ValueError("Number of samples must be one plus a non-negative power of 2.")
    halvings = (count - 1).bit_length() - 1
    shares = np.eye(halvings + 1)  # of each trapezoid rule, from the coarsest
    for k in range(1, halvings + 1):
        shares = shares[1:] + (shares[1:] - shares[:-1]) / (4.0**k - 1.0)
    weights = np.zeros(count)
    for k, share in enumerate(shares[0]):
        stride = (count - 1) >> k
        weights[::stride] += share * stride
    weights[[0, -1]] /= 2.0
    return weights
