"""Indexing, writes, lists and markers, whose derivatives the transforms know themselves."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2s.ir import markers
from s2s.ir.indexing import indexed_type
from s2s.ir.nodes import Const, Tree, Value
from s2s.ir.types import (
    ListOf,
    Number,
    Opaque,
    Shape,
    Symbol,
    Type,
    derivative_type,
    integer,
    number,
    renew,
)
from s2s.rules.registry import composite, constant, define
from s2s.rules.shapes import size_of
from s2s.runtime import helpers, lanes, ties
from s2s.runtime.schedule import next_snapshot


def _nothing(*_: Tree, **__: Tree) -> None:
    return None


def _same(value: Value) -> Type:
    return value.type


def _item(container: Value, index: Tree = None) -> Type:
    type_ = container.type
    if isinstance(type_, ListOf):
        return renew(type_.item)
    if isinstance(type_, Shape):
        known = type_.dims is not None and isinstance(index, Const)
        return integer(type_.dims[index.value] if known and type_.dims else None)
    return indexed_type(container, index)


def _copied(value: Value) -> Type:
    type_ = value.type
    if isinstance(type_, Number):
        return number({kind._replace(form="array") for kind in type_.kinds}, type_.shape)
    return type_


def _length(value: Value) -> Type:
    shape = getattr(value.type, "shape", None)
    return integer(shape[0] if shape else None)


def _size(value: Value) -> Type:
    shape = value.number.shape
    return integer(Symbol() if shape is None else size_of(shape))


define(operator.getitem, form="structural", operands=1, result="view", infer=_item)
define(operator.setitem, helpers.add_at, np.add.at, form="structural", writes=True, infer=_nothing)
define(list.append, list.insert, form="structural", writes=True, infer=_nothing)
define(list.pop, form="structural", writes=True, infer=_item)
define(markers.NEW_LIST, form="structural")
define(markers.SAME, form="structural", operands=1, result="shared", infer=_same)
define(markers.OWN, form="structural", operands=1, infer=_copied)

constant(markers.CLOBBER, effect=True, infer=_nothing)
constant(markers.RETURN, markers.RECEIVE, markers.RAISE, effect=True, infer=_nothing)
constant(markers.ENTER, markers.EXIT, effect=True, infer=_nothing)
constant(markers.STORE, markers.STORE_FIELD, markers.METHOD, effect=True, infer=_nothing)
constant(helpers.check_length, helpers.check_buffer, effect=True, measures=True, infer=_nothing)
constant(helpers.check_mask, effect=True, checks=True, measures=True, infer=_nothing)
constant(helpers.detach, result="shared", infer=_same)
constant(
    helpers.zeros_like_list,
    infer=lambda items: derivative_type(items.type),
    accepts=lambda items: isinstance(items, Value),
)
constant(ties.note_ties, ties.enter_derivative, ties.leave_derivative, effect=True, infer=_nothing)
constant(ties.offset_of, effect=True, infer=_same)
constant(ties.shift_at_tie, effect=True, accepts=lambda *_, **__: False)
constant(helpers.last_writes)
constant(next_snapshot, infer=lambda *_: integer())
constant(range, infer=lambda *_: Opaque(range))
constant(str.format, infer=lambda *_, **__: Opaque(str))

constant(np.shape, measures=True, infer=lambda a: Shape(a.number.shape))
constant(len, measures=True, infer=_length)
constant(np.size, measures=True, infer=_size, accepts=lambda a, axis=None: axis is None)
constant(np.ndim, measures=True, infer=lambda a: integer())


@composite(helpers.zeros_like_list)
def zeros_like_short_list(items: Any) -> Any:
    return [np.zeros(np.shape(a), np.result_type(a, 0.0)) if np.ndim(a) else 0.0 for a in items]


constant(
    lanes.require,
    lanes.require_finite,
    lanes.require_small,
    lanes.require_exact,
    effect=True,
    checks=True,
    infer=_nothing,
)
constant(lanes.inner_counters)
