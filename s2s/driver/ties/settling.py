"""Decide what a derivative is, once its run has met ties.

The real run takes the plain call's path, has its effects, and counts its ties. If they are new,
*trials* follow, each from the state that the real run began with, and all are undone:

1. The derivative is computed at neighbours. If they confirm the result, it stands.
2. If an equality fails for them, it is made to fail here too, so that a cache misses and a
   shortcut is skipped. Where that gives another value there is a jump, and the result stands.
3. If the neighbours agree on another derivative, there is no kink. Then every tie is made to
   fall as for one of them. If even that does not give their derivative, the call is refused.

A function that takes derivatives itself returns them as values, which may then be wrong too. So
the ties inside those derivatives are settled first, by the values of the innermost functions.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from s2s.driver.request import WITH_VALUE, derivatives_in
from s2s.driver.runner import nested
from s2s.driver.ties.history import BLIND, EQUALITIES, History, Patterns, patterns_of
from s2s.driver.ties.neighbours import DIRECTIONS, Finding, Neighbours, Sample
from s2s.driver.ties.trials import Trials, flat
from s2s.dynamic.dry_runs import Unrepeatable
from s2s.dynamic.witness import Moves, Steering, Trial, Witness
from s2s.errors import UnsupportedError
from s2s.ir.ties import SLOPES, Count, Site
from s2s.ir.types import kind_of

NAN_RESULT = Site(None, Count.STEEP)
"""Counts as a tie: a zero may have met an infinity on the way to a finite derivative."""
_EVERY_TIE = frozenset(Count)
_MOST_TESTS, _MOST_CHOICES = 50_000, 24
"""These bound the search beside a real kink, where the conventions give an answer anyway."""
_FARTHER, _NEARER = (40.0, 1000.0), (1e-3, 1e-6)
"""Multiples of the usual step: to get past a wide tolerance, and to get inside a steep turn."""
_LOST = (
    "The path that this test takes has lost a derivative that nearby points have, and their path\n"
    "breaks down here. Use a formula that holds on both sides of the test (such as a series),\n"
    "give the function a rule with `s2s.custom_jvp`, or start from a point that is off the tie."
)
_CANCELLED = (
    "It comes out as NaN, though nearby points have one: a zero has met an infinity on the way.\n"
    "`s2s.debug_nans()` shows the operation. Rewrite it, or give it a rule with `s2s.custom_jvp`."
)
_ROUNDING = (
    "A zero meets an infinity on the way, and a tiny step off the point leaves only rounding.\n"
    "Rewrite the formula, or give it a rule with `s2s.custom_jvp`."
)
_INFINITE = (
    "The slope is infinite here, and a zero on the way hides that.\n"
    "Start from a point that is off the tie, or keep the input away from it with a bound."
)
_UNSTEADY = "a second run gives another result, from state or randomness that is out of sight."
_USED = (
    "The path that this test takes has lost a block's derivative, which the function may have\n"
    "used to change its state. Return the derivative and use it outside, or use `s2s.grad`."
)
_DECIDED = (
    "The result moves with the input only through the outcomes of this test, as in bisection.\n"
    "Find the root with `scipy.optimize.brentq`, or give the search a rule with `s2s.custom_jvp`."
)


def settle(trials: Trials, result: Any, patterns: Patterns, history: History) -> Any:
    """The derivative to hand out in place of `result`, whose run has met new patterns of ties."""
    try:
        with np.errstate(all="ignore"):
            hearing = _Hearing(trials, patterns)
            history.harmless.update(hearing.decide())
            if hearing.may_be_a_cache or hearing.steering != Steering():
                history.expect_changes()
            # A trial's code guards every product, so it may have no NaN even unsteered.
            is_better = NAN_RESULT in patterns and hearing.is_finite_and_confirmed()
            if is_better:
                history.harmless.discard(patterns[NAN_RESULT])
            elif hearing.steering == Steering():
                return result
            if trials.request.wrt == () and trials.has_changed_state():
                raise _refusal(patterns, _USED)
            mended = _mended(trials, result, hearing)
            if is_better and trials.has_lost_to_nan(mended):  # the neighbours use reverse mode
                if hearing.move_zeros():
                    mended = _mended(trials, result, hearing)
                if trials.has_lost_to_nan(mended):
                    raise _refusal(patterns, _CANCELLED)
            return mended
    except Unrepeatable as failure:
        if patterns.keys() == {NAN_RESULT}:
            return result
        why = f"s2s must run the function again to judge this tie, and {failure.reason}"
        way_out = "Do that outside the function, or start from a point that is off the tie."
        raise _refusal(patterns, f"{why}\n{way_out}") from None


def settle_one_by_one(
    plain: Callable[[], Any], result: Any, patterns: Patterns, history: History
) -> Any:
    """`settle` for pure code under `jit`: in the plain call, each derivative settles its own."""
    with (witness := Witness()).listening():
        settled = plain()
    ours, theirs = _numbers_in(result), _numbers_in(settled)
    if not witness.has_open_ties and ours.shape == theirs.shape:
        if np.allclose(ours, theirs, atol=0.0, equal_nan=True):
            history.harmless.update(patterns.values())
    return settled


class _Hearing:
    """Finds how the ties of one call must be steered."""

    def __init__(self, trials: Trials, patterns: Patterns) -> None:
        self.trials, self.patterns = trials, patterns
        near = trials.neighbours()
        is_checked = near.nearest() is None and not isinstance(trials.failure, KeyError)
        if is_checked and isinstance(trials.failure, UnsupportedError):
            raise trials.failure  # it is on the neighbours' path
        if is_checked and trials.pass_checks():
            near = trials.neighbours()
        self.near = _past_tolerances(near)
        self.nearest = self.near.nearest()
        self.steering = Steering()
        self.best = self.near.here
        """The sample that this steering gives."""
        self.may_be_a_cache = False
        self.breaks_down = False
        """The neighbours' path raises at the point, or gives 0/0."""

    @functools.cached_property
    def guide(self) -> Trial:
        assert self.nearest is not None
        if (guide := self.trials.guide(*self.nearest[:2])) is None:
            raise Unrepeatable(f"a second run fails: {self.trials.failure!r}")
        return guide

    def decide(self) -> list[Hashable]:
        """Returns the patterns that need no trial when they recur."""
        trials, patterns = self.trials, self.patterns
        if self.nearest is None:  # the function checks that it is on the tie, or has a table
            if isinstance(trials.failure, KeyError):
                why = "A dict cannot tell how its entry changes with the key. Interpolate instead."
                raise _refusal(patterns, why)
            return list(patterns.values())
        ours, theirs = patterns_of(self.best.counts), patterns_of(self.nearest[2].counts)
        broken = [s for s in ours if ours[s] != theirs.get(s) and s.kind is not Count.CLOSE]
        self.may_be_a_cache = any(site.kind in EQUALITIES for site in broken)
        broken += [site for site in patterns if site.kind in BLIND and site not in broken]
        if broken and not self.near.plainly_confirm(self.best):
            (repeat := Trial(trials.after)).needs_counts = False
            again = trials.sample(repeat)
            if not (
                again and again.is_like(self.best) and _agrees(again.value, self.best.value).all()
            ):
                raise Unrepeatable(_UNSTEADY)
        finding = self._steer_all(broken)
        if finding is Finding.LOST:
            sites = [site for site in broken if site in patterns] or broken or list(patterns)
            raise _refusal(sites, _CANCELLED if sites == [NAN_RESULT] else _LOST)
        if broken and all(site.kind in SLOPES for site in broken) and self._hides_infinity():
            raise _refusal(broken, _INFINITE)
        narrowing = [site for site in patterns if site.kind is Count.CLOSE]
        # A search that hits its root exactly stops before it narrows, but its neighbours go on.
        searches = narrowing or [site for site in theirs if site.kind is Count.CLOSE and broken]
        if searches and trials.outrun_a_derivative(searches):
            raise _refusal(searches, _DECIDED)
        if self.steering != Steering():
            return [patterns[site] for site in narrowing]
        by_chance = [site for site in broken if site.kind not in BLIND]
        # A tie that no neighbour shares may have been harmless by chance, as when it skips a zero.
        return [
            p for site, p in patterns.items() if finding is Finding.KINK or site not in by_chance
        ]

    def _hides_infinity(self) -> bool:
        """Whether a slope is finite, though those of ever nearer neighbours do not level off."""
        if self.near.plainly_confirm(self.best) or self.near.here.eps > 1e-10:
            return False
        growth = np.where(np.isfinite(self.best.slope), self.near.growth(), 0.0)
        for nearer in map(self.near.scaled, _NEARER):
            if np.any(growth):
                growth = np.where((growth > 0) & (nearer.growth() > growth / 2), nearer.growth(), 0)
        return bool(np.any(growth))

    def is_finite_and_confirmed(self) -> bool:
        return bool(np.all(np.isfinite(self.best.slope))) and self.near.plainly_confirm(self.best)

    def move_zeros(self) -> bool:
        """Take a tiny step off the point, if the neighbours confirm the derivative there."""
        steering = self.steering._replace(outer=_EVERY_TIE, moves=Moves.ZEROS)
        found = self.trials.sample(self.trials.follower(self.guide, steering))
        if is_right := found is not None and self.near.judge(found) is Finding.RIGHT:
            self.steering = steering
        return is_right

    def _steer_all(self, broken: list[Site]) -> Finding:
        if not self.best.inner.size:
            return self._steer("outer", broken)
        inside = self.near.around(self.best, Sample.from_inside)
        if inside.plainly_confirm(inside.here):
            return Finding.RIGHT
        inner = [site for site in broken if site in self.guide.inner_sites]
        outer = [site for site in broken if site not in inner]
        if outer and not inner:
            # A test that no neighbour makes, such as a division that raises, may be inside too.
            if (finding := self._steer("outer", outer)) is not Finding.KINK:
                return finding
            return self._steer("inner", outer) if self.steering == Steering() else finding
        finding = self._steer("inner", inner)
        return self._steer("outer", outer) if outer else finding

    def _steer(self, scope: str, broken: list[Site]) -> Finding:
        """Steer the inner or the outer ties as far as that helps. Returns what is left."""
        view = Sample.from_inside if scope == "inner" else lambda sample: sample
        near = self.near.around(self.best, view)

        def steered(guide: Trial, **changes: Any) -> tuple[Steering, Sample] | None:
            steering = self.steering._replace(**changes)
            found = self.trials.sample(self.trials.follower(guide, steering))
            is_defined = found is not None and (
                view(found).is_like(near.here) or found.value.shape != self.best.value.shape
            )
            self.breaks_down |= not is_defined
            return (steering, found) if found and near.has_value_of(view(found)) else None

        if near.plainly_confirm(near.here):
            return Finding.RIGHT
        before = self.steering
        if any(site.kind in EQUALITIES for site in broken):
            found = steered(self.guide, **{scope: EQUALITIES})
            if found and near.plainly_confirm(view(found[1])):
                self.steering, self.best = found
                return Finding.RIGHT
            if found and _improves(near, view(found[1]), near.judge(near.here)):
                self.steering, self.best = found
        finding = near.judge(view(self.best), despite_kinks=self.breaks_down)
        is_in_doubt = broken and self.steering == before and near.here.eps < 1e-10
        for nearer in map(near.scaled, _NEARER if is_in_doubt else ()):
            if finding is Finding.LOST or nearer.plainly_confirm(view(self.best)):
                break
            if nearer.judge(view(self.best)) is Finding.LOST:
                near, finding = nearer, Finding.LOST
        for moves in (Moves.ZEROS, Moves.ALL) if finding is Finding.LOST else ():
            found = steered(self.guide, **{scope: _EVERY_TIE}, moves=moves)
            if found and near.judge(view(found[1])) is Finding.RIGHT:
                self.steering, self.best = found
                return Finding.RIGHT
        if finding is Finding.KINK and len(broken) > 1 and not near.jump():
            self._steer_beside_a_kink(broken, steered, view)
            if self.breaks_down and near.judge(view(self.best), despite_kinks=True) is Finding.LOST:
                return Finding.LOST
        return finding

    def _steer_beside_a_kink(self, broken: list[Site], steered: Any, view: Any) -> None:
        """Steer the most tests that give one derivative on all sides. The rest are real kinks."""
        ways = [(k, side) for k in range(DIRECTIONS) for side in (1.0, -1.0)]
        guide_for = functools.cache(lambda way: self.trials.guide(way[0], way[1], _MOST_TESTS))
        sizes = range(len(broken), 0, -1)
        choices = (frozenset(c) for size in sizes for c in itertools.combinations(broken, size))
        for sites in itertools.islice(choices, _MOST_CHOICES) if guide_for(ways[0]) else ():
            runs = (steered(guide, also=sites) for guide in map(guide_for, ways) if guide)
            if (first := next(runs)) is None:
                continue
            slope = view(first[1]).slope
            if not np.all(np.isfinite(slope) | ~np.isfinite(view(self.best).slope)):
                continue
            if all(run and np.all(_agrees(slope, view(run[1]).slope)) for run in runs):
                if not np.all(_agrees(slope, view(self.best).slope)):
                    self.steering, self.best = first
                return


