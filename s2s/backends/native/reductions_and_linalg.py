"""Reductions, products and small linear algebra."""

from __future__ import annotations

import functools
import operator
from dataclasses import replace
from typing import Any

import numpy as np

from s2s.backends.native.code import Int, NotNative, Parallel
from s2s.backends.native.creation_and_shapes import eye, in_shape, lengths, ravel, widest
from s2s.backends.native.pointwise import applied
from s2s.backends.native.tensors import (
    ZEROS,
    Arrays,
    Index,
    Tensor,
    is_unrolled,
    literal,
    scalar,
    unit,
)
from s2s.backends.native.translations import (
    axes_of,
    known,
    require_tensors,
    translates,
)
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


def reduce(
    fn: Any, arrays: Arrays, a: Tensor, axis: Any = None, *, keepdims: Any = False
) -> Tensor:
    code, rank, (step, neutral) = arrays.code, a.rank, _STEPS[fn]
    axes = sorted(axes_of(axis, rank))
    kept = [k for k in range(rank) if k not in axes]
    kind = "b" if isinstance(neutral, bool) else a.kind.replace("b", "i")
    if abs(neutral) == np.inf:
        if kind == "c":
            raise NotNative("it orders complex numbers")
        neutral = neutral if kind == "f" else (2**63 - 1) * int(np.sign(neutral))
        for k in axes:
            code.require(f"{a.shape[k]} > 0")
    a, start = a.cast(kind), literal(neutral).cast(kind)
    is_sum = fn is np.sum and kind in ("f", "c")
    is_pooled = is_sum and kind == "f"

    def extreme(outer: Index) -> str:
        """Ints in the order of the floats, which LLVM compares several at a time."""
        sign = 1 if neutral < 0 else -1
        name = code.variable(f"rank_of({start.at(())}, {sign})", "rank")
        update = f"{name} = max({name}, rank_of({{}}, {sign}))"
        arrays.each(a.shape[len(outer) :], lambda k: code.add(update.format(a.at(outer + k))))
        return code.let(f"of_rank({name}, {sign})", "total")

    def total(outer: Index) -> str:
        if kind == "f" and abs(neutral) == np.inf and rank and not _is_short(arrays, a.shape[-1]):
            return extreme(outer)
        name = code.variable(start.at(()), "total")
        update = "accumulate({0}, {1})" if is_sum else step

        def add(inner: Index) -> None:
            term = a.at(outer + inner)
            term = code.let(term) if update.count("{1}") > 1 else term
            code.add(f"{name} = {update.format(name, term)}")

        arrays.each(a.shape[len(outer) :], add, Parallel(name) if is_pooled else None)
        return name

    def spread_over(index: Index) -> None:
        place, term = tuple(index[k] for k in kept), code.let(a.at(index))
        code.add(f"{result.cell(place)} = {step.format(code.let(result.at(place)), term)}")

    def unless_zero(gate: Tensor, apart: int, row: Index) -> None:
        with code.scope(f"if {gate.at((*row, 0))} != 0", is_branch=True):
            arrays.each(a.shape[-1:], spread_over, None, row, apart)

    if not kept and not known(keepdims):
        return scalar(total(()), kind)
    result = arrays.allocate(tuple(a.shape[k] for k in kept), kind)
    if kept == list(range(len(kept))):
        arrays.each(result.shape, lambda k: code.add(f"{result.cell(k)} = {total(k)}"), Parallel())
    else:  # the entries are visited in the order of memory
        arrays.fill(result, start)
        outermost = next((k for k in range(rank) if code.resolve(a.shape[k]) != 1), 0)
        is_pooled &= arrays.dtype == "float64"
        sums = Parallel(arrays.pointer(result), code.size(result.shape)) if is_pooled else None
        split = Parallel() if outermost in kept else sums
        apart = rank - 1 - max(axes, default=-1)
        if is_sum and not arrays.are_few(a.shape[-1]) and (gate := _gate(a)) is not None:
            arrays.each(a.shape[:-1], functools.partial(unless_zero, gate, apart), split)
        else:
            arrays.each(a.shape, spread_over, split, apart=apart)
    order = [kept.index(k) if k in kept else None for k in range(rank)]
    return result.permuted(order) if known(keepdims) else result


