"""`Derivative`: a function's derivative, compiled at its first call for each kind of arguments."""

from __future__ import annotations

import functools
import inspect
from typing import Any

from s2s.driver import sources
from s2s.driver.evaluator import Evaluator, name_of
from s2s.driver.labels import LabelledCall, is_labelled
from s2s.driver.reports import Report, explain
from s2s.driver.request import Request

_DESCRIPTIONS = {
    "tangent": "The value and forward tangent",
    "adjoint": "The value and reverse adjoint",
    "grad": "The gradient",
    "value_and_grad": "The value and gradient",
    "elementwise_grad": "The gradient of the sum of the outputs",
    "hessian": "The Hessian",
    "hvp": "The Hessian-vector product",
    "jit": "The compiled form",
    "vmap": "The values at many points",
}


class Derivative(Evaluator):
    """The derivative of a function. Call it with the arguments of that function."""

    __module__ = "s2s"

    def __init__(self, fun: Any, request: Request) -> None:
        if not callable(fun):
            raise TypeError(
                f"{request.mode} needs a function, and was given a {type(fun).__name__}"
            )
        super().__init__(fun, request)
        summary = f"{_DESCRIPTIONS.get(request.mode, 'The Jacobian')} of `{name_of(fun)}`."
        own = inspect.getdoc(fun) if getattr(fun, "__doc__", None) else None
        self.__doc__ = f"{summary}\n\n{own}" if own else summary

    def _determined(self, code: Any, found: Any, args: Any, kwargs: Any) -> Any:
        given = args[0] if self.request.mode == "jvp" and type(args[0]) in (tuple, list) else args
        if code is None and any(map(is_labelled, [*given, *kwargs.values()])):
            if (call := LabelledCall(self, args, kwargs)).labelled:
                return call.run()
        return super()._determined(code, found, args, kwargs)

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """Numba looks for this when an `njit` function calls the derivative."""
        from s2s.driver.from_numba import callable_type

        return callable_type(self)

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The source that runs for such arguments. With none: for annotated or any float ones."""
        return sources.source_of(self, args, kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> Report:
        """Run it once, and report what was compiled, what was not, and where the time went."""
        return explain(self, args, kwargs)

    @property
    def __wrapped__(self) -> Any:
        """Where `inspect.getsource` and IPython's `??` look for the source."""
        return sources.Inspected(self)

    def into(self, buffers: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Overwrite the caller's arrays with the gradient, and return them."""
        self._buffered("into")(buffers, *args, **kwargs)
        return buffers

    def add_into(self, buffers: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Add the gradient to the caller's arrays, and return them."""
        self._buffered("add_into")(buffers, *args, **kwargs)
        return buffers

    def _buffered(self, mode: str) -> Evaluator:
        if self.request.mode != "grad" or self.request.has_aux:
            raise TypeError(f"only `grad` without has_aux has `.{mode}`")
        return self.variant(mode=mode)

    def __repr__(self) -> str:
        return f"<s2s.Derivative {self.__name__}{self.__signature__}>"
