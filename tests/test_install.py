"""A wheel built from a git URL works outside the checkout, with nothing but its dependencies."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MODEL = "import numpy as np\n\ndef loss(w):\n    return np.sum(np.cumsum(w) ** 2)\n"
pytestmark = pytest.mark.skipif(os.name != "posix" or not shutil.which("git"), reason="needs git")


def run(*words, **options):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "GIT_"))}
    return subprocess.run(words, env=environment, capture_output=True, text=True, **options)


def succeed(*words, **options):
    done = run(*words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def link_requirements(distribution, site):
    """Stands in for downloading them, so that the test needs no network."""
    for requirement in distribution.requires or ():
        name = re.match(r"[\w.-]+", requirement)[0]
        if "extra ==" not in requirement and name != "wheel":  # astunparse never imports it
            found = importlib.metadata.distribution(name)
            for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                (site / top).symlink_to(found.locate_file(top))
            link_requirements(found, site)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs a program of a clean environment, in a folder that holds model.py."""
    pytest.importorskip("setuptools", "70.1")
    if run(sys.executable, "-m", "pip", "--version").returncode:
        pytest.skip("needs pip")
    folder = tmp_path_factory.mktemp("install")
    clone, programs = folder / "clone", folder / "venv" / "bin"
    shutil.copytree(ROOT / "s2s", clone / "s2s", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, clone)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        succeed("git", *words, cwd=clone)
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-index"]
    succeed(*pip, "wheel", *offline, "--no-build-isolation", f"git+{clone.as_uri()}", cwd=folder)
    shutil.rmtree(clone)
    venv.create(programs.parent)
    (wheel,) = folder.glob("s2s-*.whl")
    succeed(*pip, "--python", programs / "python", "install", *offline, "--no-compile", wheel)
    (record,) = programs.parent.glob("lib/*/site-packages/s2s-*.dist-info")
    link_requirements(importlib.metadata.Distribution.at(record), record.parent)
    assert (record.parent / "s2s" / "py.typed").exists()
    (folder / "model.py").write_text(MODEL)
    return lambda program, *words: run(programs / program, *words, cwd=folder)


def test_grad_and_dump(installed):
    assert installed("s2s", "dump", "model.py:loss", "-o", "dumped.py").stderr == ""
    code = (
        "import s2s, model, dumped; print(s2s.grad(model.loss)([1, 2]), dumped.loss_grad([1, 2]))"
    )
    done = installed("python", "-c", code)
    assert re.findall(r"(?<!\w)\d+(?=\.)", done.stdout) == ["8", "6"] * 2, done


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("numba", ["s2s", "dump", "model.py:loss", "--backend", "numba"]),
        ("highlighting", ["s2s", "dump", "model.py:loss", "--color", "always"]),
        ("scipy", ["s2s", "rules", "gammainc"]),
        ("dask", ["python", "-c", "import s2s; s2s.dask.value_and_grad(abs, [])"]),
    ],
)
def test_a_missing_extra_is_named(installed, extra, words):
    done = installed(*words)
    assert done.returncode and f"`{extra}` extra" in done.stderr
