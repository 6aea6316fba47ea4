"""NumPy's questions about shapes and types, which the compiler answers itself where it can."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.dynamic import poison
from s2s.dynamic.builtins import always
from s2s.dynamic.level import Level, as_it_is
from s2s.errors import NotStatic
from s2s.ir.nodes import Const, Value, is_const
from s2s.ir.types import Number, Opaque
from s2s.rules.registry import FOLDED
from s2s.specialize import rule_calls, subscripts
from s2s.specialize.builtins import verdict
from s2s.specialize.context import Context, intrinsic
from s2s.specialize.values import FALSE, NONE, TRUE, Abstract, is_number

FOLDED.update([np.dtype, np.finfo, np.iinfo, np.issubdtype, np.promote_types, np.can_cast])
FOLDED.add(np.broadcast_shapes)
always(np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj)(as_it_is)
always(np.isscalar, np.dtype, np.may_share_memory, np.shares_memory, np.can_cast)(as_it_is)
always(np.finfo)(as_it_is)


@always(np.errstate, np.seterrcall)
def _on_errors(level: Level, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    if callbacks := [*args, kwargs["call"]] if "call" in kwargs else args:
        poison.refuse(level, "a handler of errors", "NumPy calls it out of sight.", callbacks)
    return fn(*args, **kwargs)


def _measured(cx: Context, value: Abstract) -> Value:
    array = rule_calls.as_array(cx, value)
    if not is_number(array):
        raise NotStatic("the shape of an object is known only at run time")
    measured: Value = array
    return measured


@intrinsic(np.shape)
def _shape(cx: Context, a: Abstract) -> Abstract:
    array = _measured(cx, a)
    dims = array.number.shape
    is_known = dims is not None and all(isinstance(n, int) for n in dims)
    return cx.lift(dims) if is_known else cx.builder.call(np.shape, array)


@intrinsic(np.ndim)
def _ndim(cx: Context, a: Abstract) -> Abstract:
    array = _measured(cx, a)
    rank = array.number.rank
    return cx.builder.call(np.ndim, array) if rank is None else Const(rank)


@intrinsic(np.size)
def _size(cx: Context, a: Abstract, axis: Abstract = NONE) -> Abstract:
    if not is_const(axis, None):
        return subscripts.subscript(cx, _shape(cx, a), axis)
    size = cx.builder.call(np.size, _measured(cx, a))
    return Const(size.number.length) if isinstance(size.number.length, int) else size


@intrinsic(np.iscomplexobj)
def _is_complex(cx: Context, x: Abstract) -> Abstract:
    type_ = _measured(cx, x).number
    answers = {kind.dtype.kind == "c" for kind in type_.kinds}
    return Const(any(answers)) if cx.in_rule else verdict(answers)


@intrinsic(np.isrealobj)
def _is_real(cx: Context, x: Abstract) -> Abstract:
    return Const(not _is_complex(cx, x).value)


@intrinsic(np.isscalar)
def _is_scalar(cx: Context, element: Abstract) -> Abstract:
    if isinstance(element, Const):
        return Const(bool(np.isscalar(element.value)))
    if is_number(element):
        return verdict({kind.form != "array" for kind in element.number.kinds})
    return TRUE if getattr(element, "type", None) == Opaque(str) else FALSE


@intrinsic(np.result_type)
def _result_type(cx: Context, *operands: Abstract) -> Abstract:
    def specimen(value: Abstract) -> Any:
        if not is_number(value):
            return cx.literal(value)
        type_: Number = value.number
        is_weak = all(kind.form == "python" for kind in type_.kinds)
        return type_.dtype.type(0).item() if is_weak else type_.dtype

    return Const(np.result_type(*map(specimen, operands)))
