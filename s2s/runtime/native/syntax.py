"""The syntax trees of a kernel and of the routines that it calls."""

from __future__ import annotations

import ast
import functools
import linecache
import types
from typing import Any


def keep_source(function: Any) -> None:
    """The file of a dump may be gone, or written again, by the time that its kernel is compiled."""
    linecache.checkcache(file := function.__code__.co_filename)
    function.__globals__["__source__"] = "".join(linecache.getlines(file, function.__globals__))


@functools.lru_cache(maxsize=16)
def definitions_in(text: str) -> dict[types.CodeType, ast.FunctionDef]:
    tree = ast.parse(text)
    nodes = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    codes = compile(tree, "", "exec", dont_inherit=True).co_consts
    return {code: nodes[code.co_name] for code in codes if getattr(code, "co_name", "") in nodes}


def definition_of(function: Any) -> ast.FunctionDef:
    """Raises `LookupError` unless there is source that compiles to the function's code."""
    if "__source__" not in function.__globals__:
        keep_source(function)
    return definitions_in(function.__globals__["__source__"])[function.__code__]
