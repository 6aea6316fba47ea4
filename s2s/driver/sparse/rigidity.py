"""Tell when a pattern cannot change, so that later calls need not test it.

It is *rigid* if no float decides an index, a shape, a mask or a path. It then holds for all calls
whose arrays have the same shapes, and whose other inputs, such as index arrays, are the same.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from s2s.analysis.dependence import dependent_roots
from s2s.analysis.storage import Storage
from s2s.ir.builder import broadcast_shape
from s2s.ir.nodes import Block, Call, Const, Op, Value, walk
from s2s.ir.types import ListOf, Number, can_vary
from s2s.rules.shapes import same_shape

_FLAT = ("constant", "unknown")


def is_rigid(start: Block, body: Block, storage: Storage) -> bool:
    """`start` computes the inputs of `body` from its own parameters."""
    if not all(isinstance(value.type, Number) for value in start.params):
        return False
    if not all(map(_keeps_floats_apart, walk(start))):
        return False
    floats = [v for v in storage.externals if not isinstance(v, Const) and can_vary(v.type)]
    decided = dependent_roots(storage, floats)
    return not any(storage.root(v) in decided for op in walk(body) for v in _steering(op))


def _keeps_floats_apart(op: Op) -> bool:
    if not isinstance(op, Call):
        return False
    has_floats = any(can_vary(value.type) for value in op.operands())
    gives_floats = op.rule.form not in _FLAT and all(can_vary(v.type) for v in op.results)
    return op.rule.measures or not has_floats or gives_floats


def _steering(op: Op) -> list[Value]:
    """The operands whose values may change which entries the results depend on."""
    if not isinstance(op, Call):
        flags = [*op.operands(), *(value for block in op.blocks for value in block.yields)]
        return [value for value in flags if not _holds_only_floats(value)]
    if op.fn is np.where:
        return op.operands()[:1]
    if op.rule.measures or op.rule.form == "elementwise":
        return []
    if op.rule.form in _FLAT:  # as in `np.arange(0.0, end)`, a float may decide a length
        return [] if op.rule.shape in (broadcast_shape, same_shape) else op.operands()
    return [value for value in op.operands() if not _holds_only_floats(value)]


def _holds_only_floats(value: Value) -> bool:
    held = value.type.item if isinstance(value.type, ListOf) else value.type
    return isinstance(held, Number) and all(kind.dtype.kind in "fc" for kind in held.kinds)


def facts_about(inputs: tuple[Any, ...]) -> list[Hashable]:
    """All that a rigid pattern depends on."""
    facts: list[Hashable] = []
    for value in inputs:
        if type(value) is np.ndarray:
            facts += value.shape, value.dtype.kind in "fc" or value.tobytes()
        elif not isinstance(value, float | complex | np.inexact):
            facts.append(value)
    return facts
