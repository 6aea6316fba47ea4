"""Jacobians, Hessians and gradient buffers of nested parameters."""

import collections
import dataclasses
import tracemalloc

import numpy as np
import pytest
from checking import compiler, flat, leaves, nested
from numpy.testing import assert_allclose

import s2s
from s2s.settings import settings

Pair = collections.namedtuple("Pair", "w b")
DATA = np.array([0.3, -0.8, 0.5])


@dataclasses.dataclass
class Head:
    gain: float
    layers: list
    name: str = "head"


def parameters():
    w = np.arange(6.0).reshape(2, 3) / 7
    return {"first": Pair(w, np.array([0.1, -0.2])), "head": Head(0.7, [np.array([1.5, 0.4])])}


def outputs(p):
    h = np.tanh(p["first"].w @ DATA + p["first"].b)
    return {"hidden": h, "score": (p["head"].gain ** 2 * np.sin(h @ p["head"].layers[0]), 3)}


def loss(p):
    return outputs(p)["score"][0] ** 2


def from_vector(vector):
    parts = np.split(vector, np.cumsum([np.size(leaf) for leaf in leaves(parameters())])[:-1])
    pairs = zip(parts, leaves(parameters()), strict=True)
    shaped = [part.reshape(np.shape(leaf))[()] for part, leaf in pairs]
    return nested(parameters()).rebuilt(shaped, keep=True)


def differences(f):
    point = flat(leaves(parameters()))
    ends = [
        [flat(leaves(f(from_vector(point + s * h)))) for s in (1, -1)] for h in 1e-6 * np.eye(11)
    ]
    return np.array([(high - low) / 2e-6 for high, low in ends]).T


def as_matrix(blocks, results):
    """The blocks come by output and then by input, each with the shape `y.shape + x.shape`."""
    rows, found = [], iter(leaves(blocks))
    for y in leaves(results):
        row = [(next(found), x) for x in leaves(parameters())]
        assert all(np.shape(block) == np.shape(y) + np.shape(x) for block, x in row)
        rows.append([np.reshape(block, (np.size(y), -1)) for block, _ in row])
    return np.block(rows)


@pytest.fixture(params=[{}, {"specialize": False}], ids=["static", "dynamic"], autouse=True)
def engine(request):
    with compiler(**request.param):
        yield


@pytest.mark.parametrize("mode", [s2s.jacfwd, s2s.jacrev, s2s.jacobian])
def test_jacobian(mode):
    found = mode(outputs)(parameters())
    assert type(found["hidden"]["first"]) is Pair and found["score"][1] is None
    assert found["score"][0]["head"].name is None
    assert_allclose(as_matrix(found, outputs(parameters())), differences(outputs), atol=1e-8)


@pytest.mark.parametrize(
    "mode", [s2s.hessian, lambda f: s2s.jacrev(s2s.jacfwd(f)), lambda f: s2s.jacfwd(s2s.jacfwd(f))]
)
def test_hessian(mode):
    found = as_matrix(mode(loss)(parameters()), parameters())
    assert_allclose(found, differences(s2s.grad(loss)), atol=1e-8)


def test_hessian_vector_product(rng):
    direction = rng.normal(size=11)
    found = s2s.hvp(loss)(parameters(), from_vector(direction))
    assert type(found["head"]) is Head
    assert_allclose(flat(leaves(found)), differences(s2s.grad(loss)) @ direction, atol=1e-8)


def test_hessian_of_two_arguments():
    (aa, ab), (ba, bb) = s2s.hessian(lambda a, b: a**2 * (b @ b), (0, 1))(2.0, DATA)
    assert_allclose(aa, 2 * DATA @ DATA)
    assert_allclose([ab, ba], [8 * DATA, 8 * DATA])
    assert_allclose(bb, 8 * np.eye(3))


def test_a_list_of_numbers_and_an_empty_array():
    assert_allclose(s2s.hessian(lambda p: p[0] ** 2 * p[1])([3, 0.5]), [[1, 6], [6, 0]])
    for mode in (s2s.jacfwd, s2s.jacrev):
        assert mode(lambda x: np.ones(2) * x.sum())(np.zeros(0)).shape == (2, 0)
        assert mode(lambda x: x[:0])(DATA).shape == (0, 3)


def test_into_overwrites_and_add_into_adds():
    gradient, want = s2s.grad(loss), differences(loss)[0]
    buffers = nested(parameters()).rebuilt(
        [np.full(np.shape(x), 9.0) for x in leaves(parameters())]
    )
    held = leaves(buffers)
    assert gradient.into(buffers, parameters()) is buffers
    assert_allclose(flat(held), want, atol=1e-8)
    assert gradient.add_into(buffers, parameters()) is buffers
    assert_allclose(flat(held), 2 * want, atol=1e-8)


