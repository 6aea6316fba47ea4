"""`scipy.signal`: short-time Fourier transforms, and the spectra that are estimated from them."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np
from scipy import fft, signal

from s2s.ir.types import integer
from s2s.rules.confirming import (
    confirmed,
    turn_down,
)
from s2s.rules.numpy.along import checked_axis
from s2s.rules.queries import literal
from s2s.rules.registry import Array, Pair, composite, constant
from s2s.runtime.filters import segment_length
from s2s.runtime.fourier import resized, scale_part

# The spelling of the default windows depends on SciPy's version.
HANN = inspect.signature(signal.stft).parameters["window"].default
TUKEY = inspect.signature(signal.spectrogram).parameters["window"].default

constant(segment_length, infer=lambda *_: integer())


def _taper(window: Any, nperseg: Any, available: int) -> Array:
    if isinstance(window, str | tuple):
        return signal.get_window(
            window, segment_length(256 if nperseg is None else nperseg, available)
        )
    window = np.asarray(window)
    if (
        window.ndim != 1
        or len(window) > available
        or (nperseg is not None and nperseg != len(window))
    ):
        raise ValueError("window must be 1-D, of length nperseg, and no longer than the signal")
    return window


def _hop(length: int, noverlap: Any) -> int:
    hop = length - (length // 2 if noverlap is None else int(noverlap))
    if hop < 1:
        raise ValueError("noverlap must be less than nperseg.")
    return hop


def _segment_indices(count: int, hop: int, length: int) -> Array:
    return hop * np.arange(count)[:, None] + np.arange(length)


def _gain(taper: Array, fs: Any, scaling: str) -> Array:
    """What the amplitudes of a tapered segment are divided by."""
    if scaling not in ("spectrum", "density", "psd"):
        raise ValueError("Unknown scaling")
    return np.sum(taper) if scaling == "spectrum" else np.sqrt(fs * np.sum(np.abs(taper) ** 2))


def _transforms(
    x: Array, taper: Array, hop: int, nfft: Any, detrend: Any, onesided: bool, fs: Any, scaling: str
) -> tuple[Array, Array, int]:
    """The frequencies, a scaled spectrum for each segment of the last axis, and `nfft`."""
    nfft = len(taper) if nfft is None else int(nfft)
    if nfft < len(taper):
        raise ValueError("nfft must be greater than or equal to nperseg.")
    segments = x[..., _segment_indices((x.shape[-1] - len(taper)) // hop + 1, hop, len(taper))]
    if callable(detrend):
        segments = detrend(segments)
    elif detrend:
        segments = signal.detrend(segments, -1, detrend)
    weights = taper / np.abs(_gain(taper, fs, scaling))
    weights = np.asarray(weights, np.result_type(x.real, np.float32))
    spectra = (fft.rfft if onesided else fft.fft)(segments * weights, nfft)
    frequencies = (np.fft.rfftfreq if onesided else np.fft.fftfreq)(nfft, 1 / fs)
    return frequencies, np.asarray(spectra, np.result_type(x, np.complex64)), nfft


def _along_segments(detrend: Any, axis: int) -> Any:
    """SciPy shows a function the samples of each segment along the signal's own `axis`."""
    if not callable(detrend) or literal(axis) == -1:
        return detrend
    return lambda segments: np.moveaxis(detrend(np.moveaxis(segments, -1, axis)), axis, -1)


def _is_onesided(asked: bool, x: Array) -> bool:
    return bool(literal(asked)) and not np.iscomplexobj(x)


