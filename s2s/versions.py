"""The compiled versions of one function, each behind its guard."""

from __future__ import annotations

import functools
import math
import time
import types
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from s2s import effort
from s2s.errors import InternalError, NotStatic, UnsupportedError
from s2s.settings import settings
from s2s.specialize.compilation import Attempts, compiling
from s2s.specialize.options import Options
from s2s.specialize.recursion_limit import in_one_chunk

Code = TypeVar("Code")
Guard = Callable[..., Any]
"""Gives the inputs of a call; None if it is of another kind; False if its arguments overlap."""

_FIXED_SIZES, _MOST_KEPT = 8, 32
"""After this many versions sizes are no longer fixed, and beyond this many the oldest go."""
_DEAR, _REST = 0.2, 40
"""A rest of 40 times its length follows a compilation that fails, is long, or is not the first."""
_MOST_FUNCTIONS = 2048
_WHOLE_PROGRAM = Options()
OVERLAP = "its arguments share memory that it writes"


class Version(NamedTuple, Generic[Code]):
    guard: Guard
    code: Code | None
    failure: NotStatic | None = None
    """Why such calls are left to dynamic calls."""


class Versions(Generic[Code]):
    """A polymorphic inline cache: `find` tries each guard, and compiles if none accepts the call.

    A float and an array get a version each. A failure to compile is cached too, as a version
    whose `code` is None. After `budget` compilations, every new kind of call gets such a one.
    """

    def __init__(self, budget: int | None = 64) -> None:
        self.entries: tuple[Version[Code], ...] = ()
        self.budget = budget
        self.compiled, self._rests_until = 0, -math.inf
        self.latest_fragments: Iterable[Any] = ()
        """The compiled parts of the latest call that no version could make."""
        self.lookups: Any = None
        """What that call has looked up in classes."""
        _every.add(self)

    def find(
        self,
        callee: Any,
        args: Any,
        kwargs: Any,
        make: Callable[[Attempts], tuple[Guard, Code]],
        options: Options = _WHOLE_PROGRAM,
    ) -> tuple[Version[Code], tuple[Any, ...]]:
        """The version for a call, and its inputs. `make` compiles one if there is none."""
        entries = self.entries
        if (known := self.known(callee, args, kwargs)) is not None:
            return known
        with compiling(_subject(callee) if options.is_whole or not options.is_fragment else ""):
            if self.entries is not entries:  # another thread was quicker
                return self.find(callee, args, kwargs, make, options)
            if self.budget is not None and self.compiled >= self.budget:
                return declined("it is called with too many kinds of arguments"), ()
            any_sizes = self.budget is not None and self.compiled >= _FIXED_SIZES
            start, now = time.perf_counter(), effort.seconds_running()
            version = _compile(Attempts(options._replace(any_sizes=any_sizes)), make)
            spent = time.perf_counter() - start
            if spent > _DEAR or self.compiled or version.code is None:
                self._rests_until = now + _REST * spent
            found = version.guard(callee, args, kwargs)
            self.compiled += 1
            self.entries = (version, *entries[: _MOST_KEPT - 1])
            return _checked(version, found)

    def known(
        self, callee: Any, args: Any, kwargs: Any
    ) -> tuple[Version[Code], tuple[Any, ...]] | None:
        """The same, if there is one already."""
        entries = self.entries
        for k, version in enumerate(entries):
            if (found := version.guard(callee, args, kwargs)) is not None:
                if k > 1:
                    self.entries = (version, *entries[:k], *entries[k + 1 :])
                return (version, found) if found else _checked(version, found)
        return None

    def is_resting(self) -> bool:
        """Whether too little has run since the latest compilation to ask for another."""
        return effort.seconds_running() < self._rests_until

    def discard(self, code: Code) -> None:
        """Its guess has turned out wrong, and the next compilation will know better."""
        self._rests_until = -math.inf
        self.entries = tuple(version for version in self.entries if version.code is not code)


def _subject(callee: Any) -> str:
    is_named = isinstance(callee, types.FunctionType | types.MethodType)
    name = callee.__qualname__ if is_named else type(callee).__name__
    return f"the derivative of `{name}`"


def _checked(version: Version[Code], found: Any) -> tuple[Version[Code], tuple[Any, ...]]:
    if found is None:
        return declined("its arguments changed while it was compiled"), ()
    return (declined(OVERLAP), ()) if found is False else (version, found)


def declined(reason: str) -> Version[Any]:
    return Version(lambda *_: None, None, NotStatic(reason))


def _compile(attempts: Attempts, make: Callable[[Attempts], tuple[Guard, Code]]) -> Version[Code]:
    try:
        return Version(*in_one_chunk(make, attempts))
    except NotStatic as error:
        failure = error.with_traceback(None)
    except (UnsupportedError, MemoryError):
        raise
    except RecursionError:
        failure = NotStatic("the program is nested too deeply to compile whole")
    except Exception as error:
        if settings.verify:
            raise InternalError(f"s2s failed while compiling: {error!r}") from error
        failure = NotStatic(f"of a bug in s2s ({error!r}), which is worth reporting")
    return Version(attempts.cx.inputs.guard.build([]), None, failure)


_shared: OrderedDict[Hashable, Versions[Any]] = OrderedDict()
_every: weakref.WeakSet[Versions[Any]] = weakref.WeakSet()


def forget_all() -> None:
    """A rule has changed, so everything must be compiled again."""
    with compiling():
        for versions in _every:
            versions.entries, versions.compiled, versions.lookups = (), 0, None


def versions_for(key: Hashable, budget: int | None = 64) -> Versions[Any]:
    """The versions that all functions with this key share, so that a fresh closure finds them."""
    key = (key, settings.optimize, settings.specialize, settings.all_lanes)
    found = _shared.get(key)
    if found is None:
        found = _shared.setdefault(key, Versions(budget))
        if len(_shared) > _MOST_FUNCTIONS:
            _shared.popitem(last=False)
    return found


def key_of(fn: Any, depth: int = 0) -> Any:
    """The same for callables with the same code. Only the guard decides what is reused."""
    if isinstance(fn, types.FunctionType):
        if fn.__closure__ is None or depth > 3:
            return id(fn.__code__)
        return id(fn.__code__), *(key_of(f, depth + 1) for f in _enclosed(fn) if callable(f))
    if isinstance(fn, types.MethodType):
        return key_of(fn.__func__, depth), type(fn.__self__)
    if isinstance(fn, functools.partial):
        return key_of(fn.func, depth)
    if hasattr(type(fn), "__s2s_key__"):
        key: Hashable = fn.__s2s_key__()
        return key
    return getattr(fn, "__name__", None), type(fn)


def _enclosed(fn: Any) -> list[Any]:
    found = []
    for cell in fn.__closure__:
        try:
            found.append(cell.cell_contents)
        except ValueError:
            continue
    return found
