import numpy as np

import s2s
from s2s.ir import markers
from samples import normal, sample

softplus = s2s.custom_jvp(lambda x: np.log1p(np.exp(x)))
softplus.defjvp(lambda x, dx: (softplus(x[0]), dx[0] / (1 + np.exp(-x[0]))))

# A marker cannot be called. This is the call that compiles to it.
SAMPLES = sample(markers.WITH_SLOPE, normal(3), via=lambda _, x: softplus(x))
