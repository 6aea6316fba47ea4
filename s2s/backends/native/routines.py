"""Routines in a kernel, each as an inner function. This is closure conversion.

    def total_forward(memory, depth, x, n) -> "fi":      # the kinds of its results
        ...
        return result, record                            # the address of what its pullback needs
    def total_back(memory, depth, record, d_result, d_x, n) -> "":

A pullback holds arrays by reference, so `Lifetimes` makes those lasting, in the caller too.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from s2s.analysis.storage import Storage, is_list
from s2s.backends.native import lists
from s2s.backends.native.bindings import Bindings
from s2s.backends.native.code import Code, Int, NotNative
from s2s.backends.native.lifetimes import Lifetimes, held_by
from s2s.backends.native.lists import Form, Schema, form_of
from s2s.backends.native.tensors import literal, pointer_to, scalar
from s2s.backends.native.translations import TRANSLATIONS
from s2s.ir import markers
from s2s.ir.nodes import Call, Op, Value, clone, leaves
from s2s.ir.routines import PULLBACK, Routine, routine_of
from s2s.ir.types import is_mutable
from s2s.optimize import optimize
from s2s.optimize.tapes import pack_tapes
from s2s.runtime.helpers import add_at

Lower = Callable[[Lifetimes, Code, set[Value]], Any]
"""Makes the `Lowering` of an inner function, which is built on this module."""
_DEEPEST = 500
"""Beyond this the kernel gives up, and Python's own limit applies."""


@dataclass
class _Function:
    name: str
    parameters: list[Value]
    results: list[Value]
    """Their forms hold at every call."""


def is_routine_call(op: Op) -> bool:
    """Whether it calls a routine, or the pullback of one."""
    return isinstance(op, Call) and bool(routine_of(op) or op.rule.reverses)


def call_routine(caller: Bindings, op: Call, lower: Lower) -> None:
    code, arrays, routine = caller.code, caller.arrays, op.rule.reverses or op.fn
    if op.pinned:
        raise NotNative("it runs for the sake of its errors")
    is_pullback = op.fn is markers.CALL
    may_alias = routine.shares_memory and not is_pullback
    if may_alias and any(map(caller.storage.is_changed, [*op.args, *op.results])):
        raise NotNative("it may return an array that is written under another name")
    if routine not in code.routines:
        _define(routine, code, lower)
    function: _Function = code.routines[routine][-1 if is_pullback else 0]
    given: list[Int] = ["memory", code.depth_of_calls]
    strided = {v: caller.get(v) for v in op.written if not arrays.is_packed(caller.get(v))}
    for value, view in strided.items():  # the pullback adds to zeros, which we add to the view
        zeros = arrays.allocate(view.shape, _form(value).dtype, is_result=False)
        caller.found[value] = arrays.fill(zeros, literal(0.0))
    for value, parameter in zip(op.args, function.parameters, strict=True):
        given += _words(caller, value, _form(parameter))
    names = list(map(lambda result: _names(code, result), function.results))
    returns_arrays = any(_form(result).has_address for result in function.results)
    mark = "" if returns_arrays else code.let("memory[1]", "mark")
    targets = ", ".join(name for each in names for name in each)
    code.add(f"{targets + ' = ' if targets else ''}{function.name}({', '.join(map(str, given))})")
    if mark:
        code.add(f"memory[1] = {mark}")
    for value, view in strided.items():
        TRANSLATIONS[add_at](arrays, view, ..., caller.get(value))
        caller.found[value] = view
    code.allocations.update(["lasting", *["scratch"] * returns_arrays])
    for result, declared, each in zip(op.results, function.results, names, strict=True):
        _receive(caller, result, _form(declared), each)
        if is_mutable(result.type) and caller.lifetimes.is_lasting(result):
            caller.aim(result)
            caller.bind(result, arrays.copy(caller.get(result), dtype=_form(result).dtype))


def _form(value: Value) -> Form:
    if is_list(value) or (is_mutable(value.type) and not form_of(value.type).rank):
        raise NotNative("a routine passes a list, or an array without axes")
    return form_of(value.type)


def _names(code: Code, value: Value) -> list[str]:
    form = _form(value)
    return [code.name(w) for w in [value.label or "t"] * (not form.is_shape) + ["n"] * form.rank]


