"""Find the kinds of a call's results by making the call on small specimens.

`np.sum` of a float32 matrix of any size has the type that it has for a small one, so NumPy's rules
of promotion are never restated. The function really runs, so one with effects needs `infer`.
"""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.nodes import Const, Tree, Value, leaves, map_tree
from s2s.ir.types import Kind, ListOf, Number, Shape, kind_of

Kinds = frozenset[Kind]
Outcome = Kinds | tuple[Kinds, ...]

# Pairs of an axis length and an int, tried until the function accepts one.
_SIZES = ((2, 1), (1, 1), (3, 2), (2, 2), (2, 0), (3, 3), (4, 2), (8, 1))
_ANY_RANK = (0, 1, 2, 3)
_MAX_COMBINATIONS = 512
_MAX_REMEMBERED = 1 << 14
_outcomes: dict[Hashable, Outcome] = {}


def result_kinds(fn: Any, args: Tree, kwargs: dict[str, Tree], sized: bool = True) -> Outcome:
    """The kinds of `fn`'s result, or of each item of the tuple that it returns.

    Unless `sized`, the lengths of axes and the values of numbers are taken not to matter.
    """
    key = (fn, _describe(args, sized), _describe(kwargs, sized))
    if key not in _outcomes:
        if len(_outcomes) > _MAX_REMEMBERED:
            _outcomes.clear()
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _outcomes[key] = _explore(fn, (args, kwargs), sized)
    return _outcomes[key]


def _describe(tree: Tree, sized: bool) -> Any:
    if isinstance(tree, Const) and (sized or not isinstance(tree.type, Number)):
        return type(tree.value), repr(tree.value)
    if isinstance(tree, Value):
        type_ = tree.type
        if isinstance(type_, Number):
            return type_.kinds, _literal_axes(type_.shape) if sized else None
        if isinstance(type_, ListOf) and isinstance(type_.item, Number):
            return list, type_.item.kinds, _literal_axes(type_.item.shape)
        return _literal_axes(type_.dims) if isinstance(type_, Shape) else type_
    if isinstance(tree, dict):
        return tuple((key, _describe(item, sized)) for key, item in tree.items())
    items = leaves(tree) if isinstance(tree, slice) else tree
    return type(tree), *(_describe(item, sized) for item in items)


def _literal_axes(shape: tuple[Any, ...] | None) -> tuple[int | None, ...] | None:
    return None if shape is None else tuple(d if isinstance(d, int) else None for d in shape)


def _choices(value: Value) -> list[Kind]:
    type_ = value.type.item if isinstance(value.type, ListOf) else value.type
    if isinstance(type_, Shape) and type_.dims is None:
        return [Kind("array", np.dtype(int), rank) for rank in _ANY_RANK]
    if not isinstance(type_, Number):
        return []
    return [
        kind._replace(rank=rank)
        for kind in sorted(type_.kinds, key=str)
        for rank in (_ANY_RANK if kind.rank is None else [kind.rank])
    ]


def _explore(fn: Any, call: Tree, sized: bool) -> Outcome:
    values = [value for value in dict.fromkeys(leaves(call)) if _choices(value)]
    choices = [_choices(value) for value in values]
    if math.prod(map(len, choices)) <= _MAX_COMBINATIONS:
        combinations = list(itertools.product(*choices))
    else:  # a long list of operands: each takes every kind, but not in every combination
        combinations = [
            tuple(c[i % len(c)] for c in choices) for i in range(max(map(len, choices)))
        ]
    results, error = [], None
    for combination in combinations:
        for exact, (size, whole) in itertools.product({False, sized}, _SIZES):
            maker = _Maker(dict(zip(values, combination, strict=True)), size, whole, sized, exact)
            args, kwargs = map_tree(maker.specimen, call)
            try:
                results.append(_invoke(fn, args, kwargs))
                break
            except Exception as failure:  # the real call raises too, unless sizes are the cause
                error = failure
    if not results:
        raise NotStatic(f"`{getattr(fn, '__name__', fn)}` rejects such arguments: {error}")
    any_rank = any(_has_any_rank(value) for value in values)
    if not isinstance(results[0], tuple):
        return _gather(results, any_rank)
    if len({len(result) for result in results}) > 1:
        raise NotStatic("the number of results depends on a rank that is not known")
    return tuple(_gather(list(column), any_rank) for column in zip(*results, strict=True))


def _invoke(fn: Any, args: Any, kwargs: Any) -> Any:
    if getattr(fn, "__objclass__", None) is np.ndarray:  # NumPy's scalars have these methods too
        return getattr(args[0], fn.__name__)(*args[1:], **kwargs)
    return fn(*args, **kwargs)


def _has_any_rank(value: Value) -> bool:
    type_ = value.type.item if isinstance(value.type, ListOf) else value.type
    return not isinstance(type_, Number) or any(kind.rank is None for kind in type_.kinds)


def _gather(results: list[Any], any_rank: bool) -> Kinds:
    kinds = set()
    for result in results:
        kind = kind_of(result)
        if kind is None:
            raise NotStatic(f"a result is a {type(result).__name__}, not a number or an array")
        kinds.add(kind)
    if any_rank and len({kind.rank for kind in kinds}) > 1:
        return frozenset(k._replace(rank=None) if k.form == "array" else k for k in kinds)
    return frozenset(kinds)


@dataclass
class _Maker:
    kinds: dict[Value, Kind]
    size: int
    whole: int
    sized: bool
    exact: bool
    """Axes of known length get that length. Small stand-ins are tried first."""

    def specimen(self, value: Value) -> Any:
        type_ = value.type
        if isinstance(value, Const) and (self.sized or not isinstance(type_, Number)):
            return value.value
        if isinstance(type_, Shape):
            return self.axes(type_.dims, self.kinds.get(value))
        if isinstance(type_, ListOf):
            assert isinstance(type_.item, Number)
            return [self.number(type_.item, self.kinds[value])] * self.size
        if isinstance(type_, Number):
            return self.number(type_, self.kinds[value])
        if issubclass(type_.cls, np.random.Generator):
            return np.random.default_rng(0)
        if type_.cls is np.random.RandomState:
            return np.random.RandomState(0)
        raise NotStatic(f"the result depends on a {type_} that is known only at run time")

    def axes(self, dims: tuple[Any, ...] | None, kind: Kind | None) -> tuple[int, ...]:
        if dims is None:
            assert kind is not None and kind.rank is not None
            dims = (None,) * kind.rank
        return tuple(d if isinstance(d, int) and self.is_kept(d) else self.size for d in dims)

    def is_kept(self, length: int) -> bool:
        return self.exact or (self.sized and length == 1)

    def number(self, type_: Number, kind: Kind) -> Any:
        fill = (1.5 if self.size == 3 else 0.5) if kind.dtype.kind in "fc" else self.whole
        if kind.form != "array":
            scalar = kind.dtype.type(fill)
            return scalar.item() if kind.form == "python" else scalar
        shape = self.axes(type_.shape, kind)
        array = np.full(shape, fill, kind.dtype)
        if kind.dtype.kind in "fc" and len(shape) >= 2:
            array += np.eye(*shape[-2:], dtype=kind.dtype) / 4  # positive definite
        return array
