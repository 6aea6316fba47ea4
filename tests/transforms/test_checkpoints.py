"""`checkpoint` and `checkpointed`: the same derivative, less memory, and effects once."""

import collections
import dataclasses
import tracemalloc
import warnings

import numpy as np
import pytest
from checking import check
from numpy.testing import assert_allclose

import s2s
from s2s import checkpoint, checkpointed

X = np.array([0.7, -0.4, 1.3, 0.2])


def layer(h, w, gain=1.0):
    return np.tanh(h * w + h[::-1]) * gain


def damp(h, w):
    h[1:] += 0.3 * np.sin(h[:-1]) * w[0]


saved_layer = checkpoint(layer)


@dataclasses.dataclass
class State:
    position: np.ndarray
    speed: np.ndarray

    @checkpoint
    def advance(self, step):
        self.speed = self.speed - step * np.sin(self.position)
        self.position += step * self.speed


def plain_call(x):
    return saved_layer(saved_layer(x, x), x, gain=x[0])


def calls_in_a_loop(x):
    h = x
    for _ in range(5):
        h = saved_layer(h, x)
    return h


def wrapped_inside(x):
    return checkpoint(lambda t: np.sin(t * x))(x[0]) + checkpoint(layer)(x, 2.0)


def nested_calls(x):
    return checkpoint(lambda h: saved_layer(saved_layer(h, x), h))(x * 2)


def call_writes_its_argument(x):
    h = x.copy()
    checkpoint(damp)(h, x)
    checkpoint(damp)(h[::-1], h.copy())
    return h


def call_returns_a_structure(x):
    parts = checkpoint(lambda h: {"a": np.sin(h), "b": (h @ h, None, 3)})(x)
    return parts["a"] * parts["b"][0] * parts["b"][2]


def call_returns_its_argument(x):
    h = x * x
    checkpoint(lambda v: v[1:])(h)[0] *= x[3]
    return h


def method_changes_its_object(x):
    state = State(x.copy(), x * x)
    for _ in range(4):
        state.advance(x[3])
    return state.position * state.speed


def argument_is_overwritten_afterwards(x):
    h = x * 2
    y = saved_layer(h, x)
    h[:] = y * y
    return h + y


def loop_carries_values(x):
    h, total = x, 0.0
    for t in checkpointed(range(1, 20, 2), snapshots=3):
        h = layer(h, x) + 0.01 * t
        total += h @ h
    return total * h


def loop_writes_a_buffer_through_views(x):
    u = x.copy()
    inner, flipped = u[1:-1], u[::-1]
    for _ in checkpointed(range(7), snapshots=2):
        inner += 0.2 * np.sin(u[2:] - flipped[2:])
    return u


def loop_swaps_buffers(x):
    old, new = x.copy(), np.zeros(4)
    for _ in checkpointed(range(7), snapshots=2):
        new[:] = np.sin(old) * x
        old, new = new, old
    return old + new


def loop_fills_a_history(x):
    history, states = np.zeros((8, 4)), [x]
    for t in checkpointed(range(1, 8)):
        history[t] = np.sin(history[t - 1] + states[-1])
        states.append(states[-1] * history[t, 0])
    return history * np.array(states)


def loop_changes_an_index(x):
    order, h = np.arange(4), x
    for _ in checkpointed(range(6), snapshots=2):
        h = np.sin(h[order]) * x
        order[:] = np.roll(order, 1)
    return h


def loop_leaves_early(x):
    h = x
    for t in checkpointed(range(50), snapshots=3):
        if t % 3 == 1:
            continue
        h = h * 0.8 + 0.1 * np.sin(h)
        if h @ h < 0.5:
            break
    return h


