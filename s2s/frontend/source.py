"""Find the definition that a code object was compiled from.

The file is parsed whole and the definition is located by the positions in the code object, which
tell two lambdas on a line apart. The text is then compiled again and compared with the code,
because the file may have been edited since it was imported.
"""

from __future__ import annotations

import ast
import functools
import hashlib
import inspect
import io
import itertools
import linecache
import os
import sys
import warnings
import weakref
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

import gast

from s2s.errors import Position
from s2s.frontend import bytecode, rebuilding, typed_in

Node = Any
"""A node of a `gast` tree."""

_supplied: dict[str, list[str]] = {}
"""Texts that came with pickled functions, by the name of their file."""
_files: dict[str, str] = {}
"""The file of each fingerprint."""
_made: weakref.WeakKeyDictionary[CodeType, dict[str, Definition]] = weakref.WeakKeyDictionary()
"""The definitions of code that s2s compiled from a tree. Equal code may be in several files."""


class NoSource(Exception):
    """The message says why a function's source is not to be had, and what to do."""


@dataclass(frozen=True, eq=False)
class Definition:
    """A `def` or `lambda`, with private names mangled and the body as a list of statements."""

    name: str
    file: str
    node: Node
    text: str = ""
    """That of the whole file."""

    @functools.cached_property
    def body(self) -> list[Node]:
        if isinstance(self.node, gast.Lambda):
            return [gast.copy_location(gast.Return(self.node.body), self.node.body)]
        return list(self.node.body)

    def position(self, node: Node) -> Position:
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return Position(self.file, self.name, node.lineno, node.col_offset, end)


def register(code: CodeType, definition: Definition) -> None:
    _made.setdefault(code, {})[code.co_filename] = definition


def definition_of(function: Any) -> Definition:
    code = function.__code__
    if made := _made.get(code, {}).get(code.co_filename):
        return made
    if not code.co_filename.startswith("<"):  # for zip imports, the module's loader has the text
        linecache.lazycache(code.co_filename, function.__globals__)
    found = _find(code, file_of(code))
    if isinstance(found, str) and (texts := _kept_texts(function)):
        supply(code.co_filename, texts, ())
        found = _find(code, code.co_filename)
    if isinstance(found, str):
        if (text := rebuilding.rebuilt(code)) is None:
            raise NoSource(found)
        return _rebuilt(code.co_name, text)
    return found


@functools.lru_cache(maxsize=1024)
def _rebuilt(name: str, text: str) -> Definition:
    file = f"<{name.strip('<>')} from bytecode {zlib.crc32(text.encode()):08x}>"
    _show_in_tracebacks(file, text)
    statement = gast.parse(text).body[0]
    return Definition(name, file, getattr(statement, "value", statement), text)


def _kept_texts(function: Any) -> list[str]:
    """A library that makes a wrapper with `exec` often leaves the text in an attribute of it."""
    kept = [text for text in getattr(function, "__dict__", {}).values() if type(text) is str]
    return [text for text in kept if f"def {function.__code__.co_name}(" in text]


def _texts(code: CodeType, file: str) -> Iterator[str]:
    """The texts that `code` may have been compiled from, the likeliest first."""
    yield _text(file)
    linecache.checkcache(file)  # the cached text may be older than a module that was reloaded
    yield _text(file)
    yield from _supplied.get(file, ())
    yield from typed_in.candidates(code, file)


@functools.lru_cache(maxsize=4096)
def _find(code: CodeType, file: str) -> Definition | str:
    for text in filter(None, _texts(code, file)):
        if (found := _match(code, text, file)) is not None:
            return found
    if file == "<dynamic-code>":
        return (
            f"`{code.co_name}` came from another process without its source.\n"
            "Make the derivative there and send that, or define the function in a module."
        )
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        return f"`{code.co_name}` is a coroutine, and those are not followed."
    if file in ("<string>", "<stdin>") or not _text(file):  # many texts share these two names
        return (
            f"`{code.co_name}` has no source to read: it came from `exec`, standard input or a "
            "compiled file.\nDefine it in a file or a notebook cell."
        )
    return (
        f"{file} has changed since `{code.co_name}` was imported from it, or `exec` made the "
        "function.\nReload the module, or restart Python."
    )


def fingerprint(code: CodeType) -> str:
    """The same for a code object and its copies in other processes."""
    constants = [
        fingerprint(c)
        if isinstance(c, CodeType)
        else sorted(map(repr, c))
        if type(c) is frozenset
        else c
        for c in code.co_consts
    ]
    names = (code.co_qualname, code.co_names, code.co_varnames, code.co_freevars)
    parts = (names, code.co_firstlineno, code.co_code, code.co_linetable, constants)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def note_file(code: CodeType, file: str) -> str:
    """Remember the file of code that is sent away, as a copy may come back. Gives its key."""
    _files[key := fingerprint(code)] = file
    return key


def file_of(code: CodeType) -> str:
    """The file that code came from, also if cloudpickle has dropped its name."""
    file = code.co_filename
    return _files.get(fingerprint(code), file) if file == "<dynamic-code>" else file


def supply(file: str, texts: Collection[str], fingerprints: Collection[str]) -> None:
    """Accept the text of functions that another process sent. It is checked like any other."""
    _files.update(dict.fromkeys(fingerprints, file))
    for text in texts:
        if text not in _supplied.setdefault(file, []):
            _show_in_tracebacks(file, text)
            _supplied[file].append(text)
            _find.cache_clear()


