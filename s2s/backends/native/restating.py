"""Compile the restatement of one call into a block of its own.

Only kernels use it, so the NumPy code that they stand for keeps the call itself.
"""

from __future__ import annotations

from typing import NamedTuple

from s2s.analysis.storage import Storage, is_list
from s2s.backends.native import restated_copies  # noqa: F401
from s2s.backends.native.lifetimes import Lifetimes
from s2s.backends.native.restatements import restatement_of
from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Call, Value, free_values, leaves, map_tree
from s2s.optimize import optimize
from s2s.rules.registry import primitive_of
from s2s.specialize.compilation import expand_rule


class Restated(NamedTuple):
    operands: list[Value]
    """Those of the call, for which the parameters of `block` stand."""
    block: Block
    """Its last operation returns `results`."""
    results: tuple[Value, ...]
    lifetimes: Lifetimes


def restated(op: Call) -> Restated | None:
    restatement, operands = restatement_of(op.fn), free_values(Block(ops=[op]))
    if restatement is None or op.pinned or any(map(is_list, operands)):
        return None
    params = {value: Value(value.type, value.label) for value in operands}
    args, kwargs = (map_tree(lambda v: params.get(v, v), tree) for tree in (op.args, op.kwargs))
    builder = Builder(block := Block(list(params.values())), primitive_of)
    try:
        found = expand_rule(builder, restatement, args, kwargs)
    except NotStatic:
        return None
    builder.do(markers.RETURN, tuple(leaves(found)) if op.results else ())
    optimize(block)
    return Restated(operands, block, block.ops[-1].args[0], Lifetimes(block, Storage(block)))
