"""What the compiler has read is read again at each call, and means what Python means by it."""

import abc
import collections
import enum
import math
import sys
import types
import typing
from dataclasses import dataclass

import numpy as np
import pytest
from checking import check
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose, assert_array_equal

import s2s

X = np.array([0.5, -1.0, 2.0])


def changes(f, change, before, after):
    gradient = s2s.grad(f)
    assert gradient(1.0) == before
    change()
    assert gradient(1.0) == after


def test_a_class_attribute_that_was_none():
    class Settings:
        ridge = None

    def f(x):
        return x if Settings.ridge is None else Settings.ridge * x

    changes(f, lambda: setattr(Settings, "ridge", 3.0), 1.0, 3.0)


def test_a_numpy_function_on_a_class():
    class Layer:
        activation = np.negative

    changes(lambda x: Layer.activation(x), lambda: setattr(Layer, "activation", np.square), -1, 2)


@pytest.mark.parametrize(
    ("name", "method", "after"),
    [
        ("__bool__", lambda self: False, 1.0),
        ("__iadd__", lambda self, other: 7.0 * other, 7.0),
        ("gain", property(lambda self: 5.0), 5.0),
        ("__getattribute__", lambda self, name: 4.0, 4.0),
    ],
)
def test_a_member_that_is_added_to_a_class(name, method, after):
    class Base:
        def __init__(self):
            self.gain = 2.0

        def __add__(self, other):
            return self.gain * other

    class Model(Base):
        pass

    model = Model()

    def f(x):
        total = model
        total += x
        return total if model else x

    changes(f, lambda: setattr(Model, name, method), 2.0, after)


def test_a_class_that_is_registered_later():
    class Scaled(abc.ABC):  # noqa: B024
        pass

    class Model:
        pass

    model = Model()
    changes(
        lambda x: x * (3 if isinstance(model, Scaled) else 1), lambda: Scaled.register(Model), 1, 3
    )


def test_an_attribute_of_a_metaclass():
    class Kind(type):
        gain = 2.0

    class Model(metaclass=Kind):
        pass

    changes(lambda x: Model.gain * x, lambda: setattr(Kind, "gain", 3.0), 2.0, 3.0)


def test_defaults_that_are_replaced():
    def scaled(x, gain=2.0):
        return gain * x

    changes(lambda x: scaled(x), lambda: setattr(scaled, "__defaults__", (3.0,)), 2.0, 3.0)
    Spring = collections.namedtuple("Spring", "stretch stiffness", defaults=[2.0])

    def force(x):
        return Spring(x).stiffness * x

    changes(force, lambda: setattr(Spring.__new__, "__defaults__", (5.0,)), 2.0, 5.0)


def test_a_module_that_is_replaced(monkeypatch):
    def install(gain):
        monkeypatch.setitem(sys.modules, "tuning", module := types.ModuleType("tuning"))
        module.GAIN = gain

    def f(x):
        import tuning

        return tuning.GAIN * x

    install(2.0)
    changes(f, lambda: install(3.0), 2.0, 3.0)


def test_a_number_and_a_function_in_an_installed_module(installed):
    planet = installed("GRAVITY = 9.81\ndef lift(x): return x\ndef drag(x): return -x")
    changes(lambda h: planet.GRAVITY * h, lambda: setattr(planet, "GRAVITY", 1.62), 9.81, 1.62)
    changes(lambda h: planet.lift(h), lambda: setattr(planet, "lift", planet.drag), 1.0, -1.0)


def test_an_attribute_of_an_installed_function_and_the_value_of_an_enum(installed):
    package = installed("def scaled(x): return scaled.gain * x\nscaled.gain = 2.0")
    changes(lambda x: package.scaled(x), lambda: setattr(package.scaled, "gain", 3.0), 2.0, 3.0)
    Steel = enum.Enum("Steel", {"MILD": [2.0]})
    changes(lambda x: Steel.MILD.value[0] * x, lambda: Steel.MILD.value.insert(0, 5.0), 2.0, 5.0)


def test_a_patched_constant_of_the_standard_library(monkeypatch):
    changes(lambda x: math.tau * x, lambda: monkeypatch.setattr(math, "tau", 6.0), math.tau, 6.0)


def test_keys_that_are_equal_and_of_other_types():
    gradient = s2s.grad(lambda x, table: sum(x * (2 if type(k) is int else 3) for k in table))
    assert [gradient(1.0, {key: None}) for key in (1, True, 1.0)] == [2.0, 3.0, 3.0]


def test_an_object_beside_its_own_dict():
    def f(x, model, fields):
        model.gain = 3.0
        return fields["gain"] * x

    gradient, model = s2s.grad(f), types.SimpleNamespace(gain=2.0)
    assert gradient(1.0, types.SimpleNamespace(gain=2.0), {"gain": 2.0}) == 2.0
    assert gradient(1.0, model, vars(model)) == 3.0


