"""Libraries ask what a value is by trying it, and keep their options in sets and ordered dicts."""

import collections
import logging
import marshal
import math
import warnings

import numpy as np
import pytest
from checking import check, is_static

import s2s

LOG = logging.getLogger("duck")
WEIGHTS = collections.OrderedDict(a=1.5, b=2.5)


def magnitude(x):
    try:
        x = x.magnitude
    except AttributeError as error:
        if x is None:
            raise TypeError(error) from error
    else:
        x = 2 * x
    return x * x


def count(x):
    try:
        n = len(x)
    except TypeError:
        n = 1
    return np.sum(x) ** (n + 1)


def first(x):
    try:
        x = x[0]
    except TypeError:
        return 2 * x
    except IndexError:
        return 3 * x
    return 4 * x


def listed(x):
    items = list(x) if np.iterable(x) else [x]
    return items[-1] ** 2


def optional_function(x):
    try:
        return math.no_such_function(x)
    except AttributeError:
        return np.sum(x) * getattr(math, "no_such_number", 2.0)


def outer_handler(x):
    try:
        try:
            return {"a": x}["b"]
        except ValueError:
            return x
    except KeyError:
        return x * x


def by_class_name(x):
    return x * (2 if x.__class__.__name__ == "float" else 3)


def ordered(x):
    terms = collections.OrderedDict((name, w * x) for name, w in WEIGHTS.items())
    return sum(terms.values()) * terms["a"]


@pytest.mark.parametrize("x", [1.5, np.float64(1.5), np.array([1.5, 0.5])], ids=repr)
@pytest.mark.parametrize(
    "f",
    [magnitude, count, first, listed, optional_function, outer_handler, by_class_name, ordered],
)
def test_it_compiles_whole(f, x):
    check(f, x)
    assert is_static(s2s.jacobian(f), x)


def test_a_set_is_read_again_when_it_changes():
    def f(x, options):
        extra = options - {"a": 0}.keys()
        return x * len(extra) + (x * x if "a" in options and options.issuperset(["b"]) else 0)

    gradient, options = s2s.grad(f), {"a"}
    assert gradient(1.5, options) == 0 and is_static(gradient, 1.5, options)
    options.add("b")
    assert gradient(1.5, options) == 4


def test_a_set_of_the_caller_is_changed_in_place():
    def f(x, seen):
        seen |= {"b"}
        return x * len(seen)

    assert s2s.grad(f)(1.5, seen := {"a"}) == 2 and seen == {"a", "b"}


class Scaling:
    def __init__(self):
        self.factor = 1.0

    def __enter__(self):
        self.factor = 2.0

    def __exit__(self, *error):
        self.factor = 3.0


def past_a_manager(x, fail):
    scaling = Scaling()
    try:
        with scaling:
            fail(x)
    except (KeyError, AttributeError):
        pass
    return scaling.factor * x


def past_a_generator(x, fail):
    def factors():
        try:
            yield 1.0
        except (KeyError, AttributeError):
            yield 2.0

    factor = 3.0
    try:
        for k in factors():
            factor = fail(x) if k == 1 else k
    except (KeyError, AttributeError):
        pass
    return factor * x


def past_a_finally(x, fail):
    factor = 1.0
    try:
        try:
            fail(x)
        except (KeyError, AttributeError):
            fail(x)
        finally:
            factor = 3.0
    except (KeyError, AttributeError):
        pass
    return factor * x


@pytest.mark.parametrize("fail", [lambda x: {}["a"], lambda x: x.unit], ids=["key", "attribute"])
@pytest.mark.parametrize("f", [past_a_manager, past_a_generator, past_a_finally])
def test_a_certain_exception_takes_its_real_way(f, fail):
    assert s2s.grad(f)(1.5, fail) == 3.0


def wary(x):
    LOG.debug("at %s", x)
    if x > 5:
        warnings.warn("out of range", stacklevel=2)
    try:
        return 1 / x
    except ZeroDivisionError:
        return 0.0


def test_messages_that_are_not_shown_leave_a_handler_compiled(caplog):
    gradient = s2s.grad(wary)
    assert gradient(2.0) == -0.25 and is_static(gradient, 2.0)
    with caplog.at_level(logging.DEBUG, "duck"):
        assert gradient(2.0) == -0.25
    assert caplog.messages == ["at 2.0"]
    with pytest.warns(UserWarning, match="out of range") as shown:
        assert gradient(10.0) == pytest.approx(-0.01)
    assert len(shown) == 1


@pytest.mark.parametrize("name", ["__call__", "__name__", "__dict__", "mro", "__len__", "real"])
@pytest.mark.parametrize(
    "made",
    [lambda x: x, lambda x: 1.5, np.atleast_1d, lambda x: [x], lambda x: (x,), lambda x: {"a": x}],
    ids=["float", "constant", "array", "list", "tuple", "dict"],
)
def test_an_instance_lacks_what_only_its_class_has(made, name):
    def f(x):
        return x * (2.0 if hasattr(made(x), name) else 3.0)

    assert s2s.grad(f)(1.0) == f(1.0)


def test_a_field_of_a_built_in_object_is_no_method():
    def f(x):
        has_defaults = (lambda: x).__defaults__ is not None
        has_factory = collections.defaultdict().default_factory is not None
        return x * (1 + has_defaults + 2 * has_factory)

    assert s2s.grad(f)(1.0) == 1.0


class Forwarding:
    def __init__(self, x):
        self.x = x

    @property
    def scale(self):
        raise AttributeError("scale")

    @property
    def bonus(self):
        if self.x < 2:
            raise AttributeError("bonus")
        return 5.0

    def __getattr__(self, name):
        if name != "scale":
            raise AttributeError(name)
        return 3.0


def stopping():
    raise StopIteration
    yield


def closing(cell):
    try:
        yield 1.0
    finally:
        cell[0] = 5.0


def closed_by_an_error(x):
    cell = [1.0]
    try:
        for item in closing(cell):
            len(item)
    except TypeError:
        return cell[0]


def raising(cls, *args):
    raise cls(*args)


@pytest.mark.parametrize(
    "factor",
    [
        lambda x: Forwarding(x).scale,
        lambda x: getattr(Forwarding(x), "bonus", 7.0) + hasattr(Forwarding(x), "other"),
        lambda x: len(Forwarding(x)),
        lambda x: (np.asarray(x) != None) * 2,  # noqa: E711
        lambda x: map(abs, x) and 2,
        lambda x: [1] in {1, 2},
        lambda x: raising(OSError, 2, "no such file"),
        lambda x: sum(stopping()),
        lambda x: sum(k * item for k, item in enumerate({32, 16, 8, 0, 24} | {40})),
        lambda x: (np.shape(x).__class__ is tuple) + (range(int(x)).__class__ is range),
        closed_by_an_error,
    ],
)
def test_the_same_handler_runs_as_in_the_plain_call(factor):
    def f(x):
        try:
            return x * factor(x)
        except AttributeError:
            return x * 11
        except TypeError:
            return x * 13
        except (FileNotFoundError, RuntimeError):
            return x * 17
        except (OSError, StopIteration):
            return x * 19

    assert s2s.grad(f)(1.5) == f(1.5) / 1.5


def test_a_constant_set_has_the_order_that_cached_bytecode_gave_it():
    def weighted(x):
        return x * sum(k * item for k, item in enumerate({32, 16, 8, 0, 24} | {40}))

    weighted.__code__ = marshal.loads(marshal.dumps(weighted.__code__))
    assert s2s.grad(weighted)(1.0) == weighted(1.0)
