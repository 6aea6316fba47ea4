"""`scipy.linalg`: banded systems, at a cost in proportion to the band."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np
from scipy import linalg

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number, Symbol, broadcast
from s2s.libraries.scipy.linalg.systems import checked
from s2s.rules.confirming import (
    rejects,
    turn_down,
)
from s2s.rules.numpy.matrices import floating, matrix_axes
from s2s.rules.queries import conj, literal
from s2s.rules.registry import Array, Pair, composite, general, linear
from s2s.rules.shapes import rearranged, same_shape, typed
from s2s.runtime.lapack import band_outer, band_product, band_solve, band_transpose


def _columns(band: Value, x: Value, *_: Tree) -> Number:
    stack, n, count = matrix_axes(x)
    return typed(floating(band, x), (*(broadcast([matrix_axes(band)[0], stack]) or ()), n, count))


def _band(left: Value, right: Value, *_: Tree) -> Number:
    whole = _columns(left, right)
    assert whole.shape
    return typed(whole.dtype, (*whole.shape[:-2], Symbol(), whole.shape[-2]))


@linear(band_transpose, infer=rearranged(same_shape), selects=True)
def transposed(g: Array, band: Array, below: int, above: int) -> Array:
    return band_transpose(g, above, below)


@linear(band_product, operands=2, infer=_columns, mixes=True, core_axes=2)
def product(g: Array, band: Array, x: Array, below: int, above: int) -> Pair:
    d_x = band_product(band_transpose(conj(band), below, above), g, above, below)
    return band_outer(g, conj(x), below, above), d_x


@linear(band_outer, operands=2, infer=_band, mixes=True, core_axes=2)
def outer(g: Array, left: Array, right: Array, below: int, above: int) -> Pair:
    d_right = band_product(band_transpose(g, below, above), conj(left), above, below)
    return band_product(g, conj(right), below, above), d_right


def _solve_adjoint(
    g: Array, out: Array, band: Array, b: Array, below: int, above: int, definite: bool = False
) -> Pair:
    d_b = band_solve(band_transpose(conj(band), below, above), g, above, below, definite)
    return band_outer(-d_b, conj(out), below, above), d_b


@general(band_solve, operands=2, infer=_columns, mixes=True, core_axes=2, adjoint=_solve_adjoint)
def solve_tangent(
    d_band: Array,
    d_b: Array,
    out: Array,
    band: Array,
    b: Array,
    below: int,
    above: int,
    definite: bool = False,
) -> Pair:
    moved = -band_product(d_band, out, below, above)
    return (
        band_solve(band, moved, below, above, definite),
        band_solve(band, d_b, below, above, definite),
    )


def _solved(band: Array, b: Array, below: int, above: int, definite: bool = False) -> Array:
    if b.ndim == 1:
        return band_solve(band, b[:, None], below, above, definite)[..., 0]
    return band_solve(band, b, below, above, definite)


@composite(linalg.solve_banded)
def solve_banded(
    l_and_u: Any,
    ab: Array,
    b: Array,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    below, above = l_and_u
    return _solved(checked(ab, check_finite), checked(b, check_finite), below, above)


def _other_half(half: Array, lower: bool) -> Array:
    """The conjugate transpose of a triangular band."""
    width = half.shape[-2] - 1
    return band_transpose(conj(half), width if lower else 0, 0 if lower else width)


def whole_band(half: Array, lower: bool) -> Array:
    """The band of the Hermitian matrix of which one half is given."""
    up, low = (_other_half(half, True), half) if lower else (half, _other_half(half, False))
    return np.concatenate([up[..., :-1, :], low[..., :1, :].real, low[..., 1:, :]], -2)


@composite(linalg.solveh_banded)
def solveh_banded(
    ab: Array,
    b: Array,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    lower: bool = False,
    check_finite: bool = True,
) -> Array:
    band, width = whole_band(checked(ab, check_finite), literal(lower)), ab.shape[-2] - 1
    return _solved(band, checked(b, check_finite), width, width, True)


if rejects(linalg.solveh_banded, ab=np.ones((1, 1)), b=np.ones(1)):  # SciPy's loop misnames it
    _ab, *_rest = inspect.signature(solveh_banded).parameters.values()
    _by_position = inspect.Signature([_ab.replace(kind=_ab.POSITIONAL_ONLY), *_rest])
    solveh_banded.__signature__ = _by_position  # type: ignore[attr-defined]


@composite(linalg.cho_solve_banded)
def cho_solve_banded(
    cb_and_lower: Any, b: Array, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    half, lower = checked(np.asarray(cb_and_lower[0]), check_finite), literal(cb_and_lower[1])
    low, up = (half, _other_half(half, True)) if lower else (_other_half(half, False), half)
    b, width = checked(b, check_finite), half.shape[-2] - 1
    if not np.all(low[..., 0, :]):
        turn_down("the factor is singular", linalg.cho_solve_banded, (half, lower), b)
    x = band_solve(up, band_solve(low, b[:, None] if b.ndim == 1 else b, width, 0), 0, width)
    return x[..., 0] if b.ndim == 1 else x


@composite(linalg.cholesky_banded)
def cholesky_banded(
    ab: Array, overwrite_ab: bool = False, lower: bool = False, check_finite: bool = True
) -> Array:
    ab, lower = checked(ab, check_finite), literal(lower)
    low = ab.copy() if lower else _other_half(ab, False)
    rows, n = low.shape[-2], low.shape[-1]
    for j in range(n):
        count = min(rows, n - j)
        if not np.all(low[..., 0, j].real > 0):
            raise np.linalg.LinAlgError("a leading minor is not positive definite")
        pivot = np.sqrt(low[..., :1, j].real)
        column = low[..., 1:count, j] / pivot
        low[..., :1, j] = pivot
        low[..., 1:count, j] = column
        for k in range(1, count):
            low[..., : count - k, j + k] -= column[..., k - 1 :] * conj(column[..., k - 1 : k])
    if lower:
        return low
    is_unused = np.arange(rows)[:, None] + np.arange(n) < rows - 1  # LAPACK leaves these alone
    return np.where(is_unused, ab, _other_half(low, True))
