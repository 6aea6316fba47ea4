"""One derivative in progress: its table of active values, and how it runs a fragment.

A level does its own arithmetic through `run`, which is a call on the enclosing level if there is
one. That is all that higher orders need.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any, NamedTuple, Protocol

import numpy as np

from s2s import effort
from s2s.dynamic import blame, packages
from s2s.dynamic.fragments import Derived, Fragment, compile_fragment
from s2s.dynamic.reach import Sealed, search
from s2s.dynamic.shadows import LABELS, NUMBERS, Run, Shadow, Store, Table, base_of
from s2s.dynamic.tape import Step, plainly, push_forward, record
from s2s.dynamic.witness import Trial
from s2s.errors import NotStatic, UnsupportedError
from s2s.frontend import operators, origins
from s2s.ir.nodes import walk
from s2s.ir.ties import Count
from s2s.runtime.refusals import ColdPath
from s2s.runtime.ties import WITNESS
from s2s.settings import settings
from s2s.specialize import calls, compilation
from s2s.specialize.cold_paths import Pruned, taken
from s2s.specialize.context import Context
from s2s.specialize.deferred_writes import WRITERS
from s2s.specialize.options import Options
from s2s.versions import Version, Versions, key_of, versions_for

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
Outcome = tuple[Any] | NotStatic
"""The result of compiled code, in a tuple, or why there is none."""
_ENDS = (NUMBERS | LABELS | {str}) - {np.ndarray, type}
_SHORT = 16
UNKNOWN: Any = object()
"""Not looked up yet. A first lookup is common, and a `KeyError` is slow."""
STEP_BY_STEP = NotStatic("each operation runs by itself")
_UNCOMPILED = Version[Fragment](lambda *_: None, None, STEP_BY_STEP)
_STEPS_FOR_A_TRIAL = 300
_ALLOWANCE = 4.0
"""Seconds by which compiling may exceed running in a call. Then only the user's loops compile."""
_MOST_INLINED = 400
"""Operations. To inline a larger function saves a package less than it costs to compile again."""
_LARGE_FUNCTIONS: weakref.WeakSet[CodeType] = weakref.WeakSet()
_RAISES = NotStatic("it raises")
_NO_DERIVATIVE = NotStatic("an input has no derivative")


class Source(Protocol):
    """What a fragment is compiled from: a call, or a region of statements."""

    @property
    def most_steps(self) -> int: ...

    @property
    def is_region(self) -> bool: ...

    @property
    def is_installed(self) -> bool:
        """It is a package's code, which is compiled only as far as that is likely to pay."""

    @property
    def has_loop(self) -> bool: ...

    def name_for(self, callee: Any) -> str: ...

    def trace(self, cx: Context, callee: Any, args: Args, kwargs: Kwargs) -> Any: ...


class WholeCall(NamedTuple):
    most_steps: int = Options().most_steps
    is_region: bool = False
    is_installed: bool = False
    has_loop: bool = False

    def name_for(self, callee: Any) -> str:
        return getattr(callee, "__name__", "")

    def trace(self, cx: Context, callee: Any, args: Args, kwargs: Kwargs) -> Any:
        explored = compilation.explore(cx, compilation.Example(callee, args, kwargs))
        return calls.call(cx, explored.callee, explored.args, explored.kwargs)


_CALL = WholeCall()


