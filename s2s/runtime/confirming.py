"""Plain calls of a library, by which a rule checks itself on unusual arguments."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.runtime.refusals import refusal


def is_extreme(*values: Any) -> bool:
    """Whether an entry is not finite, or so large that a product of a few would overflow."""
    return not all(float(abs(np.vdot(value, value))) < 1e200 for value in values)


def has_order(a: Any, order: str) -> bool:
    return bool(a.flags[order])


def vet(function: Any, /, *args: Any, **kwargs: Any) -> None:
    """Raise what the library raises."""
    function(*args, **kwargs)


def turn_down(why: str, function: Any, /, *args: Any, **kwargs: Any) -> None:
    """Raise what the library raises, or else refuse."""
    function(*args, **kwargs)
    raise refusal(f"`{function.__name__}` has no rule where {why}.")


def refuse(why: str) -> None:
    raise refusal(why)


def own_result(like: Any, part: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    found = function(*args, **kwargs)
    found = np.array(found if part is None else found[part])
    if found.shape != np.shape(like) or found.dtype != np.result_type(like):
        raise refusal(f"the rule for `{function.__name__}` does not fit these arguments.")
    return found if isinstance(like, np.ndarray) else type(like)(found)


def overruled(x: Any, value: Any, name: str = "", if_equal: bool = True) -> Any:
    """`value`. It has the derivative of `x` at most `if_equal`, and else that is refused."""
    return value.copy()


AT_THE_EDGE = (
    "its operands are huge, infinite, NaN or at the edge of its domain,\n"
    "where the value depends on how the library computes it."
)


def agrees(x: Any, value: Any) -> bool:
    is_finite = np.isfinite(value)
    x, value = np.asarray(x)[is_finite], np.asarray(value)[is_finite]
    tolerance = np.finfo(value.dtype).eps ** 0.5 * np.abs(value).max(initial=0.0)
    return bool(np.all(np.abs(x - value) <= tolerance))


def require_agreement(x: Any, value: Any, name: str, if_equal: bool) -> float:
    if not if_equal or not agrees(x, value):
        raise refusal(f"no derivative is known for `{name}` here: {AT_THE_EDGE}")
    return 1.0