def _past_tolerances(near: Neighbours) -> Neighbours:
    """The nearest neighbours that `allclose` tells from the point, if any are."""
    ours = {s: n for s, n in near.here.counts.items() if n and s.kind is Count.TOLERANT}
    for farther in [near, *map(near.scaled, _FARTHER)] if ours else ():
        if (found := farther.nearest()) and any(found[2].counts[s] < n for s, n in ours.items()):
            return farther
    return near


def _improves(near: Neighbours, found: Sample, finding: Finding) -> bool:
    """Whether the neighbours' path gives a derivative that ours lacks, and is no worse."""
    own = near.here.slope
    if np.all(_agrees(found.slope, own)) or np.any(np.isfinite(own) & ~np.isfinite(found.slope)):
        return False
    if finding is Finding.KINK and all(near.scaled(s).jump() for s in (1.0, *_NEARER)):
        return False
    return finding is Finding.KINK or near.error_of(found) < near.error_of(near.here)


def _agrees(a: Any, b: Any) -> Any:
    """Where two arrays of derivatives are the same, to rounding."""
    largest = np.max(np.abs(a), where=np.isfinite(a), initial=0.0)
    eps = np.finfo(np.result_type(a, 0.0)).eps
    return np.isclose(a, b, rtol=eps**0.75, atol=eps**2 * max(largest, eps), equal_nan=True)


