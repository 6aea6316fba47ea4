"""A NumPy function as an operation of PyTorch or JAX. Each is imported only when used."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from s2s import extras
from s2s.driver.request import request_for

Function = Callable[..., Any]


def _checked(f: Any, backend: str, name: str) -> None:
    if not callable(f):
        raise TypeError(f"{name} needs a function, and was given a {type(f).__name__}")
    request_for("jit", backend=backend)


def to_torch(f: Function, *, backend: str = "numpy") -> Function:
    """`f` as a function of tensors on the CPU, which PyTorch can differentiate, map and compile."""
    _checked(f, backend, "to_torch")
    extras.require("torch", "torch", "`to_torch`")
    from s2s.bridges.pytorch import bridged

    return functools.wraps(f, updated=())(bridged(f, backend))


def to_jax(f: Function, *, backend: str = "numpy", like: tuple[Any, ...] | None = None) -> Function:
    """`f` as a function of JAX's arrays, which JAX can differentiate, map and compile.

    Under `jax.jit`, `f` runs once to show the shapes of its result: at `like`, or else at ones.
    """
    _checked(f, backend, "to_jax")
    extras.require("jax", "jax", "`to_jax`")
    from s2s.bridges.jax_primitive import bridged

    return functools.wraps(f, updated=())(bridged(f, backend, like))
