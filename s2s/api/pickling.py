"""Derivatives as pickles, which may be stored: the names and parameters of `restore*` are fixed.

A pickle holds the function and what was asked of it, never compiled code. Cloudpickle sends some
functions as bytecode, so the text of those goes along.
"""

from __future__ import annotations

import copyreg
import functools
import gc
import sys
import types
import weakref
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from s2s.api.custom import custom_jvp, custom_vjp
from s2s.api.decorator import Differentiable, DifferentiableMethod
from s2s.api.derivative import Derivative
from s2s.api.sparse import SparseDerivative, derivative_for
from s2s.blocks.function import WithBlocks
from s2s.driver import structure
from s2s.driver.request import request_for
from s2s.extend.custom import Custom
from s2s.frontend import bytecode, source

Texts = dict[str, tuple[list[str], list[str]]]
"""By file name: parts of its text, and the fingerprints of the code that came from it."""

_HOLDERS = (
    *(list, tuple, dict, set, frozenset, functools.partial, property, staticmethod, classmethod),
    *(types.MethodType, types.CellType, types.SimpleNamespace, functools.cached_property),
)
_first_copies: weakref.WeakValueDictionary[Any, types.CodeType] = weakref.WeakValueDictionary()


def _by_name(named: Any) -> Any:
    """What another process finds under the module and name of a function or class."""
    found = sys.modules.get(getattr(named, "__module__", None) or "")
    for part in getattr(named, "__qualname__", "?").split("."):
        found = getattr(found, part, None)
    return found


def _is_imported(named: Any) -> bool:
    """Whether every pickler refers to it by name, so that the receiver has its file."""
    found, cloudpickle = _by_name(named), sys.modules.get("cloudpickle")
    if found is not named and not (isinstance(found, Differentiable) and found.fun is named):
        return False
    by_value = cloudpickle.list_registry_pickle_by_value() if cloudpickle else ()
    return not any(
        f"{named.__module__}.".startswith(f"{name}.") for name in ("__main__", *by_value)
    )


def _global_names(code: types.CodeType) -> set[str]:
    return {name for inner in (code, *bytecode.codes_in(code)) for name in inner.co_names}


def _parts(value: Any) -> list[Any]:
    """What is pickled with a value, as far as it can lead to the user's functions."""
    if isinstance(value, types.FunctionType):
        names = _global_names(value.__code__) & value.__globals__.keys()
        held = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        return [*held, *(value.__globals__[name] for name in names)]
    if isinstance(value, type):
        return [*vars(value).values(), *value.__bases__]
    if isinstance(value, types.ModuleType):
        cloudpickle = sys.modules.get("cloudpickle")
        is_sent = cloudpickle and value.__name__ in cloudpickle.list_registry_pickle_by_value()
        return [vars(value)] if is_sent else []
    if isinstance(value, Derivative | Differentiable):
        return [value.fun]
    is_wrapper = callable(value) and "__wrapped__" in getattr(value, "__dict__", ())
    if is_wrapper or isinstance(value, _HOLDERS) or structure.is_followed(type(value)):
        return gc.get_referents(value)
    return []


def _sent_as_code(root: Any) -> Iterator[Any]:
    """The functions that cloudpickle would send by value with `root`."""
    pending, seen = [root], {id(root)}
    for value in pending:  # the list grows, and keeps each identity taken
        if isinstance(value, type | types.FunctionType) and _is_imported(value):
            continue
        if isinstance(value, types.FunctionType):
            yield value
        for part in _parts(value):
            if id(part) not in seen and not isinstance(part, float | int | str):
                seen.add(id(part))
                pending.append(part)


def texts_for(root: Any) -> Texts:
    """The source that a process needs to differentiate `root`, if it has none of the files."""
    wanted = defaultdict(list)
    for function in _sent_as_code(root):
        wanted[source.file_of(function.__code__)].append(function.__code__)
    return {
        file: (source.excerpts(file, codes), sorted({source.note_file(c, file) for c in codes}))
        for file, codes in sorted(wanted.items())
    }


def _in_file(code: types.CodeType, file: str) -> types.CodeType:
    constants = (_in_file(c, file) if isinstance(c, types.CodeType) else c for c in code.co_consts)
    return code.replace(co_filename=file, co_consts=tuple(constants))


def receive(root: Any, texts: Texts) -> None:
    """Make the functions that came with `texts` ready to differentiate."""
    for file, (parts, fingerprints) in texts.items():
        source.supply(file, parts, fingerprints)
    for function in _sent_as_code(root) if texts else ():
        code = function.__code__
        file = source.file_of(code)
        # Compiled versions belong to a code object, and each pickle brings a new copy of it.
        function.__code__ = _first_copies.setdefault(
            (file, code.replace()), code if file == code.co_filename else _in_file(code, file)
        )


def _portable(fun: Any) -> Any:
    """`fun` or an equivalent, under a name that pickle can look up if a decorator took its own."""
    if isinstance(fun, WithBlocks):
        return Differentiable(fun.fn, {})
    if isinstance(fun, types.MethodType) and isinstance(fun.__func__, WithBlocks):
        return getattr(fun.__self__, fun.__name__)
    owner = _by_name(fun) if isinstance(fun, types.FunctionType) else None
    if isinstance(owner, Differentiable | Custom) and owner.fun is fun:
        fun.__qualname__ += ".__wrapped__"
    return fun


def reduce(derivative: Derivative) -> tuple[Any, ...]:
    fun, request = derivative.fun, derivative.request
    return restore, (_portable(fun), request.mode, request.options(), texts_for(fun))


def restore(fun: Any, mode: str, options: dict[str, Any], texts: Texts) -> Derivative:
    receive(fun, texts)
    return derivative_for(fun, request_for(mode, **options))


def reduce_decorated(decorated: Differentiable) -> str | tuple[Any, ...]:
    fun = decorated.fun
    if isinstance(fun, types.MethodType) and type(decorated) is not Differentiable:
        return getattr, (fun.__self__, fun.__name__)
    if _is_imported(decorated):
        return str(decorated.__qualname__)
    return restore_decorated, (_portable(fun), decorated.options, texts_for(fun))


def restore_decorated(fun: Any, options: dict[str, Any], texts: Texts) -> Differentiable:
    receive(fun, texts)
    return Differentiable(fun, options)


def reduce_custom(custom: Custom) -> str | tuple[Any, ...]:
    if _is_imported(custom):
        return str(vars(custom)["__qualname__"])
    _portable(custom.fun)
    return object.__reduce_ex__(custom, 2)


copyreg.pickle(custom_jvp, reduce_custom)
copyreg.pickle(custom_vjp, reduce_custom)
copyreg.pickle(Derivative, reduce)
copyreg.pickle(SparseDerivative, reduce)
copyreg.pickle(Differentiable, reduce_decorated)
copyreg.pickle(DifferentiableMethod, reduce_decorated)
