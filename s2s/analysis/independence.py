"""Whether the passes of a loop can run in any order, or all at once.

They can if all that the loop carries are sums, and each array from outside is only read, only added
to, set by one assignment, or used by each pass in a place of its own:

    for k in range(n):
        total += x[k] ** 2        # a sum
        force[left[k]] += x[k]    # only added to
        y[k] = 2 * y[k]           # a place of its own, if the counter is never negative
"""

from __future__ import annotations

import operator
from typing import NamedTuple

import numpy as np

from s2s.analysis.storage import Aliasing, AliasSet, Storage, aliasing, is_list
from s2s.ir import indexing
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Value, calls, free_values, is_const, users_in
from s2s.ir.types import Dim, Number, Symbol, derive, is_mutable
from s2s.runtime import helpers

ADDITIONS = (helpers.add_at, np.add.at)
_ACCESSES = (operator.getitem, operator.setitem, *ADDITIONS)
_SIGNS = {operator.add: (0, 1), np.add: (0, 1), operator.sub: (0,), np.subtract: (0,)}
"""The places in which an operand counts with a plus."""


class Independence(NamedTuple):
    needs_distinct_counters: bool
    """It rests on places of their own, which a negative index could share."""


class _Target(NamedTuple):
    """An array or a list from outside that a loop writes."""

    value: Value
    accesses: list[Call]
    writes: list[Op]
    """To it, or to a view of it."""


def independence_of(loop: Loop, storage: Storage) -> Independence | None:
    """For lanes, which take each step together and see copies where the loop saw views."""
    if loop.descending or (targets := _targets(loop, storage)) is None:
        return None
    users, has_own_places = users_in(loop.body), False
    for target, accesses, writes in targets:
        if not set(writes) <= set(accesses):
            return None
        if _is_added_to(target, accesses) or _is_one_store(accesses, loop, storage):
            continue
        if not _has_own_places(accesses, loop) or not all(
            _is_used_at_once(op, writes, users, storage) for op in accesses if op.results
        ):
            return None
        has_own_places = True
    return Independence(has_own_places)


def arrays_added_to(loop: Loop, storage: Storage) -> list[Value] | None:
    """For threads: the arrays of which each needs its own. None if they cannot share the loop.

    The counter must not be negative, and lists are for the caller to judge.
    """
    if (targets := _targets(loop, storage)) is None:
        return None
    arrays = [each for each in targets if not is_list(each.value)]
    roots = {storage.root(each.value) for each in arrays}
    for value in (value for op in calls(loop.body) for value in op.written if not is_list(value)):
        if storage.root(value) not in roots and loop not in (storage.alias_set(value).nest or ()):
            return None
    others = [each for each in arrays if not _has_own_places(each.accesses, loop)]
    are_sums = all(_is_added_to(each.value, each.accesses) for each in others)
    return [each.value for each in others] if are_sums else None


def _targets(loop: Loop, storage: Storage) -> list[_Target] | None:
    """None unless the loop is counted, carries only sums, and has one name for what it writes."""
    is_counted = loop.bounds and not (loop.conditional or loop.snapshots)
    if not is_counted or not isinstance(step := loop.bounds[2], Const) or step.value < 1:
        return None
    if not all(_is_sum(loop, slot) for slot in range(len(loop.results))):
        return None
    names: dict[AliasSet, list[Value]] = {}
    for value in filter(lambda v: is_mutable(v.type), free_values(loop.body)):
        names.setdefault(storage.alias_set(value), []).append(value)
    users, found = users_in(loop.body), []
    for aliases, (target, *others) in names.items():
        if writes := [op for op in aliases.writes if storage.contains(loop, op)]:
            uses = [op for op in users[target] if not (isinstance(op, Call) and op.rule.measures)]
            accesses = [
                op for op in uses if isinstance(op, Call) and target not in op.operands()[1:]
            ]
            if others or len(accesses) < len(uses):
                return None
            found.append(_Target(target, accesses, writes))
    return found


