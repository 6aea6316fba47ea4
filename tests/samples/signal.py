import numpy as np
from scipy import signal

from s2s.runtime import convolution, filters
from samples import Fixed, complex_normal, normal, sample, uniform

X, LONG, IMAGE, KERNEL = normal(8), normal(30), normal(5, 6), complex_normal(2, 3)
B, A, SECTIONS = normal(3), np.array([2.0, 0.3, 0.4]), 0.3 * normal(2, 5)
FIRST = {"second": False, "single": False}


def with_sections(function, free, *args, **options):
    return function(np.insert(free, 3, 1.0, 1), *args, **options)


SAMPLES = [
    *sample(convolution.convolution_part, IMAGE, KERNEL, (1, -1), (3, 4), "direct"),
    *sample([signal.convolve, signal.correlate], B, X, "same", "fft", **FIRST),
    *sample(signal.fftconvolve, IMAGE, KERNEL[:1], "valid", axes=1, **FIRST),
    *sample([signal.convolve2d, signal.correlate2d], IMAGE, KERNEL, "same", "symm", **FIRST),
    *sample(signal.savgol_filter, IMAGE, 5, 2, 1, 0.3, **FIRST),
    *sample([signal.medfilt, signal.wiener, signal.hilbert], X, **FIRST),
    *sample(signal.medfilt2d, IMAGE, **FIRST),
    *sample(signal.detrend, IMAGE, bp=[3], **FIRST),
    *sample(signal.upfirdn, B, IMAGE, 3, 2, mode="line", **FIRST),
    *sample(signal.resample_poly, X, 3, 2, **FIRST),
    *sample(signal.resample, IMAGE, 4, axis=1, **FIRST),
    *sample(signal.lfilter, B, A, X),
    *sample(signal.lfilter, KERNEL[0], A, IMAGE, 0, normal(2, 1), **FIRST),
    *sample(filters.lag_products, KERNEL, normal(2, 3), 2, 1, **FIRST),
    *sample(signal.lfilter_zi, B, A, **FIRST),
    *sample(signal.lfiltic, B, A, X[:2], X, **FIRST),
    *sample(signal.deconvolve, X, A, **FIRST),
    *sample(signal.filtfilt, B, A, LONG, **FIRST),
    *sample([signal.sosfilt, signal.sosfiltfilt], SECTIONS, LONG, via=with_sections, **FIRST),
    *sample([signal.sosfilt_zi, signal.sosfreqz], SECTIONS, via=with_sections, **FIRST),
    *sample(signal.decimate, X, 2, zero_phase=False, **FIRST),
    *sample([signal.butter, signal.bessel], 2, 0.3, "high", **FIRST),
    *sample([signal.cheby1, signal.cheby2], 2, Fixed(3.0), [0.2, 0.5], "band", **FIRST),
    *sample(signal.ellip, 2, 1, 30, 0.3, fs=3.0, **FIRST),
    *sample(signal.windows.gaussian, 6, 1.3, sym=False, **FIRST),
    *sample(signal.windows.kaiser, 6, 1.3, **FIRST),
    *sample([signal.freqz, signal.freqs], B, A, uniform(0, 3, 4), **FIRST),
    *sample([signal.welch, signal.spectrogram, signal.stft], LONG, 2.0, nperseg=8, **FIRST),
    *sample([signal.csd, signal.coherence], LONG, normal(30, seed=1), nperseg=7, **FIRST),
    *sample(signal.periodogram, IMAGE, axis=0, **FIRST),
    *sample(signal.istft, complex_normal(5, 4), **FIRST),
    *sample(signal.windows.general_hamming, 6, 0.6, static=None, **FIRST),
]
