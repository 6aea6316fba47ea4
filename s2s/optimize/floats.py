"""Let scalar loops compute with Python's floats, which are faster than NumPy's scalars.

`a[i]` reads through a `memoryview`, and `np.exp` becomes `floats.exp`. Python raises where NumPy
gives inf or NaN, so `s2s.runtime.scalars` may run the function again with NumPy's numbers.
A block with effects that cannot be repeated is therefore left alone.
"""

from __future__ import annotations

import operator
from collections import Counter
from types import MethodDescriptorType

import numpy as np

from s2s.analysis.storage import Storage, is_list, items_of
from s2s.analysis.whole_numbers import may_be_an_int, needs_every_digit
from s2s.ir import indexing, markers
from s2s.ir.markers import OfFloats
from s2s.ir.nodes import (
    Block,
    Call,
    Const,
    Op,
    Value,
    blocks_under,
    calls,
    definitions,
    flows,
    map_tree,
    walk,
)
from s2s.ir.primitive import Primitive
from s2s.ir.routines import routine_of
from s2s.ir.types import FLOAT64, Number, is_integer
from s2s.runtime import helpers, lanes
from s2s.runtime.refusals import real_power
from s2s.runtime.scalars import numpy_counterparts
from s2s.runtime.ties import note_ties

_ARITHMETIC = (
    *(operator.add, operator.sub, operator.mul, operator.truediv, operator.neg, operator.pow),
    *(helpers.guarded_mul, helpers.guarded_div, helpers.quiet_div, real_power, abs, max, min),
)
_ACCESSES = (operator.getitem, operator.setitem, helpers.add_at)
_REPEATABLE = (
    *(markers.RETURN, markers.RAISE, helpers.check_length, helpers.check_mask, note_ties),
    *(lanes.require, lanes.require_finite, lanes.require_small, lanes.require_exact),
)
_ON_FLAGS = (operator.invert, operator.add, operator.mul, operator.sub, operator.neg)
_NAMES = {fn: name for name, fn in numpy_counterparts().items() if isinstance(fn, np.ufunc)}
_PLAIN = Primitive("constant")
_LEAST_OPERATIONS = 4


def _is_float(value: Value) -> bool:
    return isinstance(value.type, Number) and value.type.is_scalar and value.type.dtype == FLOAT64


def _may_be_numpy(value: Value) -> bool:
    return _is_float(value) and any(kind.form != "python" for kind in value.number.kinds)


def _is_scalar_work(op: Op) -> bool:
    is_known = isinstance(op, Call) and (op.fn in _ARITHMETIC or op.fn in _NAMES) and not op.kwargs
    if not is_known or not all(isinstance(arg, Value) for arg in op.args):
        return False
    return all(_is_float(v) or is_integer(v.type) for v in op.args) and _is_float(op.results[0])


def _is_entry_access(op: Op) -> bool:
    if not isinstance(op, Call) or op.fn not in _ACCESSES:
        return False
    array, parts = op.args[0].type, indexing.parts_of(op.args[1])
    if not isinstance(array, Number) or not array.is_array or array.rank != len(parts) or not parts:
        return False
    are_positions = all(isinstance(part, Value) and is_integer(part.type) for part in parts)
    is_number = not op.args[2:] or (isinstance(op.args[2], Value) and _is_float(op.args[2]))
    return are_positions and is_number and all(kind.dtype == FLOAT64 for kind in array.kinds)


def _may_be_a_flag(value: Value) -> bool:
    kinds = getattr(value.type, "kinds", ())
    return any(kind.form != "array" and kind.dtype.kind == "b" for kind in kinds)


def _could_tell(op: Call) -> bool:
    """Whether the call could tell Python's numbers from NumPy's, or must not run twice."""
    types = [v.type for v in (*op.operands(), *op.results) if isinstance(v.type, Number)]
    if any(k.dtype.kind in "fc" and k.dtype != FLOAT64 for type_ in types for k in type_.kinds):
        return True
    if isinstance(op.fn, MethodDescriptorType) and _is_float(op.operands()[0]):
        return True
    if op.fn is round and len(op.args) + len(op.kwargs) > 1:  # NumPy scales, Python does not
        return True
    if op.fn in _ON_FLAGS and all(map(_may_be_a_flag, op.operands())):  # True + True is True
        return True
    return routine_of(op) is not None or (op.rule.effect and op.fn not in _REPEATABLE)


