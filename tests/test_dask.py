import os
import pickle
import random
import signal
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

RNG = np.random.default_rng(0)
X, Y, W = RNG.normal(size=(200, 4)), RNG.integers(0, 2, 200), RNG.normal(size=4)
CELL = """\
import os, dataclasses
import numpy as np

PENALTY = 0.0

@dataclasses.dataclass
class Model:
    w: np.ndarray
    name: str = "linear"
    def __call__(self, x):
        return x @ self.w

def loss(model, x, y, weight=1.0):
    z = model(x)
    return weight * np.sum(np.logaddexp(0, z) - y * z) + PENALTY * len(x) * np.sum(model.w**2)

def dying(model, x, y, marker, signal):
    if x[0, 0] == FATAL and not os.path.exists(marker):
        os.mkdir(marker)
        os.kill(os.getpid(), signal)  # this worker ends itself
    return loss(model, x, y)

def writing(w, x):
    x[0] = w
    return np.sum(x)

def doubling(w, chunk, key):
    column = chunk if key is None else chunk[key]
    column *= 2
    return w * np.sum(column)

def replacing(w, chunk, key):
    chunk[key] = 2 * chunk[key]
    return w * np.sum(np.asarray(chunk[key]))

def scattering(w, chunk, key):
    np.add.at(chunk[key], [0, 1], chunk[key].copy())
    return w * np.sum(chunk[key])

def noisy(w, place, rng):
    return w[place] * rng.random()

def noisy_with_global(w, place):
    return w[place] * NOISE.random()

def compilations():
    from s2s import versions
    return sum(each.compiled for each in versions._every)
"""


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster:
        with distributed.Client(cluster, set_as_default=False) as connected:
            yield connected


@pytest.fixture(scope="module")
def cell():
    """Definitions that have no file, like those of a notebook."""
    namespace = {"__name__": "__main__", "FATAL": X[100, 0]}
    s2s.frontend.synthetic.define(CELL, "<cell 1>", namespace)
    return namespace


def assert_same(found, expected):
    assert_allclose(found[0], expected[0])
    assert_allclose(found[1].w, expected[1].w)
    assert type(found[1]) is type(expected[1]) and found[1].name is None


def test_arrays_give_the_sum_and_compile_once(client, cell, monkeypatch):
    loss, x, y = cell["loss"], da.from_array(X, (20, 2)), da.from_array(Y, 70)
    step = s2s.dask.value_and_grad(loss, x, y, client=client)
    counts = []
    for k in range(3):
        monkeypatch.setitem(cell, "PENALTY", 0.1 * k)
        model = cell["Model"](W * k)
        assert_same(step(model, weight=2.0), s2s.value_and_grad(loss)(model, X, Y, weight=2.0))
        counts.append(client.run(cell["compilations"]))
    assert max(counts[-1].values()) == 1
    assert "10 chunks" in repr(step)


def test_futures_are_used_where_they_live(client, cell):
    workers = list(client.scheduler_info()["workers"])
    xs = [client.scatter(x, [workers[k % 2]]) for k, x in enumerate(np.split(X, 4))]
    ys = [client.submit(np.copy, y) for y in np.split(Y, 4)]
    step, model = s2s.dask.value_and_grad(cell["loss"], xs, ys, client=client), cell["Model"](W)
    assert_same(step(model), s2s.value_and_grad(cell["loss"])(model, X, Y))
    place = s2s.dask.value_and_grad(lambda w, x: w * os.getpid(), xs, client=client)
    client.gather(place.chunks)
    homes, pids = client.who_has(place.chunks), client.run(os.getpid)
    assert place(1.0)[1] == sum(pids[homes[chunk.key][0]] for chunk in place.chunks)


def test_partitions_of_other_collections(client):
    bag = pytest.importorskip("dask.bag").from_sequence([1.0, 2.0, 3.0], npartitions=2)
    step = s2s.dask.value_and_grad(lambda w, items: w * sum(items), bag, client=client)
    assert step(2) == (12, 6)


@pytest.mark.parametrize(
    ("name", "make", "key"),
    [
        ("doubling", lambda x: x, None),
        ("doubling", lambda x: (x, 1), 0),
        ("doubling", lambda x: {"x": x}, "x"),
        ("scattering", lambda x: {"x": x}, "x"),
        ("replacing", lambda x: {"x": x}, "x"),
        ("replacing", lambda x: [x], 0),
        ("replacing", lambda x: pytest.importorskip("pandas").DataFrame({"x": x}), "x"),
    ],
)
def test_a_write_to_a_chunk_does_not_last(client, cell, name, make, key):
    chunk = client.submit(pickle.loads, pickle.dumps(make(np.array([1.0, 2.0]))), pure=False)
    step = s2s.dask.value_and_grad(cell[name], [chunk, chunk], client=client)
    assert [step(0.5, key) for _ in range(3)] == [(6.0, 12.0)] * 3


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_each_chunk_and_step_draws_other_numbers(client, cell, make, monkeypatch):
    def draws(step, *args):
        return np.concatenate([step(np.ones(4), *args)[1] for _ in range(3)]).tolist()

    places = client.map(int, range(4))
    step = s2s.dask.value_and_grad(cell["noisy"], places, client=client)
    found = draws(step, make(0))
    assert len(set(found)) == 12 and draws(step, make(0)) == found
    held = [client.submit(make, 0, pure=False) for _ in places]
    assert (
        len(set(draws(s2s.dask.value_and_grad(cell["noisy"], places, held, client=client)))) == 12
    )
    monkeypatch.setitem(cell, "NOISE", make(0))
    step = s2s.dask.value_and_grad(cell["noisy_with_global"], places, client=client)
    assert len(set(draws(step))) == 12


def test_errors_reach_the_caller(client, cell):
    with pytest.raises(ValueError, match="broadcast"):
        s2s.dask.value_and_grad(cell["writing"], da.from_array(X, 100), client=client)(W[:3])
    with pytest.raises(s2s.UnsupportedError, match="tobytes"):
        s2s.dask.value_and_grad(
            lambda w, x: np.frombuffer(w.tobytes()).sum(), da.ones(2), client=client
        )(W)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ((), ValueError, "at least 1"),
        ((da.ones(4), np.ones(4)), TypeError, "argument 2 is a ndarray"),
        ((da.ones(4), da.ones(5)), ValueError, "4 and 5 rows"),
        ((da.ones(4), []), ValueError, r"not \[1, 0\]"),
        ((da.ones(4),), ValueError, "needs a cluster"),
    ],
)
def test_misuse(data, error, message):
    with pytest.raises(error, match=message):
        s2s.dask.value_and_grad(np.dot, *data)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ModuleNotFoundError, match=r"s2s\[dask\]"):
        s2s.dask.value_and_grad(np.dot, da.ones(4))


def test_a_worker_is_killed_midway(client, cell, tmp_path):
    data, model = (da.from_array(X, (20, 4)), da.from_array(Y, 20)), cell["Model"](W)
    step = s2s.dask.value_and_grad(cell["dying"], *data, client=client)
    found = step(model, str(tmp_path / "killed"), int(getattr(signal, "SIGKILL", signal.SIGTERM)))
    assert (tmp_path / "killed").exists()
    assert_same(found, s2s.value_and_grad(cell["loss"])(model, X, Y))
