"""Eigenpairs, least squares and the matrix exponential of sparse matrices.

SciPy's iterations stop once the value is right, which may be long before a derivative is. So
SciPy's result is followed by Newton steps of length zero, each of which makes one more order right.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from s2s.extend.implicit import Solve, constant_call, without_derivative
from s2s.extend.tracking import Level, as_array, replaces, signature_of
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers.operations import Gapped
from s2s.libraries.scipy.solvers.vectors import as_vector, following
from s2s.libraries.scipy.sparse.compiled import Sparse
from s2s.libraries.scipy.sparse.linalg.iterative import fit_by_operator, is_matrix
from s2s.libraries.scipy.sparse.patterns import complete
from s2s.rules.queries import conj
from s2s.rules.registry import Array
from s2s.runtime.helpers import detach
from s2s.runtime.sparse import solve_with

_WORST_CONDITION = 1e12
_STEP_NORM, _TERMS = 4.0, 34
"""The Taylor series of the exponential, and of its derivatives, converges to rounding by then."""


def _compressed(level: Level, a: Any) -> Sparse:
    if not is_matrix(a):
        raise NotImplementedError("it is differentiated for matrices, not for operators")
    return complete(level, level.call(sparse.csr_array, a))


def _norm(a: Sparse) -> float:
    """The 1-norm. `linalg.norm` tidies its argument, and in SciPy 1.13 fails on sparse arrays."""
    return float(abs(a.copy()).sum(axis=0).max())


def _regular_factors(matrix: Sparse, dtype: Any, if_singular: str) -> Any:
    try:
        factors = linalg.splu(sparse.csc_array(matrix, dtype=dtype))
    except RuntimeError:
        raise NotImplementedError(if_singular) from None
    probe = np.cos(np.arange(matrix.shape[0]) ** 2.0).astype(dtype)
    for _ in range(2):  # inverse iteration, towards the smallest singular value
        probe = factors.solve(probe / np.linalg.norm(probe))
    limit = min(_WORST_CONDITION, 0.1 / np.finfo(dtype).eps)
    if not np.linalg.norm(probe) * _norm(matrix) < limit:
        raise NotImplementedError(if_singular)
    return factors


def _newton_step(residual: Array, like: Array, factors: Any) -> Array:
    return solve_with(np.asarray(residual - detach(residual), like.dtype), factors)


def _refined_pair(a: Sparse, m: Sparse, pair: Array, scales: Array, factors: Any) -> Array:
    """`pair` is an eigenvector followed by its eigenvalue."""
    v, value = pair[:-1], pair[-1]
    weighted = m @ v
    residual = np.append(a @ v - value * weighted, -0.5 * scales[-1] * np.real(conj(v) @ weighted))
    return pair - scales * _newton_step(residual, pair, factors)


def _eigenpair(level: Level, a: Sparse, m: Sparse, value: Array, v: Array) -> Array:
    if np.iscomplexobj(v):  # SciPy gives only the real part
        value = np.vdot(v, a @ v) / np.vdot(v, m @ v)
    shifted, weighted = a - value * m, m @ v
    scales = np.ones(len(v) + 1, v.dtype)
    scales[-1] = (_norm(shifted) or 1.0) / np.linalg.norm(weighted)
    border = -scales[-1] * weighted[:, None]
    jacobian = sparse.block_array([[shifted, border], [border.conj().T, None]])
    factors = _regular_factors(jacobian, v.dtype, "an eigenvalue is repeated")
    pair = np.append(v, value)
    for _ in range(level.depth):
        pair = level.call(_refined_pair, a, m, pair, scales, factors)
    return pair


@replaces(linalg.eigsh)
def eigsh(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    options = signature_of(fn).bind(*args, **kwargs).arguments
    a, mass = _compressed(level, options["A"]), options.get("M")
    m = _compressed(level, sparse.eye_array(a.shape[0], dtype=a.dtype) if mass is None else mass)
    if options.get("mode", "normal") != "normal":
        raise NotImplementedError("it is differentiated in the normal mode")
    wants_vectors = options.pop("return_eigenvectors", True)
    values, vectors = level.call(constant_call, fn, **options)
    if not wants_vectors:  # they come in another order then
        alone = level.call(constant_call, fn, **options, return_eigenvectors=False)
        order = np.argsort(values)[np.argsort(np.argsort(alone))]
        values, vectors = alone, vectors[:, order]
    found = [_eigenpair(level, a, m, *pair) for pair in zip(values, vectors.T, strict=True)]
    pairs = level.call(np.stack, found, 1)
    if np.iscomplexobj(pairs):
        why = "the phase of a complex eigenvector is arbitrary."
        values, vectors = pairs[-1].real, level.call(without_derivative, vectors, "`eigsh`", why)
    else:
        values, vectors = pairs[-1], pairs[:-1]
    return (values, vectors) if wants_vectors else values


def _simple_pair(a: Sparse, m: Sparse, found: Array) -> tuple[Array, Any] | None:
    """The eigenpair at `found`, and the factors of its Jacobian. None unless it is clearly simple.

    Rounding splits a defective eigenvalue by its square root, so that the Jacobian looks regular.
    The test is that the eigenvalue's error is far below its distance from the others.
    """
    if not np.isfinite(found):
        return None
    v = left = probe = np.exp(1j * np.arange(a.shape[0]) ** 2.0)
    shift = complex(found) + 1e-13j * (_norm(a) / _norm(m) or 1.0)  # not exactly singular
    try:
        factors = linalg.splu(sparse.csc_array(a - shift * m))
        for _ in range(4):  # a second run of ARPACK, for the vectors, might choose other values
            v, left = factors.solve(m @ v), factors.solve(m.conj().T @ left, "H")
            v, left = v / np.linalg.norm(v), left / np.linalg.norm(left)
        weighted = m @ v
        value = np.vdot(weighted, a @ v) / np.vdot(weighted, weighted)
        blocks = [[a - value * m, -weighted[:, None]], [v.conj()[None], None]]
        factors = linalg.splu(sparse.block_array(blocks, format="csc"))
    except RuntimeError:
        return None
    for _ in range(4):  # its length tends to the reciprocal of that distance
        probe = factors.solve(np.append(m @ probe / (np.linalg.norm(probe) or 1.0), 0))[:-1]
    sizes = abs(a) @ abs(v) + abs(value) * (abs(m) @ abs(v))
    residual = abs(a @ v - value * weighted) + np.finfo(found.dtype).eps * sizes
    error = abs(left) @ residual / abs(np.vdot(left, weighted))
    is_simple = (1e3 * error + 10 * abs(value - found)) * np.linalg.norm(probe) < 1
    return (np.append(v, value), factors) if is_simple else None


def _refined_general_pair(a: Sparse, m: Sparse, pair: Array, factors: Any) -> Array:
    v = pair[:-1]
    return pair - _newton_step(np.append(a @ v - pair[-1] * (m @ v), 0.0), pair, factors)


def _last_entries(pairs: list[Array]) -> Array:
    return as_vector(np.stack(pairs)[:, -1])


@replaces(linalg.eigs)
def eigs(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    options = signature_of(fn).bind(*args, **kwargs).arguments
    a, mass = _compressed(level, options["A"]), options.get("M")
    m = _compressed(level, sparse.eye_array(a.shape[0]) if mass is None else mass)
    if options.get("Minv") is not None or options.get("OPinv") is not None:
        raise NotImplementedError("it is differentiated without `Minv` and `OPinv`")
    found, solve = level.call(constant_call, fn, **options), Solve(level, "`eigs`")
    values = found[0] if isinstance(found, tuple) else found
    with np.errstate(all="ignore"):  # `abs` tidies its argument, so it gets copies
        simple = [_simple_pair(a.copy(), m.copy(), value) for value in values]
    pairs = []
    for pair, factors in (each or (np.zeros(a.shape[0] + 1, complex), None) for each in simple):
        for _ in range(level.depth if factors else 0):
            pair = level.call(_refined_general_pair, a, m, pair, factors)
        pairs.append(pair)
    why = "an eigenvalue is repeated, or too inexact to tell from the others."
    if not any(simple):
        values = solve.refused(values, why)
    else:
        tracked = level.call(_last_entries, pairs)
        if not all(simple):  # the others keep their derivatives, as beside the zeros of a low rank
            solve.refuse_nans(why)
            gaps = np.tile([each is None for each in simple], 2)
            tracked = level.call(Gapped(solve.site, gaps, why), tracked)
        values = level.call(following, values, tracked)
    if not isinstance(found, tuple):
        return values
    return values, solve.refused(found[1], "the phase of its eigenvectors is arbitrary.")


def _refined_fit(a: Sparse, b: Array, damp: Array, start: Array, x: Array, factors: Any) -> Array:
    slope = conj(conj(np.ravel(b) - a @ x) @ a) - damp * damp * (x - start)
    return x + _newton_step(slope, x, factors)


def _fit_by_factors(level: Level, a: Any, b: Array, damp: Array, start: Array, x: Array) -> Array:
    a = _compressed(level, a)
    normal = a.conj().T @ a + damp**2 * sparse.eye_array(a.shape[1])
    factors = _regular_factors(normal, x.dtype, "the columns of its matrix are not independent")
    for _ in range(level.depth):
        x = level.call(_refined_fit, a, b, damp, start, x, factors)
    return x


@replaces(linalg.lsqr, linalg.lsmr)
def least_squares(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    options = signature_of(fn).bind(*args, **kwargs).arguments
    a, b, damp = options["A"], as_array(level, options["b"]), options.get("damp", 0.0)
    x, reason, *rest = level.call(constant_call, fn, **options)
    limit = options.get("iter_lim", options.get("maxiter"))
    if reason in (3, 6, 7) or (limit is not None and limit < 1):
        raise NotImplementedError(f"it did not converge (istop = {reason})")
    start = 0.0 if options.get("x0") is None else as_array(level, options["x0"])
    x = (_fit_by_factors if is_matrix(a) else fit_by_operator)(level, a, b, damp, start, x)
    why = "only the solution is differentiated."
    return x, reason, *level.call(without_derivative, rest, f"`{fn.__name__}`'s estimates", why)


def _exponential(a: Sparse, x: Array, time: Array, steps: int) -> Array:
    for _ in range(steps):
        term = x
        for k in range(1, _TERMS):
            term = (time / (steps * k)) * (a @ term)
            x = x + term
    return x


@replaces(linalg.expm_multiply)
def expm_multiply(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Array:
    options = signature_of(fn).bind(*args, **kwargs).arguments
    if sparse.issparse(options["B"]):
        raise NotImplementedError("it is differentiated for a dense `B`")
    a, plain = _compressed(level, options["A"]), level.call(constant_call, fn, **options)
    x, norm = as_array(level, options["B"], plain.dtype), _norm(a)
    if not math.isfinite(norm):
        raise NotImplementedError("its matrix is not finite")
    spacing = {
        k: v for k in ("start", "stop", "num", "endpoint") if (v := options.get(k)) is not None
    }
    times = level.call(np.linspace, **spacing) if spacing else np.ones(1)
    spans, states = level.call(np.diff, times, prepend=0.0), []
    for k, span in enumerate(spans):
        steps = max(math.ceil(abs(span) * norm / _STEP_NORM), 1)
        x = level.call(_exponential, a, x, level.call(operator.getitem, spans, k), steps)
        states.append(x)
    return as_array(level, level.call(np.stack, states) if spacing else x, plain.dtype)


@replaces(linalg.lobpcg, linalg.svds)
def unconverged(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    raise NotImplementedError("its iteration need not converge in the derivative. Use `eigsh`")
