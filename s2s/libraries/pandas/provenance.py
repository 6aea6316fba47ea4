"""Learn from pandas itself where an operation puts the values that vary.

The operation is run twice: as it is, and with a number in place of each value that varies. Where
the results differ, the number says which value stands there. So labels, alignment, dtypes and
errors are pandas' own, and an operation that did more than move values fails the comparison.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import typing as holders

from s2s.dynamic.blame import origin_here
from s2s.dynamic.shadows import SCALARS, base_of
from s2s.dynamic.veils import is_still
from s2s.extend.tracking import Level, as_array, joined, varies
from s2s.frontend.origins import is_named_tuple
from s2s.ir.primitive import Function
from s2s.libraries.pandas.private import CACHE_FIELD, blocks_of, columns_in, columns_of, own_values
from s2s.rules.registry import Array
from s2s.runtime.helpers import new_object

Table = Any
"""A Series or a DataFrame."""
TABLES = (pd.Series, pd.DataFrame)
INDEXERS = tuple(type(getattr(pd.Series(), name)) for name in ("loc", "iloc", "at", "iat"))
GROUPS = (holders.SeriesGroupBy, holders.DataFrameGroupBy)
_WINDOWS = (holders.Rolling, holders.Expanding, holders.ExponentialMovingWindow, holders.Window)
_NOT_MOVED = "here pandas uses values that vary as labels or keys, or converts them"


def is_inexact(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "fc"


def is_inexact_index(value: Any) -> bool:
    """Arithmetic on a table's labels, as in `rate * table.index`, makes such an Index."""
    return type(value) is pd.Index and is_inexact(value.values)


def _index_like(index: Any, values: Array) -> Any:
    return pd.Index(values, name=index.name, copy=False)


