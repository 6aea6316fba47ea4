"""`eval` and `exec` of text, which runs as a function of the local variables that it names."""

from __future__ import annotations

import ast
import builtins
import collections
import functools
import itertools
import types
from typing import Any, NamedTuple

from s2s.dynamic import poison
from s2s.dynamic.containers import setitem
from s2s.dynamic.functions import run_rewritten
from s2s.dynamic.level import UNKNOWN, Level
from s2s.frontend import bytecode, synthetic
from s2s.rules.registry import run_time

_UNLIKE_A_FUNCTION = (
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.GeneratorExp),
    *(ast.Import, ast.ImportFrom, ast.Global, ast.Delete, ast.AnnAssign, ast.NamedExpr),
    *(ast.ExceptHandler, ast.Match),
)
"""They bind names in other ways, or leave code behind that reads them later."""
_FRAME_READERS = frozenset(["locals", "vars", "dir", "eval", "exec", "super"])
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp)
_serial = itertools.count(1)


class _Text(NamedTuple):
    source: str
    names: frozenset[str]
    assigned: frozenset[str]
    enclosed: frozenset[str]
    """Those that comprehensions read. Whether they see local variables depends on the Python."""
    is_like_a_function: bool


@functools.lru_cache(maxsize=256)
def _parsed(text: str, mode: str) -> _Text:
    text = text.lstrip(" \t") if mode == "eval" else text
    code, tree = compile(text, "<string>", mode), ast.parse(text, mode=mode)
    nodes, names = list(ast.walk(tree)), frozenset(bytecode.names_in(code))
    loops = [node for node in nodes if isinstance(node, _COMPREHENSIONS)]
    inner = {part for loop in loops for part in ast.walk(loop)}
    stored = (n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    inner_code = bytecode.codes_in(code)
    return _Text(
        ast.unparse(tree),
        names,
        frozenset(node.id for node in stored if node not in inner),
        frozenset(name for part in inner_code for name in bytecode.names_in(part)),
        names.isdisjoint(_FRAME_READERS)
        and not any(isinstance(node, _UNLIKE_A_FUNCTION) for node in nodes),
    )


@functools.lru_cache(maxsize=256)
def _as_function(text: _Text, mode: str, parameters: tuple[str, ...] | None) -> Any:
    """Without `parameters` all its variables are global. Else it leaves them in its first one."""
    head = f"def text({', '.join(['__left__', *(parameters or ())])}):\n"
    if parameters is None and text.assigned:
        head += f"    global {', '.join(sorted(text.assigned))}\n"
    tree: Any = ast.parse(f"{head}    try: pass\n    finally: __left__.update(locals())")
    body = ast.parse(text.source if mode == "exec" else f"return ({text.source})").body
    tree.body[0].body[-1].body += body
    file, scope = f"<{mode} #{next(_serial)}>", dict[str, Any]()
    synthetic.define(f"{ast.unparse(tree)}\n", file, scope)
    synthetic.forget_with(scope["text"], file)
    return scope["text"]


@run_time(eval, exec, always=True)
def _run_text(level: Level, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = (*args, args[1]) if len(args) == 2 else args
    if [*map(type, given)] != [str, dict, dict] or kwargs or level.varies(args[0]):
        return poison.call_opaque(level, fn, args, kwargs)
    text, outer, own = _parsed(args[0], fn.__name__), given[1], given[2]
    scope = collections.ChainMap(own, outer, vars(builtins))
    read = [own.get(name, outer.get(name, UNKNOWN)) for name in text.names]
    if all(each.at_a_glance(read) is False for each in level.lineage):
        return fn(*args)
    is_unclear = own is not outer and not text.enclosed.isdisjoint([*own, *text.assigned])
    if is_unclear or not text.is_like_a_function or "locals" in outer:
        return poison.call_opaque(level, fn, args, kwargs)
    local = sorted(n for n in text.names if n in (scope if n in text.assigned else own))
    names = () if own is outer else tuple(local)
    function = _as_function(text, fn.__name__, None if own is outer else names)
    twin, left = types.FunctionType(function.__code__, outer), dict[str, Any]()
    try:
        return run_rewritten(level, twin, (left, *map(scope.get, names)), {}, False)
    finally:
        for name in text.assigned.intersection(left):
            if left[name] is not scope.get(name, UNKNOWN):
                setitem(level, own, name, left[name])
