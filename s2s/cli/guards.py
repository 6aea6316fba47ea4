"""The guard of a compiled version, as statements for a dumped module.

The guard is the one record of what the code assumes, so a dump makes the same tests. Only the
names differ: a guard holds its objects, whereas a module has to find them by name.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import linecache
import re
import sys
import types
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from s2s.cli.linking import Linker, qualified_name
from s2s.cli.targets import Target
from s2s.driver import structure
from s2s.errors import NotStatic
from s2s.frontend import origins
from s2s.ir.types import Kind
from s2s.runtime import arguments
from s2s.specialize.guards import Guard, Path, overlap
from s2s.specialize.inputs import Specimen

ModuleName = Callable[[types.ModuleType], str]
_MODULE = "\0"
_Test = tuple[Path, ast.expr | None]
"""An input, and a condition that rejects it. None stands for the test of a specimen's kind."""


def lineage(path: Path) -> list[Path]:
    return [*lineage(path.parent), path] if path.parent else [path]


def spelled(specimen: Specimen) -> str:
    def one(kind: Kind) -> str:
        return "numpy.bool" if kind == Kind("scalar", np.dtype(bool)) else str(kind)

    return " | ".join(sorted(map(one, specimen.type.kinds)))


def _is_data(path: Path) -> bool:
    """Whether it is a setting or a value, rather than a part of the program's text."""
    example = path.example
    if path.parent is None or "defaults__" in path.step or path.step.endswith("__globals__"):
        return False
    is_code = isinstance(example, types.ModuleType | type) or callable(example)
    return not is_code or structure.is_followed(type(example))


class Places:
    """Expressions for the inputs of a call, in a module that was not there when it was compiled."""

    def __init__(self, target: Target, linker: Linker, parameters: dict[Path, str]) -> None:
        self.target, self.linker, self.parameters = target, linker, parameters

    def is_argument(self, path: Path) -> bool:
        return not self.parameters.keys().isdisjoint(lineage(path))

    def home(self, path: Path) -> tuple[types.ModuleType, str]:
        """The module from which a path outside the arguments starts, and the way from there.

        In the way, `_MODULE` stands for that module.
        """
        root, *steps = lineage(path)
        if root.variable == "callee":
            module = self.target.module
            way = (
                f".{self.target.name}.body" if self.target.is_decorated else f".{self.target.name}"
            )
        elif isinstance(root.example, dict) and "__name__" in root.example:
            module = sys.modules.get(name := root.example["__name__"], sys)
            if vars(module) is not root.example:
                raise NotStatic(f"the module `{name}` cannot be imported by name")
            way = f".{steps.pop(0).name}"
        elif isinstance(root.example, types.ModuleType):
            module, way = root.example, ""
        else:
            module, way = qualified_name(root.example)
        way = _MODULE + way
        for step in steps:
            way = step.step.replace("{}", way, 1)
        return module, way

    def expression(self, path: Path, module_name: ModuleName | None = None) -> str:
        if path in self.parameters:
            return self.parameters[path]
        if path.parent is not None and self.is_argument(path):
            return path.step.replace("{}", self.expression(path.parent), 1)
        module, way = self.home(path)
        return way.replace(_MODULE, (module_name or self.linker.name_for)(module))

    def label(self, path: Path) -> str:
        return repr(self.expression(path, lambda module: module.__name__))


class CopiedPlaces(Places):
    """What is no argument is copied into the module, and so cannot change."""

    def __init__(self, target: Target, linker: Linker, parameters: dict[Path, str]) -> None:
        super().__init__(target, linker, parameters)
        self._copies: dict[int, str] = {}

    def expression(self, path: Path, module_name: ModuleName | None = None) -> str:
        if self.is_argument(path):
            return super().expression(path)
        if id(value := path.example) not in self._copies:
            name = self.linker.fresh(
                path.name.upper() if not path.name.isupper() else f"{path.name}_VALUE"
            )
            try:
                self._copies[id(value)] = self.linker.assign(name, self.linker.literal(value))
            except NotStatic:
                raise NotStatic(
                    f"`{path.name}`, a {type(value).__name__}, cannot be copied"
                ) from None
        return self._copies[id(value)]

    def label(self, path: Path) -> str:
        return super().label(path) if self.is_argument(path) else repr(path.name)


