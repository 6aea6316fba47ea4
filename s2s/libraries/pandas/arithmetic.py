"""Arithmetic and statistics of Series and DataFrames.

pandas computes the result, which settles its labels. The values are computed again with NumPy,
from operands that are aligned to those labels, and must agree.
"""

from __future__ import annotations

import operator
import warnings
from typing import Any

import numpy as np
import pandas as pd

from s2s.extend.tracking import Level, as_array, methods, replaces, signature_of
from s2s.ir.primitive import Function
from s2s.libraries.pandas.private import columns_of, take_over
from s2s.libraries.pandas.provenance import (
    TABLES,
    Table,
    is_inexact_index,
    labelled,
    largest,
    moved,
    numbers_of,
    plain_call,
)
from s2s.libraries.pandas.tables import changed_to, table_methods
from s2s.rules.registry import Array

_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.abs}


def _forms(*patterns: str) -> list[Any]:
    return table_methods(" ".join(p.format(name) for p in patterns for name in _BINARY))


def _reindexed(level: Level, table: Table, labels: Any, axis: int, depth: Any = None) -> Table:
    if table.axes[axis].equals(labels):
        return table
    if not table.axes[axis].is_unique:
        raise NotImplementedError("it aligns operands whose labels differ and repeat")
    return moved(
        level, type(table).reindex, table, level=depth, **{("index", "columns")[axis]: labels}
    )


def aligned(level: Level, operand: Any, template: Table, axis: Any = 1, depth: Any = None) -> Array:
    """The numbers of an operand, ready to broadcast. A vector runs along `axis` of a DataFrame."""
    if is_inexact_index(template):
        return numbers_of(level, operand)
    if not isinstance(template, TABLES):
        raise NotImplementedError(f"its result is a {type(template).__name__}")
    along = int(template.ndim == 2 and axis not in (0, "index", "rows"))
    if isinstance(operand, pd.Series):
        operand = _reindexed(level, operand, template.axes[along], 0, depth)
    elif isinstance(operand, pd.DataFrame):
        for k, labels in enumerate(template.axes):
            operand = _reindexed(level, operand, labels, k, depth)
    values = numbers_of(level, operand)
    return values[:, None] if np.ndim(values) == 1 and template.ndim == 2 and not along else values


def _filled_in(a: Array, b: Array, fill: Array) -> tuple[Array, Array]:
    return np.where(np.isnan(a), fill, a), np.where(np.isnan(b), fill, b)


