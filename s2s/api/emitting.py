"""The engine that emits SSA, so that a derivative becomes part of the function being compiled."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NoReturn

import gast
import numpy as np

from s2s import pipeline
from s2s.analysis.activity import ActiveUnknown, Activity
from s2s.analysis.selection import Zeros, may_meet_infinity
from s2s.analysis.storage import Storage, aliasing, is_list
from s2s.api import dense
from s2s.api.call import moved
from s2s.api.engine import Body, Copies, Leaves, Pullback, Sweep
from s2s.api.request import Request
from s2s.api.running import leads_back
from s2s.api.structure import cached_properties, is_followed, positional_names
from s2s.errors import NotStatic
from s2s.frontend import operators, scopes
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Const, Value, clone, definitions, is_const
from s2s.ir.types import FLOAT64, ListOf, can_vary, is_mutable
from s2s.specialize import calls, lists, objects
from s2s.specialize.context import BUNDLE_CALLS, Context
from s2s.specialize.guards import Path
from s2s.specialize.values import (
    Abstract,
    Bundle,
    Frame,
    Function,
    Lazy,
    Maybe,
    Ref,
    Slot,
    clock,
    container_kind,
    is_bundle,
    is_number,
)
from s2s.transforms import algebra
from s2s.transforms.adjoint import Adjoint
from s2s.transforms.tangent import Tangent
from s2s.transforms.ties import watch_tests


class Misuse(NotStatic):
    """The call is wrong. Dynamic calls will find that too, and raise `error`."""

    def __init__(self, error: Exception) -> None:
        super().__init__(str(error))
        self.error = error


class Traced:
    """A call of the function, in a block of its own that is ready for a transform."""

    def __init__(self, cx: Context, body: Body, inputs: Leaves) -> None:
        if cx.options.is_trial and cx.options.is_piece and cx.active_calls:
            raise NotStatic("a trial must see each derivative that the function takes")
        self.cx = cx
        self.inputs = [self._watched(leaf) for leaf in inputs]
        start = next(clock)
        cx.heap.begin()
        cx.order, cx.takes_derivatives = cx.order + 1, True
        try:
            with cx.builder.inside(Block()) as self.block:
                outputs, self.result = body(self.inputs, lambda fn, a, k: calls.call(cx, fn, a, k))
        finally:
            cx.order -= 1
            changes, _ = cx.heap.undo()
        _require_in_step(cx, changes, start)
        _require_distinct(cx, changes)
        for slot, value in changes.items():
            cx.heap.write(slot, value)
        outer = [value for slot, value in changes.items() if slot[0].born < start]
        own = set(definitions(self.block))
        values = (item for item in _reached(cx, [self.result, *outer]) if isinstance(item, Value))
        self.kept = [value for value in dict.fromkeys(values) if value in own]
        self.block.yields = [*outputs, *self.kept]
        self.storage = pipeline.analyse(self.block, externals_are_read=False)
        self.outputs = self.block.yields[: len(outputs)]
        _require_apart(cx, self.storage)
        try:
            self.activity = Activity(self.storage, self.inputs, self.outputs)
        except ActiveUnknown:
            lists.learn(cx.facts, (("expand everything", True),))
            raise
        options = cx.options
        is_inner = cx.order > 0 or options.is_piece or options.is_trial
        watch_tests(self.block, self.activity, is_inner, options.has_met_nan)
        cx.may_meet_infinity |= may_meet_infinity(self.block, self.activity)

    def _watched(self, leaf: Value) -> Value:
        watched = self.cx.builder.call(markers.SAME, leaf)
        watched.name, watched.hint, watched.varied = leaf.name, leaf.hint, True
        return watched

    def splice(self) -> None:
        """Move the operations to where the call was made."""
        builder = self.cx.builder
        builder.block.ops += self.block.ops
        for old, new in zip(self.kept, self.block.yields[len(self.outputs) :], strict=True):
            old.varied = True
            if old is not new:  # it was merged with another, but variables still name it
                builder.typed(markers.SAME, (new,), {}, None).define(old)


def _path_of(container: Abstract) -> Path | None:
    """Where the caller has it, also if it is a stand-in."""
    while getattr(container, "mirror", None) is not None:
        container = container.mirror
    return getattr(container, "path", None)


def _reached(cx: Context, pending: list[Abstract]) -> Iterator[Abstract]:
    """All that abstract values lead to."""
    seen = set()
    while pending:
        yield (item := pending.pop())
        if isinstance(item, tuple | list | dict):
            pending += item.values() if isinstance(item, dict) else item
        elif isinstance(item, Bundle | Maybe | Lazy):
            pending += vars(item).values()
        elif isinstance(item, Ref) and item not in seen:
            seen.add(item)
            if item.kind == "iterator":
                raise NotStatic("an iterator outlives a differentiated call")
            keys = item.names if isinstance(item, Frame) else [None]
            pending += [
                getattr(item, "parent", None),
                *(cx.heap.slots.get((item, key)) for key in keys),
            ]


def _require_in_step(cx: Context, changes: dict[Slot, Abstract], start: int) -> None:
    """A stand-in passes its writes on to its original, but does not see those by other names."""

    def entries(content: Any) -> dict[Hashable, Abstract]:
        return dict(enumerate(content)) if isinstance(content, tuple) else dict(cx.usable(content))

    for (stand_in, _), content in changes.items():
        original = stand_in.mirror
        if original is None or original.born > start or (original, None) not in changes:
            continue
        if original.path and sum(known is original for known in cx.inputs._explored.values()) < 2:
            continue
        now, mine = entries(changes[original, None]), entries(content)
        for key, old in entries(cx.heap.peek((original, None))).items():
            if now.get(key) is not old and now.get(key) is not mine.get(key):
                raise NotStatic("a differentiated container may be changed under another name")


def _require_distinct(cx: Context, changes: dict[Slot, Abstract]) -> None:
    """A container that was copied must not turn out to be another one too, in a later call."""
    originals = [_path_of(ref) for ref, _ in changes if ref.mirror is not None]
    for cls in dict.fromkeys(type(path.example) for path in originals if path):
        alike = [path for _, path in cx.inputs.objects.values() if type(path.example) is cls]
        if len(alike) > 1:
            identities = ", ".join(f"id({path.variable})" for path in alike)
            cx.inputs.guard.reject(f"len({{{identities}}}) < {len(alike)}")


def _require_apart(cx: Context, storage: Storage) -> None:
    """What a differentiated call writes must not be among its other inputs under another name."""

    def origin(value: Value) -> Value | None:
        op = value.op
        while isinstance(op, Call) and (op.fn is markers.SAME or aliasing(op) != "fresh"):
            value, op = op.args[0], op.args[0].op
        is_item = (
            isinstance(op, Call) and op.fn in (operator.getitem, list.pop) and is_list(op.args[0])
        )
        return (
            value if value in cx.inputs.leaves or (isinstance(op, Call) and not is_item) else None
        )

    arrays = [value for value in storage.externals if is_mutable(value.type)]
    for value in filter(storage.is_written, arrays):
        for other in arrays:
            if other is not value and is_list(other) == is_list(value):
                if origin(value) is None or origin(other) in (None, origin(value)):
                    raise NotStatic("an input that is written may overlap another")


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
            return Bundle(node.tag, items, node.sources) if isinstance(node, Bundle) else items
        self.cx.heap.write((blank, None), items if blank.kind == "list" else children)
        return blank

    def relinked(self, node: Any, copies: Copies) -> Any:
        originals = [original for original, _ in copies]
        path = self.cx.inputs.leaves.get(node) if isinstance(node, Value) else _path_of(node)
        if path is not None:
            examples = [found.example for found in map(_path_of, originals) if found]
            is_linked = bool(leads_back(path.example, [(example, None) for example in examples]))
        else:
            is_linked = not set(map(id, originals)).isdisjoint(map(id, _reached(self.cx, [node])))
        if is_linked:
            raise NotStatic("an object holds something that refers to it")
        return node

    def hides_derivative(self, node: Any) -> bool:
        # Only a run can tell. What the caller handed over varies only in a piece of a dynamic call.
        if isinstance(node, Const) or (isinstance(node, Value) and not self.cx.options.is_piece):
            return False
        raise NotStatic(f"a {self.class_of(node).__name__} may hold values that vary")

    def _function(self, fn: Any) -> tuple[Any, int]:
        """The function behind a callable, and how many of its parameters are taken."""
        if is_bundle(fn, "method"):
            inner, taken = self._function(fn.items[0])
            return inner, taken + 1
        if is_bundle(fn, "partial"):
            if operators.PLACEHOLDER in map(calls.opaque_class, fn.items[1]):
                raise NotStatic("the parameters of a `partial` with gaps are found at run time")
            inner, taken = self._function(fn.items[0])
            return inner, taken + len(fn.items[1])
        if is_bundle(fn, "derivative") or is_bundle(fn, "differentiable"):
            return self._function(fn.items[0])
        return (
            self._function(objects.get_attribute(self.cx, fn, "__call__"))
            if objects.is_instance(fn)
            else (fn, 0)
        )

    def parameters(self, fn: Any) -> tuple[str, ...]:
        inner, taken = self._function(fn)
        if is_bundle(inner, "closure"):
            args: gast.arguments = inner.tag[1].args
            return tuple(
                scopes.parameters(inner.tag[1])[taken : len(args.posonlyargs) + len(args.args)]
            )
        plain = inner.fn if isinstance(inner, Function) else getattr(inner, "value", None)
        return positional_names(plain)[taken:]

    def default(self, fn: Any, name: str) -> tuple[Any, ...]:
        inner, _ = self._function(fn)
        found = calls.default_of(self.cx, inner, name) if isinstance(inner, Function) else None
        if found is None or is_bundle(fn, "partial"):
            raise NotStatic(f"the default of `{name}` is found at run time")
        return (found,)

    def derivative(self, fn: Any, request: Request) -> Any:
        return Bundle(("derivative", request), (fn,))

    def misuse(self, error: Exception) -> NoReturn:
        raise Misuse(error)

    def callable(self, pullback: Callable[[Any], Any]) -> Any:
        return Bundle(("pullback", pullback, self.builder.block), ())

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
        traced = Traced(self.cx, body, inputs)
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
        if self.cx.facts.get("partial cotangents"):
            sweep = sweep._replace(zeros=Zeros.ANY)
        seeds = list(map(algebra.stand_in, outputs))
        is_hasty = not (self.cx.options.is_piece or self.cx.options.expects_nothing)
        adjoint = Adjoint(traced.storage, traced.activity, outputs, *sweep, is_hasty)
        if self.cx.options.has_met_nan:
            adjoint.selection.guard_infinities()
        if adjoint.selection.lacks_guards:
            self.cx.is_optimistic = self.cx.expects_no_nan = True
        reverse = adjoint.run(zip(outputs, seeds, strict=True), traced.inputs)
        traced.splice()

        def pullback(given: Leaves) -> Leaves:
            mapping = {}
            for seed, cotangent, output in zip(seeds, given, outputs, strict=True):
                if cotangent is None and sweep.zeros < Zeros.ANY and len(outputs) > 1:
                    lists.learn(self.cx.facts, (("partial cotangents", True),))
                if cotangent is not None and is_list(output) != is_list(cotangent):
                    raise NotStatic("the cotangent of a long list is a short one")
                mapping[seed] = algebra.zeros(builder, output) if cotangent is None else cotangent
            copy = clone(reverse, mapping)
            builder.block.ops += copy.ops
            builder.position = None
            return list(map(self.finished, copy.yields, traced.inputs))

        return pullback

    def jacobians(
        self, body: Body, inputs: Leaves, mode: str, names: str
    ) -> tuple[list[Leaves], Any]:
        return dense.emit_jacobians(self, Traced(self.cx, body, inputs), mode)


def _copies(items: Any) -> Any:
    return [np.array(item)[()] for item in items]


def _call_pullback(cx: Context, pullback: Bundle, args: Any, kwargs: Any) -> Abstract:
    if len(args) != 1 or kwargs or pullback.tag[2] not in cx.builder.open_blocks:
        raise NotStatic("a pullback is called outside the block that made it")
    return pullback.tag[1](args[0])


BUNDLE_CALLS["pullback"] = _call_pullback
