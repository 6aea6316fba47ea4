"""Special methods and descriptors, which Python calls without being asked by name."""

import collections
import collections.abc
import enum
import functools
import math
import types

import numpy as np
from programs.classes import _Linear, _Point


class _Powers(dict):
    def __missing__(self, n):
        self[n] = self[n - 1] * self[1]
        return self[n]


def dict_fills_in_what_is_missing(x):
    return _Powers({1: x[0]})[3] + x[1]


class _Squares(collections.abc.Mapping):
    def __init__(self, **values):
        self.values_ = values

    def __getitem__(self, key):
        return self.values_[key] ** 2

    def __iter__(self):
        return iter(self.values_)

    def __len__(self):
        return len(self.values_)


def mapping_computes_its_values(x):
    return sum(_Squares(u=x[0], v=x[1]).values())


def mapping_is_unpacked_into_a_call(x):
    return _Point(**_Squares(u=x[0], v=x[1])).area + x[2]


def mapping_is_unpacked_into_a_dict(x):
    return {**_Squares(u=x[0]), "v": x[1]}["u"] + x[2]


class _Candidate:
    def __init__(self, w):
        self.w = w

    @functools.cached_property
    def cost(self):
        return np.sin(self.w) ** 2

    def __lt__(self, other):
        return self.cost < other.cost

    def __bool__(self):
        return bool(self.cost > 0)

    def __repr__(self):
        return f"Candidate({self.cost:.2f})"


def cached_property_is_read_twice(x):
    c = _Candidate(x[0])
    return c.cost * c.cost


def cache_is_filled_by_a_comparison(x):
    a, b = _Candidate(x[0]), _Candidate(x[1])
    with np.errstate(), open(__file__):
        return (a if a < b else b).cost + x[2]


def cache_is_filled_by_sorting(x):
    return sorted(map(_Candidate, x))[0].cost + x[2]


def cache_is_filled_by_a_test(x):
    c = _Candidate(x[0])
    try:
        return c.cost + x[2] if c else 0.0
    except ValueError:
        return 0.0


def cache_is_filled_by_hasattr(x):
    c = _Candidate(x[0])
    try:
        return c.cost + x[2] if hasattr(c, "cost") else 0.0
    except ValueError:
        return 0.0


def cache_is_filled_by_printing(x):
    c = _Candidate(x[0])
    print(c, end="\r")
    return c.cost + x[2]


class _Field:
    def __init__(self, values):
        self.values = values

    def __gt__(self, other):
        return self.values - other

    def __getitem__(self, k):
        return self.values[k] * 2

    def __setitem__(self, k, value):
        self.values[k] = value / 2

    def __len__(self):
        return len(self.values)

    def __array__(self, dtype=None, copy=None):
        return self.values * 2


def comparison_returns_a_number(x):
    try:
        return np.sum((_Field(x) > x[0]) ** 2) + x[1]
    except ValueError:
        return 0.0


def object_with_items(x):
    field = _Field(x.copy())
    field[0] *= field[1]
    field[1:] += x[:3]
    return sum(v * v for v in field) + next(reversed(field))


def numpy_converts_an_object(x):
    return np.sum(np.sin(_Field(x)))


class _Positive:
    def __set_name__(self, owner, name):
        self.name = "log_" + name

    def __get__(self, instance, owner=None):
        return np.exp(getattr(instance, self.name))

    def __set__(self, instance, value):
        setattr(instance, self.name, np.log(value))


class _Kernel:
    width = _Positive()
    at_one = functools.partialmethod(lambda self, t: t / self.width, 1.0)


def descriptors(x):
    k = _Kernel()
    k.width = x[0]
    k.width *= x[3]
    return k.width * k.log_width + k.at_one()


class _Proxy:
    def __init__(self, inner):
        self.__dict__["inner"] = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def __setattr__(self, name, value):
        setattr(self.inner, name, 2 * value)


def attributes_are_passed_on(x):
    proxy = _Proxy(_Linear(x[0]))
    proxy.w += x[1]
    return proxy.forward(x[2])