def _folded(power: Array, nfft: int, onesided: bool) -> Array:
    """Add the power at the negative frequencies, if they are left out."""
    return scale_part(power, 2.0, 1, (nfft + 1) // 2, -1) if onesided else power


def _power(spectra: Array) -> Array:
    return spectra.real**2 + spectra.imag**2


def _averaged(power: Array, average: str) -> Array:
    if average == "mean":
        return np.mean(power, -2)
    if average != "median":
        raise ValueError("average must be 'median' or 'mean'")
    if np.iscomplexobj(power):
        return _averaged(power.real, average) + 1j * _averaged(power.imag, average)
    # The expected median of so many exponential variates is an alternating harmonic sum.
    k = np.arange(1, (power.shape[-2] - 1) // 2 * 2 + 2)
    return np.median(power, -2) / float(np.sum((-1.0) ** (k + 1) / k))


def _require_rate(function: Any, fs: Any, *series: Array) -> None:
    if np.iscomplexobj(fs):
        raise NotImplementedError("`fs` must be real")
    if not fs > 0:  # only some versions of SciPy reject it
        turn_down("`fs` is not positive", function, *series, fs, nperseg=1)


def _require_axis(axis: int, x: Array) -> None:
    if not -x.ndim <= literal(axis) < x.ndim:
        raise NotImplementedError("`axis` is out of range")


@composite(signal.csd)
def csd(
    x: Array,
    y: Array,
    fs: Any = 1.0,
    window: Any = HANN,
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> Pair:
    _require_rate(signal.csd, fs, x, x)
    _require_axis(axis, x)
    if x.size == 0:
        turn_down("there are no samples", signal.csd, x, x)
    n = x.shape[axis] if y is None else max(x.shape[axis], y.shape[axis])
    if y is not None:  # both have the precision of the wider
        real = np.result_type(x.real, y.real, np.float32)
        x, y = np.asarray(x, np.result_type(x, real)), np.asarray(y, np.result_type(y, real))
    taper, onesided = _taper(window, nperseg, n), _is_onesided(return_onesided, x)
    options = (taper, _hop(len(taper), noverlap), nfft, detrend, onesided, fs, scaling)

    def transforms(series: Array) -> Any:
        return _transforms(resized(np.moveaxis(series, axis, -1), n, -1), *options)

    frequencies, spectra, nfft = transforms(x)
    power = _power(spectra) if y is None else np.conj(spectra) * transforms(y)[1]
    return frequencies, np.moveaxis(_folded(_averaged(power, average), nfft, onesided), -1, axis)


@composite(signal.welch)
def welch(x: Array, *args: Any, **options: Any) -> Pair:
    found: Pair = csd(x, None, *args, **options)
    if x.dtype.kind in "biu" and x.dtype.itemsize < 4:  # in single precision, the order matters
        found = confirmed(found, signal.welch, x, *args, **options)
    return found


@composite(signal.spectrogram)
def spectrogram(
    x: Array,
    fs: Any = 1.0,
    window: Any = TUKEY,
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    mode: str = "psd",
) -> Any:
    if literal(mode) not in ("psd", "complex", "magnitude", "angle", "phase"):
        raise ValueError("unknown value for mode")
    _require_rate(signal.spectrogram, fs, x)
    _require_axis(axis, x)
    detrend = _along_segments(detrend, axis)
    axis, onesided = checked_axis(axis, x.ndim), _is_onesided(return_onesided, x)
    taper = _taper(window, nperseg, x.shape[axis])
    hop = _hop(len(taper), len(taper) // 8 if noverlap is None else noverlap)
    options = (taper, hop, nfft, detrend, onesided, fs, scaling)
    frequencies, result, nfft = _transforms(np.moveaxis(x, axis, -1), *options)
    times = (len(taper) / 2 + hop * np.arange(result.shape[-2])) / fs
    if mode == "psd":
        result = _folded(_power(result), nfft, onesided)
    elif mode != "complex":
        result = np.abs(result) if mode == "magnitude" else np.angle(result)
    if mode == "phase":
        result = np.unwrap(result)
    return frequencies, times, np.moveaxis(result, -1, axis)


def _with_boundary(x: Array, count: int, boundary: Any) -> Array:
    if literal(boundary) is None:
        return x
    widths = ((0, 0),) * (x.ndim - 1) + ((count, count),)
    if boundary == "odd":
        return 2 * np.pad(x, widths, "edge") - np.pad(x, widths, "reflect")
    modes = {"zeros": "constant", "even": "reflect", "constant": "edge"}
    if boundary not in modes:
        raise ValueError("Unknown boundary option")
    return np.pad(x, widths, modes[boundary])  # type: ignore[call-overload]


@composite(signal.stft)
def stft(
    x: Array,
    fs: Any = 1.0,
    window: Any = HANN,
    nperseg: Any = 256,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = False,
    return_onesided: bool = True,
    boundary: Any = "zeros",
    padded: bool = True,
    axis: int = -1,
    scaling: str = "spectrum",
) -> Any:
    if scaling == "psd":
        _require_rate(signal.stft, fs, x)
    _require_axis(axis, x)
    detrend = _along_segments(detrend, axis)
    axis, onesided = checked_axis(axis, x.ndim), _is_onesided(return_onesided, x)
    taper = _taper(window, nperseg, x.shape[axis])
    length, hop = len(taper), _hop(len(taper), noverlap)
    x = _with_boundary(np.moveaxis(x, axis, -1), length // 2, boundary)
    if padded:
        x = resized(x, x.shape[-1] + (length - x.shape[-1]) % hop, -1)
    frequencies, result, _ = _transforms(x, taper, hop, nfft, detrend, onesided, fs, scaling)
    times = (hop * np.arange(result.shape[-2]) + (length / 2 if boundary is None else 0.0)) / fs
    return frequencies, times, np.moveaxis(result, -1, axis)


@composite(signal.istft)
def istft(
    Zxx: Array,
    fs: Any = 1.0,
    window: Any = HANN,
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    input_onesided: bool = True,
    boundary: bool = True,
    time_axis: int = -1,
    freq_axis: int = -2,
    scaling: str = "spectrum",
) -> Pair:
    time_axis, freq_axis = checked_axis(time_axis, Zxx.ndim), checked_axis(freq_axis, Zxx.ndim)
    spectra, onesided = np.moveaxis(Zxx, (time_axis, freq_axis), (-2, -1)), literal(input_onesided)
    usual = 2 * spectra.shape[-1] - 2 if onesided else spectra.shape[-1]
    length = usual if nperseg is None else int(nperseg)
    if nfft is None:
        nfft = length if onesided and length == usual + 1 else usual
    if nfft < length:
        raise ValueError("nfft must be greater than or equal to nperseg.")
    segments = (fft.irfft if onesided else fft.ifft)(spectra, nfft)[..., :length]
    taper, hop = (
        np.asarray(_taper(window, length, length), segments.real.dtype),
        _hop(length, noverlap),
    )
    count = segments.shape[-2]
    places, n = _segment_indices(count, hop, length), length + (count - 1) * hop
    x, cover = np.zeros((*segments.shape[:-2], n), segments.dtype), np.zeros(n, taper.dtype)
    np.add.at(x, (..., places), segments * (taper * _gain(taper, fs, scaling)))  # type: ignore[arg-type]
    np.add.at(cover, places, np.broadcast_to(taper**2, places.shape))
    x = x / np.where(cover > 1e-10, cover, 1.0)
    x = x[..., length // 2 : n - length // 2] if boundary else x
    x = np.moveaxis(x, -1, time_axis - int(freq_axis < time_axis))
    return np.arange(len(x)) / fs, x
