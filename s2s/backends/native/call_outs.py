"""Operations that have no translation. The kernel calls back into Python, and NumPy runs them.

    y_at, n = call_eigvalsh(memory, False, (a, n, n, 8 * n, 8))

That costs a few microseconds more than the operation, and leaves the rest of its loop native.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from s2s.analysis.storage import Aliasing, aliasing, is_list
from s2s.backends.native.code import NotNative
from s2s.backends.native.lifetimes import Lifetimes
from s2s.backends.native.lists import form_of
from s2s.backends.native.passing import is_array, kind_text, words_for
from s2s.backends.native.tensors import Arrays, pointer_to, scalar
from s2s.ir.nodes import Block, Call, Value, free_values
from s2s.ir.types import is_mutable


class Handle(NamedTuple):
    """An object that the kernel was given, and only passes on."""

    name: str


@dataclass(eq=False)
class CallOut:
    block: Block
    reason: str

    @property
    def kinds(self) -> list[str]:
        parameters = [kind_text(value, is_strided=True) for value in self.block.params]
        return ["; ".join(parameters), "; ".join(map(kind_text, self.block.yields))]


def call_out(arrays: Arrays, lifetimes: Lifetimes, op: Call, found: Any, why: str) -> list[Any]:
    """Emit the call, and return its results. `found` holds the operands."""
    code, storage = arrays.code, lifetimes.storage
    operands = free_values(Block(ops=[op]))
    if any(map(is_list, operands + op.results)) or op.rule.updates:
        raise NotNative(why)
    if aliasing(op) is not Aliasing.FRESH and any(map(storage.is_written, op.results)):
        raise NotNative(why)  # a copy would not do
    forms = [form_of(result.type) for result in op.results]
    is_lasting = any(is_mutable(v.type) and lifetimes.is_lasting(v) for v in op.results)
    arrays.is_lasting, given = False, ["memory", str(is_lasting)]
    for value in operands:
        held = found[value]
        given.append(held.name if isinstance(held, Handle) else words_for(arrays, value, held))
    wish = getattr(op.fn, "__name__", "call").strip("_<>")
    callee = code.refer(CallOut(Block(operands, [op], list(op.results)), why), f"call_{wish}")
    names = [_names(arrays, result) for result in op.results]
    targets = ", ".join(name for each in names for name in each)
    code.add(f"{targets + ' = ' if targets else ''}{callee}({', '.join(given)})")
    code.allocations["lasting" if is_lasting else "scratch"] += 1
    results: list[Any] = []
    for result, form, each in zip(op.results, forms, names, strict=True):
        if form.is_shape:
            results.append(tuple(scalar(name, "i", True) for name in each))
        elif is_array(result):
            pointer = code.let(pointer_to(form.dtype, each[0]), result.label or "t")
            results.append(arrays.at_pointer(pointer, tuple(each[1:]), form.dtype))
        else:
            results.append(scalar(each[0], form.kind))
    return results


def _names(arrays: Arrays, result: Value) -> list[str]:
    form = form_of(result.type)
    first = "address" if form.is_shape or is_array(result) else result.label or "t"
    return [arrays.code.name(wish) for wish in [first] * (not form.is_shape) + ["n"] * form.rank]
