"""Closures, recursion, decorators, generators and the standard library's tools for them."""

import contextlib
import functools
import heapq
import itertools
import math
import operator

import numpy as np


def _counter(start):
    def step(by):
        nonlocal start
        start = start * by + 1
        return start

    return step


def two_closures_with_their_own_state(x):
    a, b = _counter(x[0]), _counter(x[1])
    for v in x:
        a(b(v))
    return a(1.0) * b(2.0)


def closures_made_in_a_loop(x):
    steps = [_counter(v) for v in x]
    return sum(step(x[0]) * step(x[1]) for step in steps)


def closure_composed_in_a_loop(x):
    f = np.sin
    for v in x:
        f = (lambda g, v: lambda t: g(t) * v)(f, v)
    return f(x[0])


def closure_from_the_previous_pass(x):
    total, last = 0.0, lambda: 1.0
    for k in range(6):
        total += last()
        scale = x[k % 4]
        last = lambda: scale * k
    return total


def comprehension_variables_bind_late(x):
    readers = [lambda: v for v in x]
    return readers[0]() * x[0]


def _chosen(a, b):
    if a > b:
        scale = a * a
        return lambda t: t * scale
    scale = b
    return lambda t: t + scale


def closure_returned_from_a_branch(x):
    return _chosen(x[0], x[1])(x[2]) * _chosen(x[1], x[0])(x[3])


def _legendre(n, t):
    if n < 2:
        return t if n else 1.0
    return ((2 * n - 1) * t * _legendre(n - 1, t) - (n - 1) * _legendre(n - 2, t)) / n


def recursion_on_a_constant(x):
    return np.sum(_legendre(5, x))


