"""Give a derivative's rule numbers that it can compute with.

NumPy widens the operands of a call by itself, but a rule also does arithmetic on them alone. In
`uint8`, `n - 1` and `-k` wrap round, and `np.log(n)` has three digits.
"""

from __future__ import annotations

import functools
import operator

import numpy as np

from s2s.ir.builder import Builder
from s2s.ir.nodes import Call, Const, Tree, Value, map_tree
from s2s.ir.types import Number, can_vary, is_complex

_INT64 = np.dtype(np.int64)


def widened(builder: Builder, op: Call, args: Tree, kwargs: Tree) -> tuple[Tree, Tree]:
    """`args` and `kwargs`, which stand for those of `op`, with no type that is too narrow."""
    count = op.rule.operands
    result = op.results[0].number.dtype

    def operand(value: Value) -> Value:
        for dtype in _dtypes(value):
            if dtype.kind in "iu" and dtype != _INT64:
                return _cast(builder, value, np.promote_types(dtype, _INT64))
            if dtype.kind in "fc" and op.rule.form == "elementwise" and result.kind in "fc":
                if (wider := np.promote_types(dtype, np.finfo(result).dtype)) != dtype:
                    return _cast(builder, value, wider)
        return value

    option = functools.partial(widened_option, builder)
    # The operands of a linear function meet nothing but the adjoint, which is wide enough.
    operands = args[:count] if op.rule.form == "linear" else map_tree(operand, tuple(args[:count]))
    return (*operands, *map_tree(option, tuple(args[count:]))), map_tree(option, kwargs)


def as_numpys(builder: Builder, op: Call, args: Tree) -> Tree:
    """`args` without Python's floats, which would raise at a pole where NumPy's call did not."""
    kinds = op.results[0].number.kinds
    if not op.rule.singular or any(kind.form == "python" for kind in kinds):
        return args

    def operand(value: Value) -> Value:
        is_pythons = can_vary(value.type) and not _dtypes(value) and not isinstance(value, Const)
        if not is_pythons or is_complex(value.type):
            return value
        return builder.call(np.finfo(op.results[0].number.dtype).dtype.type, value)

    count = op.rule.operands
    return (*map_tree(operand, tuple(args[:count])), *args[count:])


def widened_option(builder: Builder, value: Value) -> Value:
    """A count, a shift or an index, in a type that has room for its negative."""
    # Arrays of `int32` stay: they are the indices and pivots that compiled code wants.
    least = 8 if _dtypes(value) and value.number.is_scalar else 4
    if not any(d.kind == "u" or (d.kind == "i" and d.itemsize < least) for d in _dtypes(value)):
        return value
    if isinstance(value, Const) and value.number.is_scalar:
        return Const(int(value.value))
    if value.number.is_scalar:
        return builder.call(operator.index, value)
    return _cast(builder, value, _INT64)


def _dtypes(value: Value) -> list[np.dtype[np.generic]]:
    kinds = value.type.kinds if isinstance(value.type, Number) else ()
    return sorted({kind.dtype for kind in kinds if kind.form != "python"}, key=str)


def _cast(builder: Builder, value: Value, dtype: np.dtype[np.generic]) -> Value:
    dtype = (
        np.promote_types(dtype, value.number.dtype) if value.number.dtype.kind in "fc" else dtype
    )
    if value.number.is_scalar:
        return builder.call(dtype.type, value)
    return builder.call(np.asarray, value, dtype)
