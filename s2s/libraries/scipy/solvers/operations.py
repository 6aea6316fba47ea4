"""Linearised solves: functions of vectors that have a rule for each mode, at every order."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.api.transforms import vjp
from s2s.dynamic import poison
from s2s.dynamic.level import by_its_method
from s2s.errors import UnsupportedError
from s2s.extend.application import Application
from s2s.extend.implicit import CallSite, Refusal
from s2s.extend.tracking import RunTimeOnly
from s2s.libraries.scipy.solvers.vectors import Vector
from s2s.rules.registry import InstancesOf, run_time

Vectors = tuple[Vector, ...]


class Operation(RunTimeOnly):
    """A function of vectors. Its rules raise `Refusal` where there is no derivative."""

    site: CallSite

    def __call__(self, *primals: Vector) -> Vector:
        """The value. No derivative passes through this code."""
        raise NotImplementedError

    def tangent(self, primals: Vectors, tangents: Vectors) -> Vector:
        """The tangent of the value, with None for a zero. Higher orders differentiate this code."""
        raise NotImplementedError

    def adjoint(self, primals: Vectors, cotangent: Vector, wanted: tuple[int, ...]) -> Vectors:
        """The cotangents of the wanted primals. No derivative passes through this code."""
        raise NotImplementedError

    def call_under(self, level: Any, args: Vectors, kwargs: Any) -> Vector:
        value = level.run(self, *args)
        if (origin := level.poison_among(args)) is not None:
            return poison.spread_to(level, level.run(np.copy, value), origin)
        call = Application(level, "a solver", args)
        wanted = tuple(k for k, shadow in enumerate(call.shadows) if shadow is not None)
        if not wanted:
            return value
        call.returns(value)
        if level.is_reverse:
            transposed = _Transposed(self, wanted)

            def pullback(seeds: list[Vector]) -> list[Vector | None]:
                with self.site.reporting():
                    joined = call.engine.run(transposed, *args, seeds[0])
                return list(transposed.split(joined, args))

            return call.finish(pullback=pullback)
        tangents = tuple(d if k in wanted else None for k, d in enumerate(call.tangents()))
        try:
            return call.finish(tangents=[level.run(self.tangent, args, tangents)])
        except (Refusal, UnsupportedError) as error:  # the user's `except` must not see it
            return poison.spread_to(level, level.run(np.copy, value), self.site.origin(error))


class Gapped(Operation):
    """The identity, but the entries that `gaps` marks have no derivative.

    Poison would cover the whole array. Their tangents are NaN instead: see `Solve.refuse_nans`.
    """

    def __init__(self, site: CallSite, gaps: Vector, why: str) -> None:
        self.site, self.gaps, self.why = site, gaps, why

    def __call__(self, *primals: Vector) -> Vector:
        return primals[0].copy()

    def tangent(self, primals: Vectors, tangents: Vectors) -> Vector:
        return tangents[0] + np.where(self.gaps, np.nan, 0.0)

    def adjoint(self, primals: Vectors, cotangent: Vector, wanted: tuple[int, ...]) -> Vectors:
        if cotangent[self.gaps].any():
            raise Refusal(self.why)
        return (cotangent,)


class _Transposed(Operation):
    """The adjoint of an operation, as a function of its primals and its cotangent.

    The adjoint is the gradient of `cotangent @ operation(*primals)`. Second derivatives are
    symmetric, so its own rules follow from the operation's tangent.
    """

    def __init__(self, operation: Operation, wanted: tuple[int, ...]) -> None:
        self.operation, self.wanted, self.site = operation, wanted, operation.site

    def split(self, joined: Vector, primals: Vectors) -> Vectors:
        """A view of the joined cotangents for each primal that has one, and None for the others."""
        ends = np.cumsum([len(x) * (k in self.wanted) for k, x in enumerate(primals)])
        return tuple(
            joined[end - len(x) : end] if k in self.wanted else None
            for k, (x, end) in enumerate(zip(primals, ends, strict=True))
        )

    def __call__(self, *args: Vector) -> Vector:
        if not args[-1].any():
            return np.zeros(sum(len(args[k]) for k in self.wanted))
        return np.concatenate(self.operation.adjoint(args[:-1], args[-1], self.wanted))

    def tangent(self, primals: Vectors, tangents: Vectors) -> Vector:
        inputs, total = primals[:-1], 0.0
        if tangents[-1] is not None:
            total = self(*inputs, tangents[-1])
        if any(tangent is not None for tangent in tangents[:-1]):
            _, pullback = self._curvature(inputs, tangents[:-1], self.wanted)
            total = total + np.concatenate(pullback(primals[-1]))
        return total

    def adjoint(self, primals: Vectors, cotangent: Vector, wanted: tuple[int, ...]) -> Vectors:
        inputs, last = primals[:-1], len(primals) - 1
        directions, others = self.split(cotangent, inputs), tuple(k for k in wanted if k != last)
        if not others:
            return (self.operation.tangent(inputs, directions),)
        tangent, pullback = self._curvature(inputs, directions, others)
        return (*pullback(primals[-1]), *[tangent] * (last in wanted))

    def _curvature(self, inputs: Vectors, directions: Vectors, wanted: tuple[int, ...]) -> Any:
        return vjp(lambda *x: self.operation.tangent(x, directions), *inputs, argnums=wanted)


run_time(InstancesOf(Operation))(by_its_method)
