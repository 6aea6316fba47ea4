"""What a dump does at a tie. It cannot steer its code, so it checks its result, or refuses."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.runtime.arguments import without_ints
from s2s.runtime.refusals import refusal
from s2s.runtime.ties import with_ties

Function = Callable[..., Any]


def checked_at_ties(*moved: str, ties: Any, written: bool = False, searches: Any = ()) -> Any:
    """Where the function meets a tie, compare its result with those at nearby points.

    `moved` are the differentiated arguments. `ties` are the places of the counts that are of ties,
    and `searches` are those of the two counts for each test that may bisect.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            start = copy.deepcopy((args, kwargs)) if written else (args, kwargs)
            result, counts = with_ties(function, args, kwargs)

            def near(direction: int, steps: float) -> Any:
                call = signature.bind(*start[0], **start[1])
                call.apply_defaults()
                given = copy.deepcopy(call.arguments) if written else call.arguments
                given |= {name: without_ints(given[name]) for name in moved}
                random = np.random.default_rng(direction)
                call.arguments = given | {k: nudged(given[k], random, steps) for k in moved}
                try:
                    with np.errstate(all="ignore"):
                        return floats_in(with_ties(function, call.args, call.kwargs)[0])
                except (ArithmeticError, ValueError, AssertionError):
                    return np.nan

            is_search = any(1 < counts[k] >= counts[tests] / 32 for k, tests in searches)
            is_tie = any(counts[k] for k in ties)
            if is_search or (is_tie and has_lost_a_term(floats_in(result), near)):
                raise refusal(
                    "this point is on a tie, where this module's path may have lost a derivative.\n"
                    "Use s2s itself here, or start from a point that is off the tie."
                )
            return result

        return checked

    return decorate


def has_lost_a_term(own: Any, near: Callable[[int, float], Any]) -> bool:
    """Whether the results on all sides of the point tend to one limit, and not to `own`."""
    for direction in range(3):
        inner = [near(direction, steps) for steps in (1.0, -1.0)]
        if any(np.shape(side) != own.shape for side in inner):
            return False
        middle, spread = (inner[0] + inner[1]) / 2, np.abs(inner[0] - inner[1])
        gap = np.where(np.isnan(own), np.inf, np.abs(own - middle))
        is_lost = gap > 4 * spread + 1e-6 * np.abs(middle)
        if not is_lost.any():
            return False
        drift = np.abs((near(direction, 2.0) + near(direction, -2.0)) / 2 - middle)
        if not np.any(is_lost & (gap > 16 * drift)):
            return False
    return True


def floats_in(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.inexact | float | complex):
        return np.ravel(value) * 1.0
    parts = value.values() if isinstance(value, dict) else getattr(value, "__dict__", {}).values()
    parts = value if isinstance(value, list | tuple) else parts
    return np.concatenate([np.zeros(0), *map(floats_in, parts)])


def nudged(value: Any, random: Any, steps: float) -> Any:
    if isinstance(value, list | tuple):
        items = [nudged(item, random, steps) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    if isinstance(value, dict):
        return {key: nudged(item, random, steps) for key, item in value.items()}
    if hasattr(value, "__dict__") and not callable(value):
        value = copy.copy(value)
        vars(value).update(nudged(vars(value), random, steps))
    if not isinstance(value, np.ndarray | np.number | float | complex):
        return value
    dtype = np.result_type(value)
    if dtype.kind not in "fc":
        return value
    step = steps * np.finfo(dtype).eps ** 0.23 * random.choice([-1, 1], np.shape(value))
    offset = step * random.uniform(0.5, 1.0, np.shape(value)) * np.where(value, np.abs(value), 1.0)
    found = np.asarray(value + offset, dtype)
    return found if isinstance(value, np.ndarray) else type(value)(found)
