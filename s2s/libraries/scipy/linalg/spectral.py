"""`scipy.linalg`: eigenvalues and eigenvectors."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number, Symbol, can_vary
from s2s.libraries.scipy.linalg.banded import whole_band
from s2s.libraries.scipy.linalg.stacks import and_in_loop, as_from_loop, require_single
from s2s.libraries.scipy.linalg.systems import checked
from s2s.rules.confirming import (
    is_extreme,
    is_unsigned,
    turn_down,
    vet,
)
from s2s.rules.numpy import linalg_spectral as rules
from s2s.rules.numpy.along import positions
from s2s.rules.numpy.matrices import dagger, floating, hermitian_from, identity_like, matrix_axes
from s2s.rules.queries import conj, literal
from s2s.rules.registry import Array, Pair, composite, constant, general, observed
from s2s.rules.shapes import typed
from s2s.runtime import lapack, spectral
from s2s.runtime.helpers import detach

general(lapack.driven_eigh, infer=rules.hermitian_types, mixes=True, adjoint=rules.eigh_adjoint)(
    rules.eigh_tangent
)
general(lapack.driven_eig, infer=rules.general_types, mixes=True, adjoint=rules.eig_adjoint)(
    rules.eig_tangent
)


def _some_vectors(a: Value, b: Value, *_: Tree) -> Number:
    stack, _rows, n = matrix_axes(a)
    return typed(floating(a, b) if can_vary(b.type) else floating(a), (*stack, n, Symbol()))


def _real_vectors(d: Value, e: Value, *_: Tree) -> Number:
    return typed(floating(d, e), (Symbol(), Symbol()))


def _pencil_values(a: Value, b: Value, *_: Tree) -> Number:
    return typed(np.result_type(floating(a, b), np.complex64), (matrix_axes(a)[1],))


constant(lapack.hermitian_vectors, lapack.band_vectors, infer=_some_vectors)
constant(lapack.tridiagonal_vectors, infer=_real_vectors)
constant(lapack.pencil_vectors, lapack.left_vectors, infer=lambda a, *_: rules.general_types(a)[1])
constant(lapack.pencil_values, infer=_pencil_values)
constant(lapack.pencil_order, infer=lambda w, *_: positions(w.number.shape))


def _aligned(v: Array, wanted: Array) -> Array:
    """Eigenvectors, with the signs or phases that SciPy's route to them gives."""
    overlap = np.sum(conj(detach(v)) * wanted, axis=-2, keepdims=True)
    return v * (np.sign(overlap) + (overlap == 0)).astype(v.dtype)


# Hermitian matrices


def _reduced(a: Array, b: Array, lower: bool, type: int) -> Pair:
    """The ordinary problem behind a generalised one, and the Cholesky factor that links them."""
    low = linalg.cholesky(hermitian_from(b, lower), True, check_finite=False)
    a = hermitian_from(a, lower)
    if type != 1:
        return dagger(low) @ a @ low, low
    half = linalg.solve_triangular(low, a, lower=True, check_finite=False)
    return linalg.solve_triangular(low, dagger(half), lower=True, check_finite=False), low


def _chosen(w: Array, by_index: Any, by_value: Any) -> Any:
    """The eigenvalues that are asked for, as an index."""
    if by_index is not None and by_value is not None:
        raise ValueError("Either index or value subset can be requested.")
    if by_value is not None:
        if w.ndim > 1:
            raise NotImplementedError("a subset by value of a stack of matrices")
        return (w > by_value[0]) & (w <= by_value[1])
    if not 0 <= by_index[0] <= by_index[1] < w.shape[-1]:
        raise ValueError("Requested eigenvalue indices are not valid.")
    return slice(int(by_index[0]), int(by_index[1]) + 1)


