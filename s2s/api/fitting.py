"""The Jacobian in the form that `scipy.optimize.curve_fit` calls."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.api.transforms import Function, jacfwd


def _at(parameters: Any, model: Function, x: Any) -> Any:
    return model(x, *parameters)


class _CurveJacobian:
    def __init__(self, model: Function, backend: str) -> None:
        if not callable(model):
            raise TypeError(f"curve_jacobian needs a function, and was given {model!r}")
        self.model, self.jacobian = model, jacfwd(_at, backend=backend)

    def __call__(self, x: Any, *parameters: float) -> Any:
        return self.jacobian(np.array(parameters, float), self.model, x)


def curve_jacobian(model: Function, *, backend: str = "numpy") -> Function:
    """For `curve_fit`'s `jac`: `model(x, a, b, ...)` gets one column for each of `a, b, ...`."""
    return _CurveJacobian(model, backend)
