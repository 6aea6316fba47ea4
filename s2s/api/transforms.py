"""The functions that make derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from s2s.api.decorator import Differentiable
from s2s.api.derivative import Derivative
from s2s.api.sparse import derivative_for
from s2s.driver.mapping import frozen
from s2s.driver.native_vjp import native_vjp
from s2s.driver.request import Argnames, Argnums, request_for

Function = Callable[..., Any]


def tangent(
    f: Function, argnums: Argnums = None, *, argnames: Argnames = None, backend: str = "numpy"
) -> Derivative:
    """Forward mode: `tangent(f)(*args, tangent=dx)` returns `(y, dy)`."""
    return Derivative(f, request_for("tangent", argnums, argnames, False, backend))


def adjoint(
    f: Function,
    argnums: Argnums = None,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
    memory_limit: float | None = None,
) -> Derivative:
    """Reverse mode: `adjoint(f)(*args, cotangent=dy)` returns `(y, dx)`."""
    return Derivative(
        f, request_for("adjoint", argnums, argnames, False, backend, False, memory_limit)
    )


def grad(
    f: Function,
    argnums: Argnums = None,
    has_aux: bool = False,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
    memory_limit: float | None = None,
) -> Derivative:
    """The gradient of a real scalar, by default with respect to the first argument.

    With `has_aux`, `f` returns `(y, aux)` and the derivative returns `(gradient, aux)`.
    """
    return Derivative(
        f, request_for("grad", argnums, argnames, has_aux, backend, False, memory_limit)
    )


def value_and_grad(
    f: Function,
    argnums: Argnums = None,
    has_aux: bool = False,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
    memory_limit: float | None = None,
) -> Derivative:
    """Like `grad`, but the derivative returns `(y, gradient)`, or `((y, aux), gradient)`."""
    return Derivative(
        f, request_for("value_and_grad", argnums, argnames, has_aux, backend, False, memory_limit)
    )


def elementwise_grad(
    f: Function,
    argnums: Argnums = None,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
    memory_limit: float | None = None,
) -> Derivative:
    """The gradient of the outputs' sum: each entry's own derivative, if `f` is elementwise."""
    return Derivative(
        f, request_for("elementwise_grad", argnums, argnames, False, backend, False, memory_limit)
    )


def jacfwd(
    f: Function,
    argnums: Argnums = None,
    has_aux: bool = False,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
    sparse: bool = False,
    memory_limit: float | None = None,
) -> Derivative:
    """The Jacobian, of shape `y.shape + x.shape`, by forward mode: best for few inputs."""
    return derivative_for(
        f, request_for("jacfwd", argnums, argnames, has_aux, backend, sparse, memory_limit)
    )


def jacrev(
    f: Function,
    argnums: Argnums = None,
    has_aux: bool = False,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
    sparse: bool = False,
    memory_limit: float | None = None,
) -> Derivative:
    """The Jacobian, of shape `y.shape + x.shape`, by reverse mode: best for few outputs."""
    return derivative_for(
        f, request_for("jacrev", argnums, argnames, has_aux, backend, sparse, memory_limit)
    )


def jacobian(
    f: Function,
    argnums: Argnums = None,
    has_aux: bool = False,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
    sparse: bool = False,
    memory_limit: float | None = None,
) -> Derivative:
    """The Jacobian, of shape `y.shape + x.shape`, by whichever mode is cheaper."""
    return derivative_for(
        f, request_for("jacobian", argnums, argnames, has_aux, backend, sparse, memory_limit)
    )


def hessian(
    f: Function,
    argnums: Argnums = None,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
    sparse: bool = False,
    memory_limit: float | None = None,
) -> Derivative:
    """The second derivatives of a real scalar, of shape `x.shape + x.shape`."""
    return derivative_for(
        f, request_for("hessian", argnums, argnames, False, backend, sparse, memory_limit)
    )


def hvp(
    f: Function,
    argnums: Argnums = None,
    *,
    argnames: Argnames = None,
    backend: str = "numpy",
    memory_limit: float | None = None,
) -> Derivative:
    """`hvp(f)(x, v, *rest)` is the Hessian times `v`. `v` follows what is differentiated."""
    return Derivative(f, request_for("hvp", argnums, argnames, False, backend, False, memory_limit))


def jit(f: Function, *, backend: str = "numba") -> Derivative:
    """`f` itself, compiled. It has `.source` and `.explain`, and can be differentiated."""
    return Derivative(f, request_for("jit", backend=backend))


def vmap(f: Function, in_axes: Any = 0, out_axes: Any = 0, *, backend: str = "numpy") -> Derivative:
    """What a loop over the points along `in_axes`, and a stack along `out_axes`, would give."""
    axes = frozen(in_axes, "in_axes"), frozen(out_axes, "out_axes")
    return Derivative(f, request_for("vmap", backend=backend, axes=axes))


def jvp(
    f: Function, primals: Sequence[Any], tangents: Sequence[Any], *, backend: str = "numpy"
) -> Any:
    """`(y, dy)` at `primals`, along `tangents`. A tangent of None holds that part constant."""
    return Derivative(f, request_for("jvp", None, None, False, backend))(primals, tangents)


def vjp(
    f: Function,
    *args: Any,
    argnums: Argnums = None,
    backend: str = "numpy",
    memory_limit: float | None = None,
) -> Any:
    """`(y, pullback)`. `pullback(dy)` returns a tuple with a cotangent for each of `argnums`."""
    request = request_for("vjp", argnums, None, False, backend, False, memory_limit)
    if backend == "numba" and callable(f) and (found := native_vjp(f, request, args)):
        return found
    return Derivative(f, request._replace(backend="numpy"))(*args)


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
