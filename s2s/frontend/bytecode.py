"""Whether a code object is what some syntax compiles to."""

from __future__ import annotations
import __future__

import ast
import dis
import functools
import re
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any

_CALL_MARK = re.compile(r"NULL(\|self)? \+ | \+ NULL(\|self)?")
"""How `dis` shows that what is loaded will be called."""
_ATTRIBUTES = ("co_argcount", "co_kwonlyargcount", "co_varnames", "co_freevars", "co_cellvars")


def codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from codes_in(constant)


@functools.lru_cache(maxsize=8192)
def names_in(code: CodeType) -> frozenset[str]:
    """The globals and attributes that it names, also in its inner functions."""
    return frozenset(code.co_names).union(*(inner.co_names for inner in codes_in(code)))


@functools.lru_cache(maxsize=8192)
def imports_in(code: CodeType) -> tuple[str, ...]:
    """The modules that it imports when it runs. The name of a relative one begins with dots."""
    found = []
    for part in (code, *codes_in(code)):
        if dis.opmap["IMPORT_NAME"] in part.co_code[::2]:
            steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
            places = [k for k, step in enumerate(steps) if step.opname == "IMPORT_NAME"]
            found += ["." * steps[k - 2].argval + steps[k].argval for k in places]
    return tuple(found)


def has_columns(code: CodeType) -> bool:
    return any(column is not None for _, _, column, _ in code.co_positions())


def covers(node: Any, code: CodeType) -> bool:
    if not isinstance(node, ast.Lambda):
        return True
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if None not in (line, end_line, column, end_column) and (column, end_column) != (0, 0)
    ]
    whole = ((node.lineno, node.col_offset), end)
    inside = [start <= first and last <= end for first, last in spans if (first, last) != whole]
    return all(inside) and (bool(inside) or not spans or spans[0] == (start, end))


def same_code(a: CodeType, b: CodeType) -> bool:
    if (a.co_firstlineno, a.co_code, a.co_names) != (b.co_firstlineno, b.co_code, b.co_names):
        return False
    if any(getattr(a, name) != getattr(b, name) for name in _ATTRIBUTES):
        return False
    return len(a.co_consts) == len(b.co_consts) and all(
        same_code(x, y) if isinstance(x, CodeType) and isinstance(y, CodeType) else _equal(x, y)
        for x, y in zip(a.co_consts, b.co_consts, strict=True)
    )


def _equal(a: object, b: object) -> bool:
    # A class body holds its own qualified name, which depends on what surrounds it.
    if isinstance(a, str) and isinstance(b, str) and "<locals>" in a:
        return a.rpartition(".")[2] == b.rpartition(".")[2]
    return type(a) is type(b) and (a == b or repr(a) == repr(b))


def same_but_for_context(
    code: CodeType, node: Any, owner: str, imports: Sequence[ast.stmt] = ()
) -> bool:
    """Compare with the definition compiled alone, or after the `imports` of its file.

    Bytecode depends on whether a name was imported in the same file, which a notebook that runs a
    cell statement by statement hides. Pytest compiles asserts in its own way.
    """
    statement = node if isinstance(node, ast.stmt) else ast.Expr(node)
    scope: Any = ast.parse(f"def scope({', '.join(code.co_freevars)}): pass").body[0]
    scope.body = [statement]
    if owner:
        outer: Any = ast.parse(f"class {owner}: pass").body[0]
        outer.body, scope = [scope], outer
    module = ast.fix_missing_locations(ast.Module([*imports, scope], []))
    flags = code.co_flags & __future__.annotations.compiler_flag
    try:
        compiled = compile(module, code.co_filename, "exec", flags, dont_inherit=True)
    except SyntaxError:
        return False
    others = [other for other in codes_in(compiled) if other.co_name == code.co_name]
    if any("@pytest_ar" in inner.co_names for inner in [code, *codes_in(code)]):
        return any(_same_but_for_asserts(code, other, node) for other in others)
    return any(same_code(code, other) for other in others)


def _same_but_for_asserts(a: CodeType, b: CodeType, node: Any) -> bool:
    asserts = {
        line
        for inner in ast.walk(node)
        if isinstance(inner, ast.Assert)
        for line in range(inner.lineno, (inner.end_lineno or inner.lineno) + 1)
    }

    def outline(code: CodeType) -> set[tuple[Any, str]]:
        return {
            (step.positions, _CALL_MARK.sub("", step.argrepr))
            for inner in [code, *codes_in(code)]
            for step in dis.get_instructions(inner)
            if step.positions and step.positions.lineno not in (None, *asserts)
            if step.opname.startswith(("LOAD_", "STORE_", "BINARY_OP", "COMPARE_OP"))
            if not isinstance(step.argval, CodeType) and step.opname.count("_FAST") < 2
        }

    return {(at, what) for at, what in outline(b) if what != "None"} <= outline(a)
