"""Lists of objects and dicts whose keys vary compile, as one list for each field."""

import collections
import dataclasses

import numpy as np
import pytest
from checking import check, is_static

import s2s

X = np.linspace(0.5, 1.1, 300)


@dataclasses.dataclass
class Body:
    position: float
    mass: float

    @property
    def moment(self):
        return self.position * self.mass

    def push(self, force):
        self.position += force / self.mass


def grows(x):
    bodies = []
    for v in x:
        bodies.append(Body(v, 2 * v))
    return sum(body.moment for body in bodies)


def items_change(x):
    bodies = [Body(v, 1 + v) for v in x]
    for k, body in enumerate(bodies):
        body.push(np.sin(bodies[k - 1].position))
    last = bodies[-1]
    bodies.append(Body(x[0], x[1]))
    last.mass = last.mass * x[2]
    return sum(body.moment for body in bodies)


def history_of_states(x):
    state, history = Body(x[0], 1.0), []
    for v in x:
        history.append(state)
        state = Body(np.sin(state.position + v), state.mass + 0.01 * v)
    return history[-1].moment + history[5].mass + state.mass


def memo(x):
    table = {}
    for k in range(len(x)):
        table[k] = np.sin(x[k] * x[k] + table.get(k - 1, 0.0))
    return sum(table.values()) + table[7] * len(table)


def keyed_by_pairs(x):
    cost = {(0, 0): x[0]}
    for k in range(1, len(x)):
        key = (k % 4, k % 3)
        cost[key] = np.cos(cost[key]) * x[k] if key in cost else x[k]
    return sum((i + 2 * j) * value for (i, j), value in cost.items())


def sums_by_group(x):
    sums = collections.defaultdict(float)
    for k, v in enumerate(x):
        sums[k % 5] += v * v
    return sum(sums[group] ** 2 * group for group in sums)


@pytest.mark.parametrize(
    "f", [grows, items_change, history_of_states, memo, keyed_by_pairs, sums_by_group]
)
def test_they_compile(f):
    check(f, X, static=True, second=f in (items_change, memo), rtol=1e-5)


def changed_after_it_is_appended(x):
    bodies = []
    for v in x:
        bodies.append(body := Body(v, 1.0))
        body.mass = v * v
    return sum(body.moment for body in bodies)


def appended_many_times(x):
    body, bodies = Body(x[0], 1.0), []
    for v in x:
        body.mass = v
        bodies.append(body)
    return sum(body.moment for body in bodies)


def changed_through_a_second_list(x):
    bodies = [Body(v, 1.0) for v in x]
    for body in [body for body in bodies if body.position > 0.8]:
        body.mass = x[0]
    for body in bodies[:10]:
        body.mass = x[1]
    return sum(body.moment for body in bodies)


@pytest.mark.parametrize(
    "f", [changed_after_it_is_appended, appended_many_times, changed_through_a_second_list]
)
def test_an_object_keeps_its_identity(f):
    check(f, X, second=False, switches=(), rtol=1e-5)


def test_a_missing_key_raises():
    def f(x):
        table = {k: x[k] for k in range(len(x))}
        return table[len(x) + int(x[0])]

    with pytest.raises(KeyError, match="300"):
        s2s.grad(f)(X)


class Station:
    weight = 1.0

    def __init__(self, k):
        self.name, self.position = f"station {k}", 0.1 * k


def test_a_long_list_from_outside_is_read_at_each_call():
    stations = list(map(Station, range(400)))

    def f(x):
        return sum(station.weight * station.position * x for station in stations)

    gradient = s2s.grad(f)
    assert is_static(gradient, 1.0)
    for change in (
        lambda: None,
        lambda: setattr(stations[3], "position", 7.0),
        lambda: stations.append(Station(9)),
        lambda: setattr(stations[5], "weight", 4.0),
    ):
        change()
        assert gradient(1.0) == pytest.approx(f(1.0))


def test_an_item_of_a_long_list_is_written_under_another_name():
    stations = list(map(Station, range(400)))
    moving = stations[2]

    def f(x):
        moving.position = x * x
        return sum(station.position for station in stations)

    assert s2s.grad(f)(3.0) == 6.0


def test_a_long_list_of_pairs_from_outside():
    springs = [(k, (7 * k) % 300, 0.5) for k in range(300)]

    def energy(x):
        return sum(stiffness * (x[i] - x[j]) ** 2 for i, j, stiffness in springs)

    check(energy, X, static=True, second=False)
