"""The pairwise functions of scikit-learn that are compiled code."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.metrics import pairwise

from s2s.extend.tracking import run_time_composite
from s2s.rules.registry import Array
from s2s.runtime.distances import unsquared


@run_time_composite(pairwise.additive_chi2_kernel)
def additive_chi2_kernel(X: Any, Y: Any = None) -> Array:
    a, b = pairwise.check_pairwise_arrays(X, Y, accept_sparse=False)
    if np.any(a < 0) or np.any(b < 0):
        raise ValueError("X or Y contains negative values.")
    gaps, sums = a[:, None, :] - b, a[:, None, :] + b
    # Where both are 0 only one can move at a time, and upwards, so the term is their sum.
    return -np.sum(np.where(sums == 0, sums, gaps * gaps / (sums + (sums == 0))), axis=2)


@run_time_composite(pairwise.haversine_distances)
def haversine_distances(X: Any, Y: Any = None) -> Array:
    a, b = pairwise.check_pairwise_arrays(X, Y, accept_sparse=False, dtype=np.float64)
    if a.shape[1] != 2:
        raise ValueError("Haversine distance only valid in 2 dimensions")
    halves = np.sin(0.5 * (a[:, None, :] - b)) ** 2
    shrinkage = np.cos(a[:, :1]) * np.cos(b[:, 0])
    return 2.0 * np.arcsin(unsquared(halves[..., 0] + shrinkage * halves[..., 1]))
