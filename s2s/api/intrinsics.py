"""The public functions as the compiler sees them, when a differentiated function uses them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from s2s.api import transforms
from s2s.api.decorator import Differentiable
from s2s.api.derivative import Derivative
from s2s.api.transforms import differentiable
from s2s.driver import modes
from s2s.driver.emitter import Emitter, Transformed, Wrapper
from s2s.driver.evaluator import Evaluator
from s2s.driver.request import MODES, UNDIFFERENTIATED, Request, request_for
from s2s.dynamic.level import as_it_is
from s2s.errors import NotStatic
from s2s.rules.registry import run_time
from s2s.specialize import calls
from s2s.specialize.context import Context, intrinsic
from s2s.specialize.guards import Path
from s2s.specialize.inputs import Inputs, explorer
from s2s.specialize.values import Abstract

_AT_ONCE = ("jvp", "vjp")


@dataclass(frozen=True, eq=False)
class _Decorated(Wrapper):
    requests: tuple[Request, ...]
    """One for each of `MODES`."""
    binds = True

    def call(self, cx: Context, args: Any, kwargs: Any) -> Abstract:
        return calls.call(cx, self.items[0], args, kwargs)

    def attribute(self, name: str) -> Abstract:
        if name not in MODES:
            return super().attribute(name)
        return Transformed(self.items, self.requests[MODES.index(name)])


@explorer(Evaluator)
def _explore_derivative(inputs: Inputs, path: Path) -> Abstract:
    derivative, guard = path.example, inputs.guard
    guard.reject(f"{path.variable}.request != {guard.constant(derivative.request)}")
    fun = inputs.part(path, "{}.fun", derivative.fun, "fun", True)
    return Transformed((fun,), derivative.request)


@explorer(Differentiable)
def _explore_decorated(inputs: Inputs, path: Path) -> Abstract:
    decorated, guard = path.example, inputs.guard
    guard.reject(f"{path.variable}.options != {guard.constant(decorated.options)}")
    body = inputs.part(path, "{}.body", decorated.body, "body", True)
    return _Decorated((body,), tuple(map(decorated.request, MODES)))


def _request(cx: Context, mode: str, args: Any, kwargs: Any) -> Any:
    try:
        options = {name: cx.literal(value) for name, value in kwargs.items()}
        if mode in _AT_ONCE:
            return request_for(mode, **options)
        return getattr(transforms, mode)(print, *cx.literal(args), **options).request
    except (TypeError, ValueError) as error:
        raise NotStatic(str(error)) from None


def _register(mode: str) -> None:
    function = getattr(transforms, mode)

    @intrinsic(function)
    def make(cx: Context, f: Abstract, /, *args: Abstract, **kwargs: Abstract) -> Abstract:
        if mode not in _AT_ONCE:
            return Transformed((f,), _request(cx, mode, args, kwargs))
        return modes.evaluate(Emitter(cx), f, _request(cx, mode, (), kwargs), args, {})

    @run_time(function, always=True)
    def run(level: Any, _: Any, /, *args: Any, **kwargs: Any) -> Any:
        if mode not in _AT_ONCE:
            return function(*args, **kwargs)
        if mode == "jvp":
            args += tuple(kwargs.pop(name) for name in ("f", "primals", "tangents")[len(args) :])
        return level.call(Derivative(args[0], request_for(mode, **kwargs)), *args[1:])


for _mode in (*MODES, *UNDIFFERENTIATED, *_AT_ONCE):
    _register(_mode)
run_time(differentiable, always=True)(as_it_is)
