"""Import `path/to/file.py:name` or `package.module:name`."""

from __future__ import annotations

import ast
import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import pkgutil
import sys
import textwrap
import types
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from s2s.api.decorator import Differentiable
from s2s.cli.errors import WrongUse, suggestion, users_part
from s2s.driver import example_calls, structure


@dataclass
class Target:
    module: types.ModuleType
    name: str
    value: Any
    owner: type | None
    """The class, if the value is a method that has yet to get its instance."""

    @property
    def is_decorated(self) -> bool:
        return isinstance(self.value, Differentiable)

    @property
    def function(self) -> Any:
        return self.value.body if self.is_decorated else self.value

    def default_instance(self) -> Any:
        """What the class makes without arguments, or None if it needs some."""
        assert self.owner is not None
        try:
            inspect.signature(self.owner).bind()
        except (TypeError, ValueError):
            return None
        try:
            return self.owner()
        except Exception as error:
            raise WrongUse(f"`{self.owner.__name__}()` failed:\n{users_part(error)}") from None

    def example_instance(self) -> Any:
        """An instance to compile for. Failing a real one, its fields hold any floats."""
        assert self.owner is not None
        instance = self.default_instance()
        if instance is not None:
            return instance
        if not structure.is_followed(self.owner):
            raise WrongUse(f"give the instance of `{self.owner.__name__}` with --at")
        instance = object.__new__(self.owner)
        hints = example_calls.hints_of(self.owner)
        fields = [n for n in hints if "ClassVar" not in str(hints[n])] + _assigned(self.owner)
        hints |= example_calls.hints_of(self.owner.__init__)  # type: ignore[misc]
        parts = {
            n: example_calls.from_annotation(hints.get(n)) or example_calls.ANY_FLOATS
            for n in fields
        }
        return structure.filled(instance, instance, parts)


def _assigned(cls: type) -> list[str]:
    """The attributes that the constructors of a class assign."""
    found = []
    for base in cls.__mro__:
        try:
            tree = ast.parse(textwrap.dedent(inspect.getsource(vars(base)["__init__"])))
        except (KeyError, OSError, SyntaxError, TypeError):
            continue
        nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
        found += [node.attr for node in nodes if isinstance(node.ctx, ast.Store)]
    return found


def load(text: str) -> Target:
    place, _, name = text.rpartition(":")
    name = unicodedata.normalize("NFKC", name)  # as Python does to the names in a file
    if not place or not all(part.isidentifier() for part in name.split(".")):
        raise WrongUse(
            f"`{text}` names no function. Write path/to/file.py:name or package.module:name."
        )
    module = _imported(place)
    value: Any = module
    for k, part in enumerate(parts := name.split(".")):
        if not hasattr(value, part):
            where = f"`{'.'.join(parts[:k])}`" if k else place
            known = [n for n in dir(value) if not n.startswith("__")]
            raise WrongUse(f"{where} has no `{part}`.{suggestion(part, known)}")
        member = inspect.getattr_static(value, part, None)
        is_function = isinstance(member, types.FunctionType | Differentiable)
        owner = value if is_function and isinstance(value, type) else None
        value = getattr(value, part)
    if isinstance(value, type):
        methods = [n for n, member in vars(value).items() if callable(member) and n != "__init__"]
        example = f", such as {name}.{methods[0]}" if methods else ""
        raise WrongUse(f"`{name}` is a class. Name one of its methods{example}.")
    if not callable(value):
        raise WrongUse(f"`{name}` is a {type(value).__name__}, not a function.")
    return Target(module, name, value, owner)


def _imported(place: str) -> types.ModuleType:
    is_file = place.endswith(".py") or "/" in place or os.sep in place or os.path.isfile(place)
    if is_file and not os.path.isfile(place):
        path = Path(place)
        if path.is_dir():
            raise WrongUse(f"{place} is a folder, not a Python file.")
        nearby = [str(found) for found in path.parent.glob("*.py")]
        raise WrongUse(f"there is no file {place}.{suggestion(place, nearby)}")
    if not is_file and not all(place.split(".")):
        raise WrongUse(f"`{place}` is not the full name of a module.")
    # A script may read its command line, and a cache could outlive a quick edit of the file.
    before = sys.argv, sys.dont_write_bytecode
    sys.argv, sys.dont_write_bytecode = [place], True
    try:
        if is_file:
            return _from_file(Path(os.path.abspath(place)))
        sys.path.insert(0, os.getcwd())
        return importlib.import_module(place)
    except SystemExit as stop:
        raise WrongUse(
            f"{place} exits while it is imported (status {stop.code!r}). "
            'Put its script under `if __name__ == "__main__":`.'
        ) from None
    except Exception as error:
        missing = error.name or "" if isinstance(error, ModuleNotFoundError) else ""
        if not is_file and missing and f"{place}.".startswith(f"{missing}."):
            package, _, last = missing.rpartition(".")
            folders = getattr(sys.modules.get(package), "__path__", []) if package else None
            known = [found.name for found in pkgutil.iter_modules(folders)]
            raise WrongUse(f"there is no module `{missing}`.{suggestion(last, known)}") from None
        raise WrongUse(f"{place} cannot be imported:\n{users_part(error)}") from None
    finally:
        sys.argv, sys.dont_write_bytecode = before


def _from_file(path: Path) -> types.ModuleType:
    """Run a file as the module that it is in its package, with its siblings importable."""
    root, parts = path.parent, [] if path.name == "__init__.py" else [path.stem]
    while (root / "__init__.py").is_file() and root != root.parent:
        root, parts = root.parent, [root.name, *parts]
    sys.path.insert(0, str(root))
    if root != path.parent:
        sys.path.append(str(path.parent))
    name = ".".join(parts)
    if len(parts) > 1:
        importlib.import_module(".".join(parts[:-1]))
    known = sys.modules.get(name)
    if getattr(known, "__file__", None) == str(path):
        return sys.modules[name]
    if known is not None or "." in path.stem:
        name = "__target__"  # nothing can import it under its own name
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module
