import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

X = np.array([0.3, -0.2, 0.9])


def cubic(x, scale):
    return scale * np.sum(x**3), "aux"


@s2s.differentiable(argnums=1)
def decorated(a, b):
    return a * b**2


@s2s.differentiable
def with_block(x):
    with s2s.GradientTape() as tape:
        y = x**3
    return tape.gradient(y, x)


class Spring:
    k = 3.0

    @s2s.differentiable
    def energy(self, x):
        return self.k * x**2


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
@pytest.mark.parametrize(
    ("f", "args"),
    [
        (s2s.grad(np.sin), (1.0,)),
        (s2s.grad(s2s.grad(np.sin)), (1.0,)),
        (s2s.grad(cubic, (0,), has_aux=True), (X, 2.0)),
        (s2s.jacrev(cubic, argnames="scale", has_aux=True), (X, 2.0)),
        (decorated, (2.0, 3.0)),
        (decorated.grad, (2.0, 3.0)),
        (with_block.grad, (2.0,)),
        (Spring().energy, (2.0,)),
        (Spring().energy.hessian, (2.0,)),
        (s2s.differentiable(np.sin), (2.0,)),
    ],
)
def test_round_trip(f, args, protocol):
    expected = repr(f(*args))
    assert repr(pickle.loads(pickle.dumps(f, protocol))(*args)) == expected
    assert repr(copy.deepcopy(f)(*args)) == expected


def test_a_decorated_function_stays_itself():
    assert pickle.loads(pickle.dumps(decorated)) is decorated


def test_stored_pickles_still_load():
    """These bytes stand for files that users have. Add new ones, and change none."""
    start = b"cs2s.api.pickling\nrestore\n(ctest_pickling\n"
    options = b"(dVargnums\n(I0\nI1\ntsVhas_aux\nI01\ns"
    (by_x, by_scale), aux = pickle.loads(start + b"cubic\nVgrad\n" + options + b"(dtR.")(X, 2.0)
    assert_allclose([*by_x, by_scale], [*(6 * X**2), np.sum(X**3)])
    named = b"\x80\x04" + start + b"decorated.__wrapped__\nVhessian\n(dVargnames\nVb\ns(dtR."
    assert (aux, pickle.loads(named)(2.0, 3.0)) == ("aux", 4)
    stored = b"cs2s.api.pickling\nrestore_decorated\n(cmath\nsin\n(dVargnums\nI0\ns(dtR."
    assert pickle.loads(stored).grad(0.0) == 1
    texts = b"(dVgone.py\n((lVdef f(x): return x\na(lV0123456789abcdef\nats"
    with_texts = b"cs2s.api.pickling\nrestore\n(cmath\nsin\nVgrad\n(d" + texts + b"tR."
    assert pickle.loads(with_texts)(0.0) == 1


def test_a_pickle_holds_no_compiled_code():
    derivative = s2s.grad(cubic, has_aux=True)
    before = pickle.dumps(derivative)
    derivative(X, 2.0)
    assert pickle.dumps(derivative) == before and len(before) < 120


SCRIPT = """\
import dataclasses, functools, sys
import numpy as np
import s2s

PASSWORD = "not for workers"
SCALE = 2.0

def helper(x):
    return np.sin(x) * SCALE

@dataclasses.dataclass
class Layer:
    gain: float
    def __call__(self, x):
        return self.__twice(x) * self.gain
    def __twice(self, x):
        return helper(x) + helper(x)

@s2s.custom_jvp
def soft(x):
    return np.log1p(np.exp(x))

soft.defjvp(lambda p, t: (soft(p[0]), t[0] / (1 + np.exp(-p[0]))))

@s2s.differentiable
def power(x, n=3):
    return x if n == 1 else x * power(x, n - 1)

@s2s.differentiable
def slope(x):
    with s2s.GradientTape() as tape:
        y = helper(x)
    return tape.gradient(y, x)

def loss(x):
    return Layer(3.0)(x) + soft(x)

def opaque(x):
    return np.frombuffer(np.float64(x).tobytes())[0]

def apply(f):
    return f(0.5)

NAMED = [s2s.grad(loss), power, power.grad, slope.grad, s2s.grad(functools.partial(power, n=2))]
ALL = [*NAMED, s2s.grad(Layer(2.0)), s2s.hessian(lambda x: helper(x) ** 2)]
"""
RECEIVER = """\
import pickle, sys, s2s
for name in sys.argv[1:]:
    sent, expected, refused = pickle.load(open(name, "rb"))
    assert [f(0.5) for f in sent] == expected
    print(sum(f.versions.compiled for f in sent if isinstance(f, s2s.Derivative)))
try:
    refused(0.5)
except s2s.UnsupportedError as error:
    print(error)
"""


def run(folder, text, *args):
    script = folder / "script.py"
    script.write_text(text)
    done = subprocess.run(
        [sys.executable, script, *args], capture_output=True, text=True, cwd=folder
    )
    script.unlink()
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_cloudpickle_reaches_a_process_without_the_file(tmp_path):
    pytest.importorskip("cloudpickle")
    sender = "cloudpickle.dump((ALL, list(map(apply, ALL)), s2s.grad(opaque)), open('sent', 'wb'))"
    run(tmp_path, f"{SCRIPT}import cloudpickle\n{sender}")
    assert b"not for workers" not in (tmp_path / "sent").read_bytes()
    command = [sys.executable, "-c", RECEIVER, "sent", "sent"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    first, second, *refusal = done.stdout.splitlines()
    assert first == second != "0", "the second copy was compiled again"
    assert "np.float64(x).tobytes()" in "\n".join(refusal)


def test_another_file_of_the_same_name_is_not_mistaken_for_it(tmp_path):
    pytest.importorskip("cloudpickle")
    run(tmp_path, f"{SCRIPT}import cloudpickle\ncloudpickle.dump(NAMED[0], open('sent', 'wb'))")
    other = SCRIPT.replace("np.sin", "np.cos")
    found = run(tmp_path, f"{other}import pickle\nprint(pickle.load(open('sent', 'rb'))(0.0))")
    assert float(found) == 12.5


def test_multiprocessing(tmp_path):
    main = """
if __name__ == "__main__":
    import multiprocessing
    for method in {"fork", "spawn"}.intersection(multiprocessing.get_all_start_methods()):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.map(apply, NAMED) == list(map(apply, NAMED)))
"""
    assert set(run(tmp_path, SCRIPT + main).split()) == {"True"}


def test_joblib(tmp_path):
    pytest.importorskip("joblib")
    main = """
from joblib import Parallel, delayed
print(Parallel(2)(delayed(f)(0.5) for f in ALL) == list(map(apply, ALL)))
"""
    assert run(tmp_path, SCRIPT + main) == "True\n"


@s2s.custom_jvp
def steep_sine(x):
    return np.sin(x)


@steep_sine.defjvp
def steep_sine_tangent(primals, tangents):
    return steep_sine(*primals), 2 * np.cos(*primals) * tangents[0]


def test_a_function_that_a_rule_decorates():
    assert pickle.loads(pickle.dumps(steep_sine)) is steep_sine
    assert pickle.loads(pickle.dumps(s2s.grad(steep_sine)))(0.0) == 2.0
