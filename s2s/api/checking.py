"""`check_grads`: compare both modes with finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from s2s.driver.bound_call import BoundCall
from s2s.driver.differences import Point
from s2s.driver.request import Argnames, Argnums, request_for
from s2s.driver.runner import Runner, nested

_MODES = {"forward": "forward", "fwd": "forward", "reverse": "reverse", "rev": "reverse"}


def check_grads(
    f: Callable[..., Any],
    args: Sequence[Any],
    order: int = 1,
    modes: Sequence[str] = ("forward", "reverse"),
    *,
    kwargs: dict[str, Any] | None = None,
    argnums: Argnums = None,
    argnames: Argnames = None,
    rtol: float | None = None,
    atol: float = 0.0,
    backend: str = "numpy",
) -> None:
    """Compare the derivatives of `f` at `args`, up to `order`, with finite differences.

    Raises `AssertionError`, which names the mode, the argument and the entry that disagree. By
    default every float in `args` is checked. `f` runs many times, on copies of the arguments and
    with the same random numbers. `rtol` is 1e-5, or 1e-2 in single precision, and the estimated
    error of the differences is allowed on top of it.
    """
    if not isinstance(args, tuple | list):
        raise TypeError("args must be a tuple of the function's arguments, such as (x,)")
    if type(order) is not int or order < 1:
        raise ValueError(f"order must be a positive int, not {order!r}")
    chosen = [modes] if isinstance(modes, str) else list(modes)
    if not chosen or not all(mode in _MODES for mode in chosen):
        raise ValueError(f"modes must hold 'forward' or 'reverse', not {modes!r}")
    request = request_for("tangent", argnums, argnames, False, backend)
    if argnums is None and argnames is None:
        named: list[tuple[Any, Any]] = [*enumerate(args), *(kwargs or {}).items()]
        request = request._replace(wrt=tuple(k for k, a in named if nested(a).leaves) or (0,))
    call = BoundCall(Runner(), f, request._replace(is_single=False), tuple(args), kwargs or {})
    if not call.inputs:
        raise TypeError(f"{call.names} holds no float to differentiate with respect to")
    pending: list[tuple[Any, str]] = [(f, "")]
    for _ in range(order):
        points = [(Point(fn, call, rtol, atol), inner) for fn, inner in pending]
        pending = []
        for point, inner in points:
            for mode in dict.fromkeys(_MODES[mode] for mode in chosen):
                point.check(mode, f"{mode}{inner} mode")
                pending.append((point.derived(mode), f" over {mode}{inner}"))
