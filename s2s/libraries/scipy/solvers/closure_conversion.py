"""Turn a callback into a system whose last argument holds all the varying values it reaches."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from s2s.dynamic.shadows import NUMBERS
from s2s.extend.implicit import Solve
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers.freezing import Frozen, without_digits
from s2s.libraries.scipy.solvers.systems import Converted, System, convert, or_else
from s2s.libraries.scipy.solvers.vectors import Vector, as_vector, is_paired, reader
from s2s.versions import key_of

Part = Callable[[Vector], Any]
"""Finds one value, given the vector of all that vary."""
_MOST_INPUTS = 200
_HIDDEN = (
    "its callback reaches a varying value through a class, a module or a built-in object.\n"
    "Pass that value by `args=`, in a closure or on an instance."
)
UNSTEADY = (
    "its callback does not give the same result twice, or reads a value that has no derivative."
)


class Lifted(NamedTuple):
    """`system(*point, p)` is what the callback returns at that point."""

    system: System
    p: Vector
    reference: Function
    """The callback as it was when it was lifted, for plain calls."""
    flaw: str = ""
    calls_a_solver: bool = False
    is_pure: bool = False
    """It is compiled and has no effects, so it surely gives the same result twice."""

    def flaw_at(self, *point: Any) -> str:
        """Why the system cannot stand for the callback, if a call at this point shows a reason."""
        if self.flaw or self.is_pure:
            return self.flaw
        want = self.reference(*point)
        try:
            return "" if agree(self.system(*point, self.p), want) else UNSTEADY
        except (ValueError, LookupError):  # it has read text that was spoilt
            return UNSTEADY


def agree(got: Vector, want: Vector) -> bool:
    """Whether two evaluations differ by no more than rounding in single precision."""
    slack = 1e-5 * np.max(np.abs(want), initial=1.0, where=np.isfinite(want))
    return bool(np.allclose(got, want, rtol=0, atol=slack, equal_nan=True))


def lift(solve: Solve, callback: Function, *example: Any) -> Lifted:
    """Lift a callback that returns a vector. Do it before the solver can change its state."""
    found = convert(callback, example, key_of(callback), is_final=False)
    if found is not None and not _can_pack(solve, found):
        found = None
    if found is None or found.fragment.is_optimistic:
        return _lift_frozen(solve, callback, example, found)
    solve.pure_callbacks += 1
    packing = _Packing(solve)
    if found.has_tests:
        _hear_ties(solve, callback, *example)
    function = _reading(found.function, tuple(map(packing.part, found.inputs)))
    system = System(function, (found.function.__code__, tuple(packing.starts)))
    p = packing.packed()
    return Lifted(
        system, p, lambda *point: function(*point, p), is_pure=found.fragment.can_run_again
    )


def _reading(inner: Function, parts: tuple[Part, ...]) -> Function:
    def function(*args: Any) -> Vector:
        return inner(*[part(args[-1]) for part in parts], *args[:-1])

    return function


def _hear_ties(solve: Solve, callback: Function, *args: Any) -> None:
    """The solver's calls are out of sight, so one more shows the ties of the parameters."""
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        solve.run(callback, *[copy.copy(x) if type(x) is np.ndarray else x for x in args])


def _can_pack(solve: Solve, found: Converted) -> bool:
    """Whether all that it reads fits in a vector. Text may hold the digits of a varying number."""
    is_flat = len(found.inputs) <= _MOST_INPUTS and all(map(_is_flat, found.inputs))
    return is_flat and not solve.varies(found.texts)


def _is_flat(value: Any) -> bool:
    if type(value) is list:
        return all(type(item) in NUMBERS and type(item) is not np.ndarray for item in value)
    return type(value) in NUMBERS


def _lift_frozen(
    solve: Solve, callback: Function, example: tuple[Any, ...], optimistic: Converted | None
) -> Lifted:
    """Lift a copy of the callback. It is only called where the `optimistic` code raises."""
    frozen, packing = Frozen(callback, solve.carries), _Packing(solve)

    def part_for(value: Any) -> Part:
        """One without a derivative is often just lying about. Spoilt, it tells if it is read."""
        if type(value) is str:
            return lambda _: without_digits(value)
        if not solve.is_poisoned(value):
            return packing.part(value)
        return packing.part(np.full_like(value, np.nan) if type(value) is np.ndarray else np.nan)

    parts = list(map(part_for, frozen.varying))

    def function(*args: Any) -> Vector:
        point = [np.copy(x) if np.ndim(x) else x for x in args[:-1]]  # the callback may write to it
        # It may return a buffer that the next call overwrites, as `complex_ode` does.
        return np.copy(frozen([part(args[-1]) for part in parts], *point))

    def reference(*point: Any) -> Vector:
        return frozen(list(map(copy.copy, frozen.varying)), *map(copy.copy, point))

    copies = [solve.run(np.copy, x) if type(x) is np.ndarray else x for x in frozen.varying]
    solves_before = Solve.count
    _hear_ties(solve, frozen, copies, *example)
    flaw, is_nested = _HIDDEN if frozen.hidden else "", Solve.count > solves_before
    system, known = (
        System(function, "frozen"),
        dict(zip(map(id, frozen.varying), parts, strict=True)),
    )
    if optimistic and not solve.varies(*[x for x in optimistic.inputs if id(x) not in known]):
        read = tuple(known.get(id(x)) or packing.part(x) for x in optimistic.inputs)
        key = optimistic.function.__code__, tuple(id(x) in known for x in optimistic.inputs)
        system = System(or_else(_reading(optimistic.function, read), function), key)
    return Lifted(system, packing.packed(), reference, flaw, is_nested)


class _Packing:
    """Lays the varying values end to end in one vector."""

    def __init__(self, solve: Solve) -> None:
        self.solve, self.size = solve, 0
        self.values: list[Any] = []
        self.starts: list[bool] = []

    def part(self, value: Any) -> Part:
        self.starts.append(self.solve.varies(value))
        if not self.starts[-1]:
            constant = copy.copy(value)
            return lambda p: constant
        if type(value) is np.ndarray and value.dtype.names:
            return self._records(value)
        is_list = type(value) is list
        array = self.solve.run(np.array, value) if is_list else value
        read = reader(array, self.size)
        self.values.append(array)
        self.size += np.size(array) * (1 + is_paired(array))
        return (lambda p: list(read(p))) if is_list else read

    def _records(self, records: Any) -> Part:
        names = records.dtype.names
        fields = {name: self.part(self.solve.run(getitem, records, name)) for name in names}

        def read(p: Vector) -> Any:
            found = np.zeros(records.shape, records.dtype)
            for name, field in fields.items():
                found[name] = field(p)
            return found

        return read

    def packed(self) -> Vector:
        return self.solve.run(_joined, self.values) if self.values else np.zeros(0)


def _joined(values: list[Any]) -> Vector:
    return np.concatenate([as_vector(value) for value in values])
