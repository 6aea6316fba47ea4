"""`np.einsum`. An operand's adjoint is the same sum with that operand and the result swapped."""

from __future__ import annotations

import string
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.nodes import Const, Tree, Value
from s2s.ir.types import Dim, Kind, Number, assume_not_one, broadcast, number
from s2s.rules.confirming import (
    vet,
)
from s2s.rules.numpy.diagonals import diagonal
from s2s.rules.queries import conj, literal
from s2s.rules.registry import PRIMITIVES, Array, compile_time, composite, define, linear
from s2s.rules.shapes import constant_of, given_shape, rearranged
from s2s.runtime.contractions import diagonal_view, refitted

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
"""In the order of the ints that stand for them in lists."""


def _parse(subscripts: Tree, operands: tuple[Value, ...]) -> tuple[list[str], str]:
    """One letter for each axis of each operand, and of the result."""
    text = constant_of(subscripts).replace(" ", "")
    inputs, arrow, output = text.partition("->")
    terms = inputs.split(",")
    ranks = [rank for operand in operands if (rank := operand.number.rank) is not None]
    if not len(terms) == len(operands) == len(ranks):
        raise NotStatic("the operands of `einsum` do not match its subscripts, or have no rank")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    batch = "".join(letter for letter in _LETTERS if letter not in text)[: max(hidden)]
    if not arrow:
        output = "..." + "".join(letter for letter in _LETTERS if inputs.count(letter) == 1)
    terms = [t.replace("...", batch[len(batch) - n :]) for t, n in zip(terms, hidden, strict=True)]
    output = output.replace("...", batch)
    is_repeated = len(set(output)) < len(output)
    if list(map(len, terms)) != ranks or is_repeated or not set(output) <= set("".join(terms)):
        raise NotStatic("the operands of `einsum` do not match its subscripts")
    return terms, output


def _lengths(terms: list[str], operands: tuple[Value, ...]) -> dict[str, Dim]:
    lengths: dict[str, Dim] = {}
    for term, operand in zip(terms, operands, strict=True):
        for letter, length in zip(term, operand.number.shape or (), strict=True):
            (lengths[letter],) = broadcast([(lengths.get(letter, 1),), (length,)]) or ()
    return lengths


def _result(subscripts: Value, *operands: Value, optimize: Tree = False) -> Number:
    terms, output = _parse(subscripts, operands)
    lengths = _lengths(terms, operands)
    dtype = np.result_type(*(operand.number.dtype for operand in operands))
    kinds = [Kind("array" if output else "scalar", dtype, len(output))]
    if constant_of(optimize) is not False:  # a sum to one number may then be an array
        kinds.append(Kind("array", dtype, len(output)))
    return number(kinds, tuple(lengths[letter] for letter in output))


def _is_a_product(subscripts: Tree, *operands: Tree, **options: Tree) -> bool:
    is_plain = isinstance(subscripts, Const) and isinstance(subscripts.value, str)
    return is_plain and len(operands) > 1 and not options.keys() - {"optimize"}


@compile_time
def _plan(subscripts: Tree, operands: tuple[Value, ...], k: Tree) -> tuple[str, Any, Any, bool]:
    """How to find the adjoint of operand `k`.

    Returns the subscripts, the index that restores the axes that no other term has, the first axis
    with the letter of each axis, and whether the adjoint is then certain to have the right shape.
    """
    terms, output = _parse(subscripts, operands)
    position = constant_of(k)
    own, shape = terms[position], operands[position].number.shape or ()
    terms[position] = output
    rest = operands[:position] + operands[position + 1 :]
    lengths = _lengths(terms[:position] + terms[position + 1 :], rest)
    letters = "".join(dict.fromkeys(own))
    kept = [c for c in letters if c in output + "".join(lengths) and shape[own.index(c)] != 1]
    index = tuple(slice(None) if letter in kept else None for letter in letters)
    fits = all(
        length == 1
        or (letter in kept and lengths.get(letter, length) == length)
        or (assume_not_one(length) and (letter in output or assume_not_one(lengths.get(letter, 1))))
        for letter, length in zip(own, shape, strict=True)
    )
    first_axes = tuple(map(own.index, own))
    return f"{','.join(terms)}->{''.join(kept)}", index * (None in index), first_axes, fits


@linear(refitted, result="shared", core_axes=64, infer=rearranged(lambda a, n: given_shape(n)))
def refit(g: Array, a: Array, shape: Any) -> Array:
    return refitted(g, np.shape(a))


