"""Who hears of the ties in one run of a derivative: a witness of the real run, or a trial."""

from __future__ import annotations

import contextlib
import enum
import itertools
import math
import sys
import types
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from s2s.dynamic import blame
from s2s.dynamic.expressions import POSITIONS
from s2s.dynamic.reach import Sealed
from s2s.dynamic.snapshots import Snapshot
from s2s.errors import Position
from s2s.frontend import origins
from s2s.ir.ties import Count, Site, Test
from s2s.rules import ties
from s2s.runtime.ties import WITNESS

Args = tuple[Any, ...]
Kwargs = dict[str, Any]


def position_here(looks_past: bool = False) -> Position | None:
    """The test that is being made, or None if it is one of s2s's own.

    A rule tests for the line that has called it. With `looks_past`, so does any code of s2s.
    """
    frame: types.FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if (positions := POSITIONS.get(id(code))) is not None:
            if (known := positions.get(frame.f_lasti)) is not None:
                return known
            if not origins.is_own_file(code.co_filename):
                return blame.position_in(code, frame.f_lasti)
            if not looks_past and not origins.is_rule_file(code.co_filename):
                return None
        frame = frame.f_back
    return None


class Witness(Sealed):
    """Counts the ties of a run, and changes nothing."""

    def __init__(self, state: Snapshot | None = None, is_pure: bool = False) -> None:
        self.state = state
        """It also saves what the run is about to change, if it is given."""
        self.is_pure = is_pure
        """The run changes nothing, so there is no state to save."""
        self.marks: Hashable = None
        """Those of the point at which a run with effects began."""
        self.has_open_ties = False
        """A derivative that was called plainly during the run has ties that need trials again."""
        self.counts: Counter[Site] = Counter()
        self.reported: Sequence[int] = ()
        """What generated code has counted. Its caller knows the sites."""

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        token = WITNESS.set(self)
        try:
            yield
        finally:
            WITNESS.reset(token)

    def start_again(self) -> None:
        """The run so far has failed and changed nothing. Other code takes it from the start."""
        self.reported = ()

    def collect(self, sites: Sequence[Site]) -> None:
        counts, totals, self.reported = self.reported, self.counts, ()
        for site, count in zip(itertools.compress(sites, counts), filter(None, counts)):  # noqa: B905
            if site.position is None:
                site = Site(position_here(), site.kind)
            if site.position is not None:
                totals[site] = totals.get(site, 0) + count

    def shift(
        self,
        position: Position | None,
        fn: Any,
        args: Args,
        kwargs: Kwargs,
        is_in_fragment: bool = False,
    ) -> Any:
        """Hear of a test. Returns what to add to its first operand."""
        test, position = ties.test_of(fn, args, kwargs), position or position_here(is_in_fragment)
        if test is None or position is None:
            return 0.0
        a, b = map(np.asarray, test.operands(args, 0))
        with np.errstate(all="ignore"):
            tied = fn(*args, **kwargs) if test.tied is None else test.tied(a, b)
            self.counts[Site(position, test.kind)] += int(np.count_nonzero(tied))
            if test.near is not None and np.size(a) and np.size(b):
                self.counts[Site(position, Count.VISIT)] += np.size(tied)
                is_close = test.near(a, b) & ((a != b) if test.tied is ties.level else ~tied)
                self.counts[Site(position, Count.CLOSE)] += int(np.count_nonzero(is_close))
            return self._shift(Site(position, test.kind), fn, test, tied, a, b)

    def _shift(self, site: Site, fn: Any, test: Test, tied: Any, a: Any, b: Any) -> Any:
        return 0.0

    def outcome(self, outcome: Any, is_tie: bool, kind: Count = Count.EQUAL) -> Any:
        """Hear of a test of keys or of other objects. Returns the outcome to go on with."""
        if is_tie:
            self.note(kind)
        return outcome

    def note(self, kind: Count) -> None:
        if (position := position_here()) is not None:
            self.counts[Site(position, kind)] += 1


class Moves(enum.IntEnum):
    """Which inputs move towards the guide's."""

    NOTHING = 0
    ZEROS = 1
    """By too little to show in a sum."""
    ALL = 2
    """The others too, by a rounding error."""


class Steering(NamedTuple):
    """The kinds of ties that fall as they did for a guide."""

    inner: frozenset[Count] = frozenset()
    """Inside the derivatives that the function takes."""
    outer: frozenset[Count] = frozenset()
    also: frozenset[Site] = frozenset()
    """Tests that are steered whatever their kind."""
    moves: Moves = Moves.NOTHING


class HeardEnough(BaseException):
    """A trial ends early. No `except Exception` of the user's may catch this."""


