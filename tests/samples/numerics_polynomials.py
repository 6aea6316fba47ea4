import numpy as np
from numpy.polynomial import (
    Legendre,
    Polynomial,
    chebyshev,
    hermite,
    hermite_e,
    laguerre,
    legendre,
    polynomial,
    polyutils,
)

from s2s.runtime import polynomials
from samples import complex_normal, normal, sample

P, Q, X, Z = normal(4), normal(3), normal(2, 3), complex_normal(3)
DYNAMIC = {"static": None, "single": False, "second": False}
TWICE = DYNAMIC | {"second": True}
VALUES = [
    *(polynomial.polyval, chebyshev.chebval, legendre.legval),
    *(laguerre.lagval, hermite.hermval, hermite_e.hermeval),
]


def evaluated(result):
    return np.polyval(result, 0.7)


def with_a_coefficient_set(_, p, value):
    series = np.poly1d(p)
    series[1], series[5] = value, value * value
    return series(0.7)


def on_a_line(_, x, c):
    return legendre.legval3d(x, 2 * x, [0.1, 0.2, 0.3], c)


SAMPLES = [
    *sample(np.polyval, P, X),
    *sample(np.polyval, [0.5, 2, -1.5], 0.3 + 0.4j),
    *sample(np.polyval, X, Q),
    *sample(polynomials.horner, Z, X),
    *sample([np.polyadd, np.polysub], Q, P),
    *sample(np.polyder, P, 2),
    *sample(np.polyint, P, 2, [0.5, -0.3]),
    *sample(np.polyfit, normal(6), normal(6, 2), 2, **DYNAMIC),
    *sample([np.poly, np.roots], P, **DYNAMIC),
    *sample([np.poly, np.roots], Z, **DYNAMIC),
    *sample(np.poly, 0.5 * np.eye(3), **DYNAMIC),
    *sample(np.roots, 0.5, -1.5, via=lambda f, a, b: f([0, 1, a, b, 0, 0]), **DYNAMIC),
    *sample(polynomials.roots_of, P, via=lambda _, p: np.roots(p), **TWICE),
    *sample([np.polymul, np.polydiv], P, Q, **DYNAMIC),
    *sample(np.polymul, 0.5, Q, via=lambda f, k, q: f([0, 0, k], q), **DYNAMIC),
    *sample(VALUES, 0.3, P),
    *sample(getattr(polyutils, "_as_int", None), Q, via=lambda _, x: chebyshev.chebvander(x, 3)),
    *sample(legendre.leggauss, 0.5, via=lambda f, k: np.exp(k * f(4)[0]) @ f(4)[1]),
    *sample(polyutils.trimseq, P, **DYNAMIC),
    *sample([legendre.legmul, polynomial.polysub], P, Q, **DYNAMIC),
    *sample([chebyshev.cheb2poly, laguerre.lagint], P, **DYNAMIC),
    *sample(np.polyval, Q, P, via=lambda f, p, q: f(p, np.poly1d(q)).coeffs, **DYNAMIC),
    *sample(polyutils.mapdomain, Q, via=lambda _, c: Polynomial(c)(Polynomial(c)).coef, **DYNAMIC),
    *sample(Polynomial.__init__, P, X, via=lambda _, c, x: Polynomial(c)(x)),
    *sample(Polynomial.__init__, Q, 0.3, via=lambda _, c, x: Legendre(c, [0, 2 + x], (-1, 2))(x)),
    *sample(Polynomial.__init__, Q, via=lambda _, x: Polynomial([1, 2, 3])([x[0], x[1]])),
    *sample([polynomial.polyval2d, polynomial.polygrid2d, chebyshev.chebval2d], Q, Q * Q, X),
    *sample(getattr(polyutils, "_valnd", None), Q, normal(2, 2, 3), via=on_a_line),
    # A highest coefficient of zero, which NumPy drops.
    *sample(np.poly1d.__init__, np.zeros(3), Q, via=lambda _, p, x: np.poly1d(p)(x), **TWICE),
    *sample(np.poly1d.__getitem__, np.zeros(3), via=lambda f, p: f(np.poly1d(p), 2), **DYNAMIC),
    *sample(np.poly1d.__setitem__, np.zeros(3), 0.5, via=with_a_coefficient_set, **DYNAMIC),
    *sample(
        [np.poly1d.__mul__, np.poly1d.__truediv__],
        np.zeros(3),
        0.5,
        via=lambda f, p, k: evaluated(f(np.poly1d(p), k).integ()),
        **DYNAMIC,
    ),
    *sample(np.poly1d.__neg__, np.zeros(3), via=lambda f, p: f(np.poly1d(p))(0.7), **DYNAMIC),
    *sample(np.polymul, np.zeros(3), Q, via=lambda f, p, q: evaluated(f(p, q)), **DYNAMIC),
    *sample(
        Legendre.__init__,
        np.zeros(3),
        via=lambda _, c: (Legendre(c) * Legendre.basis(2) + 1).deriv()(0.3),
        **DYNAMIC,
    ),
    *sample(
        polynomial.polyint,
        np.zeros(1),
        via=lambda f, c: polynomial.polyval(0.7, f(c)),
        **DYNAMIC,
    ),
]
