"""Symbolic shapes and types of results, computed from SSA arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.nodes import Const, Tree, Value, is_const, map_tree
from s2s.ir.types import (
    Dim,
    Dims,
    Kind,
    ListOf,
    Number,
    Shape,
    Symbol,
    assume_not_one,
    broadcast,
    derive,
    number,
    renew,
)


def constant_of(tree: Tree) -> Any:
    """The Python value of a tree of constants, or of an argument left at its default."""

    def value(item: Any) -> Any:
        if isinstance(item, Value) and not isinstance(item, Const):
            raise NotStatic("an option of a library function is known only at run time")
        return item.value if isinstance(item, Const) else item

    return map_tree(value, tree)


def is_given(option: Tree) -> bool:
    return option is not None and not is_const(option, None)


def is_number(tree: Tree) -> bool:
    return isinstance(getattr(tree, "type", None), Number)


def array_type(dtype: Any, shape: Dims | None) -> Number:
    """An array, even if it has no axes. With no shape, its rank is not known."""
    return number([Kind("array", np.dtype(dtype), None if shape is None else len(shape))], shape)


def typed(dtype: Any, shape: Dims) -> Number:
    """An array, or a NumPy scalar if it has no axes."""
    return array_type(dtype, shape) if shape else number([Kind("scalar", np.dtype(dtype))], ())


def retyped(like: Value, dtype: Any) -> Number:
    """An array or a NumPy scalar in the shape of `like`."""
    ranks = {kind.rank for kind in like.number.kinds}
    kinds = {Kind("scalar" if rank == 0 else "array", np.dtype(dtype), rank) for rank in ranks}
    return number(kinds, like.number.shape)


def same_shape(a: Value, *_: Tree, **__: Tree) -> Dims | None:
    return a.number.shape


def length_of(value: Value) -> Dim:
    length = getattr(value.type, "length", None)
    return Symbol() if length is None or (isinstance(length, int) and length < 0) else length


def given_shape(shape: Tree, *_: Tree, **__: Tree) -> Dims | None:
    """The shape that an argument such as that of `np.zeros` asks for."""
    if isinstance(shape, tuple | list):
        return tuple(map(length_of, shape))
    if isinstance(shape.type, Shape):
        return shape.type.dims
    if isinstance(shape.type, Number) and shape.type.is_scalar:
        return (length_of(shape),)
    raise NotStatic("the number of axes of a new array is known only at run time")


def reduced(a: Value, axis: Tree = None, *_: Tree, keepdims: Tree = False, **__: Tree) -> Any:
    shape, axes, keep = a.number.shape, constant_of(axis), constant_of(keepdims)
    if axes is None and not keep:
        return ()
    if not shape:
        return shape
    every = range(len(shape)) if axes is None else np.atleast_1d(axes)
    gone = {int(k) % len(shape) for k in every}
    return tuple(1 if k in gone else n for k, n in enumerate(shape) if keep or k not in gone)


def multiplied(a: Value, b: Value) -> Dims | None:
    left, right = a.number.shape, b.number.shape
    if not left or not right:
        return None
    batch = broadcast([left[:-2], right[:-2]])
    assert batch is not None
    return (*batch, *left[-2:-1], *(right[-1:] if len(right) > 1 else ()))


def nested_shape(items: Tree, *_: Tree, **__: Tree) -> Dims | None:
    """The shape of `np.array(items)`."""
    if isinstance(items, Value):
        if isinstance(items.type, ListOf):
            inner = getattr(renew(items.type.item), "shape", None)
            return None if inner is None else (Symbol(), *inner)
        return getattr(items.type, "shape", None)
    shapes = [shape for shape in map(nested_shape, items) if shape is not None]
    return (len(items), *shapes[0]) if shapes else None if items else (0,)


def concatenated(arrays: Tree, axis: Tree = 0) -> Dims | None:
    shapes: list[Any] = [] if isinstance(arrays, Value) else list(map(nested_shape, arrays))
    if not shapes or not all(shapes) or len(set(map(len, shapes))) > 1:
        return None
    k = constant_of(axis) % len(shapes[0])
    total = derive(f"({' + '.join(['{}'] * len(shapes))})", *(shape[k] for shape in shapes))
    return (*shapes[0][:k], total, *shapes[0][k + 1 :])


def reshaped(a: Value, shape: Tree, *_: Tree, **__: Tree) -> Dims | None:
    dims, old = given_shape(shape), a.number.shape
    if dims is None or isinstance(getattr(shape, "type", None), Shape):
        return dims
    items = shape if isinstance(shape, tuple | list) else [shape]
    free = [isinstance(item, Const) and item.value == -1 for item in items]
    # An int that is known only at run time may be -1 too.
    dims = tuple(n if isinstance(n, int) or assume_not_one(n) else Symbol() for n in dims)
    if old is None or sum(free) != 1:
        return dims
    others = [n for n, is_free in zip(dims, free, strict=True) if not is_free]
    rest = derive("({} // {})", size_of(old), size_of(tuple(others)))
    return tuple(rest if is_free else n for n, is_free in zip(dims, free, strict=True))


def size_of(shape: Dims) -> Dim:
    if len(shape) == 1:
        return shape[0]
    return derive(f"({' * '.join(['{}'] * len(shape)) or 1})", *shape)


def rearranged(find_shape: Callable[..., Dims | None]) -> Callable[..., Number]:
    """An `infer` for a function that returns an array of its operand's dtype."""

    def infer(a: Value, *args: Tree, **kwargs: Tree) -> Number:
        shape = find_shape(a, *args, **kwargs)
        rank = None if shape is None else len(shape)
        kinds = {Kind("array", kind.dtype, rank) for kind in a.number.kinds}
        if not rank and not a.number.is_array:  # a NumPy scalar with no axes stays a scalar
            kinds |= {Kind("scalar", kind.dtype) for kind in a.number.kinds}
        return number(kinds, shape)

    return infer
