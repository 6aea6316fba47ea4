"""The text of a kernel as it grows: its statements, its names and its arithmetic on lengths.

`Code` does scoped value numbering on int expressions, and hoists each to the outermost scope that
defines its variables: `pure("(n * m)")` in a loop gives one variable, set before the loop. So a
counter or a carried variable is named with `inner=True`, or its uses would leave the loop too.
"""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from s2s.backends.python.namespace import identifier, numbered
from s2s.ir.nodes import Op
from s2s.ir.routines import Routine

Int = int | str
"""A whole number that is known already, or an expression for one."""

_NAME = re.compile(r"[^\W\d]\w*")


class NotNative(Exception):
    """An operation has no translation, so NumPy runs it."""

    op: Op | None = None


@dataclass
class _Scope:
    is_branch: bool = False
    lines: list[str] = field(default_factory=list)
    known: dict[str, Int] = field(default_factory=dict)
    """For an expression, or a length, the variable or number that it is known to equal."""


@dataclass(eq=False)
class Parallel:
    """A loop whose iterations write different entries, or else only add to `total`."""

    total: str = ""
    size: Int | None = None
    """How many floats `total` points to, if it is not a float itself."""
    count: Int = 0


class Code:
    def __init__(self, reserved: Iterable[str]) -> None:
        self._scopes = [_Scope()]
        self._taken = set(reserved)
        self._counts: dict[str, int] = {}
        self._depths: dict[str, int] = {}
        self._closed = 0
        self.allocations = Counter[str]()
        """How many have been emitted for each pool, "scratch" or "lasting"."""
        self.open_loops = 0
        """How many loops around this point release scratch memory after each pass."""
        self.independent: dict[str, Parallel] = {}
        """The loops that threads may split, by their `for` line."""
        self.examples: dict[str, int] = {}
        """What int variables are in the call that is being compiled. They only guide choices."""
        self.objects: dict[str, object] = {}
        """The globals that it names, beside the vocabulary of all kernels."""
        self.routines: dict[Routine, Any] = {}
        self.definitions: list[str] = []
        """The lines of the kernel's inner functions."""
        self.depth_of_calls = "0"

    def apart(self) -> Code:
        """The text of an inner function. It shares only the names with the kernel's."""
        inner = Code(())
        inner._taken, inner._counts, inner.objects = self._taken, self._counts, self.objects
        inner.routines, inner.definitions = self.routines, self.definitions
        return inner

    @property
    def lines(self) -> list[str]:
        return self._scopes[-1].lines

    def name(self, wish: str, inner: bool = False) -> str:
        """A new variable of this scope, or of the one that opens next."""
        wish = identifier(wish)
        k = self._counts.get(wish, 1)
        while (name := numbered(wish, k)) in self._taken:
            k += 1
        self._counts[wish] = k
        self._depths[name] = len(self._scopes) if inner else len(self._scopes) - 1
        self._taken.add(name)
        return name

    def refer(self, value: object, wish: str) -> str:
        name = next((name for name, known in self.objects.items() if known is value), None)
        self.objects[name := name or self.name(wish)] = value
        self._depths[name] = 0
        return name

    def example(self, value: Int) -> int | None:
        if isinstance(value := self.resolve(value), int):
            return value
        try:
            return int(
                eval(value, {"__builtins__": {"max": max, "min": min}}, self.examples)
            )  # our own text
        except (NameError, ArithmeticError):
            return None

    def adopt(self, names: Iterable[str]) -> None:
        """Let variables of a scope that has closed count as defined here."""
        self._depths.update(dict.fromkeys(names, len(self._scopes) - 1))

    def add(self, line: str) -> None:
        self.lines.append(line)

    def variable(self, text: Int, wish: str) -> str:
        self.add(f"{(name := self.name(wish))} = {text}")
        return name

    def let(self, text: Int, wish: str = "t") -> str:
        return str(text) if is_atom(text) else self.variable(text, wish)

    @contextmanager
    def scope(self, header: str, is_branch: bool = False) -> Iterator[None]:
        if len(self._scopes) > 17:
            raise NotNative("it is nested too deeply")
        self._scopes.append(_Scope(is_branch))
        try:
            yield
        finally:
            body = self._scopes.pop().lines
        self._closed = len(self.lines)
        self.lines.extend([f"{header}:", *(f" {line}" for line in body or ["pass"])])

    def withdraw(self) -> list[str]:
        """Take back the statement whose scope has just closed."""
        statement, self.lines[self._closed :] = self.lines[self._closed :], []
        return statement

    def depth(self, text: Int) -> int:
        """The outermost scope in which all its variables are defined."""
        return max((self._depths.get(name, 0) for name in _NAME.findall(str(text))), default=0)

    def resolve(self, value: Int) -> Int:
        for scope in self._scopes:
            while value in scope.known:
                value = scope.known[value]
        return value if all(value not in s.known for s in self._scopes) else self.resolve(value)

    def pure(self, text: Int, wish: str = "n") -> Int:
        """A variable for int arithmetic that cannot fail. It is computed once, and early."""
        value = self.resolve(text)
        if is_atom(value):
            return value
        name, depth = self.name(wish), self.depth(value)
        if (example := self.example(value)) is not None:
            self.examples[name] = example
        self._scopes[depth].lines.append(f"{name} = {value}")
        self._scopes[depth].known[str(value)], self._depths[name] = name, depth
        return name

    def once(self, text: str, wish: str) -> Int:
        """A variable for int arithmetic that may fail, and so stays where it is."""
        if self.resolve(text) == text:
            self._scopes[-1].known[text] = self.let(text, wish)
        return self.resolve(text)

    def _guard_scope(self, condition: str) -> _Scope:
        """A check is hoisted out of loops, not branches. A needless failure only costs time."""
        branches = [k for k, scope in enumerate(self._scopes) if scope.is_branch]
        return self._scopes[max([self.depth(condition), *branches])]

    def require(self, condition: str) -> None:
        if self.resolve(condition) != 1:
            scope = self._guard_scope(condition)
            scope.lines.append(f"require({condition})")
            scope.known[condition] = 1

    def same(self, a: Int, b: Int) -> Int:
        """Check that two lengths are equal, and from then on call them by one name."""
        a, b = sorted(map(self.pure, (a, b)), key=lambda n: (isinstance(n, str), self.depth(n)))
        if a != b:
            if isinstance(b, int):
                raise NotNative("the lengths differ")
            self.require(f"{b} == {a}")
            self._guard_scope(f"{b} == {a}").known[b] = a
        return a

    def is_stretched(self, length: Int, other: Int) -> bool:
        """Whether `length` is 1. That is checked at run time if it is 1 here and `other` is not."""
        if self.example(length) == 1 and self.example(other) != 1:
            self.same(length, 1)
        return self.resolve(length) == 1

    def size(self, shape: Iterable[Int]) -> Int:
        lengths: list[Int] = [1, *map(self.resolve, shape)]
        return self.pure(functools.reduce(times, lengths), "size")


def is_atom(text: Int) -> bool:
    return isinstance(text, int) or bool(re.fullmatch(r"\w+|\(?-?[\d.]+(e[-+]\d+)?\)?", text))


def plus(a: Int, b: Int) -> Int:
    if isinstance(a, int) and isinstance(b, int):
        return a + b
    if isinstance(b, int) and b < 0:
        return f"({a} - {-b})"
    return b if a == 0 else a if b == 0 else f"({a} + {b})"


def minus(a: Int, b: Int) -> Int:
    return plus(a, -b) if isinstance(b, int) else 0 if a == b else f"({a} - {b})"


def times(a: Int, b: Int) -> Int:
    if isinstance(a, int) and isinstance(b, int):
        return a * b
    return 0 if 0 in (a, b) else b if a == 1 else a if b == 1 else f"({a} * {b})"
