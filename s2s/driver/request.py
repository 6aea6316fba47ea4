"""Which derivative is wanted, checked and in one form."""

from __future__ import annotations

import importlib.util
import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

Argnums = int | Sequence[int] | None
Argnames = str | Sequence[str] | None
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
JACOBIANS = ("jacfwd", "jacrev", "jacobian", "hessian")
UNDIFFERENTIATED = ("jit", "vmap")
"""These modes compute the value, and differentiate nothing."""
DIRECTIONS = {"tangent": "tangent", "adjoint": "cotangent"}
"""The keyword by which each of these modes takes its direction."""
WITH_VALUE = ("value_and_grad", "tangent", "adjoint", "jvp", "vjp")
"""The modes that return a pair of the value and the derivative."""


class Request(NamedTuple):
    mode: str
    wrt: tuple[int | str, ...] | None = (0,)
    """Positions or names of arguments. None: all that can vary."""
    is_single: bool = True
    """One derivative is returned, not a tuple of them."""
    has_aux: bool = False
    backend: str = "numpy"
    is_probe: bool = False
    """Wanted are only the outputs that the mode differentiates, and one gradient of them all."""
    is_sparse: bool = False
    memory_limit: int | None = None
    axes: tuple[Any, Any] = (0, 0)
    """`in_axes` and `out_axes` of `vmap`, frozen."""

    @property
    def leaves_pullback(self) -> bool:
        return self.mode == "vjp" and not self.is_probe

    def options(self) -> dict[str, Any]:
        """The keywords that ask a transform for this, less those at their defaults."""
        options: dict[str, Any] = {}
        if self.wrt and (self.wrt, self.is_single) != ((0,), True):
            word = "argnames" if isinstance(self.wrt[0], str) else "argnums"
            options[word] = self.wrt[0] if self.is_single else self.wrt
        if self.has_aux:
            options["has_aux"] = True
        if self.backend != "numpy":
            options["backend"] = self.backend
        if self.is_sparse:
            options["sparse"] = True
        if self.memory_limit is not None:
            options["memory_limit"] = self.memory_limit
        if self.mode == "vmap":
            options["axes"] = self.axes
        return options


def request_for(
    mode: str,
    argnums: Argnums = None,
    argnames: Argnames = None,
    has_aux: bool = False,
    backend: str = "numpy",
    sparse: bool = False,
    memory_limit: float | None = None,
    axes: tuple[Any, Any] = (0, 0),
) -> Request:
    if backend not in ("numpy", "numba"):
        raise ValueError(f"backend must be 'numpy' or 'numba', not {backend!r}")
    if backend == "numba" and importlib.util.find_spec("numba") is None:
        raise ModuleNotFoundError(
            "backend='numba' needs Numba. "
            "Install s2s with its `numba` extra, or run `pip install numba`."
        )
    limit = None if memory_limit is None else _bytes(memory_limit)
    request = Request(mode, (), False, has_aux, backend, False, bool(sparse), limit, axes)
    if mode in UNDIFFERENTIATED:
        return request
    if argnames is not None and argnums is not None:
        raise TypeError("give argnums or argnames, not both")
    given = argnames if argnames is not None else argnums
    if given is None:
        every = mode in ("jvp", "vjp")
        return request._replace(wrt=None if every else (0,), is_single=not every)
    wanted, word = (int, "argnums") if argnames is None else (str, "argnames")
    is_single = not isinstance(given, tuple | list | range)
    wrt: tuple[Any, ...] = (given,) if is_single else tuple(given)  # type: ignore[arg-type]
    if not wrt or not all(type(key) is wanted for key in wrt):
        raise TypeError(f"{word} must be one {wanted.__name__} or a tuple of them, not {given!r}")
    return request._replace(wrt=wrt, is_single=is_single and mode != "vjp")


def _bytes(limit: Any) -> int:
    if isinstance(limit, bool) or not isinstance(limit, numbers.Real):
        raise TypeError(f"memory_limit must be a number of bytes, not {limit!r}")
    if not 0 < float(limit) < math.inf:
        raise ValueError(f"memory_limit must be a positive number of bytes, not {limit!r}")
    return int(float(limit))


def derivatives_in(result: Any, request: Request) -> Any:
    if request.mode in WITH_VALUE:
        return result[1]
    return result[0] if request.has_aux else result
