import cmath
import math

import numpy as np

from s2s.runtime import elementary
from samples import complex_normal, normal, sample, uniform

X, Y, Z = 3 * normal(2, 3), uniform(0.5, 2, 3), complex_normal(3)
NEAR_ZERO = np.array([0.0, 1e-9, -0.1, 0.17, 2.3])
ONE_COMPLEX = [
    *(cmath.exp, cmath.sqrt, cmath.log, cmath.log10, cmath.sin, cmath.cos, cmath.tan, cmath.sinh),
    *(cmath.cosh, cmath.tanh, cmath.asin, cmath.acos, cmath.atan, cmath.asinh, cmath.acosh),
    *(cmath.atanh, cmath.phase, cmath.polar),
]
SCALAR = {"single": False}

SAMPLES = [
    *sample([np.sinc, np.i0], NEAR_ZERO),
    *sample([elementary.sinc_derivative, elementary.bessel_i], NEAR_ZERO, 2),
    *sample(np.kaiser, 5, 3.0),
    *sample(np.angle, Z, deg=True),
    *sample(np.unwrap, X, period=2.5),
    *sample(np.heaviside, np.array([-1, 0, 2]), Y),
    *sample([np.copysign, np.nextafter, np.fmod], X, -Y),
    *sample(np.ldexp, X, np.array([-1, 0, 3])),
    *sample([np.modf, np.frexp, np.real_if_close], X),
    *sample(
        np.nan_to_num, X, via=lambda f, a: f(a + np.where([1, 0, 1], 0, np.nan).astype(a.dtype))
    ),
    *sample(np.nan_to_num, X, 0.5, via=lambda f, a, top: f(np.where(a > 0, np.inf, a), posinf=top)),
    *sample([math.lgamma, math.gamma, math.frexp, math.modf], 2.6, **SCALAR),
    *sample(math.lgamma, -1.3, **SCALAR),
    *sample(elementary.polygamma, 0.7, 1, **SCALAR),
    *sample([math.copysign, math.fmod, math.remainder], 2.6, -0.7, **SCALAR),
    *sample(math.ldexp, 2.6, 3, **SCALAR),
    *sample(getattr(math, "fma", None), 2.6, -0.7, 0.3, **SCALAR),
    *sample(math.fsum, Y),
    *sample(math.fsum, Y, via=lambda f, a: f(x * x for x in a), static=None),
    *sample([math.dist, getattr(math, "sumprod", None)], (0.5, 1.0, 2.0), [0.5, 1.0, 0.3]),
    *sample(ONE_COMPLEX, -0.6 + 0.8j, **SCALAR),
    *sample([cmath.sqrt, cmath.asin, cmath.acosh], -1.7, **SCALAR),
    *sample([cmath.rect, cmath.log], 1.3, 0.4, **SCALAR),
]
