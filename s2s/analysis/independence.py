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

from s2s.analysis.storage import Aliasing, AliasSet, Storage, aliasing
from s2s.ir import indexing
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Value, free_values, is_const, users_in
from s2s.ir.types import Number, is_mutable
from s2s.runtime import helpers

ADDITIONS = (helpers.add_at, np.add.at)
_ACCESSES = (operator.getitem, operator.setitem, *ADDITIONS)
_SIGNS = {operator.add: (0, 1), np.add: (0, 1), operator.sub: (0,), np.subtract: (0,)}
"""The places in which an operand counts with a plus."""


class Independence(NamedTuple):
    needs_distinct_counters: bool
    """It rests on places of their own, which a negative index could share."""


def independence_of(loop: Loop, storage: Storage) -> Independence | None:
    is_counted = loop.bounds and not (loop.conditional or loop.descending or loop.snapshots)
    if not is_counted or not isinstance(step := loop.bounds[2], Const) or step.value < 1:
        return None
    if not all(_is_sum(loop, slot) for slot in range(len(loop.results))):
        return None
    names: dict[int, tuple[AliasSet, list[Value]]] = {}
    for value in filter(lambda v: is_mutable(v.type), free_values(loop.body)):
        aliases = storage.alias_set(value)
        names.setdefault(id(aliases), (aliases, []))[1].append(value)
    users = users_in(loop.body)
    has_own_places = False
    for aliases, (target, *others) in names.values():
        if not any(storage.contains(loop, write) for write in aliases.writes):
            continue
        uses = [op for op in users[target] if not (isinstance(op, Call) and op.rule.measures)]
        accesses = [op for op in uses if isinstance(op, Call) and target not in op.operands()[1:]]
        writes = [op for op in aliases.writes if storage.contains(loop, op)]
        if others or len(accesses) < len(uses) or not set(writes) <= set(accesses):
            return None
        is_sum = all(op.fn in ADDITIONS for op in accesses) and not _is_narrow(target)
        if is_sum or _is_one_store(accesses, loop, storage):
            continue
        if not _has_own_places(accesses, loop) or not all(
            _is_used_at_once(op, writes, users, storage) for op in accesses if op.results
        ):
            return None
        has_own_places = True
    return Independence(has_own_places)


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
