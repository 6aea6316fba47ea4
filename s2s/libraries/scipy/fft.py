"""`scipy.fft`: Fourier, cosine and sine transforms.

`workers` changes no result, so derivatives use one thread. See `s2s.rules.overwriting` too.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import fft

from s2s.ir.nodes import Tree, Value
from s2s.ir.primitive import Function
from s2s.ir.types import integer
from s2s.rules.numpy.along import as_tuple
from s2s.rules.numpy.fft import define_transforms, opposite, over_axes, transform_axes
from s2s.rules.queries import conj, distinct_axes, literal
from s2s.rules.registry import Array, Axes, composite, constant, linear, optional
from s2s.rules.shapes import same_shape
from s2s.runtime.fourier import resized, scale_part

define_transforms(fft)
constant(fft.next_fast_len, optional(fft, "prev_fast_len"), infer=lambda *_, **__: integer())


def _define_forms(name: str, one_axis: Function, several: Function) -> None:
    """The full signatures of a transform along one axis, two axes and any axes."""

    def line(
        x: Array,
        n: Any = None,
        axis: int = -1,
        norm: Any = None,
        overwrite_x: bool = False,
        workers: Any = None,
    ) -> Array:
        return one_axis(x, n, axis, norm)

    def with_axes(default: Axes) -> Function:
        def transform(
            x: Array,
            s: Any = None,
            axes: Axes = default,
            norm: Any = None,
            overwrite_x: bool = False,
            workers: Any = None,
        ) -> Array:
            return over_axes(several, x, s, axes, norm)

        return transform

    composite(getattr(fft, name))(line)
    composite(getattr(fft, f"{name}2"))(with_axes((-2, -1)))
    composite(getattr(fft, f"{name}n"))(with_axes(None))


def _from_hermitian(to_real: Function) -> Function:
    return lambda x, n, axis, norm: to_real(conj(x), n, axis, opposite(norm))


def _to_hermitian(from_real: Function) -> Function:
    return lambda x, n, axis, norm: np.conj(from_real(x, n, axis, opposite(norm)))


for _name in ("fft", "ifft", "rfft", "irfft"):
    _define_forms(_name, getattr(fft, _name), getattr(fft, f"{_name}n"))
_define_forms("hfft", _from_hermitian(fft.irfft), _from_hermitian(fft.irfftn))
_define_forms("ihfft", _to_hermitian(fft.rfft), _to_hermitian(fft.rfftn))


# Cosine and sine transforms


def partner(type: int) -> int:
    """The type of the inverse, and of the transpose."""
    return 3 if type == 2 else 2 if type == 3 else type


def _ends_times(x: Array, factor: float, ends: tuple[int, ...], axis: int) -> Array:
    for end in ends:
        start = 0 if end == 0 else x.shape[axis] - 1
        x = scale_part(x, factor, start, start + 1, axis)
    return x


def _keeps_length(x: Value, type: Tree = 2, n: Tree = None, *_: Tree, **__: Tree) -> bool:
    return getattr(n, "value", n) is None


def _define_real(name: str, halved: tuple[tuple[int, ...], ...]) -> None:
    """`halved[type - 1]` are the entries of its input that a transform gives half the weight."""
    transform = getattr(fft, name)

    def transpose(
        g: Array,
        x: Array,
        type: int = 2,
        n: Any = None,
        axis: int = -1,
        norm: Any = None,
        *,
        orthogonalize: Any = None,
    ) -> Array:
        if norm == "ortho" if orthogonalize is None else orthogonalize:
            return transform(g, partner(type), None, axis, norm, orthogonalize=orthogonalize)
        g = _ends_times(g, 2.0, halved[partner(type) - 1], axis)
        d_x = transform(g, partner(type), None, axis, norm, orthogonalize=orthogonalize)
        return _ends_times(d_x, 0.5, halved[type - 1], axis)

    def define_forms(prefix: str) -> None:
        def line(
            x: Array,
            type: int = 2,
            n: Any = None,
            axis: int = -1,
            norm: Any = None,
            overwrite_x: bool = False,
            workers: Any = None,
            orthogonalize: Any = None,
        ) -> Array:
            type, axis = literal(type), literal(axis)
            if prefix:
                type, norm = partner(type), opposite(norm)
            x = x if n is None else resized(x, n, axis)
            return transform(x, type, None, axis, norm, orthogonalize=orthogonalize)

        def several(
            x: Array,
            type: int = 2,
            s: Any = None,
            axes: Axes = None,
            norm: Any = None,
            overwrite_x: bool = False,
            workers: Any = None,
            orthogonalize: Any = None,
        ) -> Array:
            axes = distinct_axes(transform_axes(s, axes, np.ndim(x)), np.ndim(x))
            for k, axis in enumerate(axes):
                n = None if s is None else as_tuple(s)[k]
                n = None if n is None else x.shape[axis] if n == -1 else n
                x = line(x, type, n, axis, norm, orthogonalize=orthogonalize)
            return x

        composite(getattr(fft, prefix + name))(line)
        composite(getattr(fft, f"{prefix}{name}n"))(several)

    options = ("type", "axis", "norm", "orthogonalize")
    linear(transform, shape=same_shape, accepts=_keeps_length, mixes=True, literal=options)(
        transpose
    )
    define_forms("")
    define_forms("i")


_define_real("dct", ((0, -1), (), (0,), ()))
_define_real("dst", ((), (), (-1,), ()))
