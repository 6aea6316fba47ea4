"""Restore the idioms that SSA took apart: `+=`, `elif`, `while test`, `break` and unpacking.

These are peephole rewrites of a syntax tree whose variables have their names. They rely on what
`functions` notes on the nodes: `fn`, `origin`, `is_scalar` and `is_list`.
"""

from __future__ import annotations

import ast
from collections import Counter
from typing import Any

import numpy as np

from s2s.backends.python.printer import Comment
from s2s.runtime.helpers import check_length

_SIGNS: dict[Any, type[ast.operator]] = {np.add: ast.Add, np.subtract: ast.Sub}
_SIGNS |= {np.multiply: ast.Mult, np.divide: ast.Div}


def without_comments(body: list[ast.stmt]) -> list[Any]:
    return [statement for statement in body if not isinstance(statement, Comment)]


def drop_last_comments(body: list[ast.stmt]) -> None:
    while body and isinstance(body[-1], Comment):
        body.pop()


def _same(a: ast.AST, b: ast.AST) -> bool:
    return ast.dump(a) == ast.dump(b)


def _assigned(statement: Any) -> str | None:
    is_simple = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)
    return statement.targets[0].id if is_simple else None


def _negated(test: ast.expr) -> ast.expr:
    is_negation = isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)
    return test.operand if is_negation else ast.UnaryOp(ast.Not(), test)  # type: ignore[attr-defined]


def _like(new: ast.stmt, old: ast.stmt) -> ast.stmt:
    vars(new).update({key: getattr(old, key, None) for key in ("origin", "is_scalar")})
    return new


def _is(node: ast.expr, value: bool) -> bool:
    return isinstance(node, ast.Constant) and node.value is value


