"""`scipy.special`: Bessel, Airy and Struve functions, and integrals such as `expi` and `sici`."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from scipy import special

from s2s.libraries.scipy.special.parameters import (
    doubled,
    lowered,
    value_in_double,
    with_parameters,
)
from s2s.rules.masked_nans import level_at_infinity
from s2s.rules.queries import literal
from s2s.rules.registry import Array, Partials, composite, elementwise, general, observed, optional
from s2s.runtime.helpers import absorbing_mul, quiet_div, quiet_power
from s2s.runtime.special import quiet_log
from s2s.runtime.special_tails import hankel_tail


@elementwise(special.j0)
def j0(out: Array, x: Array, /) -> Array:
    return -special.j1(x)


@elementwise(special.j1)
def j1(out: Array, x: Array, /) -> Array:
    return 0.5 * (special.j0(x) - special.jv(2.0, x))


@elementwise(special.y0, singular=True)
def y0(out: Array, x: Array, /) -> Array:
    return -special.y1(x)


@elementwise(special.y1, singular=True)
def y1(out: Array, x: Array, /) -> Array:
    return special.y0(x) - quiet_div(out, x)


@elementwise(special.i0)
def i0(out: Array, x: Array, /) -> Array:
    return special.i1(x)


@elementwise(special.i1)
def i1(out: Array, x: Array, /) -> Array:
    return 0.5 * (special.i0(x) + special.iv(2.0, x))


@elementwise(hankel_tail, literal=("sign", "order"))
def next_hankel_tail(
    out: Array, v: Array, x: Array, is_far: Array, sign: int = 1, order: int = 0
) -> Partials:
    return None, hankel_tail(v, x, is_far, sign, order + 1), None


def _is_far(v: Array, x: Array) -> Array:
    """Where the recurrences of the scaled functions cancel, and Hankel's series is exact."""
    return np.real(x) > 30.0 + 0.5 * v * v


def _ive_slope(usual: Array, v: Array, x: Array) -> Array:
    size = np.abs(x)
    is_far = _is_far(v, size)
    side = np.where(v % 2 == 0, np.sign(x), 1.0)  # the slope of an even function is odd
    far = side * hankel_tail(v, size, is_far, -1, 1) / math.sqrt(2.0 * math.pi)
    return np.where(is_far, far, usual)


def _kve_slope(usual: Array, v: Array, x: Array) -> Array:
    is_far = _is_far(v, x)
    return np.where(is_far, math.sqrt(0.5 * math.pi) * hankel_tail(v, x, is_far, 1, 1), usual)


@elementwise(special.i0e)
def i0e(out: Array, x: Array, /) -> Array:
    out, x = value_in_double(special.i0e, out, x), doubled(x)
    return _ive_slope(special.i1e(x) - np.sign(x) * out, 0.0, x)


@elementwise(special.i1e)
def i1e(out: Array, x: Array, /) -> Array:
    out, x = value_in_double(special.i1e, out, x), doubled(x)
    return _ive_slope(0.5 * (special.i0e(x) + special.ive(2.0, x)) - np.sign(x) * out, 1.0, x)


@elementwise(special.k0, singular=True)
def k0(out: Array, x: Array, /) -> Array:
    return -special.k1(x)


@elementwise(special.k1, singular=True)
def k1(out: Array, x: Array, /) -> Array:
    return -(special.k0(x) + quiet_div(out, x))


@elementwise(special.k0e, singular=True)
def k0e(out: Array, x: Array, /) -> Array:
    out, x = value_in_double(special.k0e, out, x), doubled(x)
    return _kve_slope(out - special.k1e(x), 0.0, x)


@elementwise(special.k1e, singular=True)
def k1e(out: Array, x: Array, /) -> Array:
    out, x = value_in_double(special.k1e, out, x), doubled(x)
    return _kve_slope(out - special.k0e(x) - quiet_div(out, x), 1.0, x)


