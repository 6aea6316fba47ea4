"""Where in memory an array or a buffer lies, for those that do not own it."""

from __future__ import annotations

import array
import ctypes
import io
import mmap
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

BUFFERS: tuple[type, ...] = (
    *(bytearray, memoryview, array.array, mmap.mmap, io.BytesIO),
    ctypes.Array.__mro__[1],  # all of ctypes's data
)
Span = tuple[int, int]


def is_borrower(owner: Any) -> bool:
    """Whether its memory may be that of another object, to which no `base` leads."""
    cls = type(owner)
    return not owner.flags.owndata if issubclass(cls, np.ndarray) else issubclass(cls, BUFFERS)


def _as_array(buffer: Any) -> Any:
    """For a moment only: a buffer cannot be resized or closed while there is a view of it."""
    try:
        view = memoryview(buffer.getbuffer() if isinstance(buffer, io.BytesIO) else buffer)
        return np.frombuffer(view, np.uint8) if view.c_contiguous else np.asarray(view)
    except ValueError:  # it is closed
        return np.zeros(0)


def span_of(value: Any) -> Span:
    """The address of its first byte, and of the one after its last."""
    if isinstance(value, ctypes._Pointer):
        start = ctypes.cast(value, ctypes.c_void_p).value or 0
        return start, start + 1
    value = value if isinstance(value, np.ndarray) else _as_array(value)
    return byte_bounds(value) if value.size else (0, 0)


def meet(a: Span, b: Span) -> bool:
    return a[0] < b[1] and b[0] < a[1]


def is_writable(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray)
    return value.flags.writeable if is_array else isinstance(value, BUFFERS)


def content_of(value: Any) -> bytes:
    return np.ndarray.tobytes(value if isinstance(value, np.ndarray) else _as_array(value))


def is_whole_field(view: Any, records: Any) -> bool:
    """Whether `view` shows a field of `records` that holds no floats, as that field's own type."""
    if not records.dtype.names or view.dtype.kind in "fcV" or not view.size:
        return False
    size = records.itemsize
    field = (view.dtype, (span_of(view)[0] - span_of(records)[0]) % size)
    is_column = all(step % size == 0 for step in view.strides)
    return is_column and any(other[:2] == field for other in records.dtype.fields.values())
