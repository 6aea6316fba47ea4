"""The code blocks of each page run in order, in one namespace and an empty folder.

python   is run, or is saved if its first line is a comment that names a file
pycon    is a doctest
console  holds commands after `$ ` and their output, in which `...` matches anything
"""

import doctest
import importlib
import os
import re
import shlex
import subprocess
import sys
import types
from pathlib import Path

import pytest

import s2s
from s2s.cli import main
from s2s.frontend import synthetic
from s2s.rules import registry

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def process(*words):
    paths = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    environment = {**os.environ, "PYTHONPATH": paths}
    done = subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_python(code, where, namespace, capfd):
    if named := re.match(r"# (\w+\.py)\n", code):
        Path(named[1]).write_text(code, encoding="utf-8")
        importlib.invalidate_caches()
    else:
        synthetic.define(code, f"<{where}>", namespace)


def run_pycon(code, where, namespace, capfd):
    report = []
    test = doctest.DocTestParser().get_doctest(code, {}, where, None, 0)
    test.globs = namespace
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    runner.run(test, out=report.append, clear_globs=False)
    assert not report, "".join(report)


def run_console(code, where, namespace, capfd):
    for part in re.split(r"^\$ ", code, flags=re.MULTILINE)[1:]:
        command, _, expected = part.partition("\n")
        program, *words = shlex.split(command, comments=True)
        assert program in ("s2s", "python"), f"{where}: put `{command}` in an sh block"
        if program == "s2s":
            capfd.readouterr()
            status, shown = main(words), capfd.readouterr()
            assert status == 0, shown.err
        found = shown.out if program == "s2s" else process(*words)
        assert doctest.OutputChecker().check_output(expected, found, doctest.ELLIPSIS), found


RUNNERS = {"python": run_python, "pycon": run_pycon, "console": run_console}


@pytest.fixture
def namespace(tmp_path, monkeypatch):
    """That of a fresh module. The modules and rules that a page adds are dropped after it."""
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield vars(module)
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)
    for table in (registry.PRIMITIVES, registry.COMPOSITES, registry.RUN_TIME_RULES):
        for function in [f for f in table if getattr(f, "__module__", None) == "page"]:
            del table[function]


@every_page
def test_code_blocks(page, namespace, capfd):
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        if block[1] in RUNNERS:
            for library in re.findall(
                r"\b(scipy|numba|dask|distributed|joblib|pandas|torch|jax)\b", block[2]
            ):
                pytest.importorskip(library)
            where = f"{page.name}:{len(text[: block.start()].splitlines()) + 1}"
            RUNNERS[block[1]](block[2], where, namespace, capfd)


@every_page
def test_links(page):
    prose = re.sub(r"`[^`\n]*`", "code", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_names_the_whole_interface():
    words = re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"))
    assert set(s2s.__all__) <= set(words)


def test_the_list_of_rules_is_current():
    """To mend: s2s rules --format markdown -o docs/rules.md"""
    page = (ROOT / "docs" / "rules.md").read_text(encoding="utf-8")
    current = process("-m", "s2s", "rules", "--format", "markdown")
    if current.partition("|")[0] != page.partition("|")[0]:
        pytest.skip("the page lists the functions of other versions of the libraries")
    assert current == page
