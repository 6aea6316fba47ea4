"""Run one derivative of a fragment, and connect it to the shadows of its inputs and results."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.dynamic.fragments import Derived
from s2s.dynamic.shadows import NUMBERS, Cell, Run, Store, Table, blank_of, zero_for
from s2s.runtime.helpers import add_at

Step = Callable[[Store, Run], None]
"""The reverse of one fragment."""
_STEPS_FOR_A_COMPILATION = 100
"""In each of the tens of calls that a solver makes."""


def plainly(fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (
        type(fn) is types.MethodDescriptorType
        and fn.__objclass__ is np.ndarray
        and type(args[0]) in NUMBERS
    ):
        return getattr(args[0], fn.__name__)(*args[1:], **kwargs)  # scalars have these methods too
    return fn(*args, **kwargs)


def push_forward(derived: Derived, inputs: Any, given: list[Any], table: Table, run: Run) -> Any:
    """Forward mode. `given` are the shadows of the inputs that have or get a derivative."""
    store, new = table.store, set[int]()
    tangents = [0.0 if (found := shadow.read(store, run)) is None else found for shadow in given]
    result, outputs, tangents = run(derived.run, *inputs, *tangents)
    for output, tangent in zip(outputs, tangents, strict=True):
        if (shadow := table.adopt(output, new)) is not None:
            if _is_complex(tangent) and not _is_complex(output):
                tangent = run(np.real, tangent)  # as for a `logm` that came out real
            shadow.put(store, run, tangent)
    return result


def record(
    derived: Derived, inputs: Any, given: list[Any], table: Table, run: Run, tape: list[Step]
) -> Any:
    """Reverse mode: run the forward half, and leave the other on the tape."""
    result, outputs, saved = derived.run(*inputs) if run is plainly else run(derived.run, *inputs)
    if given:
        new: set[int] = set()
        if len(outputs) == 1 and not derived.written:  # with no seed, it will have nothing to do
            made, blanks = [table.adopt(outputs[0], new)], []
        else:
            made = [table.adopt(output, new) for output in outputs]
            blanks = list(map(blank_of, outputs))
        tape.append(functools.partial(_step_back, derived, saved, given, made, blanks))
    return result


def entry_back(shadow: Any, index: Any, made: Cell, store: Store, run: Run) -> None:
    """The reverse of reading one entry of an array."""
    if (seed := store.pop(made, None)) is not None:
        run(add_at, shadow.read(store, run), index, seed)


def repays_a_transpose(tape: list[Step], sweeps: int) -> bool:
    """Whether it is better differentiated than swept so often, and is sure to be linear.

    Each fragment on it would be compiled once more. A step of a custom rule may not be linear.
    """
    steps = [step for step in tape if getattr(step, "func", None) is not entry_back]
    sources = [step.args[0] if isinstance(step, functools.partial) else None for step in steps]
    if not all(type(source) is Derived for source in sources):
        return False
    return sweeps * len(tape) > _STEPS_FOR_A_COMPILATION * len(set(sources))


def _is_complex(value: Any) -> bool:
    if type(value) is float or type(value) is list:  # a list may be ragged
        return False
    return np.iscomplexobj(value)


def _step_back(
    derived: Derived,
    saved: Any,
    given: list[Any],
    made: list[Any],
    blanks: list[Any],
    store: Store,
    run: Run,
) -> None:
    seeds, missing = [], 0
    for shadow in made:
        seeds.append(seed := shadow and shadow.take(store, run))
        missing += seed is None
    if missing == len(made) and not derived.written:
        return
    for k in range(len(made)) if missing else ():
        if seeds[k] is None:
            seeds[k] = zero_for(blanks[k])
    sums = []
    for k in derived.arrays:
        window = given[k]
        is_apart = window.overlaps
        sums.append(np.zeros(window.shape, window.dtype) if is_apart else window.read(store, run))
    assert derived.backward is not None
    if run is plainly:
        shares = derived.backward(True)(*saved, *seeds, *sums)
    else:
        shares = run(derived.backward(False), *saved, *seeds, *sums)
    for k, share in zip(derived.others, shares):  # noqa: B905  (a keyword doubles its cost)
        given[k].add(store, run, share)
    for place, k in enumerate(derived.arrays) if sums else ():
        if given[k].overlaps:
            given[k].add(store, run, sums[place])
