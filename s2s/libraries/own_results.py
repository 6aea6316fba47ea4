"""Give an array that a library has computed the derivative of a formula for it."""

from __future__ import annotations

import numpy as np

from s2s.extend.audit import accounted_for
from s2s.extend.tracking import Level
from s2s.rules.registry import Array
from s2s.runtime.spectral import with_value


def _write(target: Array, value: Array, formula: Array) -> None:
    formula = formula if np.iscomplexobj(value) else np.real(formula)
    target[...] = with_value(np.broadcast_to(formula, value.shape).astype(value.dtype), value)


def store(level: Level, target: Array, value: Array, formula: Array) -> Array:
    """`target[...] = value`, with the derivative of `formula`. Returns the target."""
    level.call(_write, target.view(np.ndarray), np.array(value), formula)
    return accounted_for(target)
