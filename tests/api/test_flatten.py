import pickle
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import s2s
from s2s.settings import settings


class Pair(NamedTuple):
    weight: np.ndarray
    bias: float


@dataclass
class Model:
    layers: list
    extra: dict
    name: str = "model"


def model():
    layers = [Pair(np.arange(6.0).reshape(2, 3).T, 0.5), Pair(np.ones(2, np.float32), -1.0)]
    return Model(layers, {"phase": np.array([1 + 2j]), "steps": 3, "gain": np.float32(2)})


def loss(m):
    total = sum(np.sum(np.sin(layer.weight)) * layer.bias for layer in m.layers)
    return total * m.extra["steps"] + m.extra["gain"] * np.sum(np.abs(m.extra["phase"]))


@pytest.fixture(params=["static", "dynamic"])
def engine(request, monkeypatch):
    monkeypatch.setattr(settings, "specialize", request.param == "static")
    return request.param


def test_there_and_back():
    vector, unflatten = s2s.flatten(model())
    assert_array_equal(vector, [0, 3, 1, 4, 2, 5, 0.5, 1, 1, -1, 1, 2, 2], strict=True)
    for undo in (unflatten, pickle.loads(pickle.dumps(unflatten))):
        back = undo(vector)
        assert repr(back) == repr(model())
        assert not np.shares_memory(back.layers[0].weight, vector)


@pytest.mark.parametrize(
    ("parameters", "entries"), [(3, [3]), ([1, 0.5], [1, 0.5]), ({}, []), (np.array(2.0), [2])]
)
def test_it_takes_what_grad_takes(parameters, entries):
    vector, unflatten = s2s.flatten(parameters)
    assert vector.dtype == np.float64 and list(vector) == entries
    assert unflatten(entries) == parameters


def test_a_vector_of_another_size_is_refused(engine):
    _, unflatten = s2s.flatten(model())
    for call in (unflatten, s2s.grad(lambda v: loss(unflatten(v)))):
        with pytest.raises(ValueError, match="real vector of 13 entries"):
            call(np.ones(14))


def test_unflatten_is_differentiable(engine):
    vector, unflatten = s2s.flatten(model())
    gradient = s2s.grad(lambda v: loss(unflatten(v)))
    assert_allclose(gradient(vector), s2s.flatten(s2s.grad(loss)(model()))[0], rtol=1e-6)
    assert engine == "dynamic" or "makes dynamic calls" not in gradient.source(vector)


@pytest.mark.parametrize("length", [3, 40])
def test_both_directions_to_second_order(engine, length):
    def decayed(parameters):
        vector, unflatten = s2s.flatten(parameters)
        back = unflatten(np.sin(vector))
        return vector @ vector + back["items"][-1] * np.sum(back["w"] ** 2)

    parameters = {"w": np.array([[0.1, 0.2]]), "items": np.linspace(0, 1, length).tolist()}
    s2s.check_grads(decayed, (parameters,), order=2 if length == 3 else 1)
