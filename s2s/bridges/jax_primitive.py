"""`to_jax`: one primitive, whose tangent, transpose and batch are calls of itself."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from s2s.bridges.operations import Call, Operation, Places, filled, split

_PRIMITIVE = Primitive("s2s")
_PRIMITIVE.multiple_results = True
Forms = tuple[Any, ...]
"""The shape and dtype of each output."""


def _forms(arrays: Any) -> Forms:
    return tuple(
        jax.ShapeDtypeStruct(a.shape, jax.dtypes.canonicalize_dtype(a.dtype)) for a in arrays
    )


def _inexact(arrays: Any) -> Places:
    return tuple(k for k, a in enumerate(arrays) if jax.dtypes.issubdtype(a.dtype, np.inexact))


def _apply(operation: Operation, forms: Forms, *arrays: Any) -> Any:
    return _PRIMITIVE.bind(*arrays, operation=operation, forms=forms)


def _on_numpy(operation: Operation, forms: Forms, *arrays: Any) -> list[Any]:
    found = operation(*arrays)
    if [y.shape for y in found] != [form.shape for form in forms]:
        raise ValueError("JAX needs results whose shapes follow from those of the arguments")
    return [np.asarray(y, form.dtype) for y, form in zip(found, forms, strict=True)]


def _called_back(*arrays: Any, operation: Operation, forms: Forms) -> Any:
    return jax.pure_callback(lambda *a: _on_numpy(operation, forms, *a), list(forms), *arrays)


def _at_once(*arrays: Any, operation: Operation, forms: Forms) -> Any:
    return list(map(jax.numpy.asarray, _on_numpy(operation, forms, *arrays)))


def _jvp(primals: Any, tangents: Any, *, operation: Operation, forms: Forms) -> Any:
    outputs, varying = _apply(operation, forms, *primals), _inexact(forms)
    moving = tuple(k for k in _inexact(primals) if type(tangents[k]) is not ad.Zero)
    found: dict[int, Any] = {}
    if moving and varying:
        first = [jax.lax.stop_gradient(outputs[k]) for k in varying]
        pushed, given = (
            operation.pushed(len(primals), moving, varying),
            [tangents[k] for k in moving],
        )
        found.update(
            zip(varying, _apply(pushed, _forms(first), *primals, *first, *given), strict=True)
        )
    zeros = [ad.Zero(jax.typeof(y).to_tangent_aval()) for y in outputs]
    return outputs, [found.get(k, zero) for k, zero in enumerate(zeros)]


def _transposed(seeds: Any, *arrays: Any, operation: Operation, forms: Forms) -> Any:
    """JAX's cotangents are the conjugates of ours."""
    unknown = tuple(k for k, a in enumerate(arrays) if ad.is_undefined_primal(a))
    seeds = [jax.numpy.conj(ad.instantiate_zeros(seed)) for seed in seeds]
    wanted = _forms([arrays[k].aval for k in unknown])
    origin = operation.origin
    if origin is not None and unknown == tuple(range(len(arrays) - len(origin[2]), len(arrays))):
        shares = _apply(origin[0].pulled(*origin[1:]), wanted, *arrays[: unknown[0]], *seeds)
    else:  # it is linear in those, so any point will do, and there its value is zero
        point = [jax.numpy.zeros_like(a.aval) if k in unknown else a for k, a in enumerate(arrays)]
        pulled = operation.pulled(len(arrays), unknown, tuple(range(len(forms))))
        shares = _apply(pulled, wanted, *point, *map(jax.numpy.zeros_like, forms), *seeds)
    found = dict(zip(unknown, map(jax.numpy.conj, shares), strict=True))
    return list(map(found.get, range(len(arrays))))


def _batched(arrays: Any, axes: Any, *, operation: Operation, forms: Forms) -> Any:
    count = next(a.shape[axis] for a, axis in zip(arrays, axes, strict=True) if axis is not None)
    stacked = tuple(jax.ShapeDtypeStruct((count, *form.shape), form.dtype) for form in forms)
    return _apply(operation.mapped(tuple(axes)), stacked, *arrays), [0] * len(forms)


_PRIMITIVE.def_impl(_at_once)
_PRIMITIVE.def_abstract_eval(
    lambda *_, operation, forms: [jax.core.ShapedArray(f.shape, f.dtype) for f in forms]
)
mlir.register_lowering(_PRIMITIVE, mlir.lower_fun(_called_back, multiple_results=True))
ad.primitive_jvps[_PRIMITIVE] = _jvp
ad.primitive_transposes[_PRIMITIVE] = _transposed
batching.primitive_batchers[_PRIMITIVE] = _batched


def _is_array(value: Any) -> bool:
    return isinstance(value, jax.Array | np.ndarray)


def _specimens(arrays: Any, like: tuple[Any, ...] | None) -> list[Any]:
    """Values at which to run the function, in the place of tracers."""
    if like is not None:
        given = split(like, lambda part: _is_array(part) or isinstance(part, float))[1]
        if list(map(np.shape, given)) == list(map(np.shape, arrays)):
            return [np.asarray(x, a.dtype) for x, a in zip(given, arrays, strict=True)]
    return [np.ones(a.shape, a.dtype) if isinstance(a, jax.core.Tracer) else a for a in arrays]


def bridged(f: Any, backend: str, like: tuple[Any, ...] | None) -> Any:
    known: dict[Any, tuple[Forms, Any]] = {}

    def call(*args: Any, **kwargs: Any) -> Any:
        template, arrays = split((args, kwargs), _is_array)
        operation = Call(f, template, backend)
        if not any(isinstance(a, jax.core.Tracer) for a in arrays):
            outputs = list(map(jax.numpy.asarray, operation(*arrays)))
            return filled(operation.result, outputs)
        settings = split((args, kwargs), lambda part: isinstance(part, int | str | None))[1]
        if (key := (_forms(arrays), *settings)) not in known:
            try:
                with np.errstate(all="ignore"):
                    known[key] = _forms(operation(*_specimens(arrays, like))), operation.result
            except Exception as error:
                error.add_note("to_jax ran it to learn its result's shape. `like=` says where.")
                raise
        forms, result = known[key]
        return filled(result, _apply(operation, forms, *map(jax.numpy.asarray, arrays)))

    return call
