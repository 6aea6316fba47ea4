"""Perturbation theory for the spectral decompositions, valid at repeated eigenvalues.

Derivatives are written in a frame (see `s2s.runtime.spectral`), in which the eigenvalues form a
matrix. A change may fill that matrix's diagonal blocks, so derivatives of every order exist for
whatever does not depend on the basis within a cluster. The rest is undetermined.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number
from s2s.rules.numpy.matrices import (
    dagger,
    diagonal_of,
    hermitian_from,
    identity_like,
    like_first,
    matrix_axes,
)
from s2s.rules.registry import Array, Pair, constant, elementwise, general
from s2s.rules.shapes import same_shape, typed
from s2s.runtime import spectral
from s2s.runtime.linalg import inverse_or_nan
from s2s.runtime.refusals import check_determined, undetermined
from s2s.runtime.spectral import nan_if_split, nan_slope, over_gaps, over_sums, within_clusters

Triple = tuple[Array, Array, Array]


def _like(value: Value) -> Number:
    stack, rows, columns = matrix_axes(value)
    return typed(value.number.dtype, (*stack, rows, columns))


def _square_frame(a: Value, w: Value, v: Value, *_: Tree) -> tuple[Number, Number]:
    return _like(v), _like(v)


def _singular_frame(a: Value, u: Value, s: Value, vh: Value) -> tuple[Number, Number, Number]:
    (stack, k, n), dtype = matrix_axes(vh), u.number.dtype
    return _like(u), typed(dtype, (*stack, k, k)), typed(dtype, (*stack, n, k))


def _per_eigenvalue(m: Value, spectrum: Value) -> Number:
    stack, n, _ = matrix_axes(spectrum)
    return typed(np.result_type(m.number.dtype, spectrum.number.dtype), (*stack, n))


def _one_for_each(g: Value, basis: Value) -> Number:
    return typed(g.number.dtype, (*matrix_axes(g)[0], 1, 1))


constant(undetermined, doubts=True, shape=same_shape)
constant(check_determined, effect=True, infer=lambda *_: None)
constant(nan_if_split, doubts=True, infer=lambda m, spectrum, weights: _like(spectrum))
constant(spectral.nan_if_hidden, doubts=True, infer=lambda turn, spectrum, *_: _like(spectrum))
constant(spectral.suspect_if_close, doubts=True, infer=_like)
constant(spectral.nan_if_turned, doubts=True, infer=_one_for_each)


@elementwise(nan_slope, absorbs=True)
def without_slope(out: Array, x: Array, where: Array) -> Pair:
    return 1.0 + undetermined(where, np.real(out).dtype), None


@elementwise(spectral.with_value)
def with_value(out: Array, x: Array, value: Array) -> Pair:
    return 1.0, None


# Sylvester equations in the frame


def _gaps_adjoint(g: Array, out: Array, m: Array, spectrum: Array) -> Pair:
    d_m = over_gaps(g, dagger(spectrum))
    return d_m, d_m @ dagger(out) - dagger(out) @ d_m + spectral.suspect_if_close(spectrum)


@general(over_gaps, operands=2, infer=like_first(2), mixes=True, adjoint=_gaps_adjoint)
def gaps(d_m: Array, d_spectrum: Array, out: Array, m: Array, spectrum: Array) -> Pair:
    change = d_spectrum @ out - out @ d_spectrum + spectral.suspect_if_close(spectrum)
    return over_gaps(d_m, spectrum), over_gaps(change, spectrum)


def _sums_adjoint(g: Array, out: Array, m: Array, spectrum: Array) -> Pair:
    d_m = over_sums(g, dagger(spectrum))
    return d_m, -(d_m @ dagger(out) + dagger(out) @ d_m)


@general(over_sums, operands=2, infer=like_first(2), mixes=True, adjoint=_sums_adjoint)
def sums(d_m: Array, d_spectrum: Array, out: Array, m: Array, spectrum: Array) -> Pair:
    return over_sums(d_m, spectrum), -over_sums(d_spectrum @ out + out @ d_spectrum, spectrum)


# Eigenvalues. Their second derivatives see how a cluster splits, which a frame does not follow.


def _moved_adjoint(g: Array, out: Array, m: Array, spectrum: Array) -> Pair:
    d_m = within_clusters(g, spectrum, spectrum, "values")
    return d_m, nan_if_split(m, spectrum, g[..., None])


@general(
    spectral.moved_eigenvalues,
    operands=2,
    infer=_per_eigenvalue,
    doubts=True,
    adjoint=_moved_adjoint,
)
def moved(d_m: Array, d_spectrum: Array, out: Array, m: Array, spectrum: Array) -> Pair:
    unknown = nan_if_split(d_spectrum, spectrum, nan_if_split(m, spectrum, 1.0))
    return spectral.moved_eigenvalues(d_m, spectrum), np.sum(unknown, axis=-1)


def _unknown_in_blocks(change: Array, weights: Array, out: Array, spectrum: Array) -> Array:
    inferred = nan_if_split(out, spectrum, 1.0)
    return nan_if_split(change, spectrum, weights[..., None]) + inferred


def _blocks_adjoint(
    g: Array, out: Array, g_w: Array, turn: Array, spectrum: Array, kind: str
) -> Triple:
    return diagonal_of(g), None, _unknown_in_blocks(g, g_w, out, spectrum)


@general(
    within_clusters,
    operands=3,
    infer=lambda g_w, turn, spectrum, kind: _like(spectrum),
    doubts=True,
    adjoint=_blocks_adjoint,
)
def blocks(
    d_g: Array,
    d_turn: Array,
    d_spectrum: Array,
    out: Array,
    g_w: Array,
    turn: Array,
    spectrum: Array,
    kind: str,
) -> Triple:
    unknown = _unknown_in_blocks(d_spectrum, np.abs(g_w) + np.abs(d_g), out, spectrum)
    return within_clusters(d_g, spectrum, spectrum, "values"), None, unknown


def eigenvector_turn(m: Array, spectrum: Array, with_values: bool) -> Array:
    """How eigenvectors turn. Within a cluster that matters only together with the eigenvalues."""
    turn = over_gaps(m, spectrum)
    return turn + nan_if_split(m, spectrum, 1.0) if with_values else turn


def adjoint_in_frame(
    g_w: Array,
    turn: Array,
    frame: Pair,
    used: tuple[bool, bool],
    picks: Any = None,
) -> Array:
    """The adjoint of a matrix in its frame, from those of its eigenvalues and eigenvectors."""
    spectrum, basis = frame
    if not used[1]:
        return within_clusters(g_w, spectrum, spectrum, "values")
    kind = "both" if used[0] else "vectors"
    inner = within_clusters(g_w, turn, spectrum, kind) + over_gaps(turn, dagger(spectrum))
    return inner + spectral.nan_if_hidden(turn, spectrum, basis, picks) if used[0] else inner


# Frames


def _frame_change(m: Array, spectrum: Array, basis: Array) -> Pair:
    turn = over_gaps(m, spectrum)
    return m - (turn @ spectrum - spectrum @ turn), basis @ turn


@general(spectral.eigh_frame, infer=_square_frame, mixes=True)
def hermitian_frame(d_a: Array, out: Pair, a: Array, w: Array, v: Array, lower: bool) -> Pair:
    spectrum, basis = out
    return _frame_change(dagger(basis) @ hermitian_from(d_a, lower) @ basis, spectrum, basis)


@general(spectral.eig_frame, infer=_square_frame, mixes=True)
def general_frame(d_a: Array, out: Pair, a: Array, w: Array, v: Array) -> Pair:
    spectrum, basis = out
    return _frame_change(inverse_or_nan(basis) @ d_a @ basis, spectrum, basis)


def unpaired(small: Array, u: Array, v: Array) -> Array:
    """Which of the `small` singular values leave their vectors open, beyond a common sign."""
    if np.iscomplexobj(u):
        return small
    return small & ((np.sum(small, axis=-1, keepdims=True) > 1) | (u.shape[-2] != v.shape[-2]))


def divisors(u: Array, spectrum: Array, v: Array) -> Pair:
    """The spectrum to divide by, and its inverse. Near rank deficiency they have no derivative."""
    s = np.real(diagonal_of(spectrum))
    small = unpaired(s <= np.finfo(s.dtype).eps ** 0.7 * s[..., :1], u, v)
    spectrum = nan_slope(spectrum, np.any(small, axis=-1)[..., None, None])
    return spectrum, over_sums(np.zeros_like(spectrum) + 2.0 * identity_like(spectrum), spectrum)


def outside(basis: Array, columns: Array) -> Array:
    """The part of `columns` that `basis` does not span: exactly zero if it is square."""
    return (columns - basis @ (dagger(basis) @ columns)) * (basis.shape[-2] > basis.shape[-1])


def singular_vector_changes(d_a: Array, inner: Array, turn: Array, frame: Triple) -> Pair:
    """The tangents of `u` and `v`, which both make the `turn`. `inner` is `d_a` in the frame."""
    u, spectrum, v = frame
    spectrum, inverse = divisors(u, spectrum, v)
    apart = over_sums(0.5 * (inner - dagger(inner)), spectrum)
    return (
        u @ (turn + apart) + outside(u, d_a @ v) @ inverse,
        v @ (turn - apart) + outside(v, dagger(d_a) @ u) @ inverse,
    )


@general(spectral.svd_frame, infer=_singular_frame, mixes=True)
def singular_frame(d_a: Array, out: Triple, a: Array, u: Array, s: Array, vh: Array) -> Triple:
    left, spectrum, right = out
    inner = dagger(left) @ d_a @ right
    m = 0.5 * (inner + dagger(inner))
    turn = over_gaps(m, spectrum)
    d_left, d_right = singular_vector_changes(d_a, inner, turn, out)
    return d_left, m - (turn @ spectrum - spectrum @ turn), d_right


# Bases that complete others


@general(spectral.complement, infer=lambda basis, rest: _like(rest), mixes=True)
def complement(d_basis: Array, out: Array, basis: Array, rest: Array) -> Array:
    return -basis @ (dagger(d_basis) @ out)


def _arbitrary_adjoint(g: Array, out: Array, basis: Array) -> Array:
    return g + spectral.nan_if_turned(g, basis)


@general(spectral.arbitrary_basis, shape=same_shape, adjoint=_arbitrary_adjoint)
def arbitrary_basis(d_basis: Array, out: Array, basis: Array) -> Any:
    is_open = basis.shape[-1] > (0 if np.iscomplexobj(basis) else 1)
    return d_basis + undetermined(is_open and np.any(d_basis != 0), d_basis.dtype)
