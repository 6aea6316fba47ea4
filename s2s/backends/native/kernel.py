"""The definition of one kernel: how its values enter and leave, around its statements."""

from __future__ import annotations

import ast
import math
from typing import Any, NamedTuple

import numpy as np

from s2s.analysis.storage import is_list
from s2s.backends.native.call_outs import CallOut, Handle
from s2s.backends.native.code import Code, NotNative
from s2s.backends.native.lifetimes import Lifetimes
from s2s.backends.native.lists import form_of
from s2s.backends.native.lowering import Lowering
from s2s.backends.native.passing import is_array, kind_text, list_text, words_for
from s2s.backends.native.recycling import recycled
from s2s.backends.native.tensors import Memory, pointer_to, scalar, stored
from s2s.backends.native.threads import shared_out
from s2s.backends.python.namespace import Namespace
from s2s.backends.python.printer import Comment
from s2s.ir.nodes import Block, Const, Op, Value, free_values, walk
from s2s.ir.routines import PULLBACK
from s2s.ir.types import Opaque
from s2s.runtime.native import elementary, instructions, kernels, matrices, teams, workspace
from s2s.runtime.schedule import next_snapshot

VOCABULARY: dict[str, Any] = {
    **{
        name: found
        for module in (instructions, workspace, teams, elementary)
        for name, found in vars(module).items()
        if {"is_instruction", "is_inlined"} & getattr(found, "__dict__", {}).keys()
    },
    **{fn.__name__: fn for fn in (*matrices.ROUTINES, kernels.kernel, next_snapshot)},
    **{fn.__name__: fn for fn in (abs, max, min, int, float, complex, range)},
    **{"np": np, "math": math},
}
"""The global names of kernels."""


class KernelText(NamedTuple):
    source: str
    """A string statement in it is a comment."""
    objects: dict[str, Any]
    """Its other globals: ufuncs and call-outs."""

    @property
    def call_outs(self) -> list[CallOut]:
        return [found for found in self.objects.values() if isinstance(found, CallOut)]


class _Kernel:
    def __init__(self, block: Block, lifetimes: Lifetimes) -> None:
        self.code, self.storage = Code([*VOCABULARY, "memory", "workspace"]), lifetimes.storage
        self.lowering = Lowering(lifetimes, self.code, {*block.params, *block.yields})
        self.code.add("memory = open_workspace(workspace)")

    def enter(self, value: Value) -> tuple[str, str]:
        """The name and the kind of a parameter."""
        code, lowering = self.code, self.lowering
        name = code.name(value.label or "given")
        if self._is_copied(value):
            header = code.let("ints(lasting(memory, 3))", "items")
            code.add(
                f"{header}[0], {header}[1], {header}[2] = start_of({name}), {name}.shape[0], 0"
            )
            lowering.hold(value, [header])
            return name, list_text(value)
        if is_list(value):
            lowering.hold(value, [code.let(f"ints({name})", "items")])
        elif value.type == PULLBACK:
            lowering.bind(value, scalar(name, "i"))
        elif isinstance(value.type, Opaque):
            lowering.bind(value, Handle(name))
        elif (form := form_of(value.type)).is_shape:
            lengths = (f"ints(start_of({name}))[{k}]" for k in range(form.rank))
            lowering.hold(value, [code.let(length, "n") for length in lengths])
        elif is_array(value):
            return name, self._enter_array(value, name)
        elif self.storage.is_written(value):
            raise NotNative("what is written may be a number")
        else:
            lowering.bind(value, scalar(name, form.kind))
        return name, kind_text(value)

    def _is_copied(self, value: Value) -> bool:
        return is_list(value) and self.storage.alias_set(value) in self.lowering.lifetimes.copied

    def _enter_array(self, value: Value, name: str) -> str:
        code, form, is_written = self.code, form_of(value.type), self.storage.is_written(value)
        pointer = code.let(pointer_to(form.dtype, f"start_of({name})"), f"{name}_data")
        shape = tuple(code.let(f"{name}.shape[{k}]", f"{name}_{k}") for k in range(form.rank))
        self.lowering.fit(shape, value)
        array = self.lowering.arrays.at_pointer(pointer, shape, form.dtype)
        is_strided = is_written and self.storage.root(value) is not value
        if is_strided:
            texts = [f"{name}.strides[{k}] // {form.item_size}" for k in range(form.rank)]
            strides = tuple(code.let(text, "stride") for text in texts)
            array = stored(shape, Memory(pointer, 0, strides, form.dtype))
        self.lowering.bind(value, array)
        return kind_text(value, is_strided) + "!" * is_written

    def leave(self, value: Value) -> tuple[str, str]:
        """The expression and the kind of a result."""
        found = self.lowering.get(value)
        if is_list(value):
            return f"address_of({found.header})", list_text(value) if self._is_copied(
                value
            ) else "int"
        self.lowering.aim(value)
        return words_for(self.lowering.arrays, value, found), kind_text(value)