def _is_short(arrays: Arrays, length: Int) -> bool:
    return arrays.are_few(length) or is_unrolled((arrays.code.resolve(length),))


def _gate(a: Tensor) -> Tensor | None:
    """A factor that is the same along each row. In the adjoint of `min` most rows are all 0."""
    return next((x for x in a.factors if x.memory and x.memory.strides[-1] == 0), None)


for _reduction in _STEPS:
    translates(_reduction)(functools.partial(reduce, _reduction))
summed = functools.partial(reduce, np.sum)


@translates(np.count_nonzero)
def count_nonzero(arrays: Arrays, a: Tensor, axis: Any = None) -> Tensor:
    require_tensors(a)
    return summed(arrays, a.cast("b"), axis)


def _place_of_extreme(sign: str, arrays: Arrays, a: Tensor, axis: None = None) -> Tensor:
    if a.kind == "c" or (axis is not None and a.rank != 1):
        raise NotNative("it has an axis, or is complex")
    code, flat = arrays.code, ravel(arrays, a)
    code.require(f"{flat.shape[0]} > 0")
    best = code.variable(0, "best")

    def visit(index: Index) -> None:
        new, old = code.let(flat.at(index)), code.let(flat.at((best,)))
        is_better = f"({old} == {old}) & (({new} {sign} {old}) | ({new} != {new}))"
        code.add(f"{best} = choose({is_better}, {index[0]}, {best})")

    arrays.each(flat.shape, visit)
    return scalar(best, "i", True)


translates(np.argmax)(functools.partial(_place_of_extreme, ">"))
translates(np.argmin)(functools.partial(_place_of_extreme, "<"))


@translates(np.einsum)
def einsum(arrays: Arrays, subscripts: Any, *operands: Any) -> Tensor:
    require_tensors(*operands)
    if not isinstance(subscripts, str) or "->" not in subscripts or "." in subscripts:
        raise NotNative("its subscripts leave something implicit")
    inputs, output = subscripts.replace(" ", "").split("->")
    letters, factors = list(dict.fromkeys(output + inputs.replace(",", ""))), []
    for term, operand in zip(inputs.split(","), operands, strict=True):
        if len(set(term)) != operand.rank or operand.kind not in ("f", "c"):
            raise NotNative("it takes a diagonal, or is not on floats")
        factors.append(operand.permuted([term.find(c) if c in term else None for c in letters]))
    template = f"({' * '.join(f'{{{k}}}' for k in range(len(factors)))})"
    terms = applied(arrays, template, widest(factors), *factors)
    return summed(arrays, terms, tuple(range(len(output), len(letters))))


@translates(np.mean)
def mean(arrays: Arrays, a: Tensor, axis: Any = None, *, keepdims: Any = False) -> Tensor:
    count = scalar(arrays.code.size(a.shape[k] for k in axes_of(axis, a.rank)), "i")
    total = summed(arrays, a if a.kind == "c" else a.cast("f"), axis, keepdims=keepdims)
    return applied(arrays, "({0} / {1})", total.kind, total, count.cast("f"))


@translates(helpers.unbroadcast)
def unbroadcast(arrays: Arrays, g: Tensor, shape: Any) -> Tensor:
    code, wanted = arrays.code, lengths(arrays, shape)
    extra = g.rank - len(wanted)
    if extra < 0:
        raise NotNative("the adjoint has too few axes")
    ones = [extra + k for k, n in enumerate(wanted) if code.is_stretched(n, g.shape[extra + k])]
    for k, n in enumerate(wanted, extra):
        if k not in ones:
            code.same(n, g.shape[k])
    axes = (*range(extra), *ones)
    total = summed(arrays, g, axes, keepdims=True) if axes else g
    return total.permuted(range(extra, g.rank))


