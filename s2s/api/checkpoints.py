"""`checkpoint` and `checkpointed`, with which reverse mode recomputes instead of storing."""

from __future__ import annotations

import functools
import operator
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from s2s.dynamic import blame
from s2s.dynamic.level import Level
from s2s.ir.nodes import Const, is_const
from s2s.rules.registry import run_time
from s2s.specialize import calls, iteration, operations
from s2s.specialize.context import Context, intrinsic
from s2s.specialize.values import NONE, Abstract, Extension

Items = TypeVar("Items", bound=Iterable[Any])
Function = TypeVar("Function", bound=Callable[..., Any])


def checkpointed(steps: Items, snapshots: int | None = None) -> Items:
    """`for t in checkpointed(range(n), snapshots=k)` keeps at most `k` states of the loop.

    The default is the square root of `n`. In a plain call it returns `steps`.
    """
    if snapshots is not None:
        _require_positive(operator.index(snapshots))
    return steps


def checkpoint(f: Function) -> Function:
    """`f`, whose calls reverse mode repeats when it needs their intermediate values."""

    @functools.wraps(f)
    def repeated(*args: Any, **kwargs: Any) -> Any:
        return _call_once(f, *args, **kwargs)

    return repeated  # type: ignore[return-value]


def _call_once(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    return f(*args, **kwargs)


def _as_loop(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    for _ in checkpointed(range(1), 1):
        result = f(*args, **kwargs)
    return result


@intrinsic(checkpointed)
def _checkpointed(cx: Context, steps: Abstract, snapshots: Abstract = NONE) -> Abstract:
    if is_const(snapshots, None):
        return iteration.new_iterator(cx, iteration.Checkpointed(steps, Const(0)))
    calls.call(cx, Const(_require_positive), (snapshots,), {})
    return iteration.new_iterator(
        cx, iteration.Checkpointed(steps, operations.as_int(cx, snapshots))
    )


def _require_positive(snapshots: int) -> None:
    if snapshots < 1:
        raise ValueError(f"snapshots must be at least 1, not {snapshots}")


@run_time(checkpointed, always=True)
def _stores_everything(level: Level, _: Any, /, steps: Any, snapshots: Any = None) -> Any:
    if any(outer.is_reverse for outer in level.lineage):
        where = "".join(f"\n{at.excerpt()}" for at in blame.origin_here("", "", []).calls[-1:])
        message = "checkpointed code needs dynamic calls, so all its values are stored"
        warnings.warn(message + where, RuntimeWarning, stacklevel=1)
    return checkpointed(steps, snapshots)


@intrinsic(_call_once)
def _call_in_loop(cx: Context, /, *args: Abstract, **kwargs: Abstract) -> Abstract:
    return calls.call(cx, Const(_as_loop), args, kwargs)


@run_time(_call_once, always=True)
def _call_as_loop(level: Level, _: Any, /, *args: Any, **kwargs: Any) -> Any:
    return level.call(_as_loop, *args, **kwargs)


@intrinsic(checkpoint)
def _checkpoint(cx: Context, f: Abstract) -> Abstract:
    return _Checkpointed((f,))


class _Checkpointed(Extension):
    def call(self, cx: Context, args: Any, kwargs: Any) -> Abstract:
        return _call_in_loop(cx, *self.items, *args, **kwargs)