class Checks:
    """Raises `NotStatic` if a test of an argument or a global cannot be written down."""

    def __init__(self, guard: Guard, places: Places) -> None:
        self.guard, self.places, self.linker = guard, places, places.linker
        self.paths = {path.variable: path for path in guard._paths.values()}
        self.paths["callee"] = Path("callee", places.target.function)
        self.lengths: dict[str, tuple[Path, int]] = {}
        """The array and the axis behind each variable of the guard that holds a length."""
        self.loaded = self.linker.fresh("module")
        """The variable for a module that is checked only if it is loaded."""
        self._tests: list[_Test] = [*self._read_guard()]

    def _read_guard(self) -> Iterator[_Test]:
        guard = self.guard
        late = [f"if {test}: return" for test in [*guard.size_conditions(), *guard.overlaps]]
        for statement in ast.parse("\n".join([*guard.lines, *late])).body:
            match statement:
                case ast.Assign([ast.Name(name)]) if name in self.paths:
                    if isinstance(self.paths[name].example, Specimen):
                        yield self.paths[name], None
                case ast.Assign([ast.List(lengths)], ast.Attribute(ast.Name(name), "shape")):
                    for axis, length in enumerate(lengths):
                        self.lengths[ast.unparse(length)] = self.paths[name], axis
                    test = ast.parse(f"{name}.ndim != {len(lengths)}", mode="eval").body
                    yield self.paths[name], test
                case ast.If(test):
                    yield from [(path, test) for path in self._mentioned(test)[:1]]
                case _:
                    raise NotStatic(f"a module cannot check `{ast.unparse(statement)}`")

    def _mentioned(self, test: ast.expr) -> list[Path]:
        names = [node.id for node in ast.walk(test) if isinstance(node, ast.Name)]
        found = (self.lengths[n][0] if n in self.lengths else self.paths.get(n) for n in names)
        return list(dict.fromkeys(filter(None, found)))

    def statements(self) -> tuple[list[str], list[str]]:
        """The checks that involve arguments, and those of everything else."""
        local: list[_Test] = []
        outside: list[_Test] = []
        of_code, is_copied = defaultdict(list), isinstance(self.places, CopiedPlaces)
        for path, test in self._tests:
            mentioned = [path] if test is None else self._mentioned(test)
            if any(map(self.places.is_argument, mentioned)):
                local.append((path, test))
            elif is_copied or not all(map(self._is_reachable, mentioned)):
                continue
            elif any(_is_data(step) for each in mentioned for step in lineage(each)):
                outside.append((path, test))
            elif len(homes := {self.places.home(each)[0] for each in mentioned}) == 1:
                of_code[homes.pop()].append((path, test))
        first, second = self._written(local), self._written(outside)
        return first, second + [line for pair in of_code.items() for line in self._of_code(*pair)]

    def _is_reachable(self, path: Path) -> bool:
        """What has no name cannot be changed, and a library's own functions are taken to stay."""
        try:
            module, _ = self.places.home(path)
        except NotStatic:
            return False
        if not origins.is_library_module(module) or any(map(_is_data, lineage(path))):
            return True
        target = self.places.target.module
        return module.__name__.partition(".")[0] == target.__name__.partition(".")[0]

    def _of_code(self, module: types.ModuleType, tests: list[_Test]) -> list[str]:
        """A dump runs without the module of its functions, but must agree with it if loaded."""
        is_imported = self.linker.has(module)

        def module_name(other: types.ModuleType) -> str:
            is_local = other is module and not is_imported
            return self.loaded if is_local else self.linker.name_for(other)

        kept = []
        for path, test in tests:
            with contextlib.suppress(NotStatic):  # such as the options of a decorator of s2s
                is_module = isinstance(path.example, types.ModuleType)
                if not is_module and (test is None or self._test(test, module_name)):
                    kept.append((path, test))
        lines = self._written(kept, module_name)
        if is_imported or not lines:
            return lines
        first = re.findall(rf"{_MODULE}\.(\w+)", self.places.home(kept[0][0])[1])[0]
        return [
            f"{self.loaded} = {self.linker.name_for(sys)}.modules.get({module.__name__!r})",
            f"if {self.linker.name_for(hasattr)}({self.loaded}, {first!r}):",
            *(f"    {line}" for line in lines),
        ]

    def _written(self, tests: list[_Test], module_name: ModuleName | None = None) -> list[str]:
        name_for, label = self.linker.name_for, self.places.label
        lines, last, conditions = list[str](), None, []
        for path, test in tests:
            if test is None:
                part, kinds = self.places.expression(path), spelled(path.example)
                require = name_for(arguments.require_kind)
                lines.append(f"{require}({part}, {label(path)}, {kinds!r})")
                last = None
            elif not (condition := self._test(test, module_name)):
                continue
            elif ast.unparse(test).startswith(f"{overlap.__name__}("):
                names = ", ".join(map(label, self._mentioned(test)))
                lines.append(f"{name_for(arguments.refuse_overlap)}({condition}, {names})")
                last = None
            else:  # the tests of one input share a line
                conditions = [*conditions, condition] if path is last else [condition]
                line = f"{name_for(arguments.refuse_if)}({' or '.join(conditions)}, {label(path)})"
                if path is last:
                    lines.pop()
                lines.append(line)
                last = path
        return lines

    def _test(self, test: ast.expr, module_name: ModuleName | None) -> str:
        """The test in the module's terms. It is empty if another one covers it."""

        def written(node: ast.expr) -> str:
            tree = ast.parse(ast.unparse(node), mode="eval")
            for name in [found for found in ast.walk(tree) if isinstance(found, ast.Name)]:
                name.id = self._name(name.id, module_name)
            return ast.unparse(tree)

        match test:
            case ast.Compare(ast.Attribute(ast.Name(name) as function, "__code__")):
                code = self.paths[name].example.__code__
                return self._differs(written(function), code)
            case ast.Compare(ast.Attribute(_, "__globals__")):
                return self._other_module(written(test.left), self._mentioned(test)[0])
            case ast.Compare(ast.Call(ast.Name("type")), _, [ast.Name(name)]) if (
                self.guard.namespace.get(name) is types.FunctionType
            ):
                return ""
            case ast.Compare(
                ast.List([ast.Starred(ast.Attribute(_, "__dict__") as fields)]),
                [ast.NotEq()],
                [names],
            ):  # an instance that is made up for --args has its fields in no particular order
                as_set = self.linker.name_for(set)
                return f"{as_set}({written(fields)}) != {as_set}({written(names)})"
            case ast.Compare(left, [_], [right]) if written(left) == written(right):
                return ""
        return written(test)

    def _other_module(self, namespace: str, function: Path) -> str:
        """A function that is passed in could have the same text, but other globals."""
        if not self.places.is_argument(function):
            return ""
        return f"{namespace}.get('__name__') != {function.example.__globals__['__name__']!r}"

    def _differs(self, function: str, code: types.CodeType) -> str:
        line = linecache.getline(code.co_filename, code.co_firstlineno)
        digest = arguments.source_digest(code, code.co_filename)
        if code.co_name == "<lambda>" and line.count("lambda") > 1:
            raise NotStatic("two lambdas on one line cannot be told apart")
        differs = self.linker.name_for(arguments.is_other_function)
        return f"{differs}({function}, {code.co_qualname!r}, {digest!r})"

    def _name(self, name: str, module_name: ModuleName | None) -> str:
        if name in self.lengths:
            path, axis = self.lengths[name]
            return f"{self.places.expression(path, module_name)}.shape[{axis}]"
        if name in self.paths:
            return self.places.expression(self.paths[name], module_name)
        if name in self.guard.namespace:
            return self._constant(self.guard.namespace[name], module_name)
        return self.linker.name_for(vars(builtins)[name]) if name in vars(builtins) else name

    def _constant(self, value: Any, module_name: ModuleName | None) -> str:
        linker = self.linker

        def listed(items: Any) -> list[str]:
            return [self._constant(item, module_name) for item in items]

        if type(value) is list:
            return f"[{', '.join(listed(value))}]"
        if type(value) is frozenset:
            return f"{linker.name_for(frozenset)}([{', '.join(sorted(listed(value)))}])"
        if type(value) is Kind:
            return f"{linker.copy_of(Kind)}({', '.join(listed(value))})"
        if isinstance(value, np.dtype):
            spelling = str(value) if value.names is None else value.descr
            return f"{linker.name_for(np, 'np')}.dtype({spelling!r})"
        if value is types.NoneType:
            return f"{linker.name_for(type)}(None)"
        home = getattr(value, "__module__", None) or ""
        if home.partition(".")[0] == "s2s":
            if not isinstance(value, types.FunctionType):
                name = getattr(value, "__name__", type(value).__name__)
                raise NotStatic(f"`{name}` is a part of s2s")
            return linker.copy_of(value)
        if home in sys.modules and not origins.is_library_module(sys.modules[home]):
            module, way = qualified_name(value)
            return (module_name or linker.name_for)(module) + way
        return linker.expression(value)
