"""Sparse derivatives, their patterns, and constraints for SciPy that use them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s import extras
from s2s.api.derivative import Derivative
from s2s.driver import reports, sources
from s2s.driver.labels import LabelledCall, is_labelled
from s2s.driver.request import Argnums, Request, request_for
from s2s.driver.sparse.jacobians import SparseJacobian

Function = Callable[..., Any]


class SparseDerivative(Derivative):
    def __init__(self, fun: Any, request: Request, is_for_any_index: bool = False) -> None:
        super().__init__(fun, request)
        extras.require("scipy.sparse", "scipy", "a sparse derivative")
        self._is_for_any_index = is_for_any_index
        self._jacobian = SparseJacobian(fun, request, is_for_any_index)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if any(map(is_labelled, [*args, *kwargs.values()])):
            if (call := LabelledCall(self, args, kwargs)).labelled:
                return call.run(
                    functools.partial(SparseDerivative, is_for_any_index=self._is_for_any_index)
                )
        return self._jacobian(args, kwargs)

    def _sweep(self, args: Any, kwargs: Any) -> tuple[Any, Any]:
        """The derivative that does the work for such a call, and its arguments."""
        jacobian = self._jacobian
        plan = (
            jacobian.plan_for(jacobian.bound(args, kwargs), args, kwargs)
            if args or kwargs
            else None
        )
        if plan is None:
            return jacobian.by_columns.variant(mode="jacrev"), args
        return jacobian.by_columns, (plan.seeds, *args)

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        return sources.source_of(*self._sweep(args, kwargs), kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> reports.Report:
        derivative, given = self._sweep(args, kwargs)
        report = reports.explain(derivative, given, kwargs, lambda: self(*args, **kwargs))
        report.name = self.__name__
        if plan := self._jacobian.known_plan(self._jacobian.bound(args, kwargs)):
            report.mode, report.sweeps = "forward", 1 + len(plan.reversed_rows)
        return report


def derivative_for(fun: Any, request: Request) -> Derivative:
    return (SparseDerivative if request.is_sparse else Derivative)(fun, request)


def sparsity(f: Function, *args: Any, argnums: Argnums = 0, order: int = 1) -> Any:
    """Where the Jacobian of `f`, or with `order=2` its Hessian, can have entries."""
    if order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, not {order!r}")

    def marked(found: Any) -> Any:
        if type(found) in (tuple, list):
            return type(found)(map(marked, found))
        if type(found) is dict:
            return {key: marked(part) for key, part in found.items()}
        return type(found)((np.ones(found.nnz, bool), found.indices, found.indptr), found.shape)

    request = request_for("jacobian" if order == 1 else "hessian", argnums, sparse=True)
    return marked(SparseDerivative(f, request, is_for_any_index=True)(*args))


def _as_vector(f: Function, x: Any) -> Any:
    return np.ravel(f(x))


def _weighted(x: Any, weights: Any, f: Function) -> Any:
    return np.sum(weights * np.ravel(f(x)))


class _WeightedHessian:
    def __init__(self, f: Function, backend: str) -> None:
        request = request_for("hessian", backend=backend, sparse=True)
        self.f, self.hessian = f, SparseDerivative(_weighted, request)

    def __call__(self, x: Any, weights: Any) -> Any:
        return self.hessian(x, np.asarray(weights, float), self.f)


def constraint(f: Function, lb: Any, ub: Any, *, backend: str = "numpy") -> Any:
    """`lb <= f(x) <= ub` for `scipy.optimize.minimize`, with a sparse Jacobian and Hessian."""
    optimize = extras.require("scipy.optimize", "scipy", "`constraint`")
    request = request_for("jacobian", backend=backend, sparse=True)
    jacobian = SparseDerivative(functools.partial(_as_vector, f), request)
    return optimize.NonlinearConstraint(f, lb, ub, jacobian, _WeightedHessian(f, backend))
