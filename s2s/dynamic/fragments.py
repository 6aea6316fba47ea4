"""Compile a call, or a run of statements, into a fragment that a dynamic call can use.

A fragment takes its inputs flat, and has one derivative for each choice of which of them are
active.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from s2s import pipeline
from s2s.analysis.activity import Activity
from s2s.analysis.effects import can_run_again, changes_inputs, has_effects
from s2s.analysis.exact_zeros import Zeros
from s2s.analysis.storage import Storage, is_list
from s2s.backends.python.functions import Signature
from s2s.backends.python.namespace import identifier
from s2s.errors import NotStatic
from s2s.frontend.operators import COMPARISONS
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
    free_values,
    leaves,
    map_tree,
    walk,
)
from s2s.ir.routines import calls_reached
from s2s.ir.ties import Site
from s2s.ir.types import Opaque, can_vary, is_mutable
from s2s.optimize import optimize
from s2s.optimize.tapes import pack_tapes
from s2s.rules import primitive_of
from s2s.specialize import trees
from s2s.specialize.compilation import Attempts, compiling
from s2s.specialize.context import Context
from s2s.specialize.values import Abstract
from s2s.transforms import algebra
from s2s.transforms.adjoint import Adjoint
from s2s.transforms.routines import as_pullback, reverse_sweep
from s2s.transforms.steep_ties import watch_in_part
from s2s.transforms.tangent import Tangent
from s2s.transforms.ties import count_ties, may_have_ties, watch_tests
from s2s.versions import Guard

Function = Callable[..., Any]
_LARGE = 2000
"""Statements."""
_FEW = 4
_QUICK = (operator.add, operator.sub, operator.mul, operator.truediv, *COMPARISONS.values())
TRIFLING = NotStatic("it is quicker one operation at a time")


@dataclass(eq=False)
class Derived:
    """One derivative of a fragment.

    Forward mode: `run(*inputs, *tangents)` gives `(result, outputs, their tangents)`.
    Reverse mode: `run(*inputs)` gives `(result, outputs, saved)`, and then
    `backward(is_final)(*saved, *seeds, *accumulators)` gives the adjoints of the other inputs.
    """

    run: Function
    shadowed: list[int]
    """The inputs that need a derivative: the active ones, and those that active values go into."""
    arrays: list[int]
    """The places among those of the arrays, whose derivatives are updated where they lie."""
    others: list[int]
    written: list[int]
    sites: list[Site]
    """What it counts of its ties."""
    backward: Callable[[bool], Function] | None = None


class Fragment:
    def __init__(self, name: str, block: Block, result: Tree) -> None:
        self.name, self.block, self.result = identifier(name, "fragment"), block, result
        self.has_writes = False
        """Its result is a pair of the call's result and the deferred writes."""
        self.is_optimistic = False
        """If it raises, it has changed nothing, and the call must be made in another way."""
        self.exits: dict[str, list[NotStatic]] = {}
        self.has_tests = self.is_large = self.is_whole = False
        self.acts_outside = False
        """It has effects that a trial leaves out, or takes derivatives whose inputs one moves."""
        self.counts_ties = True
        """If not, a trial hears of each test as it is made."""
        self.can_run_again = False
        """If it refuses at run time, its parts may do better."""
        self.arity = len(block.params)
        self.inexact = [k for k, param in enumerate(block.params) if can_vary(param.type)]
        """The places of the inputs that can have a derivative."""
        self.arrays = [k for k, param in enumerate(block.params) if is_mutable(param.type)]
        """The places of the inputs that may be arrays or lists."""
        self._derived: dict[Any, Derived | NotStatic] = {}

    def serves_a_trial(self, is_steered: bool) -> bool:
        """Code for trials also counts kinks, which is not worth a long compilation."""
        return not self.acts_outside and (not self.has_tests or (self.is_large and not is_steered))

    def derived(self, is_reverse: bool, is_final: bool, *active: int) -> Derived | NotStatic:
        """`active` are the places of the inputs that vary, in order."""
        if (found := self._derived.get(key := (is_reverse, is_final, active))) is None:
            try:
                with compiling():
                    found = _Deriver(self, active, is_final).derive(is_reverse)
            except NotStatic as failure:
                found = failure.with_traceback(None)
            self._derived[key] = found
        return found


