"""Choose the code for each call of a derivative, and run it."""

from __future__ import annotations

import contextvars
import functools
import inspect
import itertools
import types
from collections.abc import Callable, Hashable
from typing import Any

from s2s import effort, tracebacks
from s2s.backends.python.namespace import identifier
from s2s.driver import memory_limits, modes, repeated_values, structure
from s2s.driver.bound_call import BoundCall
from s2s.driver.program import HoldsNaN, Program, compile_program, holds_nan
from s2s.driver.request import DIRECTIONS, Request, derivatives_in
from s2s.driver.runner import Runner
from s2s.driver.ties import settling
from s2s.driver.ties.history import history_of
from s2s.driver.ties.marks import marks_of
from s2s.driver.ties.trials import Trials
from s2s.dynamic.level import Level, by_its_method
from s2s.dynamic.lookups import NO_LOOKUPS
from s2s.dynamic.nans import DEBUGGING
from s2s.dynamic.snapshots import Snapshot
from s2s.dynamic.witness import Trial, Witness
from s2s.errors import UnsupportedError
from s2s.rules.registry import InstancesOf, run_time
from s2s.runtime.refusals import ColdPath
from s2s.runtime.ties import WITNESS, with_ties
from s2s.settings import settings
from s2s.specialize.cold_paths import Pruned, taken
from s2s.specialize.compilation import Example
from s2s.specialize.options import Options
from s2s.versions import Version, Versions, declined, key_of, versions_for

Roots = tuple[Any, Any, Any, Any]
"""The function, its arguments by position and by name, and the inputs that the guard found."""
_is_debugging = DEBUGGING.get
_WORTH_A_KERNEL = 0.015
"""Seconds of native calls with ties. Their trials on NumPy take about as long as a compilation."""
_WORTH_A_VERSION = 0.1
"""Seconds of calls with ties. Then it pays to compile code that counts none, for most trials."""
_USUAL = Options()
_WITH_A_TAPE = ("grad", "value_and_grad", "elementwise_grad", "adjoint", "jacrev", "hessian", "hvp")
_SWITCHED_OFF = "S2S_DEBUG has `no-specialize`"


def _may_be_state(found: Any) -> bool:
    return type(found) is not types.FunctionType and not isinstance(found, Evaluator)


def name_of(fn: Any) -> str:
    inner = fn.func if isinstance(fn, functools.partial) else fn
    name = getattr(inner, "__name__", type(inner).__name__)
    return identifier(name if name != "<lambda>" else "function", "function")