def _define_cylinder(function: Any, below: float, above: float, scaling: complex = 0.0) -> None:
    """A function whose slope is `below` and `above` times its neighbours in order.

    One that SciPy multiplies by `exp(scaling * z)` has that factor's slope too.
    """

    @with_parameters(function, 1, singular=True)
    def cylinder(out: Array, v: Array, z: Array, /) -> Partials:
        slope = below * function(v - 1, z) + above * function(v + 1, z)
        return None, slope + scaling * out if scaling else slope


for _function in (special.jv, special.yv, special.yn, special.hankel1, special.hankel2):
    _define_cylinder(_function, 0.5, -0.5)
_define_cylinder(special.hankel1e, 0.5, -0.5, -1j)
_define_cylinder(special.hankel2e, 0.5, -0.5, 1j)
_define_cylinder(special.iv, 0.5, 0.5)
_define_cylinder(special.kv, -0.5, -0.5)
_define_cylinder(special.kn, -0.5, -0.5)


@with_parameters(special.kve, 1, singular=True)
def kve(out: Array, v: Array, z: Array, /) -> Partials:
    out, v, z = value_in_double(special.kve, out, v, z), doubled(v), doubled(z)
    return None, _kve_slope(out - 0.5 * (special.kve(v - 1, z) + special.kve(v + 1, z)), v, z)


@with_parameters(special.ive, 1, singular=True)
def ive(out: Array, v: Array, z: Array, /) -> Partials:
    if np.iscomplexobj(z):
        raise NotImplementedError("write it as `iv(v, z) * np.exp(-abs(z.real))` for complex `z`")
    out, v, z = value_in_double(special.ive, out, v, z), doubled(v), doubled(z)
    usual = 0.5 * (special.ive(v - 1, z) + special.ive(v + 1, z)) - np.sign(z) * out
    return None, _ive_slope(usual, v, z)


def _define_derivative(derivative: Any, function: Any, below: float, above: float) -> None:
    @composite(derivative)
    def of_order(v: Array, z: Array, n: Any = 1) -> Array:
        count, total = operator.index(literal(n)), 0.0
        if count < 0:
            raise ValueError("`n` must be a non-negative integer")
        for k in tuple(range(count + 1)):  # an unsigned order wraps round, as in SciPy
            weight = math.comb(count, k) * below ** (count - k) * above**k
            total = total + weight * function(v - count + 2 * k, z)
        return total


_define_derivative(special.jvp, special.jv, 0.5, -0.5)
_define_derivative(special.yvp, special.yv, 0.5, -0.5)
_define_derivative(special.h1vp, special.hankel1, 0.5, -0.5)
_define_derivative(special.h2vp, special.hankel2, 0.5, -0.5)
_define_derivative(special.ivp, special.iv, 0.5, 0.5)
_define_derivative(special.kvp, special.kv, -0.5, -0.5)


def _define_spherical(function: Any, below: float, above: float) -> None:
    lacks_the_left = bool(np.isnan(observed(function, 1, -1.0)))

    def slope(n: Array, z: Array) -> Array:
        n = np.asarray(n).astype(int)  # as SciPy does, so the function is flat in its order
        lower, upper = function(lowered(n), z), function(n + 1, z)
        if lacks_the_left and not np.iscomplexobj(z):  # of order 0 it has a value there
            upper = np.where((z < 0) & (n == 0), -function(1, -z), upper)
        return (below * n * lower + above * (n + 1) * upper) / (2 * n + 1)

    @elementwise(function, singular=True)
    def spherical(out: Array, n: Array, z: Array) -> Partials:
        return None, slope(n, z)

    @composite(function)
    def value_or_slope(n: Array, z: Array, derivative: bool = False) -> Array:
        return slope(n, z) if derivative else function(n, z)


_define_spherical(special.spherical_jn, 1.0, -1.0)
_define_spherical(special.spherical_yn, 1.0, -1.0)
_define_spherical(special.spherical_in, 1.0, 1.0)
_define_spherical(special.spherical_kn, -1.0, -1.0)


def _struve_source(v: Array, x: Array) -> Array:
    return quiet_power(0.5 * x, v) * special.rgamma(v + 1.5) / math.sqrt(math.pi)


