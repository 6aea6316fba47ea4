"""`explain`: one timed call of a derivative, and what it shows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from s2s.backends.placement import Placement
from s2s.driver import modes
from s2s.driver.evaluator import Evaluator
from s2s.driver.program import Program
from s2s.driver.request import JACOBIANS
from s2s.driver.runner import Runner, nested
from s2s.dynamic.fragments import TRIFLING
from s2s.dynamic.regions import regions_at
from s2s.dynamic.stopwatch import Stopwatch, Tracer, bytes_behind
from s2s.effort import seconds_compiling
from s2s.errors import NotStatic, Position
from s2s.frontend import origins

_GAVE_UP = "a kernel's check of an index, a shape or a divisor failed, so NumPy ran its part"


@dataclass(frozen=True)
class Part:
    """A place in the user's code, why it runs as it does, and its share of the call's time."""

    file: str
    line: int
    reason: str
    share: float
    advice: str = ""

    def __str__(self) -> str:
        at = Position(self.file, "", self.line)
        lines = [f"{self.share:4.0%}  {at.place}  {at.text}"]
        return "\n      ".join(filter(None, [*lines, self.reason, self.advice]))


@dataclass
class Report:
    """What ran where in one call of a derivative. Print it."""

    __module__ = "s2s"
    name: str
    backend: str
    seconds: float
    compile_seconds: float
    tape_bytes: int
    """What the forward sweep left for the reverse one. For kernels: their workspace."""
    dynamic: list[Part] = field(default_factory=list)
    kernels: list[Part] = field(default_factory=list)
    fallbacks: list[Part] = field(default_factory=list)
    """What the Numba backend left to NumPy."""
    mode: str | None = None
    """For a Jacobian: "forward" or "reverse"."""
    sweeps: int | None = None

    def __str__(self) -> str:
        how = "makes dynamic calls" if self.dynamic else "is compiled whole"
        lines = [
            f"{self.name} {how}, for the {self.backend} backend.",
            f"The call took {1e3 * self.seconds:.3g} ms while it was timed, "
            f"and {self.compile_seconds:.2g} s more to compile.",
            f"Its tape holds {self.tape_bytes:,} bytes.",
        ]
        if self.mode is not None:
            sweeps = "1 sweep" if self.sweeps == 1 else f"{self.sweeps} sweeps"
            lines.append(f"The Jacobian took {sweeps} in {self.mode} mode.")
        groups = {
            "Dynamic calls": self.dynamic,
            "Kernels": self.kernels,
            "On NumPy": self.fallbacks,
        }
        for title, parts in groups.items():
            lines += ["", f"{title}:", *map(str, parts)] if parts else []
        return "\n".join(lines)

    __repr__ = __str__


class _ProgramTracer:
    """Follows the frames of a compiled program."""

    def __init__(self, program: Program | None) -> None:
        self.watch = Stopwatch(self.tracer_for)
        self.compiled = program.compiled if program else None
        self.kernels = self.compiled.kernels if self.compiled else {}
        self.kernel_calls = {type(kernel).__call__.__code__ for kernel in self.kernels}
        self.has_given_up = False

    @functools.cached_property
    def places(self) -> dict[int, Placement]:
        """The part on NumPy that each line of the program belongs to."""
        assert self.compiled is not None
        fallbacks = [place for place in self.compiled.placements if not place.kernel]
        return {
            line: place
            for line, at in (self.compiled.scope["__origins__"]() if fallbacks else {}).items()
            for place in fallbacks
            if (at.file, at.line) in place.lines
        }

    def tracer_for(self, frame: FrameType) -> Tracer | None:
        if frame.f_code in self.kernel_calls:
            return self._kernel(*map(frame.f_locals.get, frame.f_code.co_varnames[:2]))
        if self.compiled is None or frame.f_globals is not self.compiled.scope:
            return None
        if frame.f_code.co_name.rstrip("_0123456789").endswith("_on_numpy"):
            self.has_given_up = True
            return self.watch.by_line(lambda _: _GAVE_UP)
        given, is_outermost = list(frame.f_locals.values()), not self.watch.sweeps
        turn = self._first_reverse_line(frame.f_code.co_firstlineno) if is_outermost else 0

        def part_at(frame: FrameType) -> Hashable:
            nonlocal turn
            if turn and frame.f_lineno >= turn:
                turn, self.watch.sweeps = 0, 1
                self.watch.note_tape(lambda: bytes_behind(frame.f_locals.values(), given))
            return self.places.get(frame.f_lineno)

        return self.watch.by_line(part_at) if turn or self.places else None

    def _first_reverse_line(self, start: int) -> int:
        assert self.compiled is not None
        for number, line in enumerate(self.compiled.text.splitlines()[start:], start + 1):
            if line.lstrip().startswith("# reverse of"):
                return number
            if line.startswith("def ") and number > start + 1:
                break
        return 0

    def _kernel(self, kernel: Any, workspace: Any) -> Tracer:
        self.watch.note_tape(lambda: workspace[0].nbytes)
        place = self.kernels.get(kernel)
        return self.watch.by_line(lambda _: place)


def _users(positions: list[Position | None]) -> Position | None:
    return next((at for at in positions if at and not origins.is_library_file(at.file)), None)


def _advice(failure: NotStatic) -> str:
    inside = [at for at in [failure.position, *failure.callers] if at is not None]
    packages = [at for at in inside if origins.is_library_file(at.file)]
    packages = [at for at in packages if not origins.is_standard_file(at.file)]
    if not packages:
        return "The code around it is still compiled. If it is slow, move it out of inner loops."
    at = packages[0]
    return (
        f"This is in a package ({at.place}). To skip its code, give "
        f"`{packages[-1].function}` a rule with `s2s.register_jvp`, or make the calls that "
        "need no derivative beforehand."
    )


def cause_at(line: Position) -> NotStatic | None:
    """Why the smallest run of statements around a line was not compiled."""
    failures = (region.failure for region in regions_at(line.file, line.line))
    return next((f for f in failures if f is not None and f is not TRIFLING), None)


def _dynamic_parts(shares: dict[Hashable, float], whole: NotStatic, start: Position) -> list[Part]:
    """One for each cause. A line that has none of its own is dynamic for that of the whole."""
    lines = [line for line in shares if isinstance(line, Position)]
    found: dict[tuple[str, int, str], tuple[float, str]] = {}
    for line in lines or [start]:
        cause = cause_at(line) or whole
        at = _users([cause.position, *cause.callers]) or line
        key = at.file, at.line, cause.reason
        found[key] = found.get(key, (0.0,))[0] + shares.get(line, 1.0), _advice(cause)
    return _by_share([Part(*key, *rest) for key, rest in found.items()])


def _by_share(parts: list[Part]) -> list[Part]:
    return sorted(parts, key=lambda part: -part.share)


def _start_of(derivative: Evaluator) -> Position:
    fn = derivative.fun
    while isinstance(fn, Evaluator | functools.partial):
        fn = fn.func if isinstance(fn, functools.partial) else fn.fun
    code = getattr(fn, "__code__", None)
    return (
        Position(code.co_filename, code.co_name, code.co_firstlineno)
        if code
        else Position("", "", 0)
    )


def _rows(derivative: Evaluator, args: Any, kwargs: Any, result: Any) -> int:
    call, _ = modes.prepared(Runner(), derivative.fun, derivative.request, args, kwargs)
    blocks = nested(result[0] if derivative.request.has_aux else result).leaves
    return sum(map(np.size, blocks)) // max(sum(map(np.size, call.inputs)), 1)


def explain(
    derivative: Evaluator, args: Any, kwargs: Any, call: Callable[[], Any] | None = None
) -> Report:
    """`call` stands in for the call of `derivative`, which it makes."""
    compiled_before = seconds_compiling()
    version, _ = derivative.find(args, kwargs)
    program = version.code
    if program is not None:
        program.attempt  # noqa: B018  (compiles its kernels, which a tracer would slow down)
    tracer = _ProgramTracer(program)
    with (watch := tracer.watch).running():
        result = call() if call else derivative(*args, **kwargs)
    total, start = sum(watch.seconds.values()), _start_of(derivative)
    shares = {part: seconds / total for part, seconds in watch.seconds.items()}
    request, compiling = derivative.request, seconds_compiling() - compiled_before
    report = Report(derivative.__name__, request.backend, total, compiling, watch.tape_bytes)

    def part(place: Placement) -> Part:
        at = place.position or start
        return Part(at.file, at.line, place.reason, shares.get(place, 0.0))

    if program is None or any(isinstance(part, Position) for part in shares):
        whole = version.failure or (program and program.exit_taken)
        whole = whole or NotStatic("the compiled code met a case that it leaves to dynamic calls")
        report.dynamic = _dynamic_parts(shares, whole, start)
    else:
        places = program.compiled.placements
        report.kernels = _by_share([part(place) for place in places if place.kernel])
        report.fallbacks = _by_share([part(place) for place in places if not place.kernel])
        if tracer.has_given_up:
            first = report.kernels[0]
            report.fallbacks.insert(0, Part(first.file, first.line, _GAVE_UP, shares[_GAVE_UP]))
    if request.mode in JACOBIANS and call is None:
        is_forward = not report.dynamic and program is not None and program.is_by_columns
        report.mode = "forward" if is_forward else "reverse"
        report.sweeps = 1 if is_forward else _rows(derivative, args, kwargs, result)
    return report
