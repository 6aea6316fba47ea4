"""Derivatives at a prompt: in a notebook's kernel, under `help`, `inspect` and the debugger."""

import contextlib
import inspect
import io
import json
import os
import pdb
import pydoc
import subprocess
import sys

import numpy as np
import pytest

import s2s


def loss(w, x, *, scale=2.0):
    """The squared activations."""
    return scale * np.sum(np.tanh(x @ w) ** 2)


def test_help_shows_the_signature_and_both_docstrings():
    text = pydoc.render_doc(s2s.grad(loss), renderer=pydoc.plaintext)
    for part in ("loss_grad(w, x, *, scale=2.0)", "The gradient of `loss`", "squared activations"):
        assert part in text
    assert str(inspect.signature(s2s.hvp(loss))) == "(w, v, x, *, scale=2.0)"


def test_getsource_before_and_after_a_call():
    def wave(x):
        return np.sum(np.sin(x))

    derivative = s2s.grad(wave)
    inspect.signature(derivative)
    assert derivative.versions.compiled == 0
    assert inspect.getsource(derivative).strip() == derivative.source().strip()
    derivative(np.ones(3))
    assert inspect.getsource(derivative).strip() == derivative.source(np.ones(3)).strip()


def test_getsource_of_dynamic_calls():
    def power(x, n):
        return x if n == 1 else x * power(x, n - 1)

    derivative = s2s.grad(power)
    assert derivative(1.0, 3) == 3
    assert "def power" in inspect.getsource(derivative)


def test_getsource_where_there_is_none():
    with pytest.raises(OSError, match="no source"):
        inspect.getsource(s2s.grad(eval("lambda x: x if x else -x")))


def debugger(commands):
    output = io.StringIO()
    return pdb.Pdb(stdin=io.StringIO(commands), stdout=output, nosigint=True, readrc=False), output


def test_pdb_steps_through_generated_code():
    derivative, w, x = s2s.grad(loss), np.ones(2), np.eye(2)
    derivative(w, x)
    session, output = debugger("longlist\nnext\np w.shape\ncontinue\n")
    session.skip, session.is_skipped_module = True, lambda name: name != "s2s.generated"
    tracer = sys.gettrace()
    try:
        session.runcall(derivative, w, x)
    finally:
        sys.settrace(tracer)
    assert "def loss_grad(w, x" in output.getvalue() and "(2,)" in output.getvalue()


def test_a_post_mortem_shows_the_users_line():
    with pytest.raises(ValueError) as raised:
        s2s.grad(loss)(np.ones(3), np.eye(2))
    session, output = debugger("up\np w.shape\nquit\n")
    session.reset()
    session.interaction(None, raised.tb)
    assert "-> return scale * np.sum" in output.getvalue() and "(3,)" in output.getvalue()


def test_a_command_line_program():
    program = "import s2s\ndef cube(x): return x**3\nprint(s2s.grad(lambda x: 2 * cube(x))(3.0))"
    assert subprocess.check_output([sys.executable, "-c", program, "more"], text=True) == "54.0\n"


