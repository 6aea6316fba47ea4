"""The public functions as the compiler sees them, when a differentiated function uses them."""

from __future__ import annotations

from typing import Any

from s2s.api import transforms
from s2s.api.decorator import Differentiable
from s2s.api.derivative import Derivative
from s2s.api.transforms import differentiable
from s2s.driver import modes
from s2s.driver.emitter import Emitter
from s2s.driver.request import MODES, request_for
from s2s.dynamic.dispatch import HANDLERS
from s2s.errors import NotStatic
from s2s.specialize import calls
from s2s.specialize.context import BUNDLE_ATTRIBUTES, BUNDLE_CALLS, INTRINSICS, Context
from s2s.specialize.guards import Path
from s2s.specialize.inputs import EXPLORERS, Inputs
from s2s.specialize.values import Abstract, Bundle


def _explore_derivative(inputs: Inputs, path: Path) -> Abstract:
    derivative, guard = path.example, inputs.guard
    guard.reject(f"{path.variable}.request != {guard.constant(derivative.request)}")
    return Bundle(
        ("derivative", derivative.request),
        (inputs.part(path, "{}.fun", derivative.fun, "fun", True),),
    )


def _explore_decorated(inputs: Inputs, path: Path) -> Abstract:
    decorated, guard = path.example, inputs.guard
    guard.reject(f"{path.variable}.options != {guard.constant(decorated.options)}")
    requests = tuple(map(decorated.request, MODES))
    return Bundle(
        ("differentiable", requests), (inputs.part(path, "{}.body", decorated.body, "body", True),)
    )


def _derivative_attribute(cx: Context, decorated: Bundle, name: str) -> Abstract:
    if name not in MODES:
        raise NotStatic(f"`{name}` is looked up at run time")
    return Bundle(("derivative", decorated.tag[1][MODES.index(name)]), decorated.items)


def _request(cx: Context, mode: str, args: Any, kwargs: Any) -> Any:
    try:
        options = {name: cx.literal(value) for name, value in kwargs.items()}
        if mode in ("jvp", "vjp"):
            return request_for(mode, **options)
        return getattr(transforms, mode)(print, *cx.literal(args), **options).request
    except (TypeError, ValueError) as error:
        raise NotStatic(str(error)) from None


def _register(mode: str) -> None:
    function = getattr(transforms, mode)

    def make(cx: Context, f: Abstract, /, *args: Abstract, **kwargs: Abstract) -> Abstract:
        if mode in MODES:
            return Bundle(("derivative", _request(cx, mode, args, kwargs)), (f,))
        return modes.evaluate(Emitter(cx), f, _request(cx, mode, (), kwargs), args, {})

    def run(level: Any, /, *args: Any, **kwargs: Any) -> Any:
        if mode in MODES:
            return function(*args, **kwargs)
        if mode == "jvp":
            args += tuple(kwargs.pop(name) for name in ("f", "primals", "tangents")[len(args) :])
        return level.call(Derivative(args[0], request_for(mode, **kwargs)), *args[1:])

    INTRINSICS[function], HANDLERS[function] = make, run


for _mode in (*MODES, "jvp", "vjp"):
    _register(_mode)
EXPLORERS.update({Derivative: _explore_derivative, Differentiable: _explore_decorated})
BUNDLE_CALLS["derivative"] = lambda cx, d, args, kwargs: modes.evaluate(
    Emitter(cx), d.items[0], d.tag[1], args, kwargs
)
BUNDLE_CALLS["differentiable"] = lambda cx, d, args, kwargs: calls.call(
    cx, d.items[0], args, kwargs
)
BUNDLE_ATTRIBUTES["differentiable"] = _derivative_attribute
HANDLERS[differentiable] = lambda level, *args, **kwargs: differentiable(*args, **kwargs)
