"""Forward mode: compute each active value's tangent right after the value.

It expects a block from `pipeline.analyse`, and changes it in place: `y = a * b` is followed by
`d_y = d_a * b + d_b * a`, and branches and loops yield tangents too. `of` gives None for zero.
Memory that the program writes has a tangent of its own, which gets the same views and the same
writes. That tangent must be a copy even where a rule returns its operand's, as for `b = a + 1`.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2s.analysis.activity import Activity
from s2s.analysis.exact_zeros import mentions_infinity, overflow_paths
from s2s.analysis.storage import Aliasing, Storage, aliasing, is_list
from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Tree, Value, leaves, map_tree
from s2s.ir.routines import routine_of
from s2s.ir.types import derivative_type, is_mutable
from s2s.rules import primitive_of
from s2s.rules.widening import widened
from s2s.runtime import helpers
from s2s.specialize.compilation import expand_rule
from s2s.transforms import algebra, routines
from s2s.transforms.algebra import is_absent


class Tangent:
    def __init__(
        self,
        storage: Storage,
        activity: Activity,
        given: dict[Value, Value],
        has_met_nan: bool = False,
        is_hasty: bool = True,
    ) -> None:
        """`given` are the tangents of inputs. Those of inputs that are written are written too."""
        self.storage, self.activity = storage, activity
        self.tangents, self.has_met_nan = dict(given), has_met_nan
        self.is_hasty = is_hasty and not has_met_nan
        self.builder = Builder(Block(), primitive_of)
        self.is_careful = mentions_infinity(storage.block)
        self.overflows = overflow_paths(storage.block)

    def run(self) -> None:
        block = self.storage.block
        for value in self.storage.externals:
            if value not in self.tangents and self.activity.is_active(value):
                self.set(value, None)
        first = self.builder.block.ops
        self._block(block)
        block.ops[:0] = first

    def of(self, value: Value) -> Value | None:
        return self.tangents.get(value) if self.activity.is_active(value) else None

    def _or_zeros(self, value: Value) -> Value:
        return self.of(value) or algebra.zeros(self.builder, value)

    def set(self, value: Value, tangent: Value | None) -> None:
        if tangent is None and self.storage.is_written(value):
            tangent = algebra.zeros(self.builder, value)
        if tangent is not None:
            self.tangents[value] = algebra.named(tangent, value)

    def _block(self, block: Block) -> None:
        ops, block.ops = block.ops, []
        with self.builder.inside(block):
            for op in ops:
                self.builder.position, self.builder.backward = op.position, op.backward
                if not self.activity.has_derivative(op):
                    block.ops.append(op)
                    for result in filter(self.activity.is_active, op.results):
                        self.set(result, None)
                elif isinstance(op, Call):
                    block.ops.append(op)
                    self._call(op)
                else:
                    self._loop(op) if isinstance(op, Loop) else self._branch(op)
                    block.ops.append(op)

    def _passed(self, block: Block, source: Value, target: Value) -> Value:
        with self.builder.inside(block):
            found = self._or_zeros(source)
            return found if is_list(source) else algebra.in_dtype_of(self.builder, found, target)

    def _branch(self, op: Op) -> None:
        active = [k for k, result in enumerate(op.results) if self.activity.is_active(result)]
        for block in op.blocks:
            self._block(block)
            block.yields += [self._passed(block, block.yields[k], op.results[k]) for k in active]
        for k in active:
            self.tangents[op.results[k]] = op.define(algebra.stand_in(op.results[k]))

    def _loop(self, op: Loop) -> None:
        is_active = self.activity.is_active
        slots = [slot for slot in op.slots() if is_active(slot.param) or is_active(slot.result)]
        inner = {param: algebra.stand_in(param) for _, param, _, _ in slots}
        self.tangents.update(inner)
        self._block(op.body)
        for initial, param, yielded, result in slots:
            first = self._passed(self.builder.block, initial, param)
            again = self._passed(op.body, yielded, param)
            self.tangents[result] = op.carry(first, inner[param], again, algebra.stand_in(result))

    def _call(self, op: Call) -> None:
        if op.rule.form == "structural":
            self._structural(op)
            return
        if routine_of(op):
            routines.push_forward(self, op)
            return
        with self.builder.inside(Block()) as block:
            self._by_rule(op)
        block.yields = list(filter(None, map(self.of, op.results)))
        algebra.drop_unused(block)
        self.builder.block.ops += block.ops

    def _by_rule(self, op: Call) -> None:
        rules = {"elementwise": self._elementwise, "linear": self._linear, "general": self._general}
        if op.rule.form == "unknown" or not any(map(self.of, leaves(op.args[: op.rule.operands]))):
            shares: list[list[Value]] = [[] for _ in op.results]
        else:
            shares = rules[op.rule.form](op)
        for result, terms in zip(op.results, shares, strict=True):
            if self.activity.is_active(result):
                self.set(result, self._finished(op, result, terms))

    def _finished(self, op: Call, result: Value, terms: list[Value]) -> Value | None:
        tangent = algebra.total(self.builder, terms)
        if tangent is None or aliasing(op) is Aliasing.VIEW:
            return tangent
        if op.rule.form == "linear":
            tangent = algebra.in_type_of(self.builder, tangent, result)
        else:
            tangent = algebra.broadcast_to(self.builder, tangent, result)
        maker = tangent.op if tangent.op in self.builder.block.ops else None
        is_new = isinstance(maker, Call) and aliasing(maker) is Aliasing.FRESH
        is_shared = any(map(self.storage.is_written, [result, *op.operands()]))
        needs_array = self.storage.is_written(result) and not tangent.number.is_array
        needs_copy = is_shared and not is_new and not tangent.number.is_scalar
        if is_mutable(result.type) and (needs_array or needs_copy):
            return algebra.own(self.builder, tangent)
        return tangent

    def _elementwise(self, op: Call) -> list[list[Value]]:
        partials, own_ops = algebra.partials_of(
            self.builder, op, op.results[0], op.args, op.kwargs, self.is_hasty
        )
        if self.has_met_nan:
            partials = algebra.levelled(self.builder, op, partials, op.results[0], op.args)

        def guard(tangent: Value, factor: Value) -> Any:
            if op.rule.selects:
                return np.where
            if op.rule.absorbs or self.is_careful or op in self.overflows:
                return helpers.absorbing_mul
            return helpers.guarded_mul if is_steep else None

        terms = []
        for operand, partial in zip(op.args, partials, strict=False):
            if (tangent := self.of(operand)) is not None and not is_absent(partial):
                is_steep = self.has_met_nan or _may_be_infinite(partial, own_ops)
                terms.append(algebra.scaled(self.builder, tangent, partial, own_ops, guard))
        return [terms]

    def _linear(self, op: Call) -> list[list[Value]]:
        terms = []
        for k, operand in enumerate(op.args[: op.rule.operands]):
            if any(map(self.of, leaves(operand))):
                args = (*op.args[:k], map_tree(self._or_zeros, operand), *op.args[k + 1 :])
                terms.append(self.builder.emit(op.fn, args, op.kwargs, op.rule).results[0])
        return [terms]

    def _general(self, op: Call) -> list[list[Value]]:
        operands = op.args[: op.rule.operands]
        tangents = map_tree(self._or_zeros, operands)
        out = tuple(op.results) if op.unpacks else op.results[0]
        args, kwargs = widened(self.builder, op, op.args, op.kwargs)
        used = map(self.activity.is_active, op.results)
        kwargs = algebra.with_used(op.rule.tangent, kwargs, used)
        found = expand_rule(self.builder, op.rule.tangent, (*tangents, out, *args), kwargs)
        shares: list[list[Value]] = [[] for _ in op.results]
        for operand, share in zip(operands, algebra.per_operand(op, found), strict=True):
            if any(map(self.of, leaves(operand))) and not is_absent(share):
                for terms, term in zip(shares, share if op.unpacks else [share], strict=True):
                    terms += [] if is_absent(term) else [term]
        return shares

    def _structural(self, op: Call) -> None:
        builder, fn = self.builder, op.fn
        if fn is markers.NEW_LIST:
            items, type_ = tuple(map(self._or_zeros, op.args)), derivative_type(op.results[0].type)
            self.set(op.results[0], builder.typed(fn, items, {}, type_).results[0])
            return
        target = self.of(op.args[0])
        if op.results:
            found: Tree = None
            if target is not None:
                if fn is operator.getitem and not is_list(target) and not target.number.is_array:
                    target = builder.call(np.asarray, target)
                found = builder.call(fn, target, *op.args[1:])
                algebra.with_shape_of(builder, found, op.results[0])
                may_be_view = fn is operator.getitem and aliasing(op) is Aliasing.SHARED
                if may_be_view and self.storage.is_written(op.results[0]):
                    found = algebra.own(builder, found)
            self.set(op.results[0], found)
            return
        assert target is not None
        change = self.of(op.args[-1])
        if is_list(target):
            builder.do(fn, target, *op.args[1:-1], self._or_zeros(op.args[-1]))
        elif change is not None or fn is operator.setitem:
            change = Const(0.0) if change is None else change
            if change.number.dtype.kind == "c" and target.number.dtype.kind != "c":
                change = builder.call(np.real, change)
            builder.do(fn, target, op.args[1], change)


def _may_be_infinite(partial: Value, own_ops: set[Op]) -> bool:
    """Whether a partial can be infinite where its function is finite, as that of `sqrt` at 0."""
    op = partial.op
    if op not in own_ops or not isinstance(op, Call):
        return False
    is_quiet = op.fn in (helpers.quiet_div, helpers.quiet_power)
    return is_quiet or any(_may_be_infinite(operand, own_ops) for operand in op.operands())
