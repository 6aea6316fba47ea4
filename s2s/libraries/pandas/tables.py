"""Making, selecting from and changing Series and DataFrames that hold values which vary."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from s2s.dynamic.shadows import address
from s2s.extend.tracking import (
    Level,
    ahead_of_its_rule,
    getters,
    methods,
    replaces,
    signature_of,
    varies,
)
from s2s.ir.primitive import Function
from s2s.libraries.pandas.private import MANAGER, SLICE_OF_LABELS, columns_of
from s2s.libraries.pandas.provenance import (
    INDEXERS,
    TABLES,
    Table,
    is_inexact,
    is_view,
    mapped,
    moved,
    plain_call,
)

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
_MANAGER = MANAGER.find() or ()
_MOVERS = """
__array__ __copy__ __deepcopy__ __getattr__ __getitem__ add_prefix add_suffix align asfreq astype
bfill combine_first copy drop droplevel dropna ffill fillna filter get head infer_objects item join
mask melt merge pivot reindex reindex_like rename rename_axis repeat reset_index select_dtypes
set_axis set_index shift sort_index squeeze stack swaplevel tail take to_dict to_frame to_list
to_numpy tolist transpose truncate unstack where xs
"""
_QUESTIONS = """
all any argmax argmin argsort between count duplicated eq equals first_valid_index ge gt idxmax
idxmin isin isna isnull keys last_valid_index le lt ne notna notnull nunique rank round __round__
"""


def table_methods(names: str) -> list[Any]:
    return methods(TABLES, names)


@replaces(
    *getters(TABLES, "at axes dtype dtypes empty iat iloc loc name ndim shape size"),
    pd.api.types.infer_dtype,
)
def described(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    return fn(*args, **kwargs)


@replaces(*table_methods(_QUESTIONS), pd.isna, pd.notna, pd.Index.get_indexer)
def inspected(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A question whose answer is whole, or constant between jumps."""
    level.note_unseen_test()
    return plain_call(fn, *args, **kwargs)


def _table(owner: Any) -> Table:
    return owner.obj if isinstance(owner, INDEXERS) else owner


def _is_function(value: Any) -> bool:
    return callable(value) and not isinstance(value, type)


def _evaluated(level: Level, table: Any, arguments: Any) -> Any:
    """The arguments, fit to be used twice. pandas calls a function among them with the table."""

    def settled(value: Any) -> Any:
        if isinstance(value, Iterator):
            return list(level.iterable(value))
        return level.call(value, table) if table is not None and _is_function(value) else value

    return mapped(arguments, settled)