class _Polisher:
    def __init__(self, function: ast.FunctionDef) -> None:
        self.mentions = Counter(n.id for n in ast.walk(function) if isinstance(n, ast.Name))

    def body(self, body: list[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for statement in body:
            for part in ("body", "orelse"):
                if getattr(statement, part, None):
                    setattr(statement, part, self.body(getattr(statement, part)))
            if isinstance(statement, ast.For | ast.With) and not without_comments(statement.body):
                statement.body = [ast.Pass()]
            if isinstance(statement, ast.Assign):
                if _same(statement.targets[0], statement.value):
                    continue
                statement = self.update(statement)
            elif isinstance(statement, ast.If):
                statement = self.branch(statement)
            elif isinstance(statement, ast.While):
                self.while_loop(statement, result)
            elif isinstance(statement, ast.For):
                self.for_loop(statement, result)
            result.append(statement)
        return _unpacked(result)

    def update(self, statement: ast.Assign) -> ast.stmt:
        target, value = statement.targets[0], statement.value
        sign = _SIGNS.get(getattr(statement, "fn", None))
        if sign and isinstance(value, ast.Call) and [w.arg for w in value.keywords] == ["out"]:
            orders = [value.args, value.args[::-1]] if sign in (ast.Add, ast.Mult) else [value.args]
            for first, second in orders:
                if _same(first, target) and _same(value.keywords[0].value, target):
                    return _like(ast.AugAssign(target, sign(), second), statement)  # type: ignore[arg-type]
        is_scalar = getattr(statement, "is_scalar", False)  # on an array, `+=` would write in place
        if is_scalar and isinstance(value, ast.BinOp) and _same(value.left, target):
            return _like(ast.AugAssign(target, value.op, value.right), statement)  # type: ignore[arg-type]
        return statement

    def branch(self, node: ast.If) -> ast.stmt:
        body, orelse = without_comments(node.body), without_comments(node.orelse)
        target = _assigned(body[0]) if body else None
        if not body:
            node.test, node.body, node.orelse = _negated(node.test), node.orelse or [ast.Pass()], []
        elif target and len(body) == len(orelse) == 1 and target == _assigned(orelse[0]):
            yes, no = body[0].value, orelse[0].value
            if sum(1 for part in (node.test, yes, no) for _ in ast.walk(part)) < 40:
                value: ast.expr = ast.IfExp(node.test, yes, no)
                if _is(yes, False) and _is(no, True):
                    value = _negated(node.test)
                elif isinstance(node.test, ast.Compare) and (_is(no, False) or _is(yes, True)):
                    word = ast.And() if _is(no, False) else ast.Or()
                    value = ast.BoolOp(word, [node.test, yes if _is(no, False) else no])
                return _like(ast.Assign(body[0].targets, value), node)
        elif len(orelse) == 1 and isinstance(orelse[0], ast.If):
            node.orelse = orelse
        if not without_comments(node.body):
            node.body = [ast.Pass()]
        return node

    def while_loop(self, node: ast.While, before: list[ast.stmt]) -> None:
        """`go = test; while go: ...; go = test` is `while test: ...`."""
        flag, node.body = node.test.id, node.body or [ast.Pass()]  # type: ignore[attr-defined]
        ends = [_last_assignment(body, flag) for body in (before, node.body)]
        if self.mentions[flag] == 3 and None not in ends and _same(ends[0].value, ends[1].value):
            node.test = ends[0].value
            before.remove(ends[0])
            node.body.remove(ends[1])
            drop_last_comments(node.body)
            node.body = node.body or [ast.Pass()]

    def for_loop(self, node: ast.For, before: list[ast.stmt]) -> None:
        """`go = True; for ...: go = test; if not go: break` needs no variable."""
        last = node.body[-1]
        if isinstance(last, ast.If) and isinstance(last.body[0], ast.Break):
            flag = last.test.operand.id  # type: ignore[attr-defined]
            first, final = _last_assignment(before, flag), _last_assignment(node.body[:-1], flag)
            if self.mentions[flag] == 3 and first and final:
                before.remove(first)
                node.body.remove(final)
                last.test = _negated(final.value)


def _changed_by(statement: Any) -> str | None:
    """The one variable that a statement changes, if it calls nothing that could have an effect."""
    if not isinstance(getattr(statement, "value", None), ast.Constant | ast.Name):
        return None
    if isinstance(statement, ast.AugAssign) and getattr(statement, "is_scalar", False):
        return getattr(statement.target, "id", None)
    return _assigned(statement)


def _last_assignment(body: list[ast.stmt], name: str) -> Any:
    """The assignment of `name`, if it could as well be the last statement."""
    changed: set[str | None] = set()
    has_push = False
    for statement in reversed(without_comments(body)):
        if _assigned(statement) == name:
            read = [node for node in ast.walk(statement.value) if isinstance(node, ast.Name)]
            sees_push = has_push and any(getattr(node, "is_list", False) for node in read)
            return None if sees_push or any(node.id in changed for node in read) else statement
        if getattr(statement, "fn", None) is list.append:
            has_push = True
        elif _changed_by(statement) is None:
            return None
        changed.add(_changed_by(statement))
    return None


def _unpacked(body: list[ast.stmt]) -> list[ast.stmt]:
    """`check_length(a, 2); x = a[0]; y = a[1]` is `x, y = a`."""
    result, k = [], 0
    while k < len(body):
        statement, k = body[k], k + 1
        if getattr(statement, "fn", None) is check_length:
            call: Any = statement.value  # type: ignore[attr-defined]
            items, count = call.args[0], call.args[1].value
            targets: list[ast.expr] = [ast.Name("_", ast.Load()) for _ in range(count)]
            done = -1
            while k < len(body) and done < (position := _position(body[k], items, count)):
                targets[position], done, k = body[k].targets[0], position, k + 1  # type: ignore[attr-defined]
                if _same(targets[position], items):
                    break
            if done >= 0:
                statement = _like(ast.Assign([ast.Tuple(targets, ast.Load())], items), statement)
        result.append(statement)
    return result


def _position(statement: Any, items: ast.expr, count: int) -> int:
    value = statement.value if _assigned(statement) else None
    if not isinstance(value, ast.Subscript) or not isinstance(items, ast.Name):
        return -1
    k = getattr(value.slice, "value", None)
    return k if type(k) is int and k < count and _same(value.value, items) else -1


def polish(function: ast.FunctionDef) -> None:
    function.body = _Polisher(function).body(function.body) or [ast.Pass()]


def release(function: ast.FunctionDef, names: set[str]) -> None:
    """Delete these variables after their last use, unless the function is about to end."""
    body: list[ast.stmt] = []
    ending, assigned = without_comments(function.body)[-2:], set(map(_assigned, function.body))
    names = names & assigned
    for statement in reversed(function.body):
        last = sorted(names & {n.id for n in ast.walk(statement) if isinstance(n, ast.Name)})
        names -= set(last)
        if last and statement not in ending:
            body.append(ast.Delete([ast.Name(name, ast.Del()) for name in last]))
        body.append(statement)
    function.body = body[::-1]
