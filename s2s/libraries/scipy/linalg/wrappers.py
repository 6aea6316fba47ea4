"""What SciPy's wrappers of BLAS and LAPACK do around a routine: casts, options and writes.

A routine is stated once, by a formula that writes nothing. A call of BLAS that cannot write is
compiled as that formula. Any other is made at run time, where the wrapper gives the values, `info`
and the arrays that hold them, and the formula only gives the derivatives.
"""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.dynamic import blame
from s2s.extend.audit import accounted_for
from s2s.extend.tracking import Level, as_array, replaces
from s2s.ir.primitive import Function
from s2s.libraries.own_results import store
from s2s.rules.confirming import refuse
from s2s.rules.queries import at_run_time, literal
from s2s.rules.registry import Array, Rule, composite, optional
from s2s.runtime.spectral import with_value

Scalar = Vector = Matrix = Array
"""A formula's operands, which have these ranks and the routine's precision when it gets them."""
_RANKS = {"Scalar": 0, "Vector": 1, "Matrix": 2}
_DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
_STEPS = {"offx": 0, "offy": 0, "incx": 1, "incy": 1}
_LENGTHS = {"n": "x", "lda": "a"}
_ROUTINES: dict[Function, tuple[Function, Any, dict[str, str], tuple[str, ...]]] = {}


def require(fits: bool) -> None:
    if not fits:
        refuse("BLAS has no rule for operands of unequal lengths, or for a singular triangle.")


def _converted(name: str, value: Any, kind: str, dtype: Any) -> Any:
    if kind == "int" and literal(value) not in ((0, 1, 2) if "trans" in name else (0, 1)):
        raise NotImplementedError(f"its rule does not cover this `{name}`")
    if kind not in _RANKS or value is None:
        return literal(value) if kind == "int" else value
    value = np.asarray(value)
    if value.ndim != _RANKS[kind]:
        at_run_time()
    return np.asarray(value if np.dtype(dtype).kind == "c" else np.real(value), dtype)


def _evaluated(formula: Function, dtype: Any, kinds: dict[str, str], given: dict[str, Any]) -> Any:
    return formula(**{k: _converted(k, v, kinds[k], dtype) for k, v in given.items() if k in kinds})


def _plain_number(found: Array) -> Any:
    return complex(found) if np.iscomplexobj(found) else float(found)


def _composite(formula: Function, dtype: Any, kinds: Any, names: tuple[str, ...]) -> Function:
    def rule(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(names[: len(args)], args, strict=True), **kwargs)
        if len(given) != len(args) + len(kwargs):
            at_run_time()
        for name, value in given.items():
            if name not in kinds:  # such as `incx` or `overwrite_c`, which must have its default
                if name not in names or name in _LENGTHS or literal(value) != _STEPS.get(name, 0):
                    at_run_time()
        found = _evaluated(formula, dtype, kinds, given)
        # A later call writes in place only in Fortran's order.
        return np.asfortranarray(found) if found.ndim else _plain_number(found)

    vars(rule)["formula"] = formula  # one sample serves all its precisions
    return rule


def _of_rank(a: Array, rank: int) -> Array:
    """The wrappers add and merge axes, in Fortran's order."""
    if a.ndim > 2 or (rank == 0 and a.size != 1):
        raise NotImplementedError("an operand has too many axes")
    return a if a.ndim == rank else a.T.reshape(((), (-1,), (1, -1))[rank]).T


def _operands(level: Level, given: dict[str, Any], kinds: dict[str, str]) -> dict[str, Any]:
    found = {name: value for name, value in given.items() if name in kinds and value is not None}
    for name in found:
        if kinds[name] in _RANKS:
            found[name] = array = as_array(level, found[name])
            if array.ndim != _RANKS[kinds[name]]:
                found[name] = level.call(_of_rank, array, _RANKS[kinds[name]])
    usual = _STEPS | {name: len(found[of]) for name, of in _LENGTHS.items() if name in given}
    for name in usual.keys() & given.keys():
        if given[name] is not None and given[name] != usual[name]:
            raise NotImplementedError(f"its rule covers whole operands only, not this `{name}`")
    return found