def compile_fragment(
    name: str, trace: Callable[[Context], Abstract], is_region: bool, attempts: Attempts
) -> tuple[Guard, Fragment]:
    """The guard finds the fragment's inputs, followed by the strings that it took as constants."""

    def with_writes(cx: Context) -> Tree:
        assert cx.deferred is not None
        return trees.to_tree(cx, (trace(cx), *cx.deferred.writes()), seen=set())

    result, *writes = attempts.run(with_writes)
    result = (result, writes) if writes else result
    cx = attempts.cx
    block = cx.builder.block
    if cx.untried:
        raise NotStatic("a handler may wait to learn whether something can be looped over")
    is_guarded = cx.options.is_guarded and not cx.is_optimistic
    if writes and (is_guarded or any(map(_shows_an_object, calls(block)))):
        raise NotStatic("its writes to a container from outside could be seen to come late")
    block.params, block.yields = list(cx.inputs.leaves), leaves(result)
    if any(value.type == Opaque(str) and value.op is not None for value in block.yields):
        raise NotStatic("it makes a string, which may hold the digits of a number")
    storage = pipeline.analyse(block, externals_are_read=True)
    storage = pipeline.restructure_loops(cx, storage) if cx.options.is_whole else storage
    if cx.options.is_guarded and cx.options.is_whole and changes_inputs(storage):
        raise NotStatic("an exception could leave its writes half done")
    if cx.is_optimistic and not can_run_again(block, storage):
        if attempts.learns_to_be_quiet(block):
            return compile_fragment(name, trace, is_region, attempts)
        raise NotStatic("it could not be run again after an exception")
    pipeline.require_no_overlap(cx.inputs, storage)
    for value in block.params:
        if (
            is_list(value)
            and cx.options.is_whole
            and not any(isinstance(op, Loop) for op in block.ops)
        ):
            if all(
                op.rule.form == "structural" or op.rule.measures
                for op in calls(block)
                if value in op.operands()
            ):
                raise NotStatic("it uses a few items of a long list")
    if is_region and all(map(_is_trifle, walk(block))) and len(block.ops) <= _FEW:
        raise TRIFLING.with_traceback(None)
    yields = iter(block.yields)
    fragment = Fragment(name, block, map_tree(lambda _: next(yields), result))
    fragment.has_writes, fragment.is_optimistic = bool(writes), cx.is_optimistic
    fragment.has_tests = any(op.test for op in calls_reached(block))
    fragment.is_large = cx.steps > _LARGE
    fragment.acts_outside = has_effects(block) or cx.takes_derivatives
    fragment.is_whole, fragment.exits = cx.options.is_whole, cx.exits
    fragment.counts_ties = not cx.options.is_trial
    fragment.can_run_again = can_run_again(block, storage)
    return cx.inputs.guard.build([*cx.inputs.leaves.values(), *cx.inputs.texts]), fragment


def _is_trifle(op: Op) -> bool:
    is_on_scalars = all(getattr(value.type, "is_scalar", True) for value in op.operands())
    return is_on_scalars and (isinstance(op, If) or getattr(op, "fn", None) in _QUICK)


def _shows_an_object(op: Call) -> bool:
    given = [v for v in op.operands() if not isinstance(v, Const) and v.type != Opaque(str)]
    return op.rule.effect and any(isinstance(value.type, Opaque) for value in given)


