"""Branches, loops, exits and exceptions."""

import itertools
import math

import numpy as np


def best_so_far(x):
    best, where = None, None
    for i in range(len(x)):
        cost = (x[i] - 0.5) ** 2
        if best is None or cost < best:
            best, where = cost, i
    return best * x[where]


def previous_value_starts_as_none(x):
    previous, total = None, 0.0
    for v in x:
        if previous is not None:
            total += v * previous
        previous = v
    return total


def optional_value_is_asked_for_its_type(x):
    scale = x[0] if x[1] < 0 else None
    total = x[2] * scale if np.isscalar(scale) else x[2]
    return total * (2.0 if isinstance(scale, float) else 3.0)


def optional_value_is_compared(x):
    scale = x[0] if x[1] < 0 else None
    return x[2] * (scale if scale != None else 5.0)  # noqa: E711


def optional_function(x):
    activation = np.tanh if x[0] > 0 else None
    return np.sum(activation(x) if callable(activation) else x)


def optional_value_has_a_default(x):
    scale = x[0] if x[1] < 0 else None
    return x[2] * (scale or 1.0)


def optional_attribute(x):
    rows = x if x[1] < 0 else None
    return x[0] * (2.0 if hasattr(rows, "shape") else 3.0)


def newton_until_it_converges(x):
    a, root = np.sum(x**2), 1.0
    for _ in range(50):
        step = (root * root - a) / (2 * root)
        root -= step
        if abs(step) < 1e-14:
            break
    else:
        raise RuntimeError("no convergence")
    return root


def while_true_with_two_exits(x):
    t, n = x[0], 0
    while True:
        n += 1
        t = t * 1.5 + x[2]
        if t > 40:
            return -t
        if n == 3:
            break
    return t * n


def continue_in_a_while(x):
    i, total = 0, 1.0
    while i < len(x):
        i += 1
        if x[i - 1] < 0:
            continue
        total *= x[i - 1]
    return total


def inner_else_continues_the_outer_loop(x):
    total = 0.0
    for a in x:
        for b in x:
            if a + b > 2.5:
                break
            total += a * b
        else:
            total *= 0.5
            continue
        total += np.sin(total)
    return total


def walrus_in_a_loop_test(x):
    y, total = x[3], 0.0
    while (y := y * x[0]) > 0.2:
        total += y
    return total + y


def walrus_in_a_comprehension(x):
    total = 0.0
    sums = [total := total + v * v for v in x]
    return sums[1] * total


def label_chosen_by_the_data(x):
    regime = "high" if x[0] > 0.5 else "low"
    if regime == "high":
        return x[1] * x[2]
    return x[3]


def label_chosen_by_the_data_is_a_key(x):
    regime = "high" if x[0] > 0.5 else "low"
    return {"high": x[1], "low": x[2]}[regime] * x[3]


def state_machine(x):
    state, total = "rising", 0.0
    for v in x:
        if state == "rising":
            total += v * v
            state = "falling" if v < 0 else state
        elif state in ("falling", "flat"):
            total *= v
            state = "flat"
    return total


def flag_is_compared_by_identity(x):
    found = False
    for v in x:
        if v < 0:
            found = True
    return x[0] * x[1] if found is True else x[2]


def function_chosen_by_the_data(x):
    total = 0.0
    for v in x:
        f = math.sin if v > 0 else math.exp
        total += f(v)
    return total


