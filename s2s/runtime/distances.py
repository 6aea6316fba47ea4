"""Plain Python behind the rules of `scipy.spatial.distance`."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.spatial import distance


def squared_distances(a: Any, b: Any) -> Any:
    return distance.cdist(a, b, "sqeuclidean")


def squares_within(points: Any) -> Any:
    return distance.pdist(points, "sqeuclidean")


def unsquared(square: Any) -> Any:
    """The square root. Its slope counts as 0 at 0, as that of a norm does."""
    return np.sqrt(square)


def slope_of_root(root: Any) -> Any:
    return np.divide(0.5, root, out=np.zeros_like(root), where=root != 0)[()]


def bounded_cosine(cosine: Any) -> Any:
    return np.clip(cosine, -1.0, 1.0)


def centre_of(points: Any) -> Any:
    """An origin among the points. Distances do not depend on it, but their rounding does."""
    return np.sum(points, axis=0, where=np.isfinite(points)) / max(len(points), 1)


def _tiny(squares: Any) -> Any:
    """The flat positions of the distances that are tiny beside the largest."""
    return np.flatnonzero(squares < 1e-8 * np.fmax.reduce(squares, axis=None, initial=0.0))


def close_pairs(squares: Any) -> tuple[Any, Any]:
    rows, columns = np.divmod(_tiny(squares), max(squares.shape[1], 1))
    return rows, columns


def close_pairs_within(condensed: Any, count: int) -> tuple[Any, Any, Any]:
    """Their positions in a condensed vector, and their rows and columns in its square form."""
    close, every = _tiny(condensed), np.arange(count)
    row_starts = every * (2 * count - every - 1) // 2
    rows = np.searchsorted(row_starts, close, side="right") - 1
    return close, rows, close - row_starts[rows] + rows + 1


def to_square(condensed: Any) -> Any:
    return distance.squareform(condensed, "tomatrix")


def to_condensed(square: Any) -> Any:
    """The entries above the diagonal."""
    return distance.squareform(square, "tovector", checks=False)
