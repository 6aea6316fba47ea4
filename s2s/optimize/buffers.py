"""Let arithmetic on large arrays overwrite an operand that nothing needs any more.

`np.exp(t)` becomes `np.exp(t, out=t)`. NumPy does this by itself for the temporaries of an
operator, but not for variables or ufuncs. `Storage` does not see these writes, so this runs late.
"""

from __future__ import annotations

import operator
from collections import Counter

import numpy as np

from s2s.ir.nodes import Block, Call, Value, calls, uses
from s2s.ir.types import assume_fills, example_size
from s2s.optimize.cheapen import is_float_array
from s2s.optimize.copies import Uses
from s2s.runtime import helpers

_UFUNCS: dict[object, np.ufunc] = {
    **{operator.add: np.add, operator.sub: np.subtract, operator.neg: np.negative},
    **{operator.mul: np.multiply, operator.truediv: np.divide},
}
_MAKERS = (*_UFUNCS, operator.pow, operator.matmul, np.dot, np.where)
_LARGE = 1 << 15


def _is_large(value: Value) -> bool:
    return is_float_array(value) and example_size(value.number.shape) >= _LARGE


def _is_entrywise(op: Call) -> bool:
    is_ufunc = isinstance(op.fn, np.ufunc) and op.fn.signature is None and op.fn.nout == 1
    is_plain = not op.kwargs and not op.pinned and all(isinstance(arg, Value) for arg in op.args)
    return (is_ufunc or op.fn in _UFUNCS) and is_plain


def reuse_buffers(block: Block) -> None:
    every = list(calls(block))
    candidates = [op for op in every if _is_entrywise(op) and _is_large(op.results[0])]
    if not candidates or any(op.fn is helpers.memory_order for op in every):
        return
    found, counts = Uses(block), Counter(uses(block))
    storage = found.storage

    def is_spare(value: Value, op: Call) -> bool:
        maker = value.op
        if not isinstance(maker, Call) or not _is_large(value):
            return False
        is_own = maker.fn in _MAKERS or isinstance(maker.fn, np.ufunc)
        is_variable = counts[value] > 1 or bool(value.name) or "out" in maker.kwargs
        others = [arg for arg in op.args if arg is not value]
        return (
            is_own
            and (is_variable or op.fn not in _UFUNCS)
            and assume_fills(value.number.shape, op.results[0].number.shape)
            and all(storage.alias_set(arg) is not storage.alias_set(value) for arg in others)
            and found.is_last(value, op)
        )

    for op in candidates:
        spare = next((arg for arg in op.args if is_spare(arg, op)), None)
        if spare is not None:
            op.fn, op.kwargs = _UFUNCS.get(op.fn, op.fn), {"out": spare}
