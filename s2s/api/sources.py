"""The text of a derivative: for reading, or as a module that runs by itself."""

from __future__ import annotations

import ast
import builtins
import inspect
import re
import sys
import types
import typing
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2s.api.derivative import Derivative
from s2s.api.emitting import Misuse
from s2s.api.program import Program, compile_program
from s2s.backends.namespace import Namespace
from s2s.backends.printer import Comment, unparse
from s2s.dynamic import rewrite
from s2s.errors import NotStatic, UnsupportedError
from s2s.frontend.source import NoSource
from s2s.ir.types import FLOAT, FLOAT64, Kind, kind_of, number
from s2s.specialize.driver import Attempts, compiling
from s2s.specialize.guards import Path
from s2s.specialize.inputs import Specimen

ANY_FLOATS = Specimen(number([*FLOAT.kinds, Kind("scalar", FLOAT64), Kind("array", FLOAT64, None)]))
_DIRECTION = {"tangent": "tangent", "adjoint": "cotangent"}


def specimen(dtype: Any, rank: int | None = 0, is_array: bool = False) -> Specimen:
    """Any Python or NumPy scalar of a type, or any array of a dtype and rank (None: any rank)."""
    kind = Kind("array", np.dtype(dtype), rank) if is_array or rank != 0 else kind_of(dtype(0))
    assert kind is not None
    return Specimen(number([kind]))


def _from_annotation(annotation: Any) -> Any:
    if annotation is bool or annotation is inspect.Parameter.empty:
        return None
    if isinstance(annotation, type) and issubclass(annotation, int | float | complex | np.number):
        return specimen(annotation)
    if (typing.get_origin(annotation) or annotation) is not np.ndarray:
        return None
    element = [t for part in typing.get_args(annotation)[1:] for t in typing.get_args(part)]
    is_concrete = (
        bool(element) and isinstance(element[0], type) and element[0] in np.sctypeDict.values()
    )
    return specimen(element[0] if is_concrete else FLOAT64, None)


