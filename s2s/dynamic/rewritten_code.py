"""Compile a rewritten function once, and give it the globals and closure of the original."""

from __future__ import annotations

import ast
import types
import weakref
from typing import Any

from s2s.dynamic import regions
from s2s.dynamic.expressions import note_rewritten
from s2s.dynamic.rewrite import FUTURE_ANNOTATIONS, rewritten_tree
from s2s.frontend import bytecode
from s2s.frontend.source import Definition, NoSource, definition_of
from s2s.specialize.compilation import compiling

_codes: dict[tuple[int, bool], types.CodeType | NoSource] = {}


def compile_rewritten(fn: Any, definition: Definition, has_regions: bool = True) -> types.CodeType:
    code = fn.__code__
    with compiling():
        function, made = rewritten_tree(fn, definition, has_regions)
        scope: Any = ast.parse(f"def scope({', '.join(code.co_freevars)}): pass").body[0]
        scope.body = [function]
        flags = code.co_flags & FUTURE_ANNOTATIONS
        module = compile(
            ast.Module([scope], []), code.co_filename, "exec", flags, dont_inherit=True
        )
    for region in made:
        regions.REGIONS[region.key] = region
        regions.PROMISING.add(region.key)
        weakref.finalize(code, regions.forget, region.key).atexit = False
    (outer,) = (constant for constant in module.co_consts if isinstance(constant, types.CodeType))
    (inner,) = (constant for constant in outer.co_consts if isinstance(constant, types.CodeType))
    renamed: types.CodeType = _renamed(inner, inner.co_qualname, code.co_qualname)
    return note_rewritten(_with_sets_of(code, renamed).replace(co_name=code.co_name))


def _with_sets_of(original: types.CodeType, code: types.CodeType) -> types.CodeType:
    """A constant set that was read from a `.pyc` file has another order than a new one."""

    def same(part: Any) -> Any:
        if isinstance(part, types.CodeType):
            return part.replace(co_consts=tuple(map(same, part.co_consts)))
        return sets.get(frozenset(map(repr, part)), part) if type(part) is frozenset else part

    constants = [
        part for each in (original, *bytecode.codes_in(original)) for part in each.co_consts
    ]
    sets = {frozenset(map(repr, part)): part for part in constants if type(part) is frozenset}
    return same(code) if sets else code


def _renamed(part: Any, old: str, new: str) -> Any:
    """Code in which inner functions and classes have the qualified names of the user's."""
    if isinstance(part, types.CodeType):
        constants = tuple(_renamed(constant, old, new) for constant in part.co_consts)
        return part.replace(co_qualname=_renamed(part.co_qualname, old, new), co_consts=constants)
    return new + part[len(old) :] if isinstance(part, str) and part.startswith(old) else part


def rewritten(fn: Any, has_regions: bool) -> Any:
    """A function like `fn`, with the same globals and closure, that takes a level first."""
    if (code := _codes.get(key := (id(fn.__code__), has_regions))) is None:
        try:
            code = compile_rewritten(fn, definition_of(fn), has_regions)
        except NoSource as failure:
            code = failure.with_traceback(None)
        _codes[key] = code
        weakref.finalize(fn.__code__, _codes.pop, key, None).atexit = False
    if isinstance(code, NoSource):
        raise NoSource(*code.args)
    return with_code(fn, code)


def has_source(fn: Any, has_regions: bool) -> bool:
    """Whether it has been rewritten."""
    return type(_codes.get((id(fn.__code__), has_regions))) is types.CodeType


def with_code(fn: Any, code: types.CodeType) -> Any:
    closure = fn.__closure__
    if closure is not None and code.co_freevars != fn.__code__.co_freevars:
        cells = dict(zip(fn.__code__.co_freevars, closure, strict=True))
        closure = tuple(cells[name] for name in code.co_freevars)
    twin = types.FunctionType(code, fn.__globals__, fn.__name__, fn.__defaults__, closure)
    twin.__kwdefaults__ = fn.__kwdefaults__
    return twin
