"""Stacks that hold the entries of their arrays, so that a pop frees memory for the next push.

The snapshots of a checkpointed loop are kept so. All items of a stack have one shape.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

from s2s.backends.native.code import Int
from s2s.backends.native.lists import Form, new_header
from s2s.backends.native.tensors import Arrays, Index, Tensor, pointer_to, scalar
from s2s.backends.native.translations import translates
from s2s.runtime.schedule import next_snapshot


@dataclass(frozen=True)
class Stack:
    header: str
    shape: Index
    dtype: str
    width: Int


def new_stack(arrays: Arrays, first: Tensor, dtype: str, depth: int) -> Stack:
    """The shape of the items follows the header of the list, for other kernels to find."""
    code, header = arrays.code, new_header(arrays, first.rank)
    code.require(f"{(width := arrays.words(first.shape, dtype))} > 0")
    for k, length in enumerate(first.shape, 3):
        code.add(f"{header}[{k}] = {length}")
    code.add(f"{header}[0], {header}[2] = lasting(memory, {depth} * {width}), {depth} * {width}")
    apply(arrays, list.append, stack := Stack(header, first.shape, dtype, width), first)
    return stack


def stack_at(arrays: Arrays, header: str, form: Form) -> Stack:
    shape = tuple(arrays.code.let(f"{header}[{3 + k}]", "n") for k in range(form.rank))
    return Stack(header, shape, form.dtype, arrays.words(shape, form.dtype))


def apply(arrays: Arrays, fn: Any, stack: Stack, item: Any = None) -> Tensor | None:
    """`append`, a `pop` whose result is not used, `len`, or a copy of the last item."""
    code, header = arrays.code, stack.header

    def item_at(address: str) -> Tensor:
        pointer = code.let(pointer_to(stack.dtype, address), "item")
        return arrays.at_pointer(pointer, stack.shape, stack.dtype)

    if fn is list.append:
        arrays.same_shape(item.shape, stack.shape)
        arrays.fill(item_at(f"push(memory, {header}, {stack.width})"), item)
    elif fn is list.pop:
        code.add(f"pop({header}, {stack.width})")
    elif fn is operator.getitem:
        code.add(f"require({header}[1] > 0)")
        return arrays.copy(
            item_at(f"{header}[0] + 8 * ({header}[1] - {stack.width})"), True, stack.dtype
        )
    else:
        return scalar(code.let(f"{header}[1] // {stack.width}", "n"), "i", True)
    return None


@translates(next_snapshot)
def snapshot_place(arrays: Arrays, *counts: Any) -> Tensor:
    text = f"next_snapshot({', '.join(str(arrays.whole(count)) for count in counts)})"
    return scalar(arrays.code.let(text, arrays.wish), "i", True)
