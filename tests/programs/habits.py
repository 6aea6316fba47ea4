"""Corners of the language in which a partial evaluator or a rewriter could go astray."""

import collections
import contextlib
import copy
import dataclasses
import enum
import itertools
import math
import operator
import types

import numpy as np


class _Window:
    def __init__(self, values):
        self.values, self.total, self.gap = list(values), sum(values), 0.0

    def __delitem__(self, k):
        self.total = self.total - self.values.pop(k)

    def __delattr__(self, name):
        self.total = self.total * self.gap

    def __contains__(self, value):
        self.gap = min(abs(value - v) for v in self.values)
        return self.gap < 1e-9

    def __round__(self, digits=0):
        return self.total * 2

    def __divmod__(self, other):
        return self.total * other, self.gap


def deletion_updates_a_total(x):
    window = _Window(x)
    del window[0], window[1]
    return window.total * x[0]


def membership_stores_a_distance(x):
    window = _Window(x)
    if 5.0 not in window:
        del window.anything
    return window.total + window.gap


def builtins_call_special_methods(x):
    return round(_Window(x)) * divmod(_Window(x), x[0])[0]


def with_unpacks_an_array(x):
    with contextlib.nullcontext(x[:2] * x[2:]) as (a, b):
        return a * b + x[0]


def generator_sees_later_values(x):
    scale = x[0]
    terms = (scale * v for v in x)
    scale = x[1] ** 2
    return sum(terms)


def closures_share_the_loop_variable(x):
    late = [lambda t: t * v for v in x]
    early = [lambda t, v=v: t * v for v in x]
    return sum(f(g(x[0])) for f, g in zip(late, early))


def operands_are_evaluated_in_order(x):
    y = x.copy()

    def bump():
        y[0] *= y[1]
        return y[0]

    y[0] += bump()
    y[1], y[int(y[1] < 0)] = y[0], y[0] * y[2]
    return (y + bump()) @ (y * 1 + bump())


def same_list_is_repeated(x):
    grid = [[x[0], 1.0]] * 3
    grid[0][1] = x[1] * x[2]
    return grid[2][1] * grid[1][0]


def tuple_holds_an_array_that_is_updated(x):
    pair = (x * 2, [x[0]])
    first, second = pair
    first += x
    second += [x[1]]
    return pair[0] @ x * pair[1][-1]


def loop_variable_outlives_its_loop(x):
    k, v = 7, x[3]
    for k, v in enumerate(x[: int(x[0])]):
        pass
    squares = [v * v for v in x]
    return k * v * squares[0]


def list_grows_while_it_is_looped_over(x):
    items = [x[0], x[3]]
    for v in items:
        if v > 0.5:
            items.append(v * 0.45)
    return math.prod(items)


def array_changes_while_it_is_looped_over(x):
    y, total = x.copy(), 0.0
    for k, v in enumerate(y):
        y[(k + 1) % 4] *= v
        total += v
    return total


def rows_are_updated_through_the_loop_variable(x):
    grid = np.outer(x, x)
    for row, v in zip(grid, x):
        row /= 1 + v * v
    return grid.trace()


def finally_overrides_the_result(x):
    def inner():
        for v in x:
            try:
                return v * x[1]
            finally:
                if v < 1:
                    continue

    return inner()


def walrus_in_a_comprehension(x):
    total = x[0]
    partial = [total := total * v for v in x]
    return partial[1] + total


def conditions_return_their_operands(x):
    return (x[0] and x[1]) * (0.0 or x[2]) * (x[1] < x[0] < x[3] and x[3])


def iterator_is_shared_by_zip(x):
    entries = iter(x)
    return sum(a * np.sin(b) for a, b in zip(entries, entries))


def iterator_is_advanced_then_drained(x):
    entries = iter(x * x)
    head = next(entries)
    return head * sum(entries) + sum(entries)


def iterator_is_advanced_in_a_loop(x):
    entries, total = (v * v for v in x), 0.0
    for _ in range(len(x)):
        total = total * x[0] + next(entries)
    return total


def exhausted_iterator_ends_a_generator(x):
    def pairs(entries):
        for first in entries:
            yield first * next(entries, 1.0)

    return sum(pairs(iter(x[:3])))


def sets_are_shared(x):
    seen = {0}
    same = seen
    seen |= {2}
    return sum(x[k] ** 2 for k in sorted(same)) * (2 if isinstance(seen, set) else 3)


