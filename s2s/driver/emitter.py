"""The engine that emits SSA, so that a derivative becomes part of the function being compiled."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NoReturn

import gast
import numpy as np

from s2s import pipeline
from s2s.analysis.effects import can_run_again
from s2s.analysis.exact_zeros import Zeros
from s2s.analysis.storage import is_list
from s2s.driver import jacobians, modes
from s2s.driver.bound_call import moved
from s2s.driver.engine import Body, Copies, Leaves, Pullback, Sweep
from s2s.driver.request import Request
from s2s.driver.structure import cached_properties, is_followed, leads_back, positional_names
from s2s.driver.tracing import Traced, path_of, reached
from s2s.errors import NotStatic
from s2s.frontend import operators, scopes
from s2s.ir.nodes import Block, Const, Value, clone, is_const
from s2s.ir.types import FLOAT64, ListOf, can_vary, integer
from s2s.specialize import calls, objects, runtime_lists
from s2s.specialize.context import Context
from s2s.specialize.values import (
    Abstract,
    Bundle,
    Closure,
    Extension,
    Function,
    Lesson,
    Maybe,
    Method,
    Partial,
    Ref,
    clock,
    container_kind,
    is_number,
)
from s2s.transforms import algebra, points
from s2s.transforms.adjoint import Adjoint
from s2s.transforms.memory import Estimate
from s2s.transforms.steep_ties import watch_in_reverse
from s2s.transforms.tangent import Tangent


class Misuse(NotStatic):
    """The call is wrong. Dynamic calls will find that too, and raise `error`."""

    def __init__(self, error: Exception) -> None:
        super().__init__(str(error))
        self.error = error


class Wrapper(Extension):
    """A callable with the parameters of its one item."""


@dataclass(frozen=True, eq=False)
class Transformed(Wrapper):
    """A derivative, as the compiler sees it."""

    request: Request

    def call(self, cx: Context, args: Any, kwargs: Any) -> Abstract:
        return modes.evaluate(Emitter(cx), self.items[0], self.request, args, kwargs)


@dataclass(frozen=True, eq=False)
class _Pullback(Extension):
    pull: Callable[[Any], Any]
    block: Block

    def call(self, cx: Context, args: Any, kwargs: Any) -> Abstract:
        if len(args) != 1 or kwargs or self.block not in cx.builder.open_blocks:
            raise NotStatic("a pullback is called outside the block that made it")
        return self.pull(args[0])


class Emitter:
    def __init__(self, cx: Context) -> None:
        self.cx, self.builder, self.is_trial = cx, cx.builder, cx.options.is_trial

    def call(self, fn: Any, *args: Any) -> Any:
        return calls.call(self.cx, Const(fn), args, {})

    def moved(self, leaf: Any) -> Any:
        return self.call(moved, leaf)

    def lift(self, constant: Any) -> Any:
        return self.cx.lift(constant)

    def is_none(self, value: Any) -> bool:
        return is_const(value, None)

    def kind(self, value: Any) -> str:
        if isinstance(value, Value) and isinstance(value.type, ListOf):
            return "list" if can_vary(value.type) else "int list"
        if not is_number(value):
            return ""
        if {kind.dtype.kind for kind in value.number.kinds if kind.form != "python"} >= {"f", "c"}:
            raise NotStatic("a result is real or complex, depending on the values")
        return str(value.number.dtype.kind)

    def rank(self, value: Any) -> int | None:
        return value.number.rank if is_number(value) else None

    def children(self, node: Any) -> dict[Hashable, Any] | None:
        cx = self.cx
        if isinstance(node, Maybe):
            raise NotStatic("a value is None on some paths only")
        if container_kind(node) == "dict" or (
            container_kind(node) == "object" and is_followed(self.class_of(node))
        ):
            return {key: cx.usable(item) for key, item in cx.content(node).items()}
        items = cx.fixed_items(node)
        if (
            items is None
            and isinstance(node, Value)
            and issubclass(self.class_of(node), dict | list | tuple)
        ):
            if not is_list(node):
                raise NotStatic("a container is known only at run time")
        return None if items is None else dict(enumerate(items))

    def class_of(self, node: Any) -> type:
        return min(objects.classes_of(self.cx, node), key=str)

    def blank(self, node: Any, is_stand_in: bool) -> Any:
        kind = container_kind(node)
        if kind is None:
            return None
        if not isinstance(node, Ref) and is_stand_in:
            return None
        if is_stand_in and cached_properties(self.class_of(node), self.cx.content(node)):
            raise NotStatic("a `cached_property` has kept a value from an earlier call")
        made = self.cx.new(kind, self.class_of(node), None)
        made.site, made.mirror = getattr(node, "site", made.site), node if is_stand_in else None
        return made

    def filled(self, node: Any, blank: Any, children: dict[Hashable, Any]) -> Any:
        items = tuple(children.values())
        if blank is None:
            return node.with_items(items) if isinstance(node, Bundle) else items
        self.cx.heap.write((blank, None), items if blank.kind == "list" else children)
        return blank

    def relinked(self, node: Any, copies: Copies) -> Any:
        originals = [original for original, _ in copies]
        path = self.cx.inputs.leaves.get(node) if isinstance(node, Value) else path_of(node)
        if path is not None:
            examples = [found.example for found in map(path_of, originals) if found]
            is_linked = bool(leads_back(path.example, [(example, None) for example in examples]))
        else:
            is_linked = not set(map(id, originals)).isdisjoint(map(id, reached(self.cx, [node])))
        if is_linked:
            raise NotStatic("an object holds something that refers to it")
        return node

    def hides_derivative(self, node: Any) -> bool:
        # Only a run can tell. What the caller handed over varies only in a fragment.
        if isinstance(node, Const) or (isinstance(node, Value) and not self.cx.options.is_fragment):
            return False
        raise NotStatic(f"a {self.class_of(node).__name__} may hold values that vary")

    def _function(self, fn: Any) -> tuple[Any, int]:
        """The function behind a callable, and how many of its parameters are taken."""
        if isinstance(fn, Method):
            inner, taken = self._function(fn.items[0])
            return inner, taken + 1
        if isinstance(fn, Partial):
            if operators.PLACEHOLDER in map(calls.opaque_class, fn.items[1]):
                raise NotStatic("the parameters of a `partial` with gaps are found at run time")
            inner, taken = self._function(fn.items[0])
            return inner, taken + len(fn.items[1])
        if isinstance(fn, Wrapper):
            return self._function(fn.items[0])
        return (
            self._function(objects.get_attribute(self.cx, fn, "__call__"))
            if objects.is_instance(fn)
            else (fn, 0)
        )

    def parameters(self, fn: Any) -> tuple[str, ...]:
        inner, taken = self._function(fn)
        if isinstance(inner, Closure):
            args: gast.arguments = inner.node.args
            return tuple(
                scopes.parameters(inner.node)[taken : len(args.posonlyargs) + len(args.args)]
            )
        plain = inner.fn if isinstance(inner, Function) else getattr(inner, "value", None)
        return positional_names(plain)[taken:]

    def default(self, fn: Any, name: str) -> tuple[Any, ...]:
        inner, _ = self._function(fn)
        found = calls.default_of(self.cx, inner, name) if isinstance(inner, Function) else None
        if found is None or isinstance(fn, Partial):
            raise NotStatic(f"the default of `{name}` is found at run time")
        return (found,)

    def derivative(self, fn: Any, request: Request) -> Any:
        return Transformed((fn,), request)

    def misuse(self, error: Exception) -> NoReturn:
        if self.cx.exits:  # the call may be right, and take a path that was left out
            raise next(iter(self.cx.exits.values()))[0]
        raise Misuse(error)

    def callable(self, pullback: Callable[[Any], Any]) -> Any:
        return _Pullback((), pullback, self.builder.block)

    def finished(self, derivative: Value | None, value: Value) -> Value:
        """A derivative to hand out: new memory, with the form and dtype of its value."""
        builder = self.builder
        if is_list(value):
            found: Value = algebra.zeros(builder, value) if derivative is None else derivative
            return found if value.type.item.is_scalar else self.call(_copies, found)  # type: ignore[union-attr]
        if derivative is None:
            derivative = algebra.zeros(builder, value)
        elif not (value.number.is_scalar and derivative.number.is_scalar):
            derivative = algebra.own(builder, algebra.in_dtype_of(builder, derivative, value))
        if not value.number.is_array and not derivative.number.is_scalar:
            derivative = builder.call(operator.getitem, derivative, ())
        if value.number.is_scalar and value.number.dtype != FLOAT64:
            derivative = builder.call(value.number.dtype.type, derivative)
        derivative.varied = True
        return algebra.named(derivative, value)

    def forward(
        self, body: Body, inputs: Leaves, tangents: Leaves, names: str
    ) -> tuple[Leaves, Any]:
        traced = Traced(self.cx, body, inputs, is_forward=True)
        found = self.pushed(traced, tangents)
        traced.splice()
        return list(map(self.finished, found, traced.outputs)), traced.result

    def pushed(self, traced: Traced, tangents: Leaves) -> list[Value | None]:
        given = {}
        for value, tangent in zip(traced.inputs, tangents, strict=True):
            if not is_list(value):
                tangent = algebra.in_dtype_of(self.builder, tangent, value)
            elif not is_list(tangent):
                raise NotStatic("the tangent of a long list is a short one")
            given[value] = (
                algebra.own(self.builder, tangent) if traced.storage.is_written(value) else tangent
            )
        transform = Tangent(traced.storage, traced.activity, given, self.cx.options.has_met_nan)
        transform.run()
        return list(map(transform.of, traced.outputs))

    def reverse(
        self, body: Body, inputs: Leaves, sweep: Sweep, names: str
    ) -> tuple[Leaves, Any, Pullback]:
        traced = Traced(self.cx, body, inputs)
        return traced.outputs, traced.result, self.pullback(traced, sweep)

    def pullback(self, traced: Traced, sweep: Sweep) -> Pullback:
        builder, outputs = self.builder, traced.outputs
        if self.cx.facts.get(Lesson.PARTIAL_COTANGENTS):
            sweep = sweep._replace(zeros=Zeros.ANY)
        seeds = list(map(algebra.stand_in, outputs))
        options = self.cx.options
        is_alone = options.is_fragment or options.leaves_pullback
        is_hasty = not (is_alone or options.expects_nothing)
        if sweep.memory_limit is not None:
            estimate = Estimate(traced.storage, traced.activity, options.is_native)
            estimate.checkpoint_loops(traced.block, sweep.memory_limit)
            self.cx.inputs.guard.conditions += estimate.conditions()
            traced.analyse_again()
        adjoint = Adjoint(traced.storage, traced.activity, outputs, *sweep[:3], is_hasty)
        if options.has_met_nan:
            adjoint.selection.guard_infinities()
        is_last_try = options.has_met_nan or options.is_trial or is_alone
        if is_last_try or not can_run_again(traced.block, traced.storage):
            adjoint.selection.doubt_loops()
        elif is_hasty and not self.cx.active_calls:  # no code of the user's could swallow a NaN
            adjoint.selection.trust_scalars()
        watch_in_reverse(traced.storage, traced.activity, adjoint.selection)
        self.cx.may_meet_infinity |= adjoint.selection.trusts_loops
        if adjoint.selection.lacks_guards:
            self.cx.is_optimistic = self.cx.expects_no_nan = True
        reverse = adjoint.run(zip(outputs, seeds, strict=True), traced.inputs)
        traced.splice()

        def pullback(given: Leaves) -> Leaves:
            mapping = {}
            for seed, cotangent, output in zip(seeds, given, outputs, strict=True):
                if cotangent is None and sweep.zeros < Zeros.ANY and len(outputs) > 1:
                    runtime_lists.learn(self.cx.facts, ((Lesson.PARTIAL_COTANGENTS, True),))
                if cotangent is not None and is_list(output) != is_list(cotangent):
                    raise NotStatic("the cotangent of a long list is a short one")
                mapping[seed] = algebra.zeros(builder, output) if cotangent is None else cotangent
            copy = clone(reverse, mapping)
            builder.block.ops += copy.ops
            builder.position = None
            return list(map(self.finished, copy.yields, traced.inputs))

        return pullback

    def jacobians(
        self, body: Body, inputs: Leaves, request: Request, names: str
    ) -> tuple[list[Leaves], Any]:
        # A batch of tangents cannot cross a routine.
        self.cx.routines.are_forbidden |= request.mode != "jacrev"
        traced = Traced(self.cx, body, inputs, is_forward=request.mode != "jacrev")
        return jacobians.emit_jacobians(self, traced, request, self.pullback)

    def columns(
        self, body: Body, inputs: Leaves, seeds: Leaves, request: Request, names: str
    ) -> tuple[Leaves, Any]:
        self.cx.routines.are_forbidden = True
        traced = Traced(self.cx, body, inputs, is_forward=True)
        return jacobians.emit_columns(self, traced, seeds, request.memory_limit), traced.result

    def invoke(self, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return calls.call(self.cx, fn, args, kwargs)

    def over_points(self, point: Callable[[Leaves], Leaves], arrays: Leaves, count: Any) -> Leaves:
        cx, builder, start = self.cx, self.builder, next(clock)
        cx.keeps_loops = True
        with builder.inside(Block([k := Value(integer(), "point")])) as loop_body:
            rows = [builder.call(operator.getitem, array, k) for array in arrays]
            cx.heap.begin()
            try:
                with builder.inside(Block()) as block:
                    found = point(rows)
                    block.yields = [self.call(np.array, y) if is_list(y) else y for y in found]
            finally:
                changes, _ = cx.heap.undo()
        if any(ref.born < start for ref, _ in changes):
            raise NotStatic("a mapped function changes an object from outside")
        if any(y.number.rank is None for y in block.yields):
            raise NotStatic("the rank of a mapped function's result is known only at run time")
        if not self.is_trial and (not cx.options.is_native or points.is_slight(block)):
            with contextlib.suppress(NotStatic):
                whole = clone(block, {})
                pipeline.analyse(whole, externals_are_read=True)
                return points.all_at_once(
                    builder, whole, dict(zip(rows, arrays, strict=True)), count
                )
        loop_body.ops += block.ops
        return points.one_by_one(builder, loop_body, block.yields, count)


def _copies(items: Any) -> Any:
    return [np.array(item)[()] for item in items]
