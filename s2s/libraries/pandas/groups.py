"""Statistics over the groups of a `groupby`, and over rolling, expanding and weighted windows."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import Expanding, ExponentialMovingWindow, Rolling

from s2s.dynamic.blame import origin_here
from s2s.dynamic.reach import reachable
from s2s.dynamic.veils import require_still
from s2s.extend.tracking import Level, methods, replaces, signature_of, varies
from s2s.ir.primitive import Function
from s2s.libraries.pandas import private
from s2s.libraries.pandas.arithmetic import (
    ACCUMULATORS,
    CHANGES,
    STATISTICS,
    call_and_options,
    numeric_part,
    running,
    size_of_terms,
    statistic,
)
from s2s.libraries.pandas.provenance import (
    GROUPS,
    Table,
    holding,
    is_view,
    labelled,
    moved,
    numbers_of,
    plain_call,
)
from s2s.libraries.pandas.tables import table_methods, with_results
from s2s.rules.registry import Array

Groups = Any
_REDUCTIONS = " ".join(STATISTICS)


@replaces(*table_methods("groupby"))
def groupby(
    level: Level, fn: Function, self: Table, /, by: Any = None, *args: Any, **kwargs: Any
) -> Groups:
    groups = fn(self, by, *args, **kwargs)
    keys = private.keys_of(groups)
    for grouper in by if isinstance(by, list) else [by]:
        if isinstance(grouper, pd.Grouper) and grouper.key is not None and self.ndim == 2:
            keys.append(plain_call(operator.getitem, self, grouper.key))
    # They become labels, where no poison could follow. A constant may share a block that varies.
    for key in filter(level.varies, reachable(keys)):
        origin = origin_here("`groupby`", "its keys vary.", keys)
        require_still(level, level.call(np.array, key), origin)
    if groups.obj is not self:  # a `Grouper` has sorted the rows into a copy
        groups.obj = moved(level, lambda table: fn(table, by, *args, **kwargs).obj, self)
    return groups


@replaces(*table_methods("rolling expanding"), *methods(GROUPS, "__getitem__ __getattr__"))
def deferred(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """It computes nothing yet, and holds the table or a view of it."""
    holder = fn(*args, **kwargs)
    if not is_view(holder.obj, args[0]):
        raise NotImplementedError("select the columns before grouping them")
    return holder


@replaces(*methods(GROUPS, "count cumcount idxmax idxmin ngroup rank size"))
def inspected(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    return plain_call(fn, *args, **kwargs)


@replaces(*methods(GROUPS, "bfill ffill first get_group head last shift tail"))
def rearranged(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    return moved(level, fn, *args, **kwargs)


@replaces(*methods(GROUPS, "__iter__"))
def iterated(level: Level, fn: Function, self: Groups) -> Iterator[Any]:
    parts: list[Any] = moved(level, lambda groups: list(fn(groups)), self)
    return iter(parts)


def _grouped(level: Level, groups: Groups) -> Table:
    """The columns that are not keys."""
    return moved(level, private.without_keys, groups)


def _padded(values: Array, rows: Array, is_used: Array) -> Array:
    return np.where(is_used, values[rows], np.nan)


def _runs(level: Level, values: Array, rows: Array, starts: Array, sizes: Array) -> Iterator[Any]:
    """Runs of `rows`, in batches of similar size, so that padding with NaN at most doubles them.

    Each batch is: which runs it has, where in `rows` their members are, and the members' values.
    """
    batches = np.frexp(sizes)[1]
    for batch in np.unique(batches):
        chosen = np.flatnonzero(batches == batch)
        steps = np.arange(max(sizes[chosen].max(), 1))
        is_used = steps < sizes[chosen, None]
        places = np.where(is_used, starts[chosen, None] + steps, -1)
        mask = is_used.reshape(is_used.shape + (1,) * (values.ndim - 1))
        yield chosen, places, level.call(_padded, values, rows[places], mask)


def _over_runs(
    level: Level, reduce: Callable[[Array], Array], values: Array, *runs: Array
) -> Array:
    result = np.full((len(runs[1]), *values.shape[1:]), np.nan, np.result_type(values, 1.0))
    for chosen, _, batch in _runs(level, values, *runs):
        level.call(operator.setitem, result, chosen, reduce(batch))
    return result


def _indexed(groups: Groups) -> Groups:
    twin = holding(groups, groups.obj)
    twin.as_index = True
    return twin


def _members(groups: Groups) -> tuple[Array, Array, Array]:
    """The rows in the order of their groups, and where each group starts, and its size."""
    ids = plain_call(type(groups).ngroup, groups).fillna(-1).to_numpy(np.intp)
    sizes = _indexed(groups).size().to_numpy(np.intp)  # a category may have no rows
    return np.argsort(ids, kind="stable")[np.sum(ids < 0) :], sizes.cumsum() - sizes, sizes


def _by_group(level: Level, name: str, groups: Groups, options: Any) -> tuple[Array, float]:
    """The statistic of each group, and the size of its terms."""
    values = numeric_part(level, _grouped(level, groups), options)
    found = _over_runs(
        level, lambda v: statistic(level, name, v, 1, options), values, *_members(groups)
    )
    return found, size_of_terms(name, values)


@replaces(*methods(GROUPS, _REDUCTIONS))
def reduced(level: Level, fn: Function, self: Groups, /, *args: Any, **kwargs: Any) -> Table:
    if not self.as_index:
        result = reduced(level, fn, _indexed(self), *args, **kwargs)
        return moved(level, type(result).reset_index, result)
    template, options = call_and_options(fn, self, args, kwargs)
    if np.ndim(options.get("q", 0.5)):
        raise NotImplementedError("it is followed for one quantile at a time")
    return labelled(level, template, *_by_group(level, fn.__name__, self, options))


@replaces(*methods(GROUPS, " ".join(ACCUMULATORS)))
def accumulated(level: Level, fn: Function, self: Groups, /, *args: Any, **kwargs: Any) -> Table:
    template, options = call_and_options(fn, self, args, kwargs)
    values, (rows, *runs) = numeric_part(level, _grouped(level, self), options), _members(self)
    result = np.full(values.shape, np.nan, np.result_type(values, 1.0))
    for _, places, batch in _runs(level, values, rows, *runs):
        found = level.call(operator.getitem, running(level, fn.__name__, batch, 1), places >= 0)
        level.call(operator.setitem, result, rows[places[places >= 0]], found)
    return labelled(level, template, result)


@replaces(*methods(GROUPS, " ".join(CHANGES)))
def change(level: Level, fn: Function, self: Groups, /, *args: Any, **kwargs: Any) -> Table:
    template, options = call_and_options(fn, self, args, kwargs)
    if options.get("freq") is not None:
        raise NotImplementedError("within groups it is followed without `freq`")
    before = moved(level, type(self).shift, self, options.get("periods", 1))
    operands = [numbers_of(level, table) for table in (_grouped(level, self), before)]
    with np.errstate(all="ignore"):
        return labelled(level, template, level.call(CHANGES[fn.__name__], *operands))


def _parts(level: Level, fn: Function, groups: Groups) -> list[Table]:
    """The tables that `fn` hands to a function."""

    def collected(groups: Groups) -> list[Table]:
        found: list[Table] = []

        def note(part: Table) -> float:
            found.append(part)
            return 0.0

        fn(groups, note)
        return found

    return list(moved(level, collected, groups))


def _requests(groups: Groups, func: Any, named: dict[str, Any]) -> list[tuple[Any, Any]]:
    """The column and the function for each column of the result of `agg`."""
    if groups.ndim == 1:
        return [(None, each) for each in (named.values() if func is None else func)]
    if func is None:
        return [tuple(pair) for pair in named.values()]
    columns = private.without_keys(holding(groups, groups.obj)).columns
    wanted = func if isinstance(func, dict) else dict.fromkeys(columns, func)
    return [(c, f) for c, fs in wanted.items() for f in (fs if isinstance(fs, list) else [fs])]


def _several(level: Level, fn: Function, groups: Groups, func: Any, named: Any) -> Table:
    if varies(level, func, named):
        raise NotImplementedError("give a function that varies an `agg` call of its own")
    indexed = _indexed(groups)
    template, columns = plain_call(fn, indexed, func, **named), []
    for column, each in _requests(groups, func, named):
        source = indexed if column is None else deferred(level, _column_of, indexed, column)
        columns.append(numbers_of(level, level.call(source.agg, each)))
    result = labelled(level, template, level.call(np.stack, columns, 1), 1.0)  # checked above
    return result if groups.as_index else moved(level, pd.DataFrame.reset_index, result)


def _column_of(groups: Groups, column: Any) -> Groups:
    private.clear_selection(whole := holding(groups, groups.obj))
    return whole[column]


@replaces(*methods(GROUPS, "agg aggregate apply transform"))
def applied(
    level: Level, fn: Function, self: Groups, /, func: Any = None, *args: Any, **kwargs: Any
) -> Table:
    if isinstance(func, str) and fn.__name__ == "transform" and func in STATISTICS:
        template = plain_call(fn, self, func, *args, **kwargs)
        options = signature_of(getattr(type(self), func)).bind(self, *args, **kwargs).arguments
        (found, floor), (rows, _, sizes) = _by_group(level, func, self, options), _members(self)
        ids = np.zeros(len(template), np.intp)  # rows with no key are NaN in the template
        ids[rows] = np.repeat(np.arange(len(sizes)), sizes)
        return labelled(level, template, level.call(operator.getitem, found, ids), floor)
    if isinstance(func, str) and (fn.__name__ != "transform" or func in (*ACCUMULATORS, *CHANGES)):
        return level.call(getattr(self, func), *args, **kwargs)
    if fn.__name__ == "aggregate" and not args and (func is None or not (callable(func) or kwargs)):
        return _several(level, fn, self, func, kwargs)
    if not callable(func) or (fn.__name__ != "apply" and self.ndim == 2):
        raise NotImplementedError("it is followed for the name of one statistic, or one function")
    if "include_groups" in kwargs:
        fn = functools.partial(fn, include_groups=kwargs.pop("include_groups"))
    results = [level.call(func, part, *args, **kwargs) for part in _parts(level, fn, self)]
    return with_results(level, fn, self, results)


def _require_plain(window: Any) -> None:
    if type(window) not in (Rolling, Expanding, ExponentialMovingWindow):
        raise NotImplementedError("windows within groups are followed through `groupby.transform`")
    if window.on is not None or private.selection_of(window) is not None:
        raise NotImplementedError("select the columns and set the index before making the window")


def _finite_part(level: Level, window: Any, options: dict[str, Any]) -> Array:
    """A window takes an infinite value for a missing one."""
    values = numeric_part(level, window.obj, options)
    is_infinite = np.isinf(values)
    return level.call(np.where, is_infinite, np.nan, values) if is_infinite.any() else values


_SEM_DIVIDES_BY_FEWER = bool(pd.Series([0.0, 2.0]).rolling(2).sem()[1] > 1.2)  # before pandas 3


def _old_sem(level: Level, windows: Array, ddof: int) -> Array:
    with np.errstate(all="ignore"):
        root = np.sqrt(np.sum(~np.isnan(windows), 1) - ddof)
        return level.call(np.divide, statistic(level, "std", windows, 1, {}), root)


@replaces(*methods([Rolling, Expanding], _REDUCTIONS))
def windowed(level: Level, fn: Function, self: Any, /, *args: Any, **kwargs: Any) -> Table:
    _require_plain(self)
    template, options = call_and_options(fn, self, args, kwargs)
    name, values = fn.__name__, _finite_part(level, self, options)
    if isinstance(self, Expanding) and f"cum{name}" in ACCUMULATORS:
        return labelled(level, template, running(level, f"cum{name}", values, 0))
    if isinstance(self, Expanding) and name == "mean":
        counts = np.maximum(np.cumsum(~np.isnan(values), 0), 1)
        sums = running(level, "cumsum", values, 0)
        return labelled(level, template, level.call(operator.truediv, sums, counts))
    rows = np.arange(len(values))
    places = holding(self, pd.Series(rows, self.obj.index))
    starts = places.min().fillna(0).to_numpy(np.intp)
    sizes = places.max().fillna(-1).to_numpy(np.intp) + 1 - starts

    def reduce(batch: Array) -> Array:
        if name == "sem" and _SEM_DIVIDES_BY_FEWER:
            return _old_sem(level, batch, options.get("ddof", 1))
        return statistic(level, name, batch, 1, options)

    found = _over_runs(level, reduce, values, rows, starts, sizes)
    return labelled(level, template, found, size_of_terms(name, values))


def _decayed_sums(terms: Array, decay: Array) -> Array:
    """`sums[t] = terms[t] + decay * sums[t - 1]`, by doubling the reach of each sum."""
    reach = 1
    while reach < len(terms):
        terms = np.concatenate([terms[:reach], terms[reach:] + decay * terms[:-reach]])
        reach, decay = 2 * reach, decay * decay
    return terms


def _weighted_means(values: Array, com: Array, adjust: bool) -> Array:
    alpha, is_known = 1.0 / (1.0 + com), ~np.isnan(values)
    seen = np.cumsum(is_known, 0)
    weights = is_known * np.where(seen == 1, 1.0, 1.0 if adjust else alpha)
    sums = _decayed_sums(weights * np.where(is_known, values, 0.0), 1.0 - alpha)
    return sums / np.where(seen > 0, _decayed_sums(weights, 1.0 - alpha), 1.0)


@replaces(ExponentialMovingWindow.mean)
def weighted_mean(level: Level, fn: Function, self: Any, /, *args: Any, **kwargs: Any) -> Table:
    _require_plain(self)
    template, options = call_and_options(fn, self, args, kwargs)
    values = _finite_part(level, self, options)
    has_gaps = (np.isnan(values) & (np.cumsum(~np.isnan(values), 0) > 0)).any()
    if self.times is not None or (has_gaps and (self.ignore_na or not self.adjust)):
        raise NotImplementedError("it is followed without `times`, and over gaps with the defaults")
    means = level.call(_weighted_means, values, private.centre_of_mass(self), self.adjust)
    return labelled(level, template, means, size_of_terms("mean", values))
