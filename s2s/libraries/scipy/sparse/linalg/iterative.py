"""Krylov solvers, differentiated as exact solves of `A x = b` and not through their iterations.

The value is SciPy's. To it is added the solution for `r - r0`, where `r` is the residual and `r0`
its value as a constant. That adds zero, and each such Newton step makes one more order right.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from s2s.api.transforms import vjp
from s2s.errors import UnsupportedError
from s2s.extend.tracking import RunTimeOnly, signature_of
from s2s.ir.primitive import Function
from s2s.rules.registry import Array

_SOLVERS = "bicg bicgstab cg cgs gcrotmk gmres lgmres minres qmr tfqmr"
_HERMITIAN = (linalg.cg, linalg.minres)
_SHAPING = ("restart", "inner_m", "outer_k", "m", "k")
"""The options that the derivative's solves take over as they are."""
_SLACK = 100
"""How far a true residual may exceed the tolerance, which solvers apply to estimates of it."""


def _is_matrix(a: Any) -> bool:
    return isinstance(a, np.ndarray) or bool(sparse.issparse(a))


def _frozen(a: Any) -> Any:
    """An operator that carries no derivative, and that later writes to a matrix do not reach."""
    return np.array(a) if isinstance(a, np.ndarray) else a.copy() if _is_matrix(a) else a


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
        if _is_matrix(self.matrix):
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

    def _attempts(self, a: Any, b: Array, inverse: Any) -> Any:
        has_inverse = inverse is not None and "M" in signature_of(self.method).parameters
        options = {"M": inverse} if has_inverse else {}
        if self.method not in (linalg.bicg, linalg.qmr) or not callable(a):
            yield self.method(a, b, rtol=self.rtol, **self.options, **options)[0]
        # The method may break down on a right-hand side that it was not chosen for.
        yield linalg.lgmres(a, b, rtol=self.rtol, maxiter=200, M=inverse)[0]

    def solve(self, b: Array, trans: str) -> Array:
        scale = np.linalg.norm(b)
        if scale == 0 or not np.isfinite(scale):
            return np.full_like(b, 0.0 if scale == 0 else np.nan)
        (a, inverse), unit = self._system(trans), b / scale  # the tests for breakdown are absolute
        with np.errstate(all="ignore"):
            for x in self._attempts(a, unit, inverse):
                if np.linalg.norm(np.ravel(a @ x) - unit) <= self.limit:
                    return (scale * x).astype(b.dtype)
        raise np.linalg.LinAlgError(
            f"the solve for the derivative of `{self.method.__name__}` did not converge: the "
            "matrix may be singular, or need a preconditioner"
        )
