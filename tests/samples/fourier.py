import numpy as np
from scipy import fft, fftpack

from samples import complex_normal, normal, sample

X, Z, V = normal(4, 5), complex_normal(3, 4), normal(6)
FIRST = {"second": False, "single": False}
SAMPLES = [
    *sample([np.fft.fft, np.fft.irfft], Z),
    *sample(np.fft.rfft, X),
    *sample([np.fft.ifft, np.fft.irfft, np.fft.hfft], Z, 5, 0, "ortho", **FIRST),
    *sample([np.fft.rfft, np.fft.ihfft], X, n=4, norm="forward", **FIRST),
    *sample([np.fft.fft2, np.fft.ifft2, np.fft.rfft2, np.fft.irfft2], X, **FIRST),
    *sample([np.fft.fftn, np.fft.ifftn, np.fft.rfftn, np.fft.irfftn], X, (3, 8), (1, 0), **FIRST),
]
for library in (np.fft, fft):
    SAMPLES += sample([library.fftshift, library.ifftshift], X, axes=1, **FIRST)
    SAMPLES += sample([library.fftfreq, library.rfftfreq], 5, d=0.3, **FIRST)
for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft", "dct", "idct", "dst", "idst"):
    for library in (fft, fftpack):
        forms = [getattr(library, name + suffix, None) for suffix in ("", "2", "n")]
        SAMPLES += sample(forms, X, **FIRST)
SAMPLES += [
    *sample(fft.dct, X, 1, 6, 0),
    *sample([fft.dct, fft.idst], X, 3, norm="ortho", **FIRST),
    *sample(fft.idctn, X, 4, (3, -1), orthogonalize=False, **FIRST),
    *sample(fftpack.irfft, X, 7, 0, **FIRST),
    *sample(fftpack.rfftfreq, 6, 0.3, **FIRST),
    *sample(fftpack.diff, V, 2, 1.3, **FIRST),
    *sample([fftpack.hilbert, fftpack.ihilbert], complex_normal(5), **FIRST),
    *sample(fftpack.shift, V, 0.4, **FIRST),
]