class _Converter:
    def __init__(self, block: Block, storage: Storage) -> None:
        self.block, self.storage = block, storage
        self.added: dict[Op | Block, list[Op]] = {}
        self.views: dict[Value, Value] = {}

    def depth(self, value: Value) -> int:
        owner = self.storage.owner.get(self.storage.home.get(value, self.block))
        inner = self.storage.home.get(value, self.block).ops
        return len(self.storage.loops[inner[0]]) if owner and inner else 0

    def derived(self, value: Value, member: str) -> Value:
        """Apply a member of `floats` to a value, right where that is defined."""
        op = Call(fn=OfFloats(member), rule=_PLAIN, args=(value,))
        op.backward = value.op is not None and value.op.backward
        self.added.setdefault(value.op or self.storage.home[value], []).append(op)
        return op.define(Value(value.type))

    def view_entries(self) -> set[Value]:
        """Send accesses from inner loops through a `memoryview`. Returns what they read."""
        read = set()
        unpacked = {op.args[0]: op for op in calls(self.block) if op.fn is helpers.check_length}
        for op in filter(_is_entry_access, walk(self.block)):
            array = op.args[0]
            is_repeated = len(self.storage.loops[op]) > self.depth(array)
            if not isinstance(array, Const) and (is_repeated or array in unpacked):
                if array not in self.views:
                    self.views[array] = view = self.derived(array, "view")
                    view.name = f"{array.label}_entries" if array.label else "entries"
                op.args = (self.views[array], *op.args[1:])
                read.update(op.results)
        for array in unpacked.keys() & self.views.keys():
            unpacked[array].args = (self.views[array], *unpacked[array].args[1:])
        return read

    def convert_sources(self, quick: set[Value]) -> None:
        """Convert NumPy's scalars where they enter the work of a loop, if that pays."""
        weights: Counter[Value] = Counter()
        for op in walk(self.block):
            depth = len(self.storage.loops[op])
            if _is_scalar_work(op):
                quick.update(op.results)
                for value in op.args if depth else ():
                    weights[value] += 2 if depth > self.depth(value) else 1
            elif op.blocks:
                quick.update(target for _, target in flows(op))
            elif isinstance(op, Call) and op.fn is list.pop:
                quick.update(op.results)
        for op in reversed(list(walk(self.block))):  # a NumPy operand gives a NumPy result
            if op.blocks or _is_scalar_work(op):
                pairs = flows(op) if op.blocks else [(arg, op.results[0]) for arg in op.args]
                for source, target in pairs:
                    weights[source] += 2 if weights[target] else 0
        if any(
            needs_every_digit(op.fn, [v.type for v in op.operands()]) for op in calls(self.block)
        ):
            quick.update(value for value in weights if may_be_an_int(value.type))
        mapping = {}
        for value in definitions(self.block):
            if value not in quick and weights[value] > 1 and _may_be_numpy(value):
                mapping[value] = plain = self.derived(value, "of")
                plain.name, plain.hint = value.name, value.hint
                if value.op is not None:
                    value.name = ""
        for op in walk(self.block):
            op.args = map_tree(lambda value: mapping.get(value, value), op.args)
        for inner in blocks_under(self.block):
            inner.yields = [mapping.get(value, value) for value in inner.yields]

    def finish(self) -> None:
        for inner in blocks_under(self.block):
            ops = list(self.added.get(inner, ()))
            for op in inner.ops:
                if isinstance(op, Call) and op.fn is markers.RETURN:
                    op.args = map_tree(lambda value, ops=ops: _as_numpy(value, ops), op.args)  # type: ignore[misc]
                elif isinstance(op, Call) and _is_scalar_work(op):
                    if op.fn in _NAMES:
                        op.fn = OfFloats(_NAMES[op.fn])
                    elif op.fn in (operator.pow, real_power) and not is_integer(op.args[1].type):
                        op.fn = OfFloats("pow")  # `**` gives a complex power of a negative number
                ops += [op, *self.added.get(op, ())]
            inner.ops = ops


def _as_numpy(value: Value, ops: list[Op]) -> Value:
    type_ = value.type
    if isinstance(value, Const) or not isinstance(type_, Number) or not type_.is_scalar:
        return value
    if type_.dtype.kind not in "fb" or all(kind.form == "python" for kind in type_.kinds):
        return value
    ops.append(op := Call(fn=type_.dtype.type, rule=_PLAIN, args=(value,)))
    return op.define(Value(type_))


def use_python_floats(block: Block, arguments: set[Value]) -> list[Value] | None:
    """Returns the `arguments` to put back before a second run, or None if it did nothing."""
    storage = Storage(block)
    in_loops = [op for op in calls(block) if storage.loops[op]]
    work = sum(_is_scalar_work(op) or _is_entry_access(op) for op in in_loops)
    if work < max(_LEAST_OPERATIONS, len(in_loops) / 4) or any(map(_could_tell, calls(block))):
        return None
    written = [value for value in block.params if storage.is_written(value)]
    has_lists = any(is_list(v) and storage.is_written(items_of(v)) for v in block.params)
    if has_lists or any(is_list(value) or value not in arguments for value in written):
        return None
    converter = _Converter(block, storage)
    converter.convert_sources(converter.view_entries())
    converter.finish()
    return written
