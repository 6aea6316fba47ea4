"""Compare the derivatives of one function with mpmath's. docs/digits.md states the criterion."""

import dataclasses
import functools
import itertools
import warnings
import zlib
from collections.abc import Callable

import mpmath as mp
import numpy as np

import s2s

ROUNDINGS = 64
PRECISIONS = (320, 700, 1500, 3400)
STEP = mp.ldexp(1, -85)


@dataclasses.dataclass
class Case:
    name: str
    function: Callable
    exact: Callable
    ranges: tuple
    fixed: int = 0
    """How many leading arguments are not differentiated."""
    takes_arrays: bool = True
    absolute_slope: bool = False
    """Where the slope is nearly 0, its error is absolute: a few roundings of 1."""


class NoReferenceError(Exception):
    """mpmath has no finite real value on both sides of the point."""


class Reference:
    """The exact derivatives at a point, by differences in as many bits as they need."""

    def __init__(self, exact, point, info):
        self.exact, self.info = exact, info
        self.point = [mp.mpf(float(x)) for x in point]
        least = STEP * min([1, *(abs(x) for x in self.point if x)])
        self.steps = [STEP * (abs(x) or least) for x in self.point]
        self.value = functools.cache(self._value)

    def _value(self, offsets, bits):
        moved = [x + k * h for x, k, h in zip(self.point, offsets, self.steps, strict=True)]
        try:
            value = mp.mpmathify(self.exact(*moved))
        except (ArithmeticError, ValueError, mp.libmp.NoConvergence) as error:
            raise NoReferenceError from error
        if mp.im(value) or not mp.isfinite(value):
            raise NoReferenceError
        return mp.re(value)

    def derivative(self, places):
        for bits in PRECISIONS:
            with mp.workprec(bits):
                total, size = 0, 0
                for signs in itertools.product((1, -1), repeat=len(places)):
                    offsets = [0] * len(self.point)
                    for place, sign in zip(places, signs, strict=True):
                        offsets[place] += sign
                    value = self.value(tuple(offsets), bits)
                    total, size = total + mp.fprod(signs) * value, max(size, abs(value))
                span = mp.fprod(2 * self.steps[place] for place in places)
                if mp.ldexp(size, 90 - bits) <= max(abs(total), float(self.info.tiny) * span):
                    return total / span
        raise NoReferenceError


def allowances(case, reference, places, value):
    """The terms of the error that is allowed, the cheap ones first."""
    eps, point = float(reference.info.eps), reference.point
    size = abs(reference.derivative(places))
    kept = eps ** (2 / 3)
    yield kept * size + float(reference.info.tiny) / eps
    if exact_value := reference.derivative(()):
        yield ROUNDINGS * size * abs(float(value) / exact_value - 1)
    if case.absolute_slope:
        yield ROUNDINGS * eps
    if len(places) == 2:
        for one, other in (places, places[::-1]):
            yield kept * abs(reference.derivative((one,))) / max(abs(point[other]), 1)
    for place in range(case.fixed, len(point)):
        move = max(eps * abs(point[place]), reference.steps[place])
        yield ROUNDINGS * move * abs(reference.derivative((*places, place)))


def is_in_range(reference, places):
    """Whether the derivative and those below it are normal floats, with room to spare."""
    info = reference.info
    lower = [(), *((place,) for place in places)]
    sizes = [abs(reference.derivative(some)) for some in lower]
    if any(0 < size < float(info.tiny) / float(info.eps) for size in sizes):
        return False
    return max(*sizes, abs(reference.derivative(places))) < float(info.max) * float(info.eps)


def computed(case, columns):
    """Yields the places of the arguments, the mode, and that derivative at each point."""

    def at_each(function):
        if case.takes_arrays:
            return function(*columns)
        return [one(function, point) for point in zip(*(c.tolist() for c in columns), strict=True)]

    def one(function, point):
        try:
            return function(*point)
        except (ArithmeticError, ValueError):
            return np.nan

    def forward(function, place):
        tangent = s2s.tangent(function, place)
        return at_each(lambda *args: tangent(*args, tangent=np.ones_like(args[place])[()])[1])

    yield (), "plain", at_each(case.function)
    varying = range(case.fixed, len(columns))
    for first in varying:
        slope = s2s.elementwise_grad(case.function, first)
        yield (first,), "reverse", at_each(slope)
        yield (first,), "forward", forward(case.function, first)
        for second in varying:
            if second >= first:
                yield (first, second), "forward over reverse", forward(slope, second)
            if second <= first:
                yield (second, first), "reverse twice", at_each(s2s.elementwise_grad(slope, second))


def judge(case, dtype, count, seed):
    """How many derivatives were compared, and a line for each one that is off."""
    info, rng = np.finfo(dtype), np.random.default_rng([seed, zlib.crc32(case.name.encode())])
    points = np.array([[draw(rng, info) for draw in case.ranges] for _ in range(count)], dtype)
    with warnings.catch_warnings(action="ignore"):
        (_, _, values), *results = computed(case, list(points.T.copy()))
    compared, faults = 0, []
    for k in np.flatnonzero(np.isfinite(values)):
        reference = Reference(case.exact, points[k], info)
        for places, mode, found in results:
            try:
                if not is_in_range(reference, places):
                    continue
                right = reference.derivative(places)
                limits = itertools.accumulate(allowances(case, reference, places, values[k]))
                is_right = any(abs(float(found[k]) - right) <= limit for limit in limits)
            except NoReferenceError:
                continue
            compared += 1
            if not is_right:
                call = f"{case.name}({', '.join(map(str, points[k]))}) {info.dtype}"
                faults.append(f"{call} in {places}, {mode}: {found[k]!s}, not {float(right)}")
    return compared, faults
