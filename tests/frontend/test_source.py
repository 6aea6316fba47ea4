"""Finding the source of a function, wherever and however it was saved."""

import doctest
import importlib
import itertools
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from checking import compiler

import s2s
from s2s.frontend.rebuilding import rebuilt

CUBE = "def f(x):\n    y = x * x\n    return y * x\n"
_serial = itertools.count()


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports the bytes of a file, from a folder with a space in its name."""
    folder = tmp_path / "my modèls"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = []

    def load(data, zipped=False):
        names.append(name := f"saved_{next(_serial)}")
        if zipped:
            with zipfile.ZipFile(folder / "models.zip", "w") as archive:
                archive.writestr(f"{name}.py", data)
            monkeypatch.syspath_prepend(folder / "models.zip")
        else:
            (folder / f"{name}.py").write_bytes(data.encode() if isinstance(data, str) else data)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    yield load
    for name in names:
        sys.modules.pop(name, None)


def assert_is_cube(f):
    for switches in ({}, {"specialize": False}):
        with compiler(**switches):
            assert s2s.grad(f)(2.0) == s2s.jvp(f, (2.0,), (1.0,))[1] == 12.0
    compile(s2s.grad(f).source(2.0), "derivative", "exec")


FILES = {
    "CRLF": CUBE.replace("\n", "\r\n"),
    "CR": CUBE.replace("\n", "\r"),
    "tabs": CUBE.replace("    ", "\t"),
    "byte-order mark": "\ufeff" + CUBE,
    "Latin-1": "# coding: latin-1\ndef f(é):  # ça\n  return é**3 * len('é')\n".encode("latin-1"),
    "non-ASCII names": "def f(θ):\n    µ = θ * θ  # 平方\n    return µ * θ\n",
    "form feeds": "\f\n# a\fb\n\f" + CUBE,
    "line separators": "def f(x):\n    y = x * x  # \u2028\x85\x1c)\n    return y * x  # \x0b(\n",
    "semicolons": "def f(x): y = x * x; return y * x\n",
    "continuations": "def f(\n  x\n):\n    return x \\\n* (x  # why\n\n      * x)\n",
    "no final newline": CUBE.rstrip(),
    "text at the margin": (
        'class A:\n    def f(self, x):\n        """a\nb"""\n# c\n        return x**3\nf = A().f\n'
    ),
    "quotes in a line": "def f(x):\n    return x**3 * len('\"\"\"\\n\\\\'[:1])  # ''' \\\n",
    "two definitions": "if id:\n  def f(x): return x**3\nelse:\n  def f(x): return x\n",
    "redefined": CUBE + "first = f\ndef f(x):\n    return x\nf = first\n",
    "decorated": "@(lambda g: g)\n\n@(lambda g: lambda t: g(t) * t)\ndef f(x):\n    return x * x\n",
    "lambdas on a line": "e, f, g = lambda x: x, lambda x: x**3, lambda x: x**2\n",
    "lambda in a lambda": "f = (lambda n: lambda x: x**n)(3)\n",
    "lambda as a default": "def g(h=lambda x: x**3, k=lambda x: x): return h\nf = g()\n",
    "lambda in a table": "f = {\n 1: lambda x:\n  x,\n 3: lambda x:\n  x**3}[3]\n",
    "lambda after wide text": "_, f = ('平方', lambda x: x)[1], lambda x: x**3\n",
    "names of ours": "def f(np):\n  d_np = np * np\n  len = range = d_np\n  return len * np\n",
    "annotations": "from __future__ import annotations\ndef f(x: no):\n y: no = x\n return y**3",
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_it_was_saved(load, name):
    assert_is_cube(load(FILES[name]).f)


def test_zip_import(load):
    assert_is_cube(load(CUBE, zipped=True).f)


def test_doctest():
    text = (
        ">>> def f(x):\n...   return x**3\n>>> g = lambda x: f(x) * x\n>>> print(grad(g)(2.))\n32.0"
    )
    test = doctest.DocTestParser().get_doctest(text, {"grad": s2s.grad}, "example", None, 0)
    assert doctest.DocTestRunner().run(test) == (0, 3)


def test_notebook_cells():
    shell = pytest.importorskip("IPython.core.interactiveshell").InteractiveShell
    main = sys.modules["__main__"]
    try:
        cells = shell.instance()
        cells.run_cell("import numpy as np\n%env S2S_CELL=1\ndef g(x):\n    return np.square(x)\n")
        cells.run_cell("f = lambda x: g(x) * x")
        assert_is_cube(f := cells.user_ns["f"])
        cells.run_cell("def g(x):\n    return x")
        assert s2s.grad(f)(2.0) == 4.0
    finally:
        shell.clear_instance()
        sys.modules["__main__"] = main


def test_asserts_that_pytest_rewrote():
    def f(x):
        assert x > 0 and np.isfinite(x), "positive"
        return x**3

    assert_is_cube(f)
    with pytest.raises(AssertionError, match="positive"):
        s2s.grad(f)(-1.0)


@pytest.mark.parametrize(
    "edited",
    [CUBE.replace("y * x", "y + x"), CUBE.replace("x * x", "x * 2"), "\n" + CUBE, "def f(:"],
)
def test_an_edited_file_is_never_compiled_in_place_of_the_function(load, edited):
    module = load(CUBE)
    with open(module.__file__, "w") as file:
        file.write(edited)
    with pytest.raises(s2s.UnsupportedError, match="(?s)has changed since `f`.*Reload"):
        s2s.grad(module.f)(2.0)


def test_a_reloaded_module_is_read_again(load):
    module = load(CUBE)
    assert_is_cube(old := module.f)
    with open(module.__file__, "w") as file:
        file.write("def f(x):\n    return 5 * x\n")
    assert s2s.grad(importlib.reload(module).f)(2.0) == 5.0
    assert_is_cube(old)


@pytest.mark.parametrize("file", ["<string>", __file__])
@pytest.mark.parametrize(
    "text",
    [
        "def f(x): return inner(x)",
        "def f(*args, **kwargs):\n    'Forwards.'\n    return inner(*args, **kwargs)",
        "def f(x, /, k=1.0, *, power=3): return inner(x * k, power=power)",
        "import numpy as np\n\ndef f(x): return np.sum(np.array([x, -x, 1])[:1] ** 3)",
        "f = lambda x: 2 * x**3 - (-1) ** 2 * inner(x)",
        "def make(g):\n    return lambda x: g(x, 3)\nf = make(inner)",
    ],
)
def test_one_expression_is_rebuilt_from_its_bytecode(text, file):
    exec(compile(text, file, "exec"), scope := {"inner": lambda x, power=3: x**power})
    assert s2s.value_and_grad(scope["f"])(2.0) == (8.0, 12.0)
    assert s2s.grad(s2s.grad(scope["f"]))(2.0) == 12.0


@pytest.mark.parametrize(
    "body", ["log(x); return x * x", "return x * x if x else x", "a, b = x; return a", "yield x"]
)
def test_what_terms_cannot_spell_is_not_rebuilt(body):
    exec(f"def f(x): {body}", scope := {})
    assert rebuilt(scope["f"].__code__) is None


def test_a_function_without_source_says_so():
    exec("def f(x):\n    y = x * x\n    return y * x\n", scope := {})
    with pytest.raises(s2s.UnsupportedError, match="(?s)`f` has no source.*Define it in a file"):
        s2s.grad(scope["f"])(2.0)
    assert s2s.grad(lambda x: x * scope["f"](2.0))(1.0) == 8.0


def test_lambdas_on_one_line_without_columns(tmp_path):
    script = tmp_path / "pair.py"
    script.write_text(
        "import numpy as np, s2s\n"
        "f, g = (lambda x: np.square(x)), (lambda x: 10 * x)\n"
        "print(s2s.grad(f)(3.0), s2s.grad(g)(3.0))\n"
    )
    command = [sys.executable, "-B", "-X", "no_debug_ranges"]
    assert subprocess.check_output([*command, script], text=True) == "6.0 10.0\n"


@pytest.mark.parametrize("specialize", [True, False])
def test_private_names_of_inner_functions(specialize):
    class Model:
        def loss(self, x):
            __total = 0.0

            def __add(y):
                nonlocal __total
                __total = __total + y * y

            __add(x)
            return __total

    with compiler(specialize=specialize):
        assert s2s.grad(Model().loss)(3.0) == 6.0
