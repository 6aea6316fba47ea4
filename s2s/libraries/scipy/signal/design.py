"""`scipy.signal`: windows, the design of filters, and their frequency responses."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np
from scipy import signal, special

from s2s.ir.nodes import Const, Tree
from s2s.ir.types import Number, Symbol
from s2s.libraries.scipy.signal.filtering import sections
from s2s.rules.confirming import (
    declined,
    is_extreme,
    is_unsigned,
    turn_down,
)
from s2s.rules.queries import literal
from s2s.rules.registry import Array, Pair, composite, constant, observed, optional, unknown
from s2s.rules.shapes import typed
from s2s.runtime.filters import designed
from s2s.runtime.helpers import detach
from s2s.runtime.spectral import with_value


def _vector(*_: Tree, **__: Tree) -> Number:
    return typed(np.float64, (Symbol(),))


_WINDOWS = """barthann bartlett blackman blackmanharris bohman boxcar chebwin cosine exponential
flattop gaussian general_cosine general_gaussian general_hamming hamming hann kaiser lanczos nuttall
parzen taylor triang tukey"""
_DESIGNS = [
    *(optional(signal.windows, name) for name in _WINDOWS.split()),
    *(signal.get_window, signal.firwin, signal.firwin2, signal.firls, signal.savgol_coeffs),
]
unknown(*_DESIGNS, signal.remez, infer=_vector)
constant(signal.correlation_lags, infer=lambda *_, **__: typed(np.intp, (Symbol(),)))
unknown(designed, infer=lambda *_: (_vector(), _vector()))


@composite(*_DESIGNS)
def from_source(*args: Any, **kwargs: Any) -> Array:
    raise NotImplementedError("a parameter of the design varies, so SciPy's own source is needed")


@composite(signal.windows.gaussian)
def gaussian(M: int, std: Array, sym: bool = True) -> Array:
    if M < 0:
        raise ValueError("Window length M must be a non-negative integer")
    centre = (M - 1 if sym or M == 1 else M) / 2
    window = np.exp(-0.5 * ((np.arange(M) - centre) / std) ** 2)
    return declined(window, signal.windows.gaussian, M, std, sym) if np.any(std == 0) else window


@composite(signal.windows.kaiser)
def kaiser(M: int, beta: Array, sym: bool = True) -> Array:
    if M <= 1:
        return np.ones(M)
    half = (M - 1 if sym else M) / 2
    window = special.i0(beta * np.sqrt(1.0 - (np.arange(M) / half - 1.0) ** 2)) / special.i0(beta)
    return declined(window, signal.windows.kaiser, M, beta, sym) if is_extreme(window) else window


def _substituted(polynomial: Array, count: int, above: Array, below: Array) -> Array:
    """`polynomial(above / below) * below ** (count - 1)`, by Horner's rule."""
    polynomial = np.concatenate([np.zeros(count - len(polynomial)), polynomial])
    result, power = polynomial[:1], np.ones(1)
    for k in range(1, count):
        power = np.convolve(power, below)
        result = np.convolve(result, above) + polynomial[k] * power
    return result


def _digital(prototype: Pair, edges: Array, btype: str) -> Pair:
    """An analogue low-pass filter at frequency 1, moved to the edges by a bilinear transform."""
    w = np.tan(np.pi / 2 * np.ravel(edges))
    if btype in ("l", "lp", "low", "lowpass", "h", "hp", "high", "highpass"):
        above, below = np.array([1.0, -1.0]), w[0] * np.ones(2)
    else:
        above = np.array([1.0, -2.0, 1.0]) + w[0] * w[1] * np.array([1.0, 2.0, 1.0])
        below = (w[1] - w[0]) * np.array([1.0, 0.0, -1.0])
    if btype in ("h", "hp", "high", "highpass", "bs", "bands", "bandstop", "stop"):
        above, below = below, above
    b, a = [_substituted(part, len(prototype[1]), above, below) for part in prototype]
    return b / a[0], a / a[0]


