import math
import os
import pathlib
import subprocess
import sys
import warnings
import weakref
from unittest import mock

import numpy as np
import pytest
from checking import check_kernels, compiler
from numpy.testing import assert_allclose
from programs import kernels as programs
from transforms import test_checkpoints as checkpoints

import s2s
from s2s.cli import main
from s2s.driver.sources import program_for

pytest.importorskip("numba")

from s2s.runtime.native import kernel_cache, kernels, machine_code  # noqa: E402

M = np.random.default_rng(3).uniform(-1.0, 1.5, (4, 3))
PROGRAMS = [f for f in vars(programs).values() if getattr(f, "__module__", "") == programs.__name__]
pytestmark = pytest.mark.filterwarnings("ignore:invalid value encountered in sqrt")


@pytest.fixture
def finished(monkeypatch):
    """The kernels that ran to their end."""
    names, call = [], kernels.Kernel.__call__

    def recorded(self, *args):
        results = call(self, *args)
        names.append(self.function.__name__)
        return results

    monkeypatch.setattr(kernels.Kernel, "__call__", recorded)
    return names


def agree(transform, f, *args, **kwargs):
    outcomes = []
    for backend in ("numba", "numpy"):
        own = [arg.copy("K") if isinstance(arg, np.ndarray) else arg for arg in args]
        found = transform(f, backend=backend)(*own, **kwargs)
        outcomes.append([*(found if isinstance(found, tuple) else [found]), *own])
    for got, want in zip(*outcomes, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-11, atol=1e-13, strict=True)


@pytest.mark.parametrize("f", PROGRAMS, ids=lambda f: f.__name__)
def test_gradient(f, finished):
    agree(s2s.value_and_grad, f, M)
    source = s2s.value_and_grad(f, backend="numba").source(M)
    assert len(set(finished)) == source.count("@kernel") > 0
    assert "\n    for " not in source[source.index("@instead_of") :]


@pytest.mark.parametrize("f", [programs.overlapping_writes, programs.lags_behind])
def test_other_modes(f, finished):
    agree(s2s.tangent, f, M, tangent=M)
    agree(s2s.hvp, f, M, M)
    agree(s2s.jacfwd, f, M)
    assert len(set(finished)) == 3


def test_a_list_that_numpy_code_fills_is_filled_once(finished):
    def f(m):
        parts, a = [np.sort(row) for row in m[:4]], m * 1.0
        total = chain(0.3 * m[0], 20_000)
        parts.append(np.sort(a[0] * total))
        return chain(0.1 * np.sort(np.array(parts), axis=0)[1], 20_000) + len(parts)

    agree(s2s.tangent, f, M, tangent=M)
    assert finished


def chain(x, n):
    total = 0.0
    for k in range(n):
        total = np.sin(total) + x[k % len(x)] * total + 0.1
    return total


def test_the_workspace_grows_and_any_layout_is_read(finished):
    agree(s2s.grad, chain, 0.3 * M[::-1, 1], 100_000)
    agree(s2s.grad, programs.lags_behind, np.asfortranarray(M))
    assert len(finished) == 2


def test_a_written_argument_is_put_back_before_another_attempt(finished):
    agree(s2s.value_and_grad, programs.writes_its_argument, np.tile(M, (3000, 1)))
    assert finished


def test_results_do_not_keep_the_workspace():
    assert s2s.grad(programs.lags_behind, backend="numba")(M).base is None


SIZES = np.concatenate((np.geomspace(5e-324, 1e308, 5000), np.linspace(0, 750, 5000)))
EDGES = np.concatenate((SIZES, -SIZES, 1 + np.linspace(-1e-3, 1e-3, 99), [np.inf, -np.inf, np.nan]))
TURNS = np.concatenate((EDGES[~(np.abs(EDGES) > 1e6)], np.pi / 2 * np.arange(0, 10**6, 97)))


def repeatedly(x, f, n=1):
    for _ in range(n):
        x = f(x)
    return x


