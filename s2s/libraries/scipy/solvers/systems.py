"""Callbacks as pure functions of real vectors, which transforms and loops can call cheaply."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from s2s import pipeline
from s2s.analysis.storage import Storage
from s2s.api.transforms import jvp, vjp
from s2s.backends.python.functions import Signature
from s2s.dynamic.fragments import Fragment, compile_fragment
from s2s.dynamic.level import by_its_method
from s2s.dynamic.reach import Sealed
from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Call, Tree, Value, clone, map_tree, substitute, walk
from s2s.ir.primitive import Function
from s2s.ir.ties import SLOPES
from s2s.libraries.scipy.solvers.vectors import Vector
from s2s.optimize import optimize
from s2s.rules import primitive_of
from s2s.rules.python.builtins import SINKS
from s2s.rules.registry import InstancesOf, Static, run_time
from s2s.runtime.helpers import as_direction, detach
from s2s.settings import settings
from s2s.specialize import calls, compilation
from s2s.specialize.context import Context
from s2s.specialize.options import Options
from s2s.versions import versions_for


class Converted(NamedTuple):
    """`function(*inputs, *args)` is the call, and reads nothing else."""

    function: Function
    inputs: list[Any]
    fragment: Fragment
    texts: tuple[Any, ...]
    """The strings that it has taken as constants."""

    @property
    def has_tests(self) -> bool:
        tests = (op.test for op in walk(self.fragment.block) if isinstance(op, Call))
        return any(test and test.kind not in SLOPES for test in tests)


Rewrite = Callable[[Block, dict[int, Value], Tree], Tree]
"""Changes a block, given its arguments by position and its result. Returns another result."""
_built: weakref.WeakKeyDictionary[Fragment, dict[Any, Function | None]] = (
    weakref.WeakKeyDictionary()
)


def convert(
    fn: Any, args: tuple[Any, ...], key: Hashable, is_final: bool, rewrite: Rewrite | None = None
) -> Converted | None:
    """Compile a call, so that what it reads from closures, objects and globals become parameters.

    Gives None if the call is not static, or changes anything. Code that is not final can be
    differentiated. If it is optimistic and raises, the caller must make the call in another way.
    """
    if not settings.specialize:
        return None
    args = tuple(map(detach, args))  # each is recognised by its identity

    def trace(cx: Context) -> Any:
        explored = compilation.explore(cx, compilation.Example(fn, args, {}))
        return calls.call(cx, explored.callee, explored.args, explored.kwargs)

    make = functools.partial(compile_fragment, "callback", trace, False)
    version, found = versions_for((key, "callback")).find(
        fn, args, {}, make, Options(is_fragment=True, is_whole=True)
    )
    if version.code is None or version.code.has_writes or (rewrite and version.code.is_optimistic):
        return None
    inputs = found[: version.code.arity]
    places = {id(arg): k for k, arg in enumerate(args)}
    roles = tuple([places.get(id(value), -1) for value in inputs])
    if (is_final, rewrite) not in (built := _built.setdefault(version.code, {})):
        with compilation.compiling():
            built[is_final, rewrite] = _build(version.code, roles, len(args), is_final, rewrite)
    if (function := built[is_final, rewrite]) is None:
        return None
    others = [value for value, role in zip(inputs, roles, strict=True) if role < 0]
    return Converted(function, others, version.code, found[len(inputs) :])


def _build(
    fragment: Fragment, roles: tuple[int, ...], count: int, is_final: bool, rewrite: Rewrite | None
) -> Function | None:
    mapping: dict[Value, Value] = {}
    block = clone(fragment.block, mapping)
    pipeline.remove_calls(block, *SINKS, *[detach] * is_final)
    if any(map(Storage(block).is_written, block.params)):
        return None
    if is_final:
        _trust_directions(block, [v for v, k in zip(block.params, roles, strict=True) if k >= 0])
    block.yields = []
    result = map_tree(lambda value: mapping.get(value, value), fragment.result)
    if rewrite is not None:
        arguments = {k: v for v, k in zip(block.params, roles, strict=True) if k >= 0}
        try:
            result = rewrite(block, arguments, result)
        except NotStatic:
            return None
    Builder(block, primitive_of).do(markers.RETURN, result)
    optimize(block)
    names = [f"input_{k}" if role < 0 else f"point_{role}" for k, role in enumerate(roles)]
    parameters = [name for name in names if name.startswith("input")]
    parameters += [f"point_{k}" for k in range(count)]
    signature = Signature(fragment.name, parameters, dict(zip(block.params, names, strict=True)))
    try:
        return pipeline.build(block, signature, is_final).function
    except NotStatic:
        return None


def _trust_directions(block: Block, own: list[Value]) -> None:
    """Drop the checks of cotangents that s2s passes itself. They keep dead values alive."""
    checks = {
        op.results[0]: op.args[0]
        for op in block.ops
        if isinstance(op, Call) and op.fn is as_direction and any(op.args[0] is v for v in own)
    }
    block.ops = [op for op in block.ops if not any(value in checks for value in op.results)]
    substitute(block, checks)


def or_else(optimistic: Function, thorough: Function) -> Function:
    """A function that has the second way of a call take over if the first raises."""

    def function(*args: Any) -> Vector:
        try:
            return optimistic(*args)
        except Exception:
            return thorough(*args)

    return function


class System(Sealed):
    """A pure function of numbers and vectors, which returns a vector."""

    def __init__(self, function: Function, key: Hashable) -> None:
        self.function, self.key = function, key

    def __call__(self, *args: Any) -> Vector:
        return self.function(*args)

    def __s2s_key__(self) -> Hashable:
        return self.key

    def call_under(self, level: Any, args: Any, kwargs: Any) -> Vector:
        if isinstance(found := level.fragment(self, args, {}, True), tuple):
            return found[0]
        return level.call(self.function, *args)

    def derived(self, function: Function) -> System:
        """Another system, whose function is a closure over this one."""
        return System(function, (self.key, function.__code__))

    def compiled(self, *example: Any) -> Function:
        """The function for plain calls with arguments like these, with no guard in between."""
        found = convert(self.function, example, self.key, is_final=True)
        if found is None:
            return self.function
        quick = functools.partial(found.function, *found.inputs)
        return or_else(quick, self.function) if found.fragment.is_optimistic else quick

    def along(self) -> System:
        """Of `f(x, p)`, the tangent in `p`, as a function of `x` and `p` joined to its tangent."""

        def tangent(x: Any, both: Vector) -> Vector:
            half = len(both) // 2
            return jvp(lambda p: self(x, p), (both[:half],), (both[half:],))[1]

        return self.derived(tangent)

    def pulled_back(self) -> System:
        """Of `f(x, p)`, the adjoint of `p`, as a function of `x`, `p` and the cotangent."""

        def adjoint(x: Any, p: Vector, cotangent: Vector) -> Vector:
            return vjp(lambda p: self(x, p), p)[1](cotangent)[0]

        return self.derived(adjoint)


run_time(InstancesOf(System), static=Static.SOURCE)(by_its_method)