class Evaluator:
    """Evaluates one derivative of one function, by the best code that each call allows.

    A call goes to the compiled version whose guard it passes, which is compiled first if there is
    none. Where the compiler gives up, the `Runner` makes dynamic calls. A version that raises may
    give way to a more careful one, if it has changed nothing. Last, any ties are settled.
    """

    def __init__(self, fun: Any, request: Request) -> None:
        self.fun, self.request = fun, request
        self.versions: Versions[Program] = versions_for((key_of(fun), request))
        self._variants: dict[Request, Evaluator] = {}
        self.__name__ = self.__qualname__ = f"{name_of(fun)}_{request.mode}"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if _is_debugging():
                return self._determined(None, (), args, kwargs)
            for version in self.versions.entries[:1]:  # the usual case, at the least cost
                if (found := version.guard(self.fun, args, kwargs)) and version.code:
                    break
            else:
                version, found = self.find(args, kwargs)
            if (code := version.code) is not None and code.needs_no_preparation:
                start = effort.seconds_running() if code.sites else 0.0
                try:
                    if not code.sites:
                        return code.attempt(*found)
                    result, counts = with_ties(code.attempt, found, {})
                except Exception as error:
                    if not code.gives_way_to(error):
                        raise
                    code, found = self._after(code, error, args, kwargs, _USUAL)
                else:
                    has_ties = any(counts) and any(itertools.compress(counts, code.are_ties))
                    is_finite = code.expects_no_nan or not holds_nan(result)
                    if is_finite and not has_ties:
                        return result
                    roots, end = (self.fun, args, kwargs, found), effort.seconds_running()
                    return self._counted(code, roots, counts, result, is_finite, end - start)
            return self._determined(code, found, args, kwargs)
        except Exception as error:
            tracebacks.blame(error)
            if isinstance(error, MemoryError) and self.request.mode in _WITH_A_TAPE:
                if self.request.memory_limit is None:
                    error.add_note(memory_limits.ADVICE)
            raise

    def _determined(self, code: Program | None, found: Any, args: Any, kwargs: Any) -> Any:
        """Compute the derivative, as a limit where repeated eigenvalues call for one."""
        if self.request.mode in ("into", "add_into") and (
            code is None or code.sites or code.has_doubts
        ):
            call = BoundCall(Runner(), self.fun, self.request, args[1:], kwargs)
            gradient = functools.partial(self.variant(mode="grad"), *args[1:], **kwargs)
            return modes.write_gradient(call, args[0], gradient)
        roots, can_run_again = (self.fun, args, kwargs, found), code and code.can_run_again
        witness = Witness(is_pure=True)
        if not can_run_again:
            self._expect_effects(witness, roots, code)
        before, compute = witness.state, functools.partial(self._witnessed, code, roots, witness)
        if code is not None and not code.has_doubts:
            return compute()

        def again() -> Any:
            context = contextvars.copy_context()
            context.run(WITNESS.set, Witness(None))
            return context.run(self._computed, code, found, args, kwargs)

        def repeats() -> tuple[Callable[[], Any], Trials]:
            state = () if can_run_again else roots
            trials = self._trials(args, kwargs, state, before, code is not None)
            return again if can_run_again else lambda: repeated_values.rehearsed(trials), trials

        splitter = repeated_values.Splitter(finds_clusters=self.request.mode == "vjp")
        result = repeated_values.determined(
            compute, repeats, splitter, code is None or bool(code.sites)
        )
        if not splitter.has_clusters:
            return result
        # The caller may change the arguments before it pulls back.
        start = Snapshot(roots) if before is None else repeated_values.rewound(before, roots)
        trials = functools.partial(self._trials, args, kwargs, roots, start, False)
        return result[0], repeated_values.Pullback(result[1], trials, splitter.eps)

    def _witnessed(self, code: Program | None, roots: Roots, witness: Witness) -> Any:
        """Compute the derivative, and settle the ties that it meets."""
        _, args, kwargs, found = roots
        token, start = WITNESS.set(witness), effort.seconds_running()
        try:
            result = self._computed(code, found, args, kwargs)
        finally:
            WITNESS.reset(token)
        return self._settled(code, roots, witness, result, effort.seconds_running() - start)

    def _counted(
        self, code: Program, roots: Roots, counts: Any, result: Any, is_finite: bool, seconds: float
    ) -> Any:
        """`_settled` for pure code. An iteration meets the same few ties at nearly every call."""
        history, (_, args, kwargs, found) = history_of(self.versions), roots
        marks = self._marks(args, kwargs, filter(_may_be_state, found), code)
        if (run := (code.function, counts, marks)) in history.harmless_runs and is_finite:
            return result
        (witness := Witness(is_pure=True)).reported = counts
        witness.collect(code.sites)
        if is_finite and not history.new_patterns(witness, lambda: marks):
            history.harmless_runs.add(run)
            return result
        return self._settled(code, roots, witness, result, seconds)

    def _settled(
        self, code: Program | None, roots: Roots, witness: Witness, result: Any, seconds: float
    ) -> Any:
        """`result`, or what must take its place after the ties that its run has met."""
        _, args, kwargs, found = roots
        if self.request.mode != "vjp" and holds_nan(derivatives_in(result, self.request)):
            witness.counts[settling.NAN_RESULT] = 1
        if not witness.counts and witness.state is None:
            return result
        history = history_of(self.versions)
        marks = functools.partial(self._marks, args, kwargs, filter(_may_be_state, found), code)
        patterns = history.new_patterns(
            witness, marks if witness.is_pure else lambda: witness.marks
        )
        if not patterns:
            return result
        if self.request.mode == "jit" and witness.is_pure:
            plain = functools.partial(self.fun, *args, **kwargs)
            return settling.settle_one_by_one(plain, result, patterns, history)
        history.seconds_judged += seconds
        # A neighbour may take a cold path, which has effects.
        state = () if witness.is_pure and not (code and code.needs_dynamic_calls) else roots
        before = Snapshot(()) if witness.is_pure else witness.state
        trials = self._trials(args, kwargs, state, before, code is not None)
        settled = settling.settle(trials, result, patterns, history)
        is_harmless = settled is result and history.harmless.issuperset(patterns.values())
        if not is_harmless and (outer := WITNESS.get()) is not None:
            outer.has_open_ties = True
        return settled

    def _expect_effects(self, witness: Witness, roots: Roots, code: Program | None) -> None:
        """Save what a trial will need of the point, before the run changes it."""
        history, (_, args, kwargs, found) = history_of(self.versions), roots
        marks, witness.is_pure, witness.marks = None, False, object()  # like those of no other call
        if history.needs_marks():
            marks = witness.marks = self._marks(args, kwargs, roots)
        if code is None or code.has_effects:
            witness.state = history.state_before(roots, marks, may_draw=True)
        else:
            witness.state = history.state_before([found[k] for k in code.written], marks, False)

    def _marks(self, args: Any, kwargs: Any, state: Any, code: Program | None = None) -> Hashable:
        """`state` leads to all that the call reads, but for what the guard of `code` has fixed."""
        wrt, mode = self.request.wrt, self.request.mode
        given: dict[Any, Any] = dict(
            enumerate(args[1:] if mode == "columns" else args[0] if mode == "jvp" else args)
        )
        if kwargs:
            given |= kwargs
            given.pop(DIRECTIONS.get(mode), None)
        moved = [given.pop(key) for key in (list(given) if wrt is None else wrt) if key in given]
        marks = marks_of(moved, given.values(), state)
        return marks and (marks, id(code))

    def _trials(
        self, args: Any, kwargs: Any, state: Any, before: Snapshot | None, compiles: bool
    ) -> Trials:
        """`compiles`: it is worth trying to compile a trial whole."""

        seconds = history_of(self.versions).seconds_judged

        def run(request: Request, trial: Trial) -> Any:
            request = request._replace(backend="numpy") if seconds < _WORTH_A_KERNEL else request
            variant = self.variant(**request._asdict())
            if trial.hears_each_test or not compiles:
                return variant._computed(None, (), args, kwargs)
            counts_ties = trial.needs_counts or seconds < _WORTH_A_VERSION
            options = Options(is_trial=True, counts_ties=counts_ties)
            version, found = variant.find(args, kwargs, options)
            return variant._computed(version.code, found, args, kwargs, options)

        return Trials(run, self.request, state, before, (args, kwargs))

    def _computed(
        self, code: Program | None, found: Any, args: Any, kwargs: Any, options: Options = _USUAL
    ) -> Any:
        if code is not None:
            try:
                result = code.attempt(*found)
            except Exception as error:
                if not code.gives_way_to(error):
                    raise
                (witness := WITNESS.get()).start_again()
                code, found = self._after(code, error, args, kwargs, options)
                if witness.is_pure and not (code and code.can_run_again):
                    self._expect_effects(witness, (self.fun, args, kwargs, found), code)
            else:
                WITNESS.get().collect(code.sites)
                return result
            return self._computed(code, found, args, kwargs, options)
        runner = Runner()
        if not runner.is_trial:
            self.versions.latest_fragments = runner.derivatives
        runner.lookups = self.versions.lookups or NO_LOOKUPS
        result = modes.evaluate(runner, self.fun, self.request, args, kwargs)
        self.versions.lookups = runner.lookups
        return result

    def _after(
        self, code: Program, error: Exception, args: Any, kwargs: Any, options: Options
    ) -> tuple[Program | None, Any]:
        """The code that takes over from a program that has failed, and its inputs."""
        if isinstance(error, ColdPath):
            code.exit_taken = taken(code.exits[str(error)])
            if isinstance(code.exit_taken, Pruned) or not code.has_run:
                self._versions_with(options).discard(code)
                version, found = self.find(args, kwargs, options)
                return version.code, found
        if isinstance(error, UnsupportedError | ColdPath):  # only dynamic calls can do better
            return None, ()
        has_met_nan = options.has_met_nan or isinstance(error, HoldsNaN | ZeroDivisionError)
        careful = options._replace(expects_nothing=True, has_met_nan=has_met_nan)
        version, found = self.find(args, kwargs, careful)
        return version.code, found

    def find(
        self, args: Any, kwargs: Any, options: Options = _USUAL
    ) -> tuple[Version[Program], tuple[Any, ...]]:
        if (options.is_trial and self.request.leaves_pullback) or not settings.specialize:
            reason = "a pullback outlives the trial" if settings.specialize else _SWITCHED_OFF
            return declined(reason), ()

        def make(attempts: Any) -> Any:
            return compile_program(
                self.__name__, self.example(args, kwargs), self.request, attempts
            )

        return self._versions_with(options).find(self.fun, args, kwargs, make, options)

    def _versions_with(self, options: Options) -> Versions[Program]:
        if options == _USUAL:
            return self.versions
        return versions_for((key_of(self.fun), self.request, options))

    def example(self, args: Any, kwargs: Any) -> Example:
        names = (
            ("primals", "tangents")
            if self.request.mode == "jvp"
            else structure.positional_names(self)
        )
        return Example(self.fun, args, kwargs, names[: len(args)])

    def call_under(self, level: Level, args: Any, kwargs: Any) -> Any:
        if type(level.witness) is Trial and level.witness.nested is not None:
            level.witness.nested(self._trials(args, kwargs, (self.fun, args, kwargs), None, True))
        if isinstance(found := level.fragment(self, args, kwargs, True), tuple):
            return found[0]
        return modes.evaluate(Runner(level), self.fun, self.request, args, kwargs)

    def __s2s_key__(self) -> Hashable:
        return key_of(self.fun), self.request

    @property
    def __signature__(self) -> inspect.Signature:
        parameters = list(structure.signature_of(self.fun).parameters.values())
        taken, mode = {p.name for p in parameters}, self.request.mode
        if mode == "hvp":
            count = len(structure.positional_names(self.fun))
            place = modes.direction_place(Runner(), self.fun, self.request, count)
            before = parameters[:place]
            if (
                all(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in before)
                and before
            ):
                vector = inspect.Parameter("v" if "v" not in taken else "vector_", before[-1].kind)
                parameters[:place] = [*(p.replace(default=p.empty) for p in before), vector]
        if mode in ("into", "add_into", "columns"):
            name = "seeds" if mode == "columns" else "buffers"
            name += "_" * (name in taken)
            parameters.insert(0, inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY))
        word = DIRECTIONS.get(mode)
        if word is not None and word not in taken:
            place = sum(p.kind is not p.VAR_KEYWORD for p in parameters)
            parameters.insert(place, inspect.Parameter(word, inspect.Parameter.KEYWORD_ONLY))
        return inspect.Signature(parameters)

    def variant(self, **changes: Any) -> Evaluator:
        request = self.request._replace(**changes)
        if request not in self._variants:
            self._variants[request] = Evaluator(self.fun, request)
        return self._variants[request]


run_time(InstancesOf(Evaluator))(by_its_method)


Runner.evaluator = Evaluator
