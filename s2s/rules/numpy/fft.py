"""`numpy.fft`. Its rules are made by functions, which `scipy.fft` uses too.

The transpose of a transform is the opposite transform with the opposite `norm`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Tree, Value
from s2s.ir.primitive import Function
from s2s.ir.types import Dim, Dims, Shape, Symbol, assume_not_one, derive
from s2s.rules.confirming import (
    vet,
)
from s2s.rules.core.outputs import with_output
from s2s.rules.numpy.along import as_tuple, checked_axes
from s2s.rules.queries import conj, literal
from s2s.rules.registry import Array, Axes, composite, general, linear, observed
from s2s.rules.shapes import constant_of, given_shape, is_given, length_of, rearranged, same_shape
from s2s.runtime.fourier import resized, scale_part

TRANSFORM: dict[str, Any] = {"mixes": True, "literal": ("axis", "axes", "norm")}


def with_axis(a: Value, axis: Tree, length: Dim) -> Dims | None:
    """The shape of `a`, with another length along one axis."""
    shape = a.number.shape
    if not shape:
        return None
    k = constant_of(axis) % len(shape)
    return (*shape[:k], length, *shape[k + 1 :])


@linear(resized, infer=rearranged(lambda a, n, axis: with_axis(a, axis, length_of(n))))
def cut_or_padded(g: Array, a: Array, length: int, axis: int) -> Array:
    return resized(g, a.shape[axis], axis)


@linear(scale_part, shape=same_shape)
def scaled_part(g: Array, a: Array, factor: float, start: int, stop: int, axis: int) -> Array:
    return scale_part(g, factor, start, stop, axis)


def opposite(norm: str | None) -> Any:
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError('norm should be "backward", "ortho" or "forward"')
    return "ortho" if norm == "ortho" else "backward" if norm == "forward" else "forward"


def transform_axes(lengths: Any, axes: Axes, ndim: int) -> tuple[int, ...]:
    """The axes of a transform over several: by default the last ones, one for each length."""
    if axes is None and lengths is not None:
        return tuple(range(ndim - len(as_tuple(lengths)), ndim))
    return checked_axes(axes, ndim)


def _result_shape(kind: str, a: Value, lengths: list[Dim] | None, axes: Any) -> Dims | None:
    if not a.number.shape:
        return None
    shape = list(a.number.shape)
    axes = range(-len(lengths or shape), 0) if axes is None else np.atleast_1d(axes).tolist()
    for axis, length in zip(axes, lengths or (), strict=False):
        shape[axis] = length
    if kind == "from real":
        shape[axes[-1]] = derive("({} // 2 + 1)", shape[axes[-1]])
    elif kind == "to real" and lengths is None:
        shape[axes[-1]] = derive("(2 * {} - 2)", shape[axes[-1]])
    return tuple(shape)


def _paired_times(spectrum: Array, factor: float, length: int, axis: int) -> Array:
    """Scale the frequencies that stand for their negatives too in the spectrum of real data."""
    return scale_part(spectrum, factor, 1, (length + 1) // 2, axis)


def _along_one_axis(transform: Function, back: Function, kind: str) -> None:
    def shape(a: Value, n: Tree = None, axis: Tree = -1, norm: Tree = None) -> Dims | None:
        lengths = list(given_shape(n) or ()) if is_given(n) else None
        return _result_shape(kind, a, lengths, constant_of(axis))

    def transpose(g: Array, a: Array, n: Any = None, axis: int = -1, norm: Any = None) -> Array:
        if kind == "from real":
            length = a.shape[axis] if n is None else n
            d_a = back(_paired_times(g, 0.5, length, axis), length, axis, opposite(norm))
        else:
            d_a = back(g, axis=axis, norm=opposite(norm))
        if kind == "to real":
            d_a = _paired_times(d_a, 2.0, g.shape[axis], axis)
        return d_a if n is None else resized(d_a, a.shape[axis], axis)

    linear(transform, shape=shape, **TRANSFORM)(transpose)


def _are_plain_lengths(a: Value, s: Tree = None, axes: Tree = None, norm: Tree = None) -> bool:
    chosen, rank = constant_of(axes), a.number.rank
    if not rank or (
        chosen is not None and len({k % rank for k in np.ravel(chosen)}) < np.size(chosen)
    ):
        return False
    return not is_given(s) or isinstance(s, tuple | list) or isinstance(s.type, Shape)


def _along_several_axes(transform: Function, back: Function, kind: str) -> None:
    def shape(a: Value, s: Tree = None, axes: Tree = None, norm: Tree = None) -> Dims | None:
        given = given_shape(s) if is_given(s) else None
        # A length that is known only at run time may be -1, which stands for the whole axis.
        lengths = given and [n if assume_not_one(n) else Symbol() for n in given]
        return _result_shape(kind, a, lengths or None, constant_of(axes))

    def transpose(g: Array, a: Array, s: Any = None, axes: Axes = None, norm: Any = None) -> Array:
        axes = transform_axes(s, axes, a.ndim)
        last = axes[-1]
        if kind == "from real":
            length = a.shape[last] if s is None or s[-1] == -1 else s[-1]
            lengths = (*[g.shape[k] for k in axes[:-1]], length)
            d_a = back(_paired_times(g, 0.5, length, last), lengths, axes, opposite(norm))
        else:
            d_a = back(g, axes=axes, norm=opposite(norm))
        if kind == "to real":
            d_a = _paired_times(d_a, 2.0, g.shape[last], last)
        if s is not None:
            for axis in axes:
                d_a = resized(d_a, a.shape[axis], axis)
        return d_a

    linear(transform, shape=shape, accepts=_are_plain_lengths, **TRANSFORM)(transpose)


def _shift(shift: Function, back: Function) -> None:
    def transpose(g: Array, x: Array, axes: Axes = None) -> Array:
        return back(g, axes)

    linear(shift, shape=same_shape)(transpose)


def _frequencies(function: Function, count: str) -> None:
    def tangent(d_n: Any, d_d: Array, out: Array, n: int, d: Array) -> tuple[None, Array]:
        return None, out * (-d_d / d)

    def with_defaults(n: int, d: Array = 1.0, device: Any = None) -> Array:
        if device is not None:
            vet(function, 1, device=device)
        return function(n, d)

    def shape(n: Value, d: Value) -> Dims | None:
        length = given_shape(n)
        if length is None or d.number.shape != ():
            return None
        return (derive(count, *length),) if count else length

    general(function, operands=2, shape=shape)(tangent)
    composite(function)(with_defaults)


def define_transforms(library: Any) -> None:
    """The primitives of `numpy.fft` or `scipy.fft`."""
    for name, back, kind in (
        ("fft", "ifft", "complex"),
        ("ifft", "fft", "complex"),
        ("rfft", "irfft", "from real"),
        ("irfft", "rfft", "to real"),
    ):
        _along_one_axis(getattr(library, name), getattr(library, back), kind)
        _along_several_axes(getattr(library, f"{name}n"), getattr(library, f"{back}n"), kind)
    _shift(library.fftshift, library.ifftshift)
    _shift(library.ifftshift, library.fftshift)
    _frequencies(library.fftfreq, "")
    _frequencies(library.rfftfreq, "({} // 2 + 1)")


def over_axes(transform: Function, a: Array, lengths: Any, axes: Axes, norm: Any) -> Array:
    """A call of a transform over several axes, in the form that its primitive takes."""
    axes = transform_axes(lengths, axes, np.ndim(a))
    if len(set(axes)) < len(axes):
        raise NotImplementedError("an axis is transformed twice")
    if lengths is not None:
        if len(as_tuple(lengths)) != len(axes):
            raise ValueError("Shape and axes have different lengths.")
        lengths = tuple([as_tuple(lengths)[k] for k in range(len(axes))])
    return transform(a, lengths, axes, literal(norm))


def _fills_out(function: Function) -> bool:
    """Some versions of NumPy take `out` and ignore it."""
    out = observed(function, np.ones((2, 2)))
    return observed(function, np.ones((2, 2)), out=out) is out


def _several(function: Function, transform: Function, default_axes: Axes) -> None:
    fills_out, is_to_real = _fills_out(function), transform is np.fft.irfftn

    @composite(function)
    def any_axes(
        a: Array, s: Any = None, axes: Axes = default_axes, norm: Any = None, out: Any = None
    ) -> Array:
        if out is None or not fills_out:
            return over_axes(transform, a, s, axes, norm)
        # NumPy writes to `out` after each axis, from the last, so only that may change its length.
        for axis in () if is_to_real else transform_axes(s, axes, np.ndim(a))[:-1]:
            if np.shape(out)[axis] != np.shape(a)[axis]:
                raise ValueError("output array has wrong shape.")
        return with_output(over_axes, out, transform, a, s, axes, norm)


define_transforms(np.fft)
for _name in ("fft", "ifft", "rfft", "irfft"):
    _transform = getattr(np.fft, f"{_name}n")
    _several(_transform, _transform, None)
    _several(getattr(np.fft, f"{_name}2"), _transform, (-2, -1))
_HFFT_FILLS_OUT = _fills_out(np.fft.hfft)


@composite(np.fft.hfft)
def hfft(a: Array, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None) -> Array:
    return np.fft.irfft(conj(a), n, axis, opposite(norm), out=out if _HFFT_FILLS_OUT else None)


@composite(np.fft.ihfft)
def ihfft(a: Array, n: Any = None, axis: int = -1, norm: Any = None) -> Array:
    return np.conj(np.fft.rfft(a, n, axis, opposite(norm)))
