"""Imports point one way, from each package to those that come before it."""

import ast
import graphlib
import pathlib
import subprocess
import sys

import s2s

ROOT = pathlib.Path(s2s.__file__).parent
LAYERS = [
    "errors settings effort extras runtime tracebacks",
    "frontend",
    "ir",
    "rules",
    "analysis",
    "specialize",
    "optimize",
    "backends",
    "transforms",
    "pipeline versions",
    "dynamic",
    "driver",
    "extend",
    "blocks",
    "api",
    "bridges graphs dask libraries",
    "__init__",
    "cli",
    "__main__",
]
"""A package may import from its own line and those above."""
RANKS = {package: rank for rank, line in enumerate(LAYERS) for package in line.split()}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.rglob("*.py")
}


def rank_of(module):
    owners = [package for package in RANKS if f"{module}.".startswith(f"{package}.")]
    assert owners, f"{module} is in no layer"
    return RANKS[max(owners, key=len)]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


def test_imports_point_one_way():
    upward = [
        (module, imported)
        for module, path in MODULES.items()
        for imported in imports_of(path)
        if imported.startswith("s2s.") and not imported.startswith("s2s.__")
        if rank_of(imported.removeprefix("s2s.")) > rank_of(module)
    ]
    assert upward == []


def test_the_only_circle_is_the_recursion_of_the_specialiser():
    def node(module):
        return "specialize" if module.startswith("specialize.") else module

    def module_of(imported):
        name = imported.removeprefix("s2s.")
        return name if name in MODULES else name.rpartition(".")[0]

    graph = {}
    for module, path in MODULES.items():
        imported = {module_of(name) for name in imports_of(path) if name.startswith("s2s.")}
        graph.setdefault(node(module), set()).update(set(map(node, imported)) - {node(module)})
    assert "pipeline" in graphlib.TopologicalSorter(graph).static_order()  # it raises on a circle


def test_optional_packages_are_not_imported():
    code = "import sys, numpy, s2s; s2s.grad(numpy.sin)(1.0); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT.parent, text=True)
    assert not {"scipy", "numba", "pandas", "dask", "torch", "jax"} & set(output.split())
