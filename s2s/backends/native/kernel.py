"""The definition of one kernel: how its values enter and leave, around its statements."""

from __future__ import annotations

import ast
import math
from typing import Any

import numpy as np

from s2s.analysis.storage import is_list
from s2s.backends.native.code import Code, NotNative
from s2s.backends.native.lifetimes import Lifetimes
from s2s.backends.native.lists import form_of
from s2s.backends.native.lowering import Lowering
from s2s.backends.native.tensors import POINTERS, Memory, scalar, stored
from s2s.backends.native.threads import shared_out
from s2s.backends.python.namespace import Namespace
from s2s.backends.python.printer import Comment
from s2s.ir.nodes import Block, Value
from s2s.ir.types import Shape
from s2s.runtime import instructions, kernels, routines
from s2s.runtime.schedule import next_snapshot

VOCABULARY: dict[str, Any] = {
    **{
        name: found
        for module in (instructions, routines)
        for name, found in vars(module).items()
        if getattr(found, "__module__", None) == module.__name__
    },
    **{fn.__name__: fn for fn in (abs, max, len, int, float, range, kernels.kernel, next_snapshot)},
    **{"np": np, "math": math},
}
"""The global names of kernels."""
_BYTES = {"f": 8, "i": 8, "b": 1}
_PYTHON = {"f": "float", "i": "int", "b": "bool"}
_NUMPY = {"f": "float64", "i": "int64", "b": "bool_"}


def _class_name(value: Value) -> str:
    is_python = all(kind.form == "python" for kind in value.number.kinds)
    return (_PYTHON if is_python else _NUMPY)[form_of(value.type).kind]


def _is_array(value: Value) -> bool:
    return bool(form_of(value.type).rank or value.number.is_array)


class _Kernel:
    def __init__(self, block: Block, lifetimes: Lifetimes) -> None:
        self.code, self.storage = Code([*VOCABULARY, "memory", "workspace"]), lifetimes.storage
        self.lowering = Lowering(lifetimes, self.code, {*block.params, *block.yields})
        self.code.add("memory = open_workspace(workspace)")

    def enter(self, value: Value) -> tuple[str, str]:
        """The name and the kind of a parameter."""
        code, lowering = self.code, self.lowering
        name = code.name(value.label or "given")
        if is_list(value):
            lowering.hold(value, [code.let(f"ints({name})", "items")])
            return name, "int"
        is_written, form = self.storage.is_written(value), form_of(value.type)
        if form.is_shape:
            lowering.hold(value, [code.let(f"{name}[{k}]", "n") for k in range(form.rank)])
            return name, f"tuple[{', '.join(':' * form.rank)}]"
        if not _is_array(value):
            if is_written:
                raise NotNative("what is written may be a number")
            lowering.bind(value, scalar(name, form.kind))
            return name, _class_name(value)
        pointer = code.let(f"{POINTERS[form.kind]}(start_of({name}))", f"{name}_data")
        shape = tuple(code.let(f"{name}.shape[{k}]", f"{name}_{k}") for k in range(form.rank))
        for mine, typed in zip(shape, value.number.shape or (), strict=True):
            if isinstance(typed, int):
                code.same(mine, typed)
        array = lowering.arrays.at_pointer(pointer, shape, form.kind)
        is_strided = is_written and self.storage.root(value) is not value
        if is_strided:
            texts = [f"{name}.strides[{k}] // {_BYTES[form.kind]}" for k in range(form.rank)]
            strides = [code.let(text, "stride") for text in texts]
            array = stored(shape, form.kind, Memory(pointer, 0, tuple(strides)))
        lowering.bind(value, array)
        axes = ", ".join(["::" if is_strided else ":"] * form.rank)
        return name, f"{_class_name(value)}[{axes}]{'!' if is_written else ''}"

    def leave(self, value: Value) -> tuple[str, str]:
        """The expression and the kind of a result."""
        found, arrays = self.lowering.get(value), self.lowering.arrays
        if is_list(value):
            return f"address_of({found.header})", "int"
        if isinstance(value.type, Shape):
            return f"({''.join(f'{arrays.whole(n)}, ' for n in found)})", "tuple"
        if not _is_array(value):
            return found.at(()), _class_name(value)
        self.lowering.aim(value)
        found = found if found.memory else arrays.copy(found)
        assert found.memory is not None
        strides = [f"{_BYTES[found.kind]} * {n}" for n in found.memory.strides]
        parts = [f"address_of({arrays.pointer(found)})", *map(str, found.shape), *strides]
        axes = ", ".join(":" * found.rank)
        return f"({', '.join(parts)},)", f"{_class_name(value)}[{axes}]"


def kernel_text(block: Block, lifetimes: Lifetimes) -> str:
    """The source of a kernel for `block`. A string statement is a comment. Raises `NotNative`."""
    kernel = _Kernel(block, lifetimes)
    parameters = list(map(kernel.enter, block.params))
    kernel.lowering.run(block.ops)
    results = list(map(kernel.leave, block.yields))
    kinds = ["; ".join(kind for _, kind in side) for side in (parameters, results)]
    names = ", ".join(["workspace", *(name for name, _ in parameters)])
    ending = "return address_of(memory), " + "".join(f"{text}, " for text, _ in results)
    values = [value for op in block.ops for value in op.operands() + op.results]
    is_simple = not any(op.blocks for op in block.ops) and not any(map(is_list, values))
    lines, meetings = shared_out(kernel.code, ending) if is_simple else (kernel.code.lines, 0)
    options = ", ".join(map(repr, kinds)) + (f", meetings={meetings}" if meetings else "")
    body = "".join(f" {line}\n" for line in [*lines, ending])
    return f"@kernel({options})\ndef kernel({names}):\n{body}"


class _Finisher(ast.NodeTransformer):
    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace

    def visit_Expr(self, node: ast.Expr) -> Any:
        is_comment = isinstance(node.value, ast.Constant)
        return Comment(node.value.value) if is_comment else self.generic_visit(node)  # type: ignore[attr-defined]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_global = node.id in VOCABULARY
        return self.namespace.bind(VOCABULARY[node.id], node.id) if is_global else node


def kernel_definition(text: str, name: str, namespace: Namespace) -> ast.stmt:
    definition: ast.FunctionDef = _Finisher(namespace).visit(ast.parse(text).body[0])
    definition.name = name
    return definition
