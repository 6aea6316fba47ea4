"""Values that pass between a kernel and Python: their kinds, and the words that stand for them."""

from __future__ import annotations

from s2s.analysis.storage import is_list
from s2s.backends.native.code import NotNative
from s2s.backends.native.lists import form_of, is_of_two_precisions, may_be_real
from s2s.backends.native.tensors import Arrays, Tensor
from s2s.ir.nodes import Value
from s2s.ir.routines import PULLBACK
from s2s.ir.types import ListOf, Number, Opaque, Shape

_PYTHON = {"c": "complex", "f": "float", "i": "int", "b": "bool"}


def is_array(value: Value) -> bool:
    return bool(form_of(value.type).rank or value.number.is_array)


def kind_text(value: Value, is_strided: bool = False) -> str:
    """In the notation of `runtime.native.kinds`."""
    if is_list(value) or value.type == PULLBACK:
        return "int"
    if isinstance(value.type, Opaque):
        return "object"
    form = form_of(value.type)
    axes = ", ".join(["::" if is_strided else ":"] * form.rank)
    if form.is_shape:
        return f"tuple[{axes}]"
    if all(kind.form == "python" for kind in value.number.kinds):
        return _PYTHON[form.kind]
    name = "bool_" if form.kind == "b" else form.dtype
    return f"{name}[{axes}]" if is_array(value) else name


def list_text(value: Value) -> str:
    """The kind of a list that is copied."""
    assert isinstance(value.type, ListOf)
    item = value.type.item
    if not isinstance(item, Number) or may_be_real(item) or (item.rank == 0 and not item.is_scalar):
        raise NotNative("the items of its list cannot be copied")
    if is_of_two_precisions(item):
        raise NotNative("the items of its list differ in precision")
    return f"{kind_text(Value(item))}*"


def words_for(arrays: Arrays, value: Value, found: Tensor | tuple[Tensor, ...]) -> str:
    """A number, the lengths of a shape, or an array's address, shape and strides in bytes."""
    if isinstance(value.type, Shape):
        return f"({''.join(f'{arrays.whole(n)}, ' for n in found)})"  # type: ignore[union-attr]
    assert isinstance(found, Tensor)
    form = form_of(value.type)
    if value.type == PULLBACK:
        return found.at(())
    if may_be_real(value.number):
        raise NotNative("only the values tell whether it is complex")
    if not is_array(value):
        return found.cast(form.kind).at(())
    if found.memory is None or found.memory.dtype != form.dtype:
        found = arrays.copy(found, dtype=form.dtype)
    assert found.memory is not None
    strides = [f"{form.item_size} * {n}" for n in found.memory.strides]
    return f"({', '.join([arrays.pointer(found), *map(str, found.shape), *strides])},)"