def _words(values: Bindings, value: Value, form: Form) -> list[Int]:
    """A number, the lengths of a shape, or the address and the lengths of a contiguous array."""
    found, arrays = values.packed(value, value, form), values.arrays
    if form.is_shape:
        return list(map(arrays.whole, found))
    if found.rank != form.rank:
        raise NotNative("an array has another rank at each level")
    return [f"address_of({arrays.pointer(found)})", *found.shape] if form.rank else [found.at(())]


def _receive(values: Bindings, value: Value, form: Form, names: list[str]) -> None:
    if form.rank != _form(value).rank or (form.rank and form != _form(value)):
        raise NotNative("an array has another type at each level")
    if form.has_address:
        values.hold(
            value, [values.code.let(pointer_to(form.dtype, names[0]), names[0]), *names[1:]]
        )
        values.fit(tuple(names[1:]), value)
    elif form.is_shape:
        values.hold(value, list(names))
    else:
        values.bind(value, scalar(names[0], form.kind).cast(_form(value).kind))


def _kinds(values: list[Value]) -> str:
    forms = list(map(_form, values))
    return "".join(
        "i" * (f.rank + f.has_address) if f.rank or f.is_shape else f.kind for f in forms
    )


def _define(routine: Routine, code: Code, lower: Lower) -> None:
    block = clone(routine.block, {})
    optimize(block)
    storage = Storage(block)
    pack_tapes(block)
    lifetimes = Lifetimes(block, storage)
    forward = _Function(code.name(routine.__name__), block.params, block.yields)
    if not routine.has_pullback:
        code.routines[routine] = (forward,)
        return _write(forward, lower(lifetimes, code.apart(), set(block.yields)), block.ops)
    *ops, pullback = block.ops
    received, *sweep = pullback.blocks[0].ops
    is_returned = bool(sweep) and getattr(sweep[-1], "fn", None) is markers.RETURN
    shares = leaves(sweep.pop().args) if is_returned else []
    record, held = Value(PULLBACK, "record"), held_by(pullback)
    schema = Schema([form_of(PULLBACK if is_list(value) else value.type) for value in held])
    name = code.name(f"{routine.__name__.removesuffix('_forward')}_back")
    back = _Function(name, [record, *received.results], shares)
    forward.results = [*block.yields, record]
    code.routines[routine] = forward, back

    def close(values: Bindings) -> None:
        fields = [
            scalar(f"address_of({values.get(value).header})", "i")
            if is_list(value)
            else values.packed(value, value, form)
            for value, form in zip(held, schema.forms, strict=True)
        ]
        address = values.code.let(f"lasting(memory, {schema.width})", "record")
        lists.write(values.arrays, schema, address, fields)
        values.bind(record, scalar(address, "i"))

    def open_(values: Bindings) -> None:
        wishes = [value.label or "t" for value in held]
        fields = lists.read(values.arrays, schema, values.get(record).at(()), wishes)
        for value, field in zip(held, fields, strict=True):
            if is_list(value):
                values.hold(value, [values.code.let(f"ints({field.at(())})", "items")])
            else:
                values.bind(value, field)

    exposed = {*block.yields, *held, *shares}
    _write(forward, lower(lifetimes, code.apart(), exposed), ops, after=close)
    return _write(back, lower(lifetimes, code.apart(), exposed), sweep, before=open_)


def _write(
    function: _Function,
    lowering: Any,
    ops: list[Op],
    before: Callable[[Bindings], None] = lambda _: None,
    after: Callable[[Bindings], None] = lambda _: None,
) -> None:
    code: Code = lowering.code
    depth, names = code.name("depth"), [_names(code, value) for value in function.parameters]
    code.add(f"require({depth} < {_DEEPEST})")
    code.depth_of_calls = f"{depth} + 1"
    for value, each in zip(function.parameters, names, strict=True):
        _receive(lowering, value, _form(value), each)
    before(lowering)
    lowering.run(ops)
    after(lowering)
    words = [word for value in function.results for word in _words(lowering, value, _form(value))]
    code.add(f"return {', '.join(map(str, words))}")
    parameters = ", ".join(["memory", depth, *(name for each in names for name in each)])
    heading = f"def {function.name}({parameters}) -> {_kinds(function.results)!r}:"
    code.definitions += [heading, *(f" {line}" for line in code.lines)]
