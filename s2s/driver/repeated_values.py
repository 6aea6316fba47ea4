"""Find a derivative at repeated eigenvalues as the limit of those at distinct ones.

    w, v = np.linalg.eigh(c)
    strain = (v * np.log(w)) @ v.T    # smooth at c == I, although w and v are not

The slope of `strain` off the diagonal is `(log(w[i]) - log(w[j])) / (w[i] - w[j])`, which is 0/0
there, and no rule can mend that because none sees the whole formula. So the derivative is computed
again with the values moved apart by growing steps, upwards and downwards, and extrapolated to a
step of zero. That serves any formula, mode and order.

A result that depends on the basis has a pole, and one with a kink has two limits. Neither settles,
so the refusal stands.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from s2s.driver.runner import nested
from s2s.driver.ties.history import patterns_of
from s2s.driver.ties.neighbours import Finding, Neighbours, Sample
from s2s.driver.ties.trials import Trials, flat
from s2s.dynamic.dry_runs import Unrepeatable
from s2s.dynamic.snapshots import Snapshot
from s2s.dynamic.witness import Trial
from s2s.errors import UnsupportedError
from s2s.ir.ties import Count
from s2s.runtime.refusals import check_determined
from s2s.runtime.splitting import SPLITTER, close_values, zero_values

_GROWTH, _LARGEST_STEP, _HIGHEST_DEGREE = 2.5, 0.3, 6
_SETTLED, _ENOUGH = 0.65, 0.42
"""Powers of the precision: the relative error that ends the search, and the most that may stay."""


class Splitter:
    """What the decompositions of one run report, and the step that they take."""

    def __init__(self, step: float | None = None, finds_clusters: bool = False) -> None:
        self.finds_clusters, self.step = finds_clusters, step
        """With a `step`, even of zero, an undetermined entry is left as NaN and not refused."""
        self.eps = 0.0
        """The precision of the coarsest decomposition, or 0 if there was none."""
        self.has_clusters = self.has_zeros = self.is_suspect = self.is_undetermined = False

    def hear(self, w: Any, lone: bool) -> None:
        self.eps = max(self.eps, float(np.finfo(w.dtype).eps))
        if self.step == 0:
            self.has_zeros |= bool(zero_values(w).any())
        if self.finds_clusters and not self.has_clusters:
            values = np.concatenate([w, np.zeros_like(w[..., :1])], -1) if lone else w
            self.has_clusters = int(np.count_nonzero(close_values(values))) > values.size

    def run(self, compute: Callable[[], Any]) -> Any:
        token = SPLITTER.set(self)
        try:
            return compute()
        finally:
            SPLITTER.reset(token)


def determined(
    compute: Callable[[], Any],
    repeats: Callable[[], tuple[Callable[[], Any], Trials]],
    splitter: Splitter,
    has_tests: bool = True,
) -> Any:
    """The result of `compute`, with limits for the entries that clusters leave in doubt.

    `repeats` gives a function that computes it again without a trace, and the call's trials.
    `has_tests`: the function may compare values that vary.
    """
    if (outer := SPLITTER.get()) is not None and outer.step is not None:
        return compute()  # it is part of a function whose own limit is being taken
    refusal = result = None
    try:
        result = splitter.run(compute)
    except UnsupportedError as error:
        if not splitter.is_undetermined or not splitter.eps:
            raise
        refusal = error
    if refusal is not None or splitter.is_suspect:
        with contextlib.suppress(UnsupportedError, Unrepeatable), np.errstate(all="ignore"):
            again, trials = repeats()
            here = (centre := Splitter(0.0)).run(again)
            may_jump = has_tests or centre.has_zeros  # rules find a rank without a test
            signs = _usable_sides(trials, splitter.eps) if may_jump else [1.0, -1.0]
            here = here if refusal else result
            if signs and (found := _limit(here, again, signs, splitter.eps)) is not None:
                return found
    if refusal is not None:
        raise refusal
    return result


def _limit(here: Any, again: Callable[[], Any], signs: list[float], eps: float) -> Any:
    """`here` with each part replaced by its limit, or None if one has no limit."""
    own = nested(here)
    parts = [_Extrapolation(np.asarray(leaf)) for leaf in own.leaves]
    for step, sides in _samples(again, [part.here.shape for part in parts], signs, eps):
        for k, part in enumerate(parts):
            part.add(step, [side[k] for side in sides])
        if _are_within(parts, eps**_SETTLED):
            break
    if not _are_within(parts, eps**_ENOUGH):
        return None
    leaves = [part.merged(leaf) for part, leaf in zip(parts, own.leaves, strict=True)]
    check_determined(*leaves)
    return own.rebuilt(leaves, keep=True)


def _are_within(parts: list[_Extrapolation], tolerance: float) -> bool:
    """Each part is judged by its own size, unless that is mere rounding beside the others."""
    floor = 1e-5 * max((part.scale for part in parts), default=0.0)
    return all(part.error <= tolerance * max(part.scale, floor) for part in parts)


def _samples(
    again: Callable[[], Any], shapes: list[Any], signs: list[float], eps: float
) -> Iterator[tuple[float, list[list[Any]]]]:
    """Each step, with the parts of the result on the sides where the function is defined."""

    def sample(step: float) -> list[Any] | None:
        try:
            found = [np.array(leaf) for leaf in nested(Splitter(step).run(again)).leaves]
        except (ArithmeticError, ValueError, AssertionError):
            return None
        return found if [part.shape for part in found] == shapes else None

    def gaps_in(side: list[Any] | None) -> float:
        return math.inf if side is None else int(np.sum(~np.isfinite(flat(side))))

    first = step = eps ** (1 / 3)
    while step < _LARGEST_STEP:
        sides = [sample(sign * step) for sign in signs]
        if step == first and gaps_in(sides[-1]) > gaps_in(sides[0]):
            del signs[1], sides[1]  # the edge of a domain, as for the root of a zero
        if any(side is None for side in sides):
            return
        yield step, [side for side in sides if side is not None]
        step *= _GROWTH


class _Extrapolation:
    """Neville's scheme for one array, from the smallest step outwards.

    Small steps lose digits, and large ones may cross a threshold of the program. So an estimate
    replaces that from smaller steps only if it lies within the error of that one.
    """

    def __init__(self, here: Any) -> None:
        self.here = self.best = here
        self.error, self.scale = math.inf, 0.0
        self.steps: list[float] = []
        self.row: list[Any] = []
        """The polynomials of each degree through the latest samples, at a step of zero."""

    def add(self, step: float, sides: list[Any]) -> None:
        row = [np.array(sides, np.result_type(*sides, np.float64))]
        if not self.steps:
            self.is_finite = np.isfinite(row[0]).all(0)
            self.best = row[0][0]
        for earlier, last in zip(self.row[:_HIGHEST_DEGREE], reversed(self.steps), strict=False):
            row.append(earlier + (earlier - row[-1]) * (last / (step - last)))
            estimate = row[-1].mean(0)
            error = self._size(np.concatenate([row[-1], earlier]) - estimate)
            if error < self.error and self._size(estimate - self.best) <= 10 * self.error:
                self.best, self.error = np.where(self.is_finite, estimate, self.best), error
                self.scale = self._size(row[0])
        self.steps, self.row = [*self.steps, step], row

    def _size(self, values: Any) -> float:
        return float(np.max(np.abs(values), where=self.is_finite, initial=0.0))

    def merged(self, leaf: Any) -> Any:
        """Entries that were right stay exact."""
        is_right = np.abs(self.here - self.best) <= 10 * self.error
        found = np.where(is_right, self.here, self.best).astype(self.here.dtype)
        if isinstance(leaf, np.ndarray):
            return found
        return found.tolist() if isinstance(leaf, list) else type(leaf)(found[()])


def _usable_sides(trials: Trials, eps: float) -> list[float]:
    """The signs of the steps from which a limit is the derivative of this very function."""
    signs = [sign for sign in (1.0, -1.0) if not _jumps(trials, sign * eps ** (1 / 3), eps)]
    return [] if signs and _is_lost_at_a_tie(trials, signs[0] * eps**0.27) else signs


def _jumps(trials: Trials, first: float, eps: float) -> bool:
    """Whether the smallest step changes the function itself, as it does a count of the rank."""
    values = []
    for step in (0.0, first, _GROWTH * first):
        found = Splitter(step).run(lambda: trials.sample(Trial(trials.after)))
        if found is None:
            return True
        values.append(flat([found.value, found.inner]))
    if len({value.size for value in values}) > 1:
        return True
    here, near, far = np.array(values)[:, np.isfinite(values).all(0)]
    change, later, size = (np.abs(x).max(initial=0.0) for x in (near - here, far - here, here))
    return bool(change > later / 1.05 + eps**0.5 * size + 100 * eps)  # a continuous change grows


def _is_lost_at_a_tie(trials: Trials, step: float) -> bool:
    """The runs for a limit do not settle their ties, so those must be harmless."""

    def sample_at(direction: int, steps: float) -> Sample | None:
        near, far = (
            Splitter(k * step).run(lambda: trials.sample(Trial(trials.after, direction, steps)))
            for k in (1, 2)
        )
        if near is None or far is None or not far.is_like(near):
            return None
        fields = ("value", "slope", "total", "inner")
        found: Sample = near._replace(**{f: 2 * getattr(near, f) - getattr(far, f) for f in fields})
        return found

    if (here := sample_at(0, 0.0)) is None or not (sites := patterns_of(here.counts)):
        return False
    near = Neighbours(here, sample_at)
    if any(site.kind is Count.CLOSE for site in sites) and near.outrun_slope():
        return True
    return not near.plainly_confirm(here) and near.judge(here) is Finding.LOST


def rehearsed(trials: Trials, finish: Callable[[Any], Any] | None = None) -> Any:
    """The derivative of a function that has effects, which a trial undoes."""
    result = trials.result_of(Trial(trials.after))
    if finish is None and trials.has_left_changes and not SPLITTER.get().step:
        # A refusal inside the function has cut the real run short.
        here = trials.sample(Trial(trials.after))
        if trials.before is None or here is None or here.inner.size:
            raise Unrepeatable("it ends in another state than the run that was refused")
    return finish(result) if finish else result


def rewound(before: Snapshot, roots: Any) -> Snapshot:
    """All the state that a call began with, of which `before` may hold only a part."""
    now = Snapshot(roots)
    now.include(before)
    before.restore()
    start = Snapshot(roots)
    start.include(before)
    now.restore()
    return start


class Pullback:
    """A pullback through a cluster, which may have to run its function again."""

    def __init__(self, plain: Any, trials: Callable[[], Trials], eps: float) -> None:
        self.plain, self.trials, self.eps = plain, trials, eps

    def __call__(self, cotangent: Any) -> Any:
        def repeats() -> tuple[Callable[[], Any], Trials]:
            trials = self.trials()
            return lambda: rehearsed(trials, lambda result: result[1](cotangent)), trials

        splitter = Splitter()
        splitter.eps = self.eps
        return determined(lambda: self.plain(cotangent), repeats, splitter)

    def __s2s_call__(self, level: Any, args: Any, kwargs: Any) -> Any:
        return level.call(self.plain, *args, **kwargs)
