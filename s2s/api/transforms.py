"""The functions that make derivatives, and the decorator."""

from __future__ import annotations

import functools
import importlib.util
import types
from collections.abc import Callable, Sequence
from typing import Any

from s2s.api.derivative import Derivative
from s2s.api.engine import Request
from s2s.blocks.function import compile_blocks
from s2s.versions import key_of

Argnums = int | Sequence[int] | None
Argnames = str | Sequence[str] | None
Function = Callable[..., Any]
MODES = (
    "tangent",
    "adjoint",
    "grad",
    "value_and_grad",
    "elementwise_grad",
    "jacfwd",
    "jacrev",
    "jacobian",
    "hessian",
    "hvp",
)


def request_for(
    mode: str,
    argnums: Argnums = None,
    argnames: Argnames = None,
    has_aux: bool = False,
    backend: str = "numpy",
) -> Request:
    if backend not in ("numpy", "numba"):
        raise ValueError(f"backend must be 'numpy' or 'numba', not {backend!r}")
    if backend == "numba" and importlib.util.find_spec("numba") is None:
        raise ModuleNotFoundError(
            "backend='numba' needs Numba. "
            "Install s2s with its `numba` extra, or run `pip install numba`."
        )
    if argnames is not None and argnums is not None:
        raise TypeError("give argnums or argnames, not both")
    given = argnames if argnames is not None else argnums
    if given is None:
        every = mode in ("jvp", "vjp")
        return Request(mode, None if every else (0,), not every, has_aux, backend)
    wanted, word = (int, "argnums") if argnames is None else (str, "argnames")
    is_single = not isinstance(given, tuple | list | range)
    wrt: tuple[Any, ...] = (given,) if is_single else tuple(given)  # type: ignore[arg-type]
    if not wrt or not all(type(key) is wanted for key in wrt):
        raise TypeError(f"{word} must be one {wanted.__name__} or a tuple of them, not {given!r}")
    return Request(mode, wrt, is_single and mode != "vjp", has_aux, backend)


def tangent(
    f: Function, argnums: Argnums = None, *, argnames: Argnames = None, backend: str = "numpy"
) -> Derivative:
    """Forward mode: `tangent(f)(*args, tangent=dx)` returns `(y, dy)`."""
    return Derivative(f, request_for("tangent", argnums, argnames, False, backend))


def adjoint(
    f: Function, argnums: Argnums = None, *, argnames: Argnames = None, backend: str = "numpy"
) -> Derivative:
    """Reverse mode: `adjoint(f)(*args, cotangent=dy)` returns `(y, dx)`."""
    return Derivative(f, request_for("adjoint", argnums, argnames, False, backend))


def grad(
    f: Function,
    argnums: Argnums = None,
    has_aux: bool = False,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
) -> Derivative:
    """The gradient of a real scalar, by default with respect to the first argument.

    With `has_aux`, `f` returns `(y, aux)` and the derivative returns `(gradient, aux)`.
    """
    return Derivative(f, request_for("grad", argnums, argnames, has_aux, backend))


def value_and_grad(
    f: Function,
    argnums: Argnums = None,
    has_aux: bool = False,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
) -> Derivative:
    """Like `grad`, but the derivative returns `(y, gradient)`, or `((y, aux), gradient)`."""
    return Derivative(f, request_for("value_and_grad", argnums, argnames, has_aux, backend))


def elementwise_grad(
    f: Function, argnums: Argnums = None, *, argnames: Argnames = None, backend: str = "numpy"
) -> Derivative:
    """The gradient of the outputs' sum: each entry's own derivative, if `f` is elementwise."""
    return Derivative(f, request_for("elementwise_grad", argnums, argnames, False, backend))


def jacfwd(
    f: Function,
    argnums: Argnums = None,
    has_aux: bool = False,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
) -> Derivative:
    """The Jacobian, of shape `y.shape + x.shape`, by forward mode: best for few inputs."""
    return Derivative(f, request_for("jacfwd", argnums, argnames, has_aux, backend))


def jacrev(
    f: Function,
    argnums: Argnums = None,
    has_aux: bool = False,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
) -> Derivative:
    """The Jacobian, of shape `y.shape + x.shape`, by reverse mode: best for few outputs."""
    return Derivative(f, request_for("jacrev", argnums, argnames, has_aux, backend))


def jacobian(
    f: Function,
    argnums: Argnums = None,
    has_aux: bool = False,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
) -> Derivative:
    """The Jacobian, of shape `y.shape + x.shape`, by whichever mode is cheaper."""
    return Derivative(f, request_for("jacobian", argnums, argnames, has_aux, backend))


def hessian(
    f: Function, argnums: Argnums = None, *, argnames: Argnames = None, backend: str = "numpy"
) -> Derivative:
    """The second derivatives of a real scalar, of shape `x.shape + x.shape`."""
    return Derivative(f, request_for("hessian", argnums, argnames, False, backend))


def hvp(
    f: Function, argnums: Argnums = None, *, argnames: Argnames = None, backend: str = "numpy"
) -> Derivative:
    """`hvp(f)(x, v, *rest)` is the Hessian times `v`. `v` follows what is differentiated."""
    return Derivative(f, request_for("hvp", argnums, argnames, False, backend))


def jvp(
    f: Function, primals: Sequence[Any], tangents: Sequence[Any], *, backend: str = "numpy"
) -> Any:
    """`(y, dy)` at `primals`, along `tangents`. A tangent of None holds that part constant."""
    return Derivative(f, request_for("jvp", None, None, False, backend))(primals, tangents)


def vjp(f: Function, *args: Any, argnums: Argnums = None, backend: str = "numpy") -> Any:
    """`(y, pullback)`. `pullback(dy)` returns a tuple with a cotangent for each of `argnums`."""
    return Derivative(f, request_for("vjp", argnums, None, False, backend))(*args)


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
        has_aux = self.options.get("has_aux", False) and mode in (
            "grad",
            "value_and_grad",
            "jacfwd",
            "jacrev",
            "jacobian",
        )
        options: dict[str, Any] = self.options | {"has_aux": has_aux}
        return request_for(mode, **options)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *MODES]

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else _Method(self, instance)

    def __s2s_call__(self, level: Any, args: Any, kwargs: Any) -> Any:
        return level.call(self.body, *args, **kwargs)

    def __s2s_key__(self) -> Any:
        return key_of(self.body)

    def __reduce__(self) -> Any:
        from s2s.api import pickling

        return pickling.reduce_decorated(self)

    def __repr__(self) -> str:
        return f"<differentiable {self.fun!r}>"


class _Method(Differentiable):
    """A decorated method of one instance. Argument numbers do not count `self`."""

    def __init__(self, function: Differentiable, instance: Any) -> None:
        self.fun, self.options = types.MethodType(function.fun, instance), function.options
        self.body = types.MethodType(function.body, instance)
        functools.update_wrapper(self, self.fun, updated=())


def differentiable(
    f: Function | None = None,
    /,
    *,
    argnums: Argnums = None,
    argnames: Argnames = None,
    has_aux: bool = False,
    backend: str = "numpy",
) -> Any:
    """Decorate a function so that it has `.grad`, `.tangent` and the other transforms."""
    options = {"argnums": argnums, "argnames": argnames, "has_aux": has_aux, "backend": backend}
    return (lambda fun: Differentiable(fun, options)) if f is None else Differentiable(f, options)
