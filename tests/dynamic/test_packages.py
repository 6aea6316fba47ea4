"""A varying value that is put in the state of an installed package is followed."""

import contextlib
import importlib
import sys
import weakref

import numpy as np
import pytest
import scipy.integrate
from checking import compiler
from numpy.testing import assert_allclose

import s2s
from s2s import versions

FILES = {
    "planets/__init__.py": """
from planets import state
from planets.state import TABLE, Body

def weight():
    return 2 * state.GRAVITY

def by_helper():
    return state.doubled()

def by_table():
    return 2 * TABLE["earth"][0]

def by_new_entry():
    return 2 * TABLE.get("moon", 0.0)

def by_new_global():
    return 2 * state.LATE

def by_object():
    return 2 * state.SETTINGS.gravity

def by_array():
    return 2 * state.FIELD.sum()

def by_class():
    return Body().weight()

def by_operator():
    return Body() * 2

def by_hook():
    return 2 * state.hook()

def by_local_import():
    from planets.state import GRAVITY
    return 2 * GRAVITY

def by_name():
    return 2 * getattr(state, "GRAVITY")

def height(time):
    return state.GRAVITY * time

def through(proxy):
    return 2 * proxy.gravity
""",
    "planets/state.py": """
import numpy as np

class Settings:
    gravity = 9.81

class Body:
    gravity = 9.81
    def __init__(self):
        self.load = 2 * self.gravity
    def weight(self):
        return self.load
    def __mul__(self, mass):
        return mass * self.gravity

GRAVITY, TABLE, SETTINGS, FIELD = 9.81, {"earth": [9.81]}, Settings(), np.ones(2)

def hook():
    return 9.81

def doubled():
    return 2 * GRAVITY

def set_gravity(gravity):
    global GRAVITY
    GRAVITY = gravity

def settings():
    return SETTINGS
""",
    "chain.py": "GRAVITY, TABLE = 9.81, {}\ndef f0():\n    return 2 * GRAVITY + TABLE.get(0, 0)\n"
    + "".join(
        f"def f{k}(go=False):\n    return f{k - 1}() if go else f{k // 2}()\n"
        for k in range(1, 2000)
    ),
    "rockets.py": "import planets\ndef thrust():\n    return planets.weight()\n",
}


@pytest.fixture
def planets(tmp_path, monkeypatch):
    for name, text in FILES.items():
        path = tmp_path / "site-packages" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    yield importlib.import_module("planets")
    for name in ("planets", "planets.state", "rockets", "chain"):
        sys.modules.pop(name, None)


def set_global(planets, g):
    planets.state.GRAVITY = g


def set_item(planets, g):
    planets.TABLE["earth"][0] = g


def set_entry(planets, g):
    planets.state.FIELD[0] = g


CASES = {
    "global": (set_global, lambda p: p.weight()),
    "helper": (set_global, lambda p: p.by_helper()),
    "local import": (set_global, lambda p: p.by_local_import()),
    "by name": (set_global, lambda p: p.by_name()),
    "other package": (set_global, lambda p: importlib.import_module("rockets").thrust()),
    "setter": (lambda p, g: p.state.set_gravity(g), lambda p: p.weight()),
    "vars": (lambda p, g: vars(p.state).update(GRAVITY=g), lambda p: p.weight()),
    "new global": (lambda p, g: setattr(p.state, "LATE", g), lambda p: p.by_new_global()),
    "item": (set_item, lambda p: p.by_table()),
    "new entry": (lambda p, g: p.TABLE.update(moon=g), lambda p: p.by_new_entry()),
    "object": (lambda p, g: setattr(p.state.settings(), "gravity", g), lambda p: p.by_object()),
    "array": (set_entry, lambda p: p.by_array()),
    "class": (lambda p, g: setattr(p.Body, "gravity", g), lambda p: p.by_class()),
    "constructor": (lambda p, g: setattr(p.Body, "gravity", g), lambda p: p.Body().load),
    "operator": (lambda p, g: setattr(p.Body, "gravity", g), lambda p: p.by_operator()),
    "hook": (lambda p, g: setattr(p.state, "hook", lambda: g), lambda p: p.by_hook()),
    "solver": (set_global, lambda p: scipy.integrate.quad(p.height, 0.0, 2.0)[0]),
}


