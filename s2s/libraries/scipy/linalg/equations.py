"""`scipy.linalg`: Sylvester, Lyapunov and Riccati equations."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number
from s2s.libraries.scipy.linalg.functions import MATRICES, stacked_type
from s2s.libraries.scipy.linalg.systems import as_matrix, checked
from s2s.rules.confirming import (
    confirmed,
    turn_down,
    vet,
)
from s2s.rules.numpy.matrices import dagger
from s2s.rules.registry import Array, Pair, composite, general, optional
from s2s.rules.shapes import typed
from s2s.runtime.lapack import riccati, stein, sylvester


def _require_wide(*matrices: Array) -> None:
    for a in matrices:
        if np.result_type(a).itemsize < 4:
            raise NotImplementedError("SciPy computes with its narrow type. Convert it to floats")


def _sylvester_adjoint(g: Array, out: Array, a: Array, b: Array, q: Array) -> Any:
    d_q = sylvester(np.conj(a).mT, np.conj(b).mT, g)
    return -d_q @ dagger(out), -dagger(out) @ d_q, d_q


@general(
    sylvester,
    operands=3,
    infer=lambda a, b, q: stacked_type(q, a, b),
    adjoint=_sylvester_adjoint,
    **MATRICES,
)
def sylvester_tangent(
    d_a: Array, d_b: Array, d_q: Array, out: Array, a: Array, b: Array, q: Array
) -> Any:
    return sylvester(a, b, -d_a @ out), sylvester(a, b, -out @ d_b), sylvester(a, b, d_q)


@composite(linalg.solve_sylvester)
def solve_sylvester(a: Array, b: Array, q: Array) -> Array:
    _require_wide(a, b)
    x = sylvester(checked(a, True), checked(b, True), q)
    is_mixed = np.iscomplexobj(x) and not (np.iscomplexobj(a) and np.iscomplexobj(b))
    # Older versions hand a real Schur form to the complex solver, and get another answer.
    return confirmed(x, linalg.solve_sylvester, a, b, q) if is_mixed else x


@composite(linalg.solve_continuous_lyapunov, optional(linalg, "solve_lyapunov"))
def solve_continuous_lyapunov(a: Array, q: Array) -> Array:
    _require_wide(a)
    a = as_matrix(checked(a, True))
    return sylvester(a, dagger(a), as_matrix(checked(q, True)))


def _stein_adjoint(g: Array, out: Array, a: Array, q: Array, method: Any) -> Pair:
    d_q = stein(dagger(a), g, method)
    return d_q @ a @ dagger(out) + dagger(d_q) @ a @ out, d_q


@general(
    stein, operands=2, infer=lambda a, q, _: stacked_type(q, a), adjoint=_stein_adjoint, **MATRICES
)
def stein_tangent(d_a: Array, d_q: Array, out: Array, a: Array, q: Array, method: Any) -> Pair:
    moved = d_a @ out @ dagger(a) + a @ out @ dagger(d_a)
    return stein(a, moved, method), stein(a, d_q, method)


@composite(linalg.solve_discrete_lyapunov)
def solve_discrete_lyapunov(a: Array, q: Array, method: Any = None) -> Array:
    _require_wide(a)
    return stein(as_matrix(a), as_matrix(checked(q, True)), method)


# Riccati equations. A change of the solution solves a Lyapunov equation in the closed loop.


def _closed_loop(x: Array, a: Array, b: Array, r: Array, s: Array, discrete: bool) -> Any:
    """The gain, the closed loop, and the weight with which a change of that loop counts."""
    if discrete:
        gain = np.linalg.solve(r + dagger(b) @ x @ b, dagger(b) @ x @ a + dagger(s))
    else:
        gain = np.linalg.solve(r, dagger(b) @ x + dagger(s))
    loop = a - b @ gain
    return gain, loop, dagger(loop) @ x if discrete else x


def _cost_of(loop: Array, source: Array, discrete: bool) -> Array:
    """Twice the Hermitian part of the solution of the Lyapunov equation of a stable loop."""
    source = source + dagger(source)
    return stein(loop, source, None) if discrete else sylvester(loop, dagger(loop), -source)


def _riccati_adjoint(
    g: Array, x: Array, a: Array, b: Array, q: Array, r: Array, s: Array, discrete: bool, _: bool
) -> Any:
    gain, loop, weight = _closed_loop(x, a, b, r, s, discrete)
    cost = _cost_of(loop, g, discrete)
    d_s = -cost @ dagger(gain)
    return dagger(weight) @ cost, dagger(weight) @ d_s, 0.5 * cost, -0.5 * gain @ d_s, d_s


def _riccati_type(a: Value, b: Value, q: Value, r: Value, s: Value, *_: Tree) -> Number:
    found = stacked_type(a, b, q, r, s)
    return typed(np.result_type(found.dtype, np.float64), found.shape or ())


@general(
    riccati,
    operands=5,
    infer=_riccati_type,
    literal=("discrete",),
    adjoint=_riccati_adjoint,
    **MATRICES,
)
def riccati_tangent(
    d_a: Array,
    d_b: Array,
    d_q: Array,
    d_r: Array,
    d_s: Array,
    x: Array,
    a: Array,
    b: Array,
    q: Array,
    r: Array,
    s: Array,
    discrete: bool,
    balanced: bool,
) -> Any:
    gain, loop, weight = _closed_loop(x, a, b, r, s, discrete)
    sources = (
        weight @ d_a,
        -weight @ d_b @ gain,
        0.5 * d_q,
        0.5 * dagger(gain) @ d_r @ gain,
        -d_s @ gain,
    )
    return tuple([_cost_of(dagger(loop), source, discrete) for source in sources])


def _define_riccati(function: Any, discrete: bool) -> None:
    def solve(
        a: Array,
        b: Array,
        q: Array,
        r: Array,
        e: Array = None,
        s: Array = None,
        balanced: bool = True,
    ) -> Array:
        _require_wide(a, b, q, r)
        a, b, q, r = [as_matrix(checked(m, False)) for m in (a, b, q, r)]
        s = np.zeros(b.shape) if s is None else as_matrix(s)
        if e is None:
            if not np.any(r) and np.any(np.linalg.slogdet(dagger(b) @ b)[0] == 0):
                turn_down("its gain is not determined", function, a, b, q, r, None, s, balanced)
            return riccati(a, b, q, r, s, discrete, balanced)
        vet(function, a, b, q, r, e, s, balanced)
        inverse = np.linalg.inv(as_matrix(e))
        x = riccati(inverse @ a, inverse @ b, q, r, s, discrete, balanced)
        return dagger(inverse) @ x @ inverse

    composite(function)(solve)


_define_riccati(linalg.solve_continuous_are, False)
_define_riccati(linalg.solve_discrete_are, True)
