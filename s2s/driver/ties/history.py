"""What calls of a derivative have shown: which ties are harmless, and what state changes."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

from s2s.dynamic.snapshots import LibraryState, Snapshot
from s2s.dynamic.witness import Witness
from s2s.ir.ties import Count, Site

Patterns = dict[Site, Hashable]
EQUALITIES = frozenset([Count.EQUAL, Count.TOLERANT, Count.KEY])
BLIND = (Count.KEY, Count.UNSEEN)
"""Their counts are the same whether or not there is a tie."""
_FIRST_BUDGET, _BUDGET = 32_000, 2000
"""How many objects are saved before the first call, and before those that follow a change."""
_QUIET_CALLS, _DEAR = 3, 3000
"""After this many calls that change nothing, caches count as full. This many objects are dear."""
_MOST_PATTERNS, _MOST_MARKS = 10_000, 32


class History:
    """What the calls of one derivative have shown."""

    def __init__(self) -> None:
        self.harmless: set[Hashable] = set()
        """The patterns of ties that need no trial."""
        self.harmless_runs: set[Hashable] = set()
        """The counts of compiled code in which there were no others."""
        self.budget = _FIRST_BUDGET
        """How much state is saved before a call. With none, its trials start from after it."""
        self.seconds_judged = 0.0
        """The time of the real runs that have needed trials."""
        self._keeps_state = self._had_no_ties = False
        self._quiet_calls = 0
        self._seen_marks: set[Hashable] = set()
        self._globals: LibraryState = {}
        self._calls_since_news = 0
        """How many calls in a row have changed no other globals of libraries than those."""

    def needs_marks(self) -> bool:
        """They spare trials at old ties, and tell when to save state that is not saved anyway."""
        return not (self._had_no_ties and self.budget)

    def state_before(self, roots: Any, marks: Hashable, may_draw: bool) -> Snapshot | None:
        """New round numbers among the arguments may lead to a new path, and to ties on it."""
        is_new = marks is not None and marks not in self._seen_marks
        if is_new and len(self._seen_marks) < _MOST_MARKS:
            self._seen_marks.add(marks)
            return Snapshot(roots, self.budget or _BUDGET, None, may_draw)
        is_settled = self._calls_since_news >= _QUIET_CALLS
        known = self._globals if is_settled else None
        return Snapshot(roots, self.budget, known, may_draw) if self.budget else None

    def expect_changes(self, budget: int = 0) -> None:
        known, self._quiet_calls = self.budget if self._keeps_state else 0, 0
        self.harmless_runs.clear()
        self._keeps_state, self.budget = True, max(known, _BUDGET, 2 * budget)

    def _review(self, state: Snapshot) -> None:
        """Go on saving state while it changes, unless that is dear and no tie has needed it."""
        needed, quiet_calls = state.budget_for_changes(), self._quiet_calls + 1
        if needed:
            self.expect_changes(needed)
        changed = state.changed_globals() if needed else {}
        is_news = not changed.keys() <= self._globals.keys()
        self._calls_since_news = 0 if is_news else self._calls_since_news + 1
        self._globals |= changed
        if not needed or len(state.objects) > _DEAR:
            self._quiet_calls = quiet_calls
            if not self._keeps_state or quiet_calls >= _QUIET_CALLS:
                self.budget = 0

    def new_patterns(self, witness: Witness, inputs: Callable[[], Hashable]) -> Patterns:
        """Take in what a real run has shown. Returns the ties that need a trial."""
        if witness.state is not None:
            self._review(witness.state)
        found = patterns_of(witness.counts)
        self._had_no_ties = not found
        if not found:
            return {}
        for known in (self.harmless, self.harmless_runs):
            if len(known) > _MOST_PATTERNS:
                known.clear()
        marks, new = inputs(), Patterns()
        for site, pattern in found.items():
            may_hit_now = self._keeps_state and site.kind in BLIND
            if may_hit_now or (pattern, marks) not in self.harmless:
                if marks or site.kind is not Count.UNSEEN:
                    new[site] = pattern, marks
        return new


_histories: weakref.WeakKeyDictionary[object, History] = weakref.WeakKeyDictionary()


def history_of(versions: object) -> History:
    """Derivatives that share their code share this too, so that a fresh closure finds it."""
    return _histories.get(versions) or _histories.setdefault(versions, History())


def patterns_of(counts: Counter[Site]) -> Patterns:
    """For each test with ties, what tells these from other ties of the same test."""
    found: Patterns = {}
    for site, count in counts.items():
        if site.kind is Count.VISIT or not (count := int(count)):
            continue
        visits = int(counts.get((site.position, Count.VISIT), 0))  # type: ignore[call-overload]
        if site.kind in EQUALITIES:
            found[site] = site, count
        elif site.kind is not Count.CLOSE:  # an iteration that starts at its end has few visits
            found[site] = site, count.bit_length(), (visits // count).bit_length()
        elif count > 1 and 32 * count >= visits:  # fewer are chance
            found[site] = site
    return found