def _struve_slope(out: Array, v: Array, x: Array, lower: Array, rest: Array) -> Array:
    """The terms of `rest` cancel at a large `x`, and at order 0 the slope of `lower` near 0."""
    is_large = np.abs(x) > 1.0
    small = np.where(v == 0, rest, 0.5 * (lower + rest))
    return np.where(is_large, lower - v * out / np.where(is_large, x, 1.0), small)


@with_parameters(special.struve, 1, singular=True)
def struve(out: Array, v: Array, x: Array, /) -> Partials:
    rest = _struve_source(v, x) - special.struve(v + 1, x)
    return None, _struve_slope(out, v, x, special.struve(v - 1, x), rest)


@with_parameters(special.modstruve, 1, singular=True)
def modstruve(out: Array, v: Array, x: Array, /) -> Partials:
    rest = _struve_source(v, x) + special.modstruve(v + 1, x)
    return None, _struve_slope(out, v, x, special.modstruve(v - 1, x), rest)


@general(special.airy)
def airy(d_z: Array, out: Partials, z: Array, /) -> Partials:
    ai, ai_slope, bi, bi_slope = out
    return d_z * ai_slope, d_z * (z * ai), d_z * bi_slope, d_z * (z * bi)


@elementwise(special.exp1, singular=True)
def exp1(out: Array, x: Array, /) -> Array:
    return -quiet_div(np.exp(-x), x)


@elementwise(special.expi, singular=True)
def expi(out: Array, x: Array, /) -> Array:
    return quiet_div(np.exp(x), x)


@with_parameters(special.expn, 1, singular=True)
def expn(out: Array, n: Array, x: Array, /) -> Partials:
    return None, -np.where(n == 0, out + quiet_div(out, x), special.expn(lowered(n), x))


@general(special.sici, singular=True)
def sici(d_x: Array, out: Partials, x: Array, /) -> Partials:
    of_sine, of_cosine = np.sinc(x / math.pi), quiet_div(np.cos(x), x)
    return d_x * level_at_infinity(of_sine, x), absorbing_mul(d_x, level_at_infinity(of_cosine, x))


@general(special.shichi, singular=True)
def shichi(d_x: Array, out: Partials, x: Array, /) -> Partials:
    ratio = np.sinc(x * (1j / math.pi))  # `sinh(x) / x`
    ratio = ratio if np.iscomplexobj(x) else np.real(ratio)
    return d_x * ratio, absorbing_mul(d_x, quiet_div(np.cosh(x), x))


@general(special.fresnel)
def fresnel(d_z: Array, out: Partials, z: Array, /) -> Partials:
    angle = (0.5 * math.pi) * z * z
    return d_z * level_at_infinity(np.sin(angle), z), d_z * level_at_infinity(np.cos(angle), z)


@elementwise(special.spence, singular=True)
def spence(out: Array, z: Array, /) -> Array:
    # `log(z) / (1 - z)` is 0 / 0 at 1, and its own slope cancels near there.
    z = doubled(z)
    gap = 1.0 - z
    is_near = np.abs(gap) < 1e-3
    series = 1.0 + gap * (1 / 2 + gap * (1 / 3 + gap * (1 / 4 + gap / 5)))
    return np.where(is_near, -series, quiet_log(z) / np.where(is_near, 1.0, gap))


@with_parameters(special.wright_bessel, 2)
def wright_bessel(out: Array, a: Array, b: Array, x: Array, /) -> Partials:
    return None, None, special.wright_bessel(a, a + b, x)


@with_parameters(optional(special, "log_wright_bessel"), 2, singular=True)
def log_wright_bessel(out: Array, a: Array, b: Array, x: Array, /) -> Partials:
    # Where the difference has lost its digits, the leading asymptotic term has more.
    is_far = out > 1e8
    far = np.where(is_far, a * x, 1.0) ** (-a / (1.0 + a))
    gap = np.where(is_far, 0.0, special.log_wright_bessel(a, a + b, x) - out)
    return None, None, far * np.exp(gap)
