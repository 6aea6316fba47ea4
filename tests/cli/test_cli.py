import importlib
import os
import pty
import py_compile
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s
from s2s.cli import main

MODEL = """\
import math
from dataclasses import dataclass

import numpy as np

import s2s

print("loading")
SCALE = np.array([1.0, 2.0, 3.0])
DEFAULT = np.array([0.5, 0.25, 2.0])


def energy(position, stiffness):
    stretch = np.zeros(len(position) - 1)
    for i in range(len(stretch)):
        stretch[i] = position[i + 1] - position[i]
    return 0.5 * stiffness * np.sum(stretch**2)


def relax(u, steps, axis=0, *, cubed=False, act=np.sin, shift=DEFAULT):
    for _ in range(steps):
        u = u + 0.1 * act(u + shift) * SCALE
    return np.sum(u**3 if cubed else u, axis=axis)


def pair(x, p):
    return x * p["a"], np.sum(x) * p["b"][0]


def shadows(l, model, np_, len_=2.0):
    return np.sum(l * model * SCALE) * math.sin(np_) * len_


def opaque(x):
    return np.sum(np.frombuffer(x.tobytes()) * x)


def recursive(x, n):
    return x if n == 0 else x * recursive(x, n - 1)


def vector(x: np.ndarray):
    return np.outer(x, x)


def broken(x):
    return x / len([])


@s2s.custom_jvp
def mistaken(x):
    return np.sum(np.sin(x))


mistaken.defjvp(lambda primals, tangents: (mistaken(*primals), np.sum(tangents[0])))


@s2s.differentiable(argnums=1)
def decorated(a: float, b: float):
    return a * b**2


class Spring:
    def __init__(self, k):
        self.k = k

    def energy(self, x):
        return np.sum(self.k * x**2)

    @staticmethod
    def rest(x):
        return np.sum(x**3)


@dataclass
class Well:
    depth: float = 2.0

    def energy(self, x):
        return self.depth * np.sum(np.cos(x))


stiff = Spring(5.0)
"""
X = np.array([0.3, -0.2, 0.9])


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run commands in this process, in a folder that holds model.py."""
    (tmp_path / "model.py").write_text(MODEL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])

    def forget():
        for name, module in list(sys.modules.items()):
            if str(tmp_path) in (getattr(module, "__dict__", {}).get("__file__") or ""):
                del sys.modules[name]
        importlib.invalidate_caches()

    def command(*words):
        forget()
        capfd.readouterr()
        return Result(main(words), *capfd.readouterr())

    yield command
    forget()


@pytest.fixture
def dumped(run):
    """The one derivative that a dumped module defines."""

    def load(target, *words):
        result = run("dump", target, *words)
        assert result.status == 0, result.err
        scope = {}
        exec(compile(result.out.encode(), "dumped.py", "exec"), scope)
        mode = words[words.index("--mode") + 1] if "--mode" in words else "grad"
        return scope[f"{target.rpartition(':')[2].rpartition('.')[2]}_{mode}"]

    return load


def process(*words, **options):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, **options)


def test_dump_runs_without_s2s_and_is_the_same_in_every_process(run):
    assert run("dump", "model.py:energy", "-o", "out.py").status == 0
    script = (
        "import sys; sys.modules['s2s'] = None; import numpy, out;"
        "print(out.energy_grad(numpy.array([0, 1, 3]), 2).tolist())"
    )
    assert process("-c", script).stdout == "[-2.0, -2.0, 4.0]\n"
    with open("model.py", "a") as file:
        file.write("import atexit, os\natexit.register(print, 'bye')\nos.write(1, b'from C')\n")
    again = process("-m", "s2s", "dump", "model:energy", env=os.environ | {"PYTHONHASHSEED": "7"})
    with open("out.py") as file:
        assert again.stdout == file.read()
    assert all(word in again.stderr for word in ("loading", "from C", "bye"))


@pytest.mark.parametrize(
    "mode", ["grad", "value_and_grad", "tangent", "adjoint", "jacobian", "hessian", "hvp"]
)
def test_every_mode(dumped, mode):
    function = dumped("model.py:energy", "--mode", mode, "--args", "float64[:], float")
    args = (X, X[::-1], 2.0) if mode == "hvp" else (X, 2.0)
    kwargs = {"tangent": {"tangent": X}, "adjoint": {"cotangent": 0.5}}.get(mode, {})
    want = getattr(s2s, mode)(sys.modules["model"].energy)(*args, **kwargs)
    assert_allclose(np.hstack(function(*args, **kwargs)), np.hstack(want))


def test_dump_keeps_parameters_and_reads_globals_at_each_call(dumped):
    gradient = dumped("model.py:relax", "--args", "float64[:]")
    model = sys.modules["model"]
    model.SCALE = 2 * model.SCALE
    assert_allclose(gradient(X, steps=3), s2s.grad(model.relax)(X, 3))


@pytest.mark.parametrize(
    "change",
    [{"cubed": True}, {"act": np.cos}, {"axis": -1}, {"u": np.ones((3, 3))}, {"u": 1j * X}],
)
def test_dump_refuses_what_it_was_not_compiled_for(dumped, change):
    gradient = dumped("model.py:relax", "--args", "float64[:]")
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(change))}.*--args"):
        gradient(**{"u": X, "steps": 2} | change)


def test_structures_in_arguments_and_results(dumped):
    kinds = "float64[:], {'a': float, 'b': [float, int]}"
    adjoint = dumped("model.py:pair", "--mode", "adjoint", "--wrt", "x,p", "--args", kinds)
    _, (d_x, d_p) = adjoint(X, {"a": 2.0, "b": [3.0, 1]}, cotangent=(np.ones(3), 1.0))
    assert_allclose(d_x, 5.0)
    assert d_p == {"a": pytest.approx(1.0), "b": [pytest.approx(1.0), None]}
    with pytest.raises(ValueError, match="p\\[.b.\\]"):
        adjoint(X, {"a": 2.0, "b": [3.0, 1, 2.0]}, cotangent=(np.ones(3), 1.0))


def test_parameters_do_not_hide_imports(dumped):
    assert_allclose(dumped("model.py:shadows")(X, X, 1.0), X * [1, 2, 3] * np.sin(1.0) * 2)


def test_methods_and_decorated_functions(dumped):
    energy = dumped("model.py:Spring.energy")
    assert_allclose(energy(sys.modules["model"].Spring(3.0), X), 6 * X)
    energy = dumped("model.py:Well.energy", "--args", "float64[:]")
    assert_allclose(energy(sys.modules["model"].Well(3.0), X), -3 * np.sin(X))
    assert_allclose(dumped("model.py:stiff.energy")(X), 10 * X)
    assert_allclose(dumped("model.py:Spring.rest")(X), 3 * X**2)
    assert dumped("model.py:decorated")(2.0, 3.0) == 12.0


def test_dump_says_when_it_needs_s2s(run, dumped):
    result = run("dump", "model.py:opaque")
    assert result.status == 0 and "needs s2s" in result.err and "needs s2s" in result.out
    assert dumped("model.py:recursive", "--args", "float, int")(2.0, 2) == 12.0


def test_dumps_pass_ruff(run):
    pytest.importorskip("ruff")
    names = ["energy", "relax", "shadows", "opaque", "Spring.energy", "stiff.energy"]
    files = [f"out_{k}.py" for k in range(len(names))]
    for name, file in zip(names, files, strict=True):
        kinds = ["--args", "float64[:]"] * (name == "relax")
        assert run("dump", f"model.py:{name}", *kinds, "-o", file).status == 0
    for chosen in ([], ["--select", "B,E,F,I,UP,W"]):
        result = process("-m", "ruff", "check", "--isolated", "--no-cache", *chosen, *files)
        assert result.returncode == 0, result.stdout


def test_ssa_stage(run):
    assert "for %i in range" in run("dump", "model.py:energy", "--stage", "ssa").out


def test_check_finds_a_stale_file(run, tmp_path):
    words = ("dump", "model.py:energy", "-o", "out.py")
    assert run(*words, "--check").status == 1 and not (tmp_path / "out.py").exists()
    assert run(*words).status == run(*words, "--check").status == 0
    (tmp_path / "model.py").write_text(MODEL.replace("0.5 * stiff", "0.7 * stiff"))
    result = run(*words, "--check")
    assert result.status == 1 and "out of date" in result.err


def test_a_quick_second_dump_is_not_hidden_by_cached_bytecode(run, tmp_path):
    for factor in (2.0, 3.0, 4.0):
        name = f"times{factor:.0f}.py"
        (tmp_path / name).write_text(f"def f(x):\n    return {factor} * x\n")
        assert run("dump", f"{name}:f", "--args", "float", "-o", "out.py").status == 0
        if factor < 4.0:
            py_compile.compile("out.py", doraise=True)
    assert float(process("-c", "import out; print(out.f_grad(1.0))").stdout) == 4.0


def test_output_never_replaces_the_input_or_leaves_a_part(run, tmp_path, monkeypatch):
    (tmp_path / "link.py").symlink_to("model.py")
    for name in ("model.py", "./link.py"):
        assert run("dump", "model.py:energy", "-o", name).status == 2
    assert (tmp_path / "model.py").read_text() == MODEL

    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "out.py").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in run("dump", "model.py:energy", "-o", "out.py").err
    assert (tmp_path / "out.py").read_text() == "old"
    assert sorted(os.listdir()) == ["link.py", "model.py", "out.py"]


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("dump model.py:enrgy", 2, "Did you mean `energy`?"),
        ("dump model.py:Spring.enrgy", 2, "Did you mean `energy`?"),
        ("dump modle.py:energy", 2, "Did you mean `model.py`?"),
        ("dump modle:energy", 2, "Did you mean `model`"),
        ("dunp model.py:energy", 2, "Did you mean `dump`?"),
        ("dump model.py:energy --mode hesian", 2, "Did you mean `hessian`"),
        ("dump model.py:energy --wtr x", 2, "Did you mean `--wrt`"),
        ("dump model.py:energy --wrt positon", 2, "Did you mean `position`?"),
        ("dump model.py:energy --args flaot64[:]", 2, "Did you mean `float64`"),
        ("dump model.py:energy --args int,int,int", 2, "too many"),
        ("dump model.py:energy --check", 2, "needs -o"),
        ("dump model.py:energy -o absent/out.py", 2, "cannot write"),
        ("dump model.py", 2, "names no function"),
        ("dump model.py:SCALE", 2, "not a function"),
        ("dump model.py:Spring", 2, "such as Spring.energy"),
        ("dump model.py:vector --args float64[:]", 1, "jacobian"),
        ("dump model.py:opaque --at np.ones(2)", 1, "x.tobytes()"),
        ("check model.py:opaque --at np.ones(2)", 1, "x.tobytes()"),
        ("check model.py:mistaken --at np.ones(2)", 1, "with respect to x[0]"),
        ("check model.py:broken --at 1.0", 1, "ZeroDivisionError"),
        ("check model.py:energy --at np.one(2)", 2, "--at cannot be evaluated"),
        ("check model.py:energy --at 1.0", 2, "stiffness"),
        ("check model.py:Spring.energy --at 1.0", 2, "Spring(...)"),
        ("check model.py:energy", 2, "--at"),
        ("rules tamh", 1, "Did you mean `tanh`"),
        ("", 2, "COMMAND"),
    ],
)
def test_messages(run, words, status, message):
    result = run(*words.split())
    assert (result.status, result.out) == (status, "")
    assert message in result.err and "Traceback" not in result.err


@pytest.mark.parametrize(
    "text, message",
    [
        (b"def f(x:\n", "SyntaxError"),
        (b"import absent_library\n", "absent_library"),
        (b"raise SystemExit(3)\n", "__main__"),
        (b"x = '\xe9'\n", "SyntaxError"),
        (b"x = 1\0\n", "null bytes"),
    ],
)
def test_a_target_that_does_not_import(run, tmp_path, text, message):
    (tmp_path / "bad.py").write_bytes(text)
    result = run("dump", "bad.py:f")
    assert result.status == 2 and message in result.err
    assert os.path.dirname(s2s.__file__) not in result.err and "importlib" not in result.err


@pytest.mark.parametrize(
    "target, at",
    [
        ("energy", "SCALE, stiffness=2.0"),
        ("Spring.energy", "Spring(2.0), 1.5"),
        ("Well.energy", "3.0"),
    ],
)
def test_check_passes(run, target, at):
    result = run("check", f"model.py:{target}", "--at", at)
    assert result.status == 0 and result.out.startswith("ok"), result.err


def test_siblings_and_packages(dumped, tmp_path):
    (package := tmp_path / "src" / "pkg").mkdir(parents=True)
    body = "\nRATE = 2.0\ndef f(x):\n    return RATE * triple(x)\n"
    for folder, statement in ((package, "from .tools"), (package.parent, "from tools")):
        (folder / "tools.py").write_text("GAIN = 3.0\ndef triple(x):\n    return GAIN * x\n")
        (folder / "user.py").write_text(f"{statement} import triple{body}")
    (package / "__init__.py").write_text("")
    for target in ("src/user.py:f", "src/pkg/user.py:f", "pkg.user:f"):
        assert dumped(target)(1.0) == 6.0


PLAIN = "import math\nRATE = 3.0\ndef f(x):\n    y = x * RATE  # café\n    return math.sin(y)\n"


@pytest.mark.parametrize(
    "name, content",
    [
        ("crlf.py", PLAIN.replace("\n", "\r\n").encode()),
        ("cr.py", PLAIN.replace("\n", "\r").encode()),
        ("tabs.py", PLAIN.replace("    ", "\t").encode()),
        ("bom.py", PLAIN.encode("utf-8-sig")),
        ("latin.py", f"# -*- coding: latin-1 -*-\n{PLAIN}".encode("latin-1")),
        ("names.py", PLAIN.replace("y", "θ").replace("RATE", "µ").encode()),
        ("feeds.py", PLAIN.replace("def", "\f\n# \f \x1c \u2028\ndef").encode()),
        ("joined.py", PLAIN.replace("  # café\n    ", "; ").replace(" * ", " \\\n * ").encode()),
        ("unended.py", PLAIN.rstrip().encode()),
        ("a folder/my model-2.py", PLAIN.encode()),
        ("encoding.py", PLAIN.encode()),
        ("line\nraise SystemExit.py", PLAIN.encode()),
        ("quoted.py", PLAIN.replace("café", '""" \x0b raise SystemExit \x85 \\').encode()),
    ],
)
def test_files_as_people_save_them(dumped, tmp_path, name, content):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    assert_allclose(dumped(f"{name}:f")(0.5), 3 * np.cos(1.5))


