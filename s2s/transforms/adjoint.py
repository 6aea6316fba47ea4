"""Reverse mode: walk the program backwards and hand each adjoint to the operands.

This is the store-all adjoint of Griewank and Walther: `y = a * b` gives `d_a += d_y * b`, a branch
takes the same arm again, and a loop runs backwards. It expects a block from `pipeline.analyse`.
`run` returns the reverse sweep, and changes the forward block so that it saves what that reads.
Never use a forward value directly: it may be out of scope or overwritten, so ask `self.saved`.
"""

from __future__ import annotations

import operator
from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from s2s.analysis.activity import Activity
from s2s.analysis.exact_zeros import Selection, Zeros
from s2s.analysis.parts_read import picks
from s2s.analysis.storage import Storage, is_list
from s2s.errors import NotStatic
from s2s.ir import indexing, markers
from s2s.ir.nodes import Block, Call, Const, If, Loop, Op, Tree, Value, leaves, map_tree, substitute
from s2s.ir.routines import routine_of
from s2s.ir.types import Dim, Number, derivative_type, integer, is_complex, is_mutable, renew
from s2s.rules import masked_nans
from s2s.rules.widening import widened
from s2s.runtime import helpers
from s2s.specialize.compilation import expand_rule
from s2s.transforms import algebra, routines
from s2s.transforms.accumulation import Accumulation, has_entries
from s2s.transforms.algebra import is_absent, summed_to
from s2s.transforms.checkpointing import Replay
from s2s.transforms.saved_values import Place, count_iterations

_GUARDED = (helpers.guarded_mul, helpers.guarded_div, helpers.absorbing_mul)


def _lengths(value: Value) -> set[Dim]:
    return set(getattr(value.type, "shape", None) or ())


