"""One derivative in progress: its table of active values, and how it runs a fragment.

A level does its own arithmetic through `run`, which is a call on the enclosing level if there is
one. That is all that higher orders need.
"""

from __future__ import annotations

import functools
import itertools
import types
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from s2s.dynamic import blame, packages
from s2s.dynamic.fragments import Derived, Fragment, compile_fragment
from s2s.dynamic.reach import Sealed, carriers
from s2s.dynamic.shadows import NUMBERS, Items, Run, Shadow, Store, Table, Window, base_of
from s2s.dynamic.witness import Trial
from s2s.errors import NotStatic, UnsupportedError
from s2s.frontend import origins
from s2s.ir.ties import Count
from s2s.runtime.ties import WITNESS
from s2s.settings import settings
from s2s.specialize import calls, compilation
from s2s.specialize.context import Context
from s2s.specialize.deferred_writes import WRITERS
from s2s.specialize.options import Options
from s2s.versions import Version, key_of, versions_for

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
Step = Callable[[Store, Run], None]
"""The reverse of one fragment."""
_PLAIN = NUMBERS | {type(None), str, slice, type(...)}
_FRAGMENTS = {
    (whole, guarded, trial): Options(True, whole, guarded, is_trial=trial)
    for whole, guarded, trial in itertools.product((False, True), repeat=3)
}
_STEP_BY_STEP = NotStatic("each operation runs by itself")


