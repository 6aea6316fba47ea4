"""Arguments that wrap an array: the function gets the wrapper, and the array is differentiated.

Libraries are recognised by the names of their classes, so that none is imported.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from s2s.driver import modes, structure
from s2s.driver.bound_call import as_float
from s2s.driver.evaluator import Evaluator
from s2s.driver.request import DIRECTIONS, JACOBIANS, WITH_VALUE, Request
from s2s.driver.runner import Runner


def _series(like: Any, values: Any) -> Any:
    return type(like)(values, index=like.index, name=like.name)


def _frame(like: Any, values: Any) -> Any:
    return type(like)(values, index=like.index, columns=like.columns)


def _data_array(like: Any, values: Any) -> Any:
    return like.copy(deep=False, data=values)


def _quantity(like: Any, values: Any) -> Any:
    return type(like)(values, like.units)


def _sparse(like: Any, values: Any) -> Any:
    if like.format == "coo":
        return type(like)((values, tuple(map(np.copy, like.coords))), shape=like.shape)
    if like.format == "dia":
        return type(like)((values, like.offsets.copy()), shape=like.shape)
    return type(like)((values, like.indices.copy(), like.indptr.copy()), shape=like.shape)


def _stored(matrix: Any) -> Any:
    if matrix.format in ("lil", "dok"):
        raise TypeError(f"a {matrix.format} matrix has no array of entries. Pass `.tocsr()` of it.")
    return matrix.data


class _Wrapper(NamedTuple):
    values: Callable[[Any], Any]
    wrapped: Callable[[Any, Any], Any]
    """Other values, with the labels of a wrapper."""


_WRAPPERS = {
    ("pandas", "Series"): _Wrapper(np.asarray, _series),
    ("pandas", "DataFrame"): _Wrapper(np.asarray, _frame),
    ("xarray", "DataArray"): _Wrapper(lambda array: array.data, _data_array),
    ("pint", "PlainQuantity"): _Wrapper(lambda quantity: quantity.magnitude, _quantity),
    ("scipy", "sparray"): _Wrapper(_stored, _sparse),
    ("scipy", "spmatrix"): _Wrapper(_stored, _sparse),
}


@functools.lru_cache(maxsize=256)
def _wrapper_of_class(cls: Any) -> _Wrapper | None:
    names = ((base.__module__.partition(".")[0], base.__name__) for base in cls.__mro__)
    return next((_WRAPPERS[name] for name in names if name in _WRAPPERS), None)


def _wrapper_of(value: Any) -> _Wrapper | None:
    cls: Any = type(value)
    return _wrapper_of_class(cls)


def is_labelled(value: Any) -> bool:
    return _wrapper_of(value) is not None


def taken_apart(value: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The floats in a wrapper, and a function that wraps others of their shape in the same way."""
    wrapper = _wrapper_of(value)
    assert wrapper is not None
    values = wrapper.values(value)
    if is_labelled(values) or np.asarray(values).dtype.kind not in "iufc":
        held = type(values).__name__ if is_labelled(values) else np.asarray(values).dtype
        raise TypeError(f"cannot differentiate a {type(value).__name__} that holds {held} values")
    values = values if np.asarray(values).dtype.kind in "fc" else as_float(values)
    return values, functools.partial(wrapper.wrapped, value)


def _aligned(direction: Any, like: Any) -> Any:
    """The values of a tangent, which may have labels itself."""
    if not is_labelled(direction) or not is_labelled(like):
        return direction
    if _is_quantity(like):
        return direction.m_as(_step_units(like))
    if hasattr(type(like), "tocoo"):
        return _at_stored_places(direction, like)
    missing, direction = np.isnan(np.asarray(direction)).sum(), direction.reindex_like(like)
    if np.isnan(np.asarray(direction)).sum() > missing:
        raise ValueError("a tangent must have all the labels of its argument")
    return np.asarray(direction.transpose(*like.dims) if hasattr(type(like), "dims") else direction)


def _at_stored_places(direction: Any, like: Any) -> Any:
    places = _sparse(like, np.arange(1.0, like.data.size + 1).reshape(like.data.shape)).tocoo()
    values = np.zeros(like.data.size, direction.dtype)
    values[places.data.astype(int) - 1] = np.ravel(direction.tocsr()[places.row, places.col])
    if np.count_nonzero(values) != direction.count_nonzero():
        raise ValueError("a tangent must have its entries where its sparse matrix stores one")
    return values.reshape(like.data.shape)


def _step_units(quantity: Any) -> Any:
    """Those of a difference: a change of `degC` is in `delta_degC`."""
    one = _quantity(quantity, 1.0)
    return (one - one).units


def _is_quantity(value: Any) -> bool:
    wrapper = _wrapper_of(value)
    return wrapper is not None and wrapper.wrapped is _quantity


