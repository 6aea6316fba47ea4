"""The arithmetic that both modes share: zeros, products with partials, and changes of shape."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import (
    Block,
    Call,
    Const,
    Op,
    Tree,
    Value,
    is_const,
    leaves,
    made_by,
    map_tree,
    uses,
)
from s2s.ir.types import (
    FLOAT64,
    Dims,
    ListOf,
    Number,
    assume_fills,
    assume_not_one,
    can_vary,
    derivative_type,
    is_complex,
)
from s2s.rules import masked_nans
from s2s.rules.widening import as_numpys, widened
from s2s.runtime import helpers
from s2s.specialize.compilation import expand_rule

Guard = Callable[[Value, Value], Any]
"""The guarded product to use for a derivative and a factor, or None for the plain one.

With `np.where`, only the zeros of the factor cancel an infinity.
"""


def named(derivative: Value, value: Value) -> Value:
    if not isinstance(derivative, Const) and not derivative.name:
        if value.name:
            derivative.name = f"d_{value.name}"
        elif value.hint:
            derivative.hint = f"d_{value.hint}"
    return derivative


def stand_in(value: Value) -> Value:
    """A new value for a derivative of `value`."""
    return named(Value(derivative_type(value.type)), value)


def zeros(builder: Builder, value: Value) -> Value:
    type_ = derivative_type(value.type)
    if isinstance(type_, ListOf):
        return builder.call(helpers.zeros_like_list, value)
    if value.number.is_scalar:
        return Const(0.0)
    assert isinstance(type_, Number)
    dtype = [] if type_.dtype == FLOAT64 else [type_.dtype]
    return builder.call(np.zeros, builder.call(np.shape, value), *dtype)


def own(builder: Builder, value: Value) -> Value:
    return builder.call(markers.OWN, value)


def with_shape_of(builder: Builder, derivative: Value, value: Value) -> Value:
    """Record that the two have the same shape, which the rule that made one may not show."""
    mine, theirs = derivative.type, value.type
    if isinstance(mine, Number) and isinstance(theirs, Number) and mine.rank == theirs.rank:
        # What holds in this block need not hold on the other paths of a value from outside it.
        if mine.rank and any(op is derivative.op for op in reversed(builder.block.ops)):
            derivative.type = replace(mine, shape=theirs.shape)
    return derivative


def in_dtype_of(builder: Builder, derivative: Value, value: Value) -> Value:
    wanted = derivative_type(value.type)
    assert isinstance(wanted, Number)
    if is_complex(derivative.type) and not is_complex(wanted):
        derivative = builder.call(np.real, derivative)
    kinds = derivative.number.kinds
    if all(k.dtype == wanted.dtype or (k.form == "python" and k.dtype.kind in "fc") for k in kinds):
        return derivative
    if derivative.number.is_array:
        return builder.call(np.ndarray.astype, derivative, wanted.dtype)
    if derivative.number.is_scalar:
        return builder.call(wanted.dtype.type, derivative)
    return builder.call(np.asarray, derivative, wanted.dtype)


def in_type_of(builder: Builder, derivative: Value, value: Value) -> Value:
    return with_shape_of(builder, in_dtype_of(builder, derivative, value), value)


def summed_to(
    builder: Builder, g: Value, value: Value, whole: Dims | None, core_axes: int = 0
) -> Value:
    """The adjoint `g`, of shape `whole`, summed over the axes along which `value` was broadcast."""
    shape = value.number.shape
    if is_complex(g.type) and not is_complex(value.type):
        g = builder.call(np.real, g)
    is_narrow = g.number.dtype.char in "efF" and shape != whole and not core_axes
    if shape == ():
        g = g if whole == () else builder.call(np.sum, g)
    elif shape is None or whole is None or len(whole) < len(shape) or is_narrow:
        g = builder.call(helpers.unbroadcast, g, builder.call(np.shape, value))
    else:
        extra = len(whole) - len(shape)
        pairs = list(zip(shape, whole[extra:], strict=True))[: max(len(shape) - core_axes, 0)]
        ones = tuple(k for k, (own, full) in enumerate(pairs) if own == 1 and full != 1)
        if not all(own in (full, 1) or full == 1 or assume_not_one(own) for own, full in pairs):
            g = builder.call(helpers.unbroadcast, g, builder.call(np.shape, value))
        else:
            if extra:
                g = builder.call(np.sum, g, axis=tuple(range(extra)) if extra > 1 else 0)
            if ones:
                g = builder.call(np.sum, g, axis=ones if len(ones) > 1 else ones[0], keepdims=True)
    return in_type_of(builder, g, value)


def broadcast_to(builder: Builder, tangent: Value, value: Value) -> Value:
    tangent = in_dtype_of(builder, tangent, value)
    if not assume_fills(tangent.number.shape, value.number.shape):
        tangent = builder.call(helpers.spread, tangent, builder.call(np.shape, value))
    return with_shape_of(builder, tangent, value)


def total(builder: Builder, terms: list[Value]) -> Value | None:
    result = terms[0] if terms else None
    for term in terms[1:]:
        result = builder.call(operator.add, result, term)
    return result


def per_operand(op: Call, result: Tree) -> list[Tree]:
    """What a rule returned, as one entry for each operand."""
    return [result] if op.rule.operands == 1 else list(result)


def with_used(rule: Any, kwargs: Tree, used: Iterable[bool]) -> Tree:
    """`kwargs`, and which results matter if the rule has a keyword-only parameter `used`."""
    if "used" not in (getattr(rule, "__kwdefaults__", None) or {}):
        return kwargs
    return {**kwargs, "used": tuple(map(Const, used))}


def is_absent(tree: Tree) -> bool:
    return tree is None or is_const(tree, None)


def partials_of(
    builder: Builder, op: Call, out: Value, args: Tree, kwargs: Tree, is_hasty: bool
) -> tuple[list[Tree], set[Op]]:
    """The partial derivatives of an elementwise call, and the operations that compute them."""
    mark = len(builder.block.ops)
    promoted, kwargs = widened(builder, op, args, kwargs)
    promoted = promoted if is_hasty else as_numpys(builder, op, promoted)
    found = per_operand(op, expand_rule(builder, op.rule.partials, (out, *promoted), kwargs))
    # An operand that is itself a partial derivative is widened by the product, with no copy.
    given = dict(zip(leaves(promoted), leaves(args), strict=True))
    found = [map_tree(lambda value: given.get(value, value), partial) for partial in found]
    return found, set(builder.block.ops[mark:])


def levelled(
    builder: Builder, op: Call, partials: list[Tree], out: Value, args: Tree
) -> list[Tree]:
    """`partials`, without the infinite slopes of a result that stays infinite."""
    operands = [value for value in args[: op.rule.operands] if can_vary(value.type)]

    def level(place: int, partial: Tree) -> Tree:
        if is_absent(partial) or not can_vary(partial.type) or op.rule.selects:
            return partial
        if isinstance(partial, Const) and np.isfinite(partial.value):
            return partial
        # A quotient by zero is infinite whatever its numerator does.
        causes = [out] if place == 0 and op.fn in (operator.truediv, np.divide) else operands
        return expand_rule(builder, masked_nans.level_at_infinity, (partial, *causes), {})

    return [level(place, partial) for place, partial in enumerate(partials)]


def scaled(builder: Builder, g: Value, factor: Value, own_ops: set[Op], guard: Guard) -> Value:
    """`g * factor`, with the sign and the divisions of the factor applied to `g` directly."""

    def again(h: Value, part: Value) -> Value:
        return scaled(builder, h, part, own_ops, guard)

    if isinstance(factor, Const):
        if is_const(factor, 1) or is_const(factor, -1):
            return g if factor.value == 1 else builder.call(operator.neg, g)
        is_absorbed = factor.value == 0 and guard(g, factor) in (helpers.absorbing_mul, np.where)
        return builder.call(helpers.absorbing_mul if is_absorbed else operator.mul, factor, g)
    op = factor.op if factor.op in own_ops and isinstance(factor.op, Call) else None
    if factor.number.dtype.kind == "b" and guard(factor, g) is np.where:
        inverse = op if made_by(factor, np.logical_not) else None
        choice = (inverse.args[0], 0.0, g) if inverse else (factor, g, 0.0)
        return builder.call(np.where, *choice)
    product = guard(g, factor)
    if op is not None and op.fn is operator.neg:
        return builder.call(operator.neg, again(g, op.args[0]))
    is_quotient = op is not None and op.fn in (operator.truediv, helpers.quiet_div)
    if op is not None and is_quotient and product is helpers.absorbing_mul:
        if not isinstance(op.args[0], Const):  # `out / b` alone may underflow, as `1 / b**2`
            share = builder.call(helpers.guarded_div, g, op.args[1])
            return builder.call(product, share, op.args[0])
    if op is not None and product in (None, helpers.guarded_mul):
        if is_quotient:
            divide = helpers.guarded_div if guard(g, op.args[1]) else op.fn
            if isinstance(op.args[0], Const):
                return builder.call(divide, again(g, op.args[0]), op.args[1])
            return again(builder.call(divide, g, op.args[1]), op.args[0])
        if op.fn is operator.mul and isinstance(op.args[0], Const):
            if g.number.is_scalar or not factor.number.is_scalar:
                return again(again(g, op.args[0]), op.args[1])
    if product is np.where:  # a weight that selects: it is the factor's zeros that count
        return builder.call(helpers.guarded_mul, factor, g)
    return builder.call(product or operator.mul, g, factor)


def array_type(value: Value) -> Number:
    """The type of an accumulator for `value`."""
    type_ = derivative_type(value.type)
    assert isinstance(type_, Number)
    return Number(frozenset(kind for kind in type_.kinds if kind.form == "array"), type_.shape)


def drop_unused(block: Block) -> None:
    """Remove what a rule computed for operands that have no derivative."""
    needed, kept = set(block.yields), []
    for op in reversed(block.ops):
        is_pure = isinstance(op, Call) and not op.rule.writes and not op.rule.effect
        if not is_pure or not needed.isdisjoint(op.results):
            kept.append(op)
            needed.update(op.operands(), *(uses(inner) for inner in op.blocks))
    block.ops = kept[::-1]
