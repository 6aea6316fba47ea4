"""The derivatives of routines. Each is derived once for each way in which it is used.

    y = f(x)    ->    y, d_y = f_tangent(x, d_x)

    y = f(x)    ->    y, f_back = f_forward(x)
                      ...
                      d_x = f_back(d_y)

The pullback `f_back` is a closure over what its reverse sweep needs. If the routine reads only
parts of an array, the pullback is given the array's accumulator and adds to it, so that a call
costs no more than what it reads. The results have no rules, so nothing differentiates them again.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from s2s.analysis.activity import Activity
from s2s.analysis.exact_zeros import Zeros
from s2s.analysis.storage import Storage
from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Call, Const, Loop, Value, clone
from s2s.ir.primitive import Primitive
from s2s.ir.routines import PULLBACK, Routine, calls_reached
from s2s.ir.types import can_vary, integer
from s2s.rules import primitive_of
from s2s.transforms import algebra

Mask = tuple[bool, ...]


def _chosen(values: Any, mask: Mask) -> list[Value]:
    return [value for value, is_chosen in zip(values, mask, strict=True) if is_chosen]


def _copy_of(routine: Routine, key: Any, suffix: str) -> Routine:
    name = f"{routine.__name__}_{suffix}"
    made = replace(routine, __name__=name, block=clone(routine.block, {}), derived={})
    routine.derived[key] = made  # before its body is derived, which may call it
    return made


def _handed_out(builder: Builder, derivative: Value, value: Value) -> Value:
    """The caller takes a derivative for new memory, and may write to it."""
    derivative = algebra.in_dtype_of(builder, derivative, value)
    return derivative if value.number.is_scalar else algebra.own(builder, derivative)


def _redirect(op: Call, routine: Routine, effect: bool) -> None:
    rule = Primitive("unknown", checks=True, effect=effect, doubts=op.rule.doubts)
    op.fn, op.rule, op.unpacks = routine, rule, len(op.results) != 1


def push_forward(transform: Any, op: Call) -> None:
    """`transform` is the `Tangent` that has met the call, and is built on this module."""
    tangents = list(map(transform.of, op.args))
    active = tuple(tangent is not None for tangent in tangents)
    results = list(op.results)
    if any(active):
        routine = op.fn.derived.get(active) or _tangent_of(op.fn, active, type(transform), results)
        op.args = (*op.args, *_chosen(tangents, active))
        found = {v: op.define(algebra.stand_in(v)) for v in results if can_vary(v.type)}
        _redirect(op, routine, effect=False)
    for result in filter(transform.activity.is_active, results):
        transform.set(result, found[result] if any(active) else None)


def _tangent_of(routine: Routine, active: Mask, tangent: Any, results: list[Value]) -> Routine:
    made = _copy_of(routine, active, "tangent")
    block, storage = made.block, Storage(made.block)
    given = {param: algebra.stand_in(param) for param in _chosen(block.params, active)}
    transform = tangent(storage, Activity(storage, given, block.yields), given)
    transform.run()
    builder = Builder(block, primitive_of)
    for value, result in zip(list(block.yields), results, strict=True):
        if can_vary(result.type):
            found = transform.of(value) or algebra.zeros(builder, value)
            block.yields.append(_handed_out(builder, found, result))
    block.params += given.values()
    return made


class _Use(NamedTuple):
    """All that the reverse sweep of a routine depends on."""

    active: Mask
    seeded: Mask
    accumulated: Mask
    zeros: Zeros
    is_hasty: bool
    is_deferred: bool
    is_repeated: bool


def _reads_parts(routine: Routine) -> bool:
    return any(op.rule.form == "structural" for op in calls_reached(routine.block))


def pull_back(adjoint: Any, op: Call) -> None:
    """`adjoint` is the reverse sweep that has met the call, and is built on this module."""
    storage, saved, selection = adjoint.storage, adjoint.saved, adjoint.selection
    seeds = list(map(adjoint.take, op.results))
    active = tuple(map(adjoint.activity.is_active, op.args))
    if not any(seeds) or not any(active):
        return
    reads_parts = _reads_parts(op.fn)
    accumulated = tuple(
        on and reads_parts and v.number.is_array for v, on in zip(op.args, active, strict=True)
    )
    use = _Use(
        active,
        tuple(seed is not None for seed in seeds),
        accumulated,
        selection.at(op) if selection.is_hasty else Zeros.ANY,
        selection.is_hasty,
        saved.is_deferred or any(map(storage.is_written, [*op.args, *op.results])),
        saved.is_repeated,
    )
    name = op.fn.__name__.strip("_")
    routine = op.fn.derived.get(use) or _adjoint_of(op.fn, use, type(adjoint))
    back = op.define(Value(PULLBACK, f"{name}_back"))
    storage.home[back] = storage.place[op]
    _redirect(op, routine, effect=True)  # two equal calls must not share one pullback
    accumulators = list(map(adjoint.accumulator, _chosen(op.args, accumulated)))
    others = _returned(op.args, use)
    rule = Primitive(
        "unknown", effect=bool(accumulators), updates=len(accumulators), reverses=routine
    )
    args = (saved.value(back), *filter(None, seeds), *accumulators)
    shares = tuple(algebra.stand_in(value).type for value in others)
    call = adjoint.builder.typed(markers.CALL, args, {}, shares, rule)
    call.unpacks = len(shares) != 1
    for value, share in zip(others, call.results, strict=True):
        adjoint.add(value, share)


def _returned(values: Any, use: _Use) -> list[Value]:
    mask = tuple(a and not b for a, b in zip(use.active, use.accumulated, strict=True))
    return _chosen(values, mask)


def _adjoint_of(routine: Routine, use: _Use, sweep: Any) -> Routine:
    made = _copy_of(routine, use, "forward")
    made.has_pullback = True
    block, storage = made.block, Storage(made.block)
    outputs, arrays = _chosen(block.yields, use.seeded), _chosen(block.params, use.accumulated)
    activity = Activity(storage, _chosen(block.params, use.active), [*outputs, *arrays])
    adjoint = sweep(
        storage, activity, outputs, use.zeros, use.is_deferred, use.is_repeated, use.is_hasty
    )
    if not use.is_hasty:
        adjoint.selection.expect_steep_slopes(outputs)
    wanted = _returned(block.params, use)
    body = reverse_sweep(adjoint, outputs, arrays, wanted)
    with adjoint.builder.inside(body):
        shares = [_handed_out(adjoint.builder, *p) for p in zip(body.yields, wanted, strict=True)]
    block.ops.append(as_pullback(body, shares[0] if len(shares) == 1 else tuple(shares) or None))
    return made


def reverse_sweep(
    adjoint: Any, outputs: list[Value], arrays: list[Value], wanted: list[Value]
) -> Block:
    """A sweep that receives the seeds of `outputs`, and then the accumulators of `arrays`."""
    received = adjoint.builder.typed(markers.RECEIVE, (), {}, ())
    seeds = [received.define(algebra.stand_in(value)) for value in outputs]
    for value in arrays:
        accumulator = Value(algebra.array_type(value), f"d_{value.label}")
        adjoint.accumulators[value] = received.define(accumulator)
    body: Block = adjoint.run(zip(outputs, seeds, strict=True), wanted)
    body.ops.sort(key=lambda op: op is not received)
    adjoint.builder.position = None
    return body


def as_pullback(body: Block, result: Any) -> Loop:
    """The operation that stands for a sweep which returns `result`, whenever it is called."""
    builder = Builder(body, primitive_of)
    builder.backward = True
    if result is not None:
        builder.do(markers.RETURN, result)
    body.params, body.yields = [Value(integer())], []
    return Loop(args=((Const(0), Const(2), Const(1)), []), blocks=[body])
