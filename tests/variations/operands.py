"""Variations of a call's operands: their data, their layout and their types."""

import numpy as np
from samples import Fixed

from variations.calls import varies


def _mapped(change, value):
    """`value` with `change` applied to each number and array in it."""
    if type(value) in (tuple, list):
        return type(value)(_mapped(change, item) for item in value)
    if isinstance(value, float | complex | int | np.number) or type(value) is np.ndarray:
        return change(value)
    return value


def _of_floats(change):
    def changed(value):
        if np.result_type(value).kind not in "fc":
            return value
        result = change(np.array(value))
        return result if isinstance(value, np.ndarray) else type(value)(result)

    return lambda value: _mapped(changed, value)


def _planted(rng, number):
    def change(a):
        a.flat[rng.permutation(a.size)[: max(1, a.size // 4)]] = number
        return a

    return change


def _tied(rng):
    return lambda a: rng.choice(a.ravel()[: (a.size + 1) // 2], a.shape) if a.size else a


def _strided(a):
    return np.flip(np.repeat(np.flip(a), 2, -1))[..., ::2] if a.ndim else a


def _transposed(a):
    return a.T.copy().T


def _rotated(a):
    """The same entries, in an order of axes that is neither C's nor Fortran's."""
    return np.moveaxis(np.moveaxis(a, 0, -1).copy(), -1, 0) if a.ndim > 2 else a


def of_data(call, rng):
    """Calls with the same types, which need nothing to be compiled again."""
    operands = {key: value for key, value in call.slots().items() if varies(value)}
    together = {
        "transposed": _transposed,
        "rotated": _rotated,
        "strided": _strided,
        "times 1e-9": lambda a: np.asarray(a * 1e-9),
        "times 1e150": lambda a: np.asarray(a * 1e150),
        "all zero": np.zeros_like,
        "all one": np.ones_like,
    }
    alone = {
        "descending": lambda a: np.flip(a).copy(),
        "shuffled": lambda a: rng.permutation(a.ravel()).reshape(a.shape),
        "negated": lambda a: np.asarray(-a),
        "with zeros": _planted(rng, 0),
        "with inf": _planted(rng, np.inf),
        "with -inf": _planted(rng, -np.inf),
        "with nan": _planted(rng, np.nan),
        "with ties": _tied(rng),
    }
    for label, change in together.items():
        yield label, call.with_slots({k: _of_floats(change)(v) for k, v in operands.items()})
    for key, value in operands.items():
        for label, change in alone.items():
            yield f"{key} {label}", call.with_slots({key: _of_floats(change)(value)})


def _integers_as(dtype):
    def change(value):
        if np.result_type(value).kind != "i":
            return value
        if np.any(np.array(value).astype(dtype) != value):
            raise OverflowError
        return np.array(value).astype(dtype)[()]

    def all_or_none(value):
        try:
            return _mapped(change, value)
        except OverflowError:
            return value

    return all_or_none


def _constant(change):
    return lambda value: Fixed(_mapped(lambda a: change(np.array(a))[()], value))


_INTEGERS = {name: _integers_as(name) for name in ("uint8", "uint64", "int8")}
_CONSTANTS = {
    "constant uint8": _constant(lambda a: np.ceil(40 * abs(a) % 200).astype(np.uint8)),
    "constant int8": _constant(lambda a: np.ceil(40 * a.real % 200 - 100).astype(np.int8)),
    "constant bool": _constant(lambda a: np.asarray(a.real > 0)),
    "constant float32": _constant(lambda a: a.real.astype(np.float32)),
    "constant complex": _constant(lambda a: np.asarray(a * (1 + 0.5j))),
}
_SHAPES = {
    "complex": lambda a: a * (1 + 0.5j),
    "as a list": lambda a: a.tolist(),
    "stacked": lambda a: np.stack([a, 1.25 * a]),
    "first row only": lambda a: a[:1].copy(),
}


def of_types(call):
    """Calls with an argument of another type or shape, each of which is compiled."""
    slots = call.slots()
    has_several = sum(map(varies, slots.values())) > 1
    for key, value in slots.items():
        changes = {} if varies(value) else dict(_INTEGERS)
        if varies(value) and has_several:
            changes |= _CONSTANTS
        if varies(value) and type(value) is np.ndarray and value.ndim:
            changes |= _SHAPES
        for label, change in changes.items():
            yield f"{key} {label}", call.with_slots({key: change(value)})