def _mended(trials: Trials, result: Any, hearing: _Hearing) -> Any:
    """`result`, with the derivatives of a trial that follows a neighbour."""
    request = trials.request
    pair: tuple[Any, ...] = result, trials.result_of(Trial(trials.after))
    if request.has_aux:  # it may hold a time or a count
        pair = tuple((x[0][0], x[1]) if request.mode in WITH_VALUE else x[0] for x in pair)
    if trials.before is None and trials.has_left_changes:
        raise Unrepeatable("it changes its state, which no earlier call did. Call it again.")
    ours, again = map(_numbers_in, pair)
    if ours.shape != again.shape or not np.all(np.isclose(ours, again) | np.isnan(ours)):
        raise Unrepeatable(_UNSTEADY)
    found = trials.result_of(trials.follower(hearing.guide, hearing.steering))
    if hearing.steering.moves and _is_rounding(trials, found, hearing):
        raise _refusal(hearing.patterns, _ROUNDING)
    if request.mode not in WITH_VALUE and request.has_aux:
        return _merged(result[0], found[0]), result[1]
    if request.mode not in WITH_VALUE:
        return _merged(result, found)
    value = _merged(result[0], found[0]) if hearing.best.inner.size else result[0]
    return value, found[1] if request.mode == "vjp" else _merged(result[1], found[1])


