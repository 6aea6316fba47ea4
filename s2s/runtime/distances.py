"""Plain Python behind the rules of `scipy.spatial.distance`."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.spatial import distance


def squared_distances(a: Any, b: Any) -> Any:
    return distance.cdist(a, b, "sqeuclidean")


def unsquared(square: Any) -> Any:
    """The square root. Its slope counts as 0 at 0, as that of a norm does."""
    return np.sqrt(square)


def bounded_cosine(cosine: Any) -> Any:
    return np.clip(cosine, -1.0, 1.0)


def centre_of(points: Any) -> Any:
    """An origin among the points. Distances do not depend on it, but their rounding does."""
    return np.sum(points, axis=0, where=np.isfinite(points)) / max(len(points), 1)


def close_pairs(squares: Any) -> tuple[Any, Any]:
    """The rows and columns of the distances that are tiny beside the largest."""
    largest = np.fmax.reduce(squares, axis=None, initial=0.0)
    rows, columns = np.divmod(np.flatnonzero(squares < 1e-8 * largest), max(squares.shape[1], 1))
    return rows, columns


def to_square(condensed: Any) -> Any:
    return distance.squareform(condensed, "tomatrix")


def to_condensed(square: Any) -> Any:
    """The entries above the diagonal."""
    return distance.squareform(square, "tovector", checks=False)
