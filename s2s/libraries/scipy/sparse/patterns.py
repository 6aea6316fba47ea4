"""Give the program the very matrices that a plain call would.

SciPy drops entries that are zero, but one that varies still has a derivative. So the rules work on
*complete* matrices, which store all that varies, and the program gets what SciPy makes of the
plain values. Where that lacks an entry, the complete matrix is kept behind a veil.
"""

from __future__ import annotations

import functools
import operator
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from s2s.dynamic.blame import Origin, Veil, origin_here
from s2s.dynamic.shadows import base_of
from s2s.dynamic.veils import require_still
from s2s.extend.tracking import Level, as_array, varies
from s2s.ir.primitive import Function
from s2s.libraries.scipy.private import ENTRIES_FIELD, dok_entries
from s2s.libraries.scipy.sparse.compiled import Sparse
from s2s.libraries.scipy.sparse.provenance import (
    ITEMWISE,
    as_items,
    entries,
    placed,
    places_in,
    stored_items,
)
from s2s.rules.registry import Array

_INDICES = ("indices", "indptr", "coords", "offsets", "rows")
_FIELDS = ("data", ENTRIES_FIELD, *_INDICES)
_WHY = (
    "SciPy has dropped zeros from it that move with the input, or stores an entry in parts.\n"
    "Build it from `(values, (rows, cols))`, which keeps zeros, or call `sum_duplicates`."
)


def what_is_stored() -> Origin:
    return origin_here("what a sparse matrix stores", _WHY, [])


@dataclass(eq=False)
class _Pattern(Veil):
    """The veil of some matrices that share their fields."""

    level: Any = None
    matrices: dict[Any, tuple[Sparse, Sparse]] = field(default_factory=dict)
    """By `_key`, each one without its fields, which must be free to die, and its complete form."""

    def cover(self, a: Sparse, full: Sparse) -> None:
        a.__dict__.update({name: self._own(value) for name, value in _fields(a).items()})
        for each in self.level.lineage:
            for part in _parts(a):
                each.table.poison(part, self)
        bare = shallow(a)
        bare.__dict__.update({name: id(value) for name, value in _fields(a).items()})
        for key in [key for key, pair in self.matrices.items() if pair[1] is full]:
            del self.matrices[key]
        self.matrices[_key(a)] = bare, full

    def _own(self, value: Any) -> Any:
        """A field that is veiled already, or else a copy, which can be nobody else's."""
        if id(value) in self.level.table.poisoned:
            return value
        if isinstance(value, np.ndarray) and value.shape == np.shape(base := base_of(value)):
            if id(base) in self.level.table.poisoned and value.strides == base.strides:
                return base
        return tuple(map(self._own, value)) if type(value) is tuple else _copy(value)

    def lift(self) -> None:
        held, alive = self.level.table.poisoned, []
        while self.matrices:
            a, full = self.matrices.popitem()[1]
            if all(key in held and held[key][1] is self for key in _fields(a).values()):
                a.__dict__.update({name: held[key][0] for name, key in _fields(a).items()})
                alive.append((a, full))
        for each in self.level.lineage:
            for part in [part for a, _ in alive for part in _parts(a)]:
                each.table.poisoned.pop(id(part), None)
        for a, full in alive:
            require_still(self.level, _fill(self.level, a, full), what_is_stored())


def _fields(a: Sparse) -> dict[str, Any]:
    return {name: vars(a)[name] for name in _FIELDS if name in vars(a)}


def _parts(a: Sparse) -> list[Any]:
    return [*_fields(a).values(), *vars(a).get("coords", ())]


def _key(a: Sparse) -> Any:
    """The same for a shallow copy."""
    return type(a), a.shape, *map(id, _fields(a).values())


def _veil_of(level: Level, a: Sparse) -> _Pattern | None:
    found = level.veil_on(_parts(a))
    return found if isinstance(found, _Pattern) and found.matrices else None


def complete(level: Level, a: Any) -> Any:
    """The complete form of a matrix. Anything else is left as it is."""
    veil = _veil_of(level, a) if sparse.issparse(a) else None
    if veil is None:
        return a
    if _key(a) in veil.matrices:
        return veil.matrices[_key(a)][1]
    veil.lift()  # the program has replaced a field
    return a


def hide(level: Level, a: Sparse, full: Sparse) -> None:
    veil = _veil_of(level, a) or _Pattern(**vars(what_is_stored()), level=level)
    veil.cover(a, full)


def _fill(level: Level, a: Sparse, full: Sparse) -> Array:
    """Give the entries of `a` their derivatives. Returns the values that have no place."""
    keys, values = entries(level, full)
    stored, places = placed(a)
    is_single = (np.diff(stored, prepend=-1) != 0) & (np.diff(stored, append=-1) != 0)
    own, has_place = places_in(stored[is_single], keys)
    places, theirs = places[is_single][own[has_place]], np.flatnonzero(has_place)
    found = as_array(level, level.call(np.take, values, theirs), a.dtype)
    if a.format in ITEMWISE:
        holders = [(dok_entries(a), key) for key in a.keys()] if a.format == "dok" else _cells(a)
        for place, item in zip(places, as_items(level, a, found), strict=True):
            holder, key = holders[place]
            holder[key] = item
    else:
        level.call(operator.setitem, a.data, np.unravel_index(places, a.data.shape), found)
    return level.call(np.take, values, np.flatnonzero(~has_place))


def _cells(a: Sparse) -> list[tuple[list[Any], int]]:
    return [(row, k) for row in a.data for k in range(len(row))]


