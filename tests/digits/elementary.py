"""NumPy's and `math`'s functions."""

import math

import mpmath as mp
import numpy as np

from digits.judge import Case
from digits.ranges import CORRELATION, POSITIVE, REAL, above, beside, one_of, real, signed, up_to

ANGLE = one_of(real(12), beside(math.pi / 2, math.pi, -math.pi / 2))
GAMMA = one_of(real(2), up_to(20), beside(-1.0, -2.0, -7.0, 1.0, 1.4616321449683623))
WIDE = one_of(signed(up_to(18)), real(3))

FUNCTIONS = [  # NumPy's name, `math`'s name, the exact function, the ranges
    ("sqrt", "sqrt", mp.sqrt, POSITIVE),
    ("cbrt", "cbrt", lambda x: mp.sign(x) * mp.cbrt(abs(x)), signed(POSITIVE)),
    ("square", None, lambda x: x * x, REAL),
    ("reciprocal", None, lambda x: 1 / x, signed(POSITIVE)),
    ("divide", None, lambda a, b: a / b, REAL, signed(POSITIVE)),
    ("power", "pow", mp.power, POSITIVE, one_of(real(2), 1.0, 2.0)),
    ("exp", "exp", mp.exp, real(3)),
    ("exp2", "exp2", lambda x: 2**x, real(3)),
    ("expm1", "expm1", mp.expm1, real(3)),
    ("log", "log", mp.log, POSITIVE),
    ("log2", "log2", lambda x: mp.log(x, 2), POSITIVE),
    ("log10", "log10", mp.log10, POSITIVE),
    ("log1p", "log1p", mp.log1p, one_of(POSITIVE, above(-1), CORRELATION)),
    ("sin", "sin", mp.sin, ANGLE),
    ("cos", "cos", mp.cos, ANGLE),
    ("tan", "tan", mp.tan, ANGLE),
    ("arcsin", "asin", mp.asin, CORRELATION),
    ("arccos", "acos", mp.acos, CORRELATION),
    ("arctan", "atan", mp.atan, REAL),
    ("arctan2", "atan2", mp.atan2, signed(POSITIVE), REAL),
    ("hypot", "hypot", mp.hypot, signed(POSITIVE), REAL),
    ("sinh", "sinh", mp.sinh, real(3)),
    ("cosh", "cosh", mp.cosh, real(3)),
    ("tanh", "tanh", mp.tanh, real(3)),
    ("arcsinh", "asinh", mp.asinh, REAL),
    ("arccosh", "acosh", mp.acosh, one_of(above(1), POSITIVE)),
    ("arctanh", "atanh", mp.atanh, CORRELATION),
    ("logaddexp", None, lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), WIDE, WIDE),
    ("logaddexp2", None, lambda a, b: mp.log(2**a + 2**b, 2), WIDE, WIDE),
    ("sinc", None, mp.sincpi, one_of(real(12), beside(1.0, 2.0))),
    ("i0", None, lambda x: mp.besseli(0, x), real(3)),
    (None, "erf", mp.erf, real(1.5)),
    (None, "erfc", mp.erfc, real(1.5)),
    (None, "gamma", mp.gamma, GAMMA),
    (None, "lgamma", lambda x: mp.re(mp.loggamma(x)), GAMMA),
]


def _log_cosh(x):
    return mp.log1p(2 * mp.sinh(x / 2) ** 2)


CASES = [
    Case(
        f"{module.__name__}.{name}",
        getattr(module, name),
        exact,
        tuple(ranges),
        takes_arrays=module is np,
        absolute_slope=name == "tanh",
    )
    for in_numpy, in_math, exact, *ranges in FUNCTIONS
    for module, name in [(np, in_numpy), (math, in_math)]
    if name
]
CASES += [
    Case("log_cosh", lambda x: np.log(np.cosh(x)), _log_cosh, (real(3),)),
    Case("softplus", lambda x: np.logaddexp(0.0, x), lambda x: mp.log1p(mp.exp(x)), (WIDE,)),
]
