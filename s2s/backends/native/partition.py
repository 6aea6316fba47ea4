"""Choose what runs as machine code. `outlining` then takes it out of the program.

A *kernel* is a run of top-level operations that all have translations. A *transaction* reaches from
one kernel to a later one with no effect in between, so it can be rolled back and run again: with a
larger workspace, or on NumPy when a kernel gives up.

    for ...: ...      # kernel 1
    y = np.sort(x)    # NumPy, in the same transaction
    for ...: ...      # kernel 2

The search is optimistic: all that translates starts as native, and is demoted to a fixed point.
A kernel's lists and pullbacks live in its workspace. So all users of one are kernels of one
transaction, or none is native, or it is a list that is copied in or out.
"""

from __future__ import annotations

import ast
import itertools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from s2s.analysis.effects import has_effect
from s2s.analysis.storage import AliasSet, Storage, is_list, items_of
from s2s.backends.native.code import NotNative
from s2s.backends.native.kernel import KernelText, inputs_of, kernel_text
from s2s.backends.native.lifetimes import Lifetimes
from s2s.backends.native.outlining import Outliner, Part, placement
from s2s.backends.native.pointwise import calls_the_c_library
from s2s.backends.native.routines import is_routine_call
from s2s.backends.native.shared_loops import SharedLoop, shared_loops
from s2s.backends.placement import Placement
from s2s.backends.python.namespace import Namespace
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Loop, Op, Value, calls, clone, free_values, uses, walk
from s2s.ir.routines import PULLBACK, calls_reached
from s2s.ir.types import Number, example_size
from s2s.optimize.tapes import pack_tapes
from s2s.runtime import helpers, ties
from s2s.runtime.arrays import has_flags, reshapes_in_place, visiting_order
from s2s.settings import settings

_PRODUCTS = (operator.matmul, np.matmul, np.dot)
_OF_LAYOUT = (helpers.memory_order, np.isfortran, has_flags, reshapes_in_place, visiting_order)
_OF_TRIALS = (ties.enter_derivative, ties.leave_derivative, ties.offset_of, ties.shift_at_tie)
"""A trial counts these calls, so a transaction must not repeat them."""
_CALL = 1000
"""The overhead of one NumPy call, in the units of `_effort`."""
_CALL_OUT = 3 * _CALL
_LARGE = 2000


@dataclass(eq=False)
class _Unit:
    """Operations that cannot be parted: one, or a `with` statement."""

    ops: list[Op]
    is_native: bool = True
    obstacle: tuple[Op, str] | None = None
    """The operation that keeps it on NumPy, and how, unless NumPy is the better choice."""
    is_call_out: bool = False
    """It is native only so as to join the operations before it to those after it."""

    @property
    def has_effect(self) -> bool:
        return any(map(_has_effect, calls(Block(ops=self.ops))))

    @property
    def has_pullbacks(self) -> bool:
        """Whether it makes or calls one. In Python that has an effect: it empties its tapes."""
        found = [v for op in calls(Block(ops=self.ops)) for v in op.operands() + op.results]
        return any(value.type == PULLBACK for value in found)


def _has_effect(op: Call) -> bool:
    return op.fn in _OF_TRIALS or (has_effect(op) and not is_routine_call(op))


def _sink_empty_lists(block: Block) -> None:
    """Make each just before its first use, so that it falls into the kernel that fills it."""
    waiting: dict[Value, Op] = {}
    ops: list[Op] = []
    for op in block.ops:
        if isinstance(op, Call) and op.fn is markers.NEW_LIST and not op.args and not op.pinned:
            waiting[op.results[0]] = op
        else:
            ops += [waiting.pop(v) for v in uses(Block(ops=[op])) if v in waiting] + [op]
    block.ops = ops


def _units(ops: list[Op]) -> Iterator[_Unit]:
    depth, pending = 0, []
    for op in ops:
        pending.append(op)
        depth += {markers.ENTER: 1, markers.EXIT: -1}.get(getattr(op, "fn", None), 0)  # type: ignore[arg-type]
        if not depth:
            yield _Unit(pending)
            pending = []


