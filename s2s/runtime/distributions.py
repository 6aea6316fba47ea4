"""Plain Python behind the rules of `scipy.stats`.

Infinities and NaNs are written here and not in the rules, because a program that mentions one gets
slower, guarded products throughout.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def nan_unless(is_valid: Any, x: Any) -> Any:
    return np.where(is_valid, x, np.nan)[()]


def impossible_where(is_outside: Any, log_p: Any) -> Any:
    return np.where(is_outside, -np.inf, log_p)[()]


def inner_point(low: Any, high: Any) -> Any:
    """A finite number between two bounds."""
    start = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2.0, -1.0))
    return (start + np.minimum(0.5 * (high - start), 1.0))[()]


def with_ends(z: Any, q: Any, first: Any, last: Any) -> Any:
    """The quantiles `z`, with the exact ends of the support where `q` is 0 or 1."""
    return np.where(q == 0, first, np.where(q == 1, last, z))[()]


def standard_draws(dist: Any, shapes: Any, batch: Any, size: Any, random_state: Any) -> Any:
    return dist.rvs(*shapes, loc=np.zeros(batch), size=size, random_state=random_state)


def invert_covariance(cov: Any, allow_singular: bool = False) -> tuple[Any, Any, Any]:
    """The pseudo-inverse, log pseudo-determinant and rank, from the lower triangle.

    The cutoff and the errors are those of `scipy.stats.multivariate_normal`.
    """
    values, vectors = np.linalg.eigh(np.asarray_chkfinite(cov))
    cutoff = 1e6 * np.finfo(float).eps * np.max(np.abs(values))
    if values[0] < -cutoff:
        raise ValueError("The input matrix must be symmetric positive semidefinite.")
    if values[0] <= cutoff:
        if not allow_singular:
            raise np.linalg.LinAlgError("The input matrix must be symmetric positive definite.")
        values, vectors = values[values > cutoff], vectors[:, values > cutoff]
    return (vectors / values) @ vectors.T, np.sum(np.log(values)), len(values)


def is_off_support(deviation: Any, cov: Any) -> Any:
    """Which deviations from the mean leave the range of a singular covariance."""
    values, vectors = np.linalg.eigh(cov)
    cutoff = 1e6 * np.finfo(float).eps * np.max(np.abs(values))
    return np.linalg.norm(deviation @ vectors[:, values <= cutoff], axis=-1) >= 1e3 * cutoff


def method_of_distribution(name: str, method: str, *args: Any) -> Any:
    from scipy import stats  # slow to import, and loaded already by a program that gets here

    return getattr(getattr(stats, name), method)(*args)
