"""Krylov solvers, differentiated as exact solves of `A x = b` and not through their iterations.

The value is SciPy's. To it is added the solution for `r - r0`, where `r` is the residual and `r0`
its value as a constant. That adds zero, and each such Newton step makes one more order right.

A singular system has many solutions, of which a Krylov method finds the one with `x - x0` in the
range of `A`. So `x` first moves with `x0` and with that range, and the steps stay in the range.
"""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from s2s.api.transforms import vjp
from s2s.errors import UnsupportedError
from s2s.extend.implicit import constant_call, without_derivative
from s2s.extend.tracking import Level, RunTimeOnly, as_array, replaces, signature_of, varies
from s2s.ir.primitive import Function
from s2s.rules.registry import Array, optional
from s2s.runtime.helpers import detach
from s2s.runtime.sparse import solve_with

_SOLVERS = "bicg bicgstab cg cgs gcrotmk gmres lgmres minres qmr tfqmr"
_HERMITIAN = (linalg.cg, linalg.minres)
_SHAPING = ("restart", "inner_m", "outer_k", "m", "k")
"""The options that the derivative's solves take over as they are."""
_STEERING = ("M", "M1", "M2", "outer_v", "CU")
"""The options that change which solution of a singular system is found."""
_SLACK = 100
"""How far a true residual may exceed the tolerance, which solvers apply to estimates of it."""
_TOLERANCE_OF_FITS = 1e-13
"""Normal equations square the condition number, so they are solved as well as they can be."""


def is_matrix(a: Any) -> bool:
    return isinstance(a, np.ndarray) or bool(sparse.issparse(a))


def _frozen(a: Any) -> Any:
    """An operator that carries no derivative, and that later writes to a matrix do not reach."""
    return np.array(a) if isinstance(a, np.ndarray) else a.copy() if is_matrix(a) else a


def _transpose(a: Any, dtype: Any, is_hermitian: bool) -> Callable[[Array], Array] | None:
    """The product with `a.T`, if `a` can tell it."""
    a = linalg.aslinearoperator(a)
    try:
        a.rmatvec(np.zeros(a.shape[0], dtype))
    except NotImplementedError:
        return (lambda v: np.conj(a.matvec(np.conj(v)))) if is_hermitian else None
    return lambda v: np.conj(a.rmatvec(np.conj(v)))


class _Solver(RunTimeOnly):
    """Solves with the matrix of one call, or its transpose, to that call's relative tolerance."""

    def __init__(self, fn: Function, options: dict[str, Any], b: Array, x: Array) -> None:
        self.method, self.dtype, self.size = fn, x.dtype, len(x)
        self.matrix, self.preconditioner = _frozen(options["A"]), _frozen(options.get("M"))
        self.operator = linalg.aslinearoperator(self.matrix)
        self.options = {name: options[name] for name in _SHAPING if name in options}
        self.options["maxiter"] = max(options.get("maxiter") or 0, 10 * self.size)
        norm, eps = np.linalg.norm(b), np.finfo(self.dtype).eps
        absolute = min(options.get("atol", 0.0) / norm, 1e-5) if norm else 0.0
        self.rtol = max(options.get("rtol", 1e-5), absolute, 10 * eps)
        self.limit = min(max(_SLACK * self.rtol, np.sqrt(eps)), max(2 * self.rtol, 0.01))
        self.recorded: Any = None
        self.is_singular = False
        self.leaves_the_range = any(options.get(name) is not None for name in _STEERING)
        self.probe = np.cos(np.arange(self.size)).astype(self.dtype)
        self.image = np.array(self.operator.matvec(self.probe))

    def _operator(self, product: Any) -> Any:
        shape = (self.size, self.size)
        return product and linalg.LinearOperator(shape, product, dtype=self.dtype)

    def remember_transpose(self) -> None:
        """Record how to multiply by the transpose of an operator, whose closure may change."""
        with contextlib.suppress(UnsupportedError):  # then its own `rmatvec` has to do
            _, pullback = vjp(self.operator.matvec, self.probe)
            self.recorded = self._operator(lambda v: np.conj(pullback(np.conj(np.ravel(v)))[0]))

    def _system(self, trans: str) -> tuple[Any, Any]:
        """The matrix and its preconditioner."""
        name, is_hermitian = self.method.__name__, self.method in _HERMITIAN
        inverse = self.preconditioner
        if inverse is not None and trans == "T":
            inverse = self._operator(_transpose(inverse, self.dtype, is_hermitian))
        if is_matrix(self.matrix):
            return self.matrix.T if trans == "T" else self.matrix, inverse
        if trans == "T" and self.recorded is not None:
            return self.recorded, inverse
        if not np.array_equal(self.operator.matvec(self.probe), self.image):
            raise UnsupportedError(
                f"the operator given to `{name}` has changed since that call, and the derivative "
                "needs it again. Bind the values that it uses when you make it."
            )
        if trans == "N":
            return self.operator, inverse
        if (product := _transpose(self.operator, self.dtype, is_hermitian)) is None:
            raise UnsupportedError(f"the operator given to `{name}` needs an `rmatvec`")
        return self._operator(product), inverse

    def _attempts(self, a: Any, b: Array, inverse: Any, rtol: float) -> Any:
        has_inverse = inverse is not None and "M" in signature_of(self.method).parameters
        options = {"M": inverse} if has_inverse else {}
        needs_transposes = self.method in (linalg.bicg, linalg.qmr)
        if not (needs_transposes and (callable(a) or callable(inverse))):
            yield self.method(a, b, rtol=rtol, **self.options, **options)[0]
        # The method may break down on a right-hand side that it was not chosen for.
        yield linalg.lgmres(a, b, rtol=rtol, maxiter=200, M=inverse)[0]

    def _solved(self, b: Array, trans: str, rtol: float, limit: float) -> Array | None:
        a, inverse = self._system(trans)
        with np.errstate(all="ignore"):
            attempts = self._attempts(a, b, inverse, rtol)
            return next((x for x in attempts if np.linalg.norm(np.ravel(a @ x) - b) <= limit), None)

    def find_whether_singular(self) -> None:
        """A random right-hand side has a share of about `size ** -0.5` outside a smaller range."""
        b = np.random.default_rng(0).normal(size=self.size) + 1.0
        unit, rtol = (b / np.linalg.norm(b)).astype(self.dtype), 0.01 / np.sqrt(self.size)
        self.is_singular = self._solved(unit, "N", rtol, 2 * rtol) is None

    def has_pseudo_inverse(self) -> bool:
        """Whether the solutions in the range are those of least norm, as for a Hermitian matrix."""
        other = np.sin(np.arange(self.size)).astype(self.dtype)
        left, right = np.vdot(other, self.image), np.vdot(self.operator.matvec(other), self.probe)
        rounding = np.finfo(self.dtype).eps ** 0.75 * np.abs(other) @ np.abs(self.image)
        return not self.leaves_the_range and bool(abs(left - right) <= rounding)

    def _of_least_norm(self, b: Array, trans: str) -> Array | None:
        if not self.has_pseudo_inverse():
            return None
        a, tolerance = linalg.aslinearoperator(self._system(trans)[0]), 1e-4 * self.rtol
        a = linalg.LinearOperator(a.shape, a.matvec, a.matvec, dtype=self.dtype)
        x, stop = linalg.lsmr(a, b, 0.0, tolerance, tolerance, 0.0, 20 * self.size)[:2]
        return x if stop in (0, 1, 2, 4, 5) else None

    def solve(self, b: Array, trans: str) -> Array:
        scale = np.linalg.norm(b)
        if scale == 0 or not np.isfinite(scale):
            return np.full_like(b, 0.0 if scale == 0 else np.nan)
        unit = b / scale  # the tests for breakdown are absolute
        x = None if self.is_singular else self._solved(unit, trans, self.rtol, self.limit)
        if x is None and (x := self._of_least_norm(unit, trans)) is None:
            raise UnsupportedError(
                f"the solve for the derivative of `{self.method.__name__}` did not converge: the "
                "matrix may be singular, or need a preconditioner"
            )
        return (scale * x).astype(b.dtype)


