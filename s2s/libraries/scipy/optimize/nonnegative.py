"""`scipy.optimize.nnls`: ordinary least squares in the unknowns that came out positive."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import optimize

from s2s.extend.implicit import constant_call
from s2s.extend.tracking import run_time_composite
from s2s.rules.registry import Array
from s2s.runtime.helpers import detach


@run_time_composite(optimize.nnls)
def nnls(A: Any, b: Any, *args: Any, **kwargs: Any) -> tuple[Array, float]:
    if np.iscomplexobj(A) or np.iscomplexobj(b):
        raise NotImplementedError("its operands must be real")
    x, _ = constant_call(optimize.nnls, A, b, *args, **kwargs)
    A, b, is_free = np.asarray(A, np.float64), np.ravel(np.asarray(b, np.float64)), x > 0
    if is_free.any():
        again = np.linalg.lstsq(A[:, is_free], b, rcond=0.0)[0]
        x[is_free] += again - detach(again)
    return x, float(np.linalg.norm(A @ x - b))