@translates(np.cumsum)
def cumsum(arrays: Arrays, a: Tensor, axis: Any = None) -> Tensor:
    a = ravel(arrays, a) if axis is None and a.rank != 1 else a
    code, (k,) = arrays.code, axes_of(axis, a.rank)
    result = arrays.allocate(a.shape, a.kind.replace("b", "i"))

    def line(outer: Index) -> None:
        name = code.variable(ZEROS[result.kind], "total")

        def step(inner: Index) -> None:
            index = outer[:k] + inner + outer[k:]
            code.add(f"{name} += {a.at(index)}")
            code.add(f"{result.cell(index)} = {name}")

        arrays.each(a.shape[k : k + 1], step)

    arrays.each(a.shape[:k] + a.shape[k + 1 :], line, Parallel())
    return result


def _floats(*operands: Tensor) -> None:
    if any(operand.kind != "f" or operand.rank not in (1, 2) for operand in operands):
        raise NotNative("an operand is not a vector or a matrix of floats")


def _inexact(*operands: Tensor) -> str:
    if (kind := widest(operands)) not in ("f", "c"):
        raise NotNative("no operand has floats")
    return kind


@translates(np.vdot)
def inner(arrays: Arrays, a: Tensor, b: Tensor) -> Tensor:
    arrays.same_shape(a.shape, b.shape)
    template = "(complex({0}.real, -{0}.imag) * {1})" if a.kind == "c" else "({0} * {1})"
    return summed(arrays, applied(arrays, template, _inexact(a, b), a, b))


def _stored_as(arrays: Arrays, a: Tensor, dtype: str) -> Tensor:
    is_ready = a.memory is not None and a.memory.dtype == dtype
    return a if is_ready else arrays.copy(a, False, dtype)


@translates(operator.matmul, np.matmul)
def product(arrays: Arrays, a: Tensor, b: Tensor) -> Tensor:
    code, kind = arrays.code, _inexact(a, b)
    if not a.rank or not b.rank:
        raise NotNative("an operand is a number")
    if a.rank == b.rank == 1:
        code.same(*a.shape, *b.shape)
        return summed(arrays, applied(arrays, "({0} * {1})", kind, a, b))
    left, right = (
        a.permuted((None, 0)) if a.rank == 1 else a,
        b.permuted((0, None)) if b.rank == 1 else b,
    )
    m, k, n = left.shape[-2], code.same(left.shape[-1], right.shape[-2]), right.shape[-1]
    stack = arrays.common_shape(replace(x, shape=x.shape[:-2]) for x in (left, right))
    axes = [*range(len(stack)), *[len(stack)] * (a.rank > 1), *[len(stack) + 1] * (b.rank > 1)]
    if isinstance(k, int) and k and is_unrolled((k,)):
        return _written_out(arrays, left, right, k, kind).permuted(axes)
    result = arrays.allocate((*stack, m, n), kind)
    assert result.memory is not None
    if not stack and kind == "f" and all(is_unrolled((code.resolve(x),)) for x in (m, n)):
        return _in_registers(arrays, left.cast(kind), right.cast(kind), result).permuted(axes)
    left, right = (_stored_as(arrays, x, result.memory.dtype) for x in (left, right))
    left, right = arrays.broadcast(left, (*stack, m, k)), arrays.broadcast(right, (*stack, k, n))

    def multiply(index: Index) -> None:
        steps = [unit(result.rank, result.rank + axis) for axis in (-2, -1)]
        out, *factors = (
            x.viewed(x.shape[-2:], (*index, 0, 0), steps) for x in (result, left, right)
        )
        given = [(arrays.pointer(x), *x.memory.strides) for x in factors if x.memory]
        code.add(
            f"multiply({', '.join(map(str, [arrays.pointer(out), m, k, n, *given[0], *given[1]]))})"
        )

    arrays.each(stack, multiply)
    return result.permuted(axes)


