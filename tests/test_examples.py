"""Each example runs, and its own assertions hold."""

import json
import os
import re
import runpy
import subprocess
import sys
import types
from pathlib import Path

import pytest

from s2s.frontend import synthetic

ROOT = Path(__file__).parent.parent
EXAMPLES = sorted((ROOT / "examples").rglob("[!_]*.py"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example(path, tmp_path, monkeypatch, capsys):
    text = path.read_text(encoding="utf-8")
    for library in re.findall(r"^(?:import|from) (\w+)", text, re.MULTILINE):
        if not path.with_name(f"{library}.py").exists():
            pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    short = [str(path), "--quick"] if "--quick" in text else None
    if path.parent.name == "examples":
        monkeypatch.setattr(sys, "argv", short or [str(path)])
        runpy.run_path(str(path), run_name="__main__")
        assert capsys.readouterr().out
    else:
        # A benchmark that has no short form is only imported.
        words = short or ["-c", f"import {path.stem}"]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [ROOT, path.parent]))}
        done = subprocess.run([sys.executable, *words], env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


def test_the_notebook_prints_what_it_shows(capsys, monkeypatch):
    pytest.importorskip("scipy")
    pytest.importorskip("matplotlib").use("agg")
    notebook = json.loads((ROOT / "examples" / "model_to_fit.ipynb").read_text(encoding="utf-8"))
    monkeypatch.setitem(sys.modules, "notebook", module := types.ModuleType("notebook"))
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            synthetic.define("".join(cell["source"]), f"<{cell['id']}>", vars(module))
            shown = "".join(line for output in cell["outputs"] for line in output.get("text", ()))
            assert without_comments(capsys.readouterr().out) == without_comments(shown)


def without_comments(text):
    return re.sub(r"#.*", "", text)
