"""The imports and definitions that a generated function needs around it to run by itself."""

from __future__ import annotations

import ast
import builtins
import dis
import enum
import functools
import inspect
import sys
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from s2s.backends.python.namespace import Namespace, identifier
from s2s.backends.python.printer import unparse
from s2s.errors import NotStatic
from s2s.frontend import origins

_RUNTIME = "s2s.runtime."


@functools.cache
def _statements(module: types.ModuleType) -> dict[str, str]:
    """The text of a module's own definitions by name, without annotations."""
    found = {}
    for statement in _Unannotated().visit(ast.parse(inspect.getsource(module))).body:
        targets = statement.targets if isinstance(statement, ast.Assign) else []
        names = [node.id for t in targets for node in ast.walk(t) if isinstance(node, ast.Name)]
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names = [statement.name]
        found.update(dict.fromkeys(names, ast.unparse(ast.fix_missing_locations(statement))))
    return found


@functools.cache
def _imported_from(module: types.ModuleType) -> dict[str, types.ModuleType]:
    """The module of the runtime that defines each of the names which this one imports."""
    statements = ast.parse(inspect.getsource(module)).body
    imports = [
        (node.module or "", node.names) for node in statements if type(node) is ast.ImportFrom
    ]
    return {
        alias.name: sys.modules[home]
        for home, aliases in imports
        if home.startswith(_RUNTIME)
        for alias in aliases
        if alias.name in _statements(sys.modules[home])
    }


class _Unannotated(ast.NodeTransformer):
    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return ast.Assign([node.target], node.value) if node.value else None

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        """The annotations of its own names stay, since they may be its fields."""
        node.body = [self.visit(s) if isinstance(s, ast.FunctionDef) else s for s in node.body]
        return node


def _global_names(text: str) -> list[str]:
    codes, names = [compile(text, "<helper>", "exec", dont_inherit=True)], []
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
        steps = dis.get_instructions(code)
        names += [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    return [name for name in dict.fromkeys(names) if name not in ("__name__", "__annotations__")]


def _is_importable(module: str) -> bool:
    is_anonymous = module in ("__main__", "__target__")
    return not is_anonymous and all(part == identifier(part, "") for part in module.split("."))


def qualified_name(value: Any) -> tuple[types.ModuleType, str]:
    """The module that defines a function, a class or a member of an enum, and `.its.name` there."""
    home = sys.modules.get(getattr(value, "__module__", None) or "")
    path = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
    if isinstance(value, enum.Enum):
        path = f"{type(value).__qualname__}.{value.name}"
    found = functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), home)
    if home is None or found is not value:
        raise NotStatic(f"`{path or type(value).__name__}` cannot be imported by name")
    return home, f".{path}"


