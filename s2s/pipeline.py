"""The steps that every derivative goes through, from specialised SSA to a Python function.

A block goes through `analyse`, then a transform, then `optimize`, then `build`. Each changes it in
place, and only the `Storage` that `analyse` returns describes the block that a transform gets.
"""

from __future__ import annotations

import ast
import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from s2s.analysis import hazards
from s2s.analysis.effects import can_run_again
from s2s.analysis.storage import Storage, is_list
from s2s.backends.placement import Placement
from s2s.backends.python.functions import PULLBACK, Signature, origins_by_line, write_function
from s2s.backends.python.namespace import Namespace
from s2s.backends.python.printer import unparse, with_short_lines
from s2s.errors import NotStatic
from s2s.frontend import synthetic
from s2s.ir import markers
from s2s.ir.nodes import (
    Block,
    Call,
    Loop,
    blocks_under,
    calls,
    clone,
    remove_ops,
    substitute,
    uses,
    walk,
)
from s2s.ir.routines import routines_under
from s2s.ir.types import is_mutable
from s2s.ir.verify import verify
from s2s.optimize import finish, optimize, tidy
from s2s.optimize.floats import use_python_floats
from s2s.optimize.masks import tape_positions
from s2s.optimize.recurrences import carry_recurrences
from s2s.optimize.tapes import pack_tapes
from s2s.runtime.scalars import with_python_floats
from s2s.settings import settings
from s2s.specialize.context import Context
from s2s.specialize.inputs import Inputs
from s2s.transforms.vectorising import Vectoriser

_RAISING = ("math", "numpy.linalg", "scipy.linalg")
_serial = itertools.count(1)


def remove_calls(block: Block, *functions: object) -> None:
    """Drop the calls of `functions`. The result of each is its operand."""
    mapping = {}
    ops = (op for inner in blocks_under(block) for op in inner.ops)
    gone = [op for op in ops if isinstance(op, Call) and op.fn in functions]
    for op in gone:
        for result in op.results:
            mapping[result] = source = op.args[0]
            if source.op is not None:
                source.name = source.name or result.name
    if gone:
        remove_ops(block, set(gone))
    substitute(block, mapping)


def _may_raise(op: Call) -> bool:
    if op.fn is operator.truediv:  # only Python's numbers raise at a zero
        return all(kind.form == "python" for kind in op.results[0].number.kinds)
    return str(getattr(op.fn, "__module__", "")).startswith(_RAISING)


def _pin_checks(block: Block) -> None:
    """Keep a factorisation or the like whose result nothing uses: it is there to raise."""
    checks = [op for op in calls(block) if _may_raise(op)]
    used = set(uses(block)) if checks else set()
    for op in checks:
        op.pinned |= not op.backward and used.isdisjoint(op.results)


def analyse(block: Block, externals_are_read: bool) -> Storage:
    """Get a block ready for a transform, or raise `NotStatic` if its aliases are in doubt."""
    for routine in routines_under(block):
        if not routine.is_analysed:
            routine.is_analysed = True
            analyse(routine.block, externals_are_read=True)
    remove_calls(block, markers.SAME)
    _pin_checks(block)
    tidy(block)
    storage = Storage(block)
    if any(op.rule.writes or op.fn is markers.CLOBBER for op in calls(block)):
        hazards.check(storage, externals_are_read)
        remove_calls(block, markers.CLOBBER)
        storage = Storage(block)
    return storage


def restructure_loops(cx: Context, storage: Storage) -> Storage:
    """Give the loops of an analysed block the form that suits the backend."""
    if not settings.optimize or cx.keeps_loops:
        return storage
    if not any(isinstance(op, Loop) for op in walk(storage.block)):
        return storage
    has_changed = _vectorise(cx, storage)
    if cx.options.is_native:
        has_changed |= carry_recurrences(Storage(storage.block) if has_changed else storage)
    if not has_changed:
        return storage
    tidy(storage.block)
    return Storage(storage.block)


