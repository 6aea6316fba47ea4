"""The shortest ways to one real number, under a derivative that is the only one.

Arithmetic runs the same fragments as `Level.fragment` would, but finds them by the classes of the
operands and by which of them vary, and so needs no guard.
"""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from s2s.dynamic.fragments import Derived
from s2s.dynamic.level import Level
from s2s.dynamic.shadows import Cell, Run, Store
from s2s.dynamic.tape import entry_back, plainly

REAL = frozenset([int, float, np.float64])
ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv)
"""Their fragments take both operands, whatever their values, and test only for a zero divisor."""
_derived: dict[tuple[Any, ...], Derived | None] = {}


def compute(level: Level, fn: Any, a: Any, b: Any) -> Any:
    """`fn(a, b)`, or `NotImplemented` if that takes the general way."""
    table = level.table
    active, poisoned = table.active, table.poisoned
    if poisoned and (id(a) in poisoned or id(b) in poisoned):
        return NotImplemented
    left, right = active.get(id(a)), active.get(id(b))
    if left is None and right is None:
        return fn(a, b)
    if fn is operator.truediv and not b:
        return NotImplemented
    key = (fn, type(a), type(b), left is None, right is None, level.is_reverse)
    if (derived := _derived.get(key)) is None:
        if key in _derived or (derived := _derive(level, key, a, b)) is None:
            return NotImplemented
    level.operations += 1
    cells = (left[1], right[1]) if left and right else ((left or right)[1],)  # type: ignore[index]
    if level.is_reverse:
        result, _, saved = derived.run(a, b)
    else:
        result, _, (tangent,) = derived.run(a, b, *[table.store.get(cell, 0.0) for cell in cells])
    if id(result) not in active:  # as `x * 1` may be `x` itself
        active[id(result)] = result, (made := Cell())
        if level.is_reverse:
            level.tape.append(functools.partial(_step_back, derived, saved, cells, made))
        else:
            table.store[made] = tangent
        table.purge()
    return result


def entry(level: Level, array: Any, index: Any, value: Any) -> Any:
    """`value` is `array[index]`. Its derivative is the same entry of the array's shadow."""
    table = level.table
    if table.poisoned and table.poison_of(array) is not None:
        return NotImplemented
    shadow: Any = table.find(array)
    if shadow is None or shadow.overlaps or level.reinterprets(array):
        return NotImplemented
    level.operations += 1
    table.active[id(value)] = value, (made := Cell())
    if level.is_reverse:
        level.tape.append(functools.partial(entry_back, shadow, index, made))
    else:
        table.store[made] = shadow.read(table.store, plainly)[index]
    table.purge()
    return value


def _derive(level: Level, key: tuple[Any, ...], a: Any, b: Any) -> Derived | None:
    fn, _, _, is_left_constant, is_right_constant, is_reverse = key
    fragment = level.single_operation(fn, (a, b))
    active = [
        k for k, is_constant in enumerate([is_left_constant, is_right_constant]) if not is_constant
    ]
    is_usual = fragment is not None and fragment.arity == 2
    found = fragment.derived(is_reverse, True, *active) if fragment and is_usual else None
    is_plain = isinstance(found, Derived) and found.shadowed == active
    _derived[key] = found if isinstance(found, Derived) and is_plain else None
    return _derived[key]


def _step_back(
    derived: Derived, saved: Any, cells: tuple[Cell, ...], made: Cell, store: Store, run: Run
) -> None:
    if (seed := store.pop(made, None)) is None:
        return
    assert derived.backward is not None
    if run is plainly:
        for cell, share in zip(cells, derived.backward(True)(*saved, seed)):  # noqa: B905
            store[cell] = store[cell] + share if cell in store else share
    else:
        for cell, share in zip(cells, run(derived.backward(False), *saved, seed), strict=True):
            cell.add(store, run, share)
