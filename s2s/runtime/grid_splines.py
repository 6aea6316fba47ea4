"""What the derivatives of splines need."""

from __future__ import annotations

from typing import Any

from scipy import interpolate


def grid_spline_coefficients(exact: Any, grid: Any, values: Any, method: str) -> Any:
    """SciPy's coefficients, from an iteration that stops about five digits short of `exact`."""
    spline = interpolate.RegularGridInterpolator(grid, values, method)._spline
    return spline.c.astype(exact.dtype)


def plain_pieces(c: Any, breaks: Any, x: Any, nu: int, extrapolate: Any) -> Any:
    return interpolate.PPoly(c, breaks)(x, nu, extrapolate)
