"""What the `differentiable` decorator makes of a function."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any

from s2s.api.derivative import Derivative
from s2s.blocks.function import compile_blocks
from s2s.driver.request import MODES, Request, request_for
from s2s.dynamic.level import by_its_method
from s2s.rules.registry import InstancesOf, run_time
from s2s.versions import key_of

Function = Callable[..., Any]
_WITH_AUX = ("grad", "value_and_grad", "jacfwd", "jacrev", "jacobian")


class Differentiable:
    """A function that has its derivatives as attributes, such as `.grad` and `.hessian`."""

    __module__ = "s2s"
    __wrapped__: Function

    def __init__(self, fun: Function, options: dict[str, Any]) -> None:
        functools.update_wrapper(self, fun)
        self.fun, self.options = fun, options
        self.body = compile_blocks(fun)
        """The function with its `ForwardAccumulator` and `GradientTape` blocks compiled away."""
        request_for("grad", **options)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.body(*args, **kwargs)

    def __getattr__(self, mode: str) -> Derivative:
        if mode not in MODES:
            raise AttributeError(f"a differentiable function has no attribute {mode!r}")
        derivative = vars(self)[mode] = Derivative(self.body, self.request(mode))
        return derivative

    def request(self, mode: str) -> Request:
        has_aux = self.options.get("has_aux", False) and mode in _WITH_AUX
        options: dict[str, Any] = self.options | {"has_aux": has_aux}
        return request_for(mode, **options)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *MODES]

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else DifferentiableMethod(self, instance)

    def call_under(self, level: Any, args: Any, kwargs: Any) -> Any:
        return level.call(self.body, *args, **kwargs)

    def __s2s_key__(self) -> Any:
        return key_of(self.body)

    def __repr__(self) -> str:
        return f"<differentiable {self.fun!r}>"


class DifferentiableMethod(Differentiable):
    """A decorated method of one instance. Argument numbers do not count `self`."""

    def __init__(self, function: Differentiable, instance: Any) -> None:
        self.fun, self.options = types.MethodType(function.fun, instance), function.options
        self.body = types.MethodType(function.body, instance)
        functools.update_wrapper(self, self.fun, updated=())


run_time(InstancesOf(Differentiable))(by_its_method)
