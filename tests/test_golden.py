"""The source of four benchmark gradients. `S2S_REWRITE_GOLDEN=1` records it anew, for review."""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest

import s2s

TESTS = Path(__file__).parent
WORKLOADS = runpy.run_path(str(TESTS.parent / "examples/benchmarks/workloads.py"))["WORKLOADS"]


@pytest.mark.parametrize("name", ["logreg", "heat", "garch", "lstm"])
def test_source(name):
    (workload,) = (workload for workload in WORKLOADS if workload.name == name)
    source = s2s.value_and_grad(workload.fn, workload.argnums).source(*workload.args(1.0))
    file = TESTS / "golden" / f"{name}.py"
    if os.environ.get("S2S_REWRITE_GOLDEN"):
        file.write_text(source)
    assert source == file.read_text()


def test_the_readme_shows_the_real_gradient():
    heat = runpy.run_path(str(TESTS.parent / "examples/quickstart.py"))["heat"]
    lines = heat.grad.source(np.ones(5), 0.1, 20).splitlines()
    code = "\n".join(line for line in lines if not line.lstrip().startswith("#"))
    assert code in (TESTS.parent / "README.md").read_text()
