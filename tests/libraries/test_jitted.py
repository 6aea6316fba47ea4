"""A `numba.njit` function is differentiated as Numba runs it, or refused."""

import contextlib
import math
import random
import types

import numpy as np
import pytest
from checking import check, compiler, is_static
from numpy.testing import assert_allclose

import s2s

numba = pytest.importorskip("numba")
njit = numba.njit

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

X = np.array([0.7, -0.4, 1.3])
BYTES = np.array([180, 140, 3], np.uint8)
AS_NUMBA = []


def case(f):
    AS_NUMBA.append(f)
    return f


@case
@njit
def ordinary(x):
    n, total, out = len(x), 0.0, np.zeros(len(x) * len(x), numba.float64)
    for i in numba.prange(n):
        for j in range(n):
            out[i * n + j] += math.exp(x[i] / (2 + x[j] ** 2)) * (-1) ** 2
            total += abs(x[i - 1] + 2 * x[j]) ** 1.5
    return total + out.sum()


@case
@njit
def open_orders(x):
    keys, mixed = np.arange(40.0) % 2, np.sin(np.arange(1.0, 31.0) * x[0])
    equal = np.argsort(keys)[:3] + keys.argsort()[3:6] + np.argsort(keys, kind="mergesort")[:3]
    return (
        x * (equal + np.argpartition(mixed, 9)[:3] + mixed.argsort()[:3])
        + np.partition(mixed, 9)[:3]
    )


@case
@njit
def overlapping_out(x):
    a, b = x * x, np.outer(x, x)
    np.add(a[:-1], a[1:], a[1:])
    np.sin(a[::-1], a)
    np.multiply(b[0], 2.0, b)
    return a * x + b[2]


@case
@njit
def rounding_to_digits(x):
    return x * (round(2.675, 2) + round(2.5) + round(x[2] * 100, -1) + round(x[0] / 3, 2))


@case
@njit
def wrapping(x):
    state, total = np.uint64(7), 0.0
    for k in range(20):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        total += x[k % 3] * ((np.int64(state) >> 40) % 97 + (3**k) % 7 + (k << 60) % 11)
    return total


@case
@njit
def unsigned(x):
    h, table = np.uint32(2166136261), np.zeros(1, np.uint8)
    for byte in BYTES:
        h = np.uint32((h ^ byte) * 16777619)
    table[0] = h
    z = np.uint64(h) * 0x9E3779B97F4A7C15
    wide = (BYTES[0] + BYTES[1]) + sum(BYTES) + (BYTES + 200)[0] + np.sqrt(BYTES[0])
    return x * np.array(
        [wide, (z >> np.uint64(60)) + table[0] * 1.0, (BYTES[2] - BYTES[1]) * 1e-19]
    )


@case
@njit
def flags_and_fractions(x):
    flag, two = x[0] > 0, len(x) - 1
    return x * ((flag + flag) + (~flag) + two ** (1 - two) + 1)


@njit
def first_byte(x, pixels):
    return x[0], pixels[0]


@case
def boxed_result(x):
    value, byte = first_byte(x, BYTES)
    return value * (byte + byte)


@njit(["float64(int64, float64)", "int64(float64, float64)"])
def cell(a, b):
    return a * b * 7.0


@njit("float64(int64, float64)")
def truncating(a, b):
    return a * b


@case
def signatures(x):
    return x[1] * cell(x[0], x[2]) + cell(2, b=x[0]) + truncating(5 * x[2], x[1])


@case
@njit(locals={"steps": numba.int32})
def declared_locals(x):
    steps = 5 * x[0]
    steps += 0.5
    return steps * x[1]


