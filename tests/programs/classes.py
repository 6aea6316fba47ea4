"""Objects that are made, changed and passed around."""

import abc
import copy
import dataclasses
import enum
import math
import types
import typing
import weakref

import numpy as np


class Vector:
    __slots__ = ("a", "__b")

    def __init__(self, a, b):
        self.a, self.__b = a, b

    def __add__(self, other):
        if not isinstance(other, Vector):
            return NotImplemented
        return Vector(self.a + other.a, self.__b + other.__b)

    def __radd__(self, other):
        return self if other == 0 else NotImplemented

    def __mul__(self, k):
        return type(self)(self.a * k, self.__b * k)

    __rmul__ = __mul__

    def __neg__(self):
        return self * -1

    def __matmul__(self, other):
        return self.a * other.a + self.__b * other.__b

    def __abs__(self):
        return math.sqrt(self @ self)

    def __float__(self):
        return float(abs(self))

    def __iter__(self):
        yield self.a
        yield self.__b


def overloaded_operators(x):
    v = sum([Vector(x[0], x[1]), -Vector(x[2], x[3]) * x[0], 2.0 * Vector(1.0, x[1])])
    a, b = v
    return abs(v) + a * b


def object_replaced_on_each_pass(x):
    v = Vector(1.0, 0.0)
    for t in x:
        v += Vector(t, v.a) * t
    return v @ v


def math_converts_an_object(x):
    return math.sin(Vector(x[0], x[1]))


class _Dual:
    def __init__(self, value):
        self.value = value

    def __rmul__(self, k):
        return _Dual(k * self.value)

    def __iadd__(self, other):
        self.value = self.value + other
        return self


def numpy_scalar_defers_to_an_object(x):
    d = alias = x[0] * _Dual(x[1])
    d += x[2]
    return alias.value**2


class _Layer(abc.ABC):
    gain = 2.0

    def __init__(self, w, **rest):
        super().__init__(**rest)
        self.w = w

    @abc.abstractmethod
    def forward(self, t): ...

    def __call__(self, t):
        return self.gain * self.forward(t)

    @classmethod
    def doubled(cls, w):
        return cls(2 * w)

    @staticmethod
    def squash(t):
        return np.tanh(t)


class _Linear(_Layer):
    def forward(self, t):
        return self.w * t


class _Squashed(_Layer):
    def forward(self, t):
        return self.squash(super().forward(t))


class _Both(_Squashed, _Linear):
    gain = 3.0

    @classmethod
    def doubled(cls, w):
        return super().doubled(w + 1)

    def __call__(self, t):
        return _Layer.__call__(self, t) + 1


def diamond_inheritance(x):
    return _Both(x[0])(x[1]) * _Linear.doubled(x[2])(x[3])


def class_method_calls_super(x):
    return _Both.doubled(x[0])(x[1])


def instance_hides_a_class_attribute(x):
    layer = _Linear(x[0])
    before = layer(x[1])
    layer.gain = x[2]
    during = layer(x[1])
    del layer.gain
    return before * during + layer(x[3])


def objects_made_in_a_loop(x):
    t = 1.0
    for layer in [_Linear(w) for w in x]:
        t = np.sin(layer(t))
    return t


def object_chosen_by_the_data_is_changed(x):
    a, b = _Linear(x[0]), _Linear(x[1])
    larger = a if a.w > b.w else b
    larger.w = larger.w * x[2]
    return a.w * b.w


def object_is_changed_after_it_was_chosen(x):
    a, b = _Linear(x[0]), _Linear(x[1])
    larger = a if a.w > b.w else b
    a.w = x[2]
    return larger.w * x[3]


def objects_swap_on_each_pass(x):
    a, b = _Linear(x[0]), _Linear(x[1])
    for v in x:
        a.w = a.w * v + b.w
        a, b = b, a
    return a.w * b.w


def object_is_read_through_last_passes_name(x):
    total, old = 0.0, _Linear(x[0])
    for v in x:
        new = _Linear(v)
        total += old.w
        old = new
        new.w = new.w * total
    return total


def object_is_kept_from_one_pass(x):
    current = _Linear(x[0])
    best = _Linear(1.0)
    total = 0.0
    for v in x:
        current.w = current.w * v
        total += best.w
        if v < 0:
            best = current
    return total


@dataclasses.dataclass
class _Particle:
    position: float
    speed: float = 0.5
    trail: list = dataclasses.field(default_factory=list)
    scale: dataclasses.InitVar[float] = 1.0
    energy: float = dataclasses.field(init=False, default=0.0)

    def __post_init__(self, scale):
        self.energy = scale * self.speed**2

    def move(self, dt):
        self.trail.append(self.position)
        self.position += self.speed * dt


