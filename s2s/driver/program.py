"""Compile one call of a derivative into a single Python function."""

from __future__ import annotations

import functools
import gc
import inspect
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from s2s import effort, pipeline
from s2s.analysis.effects import can_run_again, has_effects
from s2s.analysis.storage import Storage
from s2s.backends.python.functions import Signature
from s2s.backends.python.namespace import identifier
from s2s.driver import memory_limits, modes
from s2s.driver.compiled_vjp import emit_vjp, with_user_pullback
from s2s.driver.emitter import Emitter
from s2s.driver.request import UNDIFFERENTIATED, Request
from s2s.dynamic.shadows import SCALARS
from s2s.errors import NotStatic, UnsupportedError
from s2s.ir import markers
from s2s.ir.nodes import Block, calls, leaves, uses
from s2s.ir.routines import routines_under
from s2s.ir.text import format_block
from s2s.ir.ties import Count, Site
from s2s.ir.types import can_vary
from s2s.optimize import optimize
from s2s.optimize.into_buffers import sum_in_buffers
from s2s.runtime.helpers import detach
from s2s.runtime.refusals import check_determined
from s2s.runtime.splitting import SPLITTER
from s2s.settings import settings
from s2s.specialize import compilation, trees
from s2s.specialize.compilation import Attempts, Example
from s2s.specialize.context import Context
from s2s.specialize.guards import Path
from s2s.transforms.ties import count_ties, unwatch
from s2s.versions import Guard

_CODE = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType)
_vdot = inspect.unwrap(np.vdot)  # the search for overrides takes as long as a short product


class HoldsNaN(Exception):
    """Code for results without NaN has given one. More careful code takes over."""


@dataclass
class Program:
    compiled: pipeline.Compiled
    signature: Signature
    outside: dict[str, Path]
    """The parameters after the function's own: its globals, closure variables and defaults.

    Like `ssa`, it is kept only on request.
    """
    ssa: str
    is_optimistic: bool
    """If it raises, it has changed nothing, and code that expects less may still succeed."""
    sites: list[Site]
    """What it counts of its ties."""
    has_effects: bool
    written: list[int]
    """The places of the parameters that lead to what it writes."""
    can_improve: bool
    """It can run again, as code that takes more care at poles and infinities."""
    expects_no_nan: bool
    exits: dict[str, list[NotStatic]]
    """Why each cold path is left to dynamic calls."""
    needs_dynamic_calls: bool
    """On a cold path or after an exception, so it cannot stand alone."""
    has_doubts: bool
    """It has a decomposition, whose derivative may have to be found as a limit."""
    is_by_columns: bool
    """It finds a Jacobian in forward mode."""
    request: Request
    exit_taken: NotStatic | None = None
    has_run: bool = False
    """A call has come to its end."""

    @functools.cached_property
    def can_run_again(self) -> bool:
        return not self.has_effects and not self.written

    @functools.cached_property
    def are_ties(self) -> list[bool]:
        """For each site, whether its count can call for a trial."""
        return [site.kind is not Count.VISIT for site in self.sites]

    @functools.cached_property
    def needs_no_preparation(self) -> bool:
        """Whether all that its ties may call for can be done after it has run."""
        return not self.has_doubts and (not self.sites or self.can_run_again)

    def gives_way_to(self, error: Exception) -> bool:
        """Whether other code should try the call at which this has raised."""
        if isinstance(error, HoldsNaN):
            return True
        if isinstance(error, ZeroDivisionError) and self.can_improve:  # it may be a slope's
            return True
        if not isinstance(error, UnsupportedError):
            return self.is_optimistic and not isinstance(error, MemoryError)
        return self.can_run_again and not getattr(SPLITTER.get(), "is_undetermined", False)

    @functools.cached_property
    def function(self) -> Callable[..., Any]:
        return self.compiled.function

    @functools.cached_property
    def attempt(self) -> Callable[..., Any]:
        """`function`, which raises if its result is not as the code expects."""
        function, limit = self.function, self.request.memory_limit

        def checked(*args: Any) -> Any:
            if holds_nan(result := function(*args)):
                raise HoldsNaN
            return result

        def first(*args: Any) -> Any:
            run = functools.partial(usual, *args)
            result = memory_limits.within(limit, run) if limit else run()
            self.has_run, self.attempt = True, usual
            return result

        for kernel in self.compiled.kernels:
            with effort.counted(f"a kernel of `{self.signature.name}`"):
                kernel.prepare()
        usual = checked if self.expects_no_nan else function
        if self.request.leaves_pullback:
            usual = functools.partial(with_user_pullback, usual)
        return first if self.exits or limit else usual


def holds_nan(result: Any) -> bool:
    """A result is built by generated code, from containers and plain objects."""
    values, seen = [result], set()
    for value in values:  # it grows as we go
        if (cls := type(value)) is tuple:
            values += value
        elif cls is ndarray:
            if value.dtype.kind in "fc" and (square := _vdot(value, value)) != square:
                return True
        elif cls in SCALARS:
            if value != value:
                return True
        elif id(value) not in seen and not isinstance(value, _CODE):
            seen.add(id(value))
            values += gc.get_referents(value)
    return False


