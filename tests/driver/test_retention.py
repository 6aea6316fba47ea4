"""What a call leaves in memory."""

import functools
import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import s2s


class Model:
    def __init__(self):
        self.w = np.ones(3)

    def __call__(self, x):
        return np.sum(self.w * x)

    def guarded(self, x):
        try:
            return self(x)
        finally:
            pass


@pytest.mark.parametrize(
    "function_of",
    [
        lambda model: model,
        lambda model: model.__call__,
        lambda model: model.guarded,
        lambda model: lambda x: model(x),
        lambda model: functools.partial(Model.__call__, model),
    ],
)
def test_compiled_code_does_not_keep_the_objects_of_its_first_call(function_of):
    model = Model()
    weights, gradient = weakref.ref(model.w), s2s.grad(function_of(model))
    assert gradient(1.0) == 3.0
    del model, gradient
    gc.collect()
    assert weights() is None


def long_tape(x, is_full):
    for _ in range(200):
        x = np.sin(x)
    if is_full:
        raise MemoryError
    return np.sum(x)


def guarded_tape(x, is_full):
    try:
        return long_tape(x, is_full)
    finally:
        pass


def failing_tape(x, is_full):
    for _ in range(200):
        x = np.sin(x)
    return x[len(x) * is_full]


@pytest.mark.parametrize("f", [long_tape, guarded_tape, failing_tape])
def test_the_tape_of_a_call_that_failed_is_freed_at_once(f):
    gradient, x, kept = s2s.value_and_grad(f), np.ones(5000), []
    gradient(x, np.False_)
    gc.disable()
    tracemalloc.start()
    try:
        try:
            gradient(x, np.True_)
        except (MemoryError, IndexError) as error:
            kept += [error] * isinstance(error, MemoryError)  # as a notebook does
            gradient = None
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert gradient is None and held < 50 * x.nbytes