class Trial(Witness):
    """A run at a neighbour of the real point, or one that follows a neighbour through its ties.

    The inputs move by `reach` steps in a direction. Direction 0 makes all of them larger, which
    keeps zeros inside a domain that ends there. The others are random, and the same each time.
    """

    state: Snapshot

    def __init__(self, state: Snapshot, direction: int = 0, reach: float = 0.0) -> None:
        super().__init__(state)
        self.direction, self.reach = direction, reach
        self.offsets: list[Any] = []
        self.most_moved = math.inf
        """How many entries move. The first are those of the outermost derivative's inputs."""
        self.needs_counts = True
        """If not, code that counts no ties will do."""
        self.record: dict[Site, list[Any]] | None = None
        """What each visit of each test has met, if that is wanted."""
        self.guide: Trial | None = None
        self.steers = Steering()
        self.held: dict[Site, list[Any]] = {}
        """What the checks of the inputs have met at the real point. They pass as they did there."""
        self.last_test: Site | None = None
        self.depth = 0
        """How many derivatives are in progress."""
        self.inner_outputs: list[Any] = []
        """The outputs of the innermost functions, if the function takes derivatives itself."""
        self.inner_sites: set[Site] = set()
        self.answers: list[Any] = []
        """The derivatives that the function's blocks gave it."""
        self.nested: Callable[[Any], object] | None = None
        """If it is set, it gets the trials for each derivative that the function takes."""
        self._last_left = self._entries = 0
        self._visits: Counter[Site] = Counter()
        self._random = np.random.default_rng(direction)

    @property
    def hears_each_test(self) -> bool:
        """If not, counts from generated code will do."""
        return bool(self.record is not None or self.guide or self.nested or self.held)

    def recording(self, most_tests: float) -> Trial:
        self.record, self._room = defaultdict(list), most_tests
        return self

    def start_again(self) -> None:
        super().start_again()
        self.offsets, self.inner_outputs = [], []
        self.depth = self._last_left = self._entries = 0
        self._random = np.random.default_rng(self.direction)

    def leave(self, outputs: Args) -> None:
        if self.depth > 1 and self.depth >= self._last_left:
            self.inner_outputs += map(np.array, (x for y in outputs for x in _items(y)))
        self._last_left, self.depth = self.depth, self.depth - 1

    def offset(self, value: Any) -> Any:
        size, dtype = np.abs(value), np.result_type(value)
        factor = self._factor(np.shape(value))
        factor = factor + 1j * self._factor(np.shape(value)) if dtype.kind == "c" else factor
        is_usable = np.isfinite(size)
        typical = min(np.max(size, where=is_usable, initial=0.0), 1.0) or 1.0
        if self.guide is not None:
            ulps = 2**6 * np.finfo(dtype).eps * (self.steers.moves is Moves.ALL)
            scale = np.where(size == 0, typical * _tiny(dtype), np.where(is_usable, size, 0) * ulps)
        else:
            scale = np.where(size == 0, typical, np.where(is_usable, size, 0.0)) * _step(dtype)
        moves, self._entries = self._entries < self.most_moved, self._entries + np.size(value)
        self.offsets.append(offset := np.asarray(moves * self.reach * scale * factor, dtype))
        return offset if type(value) is np.ndarray else type(value)(offset[()])

    def _factor(self, shape: tuple[int, ...]) -> Any:
        sign = self._random.choice([-1.0, 1.0], shape) if self.direction else 1.0
        return sign * self._random.uniform(0.5, 1.0, shape)

    def _guided(self, site: Site, met: Any) -> tuple[Any, ...]:
        """What the guide met at this visit, in a tuple that is empty if it is not followed."""
        if self.record is not None:
            self._room -= 1
            if self._room < 0:
                raise HeardEnough
            self.record[site].append(met)
            self.inner_sites.update([site] * (self.depth > 1))
        visit = self._visits[site]
        self._visits[site] += 1
        steered = self.steers.inner if self.depth > 1 else self.steers.outer
        if self.guide is None or not (site.kind in steered or site in self.steers.also):
            return ()
        return tuple((self.guide.record or {}).get(site, ())[visit : visit + 1])

    def _shift(self, site: Site, fn: Any, test: Test, tied: Any, a: Any, b: Any) -> Any:
        self.last_test = site
        if self.record is None and self.guide is None and not self.held:
            return 0.0
        gap, visit = ties.gap_between(test, a * 1.0, b), self._visits[site]
        if site in self.held:  # where the real run has skipped it, its two sides are made equal
            met = [x for x in self.held[site][visit : visit + 1] if np.shape(x) == np.shape(gap)]
            self._guided(site, real := met[0] if met else np.zeros_like(gap))
            return _finite(real - gap)
        for theirs in self._guided(site, gap):
            if np.shape(theirs) == np.shape(gap) and np.any(tied):
                shift = np.where(tied, _finite(theirs - gap), 0.0)
                if ties.passes_derivatives(fn):  # its value must stay what it is, to rounding
                    ulps = 2**10 * np.finfo(gap.dtype).eps
                    shift *= np.where(a == 0, _tiny(gap.dtype), ulps) / _step(gap.dtype)
                return shift[()]
        return 0.0

    def outcome(self, outcome: Any, is_tie: bool, kind: Count = Count.EQUAL) -> Any:
        super().outcome(outcome, is_tie, kind)
        theirs = self._guided(Site(position_here(), kind), outcome)
        return theirs[0] if theirs and is_tie else outcome

    def note(self, kind: Count) -> None:
        super().note(kind)
        if self.record is not None and self.depth > 1:  # a neighbour may note the other kind
            self.inner_sites.update(Site(position_here(), each) for each in Count)


def _finite(shift: Any) -> Any:
    return np.where(np.isfinite(shift), shift, 0.0)[()]


def _items(output: Any) -> list[Any]:
    return output if isinstance(output, list) else [output]


def _step(dtype: Any) -> float:
    """Past the tolerance of `allclose`, and short enough for a slope to stay nearly the same."""
    return float(np.finfo(dtype).eps ** 0.23)


def _tiny(dtype: Any) -> float:
    """Far below rounding, with powers that do not underflow."""
    return float(np.finfo(np.result_type(dtype)).tiny ** 0.2)