def _halves(y):
    if len(y) == 1:
        return y[0]
    return np.sin(_halves(y[: len(y) // 2])) * _halves(y[len(y) // 2 :])


def recursion_on_a_length(x):
    return _halves(x)


def recursion_on_the_data(x):
    def even(t):
        return t if t < 0.1 else odd(t * x[0]) + t

    def odd(t):
        return even(t * x[2]) * t

    return even(x[3])


def memo_in_a_dict(x):
    memo = {}

    def price(i, j):
        if (i, j) not in memo:
            memo[i, j] = x[j] if i == 3 else x[0] * price(i + 1, j) + price(i + 1, j + 1) ** 2
        return memo[i, j]

    return price(0, 0)


def memo_by_a_decorator(x):
    @functools.cache
    def term(n):
        return x[n] if n < 2 else np.sin(term(n - 1)) + term(n - 2)

    return term(6)


def _every_kind(a, /, b, c=2.0, *rest, d, e=3.0, **named):
    return a * b + c * sum(rest) + d * e + sum(v * len(k) for k, v in named.items())


def every_kind_of_parameter(x):
    return _every_kind(x[0], d=x[1], b=x[2], a=x[3]) + _every_kind(*x, **{"d": x[0], "gh": x[1]})


def _collect(value, into=[]):
    into.append(value)
    total = sum(into)
    if len(into) == 2:
        into.clear()
    return total


def mutable_default(x):
    return _collect(x[0]) * _collect(x[1])


def _scaled(by):
    def decorate(f):
        @functools.wraps(f)
        def wrapper(*args, **kwargs):
            wrapper.calls += 1
            return by * f(*args, **kwargs)

        wrapper.calls = 0
        return wrapper

    return decorate


@_scaled(3.0)
@_scaled(0.5)
def _cube(t):
    return t**3


def decorator_counts_calls_on_the_function(x):
    return np.sum(_cube(x))


def decorator_applied_inside(x):
    @_scaled(x[0])
    def square(t):
        return t * t

    return square(x[1]) * square.calls * len(square.__name__)


@functools.singledispatch
def _size(value):
    return value * value


@_size.register
def _(value: list):
    return sum(map(_size, value))


def single_dispatch(x):
    return _size([x[0], [x[1], x[2]]])


def partial_of_a_partial(x):
    f = functools.partial(functools.partial(_every_kind, x[0], d=x[1]), e=x[2])
    return f(x[3], d=x[0])


def operator_module(x):
    first = operator.itemgetter(0, 2)(x)
    total = operator.methodcaller("dot", x)(x) + operator.attrgetter("T.real")(x)[1]
    return functools.reduce(operator.mul, first, total)


def accumulate_and_starmap(x):
    running = itertools.accumulate(x, lambda a, b: a * b + 1)
    return sum(itertools.starmap(operator.mul, zip(running, x)))


def slices_of_endless_iterators(x):
    pairs = zip(itertools.cycle(x), itertools.count(x[0], x[1]))
    return sum(a * b for a, b in itertools.islice(pairs, 1, 7))


def count_with_a_float_start(x):
    return sum(t * v for t, v in zip(itertools.count(x[0]), x))


def chained_and_paired(x):
    return sum(a * b for a, b in itertools.pairwise(itertools.chain(x, x[::-1] ** 2)))


def grouped_by_sign(x):
    return sum(math.prod(group) for _, group in itertools.groupby(x, lambda v: v > 0))


def keywords_name_the_iterable(x):
    return sum(k * v * v for k, v in enumerate(iterable=x, start=1))


def largest_by_a_key(x):
    return max(x, key=lambda v: -v) * min(x, key=abs) + heapq.nlargest(2, x)[1] ** 2


def _windows(y, width):
    for i in range(len(y) - width + 1):
        yield y[i : i + width]


def generator_of_views(x):
    y = x.copy()
    for window in _windows(y, 2):
        window[1] *= window[0]
    return y.sum()


def generators_in_step(x):
    return sum(a @ b[:2] for a, b in zip(_windows(x, 2), _windows(x, 3)))


def generator_left_early_and_resumed(x):
    windows, total = _windows(x, 1), 0.0
    for w in windows:
        total += w[0]
        if w[0] < 0:
            break
    return total * sum(w[0] ** 2 for w in windows)


def _averager():
    total = 0.0
    for n in itertools.count(1):
        value = yield total
        if value is None:
            return total * n
        total += (value * value - total) / n


def _delegate(results):
    results.append((yield from _averager()))
    yield


def values_sent_to_a_generator(x):
    results = []
    averager = _delegate(results)
    next(averager)
    last = [averager.send(v) for v in x][-1]
    next(averager)
    return last + results[0]


def _flatten(tree):
    for node in tree:
        if isinstance(node, (list, tuple)):
            yield from _flatten(node)
        else:
            yield node


def recursive_generator(x):
    return math.prod(_flatten([x[0], (x[1], [x[2]]), [], x[3]]))


def generator_sees_a_later_rebinding(x):
    scale = x[0]
    terms = (scale * v for v in x)
    scale = x[1] ** 2
    return sum(terms)


def generator_made_on_each_pass(x):
    total = 0.0
    for i in range(len(x)):
        total += sum(x[j] * total + 1 for j in range(i) if j != 1)
    return total


def _until_negative(y):
    for v in y:
        if v < 0:
            return
        yield v
    yield 100.0


def generator_returns_early(x):
    total = 1.0
    for v in _until_negative(x[::-1]):
        total *= v
    else:
        total += x[0]
    return total


@contextlib.contextmanager
def _shifted(y, by):
    y += by
    try:
        yield y * y
    finally:
        y *= by


def context_manager_from_a_generator(x):
    y = x.copy()
    with _shifted(y, x[0]) as squares:
        total = squares @ y
    return total + y[1]


def exit_stack_calls_back(x):
    found = []
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: found.append(x[0] * x[1]))
    return found[0]


def iterator_with_a_sentinel(x):
    stack = [None, *x]
    return sum(v * v for v in iter(stack.pop, None))


def imports_inside(x):
    from math import cos as cosine

    import numpy.linalg

    return cosine(x[0]) * numpy.sin(x[1])


def table_of_functions(x):
    table = {"sin": np.sin, "square": lambda t: t * t, "abs": abs}
    return sum(table[name](x[k]) for k, name in enumerate(sorted(table)))


def function_looked_up_by_name(x):
    return np.sum(getattr(np, "tanh")(x)) + globals()["_legendre"](2, x[0])


def local_variables_as_a_dict(x):
    a, d = x[0] * 2, x[1]
    return locals()["a"] * d


def builtins_on_numbers(x):
    whole, part = divmod(x[2], x[0])
    return whole * part + pow(x[0], 3) + round(x[1]) * x[2] + complex(x[0], x[1]).imag ** 2


def numbers_leave_numpy(x):
    a, b = x.tolist()[:2]
    return a * b * x[2].item() * x.item(3)