@replaces(*table_methods(_MOVERS), *getters(TABLES, "T values"), *methods(INDEXERS, "__getitem__"))
def rearranged(level: Level, fn: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    takes_functions = fn.__name__ in ("__getitem__", "mask", "where")
    table = _table(self) if takes_functions else None
    args, kwargs = _evaluated(level, table, (args, kwargs))
    if kwargs.get("inplace"):
        return _change(level, fn, self, args, kwargs)
    return moved(level, fn, self, *args, **kwargs)


def _column(level: Level, fn: Function, table: Table, key: Any) -> Any:
    """A column is a view. Asking whether the table varies would mean reading all its strings."""
    if type(key) is not str:
        return NotImplemented
    labels = table.axes[-1]
    is_single = table.ndim == 2 and labels.nlevels == 1 and labels.is_unique  # nothing is merged
    found = fn(table, key) if is_single else plain_call(fn, table, key)
    return found if is_view(found, table) else NotImplemented


for _fn in (pd.DataFrame.__getitem__, pd.DataFrame.__getattr__):
    ahead_of_its_rule(_fn, _column)


@replaces(pd.concat, pd.melt, pd.merge, pd.pivot, pd.to_numeric)
def combined(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = _evaluated(level, None, (args, kwargs))
    return moved(level, fn, *args, **kwargs)


@replaces(pd.to_timedelta, pd.to_datetime, pd.TimedeltaIndex.__new__, pd.DatetimeIndex.__new__)
def as_times(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Their source would turn the floats into ints, which pass for constants."""
    raise NotImplementedError("a time is a whole number of ticks. Keep it as a float instead")


@replaces(pd.Index.__new__)
def new_index(
    level: Level, fn: Function, cls: type, data: Any = None, *args: Any, **kw: Any
) -> Any:
    """pandas would convert a list of floats out of sight."""
    if type(data) in (list, tuple) and all(isinstance(item, float) for item in data):
        data = level.call(np.array, data)
    return level.by_kind(fn, (cls, data, *args), kw)


@replaces(pd.Series.__init__, pd.DataFrame.__init__)
def construct(level: Level, fn: Function, self: Table, /, *args: Any, **kwargs: Any) -> None:
    def make(*args: Any, **kwargs: Any) -> Table:
        fn(made := object.__new__(type(self)), *args, **kwargs)
        return made

    if args and isinstance(args[0], _MANAGER):
        fn(self, *args, **kwargs)
    else:
        for name, value in vars(combined(level, make, *args, **kwargs)).items():
            if isinstance(value, pd.Flags):  # they refer to their table
                value = pd.Flags(self, allows_duplicate_labels=value.allows_duplicate_labels)
            self.__dict__[name] = value


@replaces(*table_methods("__iter__ items iterrows itertuples"))
def iterated(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Iterator[Any]:
    def listed(*args: Any, **kwargs: Any) -> list[Any]:
        items = list(fn(*args, **kwargs))
        # Each call of `itertuples` makes a class of its own.
        return [*map(tuple, items)] if fn.__name__ == "itertuples" else items

    items: list[Any] = moved(level, listed, *args, **kwargs)
    if fn.__name__ == "itertuples" and items:
        cls = type(next(plain_call(fn, *args, **kwargs)))
        return iter([*map(getattr(cls, "_make", cls), items)])
    return iter(items)


def _change(level: Level, fn: Function, target: Any, args: Any, kwargs: Any) -> Any:
    """Make the change in a copy, with derivatives. Then make it for real, and write those in."""

    def changed(target: Any, *args: Any, **kwargs: Any) -> Table:
        # pandas counts the references to it, and warns of writes to a temporary.
        held = [_table(target).copy(not _COPIES_ON_WRITE)] * 4
        fn(mapped(target, lambda _: held[0]), *args, **kwargs)
        return held[0]

    wanted = columns_of(moved(level, changed, target, *args, **kwargs))
    return changed_to(level, wanted, fn, target, *args, **kwargs)


def changed_to(
    level: Level, wanted: list[Any], fn: Function, target: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """Make a call that changes `target`, and give its columns the derivatives of `wanted`.

    Those are bare arrays: while a copy of a table lives, pandas does not write to its memory.
    """
    result = fn(target, *args, **kwargs)
    for column, source in zip(columns_of(_table(target)), wanted, strict=True):
        if not isinstance(column, np.ndarray) or address(column) == address(source):
            continue
        if is_inexact(column) and varies(level, column, source):
            level.call(np.copyto, column, source)
        elif column.dtype == object and varies(level, source):
            column[...] = source
    return result


@replaces(
    *table_methods("__setitem__ __delitem__ insert update"), *methods(INDEXERS, "__setitem__")
)
def written(level: Level, fn: Function, self: Any, /, *args: Any, **kwargs: Any) -> None:
    if fn.__name__ == "__setitem__":
        args = (_evaluated(level, _table(self), args[0]), args[1])
    _change(level, fn, self, *_evaluated(level, None, (args, kwargs)))


@replaces(pd.DataFrame.assign)
def assign(level: Level, fn: Function, self: Table, /, **columns: Any) -> Table:
    for name, value in columns.items():
        self = moved(level, fn, self, **{name: _evaluated(level, self, value)})
    return self if columns else moved(level, fn, self)


@replaces(*table_methods("sort_values nlargest nsmallest drop_duplicates"))
def chosen_rows(level: Level, fn: Function, self: Table, /, *args: Any, **kwargs: Any) -> Any:
    """A choice of rows that depends on the values, which their numbers could not make."""
    if kwargs.get("axis") in (1, "columns") or kwargs.get("inplace"):
        raise NotImplementedError("it is followed only by rows, and without `inplace`")
    renumbers = kwargs.pop("ignore_index", False)
    numbered = fn(self.reset_index(drop=True), *args, **kwargs)
    result = moved(level, type(self).take, self, numbered.index.to_numpy())
    return moved(level, type(self).reset_index, result, drop=True) if renumbers else result


def with_results(level: Level, call: Function, holder: Any, results: list[Any]) -> Any:
    """What `call(holder, function)` makes of a function that returns `results`, one by one."""

    def replayed(holder: Any, results: list[Any]) -> Any:
        waiting = results[::-1]

        def answer(*_: Any, **__: Any) -> Any:
            if not waiting:
                raise NotImplementedError("pandas calls the function more than once for a part")
            return waiting.pop()

        combined = call(holder, answer)
        if waiting:
            raise NotImplementedError("pandas does not call the function for every part")
        return combined

    return moved(level, replayed, holder, results)


def _items(level: Level, series: Table) -> list[Any]:
    return list(moved(level, pd.Series.tolist, series))


@replaces(pd.Series.map)
def map_series(level: Level, fn: Function, self: Table, /, *args: Any, **kwargs: Any) -> Table:
    _, function, *_ = (bound := signature_of(fn).bind(self, *args, **kwargs)).arguments.values()
    if not _is_function(function) and not isinstance(function, type):
        if varies(level, self):
            raise NotImplementedError("it looks up keys that vary")
        return moved(level, fn, self, *args, **kwargs)
    skips, options = bound.arguments.get("na_action"), bound.arguments.get("kwargs", {})
    items = [item for item in _items(level, self) if not (skips and pd.isna(item))]
    results = [level.call(function, item, **options) for item in items]
    return with_results(level, functools.partial(fn, na_action=skips), self, results)


@replaces(pd.DataFrame.map)
def map_frame(
    level: Level, fn: Function, self: Table, /, func: Any, *args: Any, **kwargs: Any
) -> Any:
    columns = iterated(level, pd.DataFrame.items, self)
    results = [level.call(column.map, func, *args, **kwargs) for _, column in columns]
    return with_results(level, pd.DataFrame.apply, self, results)


@replaces(*table_methods("apply"))
def apply(level: Level, fn: Function, self: Table, /, *args: Any, **kwargs: Any) -> Any:
    options = dict(signature_of(fn).bind(self, *args, **kwargs).arguments)
    function, extra, named = options.pop("func"), options.pop("args", ()), options.pop("kwargs", {})
    del options["self"]
    defaults = signature_of(fn).parameters
    options = {name: value for name, value in options.items() if value != defaults[name].default}
    if isinstance(function, np.ufunc):
        return level.call(function, self, *extra, **named)
    if not callable(function) or not options.keys() <= {"axis", "result_type"} or self.empty:
        raise NotImplementedError("it is followed for one function, with `axis` and `args`")
    if self.ndim == 1:
        parts = _items(level, self)
    else:
        by_rows = options.get("axis") in (1, "columns")
        parts = [
            part
            for _, part in iterated(
                level, type(self).iterrows if by_rows else type(self).items, self
            )
        ]
    results = [level.call(function, part, *extra, **named) for part in parts]
    return with_results(level, functools.partial(fn, **options), self, results)


@replaces(*table_methods("agg aggregate transform"))
def by_name(
    level: Level,
    fn: Function,
    self: Table,
    /,
    func: Any = None,
    axis: Any = 0,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if not isinstance(func, str):
        raise NotImplementedError("it is followed for the name of one method")
    if axis not in (0, "index", "rows"):
        kwargs["axis"] = axis
    return level.call(getattr(self, func), *args, **kwargs)


@replaces(SLICE_OF_LABELS.find())
def sliced_labels(level: Level, fn: Function, self: Any, slobj: slice) -> Any:
    """A slice is a view, so it has its derivatives already."""
    return fn(self, slobj)
