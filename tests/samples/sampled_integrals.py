import numpy as np
from scipy import integrate

from samples import normal, sample, uniform

Y, X = normal(6, 2), np.cumsum(uniform(0.5, 1.5, 6, 2), axis=0)
RULES = [integrate.simpson, integrate.cumulative_trapezoid, integrate.cumulative_simpson]
FIRST = {"single": False, "second": False}

SAMPLES = [
    *sample([integrate.trapezoid, *RULES], Y, x=X[:, 0], axis=0, single=False),
    *sample(RULES, Y[:5], x=X[:5], axis=0, **FIRST),
    *sample(RULES, Y[:5, 0], dx=0.3, second=False),
    *sample(RULES, Y[:, 0], dx=0.3, **FIRST),
    *sample(RULES, Y, **FIRST),
    *sample(integrate.cumulative_trapezoid, Y.T, initial=0, **FIRST),
    *sample(integrate.cumulative_simpson, Y, dx=X[:1], axis=0, initial=Y[:1] + 1, **FIRST),
    *sample(integrate.romb, normal(9, 2), 0.3, axis=0, single=False),
]