@pytest.mark.parametrize("f", [np.exp, np.expm1, np.tanh, np.log, np.log1p, np.sin, np.cos])
def test_vector_functions_hold_over_their_whole_range(f, finished):
    x, compiled = TURNS if f in (np.sin, np.cos) else EDGES, s2s.jit(repeatedly)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(compiled(x, f, 1), f(x), rtol=6e-16, atol=1e-323)
    assert finished and f"vector_{f.__name__}(" in compiled.source(x, f, 1)


def test_a_huge_angle_is_left_to_numpy(finished):
    x = np.geomspace(1, 1e22, 40)
    np.testing.assert_array_equal(s2s.jit(repeatedly)(x, np.sin, 1), np.sin(x))
    assert not finished


def risky(x, n, divisor):
    total, seed = 0.0, 1
    for k in range(n):
        seed = seed * 1_000_003
        total += math.log(x[k]) * (seed % 7) + x[0] * (1.0 / divisor)
    return total


@pytest.mark.parametrize(
    ("args", "error"),
    [
        ((np.ones(2), 3, 1.0), IndexError),
        ((np.ones(2), 2, 0.0), ZeroDivisionError),
        ((-np.ones(2), 2, 1.0), ValueError),
    ],
)
def test_errors_are_those_of_the_plain_call(args, error):
    with pytest.raises(error) as plain:
        risky(*args)
    with pytest.raises(error) as ours:
        s2s.value_and_grad(risky, backend="numba")(*args)
    assert str(ours.value) == str(plain.value)


def test_python_ints_do_not_wrap_round(finished):
    agree(s2s.value_and_grad, risky, np.linspace(1, 2, 9), 9, 2.0)
    assert not finished


def test_lengths_of_one_still_broadcast():
    def f(a, b):
        for _ in range(len(a)):
            a = np.sin(a * b)
        return a.sum()

    for b in (np.ones(1), np.arange(3.0)):
        agree(s2s.grad, f, np.ones(1), b)


def test_effects_happen_once(capsys):
    def f(x):
        total = chain(x, 50_000)
        print("done")
        return total

    s2s.grad(f, backend="numba")(0.3 * M[0])
    assert capsys.readouterr().out == "done\n"


def test_a_logarithm_of_row_sums_does_not_cut_a_kernel(finished):
    def f(centres, x):
        return np.sum(np.log(np.sum((x[:, None] - centres) ** 2, axis=1)))

    args = np.linspace(0.0, 1.0, 40), np.linspace(2.0, 3.0, 2500)
    assert s2s.value_and_grad(f, backend="numba").source(*args).count("@kernel") == 1
    agree(s2s.value_and_grad, f, *args)
    assert finished


class TestCache:
    @pytest.fixture
    def folder(self, tmp_path, monkeypatch):
        monkeypatch.setenv("S2S_CACHE_DIR", str(tmp_path))
        return tmp_path / "kernels"

    def compiles(self):
        """Whether LLVM had to compile, in a call that gives the right gradient."""
        program = program_for(s2s.grad(chain, backend="numba"), (M[0], 5), {})
        with mock.patch.object(machine_code, "object_code", wraps=machine_code.object_code) as llvm:
            found = program.function(M[0], 5)
        np.testing.assert_allclose(found, s2s.grad(chain)(M[0], 5))
        return llvm.called

    def test_hit_and_damage(self, folder):
        assert self.compiles() and not self.compiles()
        (code,) = folder.iterdir()
        code.write_bytes(code.read_bytes()[:-200] + bytes(200))
        assert self.compiles() and not self.compiles()

    def test_a_folder_that_cannot_be_made_only_costs_time(self, folder):
        folder.write_text("a file is in the way")
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            assert self.compiles() and self.compiles()

    def test_size_is_bounded(self, folder, monkeypatch):
        folder.mkdir()
        (old := folder / "old.kernel").write_bytes(bytes(10**6))
        os.utime(old, (0, 0))
        monkeypatch.setattr(kernel_cache, "MOST_BYTES", 10**6)
        assert self.compiles() and not self.compiles()
        assert not old.exists()

    def test_processes_share_it(self, folder):
        code = "import s2s, test_numba as t; s2s.grad(t.chain, backend='numba')(t.M[0], 5)"
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        racers = [subprocess.Popen([sys.executable, "-c", code], env=environment) for _ in "ab"]
        assert [racer.wait() for racer in racers] == [0, 0]
        assert len(list(folder.iterdir())) == 1 and not self.compiles()