class _Order(enum.IntEnum):
    SECOND = 2


def int_enum_is_a_number(x):
    return x[_Order.SECOND] ** _Order.SECOND * _Order.SECOND + np.sum(x * _Order.SECOND)


@dataclasses.dataclass(frozen=True)
class _Options:
    gain: float
    taps: list = dataclasses.field(default_factory=list)


def dataclass_goes_through_plain_data(x):
    options = _Options(x[0], [x[1] ** 2])
    again = _Options(**dataclasses.asdict(options))
    return again.taps[0] * dataclasses.astuple(again)[0]


def copies_share_or_separate(x):
    rows = [x * 2, x * 3]
    shallow, sliced, deep = copy.copy(rows), rows[:], copy.deepcopy(rows)
    rows[0] *= x
    rows[1] = rows[1] * x
    return shallow[0] @ sliced[1] + deep[0] @ x


def recent_values_are_averaged(x):
    recent = collections.deque(maxlen=3)
    for v in x:
        recent.append(v * v)
    return np.mean(recent) * np.dot(recent, x[:3])


def ints_become_floats(x):
    total, count = 0, np.zeros(2, int)
    for v in x:
        total = max(total, v) + 1
        count[int(v > 0)] += v * 3
    return total * count.sum() / 2


def negative_steps_and_empty_ranges(x):
    total = x[0]
    for i in range(len(x) - 1, 0, -2):
        for j in range(i, 2):
            total = total * x[i - j - 1] + x[-i]
    for i in reversed(range(1, len(x), 2)):
        total = np.sin(total) * x[i]
    return total


def rows_keep_the_arrays_that_they_were_given(x):
    state, path = x.copy(), []
    while len(path) < x[3] * 2:
        path.append((len(path), state))
        state *= 0.9 + 0.1 * x
    return sum(k * v @ x for k, v in path)


def rows_under_two_names(x):
    path = []
    same = path
    while len(same) < x[3] * 2:
        path.append((x[0] * len(path), x[1]))
    path.reverse()
    return same[0][0] * np.sum(same) + len(path[1:])


def optional_value_changes_in_a_helper(x):
    state = types.SimpleNamespace(mean=None)

    def update(v):
        state.mean = v if state.mean is None else 0.9 * state.mean + 0.1 * v

    for v in x:
        update(v * x)
    return state.mean @ x


def preallocated_list(x):
    states = [None] * len(x)
    for k in range(len(x)):
        states[k] = x[k] * (states[k - 1] if k else 1.0)
    return sum(states)


def running_extreme_by_a_key(x):
    k, best = min(enumerate(x * x), key=operator.itemgetter(1))
    return best * x[k] + sum(itertools.accumulate(x, max))


_SOURCE = types.SimpleNamespace(gain=1.0)
_STREAM = map(lambda k: _SOURCE.gain * k, itertools.repeat(2.0))


def stream_from_outside_reads_a_varying_value(x):
    _SOURCE.gain = x[0] * x[1]
    return next(_STREAM) + x[2]


def list_is_repeated_in_place(x):
    short = alias = [x[0], x[1]]
    short *= 2
    return sum(alias) * x[2]


def flag_is_the_start_of_a_slice(x, skip=True):
    kept = np.array([x[0], x[1], x[2]])[skip:]
    return kept.sum() / len(kept) + np.sum(x[:2][skip:] * x[2:])


def frozen_set_of_numbers(x):
    values, total = frozenset([x[0], x[1]]), 0.0
    for value in values:
        total += value * value
    return total


def counter_moves_after_the_test(x, limit=np.int64(3)):  # noqa: B008
    passes, y = int(x[0]), x[0]
    more = passes < limit
    while more:
        y = y * x[1]
        more = passes < limit
        passes += 1
    return y


def list_grows_after_the_test(x):
    tape = [x[0]]
    more = len(tape) < len(x)
    while more:
        y = tape[-1] * x[1]
        more = len(tape) < len(x)
        tape.append(y)
    return tape[-1]


def list_grows_after_it_is_reversed(x):
    items = [x[0], x[1]]
    backwards = reversed(items)
    items.append(x[2])
    return sum(item * item for item in backwards)


def methods_that_loop_over_an_array(x):
    items, members = [0.0, 0.0], set()
    items.__setitem__(slice(0, 2), x[:2])
    members.symmetric_difference_update(x)
    return items[0] * items[1] + sum(members)