def _sizes(op: Op) -> list[int]:
    values = [*op.operands(), *op.results]
    return [example_size(v.type.shape) for v in values if isinstance(v.type, Number)]


def _largest_result(block: Block) -> int:
    made = [v for op in calls(block) if op.rule.result == "fresh" for v in op.results]
    return max((example_size(v.type.shape) for v in made if isinstance(v.type, Number)), default=0)


def _numpy_is_quicker(op: Call, largest: int) -> bool:
    """Splitting a kernel forces its live arrays into memory, which only a large call repays."""
    return calls_the_c_library(op.fn) and max(_sizes(op)) > max(_LARGE, largest / 16)


def _effort(ops: list[Op]) -> float:
    """Roughly how long NumPy takes, in units of the time for one entry of a sum."""
    total = 0.0
    for op in calls(Block(ops=ops)):
        if op.rule.result == "fresh" and not op.rule.measures:
            sizes = _sizes(op) or [1]
            total += _CALL / 10 if max(sizes) == 1 else _CALL + max(sizes)
            if op.fn in _PRODUCTS:
                total += math.sqrt(math.prod(sizes)) / 8
    return total


def _is_worthwhile(ops: list[Op], whole: float) -> bool:
    """A kernel costs a call and a compilation, so it must save a fair part of `whole`."""
    return settings.all_kernels or _has_loop(ops) or _effort(ops) >= max(10 * _CALL, whole / 8)


def _has_loop(ops: list[Op]) -> bool:
    """Recursion counts as one."""
    return any(isinstance(op, Loop) or is_routine_call(op) for op in walk(Block(ops=ops)))


