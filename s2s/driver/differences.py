"""Compare a derivative with finite differences, and find the entry that is wrong."""

from __future__ import annotations

import copy
import functools
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from s2s.driver import structure
from s2s.driver.bound_call import BoundCall
from s2s.driver.engine import Leaves
from s2s.driver.evaluator import Evaluator
from s2s.driver.runner import Runner, nested

Vector = np.ndarray[Any, np.dtype[np.float64]]
_MOST_GROUPS, _FIRST_STEP, _SHRINK, _MOST_STEPS = 16, 1e-3, 4.0, 14
_OUTSIDE = (ArithmeticError, AssertionError, ValueError)
"""What a function may raise outside its domain."""


class Disagreement(AssertionError):
    """A derivative differs from the finite differences."""


def _real(leaf: Any) -> Vector:
    """The entries of a number or array, with a complex one counting as two."""
    wide = np.complex128 if np.iscomplexobj(leaf) else np.float64
    return np.array(leaf, wide, order="C").ravel().view(np.float64)


def _flat(leaves: Leaves) -> Vector:
    return np.concatenate([np.zeros(0), *map(_real, leaves)])


def _shaped(vector: Vector, like: Leaves, is_wide: bool = False) -> Leaves:
    """The inverse of `_flat`, in double precision or in that of `like`."""
    found, start = [], 0
    for leaf in like:
        wide = np.dtype(np.complex128 if np.iscomplexobj(leaf) else np.float64)
        stop = start + np.size(leaf) * wide.itemsize // 8
        made = np.empty_like(leaf, wide if is_wide else None)
        made[...] = vector[start:stop].copy().view(wide).reshape(np.shape(leaf))
        is_python = type(leaf) in (float, complex)
        found.append(made if type(leaf) is np.ndarray else made.item() if is_python else made[()])
        start = stop
    return found


def _leaf_names(value: Any, name: str, seen: set[int]) -> Iterator[str]:
    """A name for each leaf, in the order of `Nested`."""
    if Runner().kind(value) in ("f", "c"):
        yield name
    elif id(value) not in seen or isinstance(value, tuple):
        seen.add(id(value))
        for key, part in (structure.children(value) or {}).items():
            step = f"[{key!r}]" if isinstance(value, tuple | list | dict) else f".{key}"
            yield from _leaf_names(part, name + step, seen)


def _entry_name(names: list[str], leaves: Leaves, place: int) -> str:
    for name, leaf in zip(names, leaves, strict=True):
        if place < _real(leaf).size:
            entry, part = divmod(place, 1 + np.iscomplexobj(leaf))
            index = ", ".join(map(str, np.unravel_index(entry, np.shape(leaf))))
            suffix = (".real", ".imag")[part] if np.iscomplexobj(leaf) else ""
            return f"{name}[{index}]{suffix}" if index else name + suffix
        place -= _real(leaf).size
    raise IndexError(place)


def _precision(leaves: Leaves) -> float:
    return max((float(np.finfo(np.result_type(leaf)).eps) for leaf in leaves), default=0.0)


