"""Integrals over one variable. Their derivatives are integrals with their own error control."""

from __future__ import annotations

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate

from s2s.api.custom import stop_gradient
from s2s.extend.implicit import CallSite, Refusal, Solve, untracked
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers import jumps
from s2s.libraries.scipy.solvers.closure_conversion import Lifted, agree
from s2s.libraries.scipy.solvers.joints import joint_at
from s2s.libraries.scipy.solvers.operations import Operation, Vectors
from s2s.libraries.scipy.solvers.switches import Search
from s2s.libraries.scipy.solvers.systems import System
from s2s.libraries.scipy.solvers.vectors import Vector

_MOST_APART = 16
"""Up to this many components each get QUADPACK's extrapolation, which copes with singularities."""
_FEW_INTERVALS = 50
_NEGLIGIBLE = 1e-6
"""A component may miss by this share of the error that is small for the largest."""
_JUMP = (
    "its integrand jumps or kinks at {:.6g}, a place whose motion s2s cannot follow.\n"
    "Name that place in `points=`, or split the integral there."
)


class Quadrature(NamedTuple):
    """How to integrate. `weight` holds the options of `quad` that give one."""

    epsabs: float
    epsrel: float
    limit: int
    weight: dict[str, Any]
    points: tuple[float, ...]
    is_nested: bool
    """The integrand calls a solver, whose errors are small jumps that do not count."""

    def pieces(self, low: float, high: float) -> list[tuple[float, float, dict[str, Any]]]:
        """Limits and options for `quad`, which takes no points with a weight or without an end."""
        points = sorted({x for x in self.points if low < x < high})
        if self.weight or not points:
            return [(low, high, self.weight)]
        cuts = [low, *points[: int(low == -np.inf)], *points[-1:][: int(high == np.inf)], high]
        pieces = [(a, b, [x for x in points if a < x < b]) for a, b in itertools.pairwise(cuts)]
        return [(a, b, {"points": inner} if inner else {}) for a, b, inner in pieces if a < b]


