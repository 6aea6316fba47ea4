"""What the derivatives of splines on a grid need."""

from __future__ import annotations

from typing import Any

from scipy import interpolate


def grid_spline_coefficients(exact: Any, grid: Any, values: Any, method: str) -> Any:
    """SciPy's coefficients, from an iteration that stops about five digits short of `exact`."""
    spline = interpolate.RegularGridInterpolator(grid, values, method)._spline
    return spline.c.astype(exact.dtype)