class Point:
    """A function near its arguments, as a map between real vectors."""

    def __init__(self, fn: Any, call: BoundCall, rtol: float | None, atol: float) -> None:
        self.fn, self.call, self.atol = fn, call, atol
        self.inputs = nested(tuple(call.arguments[key] for key in call.keys))
        self.x, self.rng = _flat(self.inputs.leaves), np.random.default_rng(0)
        self.output = nested(self._run(fn, self.x))
        if not self.output.leaves:
            raise TypeError("the function returns no float, so it has no derivative to check")
        self.y = _flat(self.output.leaves)
        self.precision = _precision(self.inputs.leaves + self.output.leaves)
        self.rtol = rtol if rtol is not None else 1e-5 if self.precision < 1e-10 else 1e-2
        self.direction, self.weights = self._scales() * self._noise(self.x), self._noise(self.y)
        self._slopes: dict[tuple[int, int], tuple[Vector, Vector]] = {}

    def _noise(self, like: Vector) -> Vector:
        """Random factors, none of them so small that it hides its entry."""
        signs: Vector = self.rng.choice([-1.0, 1.0], like.size)
        return self.rng.uniform(0.5, 1.0, like.size) * signs

    def _scales(self) -> Vector:
        """How far each entry may move: by its own size, or that of its array if it is tiny."""
        scales = []
        for leaf in self.inputs.leaves:
            size = np.nan_to_num(np.abs(_real(leaf)), nan=0.0, posinf=0.0)
            scales.append(np.maximum(size, 0.01 * size.max(initial=0) or 1.0))
        return np.concatenate(scales)

    def _run(self, fn: Any, x: Vector, is_wide: bool = False, **more: Any) -> Any:
        """Call `fn` on arguments of its own, and leave the global generators as they were."""
        arguments: dict[Any, Any] = {
            key: _copied(value) for key, value in self.call.arguments.items()
        }
        moved = nested(tuple(arguments[key] for key in self.call.keys))
        parts = moved.rebuilt(_shaped(x, self.inputs.leaves, is_wide), keep=True)
        arguments.update(zip(self.call.keys, parts, strict=True))
        args = [arguments.pop(k) for k in range(self.call.count)]
        states = np.random.get_state(), random.getstate()
        try:
            return fn(*args, **arguments, **more)
        finally:
            np.random.set_state(states[0])
            random.setstate(states[1])

    def _derivative(self, mode: str) -> Evaluator:
        wrt = tuple(self.call.keys)
        return Evaluator(self.fn, self.call.request._replace(mode=mode, wrt=wrt))

    def _tangent(self, direction: Vector) -> dict[str, Any]:
        return {"tangent": self.inputs.rebuilt(_shaped(direction, self.inputs.leaves))}

    def _cotangent(self, weights: Vector) -> dict[str, Any]:
        return {"cotangent": self.output.rebuilt(_shaped(weights, self.output.leaves))}

    def derived(self, mode: str) -> Any:
        """A derivative in a random direction, as a function of the same arguments."""
        if mode == "forward":
            derivative, given = self._derivative("tangent"), self._tangent(self.direction)
        else:
            derivative, given = self._derivative("adjoint"), self._cotangent(self.weights)
        return lambda *args, **kwargs: derivative(*args, **kwargs, **given)[1]

    def _along(self, start: int, stop: int) -> Vector:
        direction = np.zeros_like(self.x)
        direction[start:stop] = self.direction[start:stop]
        return direction

    def _value(self, x: Vector) -> tuple[Vector, float]:
        """The result and its precision. Outside the function's domain it is NaN."""
        try:
            with np.errstate(all="ignore"):
                leaves = nested(self._run(self.fn, x, is_wide=True)).leaves
        except _OUTSIDE:
            leaves = []
        y = _flat(leaves)
        return y if y.shape == self.y.shape else np.full_like(self.y, np.nan), _precision(leaves)

    def _slope(self, start: int, stop: int) -> tuple[Vector, Vector]:
        """The change of each output along some inputs, and an estimate of its error.

        Central differences are extrapolated from shrinking steps, until rounding takes over.
        """
        if (start, stop) not in self._slopes:
            direction, step = self._along(start, stop), _FIRST_STEP
            best, error = np.full_like(self.y, np.nan), np.full_like(self.y, np.inf)
            coarse = earlier = best
            is_open = np.isfinite(self.y)
            for _ in range(_MOST_STEPS):
                (up, eps), (down, _) = (self._value(self.x + h * direction) for h in (step, -step))
                with np.errstate(all="ignore"):
                    fine = (up - down) / (2 * step)
                    estimate = fine + (fine - coarse) / (_SHRINK**2 - 1)
                    rounding = eps * (np.abs(up) + np.abs(down)) / step
                    doubt = np.abs(estimate - earlier) + rounding
                is_better = is_open & (doubt < error)
                best, error = np.where(is_better, estimate, best), np.where(is_better, doubt, error)
                is_open &= ~(error <= np.maximum(1e-3 * self.rtol * np.abs(best), 4 * rounding))
                is_open &= is_better | ~(error < 1e-2 * np.abs(best))
                if not is_open.any():
                    break
                coarse, earlier, step = fine, estimate, step / _SHRINK
            self._slopes[start, stop] = best, error
        return self._slopes[start, stop]

    def _pushed(self, start: int, stop: int) -> Vector:
        given = self._tangent(self._along(start, stop))
        value, tangent = self._run(self._derivative("tangent"), self.x, **given)
        self._compare_value(value, "forward")
        return _flat(self.output.matched(tangent, "tangent"))

    def _pulled(self, weights: Vector) -> Vector:
        value, gradient = self._run(self._derivative("adjoint"), self.x, **self._cotangent(weights))
        self._compare_value(value, "reverse")
        return _flat(self.inputs.matched(gradient, "gradient"))

    def _compare_value(self, value: Any, mode: str) -> None:
        y = _flat(nested(value).leaves)
        floor = self.rtol * np.max(np.abs(self.y), initial=0, where=np.isfinite(self.y)) + self.atol
        if y.shape != self.y.shape or not np.allclose(y, self.y, self.rtol, floor, equal_nan=True):
            raise Disagreement(
                f"{mode} mode gives another value than the plain call. A check needs a function "
                "that gives the same result each time, and custom rules that return its value."
            )

    def _is_close(self, got: Any, want: Any, error: Any, size: Any) -> Any:
        floor = 100 * self.precision * np.max(np.abs(want), initial=0, where=np.isfinite(want))
        return np.abs(got - want) <= self.rtol * size + 10 * error + floor + self.atol

    def check(self, mode: str, title: str) -> None:
        is_finite = np.isfinite(self.y)
        if not is_finite.all():
            name = self._output_name(int(np.argmin(is_finite)))
            raise Disagreement(f"{title} cannot be checked: {name} is {self.y[~is_finite][0]}")
        compare = self._forward if mode == "forward" else self._reverse(self.weights)
        for start, stop in self._groups():
            if compare(start, stop) is not None:
                # The derivative is linear in the direction, so halving finds an entry to blame.
                while stop - start > 1:
                    middle = (start + stop) // 2
                    halves = [(start, middle), (middle, stop)]
                    wrong = next((half for half in halves if compare(*half) is not None), None)
                    if wrong is None:
                        break
                    start, stop = wrong
                raise Disagreement(self._report(mode, title, start, stop))

    def _groups(self) -> list[tuple[int, int]]:
        """The ranges of entries that move together: single ones, else whole arrays, else more."""
        edges = np.cumsum([0, *(_real(leaf).size for leaf in self.inputs.leaves)])
        if self.x.size <= _MOST_GROUPS:
            edges = np.arange(self.x.size + 1)
        kept = np.linspace(0, len(edges) - 1, min(len(edges), _MOST_GROUPS + 1)).astype(int)
        points = np.unique(edges[kept]).tolist()
        return list(zip(points, points[1:], strict=False))

    def _forward(self, start: int, stop: int) -> tuple[int, float, float] | None:
        """The output that disagrees, with both slopes."""
        got, (want, error) = self._pushed(start, stop), self._slope(start, stop)
        wrong = np.flatnonzero(~self._is_close(got, want, error, np.abs(want)))
        return (int(wrong[0]), got[wrong[0]], want[wrong[0]]) if wrong.size else None

    def _reverse(self, weights: Vector) -> Callable[[int, int], tuple[Any, Any] | None]:
        gradient = functools.cache(lambda: self._pulled(weights))

        def compare(start: int, stop: int) -> tuple[Any, Any] | None:
            got = gradient()[start:stop] @ self.direction[start:stop]
            slopes, errors = (part[weights != 0] for part in self._slope(start, stop))
            used = weights[weights != 0]
            want, error, size = used @ slopes, np.abs(used) @ errors, np.linalg.norm(used * slopes)
            return None if self._is_close(got, want, error, size) else (got, want)

        return compare

    def _output_name(self, place: int) -> str:
        return _entry_name(
            [*_leaf_names(self.output.root, "result", set())], self.output.leaves, place
        )

    def _report(self, mode: str, title: str, start: int, stop: int) -> str:
        if mode == "forward":
            place, got, want = self._forward(start, stop) or (0, np.nan, np.nan)
            output, scale = self._output_name(place), 1.0
        else:
            got, want, output, scale = self._blame_output(start, stop)
        seen: set[int] = set()
        pairs = zip(self.call.keys, self.inputs.root, strict=True)
        names = [n for key, part in pairs for n in _leaf_names(part, self.call.name(key), seen)]
        entry = _entry_name(names, self.inputs.leaves, start)
        if stop - start > 1:
            entry = f"a direction in {entry} to {_entry_name(names, self.inputs.leaves, stop - 1)}"
        else:
            scale *= self.direction[start]
        got, want = got / scale + 0.0, want / scale + 0.0
        if np.isnan(want):
            return (
                f"{title} cannot be checked: finite differences give no derivative of {output} "
                f"with respect to {entry}, for which s2s gives {got:.10g}.\n"
                + self._why_no_differences(start, stop)
            )
        with np.errstate(all="ignore"):
            relative = np.abs(got - want) / np.maximum(abs(got), abs(want))
        return (
            f"{title} disagrees with finite differences on the derivative of {output} with respect "
            f"to {entry}:\n  s2s          {got:.10g}\n  differences  {want:.10g}\n"
            f"  off by       {abs(got - want):.3g} (relative {relative:.3g}, rtol {self.rtol:g})"
            + self._hint(start, stop)
            + "\n`s2s.debug_nans()` finds the line that makes it." * (not np.isfinite(got))
        )

    def _blame_output(self, start: int, stop: int) -> tuple[float, float, str, float]:
        low, high = 0, self.y.size
        found = self._reverse(self.weights)(start, stop)
        while high - low > 1:
            middle, places = (low + high) // 2, np.arange(self.y.size)
            for half in ((low, middle), (middle, high)):
                weights = np.where((half[0] <= places) & (places < half[1]), self.weights, 0.0)
                if (narrower := self._reverse(weights)(start, stop)) is not None:
                    (low, high), found = half, narrower
                    break
            else:
                break
        assert found is not None
        if high - low > 1:
            return *found, "a random sum of the results", 1.0
        return *found, self._output_name(low), self.weights[low]

    def _why_no_differences(self, start: int, stop: int) -> str:
        direction = self._along(start, stop)
        smallest = _FIRST_STEP / _SHRINK ** (_MOST_STEPS - 1)
        for step in (smallest, -smallest):
            try:
                with np.errstate(all="ignore"):
                    moved = self._run(self.fn, self.x + step * direction, is_wide=True)
                y = _flat(nested(moved).leaves)
            except _OUTSIDE as error:
                what = f"raises {error!r}"
            else:
                if y.shape == self.y.shape and np.isfinite(y).all():
                    continue
                is_alike = y.shape == self.y.shape
                what = f"gives {y[~np.isfinite(y)][0]}" if is_alike else "gives another shape"
            return (
                f"A step to one side {what}, so the point is on the edge of "
                "the function's domain. Check at another."
            )
        return "The function's values near the point are too large or too erratic to subtract."

    def _hint(self, start: int, stop: int) -> str:
        """Whether the point, rather than the derivative, is at fault."""
        direction, step = self._along(start, stop), 1e-6
        (up, _), (here, _), (down, _) = (
            self._value(self.x + h * direction) for h in (step, 0, -step)
        )
        if not np.isfinite(up + down).all():
            return "\nThe point is on the edge of the function's domain. Check at another."
        right, left = up - here, here - down
        if np.max(np.abs(right - left)) > 0.01 * np.max(np.abs(right) + np.abs(left)):
            return "\nThe slopes on the two sides differ, so this may be a kink. Try another point."
        return ""


def _copied(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error):  # it holds a file, a lock or a module
        return value