class Integral(Operation):
    """The integral of `system(x, p)` between constant limits, as a function of `p`."""

    def __init__(
        self,
        site: CallSite,
        system: System,
        limits: tuple[float, float],
        rule: Quadrature,
        is_derivative: bool = False,
        known: tuple[float, ...] = (),
    ) -> None:
        self.site, self.system, self.limits, self.rule = site, system, limits, rule
        self.is_derivative = is_derivative
        """Else the value is the one that SciPy has already given the user."""
        self.known = known
        """The places of the switches, whose motion is accounted for."""
        self._integrated: tuple[Vector, Vector, Any] | None = None
        self._is_checked = False

    def __call__(self, *primals: Vector) -> Vector:
        return self._sampled(*primals)[0]

    def _sampled(self, p: Vector) -> tuple[Vector, Vector, Any]:
        """The integral, the places at which the integrand was evaluated, and its values there."""
        if self._integrated is None:
            f = self.system.compiled(np.float64(0), p)
            self._integrated = self._integrate(lambda x: f(x, p), self.is_derivative)
        return self._integrated

    def kicks(self, p: Vector, order: int) -> list[System]:
        """Find the switches. Gives `kick(0, zeros, p)` for those that move, to add to the value."""
        total, places, _ = self._sampled(p)
        low, high = sorted(self.limits)
        margin = 1e-9 * min(high - low, np.ptp(places), 1 + np.min(np.abs(self.limits)))
        places = np.append(places, [low + margin, high - margin])
        places = np.unique(places[(places > low) & (places < high)])
        if not len(places):
            return []
        search = _search(self.system, p, places[len(places) // 2], len(total), order)
        found = search.switches(places if self.limits[0] == low else places[::-1])
        if self.rule.weight and (moving := [x for x, kick in found if kick]):
            raise Refusal(_JUMP.format(moving[0]))
        self.known, self._is_checked = tuple(x for x, _ in found), search.decisions.is_complete
        self.rule = self.rule._replace(points=(*self.rule.points, *self.known))
        return [kick for _, kick in found if kick is not None]

    def _check(self, p: Vector) -> None:
        _, places, values = self._sampled(p)
        f, middle = self.system.compiled(np.float64(0), p), len(places) // 2
        if not agree(f(places[middle], p), values[middle]):
            raise Refusal("what its integrand reads has changed since the call.")
        if not self._is_checked:
            inside = places[(places > min(self.limits)) & (places < max(self.limits))]
            nudged = {sign: jumps.nudged(p, sign) for sign in (0, 1, -1)}
            corners = np.append(inside[:-1:3], inside[-1:])
            place = jumps.moving_jump(
                lambda x, sign: f(x, nudged[sign]),
                corners,
                lambda below, above: any(below <= x <= above for x in self.known),
                1e-300,
                1.0 if self.rule.is_nested else 1e-8,
            )
            if place is not None:
                raise Refusal(_JUMP.format(place))
            self._is_checked = True

    def tangent(self, primals: Vectors, tangents: Vectors) -> Vector:
        along = untracked(self._along, primals[0])
        return along(np.concatenate([primals[0], tangents[0]]))

    def _along(self, p: Vector) -> Integral:
        self._check(p)
        return Integral(self.site, self.system.along(), self.limits, self.rule, True, self.known)

    def adjoint(self, primals: Vectors, cotangent: Vector, wanted: tuple[int, ...]) -> Vectors:
        (p,), size = primals, np.max(np.abs(cotangent))
        self._check(p)
        f, unit = self.system.pulled_back().compiled(np.float64(0), p, cotangent), cotangent / size
        return (size * self._integrate(lambda x: f(x, p, unit), is_strict=True)[0],)

    def _integrate(self, f: Function, is_strict: bool) -> tuple[Vector, Vector, Any]:
        samples: dict[float, Vector] = {}

        def sample(x: float) -> Vector:
            if x not in samples:
                samples[x] = f(np.float64(x))
            return samples[x]

        rule, pieces = self.rule, self.rule.pieces(*sorted(self.limits))
        with np.errstate(all="ignore"):
            # Derivatives come in any size, so a first pass finds what a small error would be.
            for low, high, options in pieces:
                rough = {**options, "limit": 2 + len(rule.points)}
                _quiet_quad(lambda x: sample(x).flat[0], low, high, epsabs=np.inf, **rough)
            places, values = _table(samples)
            sizes = np.trapezoid(np.nan_to_num(np.abs(values), posinf=0), places, axis=0)
            errors = max(rule.epsrel, 1e-13) * sizes + 1e-290
            total, error = np.sum([self._components(sample, errors, *x) for x in pieces], axis=0)
        allowed = max(100 * rule.epsrel, 1e-6) * (np.abs(total) + sizes)
        allowed = np.maximum(allowed, max(rule.epsabs, _NEGLIGIBLE * errors.max(initial=0.0)))
        if is_strict and not np.all(np.isfinite(total) & (error <= allowed)):
            raise Refusal("the integral of its integrand's derivative does not converge.")
        return total * (1 if self.limits[0] < self.limits[1] else -1), *_table(samples)

    def _components(
        self, f: Function, errors: Vector, low: float, high: float, options: Any
    ) -> Any:
        """Each component's integral and the estimate of its error. `errors` are small ones."""
        rule, limit = self.rule, self.rule.limit + 2 * len(self.rule.points)
        units = np.maximum(errors, _NEGLIGIBLE * errors.max(initial=0.0))
        if len(errors) <= _MOST_APART or rule.weight:
            floors = np.minimum(errors, rule.epsabs or np.inf)
            # One that is all rounding would use up any limit.
            limits = np.where(errors < units, _FEW_INTERVALS + 2 * len(rule.points), limit)
            settings = {"epsrel": rule.epsrel, **options}
            found = [
                _quiet_quad(lambda x, k=k: f(x)[k], low, high, epsabs=floor, limit=most, **settings)
                for k, (floor, most) in enumerate(zip(floors, limits.tolist(), strict=True))
            ]
            return np.transpose(found)
        total, error = integrate.quad_vec(
            lambda x: f(x) / units, low, high, 1.0, 0.0, "max", limit=5 * limit, **options
        )
        return total * units, error * units


def _search(system: System, p: Vector, inside: float, size: int, order: int) -> Search:
    """An integral is an ODE whose right-hand side ignores the state."""
    state = np.zeros(size)
    return Search(system.derived(lambda x, y, p: system(x, p)), lambda x: state, p, inside, order)


def _quiet_quad(f: Function, low: float, high: float, **options: Any) -> Any:
    """The integral and its error. With the full output, SciPy does not warn."""
    return integrate.quad(f, low, high, full_output=True, **options)[:2]


def _table(samples: dict[float, Vector]) -> tuple[Vector, Any]:
    places = sorted(samples)
    return np.array(places), np.array([samples[x] for x in places])


def tracked_integral(solve: Solve, lifted: Lifted, cuts: list[Any], rule: Quadrature) -> Vector:
    """About the integral from the first cut to the last, with its derivatives. Cuts may vary."""
    total: Vector = 0.0
    for low, high in itertools.pairwise(cuts):
        total = solve.run(np.add, total, _between(solve, lifted, low, high, rule))
    return total


def _between(solve: Solve, lifted: Lifted, low: Any, high: Any, rule: Quadrature) -> Vector:
    system, p, limits = lifted.system, lifted.p, (float(low), float(high))
    inner = float(np.clip(0.0, min(limits), max(limits)))
    width = abs(limits[1] - limits[0]) if np.isfinite(limits).all() else 1 + abs(inner)
    inward = width if limits[0] <= limits[1] else -width
    ends = [(low, inward, -1.0), (high, -inward, 1.0)]
    anchor, towards, _ = next((e for e in ends if np.isfinite(e[0])), (0.0, 1.0, 0.0))
    if flaw := lifted.flaw_at(inside := np.float64(anchor + 0.4142 * towards)):
        raise Refusal(flaw)
    f = functools.partial(_at, system.compiled(np.float64(0), p), p)

    def search() -> Search:
        return _search(system, solve.constant(p), inside, len(f(inside)), solve.order)

    total: Vector = 0.0
    for end, is_start in (low, True), (high, False):
        if joint := joint_at(solve, end, inward, is_start, search):
            total = solve.run(np.add, total, joint.kick(joint.before.y, p))
    ends = [end for end in ends if np.isfinite(end[0]) and solve.varies(end[0])]
    if width and not all(_is_smooth(f, float(end), towards) for end, towards, _ in ends):
        return solve.run(np.add, total, _stretched(solve, lifted, low, high, rule))
    if width and solve.varies(p):
        total = solve.run(np.add, total, _with_constant_limits(solve, system, p, limits, rule))
    for end, towards, sign in ends:
        start = np.nextafter(float(end), float(end) + towards)
        for node, weight in gauss_rule(solve.order):
            x, step = solve.run(_node, end, start, node, sign * weight)
            share = solve.run(np.multiply, step, solve.run(system, x, p))
            total = solve.run(np.add, total, share)
    return total


def _with_constant_limits(
    solve: Solve, system: System, p: Vector, limits: tuple[float, float], rule: Quadrature
) -> Vector:
    integral = Integral(solve.site, system, limits, rule)
    kicks = integral.kicks(solve.constant(p), solve.order)
    total = solve.run(integral, p)
    for kick in kicks:
        total = solve.run(np.add, total, solve.run(kick, np.float64(0), np.zeros(len(total)), p))
    return total


def _at(f: Function, p: Vector, x: float) -> Vector:
    return f(np.float64(x), p)


@functools.cache
def gauss_rule(order: int) -> list[tuple[float, float]]:
    """Nodes in [0, 1] and weights. On a step of length zero they get `order` derivatives right."""
    nodes, weights = np.polynomial.legendre.leggauss((order + 1) // 2)
    return list(zip(((nodes + 1) / 2).tolist(), (weights / 2).tolist(), strict=True))


def _node(end: Any, start: Any, node: float, weight: float) -> tuple[Any, Any]:
    shift = np.float64(end - stop_gradient(end))
    return start + node * shift, weight * shift


def _is_smooth(f: Function, end: float, inward: float) -> bool:
    """Whether `f` has a finite slope as it nears a limit."""
    nearest = max(abs(inward) * 1e-11, 4 * np.spacing(abs(end)))
    with np.errstate(all="ignore"):
        far, near, close = (f(end + np.copysign(nearest * k, inward)) for k in (1e6, 1e3, 1.0))
        slack = 3e-3 * np.abs(far - near) + 1e-10 * np.abs(far)
        return bool(np.all(np.abs(near - close) <= slack))


def _stretched(solve: Solve, lifted: Lifted, low: Any, high: Any, rule: Quadrature) -> Vector:
    """The integral in a variable that moves with the limits, and so with a singularity at one."""
    system = lifted.system

    def moved(u: Any, q: Vector) -> Vector:
        return q[-1] * system(q[-2] + q[-1] * u, q[:-2])

    if np.isfinite(low) and np.isfinite(high):
        origin, scale, limits = low, solve.run(np.subtract, high, low), (0.0, 1.0)
    elif np.isfinite(low):
        origin, scale, limits = low, 1.0, (0.0, float(high))
    else:
        origin, scale, limits = high, 1.0, (float(low), 0.0)
    q = solve.run(np.concatenate, [lifted.p, solve.run(np.array, [origin, scale], np.float64)])
    rule = rule._replace(points=tuple((x - origin) / scale for x in rule.points))
    return _with_constant_limits(solve, system.derived(moved), q, limits, rule)
