"""Translate operations, branches and loops into the statements of a kernel.

One walk over typed SSA binds each value to a `Tensor`, a tuple of them for a shape, or a list. It
raises `NotNative` for what it cannot translate, and leaves the IR unchanged.

Scratch memory is released at the end of each iteration. So in `for ...: x = x + f(x)` the new `x`
is copied to a spare buffer, or made in lasting memory if `Lifetimes` says that it must be.
"""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from s2s.analysis.storage import is_list
from s2s.backends.native import reductions_and_linalg, subscripts  # noqa: F401
from s2s.backends.native.bindings import Bindings
from s2s.backends.native.call_outs import Handle, call_out
from s2s.backends.native.code import Code, Int, NotNative, plus, times
from s2s.backends.native.lifetimes import Lifetimes, is_checkpointed
from s2s.backends.native.list_calls import call_on_list
from s2s.backends.native.lists import form_of
from s2s.backends.native.pointwise import pointwise
from s2s.backends.native.restating import restated
from s2s.backends.native.routines import call_routine, is_routine_call
from s2s.backends.native.tensors import Tensor, scalar
from s2s.backends.native.translations import TRANSLATIONS
from s2s.backends.python.headings import Headings
from s2s.ir import markers
from s2s.ir.nodes import Call, Loop, Op, Value, is_const
from s2s.ir.types import Number


class _Carried(NamedTuple):
    names: list[str]
    shape: list[Int]
    """An array must keep it in every iteration, or the kernel gives up."""
    spares: list[str]
    """Two buffers that take turns holding an array (double buffering), or none."""