def test_buffers_may_be_views_and_unused_inputs_clear_theirs():
    memory = np.ones(6)
    s2s.grad(lambda a, b: a @ a, (0, 1)).into((memory[::2], memory[1::2]), DATA, DATA + 1)
    assert_allclose(memory.reshape(3, 2).T, [2 * DATA, np.zeros(3)])


@pytest.mark.parametrize(("method", "kept"), [("into", 0), ("add_into", 1)])
def test_a_buffer_may_be_an_argument(method, kept):
    a, b = DATA.copy(), DATA + 1
    getattr(s2s.grad(lambda a, b: a @ b, (0, 1)), method)((a, b), a, b)
    assert_allclose([a, b], [DATA + 1 + kept * DATA, DATA + kept * (DATA + 1)])


@pytest.mark.parametrize("method", ["into", "add_into"])
@pytest.mark.parametrize(
    ("buffers", "error", "message"),
    [
        (np.zeros(2), ValueError, "buffers.*shape"),
        (np.zeros((2, 3)), ValueError, "buffers.*shape"),
        (np.zeros(3, int), TypeError, "buffers"),
        ([0.0, 0.0, 0.0], TypeError, "buffers"),
        (np.broadcast_to(0.0, 3), ValueError, "read-only"),
    ],
)
def test_unfit_buffers(method, buffers, error, message):
    with pytest.raises(error, match=message):
        getattr(s2s.grad(lambda x: x @ x), method)(buffers, DATA)


def test_only_grad_has_buffers():
    with pytest.raises(TypeError, match="only `grad`"):
        s2s.hessian(loss).into(DATA, DATA)


class Doubling(dict):
    def __init__(self, **items):
        self.writes, self.log = 0, []
        for key, value in items.items():
            self[key] = value

    def __setitem__(self, key, value):
        super().__setitem__(key, value * 2)
        self.writes += 1
        self.log.append(self[key])


class Frozen(collections.OrderedDict):
    def __init__(self, **items):
        for key, value in items.items():
            super().__setitem__(key, value)

    def __setitem__(self, key, value):
        raise TypeError("it is frozen")


class Mirrored(dict):
    def __init__(self, **items):
        for key, value in items.items():
            self[key] = value

    def __setitem__(self, key, value):
        super().__setitem__(key, value)
        setattr(self, key, value)


class Scaled(dict):
    def __iter__(self):
        return iter(self.keys())

    def __getitem__(self, key):
        return 3 * super().__getitem__(key)


@pytest.mark.parametrize(
    ("cls", "slope"), [(Doubling, 6), (Frozen, 3), (Mirrored, 3), (Scaled, 27)]
)
def test_a_dict_with_methods_of_its_own(cls, slope):
    def f(p):
        return p["a"] * p["n"]

    given = cls(a=1.5, n=3)
    value, gradient = s2s.value_and_grad(f)(given)
    assert value == f(given) and type(gradient) is cls
    assert dict(gradient.items()) == {"a": slope, "n": None}


def test_a_dict_that_keeps_its_items_in_attributes_too():
    assert s2s.grad(lambda p: p.a * p["a"])(Mirrored(a=1.5)).a == 3.0
    with pytest.raises(s2s.UnsupportedError, match="attribute of a Doubling"):
        s2s.grad(lambda p: p.log[0] * p["a"])(Doubling(a=1.5))


def test_a_write_to_a_dict_runs_its_method_once():
    def f(p):
        p["b"] = p["a"] ** 2
        return p["b"]

    given = Doubling(a=1.5)
    assert s2s.grad(f)(given) == {"a": 12.0}
    assert given == {"a": 3.0, "b": 18.0} and given.writes == len(given.log) == 2


def neighbour_products(x):
    total = np.sum(x[1:] * x[:-1])
    for k in range(3):
        total += np.sin(x[k])
    return total


@pytest.mark.parametrize("way", ["into", "add_into"])
def test_a_gradient_is_summed_in_the_callers_buffer(way):
    x, gradient = np.linspace(0.1, 1.0, 100_000), s2s.grad(neighbour_products)
    buffer = np.ones(2 * len(x))[::2]
    getattr(gradient, way)(buffer, x)
    np.testing.assert_allclose(buffer, gradient(x) + (way == "add_into"))
    tracemalloc.start()
    getattr(gradient, way)(buffer, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2 or not settings.specialize
    want = gradient(x) + x * (way == "add_into")
    np.testing.assert_allclose(getattr(gradient, way)(x, x), want)