class Adjoint(Accumulation):
    def __init__(
        self,
        storage: Storage,
        activity: Activity,
        outputs: list[Value],
        zeros: Zeros,
        is_deferred: bool = False,
        is_repeated: bool = False,
        is_hasty: bool = False,
    ) -> None:
        super().__init__(storage, activity, is_deferred, is_repeated)
        self.outputs = outputs
        self.selection = Selection(storage, activity, outputs, zeros, is_hasty)

    def run(self, seeds: Iterable[tuple[Value, Value]], wanted: list[Value]) -> Block:
        """Make the forward block save what is needed. The result yields `wanted`'s adjoints."""
        self._at_end(self.current)
        for output, seed in seeds:
            self.add(output, seed)
        self._sweep(self.current)
        reverse = self.builder.block
        reverse.yields = [self._take_or_zeros(value) for value in wanted]
        reverse.ops[:0] = self.saved.prologue.ops
        self.saved.finish()
        return reverse

    # Control flow

    def _sweep(self, block: Block) -> None:
        for op in reversed(block.ops):
            if self.activity.has_derivative(op):
                self.builder.position, self.now = op.position, (op, not isinstance(op, Call))
                if not isinstance(op, Call):
                    self._loop(op) if isinstance(op, Loop) else self._branch(op)
                elif op.rule.form == "structural":
                    is_on_list = op.fn is markers.NEW_LIST or is_list(op.args[0])
                    self._on_list(op) if is_on_list else self._on_array(op)
                elif routine_of(op):
                    routines.pull_back(self, op)
                elif op.rule.form != "unknown":
                    self._by_rule(op)
        self.now = (block.ops[0], False) if block.ops else None

    def _prepare(self, op: Op, threaded: Container[Value] = ()) -> list[Value]:
        """Give accumulators to the outer arrays that `op` uses. Returns the outer scalars."""
        storage, scalars = self.storage, []
        initial = set(op.initial) - set(self._used_inside(op)) if isinstance(op, Loop) else set()
        for value in self.activity.used_in(op):
            root = storage.root(value)
            if value not in initial and root not in threaded and not storage.is_local(root, op):
                if is_mutable(value.type):
                    self.accumulator(root)
                else:
                    scalars.append(value)
        return scalars

    def _used_inside(self, op: Loop) -> list[Value]:
        return self.activity.used_in(If(blocks=[Block(ops=op.body.ops)])) + op.body.yields

    def _enter(
        self, block: Block, seeds: Iterable[tuple[Value, Value | None]], owned: Container[Value]
    ) -> None:
        self.current = block
        self._at_end(block)
        for yielded, g in seeds:
            if g is not None and self.activity.is_active(yielded):
                self.add(yielded, self._converted(g, yielded))
                if g in owned:
                    self.offer(yielded, g)
        self._sweep(block)

    def _converted(self, g: Value, value: Value) -> Value:
        """An adjoint from a value that may have a wider type than `value`."""
        if is_list(value):
            return g
        if value.number.is_scalar and not g.number.is_scalar:
            g = self.builder.call(np.sum, g)
        elif value.number.rank and g.number.rank is None:  # this only tells the types the rank
            kinds = [k._replace(form="array", dtype=g.number.dtype) for k in value.number.kinds]
            type_ = Number(frozenset(kinds), value.number.shape)
            (g,) = self.builder.typed(np.asarray, (g,), {}, type_).results
        return algebra.in_type_of(self.builder, g, value)

    def _passed_through(self, op: Op) -> dict[Value, Value]:
        """The arrays that an arm leaves as they are, as `y` in `if rare: y = f(y)`.

        Each maps to its result, whose accumulator it takes over instead of adding all of it.
        """
        found = {}
        for block in op.blocks if self.storage.loops[op] else ():
            for array, result in zip(block.yields, op.results, strict=True):
                is_kept = result in self.accumulators or result in self.spare
                is_root = self.storage.root(array) is array and self.activity.is_active(array)
                if is_kept and is_root and has_entries(array) and has_entries(result):
                    if self.is_local(array) and not self._has(array):
                        found[array] = result
        return found

    def _branch(self, op: Op) -> None:
        passed = self._passed_through(op)
        owned = {result: self.take_owned(result) for result in dict.fromkeys(passed.values())}
        seeds = [owned.get(result) or self.take(result) for result in op.results]
        scalars, outer, sums = self._prepare(op, passed), self.current, self.sums
        condition, threaded = self.saved.content(op.args[0], op), self.threaded
        reverse = If(args=(condition,), blocks=[Block(), Block()])
        for block, arm in zip(op.blocks, reverse.blocks, strict=True):
            self.sums, self.threaded = dict(sums), threaded | dict.fromkeys(passed, block)
            with self.saved.reversing(block, arm, {}):
                self._enter(block, zip(block.yields, seeds, strict=True), set(owned.values()))
                self.now = (op, False)
                arrays = list(map(self.take_owned, passed))
            arm.yields = [*(self.sums.get(value, Const(0.0)) for value in scalars), *arrays]
        self.sums, self.current, self.threaded = sums, outer, threaded
        sums.update({value: reverse.define(algebra.stand_in(value)) for value in scalars})
        for value in passed:
            self.accumulators[value] = reverse.define(algebra.stand_in(value))
        self.builder.add(reverse)

    def _loop(self, op: Loop) -> None:
        is_active = self.activity.is_active
        slots = [slot for slot in op.slots() if is_active(slot.param) or is_active(slot.result)]
        last = [self._take_or_zeros(result) for *_, result in slots]
        scalars = self._prepare(op)
        last += [self.sums.pop(value, Const(0.0)) for value in scalars]
        if op.snapshots is None:
            results = self._stored_loop(op, slots, scalars, last)
        else:
            places = [op.carried.index(param) for _, param, _, _ in slots]
            results = Replay(self, op).run(places, scalars, last)
        self.now = (op, False)
        for value, g in zip([slot.initial for slot in slots] + scalars, results, strict=True):
            if is_active(value):
                self.add(value, self._converted(g, value))

    def _stored_loop(
        self, op: Loop, slots: list[Any], scalars: list[Value], last: list[Value]
    ) -> list[Value]:
        outer, counter = self.current, op.body.params[0].twin()
        if op.conditional:
            count = self.saved.value(count_iterations(op, self.saved))
            bounds, known = (Const(0), count, Const(1)), {}
            counter = Value(integer())
        else:
            bounds, known = map_tree(self.saved.value, op.bounds), {op.body.params[0]: counter}
        reverse = Loop(args=(bounds, []), blocks=[Block([counter])])
        reverse.descending = not op.conditional and not op.descending
        inner = [param for _, param, _, _ in slots] + scalars
        # A reverse iteration starts with the adjoint of what the forward iteration yielded.
        changing = {n for start, param, *_ in slots for n in _lengths(param) - _lengths(start)}
        params = [algebra.stand_in(v.twin(renew(v.type, changing))) for v in inner]
        self.sums.update(zip(scalars, params[len(slots) :], strict=True))
        with self.saved.reversing(op.body, reverse.body, known):
            seeds = zip([slot.yielded for slot in slots], params, strict=False)
            self._enter(op.body, seeds, set(params))
            owned: dict[int, Value] = {}
            while more := [
                k for k, g in enumerate(params) if g in self.in_place and k not in owned
            ]:
                owned.update({k: self.take_owned(inner[k]) for k in more})
            again = [owned.get(k) or self._take_or_zeros(v) for k, v in enumerate(inner)]
        self.current = outer
        last = [algebra.own(self.builder, g) if k in owned else g for k, g in enumerate(last)]
        # After the reverse loop, a carried adjoint has the shape of its initial value.
        ends = [algebra.stand_in(value.twin(renew(value.type))) for value in inner]
        results = [reverse.carry(*parts) for parts in zip(last, params, again, ends, strict=True)]
        self.builder.add(reverse)
        return results

    # Operations

    def _on_array(self, op: Call) -> None:
        builder, array = self.builder, op.args[0]
        if op.results:
            g = self.take(op.results[0])
            if g is None or not self.activity.is_active(array):
                return
            if op.fn is markers.OWN or not is_mutable(array.type):
                self.add(array, g if is_mutable(array.type) else builder.call(np.sum, g))
            elif indexing.is_whole(op.args[1]):
                self.add(array, g)
            else:
                index = map_tree(lambda v: self.saved.content(v, op), op.args[1])
                scatter = np.add.at if indexing.may_repeat(index) else helpers.add_at
                self.scatter(scatter, array, index, g)
        elif self._has(array):
            self._write(op, array, op.args[2])

    def _write(self, op: Call, array: Value, value: Value) -> None:
        builder, overwrites = self.builder, op.fn is operator.setitem
        is_whole = indexing.is_whole(op.args[1]) and self.storage.root(array) is array
        is_given = array in self.storage.externals and array in self.accumulators
        if (
            is_whole
            and self.is_local(array)
            and not is_given
            and (overwrites or array in self.sums)
        ):
            g = self.take(array) if overwrites else self.sums[array]
            assert g is not None
            self.spare.pop(array, None)
        else:
            target = self.accumulator(array)
            index = map_tree(lambda v: self.saved.content(v, op), op.args[1])
            g = target if is_whole else builder.call(operator.getitem, target, index)
            if indexing.is_basic(index) and is_mutable(g.type):
                g = algebra.own(builder, g)
            if overwrites and indexing.may_repeat(index):
                survive = builder.call(helpers.last_writes, builder.call(np.shape, target), index)
                g = builder.call(np.where, survive, g, 0.0)
            if overwrites:
                builder.do(operator.setitem, target, index, 0.0)
        if self.activity.is_active(value):
            whole = g.number.shape
            shares = self.saved.using(op, value, lambda v: [summed_to(builder, g, v, whole)])
            self.add(value, shares[0])

    def _on_list(self, op: Call) -> None:
        builder, fn = self.builder, op.fn
        if fn in (markers.NEW_LIST, markers.OWN):
            g = self.take(op.results[0])
            for k, item in enumerate(op.args if g is not None else ()):
                assert g is not None
                share = g if fn is markers.OWN else builder.call(operator.getitem, g, k)
                self.add(item, self._converted(share, item))
            return
        list_ = op.args[0]
        position: Tree = () if fn is list.append else map_tree(self.saved.value, op.args[1:2])
        if op.results:
            if not self.activity.is_active(list_):
                return
            g, self.now = self.take(op.results[0]), (op, True)
            if fn is operator.getitem and g is not None:
                self._add_item(self.accumulator(list_), position[0], g)
            elif fn is list.pop and (g is not None or self._has(list_)):
                target, g = self.accumulator(list_), g or self._zeros(op.results[0])
                builder.do(list.insert if position else list.append, target, *position, g)
        elif self._has(list_):
            target, item = self.accumulator(list_), op.args[-1]
            if fn is operator.setitem:
                g = builder.call(operator.getitem, target, *position)
                with self.saved.inserting(Place.BEFORE, op) as forward:
                    old = forward.call(operator.getitem, list_, op.args[1])
                    shape = forward.call(np.shape, old)
                blank: Value = Const(0.0)
                if not old.number.is_scalar:
                    blank = builder.call(np.zeros, self.saved.value(shape), g.number.dtype)
                builder.do(fn, target, *position, blank)
            else:
                g = builder.call(list.pop, target, *position)
            if self.activity.is_active(item):
                self.add(item, self._converted(g, item))

    def _by_rule(self, op: Call) -> None:
        seeds = [self.take(result) for result in op.results]
        operands = op.args[: op.rule.operands]
        if not any(seeds) or not any(map(self.activity.is_active, leaves(operands))):
            return
        wanted, options = leaves(operands), op.kwargs
        if "picked" in (getattr(op.rule.adjoint, "__kwdefaults__", None) or {}):
            picked = tuple(picks(self.storage, op, out, self.outputs) for out in op.results)
            options = {**options, "picked": picked}

        def build(forward: Tree) -> list[Tree]:
            args, kwargs, outs = forward
            gs = [g or algebra.zeros(self.builder, out) for g, out in zip(seeds, outs, strict=True)]
            rule = op.rule.adjoint or op.rule.tangent
            kwargs = algebra.with_used(rule, kwargs, (g is not None for g in seeds))
            shares = self._shares(op, gs, outs, args, kwargs)
            found: list[Tree] = []
            proxies = leaves(args[: len(operands)])
            for value, proxy, share in zip(wanted, proxies, shares, strict=True):
                if is_absent(share) or not self.activity.is_active(value):
                    found.append(None)
                elif is_list(value):
                    found.append(share)
                else:
                    whole = (outs[0] if op.rule.form == "elementwise" else share).number.shape
                    whole = share.number.shape if whole == () else whole
                    found.append(summed_to(self.builder, share, proxy, whole, op.rule.core_axes))
            return found

        try:
            shares = self.saved.using(op, (op.args, options, op.results), build)
        except NotStatic as failure:
            failure.position = failure.position or op.position
            raise
        for value, share in zip(wanted, shares, strict=True):
            if share is not None:
                self.add(value, share)

    def _shares(
        self, op: Call, gs: list[Value], outs: list[Value], args: Tree, kwargs: Tree
    ) -> list[Tree]:
        """What each leaf of the operands gets, before broadcasting is undone."""
        builder, rule = self.builder, op.rule
        if rule.form == "elementwise":
            partials, own_ops = algebra.partials_of(
                builder, op, outs[0], args, kwargs, self.selection.is_hasty
            )
            if self.selection.has_met_nan:
                partials = algebra.levelled(builder, op, partials, outs[0], args)
            if op.fn in _GUARDED and not self.selection.is_hasty:
                partials = [self._unless_absorbed(p, outs[0]) for p in partials]
            return [
                None
                if is_absent(p) or not self.activity.is_active(operand)
                else self._product(op, gs[0], p, own_ops)
                for operand, p in zip(op.args, partials, strict=False)
            ]
        if spared := self.selection.spared(op):
            given = (args[: rule.operands], outs)
            drops = {v: Const(rule.form == "linear" or v in op.results) for v in spared}
            pairs = zip(leaves(given), leaves((op.args[: rule.operands], op.results)), strict=True)
            clean = {
                proxy: expand_rule(
                    builder, masked_nans.spared, (proxy, *gs, *outs, drops[value]), {}
                )
                for proxy, value in pairs
                if value in spared
            }
            args, outs = map_tree(lambda value: clean.get(value, value), (args, outs))
        g, out = (tuple(gs), tuple(outs)) if op.unpacks else (gs[0], outs[0])
        args, kwargs = widened(builder, op, args, kwargs)
        if rule.adjoint is None:
            return self._transposed(op, gs, out, args, kwargs)
        leading = (g,) if rule.form == "linear" else (g, out)
        found = expand_rule(builder, rule.adjoint, (*leading, *args), kwargs)
        shares: list[Tree] = []
        for arg, share in zip(op.args, algebra.per_operand(op, found), strict=False):
            shares += [None] * len(leaves(arg)) if is_absent(share) else leaves(share)
        return shares

    def _unless_absorbed(self, partial: Value, out: Value) -> Tree:
        """An infinity that a guarded product cancelled must not return in its derivative."""
        if isinstance(partial, Const) or partial.number.rank != out.number.rank:
            return partial
        return expand_rule(self.builder, masked_nans.level_where_absorbed, (partial, out), {})

    def _product(self, op: Call, g: Value, partial: Value, own_ops: set[Op]) -> Value:
        zeros = self.selection.at(op)

        def guard(adjoint: Value, factor: Value) -> Any:
            if op.rule.selects:
                is_mask = adjoint.number.dtype.kind == "b"
                return np.where if is_mask or zeros < Zeros.SOME else helpers.absorbing_mul
            is_absorbing = op.rule.absorbs or op in self.selection.absorbing
            if is_absorbing or (op.rule.overflows and zeros is Zeros.ANY):
                return helpers.absorbing_mul
            is_shared = factor.number.is_scalar and not adjoint.number.is_scalar
            needed = {Zeros.NONE: False, Zeros.RARE: op.rule.singular, Zeros.SOME: not is_shared}
            if self.selection.has_met_nan and self.selection.is_scaling(op):
                return helpers.absorbing_mul if needed.get(zeros, True) else np.where
            return helpers.guarded_mul if needed.get(zeros, True) else None

        if is_complex(partial.type) and isinstance(partial, Const):
            partial = Const(partial.value.conjugate())
        elif is_complex(partial.type):
            partial = self.builder.call(np.conj, partial)
        return algebra.scaled(self.builder, g, partial, own_ops, guard)

    def _transposed(
        self, op: Call, gs: list[Value], out: Tree, args: Tree, kwargs: Tree
    ) -> list[Tree]:
        """The adjoint of a primitive with only a tangent rule, which is linear in the tangents."""
        builder, operands = self.builder, args[: op.rule.operands]
        blanks = map_tree(lambda value: algebra.zeros(builder, value), operands)
        tangents = map_tree(lambda value: Value(derivative_type(value.type)), operands)
        with builder.inside(Block(leaves(tangents))) as block:
            found = expand_rule(builder, op.rule.tangent, (*tangents, out, *args), kwargs)
            seeds = [
                (algebra.broadcast_to(builder, term, result), g)
                for operand, share in zip(op.args, algebra.per_operand(op, found), strict=False)
                if not is_absent(share) and any(map(self.activity.is_active, leaves(operand)))
                for term, result, g in zip(
                    share if op.unpacks else [share], leaves(out), gs, strict=True
                )
                if not is_absent(term)
            ]
        block.yields = [term for term, _ in seeds]
        storage = Storage(block)
        activity = Activity(storage, block.params, block.yields)
        zeros, is_hasty = self.selection.at(op), self.selection.is_hasty
        adjoint = Adjoint(storage, activity, block.yields, zeros, is_hasty=is_hasty)
        reverse = adjoint.run(seeds, block.params)
        both = Block(ops=block.ops + reverse.ops, yields=reverse.yields)
        substitute(both, dict(zip(block.params, leaves(blanks), strict=True)))
        builder.block.ops += both.ops
        return list(both.yields)
