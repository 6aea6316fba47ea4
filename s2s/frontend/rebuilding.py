"""Source for a function that has none and returns one expression, as a wrapper from `exec` does.

The code runs on *terms*, which stand for its parameters and globals and only spell out what is
done to them: `lambda x: f(x, 2)` returns the term `f(x, 2)`. The text is then compiled, and counts
only if that gives the same bytecode. So nothing here depends on Python's instruction set.
"""

from __future__ import annotations

import ast
import dis
import functools
import inspect
import types
from typing import Any

from s2s.frontend import bytecode

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"}
_SIGNS |= {"pow": "**", "matmul": "@"}
_LITERALS = (bool, int, float, complex, str, bytes, types.NoneType, types.EllipsisType)


class _Term:
    __iter__ = None  # or Python would iterate by `__getitem__`, without end

    def __init__(self, text: str) -> None:
        self.__text__ = text

    def __getattr__(self, name: str) -> _Term:
        return _Term(f"{self.__text__}.{name}")

    def __getitem__(self, index: Any) -> _Term:
        parts = index if type(index) is tuple else [index]
        return _Term(f"{self.__text__}[{', '.join(map(_spelled, parts))}]")

    def __call__(self, /, *args: Any, **kwargs: Any) -> _Term:
        named = [f"{key}{'' if key == '**' else '='}{_spelled(v)}" for key, v in kwargs.items()]
        return _Term(f"{self.__text__}({', '.join([*map(_spelled, args), *named])})")

    def __neg__(self) -> _Term:
        return _Term(f"(-{self.__text__})")


def _joined(sign: str, is_reflected: bool, term: _Term, other: Any) -> _Term:
    left, right = (other, term) if is_reflected else (term, other)
    return _Term(f"(({_spelled(left)}) {sign} ({_spelled(right)}))")


for _name, _sign in _SIGNS.items():
    setattr(_Term, f"__{_name}__", lambda a, b, sign=_sign: _joined(sign, False, a, b))
    setattr(_Term, f"__r{_name}__", lambda a, b, sign=_sign: _joined(sign, True, a, b))


def _spelled(value: Any) -> str:
    if type(value) is _Term:
        return value.__text__
    if type(value) in (tuple, list):
        items = "".join(f"{_spelled(item)}, " for item in value)
        return f"({items})" if type(value) is tuple else f"[{items}]"
    if type(value) is slice:
        ends = (value.start, value.stop, value.step)
        return ":".join("" if end is None else _spelled(end) for end in ends)
    if type(value) not in _LITERALS:
        raise TypeError
    return repr(value)


def _definition(code: types.CodeType) -> str:
    names: dict[str, Any] = {name: _Term(name) for name in code.co_names} | {"__builtins__": {}}
    cells = tuple(types.CellType(_Term(name)) for name in code.co_freevars)
    function = types.FunctionType(code, names, closure=cells)
    signature, args, kwargs = inspect.signature(function), [], {}
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            kwargs["**"] = _Term(name)
        elif parameter.kind is parameter.KEYWORD_ONLY:
            kwargs[name] = _Term(name)
        else:
            args.append(_Term(f"*{name}" if parameter.kind is parameter.VAR_POSITIONAL else name))
    result = _spelled(function(*args, **kwargs))
    if code.co_name == "<lambda>":
        return f"lambda {str(signature)[1:-1]}: {result}"
    docstring = "" if function.__doc__ is None else repr(function.__doc__)
    return f"def {code.co_name}{signature}:\n {docstring}\n return {result}"


@functools.lru_cache(maxsize=1024)
def rebuilt(code: types.CodeType) -> str | None:
    """A text that compiles to `code`, on its first line, or None."""
    has_jumps = any(step.opcode in dis.hasjrel for step in dis.get_instructions(code))
    if has_jumps or any(bytecode.codes_in(code)) or code.co_flags & inspect.CO_COROUTINE:
        return None
    try:
        text = "\n" * (code.co_firstlineno - 1) + ast.unparse(ast.parse(_definition(code))) + "\n"
    except Exception:  # it does something that a term cannot spell
        return None
    statement: Any = ast.parse(text).body[0]
    node = getattr(statement, "value", statement)
    imports: list[ast.stmt] = [ast.Import([ast.alias(name)]) for name in code.co_names]
    is_same = any(bytecode.same_but_for_context(code, node, "", each) for each in ([], imports))
    return text if is_same else None
