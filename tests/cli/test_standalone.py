"""A standalone dump needs neither s2s nor the user's module."""

import ast
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from test_cli import process, run  # noqa: F401

SPRINGS = """\
import heapq
from dataclasses import dataclass

import numpy as np


@dataclass
class Material:
    stiffness: np.ndarray
    power: int = 2


STEEL, SCALE, TABLE = Material(np.array([2.0, 5.0])), 0.5, {"load": 3.0}


def energy(x, offset=np.array([1.0, 0.0])):
    return SCALE * np.sum(STEEL.stiffness * (x - offset) ** STEEL.power) - TABLE["load"] * x[0]


def smallest(x):
    heap = list(x)
    heapq.heapify(heap)
    return heapq.heappop(heap)
"""


def standalone(run, name, *words):  # noqa: F811
    Path("springs.py").write_text(SPRINGS)
    return run("dump", f"springs.py:{name}", "--args", "float64[:]", "--standalone", *words)


def test_globals_and_defaults_are_copied(run):  # noqa: F811
    assert standalone(run, "energy", "-o", "out.py").status == 0
    Path("springs.py").unlink()
    script = "import sys; sys.modules['s2s'] = None; import out; print(*out.energy_grad([2., 3.]))"
    done = process("-c", script)
    assert done.returncode == 0, done.stderr
    assert_allclose(np.array(done.stdout.split(), float), [-1.0, 15.0])


def test_every_helper_is_used(run):  # noqa: F811
    tree = ast.parse(standalone(run, "energy").out)
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    assert defined - used == {"energy_grad"}


def test_dynamic_calls_are_refused_and_leave_no_file(run):  # noqa: F811
    result = standalone(run, "smallest", "-o", "out.py")
    assert result.status == 1 and "heapify" in result.err
    assert not Path("out.py").exists()
