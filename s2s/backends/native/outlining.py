"""Define the functions for a transaction that `partition` has chosen.

def f_on_numpy(x): ...              # all of it, for when a kernel gives up
@kernel(...)
def f_kernel(workspace, x): ...
@instead_of(f_on_numpy)
def f_on_numba(memory, x): ...      # calls the kernels, and runs what lies between them
"""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from s2s.analysis.storage import Storage
from s2s.backends.native.call_outs import CallOut
from s2s.backends.native.kernel import KernelText, kernel_definition
from s2s.backends.placement import Placement
from s2s.backends.python.functions import Signature, write_function
from s2s.backends.python.namespace import Namespace, Outlined
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Const, Loop, Op, Value, calls, clone, walk
from s2s.ir.primitive import Primitive
from s2s.runtime.native.foreign import on_numpy
from s2s.runtime.native.kernels import instead_of
from s2s.runtime.native.shares import on_threads

_RULE = Primitive("constant", effect=True)


class Part(NamedTuple):
    """A stretch of a transaction."""

    cut: Block
    """Its operations, with the values that it takes and gives."""
    text: KernelText | None = None
    """None if it stays on NumPy."""
    threads: dict[str, Any] | None = None
    """The arguments of `on_threads`, if it is a loop that threads share."""


def placement(ops: list[Op], obstacle: tuple[Op, str] | None, kernel: str = "") -> Placement:
    placed = [op for op in walk(Block(ops=ops)) if op.position is not None]
    lines = frozenset((op.position.file, op.position.line) for op in placed if op.position)
    first = next((op.position for op in sorted(placed, key=lambda op: type(op) is not Loop)), None)
    if obstacle is None:
        return Placement(first, "it runs as native code", lines, kernel)
    op, why = obstacle
    name = getattr(getattr(op, "fn", None), "__name__", "")
    what = f"`{name}`" if name else "a loop" if isinstance(op, Loop) else "a branch"
    return Placement(op.position or first, f"{what} stays on NumPy, because {why}", lines)


def _places_of_call_outs(text: KernelText) -> list[Placement]:
    """The first on each line of the user's."""
    found: dict[object, Placement] = {}
    for call in text.call_outs:
        place = placement(call.block.ops, (call.block.ops[0], call.reason))
        found.setdefault(place.lines, place)
    return list(found.values())


def _call_of(callee: Outlined, args: list[Value], results: list[Value]) -> Call:
    """A call that takes over the definition of `results`."""
    op = Call(fn=callee, rule=_RULE, args=tuple(args), unpacks=bool(results))
    for result in results:
        op.define(result)
    return op


class Outliner:
    def __init__(self, name: str, namespace: Namespace, storage: Storage) -> None:
        self.name, self.namespace, self.storage = name, namespace, storage
        self.definitions: list[ast.stmt] = []
        self.placements: list[Placement] = []

    def transaction(self, whole: Block, parts: list[Part]) -> Call:
        memory = Value(Const(None).type, "memory")
        reference, _ = self._function(f"{self.name}_on_numpy", whole)
        ops: list[Op] = []
        for part in parts:
            ops += [self._kernel(part, part.text, memory)] if part.text else part.cut.ops
        body = Block([memory, *whole.params], ops, whole.yields)
        callee, function = self._function(f"{self.name}_on_numba", body)
        options = {"writes": self._written(whole), "shared": self._shared(whole)}
        function.decorator_list = [self._decorator(instead_of, reference, **options)]
        return _call_of(callee, whole.params, whole.yields)

    def _kernel(self, part: Part, text: KernelText, memory: Value) -> Call:
        callee = self.namespace.reserve(f"{self.name}_kernel")
        objects = {name: self._defined(name, found) for name, found in text.objects.items()}
        definition = kernel_definition(text.source, callee.__name__, objects, self.namespace)
        place = placement(part.cut.ops, None, callee.__name__)
        if part.threads is not None:
            definition.decorator_list.insert(0, self._decorator(on_threads, **part.threads))
            place = place._replace(reason=f"{place.reason}, on several threads")
        self.definitions.append(definition)
        self.placements += [place, *_places_of_call_outs(text)]
        return _call_of(callee, [memory, *part.cut.params], part.cut.yields)

    def _decorator(self, function: Any, *args: Any, **options: Any) -> ast.expr:
        refer = self.namespace.refer
        keywords = [ast.keyword(name, refer(value)) for name, value in options.items() if value]
        name = self.namespace.bind(function, function.__name__)
        return ast.Call(name, list(map(refer, args)), keywords)

    def _function(self, wish: str, block: Block) -> tuple[Outlined, ast.FunctionDef]:
        """Define a function of NumPy code. The block is left as it is."""
        mapping = {value: Value(value.type, value.label) for value in block.params}
        twin, callee = clone(block, mapping), self.namespace.reserve(wish)
        twin.ops.append(Call(fn=markers.RETURN, rule=_RULE, args=(tuple(twin.yields),)))
        twin.yields = []
        signature = Signature.of(callee.__name__, twin.params, self.namespace.objects)
        self.definitions.append(function := write_function(twin, signature, self.namespace, True))
        return callee, function

    def _defined(self, name: str, found: object) -> object:
        """What a global of a kernel stands for in the module."""
        if not isinstance(found, CallOut):
            return found
        callee, function = self._function(name, found.block)
        function.decorator_list = [self._decorator(on_numpy, *found.kinds)]
        return callee

    def _written(self, block: Block) -> tuple[int, ...]:
        aliases = self.storage.alias_set
        written = {aliases(value) for op in calls(block) for value in op.written}
        return tuple(k for k, value in enumerate(block.params) if aliases(value) in written)

    def _shared(self, block: Block) -> tuple[int, ...]:
        sets = list(map(self.storage.alias_set, block.yields))
        return tuple(k for k, each in enumerate(sets) if each.writes and sets.count(each) > 1)