def test_a_dump_runs_without_s2s(tmp_path):
    target = f"{programs.__file__}:reductions"
    options = ["--args", "float64[:, :]", "--backend", "numba", "-o", str(tmp_path / "dumped.py")]
    assert main(["dump", target, *options]) == 0
    code = "import sys; sys.modules['s2s'] = None; import dumped, numpy as np; "
    code += f"print(dumped.reductions_grad(np.array({M.tolist()})).sum())"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert "@kernel" in (tmp_path / "dumped.py").read_text()
    assert float(done.stdout) == pytest.approx(s2s.grad(programs.reductions)(M).sum())


class TestDumps:
    TEXT = "import math\ndef f(x):\n    return sum({} * v * math.exp(v) for v in x)\n"

    @pytest.fixture(autouse=True)
    def folder(self, tmp_path, monkeypatch):
        monkeypatch.setenv("S2S_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setattr(sys, "path", list(sys.path))
        monkeypatch.chdir(tmp_path)

    def dumped(self, factor):
        """The names of a module that is loaded from `d.py`, and is not in `sys.modules`."""
        pathlib.Path("growth.py").write_text(self.TEXT.format(factor))
        options = ["--args", "float64[:]", "--backend", "numba", "-o", "d.py"]
        assert main(["dump", "growth.py:f", *options]) == 0
        del sys.modules["growth"]
        text, scope = pathlib.Path("d.py").read_text(), {"__name__": "d"}
        exec(compile(text, "d.py", "exec"), scope)
        return scope

    def test_dumping_again_does_not_spoil_the_cache(self):
        old, new = self.dumped(2.0), self.dumped(3.0)
        assert old["f_grad"](np.zeros(2))[0] == 2.0 and new["f_grad"](np.zeros(2))[0] == 3.0
        again = self.dumped(3.0)
        os.remove("d.py")
        again["object_code"] = None  # so it must come from the cache
        assert again["f_grad"](np.zeros(2))[0] == 3.0 and again["f_grad_kernel"].entry

    def test_source_that_is_not_the_code_is_not_compiled(self):
        self.dumped(2.0)
        text, scope = pathlib.Path("d.py").read_text(), {"__name__": "d"}
        self.dumped(3.0)
        exec(compile(text, "d.py", "exec"), scope)
        assert scope["f_grad"](np.zeros(2))[0] == 2.0 and not scope["f_grad_kernel"].entry

    def test_numba_is_switched_off(self):
        self.dumped(2.0)
        code = "import d, growth, numpy, s2s; x = numpy.zeros(2);"
        code += "print(d.f_grad(x)[0], s2s.grad(growth.f, backend='numba')(x)[0])"
        environment = os.environ | {
            "NUMBA_DISABLE_JIT": "1",
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        assert (
            subprocess.check_output([sys.executable, "-c", code], env=environment) == b"2.0 2.0\n"
        )


@pytest.mark.filterwarnings("ignore:checkpointed code needs dynamic calls")
@pytest.mark.parametrize("f", checkpoints.PROGRAMS[1::3], ids=lambda f: f.__name__)
def test_checkpoints(f):
    agree(s2s.elementwise_grad, f, checkpoints.X)


def long_run(x, n):
    for _ in s2s.checkpointed(range(n), snapshots=12):
        for _ in range(len(x) // 10):
            x = x - 1e-4 * np.sin(x) * x[::-1]
    return x @ x


def test_a_checkpointed_loop_is_native_and_needs_no_more_memory(monkeypatch):
    sizes, call = [], kernels.Kernel.__call__

    def recorded(self, memory, *args):
        results = call(self, memory, *args)
        sizes.append(memory[0].size)
        return results

    monkeypatch.setattr(kernels.Kernel, "__call__", recorded)
    x = np.linspace(0, 1, 40)
    agree(s2s.grad, long_run, x, 3000)
    source = s2s.grad(long_run, backend="numba").source(x, 3000)
    assert "\n    for " not in source[source.index("@instead_of") :]
    assert 0 < max(sizes) < 3000 * x.size / 4


def test_a_transaction_of_several_kernels_keeps_no_array_alive():
    def in_three_parts(x):
        total, tail = 0.0, x[1:]
        for k in range(len(x)):
            total += np.sin(x[k])
        spectrum = np.fft.fft(tail * total).real
        for k in range(len(tail)):
            total += tail[k] * spectrum[k]
        return total

    gradient, x = s2s.grad(in_three_parts, backend="numba"), np.arange(5000.0) / 7
    assert gradient.source(x).count("@kernel") > 1
    assert_allclose(gradient(x), s2s.grad(in_three_parts)(x))
    seen = weakref.ref(x)
    del x
    assert seen() is None


@pytest.mark.parametrize("extreme", [np.max, np.min])
def test_long_extremes_order_floats_as_numpy_does(extreme):
    def of_rows(m):
        return extreme(m, axis=1), extreme(m[:-1])

    rows = np.random.default_rng(2).normal(size=(6, 37))
    rows[1], rows[2], rows[3, 5], rows[4, 9] = -abs(rows[1]), abs(rows[2]), np.inf, -np.inf
    rows[5, 30] = -np.nan
    with compiler(all_kernels=True):
        found = s2s.jit(of_rows, backend="numba")(rows)
    for got, want in zip(found, of_rows(rows), strict=True):
        np.testing.assert_array_equal(got, want)


def test_histograms_in_a_kernel():
    def binned(weights, sample, edges):
        return np.histogram(sample, edges, weights=weights)[0]

    sample = np.array([-1.0, 0.0, 0.05, 0.1, 0.7, 0.95, 1.0, 1.5, np.nan, np.inf])
    for edges in (np.linspace(0, 1, 11), np.array([0.0, 0.1, 0.1, 0.9, 1.0])):
        with compiler(all_kernels=True):
            found = s2s.jit(binned, backend="numba")(2.0 ** np.arange(10), sample, edges)
        assert_allclose(found, binned(2.0 ** np.arange(10), sample, edges))


def test_a_large_workspace_is_used_again_unless_a_result_lies_in_it():
    def chained(x):
        for _ in range(3):
            x = np.sin(x)
        return np.sum(x)

    x, gradient = np.linspace(0.0, 1.0, 600_000), s2s.grad(chained, backend="numba")
    first, second = gradient(x), gradient(x + 1.0)
    assert_allclose([first, second], [s2s.grad(chained)(x), s2s.grad(chained)(x + 1.0)])
    del first, second
    (kept,) = map(weakref.ref, kernels.SPARE)
    gradient(x)
    assert kernels.SPARE[0] is kept()

    values = s2s.jit(lambda x: np.cumsum([np.sin(x), np.cos(x)], axis=1) * 2.0 + np.exp(x))
    first = values(x)
    before, _ = first.copy(), values(x + 1.0)
    assert np.array_equal(first, before)


@pytest.mark.parametrize("rows", [2, 6])
def test_small_products_with_a_long_sum(rows):
    a = np.linspace(-1.0, 2.0, 13 * rows).reshape(rows, 13)
    check_kernels(lambda a, b: np.logaddexp(a @ b, 0.5), a, np.cos(a[:2].T))
