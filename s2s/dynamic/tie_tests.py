"""The tests that dynamic calls make one at a time, told to the witness of the derivative."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2s.dynamic.level import Level
from s2s.dynamic.reach import reachable
from s2s.dynamic.shadows import LABELS, NUMBERS, SCALARS
from s2s.dynamic.witness import Trial
from s2s.frontend import operators
from s2s.ir.ties import Count
from s2s.rules.ties import TESTING, THIN, test_of, truths_taken

_OPERATORS = frozenset(operators.COMPARISONS.values())
_NEVER_VARYING = LABELS | {str}


def varies(level: Level, roots: Any) -> bool:
    """Whether anything in `roots` depends on an input of any derivative in progress."""
    each: Level | None = level
    while each is not None:
        found = each.at_a_glance(roots)
        if found or (found is None and any(map(each.carries, reachable(roots)))):
            return True
        each = each.parent
    return False


def are_apart(level: Level, a: Any, b: Any, is_order: bool) -> bool:
    """Whether a comparison of two real numbers is plainly no tie. If so, it is counted."""
    if level.witness is None or not (level.varies(a) or level.varies(b)):
        return True
    if not is_order:
        return bool(a != b)
    if not (abs(a) < 1e300 and abs(b) < 1e300 and abs(a - b) > THIN * (2 + abs(b))):
        return False
    level.witness.note(Count.VISIT)
    return True


def _is_numeric(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_numeric, value))
    return type(value) in NUMBERS and (type(value) is not np.ndarray or value.dtype.kind in "biufc")


def tested(level: Level, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call a function that has no derivative, and may be a test."""
    test = test_of(fn, args, kwargs) if level.witness is not None and fn in TESTING else None
    if test is None:
        return fn(*args, **kwargs)
    operands = test.operands(args, 0)
    is_of_sequences = fn in _OPERATORS and all(type(x) in (list, tuple) for x in operands)
    if is_of_sequences or not all(map(_is_numeric, operands)):
        outcome = fn(*args, **kwargs)
        if test.kind not in (Count.EQUAL, Count.TOLERANT) or len(test.places) == 1:
            unseen(level, operands)
            return outcome
        is_itself = operands[0] is operands[1]  # that holds at every point
        return decided(level, outcome, _holds(outcome, fn) and not is_itself, operands)
    outcome = fn(*args, **kwargs)  # first, so that an error is the plain call's
    # A trial hears of every test of floats, since on another path other values vary.
    is_trial = isinstance(level.witness, Trial)
    if any(map(_is_inexact, operands)) if is_trial else varies(level, operands):
        shift = level.witness.shift(None, fn, args, kwargs)
        if is_trial and np.any(shift):
            place = test.places[0]
            return fn(*args[:place], np.add(args[place], shift), *args[place + 1 :], **kwargs)
    return outcome


def with_flags(level: Level, fn: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """The arguments, with `x != 0` for floats of which only the truth counts."""
    count = truths_taken(fn, args[1] if args[1:] else kwargs.get("dtype"))
    flags = [
        tested(level, np.not_equal, (x, 0), {}) if _is_numeric(x) and _is_inexact(x) else x
        for x in args[:count]
    ]
    return (*flags, *args[count:])


def unseen(level: Level, operands: Any) -> None:
    """Compiled code is about to compare these, or has. Two equal ones may be a cache's hit."""
    if level.witness is not None and varies(level, operands):
        level.note_unseen_test(Count.KEY if _has_twins(level, operands) else Count.UNSEEN)


def matched(level: Level, *collections: Any) -> None:
    """Compiled code is about to match their items by equality, as `set` and `list.index` do."""
    mixed = [items for items in collections if not _NEVER_VARYING.issuperset(map(type, items))]
    if mixed and level.witness is not None:
        unseen(level, [part for items in mixed for item in items for part in _hashed_parts(item)])


def _has_twins(level: Level, operands: Any) -> bool:
    first: dict[Any, Any] = {}
    for value in reachable(operands):
        is_array = type(value) is np.ndarray and value.dtype.kind in "fc"
        if is_array or type(value) in SCALARS or isinstance(value, float):
            key = value.tobytes() if np.ndim(value) else np.asarray(value).item()
            other = first.setdefault(key, value)
            if other is not value and varies(level, [value, other]):
                return True
    return False


def _is_inexact(value: Any) -> bool:
    return type(value) in SCALARS or np.asarray(value).dtype.kind in "fc"


def _holds(outcome: Any, fn: Any) -> bool:
    """Whether the outcome of a test of equality says that anything is equal."""
    is_negated = fn in (operator.ne, np.not_equal)
    if type(outcome) is bool:
        return outcome != is_negated
    return hasattr(outcome, "__array__") and bool(np.any(np.asarray(outcome) != is_negated))


def decided(level: Level, outcome: Any, is_equal: bool, operands: Any) -> Any:
    """The outcome of a test of objects, which is a tie if it found varying ones equal."""
    if level.witness is None:
        return outcome
    return level.witness.outcome(outcome, is_equal and varies(level, operands))


def look_up(level: Level, container: dict[Any, Any] | set[Any], key: Any) -> None:
    """Before a lookup. A trial that follows a neighbour forgets what that one did not find."""
    if level.witness is None or type(key) in LABELS or not varies(level, _hashed_parts(key)):
        return
    base: Any = dict if isinstance(container, dict) else set
    is_found = base.__contains__(container, key)
    if level.witness.state is not None:
        level.witness.state.cover([container])
    if is_found != level.witness.outcome(is_found, is_found):
        container.__delitem__(key) if isinstance(container, dict) else container.discard(key)


def _hashed_parts(key: Any) -> list[Any]:
    if isinstance(key, tuple | frozenset):
        return [part for item in key for part in _hashed_parts(item)]
    is_by_identity = operators.class_attribute(type(key), "__hash__") is object.__hash__
    return [] if is_by_identity else [key]


def hashed(level: Level, key: Any, number: int) -> int:
    """No derivative follows a hash to where it is looked up, so each counts as a tie."""
    if level.witness is None:
        return number
    found: int = level.witness.outcome(number, varies(level, _hashed_parts(key)), Count.KEY)
    return found
