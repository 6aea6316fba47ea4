"""Move repeated eigenvalues apart, for a derivative that is found as a limit.

A decomposition keeps its vectors and shifts its values, which is the same as adding a small
constant to the matrix. See `s2s.driver.repeated_values`, which chooses the steps.
"""

from __future__ import annotations

import contextvars
from typing import Any

import numpy as np

SPLITTER: contextvars.ContextVar[Any] = contextvars.ContextVar("splitter", default=None)
"""Hears of the decompositions in the derivative that is being computed, and sets their step."""


def current_splitter() -> Any:
    """For the helpers of other modules: a dump can copy a function from here, but no variable."""
    return SPLITTER.get()


def close_values(w: Any) -> Any:
    """Which pairs are so close that dividing twice by their gap leaves few digits."""
    size, eps = np.abs(w), np.finfo(w.dtype).eps
    rounding = 8 * w.shape[-1] ** 0.5 * eps * size.max(-1, keepdims=True, initial=0)
    near = np.abs(w[..., None] - w[..., None, :]) <= (rounding + eps**0.3 * size)[..., None]
    return near | near.mT


def zero_values(w: Any) -> Any:
    size = np.abs(w)
    return size <= np.finfo(w.dtype).eps ** 0.7 * size.max(-1, keepdims=True, initial=0)


def shifts(w: Any, step: float, lone: Any) -> Any:
    """What moves close values apart, and keeps an ascending order. The `lone` ones move too."""
    members = close_values(w)
    while not np.array_equal(wider := members @ members, members):
        members = wider
    size, count = np.abs(w), members.sum(-1)
    largest = size.max(-1, keepdims=True, initial=0)
    is_zero = zero_values(w)
    gaps = np.abs(w[..., None] - w[..., None, :])
    room = np.minimum(
        gaps.min(-1, where=~members, initial=np.inf),
        np.where(is_zero, largest + (largest == 0), size),
    )
    place = np.tril(members).sum(-1)
    place = place if step > 0 else count + 1 - place
    found = step * room * place / np.maximum(count, 1)
    return np.where((count > 1) | (lone & is_zero), found, 0).astype(size.dtype)


def step_for(w: Any, lone: bool) -> float:
    """Tell the splitter of a decomposition. Returns its step, which is 0 in an ordinary run."""
    splitter = SPLITTER.get()
    if splitter is None:
        return 0.0
    splitter.hear(w, lone)
    return float(splitter.step or 0.0)


def split_eigenvalues(w: Any) -> Any:
    step = step_for(w, False)
    return w + shifts(w, step, False) if step else w


def split_singular_values(u: Any, s: Any, vh: Any) -> tuple[Any, Any, Any]:
    """Zeros move too. One that would turn negative turns its left vector round instead."""
    step = step_for(s, True)
    if not step:
        return u, s, vh
    up, moved = (s + shifts(s[..., ::-1], h, True)[..., ::-1] for h in (abs(step), step))
    return np.where(moved[..., None, :] < 0, -u, u), np.where(moved < 0, up, moved), vh


def suspect(where: Any) -> None:
    """Ask for a check by a limit, of a derivative that may have lost a term or its digits."""
    splitter = SPLITTER.get()
    if splitter is not None and where.any():
        splitter.is_suspect = True
