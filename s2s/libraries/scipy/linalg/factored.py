"""Solves by factors that the program has just made, differentiated as solves with their matrix.

The factors then need no derivative, which would cost several factorisations. This is right only
while nothing writes to them or to the matrix, so the solves ask `never_written`.
"""

from __future__ import annotations

from typing import Any

from s2s.ir.nodes import Tree, Value, made_by
from s2s.ir.types import BOOL
from s2s.rules.numpy.linalg_solving import SOLVER, outer_with_solution
from s2s.rules.numpy.matrices import dagger, floating
from s2s.rules.registry import Array, Pair, constant, general
from s2s.rules.shapes import typed
from s2s.runtime.helpers import never_written
from s2s.runtime.lapack import factored_solve
from s2s.specialize.context import Context, intrinsic
from s2s.specialize.values import NONE, Abstract

constant(never_written, infer=lambda *_: BOOL)


def arguments_behind(factorize: Any, *parts: Any) -> Any:
    """The arguments of the call of `factorize` that gave all the `parts`, or None if unknown."""
    return None


@intrinsic(arguments_behind)
def _arguments_behind(cx: Context, factorize: Any, *parts: Abstract) -> Abstract:
    call = made_by(parts[0], factorize.value)
    if call is None or list(parts) != call.results or call.results[0].number.rank != 2:
        return NONE
    return tuple(call.args)


def _adjoint(g: Array, out: Array, a: Array, b: Array, factors: Any, is_adjoint: bool) -> Pair:
    d_b = factored_solve(a, g, factors, not is_adjoint)
    d_a = outer_with_solution(d_b, out, b)
    return dagger(d_a) if is_adjoint else d_a, d_b


def _solution(a: Value, b: Value, *_: Tree) -> Any:
    return typed(floating(a, b), b.number.shape or ())


@general(factored_solve, adjoint=_adjoint, infer=_solution, literal=("is_adjoint",), **SOLVER)
def tangent(
    d_a: Array, d_b: Array, out: Array, a: Array, b: Array, factors: Any, is_adjoint: bool
) -> Pair:
    moved = -((dagger(d_a) if is_adjoint else d_a) @ out)
    return factored_solve(a, moved, factors, is_adjoint), factored_solve(
        a, d_b, factors, is_adjoint
    )
