"""`scipy.fftpack`, in terms of `scipy.fft`."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import fft, fftpack

from s2s.ir.types import integer
from s2s.libraries.scipy.fft import partner
from s2s.rules.numpy.along import as_tuple
from s2s.rules.queries import literal
from s2s.rules.registry import Array, Axes, composite, constant
from s2s.runtime.fourier import resized

constant(fftpack.next_fast_len, infer=lambda *_: integer())


def _axes_of_shape(x: Array, shape: Any, axes: Axes) -> Axes:
    """Unlike in `scipy.fft`, a shape without axes must have a length for each axis."""
    if shape is not None and axes is None and len(as_tuple(shape)) != x.ndim:
        raise ValueError("when given, axes and shape arguments have to be of the same length")
    return axes


def _define_complex(name: str) -> None:
    one_axis, several = getattr(fft, name), getattr(fft, f"{name}n")

    def line(x: Array, n: Any = None, axis: int = -1, overwrite_x: bool = False) -> Array:
        return one_axis(x, n, axis)

    def any_axes(
        x: Array, shape: Any = None, axes: Axes = None, overwrite_x: bool = False
    ) -> Array:
        return several(x, shape, _axes_of_shape(x, shape, axes))

    composite(getattr(fftpack, name))(line)
    composite(getattr(fftpack, f"{name}n"))(any_axes)


def _define_real(prefix: str, name: str) -> None:
    """An inverse here is just the transform of the partner type, which leaves a factor over."""
    one_axis, several = getattr(fft, name), getattr(fft, f"{name}n")

    def line(
        x: Array,
        type: int = 2,
        n: Any = None,
        axis: int = -1,
        norm: Any = None,
        overwrite_x: bool = False,
    ) -> Array:
        return one_axis(x, partner(literal(type)) if prefix else type, n, axis, norm)

    def any_axes(
        x: Array,
        type: int = 2,
        shape: Any = None,
        axes: Axes = None,
        norm: Any = None,
        overwrite_x: bool = False,
    ) -> Array:
        return several(
            x,
            partner(literal(type)) if prefix else type,
            shape,
            _axes_of_shape(x, shape, axes),
            norm,
        )

    composite(getattr(fftpack, prefix + name))(line)
    composite(getattr(fftpack, f"{prefix}{name}n"))(any_axes)


for _prefix in ("", "i"):
    _define_complex(f"{_prefix}fft")
    _define_real(_prefix, "dct")
    _define_real(_prefix, "dst")


# The spectrum of real data is packed as y[0], Re y[1], Im y[1], Re y[2], ...


@composite(fftpack.rfft)
def rfft(x: Array, n: Any = None, axis: int = -1, overwrite_x: bool = False) -> Array:
    spectrum = np.swapaxes(fft.rfft(x, n, axis), axis, -1)
    packed = np.zeros((*spectrum.shape[:-1], 2 * spectrum.shape[-1] - 1), spectrum.real.dtype)
    packed[..., 0] = spectrum[..., 0].real
    packed[..., 1::2] = spectrum[..., 1:].real
    packed[..., 2::2] = spectrum[..., 1:].imag
    return np.swapaxes(packed[..., : x.shape[axis] if n is None else n], axis, -1)


@composite(fftpack.irfft)
def irfft(x: Array, n: Any = None, axis: int = -1, overwrite_x: bool = False) -> Array:
    if np.iscomplexobj(x):
        raise TypeError("x must be a real sequence")
    length = x.shape[axis] if n is None else n
    if length < 1:
        raise ValueError("invalid number of data points specified")
    packed = resized(resized(np.swapaxes(x, axis, -1), length, -1), length // 2 * 2 + 1, -1)
    # Multiplying by `1j` would take a NaN into the real parts too.
    dtype = np.result_type(packed, 1j)
    pairs = np.concatenate([packed[..., :1], np.zeros_like(packed[..., :1]), packed[..., 1:]], -1)
    spectrum = np.ascontiguousarray(pairs, np.finfo(dtype).dtype).view(dtype)
    return np.swapaxes(fft.irfft(spectrum, length), axis, -1)


# Operators on periodic sequences


def _wavenumbers(x: Array, period: Any) -> Array:
    if x.ndim != 1:
        raise NotImplementedError("the sequence must have one axis")
    return np.arange(len(x) // 2 + 1) * (1.0 if period is None else 2.0 * np.pi / period)


def _is_nyquist(x: Array) -> Array:
    return 2 * np.arange(len(x) // 2 + 1) == len(x)


def _multiplied(x: Array, factors: Array) -> Array:
    """Multiply the spectrum of the real part and of the imaginary part."""
    result = fft.irfft(fft.rfft(np.asarray(x.real, float)) * factors, len(x))
    return result + 1j * _multiplied(x.imag, factors) if np.iscomplexobj(x) else result


@composite(fftpack.diff)
def diff(x: Array, order: int = 1, period: Any = None) -> Array:
    if literal(order) == 0:
        return x
    powers = _wavenumbers(x, period)[1:] ** literal(order) * 1j ** literal(order)
    return _multiplied(x, np.where(_is_nyquist(x), 0.0, np.concatenate([np.zeros(1), powers])))


@composite(fftpack.hilbert)
def hilbert(x: Array) -> Array:
    return _multiplied(x, 1j * np.sign(_wavenumbers(x, None)))


@composite(fftpack.ihilbert)
def ihilbert(x: Array) -> Array:
    return -hilbert(x)


@composite(fftpack.shift)
def shift(x: Array, a: Array, period: Any = None) -> Array:
    turns = np.exp(1j * a * _wavenumbers(x, period))
    return _multiplied(x, np.where(_is_nyquist(x), turns.real + turns.imag, turns))
