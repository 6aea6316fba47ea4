"""Rules for special functions whose derivative is known in some of their arguments only."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.ir.nodes import Const, Tree, leaves, made_by
from s2s.ir.types import can_vary
from s2s.rules.registry import Array, Rule, composite, elementwise, unknown
from s2s.rules.shapes import same_shape
from s2s.runtime.special import fixed_parameter

unknown(fixed_parameter, shape=same_shape)


def with_parameters(
    function: Any, count: int, start: int = 0, **properties: Any
) -> Callable[[Rule], Rule]:
    """As `elementwise`, but a derivative in `count` arguments from `start` on is refused.

    The rule gives None for them. That would mean zero, so the primitive takes only parameters that
    cannot vary or that come out of `fixed_parameter`, which no derivative can pass through.
    """
    stop = start + count

    def are_fixed(*args: Tree, **_: Tree) -> bool:
        return all(
            isinstance(value, Const) or not can_vary(value.type) or made_by(value, fixed_parameter)
            for value in leaves(args[start:stop])
        )

    @composite(function)
    def with_fixed_parameters(*args: Array) -> Array:
        fixed = [fixed_parameter(value) for value in args[start:stop]]
        return function(*args[:start], *fixed, *args[stop:])

    return elementwise(function, accepts=are_fixed, **properties)


def is_narrow(x: Array) -> bool:
    return np.result_type(x).char in "efF"


def doubled(x: Array) -> Array:
    """`x` in double precision, for a formula that loses more digits than single can spare."""
    if not is_narrow(x):
        return x
    return np.complex128(x) if np.iscomplexobj(x) else np.float64(x)


def value_in_double(function: Any, out: Array, *args: Array) -> Array:
    """`out`, which is `function(*args)`, in double precision."""
    return function(*[doubled(x) for x in args]) if is_narrow(out) else out


def lowered(n: Array) -> Array:
    """`n - 1`, or 0 at 0, for a recurrence whose term of order -1 has no weight."""
    return n - 1 * (n != 0)