def _is_rounding(trials: Trials, found: Any, hearing: _Hearing) -> bool:
    """Whether huge terms have failed to cancel at a tiny step, so that a longer one leaves less.

    The neighbours have confirmed a gradient, whose rounding need not be that of this mode.
    """
    if trials.request.mode == "vjp":
        return False
    farther = trials.result_of(trials.follower(hearing.guide, hearing.steering, 1024.0))
    near, far = (np.abs(_numbers_in(derivatives_in(x, trials.request))) for x in (found, farther))
    return near.shape == far.shape and bool(np.any(near > 4 * far + hearing.best.eps**0.5))


def _numbers_in(result: Any) -> Any:
    parts = (match.own for match in nested(result).matches(None, ""))
    return flat([part for part in parts if kind_of(part) is not None])


def _merged(old: Any, new: Any) -> Any:
    """Entries that were right stay as they are, without the trace of a tiny shift."""

    def merged(a: Any, b: Any) -> Any:
        is_right = _agrees(b, a)
        return np.where(is_right, a, b) if type(b) is np.ndarray else a if is_right else b

    own = nested(old)
    if len(own.leaves) != len(nested(new).leaves):  # the real run has an int in a float's place
        return new
    return own.rebuilt(list(map(merged, own.leaves, nested(new).leaves)), keep=True)


def _refusal(sites: Any, why: str) -> UnsupportedError:
    shown = [
        position.excerpt() for position in dict.fromkeys(s.position for s in sites) if position
    ]
    parts = ["the derivative cannot be found at this point, which is on a tie", *shown[:3], why]
    return UnsupportedError("\n\n".join(parts))
