"""Each case runs in a process of its own, since what fails here hangs or crashes."""

import os
import subprocess
import sys

import pytest

FORK = """\
import gc, os, signal, sys, threading, time
import numpy as np
import s2s
from s2s import pipeline
from s2s.rules import registry

busy = threading.Event()

def pause():
    if not busy.is_set():
        busy.set()
        time.sleep(0.5)

def slowed(owner, name):
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: pause() or original(*args, **kwargs))

def f(x):
    return sum(v * v for v in x)

def deep(x, n=30):
    return deep(x, n - 1) if n > x[0] else pause() or x[0]

work, backend = f, "numpy"
{}
limit = sys.getrecursionlimit()
other = threading.Thread(target=s2s.grad(work, backend=backend), args=(np.ones(2),))
other.start()
assert busy.wait(60)
if os.fork() == 0:
    signal.alarm(100)
    found = s2s.value_and_grad(f, backend=backend)(np.ones(3))[1].tolist()
    print(found, gc.isenabled(), sys.getrecursionlimit() == limit, flush=True)
    os._exit(0)
os.wait()
other.join()
"""
RECURSION = """\
import sys, threading
import s2s
from s2s.specialize import recursion_limit

class Endless:
    def __call__(self, x):
        return self(x * 1.0)

def summed(x):
    return sum(summed(v) for v in [x + 1]) if x < 1e9 else x

def bounded(x):
    return bounded(x + 1) if x < 200 else x * x

def work():
    for f in (Endless(), summed, bounded):
        try:
            print(s2s.grad(f)(1.0))
        except RecursionError:
            print("stopped")

def in_small_thread():
    threading.stack_size(512 * 1024)
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()

in_small_thread()
with recursion_limit.room():  # as when the main thread compiles meanwhile
    in_small_thread()
"""


def output_of(text, folder):
    (folder / "script.py").write_text(text)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, folder / "script.py"]
    return subprocess.check_output(command, env=environment, text=True, timeout=300)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.parametrize(
    "setup",
    [
        "slowed(pipeline, 'build')",
        "slowed(registry, '_modules'); threading.Thread(target=registry.load).start()",
        "from s2s.runtime.native import kernels; slowed(kernels, 'loaded'); backend = 'numba'",
        "work = deep",
    ],
    ids=["compiles", "loads rules", "compiles a kernel", "is deep in dynamic calls"],
)
def test_a_fork_while_another_thread(setup, tmp_path):
    if "numba" in setup:
        pytest.importorskip("numba")
    assert output_of(FORK.format(setup), tmp_path) == "[2.0, 2.0, 2.0] True True\n"


def test_endless_recursion_on_a_small_stack(tmp_path):
    assert output_of(RECURSION, tmp_path).split() == ["stopped", "stopped", "400.0"] * 2