def _in_registers(arrays: Arrays, a: Tensor, b: Tensor, result: Tensor) -> Tensor:
    """A product with so few entries sums them all in one pass over its factors."""
    code, (m, n) = arrays.code, map(int, result.shape)
    totals = {place: code.variable("0.0", "total") for place in np.ndindex(m, n)}

    def add(index: Index) -> None:
        column = [code.let(a.at((i, *index))) for i in range(m)]
        row = [code.let(b.at((*index, j))) for j in range(n)]
        for (i, j), total in totals.items():
            code.add(f"{total} = accumulate({total}, {column[i]} * {row[j]})")

    arrays.each(a.shape[1:], add)
    for place, total in totals.items():
        code.add(f"{result.cell(place)} = {total}")
    return result


def _written_out(arrays: Arrays, a: Tensor, b: Tensor, count: int, kind: str) -> Tensor:
    """A product with so few terms in each entry is a formula, and fuses with what uses it."""
    a, b = arrays.cheap(a.cast(kind)), arrays.cheap(b.cast(kind))
    columns = [a.window((*a.shape[:-1], 1), a.rank - 1, k) for k in range(count)]
    rows = [b.window((*b.shape[:-2], 1, b.shape[-1]), b.rank - 2, k) for k in range(count)]
    template = f"({{0}} * {{{count}}})"
    for k in range(1, count):
        left, right = f"{{{k}}}", f"{{{count + k}}}"
        template = (
            f"fused({left}, {right}, {template})"
            if kind == "f"
            else f"({template} + {left} * {right})"
        )
    found = applied(arrays, template, kind, *columns, *rows)
    return replace(found, cost=2 * count)


@translates(np.dot)
def dot(arrays: Arrays, a: Tensor, b: Tensor) -> Tensor:
    if b.rank > 2:
        raise NotNative("it is not a product of matrices")
    return product(arrays, a, b)


@translates(np.tensordot)
def tensordot(arrays: Arrays, a: Tensor, b: Tensor, axes: Any = 2) -> Tensor:
    if isinstance(axes := known(axes), int):
        axes = tuple(range(a.rank - axes, a.rank)), tuple(range(axes))
    summed_a, summed_b = axes_of(axes[0], a.rank), axes_of(axes[1], b.rank)
    kept_a, kept_b = (
        [k for k in range(x.rank) if k not in gone] for x, gone in ((a, summed_a), (b, summed_b))
    )
    common = arrays.same_shape(
        *(tuple(x.shape[k] for k in gone) for x, gone in ((a, summed_a), (b, summed_b)))
    )
    rows, columns = tuple(a.shape[k] for k in kept_a), tuple(b.shape[k] for k in kept_b)
    m, k, n = map(arrays.code.size, (rows, common, columns))
    left = in_shape(arrays, a.permuted([*kept_a, *summed_a]), (m, k))
    right = in_shape(arrays, b.permuted([*summed_b, *kept_b]), (k, n))
    return in_shape(arrays, product(arrays, left, right), rows + columns)


@translates(np.outer)
def outer(arrays: Arrays, a: Tensor, b: Tensor) -> Tensor:
    a, b = (x if x.rank == 1 else ravel(arrays, x) for x in (a, b))
    return applied(arrays, "({0} * {1})", _inexact(a, b), a.permuted((0, None)), b)


def _small(arrays: Arrays, a: Tensor, largest: int) -> Int:
    """The order of a square matrix. LAPACK is quicker for one beyond `largest`."""
    n = arrays.code.same(a.shape[0], a.shape[-1])
    if (arrays.code.example(n) or 0) > largest:
        raise NotNative("LAPACK is quicker at this size")
    return n