def fields_as_a_dict(x):
    space = types.SimpleNamespace(a=x[0])
    vars(space).update(b=x[1] * x[2])
    return math.prod(space.__dict__.values())


_SETTINGS = {"rate": 1.0}


class _Planet(enum.Enum):
    EARTH, MARS = (2.0,), (0.2,)

    def __init__(self, mass):
        self.mass = mass

    @property
    def pull(self):
        return _SETTINGS["rate"] * self.mass

    def weigh(self, amount):
        return self.pull * amount


class _OfTheClass:
    def __get__(self, instance, cls):
        return _SETTINGS["rate"] ** 2


class _Configured(type):
    @property
    def rate(cls):
        return 2 * _SETTINGS["rate"]


class _Model(metaclass=_Configured):
    squared_rate = _OfTheClass()


def members_of_an_enum_compute(x):
    _SETTINGS["rate"], _Planet.MARS.mass = x[0], x[1]
    return _Planet.MARS.weigh(x[2])


def property_of_an_enum(x):
    _SETTINGS["rate"] = x[0]
    return _Planet.EARTH.weigh(x[2])


def property_of_a_metaclass(x):
    _SETTINGS["rate"] = x[0]
    return _Model.rate * x[1]


def descriptor_read_from_its_class(x):
    _SETTINGS["rate"] = x[0]
    return _Model.squared_rate * x[1]


_MADE = collections.defaultdict(lambda: 3 * _SETTINGS["rate"])


def factory_from_outside(x):
    _MADE.clear()
    _SETTINGS["rate"] = x[0]
    return _MADE["a"] * _MADE.__getitem__("b") * x[1]


class _Label(str):
    pass


def text_with_an_attribute(x):
    label = _Label("a")
    label.weight = x[0]
    return label.weight * label.weight + x[1]


class _Pairs:
    def keys(self):
        return ["ab"]

    def __iter__(self):
        yield "ab"

    def __getitem__(self, key):
        return 3.0


def dict_of_a_mapping(x):
    return dict(_Pairs()).get("ab", 1.0) * x[0]


class _Doubling:
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, k):
        return self.items[k]

    def __rmul__(self, factor):
        return _Doubling([2 * factor * item for item in self.items])


def numpy_scalar_reads_a_sequence_as_an_array(x):
    pair = _Doubling([x[1], x[2]])
    return (x[0] * pair)[0] + (math.sin(x[3]) * pair)[1] + (float(x[0]) ** 2 * pair)[1]


class _Fitted:
    def __init__(self, level):
        self.level = level

    @property
    def slope(self):
        return self.unset if self.level > 1 else 2 * self.level


def property_is_missing_on_one_path(x):
    return getattr(_Fitted(x[0]), "slope", x[1]) * getattr(_Fitted(x[2]), "slope", x[3])


class _Scaled(collections.namedtuple("_Scaled", "a b")):
    def __rmul__(self, factor):
        return _Scaled(2 * factor * self.a, 2 * factor * self.b)


def sequences_are_operands_of_numpy(x):
    plain, scaled = collections.namedtuple("Pair", "a b")(x[1], x[2]), _Scaled(x[2], x[3])
    total = x[:2] * plain + x[0] * scaled + (x[0] + [x[1], x[3]]) ** 2 + ((x[1], 1.0) - x[2])
    return total @ np.sin(_Doubling([x[0], x[1]])) + (np.int64(2) * plain)[2] + (0.5 * scaled).a


class _Tripled:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.values)

    def __array_ufunc__(self, ufunc, method, *inputs):
        return 3 * ufunc(*[v.values if isinstance(v, _Tripled) else v for v in inputs])

    def __rmul__(self, other):
        return 7 * other * self.values


def operators_reach_a_ufunc_hook(x):
    wrapped = _Tripled(x)
    return np.sum(x * wrapped + x[0] * wrapped + float(x[1]) * wrapped + (wrapped - x[::-1]) ** 2)