@composite(*and_in_loop(linalg.eigh))
def eigh(
    a: Array,
    b: Array = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: Any = None,
) -> Any:
    a, lower, type = checked(a, check_finite), literal(lower), literal(type)
    if type not in (1, 2, 3):
        raise ValueError('"type" keyword only accepts 1, 2, and 3.')
    if b is not None and driver not in (None, "gv", "gvd", "gvx"):
        raise ValueError("this driver does not solve a generalised problem")
    if b is None:
        w, v = lapack.driven_eigh(a, lower, driver)
    else:
        b = checked(b, check_finite)
        ordinary, low = _reduced(a, b, lower, type)
        w, v = lapack.driven_eigh(ordinary, lower, "evd")
    is_whole = subset_by_index is None and subset_by_value is None
    if not is_whole:
        chosen = _chosen(w, subset_by_index, subset_by_value)
        w, v = w[..., chosen], v[..., chosen]
    if literal(eigvals_only):
        return w
    v = rules.with_lapack_phases(v, lower)
    if b is not None:
        v = low @ v if type == 3 else linalg.solve_triangular(low, v, 2, True, check_finite=False)
    if b is not None or not is_whole:
        subset = (subset_by_index, subset_by_value)
        v = _aligned(v, lapack.hermitian_vectors(a, b, lower, type, *subset, driver))
    return as_from_loop(linalg.eigh, (w, v), v)


@composite(linalg.eigvalsh)
def eigvalsh(a: Array, b: Array = None, **options: Any) -> Array:
    if "turbo" in options or "eigvals" in options:
        raise NotImplementedError("SciPy has dropped `turbo` and `eigvals`")
    return eigh(a, b, eigvals_only=True, **options)


def _subset(select: Any, select_range: Any) -> dict[str, Any]:
    select = literal(select).lower() if isinstance(select, str) else literal(select)
    if select not in ("a", "all", 0) and select_range is None:
        raise ValueError("this select needs a select_range")
    if select in ("v", "value", 1):
        return {"subset_by_value": select_range}
    if select in ("i", "index", 2):
        return {"subset_by_index": select_range}
    if select not in ("a", "all", 0):
        raise ValueError("invalid argument for select")
    return {}


@composite(*and_in_loop(linalg.eigh_tridiagonal))
def eigh_tridiagonal(
    d: Array,
    e: Array,
    eigvals_only: bool = False,
    select: str = "a",
    select_range: Any = None,
    check_finite: bool = True,
    tol: Any = 0.0,
    lapack_driver: str = "auto",
) -> Any:
    require_single(1, d, e)
    if tol > 0:
        why = "`tol` lets it stop early"
        turn_down(why, linalg.eigh_tridiagonal, d, e, True, select, select_range, check_finite, tol)
    if isinstance(select_range, tuple | list) and is_unsigned(*select_range):
        vet(linalg.eigh_tridiagonal, d, e, True, select, select_range)
    if lapack_driver != "auto":  # not each of them can select, or give vectors
        vet(
            linalg.eigh_tridiagonal,
            d,
            e,
            eigvals_only,
            select,
            select_range,
            check_finite,
            tol,
            lapack_driver,
        )
    if len(d) != len(e) + 1:
        raise ValueError("d must have one more element than e")
    a = np.diag(d) + np.diag(e, -1)
    w, v = eigh(a, check_finite=check_finite, **_subset(select, select_range))
    if literal(eigvals_only):
        return w
    return w, _aligned(v, lapack.tridiagonal_vectors(d, e, select, select_range, lapack_driver))


@composite(*and_in_loop(linalg.eigvalsh_tridiagonal))
def eigvalsh_tridiagonal(d: Array, e: Array, *args: Any, **options: Any) -> Array:
    return eigh_tridiagonal(d, e, True, *args, **options)


@composite(linalg.eig_banded)
def eig_banded(
    a_band: Array,
    lower: bool = False,
    eigvals_only: bool = False,
    overwrite_a_band: bool = False,
    select: str = "a",
    select_range: Any = None,
    max_ev: int = 0,
    check_finite: bool = True,
) -> Any:
    band, width = whole_band(checked(a_band, check_finite), literal(lower)), a_band.shape[-2] - 1
    a = lapack.band_product(band, identity_like(band), width, width)
    w, v = eigh(a, **_subset(select, select_range))
    if literal(eigvals_only):
        return w
    v = _aligned(v, lapack.band_vectors(a_band, lower, select, select_range))
    return as_from_loop(linalg.eig_banded, (w, v), v)