def example_arguments(
    derivative: Derivative, given: tuple[Any, ...] = ()
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """`given`, and then for each parameter what its annotation or default suggests, or any floats."""
    try:
        hints = typing.get_type_hints(inspect.unwrap(derivative.fun))
    except Exception:  # annotations may be anything
        hints = {}
    args, kwargs = list(given), {}
    for k, parameter in enumerate(derivative.__signature__.parameters.values()):
        is_positional = parameter.kind in (
            parameter.POSITIONAL_ONLY,
            parameter.POSITIONAL_OR_KEYWORD,
        )
        if (is_positional and k < len(given)) or not (
            is_positional or parameter.kind is parameter.KEYWORD_ONLY
        ):
            continue
        value, default = _from_annotation(hints.get(parameter.name)), parameter.default
        if default is not parameter.empty and (value is None or default is None):
            kind = kind_of(default)
            value = default if kind is None or kind.dtype.kind == "b" else Specimen(number([kind]))
        elif value is None:
            value = ANY_FLOATS
        if is_positional:
            args.append(value)
        else:
            kwargs[parameter.name] = value
    request = derivative.request
    if request.mode == "tangent" and all(
        isinstance(key, int) and key < len(args) for key in request.wrt or ()
    ):
        like = tuple(args[key] for key in request.wrt or ())  # type: ignore[index]
        kwargs["tangent"] = like[0] if request.is_single else like
    return tuple(args), kwargs


def program_for(derivative: Derivative, args: Any, kwargs: Any) -> Program:
    """Compile without a cache. Raises `NotStatic` if dynamic calls are needed."""
    example = derivative.example(args, kwargs)
    with compiling():
        try:
            return compile_program(
                derivative.__name__, example, derivative.request, Attempts(), keep_ssa=True
            )[1]
        except Misuse as misuse:
            raise misuse.error from None


def why_dynamic(failure: NotStatic) -> str:
    at = failure.position
    return failure.reason + (f" ({at.file}:{at.line})" if at else "")


def source_of(derivative: Derivative, args: Any, kwargs: Any) -> str:
    word = _DIRECTION.get(derivative.request.mode)
    try:
        if not args and not kwargs:
            return program_for(derivative, *example_arguments(derivative)).compiled.text
        if word is not None and word not in kwargs:
            return program_for(
                derivative, args, example_arguments(derivative, args)[1] | kwargs
            ).compiled.text
        version, _ = derivative._find(args, kwargs)
        if isinstance(version.failure, Misuse):
            raise version.failure.error
        if version.code is None:
            raise version.failure or NotStatic("")
        return version.code.compiled.text
    except NotStatic as failure:
        return _dynamic_source(derivative, failure)


def _dynamic_source(derivative: Derivative, failure: NotStatic) -> str:
    notes = [
        f"`{derivative.__name__}` makes dynamic calls, because {why_dynamic(failure)}.",
        "`__s2s__` runs each region, and each other operation, as derivative code that is",
        "generated for the values that it meets there.",
    ]
    body: list[ast.stmt] = list(map(Comment, notes))
    fn = getattr(derivative.fun, "__func__", derivative.fun)
    if isinstance(fn, types.FunctionType):
        try:
            with compiling():
                body.append(rewrite.readable_tree(fn))
        except NoSource as error:
            raise UnsupportedError(str(error)) from None
    return unparse(ast.Module(body, [])).replace("\n\n", "\n")


@dataclass
class Target:
    """Where a dumped module finds the function: `from module import name`."""

    module: str
    name: str


def describe(value: Any) -> str:
    if isinstance(value, Specimen):
        return str(value.type)
    if type(value) is tuple:
        return f"({', '.join(map(describe, value))})"
    return repr(value) if isinstance(value, str | bool | None) else type(value).__name__


class _Module:
    """The imports and definitions that a generated function needs around it."""

    def __init__(self, target: Target, fun: Any, namespace: Namespace) -> None:
        self.target, self.fun, self.namespace = target, fun, namespace
        self.imports: set[str] = set()
        self.helpers: dict[str, str] = {}
        self.lines: list[str] = []

    def _import(self, module: str, name: str, alias: str) -> None:
        self.imports.add(f"from {module} import {name}" + f" as {alias}" * (alias != name))

    def add_object(self, alias: str, value: Any) -> None:
        name = getattr(value, "__name__", "")
        if isinstance(value, types.ModuleType):
            package, _, last = name.rpartition(".")
            self._import(package, last, alias) if package else self.imports.add(
                f"import {name}" + f" as {alias}" * (alias != name)
            )
        elif getattr(builtins, name, None) is value:
            self._import("builtins", name, alias) if alias != name else None
        elif getattr(value, "__module__", "").startswith("s2s.runtime"):
            self.add_helper(value)
            self.lines += [f"{alias} = {name}"] * (alias != name)
        elif getattr(sys.modules.get(getattr(value, "__module__", "")), name, None) is value:
            if value.__module__.startswith("s2s."):
                raise NotStatic(f"`{name}` is a part of s2s")
            self._import(value.__module__, name, alias)
        else:
            raise NotStatic(f"`{alias}` cannot be imported by name")

    def add_helper(self, function: Any) -> None:
        if function.__name__ not in self.helpers:
            tree: Any = ast.parse(inspect.getsource(function)).body[0]
            tree.returns = None
            for argument in ast.walk(tree.args):
                argument.annotation = None  # type: ignore[attr-defined]
            self.helpers[function.__name__] = ast.unparse(tree) + "\n"
            for name in dict.fromkeys(
                node.id for node in ast.walk(tree) if isinstance(node, ast.Name)
            ):
                if name in function.__globals__ and name not in function.__code__.co_varnames:
                    self.add_object(name, function.__globals__[name])

    def expression(self, path: Path) -> str:
        """An expression for a value that the function reads from outside."""
        if path.parent is not None:
            return path.step.replace("{}", self.expression(path.parent), 1)
        if path.variable == "callee":
            self._import(self.target.module, top := self.target.name.partition(".")[0], f"_{top}")
            return f"_{self.target.name}" + ".body" * hasattr(self.fun, "body")
        if isinstance(path.example, dict):
            self.imports.add(f"import {path.example['__name__']}")
            return f"vars({path.example['__name__']})"
        known = set(self.namespace.objects)
        text = ast.unparse(self.namespace.refer(path.example))
        for alias in self.namespace.objects.keys() - known:
            self.add_object(alias, self.namespace.objects[alias])
        return text

    def add_outside(self, alias: str, path: Path) -> None:
        scope = path.parent.example if path.parent else None
        if (
            isinstance(scope, dict)
            and "__name__" in scope
            and path.parent
            and path.parent.parent is None
        ):
            self._import(scope["__name__"], path.name, alias)
        else:
            self.lines.append(f"{alias} = {self.expression(path)}")

    def parameters(self, signature: inspect.Signature, names: list[str]) -> str:
        """The function's own parameters, with their defaults."""
        kept = [
            p
            for p in signature.parameters.values()
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        ]
        if [p.name for p in kept] != names:
            return ", ".join(names)
        parts = []
        for p in kept:
            parts += ["*"] * (p.kind is p.KEYWORD_ONLY and "*" not in parts)
            default = "" if p.default is p.empty else f"={self.default(p)}"
            parts.append(p.name + default)
        return ", ".join(parts)

    def default(self, parameter: inspect.Parameter) -> str:
        try:
            if ast.literal_eval(
                text := repr(parameter.default)
            ) == parameter.default and not isinstance(parameter.default, list | dict | set):
                return text
        except (ValueError, SyntaxError):
            pass
        self.imports.add("import inspect")
        callee = self.expression(Path("callee", None))
        self.lines.append(
            f"_{parameter.name} = inspect.signature({callee}).parameters[{parameter.name!r}].default"
        )
        return f"_{parameter.name}"

    def text(self, summary: list[str], function: str) -> str:
        def group(line: str) -> tuple[int, bool, str]:
            top = re.split(r"[ .]", line)[1]
            place = (
                0
                if top in sys.stdlib_module_names
                else 1
                if top in ("numpy", "scipy", "numba", "s2s")
                else 2
            )
            return place, line.startswith("from"), line

        ordered = sorted(map(group, self.imports))
        imports = "".join(
            ("\n" * (k > 0 and g[0] != ordered[k - 1][0])) + g[2] + "\n"
            for k, g in enumerate(ordered)
        )
        header = unparse(ast.Module(list(map(Comment, summary)), []))
        blocks = [
            *self.helpers.values(),
            *["".join(f"{line}\n" for line in self.lines)] * bool(self.lines),
            function,
        ]
        return "\n\n".join([f"{header}\n{imports}".rstrip("\n") + "\n", *blocks])


def module_of(
    derivative: Derivative, args: Any, kwargs: Any, target: Target, original: Any
) -> tuple[str, str]:
    """A module that defines the derivative, and why it needs s2s, if it does.

    `original` is the object that `target` names: the function, or its decorated form.
    """
    name, mode = derivative.__name__, derivative.request.mode
    summary = [f"Generated by s2s from {target.module}:{target.name}. Do not edit."]
    try:
        program = program_for(derivative, args, kwargs)
        module = _Module(target, original, program.compiled.namespace)
        for alias, value in list(module.namespace.objects.items()):
            module.add_object(alias, value)
        for alias, path in program.outside.items():
            module.add_outside(alias, path)
        names = program.signature.parameters[: len(args) + len(kwargs)]
        head = f"def {name}({', '.join(program.signature.parameters)}):"
        own = f"def {name}({module.parameters(derivative.__signature__, names)}):"
        summary.append("It is valid for these kinds of arguments:")
        summary += [
            f"    {n}: {describe(v)}" for n, v in zip(names, [*args, *kwargs.values()], strict=True)
        ]
        return module.text(summary, program.compiled.text.replace(head, own, 1)), ""
    except NotStatic as failure:
        module, wrt = _Module(target, original, Namespace()), derivative.request.wrt or (0,)
        module.imports.add("import s2s")
        option = f"{'argnames' if isinstance(wrt[0], str) else 'argnums'}={wrt[0] if derivative.request.is_single else wrt!r}"
        option += ", backend='numba'" * (derivative.request.backend == "numba")
        summary.append(f"It needs s2s when it runs, because {failure.reason}.")
        callee = module.expression(Path("callee", None))
        return module.text(summary, f"{name} = s2s.{mode}({callee}, {option})\n"), why_dynamic(
            failure
        )
