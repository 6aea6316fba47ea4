"""How generated code talks to whoever judges its ties. See `s2s.ties`."""

from __future__ import annotations

import contextvars
import types
from typing import Any

import numpy as np

WITNESS: contextvars.ContextVar[Any] = contextvars.ContextVar("witness", default=None)
"""Hears of the ties in the derivative that is being computed."""


def note_ties(*counts: int) -> None:
    """Report how often each test compared values that were tied."""
    witness = WITNESS.get()
    if witness is not None:
        witness.reported = counts


def with_ties(function: Any, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """The result of a call of generated code, and the counts that it reports."""
    token = WITNESS.set(witness := types.SimpleNamespace(reported=()))
    try:
        return function(*args, **kwargs), witness.reported
    finally:
        WITNESS.reset(token)


def shift_at_tie(position: Any, fn: Any, like: Any, /, *args: Any, **kwargs: Any) -> Any:
    """What a trial adds to an operand of `fn`, so that a tie falls as it does for a neighbour."""
    shift = WITNESS.get().shift(position, fn, args, kwargs, is_in_fragment=True)
    return np.zeros_like(like) + shift if isinstance(like, np.ndarray) else shift


def offset_of(value: Any) -> Any:
    """What a trial adds to a differentiated input, to get to a neighbour."""
    return WITNESS.get().offset(value)


def enter_derivative() -> None:
    """Tell a trial that a differentiated function begins."""
    WITNESS.get().depth += 1


def leave_derivative(*outputs: Any) -> None:
    """Tell a trial what that function returns."""
    WITNESS.get().leave(outputs)