@pytest.mark.parametrize("case", CASES)
def test_state_of_a_package_is_followed(planets, case):
    store, read = CASES[case]

    def f(g):
        with contextlib.suppress(AttributeError):
            read(planets)  # first with the constant, so that what is remembered of it is stale
        store(planets, g * g)
        return read(planets)

    allowed = [s2s.UnsupportedError] * (case == "solver")
    with contextlib.suppress(*allowed):
        assert_allclose(s2s.grad(f)(3.0), 12.0)
        assert_allclose(s2s.jvp(f, (3.0,), (1.0,))[1], 12.0)
        assert_allclose(s2s.grad(s2s.grad(f))(3.0), 4.0)


def test_a_global_behind_a_long_chain_of_calls(planets):
    chain = importlib.import_module("chain")

    def f(g):
        chain.GRAVITY = g
        return chain.f1999()

    assert s2s.grad(f)(3.0) == 2.0


def test_a_container_behind_a_long_chain_of_calls(planets):
    chain = importlib.import_module("chain")

    def f(g):
        id(g)  # this makes dynamic calls
        chain.TABLE[0] = g * g
        return chain.f1999()

    assert [s2s.grad(f)(g) for g in (3.0, 4.0)] == [6.0, 8.0]


def test_weak_proxies(planets):
    dead, second = weakref.proxy(planets.Body()), "{1}"

    def f(g):
        body = planets.Body()
        body.gravity = g
        return planets.through(weakref.proxy(body))

    with contextlib.suppress(s2s.UnsupportedError):
        assert s2s.grad(f)(3.0) == 2.0
    assert s2s.grad(lambda x: x * len(second.format([dead], np.size(x))))(3.0) == 1.0


def test_a_function_that_a_package_defines_at_each_call_is_compiled_once(installed, monkeypatch):
    optimize = pytest.importorskip("scipy.optimize")
    package = installed("""
        def root(solver, a):
            def residual(x, a):
                return x**3 - a

            return solver(residual, 1.0, args=(a,))
    """)
    gradient = s2s.grad(lambda a: package.root(optimize.newton, a))
    for a in (7.1, 7.2, 7.3):
        gradient(a)
    monkeypatch.setattr(versions, "_compile", None)
    assert gradient(7.4) == pytest.approx(7.4 ** (-2 / 3) / 3)


def test_what_a_module_computes_or_a_default_holds(installed):
    package = installed("""
        settings = {"gravity": 9.8}

        def __getattr__(name):
            if name != "GRAVITY":
                raise AttributeError(name)
            return settings["gravity"]

        def scaled(t, options={"factor": 1.0}):
            return options["factor"] * t
        """)

    def through_the_module(x):
        package.settings["gravity"] = x
        return package.GRAVITY**2

    def through_a_default(x):
        package.scaled.__defaults__[0]["factor"] = x
        return package.scaled(3.0)

    assert s2s.value_and_grad(through_the_module)(0.5) == (0.25, 1.0)
    assert s2s.value_and_grad(through_a_default)(0.5) == (1.5, 3.0)


def test_a_value_in_a_context_variable(installed):
    package = installed("""
        import contextvars

        scale = contextvars.ContextVar("scale", default=1.0)

        def scaled(t):
            return scale.get() * t
        """)

    def f(x):
        token = package.scale.set(x)
        result = package.scaled(3.0)
        package.scale.reset(token)
        return result

    assert s2s.grad(f)(0.5) == 3.0


def test_a_metaclass_calls_the_class_through_super():
    class Counting(type):
        def __call__(cls, *args):
            made = super().__call__(*args)
            made.twice = 2 * made.value
            return made

    class Box(metaclass=Counting):
        def __init__(self, value):
            self.value = value**2

    assert s2s.grad(lambda x: Box(x).twice)(3.0) == 12.0


def test_a_class_of_a_package_that_changes_between_calls(installed, monkeypatch):
    package = installed(
        """
        class Base:
            def __mul__(self, x):
                return 2.0 * x
        class Scale(Base):
            def __init__(self, x):
                self.x = x
        """
    )
    monkeypatch.setitem(sys.modules, "package", package)

    @s2s.grad
    def gradient(x):
        scale = package.Scale(x)
        return scale * scale.x

    with compiler(specialize=False):
        assert [gradient(1.5) for _ in range(3)] == [2.0] * 3
        package.Base.__mul__ = lambda self, x: 3.0 * x
        assert gradient(1.5) == 3.0
        package.Scale.__mul__ = lambda self, x: 4.0 * x
        assert gradient(1.5) == 4.0
        package.Scale.x = property(lambda self: self.y**2, lambda self, x: vars(self).update(y=x))
        assert gradient(1.5) == 12.0
        del package.Scale.__mul__
        assert gradient(1.5) == 9.0
