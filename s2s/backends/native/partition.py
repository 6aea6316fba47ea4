"""Choose what goes native, and cut the program to fit.

A *kernel* is a run of operations that all have translations. A *stretch* goes from a kernel to a
later one with no effect in between, so that it can be run again: with a larger workspace, or on
NumPy when a kernel gives up. Tapes may pass between the kernels of a stretch.
"""

from __future__ import annotations

import ast
import itertools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2s.analysis.effects import has_effect
from s2s.analysis.storage import Storage, is_list
from s2s.backends.native.code import NotNative
from s2s.backends.native.kernel import kernel_definition, kernel_text
from s2s.backends.native.lifetimes import Lifetimes
from s2s.backends.native.outline import outline, sink
from s2s.backends.native.pointwise import calls_the_c_library
from s2s.backends.python.functions import Signature, write_function
from s2s.backends.python.namespace import Namespace, Outlined
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Value, calls, clone, free_values, walk
from s2s.ir.primitive import Primitive
from s2s.ir.types import Number, example_size
from s2s.optimize.tapes import pack_tapes
from s2s.runtime import helpers
from s2s.runtime.kernels import instead_of

_PRODUCTS = (operator.matmul, np.matmul, np.dot)
_CALL = 1000
_LARGE = 2000
_RULE = Primitive("constant", effect=True)


@dataclass(eq=False)
class _Unit:
    """Operations that cannot be parted: one, or a `with` statement."""

    ops: list[Op]
    is_native: bool = True

    @property
    def has_effect(self) -> bool:
        return any(map(has_effect, calls(Block(ops=self.ops))))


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


def _numpy_is_quicker(op: Call, is_in_loop: bool, largest: int) -> bool:
    sizes = _sizes(op)
    if op.fn in _PRODUCTS:
        return math.prod(sizes) > (2e5 if is_in_loop else 3e4) ** 2
    if op.rule.mixes and op.fn not in (np.vdot, np.outer):
        return max(sizes) > 32**2
    # Cutting a kernel in two stores what passes between them, which a small call cannot repay.
    return not is_in_loop and calls_the_c_library(op.fn) and max(sizes) > max(_LARGE, largest / 16)


def _effort(ops: list[Op]) -> float:
    """Roughly how long NumPy takes, in units of the time for one entry of a sum."""
    total = 0.0
    for op in calls(Block(ops=ops)):
        if op.rule.result == "fresh" and not op.rule.measures:
            sizes = _sizes(op) or [1]
            total += _CALL / 10 if max(sizes) == 1 else _CALL + max(sizes)
            total += math.sqrt(math.prod(sizes)) / 8 * (op.fn in _PRODUCTS)
    return total


def _is_worthwhile(ops: list[Op], whole: float) -> bool:
    """A kernel costs a call and a compilation, so it must save a fair part of `whole`."""
    has_loop = any(isinstance(op, Loop) for op in walk(Block(ops=ops)))
    return has_loop or _effort(ops) >= max(10 * _CALL, whole / 8)


def _lists(ops: list[Op]) -> list[Value]:
    return [v for op in walk(Block(ops=ops)) for v in (*op.operands(), *op.results) if is_list(v)]