def loop_over_data(x):
    h = x
    for k, row in enumerate(checkpointed(np.outer(np.arange(6), x), snapshots=2)):
        h = layer(h, row) + k
    for a, b in checkpointed(zip(x, h, strict=True), snapshots=len(x) // 2):
        h = np.sin(h * a + b)
    return h


def loops_nest(x):
    h = x
    for i in checkpointed(range(4), snapshots=2):
        for _ in checkpointed(range(i), snapshots=1):
            h = saved_layer(h, x)
    return h


def loop_reads_what_is_overwritten_afterwards(x):
    w, h = x * 2, x
    for _ in checkpointed(range(5), snapshots=2):
        h = layer(h, w)
    w[:] = h
    return w * w


PROGRAMS = [
    plain_call,
    calls_in_a_loop,
    wrapped_inside,
    nested_calls,
    call_writes_its_argument,
    call_returns_a_structure,
    call_returns_its_argument,
    method_changes_its_object,
    argument_is_overwritten_afterwards,
    loop_carries_values,
    loop_writes_a_buffer_through_views,
    loop_swaps_buffers,
    loop_fills_a_history,
    loop_changes_an_index,
    loop_leaves_early,
    loop_over_data,
    loops_nest,
    loop_reads_what_is_overwritten_afterwards,
]


@pytest.mark.parametrize("f", PROGRAMS)
def test_derivative(f):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "checkpointed code needs dynamic calls")
        check(f, X)


def stepped(x, n, snapshots):
    for _ in checkpointed(range(n), snapshots):
        x = np.sin(x) + 0.1 * x
    return x.sum()


def stored(x, n):
    for _ in range(n):
        x = np.sin(x) + 0.1 * x
    return x.sum()


@pytest.mark.parametrize("n", [0, 1, 2, 9])
@pytest.mark.parametrize("snapshots", [None, 1, 2, 100])
def test_any_number_of_passes_and_snapshots(n, snapshots):
    assert_allclose(s2s.grad(stepped)(X, n, snapshots), s2s.grad(stored)(X, n))


def peak(f, *args):
    f(*args)
    tracemalloc.start()
    try:
        f(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@checkpoint
def twenty_steps(x):
    for _ in range(20):
        x = np.sin(x) + 0.1 * x
    return x


def in_stages(x):
    for _ in range(10):
        x = twenty_steps(x)
    return x.sum()


def in_dynamic_stages(x):
    try:
        for _ in range(10):
            x = twenty_steps(x)
    finally:
        x = x.sum()
    return x


def test_memory_is_bounded():
    x = np.linspace(0, 1, 5000)
    assert peak(s2s.grad(stored), x, 200) > 200 * x.nbytes
    assert peak(s2s.grad(stepped), x, 200, 5) < 20 * x.nbytes
    assert peak(s2s.grad(in_stages), x) < 50 * x.nbytes
    assert peak(s2s.grad(in_dynamic_stages), x) < 70 * x.nbytes


def test_effects_happen_once(capsys):
    history = []

    def f(x):
        for t in checkpointed(range(6), snapshots=2):
            x = np.sin(x)
            print(t, end="")
            history.append(x[0])
        return checkpoint(lambda h: print("!", end="") or h @ h)(x)

    s2s.grad(f)(X)
    assert capsys.readouterr().out == "012345!" and len(history) == 6


def test_the_callers_array_is_left_as_after_a_plain_call():
    def f(x, work):
        for _ in checkpointed(range(6), snapshots=2):
            work += np.sin(work * x)
        return work @ work

    work, want = np.ones(4), np.ones(4)
    s2s.grad(f)(X, work)
    f(X, want)
    assert_allclose(work, want)


def test_random_numbers_are_refused():
    def f(x, rng):
        for _ in checkpointed(range(6), snapshots=2):
            x = np.sin(x) * rng.normal(size=4)
        return x.sum()

    with pytest.raises(s2s.UnsupportedError, match=r"(?s)runs again.*rng\.normal.*pass its result"):
        s2s.grad(f)(X, np.random.default_rng(0))


def test_dynamic_code_warns_that_it_stores_everything():
    def f(x):
        for _ in checkpointed(range(3), snapshots=2):
            x = np.sin(x) + 0.1 * x * collections.Counter("ab")["a"]
        return x.sum()

    with pytest.warns(RuntimeWarning, match="all its values are stored"):
        assert_allclose(s2s.grad(f)(X), s2s.grad(stored)(X, 3))


def test_plain_calls_are_unchanged():
    steps = range(3)
    assert checkpointed(steps, snapshots=2) is steps
    assert saved_layer.__name__ == "layer"
    assert_allclose(saved_layer(X, X), layer(X, X))


@pytest.mark.parametrize("f", [stepped, s2s.grad(stepped)])
def test_no_snapshots_is_an_error(f):
    with pytest.raises(ValueError, match="snapshots must be at least 1, not 0"):
        f(X, 5, 0)