class _Partition:
    def __init__(self, block: Block, name: str, namespace: Namespace) -> None:
        self.block = block
        _sink_empty_lists(block)
        self.storage = Storage(block)
        pack_tapes(block)
        self.lifetimes = Lifetimes(block, self.storage)
        self.units = list(_units(block.ops))
        self.effort, self.largest = _effort(block.ops), _largest_result(block)
        self.outliner = Outliner(name, namespace, self.storage)
        self.texts: dict[tuple[object, ...], KernelText] = {}
        self.list_users: dict[AliasSet, list[tuple[_Unit, Op, Value]]] = {}
        for unit in self.units:
            unit.is_native = self._suits(unit)
            for op in walk(Block(ops=unit.ops)):
                for value in filter(is_list, op.operands() + op.results):
                    self.list_users.setdefault(self.storage.alias_set(value), []).append(
                        (unit, op, value)
                    )

    def _suits(self, unit: _Unit) -> bool:
        for op in calls(Block(ops=unit.ops)):
            is_in_loop = bool(self.storage.loops[op])
            if _has_effect(op):
                unit.obstacle = (op, "it has an effect") if is_in_loop or op.results else None
                return False
            if not is_in_loop and _numpy_is_quicker(op, self.largest):
                return False
        block = Block(inputs_of(unit.ops), unit.ops)
        if not self._translates(block, unit):
            return False
        call_outs = self._text(block).call_outs
        if call_outs and not _has_loop(unit.ops):  # a large result would have to be copied
            unit.obstacle = call_outs[0].block.ops[0], call_outs[0].reason
            unit.is_call_out = not unit.ops[0].blocks and len(unit.ops) == 1
            made = [v for op in unit.ops for v in op.results if isinstance(v.type, Number)]
            size = sum(example_size(value.number.shape) for value in made)
            return size <= max(_LARGE, self.largest / 8)
        return self._repays(block, unit)

    def _repays(self, block: Block, unit: _Unit) -> bool:
        """Whether what is native saves more than the calls out of the kernel cost."""
        outside = {call.block.ops[0]: call.reason for call in self._text(block).call_outs}
        saved: dict[Op, float] = {
            op: (-_CALL_OUT if op in outside else _effort([op])) * 10 ** len(self.storage.loops[op])
            for op in calls(block)
        }
        if outside and sum(saved.values()) <= 0 and not settings.all_kernels:
            unit.obstacle = (worst := min(outside, key=saved.__getitem__)), outside[worst]
            return False
        return True

    def _stands(self, run: list[_Unit]) -> bool:
        """Whether these units make a kernel. One that shares a list is kept, however small."""
        cut = self._cut(run)
        lists = map(self.storage.alias_set, filter(is_list, cut.params + cut.yields))
        is_needed = not self.lifetimes.copied.issuperset(lists)
        if not (is_needed or _is_worthwhile(cut.ops, self.effort)) or not self._translates(
            cut, run[0]
        ):
            return False
        return is_needed or self._repays(cut, run[0])

    def _translates(self, block: Block, unit: _Unit) -> bool:
        try:
            self._text(block)
        except NotNative as failure:
            unit.obstacle = failure.op or unit.ops[0], str(failure)
            return False
        return True

    def _text(self, block: Block) -> KernelText:
        key = (*block.ops, *block.yields, self.lifetimes.copied)
        if key not in self.texts:
            self.texts[key] = kernel_text(block, self.lifetimes)
        return self.texts[key]

    def _cut(self, units: list[_Unit]) -> Block:
        """The operations of these units, with what they need and what others need of them."""
        ops = [op for unit in units for op in unit.ops]
        later = self.units[self.units.index(units[-1]) + 1 :]
        needed = set(free_values(Block(ops=[op for unit in later for op in unit.ops])))
        return Block(inputs_of(ops), ops, [v for op in ops for v in op.results if v in needed])

    def _is_final(self, unit: _Unit) -> bool:
        """Whether it cannot be rolled back. Only a transaction's array arguments are restored."""
        targets = [op.args[0] for op in calls(Block(ops=unit.ops)) if op.rule.writes]
        in_lists = any(is_list(v) or self.lifetimes.is_item(v) for v in targets)
        return unit.has_effect or ((in_lists or unit.has_pullbacks) and not unit.is_native)

    def _transactions(self) -> list[list[list[_Unit]]]:
        """Each transaction, as runs of units that are native or not."""
        found = []
        for _, group in itertools.groupby(self.units, self._is_final):
            runs = [list(run) for _, run in itertools.groupby(group, lambda unit: unit.is_native)]
            places = [k for k, run in enumerate(runs) if run[0].is_native]
            found += [runs[places[0] : places[-1] + 1]] if places else []
        return found

    def _can_copy(self, aliases: AliasSet, runs: dict[_Unit, list[_Unit]]) -> bool:
        """Whether kernels only read a list, or one kernel makes it and the rest only read it."""
        users, storage = self.list_users[aliases], self.storage
        lists = [value for _, _, value in users]
        is_plain = aliases not in self.lifetimes.fields and self.lifetimes.stacks.isdisjoint(lists)
        if not is_plain or any(storage.is_written(items_of(value)) for value in lists):
            return False
        makers = [unit for unit, op, value in users if op in aliases.writes or value in op.results]
        if not any(unit.is_native for unit in makers):
            return True
        natives = [unit for unit, _, _ in users if unit.is_native]
        return not aliases.is_external and all(
            unit in runs[natives[0]] for unit in makers + natives
        )

    def _demote(self) -> bool:
        """Hand back to NumPy what cannot stand as a kernel. Returns whether there was any."""
        transactions, demoted = self._transactions(), []
        kernels = [(k, r) for k, runs in enumerate(transactions) for r in runs if r[0].is_native]
        homes = {unit: k for k, run in kernels for unit in run}
        runs = {unit: run for _, run in kernels for unit in run}
        copied = set()
        for aliases, users in self.list_users.items():
            units = [unit for unit, _, _ in users]
            if aliases.is_external or len({homes.get(unit) for unit in units}) > 1:
                if self._can_copy(aliases, runs):
                    copied.add(aliases)
                else:
                    demoted += [unit for unit in units if unit.is_native]
                    for unit in filter(lambda unit: unit.is_native, units):
                        op = next(op for user, op, _ in users if user is unit)
                        unit.obstacle = op, "Python and a kernel would both change its list"
        self.lifetimes.copied = frozenset(copied)
        with_pullbacks = [unit for unit in self.units if unit.has_pullbacks]
        if len({homes.get(unit) for unit in with_pullbacks}) > 1:
            demoted += [unit for unit in with_pullbacks if unit.is_native]
        ends = [unit for _, run in kernels for unit in (run[0], run[-1])]
        demoted = demoted or [unit for unit in ends if unit.is_call_out]
        demoted = demoted or [unit for _, run in kernels if not self._stands(run) for unit in run]
        for unit in demoted:
            unit.is_native = False
        return bool(demoted)

    def _parts(self, runs: list[list[_Unit]], shared: list[SharedLoop]) -> list[Part]:
        """One for each run, but that each shared loop is a part by itself."""
        owners = {op: loop for loop in shared for op in loop.ops}
        found = []
        for run in runs:
            for loop, units in itertools.groupby(run, lambda unit: owners.get(unit.ops[0])):
                cut = self._cut(list(units))
                if loop is not None:
                    found.append(loop.as_part(cut.ops, self.lifetimes))
                else:
                    found.append(Part(cut, self._text(cut) if run[0].is_native else None))
        return found

    def _transaction(self, runs: list[list[_Unit]]) -> Op:
        units = [unit for run in runs for unit in run]
        ops = [op for unit in units if unit.is_native for op in unit.ops]
        fills_a_copy = any(  # such a list is whole only at the end of its kernel
            unit.is_native and (op in aliases.writes or value in op.results)
            for aliases in self.lifetimes.copied
            for unit, op, value in self.list_users[aliases]
        )
        shared = [] if fills_a_copy else shared_loops(ops, self.block, self.storage)
        try:
            parts = self._parts(runs, shared)
        except NotNative:
            parts = self._parts(runs, [])
        return self.outliner.transaction(self._cut(units), parts)

    def _fallbacks(self, run: list[_Unit]) -> list[Placement]:
        """A run on NumPy counts if a kernel would have been worthwhile."""
        ops = [op for unit in run for op in unit.ops]
        blocked = [unit for unit in run if unit.obstacle is not None]
        if not blocked or not _is_worthwhile(ops, self.effort):
            return []
        first = max(blocked, key=lambda unit: (_has_loop(unit.ops), not unit.ops[0].backward))
        return [placement(ops, first.obstacle)]

    def run(self) -> None:
        while self._demote():
            pass
        for is_native, run in itertools.groupby(self.units, lambda unit: unit.is_native):
            self.outliner.placements += [] if is_native else self._fallbacks(list(run))
        ops = {unit: unit.ops for unit in self.units}
        for runs in self._transactions():
            ops.update({unit: [] for run in runs for unit in run})
            ops[runs[0][0]] = [self._transaction(runs)]
        self.block.ops = list(itertools.chain(*ops.values()))


def partition(
    block: Block, name: str, namespace: Namespace
) -> tuple[list[ast.stmt], list[Placement]]:
    """Replace operations of `block` by calls. Returns the definitions of what they call.

    If nothing goes native, the block stays as it is.
    """
    for op in calls_reached(block):
        if op.fn in _OF_LAYOUT and (op.fn is not np.isfortran or op.args[0].number.rank != 1):
            return [], [placement(block.ops, (op, "kernels keep all arrays in C order"))]
    cutter = _Partition(clone(block, {value: value for value in block.params}), name, namespace)
    cutter.run()
    if cutter.outliner.definitions:
        block.ops = cutter.block.ops
    return cutter.outliner.definitions, cutter.outliner.placements
