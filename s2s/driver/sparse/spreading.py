"""On which entries of its operands each entry of an operation's result depends.

A rule may name too many, never too few. An operation without one depends on everything.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.driver.sparse.unions import Names, Unions
from s2s.ir import markers
from s2s.ir.nodes import Call
from s2s.runtime import helpers

Rule = Callable[..., Any]
"""Takes the unions, the function, the operands' names, and the arguments. None: it cannot tell."""
_RULES: dict[Any, Rule] = {}
_MOVES = (np.concatenate, np.roll, np.tile, np.repeat, np.diag, np.tril, np.triu, np.fft.fftshift)
_UNCHANGED = (markers.SAME, markers.OWN, helpers.as_direction, np.conj, np.ndarray.view)
_OF_EACH_MATRIX = ("inv", "det", "slogdet", "cholesky", "solve", "eigh", "thin_svd", "expm")


def _rule(*functions: Any) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(functions, rule))
        return rule

    return register


def _places(shape: tuple[int, ...]) -> Any:
    return np.arange(math.prod(shape)).reshape(shape)


@_rule(np.array)
def _array(unions: Unions, fn: Any, names: Any, *_: Any, **options: Any) -> Names:
    return np.array(names[0], np.intp, ndmin=options.get("ndmin", 0))


@_rule(np.pad)
def _pad(unions: Unions, fn: Any, names: Any, a: Any, width: Any, mode: str = "constant") -> Names:
    is_move = mode in ("constant", "edge", "wrap", "reflect", "symmetric")
    return fn(names[0], width, mode) if is_move else None


@_rule(helpers.unbroadcast)
def _unbroadcast(unions: Unions, fn: Any, names: Any, g: Any, shape: Any) -> Names:
    return unions.collected(tuple(shape), _places(tuple(shape)), names[0])


@_rule(np.cumsum, np.cumprod)
def _running(unions: Unions, fn: Any, names: Any, a: Any, axis: Any = None, **_: Any) -> Names:
    found = np.array(np.ravel(names[0]) if axis is None else names[0])
    lanes, step = np.moveaxis(found, axis or 0, 0), 1
    while step < len(lanes):
        lanes[step:], step = unions.joined(lanes[step:], lanes[:-step]), 2 * step
    return found


@_rule(operator.matmul, np.matmul, np.dot)
def _product(unions: Unions, fn: Any, names: Any, a: Any, b: Any) -> Names:
    if not (np.ndim(a) and np.ndim(b)) or (fn is np.dot and np.ndim(b) > 2):
        return None
    rows = unions.along(np.atleast_2d(names[0]), -1)
    return unions.joined(rows, unions.along(names[1] if b.ndim > 1 else names[1][:, None], -2))


@_rule(np.outer, np.multiply.outer)
def _outer(unions: Unions, fn: Any, names: Any, a: Any, b: Any) -> Names:
    return unions.joined(np.reshape(names[0], (-1, 1)), np.ravel(names[1]))


@_rule(np.einsum)
def _einsum(
    unions: Unions, fn: Any, names: Any, subscripts: str, *operands: Any, **_: Any
) -> Names:
    terms, arrow, kept = subscripts.replace(" ", "").partition("->")
    if not arrow or "." in subscripts:
        return None
    found: Names = 0
    for term, operand in zip(terms.split(","), names[1:], strict=True):
        own = "".join(letter for letter in kept if letter in term)
        rest = "".join(dict.fromkeys(letter for letter in term if letter not in kept))
        arranged = np.einsum(f"{term}->{own}{rest}", operand)
        summed = unions.along(arranged, range(len(own), arranged.ndim))
        shape = [arranged.shape[own.index(letter)] if letter in own else 1 for letter in kept]
        found = unions.joined(found, summed.reshape(shape))
    return found


@_rule(np.convolve, np.correlate)
def _convolution(
    unions: Unions, fn: Any, names: Any, a: Any, v: Any, *mode: Any, **named: Any
) -> Names:
    if len(a) < len(v) or names[1].any():
        return None
    shifts = (fn(names[0], unit, *mode, **named) for unit in np.eye(len(v), dtype=np.intp))
    return functools.reduce(unions.joined, shifts)


@_rule(np.bincount)
def _bincount(unions: Unions, fn: Any, names: Any, bins: Any, _: Any, minlength: int = 0) -> Names:
    return unions.collected((max(np.max(bins, initial=-1) + 1, minlength),), bins, names[1])


def _sparse_dot(
    unions: Unions, fn: Any, names: Any, data: Any, x: Any, layout: Any, transposed: bool = False
) -> Names:
    from s2s.runtime.sparse import sparse_places

    places, rows, columns = sparse_places(layout, data.shape)
    rows, columns = (columns, rows) if transposed else (rows, columns)
    shape = (layout[1][transposed], *x.shape[1:])
    entries = np.ravel(names[0])[places].reshape(-1, *[1] * (x.ndim - 1))
    return unions.collected(shape, _places(shape)[rows], unions.joined(entries, names[1][columns]))


def _by_lanes(unions: Unions, op: Call, names: Any, args: Any, kwargs: Any) -> Any:
    """The unions of what a function mixes: along its `axis`, or within each matrix of a stack."""
    first, signature = np.asarray(names[0]), op.rule.signature
    if getattr(op.fn, "__name__", "") in _OF_EACH_MATRIX or op.rule.core_axes == 1:
        batch = first.shape[: -1 if op.rule.core_axes == 1 else -2]
        if batch and all(np.shape(each)[: len(batch)] == batch for each in names):
            if all(np.ndim(each) == first.ndim for each in names):
                parts = (unions.along(each, range(len(batch), np.ndim(each))) for each in names)
                return functools.reduce(unions.joined, parts)
    elif signature is not None and not any(map(np.any, names[1:])):
        if (axis := signature.bind(*args, **kwargs).arguments.get("axis")) is not None:
            return unions.along(first, axis)
    return None


def _fitted(found: Any, shape: tuple[int, ...]) -> Any:
    """Unions with kept axes, for a result that has dropped those axes or has them at any length."""
    if found.size == math.prod(shape):
        return found.reshape(shape)
    while found.ndim > len(shape) and found.shape[-1] == 1:
        found = found[..., 0]
    is_aligned = found.ndim == len(shape) and all(n in (1, m) for n, m in zip(found.shape, shape))  # noqa: B905
    return np.array(np.broadcast_to(found, shape)) if is_aligned else None


def spread(unions: Unions, op: Call, names: Any, args: Any, kwargs: Any, results: Any) -> Any:
    """The names for each result of a linear or general operation. `names` are its operands'."""
    fn, shapes = op.fn, [np.shape(result) for result in results]
    if fn in _UNCHANGED:
        return [names[0] if op.rule.result != "fresh" else np.array(names[0])]
    if fn in _MOVES or op.rule.result != "fresh":
        return [fn(names[0], *args[1:], **kwargs)]
    rule = _sparse_dot if getattr(fn, "__name__", "") == "sparse_dot" else _RULES.get(fn)
    if rule is not None:
        found = rule(unions, fn, names, *args, **kwargs)
    else:
        found = _by_lanes(unions, op, names, args, kwargs)
    fitted = [None if found is None else _fitted(np.asarray(found), shape) for shape in shapes]
    if all(each is not None for each in fitted):
        return fitted
    everything = unions.collected((), 0, np.concatenate([np.ravel(each) for each in names]))
    return [np.full(shape, everything) for shape in shapes]