def _show_in_tracebacks(file: str, text: str) -> None:
    if not os.path.exists(file) and file not in ("<string>", "<stdin>"):
        pairs = itertools.zip_longest(_lines(text), linecache.getlines(file), fillvalue="\n")
        lines = [new if new.strip() else old for new, old in pairs]
        linecache.cache[file] = (len(text), None, lines, file)


def _lines(text: str) -> list[str]:
    return io.StringIO(text).readlines()  # `splitlines` would also split at form feeds


def excerpts(file: str, codes: Collection[CodeType]) -> list[str]:
    """As much of a file as `codes` need: their top-level statements, and the imports.

    One name, such as `<stdin>`, may stand for several texts.
    """
    wanted = defaultdict(list)
    for code in codes:
        if isinstance(found := _find(code, file), Definition):
            wanted[found.text].append(code.co_firstlineno)
    return [_excerpt(file, text, tuple(lines)) for text, lines in wanted.items()]


@functools.lru_cache(maxsize=64)
def _excerpt(file: str, text: str, wanted: tuple[int, ...]) -> str:
    lines, kept = _lines(text), set[int]()
    for node in _tree(text, file).body:
        start = _first_line(node)
        span = range(start, (node.end_lineno or start) + 1)
        if _imports(node) or any(line in span for line in wanted):
            kept.update(span)
    return "".join(lines[k - 1] if k in kept else "\n" for k in range(1, max(kept) + 1))


def _first_line(node: Any) -> int:
    return int(min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]))


def _imports(node: ast.AST) -> bool:
    if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.expr):
        return False
    return isinstance(node, ast.alias) or any(map(_imports, ast.iter_child_nodes(node)))


def _tree(text: str, file: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text, file)


def _text(file: str) -> str:
    if file.startswith("<frozen "):
        file = getattr(sys.modules.get(file[len("<frozen ") : -1]), "__file__", file)
    return "".join(linecache.getlines(file))


@functools.lru_cache(maxsize=64)
def _parse(text: str, file: str) -> tuple[dict[int, list[tuple[Any, str]]], list[CodeType]]:
    """The definitions in a file by first line, each with its class, and the file's code."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text, file)
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            # Python 3.12 takes deeper expressions as text than as a tree.
            module = compile(text, file, "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError):
        return {}, []
    nodes: dict[int, list[tuple[Any, str]]] = {}
    pending: list[tuple[ast.AST, str]] = [(tree, "")]
    while pending:
        node, owner = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = _first_line(node)
            nodes.setdefault(first, []).append((node, owner))
        owner = node.name if isinstance(node, ast.ClassDef) else owner
        pending += [(child, owner) for child in ast.iter_child_nodes(node)]
    return nodes, list(bytecode.codes_in(module))


def _match(code: CodeType, text: str, file: str) -> Definition | None:
    nodes, codes = _parse(text, file)
    candidates = [
        (node, owner)
        for node, owner in nodes.get(code.co_firstlineno, [])
        if getattr(node, "name", "<lambda>") == code.co_name and bytecode.covers(node, code)
    ]
    if len(candidates) > 1 and not bytecode.has_columns(code):  # as under `-X no_debug_ranges`
        imports = [node for node in _tree(text, file).body if _imports(node)]
        candidates = [c for c in candidates if bytecode.same_but_for_context(code, *c, imports)]
    if not candidates:
        return None
    # Of nested lambdas that cover the code, the innermost is its own.
    node, owner = max(candidates, key=lambda pair: pair[0].col_offset)
    if any(bytecode.same_code(code, other) for other in codes if other.co_name == code.co_name) or (
        bytecode.same_but_for_context(code, node, owner)
    ):
        tree = gast.ast_to_gast(node)
        if owner:
            _Mangler(owner).generic_visit(tree)
        return Definition(code.co_name, file, tree, text)
    return None


class _Mangler(gast.NodeTransformer):  # type: ignore[misc]
    """Spells `self.__secret` as the interpreter does inside class `owner`."""

    def __init__(self, owner: str) -> None:
        self.owner = owner.lstrip("_")

    def spelled(self, name: str) -> str:
        is_private = self.owner and name.startswith("__") and not name.endswith("__")
        return f"_{self.owner}{name}" if is_private else name

    def visit_Name(self, node: Node) -> Node:
        node.id = self.spelled(node.id)
        return node

    def visit_Attribute(self, node: Node) -> Node:
        node.attr = self.spelled(node.attr)
        return self.generic_visit(node)

    def visit_Nonlocal(self, node: Node) -> Node:
        node.names = list(map(self.spelled, node.names))
        return node

    visit_Global = visit_Nonlocal

    def visit_ClassDef(self, node: Node) -> Node:
        return node

    def visit_FunctionDef(self, node: Node) -> list[Node]:
        """An inner function keeps its own name, by which its source is found."""
        self.generic_visit(node)
        if self.spelled(node.name) == node.name:
            return [node]
        alias = gast.parse(f"{self.spelled(node.name)} = {node.name}").body[0]
        for part in gast.walk(alias):
            gast.copy_location(part, node)
        return [node, alias]
