"""The text of a derivative, for reading."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import types
from typing import Any

import gast

from s2s.backends.python.namespace import identifier
from s2s.backends.python.printer import Comment, unparse
from s2s.driver.emitter import Misuse
from s2s.driver.evaluator import Evaluator
from s2s.driver.example_calls import example_arguments
from s2s.driver.highlighting import Source
from s2s.driver.program import Program, compile_program
from s2s.driver.reports import cause_at
from s2s.driver.request import DIRECTIONS
from s2s.dynamic.regions import regions_at
from s2s.errors import NotStatic, Position, S2SError, UnsupportedError
from s2s.frontend.source import Definition, NoSource, definition_of
from s2s.specialize.compilation import Attempts, compiling
from s2s.specialize.options import Options


def program_for(
    derivative: Evaluator, args: Any, kwargs: Any, attempts: Attempts | None = None
) -> Program:
    """Compile without a cache. Raises `NotStatic` if dynamic calls are needed."""
    example = derivative.example(args, kwargs)
    with compiling():
        try:
            return compile_program(
                derivative.__name__,
                example,
                derivative.request,
                attempts or Attempts(),
                keep_ssa=True,
            )[1]
        except Misuse as misuse:
            raise misuse.error from None


def self_reliant_program(
    derivative: Evaluator, args: Any, kwargs: Any, options: Options | None = None
) -> tuple[Program, Attempts]:
    """One that covers empty lists if it can, since no other will take over."""
    options = (options or Options())._replace(is_only_version=True)
    program = program_for(derivative, args, kwargs, attempts := Attempts(options))
    if program.is_optimistic:
        careful = Attempts(options._replace(expects_nothing=True))
        try:
            return program_for(derivative, args, kwargs, careful), careful
        except NotStatic:
            if program.needs_dynamic_calls:
                raise
    return program, attempts


def why_dynamic(failure: NotStatic) -> str:
    at = failure.position
    return failure.reason + (f" ({at.file}:{at.line})" if at else "")


def source_of(derivative: Evaluator, args: Any, kwargs: Any) -> Source:
    return Source(_text_of(derivative, args, kwargs))


class Inspected:
    """A derivative as a function, for `inspect`. Nothing is compiled until its code is read."""

    def __init__(self, derivative: Evaluator) -> None:
        self._derivative = derivative
        self.__name__ = self.__qualname__ = derivative.__name__
        self.__doc__ = derivative.__doc__

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return types.FunctionType

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._derivative(*args, **kwargs)

    @property
    def __signature__(self) -> inspect.Signature:
        return self._derivative.__signature__

    @functools.cached_property
    def __code__(self) -> types.CodeType:
        """That of a version that has run, or else of `.source()`."""
        derivative = self._derivative
        try:
            for version in derivative.versions.entries[:1]:
                if version.code is not None:
                    return version.code.compiled.function.__code__
                if not isinstance(version.failure, Misuse | None):
                    return self._listed(_dynamic_source(derivative, version.failure))
            return self._listed(_text_of(derivative, (), {}))
        except (S2SError, TypeError, ValueError) as error:
            raise OSError(f"`{self.__name__}` has no source to show: {error}") from None

    def _listed(self, text: str) -> types.CodeType:
        file = f"<s2s source of {self.__name__}>"
        linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
        constants = compile(text, file, "exec", dont_inherit=True).co_consts
        codes = [code for code in constants if isinstance(code, types.CodeType)]
        if not codes:
            raise ValueError(text)
        return max(codes, key=lambda code: code.co_name == self.__name__)


def _text_of(derivative: Evaluator, args: Any, kwargs: Any) -> str:
    word = DIRECTIONS.get(derivative.request.mode)
    try:
        if (not args and not kwargs) or (word is not None and word not in kwargs):
            example = example_arguments(derivative, args, kwargs)
            return program_for(derivative, *example).compiled.text
        version, _ = derivative.find(args, kwargs)
        if isinstance(version.failure, Misuse):
            raise version.failure.error
        if version.code is None:
            raise version.failure or NotStatic("")
        if version.code.exit_taken is not None:
            raise version.code.exit_taken
        return version.code.compiled.text
    except NotStatic as failure:
        return _dynamic_source(derivative, failure)


def _dynamic_source(derivative: Evaluator, failure: NotStatic) -> str:
    """The user's function with a note on how each statement runs, and the parts that have run."""
    parts = [f"# `{derivative.__name__}` makes dynamic calls, because {why_dynamic(failure)}."]
    fn = getattr(derivative.fun, "__func__", derivative.fun)
    fragments = list(derivative.versions.latest_fragments)
    if isinstance(fn, types.FunctionType):
        try:
            parts.append(_annotated(definition_of(fn), has_run=bool(fragments)))
        except NoSource as error:
            raise UnsupportedError(str(error)) from None
    if not fragments:
        parts.append("# Its parts are compiled as a call reaches them, and are then shown here.")
    for derived in fragments:
        halves = [derived.run, *([derived.backward(True)] if derived.backward else [])]
        parts += ["".join(linecache.getlines(half.__code__.co_filename)) for half in halves]
    return "\n\n\n".join(part.strip() for part in dict.fromkeys(parts)) + "\n"


def _annotated(definition: Definition, has_run: bool) -> str:
    def noted(body: list[ast.stmt]) -> list[ast.stmt]:
        made: list[ast.stmt] = []
        for node in body:
            around = regions_at(definition.file, node.lineno) if has_run else []
            compiled = [r for r in around if r.failures is None and r.is_statements]
            position = Position(definition.file, definition.name, node.lineno)
            if compiled:
                if compiled[-1].lines[0] == node.lineno:
                    made.append(Comment(f"compiled: {compiled[-1].name_for(None)}"))
            elif hasattr(node, "body") and not isinstance(node, ast.FunctionDef | ast.ClassDef):
                for field in ("body", "orelse"):
                    setattr(node, field, noted(getattr(node, field, [])))
            elif around and (cause := cause_at(position)) is not None:
                made.append(Comment(f"one operation at a time, because {cause.reason}"))
            made.append(node)
        return made

    name, node = identifier(definition.name, "function"), definition.node
    function = gast.FunctionDef(name, node.args, definition.body, [], None, None, [])
    tree = gast.gast_to_ast(gast.copy_location(function, node))
    tree.body = noted(tree.body)
    return unparse(ast.Module([tree], []))
