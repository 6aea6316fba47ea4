"""`np.r_`, `np.c_`, `np.mgrid` and `np.ogrid`, which make arrays out of subscripts."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.rules.numpy.along import as_operand
from s2s.rules.numpy.reshaping import with_axes
from s2s.rules.queries import literal
from s2s.rules.registry import Array, composite


def _start_and_step(span: slice) -> tuple[Any, Any]:
    return 0 if span.start is None else span.start, 1 if span.step is None else span.step


def _spanned(span: slice) -> Array:
    """The points of a slice. An imaginary step is their number."""
    start, step = _start_and_step(span)
    if np.iscomplexobj(step):
        return np.linspace(start, span.stop, int(abs(step)))
    return np.arange(start, span.stop, step)


def _upgraded(a: Array, ndmin: int, place: int) -> Array:
    """`a` with at least `ndmin` axes. Its own go at `place`, which may count from the end."""
    missing = ndmin - np.ndim(a)
    if missing <= 0:
        return a
    before = place if place >= 0 else place + missing + 1
    return a[(None,) * before + (slice(None),) * np.ndim(a) + (None,) * (missing - before)]


@composite(type(np.r_).__getitem__)
def concatenator(self: Any, key: Any) -> Array:
    axis, ndmin, place = literal(self.axis), literal(self.ndmin), literal(self.trans1d)
    items = key if isinstance(key, tuple) else (key,)
    if self.matrix or (isinstance(items[0], str) and not items[0].lstrip(" -")[:1].isdigit()):
        raise NotImplementedError("it makes an `np.matrix`")
    if isinstance(items[0], str):
        given = [int(word) for word in items[0].split(",")]
        settings = (*given, *(axis, ndmin, place)[len(given) :])
        axis, ndmin, place = settings[0], settings[1], settings[2]
        items = items[1:]
    pieces = [_piece(item) for item in items]
    dtype = np.result_type(*pieces) if pieces else None  # Python numbers count for little in it
    arrays = [_upgraded(_in_dtype(piece, dtype), ndmin, place) for piece in pieces]
    return np.concatenate(arrays, axis)


def _piece(item: Any) -> Array:
    return _spanned(item) if isinstance(item, slice) else as_operand(item)


def _in_dtype(piece: Array, dtype: Any) -> Array:
    return piece if np.ndim(piece) else with_axes(np.asarray(piece, dtype), 1)


def _grid_line(span: slice, dtype: Any) -> Array:
    start, step = _start_and_step(span)
    if np.iscomplexobj(step):
        count = int(abs(step))
        step = (span.stop - start) / max(count - 1, 1)
    else:
        count = int(np.ceil(np.real((span.stop - start) / step)))
    return np.arange(count, dtype=dtype) * step + start


def _grid_dtype(spans: tuple[slice, ...]) -> Any:
    numbers = [0]
    for span in spans:
        start, step = _start_and_step(span)
        numbers += [start, span.stop, abs(step)]
    return np.result_type(*numbers)


@composite(type(np.mgrid).__getitem__)
def grid(self: Any, key: Any) -> Any:
    if isinstance(key, slice):
        is_counted = key.step is not None and np.iscomplexobj(key.step)
        return _grid_line(key, _grid_dtype((key,))) if is_counted else _spanned(key)
    dtype = _grid_dtype(key)
    lines = [_grid_line(span, dtype) for span in key]
    grids = np.meshgrid(*lines, copy=False, sparse=self.sparse, indexing="ij")
    return grids if self.sparse else np.array(grids)
