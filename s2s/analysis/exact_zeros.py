"""Find where an adjoint may hold the exact zeros of entries that the program left out.

There, and only there, a *guarded product* must treat `0 * inf` as 0, which costs time:

    np.where(x > 0, np.sqrt(x), 0)    # the slope of sqrt is infinite where it is not selected

If all entries of a value also reach the result by another path, its infinities are real.

A constant factor of 0 likewise makes its term constant, whatever slope comes after it:

    np.sqrt(rate * times)             # where times is 0, the infinite slope counts for nothing

Guarding those products, and those at and before a matrix product, costs more and is rarely needed.
*Hasty* code leaves them plain, as it does most products of single numbers, and is replaced by
code that guards them if it gives NaN.
"""

from __future__ import annotations

import enum
import math
import operator
from collections import defaultdict

import numpy as np

from s2s.analysis.activity import Activity, sources_of, targets_of
from s2s.analysis.storage import Storage, is_list
from s2s.ir import indexing
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Value, calls, flows, leaves, uses, walk
from s2s.ir.routines import routine_of
from s2s.ir.types import can_vary
from s2s.runtime.refusals import real_power


class Zeros(enum.IntEnum):
    NONE = 0
    RARE = 1
    """Only an unused last iteration or a caller's cotangent can give them: guard singular rules."""
    SOME = 2
    """An index left some entries out. A factor that all entries share needs no guard."""
    ANY = 3


_SATURATING = (np.exp, np.tanh, np.arctan, np.reciprocal)
POWERS = (operator.pow, np.power, math.pow, real_power)
_STEEP = (np.sqrt, np.cbrt, np.arcsin, np.arccos, math.sqrt, math.cbrt, math.asin, math.acos)
_SCALINGS = {operator.mul: 2, np.multiply: 2, operator.truediv: 1, np.divide: 1}
"""How many of the leading operands of each are factors."""
_PRODUCTS = (*_SCALINGS, *POWERS, np.square, abs, np.absolute)
_SUMS = (operator.add, operator.sub, operator.neg)
_UNBOUNDED = (*_SUMS, operator.mul, operator.pow, np.sin, np.cos)
State = dict[Value, Zeros]


def mentions_infinity(block: Block) -> bool:
    """A program with sentinels such as `-np.inf` relies on zero weights to cancel them."""
    constants = [value.value for value in uses(block) if isinstance(value, Const)]
    return any(isinstance(value, float) and not math.isfinite(value) for value in constants)


def _join(a: State, b: State) -> State:
    return {v: max(a.get(v, Zeros.ANY), b.get(v, Zeros.ANY)) for v in a.keys() | b.keys()}