class _Relabelled:
    """The user's function, as a function of the arrays in some of its arguments."""

    def __init__(self, fun: Any, wraps: dict[int | str, Any], has_aux: bool) -> None:
        self.fun, self.wraps, self.has_aux = fun, wraps, has_aux
        self.__signature__ = structure.signature_of(fun)
        self.quantity: Any = None
        """The result, if it is one."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        wraps = self.wraps
        given = [wraps[k](x) if k in wraps else x for k, x in enumerate(args)]
        named = {k: wraps[k](x) if k in wraps else x for k, x in kwargs.items()}
        result = self.fun(*given, **named)
        value = result[0] if self.has_aux and isinstance(result, tuple | list) else result
        if not _is_quantity(value):
            return result
        self.quantity = value
        return (value.magnitude, result[1]) if self.has_aux else value.magnitude


class LabelledCall:
    """A call of a derivative in which a differentiated argument has labels."""

    def __init__(self, derivative: Evaluator, args: Any, kwargs: Any) -> None:
        self.derivative, self.request = derivative, (request := derivative.request)
        self.kwargs, self.args = dict(kwargs), list(args[0] if request.mode == "jvp" else args)
        self.direction: Any = args[1] if request.mode == "jvp" else None
        self.place = 0
        if request.mode == "hvp":
            self.place = modes.direction_place(Runner(), derivative.fun, request, len(args) - 1)
            self.direction = self.args.pop(self.place) if self.place < len(args) else None
        elif request.mode == "tangent":
            self.direction = self.kwargs.pop(DIRECTIONS["tangent"], None)
        names, count = structure.positional_names(derivative.fun), len(self.args)
        self.given = dict([*enumerate(self.args), *self.kwargs.items()])

        def located(key: Any) -> Any:
            if isinstance(key, str):
                return names.index(key) if key in names[:count] else key
            return (
                key % count
                if -count <= key < count
                else names[key]
                if 0 <= key < len(names)
                else key
            )

        self.keys = list(map(located, range(count) if request.wrt is None else request.wrt))
        # Where every argument is differentiated, one with labels is data unless it has a tangent.
        moving = self.keys if request.wrt is not None else []
        if request.mode == "jvp" and isinstance(self.direction, tuple | list):
            moving = [k for k, tangent in enumerate(self.direction) if tangent is not None]
        self.labelled = {k: self.given[k] for k in moving if is_labelled(self.given.get(k))}

    def _each(self, change: Callable[[Any, Any], Any], parts: Any) -> Any:
        """Apply `change` to the part for each argument, and that argument."""
        if self.request.is_single:
            return change(parts, self.given.get(self.keys[0]))
        if not isinstance(parts, tuple | list) or len(parts) != len(self.keys):
            return parts  # the derivative will say what is wrong
        return tuple(
            change(part, self.given.get(k)) for k, part in zip(self.keys, parts, strict=True)
        )

    def run(self, derive: Callable[[Any, Request], Any] = Evaluator) -> Any:
        request, mode = self.request, self.request.mode
        parts = {key: taken_apart(value) for key, value in self.labelled.items()}
        fun = _Relabelled(self.derivative.fun, {k: p[1] for k, p in parts.items()}, request.has_aux)
        args = [parts[k][0] if k in parts else x for k, x in enumerate(self.args)]
        kwargs = {k: parts[k][0] if k in parts else x for k, x in self.kwargs.items()}
        if self.direction is not None:
            direction = self._each(_aligned, self.direction)
            if mode == "tangent":
                kwargs[DIRECTIONS[mode]] = direction
            else:
                args = (
                    [tuple(args), direction]
                    if mode == "jvp"
                    else [*args[: self.place], direction, *args[self.place :]]
                )
        result = derive(fun, request)(*args, **kwargs)

        def valued(y: Any) -> Any:
            return y if fun.quantity is None else _quantity(fun.quantity, y)

        def changed(d: Any) -> Any:
            return d if fun.quantity is None else d * _step_units(fun.quantity)

        def per_unit(d: Any, x: Any) -> Any:
            return d / _step_units(x) if _is_quantity(x) else d

        def labelled(d: Any, x: Any) -> Any:
            if not isinstance(d, np.ndarray | np.generic | float | complex):
                return d
            if _is_quantity(x) or not is_labelled(x) or mode in JACOBIANS:
                return per_unit(changed(d), x)
            return changed(taken_apart(x)[1](d))

        def derivatives(found: Any) -> Any:
            if mode != "hessian":
                return self._each(labelled, found)
            return self._each(
                lambda row, x: self._each(lambda d, z: per_unit(labelled(d, z), x), row), found
            )

        if mode not in WITH_VALUE:
            return (derivatives(result[0]), result[1]) if request.has_aux else derivatives(result)
        value = (valued(result[0][0]), result[0][1]) if request.has_aux else valued(result[0])
        if mode == "vjp":
            return value, lambda cotangent: derivatives(result[1](cotangent))
        return value, changed(result[1]) if mode in ("tangent", "jvp") else derivatives(result[1])
