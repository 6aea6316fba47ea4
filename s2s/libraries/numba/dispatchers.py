"""Call a compiled function: convert its arguments, run its twin, and convert the result."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from dataclasses import dataclass
from typing import Any

import numba
import numba.typed
import numpy as np
from numba.core.registry import CPUDispatcher, cpu_target
from numba.experimental.jitclass._box import Box
from numba.np.ufunc.dufunc import DUFunc

from s2s.dynamic import blame, poison
from s2s.dynamic.functions import run_rewritten
from s2s.dynamic.reach import look_inside, reachable
from s2s.errors import NotStatic
from s2s.frontend.source import NoSource, definition_of
from s2s.ir.nodes import Const
from s2s.libraries.numba import arithmetic, frozen, twins
from s2s.libraries.numba.engines import Compiling, Running, dtype_of, numba_type
from s2s.libraries.numba.frozen import JitOptions, Verdict, verdict_on
from s2s.rules.registry import FunctionsOf, InstancesOf, run_time
from s2s.specialize import calls, rule_calls
from s2s.specialize.context import Context
from s2s.specialize.guards import Path
from s2s.specialize.inputs import Inputs, explorer
from s2s.specialize.values import Bundle, Extension, Function

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
_JITABLE = Verdict(JitOptions())
_PYTHON = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


def is_compiled(engine: Running, callee: Any) -> bool:
    fn = engine.function(callee)
    return isinstance(callee, _Compiled) or type(fn) is CPUDispatcher or frozen.is_jitable(fn)


def enter(engine: Running, callee: Any, args: Args, kwargs: Kwargs, is_inner: bool) -> Any:
    """`is_inner`: the caller is compiled too, so numbers keep their types on the way out."""
    if isinstance(engine, Compiling):
        fn, verdict, run = _inlining(engine.cx, callee, args, kwargs, is_inner)
    else:
        fn, verdict, run = _running(engine.level, callee, [*args, *kwargs.values()])
    signature = None
    if fn is not None and verdict.options.signatures:
        bound = inspect.signature(fn).bind(*args, **kwargs)
        signature = _chosen(engine, verdict.options.signatures, bound.args)
        args, kwargs = _converted(engine, bound.args, signature.args), bound.kwargs
    result = run(args, kwargs)
    if signature is not None:
        result = _converted(engine, result, signature.return_type)
    return result if is_inner or fn is None else _boxed(engine, result)


def _chosen(engine: Running, signatures: Any, args: Args) -> Any:
    """The signature that Numba picks, whatever the layout of the arrays."""

    def loose(type_: Any) -> Any:
        is_array = isinstance(type_, numba.types.Array)
        return numba.types.Array(type_.dtype, type_.ndim, "A") if is_array else type_

    given = [numba_type(engine, arg) for arg in args]
    places = [k for k, type_ in enumerate(given) if type_ is not None]
    cases = {
        signature.return_type(*(loose(signature.args[k]) for k in places)): signature
        for signature in signatures
        if len(signature.args) >= len(args)
    }
    found = cpu_target.typing_context.resolve_overload("", cases, [given[k] for k in places], {})
    if found is None:
        error = TypeError(f"No matching definition for argument type(s) {given}")
        raise NotStatic(str(error)) if isinstance(engine, Compiling) else error
    return cases[found]


def _converted(engine: Running, value: Any, type_: Any) -> Any:
    if type(value) is tuple and isinstance(type_, tuple | numba.types.BaseTuple):
        return tuple(map(functools.partial(_converted, engine), value, type_))
    dtype = dtype_of(getattr(type_, "type", type_))  # that of an optional too
    return value if dtype is None else arithmetic.cast(engine, value, dtype)


def _boxed(engine: Running, value: Any) -> Any:
    """Numba hands out Python's numbers."""
    if type(value) is tuple:
        return tuple(_boxed(engine, item) for item in value)
    if not arithmetic.is_scalar(engine, value):
        return value
    dtype = np.result_type(*(kind.dtype for kind in engine.kinds(value)))
    return arithmetic.as_python(engine, _PYTHON[dtype.kind], value)


def _steps() -> types.ModuleType:
    return sys.modules["s2s.libraries.numba.steps"]  # it imports this module


def _twin(fn: Any, options: JitOptions) -> Any:
    return fn if options.is_python else twins.twin_of(fn, _steps(), options.is_quiet, options.casts)


# At compile time


@dataclass(frozen=True, eq=False)
class _Compiled(Extension):
    """An `njit` function. Its one item is the Python function."""

    verdict: Verdict

    def is_like(self, other: Bundle) -> bool:
        return self is other  # a verdict may hold arrays

    def call(self, cx: Context, args: Args, kwargs: Kwargs) -> Any:
        return enter(Compiling(cx), self, args, kwargs, False)


