"""Lists, tuples, dicts and their relatives."""

import bisect
import collections
import contextlib
import copy
import heapq
import itertools
import queue
import random

import numpy as np


def history_feeds_back(x):
    ys = [x[0], x[1]]
    for k in range(6):
        ys.append(ys[-1] * x[2] + np.sin(ys[-2]) + ys[k // 2])
    return np.sum(np.array(ys) ** 2)


def list_of_arrays_is_stacked(x):
    states = [x]
    for _ in range(5):
        states.append(np.sin(states[-1]) * x)
    return np.sum(np.stack(states[1:]))


def list_of_tuples(x):
    path = []
    for k, v in enumerate(x):
        path.append((k * 0.5, v * v))
    times, values = zip(*path)
    return np.dot(times, values)


def list_of_tuples_grows_in_a_while(x):
    path, t = [], x[0]
    while t < 5:
        path.append((t, t * x[1]))
        t = t * x[3]
    return sum(a * b for a, b in path)


def table_of_lists(x):
    table = [[0.0] * 4 for _ in range(4)]
    for i in range(4):
        for j in range(4):
            table[i][j] = x[i] * x[j] + (table[i - 1][j - 1] if i and j else 0.0)
    return table[-1][-1] + table[2][1]


def table_as_large_as_the_input(x):
    n = len(x)
    table = [[x[i] * j for j in range(n)] for i in range(n)]
    for i in range(1, n):
        for j in range(1, n):
            table[i][j] += min(table[i - 1][j], table[i][j - 1])
    return table[n - 1][n - 1]


def list_under_two_names(x):
    a = b = []
    for v in x:
        a.append(v * len(b))
    b[1] = b[2] * a[3]
    return sum(a)


def list_chosen_by_the_data(x):
    positive, negative = [], []
    for v in x:
        (positive if v > 0 else negative).append(v * v)
    return sum(positive) * sum(negative)


def lists_swap_on_each_pass(x):
    old, new = list(x), [0.0] * len(x)
    for _ in range(5):
        for i in range(len(x)):
            new[i] = old[i - 1] * 0.5 + np.sin(old[i])
        old, new = new, old
    return old[0] * new[1]


def array_in_a_list_is_updated(x):
    rows = [x * k for k in range(5)]
    for i in range(1, len(rows)):
        rows[i] += rows[i - 1] * x
        rows[i][0] = rows[i][1]
    return rows[-1] @ rows[2]


def snapshots_of_an_array(x):
    y, shots = x.copy(), []
    for _ in range(5):
        y *= x
        shots.append(y.copy())
    return np.sum(np.array(shots))


def array_is_changed_after_it_was_appended(x):
    shots = []
    for v in x:
        y = x * v
        shots.append(y)
        y[0] = v**3
    return np.sum(np.array(shots) ** 2)


def slices_of_lists(x):
    items = list(x)
    items[1:3] = x[::-1] ** 2
    del items[::3]
    items *= 2
    return sum(v * k for k, v in enumerate(items[::-1]))


def list_methods(x):
    items = [v * 2 for v in x]
    items.sort(key=abs, reverse=True)
    items.remove(max(items))
    items.insert(1, items.pop(items.index(min(items))) ** 2)
    items.reverse()
    return items[0] + 2 * items[1] + 3 * items[2]


def bubble_sort(x):
    items = list(x)
    for end in range(len(items) - 1, 0, -1):
        for i in range(end):
            if items[i] > items[i + 1]:
                items[i], items[i + 1] = items[i + 1], items[i]
    return items[0] * items[1] ** 2


def sorted_pairs(x):
    ranked = sorted(zip(x, x**2), reverse=True)
    return ranked[0][1] * ranked[-1][0]


def work_list(x):
    pending, total = [(x[0], x[3])], 0.0
    while pending:
        low, high = pending.pop()
        if high - low < 0.4:
            total += np.sin(low) * (high - low)
        else:
            middle = (low + high) / 2
            pending += [(low, middle), (middle, high)]
    return total


def tuple_grows(x):
    items = ()
    for v in x:
        items += (v * len(items),)
    return items[1] * items[-1]


def tuple_indexed_by_a_variable(x):
    weights, total = (x[0], 2, x[1] * x[2]), 0.0
    for k in range(7):
        total += weights[k % 3] * k
    return total


def ints_and_floats_in_one_list(x):
    items = [0] * 5
    for k in range(1, 5):
        items[k] = items[k - 1] / 2 + x[k - 1] ** 2
    return np.sum(np.array(items) ** 2)


def list_plus_an_array(x):
    items = [x[0], 1.0, 2.0, x[1]]
    total = items + x
    items += x
    return total @ total + items[-1] * len(items)


def list_times_a_numpy_int(x):
    return np.sum(np.array([x[0], x[1]] * np.int64(2)) * x)


def keys_made_by_formatting(x):
    params = {f"w{k}": v for k, v in enumerate(x)}
    t = 1.0
    for k in range(len(params)):
        t = np.tanh(t * params["w" + str(k)] + params["w%d" % (3 - k)])
    return t


def key_added_on_one_path(x):
    terms = {"fit": x[0] ** 2}
    if x[1] < 0:
        terms["penalty"] = x[1] * x[2]
    return sum(terms.values()) + terms.get("penalty", 0.0)


def dict_rebuilt_on_each_pass(x):
    state = dict(zip("ab", x))
    for v in x:
        state = {key: value * v + state["a"] for key, value in state.items()}
    return state["a"] * state["b"]


def views_of_a_dict_are_live(x):
    entries = {"a": x[0]}
    values = entries.values()
    entries["b"] = x[1] * x[2]
    return sum(values) * ("b" in entries.keys())


def sums_by_bin(x):
    sums, counts = collections.defaultdict(float), collections.Counter()
    for v in x:
        sums[int(v > 0)] += v * v
        counts[int(v > 0)] += v
    return sums[0] * sums[1] + counts.total() + counts.most_common(1)[0][1]


def default_factory_varies(x):
    entries = collections.defaultdict(lambda: x[0] * x[1])
    entries["a"] *= x[2]
    return entries["a"] + entries["b"]


def other_mappings(x):
    ordered = collections.OrderedDict(zip("abcd", x))
    ordered.move_to_end("a")
    chain = collections.ChainMap({"b": x[0] ** 2}, ordered)
    return ordered.popitem()[1] * chain["b"] * chain["c"] * dict.fromkeys("uv", x[3])["v"]


def floats_as_keys(x):
    return sum(key * value for key, value in {v: v * v for v in x}.items())


def keys_from_an_array(x):
    return sum(v * v for v in dict.fromkeys(x)) + x[0]


def set_of_numbers(x):
    return sum(v * v for v in {x[0], x[1]} | set(x[2:]))


def set_of_indices(x):
    seen, total = set(), 0.0
    for k in (0, 2, 0, 3):
        if k not in seen:
            seen.add(k)
            total += x[k] ** 2
    return total


def delay_line(x):
    line = collections.deque(x[:2], maxlen=3)
    line += list(x[2:])
    line.rotate(1)
    line.appendleft(line[-1] * line[0])
    return np.array(line) @ x[:3]


def event_queue(x):
    events = [(v * v, k, v) for k, v in enumerate(x)]
    heapq.heapify(events)
    return heapq.heappop(events)[0] * heapq.heappop(events)[2]


def thread_safe_queue(x):
    waiting = queue.Queue()
    waiting.put(x[0] * x[1])
    return waiting.get() * x[2]


def table_lookup(x):
    knots = sorted(x)
    k = bisect.bisect(knots, 0.5)
    return (0.5 - knots[k - 1]) / (knots[k] - knots[k - 1])


def shuffled_and_drawn(x):
    chance, items = random.Random(1), list(x)
    chance.shuffle(items)
    return items[0] * chance.choice(items) * chance.uniform(x[0], x[1]) * chance.gauss(x[2], x[3])


def arrays_of_objects(x):
    cells = np.empty(2, dtype=object)
    cells[0], cells[1] = x[:1] * 2, x[1:] ** 2
    return cells[0][0] * cells[1].sum()


def every_entry_of_a_matrix(x):
    matrix = np.outer(x[:2], x[2:])
    total = sum(matrix[at] ** 2 for at in np.ndindex(matrix.shape))
    return total + sum(v**3 for v in matrix.flat)


def entries_with_their_positions(x):
    return sum(i * v * v for (i, _), v in np.ndenumerate(x.reshape(2, 2)))


def rows_are_unpacked(x):
    (a, b), (c, *rest) = x.reshape(2, 2)
    return a * rest[0] - b * c


def sequences_are_compared(x):
    return x[0] * x[1] if (x[0], x[1]) < (x[0], x[2]) and [x[3]] == [x[3]] else x[2]


_Sample = collections.namedtuple("_Sample", "time state")


def path_of_named_tuples(x):
    path = [_Sample(0, x)]
    while path[-1].time < 3:
        path.append(_Sample(path[-1].time + x[0], np.sin(path[-1].state) * x))
    path[0] = path[1]._replace(time=x[1])
    times, states = zip(*path[:-1])
    return np.array(times) @ np.array(states) @ x + max(path, key=lambda s: s.state[0]).time


def stack_of_intervals(x):
    pending, done = [(x[1], x[3])], []
    while pending:
        low, high = pending.pop()
        if high - low < 0.8:
            done += [(low, (high - low) * np.sin(low))]
        else:
            pending.extend([(low, (low + high) / 2), ((low + high) / 2, high)])
    return np.sum(np.array(done)[:, 1] ** 2) + sum(a * b for a, b in reversed(done + done))


def rows_hold_labels(x):
    entries = []
    for v in x:
        entries.append(("square", v * v))
    return sum(value for label, value in entries if label == "square")


def totals_in_a_defaultdict(x):
    totals, groups = collections.defaultdict(float), collections.defaultdict(list)
    for k in range(len(x)):
        for label in "aba":
            totals[label] += x[k] * totals["b"] + x[k]
    groups["one"].append(x[0])
    groups["one"].append(x[1])
    return totals["a"] * groups["one"][1] + len(totals) + len(groups["none"]) * x[2]


def tapped_line(x):
    line, total = collections.deque([0.0] * 3, maxlen=3), 0.0
    for k in range(9):
        line.appendleft(x[k % 4] * line[-1] + x[0])
        total += np.array(line) @ x[:3] + sum(a * b for a, b in zip(line, x, strict=False))
    return total + np.mean(line) * line.maxlen


def queue_of_varying_length(x):
    waiting, window = collections.deque(x), collections.deque(x, len(x) - 1)
    total = 0.0
    while waiting:
        total += waiting.popleft() * len(waiting)
        if len(waiting) == 2 and total < 5:
            waiting.extend([total + 5])
        window.append(total)
        window[0] *= x[1]
    return total * sum(window)


def four_nested_ranges(x):
    n = len(x)
    return sum(x[i] * x[j] * x[k] ** m for i, j, k, m in itertools.product(range(n), repeat=4))


class _Ledger:
    def __init__(self):
        self.balance, self.entries, self.history = 1.0, {}, []

    def post(self, amount):
        self.balance *= 1 + amount
        self.entries["last"] = self.pair = [amount, self.balance * amount]
        self.history.append(self.balance)


def regions_write_to_containers_from_outside(x):
    ledger, terms, pair, rows = _Ledger(), {"a": 0.0}, [0.0, 1.0], []
    for value in sorted(x, key=abs):
        terms["a"] += value * pair[-1]
        pair[-1] = terms["a"] * 0.5
        rows.append(x * value)
    with contextlib.nullcontext():
        for value in x:
            ledger.post(value)
    ledger.pair[0] *= 2
    return terms["a"] * pair[1] + np.sum(rows) + sum(ledger.history) * ledger.entries["last"][0]


def write_before_an_error_stays(x):
    terms = {"a": x[0]}

    def update():
        terms["a"] *= x[1]
        return 1.0 / (len(x) - 4)

    with contextlib.suppress(ZeroDivisionError):
        update()
    return terms["a"]


def entry_is_in_a_matrix(x):
    return x[0] * x[1] if 1.0 in np.eye(2) + 0 * x[1] else x[2]


def store_into_a_tuple_is_caught(x):
    pair = (x[0], x[1])
    try:
        pair[0] = x[2]
    except TypeError:
        return x[3] * pair[0]
    return pair[0]


def columns_are_tuples(x):
    rows = [(k, x[k]) for k in range(len(x) - 2)]
    places, values = zip(*rows)
    before = values
    values += (x[3],)
    return np.outer(x, x)[places] + sum(before[1:]) * isinstance(places, tuple)


def sequences_beside_a_numpy_scalar(x):
    return np.sum((x[0] / range(1, 4)) ** 2) * (x[1] + collections.deque([x[2], x[3]]))[1]


def deep_copies_of_containers(x):
    parts = [collections.deque([x * x], 2), collections.OrderedDict({0: x * x})]
    copies = copy.deepcopy(parts)
    copies[0][0][0] = copies[1][0][1] = x[3]
    return copies[0][0] @ parts[1][0] + copies[1][0] @ parts[0][0]


def _prefixes(x):
    found = []
    for k in range(1, 50 * len(x), 49):
        found.append(np.sin(x[: k % 4 + 1]))
    return found


def ragged_list_leaves_a_piece(x):
    return np.sum(np.concatenate(_prefixes(x)) ** 2) * collections.Counter("ab")["a"]
