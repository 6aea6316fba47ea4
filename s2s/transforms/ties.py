"""Make a derivative count its ties, so that its caller can tell whether to doubt it.

    if weight != 0:        ->    if weight == 0:
        ...                          ties += 1
                                 if weight != 0:
                                     ...
                                 ...
                                 note_ties(ties)

`watch_tests` runs before a transform, when it is known which values vary. `count_ties` runs after
the last one, so that no transform sees the counters.
"""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from s2s.analysis.activity import Activity
from s2s.analysis.searches import is_comparison, may_narrow
from s2s.analysis.storage import Storage
from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import (
    Block,
    Call,
    Const,
    If,
    Loop,
    Op,
    Tree,
    Value,
    calls,
    clone,
    leaves,
    made_by,
    users_in,
    walk,
)
from s2s.ir.routines import Routine, calls_reached, routine_of
from s2s.ir.ties import SLOPES, Count, Site, Test
from s2s.ir.types import integer
from s2s.rules import primitive_of, ties
from s2s.runtime.refusals import ColdPath
from s2s.runtime.ties import note_ties
from s2s.specialize.compilation import expand_rule
from s2s.transforms.steep_ties import watch_in_part

Counters = dict[Site, Value]
_LOGIC = (np.any, np.all, bool, operator.not_, operator.invert, operator.and_, operator.or_)


def watch_tests(
    block: Block, activity: Activity, is_inner: bool, with_steep: bool, is_forward: bool = False
) -> None:
    """Mark the tests of varying values. Kinks count only if their slopes may be differentiated."""
    ignored = frozenset() if is_inner else frozenset([Count.KINK]) if with_steep else SLOPES
    testers = {op.fn for op in calls(block) if op.test is not None}
    if not (testers.isdisjoint(ties.PICKING) or testers.isdisjoint(ties.SPLITTING)):
        ignored = ignored - {Count.KINK}
    found = [
        op
        for op in calls(block)
        if op.test is not None
        if op.test.kind not in ignored or (is_forward and _hides_a_slope(op))
        if any(activity.root(v) in activity.varied for v in leaves(op.test.operands(op.args, ())))
    ]
    for op in filter(_divides_by_a_guard, calls(block)):
        if activity.root(op.args[1]) in activity.varied:
            op.test = Test(Count.POLE, ties.tiny, (1,))
            found.append(op)
    users = users_in(block) if found else {}
    for op in found:
        if op.pinned or not _is_only_a_check(op.results[0], users):  # a handler may wait for it
            op.is_watched = True
    for op in calls(block):
        if (routine := routine_of(op)) and may_have_ties(routine.block):
            varied = tuple(activity.root(value) in activity.varied for value in op.args)
            if any(varied) and not routine.is_watched:
                _count_at(op, _watched(routine, varied, is_inner, with_steep, is_forward))


def unwatch(block: Block) -> None:
    for op in calls(block):
        op.is_watched = False


def may_have_ties(block: Block) -> bool:
    return any(op.test or op.rule.singular for op in calls_reached(block))


def _hides_a_slope(op: Call) -> bool:
    """A zero tangent stays 0 under an infinite slope, which is wrong for `cbrt(x**3)` at 0.

    A square root makes a kink there, or is flat.
    """
    if op.test is None or op.test.kind is not Count.STEEP:
        return False
    return op.fn in (np.cbrt, math.cbrt) or any(map(_may_be_a_root, op.args[1:2]))


def _may_be_a_root(exponent: Tree) -> bool:
    return not isinstance(exponent, Const) or (0 < exponent.value < 1 and exponent.value != 0.5)


def _divides_by_a_guard(op: Call) -> bool:
    """As in `expm1(u) / u` with `u = x + 1e-16`, whose slope at 0 is all rounding."""
    guard = made_by(op.args[1], operator.add) if op.fn is operator.truediv else None
    if guard is None or op.backward or not any(map(_is_thin, guard.args)):
        return False
    near = leaves(op.args[0])
    for _ in range(3):
        near = [*near, *(v for x in near if isinstance(x.op, Call) for v in x.op.operands())]
    return op.args[1] in near