class _Partition:
    def __init__(self, block: Block, name: str, namespace: Namespace) -> None:
        self.block, self.name, self.namespace = block, name, namespace
        sink(block, lambda op: op.fn is markers.NEW_LIST and not op.args)
        self.storage = Storage(block)
        pack_tapes(block)
        self.lifetimes = Lifetimes(block, self.storage)
        self.units = list(_units(block.ops))
        self.effort, self.largest = _effort(block.ops), _largest_result(block)
        self.definitions: list[ast.stmt] = []
        self.texts: dict[tuple[object, ...], str] = {}
        for unit in self.units:
            unit.is_native = not unit.has_effect and self._suits(unit.ops)

    def _suits(self, ops: list[Op]) -> bool:
        for op in calls(Block(ops=ops)):
            if _numpy_is_quicker(op, bool(self.storage.loops[op]), self.largest):
                return False
        return self._translates(Block(self._inputs(ops), ops))

    def _stands(self, run: list[_Unit]) -> bool:
        """Whether these units make a kernel. One that shares a tape is needed, however small."""
        cut = self._cut(run)
        is_needed = any(map(is_list, cut.params + cut.yields))
        return (is_needed or _is_worthwhile(cut.ops, self.effort)) and self._translates(cut)

    def _translates(self, block: Block) -> bool:
        try:
            self._text(block)
        except NotNative:
            return False
        return True

    def _text(self, block: Block) -> str:
        key = (*block.ops, *block.yields)
        if key not in self.texts:
            self.texts[key] = kernel_text("kernel", block, self.lifetimes)
        return self.texts[key]

    def _inputs(self, ops: list[Op]) -> list[Value]:
        used = [value for op in walk(Block(ops=ops)) for value in op.operands()]
        arrays = [v for v in used if isinstance(v, Const) and isinstance(v.value, np.ndarray)]
        return free_values(Block(ops=ops)) + list(dict.fromkeys(arrays))

    def _cut(self, units: list[_Unit]) -> Block:
        """The operations of these units, with what they need and what others need of them."""
        ops = [op for unit in units for op in unit.ops]
        later = self.units[self.units.index(units[-1]) + 1 :]
        needed = set(free_values(Block(ops=[op for unit in later for op in unit.ops])))
        return Block(self._inputs(ops), ops, [v for op in ops for v in op.results if v in needed])

    def _is_final(self, unit: _Unit) -> bool:
        """Whether it cannot be undone. Only arrays that a stretch is given are put back."""
        targets = [op.args[0] for op in calls(Block(ops=unit.ops)) if op.rule.writes]
        in_lists = any(is_list(v) or self.lifetimes.is_item(v) for v in targets)
        return unit.has_effect or (in_lists and not unit.is_native)

    def _stretches(self) -> list[list[list[_Unit]]]:
        """Each stretch, as runs of units that are native or not."""
        found = []
        for _, group in itertools.groupby(self.units, self._is_final):
            runs = [list(run) for _, run in itertools.groupby(group, lambda unit: unit.is_native)]
            places = [k for k, run in enumerate(runs) if run[0].is_native]
            found += [runs[places[0] : places[-1] + 1]] if places else []
        return found

    def _demote(self) -> bool:
        """Hand back to NumPy what cannot stand as a kernel. Returns whether there was any."""
        stretches, demoted = self._stretches(), []
        homes = {
            unit: k
            for k, runs in enumerate(stretches)
            for run in runs
            for unit in run
            if unit.is_native
        }
        users: dict[Any, list[_Unit]] = {}
        for unit in self.units:
            for value in _lists(unit.ops):
                users.setdefault(self.storage.alias_set(value), []).append(unit)
        for region, units in users.items():
            if region.is_external or len({homes.get(unit) for unit in units}) > 1:
                demoted += [unit for unit in units if unit.is_native]
        kernels = [] if demoted else [run for runs in stretches for run in runs if run[0].is_native]
        demoted += [unit for run in kernels if not self._stands(run) for unit in run]
        for unit in demoted:
            unit.is_native = False
        return bool(demoted)

    def _function(self, wish: str, block: Block) -> tuple[Outlined, ast.FunctionDef]:
        """Define a function of NumPy code. The block is left as it is."""
        mapping = {value: Value(value.type, value.label) for value in block.params}
        twin, callee = clone(block, mapping), self.namespace.reserve(wish)
        twin.ops.append(Call(fn=markers.RETURN, rule=_RULE, args=(tuple(twin.yields),)))
        twin.yields = []
        signature = Signature.of(callee.__name__, twin.params, self.namespace.objects)
        self.definitions.append(function := write_function(twin, signature, self.namespace, True))
        return callee, function

    def _stretch(self, runs: list[list[_Unit]]) -> Op:
        whole = self._cut([unit for run in runs for unit in run])
        memory = Value(Const(None).type, "memory")
        reference, _ = self._function(f"{self.name}_on_numpy", whole)
        ops: list[Op] = []
        cuts = list(map(self._cut, runs))
        texts = [
            self._text(cut) if run[0].is_native else "" for run, cut in zip(runs, cuts, strict=True)
        ]
        for cut, text in zip(cuts, texts, strict=True):
            if text:
                callee = self.namespace.reserve(f"{self.name}_kernel")
                self.definitions.append(definition := kernel_definition(text, self.namespace))
                definition.name = callee.__name__  # type: ignore[attr-defined]
            ops += [outline(callee, (memory, *cut.params), cut.yields, _RULE)] if text else cut.ops
        callee, function = self._function(
            f"{self.name}_on_numba", Block([memory, *whole.params], ops, whole.yields)
        )
        options = {"writes": self._written(whole), "shared": self._shared(whole)}
        keywords = [
            ast.keyword(key, self.namespace.refer(value)) for key, value in options.items() if value
        ]
        decorator = self.namespace.bind(instead_of, "instead_of")
        function.decorator_list = [ast.Call(decorator, [self.namespace.refer(reference)], keywords)]
        return outline(callee, tuple(whole.params), whole.yields, _RULE)

    def _written(self, block: Block) -> tuple[int, ...]:
        regions = {self.storage.alias_set(op.args[0]) for op in calls(block) if op.rule.writes}
        found = [
            k for k, value in enumerate(block.params) if self.storage.alias_set(value) in regions
        ]
        return tuple(found)

    def _shared(self, block: Block) -> tuple[int, ...]:
        regions = list(map(self.storage.alias_set, block.yields))
        return tuple(
            k for k, region in enumerate(regions) if region.writes and regions.count(region) > 1
        )

    def run(self) -> None:
        while self._demote():
            pass
        ops = {unit: unit.ops for unit in self.units}
        for runs in self._stretches():
            ops.update({unit: [] for run in runs for unit in run})
            ops[runs[0][0]] = [self._stretch(runs)]
        self.block.ops = list(itertools.chain(*ops.values()))


def partition(block: Block, name: str, namespace: Namespace) -> list[ast.stmt]:
    """Replace operations of `block` by calls. Returns the definitions of what they call.

    If nothing goes native, the block stays as it is.
    """
    if any(op.fn is helpers.memory_order for op in calls(block)):  # kernels keep all in C order
        return []
    cutter = _Partition(clone(block, {value: value for value in block.params}), name, namespace)
    cutter.run()
    if cutter.definitions:
        block.ops = cutter.block.ops
    return cutter.definitions
