"""Translate operations, branches and loops into the statements of a kernel.

One walk over typed SSA binds each value to a `Tensor`, a tuple of them for a shape, or a list. It
raises `NotNative` for what it cannot translate, and leaves the IR unchanged.

Scratch memory is released at the end of each iteration. So in `for ...: x = x + f(x)` the new `x`
is copied to a spare buffer, or made in lasting memory if `Lifetimes` says that it must be.
"""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from s2s.analysis.storage import Aliasing, AliasSet, aliasing, is_list
from s2s.backends.native import lists, reductions_and_linalg, stacks, subscripts  # noqa: F401
from s2s.backends.native.call_outs import Handle, call_out
from s2s.backends.native.code import Code, Int, NotNative, plus, times
from s2s.backends.native.lifetimes import Lifetimes, is_checkpointed
from s2s.backends.native.lists import Items, Schema, form_of
from s2s.backends.native.pointwise import pointwise
from s2s.backends.native.restating import restated
from s2s.backends.native.tensors import Arrays, Index, Tensor, literal, scalar, stored
from s2s.backends.native.translations import TRANSLATIONS
from s2s.backends.python.functions import Headings
from s2s.ir import markers
from s2s.ir.nodes import Call, Loop, Op, Tree, Value, is_const, map_tree
from s2s.ir.types import Dim, ListOf, Number, is_mutable
from s2s.runtime import helpers

_DEAREST_REPEATED = 2
_DEAREST = 24
_MOVES = (operator.getitem, np.transpose, np.swapaxes, np.squeeze, np.copy, markers.OWN)


def _literals(constant: Any) -> Any:
    if isinstance(constant, tuple):
        return tuple(map(_literals, constant))
    if isinstance(constant, slice):
        return slice(*_literals((constant.start, constant.stop, constant.step)))
    if isinstance(constant, np.ndarray):
        raise NotNative("an array is a constant")
    return (
        literal(constant)
        if isinstance(constant, int | float | complex | np.number | np.bool_)
        else constant
    )


def _item_form(list_: Value) -> lists.Form:
    assert isinstance(list_.type, ListOf)
    return form_of(list_.type.item)


class _Carried(NamedTuple):
    names: list[str]
    shape: list[Int]
    """An array must keep it in every iteration, or the kernel gives up."""
    spares: list[str]
    """Two buffers that take turns holding an array (double buffering), or none."""


