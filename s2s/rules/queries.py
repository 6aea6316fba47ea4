"""Questions about a rule's arguments, answered at compile time, and helpers that ask them."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from s2s.rules.registry import Array, Axes

COMPENSATED = {
    cls for cls, since in [(float, (3, 12)), (complex, (3, 14))] if sys.version_info >= since
}
"""The classes for which the built-in `sum` makes up for rounding errors."""


def is_compensated(total: Any) -> bool:
    return type(total) in COMPENSATED


def is_literal(value: Any) -> bool:
    """Whether `value` is known at compile time, so that a test of it costs nothing."""
    return False


def literal(value: Any) -> Any:
    """`value`, an int or a tuple of ints, made known at compile time.

    The code is compiled again for each new value, so this is for axes and orders, not for sizes.
    """
    return value


def has_rank(a: Array) -> bool:
    """Whether the number of axes of `a` is known at compile time."""
    return True


def is_fixed(items: Any) -> bool:
    """Whether `items` is a tuple, or a list whose length is known at compile time."""
    return isinstance(items, tuple | list)


def is_sequence(value: Any) -> bool:
    """Whether an option holds several values: as a tuple, a list or an array."""
    return is_fixed(value) or np.ndim(value) > 0


def conj(a: Array) -> Array:
    return np.conj(a) if np.iscomplexobj(a) else a


def axis_tuple(axis: Axes, ndim: int) -> tuple[int, ...]:
    """The axes that a reduction's `axis` names, counted from the front."""
    axis = literal(axis)
    if axis is None:
        return tuple(range(ndim))
    return (
        tuple([k % ndim for k in axis])
        if isinstance(axis, tuple | list | range)
        else (axis % ndim,)
    )


def distinct_axes(axis: Axes, ndim: int) -> tuple[int, ...]:
    """`axis_tuple` for a composite, where no call of NumPy's would reject a wrong axis."""
    if isinstance(axis, np.ndarray):
        axis = tuple([int(k) for k in axis]) if axis.ndim else int(axis)
    axis = literal(axis)
    for k in axis if isinstance(axis, tuple | list | range) else () if axis is None else (axis,):
        if not -ndim <= k < ndim:
            raise AxisError(k, ndim)
    axes = axis_tuple(axis, ndim)
    if any([axes.index(k) != place for place, k in enumerate(axes)]):
        raise ValueError("repeated axis")
    return axes


def along(axis: int, part: Any) -> tuple[Any, ...]:
    """The index that applies `part` to one axis of an array of any rank."""
    axis = literal(axis)
    if axis < 0:
        return (..., part, *(slice(None),) * (-1 - axis))
    return (*(slice(None),) * axis, part)


def at_run_time() -> Any:
    """Makes a composite give up, so that the call is left to the function's run-time rule."""
    raise NotImplementedError("these arguments are differentiated only at run time")