def _corrected(x: Array, b: Array, product: Array, solver: _Solver) -> Array:
    residual = np.ravel(b) - np.ravel(product)
    return x + solve_with(np.asarray(residual - detach(residual), x.dtype), solver)


def _with_change(x: Array, term: Array) -> Array:
    return x + np.asarray(np.ravel(term - detach(term)), x.dtype)


@replaces(*(optional(linalg, name) for name in _SOLVERS.split()))
def krylov(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> tuple[Array, int]:
    options = signature_of(fn).bind(*args, **kwargs).arguments
    a, b = options["A"], as_array(level, options["b"])
    x, info = level.call(constant_call, fn, **options)
    shift, start = options.get("shift"), options.get("x0")
    if not varies(level, a, b, shift, start):
        return x, info

    def refused(why: str) -> tuple[Array, int]:
        return level.call(without_derivative, x, f"`{fn.__name__}`", why), info

    def times(vector: Array) -> Array:
        call = (operator.matmul, a) if is_matrix(a) else (a.matvec,)
        return as_array(level, level.call(*call, vector))

    if info != 0:
        return refused(f"it did not converge (info = {info}).")
    if shift or varies(level, shift):
        return refused("it has a `shift`.")
    solver = _Solver(fn, options, b, x)
    if not is_matrix(a) and any(each.is_reverse for each in level.lineage):
        solver.remember_transpose()
    a = as_array(level, a) if isinstance(a, np.ndarray) else a
    if varies(level, a, start):
        solver.find_whether_singular()
    if solver.is_singular:
        if not solver.has_pseudo_inverse():
            return refused("its matrix is singular, and is not Hermitian or has a preconditioner.")
        if level.depth > 1 and varies(level, a):
            return refused("its matrix is singular and varies, and this is a higher derivative.")
        start = np.zeros_like(x) if start is None or isinstance(start, str) else start
        spanning = solver.solve(x - np.ravel(start), "N")
        x = level.call(_with_change, x, as_array(level, start))
        x = level.call(_with_change, x, times(spanning))
    for _ in range(level.depth):
        x = level.call(_corrected, x, b, times(x), solver)
    return x, info


def _slope_of_fit(a: Any, b: Array, damp: Array, start: Array, x: Array) -> Array:
    return np.ravel(a.rmatvec(np.ravel(b) - np.ravel(a.matvec(x)))) - damp * damp * (x - start)


def fit_by_operator(level: Level, a: Any, b: Array, damp: Array, start: Array, x: Array) -> Array:
    """The least-squares solution `x` with its derivatives, by CG on the normal equations."""
    a, weight = linalg.aslinearoperator(a), float(damp) ** 2
    normal = linalg.LinearOperator(
        (len(x), len(x)), lambda v: np.ravel(a.rmatvec(a.matvec(v))) + weight * v, dtype=x.dtype
    )
    solver = _Solver(linalg.cg, {"A": normal, "rtol": _TOLERANCE_OF_FITS}, b, x)
    solver.find_whether_singular()
    if solver.is_singular:
        raise NotImplementedError("the columns of its matrix are not independent")
    for _ in range(level.depth):
        slope = level.call(_slope_of_fit, a, b, damp, start, x)
        x = level.call(_corrected, x, slope, 0.0, solver)
    return x
