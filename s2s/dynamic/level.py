"""One derivative in progress: its table of active values, and how it runs a piece.

A level does its own arithmetic through `run`, which is a call on the enclosing level if there is
one. That is all that higher orders need.
"""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.dynamic import poison
from s2s.dynamic.fragments import Derived, Piece
from s2s.dynamic.reach import Sealed
from s2s.dynamic.shadows import NUMBERS, Items, Run, Shadow, Store, Table, Window, base_of
from s2s.errors import NotStatic
from s2s.ir.ties import Count
from s2s.runtime.ties import WITNESS
from s2s.specialize.deferred_writes import WRITERS

Step = Callable[[Store, Run], None]
"""The reverse of one piece."""


def plainly(fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (
        type(fn) is types.MethodDescriptorType
        and fn.__objclass__ is np.ndarray
        and type(args[0]) in NUMBERS
    ):
        return getattr(args[0], fn.__name__)(*args[1:], **kwargs)  # scalars have these methods too
    return fn(*args, **kwargs)


class Level(Sealed):
    call: Callable[..., Any]
    """Call anything, keeping track of derivatives. `Dispatcher` defines it."""

    def __init__(self, parent: Level | None, is_reverse: bool) -> None:
        self.parent, self.is_reverse = parent, is_reverse
        self.run: Run = plainly if parent is None else parent.call
        self.witness: Any = WITNESS.get()
        """Who hears of the ties, if anyone does."""
        self.table = Table(poison.of_shared_memory)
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
        """How many `try` blocks are open, whose handlers may see a piece's work half done."""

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

    def handing_out(self, derivatives: list[Any]) -> list[Any]:
        """The last look at the derivatives that the caller gets."""
        return derivatives

    def note_unseen_test(self) -> None:
        """Code that s2s does not look into tests varying values, and may meet a tie."""
        if self.witness is not None:
            self.witness.note(Count.UNSEEN)

    def note_write(self, array: Any) -> None:
        entry = self.table.active.get(id(base_of(array)))
        if entry is not None:
            entry[1].is_written = True

    def poison_among(self, values: Any) -> Any:
        """The origin of those among a piece's inputs that have no derivative but should."""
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

    def run_piece(self, piece: Piece, found: tuple[Any, ...]) -> tuple[Any] | NotStatic:
        """The piece's result, in a tuple, or why it has no derivative for these inputs."""
        table = self.table
        inputs = found[: len(piece.varying)]
        shadows = [
            table.find(v) if varies else None
            for v, varies in zip(inputs, piece.varying, strict=False)
        ]
        derived = piece.derived(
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
        if piece.has_writes:
            result, writes = result
            for how, *args in writes:
                if self.witness is not None and self.witness.state is not None:
                    self.witness.state.cover(args[:1])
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
