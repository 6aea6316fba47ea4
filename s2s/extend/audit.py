"""Catch the derivatives that a run-time rule loses by calling its library plainly.

A plain call is out of the level's sight. Its results look like constants, and so does a copy that
it leaves in its operand:

    result = fn(spline)                          # replaces `spline.c` with a contiguous copy
    result.c = level.call(np.cumsum, spline.c)   # which has no derivative

So the operands are compared before and after each rule. A new float, returned or stored, must have
a derivative, or be declared by `accounted_for`, or else it is poisoned. So is a varying array whose
entries have changed unseen. If the operands have suffered, the rule may have read them since, and
all that it has made is poisoned.

The trap: what a rule hands to `level.call` is taken at its word. A plain result that is mixed with
a varying value there counts as a constant that the rule has chosen.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from s2s.dynamic import blame
from s2s.dynamic.level import Args, Kwargs, Level
from s2s.dynamic.reach import reachable
from s2s.dynamic.shadows import SCALARS, Buffer, base_of
from s2s.ir.primitive import Function

T = TypeVar("T")
Floats = dict[int, Any]
"""Scalars, and arrays that own their memory, by identity: the things that have derivatives."""

_LOST = "the library has computed, copied or changed it where the rule for this call does not look."
_running = threading.local()
"""Its `declared` has the floats that are accounted for, while a rule runs."""
_self_accounting: list[str] = []


def accounted_for(value: T) -> T:
    """Declare that the floats in `value` have the derivatives that they should, if any."""
    if (declared := getattr(_running, "declared", None)) is not None:
        declared.update(_floats_in([value]))
    return value


def accounts_for_its_floats(package: str) -> None:
    """Make that declaration for all that the rules of a package make. Writes are still checked."""
    _self_accounting.append(f"{package}.")


def _floats_in(roots: Iterable[Any]) -> Floats:
    found = {}
    for value in reachable(roots):
        if type(value) in SCALARS:
            found[id(value)] = value
        elif isinstance(value, np.ndarray) and value.dtype.kind in "fc":
            found[id(base_of(value))] = base_of(value)
    return found


class _Entries:
    """The entries of a varying array before a rule, to tell whether they change unseen."""

    def __init__(self, array: Any, shadow: Buffer) -> None:
        self.array, self.shadow, self.content = array, shadow, array.tobytes("A")
        self.was_written, shadow.is_written = shadow.is_written, False

    def changed_unseen(self) -> bool:
        has_changed = not self.shadow.is_written and self.array.tobytes("A") != self.content
        self.shadow.is_written |= self.was_written or has_changed
        return has_changed


class _Audit:
    """What one level knew of the operands of a call, before its rule ran."""

    def __init__(self, level: Level, before: Floats) -> None:
        self.level, self.before = level, before
        active = level.table.active
        self.varying = [value for key, value in before.items() if key in active]
        arrays = [value for value in self.varying if isinstance(value, np.ndarray)]
        self.entries = [_Entries(array, active[id(array)][1]) for array in arrays]

    def _new_in(self, roots: list[Any]) -> list[Any]:
        return [value for key, value in _floats_in(roots).items() if key not in self.before]

    def _lost_in(self, roots: list[Any], declared: Floats) -> list[Any]:
        new = self._new_in(roots)
        return [value for value in new if not (id(value) in declared or self.level.carries(value))]

    def finish(self, fn: Function, operands: Any, result: Any, declared: Floats | None) -> None:
        """Poison what has lost its derivative. Without `declared`, any new float will do."""
        lost = [entries.array for entries in self.entries if entries.changed_unseen()]
        if lost or (declared is not None and self._lost_in([operands], declared)):
            lost += self._new_in([operands, result])
        elif declared is not None:
            lost = self._lost_in([result], declared)
        if lost:
            origin = blame.origin_here(blame.name_of(fn), _LOST, self.varying)
            for value in lost:
                self.level.table.poison(value, origin)


def audited(rule: Function, level: Level, fn: Function, args: Args, kwargs: Kwargs) -> Any:
    """`rule(level, fn, *args, **kwargs)`, with poison on whatever it has lost sight of."""
    operands = [getattr(fn, "__self__", None), args, kwargs]
    before = _floats_in(operands)
    audits = [audit for each in level.lineage if (audit := _Audit(each, before)).varying]
    is_exempt = f"{rule.__module__}.".startswith(tuple(_self_accounting))
    outer, result = getattr(_running, "declared", None), None
    # A rule may pass on what another has declared.
    declared = _running.declared = {} if outer is None else outer
    try:
        result = rule(level, fn, *args, **kwargs)
        return result
    finally:
        _running.declared = outer
        for audit in audits:
            audit.finish(fn, operands, result, None if is_exempt else declared)