def dataclass_with_every_kind_of_field(x):
    p = _Particle(x[0], scale=x[1], speed=x[2])
    for dt in x:
        p.move(dt)
    return p.energy + sum(t * t for t in p.trail)


@dataclasses.dataclass(frozen=True, slots=True, order=True)
class _State:
    u: float
    v: float


def frozen_state_is_replaced(x):
    s = _State(x[0], x[1])
    for t in x:
        s = dataclasses.replace(s, u=s.u + t * s.v)
    return s.u * s.v


def dataclass_helpers(x):
    s = max(_State(x[0], x[1]), _State(x[2], x[3]))
    total = sum(getattr(s, field.name) for field in dataclasses.fields(s))
    return total * dataclasses.asdict(s)["u"] * dataclasses.astuple(s)[1]


def class_patterns(x):
    match _State(x[0], x[1]):
        case _State(u, v=v) if u > 0:
            return u * v
    return 0.0


class _Point(typing.NamedTuple):
    u: float
    v: float = 2.0

    def __add__(self, other):
        return _Point(self.u + other.u, self.v * other.v)

    @property
    def area(self):
        return self.u * self.v


def named_tuple_with_methods(x):
    return (_Point(x[0]) + _Point(*x[1:3]))._replace(u=x[3]).area


def named_tuple_made_from_an_array(x):
    return _Point._make(x[:2]).area * x[2]


def fields_of_a_named_tuple(x):
    p = _Point(x[0], x[1])
    return sum(getattr(p, name) ** 2 for name in p._fields)


class _Row(tuple):
    def __new__(cls, values):
        return super().__new__(cls, values)


class _Stack(list):
    def top(self):
        return self[-1]


class _Settings(dict):
    __getattr__ = dict.__getitem__


def subclasses_of_containers(x):
    return _Row(x)[0] * _Stack(x).top() * _Settings(rate=x[1]).rate


class _Rule(enum.Enum):
    LEFT, MIDDLE = 0.0, 0.5

    def node(self, a, b):
        return a + self.value * (b - a)


def enum_with_a_method(x):
    weights = {_Rule.LEFT: x[2], _Rule.MIDDLE: x[3]}
    return sum(weights[rule] * rule.node(x[0], x[1]) for rule in _Rule)


def enum_member_is_tested(x):
    rule = _Rule.MIDDLE
    return x[0] * rule.value if rule is _Rule.MIDDLE and rule != _Rule.LEFT else x[1]


class _Node:
    def __init__(self, value, parent=None):
        self.value, self.children = value, []
        self.parent = parent and weakref.ref(parent)
        if parent:
            parent.children.append(self)

    def total(self):
        above = self.parent().value if self.parent else 1.0
        return above * self.value + sum(child.total() for child in self.children)


def tree_with_weak_parents(x):
    root = _Node(x[0])
    _Node(x[2], _Node(x[1], root))
    return root.total()


def linked_list(x):
    head = None
    for v in x:
        head = types.SimpleNamespace(value=v, rest=head)
    total = 0.0
    while head is not None:
        total, head = total * head.value + 1, head.rest
    return total


def copies_of_an_object(x):
    layer = _Linear(x.copy())
    shallow, deep = copy.copy(layer), copy.deepcopy(layer)
    layer.w *= x
    return shallow.w @ deep.w


def class_defined_inside(x):
    class Scaled(_Linear):
        gain = x[0] * 2
        powers = [x[1] ** k for k in range(3)]

        def forward(self, t):
            return super().forward(t) * self.powers[2]

    return Scaled(x[2])(x[3])


class _Countdown:
    def __init__(self, value):
        self.value = value

    def __iter__(self):
        return self

    def __next__(self):
        self.value = self.value * 0.6
        if self.value < 0.3:
            raise StopIteration
        return self.value

    def __enter__(self):
        return self.value * 2

    def __exit__(self, *error):
        self.value = self.value**2


def iterator_and_context_manager(x):
    countdown = _Countdown(x[3])
    with countdown as doubled:
        total = doubled * x[0]
    return total + sum(countdown)


class _Metres(float):
    pass


def subclass_of_float(x):
    return _Metres(2.0) * x[0] * x[1]


def attribute_that_is_false(x):
    space = types.SimpleNamespace(same=x is None)
    return x[0] * (2.0 if hasattr(space, "same") else 3.0)


def objects_as_keys(x):
    a, b = _Linear(x[0]), _Linear(x[1])
    speeds = {a: x[2], b: x[3]}
    return sum(speeds[layer] * layer.w for layer in (a, b))


def objects_are_told_apart(x):
    layers = [_Linear(x[0]), _Linear(x[1]), _Linear(x[2])]
    return sum(a(b.w) for a in layers for b in layers if a is not b and a != b)
