"""Time a call of a derivative by the parts that it spends in: the user's lines, and kernels."""

from __future__ import annotations

import contextlib
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from time import perf_counter
from types import FrameType
from typing import Any

import numpy as np

from s2s.dynamic.expressions import has_level
from s2s.dynamic.level import Level, Outcome, Source
from s2s.dynamic.reach import reachable
from s2s.dynamic.shadows import SCALARS, Run, Shadow, Store, base_of
from s2s.dynamic.syntax import Interpreter
from s2s.effort import seconds_compiling
from s2s.errors import Position
from s2s.frontend import origins

Tracer = Callable[[FrameType, str, Any], Any]
STOPWATCH: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


def bytes_behind(roots: Any, excluded: Any = ()) -> int:
    """The memory of the arrays and floats that `roots` lead to, and `excluded` do not."""

    def owners(values: Any) -> dict[int, Any]:
        numbers = (v for v in reachable(values) if type(v) is np.ndarray or type(v) in SCALARS)
        return {id(v): v for v in (base_of(v) if type(v) is np.ndarray else v for v in numbers)}

    old = owners(excluded)
    return sum(getattr(v, "nbytes", 8) for key, v in owners(roots).items() if key not in old)


class Stopwatch:
    """Charges all time to the present `part`, but that of compiling and of measuring."""

    def __init__(self, tracer_for: Callable[[FrameType], Tracer | None]) -> None:
        """`tracer_for` follows the frames that are not the user's."""
        self.seconds: dict[Hashable, float] = defaultdict(float)
        self.part: Hashable = None
        self.tape_bytes = self.sweeps = 0
        self.level: Timed | None = None
        self._tracer_for, self._start = tracer_for, 0.0

    def switch(self, part: Hashable) -> Hashable:
        """Returns the part that has ended."""
        self.seconds[self.part] += perf_counter() - seconds_compiling() - self._start
        if self.level is not None:
            self.level.owners += [self.part] * (len(self.level.tape) - len(self.level.owners))
        ended, self.part = self.part, part
        self.resume()
        return ended

    def resume(self) -> None:
        self._start = perf_counter() - seconds_compiling()

    def note_tape(self, measure: Callable[[], int]) -> None:
        self.switch(self.part)
        self.tape_bytes = max(self.tape_bytes, measure())
        self.resume()

    def by_line(self, part_at: Callable[[FrameType], Hashable]) -> Tracer:
        """A tracer for a frame that has just begun."""
        caller = self.part

        def trace(frame: FrameType, event: str, _: Any) -> Tracer:
            if event != "exception":
                self.switch(caller if event == "return" else part_at(frame))
            return trace

        return trace

    def _entered(self, frame: FrameType, event: str, _: Any) -> Tracer | None:
        code = frame.f_code
        if has_level(code) and _is_users(code.co_filename):
            return self.by_line(lambda at: Position(code.co_filename, code.co_name, at.f_lineno))
        return self._tracer_for(frame)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        token, outer = STOPWATCH.set(self), sys.gettrace()
        self.resume()
        sys.settrace(self._entered)
        try:
            yield
        finally:
            sys.settrace(outer)
            self.switch(None)
            self.level = None
            STOPWATCH.reset(token)


def _is_users(file: str) -> bool:
    return not origins.is_library_file(file) and not origins.is_own_file(file)


class Timed(Interpreter):
    """Tells a stopwatch what is compiled, and whose each step of the reverse sweep is."""

    def __init__(self, watch: Stopwatch, parent: Level | None, is_reverse: bool) -> None:
        super().__init__(parent, is_reverse)
        self.watch = watch
        self.owners: list[Hashable] = []
        """The part that made each step of the tape."""
        if parent is None:
            watch.level = self

    def compiled(
        self, key: Any, source: Source, callee: Any, args: Any, kwargs: Any, is_whole: bool
    ) -> Outcome:
        code = getattr(getattr(source, "definition", None), "file", None)
        file = code or getattr(getattr(callee, "__code__", None), "co_filename", None)
        if not (is_whole and file and _is_users(file)):
            return super().compiled(key, source, callee, args, kwargs, is_whole)
        line = self.watch.switch(None)
        try:
            return super().compiled(key, source, callee, args, kwargs, is_whole)
        finally:
            self.watch.switch(line)

    def sweep(self, seeds: list[tuple[Shadow, Any]], run: Run) -> Store:
        watch, steps = self.watch, self.tape
        if watch.level is not self:
            return super().sweep(seeds, run)
        watch.note_tape(lambda: bytes_behind(steps) if not watch.sweeps else 0)
        watch.sweeps += 1

        def timed(step: Any, owner: Hashable) -> Any:
            return lambda store, run: (watch.switch(owner), step(store, run))

        self.tape, after = list(map(timed, steps, self.owners)), watch.part
        try:
            return super().sweep(seeds, run)
        finally:
            self.tape = steps
            watch.switch(after)