def _copy(operand: Any) -> Any:
    """The wrapper gets copies, since the level must make each write itself."""
    is_safe = operand is None or isinstance(operand, list | tuple)
    return operand if is_safe else np.array(operand, order="F")


def _target(part: Array, given: dict[str, Any], copies: dict[str, Any]) -> Array:
    """The operand that the wrapper would have left this result in, or else the result itself."""
    for name, array in given.items():
        if part is copies[name] and not isinstance(array, np.ndarray):
            raise NotImplementedError(f"it may write `{name}`, which is not an array")
        if part is copies[name] and array.flags.f_contiguous and array.flags.aligned:
            others = [a for key, a in given.items() if key != name and isinstance(a, np.ndarray)]
            if not array.flags.writeable or any(np.shares_memory(array, a) for a in others):
                raise NotImplementedError(f"it writes `{name}`, which is read-only or an input too")
            return array
    return part


def _shaped(found: Array, shape: tuple[int, ...]) -> Array:
    return found.T.reshape(shape[::-1]).T


def _as_number(found: Array, value: Any) -> Any:
    return _plain_number(with_value(found, found.dtype.type(value)))


def _at_run_time(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    formula, dtype, kinds, names = _ROUTINES[fn]
    given = dict(zip(names, args, strict=False)) | kwargs
    copies = {k: _copy(v) if _RANKS.get(kinds.get(k, "")) else v for k, v in given.items()}
    theirs = fn(*[copies[name] for name in names[: len(args)]], **{k: copies[k] for k in kwargs})
    if (has_info := isinstance(theirs, tuple)) and theirs[-1] != 0:
        raise NotImplementedError(f"it has failed, with `info` = {theirs[-1]}")
    found = level.call(_evaluated, formula, dtype, kinds, _operands(level, given, kinds))
    if isinstance(theirs, float | complex):
        return accounted_for(level.call(_as_number, found, theirs))
    values, parts = (theirs[:-1], found) if has_info else ([theirs], [found])
    if any(v.dtype.kind == "i" and np.any(v != p) for v, p in zip(values, parts, strict=True)):
        raise NotImplementedError("its pivots differ from those of `lu_factor`")
    targets = [_target(value, given, copies) for value in values]
    for target, value, part in zip(targets, values, parts, strict=True):
        if part is None:
            _store_workspace(level, fn, target, value)
        elif value.dtype.kind != "i":
            part = part if part.shape == value.shape else level.call(_shaped, part, value.shape)
            store(level, target, value, part)
    return (*targets, 0) if has_info else targets[0]


def _store_workspace(level: Level, fn: Function, target: Array, value: Array) -> None:
    store(level, target, value, 0.0)
    origin = blame.origin_here(blame.name_of(fn), "its factors have no derivative.", [])
    for each in level.lineage:
        each.table.poison_written(target, origin)


def routine(
    module: Any, name: str, parameters: str, compiled: bool = True
) -> Callable[[Rule], Rule]:
    """A formula for the routine in each precision, given the wrapper's parameters in their order.

    In `name`, a `?` stands for the letter of the precision. The formula takes the parameters that
    it needs. For LAPACK it returns all results but `info`, and None for one without a derivative.
    """

    def register(formula: Rule) -> Rule:
        kinds = {k: p.annotation for k, p in inspect.signature(formula).parameters.items()}
        for (letter, dtype), pattern in itertools.product(_DTYPES.items(), name.split()):
            if (fn := optional(module, pattern.replace("?", letter))) is not None:
                _ROUTINES[fn] = (formula, dtype, kinds, tuple(parameters.split()))
                replaces(fn)(_at_run_time)
                if compiled:
                    composite(fn)(_composite(*_ROUTINES[fn]))
        return formula

    return register