def test_a_file_named_like_a_loaded_module(run, dumped, tmp_path):
    (tmp_path / "random.py").write_text(f"{PLAIN}def g(x):\n    return x * x\n")
    assert dumped("random.py:g")(3.0) == 6.0
    assert "another name" in run("dump", "random.py:f").err


def test_colour_only_on_a_terminal(run, monkeypatch):
    pytest.importorskip("pygments")
    words = ("dump", "model.py:decorated")
    assert "\x1b[" not in run(*words).out and "\x1b[" in run(*words, "--color", "always").out
    monkeypatch.setenv("TERM", "xterm")
    for no_color in ("", "1"):
        reader, writer = pty.openpty()
        with open(writer, "w") as terminal, monkeypatch.context() as patch:
            patch.setenv("NO_COLOR", no_color)
            patch.setattr(sys, "stdout", terminal)
            assert main(words) == 0
            assert (b"\x1b[" in os.read(reader, 200)) == (not no_color)
        os.close(reader)


def test_missing_highlighting_names_its_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygments", None)
    result = run("dump", "model.py:decorated", "--color", "always")
    assert result.status == 2 and "s2s[highlighting]" in result.err


def test_rules(run):
    assert run("rules", "np.tanh").out.split() == ["numpy.tanh", "primitive"]
    assert "math.floor" in run("rules", "flo?r").out


