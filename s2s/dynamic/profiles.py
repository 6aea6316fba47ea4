"""What the calls of a function have shown, from which dynamic calls judge what is worth trying.

Each choice is between two ways that are both right, so a bad guess costs only time:

- A library's function runs plainly if nothing that varies is in its reach. Finding that out can
  take longer than running the function rewritten, which needs no such search.
- A library's function is compiled once it has been seen to do arithmetic. Most only keep books.
- After a dear compilation of a library's code, other kinds of arguments wait for theirs.
- What has failed to compile is not asked again at every call.

A trial must take the same way each time, so it reads a profile and never changes it.
"""

from __future__ import annotations

import dis
import enum
import weakref
from typing import Any

from s2s.frontend import bytecode, origins
from s2s.rules.effects import HANDING_OFF, OBSERVERS
from s2s.rules.registry import RUN_TIME_RULES, FunctionsOf

_LONGEST_PAUSE = 255
_SLOWDOWN = 8.0
"""Rewritten code takes about this many times as long as plain code."""
_IN_VAIN = 0.01
"""The share of a call's time that may go to searches which find something. Such calls nest."""
_SECONDS_TO_REWRITE, _SECONDS_FOR_AN_OBJECT = 1e-3, 1.5e-7
_FIRST_SEARCH = 4000
"""How many objects are searched, until a function is known to repay more."""
_HOT, _DENSE = 100, 3
"""A function is compiled after this many operations in all, if it makes this many in a call."""
_FEW_CALLS = 4
"""After more calls than this without arithmetic, a function only keeps books."""
_MANY_CALLS = 12
"""After this many, one that does arithmetic but cannot be compiled whole is compiled in parts."""
_JUMPS_BACK = frozenset(code for name, code in dis.opmap.items() if "BACKWARD" in name)


class Backoff:
    """Pauses between attempts, which grow for as long as the attempts fail."""

    __slots__ = ("next_pause", "pause")

    def __init__(self) -> None:
        self.pause = self.next_pause = 0

    def is_due(self, is_trial: bool) -> bool:
        if not self.pause:
            return True
        self.pause -= 0 if is_trial else 1
        return False

    def note(self, has_paid: bool, least_pause: int = 0) -> None:
        self.pause = 0 if has_paid else min(max(self.next_pause, least_pause), _LONGEST_PAUSE)
        self.next_pause = 0 if has_paid else min(4 * self.next_pause + 1, _LONGEST_PAUSE)


class Author(enum.Enum):
    USER = "always compiled if it can be, and else rewritten"
    PACKAGE = "as its profile suggests"
    STANDARD = "Python's or s2s's: never compiled whole"
    SPECIAL = "of a package that has a rule, shows values, or sends them elsewhere"


class Profile:
    def __init__(self, fn: Any) -> None:
        code = fn.__code__
        self.author = _author_of(fn)
        package = fn.__globals__.get("__name__", "").partition(".")[0]
        self.is_numpys = package == "numpy" and not code.co_freevars and "<" not in code.co_qualname
        """Then it computes from its arguments alone."""
        codes = [code, *bytecode.codes_in(code)]
        self.has_loop = any(not _JUMPS_BACK.isdisjoint(part.co_code[::2]) for part in codes)
        self.searching, self.compiling = Backoff(), Backoff()
        self.most_searched = _FIRST_SEARCH
        self.failures: set[int] | None = set()
        """The reasons for which it did not compile, or None once it has."""
        self.has_regions = self.author is Author.USER or origins.is_own_file(code.co_filename)
        self.most_steps = 0
        """What compiling it whole may cost, or 0 if that is not worth trying."""
        self.keeps_books = False
        """It will not be compiled, so while no search is due it is simply run rewritten."""
        self._calls, self._is_dense = 0, False
        self._wasted = 0.0
        self._operations = self._own_operations = 0

    def note_search(self, searched: float, ran: float, is_plain: bool | None) -> None:
        """The seconds of a search and of the call. `is_plain` is None if the search gave up."""
        if is_plain is None:
            self.most_searched = max(_FIRST_SEARCH, int(ran / _SECONDS_FOR_AN_OBJECT))
        gain = ran * _SLOWDOWN if is_plain else ran * _IN_VAIN
        if is_plain:
            self._wasted = max(self._wasted + searched - gain, 0.0)
        patience = _SECONDS_TO_REWRITE * (30 if self.author is Author.SPECIAL else 1)
        has_paid = gain > searched or bool(is_plain and self._wasted < patience)
        self.searching.note(has_paid, int(searched / (ran / _SLOWDOWN + 1e-9)))

    def note_call(self) -> None:
        """It has run rewritten."""
        self._calls += 1
        has_failed = self.failures is not None and len(self.failures) > 0
        self.has_regions |= has_failed and self._calls > _MANY_CALLS
        is_settled = not self._is_dense or (has_failed and self.has_regions)
        self.keeps_books = is_settled and self._calls > _FEW_CALLS

    def note_operations(self, count: int, own: int) -> None:
        """A call has made `count` operations one by one, `own` of them in its own frame."""
        self._operations += count
        self._own_operations += own
        self.has_regions |= own >= _DENSE and self._own_operations >= _HOT
        if count >= _DENSE and self.author is Author.PACKAGE:
            self._is_dense = True
            if self._operations >= _HOT:
                self.most_steps = max(self.most_steps, 1500 + 30 * min(count, 1000))


def _author_of(fn: Any) -> Author:
    file = fn.__code__.co_filename
    if not (origins.is_library_file(file) or origins.is_own_file(file)):
        return Author.USER
    package = fn.__globals__.get("__name__", "").partition(".")[0]
    is_special = package in OBSERVERS or FunctionsOf(package) in RUN_TIME_RULES
    is_special |= any(name.partition(".")[0] == package for name in (*HANDING_OFF, "queue"))
    if is_special:
        return Author.SPECIAL
    return Author.STANDARD if origins.is_standard_file(file) else Author.PACKAGE


PROFILES: dict[int, Profile] = {}
"""By the identity of a function's code."""


def new_profile(fn: Any) -> Profile:
    profile = PROFILES[id(fn.__code__)] = Profile(fn)
    weakref.finalize(fn.__code__, PROFILES.pop, id(fn.__code__), None).atexit = False
    return profile