def inputs_of(ops: list[Op]) -> list[Value]:
    """What a kernel of these operations must be given, constant arrays included."""
    used = [value for op in walk(Block(ops=ops)) for value in op.operands()]
    arrays = [v for v in used if isinstance(v, Const) and isinstance(v.value, np.ndarray)]
    return free_values(Block(ops=ops)) + list(dict.fromkeys(arrays))


def kernel_text(block: Block, lifetimes: Lifetimes) -> KernelText:
    """Raises `NotNative`."""
    kernel = _Kernel(block, lifetimes)
    parameters = list(map(kernel.enter, block.params))
    kernel.lowering.run(block.ops)
    results = list(map(kernel.leave, block.yields))
    kinds = ["; ".join(kind for _, kind in side) for side in (parameters, results)]
    names = ", ".join(["workspace", *(name for name, _ in parameters)])
    ending = "return close_workspace(workspace, memory), " + "".join(
        f"{text}, " for text, _ in results
    )
    kernel.code.lines[:] = recycled(kernel.code.lines, ending)
    values = [value for op in block.ops for value in op.operands() + op.results]
    is_simple = not any(op.blocks for op in block.ops) and not any(map(is_list, values))
    is_simple &= not any(isinstance(found, CallOut) for found in kernel.code.objects.values())
    is_simple &= not kernel.code.routines
    lines, meetings = shared_out(kernel.code, ending) if is_simple else (kernel.code.lines, 0)
    options = ", ".join(map(repr, kinds)) + (f", meetings={meetings}" if meetings else "")
    body = "".join(f" {line}\n" for line in [*kernel.code.definitions, *lines, ending])
    return KernelText(f"@kernel({options})\ndef kernel({names}):\n{body}", kernel.code.objects)


class _Finisher(ast.NodeTransformer):
    """Spell a kernel's globals as its module does, and keep its variables from hiding them."""

    def __init__(self, globals_: dict[str, ast.expr]) -> None:
        self.globals = globals_
        parts = (node for spelling in globals_.values() for node in ast.walk(spelling))
        self.taken = {node.id for node in parts if isinstance(node, ast.Name)}

    def _local(self, name: str) -> str:
        return f"{name}_here" if name in self.taken else name

    def visit_Expr(self, node: ast.Expr) -> Any:
        is_comment = isinstance(node.value, ast.Constant)
        return Comment(node.value.value) if is_comment else self.generic_visit(node)  # type: ignore[attr-defined]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.name = self._local(node.name)
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(self._local(node.arg))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.globals.get(node.id) or ast.Name(self._local(node.id), node.ctx)


def kernel_definition(
    source: str, name: str, objects: dict[str, Any], namespace: Namespace
) -> ast.FunctionDef:
    tree = ast.parse(source).body[0]
    used = dict.fromkeys(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    globals_: dict[str, ast.expr] = {
        name: namespace.bind(VOCABULARY[name], name) for name in used if name in VOCABULARY
    }
    globals_ |= {name: namespace.refer(found) for name, found in objects.items() if name in used}
    definition: ast.FunctionDef = _Finisher(globals_).visit(tree)
    definition.name = name
    return definition
