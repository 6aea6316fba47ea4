"""Print a syntax tree with comments, and with no more parentheses than it needs."""

from __future__ import annotations

import ast
import io
import re
import textwrap
from typing import Any

import astunparse

_LEVELS: list[tuple[type, ...]] = [
    (ast.Tuple, ast.Yield, ast.YieldFrom, ast.NamedExpr),
    (ast.Lambda,),
    (ast.IfExp,),
    (ast.Or,),
    (ast.And,),
    (ast.Not,),
    (ast.Compare,),
    (ast.BitOr,),
    (ast.BitXor,),
    (ast.BitAnd,),
    (ast.LShift, ast.RShift),
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.MatMult),
    (ast.USub, ast.UAdd, ast.Invert),
    (ast.Pow,),
]
_LEVEL = {kind: level for level, kinds in enumerate(_LEVELS) for kind in kinds}
_ATOM = len(_LEVELS)
# astunparse prints these wrongly or not at all, so they go to `ast.unparse`.
_STATEMENTS = (ast.Match, ast.TryStar, ast.ClassDef, ast.With, ast.ImportFrom)
_BORROWED = (ast.JoinedStr, ast.Lambda, *_STATEMENTS)
_WIDEST = 100
_TAPE_LINE = re.compile(
    r"^(?P<indent> +)(\w+\.append\(\()?(?P<names>\w+(, \w+)+)(\)\)| = \w+\.pop\(\))$", re.MULTILINE
)


class Comment(ast.stmt):
    _fields = ("text",)

    def __init__(self, text: str = "", after_gap: bool = False) -> None:
        self.text, self.after_gap = text, after_gap


def _level(node: Any) -> int:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float | complex):
        return _LEVEL[ast.USub] if repr(node.value).startswith("-") else _ATOM
    return _LEVEL.get(type(getattr(node, "op", node)), _ATOM)