def _is_thin(value: Tree) -> bool:
    return isinstance(value, Const) and 0 < abs(value.value) <= ties.THIN


def _watched(routine: Routine, varied: tuple[bool, ...], *options: bool) -> Routine:
    """A copy of the routine that also returns the counts of its ties."""
    if (key := (varied, options)) in routine.derived:
        return routine.derived[key]
    block = clone(routine.block, {})
    made = routine.derived[key] = replace(routine, block=block, derived={}, is_watched=True)
    again = [op for op in calls(block) if op.fn is routine]
    for op in again:
        op.fn = made
    storage, inputs = Storage(block), {v for v, on in zip(block.params, varied, strict=True) if on}
    while True:  # a recursive call may pass on a varying value in another place
        activity = Activity(storage, inputs, [])
        pairs = (pair for op in again for pair in zip(block.params, op.args, strict=True))
        if not (more := {p for p, arg in pairs if storage.root(arg) in activity.varied} - inputs):
            break
        inputs |= more
    watch_tests(block, activity, *options)
    watch_in_part(storage, Activity(storage, inputs, block.yields))
    counter = _Counter(block, may_repeat=True)
    sites = counter.sites_under(block.ops)
    made.counters = {site: made.arity + k for k, site in enumerate(sites)}
    for op in again:
        _count_at(op, made)
    block.yields += counter.thread(block, dict.fromkeys(sites, Const(0))).values()
    unwatch(block)
    return made


def _count_at(op: Call, routine: Routine) -> None:
    for site in routine.counters:
        op.define(_counter(site.kind))
    op.fn, op.unpacks = routine, len(op.results) != 1


def _is_only_a_check(value: Value, users: dict[Value, list[Op | None]]) -> bool:
    """Whether the value decides nothing but whether to raise."""

    def checks(op: Op | None) -> bool:
        if isinstance(op, Call) and op.fn in _LOGIC:
            return _is_only_a_check(op.results[0], users)
        ends = [block.ops[-1] for block in op.blocks if block.ops] if isinstance(op, If) else []
        return any(isinstance(end, Call) and _is_users_raise(end) for end in ends)

    return all(map(checks, users[value]))


def _is_users_raise(op: Call) -> bool:
    return op.fn is markers.RAISE and op.args[0].value is not ColdPath


def count_ties(block: Block, may_repeat: bool = False) -> list[Site]:
    """Add the counters, and report them before the block returns. Gives what each one counts."""
    counter = _Counter(block, may_repeat)
    sites = counter.sites_under(block.ops)
    if sites:
        end = next((k for k, op in enumerate(block.ops) if _is_return(op)), len(block.ops))
        block.ops, rest = block.ops[:end], block.ops[end:]
        counts = counter.thread(block, dict.fromkeys(sites, Const(0)))
        counter.builder.position, counter.builder.backward = None, block.ops[-1].backward
        counter.builder.do(note_ties, *counts.values())
        block.ops += rest
    unwatch(block)
    return sites


def _is_return(op: Op) -> bool:
    return isinstance(op, Call) and op.fn is markers.RETURN


def _tally(count: int, tied: Any) -> Any:
    if not np.isscalar(tied):
        return count + int(np.count_nonzero(tied))
    if tied:
        count += 1
    return count


def _one_more(count: int, outcome: Any) -> Any:
    return count + np.size(outcome)


def _is_shared(found: Any, a: Any, axis: Any = None, keepdims: bool = False) -> bool:
    """Whether several entries reach an extreme. Unlike `ties.repeated` it needs no sort."""
    level = found if keepdims or axis is None else np.expand_dims(found, axis)
    return bool(np.sum(a == level) > np.size(found))


