"""`numexpr.evaluate`. numexpr gives the value, and the expression in NumPy gives the derivative."""

from __future__ import annotations

import dis
import functools
import operator
import types
from typing import Any

import numexpr as ne
import numpy as np

from s2s.dynamic import poison
from s2s.dynamic.expressions import calling_frame
from s2s.dynamic.rewrite import DONE
from s2s.errors import UnsupportedError
from s2s.extend.tracking import Level, as_array, signature_of, varies
from s2s.ir.primitive import Function
from s2s.libraries.numexpr.translation import names_in, translated
from s2s.libraries.own_results import store
from s2s.rules.registry import Array, Static, optional, run_time
from s2s.runtime.confirming import agrees


@functools.lru_cache(maxsize=256)
def _out_of_date(code: types.CodeType) -> frozenset[str]:
    """The variables that a region may assign. It hands back only those that the source reads."""
    if DONE not in code.co_varnames or "tries" not in code.co_names:
        return frozenset()
    stores = [step.argval for step in dis.get_instructions(code) if "STORE_" in step.opname]
    names = {name for store in stores for name in (store if type(store) is tuple else [store])}
    return frozenset(names & {*code.co_varnames, *code.co_cellvars})


def _variables(level: Level, given: dict[str, Any]) -> dict[str, Any]:
    """Under a derivative there are other frames in between, so numexpr cannot look for itself."""
    text, frame = given["ex"], calling_frame()
    names = names_in(text, given.get("sanitize") is not False)
    scopes = [given.get("local_dict"), given.get("global_dict")]
    if frame is not None and scopes[0] is None:
        if not _out_of_date(frame.f_code).isdisjoint(names):
            raise UnsupportedError(f"pass the variables of `{text}` as `local_dict=`")
        scopes[0] = dict(frame.f_locals)
    if frame is not None and scopes[1] is None:
        scopes[1] = frame.f_globals
    found = {}
    for name in names:
        for scope in [scope for scope in scopes if scope is not None]:
            try:
                is_plain = type(scope) is dict
                found[name] = scope[name] if is_plain else level.call(operator.getitem, scope, name)
                break
            except KeyError:
                continue
    return found


def _formula(level: Level, text: str, operands: dict[str, Any], value: Array) -> Array:
    function, has_branches = translated(text, operands)
    with np.errstate(all="ignore"):  # as in numexpr
        found = level.call(function, *operands.values())
        if np.broadcast_shapes(found.shape, value.shape) != value.shape:
            raise NotImplementedError("numexpr gives this result another shape than NumPy")
        if has_branches and not agrees(np.broadcast_to(found, value.shape), value):
            raise NotImplementedError("numexpr takes another branch here than NumPy")
    return found


@run_time(ne.evaluate, optional(ne, "validate"), always=True, static=Static.NOTHING)
def evaluate(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    given = signature_of(fn).bind(*args, **kwargs).arguments
    given |= given.pop("kwargs", {})
    if not isinstance(given["ex"], str):
        return fn(*args, **kwargs)
    operands, out = _variables(level, given), given.get("out")
    given |= {"local_dict": operands, "global_dict": {}}
    if fn is not ne.evaluate or not varies(level, operands, out):
        return fn(**given)
    operands |= {name: as_array(level, value) for name, value in operands.items()}
    before = np.array(out)
    value = target = fn(**given)
    if out is not None:  # it may be an operand too, and the level must see the write
        value = np.array(out)
        out.view(np.ndarray)[...] = before
    try:
        found = _formula(level, given["ex"], operands, value)
    except NotImplementedError as refusal:
        return poison.call_opaque(level, _plainly, (given,), {}, f"{refusal}.")
    if value.dtype.kind in "fc":
        return store(level, target, value, found)
    target.view(np.ndarray)[...] = value
    return target


def _plainly(given: dict[str, Any]) -> Any:
    return ne.evaluate(**given)


@run_time(ne.re_evaluate, always=True)
def re_evaluate(level: Level, fn: Function, local_dict: Any = None, global_dict: Any = None) -> Any:
    """numexpr keeps the expression and its `out` to itself, so nothing in reach may vary."""
    frame, why = calling_frame(), "its expression is not known. Call `evaluate` again."
    if frame is None or local_dict is None:
        raise UnsupportedError(f"no derivative is known for `re_evaluate`: {why}")
    scopes = [local_dict, frame.f_globals if global_dict is None else global_dict]
    poison.refuse(level, "`re_evaluate`", why, [scopes, result := fn(*scopes)])
    return result
