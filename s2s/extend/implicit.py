"""Tools for the rules of solvers, which differentiate a solution instead of the steps to it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from s2s.driver.runner import nested
from s2s.dynamic import blame
from s2s.dynamic.level import Level
from s2s.dynamic.reach import carriers, reachable
from s2s.dynamic.shadows import SCALARS, address
from s2s.errors import UnsupportedError
from s2s.extend.tracking import RunTimeOnly
from s2s.rules.registry import Static, run_time
from s2s.runtime.helpers import detach

Function = Callable[..., Any]
_OUT_OF_SIGHT = "its callback stored this value, out of sight of s2s."


class Refusal(Exception):
    """A solution has no derivative. The message ends a sentence about the solver."""


class CallSite(RunTimeOnly):
    """The user's call of a solver, for messages that may be due long after it."""

    def __init__(self, what: str) -> None:
        self.what, self.calls = what, blame.origin_here(what, "", []).calls

    def origin(self, why: Exception | str) -> blame.Origin:
        lead = "its callback cannot be differentiated:\n\n" * isinstance(why, UnsupportedError)
        return blame.Origin(self.what, f"{lead}{why}", self.calls, [])

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """For the reverse sweep, which has no later check of its results."""
        try:
            yield
        except (Refusal, UnsupportedError) as error:
            raise self.origin(error).refusal("the input") from None


class Solve(RunTimeOnly):
    """One call of a solver. Its rule is plain code: derivatives pass only through `run`."""

    count = 0
    """How many there have been, which shows whether a callback calls a solver too."""

    def __init__(self, level: Level, what: str) -> None:
        Solve.count += 1
        self.run, self.order, self.site = level.call, level.depth, CallSite(what)
        self.pure_callbacks = 0
        """How many of the solver's callbacks are known to change nothing."""
        self.level, self._levels = level, level.lineage

    def carries(self, value: Any) -> bool:
        return any(level.carries(value) for level in self._levels)

    def varies(self, *values: Any) -> bool:
        """Whether a derivative reaches any of the values, or anything that they lead to."""
        if self.order == 1 and (answer := self.level.at_a_glance(values)) is not None:
            return answer
        return any(True for _ in carriers(values, self.carries))

    def is_poisoned(self, value: Any) -> bool:
        return any(level.table.poison_of(value) is not None for level in self._levels)

    def plainly(self, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
        """Call `fn` as in a plain run. What its callbacks store on the way has no derivative."""
        given = [*args, *kwargs.values()]
        functions = [f for a in given for f in (a if type(a) in (list, tuple) else [a])]
        if 0 < sum(map(callable, functions)) <= self.pure_callbacks:
            return fn(*args, **kwargs)
        before = {id(value): value for value in reachable([fn, given])}
        contents = [(a, a.tobytes()) for a in before.values() if type(a) is np.ndarray]
        try:
            return fn(*args, **kwargs)
        finally:
            known = {*before, *(_place(array) for array, _ in contents)}
            stored = [value for value in reachable([fn, given]) if _place(value) not in known]
            stored += [array for array, content in contents if array.tobytes() != content]
            self._poison(stored, self.site.origin(_OUT_OF_SIGHT))

    def constant(self, value: Any) -> Any:
        """A copy of `value` that has no derivative, at any order."""
        parts = nested(value)
        return parts.rebuilt(list(map(detach, parts.leaves)), keep=True)

    def refused(self, value: Any, why: Any) -> Any:
        """A copy of `value`, marked so that a derivative which depends on it is refused.

        `why` is a text, an error, or another value that is marked already.
        """
        if isinstance(why, str | Exception):
            origin = self.site.origin(why)
        else:
            origin = next(filter(None, (level.table.poison_of(why) for level in self._levels)))
        value = self.constant(value)
        own = set(map(id, nested(value).leaves))
        parts = [part for part in reachable([value]) if id(part) in own or type(part) is np.ndarray]
        self._poison(parts, origin)
        return value

    def refuse_nans(self, why: str) -> None:
        """Refuse a derivative that comes out as NaN, which marks single entries that have none."""
        origin = self.site.origin(why)
        for level in self._levels if self.order > 1 or not self._levels[0].is_reverse else ():
            if "handing_out" not in vars(level):
                vars(level)["handing_out"] = functools.partial(
                    _unless_nan, level.handing_out, origin
                )

    def _poison(self, values: list[Any], origin: blame.Origin) -> None:
        for value in values:
            if type(value) in SCALARS or (type(value) is np.ndarray and value.dtype.kind in "fc"):
                for level in self._levels:
                    level.table.poison(value, origin)


def _place(value: Any) -> Any:
    """What tells a value from others. A new view of the very same entries holds nothing new."""
    if type(value) is np.ndarray:
        return address(value), value.shape, value.strides, value.dtype
    return id(value)


def _unless_nan(hand_out: Function, origin: blame.Origin, derivatives: list[Any]) -> Any:
    if any(np.isnan(derivative).any() for derivative in derivatives):
        raise origin.refusal("the input")
    return hand_out(derivatives)


def _solved(rule: Function, level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    level.lift_veils(reachable([args, kwargs]))  # callbacks are compiled, or copied
    return rule(Solve(level, f"`{fn.__name__}`"), fn, *args, **kwargs)


def solver(*functions: Any) -> Callable[[Function], Function]:
    """A run-time rule that gets a `Solve` in place of the level."""

    def register(rule: Function) -> Function:
        run_time(*functions, static=Static.NOTHING)(functools.partial(_solved, rule))
        return rule

    return register


def constant_call(fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call `fn` as in a plain run. Its result has no derivative, at any order."""
    return fn(*args, **kwargs)


def untracked(fn: Function, /, *args: Any) -> Any:
    """Call our own `fn` as plain code. It must write nothing and return none of its arguments."""
    return fn(*args)


def order() -> int:
    """How many derivatives are being taken here."""
    return 0


def varies(*values: Any) -> bool:
    """Whether a derivative reaches any of the values, or anything that they lead to."""
    return False


def without_derivative(value: Any, what: str, why: str) -> Any:
    """`value`, marked so that a derivative which depends on it is refused."""
    return value


def _constant_call(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    solve = Solve(level, blame.name_of(fn))
    return solve.constant(solve.plainly(functools.partial(fn, *args, **kwargs)))


_UNDER_A_LEVEL: dict[Function, Function] = {
    constant_call: _constant_call,
    untracked: lambda level, fn, *args: fn(*args),
    order: lambda level: level.depth,
    varies: lambda level, *values: Solve(level, "").varies(*values),
    without_derivative: lambda level, value, what, why: Solve(level, what).refused(value, why),
}


@run_time(*_UNDER_A_LEVEL, always=True, static=Static.NOTHING)
def _under_a_level(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    return _UNDER_A_LEVEL[fn](level, *args, **kwargs)