@explorer(CPUDispatcher)
def _explore(inputs: Inputs, path: Path) -> Bundle:
    dispatcher, guard = path.example, inputs.guard
    verdict = verdict_on(dispatcher)
    guard.constant(verdict)  # it keeps alive what the key names
    key = f"{guard.constant(verdict_on)}({path.variable}).key"
    guard.reject(f"{key} != {guard.constant(verdict.key)}")
    for array in [value for value in verdict.held if type(value) is np.ndarray]:
        inputs.explore(guard.fixed(array))  # as a second input, so that a write to it is noticed
    function = inputs.part(path, "{}.py_func", dispatcher.py_func, "py_func", root=True)
    return _Compiled((function,), verdict)


def _inlining(cx: Context, callee: Any, args: Args, kwargs: Kwargs, is_inner: bool) -> Any:
    if isinstance(callee, Const) and type(callee.value) is CPUDispatcher:
        callee = cx.inputs.explore(cx.inputs.guard.fixed(callee.value))
    verdict = callee.verdict if isinstance(callee, _Compiled) else _JITABLE
    function = callee.items[0] if isinstance(callee, _Compiled) else callee
    if isinstance(function, Const):
        function = Function(function.value, cx.inputs.guard.fixed(function.value))
    if verdict.reason:
        raise NotStatic(f"`{function.fn.__name__}` is left to Numba")
    if verdict.held and cx.options.is_fragment and not is_inner:
        raise NotStatic("a value that Numba has copied may vary")
    if verdict.options.signatures and not rule_calls.fits(function.fn, args, kwargs):
        raise NotStatic(f"the arguments do not fit `{function.fn.__name__}`")
    try:
        definition = definition_of(_twin(function.fn, verdict.options))
    except NoSource as failure:
        raise NotStatic(str(failure)) from None

    def default(name: str) -> Any:
        return Const(_steps()) if name == twins.STEPS else calls.default_of(cx, function, name)

    def run(args: Args, kwargs: Kwargs) -> Any:
        bound = calls.bind(cx, definition.node, args, kwargs, default)
        return calls.enter(cx, definition, function, None, bound)

    return function.fn, verdict, run


# By dynamic calls


def _running(level: Any, callee: Any, given: list[Any]) -> Any:
    """The Python function is None if the compiled code itself is to run."""
    fn = getattr(callee, "py_func", callee)
    verdict = _JITABLE if fn is callee else verdict_on(callee)
    reason = verdict.reason
    if not reason and level is not None:
        compiled = [value for value in [callee, *given] if type(value) is CPUDispatcher]
        if level.reaches([value for each in compiled for value in verdict_on(each).held]):
            reason = "Numba has copied a global that varies into the compiled code."
    try:
        twin = _twin(fn, verdict.options)
    except NoSource as failure:
        reason = str(failure)
    if reason and level is None:
        return None, verdict, lambda args, kwargs: callee(*args, **kwargs)
    if reason:
        return None, verdict, functools.partial(_opaque, level, callee, why=reason)

    def run(args: Args, kwargs: Kwargs) -> Any:
        if level is None:
            return twin(*args, **kwargs)
        found = level.fragment(twin, args, kwargs, True)
        return found[0] if isinstance(found, tuple) else run_rewritten(level, twin, args, kwargs)

    return fn, verdict, run


@run_time(InstancesOf(CPUDispatcher))
def _call(level: Any, dispatcher: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not level.reaches([dispatcher, *args, *kwargs.values()]):
        return level.run(dispatcher, *args, **kwargs)
    return enter(Running(level), dispatcher, args, kwargs, is_inner=False)


@run_time(InstancesOf(DUFunc), FunctionsOf("numba"))
def _call_opaque(level: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _opaque(level, fn, args, kwargs)


def _opaque(level: Any, fn: Any, args: Args, kwargs: Kwargs, why: str = "") -> Any:
    """Numba's containers and classes keep what they are given where nothing else can see it."""
    why = why or "Numba runs it as compiled code."
    given = poison.carriers_in(level, [fn, *args, *kwargs.values()])
    result = poison.call_opaque(level, fn, args, kwargs, why)
    origin = given and blame.origin_here(blame.name_of(fn), why, given)
    for holder in reachable([*args, result]) if given else ():
        if hasattr(type(holder), "_numba_type_"):
            level.table.poison(holder, origin)
    return result


def _arrays_inside(holder: Any) -> list[Any]:
    """Those of one of Numba's lists, dicts and objects, which others may write."""
    if not isinstance(holder, Box) and not getattr(holder, "_typed", False):  # it has no type yet
        return []
    type_ = holder._numba_type_
    if isinstance(holder, Box):
        return [
            getattr(holder, name) for name, own in type_.struct.items() if dtype_of(own) is None
        ]
    if isinstance(holder, numba.typed.Dict):
        return list(holder.values()) if dtype_of(type_.value_type) is None else []
    return list(holder) if dtype_of(type_.item_type) is None else []


@explorer(numba.types.Type)
def _constant(inputs: Inputs, path: Path) -> Const:
    inputs.guard.require_same(path)
    return Const(path.example)


explorer(numba.typed.List, numba.typed.Dict)(Inputs.handle)
look_inside([CPUDispatcher], lambda dispatcher: [dispatcher.py_func])
look_inside([numba.typed.List, numba.typed.Dict, Box], _arrays_inside)
look_inside([DUFunc], lambda ufunc: [ufunc._dispatcher.py_func])
