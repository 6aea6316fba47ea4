"""The values of `--args`, which is only parsed, and of `--at`, which is Python to run."""

from __future__ import annotations

import ast
import math
import warnings
from typing import Any

import numpy as np

from s2s.cli.errors import WrongUse, suggestion, users_part
from s2s.driver.example_calls import Arguments, any_array, any_scalar

_PYTHON: dict[str, type] = {cls.__name__: cls for cls in (bool, int, float, complex)}
_NUMPY: dict[str, type] = {
    np.dtype(code).name: np.dtype(code).type for code in np.typecodes["AllInteger"] + "efdFD"
}
_TYPES = _NUMPY | _PYTHON
_MOST_AXES, _LONGEST = 64, 10_000
_FORMS = "Write kinds such as float, int, float64[:, :], float32[...], (float, float) or None."


def _call(option: str, text: str) -> ast.Call:
    """`text` as the arguments of a call."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            call = ast.parse(f"__call__({text}\n)", mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise WrongUse(f"{option} cannot be read: {getattr(error, 'msg', error)}.") from None
    except (RecursionError, MemoryError):
        raise WrongUse(f"{option} is nested too deeply.") from None
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise WrongUse(f"{option} cannot be read: its parentheses do not match.")
    return call


def parse_kinds(text: str) -> Arguments:
    """Example arguments for `--args 'float64[:], n=int'`. Nothing in the text is run."""
    if len(text) > _LONGEST:
        raise WrongUse(f"--args is longer than {_LONGEST} characters.")
    call = _call("--args", text)
    names = [keyword.arg for keyword in call.keywords]
    if None in names or len(set(names)) < len(names):
        raise WrongUse("--args must give each keyword once, by its name.")
    return tuple(map(_kind, call.args)), {str(k.arg): _kind(k.value) for k in call.keywords}


def _kind(node: ast.expr) -> Any:
    match node:
        case ast.Name() | ast.Attribute():
            return any_scalar(_type(node))
        case ast.Subscript(value=element, slice=axes):
            return any_array(_type(element), _rank(axes))
        case ast.Tuple(elts=items):
            return tuple(map(_kind, items))
        case ast.List(elts=items):
            return list(map(_kind, items))
        case ast.Dict(keys=keys, values=values) if all(isinstance(k, ast.Constant) for k in keys):
            return {k.value: _kind(v) for k, v in zip(keys, values, strict=True)}  # type: ignore[union-attr]
        case ast.Constant(value=value) if value is not ...:
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
            return -value
    raise WrongUse(f"--args has something that is no kind of argument. {_FORMS}")


def _type(node: ast.expr) -> type:
    match node:
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="np" | "numpy"), attr=name):
            if name in _TYPES:
                return _TYPES[name]
            raise WrongUse(f"--args: `{name}` is not a type.{suggestion(name, _TYPES)} {_FORMS}")
    raise WrongUse(f"--args has something that is not a type of number. {_FORMS}")


def _rank(axes: ast.expr) -> int | None:
    if isinstance(axes, ast.Constant) and axes.value is ...:
        return None
    items = axes.elts if isinstance(axes, ast.Tuple) else [axes]
    if not all(isinstance(a, ast.Slice) and not (a.lower or a.upper or a.step) for a in items):
        raise WrongUse("--args: write `:` for each axis, as the code is the same for every size.")
    if len(items) > _MOST_AXES:
        raise WrongUse(f"--args: an array has at most {_MOST_AXES} axes.")
    return len(items)


def evaluate_point(text: str, scope: dict[str, Any]) -> Arguments:
    """The arguments of `--at 'np.ones(3), n=2'`, which sees NumPy and the target's module."""
    call = ast.Expression(_call("--at", text))
    scope = {"np": np, "numpy": np, "math": math, **scope, "__call__": lambda *a, **k: (a, k)}
    try:
        point: Arguments = eval(compile(call, "<--at>", "eval"), scope)
    except Exception as error:
        raise WrongUse(f"--at cannot be evaluated:\n{users_part(error)}") from None
    return point