def plainly(fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (
        type(fn) is types.MethodDescriptorType
        and fn.__objclass__ is np.ndarray
        and type(args[0]) in NUMBERS
    ):
        return getattr(args[0], fn.__name__)(*args[1:], **kwargs)  # scalars have these methods too
    return fn(*args, **kwargs)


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
    by_kind: Callable[[Any, Args, Kwargs], Any]
    """The same, for a function whose rule must be passed over."""
    compiles_whole = True
    """Functions and regions may run as one fragment. If not, each operation is its own."""

    def __init__(self, parent: Level | None, is_reverse: bool) -> None:
        self.parent, self.is_reverse = parent, is_reverse
        self.run: Run = plainly if parent is None else parent.call
        self.witness: Any = WITNESS.get()
        """Who hears of the ties, if anyone does."""
        self.table = Table(blame.of_shared_memory)
        self.originals: dict[int, tuple[Any, Any]] = {}
        """Each copy that the function gets for an object of the caller's, with that object."""
        self.tape: list[Step] = []
        self.refusals: list[Any] = []
        """Origins of derivatives that were lost where no poison could mark them."""
        self.provisos: list[tuple[Any, Any]] = []
        """Arrays whose derivatives were taken to be zero, each with the origin of a refusal."""
        self.expanding: list[Any] = []
        self.nesting = 0
        """How many rewritten functions are running."""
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

    def carries(self, value: Any) -> bool:
        table = self.table
        return table.is_active(value) or (
            bool(table.poisoned) and table.poison_of(value) is not None
        )

    def reaches(self, roots: Any) -> bool:
        """Whether anything that `roots` lead to depends on a differentiated input."""
        if all(map(_leads_nowhere, roots)):
            return any(map(self.carries, roots))
        return any(True for _ in carriers(roots, self.carries))

    def note_decision(self, operands: Any) -> None:
        """These values are about to be tested, or rounded."""

    def note_loop(self, items: Any) -> None:
        """These items are about to be looped over."""

    def handing_out(self, derivatives: list[Any]) -> list[Any]:
        """The last look at the derivatives that the caller gets."""
        return derivatives

    def note_unseen_test(self) -> None:
        """Code that s2s does not look into tests varying values, and may meet a tie."""
        if self.witness is not None:
            self.witness.note(Count.UNSEEN)

    def note_store(self, container: Any) -> None:
        """An object is about to be written, which may belong to a package."""
        if id(container) in packages.CENSUS:
            packages.note_store(container)

    def note_write(self, array: Any) -> None:
        self.note_store(base_of(array))
        entry = self.table.active.get(id(base_of(array)))
        if entry is not None:
            entry[1].is_written = True

    def poison_among(self, values: Any) -> Any:
        """The origin of those among a fragment's inputs that have no derivative but should."""
        found = None
        for value in values if self.table.poisoned else ():
            origin = (
                self.poison_among(value) if type(value) is list else self.table.poison_of(value)
            )
            if origin is not None:
                found = origin if found is None else found.joined(origin)
        return found

    def reinterprets(self, value: Any) -> bool:
        """Whether it is a view that reads the bits of an active array as other numbers."""
        if not isinstance(value, np.ndarray) or value.base is None:
            return False
        entry = self.table.active.get(id(base_of(value)))
        if entry is None or value.dtype.kind not in "fc":
            return self.table.is_active(value)
        return np.finfo(value.dtype).dtype != np.finfo(entry[1].dtype).dtype

    def fragment(
        self, fn: Any, args: Args, kwargs: Kwargs, is_whole: bool
    ) -> tuple[Any] | NotStatic:
        """Run a call as compiled code, if it is static. A single operation is not "whole"."""

        def trace(cx: Context) -> Any:
            explored = compilation.explore(cx, compilation.Example(fn, args, kwargs))
            return calls.call(cx, explored.callee, explored.args, explored.kwargs)

        key = key_of(fn) if is_whole else (fn, *[(type(a), getattr(a, "ndim", 0)) for a in args])
        return self.compiled(key, getattr(fn, "__name__", ""), trace, fn, args, kwargs, is_whole)

    def compiled(
        self,
        key: Any,
        name: str,
        trace: Any,
        callee: Any,
        args: Args,
        kwargs: Kwargs,
        is_whole: bool,
    ) -> tuple[Any] | NotStatic:
        if is_whole and not (self.compiles_whole and settings.specialize):
            return _STEP_BY_STEP
        is_guarded, make = self.is_guarded, functools.partial(compile_fragment, name, trace)

        def find(is_trial: bool) -> tuple[Version[Fragment], tuple[Any, ...]]:
            versions = versions_for(
                (key, "fragment", is_guarded, is_trial), 16 if is_whole else None
            )
            return versions.find(
                callee, args, kwargs, make, _FRAGMENTS[is_whole, is_guarded, is_trial]
            )

        version, found = find(False)
        if type(self.witness) is Trial and version.code is not None:
            if not version.code.serves_a_trial(self.witness.hears_each_test):
                version, found = find(True)
        if version.code is None:
            assert version.failure is not None
            return version.failure
        if self.poison_among(found) is not None or any(map(self.reinterprets, found)):
            return NotStatic("an input has no derivative")
        if self.parent is not None:
            self.parent.lift_veils(found)
        try:
            return self.run_fragment(version.code, found)
        except UnsupportedError as error:
            if not version.code.can_run_again:  # the user's `except` must not hide it
                self.refusals.append(blame.origin_here(f"`{name}`", str(error), []))
                raise
        except Exception:
            if not version.code.is_optimistic:
                raise
        return NotStatic("it raises")

    def lift_veils(self, values: Iterable[Any]) -> None:
        for value in values if any(each.table.poisoned for each in self.lineage) else ():
            if (veil := self.veil_on([value])) is not None:
                veil.lift()

    def veil_on(self, values: Iterable[Any]) -> blame.Veil | None:
        """The veil on one of `values`, in this derivative or one around it."""
        for value in values if self.table.poisoned else ():
            if isinstance(found := self.table.poison_of(value), blame.Veil):
                return found
        return None if self.parent is None else self.parent.veil_on(values)

    def run_fragment(self, fragment: Fragment, found: tuple[Any, ...]) -> tuple[Any] | NotStatic:
        """The fragment's result, in a tuple, or why it has no derivative for these inputs."""
        table = self.table
        inputs = found[: len(fragment.varying)]
        shadows = [
            table.find(v) if varies else None
            for v, varies in zip(inputs, fragment.varying, strict=False)
        ]
        derived = fragment.derived(
            tuple([s is not None for s in shadows]), self.is_reverse, self.parent is None
        )
        if isinstance(derived, NotStatic):
            return derived
        new: set[int] = set()
        given: list[Any] = [shadows[k] or table.adopt(inputs[k], new) for k in derived.shadowed]
        for k in derived.written:
            if shadows[k] is None and type(inputs[k]) is np.ndarray and table.is_active(inputs[k]):
                table.note_first_write(inputs[k])
            self.note_write(inputs[k])
        if self.is_reverse:
            result, outputs, saved = self.run(derived.run, *inputs)
            if given:
                new = set()
                made = [table.adopt(output, new) for output in outputs]
                blanks = list(map(_blank, outputs))
                self.tape.append(functools.partial(_step_back, derived, saved, given, made, blanks))
        else:
            tangents = [_tangent(shadow, table.store, self.run) for shadow in given]
            result, outputs, tangents = self.run(derived.run, *inputs, *tangents)
            new = set()
            for output, tangent in zip(outputs, tangents, strict=True):
                if (shadow := table.adopt(output, new)) is not None:
                    if _is_complex(tangent) and not _is_complex(output):
                        tangent = self.run(np.real, tangent)  # as for a `logm` that came out real
                    shadow.put(table.store, self.run, tangent)
        if derived.sites and self.witness is not None:
            self.witness.collect(derived.sites)
        if fragment.has_writes:
            result, writes = result
            for how, *args in writes:
                if self.witness is not None and self.witness.state is not None:
                    self.witness.state.cover(args[:1])
                self.note_store(args[0])
                WRITERS[how](*args)
        table.purge()
        return (result,)

    def sweep(self, seeds: list[tuple[Shadow, Any]], run: Run) -> Store:
        """Run the tape backwards. It stays as it is, so this can be done again."""
        store: Store = {}
        for shadow, seed in seeds:
            shadow.add(store, run, seed)
        with np.errstate(all="ignore"):  # entries that were left out may have infinite slopes
            for step in reversed(self.tape):
                step(store, run)
        return store


def by_its_method(level: Level, instance: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The run-time rule of a class of s2s that has a method `call_under(level, args, kwargs)`."""
    return instance.call_under(level, args, kwargs)


def _leads_nowhere(value: Any) -> bool:
    if type(value) is type:
        return not origins.is_python_class(value)
    return type(value) in _PLAIN and (type(value) is not np.ndarray or not value.dtype.hasobject)


def _is_complex(value: Any) -> bool:
    return type(value) is not list and np.iscomplexobj(value)  # a list may be ragged


def _tangent(shadow: Shadow, store: Store, run: Run) -> Any:
    found = shadow.read(store, run)
    return 0.0 if found is None else found


def _blank(output: Any) -> Any:
    """Enough of an output to make a zero for it."""
    if type(output) is list:
        return Items([None] * len(output), output)
    return (output.shape, np.result_type(output, 0.0)) if type(output) is np.ndarray else None


def _step_back(
    derived: Derived,
    saved: Any,
    given: list[Any],
    made: list[Any],
    blanks: list[Any],
    store: Store,
    run: Run,
) -> None:
    seeds = [shadow and shadow.take(store, run) for shadow in made]
    if not derived.written and all(seed is None for seed in seeds):
        return
    for k, blank in enumerate(blanks):
        if seeds[k] is None:
            seeds[k] = (
                blank.read(store, run)
                if isinstance(blank, Items)
                else np.zeros(*blank)
                if blank
                else 0.0
            )
    arrays: list[Window] = [
        s for s, is_array in zip(given, derived.in_place, strict=True) if is_array
    ]
    sums = [np.zeros(w.shape, w.dtype) if w.overlaps else w.read(store, run) for w in arrays]
    assert derived.backward is not None
    others = iter(run(derived.backward(run is plainly), *saved, *seeds, *sums))
    for shadow, is_array in zip(given, derived.in_place, strict=True):
        if not is_array:
            shadow.add(store, run, next(others))
    for window, total in zip(arrays, sums, strict=True):
        if window.overlaps:
            window.add(store, run, total)