class Linker:
    """Gives objects names at the top of a module. Raises `NotStatic` for one that it cannot."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = set(taken)
        self.needs_s2s = ""
        """Why the module imports s2s, if it does."""
        self._names: dict[Any, str] = {}
        self._imports: dict[tuple[str, str], list[str]] = {}
        """The aliases of each (module, member). The member is empty for the module itself."""
        self._by_name: list[str] = []
        """The modules that no `import` statement can name."""
        self._definitions: list[str] = []
        self._copied = _RUNTIME
        """How the names of the modules start whose definitions are copied, and not imported."""

    def fresh(self, wish: str) -> str:
        name = identifier(wish, "constant")
        while name in self.taken or hasattr(builtins, name):
            name += "_"
        self.taken.add(name)
        return name

    def link(self, objects: dict[str, Any]) -> None:
        """Define the names that the generated code uses already."""
        self.taken.update(objects)
        self._names.update({id(value): name for name, value in objects.items()})
        for name, value in objects.items():
            self._define(name, value)

    def name_for(self, value: Any, wish: str = "") -> str:
        if id(value) not in self._names:
            wish = wish or getattr(value, "__name__", "").rpartition(".")[2]
            is_builtin = getattr(builtins, wish, None) is value and wish not in self.taken
            self._names[id(value)] = name = wish if is_builtin else self.fresh(wish)
            try:
                self._define(name, value)
            except NotStatic:
                del self._names[id(value)]
                raise
        return self._names[id(value)]

    def has(self, value: Any) -> bool:
        return id(value) in self._names

    def copy_of(self, helper: Any) -> str:
        """The name for a copy of a helper from any part of s2s, with the helpers that it uses."""
        self._copied = "s2s."
        try:
            return self.name_for(helper)
        finally:
            self._copied = _RUNTIME

    def expression(self, value: Any) -> str:
        namespace = Namespace()
        tree = namespace.refer(value)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                node.id = self.name_for(namespace.objects[node.id], node.id)
        return unparse(tree).strip()

    def literal(self, value: Any) -> str:
        """An expression that makes a copy of a number, an array or a list of them."""
        if type(value) is list:
            return f"[{', '.join(map(self.literal, value))}]"
        if type(value) is not np.ndarray or value.dtype.kind not in "biufc":
            return self.expression(value)
        items = self.expression(tuple(value.ravel().tolist()))
        array = f"{self.name_for(np, 'np')}.array({items}, {str(value.dtype)!r})"
        return array if value.ndim == 1 else f"{array}.reshape({value.shape})"

    def own_imports(self) -> list[str]:
        """What it imports of s2s and of the user's modules."""
        found = ["s2s"] if self.needs_s2s else []
        modules = [*self._by_name, *(module for module, _ in self._imports)]
        return found + [m for m in modules if not origins.is_library_module(sys.modules.get(m))]

    def assign(self, name: str, expression: str) -> str:
        self._definitions.append(f"{name} = {expression}")
        return name

    def define(self, wish: str, body: list[str]) -> str:
        """The name of a new function without parameters."""
        name = self.fresh(wish)
        self._definitions.append("\n    ".join([f"def {name}():", *body]))
        return name

    def _define(self, alias: str, value: Any) -> None:
        name, home = getattr(value, "__name__", ""), getattr(value, "__module__", None) or ""
        if isinstance(value, types.ModuleType):
            self._import_module(alias, value)
        elif getattr(builtins, name, None) is value:
            if alias != name:
                self._import("builtins", name, alias)
        elif home.startswith(self._copied) and name in _statements(sys.modules[home]):
            self._copy(sys.modules[home], name, alias)
        elif type(value) is np.ndarray and value.dtype.kind in "biufc":
            self.assign(alias, self.literal(value))
        elif type(value) in (slice, range):
            parts = self.expression((value.start, value.stop, value.step))
            self.assign(alias, f"{type(value).__name__}{parts}")
        elif type(value) is frozenset:
            self.assign(alias, f"frozenset({self.expression(tuple(sorted(value, key=repr)))})")
        else:
            self._import_member(alias, *qualified_name(value))

    def _import_member(self, alias: str, home: types.ModuleType, way: str) -> None:
        if way.count(".") > 1 or not _is_importable(home.__name__):
            self.assign(alias, self.name_for(home) + way)
        else:
            self._import(home.__name__, way[1:], alias)

    def _import_module(self, alias: str, module: types.ModuleType) -> None:
        name = module.__name__
        if sys.modules.get(name) is not module or name in ("__main__", "__target__"):
            raise NotStatic(f"the module `{name}` cannot be imported by name")
        package, _, last = name.rpartition(".")
        if not _is_importable(name):
            self._by_name.append(name)
            self.assign(alias, f"{self.name_for(sys.modules['importlib'])}.import_module({name!r})")
        elif package:
            self._import(package, last, alias)
        else:
            self._import(name, "", alias)

    def _import(self, module: str, member: str, alias: str) -> None:
        if module.partition(".")[0] == "s2s":
            self.needs_s2s = f"`{member or module}` is a part of s2s"
        self._imports.setdefault((module, member), []).append(alias)

    def _copy(self, module: types.ModuleType, name: str, alias: str) -> None:
        """Copy a definition from the runtime, after those that it uses."""
        own = _statements(module)
        text, renamed = own[name], {name: alias}
        for used in _global_names(text):
            value = vars(module).get(used, getattr(builtins, used, None))
            home = module if used in own else _imported_from(module).get(used)
            if home is not None and not isinstance(value, types.FunctionType | type):
                if (home, used) not in self._names:
                    self._names[home, used] = self.fresh(used)
                    self._copy(home, used, self._names[home, used])
                renamed[used] = self._names[home, used]
            elif used in vars(module):
                renamed[used] = self.name_for(value, used)
        tree: Any = ast.parse(text).body[0]
        tree.name = alias
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                node.id = renamed.get(node.id, node.id)
            elif isinstance(node, ast.arg):
                node.arg = renamed.get(node.arg, node.arg)
            elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("s2s"):
                self.needs_s2s = f"`{name}` uses a part of s2s"
        self._definitions.append(ast.unparse(tree))

    def text(self) -> str:
        """The imports, in the usual three groups, and then the definitions."""

        def section(module: str) -> int:
            top = module.partition(".")[0]
            is_installed = top == "s2s" or origins.is_library_module(sys.modules.get(top))
            return 0 if top in sys.stdlib_module_names else 1 if is_installed else 2

        groups: list[list[str]] = [[], [], []]
        for (module, member), aliases in self._imports.items():
            line = f"from {module} import {member}" if member else f"import {module}"
            for alias in aliases:
                is_renamed = alias != (member or module)
                groups[section(module)].append(f"{line} as {alias}" if is_renamed else line)
        ordered = (sorted(lines, key=lambda s: (s.startswith("from"), s)) for lines in groups)
        sections = ["\n".join(lines) for lines in ordered if lines]
        return "\n\n\n".join(filter(None, ["\n\n".join(sections), *self._definitions]))
