"""Which derivative is wanted, checked and in one form."""

from __future__ import annotations

import importlib.util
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

    def options(self) -> dict[str, Any]:
        """The keywords that ask a transform for this, less those at their defaults."""
        options: dict[str, Any] = {}
        if self.wrt is not None and (self.wrt, self.is_single) != ((0,), True):
            word = "argnames" if isinstance(self.wrt[0], str) else "argnums"
            options[word] = self.wrt[0] if self.is_single else self.wrt
        if self.has_aux:
            options["has_aux"] = True
        if self.backend != "numpy":
            options["backend"] = self.backend
        return options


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
