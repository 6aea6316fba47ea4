"""`scipy.spatial`: searches. Compiled code picks the points, and their distance is found again."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import spatial
from scipy.spatial import distance

from s2s.extend.implicit import constant_call, without_derivative
from s2s.extend.tracking import run_time_composite
from s2s.rules.registry import Array


@run_time_composite(spatial.KDTree.__init__)
def build_tree(
    self: Any,
    data: Any,
    leafsize: int = 10,
    compact_nodes: bool = True,
    copy_data: bool = False,
    *args: Any,
    **kwargs: Any,
) -> None:
    """The tree must keep the very array that has a derivative, so any copy is made here."""
    points = (np.array if copy_data else np.asarray)(data, np.float64, order="C")
    options = leafsize, compact_nodes, False, *args
    constant_call(spatial.KDTree.__init__, self, points, *options, **kwargs)


@run_time_composite(spatial.cKDTree)
def compiled_tree(data: Any, leafsize: int = 16, *args: Any, **kwargs: Any) -> Any:
    return spatial.KDTree(data, leafsize, *args, **kwargs)  # a subclass, with Python methods


@run_time_composite(spatial.KDTree.query, spatial.cKDTree.query)
def query(
    self: Any, x: Any, k: Any = 1, eps: float = 0.0, p: float = 2.0, *args: Any, **kwargs: Any
) -> Any:
    found, indices = constant_call(self.query, x, k, eps, p, *args, **kwargs)
    points, data = np.asarray(x, np.float64), self.data
    is_found = np.asarray(indices) < self.n
    origins = points if np.ndim(indices) < np.ndim(points) else points[..., None, :]
    gaps = origins - data[np.where(is_found, indices, 0)]
    if self.boxsize is not None:
        box = constant_call(np.copy, self.boxsize)
        gaps = gaps - box * np.round(gaps / np.where(box > 0, box, 1.0))
    lengths: Array = np.where(is_found, np.linalg.norm(gaps, p, axis=-1), found)
    return lengths[()], indices


@run_time_composite(distance.directed_hausdorff)
def directed_hausdorff(u: Any, v: Any, *args: Any, **kwargs: Any) -> tuple[Array, int, int]:
    found, i, j = constant_call(distance.directed_hausdorff, u, v, *args, **kwargs)
    if np.any(np.isnan(u)) or np.any(np.isnan(v)):
        return without_derivative(found, "`directed_hausdorff`", "a point has a NaN."), i, j
    return np.linalg.norm(np.asarray(u, np.float64)[i] - np.asarray(v, np.float64)[j]), i, j