def _vectorise(cx: Context, storage: Storage) -> bool:
    """Only if other code can take over when that fails."""
    if cx.options.expects_nothing or not can_run_again(storage.block, storage):
        return False
    vectoriser = Vectoriser(storage.block, not cx.options.any_sizes, cx.options.is_native)
    vectoriser.run()
    cx.inputs.guard.conditions += vectoriser.conditions
    cx.is_optimistic |= vectoriser.has_changed
    return vectoriser.has_changed


def require_no_overlap(inputs: Inputs, storage: Storage) -> None:
    """Add to the guard that no input which is written shares memory with another."""
    arrays = [value for value in inputs.leaves if is_mutable(value.type)]
    for value in arrays:
        for other in arrays if storage.is_changed(value) and not is_list(value) else ():
            name = "None" if other is value else inputs.leaves[other].variable
            inputs.guard.overlaps.append(f"overlap({inputs.leaves[value].variable}, {name})")
    inputs.require_distinct()


@dataclass
class Compiled:
    function: Callable[..., Any]
    text: str
    """The definitions, without the imports."""
    namespace: Namespace
    scope: dict[str, Any]
    placements: list[Placement]

    @property
    def kernels(self) -> dict[Any, Placement]:
        return {self.scope[place.kernel]: place for place in self.placements if place.kernel}


def _routines(block: Block, namespace: Namespace, is_final: bool) -> list[ast.stmt]:
    """The definitions of the routines that the block calls."""
    definitions: list[ast.stmt] = []
    for routine in routines_under(block):
        body = clone(routine.block, {})
        optimize(body)
        finish(body) if is_final else pack_tapes(body)
        name = namespace.bind(routine, routine.__name__).id
        signature = Signature.of(name, body.params, [*namespace.objects, PULLBACK])
        definitions.append(write_function(body, signature, namespace, is_final))
    return definitions


def _program(
    block: Block, signature: Signature, namespace: Namespace, is_final: bool, backend: str
) -> tuple[list[ast.stmt], list[Placement]]:
    definitions: list[ast.stmt] = []
    placements: list[Placement] = []
    written = None
    if settings.optimize:
        tape_positions(block)
    if backend == "numba":
        from s2s.backends.native.partition import partition

        definitions, placements = partition(block, signature.name, namespace)
    if not definitions:
        finish(block)
        arguments = {v for v, text in signature.sources.items() if text in signature.arguments}
        written = use_python_floats(block, arguments) if settings.optimize else None
    function = write_function(block, signature, namespace, is_final)
    if written is not None:
        names = [signature.sources[value] for value in written]
        decorator = namespace.bind(with_python_floats, with_python_floats.__name__)
        function.decorator_list = [ast.Call(decorator, list(map(ast.Constant, names)), [])]
    return [*definitions, function], placements


def build(block: Block, signature: Signature, is_final: bool, backend: str = "") -> Compiled:
    """A `backend` is for a whole program. Without one the block is printed as it is."""
    if settings.verify:
        verify(block, signature.name)
    namespace = Namespace([signature.name, *signature.parameters])
    # The pullbacks of a fragment may be differentiated later, even if the fragment is not.
    definitions = _routines(block, namespace, is_final and bool(backend))
    placements: list[Placement] = []
    if backend:
        program, placements = _program(block, signature, namespace, is_final, backend)
        definitions += program
    else:
        definitions.append(write_function(block, signature, namespace, is_final, True))
    tree = ast.Module(definitions, [])
    text, file = with_short_lines(unparse(tree)), f"<s2s {signature.name} #{next(_serial)}>"
    scope: dict[str, Any] = dict(namespace.objects, __name__="s2s.generated")
    try:
        synthetic.define(text, file, scope)
    except (SyntaxError, MemoryError) as error:
        if "too many" not in str(error) and not isinstance(error, MemoryError):
            raise
        raise NotStatic("the code is nested more deeply than Python allows") from None
    scope["__origins__"] = lambda: origins_by_line(tree, ast.parse(text))
    synthetic.forget_with(scope[signature.name], file)
    return Compiled(scope[signature.name], text, namespace, scope, placements)