def _is_added_to(target: Value, accesses: list[Call]) -> bool:
    return all(op.fn in ADDITIONS for op in accesses) and not _is_narrow(target)


def _is_narrow(total: Value) -> bool:
    """Whether the order of its terms shows in more than the last digits of a double."""
    return total.number.dtype.char not in "dDlq"


def _is_sum(loop: Loop, slot: int) -> bool:
    """Whether each pass only adds to a carried value, and nothing else reads it."""
    _, param, _, result = loop.slots()[slot]
    if not isinstance(param.type, Number) or param.type.rank is None or _is_narrow(param):
        return False
    totals = {param}
    return param.type.rank == result.number.rank and _adds(loop.body, totals) == [slot]


def _adds(block: Block, totals: set[Value]) -> list[int] | None:
    """The places at which the block yields one of `totals`. None if it reads one in another way."""
    for op in block.ops:
        places = [k for k, value in enumerate(op.operands()) if value in totals]
        if isinstance(op, Call):
            if places and (op.kwargs or places[1:] or places[0] not in _SIGNS.get(op.fn, ())):
                return None
            totals.update(op.results if places else ())
            continue
        if isinstance(op, Loop):
            slots = [k for k, value in enumerate(op.initial) if value in totals]
            totals.update(op.carried[k] for k in slots)
            found = [slots if len(slots) == len(places) else None, _adds(op.body, totals)]
        else:
            found = [None if places else _adds(arm, totals) for arm in op.blocks]
        if found[0] is None or found[0] != found[1]:
            return None
        totals.update(op.results[k] for k in found[0])
    return [k for k, value in enumerate(block.yields) if value in totals]


def _is_one_store(accesses: list[Call], loop: Loop, storage: Storage) -> bool:
    """NumPy too lets the last of several values for one place count."""
    is_store = len(accesses) == 1 and accesses[0].fn in (operator.setitem, list.append)
    return is_store and storage.loops[accesses[0]][-1] is loop


def _has_own_places(accesses: list[Call], loop: Loop) -> bool:
    if not all(op.fn in _ACCESSES and indexing.is_basic(op.args[1]) for op in accesses):
        return False
    indices = [indexing.parts_of(op.args[1]) for op in accesses]
    if any(is_const(part, ...) or is_const(part, None) for parts in indices for part in parts):
        return False
    counter = loop.body.params[0]
    return any(all(part is counter for part in axis) for axis in zip(*indices, strict=False))


def _is_used_at_once(
    read: Call, writes: list[Op], users: dict[Value, list[Op | None]], storage: Storage
) -> bool:
    """Whether a copy would serve as well as the view that it reads."""

    def precedes_writes(use: Op | None) -> bool:
        if not isinstance(use, Call) or aliasing(use) is not Aliasing.FRESH:
            return False
        span = range(storage.order[read], storage.order[use])
        is_beside = storage.place[use] is storage.place[read]
        return is_beside and not any(storage.order[write] in span for write in writes)

    (view,) = read.results
    return not is_mutable(view.type) or all(map(precedes_writes, users[view]))


def count_of(loop: Loop) -> Dim:
    terms = [getattr(bound.type, "length", None) for bound in loop.bounds]
    if terms[::2] == [0, 1] and isinstance(terms[1], Symbol) and (terms[1].example or 0) > 0:
        return terms[1]  # the guard keeps it from being negative
    return Symbol() if None in terms or not terms else derive("len(range({}, {}, {}))", *terms)


def example_count(loop: Loop, around: tuple[Loop, ...]) -> int:
    """A count that an outer counter decides is taken to be half of that loop's."""
    count = count_of(loop)
    if (known := count if isinstance(count, int) else count.example) is not None:
        return known
    return example_count(around[-1], around[:-1]) // 2 if around else 0
