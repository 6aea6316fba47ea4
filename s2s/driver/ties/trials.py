"""Run a derivative again, at the real point or near it, and leave no trace."""

from __future__ import annotations

import contextlib
import contextvars
import copy
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.driver.modes import weights_for
from s2s.driver.request import Request, derivatives_in
from s2s.driver.runner import nested
from s2s.driver.ties.neighbours import Neighbours, Sample, may_be_nearest
from s2s.dynamic.dry_runs import Unrepeatable
from s2s.dynamic.snapshots import Snapshot
from s2s.dynamic.witness import HeardEnough, Steering, Trial
from s2s.ir.ties import Count, Site

Run = Callable[[Request, Trial], Any]
"""Computes a derivative for the call's arguments, by code that suits the trial."""
_MOST_JUDGED, _SLIGHTEST = 8, 1e-9


def _copies(numbers: Any) -> list[Any]:
    """Each as an array of floats. A list of numbers or arrays counts as one."""
    return [flat(x) if type(x) is list else np.array(x) * 1.0 for x in numbers]


def flat(leaves: list[Any]) -> Any:
    return np.concatenate([np.zeros(0), *map(np.ravel, leaves)])


class Trials:
    """The trials for one call. Each starts from the state `before` it, as far as that is saved."""

    def __init__(
        self, run: Run, request: Request, roots: Any, before: Snapshot | None, arguments: Any
    ) -> None:
        self.run, self.request, self.before, self.arguments = run, request, before, arguments
        self.after = Snapshot(roots)
        if before is not None:
            self.after.include(before)
        self.failure: Exception | None = None
        self.has_left_changes = False
        """The latest trial ended in another state than the real run."""
        self.held: dict[Site, list[Any]] = {}

    def has_changed_state(self) -> bool:
        return self.before is not None and self.before.has_changed()

    def has_lost_to_nan(self, result: Any) -> bool:
        """Whether a derivative holds a NaN that no argument, such as a tangent, can explain."""
        found = flat(nested(derivatives_in(result, self.request)).leaves)
        given = flat(nested(self.arguments).leaves)
        return bool(np.any(np.isnan(found)) and np.all(np.isfinite(given)))

    def _rewound(self, trial: Trial, request: Request) -> Any:
        """Run a trial. Returns copies of a probe's numbers, or else the derivative as it is."""
        trial.held = self.held
        try:
            if self.before is not None:
                self.before.restore()
            with trial.listening(), np.errstate(all="ignore"):
                found = contextvars.copy_context().run(self.run, request, trial)
            return copy.deepcopy(found) if request.is_probe else found
        finally:
            self.has_left_changes = self.after.restore()

    def sample(self, trial: Trial) -> Sample | None:
        try:
            found = self._rewound(trial, self.request._replace(is_probe=True))
            outputs, slopes = map(_copies, found)
        except Exception as error:  # the function is not defined there
            self.failure = error
            return None
        total = sum(
            np.real(np.vdot(_copies([weights_for(y, k)]), outputs[k]))
            for k, y in enumerate(found[0])
        )
        eps = max((np.finfo(x.dtype).eps for x in (*outputs, *slopes, *trial.answers)), default=0.0)
        offset = flat(trial.offsets)[: flat(slopes).size]
        return Sample(
            flat([*outputs, *trial.answers]),
            flat(slopes),
            total,
            offset,
            flat(trial.inner_outputs),
            trial.counts,
            float(eps),
        )

    def neighbours(self, are_outermost: bool = False) -> Neighbours:
        """With `are_outermost`, the inputs of derivatives that the function takes do not move."""
        control = Trial(self.after)
        if (here := self.sample(control)) is None:
            raise Unrepeatable(f"a second run fails: {self.failure!r}")

        def sample_at(direction: int, steps: float) -> Sample | None:
            trial = Trial(self.after, direction, steps)
            trial.most_moved = here.slope.size if are_outermost else math.inf
            trial.needs_counts = may_be_nearest(steps)
            return self.sample(trial)

        return Neighbours(here, sample_at)

    def pass_checks(self) -> bool:
        """Let neighbours through the checks that raise for them. False if there are none."""
        real = self.guide(0, 0.0)
        record = real.record or {} if real else {}
        for side in (1.0, -1.0):
            while self.sample(trial := Trial(self.after, 0, side).recording(math.inf)) is None:
                if (check := trial.last_test) is None or check in self.held:
                    break
                self.held[check] = record.get(check, [])
        return bool(self.held)

    def outrun_a_derivative(self, searches: list[Site]) -> bool:
        """Whether a value moves unlike its derivative, be that this one or one inside it.

        A loop may take thousands of derivatives. A few calls with each search stand for the rest.
        """
        near = self.neighbours(are_outermost=True)
        if (is_outrun := self._is_outrun(near, searches)) or not near.here.inner.size:
            return is_outrun
        found: list[bool] = []
        judged: Counter[Site] = Counter()

        def judge(inner: Trials) -> None:
            near = inner.neighbours(are_outermost=True)
            if not any(near.here.counts[site._replace(kind=Count.VISIT)] for site in searches):
                return
            judged.update(site for site in searches if near.here.counts[site])
            found.append(inner._is_outrun(near, searches))
            if found[-1] or min(judged[site] for site in searches) >= _MOST_JUDGED:
                raise HeardEnough

        trial = Trial(self.after)
        trial.nested = judge
        with contextlib.suppress(HeardEnough):
            self.sample(trial)
        return any(found)

    def _is_outrun(self, near: Neighbours, searches: list[Site]) -> bool:
        """A slight excess may be a solver's error. A search's ends when its tests are held."""
        if near.outrun_slope():
            return True
        if (share := near.unexplained_share()) < _SLIGHTEST or not near.unexplained_share(1):
            return False
        if (real := self.guide(0, 0.0)) is None:
            return False
        places, before = {site.position for site in searches}, self.held
        self.held = before | {
            s: met for s, met in (real.record or {}).items() if s.position in places
        }
        try:
            held = self.neighbours(are_outermost=True)
            return held.nearest() is not None and held.unexplained_share() < share / 4
        finally:
            self.held = before

    def guide(self, direction: int, steps: float, most_tests: float = math.inf) -> Trial | None:
        """A run at a neighbour, with a record of its tests. None if it fails or makes too many."""
        guide = Trial(self.after, direction, steps).recording(most_tests)
        with contextlib.suppress(HeardEnough):
            return guide if self.sample(guide) else None
        return None

    def follower(self, guide: Trial, steers: Steering, steps: float = 1.0) -> Trial:
        """A trial at the real point, whose ties fall as the guide's did."""
        reach = math.copysign(steps if steers.moves else 0.0, guide.reach)
        trial = Trial(self.after, guide.direction, reach)
        trial.guide, trial.steers = guide, steers
        return trial

    def result_of(self, trial: Trial) -> Any:
        return self._rewound(trial, self.request)