class Selection:
    """A backward dataflow analysis: `at(op)` says which zeros the adjoint of `op` may hold."""

    def __init__(
        self, storage: Storage, activity: Activity, seeds: list[Value], zeros: Zeros, is_hasty: bool
    ) -> None:
        self.storage, self.activity, self.is_hasty = storage, activity, is_hasty
        self.lacks_guards = self.has_met_nan = self.trusts_loops = False
        self._doubts_loops, self._start = False, (seeds, zeros)
        paths = overflow_paths(storage.block)
        self.zeros = {op: Zeros.ANY for op, is_huge in paths.items() if is_huge}
        self.least = Zeros.ANY if mentions_infinity(storage.block) else Zeros.NONE
        self._analyse()
        scalings = self._scalings_behind(steep_operands(storage.block, activity))
        self.lacks_guards |= is_hasty and bool(scalings)
        self.absorbing = set() if is_hasty else scalings
        """The products in whose adjoints a constant zero must cancel an infinity."""

    def _analyse(self) -> None:
        state: State = {}
        for value in self._start[0]:
            self._use(state, value, self._start[1])
        self._block(self.storage.block, state)

    def doubt_loops(self) -> None:
        """Allow for a loop that records its steps, of which only the early ones are read."""
        if self.trusts_loops:
            self._doubts_loops, self.trusts_loops = True, False
            self._analyse()

    def trust_scalars(self) -> None:
        """Leave products of single numbers plain. What a branch leaves out is seldom infinite."""
        overflows = overflow_paths(self.storage.block)
        for op, zeros in self.zeros.items():
            if zeros >= Zeros.SOME and not self.least and op not in overflows and _is_tame(op):
                self.zeros[op], self.lacks_guards = Zeros.NONE, True

    def guard_infinities(self) -> None:
        """Let a constant zero cancel any infinity, and any zero a steep slope.

        The second may be wrong, as in `sqrt(x) ** 2` at 0, so the caller must check it as a tie.
        """
        self.has_met_nan = True
        steep = [op for op in calls(self.storage.block) if _is_steep(op)]
        self.zeros.update(dict.fromkeys(steep, Zeros.ANY))
        self.absorbing |= {op for op in calls(self.storage.block) if steep and op.fn in _PRODUCTS}

    def expect_steep_slopes(self, outputs: list[Value]) -> None:
        """Later code may take their `sqrt`: guard the products behind them, except in loops."""
        found = self._scalings_behind(outputs)
        self.absorbing |= {op for op in found if not self.storage.loops[op]}

    def _scalings_behind(self, values: list[Value]) -> set[Op]:
        behind = values_behind(self.storage, self.activity, values, stops_at="general")
        scalings = filter(self.is_scaling, calls(self.storage.block)) if behind else ()
        return {op for op in scalings if self.storage.root(op.results[0]) in behind}

    def is_scaling(self, op: Call) -> bool:
        """Whether it has a constant factor that may be zero."""
        factors = op.args[: _SCALINGS.get(op.fn, 0)]
        return any(not self.activity.is_active(v) and _may_be_zero(v) for v in factors)

    def at(self, op: Op) -> Zeros:
        return max(self.least, self.zeros.get(op, Zeros.ANY))

    def spared(self, op: Call) -> list[Value]:
        """The values that the adjoint reads, and whose NaNs may reach only unselected entries."""
        if self.is_hasty or self.at(op) < Zeros.SOME:
            return []
        return self._factors(op)

    def _factors(self, op: Call) -> list[Value]:
        rule = op.rule
        given = leaves(op.args[: rule.operands])
        operands = [value for value in given if can_vary(value.type) and not is_list(value)]
        if rule.form == "linear" and rule.operands > 1:
            active = [k for k, value in enumerate(operands) if self.activity.is_active(value)]
            return [value for k, value in enumerate(operands) if active != [k]]
        is_read_whole = rule.form == "general" and rule.mixes and not op.unpacks
        return [*operands, *op.results] if is_read_whole else []

    def _node(self, value: Value) -> Value:
        return self.storage.root(value) if self.storage.is_written(value) else value

    def _use(self, state: State, value: Value, zeros: Zeros) -> None:
        if self.activity.is_active(value):
            node = self._node(value)
            zeros = zeros if node is value else max(zeros, Zeros.SOME)
            state[node] = min(state.get(node, Zeros.ANY), zeros)

    def _block(self, block: Block, state: State) -> State:
        for op in reversed(block.ops):
            if isinstance(op, Call):
                self._call(op, state)
            elif self.activity.has_derivative(op):
                state = self._loop(op, state) if isinstance(op, Loop) else self._branch(op, state)
        return state

    def _call(self, op: Call, state: State) -> None:
        if op.rule.writes and not op.results:
            node = self._node(op.args[0])
            zeros = state.get(node, Zeros.ANY)
            if op.fn is operator.setitem and node in state:
                state[node] = max(zeros, _left_by(op))
        else:
            found = [state.pop(result) for result in op.results if result in state]
            if not found:
                return
            zeros = min(found)
        self.zeros[op] = max(self.zeros.get(op, Zeros.NONE), zeros)
        if op.fn is operator.getitem:
            zeros = max(zeros, _left_by(op))
        if self.is_hasty and max(zeros, self.least) >= Zeros.SOME:
            self.lacks_guards |= op.rule.mixes or bool(self._factors(op))
        if op.rule.selects or op.rule.absorbs:  # a zero factor leaves the other out
            zeros = Zeros.ANY
        elif op.rule.mixes:
            zeros = Zeros.NONE if self.is_hasty or zeros < Zeros.SOME else Zeros.ANY
        for source in sources_of(op):
            self._use(state, source, zeros)

    def _branch(self, op: Op, state: State) -> State:
        ends = []
        for block in op.blocks:
            arm = dict(state)
            for yielded, result in zip(block.yields, op.results, strict=True):
                if result in arm:
                    self._use(arm, yielded, arm.pop(result))
            ends.append(self._block(block, arm))
        return _join(ends[0], ends[1])

    def _loop(self, op: Loop, state: State) -> State:
        unused = Zeros.ANY if op.conditional or self._doubts_loops else Zeros.RARE
        drops = any(s.result not in state and self.activity.is_active(s.param) for s in op.slots())
        if drops and unused is Zeros.RARE:
            self.trusts_loops |= any(c.rule.writes or c.rule.selects for c in calls(op.body))
        carried = {param: state.pop(result, unused) for _, param, _, result in op.slots()}
        outer = state
        while True:
            start = dict(outer)
            for _, param, yielded, _ in op.slots():
                self._use(start, yielded, carried[param])
            end = self._block(op.body, start)
            wider = {v: max(z, end.pop(v, Zeros.RARE)) for v, z in carried.items()}
            written = {v: max(z, end.get(v, z)) for v, z in outer.items()}
            if wider == carried and written == outer:
                break
            carried, outer = wider, written
        for initial, param, _, _ in op.slots():
            self._use(end, initial, carried[param])
        return _join(end, state) if not op.bounds else end


