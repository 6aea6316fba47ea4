"""A function from arrays to a tuple of arrays, whose derivatives and maps are such functions too.

Both bridges apply one of these, so each gets every order and every mix of transforms from it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from s2s.api.custom import stop_gradient
from s2s.api.transforms import adjoint, tangent, vmap
from s2s.errors import UnsupportedError

Places = tuple[int, ...]


class Slot:
    """Stands for an array among the arguments or in the result."""

    def __init__(self, place: int) -> None:
        self.place = place


def _changed(tree: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(tree, dict):
        return {key: _changed(part, change) for key, part in tree.items()}
    if not isinstance(tree, tuple | list):
        return change(tree)
    parts = [_changed(part, change) for part in tree]
    return type(tree)(*parts) if hasattr(tree, "_fields") else type(tree)(parts)


def split(tree: Any, is_array: Callable[[Any], bool]) -> tuple[Any, list[Any]]:
    """`tree` with slots for its arrays, and those."""
    arrays: list[Any] = []

    def slot(part: Any) -> Any:
        arrays.extend([part] if is_array(part) else [])
        return Slot(len(arrays) - 1) if is_array(part) else part

    return _changed(tree, slot), arrays


def filled(template: Any, arrays: Any) -> Any:
    return _changed(template, lambda part: arrays[part.place] if isinstance(part, Slot) else part)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic | float | int | complex)


def _numbers(tree: Any) -> tuple[Any, ...]:
    if not isinstance(tree, dict | tuple | list):
        return (np.asarray(tree),) if _is_numeric(tree) else ()
    found: tuple[Any, ...] = ()
    for part in tree.values() if isinstance(tree, dict) else tree:
        found = found + _numbers(part)
    return found


def _require_repeated(again: Any, first: Any) -> None:
    rounding = 1e-3 * np.max(np.abs(np.nan_to_num(first)), initial=0.0)
    if np.any(np.abs(stop_gradient(again) - first) > rounding):
        raise UnsupportedError(_NOT_REPEATED)


_NOT_REPEATED = (
    "a bridged function runs again for its derivative, and gave another value. "
    "Draw random numbers outside it, and pass them in."
)


class Operation:
    def __init__(self, function: Callable[..., tuple[Any, ...]], backend: str) -> None:
        self.function, self.backend = function, backend
        self.origin: tuple[Operation, int, Places, Places] | None = None
        """For a tangent: the operation, and what `pushed` was given."""
        self._derived: dict[Hashable, Operation] = {}

    def __call__(self, *arrays: Any) -> tuple[Any, ...]:
        """The function may write to its arguments, which the library must not see."""
        return tuple(map(np.array, self.function(*map(np.array, arrays))))

    def _kept(self, key: Hashable, make: Callable[[], Any]) -> Operation:
        if key not in self._derived:
            self._derived[key] = Operation(make(), self.backend)
        return self._derived[key]

    def pushed(self, count: int, moving: Places, varying: Places) -> Operation:
        """Takes the arguments, the `varying` outputs, and tangents of the arguments that move."""

        def make() -> Any:
            derivative = tangent(_chosen(self.function, varying), moving, backend=self.backend)

            def push(*given: Any) -> Any:
                first, directions = given[count : count + len(varying)], given[-len(moving) :]
                outputs, tangents = derivative(*given[:count], tangent=directions)
                for again, y in zip(outputs, first, strict=True):
                    _require_repeated(again, stop_gradient(y))
                return tangents

            return push

        made = self._kept(("pushed", count, moving, varying), make)
        made.origin = self, count, moving, varying
        return made

    def pulled(self, count: int, moving: Places, varying: Places) -> Operation:
        """Takes the arguments, the `varying` outputs, and cotangents of those."""

        def make() -> Any:
            derivative = adjoint(_chosen(self.function, varying), moving, backend=self.backend)

            def pull(*given: Any) -> Any:
                first, seeds = given[count : count + len(varying)], given[-len(varying) :]
                outputs, shares = derivative(*given[:count], cotangent=seeds)
                for again, y in zip(outputs, first, strict=True):
                    _require_repeated(again, stop_gradient(y))
                return shares

            return pull

        return self._kept(("pulled", count, moving, varying), make)

    def mapped(self, axes: tuple[int | None, ...]) -> Operation:
        return self._kept(axes, lambda: vmap(self.function, axes, backend=self.backend))


def _chosen(function: Any, places: Places) -> Any:
    def chosen(*arrays: Any) -> Any:
        outputs = function(*arrays)
        return tuple([outputs[k] for k in places])

    return chosen


class Call(Operation):
    """One call of the user's function. Its first run shows the structure of the result."""

    def __init__(self, f: Any, template: Any, backend: str) -> None:
        # The derivatives come later, when the caller may have used its NumPy arrays again.
        kept = _changed(template, lambda part: part.copy() if type(part) is np.ndarray else part)

        def flat(*arrays: Any) -> tuple[Any, ...]:
            args, kwargs = filled(kept, arrays)
            return _numbers(f(*args, **kwargs))

        super().__init__(flat, backend)
        self.f, self.template = f, template
        self.result: Any = None

    def __call__(self, *arrays: Any) -> tuple[Any, ...]:
        args, kwargs = filled(self.template, list(map(np.array, arrays)))
        self.result, outputs = split(self.f(*args, **kwargs), _is_numeric)
        hidden = split(self.result, lambda part: not isinstance(part, Slot | str | None))[1]
        if hidden:
            what = type(hidden[0]).__name__
            raise TypeError(f"a bridged function must return numbers and arrays, not a {what}")
        return tuple(map(np.array, outputs))

    def mapped(self, axes: tuple[int | None, ...]) -> Operation:
        return _Mapped(self, axes)


class _Mapped(Operation):
    """Plain calls, one for each point, which also show the structure of the result."""

    def __init__(self, call: Operation, axes: tuple[int | None, ...]) -> None:
        super().__init__(vmap(call.function, axes, backend=call.backend), call.backend)
        self.call, self.axes = call, axes

    def __call__(self, *arrays: Any) -> tuple[Any, ...]:
        pairs = list(zip(arrays, self.axes, strict=True))
        count = next(np.shape(a)[axis] for a, axis in pairs if axis is not None)
        rows = [
            self.call(*(a if axis is None else np.take(a, k, axis) for a, axis in pairs))
            for k in range(count)
        ]
        return tuple(map(np.stack, zip(*rows, strict=True)))

    def mapped(self, axes: tuple[int | None, ...]) -> Operation:
        return _Mapped(self, axes)