class _Printer(astunparse.Unparser):  # type: ignore[misc]
    def dispatch(self, tree: Any) -> None:
        if isinstance(tree, _BORROWED) and not any(isinstance(n, Comment) for n in ast.walk(tree)):
            text = ast.unparse(ast.fix_missing_locations(tree))
            if isinstance(tree, ast.expr):
                self.write(text)
            elif '"""' not in text:
                for line in text.strip().splitlines():
                    self.fill(line)
            else:
                self.fill(_indented(tree, self._indent))
        else:
            super().dispatch(tree)

    def operand(self, node: Any, level: int) -> None:
        """Print `node`, in parentheses if it binds less tightly than `level`."""
        if 0 < _level(node) < level:  # astunparse puts them around level 0 itself
            self.write("(")
            self.dispatch(node)
            self.write(")")
        else:
            self.dispatch(node)

    def commas(self, nodes: list[Any]) -> None:
        astunparse.unparser.interleave(lambda: self.write(", "), self.dispatch, nodes)

    def bare(self, node: Any) -> None:
        """An expression where a tuple needs no parentheses."""
        if isinstance(node, ast.Tuple) and node.elts:
            self.commas(node.elts)
            self.write("," if len(node.elts) == 1 else "")
        else:
            self.dispatch(node)

    def _Comment(self, node: Comment) -> None:
        self.write("\n" if node.after_gap else "")
        self.fill("# " + "".join(c if c.isprintable() else " " for c in node.text).rstrip())

    def _Constant(self, node: ast.Constant) -> None:
        value, text = node.value, repr(node.value)
        if isinstance(value, float):
            text = text.replace("inf", "1e309").replace("nan", "(1e309 - 1e309)")
        elif isinstance(value, str) and text[0] == "'" and '"' not in text and "\\'" not in text:
            text = f'"{text[1:-1]}"'
        self.write("..." if value is ... else text)

    def _BinOp(self, node: ast.BinOp) -> None:
        level, is_power = _level(node), isinstance(node.op, ast.Pow)
        self.operand(node.left, level + 1 if is_power else level)
        symbol = self.binop[type(node.op).__name__]
        has_atoms = all(isinstance(n, ast.Name | ast.Constant) for n in (node.left, node.right))
        self.write(symbol if is_power and has_atoms else f" {symbol} ")
        self.operand(node.right, _LEVEL[ast.USub] if is_power else level + 1)

    def _UnaryOp(self, node: ast.UnaryOp) -> None:
        self.write("not " if isinstance(node.op, ast.Not) else self.unop[type(node.op).__name__])
        self.operand(node.operand, _level(node))

    def _BoolOp(self, node: ast.BoolOp) -> None:
        word = " and " if isinstance(node.op, ast.And) else " or "
        each = lambda value: self.operand(value, _level(node) + 1)  # noqa: E731
        astunparse.unparser.interleave(lambda: self.write(word), each, node.values)

    def _Compare(self, node: ast.Compare) -> None:
        self.operand(node.left, _level(node) + 1)
        for op, right in zip(node.ops, node.comparators, strict=True):
            self.write(f" {self.cmpops[type(op).__name__]} ")
            self.operand(right, _level(node) + 1)

    def _IfExp(self, node: ast.IfExp) -> None:
        self.operand(node.body, _level(node) + 1)
        self.write(" if ")
        self.operand(node.test, _level(node) + 1)
        self.write(" else ")
        self.dispatch(node.orelse)

    def _Starred(self, node: ast.Starred) -> None:
        self.write("*")
        self.operand(node.value, _LEVEL[ast.BitOr])

    def _Attribute(self, node: ast.Attribute) -> None:
        is_int = isinstance(node.value, ast.Constant) and isinstance(node.value.value, int)
        self.operand(node.value, _ATOM + 1 if is_int else _ATOM)
        self.write(f".{node.attr}")

    def _Subscript(self, node: ast.Subscript) -> None:
        self.operand(node.value, _ATOM)
        self.write("[")
        self.bare(node.slice)
        self.write("]")

    def _Call(self, node: ast.Call) -> None:
        self.operand(node.func, _ATOM)
        self.write("(")
        self.commas([*node.args, *node.keywords])
        self.write(")")

    def _comprehension(self, node: ast.comprehension) -> None:
        self.write(" for ")
        self.bare(node.target)
        for word, part in [(" in ", node.iter), *((" if ", test) for test in node.ifs)]:
            self.write(word)
            self.operand(part, _LEVEL[ast.Or])

    def _Assign(self, node: ast.Assign) -> None:
        self.fill()
        for target in node.targets:
            self.bare(target)
            self.write(" = ")
        self.bare(node.value)

    def _Return(self, node: ast.Return) -> None:
        self.write("\n" if getattr(node, "after_gap", False) else "")
        self.fill("return" if node.value is None else "return ")
        if isinstance(node.value, ast.Tuple) and len(node.value.elts) == 1:
            self.dispatch(node.value)
        elif node.value is not None:
            self.bare(node.value)


def _indented(statement: ast.stmt, depth: int) -> str:
    """A statement with docstrings, whose lines must not be indented after the fact."""
    for _ in range(depth):
        statement = ast.If(ast.Constant(True), [statement], [])
    lines = ast.unparse(ast.fix_missing_locations(statement)).lstrip("\n").split("\n", depth)
    return lines[-1].lstrip()


def with_short_lines(text: str) -> str:
    """Break the lines on which a tape takes or gives many values."""

    def wrapped(line: re.Match[str]) -> str:
        indent, names, inner = line["indent"], line["names"], line["indent"] + "    "
        if len(line[0]) <= _WIDEST:
            return line[0]
        rows = textwrap.fill(
            f"{names},",
            _WIDEST,
            initial_indent=inner,
            subsequent_indent=inner,
            break_long_words=False,
        )
        before, after = line[0][len(indent) :].split(names, 1)
        return f"{indent}{before or '('}\n{rows}\n{indent}{'' if before else ')'}{after}"

    return _TAPE_LINE.sub(wrapped, text)


def unparse(tree: ast.AST) -> str:
    text = io.StringIO()
    _Printer(tree, file=text)
    return text.getvalue().strip("\n") + "\n"