class _Counter:
    def __init__(self, block: Block, may_repeat: bool = False) -> None:
        """`may_repeat`: it is a routine or a fragment, so a test may be a step of a search."""
        self.may_repeat = may_repeat
        self.builder = Builder(block, primitive_of)
        self.kinds: dict[Op, list[Count]] = {}
        """What to count at each test."""
        self._choose(block, None)

    def _choose(self, block: Block, loop: Loop | None) -> None:
        for op in block.ops:
            for inner in op.blocks:
                self._choose(inner, op if isinstance(op, Loop) else loop)
            if isinstance(op, Call) and op.test and op.is_watched and not op.backward:
                self.kinds[op] = [op.test.kind]
                if (loop is not None or self.may_repeat) and op.test.near is not None:
                    narrows = loop is None or may_narrow(loop, op)
                    self.kinds[op] += [Count.CLOSE] if narrows else []
                    self.kinds[op] += [Count.VISIT] if narrows or _may_be_thin(op) else []

    def sites_under(self, ops: list[Op]) -> list[Site]:
        found: list[Site] = []
        for op in walk(Block(ops=ops)):
            found += [Site(op.position, kind) for kind in self.kinds.get(op, ())]
            found += _counted_by(op)
        return list(dict.fromkeys(found))

    def thread(self, block: Block, counters: Counters) -> Counters:
        """Pass the counters through a block. Returns their values at its end."""
        counters, ops, block.ops = dict(counters), block.ops, []
        with self.builder.inside(block):
            for op in ops:
                block.ops.append(op)
                if isinstance(op, Call):
                    for kind in self.kinds.get(op, ()):
                        site = Site(op.position, kind)
                        counters[site] = self._counted(op, kind, counters[site])
                    for site, place in _counted_by(op).items():
                        total = self.builder.call(operator.add, counters[site], op.results[place])
                        counters[site], total.name = total, _counter(site.kind).name
                elif sites := self.sites_under([op]):
                    counters |= self._through(op, {site: counters[site] for site in sites})
        return counters

    def _through(self, op: Op, before: Counters) -> Counters:
        if isinstance(op, Loop):
            params = {site: _counter(site.kind) for site in before}
            after = self.thread(op.body, params)
            return {s: op.carry(before[s], params[s], after[s], _counter(s.kind)) for s in before}
        for block in op.blocks:
            block.yields += self.thread(block, before).values()
        return {site: op.define(_counter(site.kind)) for site in before}

    def _counted(self, op: Call, kind: Count, count: Value) -> Value:
        assert op.test is not None
        builder, outcome = self.builder, op.results[0]
        builder.position, builder.backward = op.position, False
        find = op.test.near if kind is Count.CLOSE else op.test.tied
        is_extreme = op.fn in ties.SPLITTING and op.kwargs.keys() <= {"axis", "keepdims"}
        if kind is Count.VISIT or find is None:
            tied = outcome
        elif is_extreme and len(op.args) <= 2:
            tied = expand_rule(builder, _is_shared, (outcome, *op.args), op.kwargs)
        else:
            given = (outcome, Const(0)) if find is ties.infinite else ()
            operands = tuple(map(self._array, given or op.test.operands(op.args, Const(0))))
            tied = expand_rule(builder, find, operands, {})
        if kind is Count.VISIT:
            counted = expand_rule(builder, _one_more, (count, tied), {})
        else:
            counted = expand_rule(builder, _tally, (count, tied), {})
        counted.name = _counter(kind).name
        return cast(Value, counted)

    def _array(self, operand: Tree) -> Value:
        is_number = isinstance(operand, Value) and hasattr(operand.type, "kinds")
        return operand if is_number else self.builder.call(np.array, operand)


def _counted_by(op: Op) -> dict[Site, int]:
    return routine.counters if (routine := routine_of(op)) and not op.backward else {}


def _counter(kind: Count) -> Value:
    names = {Count.CLOSE: "near_ties", Count.VISIT: "tests"}
    return Value(integer(), names.get(kind, "ties"))


def _may_be_thin(op: Call) -> bool:
    return is_comparison(op) and all(_is_thin(v) for v in op.operands() if isinstance(v, Const))
