"""What each SSA value stands for in a kernel: a `Tensor`, a tuple of them, or a list.

A tensor stays a formula as long as that is safe and cheap, so that chains of operations fuse.
"""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from s2s.analysis.storage import Aliasing, AliasSet, aliasing, is_list
from s2s.backends.native import lists, stacks
from s2s.backends.native.code import Code, Int, NotNative
from s2s.backends.native.lifetimes import Lifetimes
from s2s.backends.native.lists import Items, Schema, form_of
from s2s.backends.native.tensors import Arrays, Index, Tensor, literal, scalar, stored
from s2s.ir import markers
from s2s.ir.nodes import Call, If, Tree, Value, map_tree
from s2s.ir.types import Dim, ListOf, Number, is_mutable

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


def item_form(list_: Value) -> lists.Form:
    assert isinstance(list_.type, ListOf)
    return form_of(list_.type.item)


class Bindings:
    def __init__(self, lifetimes: Lifetimes, code: Code, exposed: set[Value]) -> None:
        """`exposed` are the values that enter or leave the kernel."""
        self.lifetimes, self.storage, self.code = lifetimes, lifetimes.storage, code
        self.arrays, self.exposed = Arrays(code), exposed
        self.found: dict[Value, Any] = {}
        self._schemas: dict[AliasSet, Schema] = {}

    def get(self, tree: Tree) -> Any:
        return map_tree(lambda v: self.found[v] if v in self.found else _literals(v.value), tree)

    def aim(self, value: Value) -> None:
        self.arrays.wish = value.label or "t"
        self.arrays.is_lasting = is_mutable(value.type) and self.lifetimes.is_lasting(value)
        self.arrays.dtype = value.type.dtype.name if isinstance(value.type, Number) else "float64"

    def fit(self, shape: Index, value: Value) -> None:
        """Check the lengths that the type of `value` knows."""
        for mine, typed in zip(shape, value.number.shape or (), strict=True):
            if isinstance(typed, int):
                self.code.same(mine, typed)
            elif typed.is_pinned and typed.example is not None:
                self.code.same(mine, typed.example)
            self._note_example(mine, typed)

    def _note_example(self, mine: Int, typed: Dim | None) -> None:
        example: Any = getattr(typed, "example", typed)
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
        found = found if is_moved else self._in_type(found, value.number)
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

    def _in_type(self, found: Tensor, type_: Number) -> Tensor:
        """A number whose type depends on the path is computed in the widest of its types."""
        form, dtypes = form_of(type_), {kind.dtype for kind in type_.kinds}
        if len(dtypes) == 1 or found.shape:
            return found.rounded(form.dtype)
        found = found.cast(form.kind)
        for dtype in sorted(dtypes, key=str) if form.kind == "i" else ():
            if dtype.itemsize < 8:  # in which it would wrap round
                found = self.arrays.fitting(found, dtype.name)
        return found

    def packed(self, value: Value, target: Value, form: lists.Form) -> Any:
        """`value` in the form in which a variable or a list holds it."""
        found = self.get(value)
        if not isinstance(found, Tensor):
            return found
        is_ready = self.arrays.is_packed(found) and found.memory.dtype == form.dtype  # type: ignore[union-attr]
        is_settled = type(target.op) is If and not self.storage.is_overwritten(value, target.op)
        if self.storage.is_changed(value) and not is_settled and not (found.shape and is_ready):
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
            return self.bind(value, stacks.stack_at(self.arrays, str(parts[0]), item_form(value)))
        if is_list(value):
            return self.bind(value, Items(str(parts[0]), self.schema(value)))
        form = form_of(value.type)
        if form.is_shape:
            return self.bind(value, tuple(scalar(length, "i", True) for length in parts))
        if not form.rank:
            return self.bind(value, scalar(parts[0], form.kind))
        return self.bind(value, self.arrays.at_pointer(str(parts[0]), tuple(parts[1:]), form.dtype))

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