@pytest.mark.parametrize("transform", [s2s.jacfwd, s2s.jacrev])
def test_entries_that_share_part_of_their_bytes_are_refused(transform):
    def f(x, stride):
        entries = np.ndarray(3, strides=stride)
        entries[...] = x
        return 2 * entries

    assert_allclose(transform(f)(X, 0), [[0, 0, 2]] * 3)
    with pytest.raises(s2s.UnsupportedError, match=r"2 \* entries"):
        transform(f)(X, 3)


def test_an_update_of_a_view_that_overlaps_itself():
    def f(x):
        memory = 2 * x
        windows = as_strided(memory, (2, 2), (8, 8))
        windows += x[0]
        return memory @ X

    value, gradient = s2s.value_and_grad(f)(X)
    assert value == f(X)
    assert_allclose(gradient, 2 * X + [X.sum(), 0.0, 0.0])


def test_a_protocol_that_an_instance_meets():
    @typing.runtime_checkable
    class Penalised(typing.Protocol):
        def penalty(self, x): ...

    def f(x):
        model = types.SimpleNamespace(penalty=lambda y: 3 * y)
        return model.penalty(x) if isinstance(model, Penalised) else x

    assert s2s.grad(f)(1.0) == 3.0


def test_a_tape_sees_what_it_watches_under_an_earlier_name():
    @s2s.differentiable
    def slope(x):
        same = x
        with s2s.GradientTape() as tape:
            y = np.sum(x * same)
        return tape.gradient(y, x)

    assert_array_equal(slope(X), 2 * X)


# What the optimiser must not change


def clamped_after_the_loop(p):
    state, path = np.array([p[0], p[1]]), []
    for _ in range(4):
        state = state + p[2] * np.array([state[1], -state[0]])
        path.append(state)
    state[1] = 0.0
    return np.sum(np.array(path) ** 2)


def alias_after_no_pass(p):
    start = state = 2 * p[:2]
    for _ in range(len(p) - 3):
        state = state + p[2] * np.array([state[1], -state[0]])
    state *= 3
    return start @ start


def two_names_after_no_pass(p):
    state = before = np.array([p[0], 0.5])
    for _ in range(len(p) - 3):
        before = state
        state = state + p[2] * np.array([state[1], -state[0]])
    before[1] += p[1]
    return state @ before


def rounds_in_a_loop(p):
    total = 0.0
    for k in range(3):
        total += round(p[k] * 0 + 2.675, 2) * p[k] * p[k] - p[k] / 3
    return total


def adds_flags_in_a_loop(p):
    total, seen = 0.0, 0
    for k in range(3):
        total += (seen + (p[k] > -5)) * p[k] * p[k] - p[k] / 3
        seen = p[k] > -5
    return total


def clears_a_negative_zero(p):
    return np.arctan2(-np.arange(3.0) + 0.0, -1.0) @ p + np.copysign(p[0], 0.0 + -np.zeros(3))[0]


@pytest.mark.parametrize(
    "f",
    [
        *(clamped_after_the_loop, alias_after_no_pass, rounds_in_a_loop, adds_flags_in_a_loop),
        *(clears_a_negative_zero, two_names_after_no_pass),
    ],
)
def test_the_value_is_the_plain_calls(f):
    assert s2s.value_and_grad(f)(X)[0] == pytest.approx(f(X), rel=1e-14)
    check(f, X)


def discards_a_factor(a):
    np.linalg.cholesky(a)
    return np.sum(a**2)


def names_a_factor(a):
    _ = np.linalg.cholesky(a)
    return np.sum(a**2)


@pytest.mark.parametrize("f", [discards_a_factor, names_a_factor])
def test_a_call_that_is_made_only_to_raise(f):
    assert_array_equal(s2s.grad(f)(np.eye(2)), 2 * np.eye(2))
    with pytest.raises(np.linalg.LinAlgError):
        s2s.grad(f)(-np.eye(2))


def test_a_long_broadcast_keeps_the_digits_of_single_precision():
    rows = np.full((500_000, 2), 0.1, np.float32)
    found = s2s.grad(lambda w: np.sum(rows * w))(np.ones(2, np.float32))
    assert found.dtype == np.float32
    assert_allclose(found, 50_000, rtol=1e-6)


def test_the_edited_default_of_a_dataclass():
    @dataclass
    class Spring:
        stiffness: float = 2.0

    gradient = s2s.grad(lambda x: Spring().stiffness * x)
    assert gradient(1.0) == 2.0
    Spring.__init__.__defaults__ = (5.0,)
    assert gradient(1.0) == 5.0


def test_a_class_that_is_renamed():
    class Square:
        pass

    gradient = s2s.grad(lambda x, shape: x * x if type(shape).__name__ == "Square" else x)
    assert gradient(3.0, Square()) == 6.0
    Square.__name__ = "Line"
    assert gradient(3.0, Square()) == 1.0
