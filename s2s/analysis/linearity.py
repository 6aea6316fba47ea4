"""Whether a block is plainly linear in some of its inputs, but for a constant term."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2s.analysis.activity import Activity
from s2s.analysis.storage import Storage
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, If, Value, is_const, leaves, walk
from s2s.runtime import helpers

_SUMS = (operator.add, np.add, operator.sub, np.subtract)
_PRODUCTS = (operator.mul, np.multiply, helpers.guarded_mul, helpers.absorbing_mul)
_OF_THE_FIRST = (
    *(operator.truediv, np.divide, helpers.quiet_div, helpers.guarded_div, operator.neg),
    *(np.negative, operator.pos, np.positive, np.real, np.imag, np.copy, np.ndarray.copy),
    *(np.asarray, np.asanyarray, np.ravel, np.ndarray.item, float, complex),
    *(np.float32, np.float64, np.complex64, np.complex128, np.ndarray.astype),
)
_PLACES: dict[Any, list[set[int]]] = {
    **{fn: [{0, 1}] for fn in _SUMS},
    **{fn: [{0}, {1}] for fn in _PRODUCTS},
    **{fn: [{0}] for fn in _OF_THE_FIRST},
    np.where: [{1, 2}],
    np.linalg.solve: [{1}],
}
"""The sets of arguments in which a function is linear, if its rule does not say."""


def is_linear(block: Block, inputs: list[Value]) -> bool:
    """False also if it takes any decision by their values."""
    activity = Activity(Storage(block), inputs, [])

    def varies(tree: Any) -> bool:
        return any(activity.root(value) in activity.varied for value in leaves(tree))

    for op in walk(block):
        if isinstance(op, If) and varies(op.args):
            return False
        if isinstance(op, Call) and op.results and varies((op.args, op.kwargs)):
            places = {k for k, arg in enumerate(op.args) if varies(arg)}
            if not _is_linear_in(op, places):
                return False
    return True


def is_homogeneous(block: Block, inputs: list[Value]) -> bool:
    """Whether a linear block adds no constant term either, and each of its yields varies."""
    activity = Activity(Storage(block), inputs, [])

    def is_term(value: Value) -> bool:
        return activity.root(value) in activity.varied or is_const(value, 0)

    for op in walk(block):
        touched = [*op.results, *(op.operands() if isinstance(op, Call) and op.rule.writes else ())]
        if not any(activity.root(value) in activity.varied for value in touched):
            continue
        if not isinstance(op, Call) or op.rule.writes or op.rule.sequence:
            return False
        terms = op.args[1:] if op.fn is np.where else op.args if op.fn in _SUMS else ()
        if op.fn is markers.NEW_LIST or not all(map(is_term, leaves(terms))):
            return False
    return all(map(is_term, block.yields))


def _is_linear_in(op: Call, places: set[int]) -> bool:
    rule = op.rule
    if rule.measures or rule.form == "structural":
        return True
    if not all(getattr(value.type, "dtype", np.dtype(int)).kind in "fc" for value in op.results):
        return False
    if rule.form == "linear":
        return len(places) == 1 and min(places) < rule.operands
    return bool(places) and any(places <= allowed for allowed in _PLACES.get(op.fn, ()))