def _define_design(name: str, leading: tuple[str, ...]) -> None:
    """`leading` are the parameters before `Wn`: the order, and the ripples."""
    function = getattr(signal, name)
    names = tuple(inspect.signature(function).parameters)

    def output_of(*args: Tree, **kwargs: Tree) -> Any:
        output = {**dict(zip(names, args, strict=False)), **kwargs}.get("output", Const("ba"))
        return output.value if isinstance(output, Const) else None

    def result_type(*args: Tree, **kwargs: Tree) -> Any:
        is_sos = output_of(*args, **kwargs) == "sos"
        return typed(np.float64, (Symbol(), 6)) if is_sos else (_vector(), _vector())

    def design(*args: Any, **kwargs: Any) -> Pair:
        given = {**dict(zip(names, args, strict=False)), **kwargs}
        if given.get("output", "ba") != "ba" or given.get("analog", False):
            raise NotImplementedError("the edges can vary in a digital filter with `output='ba'`")
        fixed, norm = tuple([given[key] for key in leading]), given.get("norm")
        btype, fs = literal(given.get("btype", "low")).lower(), given.get("fs")
        if is_unsigned(given["N"]):
            turn_down("its order is unsigned, which SciPy negates", function, *args, **kwargs)
        if fs is not None and fs <= 0:
            turn_down("`fs` is not positive", function, *args, **kwargs)
            raise ValueError("Digital filter critical frequencies must be 0 < Wn < fs/2")
        edges = np.asarray(given["Wn"]) * (1.0 if fs is None else 2.0 / fs)
        wanted = designed(name, fixed, detach(edges), btype, False, norm)
        b, a = _digital(designed(name, fixed, 1.0, "low", True, norm), edges, btype)
        found = with_value(b, wanted[0]), with_value(a, wanted[1])
        return declined(found, function, *args, **kwargs) if is_extreme(edges) else found

    unknown(
        function, infer=result_type, accepts=lambda *a, **k: output_of(*a, **k) in ("ba", "sos")
    )
    composite(function)(design)


_define_design("butter", ("N",))
_define_design("bessel", ("N",))
_define_design("cheby1", ("N", "rp"))
_define_design("cheby2", ("N", "rs"))
_define_design("ellip", ("N", "rp", "rs"))


# Frequency responses


def _polynomial(coefficients: Array, z: Array) -> Array:
    """The value at `z` of the polynomial whose lowest power comes first, along the first axis."""
    if np.ndim(coefficients) == 0:
        return coefficients + 0 * z
    if coefficients.ndim == 1:
        return z[..., None] ** np.arange(len(coefficients)) @ coefficients
    return np.sum(
        z[..., None] ** np.arange(len(coefficients)) * np.moveaxis(coefficients, 0, -1), -1
    )


def _is_count(worN: Any) -> bool:
    if isinstance(worN, np.ndarray):
        return worN.ndim == 0 and worN.dtype.kind in "iu"
    return isinstance(worN, int | np.integer)


def _frequencies(worN: Any, whole: bool, fs: Any, include_nyquist: bool) -> Array:
    worN = 512 if worN is None else worN
    if not _is_count(worN):
        return np.atleast_1d(worN) * 1.0
    return np.linspace(0.0, 1.0 if whole else 0.5, int(worN), include_nyquist and not whole) * fs


_PROMOTES_FREQUENCIES = np.iscomplexobj(observed(signal.freqz, [1j], worN=[0.5, 1.0])[0])


@composite(signal.freqz)
def freqz(
    b: Array,
    a: Array = 1,
    worN: Any = 512,
    whole: bool = False,
    *,
    fs: Any = 2 * np.pi,
    include_nyquist: bool = False,
) -> Pair:
    w = _frequencies(worN, whole, fs, include_nyquist)
    z = np.exp(-2j * np.pi * w / fs)
    found = w, _polynomial(b, z) / _polynomial(a, z)
    if _PROMOTES_FREQUENCIES and worN is not None and not _is_count(worN):
        found = np.asarray(w, np.result_type(w, b, a)), found[1]
    if is_extreme(b, a, w) or fs == 0:
        options = {"fs": fs, "include_nyquist": include_nyquist}
        found = declined(found, signal.freqz, b, a, worN, whole, **options)
    return found


@composite(signal.sosfreqz, optional(signal, "freqz_sos"))
def sosfreqz(sos: Array, worN: Any = 512, whole: bool = False, fs: Any = 2 * np.pi) -> Pair:
    """SciPy's source does the same, but its checks would need dynamic calls."""
    sos = sections(sos)
    w, response = freqz(sos[0, :3], sos[0, 3:], worN, whole, fs=fs)
    for k in range(1, len(sos)):
        response = response * freqz(sos[k, :3], sos[k, 3:], worN, whole, fs=fs)[1]
    return w, response


@composite(signal.freqs)
def freqs(b: Array, a: Array, worN: Array = 200) -> Pair:
    if worN is None or _is_count(worN):
        raise NotImplementedError("give the frequencies as an array")
    if np.ndim(b) > 1 or np.ndim(a) > 1:
        raise NotImplementedError("the coefficients must have one axis")
    w = np.atleast_1d(worN)
    return w, _polynomial(np.ravel(b)[::-1], 1j * w) / _polynomial(np.ravel(a)[::-1], 1j * w)