@composite(linalg.eigvals_banded)
def eigvals_banded(
    a_band: Array,
    lower: bool = False,
    overwrite_a_band: bool = False,
    select: str = "a",
    select_range: Any = None,
    check_finite: bool = True,
) -> Array:
    return eig_banded(a_band, lower, True, overwrite_a_band, select, select_range, 0, check_finite)


# General matrices


def _real_if_possible(v: Array, w: Array, is_real: bool) -> Array:
    return v.real.copy() if is_real and np.all(w.imag == 0) else v


def _shifted_and_inverted(a: Array, b: Array, wanted: Array) -> Any:
    """The eigenvalues in order, the vectors, and their order, where `b` is singular."""
    is_finite = np.isfinite(wanted)
    finite = np.where(is_finite, wanted, 0.0)
    reach = np.max(np.abs(finite))
    shift = 2.0 * reach + (reach == 0)
    if np.linalg.slogdet(a - shift * b)[0] == 0:
        turn_down("every number is an eigenvalue of the pair", linalg.eigvals, a, b)
    inverses, v = lapack.driven_eig(np.linalg.solve(a - shift * b, b))
    order = lapack.pencil_order(inverses, is_finite / (finite - shift))
    w = shift + 1.0 / np.where(is_finite, inverses[order], 1.0)
    return np.where(is_finite, w, wanted), v, order


def _pencil(a: Array, b: Array, with_vectors: bool) -> Any:
    if a.ndim > 2 or b.ndim > 2:
        raise NotImplementedError("a stack of generalised eigenproblems")
    wanted = lapack.pencil_values(a, b, with_vectors)
    if np.all(np.isfinite(wanted)):
        w, v = lapack.driven_eig(np.linalg.solve(b, a))
        order = lapack.pencil_order(w, wanted)
        w = w[order]
    else:
        w, v, order = _shifted_and_inverted(a, b, wanted)
    if not with_vectors:
        return w
    v = _aligned(rules.normalized(v)[:, order], lapack.pencil_vectors(a, b))
    # The phase of a complex vector is whatever the iteration leaves, so it has no derivative.
    has_phase = np.any(v.imag != 0, axis=0)
    open_phases = spectral.arbitrary_basis((v * has_phase).T[..., None])[..., 0].T
    v = np.where(has_phase, open_phases, v)
    return w, _real_if_possible(v, w, not np.iscomplexobj(a) and not np.iscomplexobj(b))


# Some builds of LAPACK scale a huge matrix down, and do not scale its eigenvalues back.
_SCALES_WRONGLY = bool(abs(observed(linalg.eigvals, 1e150 * np.eye(2))[0]) < 1e149)


@composite(*and_in_loop(linalg.eig))
def eig(
    a: Array,
    b: Array = None,
    left: bool = False,
    right: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    a, left, right = checked(a, check_finite), literal(left), literal(right)
    if _SCALES_WRONGLY and is_extreme(a):
        turn_down("its matrix is huge or not finite", linalg.eigvals, a, b)
    if b is not None:
        if left:
            raise NotImplementedError("left eigenvectors of a generalised problem")
        return _pencil(a, checked(b, check_finite), right)
    w, v = lapack.driven_eig(a)
    vectors = [rules.normalized(v)] if right else []
    if left:
        u = dagger(np.linalg.inv(v))
        vectors = [rules.normalized(_with_values_of(u, lapack.left_vectors(a))), *vectors]
    is_real = not np.iscomplexobj(a)
    results = (w, *[_real_if_possible(u, w, is_real) for u in vectors])
    return as_from_loop(linalg.eig, results, a) if vectors else w


def _with_values_of(v: Array, wanted: Array) -> Array:
    """Vectors that are multiples of `v`."""
    factors = np.sum(np.conj(detach(v)) * wanted, -2) / np.sum(np.abs(detach(v)) ** 2, -2)
    return spectral.with_value(v * factors[..., None, :], wanted)


@composite(linalg.eigvals)
def eigvals(
    a: Array,
    b: Array = None,
    overwrite_a: bool = False,
    *,  # the order of the rest depends on SciPy's version
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    return eig(a, b, right=False, check_finite=check_finite)