def _quietly(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    with np.errstate(all="ignore"):
        return level.call(fn, *args, **kwargs)


@replaces(*_forms("__{}__", "__r{}__", "{}", "r{}"))
def binary(
    level: Level, fn: Function, self: Table, /, other: Any, *args: Any, **kwargs: Any
) -> Any:
    template = plain_call(fn, self, other, *args, **kwargs)
    if template is NotImplemented:
        return template
    options = signature_of(fn).bind(self, other, *args, **kwargs).arguments
    placing = (template, options.get("axis", 1), options.get("level"))
    operands = tuple(aligned(level, operand, *placing) for operand in (self, other))
    if options.get("fill_value") is not None:
        operands = level.call(_filled_in, *operands, options["fill_value"])
    name = fn.__name__.strip("_")
    operation = getattr(operator, name.removeprefix("r"))
    return labelled(
        level, template, _quietly(level, operation, *operands[:: -1 if name[0] == "r" else 1])
    )


@replaces(*_forms("__i{}__"))
def in_place(level: Level, fn: Function, self: Table, other: Any) -> Table:
    result = level.call(getattr(operator, fn.__name__.strip("_")[1:]), self, other)
    take_over(self, moved(level, type(self).reindex_like, result, self))
    return self


@replaces(*methods([*TABLES, pd.Index], "__neg__ __pos__ __abs__ abs"))
def unary(level: Level, fn: Function, self: Table) -> Table:
    values = level.call(_UNARY[fn.__name__.strip("_")], numbers_of(level, self))
    return labelled(level, plain_call(fn, self), values)


@replaces(*methods([*TABLES, pd.Index], "__array_ufunc__"))
def array_ufunc(
    level: Level, fn: Function, self: Table, ufunc: Any, method: str, *inputs: Any, **kwargs: Any
) -> Any:
    if ufunc is np.matmul and not kwargs:
        is_first = isinstance(inputs[0], TABLES)
        return level.call(self.__matmul__ if is_first else self.__rmatmul__, inputs[is_first])
    out = kwargs.pop("out", None)
    out = out[0] if isinstance(out, tuple) else out
    if isinstance(self, pd.Index) and (method != "__call__" or out is not None):
        inputs = tuple(numbers_of(level, operand) for operand in inputs)
        if method == "reduce" and out is None:
            return level.call(ufunc.reduce, *inputs, **kwargs)
        raise NotImplementedError("only plain calls of ufuncs are followed on an Index")
    if method in ("reduce", "accumulate") and out is None:
        values = level.call(getattr(ufunc, method), numbers_of(level, self), **kwargs)
        return labelled(level, plain_call(getattr(ufunc, method), self, **kwargs), values)
    if method != "__call__" or ufunc.nout > 1:
        raise NotImplementedError("only plain calls of ufuncs are followed on pandas objects")
    where = kwargs.pop("where", None)
    template = plain_call(ufunc, *inputs, **kwargs)
    if isinstance(template, np.ndarray):  # only `out` or `where` is a table
        template = self
    operands = [aligned(level, operand, template) for operand in inputs]
    if out is None and where is None:
        return labelled(level, template, _quietly(level, ufunc, *operands, **kwargs))
    if where is not None:
        kwargs["where"] = np.asarray(where)
    if isinstance(out, TABLES):
        if where is not None:
            raise NotImplementedError("with `where`, its `out` must be an array")
        level.call(operator.setitem, out, slice(None), _quietly(level, ufunc, *operands, **kwargs))
        return moved(level, type(out).copy, out, False)
    values = _quietly(level, ufunc, *operands, out=out, **kwargs)
    return type(template)(values, *template.axes, copy=False).__finalize__(template)


def _clipped(values: Array, lower: Array, upper: Array) -> Array:
    raised = np.where(values < lower, lower, values)
    return np.where(raised > upper, upper, raised)


@replaces(*table_methods("clip"))
def clip(
    level: Level, fn: Function, self: Table, lower: Any = None, upper: Any = None, **kwargs: Any
) -> Table:
    if kwargs.get("inplace"):
        wanted = columns_of(clip(level, fn, self, lower, upper, **kwargs | {"inplace": False}))
        return changed_to(level, wanted, fn, self, lower, upper, **kwargs)
    template, axis = plain_call(fn, self, lower, upper, **kwargs), kwargs.get("axis", 1)
    operands = [
        aligned(level, np.nan if v is None else v, template, axis) for v in (self, lower, upper)
    ]
    if np.isscalar(lower) and np.isscalar(upper) and operands[1] > operands[2]:
        operands[1:] = operands[2], operands[1]  # pandas sorts two numbers, but not two arrays
    return labelled(level, template, level.call(_clipped, *operands))


@replaces(*table_methods("dot __matmul__ __rmatmul__"))
def dot(level: Level, fn: Function, self: Table, other: Any) -> Any:
    template = plain_call(fn, self, other)
    left, right = (other, self) if fn.__name__ == "__rmatmul__" else (self, other)
    if isinstance(left, TABLES) and isinstance(right, TABLES):
        right = _reindexed(level, right, left.axes[-1], 0)
    a, b = numbers_of(level, left), numbers_of(level, right)
    return labelled(level, template, level.call(np.matmul, a, b), largest(a) * largest(b))


def _sem(values: Array, axis: Any, ddof: int = 1) -> Array:
    return np.nanstd(values, axis, ddof=ddof) / np.sqrt(np.sum(~np.isnan(values), axis))


STATISTICS: dict[str, Function] = {
    **{name: getattr(np, name) for name in "sum mean prod min max median var std quantile".split()},
    "sem": _sem,
}


def statistic(level: Level, name: str, values: Array, axis: Any, options: dict[str, Any]) -> Array:
    """It always leaves out NaN. Where pandas does not, its result is NaN, and that is kept."""
    function, keywords = STATISTICS[name], {}
    if name in ("var", "std", "sem"):
        keywords = {"ddof": options.get("ddof", 1)}
    elif name == "quantile":
        keywords = {"q": numbers_of(level, options.get("q", 0.5))}
        keywords["method"] = options.get("interpolation", "linear")
    if name != "sem" and np.isnan(values).any():
        function = getattr(np, f"nan{name}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # pandas gives NaN silently
        return level.call(function, values, axis=axis, **keywords)


def size_of_terms(name: str, values: Array) -> float:
    """How large the terms of a statistic are, which may cancel."""
    size = largest(values)
    return 1.0 if name == "corr" else size * size if name in ("var", "cov") else size


def _axis(table: Table, options: dict[str, Any]) -> int:
    return int(table.ndim == 2 and options.get("axis") in (1, "columns"))


def numeric_part(level: Level, table: Table, options: dict[str, Any]) -> Array:
    if options.get("numeric_only") and table.ndim == 2:
        table = moved(level, pd.DataFrame.select_dtypes, table, ["number", "bool"])
    return numbers_of(level, table)


def call_and_options(fn: Function, self: Any, args: Any, kwargs: Any) -> tuple[Any, dict[str, Any]]:
    options = signature_of(fn).bind(self, *args, **kwargs).arguments
    return plain_call(fn, self, *args, **kwargs), {**options, **kwargs}


@replaces(*table_methods(" ".join(STATISTICS)))
def reduced(level: Level, fn: Function, self: Table, /, *args: Any, **kwargs: Any) -> Any:
    template, options = call_and_options(fn, self, args, kwargs)
    axis = _axis(self, options) if np.ndim(template) else None
    name, values = fn.__name__, numeric_part(level, self, options)
    found = statistic(level, name, values, axis, options)
    return labelled(level, template, found, size_of_terms(name, values))


ACCUMULATORS = {
    "cumsum": (np.add, 0.0),
    "cumprod": (np.multiply, 1.0),
    "cummax": (np.maximum, -np.inf),
    "cummin": (np.minimum, np.inf),
}


def running(level: Level, name: str, values: Array, axis: int) -> Array:
    ufunc, neutral = ACCUMULATORS[name]
    values = level.call(np.where, np.isnan(values), neutral, values)
    return level.call(getattr(np, name, ufunc.accumulate), values, axis)


@replaces(*table_methods(" ".join(ACCUMULATORS)))
def accumulated(level: Level, fn: Function, self: Table, /, *args: Any, **kwargs: Any) -> Table:
    template, options = call_and_options(fn, self, args, kwargs)
    values = running(level, fn.__name__, numeric_part(level, self, options), _axis(self, options))
    return labelled(level, template, values)


def _relative_change(now: Array, before: Array) -> Array:
    return now / before - 1


CHANGES: dict[str, Function] = {"diff": operator.sub, "pct_change": _relative_change}


@replaces(*table_methods(" ".join(CHANGES)))
def change(level: Level, fn: Function, self: Table, /, *args: Any, **kwargs: Any) -> Table:
    template, options = call_and_options(fn, self, args, kwargs)
    lag = options.get("periods", 1), options.get("freq"), _axis(self, options)
    before = moved(level, type(self).shift, self, *lag)
    values = _quietly(
        level, CHANGES[fn.__name__], numbers_of(level, self), aligned(level, before, template)
    )
    return labelled(level, template, values)


@replaces(*table_methods("cov corr"))
def covariance(level: Level, fn: Function, self: Table, /, *args: Any, **kwargs: Any) -> Any:
    template, options = call_and_options(fn, self, args, kwargs)
    if options.get("method", "pearson") != "pearson":
        raise NotImplementedError("only Pearson's correlation is followed")
    if self.ndim == 1:
        pair = moved(level, pd.concat, [self, options["other"]], axis=1, join="inner")
        self = moved(level, pd.DataFrame.dropna, pair)
    values = numeric_part(level, self, options)
    if np.isnan(values).any():
        raise NotImplementedError("pandas drops missing values pair by pair. Call `dropna` first")
    if fn.__name__ == "cov":
        matrix = level.call(np.cov, values.T, ddof=options.get("ddof", 1))
    else:
        matrix = _quietly(level, np.corrcoef, values.T)
    found = matrix if np.ndim(template) else as_array(level, matrix)[0, 1:]
    return labelled(level, template, found, size_of_terms(fn.__name__, values))
