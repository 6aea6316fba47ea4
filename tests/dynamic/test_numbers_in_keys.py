"""A key or a name that spells a varying number is no constant to the code that it is handed to."""

import types

import numpy as np
import pytest

import s2s


def named(text):
    found = types.SimpleNamespace()
    setattr(found, text, 1)
    return vars(found)


def total(keys, x):
    found = 0.0
    for key in keys:
        found += np.sin(float(key[0] if type(key) is tuple else key) * x)
    return found


def total_of_keywords(x, **keys):
    return total(keys, x)


HOLDERS = {
    "dict": lambda text: {"1.5": 0, text: 1},
    "tuple key": lambda text: {(text, 2): 1},
    "set": lambda text: {text},
    "frozenset": lambda text: frozenset([text]),
    "attribute": named,
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_number_read_from_a_key_is_refused(name):
    gradient = s2s.grad(lambda x: total(HOLDERS[name](repr(float(x))), x))
    for _ in range(2):  # Python may keep the first call's string as the name
        with pytest.raises(s2s.UnsupportedError):
            gradient(0.7)


def test_a_number_read_from_a_keyword_is_refused():
    with pytest.raises(s2s.UnsupportedError):
        s2s.grad(lambda x: total_of_keywords(x, **{repr(float(x)): 1}))(0.7)


def test_keys_that_do_not_vary_stay_constants():
    def f(x):
        label = repr(float(x))
        return total({"1.5": label}, x)

    assert s2s.grad(f)(0.7) == pytest.approx(1.5 * np.cos(1.05))