@case
@njit(error_model="numpy")
def quiet_division(x):
    zero = len(x) - 3
    return x * (1 + math.exp(-1.0 / zero) + 5 // zero)


@case
@njit
def quiet_functions(x):
    is_nan = np.isnan(math.sqrt(-len(x))) and np.isnan(float(-len(x)) ** 0.5)
    return x * (1 / (1 + math.exp(400.0 * len(x))) + is_nan)


@case
@njit
def own_generator(x):
    np.random.seed(3)
    random.seed(4)
    total = np.random.uniform(x[0], x[2], size=2).sum()
    for v in x:
        total += v * np.random.randn() + np.random.normal(v, v * v) + v * random.random()
    return total


@case
@njit
def overlapping_updates(x):
    y, m = x.copy(), np.outer(x, x)
    y[1:] += y[:-1]
    m -= m[0]
    return y @ y + np.sum(m * m)


@numba.extending.register_jitable
def mixed(n):
    return (n << 62) % 11


@case
@njit
def helpers(x):
    def inner(v, n):
        return v * ((n << 62) % 13)

    return inner(x[0], len(x)) + x[1] * mixed(len(x)) + sum([v * v for v in x])


@pytest.mark.parametrize("f", AS_NUMBA, ids=lambda f: f.__name__)
def test_it_is_differentiated_as_numba_runs_it(f):
    check(f, X, static=True, switches=({"specialize": False},))


@pytest.mark.parametrize("f", [ordinary, wrapping], ids=lambda f: f.__name__)
def test_on_the_numba_backend(f):
    gradient = s2s.grad(f, backend="numba")
    assert_allclose(gradient(X), s2s.grad(f)(X))
    assert f is wrapping or "signed" not in gradient.source(X).split("def ordinary_grad(")[1]


@njit
def product_of(x, n):
    state = 7
    for _ in range(n):
        state *= 1000
    return x * (state % 11)


@njit
def fibonacci(x, n):
    a, b = 1, 1
    for _ in range(10 * n):
        a, b = b, a + b
    return x * (a % 11)


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize(
    "f",
    [product_of, fibonacci, njit(lambda x, n: x * n**19), njit(lambda x, n: x * (n**4 * 2**50))],
)
def test_signed_overflow_is_refused(f, backend):
    gradient = s2s.grad(f, backend=backend)
    assert gradient(1.0, 3) == f(1.0, 3)
    with pytest.raises(s2s.UnsupportedError, match="overflows"):
        gradient(1.0, 12)


def test_drawing_leaves_numpys_generator_alone():
    np.random.seed(0)
    s2s.grad(own_generator)(X)
    assert np.random.random() == np.random.RandomState(0).random()


def test_single_precision_widens():
    f = njit(lambda x: x * 0.1)
    single = X.astype(np.float32)
    value, _ = s2s.jvp(f, (single,), (single,))
    assert value.dtype == f(single).dtype and np.array_equal(value, f(single))


def test_division_by_zero_raises():
    with pytest.raises(ZeroDivisionError):
        s2s.value_and_grad(njit(lambda x: x[0] / x[1]))(np.array([1.0, 0.0]))


def frozen(**options):
    """A compiled function of each kind of outside value, and ways to change those."""
    gain, table, config = 2.0, np.array([1.0, 2.0, 3.0]), types.ModuleType("config")
    config.offset = 0.5
    helper = njit(lambda v: v * table[0])
    jitable = numba.extending.register_jitable(lambda v: v * config.offset)

    @njit(**options)
    def f(x):
        total = 0.0
        for k in numba.prange(3):
            total += gain * x[k] * table[k] + helper(x[k]) + jitable(x[k])
        return total

    def change(what, value):
        nonlocal gain, helper
        if what == "number":
            gain = value
        elif what == "entry":
            table[1] = value
        elif what == "attribute":
            config.offset = value
        else:
            helper = njit(lambda v: 3 * v)

    return f, change


@pytest.mark.parametrize("what", ["number", "entry", "attribute", "helper"])
@pytest.mark.parametrize("is_seen_before", [False, True])
def test_a_value_that_changed_since_numba_froze_it_is_refused(what, is_seen_before):
    f, change = frozen()
    gradient, slopes = s2s.grad(f), [f(e) for e in np.eye(3)]
    if is_seen_before:
        assert_allclose(gradient(X), slopes)
        assert is_static(gradient, X)
    change(what, 7.0)
    with pytest.raises(s2s.UnsupportedError, match="had another value"):
        gradient(X)
    assert s2s.grad(lambda t: t * f(X))(1.0) == f(X)


def test_values_are_read_at_each_call_until_numba_compiles():
    f, change = frozen(parallel=True)
    s2s.grad(f)(X)
    change("number", 7.0)
    change("entry", 5.0)
    assert_allclose(s2s.grad(f)(X), [f(e) for e in np.eye(3)])
    assert_allclose(s2s.grad(f)(X), [f(e) for e in np.eye(3)])


@pytest.mark.parametrize("what", ["number", "entry"])
def test_a_varying_value_does_not_reach_code_that_froze_its_equal(what):
    f, change = frozen()
    f(X)

    def g(t):
        change(what, t)
        return f(X)

    with contextlib.suppress(s2s.UnsupportedError):
        assert s2s.grad(g)(2.0) == 0


def test_a_write_to_a_frozen_array_in_compiled_code_is_noticed():
    table = np.ones(3)
    f = njit(lambda x: np.sum(x * table))
    f(X)

    def g(x):
        table[0] = 5.0
        return f(x)

    with pytest.raises(s2s.UnsupportedError, match="had another value"):
        s2s.grad(g)(X)


def test_a_function_that_is_compiled_inside_follows_its_closure():
    for decorator in (njit, njit("float64(float64)")):
        assert s2s.grad(lambda a, d=decorator: d(lambda t: a * a * t)(2.0))(3.0) == 12.0


def twice(v):
    return 2 * v


@numba.extending.overload(twice)
def _(v):
    return lambda v: 3 * v


@numba.vectorize(["float64(float64)"])
def halved(t):
    return 0.5 * t


@numba.stencil
def smoothed(a):
    return a[-1] + a[1]


def typed_list(v):
    items = numba.typed.List()
    items.append(v[0])
    items.append(v[1])
    return items[0] * items[1]


@numba.experimental.jitclass([("value", numba.float64)])
class Box:
    def __init__(self):
        self.value = 0.0


def in_a_class(v):
    box = Box()
    box.value = v[0]
    return box.value


@pytest.mark.parametrize(
    "inner",
    [
        njit(lambda v: twice(v)),
        njit(lambda v: halved(v)),
        halved,
        njit(lambda v: smoothed(v)),
        njit(typed_list),
        typed_list,
        njit(in_a_class),
        in_a_class,
    ],
)
def test_what_only_numba_can_run_is_a_constant_or_refused(inner):
    assert_allclose(s2s.grad(lambda x: x[0] * np.sum(inner(X)))(X)[0], np.sum(inner(X)))
    for switch in (True, False):
        with compiler(specialize=switch), pytest.raises(s2s.UnsupportedError):
            s2s.grad(lambda x: np.sum(inner(x)))(X)


def test_an_array_inside_a_typed_list_is_not_taken_for_a_constant():
    weights = np.zeros(3)
    held, total = numba.typed.List([weights]), njit(lambda items: items[0].sum())

    def f(x):
        weights[:] = x
        return total(held)

    with contextlib.suppress(s2s.UnsupportedError):
        assert_allclose(s2s.grad(f)(X), 1)


def test_the_conjugate_of_a_real_array_is_a_copy():
    @njit
    def total(x):
        kept = x.copy()
        changed = kept.conj()
        changed *= x
        return kept.sum()

    value, gradient = s2s.value_and_grad(total)(X)
    assert_allclose([value, *gradient], [total(X), 1, 1, 1])