class Tracing(NamedTuple):
    """Optimised SSA for a call."""

    block: Block
    paths: list[Path]
    """Those of the arguments."""
    sites: list[Site]


def trace_program(example: Example, request: Request, attempts: Attempts) -> Tracing:

    def trace(cx: Context) -> list[Path]:
        explored = compilation.explore(cx, example)
        cx.keeps_loops = request.memory_limit is not None
        if request.leaves_pullback:
            result, *closure = emit_vjp(cx, explored, request)
        else:
            given = explored.args, explored.kwargs
            result, closure = modes.evaluate(Emitter(cx), explored.callee, request, *given), []
        cx.builder.position = None
        tree = trees.to_tree(cx, result, seen=set())
        if any(op.rule.doubts for op in calls(cx.builder.block)):
            found = leaves(tree) if request.mode not in ("into", "add_into") else cx.inputs.leaves
            cx.builder.do(check_determined, *(v for v in found if can_vary(v.type)))
        cx.builder.do(markers.RETURN, tree)
        cx.builder.block.ops += closure
        return explored.paths

    is_native = request.backend == "numba"
    attempts.options = attempts.options._replace(
        is_native=is_native, leaves_pullback=request.leaves_pullback
    )
    paths = attempts.run(trace)
    inputs, block = attempts.cx.inputs, attempts.cx.builder.block
    block.params = list(inputs.leaves)
    for each in [block, *(routine.block for routine in routines_under(block))]:
        pipeline.remove_calls(each, markers.SAME, detach, *markers.OF_CUSTOM_RULES)
    if request.mode in UNDIFFERENTIATED or any(op.fn is markers.CLOBBER for op in calls(block)):
        pipeline.analyse(block, externals_are_read=False)
    storage = Storage(block)
    if attempts.cx.untried:
        raise NotStatic("a handler may wait to learn whether something can be looped over")
    if attempts.cx.is_optimistic and not can_run_again(block, storage):
        if not attempts.learns_to_be_quiet(block):
            attempts.options = attempts.options._replace(expects_nothing=True)
        return trace_program(example, request, attempts)
    pipeline.require_no_overlap(inputs, storage)
    if not attempts.options.counts_ties:
        unwatch(block)
    sites = count_ties(block)
    optimize(block)
    if request.mode in ("into", "add_into") and settings.optimize:
        sum_in_buffers(block)
    return Tracing(block, paths, sites)


def compile_program(
    name: str, example: Example, request: Request, attempts: Attempts, keep_ssa: bool = False
) -> tuple[Guard, Program]:
    block, paths, sites = trace_program(example, request, attempts)
    inputs, ssa = attempts.cx.inputs, format_block(block, name) if keep_ssa else ""
    roots: dict[Path, str] = {}
    has_doubts = any(op.fn is check_determined for op in calls(block))
    changed = list(filter((storage := Storage(block)).is_changed, storage.externals))
    effects = has_effects(block) or any(value not in inputs.leaves for value in changed)

    def parameter(path: Path) -> str:
        if path not in roots:
            wish = identifier(path.name, "value")
            while wish in roots.values() or wish == name:
                wish += "_"
            roots[path] = wish
        return roots[path]

    def is_argument(path: Path) -> bool:
        return path in paths or (path.parent is not None and is_argument(path.parent))

    def root_of(path: Path) -> Path:
        is_split = attempts.options.splits_globals and not is_argument(path)
        return path if path.is_root or path.parent is None or is_split else root_of(path.parent)

    def expression(path: Path) -> str:
        if path.parent is None or root_of(path) is path:
            return parameter(path)
        return path.step.replace("{}", expression(path.parent), 1)

    for path in paths:
        parameter(path)
    used = set(uses(block))
    sources = {value: expression(path) for value, path in inputs.leaves.items() if value in used}
    signature = Signature(name, list(roots.values()), sources, [roots[path] for path in paths])
    fits_sizes = not (attempts.options.any_sizes or attempts.options.is_only_version)
    unrolled = inputs.guard.short_axes() if fits_sizes and attempts.options.is_native else []
    for length in unrolled:
        length.is_pinned = True
    is_final = not request.leaves_pullback  # which the user may differentiate
    compiled = pipeline.build(block, signature, is_final, request.backend)
    for length in () if compiled.kernels else unrolled:
        length.is_pinned = False
    if compiled.kernels and fits_sizes:
        inputs.guard.expect_similar_sizes()
    # A path holds the objects of this call, which must not live on in a cached version.
    outside = {text: path for path, text in list(roots.items())[len(paths) :] if keep_ssa}
    cx = attempts.cx
    holders = {root_of(path) for value, path in inputs.leaves.items() if value in changed}
    written = [k for k, path in enumerate(roots) if path in holders]
    can_improve = not (effects or written or cx.options.has_met_nan)
    is_worth_a_check = cx.may_meet_infinity and can_improve
    program = Program(
        compiled,
        signature,
        outside,
        ssa,
        cx.is_optimistic,
        sites,
        effects,
        written,
        can_improve,
        cx.expects_no_nan or is_worth_a_check,
        cx.exits,
        cx.skips_handlers or bool(cx.exits),
        has_doubts,
        cx.is_by_columns,
        request,
    )
    return inputs.guard.build(list(roots)), program