def values_behind(
    storage: Storage, activity: Activity, values: list[Value], stops_at: str = ""
) -> set[Value]:
    """The roots of the active values that flow into `values`, but not by rules of one form."""
    is_active, root = activity.is_active, storage.root
    if not (pending := list(filter(is_active, values))):
        return set()
    sources: dict[Value, list[Value]] = defaultdict(list)
    for op in walk(storage.block):
        if not isinstance(op, Call):
            for source, target in flows(op):
                sources[root(target)].append(source)
        elif op.rule.form != stops_at:
            for target in targets_of(op):
                sources[root(target)] += sources_of(op)
    behind: set[Value] = set()
    while pending:
        if (value := root(pending.pop())) not in behind and is_active(value):
            behind.add(value)
            pending += sources[value]
    return behind


def steep_operands(block: Block, activity: Activity) -> list[Value]:
    return [op.args[0] for op in calls(block) if _is_steep(op) and activity.is_active(op.args[0])]


def may_meet_infinity(block: Block, activity: Activity) -> bool:
    """Whether a finite derivative can come out as NaN, so that its result is worth a check.

    That takes a steep slope or a pole, or data that may be infinite and a function that levels off.
    """
    if any(map(routine_of, calls(block))):
        return True
    work = [op for op in calls(block) if op.rule.form == "elementwise"]
    work = [op for op in work if activity.is_active(op.results[0])]
    operands = (value for op in work for value in op.args[: op.rule.operands])
    has_data = any(not isinstance(v, Const) and not activity.is_active(v) for v in operands)
    levels_off = any(op.fn not in _UNBOUNDED for op in work)
    is_special = any(_is_special(op.fn) or _has_pole(op, activity) for op in work)
    return (has_data and levels_off) or is_special or bool(steep_operands(block, activity))


def _has_pole(op: Call, activity: Activity) -> bool:
    return op.rule.singular and activity.is_active(op.args[: op.rule.operands][-1])


def _is_special(fn: object) -> bool:
    """The rules of special functions do not take the limit at an infinite argument themselves."""
    if isinstance(fn, np.ufunc):
        return not hasattr(np, fn.__name__)
    return str(getattr(fn, "__module__", "")).startswith("scipy.special")


def _is_steep(op: Call) -> bool:
    """Whether it has an infinite slope at a point where it is finite."""
    if op.fn in POWERS:
        return not isinstance(op.args[1], Const) or 0 < op.args[1].value.real < 1
    return op.fn in _STEEP


def _is_tame(op: Op) -> bool:
    """Whether it is a function of single numbers, with slopes that are finite where those are."""
    if not isinstance(op, Call) or op.rule.form != "elementwise" or op.fn in _SUMS:
        return False
    rule = op.rule
    is_wild = rule.singular or rule.overflows or rule.selects or rule.absorbs
    return not is_wild and op.results[0].number.is_scalar


def _may_be_zero(value: Value) -> bool:
    return not isinstance(value, Const) or value.value == 0


def _left_by(op: Call) -> Zeros:
    if is_list(op.args[0]) or indexing.is_basic(op.args[1]):
        return Zeros.NONE if op.fn is operator.getitem and _keeps_all(op) else Zeros.SOME
    return Zeros.ANY


def _keeps_all(op: Call) -> bool:
    parts = indexing.parts_of(op.args[1])
    kept = [part for part in parts if not (isinstance(part, Const) and part.value is None)]
    return indexing.is_whole(tuple(kept))


def _saturates(op: Call, value: Value) -> bool:
    """Whether the result can be finite, and flat, where the operand `value` is infinite."""
    if op.fn in (operator.truediv, np.divide):
        return op.args[1] is value
    if op.fn in (operator.pow, real_power):
        return isinstance(op.args[1], Const) and op.args[1].value.real < 0
    return op.fn in _SATURATING


def overflow_paths(block: Block) -> dict[Op, bool]:
    """The operations between an overflow and what undoes it, as in `1 / (1 + np.exp(-x))`.

    There a derivative meets `0 * inf`, which is 0. Each maps to whether it may give infinity.
    """
    work = [op for op in calls(block) if op.rule.form == "elementwise"]
    huge: set[Value] = set()
    for op in work:
        if op.rule.overflows or any(v in huge and not _saturates(op, v) for v in op.operands()):
            huge.update(op.results)
    found: dict[Op, bool] = {}
    undone: set[Value] = set()
    for op in reversed(work):
        is_passed_on = not undone.isdisjoint(op.results)
        for value in huge.intersection(op.operands()):
            if is_passed_on or _saturates(op, value):
                undone.add(value)
                found[op] = False
        if is_passed_on:
            found[op] = True
    return found