class Level(Sealed):
    """The state of one derivative in progress, and the compiled fragments that it runs.

    Values are the user's own objects: nothing is wrapped. The level knows which of them vary, by
    their identity, and keeps a shadow for each in its `table`. In reverse mode each fragment that
    it runs also leaves a step on the `tape`. Python's protocols are functions of a level, in the
    modules around this one, and `syntax.Interpreter` offers them to rewritten code.

    The trap: a level's own arithmetic must go through `run`, not straight to NumPy. In
    `grad(grad(f))` the inner level's tangents are values that the outer level differentiates.
    """

    call: Callable[..., Any]
    """`call(fn, *args, **kwargs)` calls anything, and keeps track of derivatives."""
    callee: Callable[[Any], Callable[..., Any]]
    """`callee(fn)(*args, **kwargs)` is the same, and quicker where `fn` recurs."""
    by_kind: Callable[[Any, Args, Kwargs], Any]
    """As `call`, for a function whose rule must be passed over."""
    compiles_whole = True
    """Functions and regions may run as one fragment. If not, each operation is its own."""

    def __init__(self, parent: Level | None, is_reverse: bool) -> None:
        self.parent, self.is_reverse = parent, is_reverse
        self.run: Run = plainly if parent is None else parent.call
        self.witness: Any = WITNESS.get()
        """Who hears of the ties, if anyone does."""
        self.table = Table(blame.of_shared_memory, is_outermost=parent is None)
        self.carries = self.table.carries
        self.is_trial = type(self.witness) is Trial
        self.takes_shortcuts = False
        """It is an ordinary level, with no other around it."""
        self.methods: dict[tuple[type, str], Any] = {}
        """The special methods that classes define in Python."""
        self.members: dict[tuple[type, str], Any] = {}
        self.readers: dict[tuple[type, str], Any] = {}
        """How an attribute is read from the instances of a class: see `attributes`."""
        self.plain_fields: set[tuple[type, str]] = set()
        """The attributes whose assignment runs no code."""
        self.callees: dict[Any, Callable[..., Any]] = {}
        """What `callee` has found. They refer to the level, so the end of the call drops them."""
        self.operations = self.operations_below = 0
        """How many operations have run by themselves, and how many of them in finished calls."""
        self.originals: dict[int, tuple[Any, Any]] = {}
        """Each copy that the function gets for an object of the caller's, with that object."""
        self.inputs: Iterable[Shadow] = ()
        """The shadows of what is differentiated."""
        self.tape: list[Step] = []
        self._reshaped: list[Any] = []
        self.derivatives: dict[Derived, Fragment] = {}
        self.refusals: list[Any] = []
        """Origins of derivatives that were lost where no poison could mark them."""
        self.provisos: list[tuple[Any, Any]] = []
        """Arrays whose derivatives were taken to be zero, each with the origin of a refusal."""
        self.expanding: list[Any] = []
        self.nesting = 0
        """How many rewritten functions are running."""
        self._start: float = parent._start if parent else effort.surplus()
        """From where the time that this call spends on compiling is counted."""
        self.handlers = 0
        """How many `try` blocks are open, whose handlers may see a fragment's work half done."""

    @property
    def lineage(self) -> list[Level]:
        """This level, and those around it from the inside out."""
        return [self, *(self.parent.lineage if self.parent else ())]

    @property
    def depth(self) -> int:
        return len(self.lineage)

    @property
    def is_guarded(self) -> bool:
        return self.handlers > 0 or (self.parent is not None and self.parent.is_guarded)

    def varies(self, value: Any) -> bool:
        """Whether it depends on an input of this derivative, or of one around it."""
        return self.carries(value) or (self.parent is not None and self.parent.varies(value))

    def reaches(self, roots: Any) -> bool:
        """Whether anything that `roots` lead to depends on a differentiated input."""
        if (answer := self.at_a_glance(roots)) is not None:
            return answer
        return bool(search(list(roots), self.table))

    def at_a_glance(self, values: Any, depth: int = 2) -> bool | None:
        """`reaches`, if numbers, text and short sequences of them settle it. Else None."""
        answer: bool | None = False
        constants = self.table.constants
        for value in values:
            if (cls := type(value)) in constants and cls is not type:
                continue
            if cls in _ENDS or (cls is np.ndarray and not value.dtype.hasobject):
                if self.carries(value):
                    return True
            elif (cls is tuple or cls is list) and depth and len(value) <= _SHORT:
                if inner := self.at_a_glance(value, depth - 1):
                    return True
                answer = None if inner is None else answer
            elif origins.is_python_class(value) if cls is type else not issubclass(cls, np.dtype):
                answer = None
        return answer

    def are_constant(self, values: Any) -> bool:
        """Whether they are plainly so, and no one needs to hear of what NumPy does with them."""
        return self.takes_shortcuts and self.at_a_glance(values) is False

    def member(self, cls: type, name: str) -> Any:
        """What a class or a base defines under a name, or None. It is looked up once in a call."""
        if (found := self.members.get(key := (cls, name), UNKNOWN)) is UNKNOWN:
            found = self.members[key] = operators.class_attribute(cls, name)
        return found

    def forget_members(self) -> None:
        """A class or a function is about to be changed."""
        for level in self.lineage:
            level.members.clear()
            level.methods.clear()
            level.readers.clear()
            level.plain_fields.clear()
            level.callees.clear()

    def note_decision(self, operands: Any) -> None:
        """These values are about to be tested, or rounded."""

    def note_loop(self, items: Any) -> None:
        """These items are about to be looped over."""

    def handing_out(self, derivatives: list[Any]) -> list[Any]:
        """The last look at the derivatives that the caller gets."""
        return derivatives

    def note_unseen_test(self, kind: Count = Count.UNSEEN) -> None:
        """Code that s2s does not look into tests varying values, and may meet a tie."""
        if self.witness is not None:
            self.witness.note(kind)

    def note_store(self, container: Any) -> None:
        """An object is about to be written, which may belong to a package."""
        if id(container) in packages.CENSUS:
            packages.note_store(container)

    def note_write(self, array: Any) -> None:
        self.note_store(base := base_of(array) if isinstance(array, np.ndarray) else array)
        entry = self.table.active.get(id(base))
        if entry is not None:
            entry[1].is_written = True

    def poison_among(self, values: Any) -> Any:
        """The origin of those among a fragment's inputs that have no derivative but should."""
        found = None
        for value in values if self.table.poisoned else ():
            has_items = type(value) is list or type(value) is tuple
            origin = self.poison_among(value) if has_items else self.table.poison_of(value)
            if origin is not None:
                found = origin if found is None else found.joined(origin)
        return found

    def reinterprets(self, value: Any) -> bool:
        """Whether it is a view that reads the bits of an active array as other numbers."""
        if not isinstance(value, np.ndarray) or value.base is None:
            return False
        if (entry := self.table.active.get(id(base_of(value)))) is None:
            return False
        if value.dtype is entry[1].dtype:
            return False
        if value.dtype.kind not in "fc":
            return self.table.is_active(value)
        return np.finfo(value.dtype).dtype != np.finfo(entry[1].dtype).dtype

    def fragment(self, fn: Any, args: Args, kwargs: Kwargs, is_whole: bool) -> Outcome:
        """Run a call as compiled code, if it is static. A single operation is not "whole"."""
        if is_whole:
            return self.compiled(key_of(fn), _CALL, fn, args, kwargs, True)
        ranks = (getattr(args[0], "ndim", 0), getattr(args[-1], "ndim", 0)) if args else ()
        self.operations += 1
        return self.compiled((fn, ranks, *map(type, args)), _CALL, fn, args, kwargs, False)

    def single_operation(self, fn: Any, args: Args) -> Fragment | None:
        """The fragment for such operands, which the caller may run for any of the same classes."""
        key = (fn, (0, 0), *map(type, args))
        return self._find(key, _CALL, fn, args, {}, False, False, False)[0].code

    def compiled(
        self, key: Any, source: Source, callee: Any, args: Args, kwargs: Kwargs, is_whole: bool
    ) -> Outcome:
        """Run the version of `source` that fits the call, and compile it first if there is none."""
        if is_whole and not (self.compiles_whole and settings.specialize):
            return STEP_BY_STEP
        is_guarded = self.handlers > 0 or (self.parent is not None and self.parent.is_guarded)
        call = source, callee, args, kwargs, is_whole, is_guarded
        version, found = self._find(key, *call, False)
        if self.is_trial and not self._serves_trial(version):
            version, found = self._find(key, *call, True)
        if (code := version.code) is None:
            assert version.failure is not None
            return version.failure
        if self.table.poisoned and self.poison_among(found) is not None:
            return _NO_DERIVATIVE
        for k in code.arrays:
            if getattr(found[k], "base", None) is not None and self.reinterprets(found[k]):
                return _NO_DERIVATIVE
        if self.parent is not None:
            self.parent.lift_veils(found)
        try:
            return self.run_fragment(code, found)
        except UnsupportedError as error:
            if not code.can_run_again:  # the user's `except` must not hide it
                self.refusals.append(blame.origin_here(f"`{code.name}`", str(error), []))
                raise
        except ColdPath as left:
            if not isinstance(failure := taken(code.exits[str(left)]), Pruned):
                return failure
            for is_trial in (False, True):
                versions_for((key, is_guarded, is_trial), 16).discard(code)
            return self.compiled(key, source, callee, args, kwargs, is_whole)
        except Exception:
            if not code.is_optimistic:
                raise
        return _RAISES

    def _find(
        self,
        key: Any,
        source: Source,
        callee: Any,
        args: Args,
        kwargs: Kwargs,
        is_whole: bool,
        is_guarded: bool,
        for_trials: bool,
    ) -> tuple[Version[Fragment], tuple[Any, ...]]:
        versions = versions_for((key, is_guarded, for_trials), 16 if is_whole else None)
        if (known := versions.known(callee, args, kwargs)) is not None:
            return known
        if not (steps := self._steps_to_spend(source, versions, is_whole, for_trials)):
            return _UNCOMPILED, ()
        options = Options(True, is_whole, is_guarded, is_trial=for_trials, most_steps=steps)
        if source.is_installed and not source.has_loop:
            options = options._replace(kept_apart=frozenset(_LARGE_FUNCTIONS))
        trace = functools.partial(source.trace, callee=callee, args=args, kwargs=kwargs)
        make = functools.partial(compile_fragment, source.name_for(callee), trace, source.is_region)
        version, found = versions.find(callee, args, kwargs, make, options)
        if source.is_installed and not source.is_region and version.code:
            if len(list(walk(version.code.block))) > _MOST_INLINED:
                _LARGE_FUNCTIONS.add(callee.__code__)
        return version, found

    def _steps_to_spend(
        self, source: Source, versions: Versions[Any], is_whole: bool, for_trials: bool
    ) -> int:
        is_overdue = effort.surplus() - self._start > _ALLOWANCE
        if not source.is_installed:
            can_wait = is_whole and not (source.has_loop or self.is_trial)
            return 0 if is_overdue and can_wait else source.most_steps
        if self.is_trial:  # a few runs repay only a loop
            return _STEPS_FOR_A_TRIAL if for_trials and source.has_loop else 0
        return 0 if is_overdue or versions.is_resting() else source.most_steps

    def _serves_trial(self, version: Version[Fragment]) -> bool:
        if version.code is None:
            return version.failure is not STEP_BY_STEP
        return version.code.serves_a_trial(self.witness.hears_each_test)

    def lift_veils(self, values: Iterable[Any]) -> None:
        for value in values if any(each.table.has_veils for each in self.lineage) else ():
            if (veil := self.veil_on([value])) is not None:
                veil.lift()

    def veil_on(self, values: Iterable[Any]) -> blame.Veil | None:
        """The veil on one of `values`, in this derivative or one around it."""
        for value in values if self.table.has_veils else ():
            if isinstance(found := self.table.poison_of(value), blame.Veil):
                return found
        return None if self.parent is None else self.parent.veil_on(values)

    def run_fragment(self, fragment: Fragment, found: tuple[Any, ...]) -> Outcome:
        """The fragment's result, in a tuple, or why it has no derivative for these inputs."""
        table, inputs, shadows = self.table, found[: fragment.arity], {}
        for k in fragment.inexact:
            if (shadow := table.find(found[k])) is not None:
                shadows[k] = shadow
        derived = fragment.derived(self.is_reverse, self.parent is None, *shadows)
        if isinstance(derived, NotStatic):
            return derived
        given = list(map(shadows.get, derived.shadowed))
        if None in given:  # constants into which active values are written
            new: set[int] = set()
            given = [shadows.get(k) or table.adopt(inputs[k], new) for k in derived.shadowed]
        for k in derived.written:
            if k not in shadows and type(inputs[k]) is np.ndarray and table.is_active(inputs[k]):
                table.expect_aliases(inputs[k])
            self.note_write(inputs[k])
        if self.is_reverse:
            result = record(derived, inputs, given, table, self.run, self.tape)
        else:
            result = push_forward(derived, inputs, given, table, self.run)
        if fragment.is_whole:
            self.derivatives[derived] = fragment
        if derived.sites and self.witness is not None:
            self.witness.collect(derived.sites)
        if fragment.has_writes:
            result, writes = result
            for how, is_global, *args in writes:
                if self.witness is not None and self.witness.state is not None:
                    self.witness.state.cover_target(args[0], is_global)
                self.note_store(args[0])
                WRITERS[how](*args)
        table.purge()
        return (result,)

    def note_reshape(self, array: Any) -> None:
        """`array.shape` is about to be assigned. Earlier steps of the tape need the old one."""
        if self.is_reverse:
            shape = array.shape
            self._reshaped.append(array)
            self.tape.append(lambda _, run: run(setattr, array, "shape", shape))
        if self.parent is not None:
            self.parent.note_reshape(array)

    def sweep(self, seeds: list[tuple[Shadow, Any]], run: Run) -> Store:
        """Run the tape backwards. It stays as it is, so this can be done again."""
        store: Store = {}
        for shadow, seed in seeds:
            shadow.add(store, run, seed)
        shapes = [(array, array.shape) for array in self._reshaped]
        try:
            with np.errstate(all="ignore"):  # entries that were left out may have infinite slopes
                for step in reversed(self.tape):
                    step(store, run)
        finally:
            for array, shape in shapes:
                run(setattr, array, "shape", shape)
        return store


def by_its_method(level: Level, instance: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The run-time rule of a class of s2s that has a method `call_under(level, args, kwargs)`."""
    return instance.call_under(level, args, kwargs)


def as_it_is(level: Level, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The run-time rule of a function that neither computes with floats nor calls back."""
    return fn(*args, **kwargs)