def holding(holder: Any, table: Table) -> Any:
    """A group-by or a window like `holder`, on another table and with nothing cached."""
    fields = {name: value for name, value in vars(holder).items() if name != CACHE_FIELD}
    return new_object(type(holder), {**fields, "obj": table})


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value`, with `change` applied to the tables and to all else that is not a container."""
    if isinstance(value, INDEXERS):
        indexer = getattr(change(value.obj), value.name)
        return indexer if getattr(value, "axis", None) is None else indexer(value.axis)
    if isinstance(value, GROUPS + _WINDOWS):
        return holding(value, change(value.obj))
    if type(value) is dict:
        return {key: mapped(item, change) for key, item in value.items()}
    if type(value) in (list, tuple) or is_named_tuple(type(value)):
        return _like(value, [mapped(item, change) for item in value])
    return change(value)


def _like(sequence: Any, items: list[Any]) -> Any:
    return getattr(type(sequence), "_make", type(sequence))(items)


def plain_call(fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call it on shallow copies: pandas may merge a table's columns into memory that is unknown."""
    args, kwargs = mapped((args, kwargs), lambda v: v.copy(False) if isinstance(v, TABLES) else v)
    return fn(*args, **kwargs)


def _patched(plain: Array, is_moved: Array, source: Array, places: Array) -> Array:
    result = plain.copy("K")
    result[is_moved] = np.ravel(source)[places]
    return result


def _item(source: Array, place: int, cls: Any) -> Any:
    return cls(np.ravel(source)[place])


class _Numbering:
    """Value `k` has the number `k + 0.5`, which no int column can hold. NaN stays NaN."""

    def __init__(self, level: Level) -> None:
        self.level, self.count = level, 0
        self.parts: list[Array] = []

    def numbers(self, values: Array) -> Array:
        codes = np.arange(self.count + 0.5, self.count + values.size).reshape(values.shape)
        self.parts.append(values)
        self.count += values.size
        # A number must differ from its value, in any precision.
        codes = np.where(np.abs(codes - values.real) < 0.01 * codes, -codes, codes)
        return np.where(np.isnan(values), np.nan, codes).astype(values.dtype)

    def encoded(self, value: Any) -> Any:
        if isinstance(value, TABLES):
            twin = value.copy(False)
            for block in blocks_of(twin):
                block.values = self.encoded(block.values)
            if any(self.encoded(labels) is not labels for labels in twin.axes):
                raise NotImplementedError(_NOT_MOVED)
            return twin
        if isinstance(getattr(value, "dtype", None), pd.StringDtype):
            return value
        if not varies(self.level, value):
            return value
        if is_inexact(value):
            return self.numbers(value)
        if is_inexact_index(value):
            return _index_like(value, self.numbers(value.values))
        if type(value) in SCALARS:
            return type(value)(self.numbers(as_array(self.level, value)))
        if isinstance(value, np.ndarray) and value.dtype == object:
            return np.frompyfunc(self.encoded, 1, 1)(value)
        raise NotImplementedError(f"values that vary are not followed in a {type(value).__name__}")

    @functools.cached_property
    def source(self) -> Array:
        return joined(self.level, self.parts)

    def places(self, plain: Array, codes: Array) -> Array:
        """Where in the source the values `plain` came from."""
        places = np.abs(codes.real) - 0.5
        if np.all((places % 1 == 0) & (places < self.count)):
            places = places.astype(np.intp)
            found = self.source.flat[places]
            if np.all(
                (found if plain.dtype.kind == "c" else found.real).astype(plain.dtype) == plain
            ):
                return places
        raise NotImplementedError(_NOT_MOVED)

    def array(self, plain: Any, coded: Any) -> Any:
        if plain.shape != coded.shape or plain.dtype != coded.dtype:
            raise NotImplementedError(_NOT_MOVED)
        if is_inexact(plain):
            is_moved = (plain != coded) & ~(np.isnan(plain) & np.isnan(coded))
            if not is_moved.any():
                return plain
            places = self.places(plain[is_moved], coded[is_moved])
            return self.level.call(_patched, plain, is_moved, self.source, places)
        if plain.dtype == object:
            return np.frompyfunc(self.decoded, 2, 1)(plain, coded)
        if plain.dtype.kind not in "iub" and plain.tobytes() != coded.tobytes():
            raise NotImplementedError(_NOT_MOVED)
        return plain

    def constant_labels(self, plain: pd.Index, coded: pd.Index) -> pd.Index:
        """A column of constants seems to vary if it shares a block with others, as times may."""
        if plain.nlevels != coded.nlevels:
            raise NotImplementedError(_NOT_MOVED)
        origin = origin_here("an index", f"{_NOT_MOVED}.", [])
        for k in range(plain.nlevels):
            ours, theirs = plain.get_level_values(k), coded.get_level_values(k)
            if not ours.equals(theirs) and not (
                is_inexact_index(ours)
                and is_still(self.level, self.array(np.array(ours), np.array(theirs)), origin)
            ):
                raise NotImplementedError(_NOT_MOVED)
        return plain.copy(deep=True)

    def table(self, plain: Table, coded: Table) -> Table:
        columns = columns_of(coded)
        if not plain.index.equals(coded.index):
            plain.index = self.constant_labels(plain.index, coded.index)
        pairs = [*zip(plain.axes[1:], coded.axes[1:], strict=False)]
        pairs += zip(columns_of(plain), columns, strict=False)
        if not all(isinstance(a, np.ndarray) or a.equals(b) for a, b in pairs):
            raise NotImplementedError(_NOT_MOVED)
        for block in blocks_of(plain):
            if isinstance(block.values, np.ndarray):
                found = columns[0] if plain.ndim == 1 else [columns[k] for k in columns_in(block)]
                block.values = self.decoded(block.values, np.asarray(found))
        return plain

    def decoded(self, plain: Any, coded: Any) -> Any:
        if plain is coded:
            return plain
        if type(plain) is not type(coded):
            raise NotImplementedError(_NOT_MOVED)
        if isinstance(plain, TABLES):
            return self.table(plain, coded)
        if isinstance(plain, np.ndarray):
            is_view = is_inexact(plain) and varies(self.level, plain)
            return plain if is_view else self.array(plain, coded)
        if isinstance(plain, list | tuple | dict):
            if len(plain) != len(coded) or (isinstance(plain, dict) and [*plain] != [*coded]):
                raise NotImplementedError(_NOT_MOVED)
            if isinstance(plain, dict):
                return {key: self.decoded(item, coded[key]) for key, item in plain.items()}
            return _like(plain, list(map(self.decoded, plain, coded)))
        if type(plain) in SCALARS and plain != coded and not np.isnan([plain, coded]).all():
            place = int(self.places(np.array([plain]), np.array([coded]))[0])
            return self.level.call(_item, self.source, place, type(plain))
        if not pd.api.types.is_scalar(plain) or (isinstance(plain, str) and plain != coded):
            raise NotImplementedError(
                f"values that vary are not followed to a {type(plain).__name__}"
            )
        return plain


def _memory(value: Any) -> Iterator[int]:
    """The identities of the arrays behind a table or an array."""
    arrays = [block.values for block in blocks_of(value)] if isinstance(value, TABLES) else [value]
    return (id(base_of(a) if isinstance(a, np.ndarray) else a) for a in arrays)


def is_view(result: Any, inputs: Any) -> bool:
    """Whether the result lies in the memory of the inputs, and so has its derivatives already."""
    given: list[Any] = []
    mapped(inputs, lambda value: _noted(given, value))
    known = {key for value in given for key in _memory(value)}
    if not isinstance(result, (*TABLES, np.ndarray)) or not known.issuperset(_memory(result)):
        return False
    old = [labels for value in given if isinstance(value, TABLES) for labels in value.axes]
    new = [labels for labels in getattr(result, "axes", ()) if not any(map(labels.is_, old))]
    return all(labels.dtype.kind in "iu" or labels.dtype == "str" for labels in new)


def _noted(found: list[Any], value: Any) -> Any:
    found.append(value)
    return value


def moved(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function whose result holds nothing but constants and values from its arguments."""
    plain = plain_call(fn, *args, **kwargs)
    if is_view(plain, (args, kwargs)):
        return plain
    numbering = _Numbering(level)
    args, kwargs = mapped((args, kwargs), numbering.encoded)
    try:
        coded = fn(*args, **kwargs)
    except (KeyError, ValueError, TypeError):
        raise NotImplementedError(_NOT_MOVED) from None
    return numbering.decoded(plain, coded)


def numbers_of(level: Level, value: Any) -> Array:
    """The array of numbers behind a table, a sequence or a scalar."""
    if type(value) in SCALARS or isinstance(value, int):
        return value
    if isinstance(value, pd.Series | pd.Index) and isinstance(own_values(value), np.ndarray):
        value = own_values(value)
    elif isinstance(value, (*TABLES, pd.Index)):
        value = moved(level, type(value).to_numpy, value)
    array = as_array(level, value)
    if array.dtype == object and all(isinstance(item, Number) for item in array.flat):
        array = moved(level, lambda items: np.array(items.tolist()), array)
    if array.dtype.kind not in "fciub":
        raise NotImplementedError(f"its operand has the dtype {array.dtype}. Select the numbers")
    return array


def _blanked(values: Array, is_missing: Array, wanted: Array) -> Array:
    return np.where(is_missing, wanted, values)


def largest(values: Array) -> float:
    return float(np.abs(values[np.isfinite(values)] * 1.0).max(initial=0.0))


def _agrees(values: Array, wanted: Array, floor: float) -> bool:
    tolerance = np.sqrt(np.finfo(wanted.dtype).eps)
    atol = tolerance * max(largest(wanted), min(floor, 1.0))
    return bool(np.allclose(values, wanted, tolerance, atol, equal_nan=True))


def _checked(level: Level, values: Array, wanted: Array, floor: float) -> Array:
    values = as_array(level, values, wanted.dtype)
    if values.size != wanted.size:
        raise NotImplementedError("these options change the shape of its result")
    values = (
        values if values.shape == wanted.shape else level.call(np.reshape, values, wanted.shape)
    )
    parts = (np.real, np.imag) if wanted.dtype.kind == "c" else (np.real,)
    if all(np.array_equal(part(values), part(wanted), equal_nan=True) for part in parts):
        return values
    if (is_missing := np.isnan(wanted)).all():
        return wanted
    if is_missing.any():
        values = level.call(_blanked, values, is_missing, wanted)
    if not _agrees(values, wanted, floor):
        raise NotImplementedError("with these options or missing values, its rule is not pandas'")
    return values


def labelled(level: Level, template: Any, values: Array, floor: float = 0.0) -> Any:
    """The result that pandas computed, holding `values`, which are the same with derivatives.

    Where terms may cancel, `floor` is their size, and rounding is measured against that too.
    """
    if type(template) in SCALARS:
        return level.call(
            _item, _checked(level, values, np.asarray(template), floor), 0, type(template)
        )
    if is_inexact(template):
        return _checked(level, values, template, floor)
    if is_inexact_index(template):
        return _index_like(template, _checked(level, values, template.values, floor))
    if not isinstance(template, TABLES):
        raise NotImplementedError(f"its result is a {type(template).__name__}")
    if np.size(values) != template.size:
        raise NotImplementedError("these options change the shape of its result")
    values, blocks = as_array(level, values), blocks_of(template)
    if values.shape != template.shape:
        values = level.call(np.reshape, values, template.shape)
    for block in blocks:
        if is_inexact(block.values):
            is_whole = template.ndim == 1 or np.array_equal(
                columns_in(block), range(values.shape[1])
            )
            part = values.T if is_whole else level.call(np.take, values.T, columns_in(block), 0)
            block.values = _checked(level, part, block.values, floor)
        elif not isinstance(block.values, np.ndarray) or block.dtype.kind not in "iub":
            raise NotImplementedError(f"its result has the dtype {block.dtype}")
    return template