class Lowering:
    def __init__(
        self, lifetimes: Lifetimes, code: Code, exposed: set[Value], may_call_out: bool = True
    ) -> None:
        """`exposed` are the values that enter or leave the kernel."""
        self.lifetimes, self.storage, self.code = lifetimes, lifetimes.storage, code
        self.arrays, self.exposed, self.may_call_out = Arrays(code), exposed, may_call_out
        self.found: dict[Value, Any] = {}
        self._headings = Headings()
        self._schemas: dict[AliasSet, Schema] = {}

    def get(self, tree: Tree) -> Any:
        return map_tree(lambda v: self.found[v] if v in self.found else _literals(v.value), tree)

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

    def aim(self, value: Value) -> None:
        self.arrays.wish = value.label or "t"
        self.arrays.is_lasting = is_mutable(value.type) and self.lifetimes.is_lasting(value)
        self.arrays.dtype = value.type.dtype.name if isinstance(value.type, Number) else "float64"

    def fit(self, shape: Index, value: Value) -> None:
        """Check the lengths that the type of `value` knows."""
        for mine, typed in zip(shape, value.number.shape or (), strict=True):
            if isinstance(typed, int):
                self.code.same(mine, typed)
            self._note_example(mine, typed)

    def _note_example(self, mine: Int, typed: Dim | None) -> None:
        example = getattr(typed, "example", typed)
        if isinstance(mine := self.code.resolve(mine), str) and example is not None:
            self.code.examples.setdefault(mine, example)

    def bind(self, value: Value, found: Any) -> None:
        if isinstance(found, Tensor) and isinstance(value.type, Number):
            for mine, typed in zip(found.shape, value.type.shape or (), strict=False):
                self._note_example(mine, typed)
            if found.memory is not None:
                found = stored(found.shape, found.memory, [self.storage.alias_set(value)])
            elif found.variable:
                self._note_example(found.variable, value.type.length)
        self.found[value] = found

    def define(self, value: Value, found: Any, op: Call) -> None:
        """Keep a result as a formula where that is safe and cheap, and else compute it."""
        form = form_of(value.type)
        if form.is_shape:
            return self.bind(value, found)
        if not isinstance(found, Tensor) or found.rank != form.rank:
            raise NotNative("the result has another rank")
        self.fit(found.shape, value)
        is_moved = op.fn in _MOVES and found.kind == form.kind and found.memory is None
        found = found if is_moved else found.rounded(form.dtype)
        if found.memory is not None and found.memory.dtype != form.dtype:
            found = replace(found, memory=None)
        is_written = self.storage.is_written(value)
        if found.memory is not None and (form.rank or is_written):
            if aliasing(op) is not Aliasing.FRESH or not found.reads:
                return self.bind(value, found)
        found, uses = replace(found, memory=None), self.lifetimes.uses[value]
        if is_written and not value.number.is_array:
            raise NotNative("what is written may be a number")
        is_free = form.rank and not found.cost and not found.reads
        is_repeatable = found.cost <= _DEAREST_REPEATED and value not in self.lifetimes.in_memory
        is_cheap = len(uses) <= 1 or (form.rank and is_repeatable)
        may_wait = is_free or self.lifetimes.may_wait(value, op, found.reads)
        stays_lazy = may_wait and is_cheap and found.cost <= _DEAREST and value not in self.exposed
        if is_written or (form.rank and not stays_lazy):
            found = self.arrays.copy(found, dtype=form.dtype)
        elif not stays_lazy:
            found = self.arrays.evaluated(found, self.arrays.wish)
        elif value.name and not form.rank:
            found = self.arrays.evaluated(found, value.name)
        return self.bind(value, found)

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
        if any(map(is_list, op.operands()[:1])) or fn is markers.NEW_LIST:
            return self._on_container(op)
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
            self.define(result, replace(part, memory=None, reads=reads), op)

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

    def _on_container(self, op: Call) -> None:
        args = self.get(op.args)
        if op.kwargs:
            raise NotNative("it has no translation for a list")
        if op.fn is markers.NEW_LIST and op.results[0] in self.lifetimes.stacks:
            dtype = _item_form(op.results[0]).dtype
            self.bind(op.results[0], stacks.new_stack(self.arrays, args[0], dtype))
        elif args and isinstance(args[0], stacks.Stack):
            if item := stacks.apply(self.arrays, op.fn, *args):
                self.bind(op.results[0], item)
        elif op.fn is markers.NEW_LIST or isinstance(args[0], Items):
            self.on_list(op, args)
        else:
            raise NotNative("it has no translation for a list")

    # Values that are passed on

    def packed(self, value: Value, target: Value, form: lists.Form) -> Any:
        """`value` in the form in which a variable or a list holds it."""
        found = self.get(value)
        if not isinstance(found, Tensor):
            return found
        is_ready = self.arrays.is_packed(found) and found.memory.dtype == form.dtype  # type: ignore[union-attr]
        if self.storage.is_written(value) and not (found.shape and is_ready):
            raise NotNative("a view that is written is passed on")
        self.aim(target)
        if not found.shape:
            return found.cast(form.kind)
        return found if is_ready else self.arrays.copy(found, dtype=form.dtype)

    def parts(self, value: Value, target: Value) -> list[Int]:
        """What the variables of `target` get: a number, or a pointer, then any lengths."""
        if is_list(target):
            return [self.get(value).header]
        form = form_of(target.type)
        found = self.packed(value, target, form)
        if form.is_shape:
            return list(map(self.arrays.whole, found))
        if not isinstance(found, Tensor) or found.rank != form.rank:
            raise NotNative("a variable changes its rank")
        return [self.arrays.pointer(found), *found.shape] if form.rank else [found.at(())]

    def hold(self, value: Value, parts: list[Int]) -> None:
        """Bind `value` to the variables that hold its parts."""
        if value in self.lifetimes.stacks:
            return self.bind(value, stacks.stack_at(self.arrays, str(parts[0]), _item_form(value)))
        if is_list(value):
            return self.bind(value, Items(str(parts[0]), self.schema(value)))
        form = form_of(value.type)
        if form.is_shape:
            return self.bind(value, tuple(scalar(length, "i", True) for length in parts))
        if not form.rank:
            return self.bind(value, scalar(parts[0], form.kind))
        return self.bind(value, self.arrays.at_pointer(str(parts[0]), tuple(parts[1:]), form.dtype))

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
            self.run(op.body.ops)
            self._next_iteration(op, slots)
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

    # Lists

    def schema(self, value: Value) -> Schema:
        aliases = self.storage.alias_set(value)
        if aliases not in self._schemas:
            assert isinstance(value.type, ListOf)
            types = self.lifetimes.fields.get(aliases, [value.type.item])
            pushes = [op for op in aliases.writes if getattr(op, "fn", None) is not list.pop]
            is_private = (
                value not in self.exposed
                and len(aliases.members) == len(pushes) == 1
                and isinstance(value.op, Call)
                and not value.op.args
                and getattr(pushes[0], "fn", None) is list.append
            )
            self._schemas[aliases] = Schema(list(map(form_of, types)), is_private)
        return self._schemas[aliases]

    def _fields(self, items: Items, tree: Tree) -> list[Any]:
        values = tree if isinstance(tree, tuple) else (tree,)
        pairs = zip(values, items.schema.forms, strict=True)
        return [self.packed(value, value, form) for value, form in pairs]

    def on_list(self, op: Call, args: Any) -> None:
        arrays, fn, wishes = self.arrays, op.fn, [result.label for result in op.results]
        found: list[Any] = []
        if fn is markers.NEW_LIST:
            made = op.results[0]
            is_local = made not in self.exposed and made not in self.lifetimes.passed_on
            found = [Items(lists.new_header(arrays, is_local=is_local), self.schema(made))]
            for item in op.args:
                lists.append(arrays, found[0], self._fields(found[0], item))
        elif fn is list.append:
            lists.append(arrays, args[0], self._fields(args[0], op.args[1]))
        elif fn is list.insert:
            lists.insert(arrays, *args[:2], self._fields(args[0], op.args[2]))
        elif fn is list.pop:
            found = lists.pop(arrays, args[0], wishes, *args[1:])[: len(op.results)]
        elif fn is operator.getitem:
            found = lists.read(arrays, args[0].schema, lists.checked(arrays, *args), wishes)
        elif fn is operator.setitem:
            fields = self._fields(args[0], op.args[2])
            lists.write(arrays, args[0].schema, lists.checked(arrays, *args[:2]), fields)
        elif fn is len:
            found = [scalar(self.code.let(lists.count(args[0]), "n"), "i", True)]
        elif fn is np.array:
            return self.define(op.results[0], lists.stacked(arrays, args[0]), op)
        elif fn is helpers.zeros_like_list:
            found = [lists.zeros_like(arrays, args[0], self.schema(op.results[0]))]
        elif fn is markers.OWN and self._is_only_popped(op):
            found = [lists.shared_copy(arrays, args[0])]
        else:
            raise NotNative("it has no translation for a list")
        for result, part in zip(op.results, found, strict=True):
            if isinstance(part, Tensor):
                if not part.shape and self.storage.is_written(result):
                    raise NotNative("an item without axes is written")
                part = part.cast(form_of(result.type).kind)
            self.bind(result, part)
        return None

    def _is_only_popped(self, copy: Call) -> bool:
        storage, source = self.storage, copy.args[0]
        writes = storage.alias_set(copy.results[0]).writes
        is_popped = all(getattr(w, "fn", None) is list.pop and len(w.args) == 1 for w in writes)
        return is_popped and not storage.is_overwritten(source, copy)
