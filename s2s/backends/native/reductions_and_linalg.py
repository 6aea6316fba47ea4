"""Reductions, products and small linear algebra."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from s2s.backends.native.code import NotNative, Passes
from s2s.backends.native.creation_and_shapes import eye, lengths, ravel
from s2s.backends.native.pointwise import applied
from s2s.backends.native.tensors import (
    Arrays,
    Entries,
    Index,
    cast,
    cell,
    literal,
    permuted,
    scalar,
)
from s2s.backends.native.translations import TRANSLATIONS, axes_of, known, numbers, translates
from s2s.runtime import helpers, linalg

_EXTREME = "choose(({1} %s {0}) | ({1} != {1}), {1}, {0})"
_STEPS: dict[Any, tuple[str, Any]] = {
    np.sum: ("{0} + {1}", 0),
    np.prod: ("{0} * {1}", 1),
    np.any: ("{0} | {1}", False),
    np.all: ("{0} & {1}", True),
    **dict.fromkeys((np.max, np.amax), (_EXTREME % ">", -np.inf)),
    **dict.fromkeys((np.min, np.amin), (_EXTREME % "<", np.inf)),
}


def reduce(fn: Any, arrays: Arrays, a: Any, axis: Any = None, *, keepdims: Any = False) -> Entries:
    numbers(a)
    code, rank, (step, neutral) = arrays.code, len(a.shape), _STEPS[fn]
    axes = sorted(axes_of(axis, rank))
    kept = [k for k in range(rank) if k not in axes]
    kind = "b" if isinstance(neutral, bool) else a.kind.replace("b", "i")
    if abs(neutral) == np.inf:
        neutral = neutral if kind == "f" else (2**63 - 1) * int(np.sign(neutral))
        for k in axes:
            code.require(f"{a.shape[k]} > 0")
    a, start = cast(a, kind), cast(literal(neutral), kind)
    is_sum = fn is np.sum and kind == "f"

    def total(outer: Index) -> str:
        code.add(f"{(name := code.name('total'))} = {start.at(())}")
        update = "accumulate({0}, {1})" if is_sum else step

        def add(inner: Index) -> None:
            term = a.at(outer + inner)
            term = code.let(term) if update.count("{1}") > 1 else term
            code.add(f"{name} = {update.format(name, term)}")

        arrays.each(a.shape[len(outer) :], add, Passes(name) if is_sum else None)
        return name

    def spread_over(index: Index) -> None:
        place, term = tuple(index[k] for k in kept), code.let(a.at(index))
        code.add(f"{cell(result, place)} = {step.format(code.let(result.at(place)), term)}")

    if not kept and not known(keepdims):
        return scalar(total(()), kind)
    result = arrays.allocate(tuple(a.shape[k] for k in kept), kind)
    if kept == list(range(len(kept))):
        arrays.each(result.shape, lambda k: code.add(f"{cell(result, k)} = {total(k)}"), Passes())
    else:  # the entries are visited in the order of memory
        arrays.fill(result, start)
        outermost = next((k for k in range(rank) if code.resolve(a.shape[k]) != 1), 0)
        sums = Passes(arrays.pointer(result), code.size(result.shape)) if is_sum else None
        arrays.each(a.shape, spread_over, Passes() if outermost in kept else sums)
    order = [kept.index(k) if k in kept else None for k in range(rank)]
    return permuted(result, order) if known(keepdims) else result


TRANSLATIONS.update({fn: functools.partial(reduce, fn) for fn in _STEPS})
summed = functools.partial(reduce, np.sum)


def _place_of_extreme(sign: str, arrays: Arrays, a: Any, axis: None = None) -> Entries:
    numbers(a)
    if axis is not None and len(a.shape) != 1:
        raise NotNative("it has an axis")
    code, flat = arrays.code, ravel(arrays, a)
    code.require(f"{flat.shape[0]} > 0")
    code.add(f"{(best := code.name('best'))} = 0")

    def visit(index: Index) -> None:
        new, old = code.let(flat.at(index)), code.let(flat.at((best,)))
        is_better = f"({old} == {old}) & (({new} {sign} {old}) | ({new} != {new}))"
        code.add(f"{best} = choose({is_better}, {index[0]}, {best})")

    arrays.each(flat.shape, visit)
    return scalar(best, "i", True)


TRANSLATIONS[np.argmax] = functools.partial(_place_of_extreme, ">")
TRANSLATIONS[np.argmin] = functools.partial(_place_of_extreme, "<")


@translates(np.einsum)
def einsum(arrays: Arrays, subscripts: Any, *operands: Any) -> Entries:
    numbers(*operands)
    if not isinstance(subscripts, str) or "->" not in subscripts or "." in subscripts:
        raise NotNative("its subscripts leave something implicit")
    inputs, output = subscripts.replace(" ", "").split("->")
    letters, factors = list(dict.fromkeys(output + inputs.replace(",", ""))), []
    for term, operand in zip(inputs.split(","), operands, strict=True):
        if len(set(term)) != len(operand.shape) or operand.kind != "f":
            raise NotNative("it takes a diagonal, or is not on floats")
        factors.append(permuted(operand, [term.find(c) if c in term else None for c in letters]))
    template = f"({' * '.join(f'{{{k}}}' for k in range(len(factors)))})"
    terms = applied(arrays, template, "f", *factors)
    return summed(arrays, terms, tuple(range(len(output), len(letters))))


@translates(np.mean)
def mean(arrays: Arrays, a: Any, axis: Any = None, *, keepdims: Any = False) -> Entries:
    numbers(a)
    count = scalar(arrays.code.size(a.shape[k] for k in axes_of(axis, len(a.shape))), "i")
    total = summed(arrays, cast(a, "f"), axis, keepdims=keepdims)
    return applied(arrays, "({0} / {1})", "f", total, cast(count, "f"))


@translates(helpers.unbroadcast)
def unbroadcast(arrays: Arrays, g: Any, shape: Any) -> Entries:
    numbers(g)
    code, wanted = arrays.code, lengths(arrays, shape)
    extra = len(g.shape) - len(wanted)
    if extra < 0:
        raise NotNative("the adjoint has too few axes")
    ones = [extra + k for k, n in enumerate(wanted) if code.resolve(n) == 1]
    for k, n in enumerate(wanted, extra):
        if k not in ones:
            code.same(n, g.shape[k])
    axes = (*range(extra), *ones)
    total = summed(arrays, g, axes, keepdims=True) if axes else g
    return permuted(total, range(extra, len(g.shape)))


@translates(np.cumsum)
def cumsum(arrays: Arrays, a: Any, axis: Any = None) -> Entries:
    numbers(a)
    a = ravel(arrays, a) if axis is None and len(a.shape) != 1 else a
    code, (k,) = arrays.code, axes_of(axis, len(a.shape))
    result = arrays.allocate(a.shape, a.kind.replace("b", "i"))

    def line(outer: Index) -> None:
        code.add(f"{(name := code.name('total'))} = {cast(literal(0), result.kind).at(())}")

        def step(inner: Index) -> None:
            index = outer[:k] + inner + outer[k:]
            code.add(f"{name} += {a.at(index)}")
            code.add(f"{cell(result, index)} = {name}")

        arrays.each(a.shape[k : k + 1], step)

    arrays.each(a.shape[:k] + a.shape[k + 1 :], line, Passes())
    return result


def _floats(*operands: Any) -> None:
    numbers(*operands)
    if any(operand.kind != "f" or len(operand.shape) not in (1, 2) for operand in operands):
        raise NotNative("an operand is not a vector or a matrix of floats")


@translates(np.vdot)
def inner(arrays: Arrays, a: Any, b: Any) -> Entries:
    numbers(a, b)
    if len(a.shape) != len(b.shape) or "f" not in (a.kind, b.kind):
        raise NotNative("the operands differ")
    for pair in zip(a.shape, b.shape, strict=True):
        arrays.code.same(*pair)
    return summed(arrays, applied(arrays, "({0} * {1})", "f", cast(a, "f"), cast(b, "f")))


@translates(operator.matmul, np.matmul, np.dot)
def product(arrays: Arrays, a: Any, b: Any) -> Entries:
    _floats(a, b)
    if len(a.shape) == len(b.shape) == 1:
        return inner(arrays, a, b)
    a, b = (x if x.memory else arrays.evaluated(x) for x in (a, b))
    result = arrays.allocate(a.shape[:-1] + b.shape[1:], "f")
    if len(b.shape) == 1:  # as a row times a matrix, for which there are more ways
        a, b = b, permuted(a, (1, 0))
    a = permuted(a, (None, 0)) if len(a.shape) == 1 else a
    sizes = [a.shape[0], arrays.code.same(a.shape[1], b.shape[0]), b.shape[1]]
    operands = [item for x in (a, b) for item in (arrays.pointer(x), *x.memory.strides)]
    arguments = map(str, [arrays.pointer(result), *sizes, *operands])
    arrays.code.add(f"multiply({', '.join(arguments)})")
    return result


@translates(np.outer)
def outer(arrays: Arrays, a: Any, b: Any) -> Entries:
    _floats(a, b)
    a, b = (x if len(x.shape) == 1 else ravel(arrays, x) for x in (a, b))
    return applied(arrays, "({0} * {1})", "f", permuted(a, (0, None)), b)


def _eliminated(arrays: Arrays, a: Any, b: Entries | None) -> tuple[Entries, str]:
    """`solve(a, b)`, and the determinant."""
    _floats(a, b or a)
    if len(a.shape) != 2:
        raise NotNative("it is not a matrix")
    n = arrays.code.same(*a.shape)
    spoilt = arrays.evaluated(a)
    result = spoilt if b is None else arrays.copy(b)
    arrays.code.same(n, result.shape[0])
    count = 0 if b is None else arrays.code.size(b.shape[1:])
    text = f"eliminate({arrays.pointer(spoilt)}, {n}, {arrays.pointer(result)}, {count})"
    return result, arrays.code.let(text, "det")


@translates(np.linalg.solve, linalg.solve_factor)
def solve(arrays: Arrays, a: Any, b: Any) -> Entries:
    return _eliminated(arrays, a, b)[0]


@translates(np.linalg.inv, linalg.inverse_or_nan)
def inverse(arrays: Arrays, a: Any) -> Entries:
    _floats(a)
    return solve(arrays, a, cast(eye(arrays, scalar(a.shape[0], "i")), "f"))


@translates(np.linalg.det)
def determinant(arrays: Arrays, a: Any) -> Entries:
    det = _eliminated(arrays, a, None)[1]
    arrays.code.add(f"require(1e-290 < abs({det}) < 1e290)")
    return scalar(det, "f")


@translates(linalg.cofactors)
def cofactors(arrays: Arrays, a: Any, det: Any) -> Entries:
    return applied(arrays, "({0} * {1})", "f", det, permuted(inverse(arrays, a), (1, 0)))


@translates(linalg.slogdet)
def log_determinant(arrays: Arrays, a: Any) -> tuple[Entries, Entries]:
    det = determinant(arrays, a)
    return applied(arrays, "np.sign({0})", "f", det), applied(arrays, "np.log(abs({0}))", "f", det)


@translates(np.linalg.cholesky)
def cholesky(arrays: Arrays, a: Any) -> Entries:
    _floats(a)
    n, result = arrays.code.same(a.shape[0], a.shape[-1]), arrays.copy(a)
    arrays.code.add(f"factorize({arrays.pointer(result)}, {n})")
    return result


@translates(linalg.half_lower)
def half_lower(arrays: Arrays, a: Any) -> Entries:
    _floats(a)
    weights = Entries(
        a.shape, "f", lambda k: f"choose({k[0]} == {k[1]}, 0.5, 1.0 * ({k[0]} > {k[1]}))"
    )
    return applied(arrays, "choose({0} == 0, 0.0, {0} * {1})", "f", weights, a)


@translates(linalg.cholesky_adjoint)
def cholesky_adjoint(arrays: Arrays, g: Any, factor: Any) -> Entries:
    _floats(g, factor)
    undo = inverse(arrays, factor)
    lower = Entries(g.shape, "b", lambda k: f"({k[0]} >= {k[1]})")
    g = applied(arrays, "choose({0}, {1}, 0.0)", "f", lower, g)
    middle = half_lower(arrays, product(arrays, permuted(factor, (1, 0)), g))
    half = product(arrays, product(arrays, permuted(undo, (1, 0)), middle), undo)
    return applied(arrays, "(0.5 * ({0} + {1}))", "f", half, permuted(half, (1, 0)))


@translates(np.linalg.norm)
def norm(
    arrays: Arrays, a: Any, ord: None = None, axis: Any = None, keepdims: Any = False
) -> Entries:
    numbers(a)
    if ord is not None:
        raise NotNative("the norm is not Euclid's")
    squares = applied(arrays, "({0} * {0})", "f", cast(a, "f"))
    return applied(arrays, "np.sqrt({0})", "f", summed(arrays, squares, axis, keepdims=keepdims))
