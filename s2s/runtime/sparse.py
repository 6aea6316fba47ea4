"""Products and solves with a sparse matrix that is given as its stored entries and a layout.

A layout is `(format, shape, *index arrays)`: `indices, indptr` for CSR, CSC and BSR, `row, col` for
COO and `offsets` for DIA.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from scipy import sparse

_sparsetools: Any = getattr(sparse, "_sparsetools", None)
"""It is private. Without it, products go through a matrix."""


def sparse_matrix(data: Any, layout: Any) -> Any:
    form, shape, *index = layout
    parts = (data, tuple(index)) if form == "coo" else (data, *index)
    return getattr(sparse, f"{form}_array")(parts, shape=shape)


def sparse_coordinates(layout: Any, stored: tuple[int, ...]) -> tuple[Any, Any]:
    """The row and column of each stored entry. Those of DIA may lie outside the matrix."""
    form, _, *index = layout
    if form == "coo":
        return index[0], index[1]
    if form == "dia":
        cols = np.broadcast_to(np.arange(stored[1]), stored)
        return cols - index[0][:, None], cols
    minor, major = index[0], np.repeat(np.arange(len(index[1]) - 1), np.diff(index[1]))
    if form == "bsr":
        rows = major[:, None, None] * stored[1] + np.arange(stored[1])[:, None]
        cols = minor[:, None, None].astype(np.intp) * stored[2] + np.arange(stored[2])
        return np.broadcast_to(rows, stored), np.broadcast_to(cols, stored)
    return (major, minor) if form == "csr" else (minor, major)


def sparse_dot(data: Any, x: Any, layout: Any, transposed: bool = False) -> Any:
    """`A @ x`, or `A.T @ x`. SciPy's kernels are called directly: making `A` would cost more."""
    form, shape, *index = layout
    m, n = shape[::-1] if transposed else shape
    if x.ndim not in (1, 2) or len(x) != n:
        raise ValueError(f"matmul: dimension mismatch between {(m, n)} and {x.shape}")
    y = np.zeros((m, *x.shape[1:]), np.promote_types(data.dtype, x.dtype))
    form = form if _sparsetools else None
    if form in ("csr", "csc") and len(data) >= index[1][-1]:
        by_rows = (form == "csr") != transposed
        if x.ndim == 1:
            kernel = _sparsetools.csr_matvec if by_rows else _sparsetools.csc_matvec
            kernel(m, n, index[1], index[0], data, x, y)
        else:
            kernel = _sparsetools.csr_matvecs if by_rows else _sparsetools.csc_matvecs
            kernel(m, n, x.shape[1], index[1], index[0], data, x.ravel(), y.ravel())
    elif form == "coo" and x.ndim == 1 and len(data) == len(index[0]) == len(index[1]):
        _sparsetools.coo_matvec(len(data), index[transposed], index[not transposed], data, x, y)
    elif form == "dia" and transposed:
        for diagonal, k in zip(data, index[0].tolist(), strict=True):
            start, stop = max(k, 0), min(n + k, m, len(diagonal))
            if start < stop:
                y[start:stop] += (diagonal[start:stop] * x[start - k : stop - k].T).T
    elif form == "dia" and x.ndim == 1 and len(data) == len(index[0]):
        _sparsetools.dia_matvec(m, n, *data.shape, index[0], data, x, y)
    else:
        matrix = sparse_matrix(data, layout)
        return np.reshape((matrix.T if transposed else matrix) @ x, y.shape)
    return y


def sparse_outer(u: Any, v: Any, layout: Any, stored: tuple[int, ...]) -> Any:
    """The entries of `u @ v.T`, or of the outer product, at the places that are stored."""
    if u.ndim == 2:  # column by column, so that memory does not grow with their number
        total = np.zeros(stored, np.promote_types(u.dtype, v.dtype))
        for left, right in zip(u.T, v.T, strict=True):
            total += sparse_outer(left, right, layout, stored)
        return total
    form, (m, n), *index = layout
    if form == "csr":
        return np.repeat(u, np.diff(index[1])) * v.take(index[0])
    if form == "csc":
        return u.take(index[0]) * np.repeat(v, np.diff(index[1]))
    if form == "dia":
        entries = np.zeros(stored, np.promote_types(u.dtype, v.dtype))
        for diagonal, k in zip(entries, index[0].tolist(), strict=True):
            start, stop = max(k, 0), min(m + k, n, stored[1])
            if start < stop:
                diagonal[start:stop] = u[start - k : stop - k] * v[start:stop]
        return entries
    rows, cols = sparse_coordinates(layout, stored)
    return u[rows] * v[cols]


def sparse_places(layout: Any, stored: tuple[int, ...], k: int | None = None) -> tuple[Any, ...]:
    """The flat positions, rows and columns of the entries, or of those on diagonal `k`."""
    rows, cols = map(np.ravel, sparse_coordinates(layout, stored))
    m, n = layout[1]
    is_wanted = (rows >= 0) & (rows < m) & (cols < n)
    places = np.flatnonzero(is_wanted if k is None else is_wanted & (cols - rows == k))
    return places, rows[places].astype(np.intp), cols[places].astype(np.intp)


def transposed_diagonals(layout: Any, stored: tuple[int, ...]) -> tuple[Any, Any]:
    """For each stored entry of the transpose of a DIA matrix, its column in the original's data.

    The second array says whether there is one.
    """
    _, (m, n), offsets = layout
    cols = np.arange(max(m, n)) + offsets[:, None].astype(np.intp)
    is_inside = (cols >= 0) & (cols < min(n, stored[1]))
    return np.where(is_inside, cols, 0), is_inside


def sparse_factors(data: Any, layout: Any, permc_spec: Any = None) -> Any:
    """The LU factors of the matrix, or None if it is singular."""
    from scipy.sparse import linalg  # slow to import, and needed only by programs that solve

    if layout[1][0] != layout[1][1]:
        raise ValueError(f"matrix must be square (has shape {layout[1]})")
    matrix = sparse_matrix(data, layout).tocsc(copy=True)
    matrix.eliminate_zeros()  # they are stored for their derivatives, and would only cause fill-in
    try:
        return linalg.splu(matrix, permc_spec)
    except RuntimeError:
        warnings.warn("Matrix is exactly singular", linalg.MatrixRankWarning, stacklevel=2)
        return None


def sparse_solve(data: Any, b: Any, layout: Any, solver: Any, transposed: bool = False) -> Any:
    """The solution of `A @ x = b`, or of `A.T @ x = b`, by a solver that was made from `data`."""
    if len(b) != layout[1][0]:
        raise ValueError(f"matrix - rhs dimension mismatch ({layout[1]} - {len(b)})")
    if solver is None:
        return np.full(np.shape(b), np.nan, data.dtype)
    return solve_with(np.asarray(b, data.dtype), solver, transposed)


def solve_with(b: Any, solver: Any, transposed: bool = False) -> Any:
    """The same for a constant matrix, of the dtype of `b`, from an object such as `splu` makes."""
    return solver.solve(b, "T" if transposed else "N")