def _eliminated(arrays: Arrays, a: Tensor, b: Tensor | None) -> tuple[Tensor, str]:
    """`solve(a, b)`, and the determinant."""
    _floats(a, b or a)
    if a.rank != 2:
        raise NotNative("it is not a matrix")
    n = _small(arrays, a, 32)
    spoilt = arrays.evaluated(a)
    result = spoilt if b is None else arrays.copy(b)
    arrays.code.same(n, result.shape[0])
    count = 0 if b is None else arrays.code.size(b.shape[1:])
    text = f"eliminate({arrays.pointer(spoilt)}, {n}, {arrays.pointer(result)}, {count})"
    return result, arrays.code.let(text, "det")


@translates(np.linalg.solve, linalg.solve_factor)
def solve(arrays: Arrays, a: Tensor, b: Tensor) -> Tensor:
    return _eliminated(arrays, a, b)[0]


@translates(np.linalg.inv, linalg.inverse_or_nan)
def inverse(arrays: Arrays, a: Tensor) -> Tensor:
    _floats(a)
    return solve(arrays, a, eye(arrays, scalar(a.shape[0], "i")).cast("f"))


@translates(np.linalg.det)
def determinant(arrays: Arrays, a: Tensor) -> Tensor:
    det = _eliminated(arrays, a, None)[1]
    arrays.code.add(f"require(1e-290 < abs({det}) < 1e290)")
    return scalar(det, "f")


@translates(linalg.cofactors)
def cofactors(arrays: Arrays, a: Tensor, det: Tensor) -> Tensor:
    return applied(arrays, "({0} * {1})", "f", det, inverse(arrays, a).permuted((1, 0)))


@translates(linalg.slogdet)
def log_determinant(arrays: Arrays, a: Tensor) -> tuple[Tensor, Tensor]:
    det = determinant(arrays, a)
    return applied(arrays, "sign({0})", "f", det), applied(arrays, "np.log(abs({0}))", "f", det)


@translates(np.linalg.cholesky)
def cholesky(arrays: Arrays, a: Tensor) -> Tensor:
    _floats(a)
    n, result = _small(arrays, a, 48), arrays.copy(a)
    arrays.code.add(f"factorize({arrays.pointer(result)}, {n})")
    return result


@translates(linalg.half_lower)
def half_lower(arrays: Arrays, a: Tensor) -> Tensor:
    _floats(a)
    weights = Tensor(
        a.shape, "f", lambda k: f"choose({k[0]} == {k[1]}, 0.5, 1.0 * ({k[0]} > {k[1]}))"
    )
    return applied(arrays, "choose({0} == 0, 0.0, {0} * {1})", "f", weights, a)


@translates(linalg.cholesky_adjoint)
def cholesky_adjoint(arrays: Arrays, g: Tensor, factor: Tensor) -> Tensor:
    _floats(g, factor)
    undo = inverse(arrays, factor)
    lower = Tensor(g.shape, "b", lambda k: f"({k[0]} >= {k[1]})")
    g = applied(arrays, "choose({0}, {1}, 0.0)", "f", lower, g)
    middle = half_lower(arrays, product(arrays, factor.permuted((1, 0)), g))
    half = product(arrays, product(arrays, undo.permuted((1, 0)), middle), undo)
    return applied(arrays, "(0.5 * ({0} + {1}))", "f", half, half.permuted((1, 0)))


@translates(np.linalg.norm)
def norm(
    arrays: Arrays, a: Tensor, ord: None = None, axis: Any = None, keepdims: Any = False
) -> Tensor:
    if ord is not None:
        raise NotNative("the norm is not Euclid's")
    square = "({0}.real * {0}.real + {0}.imag * {0}.imag)" if a.kind == "c" else "({0} * {0})"
    squares = applied(arrays, square, "f", a if a.kind == "c" else a.cast("f"))
    return applied(arrays, "np.sqrt({0})", "f", summed(arrays, squares, axis, keepdims=keepdims))
