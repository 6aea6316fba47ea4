"""The source of some gradients. `S2S_REWRITE_GOLDEN=1` records it anew, for review."""

import importlib
import os
import runpy
from pathlib import Path

import numpy as np
import pytest

import s2s

TESTS = Path(__file__).parent
WORKLOADS = runpy.run_path(str(TESTS.parent / "examples/benchmarks/workloads.py"))["WORKLOADS"]
POINTS = np.sin(np.arange(1.0, 25.0)).reshape(12, 2)
TIMES = np.arange(12) // 2
REVIEWED = {
    "asian_call_monte_carlo": ((0, 1, 2, 3), 102.0, 0.25, 0.03, 1.5),
    "cox_partial_likelihood": (0, POINTS[0], POINTS, TIMES, TIMES != 3),
    "hmm_forward": ((0, 1, 2), POINTS[0], POINTS[1], POINTS[2], POINTS[:, 0].copy()),
    "sinkhorn_cost": (0, POINTS[:7], POINTS[7:], np.arange(1.0, 8.0)),
    "soft_dtw": (0, POINTS[:7], POINTS[7:], 0.5),
    "pairwise_norm": (0, np.arange(1.0, 40.0)),
    "two_closest": (0, POINTS),
}
"""The `argnums` and the arguments of each."""


def assert_is_golden(source, name):
    file = TESTS / "golden" / f"{name}.py"
    if os.environ.get("S2S_REWRITE_GOLDEN"):
        file.write_text(source)
    assert source == file.read_text()


@pytest.mark.parametrize("name", ["logreg", "heat", "garch", "lstm"])
def test_source(name):
    (workload,) = (workload for workload in WORKLOADS if workload.name == name)
    source = s2s.value_and_grad(workload.fn, workload.argnums).source(*workload.args(1.0))
    assert_is_golden(source, name)


@pytest.mark.parametrize("name", REVIEWED)
def test_source_of_an_application(name):
    pytest.importorskip("scipy")
    argnums, *args = REVIEWED[name]
    gradient = s2s.grad(getattr(importlib.import_module("programs.reviewed"), name), argnums)
    gradient(*args)  # the parts of a dynamic function are shown once they have run
    assert_is_golden(gradient.source(*args).replace(str(TESTS), "tests"), name)


def test_the_readme_shows_the_real_gradient():
    heat = runpy.run_path(str(TESTS.parent / "examples/quickstart.py"))["heat"]
    lines = heat.grad.source(np.ones(5), 0.1, 20).splitlines()
    code = "\n".join(line for line in lines if not line.lstrip().startswith("#"))
    assert code in (TESTS.parent / "README.md").read_text()
