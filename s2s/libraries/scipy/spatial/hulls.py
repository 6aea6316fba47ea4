"""`scipy.spatial.ConvexHull`. Qhull picks the facets, and their geometry is found again."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import spatial

from s2s.extend.tracking import Level, as_array, replaces
from s2s.ir.primitive import Function
from s2s.libraries.scipy import private
from s2s.rules.registry import Array


def _geometry(points: Array, simplices: Array, outward: Array) -> tuple[Array, float, float]:
    """The planes of the facets, the area and the volume. `outward` has the normals' values."""
    corners, dimension = points[simplices], points.shape[1]
    frames = np.concatenate([corners[:, 1:] - corners[:, :1], outward[:, None]], axis=1)
    across = np.linalg.inv(frames)[..., -1]
    lengths = np.linalg.norm(across, axis=1)
    normals = across / lengths[:, None]
    areas = np.abs(np.linalg.det(frames)) * lengths / math.factorial(dimension - 1)
    heights = np.sum(normals * (corners[:, 0] - corners[0, 0]), axis=1)
    planes = np.column_stack([normals, -np.sum(normals * corners[:, 0], axis=1)])
    return planes, float(np.sum(areas)), float(areas @ heights / dimension)


@replaces(spatial.ConvexHull)
def convex_hull(
    level: Level, fn: Function, points: Any, incremental: bool = False, qhull_options: Any = None
) -> Any:
    if incremental or qhull_options is not None:
        raise NotImplementedError("it is differentiated without `incremental` and `qhull_options`")
    hull = fn(points)
    points = level.call(np.ascontiguousarray, as_array(level, points, np.float64))
    corners = points[hull.simplices]
    if np.any(np.linalg.matrix_rank(corners[:, 1:] - corners[:, :1]) < hull.ndim - 1):
        raise NotImplementedError("one of its facets has no area")
    outward = hull.equations[:, :-1].copy()
    hull.equations, hull.area, hull.volume = level.call(_geometry, points, hull.simplices, outward)
    private.set_hull_points(hull, points)
    hull.min_bound, hull.max_bound = (level.call(end, points, 0) for end in (np.min, np.max))
    return hull
