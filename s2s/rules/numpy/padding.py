"""`np.pad`, in all of its modes."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Const, Tree, Value
from s2s.ir.types import Dims, Symbol
from s2s.rules.numpy.along import laid_out_like, lined_up, symbolic, with_length
from s2s.rules.queries import along, is_literal, is_sequence
from s2s.rules.registry import Array, composite, linear
from s2s.rules.shapes import constant_of, given_shape, rearranged
from s2s.runtime.arrays import fold_padding
from s2s.runtime.helpers import guarded_mul

_COPYING = ("edge", "wrap", "reflect", "symmetric")
_STATISTICS = {"mean": np.mean, "median": np.median, "maximum": np.max, "minimum": np.min}


def ends_of(option: Any, axis: int) -> tuple[Any, Any]:
    """What an option of `np.pad` says for the two ends of one axis."""
    if option is None or not is_sequence(option):
        return option, option
    if option[0] is not None and is_sequence(option[0]):
        option = option[axis if len(option) > 1 else 0]
    if len(option) > 2:
        raise ValueError("an option of `np.pad` has more than two values for an axis")
    return option[0], option[-1]


def _padded(array: Value, pad_width: Tree, mode: Tree = None) -> Dims | None:
    def length(axis: int, old: Any) -> Any:
        ends = pad_width
        if isinstance(ends, tuple | list) and not getattr(ends[0], "number", None):
            ends = ends[min(axis, len(ends) - 1)]
        ends = ends if isinstance(ends, tuple | list) else [ends]
        if all(isinstance(end, Const) and end.value == 0 for end in ends):
            return old
        return symbolic("({} + {} + {})", old, ends[0], ends[-1]) if ends else Symbol()

    shape = array.number.shape
    return None if shape is None else tuple(length(k, n) for k, n in enumerate(shape))


def _is_linear(array: Value, pad_width: Tree, mode: Tree = "constant") -> bool:
    return constant_of(mode) in ("constant", *_COPYING)


@linear(np.pad, accepts=_is_linear, infer=rearranged(_padded))
def pad(g: Array, array: Array, pad_width: Any, mode: str = "constant") -> Array:
    if mode != "constant":
        return fold_padding(g, np.shape(array), pad_width, mode)
    starts = [ends_of(pad_width, axis)[0] for axis in range(np.ndim(array))]
    return g[tuple([slice(k, k + n) for k, n in zip(starts, np.shape(array), strict=True)])]


@linear(fold_padding, infer=rearranged(lambda g, shape, *_: given_shape(shape)))
def folded(g: Array, padded: Array, shape: Any, pad_width: Any, mode: Any) -> Array:
    return np.pad(g, pad_width, mode)


def _constant_ends(a: Array, axis: int, widths: Any, values: Any) -> list[Array]:
    shape, dtype = np.shape(a), np.result_type(a)
    return [np.full(with_length(shape, axis, widths[k]), values[k], dtype) for k in (0, 1)]


def _ramps(a: Array, axis: int, widths: Any, values: Any) -> list[Array]:
    before, after = [
        np.linspace(values[k], a[along(axis, -k)], widths[k], False, False, a.dtype, axis)
        for k in (0, 1)
    ]
    return [before, np.flip(after, axis)]


def _statistics(a: Array, axis: int, widths: Any, lengths: Any, statistic: Any) -> list[Array]:
    if any([length is not None and length < 0 for length in lengths]):
        raise ValueError("index can't contain negative values")
    first = a if lengths[0] is None else a[along(axis, slice(None, lengths[0]))]
    start = 0 if lengths[1] is None else max(np.shape(a)[axis] - lengths[1], 0)
    last = a if lengths[1] is None else a[along(axis, slice(start, None))]
    values = [statistic(part, axis=axis, keepdims=True) for part in (first, last)]
    is_whole = a.dtype.kind in "iu"
    return _constant_ends(a, axis, widths, [np.round(v) if is_whole else v for v in values])


def _odd_reflections(a: Array, axis: int, widths: Any, mode: str) -> list[Array]:
    """Each period is `a`, then its point reflection, and starts where the last one ended."""
    length, ends = np.shape(a)[axis], []
    period = 2 * length if mode == "symmetric" else max(2 * length - 2, 1)
    first, last = a[along(axis, slice(None, 1))], a[along(axis, slice(-1, None))]
    for places in (np.arange(-widths[0], 0), np.arange(length, length + widths[1])):
        turns, phase = places // period, places % period
        is_mirrored = phase >= length
        source = np.where(is_mirrored, period - phase - int(mode == "symmetric"), phase)
        sign, of_first, of_last = [
            lined_up(weight.astype(a.dtype), axis, np.ndim(a))
            for weight in (1 - 2 * is_mirrored, -2 * turns, 2 * (turns + is_mirrored))
        ]
        shift = guarded_mul(of_first, first) + guarded_mul(of_last, last)
        ends.append(shift + sign * a[along(axis, source)])
    return ends


@composite(np.pad)
def pad_by_axis(array: Array, pad_width: Any, mode: Any = "constant", **options: Any) -> Array:
    if isinstance(pad_width, dict):
        named = {axis % np.ndim(array): ends_of(ends, 0) for axis, ends in pad_width.items()}
        widths = tuple([named.get(axis, (0, 0)) for axis in range(np.ndim(array))])
        return np.pad(array, widths, mode, **options)
    if callable(mode):
        return _pad_by_function(array, pad_width, mode, options)
    option = _option_of(mode, options)
    is_zero = mode == "constant" and is_literal(option) and option == 0
    if is_zero or mode == "empty":
        return np.pad(array, pad_width)
    if mode in _COPYING and option != "odd":
        return np.pad(array, pad_width, mode)
    given = array
    for axis in range(np.ndim(array)):
        widths = ends_of(pad_width, axis)
        if mode == "constant":
            before, after = _constant_ends(array, axis, widths, ends_of(option, axis))
        elif mode == "linear_ramp":
            before, after = _ramps(array, axis, widths, ends_of(option, axis))
        elif mode in _COPYING:
            before, after = _odd_reflections(array, axis, widths, mode)
        else:
            before, after = _statistics(
                array, axis, widths, ends_of(option, axis), _STATISTICS[mode]
            )
        array = np.concatenate((before, array, after), axis)
    return laid_out_like(array, given)


def _option_of(mode: str, options: dict[str, Any]) -> Any:
    """The value of the one keyword that a mode takes."""
    if mode in ("constant", "linear_ramp"):
        option = options.pop("constant_values" if mode == "constant" else "end_values", 0)
    elif mode in ("reflect", "symmetric"):
        option = options.pop("reflect_type", "even")
    elif mode in _STATISTICS:
        option = options.pop("stat_length", None)
    elif mode in ("edge", "wrap", "empty"):
        option = None
    else:
        raise ValueError(f"mode '{mode}' is not supported")
    if options:
        raise ValueError(f"unsupported keyword arguments for mode '{mode}'")
    return option


def _pad_by_function(array: Array, pad_width: Any, fill: Any, options: dict[str, Any]) -> Array:
    padded = np.pad(array, pad_width)
    for axis in range(np.ndim(array)):
        lanes = np.moveaxis(padded, axis, -1)
        for index in np.ndindex(np.shape(lanes)[:-1]):
            fill(lanes[index], ends_of(pad_width, axis), axis, options)
    return padded