def _is_alike(a: Sparse, b: Sparse) -> bool:
    """Whether the two store the same positions in the same order."""
    if (a.format, a.shape, a.dtype) != (b.format, b.shape, b.dtype):
        return False
    if a.format == "dok":
        return [*a.keys()] == [*b.keys()]
    names = [name for name in _INDICES if name in vars(a)]
    return a.data.shape == b.data.shape and all(
        np.array_equal(vars(a)[name], vars(b)[name]) for name in names
    )


def attach(level: Level, a: Sparse, full: Sparse) -> Sparse:
    """Give `a`, which SciPy has made from plain values, the derivative of its complete form."""
    name = ENTRIES_FIELD if a.format == "dok" else "data"
    if _veil_of(level, a) is not None:
        hide(level, a, full)
    elif a.dtype.kind not in "fc" or (a.format not in ITEMWISE and varies(level, a.data)):
        pass  # it has no derivative, or shares the memory of an operand
    elif _is_alike(a, full):
        a.__dict__[name] = vars(full)[name]
    elif varies(level, full):
        stored, keys = placed(a)[0], placed(full)[0]
        if np.all(np.diff(stored) != 0) and places_in(stored, keys)[1].all():
            a.__dict__[name] = _copy(vars(a)[name])
            _fill(level, a, full)
        else:
            hide(level, a, full)
    return a


def shallow(a: Sparse) -> Sparse:
    twin = a.__new__(type(a))
    twin.__dict__.update(vars(a))
    return twin


def copied(a: Sparse) -> Sparse:
    """A copy with the same order and flags. Only LIL and DOK items keep their derivatives."""
    twin = shallow(a)
    for name, value in _fields(a).items():
        twin.__dict__[name] = _copy(value)
    return twin


def _copy(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_copy, value))
    is_lists = isinstance(value, np.ndarray) and value.dtype == object
    return np.frompyfunc(list, 1, 1)(value) if is_lists else value.copy()


def _mapped(value: Any, change: Callable[[Sparse], Any]) -> Any:
    """`value`, with `change` applied to the matrices in it."""
    if sparse.issparse(value):
        return change(value)
    if type(value) is dict:
        return {name: _mapped(item, change) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_mapped(item, change) for item in value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.frompyfunc(lambda item: _mapped(item, change), 1, 1)(value)
    return value


class PlainCall:
    """A call of SciPy itself. It gets copies of what varies, since it may sort its operands."""

    def __init__(self, level: Level, args: Any, kwargs: Any) -> None:
        self.level = level
        self.copies: dict[int, tuple[Sparse, Sparse]] = {}
        self.veiled: list[tuple[Sparse, Sparse]] = []
        self.args, self.kwargs = _mapped((args, kwargs), self._stand_in)

    def _stand_in(self, a: Sparse) -> Sparse:
        if (full := complete(self.level, a)) is not a:
            self.veiled.append((a, full))
            return a
        if id(a) not in self.copies:
            self.copies[id(a)] = a, copied(a)
        return self.copies[id(a)][1]

    def run(self, fn: Function) -> Any:
        """Its result. The operands are left as it leaves their copies."""
        with warnings.catch_warnings(action="ignore"):  # the rule has given them
            result = fn(*self.args, **self.kwargs)
        for a, full in self.veiled:  # it may have new fields
            hide(self.level, a, full)
        for a, twin in self.copies.values():
            if not _is_alike(twin, a):
                full, a.__dict__ = shallow(a), dict(vars(twin))
                attach(self.level, a, full)
            if result is twin:
                result = a
            elif _shares_data(result, twin):
                result.data = a.data
        return result


def _shares_data(a: Any, b: Sparse) -> bool:
    if not sparse.issparse(a) or b.format == "dok" or a.format == "dok":
        return False
    return a.data.shape == b.data.shape and np.shares_memory(a.data, b.data)


def _is_finite(result: Any) -> bool:
    if sparse.issparse(result):
        result = stored_items(result) if result.format in ITEMWISE else result.data
    elif not isinstance(result, np.ndarray | np.generic):
        return True
    return bool(np.isfinite(result).all())


def on_complete(rule: Function) -> Function:
    """Make a rule of one that takes complete matrices and may return some."""

    @functools.wraps(rule)
    def wrapped(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
        veils: list[_Pattern] = []

        def completed(a: Sparse) -> Sparse:
            if (full := complete(level, a)) is not a:
                veils.append(_veil_of(level, a))  # type: ignore[arg-type]
            return full

        given, named = _mapped((args, kwargs), completed)
        found = rule(level, fn, *given, **named)
        is_many = type(found) in (list, tuple)
        parts = [complete(level, part) for part in (found if is_many else [found])]
        if veils and not all(map(_is_finite, parts)):  # a dropped zero may have met an infinity
            for veil in veils:
                veil.lift()
            return wrapped(level, fn, *args, **kwargs)
        if not any(map(sparse.issparse, parts)):
            return found
        plain = PlainCall(level, args, kwargs).run(fn)
        if not is_many:
            return plain if args and plain is args[0] else attach(level, plain, parts[0])
        pairs = zip(plain, parts, strict=True)
        return type(found)(attach(level, a, b) if sparse.issparse(b) else b for a, b in pairs)

    return wrapped


def changing_complete(rule: Function) -> Function:
    """The same for a method that changes its matrix."""

    @functools.wraps(rule)
    def wrapped(level: Level, fn: Function, self: Sparse, /, *args: Any, **kwargs: Any) -> Any:
        call = PlainCall(level, (self, *args), kwargs)
        (full, *given), named = _mapped(((self, *args), kwargs), lambda a: complete(level, a))
        if rule(level, fn, full, *given, **named) is NotImplemented:
            return NotImplemented
        return call.run(fn)

    return wrapped