def _share(g: Array, subscripts: str, operands: Any, k: int, optimize: Any) -> Array:
    swapped, index, first_axes, fits = _plan(subscripts, operands, k)
    factors = [g if j == k else conj(operand) for j, operand in enumerate(operands)]
    if optimize is False:
        share = np.einsum(swapped, *factors)
    else:  # a path that was chosen for the sum need not suit its adjoints
        share = np.einsum(swapped, *factors, optimize=True)
    share = np.asarray(share)[index] if index else share
    distinct = [axis for axis, first in enumerate(first_axes) if axis == first]
    if not fits:
        shape = tuple([np.shape(operands[k])[axis] for axis in distinct])
        shape = np.shape(operands[k]) if len(distinct) == len(first_axes) else shape
        share = refitted(share, shape)
    if len(distinct) == len(first_axes):
        return share
    result = np.zeros(np.shape(operands[k]), np.result_type(share))
    positions = [np.arange(result.shape[axis]) for axis in distinct]
    grid = [line[(..., *(None,) * (len(distinct) - 1 - j))] for j, line in enumerate(positions)]
    result[tuple([grid[distinct.index(first)] for first in first_axes])] = share
    return result


def _adjoint(g: Array, subscripts: str, *operands: Array, optimize: Any = False) -> Any:
    return (None, *[_share(g, subscripts, operands, k, optimize) for k in range(len(operands))])


define(
    np.einsum,
    form="linear",
    operands=64,
    adjoint=_adjoint,
    accepts=_is_a_product,
    infer=_result,
    mixes=True,
    core_axes=64,
)


linear(
    diagonal_view,
    result="view",
    selects=True,
    literal=("axis1", "axis2"),
    infer=PRIMITIVES[np.diagonal].infer,
)(diagonal)


@compile_time
def _steps(subscripts: Tree, a: Value) -> tuple[Any, Any, Any]:
    """The pairs of axes to take diagonals of, then the axes to sum, then the transposition."""
    (term,), output = _parse(subscripts, (a,))
    letters, pairs = list(term), []
    for letter in dict.fromkeys(term):
        while letters.count(letter) > 1:
            first = letters.index(letter)
            pairs.append((first, letters.index(letter, first + 1)))
            letters = [c for axis, c in enumerate(letters) if axis not in pairs[-1]] + [letter]
    summed = tuple(axis for axis, letter in enumerate(letters) if letter not in output)
    kept = [letter for letter in letters if letter in output]
    return tuple(pairs), summed, tuple(map(kept.index, output))


def _of_one_operand(subscripts: str, a: Array) -> Array:
    """With nothing to sum, the result is a view."""
    pairs, summed, order = _steps(subscripts, a)
    for first, second in pairs:
        a = diagonal_view(a, 0, first, second)
    if summed:
        a = np.sum(a, summed) if a.dtype.kind in "fc" else np.sum(a, summed, a.dtype)
    return a if order == tuple(range(np.ndim(a))) else np.transpose(a, order)


def _spelled(labels: Any) -> str:
    return "".join(["..." if label is ... else _LETTERS[literal(label)] for label in labels])


@composite(np.einsum)
def einsum(
    *operands: Any,
    optimize: Any = False,
    dtype: Any = None,
    order: Any = "K",
    casting: Any = "safe",
) -> Array:
    if isinstance(operands[0], str):
        subscripts, arrays = operands[0], operands[1:]
    else:
        subscripts = ",".join([_spelled(labels) for labels in operands[1::2]])
        subscripts += "->" + _spelled(operands[-1]) if len(operands) % 2 else ""
        arrays = operands[: len(operands) // 2 * 2 : 2]
    if order is not None and order.upper() not in ("C", "F", "A", "K"):
        vet(np.einsum, *operands, order=order)  # newer versions ignore it for a view
    given: list[Array] = [a if isinstance(a, np.ndarray) else np.asarray(a) for a in arrays]
    if dtype is not None and not all([np.can_cast(a.dtype, dtype, casting) for a in given]):
        raise TypeError("an operand of einsum cannot be cast to `dtype` by the rule given")
    given = given if dtype is None else [np.asarray(a, dtype) for a in given]
    if len(given) > 1:
        total = np.einsum(subscripts, *given, optimize=optimize)
    else:
        total = _of_one_operand(subscripts, given[0])
        if not _steps(subscripts, given[0])[1]:
            return total
    order = "K" if order is None else order.upper()
    if order not in ("C", "F", "A", "K"):
        raise ValueError("order must be one of 'C', 'F', 'A', or 'K'")
    if order == "A":
        order = "F" if all([a.flags.f_contiguous for a in given]) else "C"
    return total if order == "K" or total.ndim < 2 else np.asarray(total, order=order)