def test_the_plain_prompt(tmp_path):
    pty = pytest.importorskip("pty")
    pytest.importorskip("readline")
    typed = [
        "import numpy as np, s2s",
        "def f(x):\n    return x**2\n",
        "@s2s.differentiable\ndef f(x):\n    y = np.sin(x)\n    return 7 * y\n",
        "print('slope', f.grad(0.0) + s2s.grad(lambda x: 3 * x)(1.0))",
        "raise SystemExit\n",
    ]
    ours, theirs = pty.openpty()
    environment = {**os.environ, "HOME": str(tmp_path), "TERM": "dumb", "PYTHON_BASIC_REPL": "1"}
    with subprocess.Popen([sys.executable, "-q"], stdin=theirs, stdout=theirs, env=environment):
        os.close(theirs)
        os.write(ours, "\n".join(typed).encode())
        shown = b""
        with contextlib.suppress(OSError):  # how Linux says that the terminal has closed
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert b"slope 10.0" in shown


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    """Run a cell in an IPython kernel. Gives what it displays, by MIME type."""
    pytest.importorskip("ipykernel")
    from jupyter_client import KernelManager, kernelspec

    folder = tmp_path_factory.mktemp("kernel")
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (folder / "own").mkdir()
    (folder / "own" / "kernel.json").write_text(json.dumps({"argv": command, "language": "python"}))
    specs = kernelspec.KernelSpecManager(kernel_dirs=[str(folder)])
    manager = KernelManager(kernel_name="own", kernel_spec_manager=specs, ip="127.0.0.1")
    root = os.path.dirname(os.path.dirname(s2s.__file__))
    environment = {**os.environ, "IPYTHONDIR": str(folder), "PYTHONPATH": root}
    manager.start_kernel(cwd=str(folder), env=environment)
    client = manager.client()
    client.start_channels()

    def run(code):
        shown = {}

        def collect(message):
            shown.update(message["content"].get("data", {}))

        reply = client.execute_interactive(code, output_hook=collect, timeout=120)["content"]
        if reply["status"] != "ok":
            return {"error": reply["evalue"]}
        for payload in reply["payload"]:
            shown.update(payload["data"])
        return shown

    try:
        client.wait_for_ready(120)
        run("import numpy as np, s2s")
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_redefined_cell_takes_effect(cell):
    cell("def helper(x):\n    return x**2")
    cell("def f(x):\n    return 3 * helper(x)\ndf = s2s.grad(f)")
    assert cell("float(df(2.0))") == {"text/plain": "12.0"}
    cell("def helper(x):\n    return x**3")
    assert cell("float(df(2.0))") == {"text/plain": "36.0"}
    cell("def f(x):\n    return 4 * helper(x)\ndf = s2s.grad(f)")
    assert cell("float(df(2.0))") == {"text/plain": "48.0"}


@pytest.mark.parametrize(
    "code",
    [
        "import math\n%precision 3\ng = lambda x: math.exp(2 * x)",
        "import asyncio\nawait asyncio.sleep(0)\ndef g(x): return np.exp(2 * x)",
        "class G:\n    def __call__(self, x):\n        return np.exp(2 * x)\ng = G()",
        "%%time\ndef g(x):\n    return np.exp(2 * x)",
        "%time g = lambda x: np.exp(2 * x)",
        "%%capture\ndef g(x):\n    return np.exp(2 * x)",
        "\n\n    def g(x):\n        return np.exp(2 * x)",
        "# a\u2028b \x0c c\ndef g(x):\n    return np.exp(2 * x)",
    ],
)
def test_cells_as_people_write_them(cell, code):
    cell("g = None")
    assert "error" not in cell(code)
    assert cell("int(s2s.grad(g)(0.0))") == {"text/plain": "2"}


def test_source_and_graph_are_displayed(cell):
    cell("def f(x):\n    return np.sin(x) * len('</pre><script>')  # <b>")
    shown = cell("s2s.grad(f).source(1.0)")
    assert shown["text/plain"].startswith("def f_grad(x):\n")
    assert "<span" in shown["text/html"]
    assert "<script>" not in shown["text/html"] and "<b>" not in shown["text/html"]
    assert "cos" in cell("df = s2s.grad(f)\ndf??")["text/plain"]
    shown = cell("s2s.graph(f, 1.0).evaluated()")
    picture = shown.get("image/svg+xml") or shown["text/markdown"]
    assert "np.sin(x)" in picture and "<script>" not in picture


def test_a_refusal_shows_the_line_of_the_cell(cell):
    shown = cell("def f(x):\n    return np.frombuffer(x.tobytes()).sum()\ns2s.grad(f)(np.ones(2))")
    assert "return np.frombuffer(x.tobytes()).sum()" in shown["error"]