class Lowering(Bindings):
    def __init__(
        self, lifetimes: Lifetimes, code: Code, exposed: set[Value], may_call_out: bool = True
    ) -> None:
        super().__init__(lifetimes, code, exposed)
        self.may_call_out = may_call_out
        self._headings = Headings()

    def run(self, ops: list[Op]) -> None:
        for op in ops:
            lines, mark = self.code.lines, len(self.code.lines)
            try:
                self.arrays.dtype = "float64"
                if op.results:
                    self.aim(op.results[0])
                if isinstance(op, Call):
                    self.call(op)
                elif isinstance(op, Loop):
                    self.loop(op)
                else:
                    self.branch(op)
            except NotNative as failure:
                failure.op = failure.op or op
                raise
            if len(lines) > mark and not op.blocks:
                lines[mark:mark] = [repr(c.text) for c in self._headings.above(op, True)]

    def call(self, op: Call) -> None:
        fn = op.fn
        if fn in (markers.ENTER, markers.EXIT):
            if op.args and op.args[0].value is not np.errstate:
                raise NotNative("warnings are watched")
            if any(getattr(option, "value", None) != "ignore" for option in op.kwargs.values()):
                raise NotNative("floating-point errors are watched")
            return None
        if fn is markers.RAISE:
            return self.code.add("require(False)")
        if is_routine_call(op):
            return call_routine(self, op, functools.partial(Lowering, may_call_out=False))
        if any(map(is_list, op.operands()[:1])) or fn is markers.NEW_LIST:
            return call_on_list(self, op)
        try:
            found = self._translated(op)
            for result, part in zip(op.results, found if op.unpacks else [found], strict=False):
                self.aim(result)
                self.define(result, part, op)
        except NotNative as failure:
            try:
                self._restate(op)
            except NotNative:
                self._call_out(op, str(failure))
        return None

    def _restate(self, op: Call) -> None:
        """Translate the block that restates a call. Its results stay in its scratch memory."""
        if op not in self.lifetimes.restated:
            self.lifetimes.restated[op] = restated(op)
        if (found := self.lifetimes.restated[op]) is None:
            raise NotNative("it has no translation")
        operands = [self.found[value] for value in found.operands]
        if any(isinstance(operand, Handle) for operand in operands):
            raise NotNative("an operand is not a number or an array")
        inner = Lowering(found.lifetimes, self.code, set(found.results), may_call_out=False)
        for param, operand in zip(found.block.params, operands, strict=True):
            inner.bind(
                param, self.arrays.cheap(operand) if isinstance(operand, Tensor) else operand
            )
        inner.run(found.block.ops[:-1])
        reads = frozenset().union(*(x.reads for x in operands if isinstance(x, Tensor)))
        for result, part in zip(op.results, inner.get(found.results), strict=True):
            self.aim(result)
            self.define(result, replace(part, memory=None, reads=reads, operands=()), op)

    def _call_out(self, op: Call, why: str) -> None:
        if not self.may_call_out:
            raise NotNative(why)
        found = call_out(self.arrays, self.lifetimes, op, self.found, why)
        for result, part in zip(op.results, found, strict=True):
            if isinstance(part, Tensor):
                self.fit(part.shape, result)
            self.bind(result, part)

    def _translated(self, op: Call) -> Any:
        if op.pinned:
            raise NotNative("it runs for the sake of its errors")
        if any(isinstance(self.found.get(v), Handle) or is_list(v) for v in op.operands()):
            raise NotNative("an operand is not a number or an array")
        args, kwargs = self.get(op.args), self.get(op.kwargs)
        if op.fn in TRANSLATIONS:
            return TRANSLATIONS[op.fn](self.arrays, *args, **kwargs)
        types = [v.type for v in op.args if isinstance(v, Value) and isinstance(v.type, Number)]
        if len(op.results) != 1 or kwargs or not args or len(types) != len(args):
            raise NotNative("it has no translation")
        return pointwise(self.arrays, op.fn, list(args), types, form_of(op.results[0].type))

    def assign(self, names: list[str], texts: list[Int]) -> None:
        pairs = [(name, str(text)) for name, text in zip(names, texts, strict=True) if name != text]
        if pairs:
            self.code.add(" = ".join(", ".join(side) for side in zip(*pairs, strict=True)))

    def branch(self, op: Op) -> None:
        code, test = self.code, self.get(op.args[0])
        if not isinstance(test, Tensor) or test.shape:
            raise NotNative("a condition is not a number")
        names: list[list[str]] = []
        arms: list[str] = []
        for arm, header in zip(op.blocks, [f"if {test.cast('b').at(())}", "else"], strict=True):
            with code.scope(header, is_branch=True):
                self.run(arm.ops)
                for k, (yielded, result) in enumerate(zip(arm.yields, op.results, strict=True)):
                    parts = self.parts(yielded, result)
                    if k == len(names):
                        wishes = ["n" if i else result.label for i in range(len(parts))]
                        names.append(list(map(code.name, wishes)))
                    self.assign(names[k], parts)
            arms += code.withdraw()  # or what the `else` hoists would land between the arms
        code.lines.extend(arms)
        for result, variables in zip(op.results, names, strict=True):
            code.adopt(variables)
            self.hold(result, list(variables))

    def loop(self, op: Loop) -> None:
        code = self.code
        counter, header = self._range(op) if op.bounds else ("", "")
        slots = list(map(self._carry, op.initial, op.carried))
        mark, before = code.name("mark"), code.allocations.copy()
        outliving = self.lifetimes.outliving(op)
        floor = "" if outliving is None else code.let("memory[0]", "floor")
        with code.scope(header or f"while {slots[0].names[0]}"):
            self.found[op.body.params[0]] = scalar(counter or 0, "i", True)
            if counter and op.descending:
                self._reverse(op, counter)
            for param, (names, shape, _) in zip(op.carried, slots, strict=True):
                self.hold(param, [*names, *shape])
            code.open_loops += 1
            self.run(op.body.ops)
            self._next_iteration(op, slots)
            code.open_loops -= 1
            made = code.allocations - before
            if made["scratch"]:
                code.add(f"memory[1] = {mark}")
            if outliving is not None:
                self._drop_tapes(floor, outliving)
            elif made["lasting"] and is_checkpointed(op):
                if not (op.bounds and is_const(op.bounds[0], 0) and is_const(op.bounds[1], 1)):
                    raise NotNative("its memory would grow with each iteration")
            if op.conditional and op.bounds:
                code.add(f"if not {slots[0].names[0]}: break")
        whole = code.withdraw()
        if made["scratch"]:
            code.add(f"{mark} = memory[1]")
        code.lines.extend(whole)
        for (initial, _, _, result), (names, shape, spares) in zip(op.slots(), slots, strict=True):
            code.adopt(names)
            self.hold(result, [*names, *shape])
            if spares:
                self._take_over(result, initial)

    def _carry(self, initial: Value, param: Value) -> _Carried:
        code, arrays, parts = self.code, self.arrays, self.parts(initial, param)
        is_array = isinstance(param.type, Number) and bool(param.type.rank)
        is_array &= param not in self.lifetimes.resized
        names = [code.name(param.label, inner=True) for _ in (parts[:1] if is_array else parts)]
        self.assign(names, parts[: len(names)])
        spares = []
        if is_array and not self.lifetimes.is_lasting(param):
            shape, dtype = self.get(initial).shape, form_of(param.type).dtype
            spares = [code.name("spare", inner=True) for _ in range(2)]
            blanks = [arrays.allocate(shape, dtype, False) for _ in spares]
            self.assign(spares, list(map(arrays.pointer, blanks)))
        return _Carried(names, parts[len(names) :], spares)

    def _take_over(self, result: Value, initial: Value) -> None:
        """Finish a loop's result. It is in a spare buffer, unless the loop never ran."""
        found, first = self.get(result), self.get(initial)
        if result in self.lifetimes.renewed and first.memory is not None:
            old, new = map(self.arrays.pointer, (first, found))
            self.code.add(f"require(address_of({new}) != address_of({old}))")
        if self.lifetimes.is_lasting(result):
            self.aim(result)
            self.bind(result, self.arrays.copy(found, dtype=found.memory.dtype))

    def _drop_tapes(self, floor: str, outliving: list[Value]) -> None:
        """Release an iteration's lasting memory, except what outer lists have grown into."""
        ends = [f"end_of({self.get(outer).header})" for outer in outliving]
        top = f"max({floor}, {', '.join(ends)})" if ends else floor
        self.code.add(f"memory[0] = {top}")

    def _range(self, op: Loop) -> tuple[str, str]:
        start, stop, step = map(self.arrays.whole, self.get(op.bounds))
        for end in self.get(op.bounds[:2]):  # the counter is taken for small
            if not end.is_small:
                self.code.require(f"abs({self.arrays.whole(end)}) < {2**55}")
        if isinstance(step, str) or not step:
            self.code.add(f"require({step} != 0)")
        counter = self.code.name(op.body.params[0].label or "k", inner=True)
        if op.descending and step == 1:
            start, stop, step = plus(stop, -1), plus(start, -1), -1
        bounds = (start, stop, step) if step != 1 else (stop,) if start == 0 else (start, stop)
        return counter, f"for {counter} in range({', '.join(map(str, bounds))})"

    def _reverse(self, op: Loop, counter: str) -> None:
        """With a step other than 1 the loop counts upwards, and its counter is mirrored."""
        start, stop, step = map(self.arrays.whole, self.get(op.bounds))
        if step != 1:
            last = plus(start, times(f"(trip_count({start}, {stop}, {step}) - 1)", step))
            mirrored = self.code.let(f"{plus(start, last)} - {counter}", "k")
            self.found[op.body.params[0]] = scalar(mirrored, "i", True)

    def _next_iteration(self, op: Loop, slots: list[_Carried]) -> None:
        targets: list[str] = []
        texts: list[Int] = []
        for (_, param, yielded, _), (names, shape, spares) in zip(op.slots(), slots, strict=True):
            if spares:
                found, dtype = self.get(yielded), form_of(param.type).dtype
                parts: list[Int] = [spares[0], *found.shape]
            else:
                parts = self.parts(yielded, param)
            for mine, theirs in zip(shape, parts[len(names) :], strict=True):
                self.code.same(mine, theirs)
            if spares:
                self.arrays.fill(self.arrays.at_pointer(spares[0], tuple(shape), dtype), found)
            targets += names + spares
            texts += parts[: len(names)] + spares[::-1]
        self.assign(targets, texts)