def test_version_and_help(capsys):
    for words in (["--version"], ["--help"], ["dump", "--help"]):
        with pytest.raises(SystemExit, match="0"):
            main(words)
    out = capsys.readouterr().out
    assert s2s.__version__ in out and "exit status" in out and "--wrt" in out


def test_import_loads_no_optional_library():
    script = (
        "import sys, s2s, s2s.cli; print({'scipy', 'numba', 'dask', 'pygments'} & {*sys.modules})"
    )
    assert process("-c", script).stdout == "set()\n"


def test_graph(run):
    dot = run("graph", "model.py:energy", "--args", "float64[:], float").out
    assert dot.startswith('digraph "energy" {') and "position: float64[:]" in dot
    assert run("graph", "model.py:recursive", "--format", "mermaid").out.startswith("flowchart")
    evaluated = run("graph", "model.py:Spring.energy", "--at", "Spring(3.0), np.ones(2)")
    assert r"value [1, 1]\ntangent [1, 1]\nadjoint [6, 6]" in evaluated.out
    assert "adjoint 12" in run("graph", "model.py:decorated", "--at", "3.0, 2.0").out


def test_a_dump_covers_a_list_that_is_empty(tmp_path, capsys):
    source = tmp_path / "contacts.py"
    source.write_text(
        "import numpy as np\n"
        "def force(x: np.ndarray):\n"
        "    touching = [x * v for v in x if v > 5]\n"
        "    return np.sum(np.sum(touching, axis=0) + x[1])\n"
    )
    assert main(["dump", f"{source}:force", "--mode", "grad"]) == 0
    exec(capsys.readouterr().out, dumped := {})
    assert_allclose(dumped["force_grad"](np.array([1.0, 2.0])), [0.0, 1.0])
    assert_allclose(dumped["force_grad"](np.array([6.0, 2.0])), [14.0, 8.0])