class _Deriver:
    def __init__(self, fragment: Fragment, active: tuple[int, ...], is_final: bool) -> None:
        mapping: dict[Value, Value] = {}
        self.name, self.is_final = fragment.name, is_final
        self.block = block = clone(fragment.block, mapping)
        self.result = map_tree(lambda value: mapping.get(value, value), fragment.result)
        self.storage = Storage(block)
        params = block.params
        self.written = [k for k, param in enumerate(params) if self.storage.is_written(param)]
        kept = [params[k] for k in self.written]
        inputs = [params[k] for k in active]
        self.activity = Activity(self.storage, inputs, [*block.yields, *kept])
        self.outputs = list(dict.fromkeys(filter(self.activity.is_active, block.yields)))
        self.shadowed = [k for k, param in enumerate(params) if self.activity.is_active(param)]
        self.inputs = [params[k] for k in self.shadowed]
        self.arrays = [k for k, v in enumerate(self.inputs) if not is_list(v) and v.number.is_array]
        self.others = [k for k in range(len(self.inputs)) if k not in self.arrays]
        self.builder = Builder(block, primitive_of)
        self.counts_ties = fragment.counts_ties
        if may_have_ties(block):
            # An enclosing derivative may vary any input, and differentiates the slopes again.
            varying = self.activity if is_final else Activity(self.storage, params, [])
            watch_tests(block, varying, is_inner=not is_final, with_steep=True)
            watch_in_part(self.storage, self.activity)

    def sites(self) -> list[Site]:
        return count_ties(self.block, may_repeat=True) if self.counts_ties else []

    def derive(self, is_reverse: bool) -> Derived:
        return self.reverse() if is_reverse else self.forward()

    def function(self, block: Block, suffix: str, is_final: bool) -> Function:
        signature = Signature.of(f"{self.name}_{suffix}", block.params)
        return pipeline.build(block, signature, is_final).function

    def finished(self, suffix: str, sites: list[Site], backward: Any = None) -> Derived:
        run = self.function(self.block, suffix, self.is_final)
        return Derived(run, self.shadowed, self.arrays, self.others, self.written, sites, backward)

    def forward(self) -> Derived:
        block, given = self.block, {value: algebra.stand_in(value) for value in self.inputs}
        tangent = Tangent(self.storage, self.activity, given, is_hasty=False)
        tangent.run()
        tangents = tuple(
            tangent.of(value) or algebra.zeros(self.builder, value) for value in self.outputs
        )
        block.params, block.yields = [*block.params, *given.values()], []
        self.builder.do(markers.RETURN, (self.result, tuple(self.outputs), tangents))
        sites = self.sites()
        optimize(block)
        return self.finished("tangent", sites)

    def reverse(self) -> Derived:
        block, builder = self.block, self.builder
        arrays = [self.inputs[k] for k in self.arrays]
        adjoint = Adjoint(
            self.storage, self.activity, [*self.outputs, *arrays], Zeros.ANY, True, True
        )
        adjoint.selection.expect_steep_slopes(self.outputs)
        adjoint.selection.doubt_loops()
        wanted = [value for value in self.inputs if value not in arrays]
        body = reverse_sweep(adjoint, self.outputs, arrays, wanted)
        received, block.yields = body.ops[0], []
        handover = builder.emit(markers.RETURN, ((self.result, tuple(self.outputs)),), {})
        sites = self.sites()
        builder.add(as_pullback(body, tuple(body.yields)))
        optimize(block)
        pack_tapes(block)
        block.ops.pop()
        body.ops.remove(received)
        body.params = received.results
        saved = free_values(body)
        handover.args = ((*handover.args[0], tuple(saved)),)
        body.params = [*saved, *received.results]

        @functools.cache
        def backward(is_final: bool) -> Function:
            with compiling():
                own = clone(body, {})
                for param in own.params:  # here nothing else has the name of the original
                    param.name = param.label.removesuffix("_saved")
                return self.function(own, "backward", is_final)

        backward(self.is_final)
        return self.finished("forward", sites, backward)
