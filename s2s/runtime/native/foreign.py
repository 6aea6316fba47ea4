"""Calls out of a kernel: to the inner loops of ufuncs, and to Python."""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.runtime.native.assembly import ELEMENTS, Assembly, Register, in_register
from s2s.runtime.native.kinds import ALL_MEMORY, LOWEST_ADDRESS, parse_kinds, spans_of

WIDEST = {"b": "bool", "i": "int64", "f": "float64", "c": "complex128"}
ENDS = struct.Struct("qq")


class Foreign:
    """Code that a kernel reaches by addresses, which differ between processes."""

    addresses: tuple[int, ...] = ()
    needs_interpreter = False

    def emit(self, code: Assembly, addresses: list[Register], *operands: Any) -> Any:
        raise NotImplementedError


class UfuncFields(ctypes.Structure):
    """The start of `PyUFuncObject`, in NumPy's C API."""

    _fields_ = [
        *((name, ctypes.c_int) for name in ("nin", "nout", "nargs", "identity")),
        *((name, ctypes.POINTER(ctypes.c_size_t)) for name in ("functions", "data")),
        ("ntypes", ctypes.c_int),
    ]


class UfuncLoop(Foreign):
    """The C loop of a ufunc for some dtypes. Raises `LookupError` if it has none."""

    def __init__(self, ufunc: Any, *given: str) -> None:
        try:
            dtypes = ufunc.resolve_dtypes((*map(np.dtype, given), *[None] * ufunc.nout))
            codes = "".join(dtype.char for dtype in dtypes)
            k = ufunc.types.index(f"{codes[: ufunc.nin]}->{codes[ufunc.nin :]}")
        except (TypeError, ValueError):
            raise LookupError from None
        self.ufunc, self.dtypes = ufunc, [dtype.name for dtype in dtypes]
        fields = UfuncFields.from_address(id(ufunc) + object.__basicsize__)
        is_known = (fields.nin, fields.ntypes) == (ufunc.nin, ufunc.ntypes)
        if not (is_known and fields.functions[k] and ELEMENTS.keys() >= set(self.dtypes)):
            raise LookupError
        self.addresses = fields.functions[k], fields.data[k] if fields.data else 0

    def emit(self, code: Assembly, addresses: list[Register], *operands: Any) -> Any:
        """On numbers. One with core axes takes its pointers, lengths and strides instead."""
        (loop, data), count = addresses, len(self.dtypes)
        if self.ufunc.signature:
            pointers, (lengths, strides) = operands[:count], operands[count:]
        else:
            pointers = tuple(Register(d, code.on_stack(ELEMENTS[d][1])) for d in self.dtypes)
            for pointer, operand in zip(pointers, operands, strict=False):
                code.store(pointer, operand)
            lengths, strides = (), ()
        frames = map(code.new_frame, [pointers, (1, *lengths), (0,) * count + strides])
        code.call_address(loop, *frames, data)
        outputs = () if self.ufunc.signature else pointers[len(operands) :]
        results = [
            code.converted(code.load(out), "b") if out.kind == "bool" else code.load(out)
            for out in outputs
        ]
        return results[0] if len(results) == 1 else tuple(results)


@functools.cache
def ufunc_loop(ufunc: Any, *dtypes: str) -> UfuncLoop:
    return UfuncLoop(ufunc, *dtypes)


def loop_for(ufunc: Any, operands: list[Any]) -> UfuncLoop:
    kinds = [in_register(operand).kind for operand in operands[: ufunc.nin]]
    return ufunc_loop(ufunc, *(WIDEST.get(kind, kind) for kind in kinds))


class PythonCall(Foreign):
    """A function that has no translation. It gets views, and its arrays are copied back.

    A kernel calls it with the workspace, whether those copies must last, and the arguments. An
    exception stays set while the kernel returns, and is then raised as usual.
    """

    needs_interpreter = True

    def __init__(self, function: Callable[..., Any], parameters: str, results: str) -> None:
        self.function, self.results = function, parse_kinds(results)
        layout, self.parameters = spans_of(parse_kinds(f"int; bool; {parameters}"), True)
        self.given, self.taken = (
            struct.Struct(layout),
            struct.Struct(spans_of(self.results, False)[0]),
        )
        api = ctypes.pythonapi
        needed = api.PyLong_FromLongLong, api.PyObject_CallOneArg, api.Py_DecRef
        self.addresses = id(self), *(ctypes.cast(f, ctypes.c_void_p).value or 0 for f in needed)
        del self.parameters[:2]

    def emit(self, code: Assembly, addresses: list[Register], *operands: Any) -> Any:
        (callee, boxed, call, release), kinds = addresses, []
        for kind in self.results:
            kinds += [kind.register] if kind.rank is None else ["i"] * len(kind.layout(False))
        frame = code.new_frame(operands, self.taken.size // 8)
        code.stop_unless(argument := code.call_address(boxed, frame))
        answer = code.call_address(call, callee, argument)
        code.call_address(release, argument)
        code.stop_unless(answer)
        code.call_address(release, answer)
        found = code.read_frame(frame, kinds)
        return found[0] if len(found) == 1 else tuple(found)

    def __call__(self, frame: int) -> None:
        words = self.given.unpack_from(ALL_MEMORY, frame - LOWEST_ADDRESS)
        found = self.function(*[kind.value_of(words[span]) for kind, span in self.parameters])
        back: list[Any] = []
        for kind, value in zip(self.results, found, strict=True):
            if kind.rank is None:
                back += kind.words_of(value)
            elif kind.cls is tuple:
                back += value
            elif value.dtype != kind.dtype or value.ndim != kind.rank:
                raise LookupError
            else:
                start = claimed(words[0], value.nbytes, words[1])
                np.ndarray(value.shape, kind.dtype, ALL_MEMORY, start - LOWEST_ADDRESS)[...] = value
                back += start, *value.shape
        self.taken.pack_into(ALL_MEMORY, frame - LOWEST_ADDRESS, *back)


def claimed(workspace: int, size: int, is_lasting: bool) -> int:
    """What `lasting` and `scratch` do in a kernel, for `size` bytes."""
    low, high = ENDS.unpack_from(ALL_MEMORY, workspace - LOWEST_ADDRESS)
    if (size := size + -size % 8) > high - low:
        raise MemoryError
    ends = (low + size, high) if is_lasting else (low, high - size)
    ENDS.pack_into(ALL_MEMORY, workspace - LOWEST_ADDRESS, *ends)
    return int(low if is_lasting else high - size)


def on_numpy(parameters: str, results: str) -> Callable[[Callable[..., Any]], PythonCall]:
    return lambda function: PythonCall(function, parameters, results)