def triangular_loops(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            total += 1.0 / abs(x[i] - x[j])
    return total


def backward_steps(x):
    total = 0.0
    for i in range(len(x) - 1, -1, -2):
        total = total * x[i] + i
    for i in reversed(range(1, len(x), 2)):
        total = total * x[i] + i
    return total


def trip_count_from_the_data(x):
    steps = int(np.ceil(x[3] / 0.4))
    h, y = x[3] / steps, x[0]
    for _ in range(steps):
        y = y + h * np.cos(y)
    return y


def adaptive_steps(x):
    t, y, h = 0.0, x[:2].copy(), 0.5
    while t < 1.0:
        h = min(h, 1.0 - t)
        slope = np.array([y[1], -x[3] * y[0]])
        if np.max(np.abs(h * slope)) > 0.3:
            h /= 2
            continue
        t, y = t + h, y + h * slope
    return y @ y


def product_of_ranges(x):
    return sum(x[i] * x[j] ** 2 for i, j in itertools.product(range(4), range(2)))


def pairs_of_entries(x):
    return sum(a * np.sin(b) for a, b in itertools.combinations(x, 2))


def any_and_all_stop_early(x):
    if any(v > 1 for v in x) and not all(v > 0 for v in x):
        return x[0] * x[1]
    return x[2]


def first_match(x):
    return next((v * v for v in x if v < 0), 0.0)


def match_on_values(x):
    total = 0.0
    for k, v in enumerate(x):
        match k:
            case 0 | 2:
                total += v
            case 1 if v > 0:
                total -= v
            case _:
                total *= v
    return total


def match_on_structure(x):
    match {"kind": "pair", "of": (x[0], x[1], x[2])}:
        case {"kind": "pair", "of": (a, *rest)}:
            return a * rest[1]
    return 0.0


def validation_that_passes(x):
    if not isinstance(x, np.ndarray) or x.ndim != 1:
        raise TypeError(f"expected a vector, not {type(x).__name__}")
    if x.shape != (4,) or not np.all(np.isfinite(x)):
        raise ValueError("bad shape %s" % (x.shape,))
    assert x.dtype == np.float64, x.dtype
    return x @ x


def branch_never_taken_has_no_derivative(x):
    if x[0] > 100:
        return float.fromhex(float(x[0]).hex())
    return x[0] * x[1]


def deleted_variables(x):
    a, b = x * 2, x * 3
    c = a * b
    del a, b
    return c.sum()


def integer_arithmetic(x):
    total = 0.0
    for k in range(-2, 5):
        total += x[k % 4] * 2**k * (k // 2) * (-1) ** k + (k & 1) * x[divmod(k, 3)[1]]
    return total


def booleans_as_numbers(x):
    return (x[0] > 0) * x[1] + sum(v > 0 for v in x) * x[2] + True * x[3]


def factorials_outgrow_int64(x):
    total, factorial = 0.0, 1
    for k in range(1, 30):
        factorial *= k
        total += float(x[3]) ** k / factorial
    return total


def extreme_of_a_generator(x):
    return max(v * v for v in x) * math.fsum(np.sin(v) for v in x) + min(map(np.cos, x))


def rank_from_a_length(x):
    n = len(x) // 2
    grid = x.reshape([2] * n)
    return np.sum(grid[tuple([slice(None)] * (n - 1) + [0])] * grid)


def first_of_an_iterator(x):
    return next(iter({"a": x[0] * x[1]}.values())) * next(v for v in x if v > 1)


def temporary_holds_a_carried_value(x):
    c0, c1 = x[-2], x[-1]
    for i in range(3, len(x) + 1):
        held = c0
        c0 = x[-i] - c1
        c1 = held + c1 * x[0]
    return c0 + c1


def array_grows_in_a_loop(x):
    out = np.zeros(1)
    for v in x:
        out = np.concatenate([out * v, x[:1]])
    return np.sum(out**2)


def array_shrinks_to_one_entry(x):
    y = x
    while len(y) > 1:
        y = y[1:] * y[:-1] + y[:1]
    return np.sum(y * x)


def scalar_accumulator_becomes_an_array(x):
    total = 0
    for k in range(5):
        total += x * k
    return total @ x


def _at_least_a_list(values):
    try:
        iter(values)
    except TypeError:
        return [values, values]
    return values


def number_or_sequence(x):
    return sum(_at_least_a_list(x[0])) * sum(_at_least_a_list(x))
