"""The checks by which a dumped function refuses a call that it was not compiled for."""

from __future__ import annotations

import ast
import functools
import hashlib
import inspect
import textwrap
from typing import Any

import numpy as np


@functools.cache
def is_among(cls: type, dtype: Any, rank: int, kinds: str) -> bool:
    if cls is np.ndarray:
        axes = ", ".join(":" * rank) or "()"
        return not {f"{dtype}[{axes}]", f"{dtype}[...]"}.isdisjoint(kinds.split(" | "))
    name = f"numpy.{cls.__name__}" if cls is np.bool_ else cls.__name__
    return cls.__module__ in ("builtins", "numpy") and name in kinds.split(" | ")


def require_kind(value: Any, name: str, kinds: str) -> None:
    """Nothing is converted: an int or a float32 may behave otherwise in the function."""
    dtype, rank = (value.dtype, value.ndim) if type(value) is np.ndarray else (None, 0)
    cls: type = type(value)
    if not is_among(cls, dtype, rank, kinds):
        found = cls.__name__ if dtype is None else f"{dtype} array of rank {rank}"
        raise TypeError(
            f"`{name}` is of type {found}, but this code is for {kinds}. "
            "Convert it, or dump again with other --args."
        )


def from_list(value: Any, dtype: Any) -> Any:
    """An argument that the code only reads, where a list of numbers stands for an array."""
    return np.asarray(value).astype(dtype, casting="safe") if type(value) is list else value


def without_ints(value: Any) -> Any:
    """An argument that is differentiated, where an int or an array of them stands for floats."""
    if type(value) is np.ndarray:
        return value.astype(np.float64) if value.dtype.kind in "iu" else value
    return float(value) if type(value) is int or isinstance(value, np.integer) else value


def in_dtype(direction: Any, dtype: Any) -> Any:
    """A tangent or cotangent, of which only the numbers count."""
    return np.asarray(direction).astype(dtype, casting="same_kind", copy=False)


def refuse_if(differs: Any, name: str) -> None:
    if differs:
        raise ValueError(
            f"`{name}` is not what this code was compiled for. "
            "Dump it again, with other --args or --at if that is an argument."
        )


def refuse_overlap(overlaps: bool, written: str, other: str = "itself") -> None:
    if overlaps:
        raise ValueError(f"`{written}` is written, and shares memory with `{other}`. Pass a copy.")


def is_other_function(function: Any, name: str, digest: str) -> bool:
    """Where a function is installed without its source, its name has to do."""
    code = getattr(function, "__code__", None)
    if code is None or inspect.ismethod(function) or code.co_qualname != name:
        return True
    return source_digest(code, code.co_filename) not in (digest, "")


@functools.cache
def source_digest(code: Any, file: str) -> str:
    """The same in each version of Python, and whatever the comments, docstrings and layout."""
    try:
        text = textwrap.dedent(inspect.getsource(code))
        tree: ast.AST = ast.parse(text)
    except OSError:
        return ""
    except SyntaxError:  # a lambda in the middle of a statement
        tree = ast.Constant("".join(text.split()))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    parts = [
        type(part).__name__ if isinstance(part, ast.AST) else part
        for node in ast.walk(tree)
        for _, field in ast.iter_fields(node)
        for part in ([*field, len(field)] if isinstance(field, list) and field else [field])
        if part not in (None, [])
    ]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
