"""With its seed fixed a draw is a plain function, so the checker also compares the streams."""

import numpy as np
from numpy.random import Generator, RandomState

from samples import Fixed, normal, positive_definite, sample, uniform

V, M, SCALES = normal(3), normal(4, 3), uniform(0.5, 2, 2, 1)
FIRST_ORDER = {"second": False, "single": False}
PARAMETERS = {
    "normal": (V, SCALES),
    "lognormal": (0.2, 0.7),
    "uniform": (V, 4.0, (2, 3)),
    "exponential": (SCALES,),
    "gamma": (2, 0.7, 3),
    "rayleigh": (0.7,),
    "laplace": (0.2, 0.7, 6),
    "logistic": (V, 0.7),
    "gumbel": (V, SCALES),
    "weibull": (SCALES,),
    "pareto": (1.5, 3),
    "power": (1.5,),
    "triangular": (-1.0, 0.2, 2.0, 6),
    "multivariate_normal": (V, Fixed(positive_definite(3, 3)), 2),
    "choice": (V, (2, 2)),
    "permutation": (M,),
}


def modern(method, /, *args, **kwargs):
    rng = np.random.default_rng(5)
    return method(rng, *args, **kwargs), rng.random()


def legacy(method, *args):
    rng = RandomState(5)
    return method(rng, *args), rng.rand()


def global_stream(function, *args):
    np.random.seed(5)
    return function(*args), np.random.randn(2)


def correlated(method, mean, factor, /, **options):
    return modern(method, mean, factor @ factor.T, **options)


def shuffled(method, a, *args):
    rng, whole = np.random.default_rng(5), a * a
    method(rng, whole[1:], *args)
    return whole, rng.random()


def globally_shuffled(function, a):
    np.random.seed(5)
    items = [a[0], a[1] * a[2], a[2], a[0] * a[1]]
    function(items)
    return items[0] * items[1] + items[3]


def refilled(method, a, *args):
    noise = (a * a).T
    first = np.sin(noise)
    method(np.random.default_rng(5), *args, out=noise)
    return first * noise


SAMPLES = [
    *sample(Generator.normal, 0.2, 0.7, via=modern),
    *sample(RandomState.normal, V, SCALES, via=legacy, **FIRST_ORDER),
    *sample(Generator.multivariate_normal, V, M.T, method="cholesky", via=correlated),
    *sample(Generator.choice, M, 2, False, axis=1, via=modern, **FIRST_ORDER),
    *sample(Generator.permuted, np.asfortranarray(M), via=modern, **FIRST_ORDER),
    *sample(Generator.permuted, M, axis=1, via=modern, **FIRST_ORDER),
    *sample(Generator.shuffle, M, 1, via=shuffled, **FIRST_ORDER),
    *sample(np.random.shuffle, V, via=globally_shuffled, static=None, **FIRST_ORDER),
    *sample(Generator.standard_gamma, M.T, 2, via=refilled, **FIRST_ORDER),
    *sample(
        [Generator.random, Generator.standard_normal, Generator.standard_exponential],
        M,
        via=refilled,
        **FIRST_ORDER,
    ),
]
for name, given in PARAMETERS.items():
    SAMPLES += sample(getattr(Generator, name), *given, via=modern, **FIRST_ORDER)
    SAMPLES += sample(getattr(np.random, name), *given, via=global_stream, **FIRST_ORDER)
