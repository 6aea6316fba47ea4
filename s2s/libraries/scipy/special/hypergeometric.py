"""`scipy.special`: hypergeometric functions, orthogonal polynomials and elliptic integrals."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from s2s.libraries.scipy.special.parameters import (
    doubled,
    lowered,
    value_in_double,
    with_parameters,
)
from s2s.rules.registry import Array, Partials, composite, elementwise, general, observed, optional
from s2s.runtime.helpers import guarded_div, guarded_mul, quiet_div, quiet_power
from s2s.runtime.special_tails import elliptic_slope


@with_parameters(special.hyp0f1, 1)
def hyp0f1(out: Array, v: Array, z: Array, /) -> Partials:
    return None, quiet_div(special.hyp0f1(v + 1, z), v)


_FAILS_OFF_THE_AXIS = bool(observed(special.hyp1f1, 0.7, 1.9, 1 + 0.5j) == 1)


@with_parameters(special.hyp1f1, 2)
def hyp1f1(out: Array, a: Array, b: Array, x: Array, /) -> Partials:
    if _FAILS_OFF_THE_AXIS and np.iscomplexobj(x):
        raise NotImplementedError("this version of SciPy computes it wrongly for a complex `x`")
    return None, None, guarded_mul(guarded_div(a * 1.0, b), special.hyp1f1(a + 1, b + 1, x))


@with_parameters(special.hyp2f1, 3, singular=True)
def hyp2f1(out: Array, a: Array, b: Array, c: Array, z: Array, /) -> Partials:
    weight = guarded_div(a * b * 1.0, c)
    return None, None, None, guarded_mul(weight, special.hyp2f1(a + 1, b + 1, c + 1, z))


@with_parameters(special.hyperu, 2, singular=True)
def hyperu(out: Array, a: Array, b: Array, x: Array, /) -> Partials:
    return None, None, guarded_mul(-1.0 * a, special.hyperu(a + 1, b + 1, x))


def _gegenbauer_slope(n: Array, alpha: Array, x: Array) -> Array:
    return guarded_mul(2.0 * alpha * (n != 0), special.eval_gegenbauer(lowered(n), alpha + 1.0, x))


@with_parameters(special.eval_gegenbauer, 2)
def gegenbauer(out: Array, n: Array, alpha: Array, x: Array, /) -> Partials:
    return None, None, _gegenbauer_slope(n, alpha, x)


@with_parameters(special.eval_legendre, 1)
def legendre(out: Array, n: Array, x: Array, /) -> Partials:
    return None, _gegenbauer_slope(np.maximum(n, -n - 1), 0.5, x)


@with_parameters(special.eval_chebyt, 1)
def chebyt(out: Array, n: Array, x: Array, /) -> Partials:
    return None, guarded_mul(1.0 * n, special.eval_chebyu(lowered(n), x))


@with_parameters(special.eval_chebyu, 1)
def chebyu(out: Array, n: Array, x: Array, /) -> Partials:
    degree = np.maximum(n, -n - 2) + (n == -1)  # the polynomial of degree -1 is 0
    return None, guarded_mul(np.sign(n + 1.0), _gegenbauer_slope(degree, 1.0, x))


@with_parameters(special.eval_jacobi, 3)
def jacobi(out: Array, n: Array, alpha: Array, beta: Array, x: Array, /) -> Partials:
    lower = special.eval_jacobi(lowered(n), alpha + 1.0, beta + 1.0, x)
    return None, None, None, (0.5 * (n + alpha + beta + 1.0) * (n != 0)) * lower


@with_parameters(special.eval_genlaguerre, 2)
def genlaguerre(out: Array, n: Array, alpha: Array, x: Array, /) -> Partials:
    return None, None, (-1.0 * (n != 0)) * special.eval_genlaguerre(lowered(n), alpha + 1.0, x)


@with_parameters(special.eval_laguerre, 1)
def laguerre(out: Array, n: Array, x: Array, /) -> Partials:
    return None, genlaguerre(out, n, 0.0, x)[2]


@with_parameters(special.eval_hermite, 1)
def hermite(out: Array, n: Array, x: Array, /) -> Partials:
    return None, (2.0 * n) * special.eval_hermite(lowered(n), x)


@with_parameters(special.eval_hermitenorm, 1)
def hermitenorm(out: Array, n: Array, x: Array, /) -> Partials:
    return None, n * special.eval_hermitenorm(lowered(n), x)


@composite(special.eval_sh_legendre)
def shifted_legendre(n: Array, x: Array, /) -> Array:
    return special.eval_legendre(n, 2.0 * x - 1.0)


@composite(special.eval_sh_chebyt)
def shifted_chebyt(n: Array, x: Array, /) -> Array:
    return special.eval_chebyt(n, 2.0 * x - 1.0)


def _lpmv_slope_near_one(m: Array, v: Array, x: Array) -> Array:
    """From the function as a power of `1 - x * x` times a hypergeometric series about 1."""
    size, room, z = np.abs(m), (1.0 - x) * (1.0 + x), 0.5 * (1.0 - x)
    a, b, c = size - v, size + v + 1.0, size + 1.0
    scale = np.where(m > 0, (-1.0) ** size * special.poch(1.0 - a, 2.0 * size), 1.0)
    series = special.hyp2f1(a, b, c, z)
    series_slope = -0.5 * hyp2f1(series, a, b, c, z)[3]
    slope = quiet_power(room, 0.5 * size - 1.0) * (room * series_slope - size * x * series)
    return scale * special.rgamma(c) * 0.5**size * slope


@with_parameters(special.lpmv, 2, singular=True)
def lpmv(out: Array, m: Array, v: Array, x: Array, /) -> Partials:
    room = (1.0 - x) * (1.0 + x)
    # The recurrence is 0 / 0 at the ends. A whole degree has a parity, which mirrors -1 to 1.
    is_near = (room * v * v < 0.5) & (m != 0) & (v >= np.abs(m)) & ((x > 0) | (v % 1 == 0))
    room = np.where(is_near | (m == 0), 1.0, room)
    higher = quiet_div(special.lpmv(m + 1, v, x), np.sqrt(room))
    slope = np.where(m == 0, legendre(out, v, x)[1], -higher - quiet_div(m * x * out, room))
    side = np.where(x < 0, -1.0, 1.0)
    orders = np.where(is_near, doubled(m), 2.0), np.where(is_near, doubled(v), 2.0)
    near = _lpmv_slope_near_one(*orders, np.where(is_near, side * x, 1.0))
    return None, None, np.where(is_near, np.where((v + m) % 2 == 0, side, 1.0) * near, slope)


@with_parameters(optional(special, "sph_harm_y"), 2)
def sph_harm_y(out: Array, n: Array, m: Array, theta: Array, phi: Array, /) -> Partials:
    # The ladder operators give a slope that is finite at the poles too.
    up = np.sqrt(np.maximum((n - m) * (n + m + 1), 0)) * special.sph_harm_y(n, m + 1, theta, phi)
    down = np.sqrt(np.maximum((n + m) * (n - m + 1), 0)) * special.sph_harm_y(n, m - 1, theta, phi)
    in_theta = 0.5 * (up * np.exp(-1j * phi) - down * np.exp(1j * phi))
    # SciPy builds them on the size of the sine.
    in_theta = np.where(np.sin(theta) < 0, -in_theta, in_theta)
    return None, None, np.where(np.abs(m) > n, 0.0, in_theta), 1j * m * out


@elementwise(special.ellipk, singular=True)
def ellipk(out: Array, m: Array, /) -> Array:
    return _first_kind_slope(out, m, 1.0 - m)


@elementwise(special.ellipkm1, singular=True)
def ellipkm1(out: Array, p: Array, /) -> Array:
    return -_first_kind_slope(out, 1.0 - p, p)


def _near_zero(m: Array, reach: float) -> tuple[Array, Array, Array]:
    """Where a closed form in `m` cancels, and arguments that are safe for a series and for it."""
    is_near = np.abs(m) < reach
    return is_near, np.where(is_near, m, 0.0), np.where(is_near, 0.5, m)


def _first_kind_slope(out: Array, m: Array, rest: Array) -> Array:
    is_near, near, far = _near_zero(m, 0.25)
    second_kind = np.where(far == 1, 1.0, special.ellipe(far))  # `rest` may be below rounding
    closed = quiet_div(second_kind - guarded_mul(rest, out), 2.0 * far * rest)
    return np.where(is_near, (math.pi / 8.0) * special.hyp2f1(1.5, 1.5, 2.0, near), closed)


@elementwise(special.ellipe, singular=True)
def ellipe(out: Array, m: Array, /) -> Array:
    is_near, near, far = _near_zero(m, 0.25)
    closed = (out - special.ellipk(far)) / (2.0 * far)
    return np.where(is_near, (-math.pi / 8.0) * special.hyp2f1(0.5, 1.5, 2.0, near), closed)


@elementwise(elliptic_slope, singular=True, literal=("power", "order"))
def next_elliptic_slope(
    out: Array, phi: Array, m: Array, is_mild: Array, power: float = 0.5, order: int = 1
) -> Partials:
    square, weight = np.sin(phi) ** 2, math.prod([k - power for k in tuple(range(order))])
    in_phi = weight * square**order * quiet_power(1.0 - m * square, power - order)
    return in_phi, elliptic_slope(phi, m, is_mild, power, order + 1), None


def _is_mild(phi: Array, m: Array) -> Array:
    """Where the closed forms in `m` cancel, and the integrand is smooth enough for quadrature."""
    size = m * np.sin(np.minimum(np.abs(phi), 0.5 * math.pi)) ** 2
    is_beside_pole = (np.abs(phi) < 0.5 * math.pi) & (np.abs(1.0 - m) < 0.1 * np.cos(phi) ** 2)
    return is_beside_pole | ((size > -0.3) & (size < np.where(np.abs(phi) < 1.5, 0.995, 0.3)))


@elementwise(special.ellipkinc, singular=True)
def ellipkinc(out: Array, phi: Array, m: Array, /) -> Partials:
    out, phi, m = value_in_double(special.ellipkinc, out, phi, m), doubled(phi), doubled(m)
    is_mild = _is_mild(phi, m)
    far, in_phi = np.where(is_mild, 0.5, m), quiet_div(1.0, np.sqrt(1.0 - m * np.sin(phi) ** 2))
    top = special.ellipeinc(phi, far) - 0.5 * far * np.sin(2.0 * phi) * in_phi
    closed = 0.5 * (quiet_div(top, 1.0 - far) - out) / far
    return in_phi, np.where(is_mild, elliptic_slope(phi, m, is_mild, -0.5), closed)


@elementwise(special.ellipeinc, singular=True)
def ellipeinc(out: Array, phi: Array, m: Array, /) -> Partials:
    out, phi, m = value_in_double(special.ellipeinc, out, phi, m), doubled(phi), doubled(m)
    is_mild = _is_mild(phi, m)
    far = np.where(is_mild, 0.5, m)
    closed = 0.5 * (out - special.ellipkinc(phi, far)) / far
    in_m = np.where(is_mild, elliptic_slope(phi, m, is_mild, 0.5), closed)
    return np.sqrt(1.0 - m * np.sin(phi) ** 2), in_m


@general(special.ellipj, operands=2, singular=True)
def ellipj(d_u: Array, d_m: Array, out: Partials, u: Array, m: Array, /) -> tuple[Partials, ...]:
    sn, cn, dn, amplitude = out
    # The amplitude is the inverse of the incomplete integral.
    turn, lag = dn * d_u, -ellipkinc(u, amplitude, m)[1] * d_m
    of_m = (cn * dn * lag, -sn * dn * lag, -m * sn * cn * lag - 0.5 * sn * sn / dn * d_m, dn * lag)
    return (cn * turn, -sn * turn, -m * sn * cn * d_u, turn), of_m
