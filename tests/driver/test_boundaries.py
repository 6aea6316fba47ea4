"""No derivative is lost where arguments and results are taken apart and put together."""

import collections
import functools
import types

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from checking import compiler, is_static
from numpy.testing import assert_allclose

import s2s

X = np.array([1.0, 2.0])


@pytest.fixture(params=[{}, {"specialize": False}], ids=["static", "dynamic"], autouse=True)
def engine(request):
    with compiler(**request.param):
        yield request.param


def diagonal(x):
    return scipy.sparse.diags(x).tocsr()


class Scale:
    def __init__(self, link=None):
        self.w = 3.0
        self.link = link and link(self)

    def apply(self, x):
        return x * self.w


LINKS = {
    "method": lambda m: [m.apply],
    "partial": lambda m: [functools.partial(Scale.apply, m)],
    "closure": lambda m: [lambda x: m.w * x],
    "default": lambda m: [lambda x, m=m: m.w * x],
    "wrapped method": lambda m: [(lambda f: lambda x: f(x))(m.apply)],
}


def through_link(m):
    return m.link[0](2.0) ** 2


@pytest.mark.parametrize("link", LINKS)
def test_a_function_in_an_argument_reads_that_argument(link):
    model = Scale(LINKS[link])
    assert s2s.grad(through_link)(model).w == 24.0
    vector, unflatten = s2s.flatten(model)
    assert s2s.value_and_grad(lambda v: through_link(unflatten(v)))(vector + 1) == (64.0, [32.0])
    inside = s2s.grad(lambda t: t * s2s.grad(through_link)(Scale(LINKS[link])).w)
    assert inside(1.0) == 24.0


def test_a_method_of_a_later_part():
    inner = Scale()
    gradient = s2s.grad(lambda p: p["f"](2.0))({"f": inner.apply, "inner": inner})
    assert gradient["inner"].w == 2.0


def enclosing(holder, read):
    return [lambda x: read(holder).w * x]


def recursive(m):
    def apply(x, n=1):
        return apply(x, n - 1) if n else m.w * x

    return [apply]


UNSEEN_LINKS = {
    "deque": lambda m: collections.deque([m.apply]),
    "vectorize": lambda m: [np.vectorize(m.apply)],
    "list in a closure": lambda m: enclosing([m], lambda held: held[0]),
    "dict in a closure": lambda m: enclosing({"m": m}, lambda held: held["m"]),
    "object in a closure": lambda m: enclosing(types.SimpleNamespace(m=m), lambda held: held.m),
    "list in a partial": lambda m: [functools.partial(lambda held, x: held[0].w * x, [m])],
    "method of another": lambda m: [Delegate(m).apply],
    "recursive closure": recursive,
}


class Delegate:
    def __init__(self, model):
        self.model = model

    def apply(self, x):
        return self.model.w * x


def test_a_version_for_another_model_does_not_hide_a_way_back():
    link, gradient = UNSEEN_LINKS["list in a closure"], s2s.grad(through_link)
    assert gradient(Scale(lambda m: link(Scale()))).w == 0.0
    with pytest.raises(s2s.UnsupportedError, match="refers to the object that holds it"):
        gradient(Scale(link))


def test_a_version_for_separate_layers_does_not_untie_a_shared_one():
    gradient, layer = s2s.grad(lambda p: p[0]["w"] * p[1]["w"] ** 2), {"w": 2.0}
    assert gradient([layer, dict(layer)]) == [{"w": 4.0}, {"w": 8.0}]
    assert gradient([layer, layer]) == [{"w": 12.0}, {"w": 12.0}]


def test_stop_gradient_of_an_object_that_a_piece_is_given():
    def stopped(items, x):
        return s2s.stop_gradient(items), 2 * x

    def f(x):
        items = collections.deque([x])
        items.rotate()
        constants, y = stopped(items, x)
        return constants[0] + y

    assert s2s.grad(f)(1.0) == 2.0


@pytest.mark.parametrize("link", UNSEEN_LINKS.values(), ids=UNSEEN_LINKS)
def test_an_object_that_leads_back_unseen_is_refused_only_if_it_is_used(link):
    with pytest.raises(s2s.UnsupportedError, match="refers to the object that holds it"):
        s2s.grad(through_link)(Scale(link))
    assert s2s.grad(lambda m: m.w**2)(Scale(link)).w == 6.0


def test_a_dict_that_is_its_own_attributes():
    class Fields(dict):
        def __init__(self, **fields):
            super().__init__(fields)
            self.__dict__ = self

    assert s2s.grad(lambda p: p.w**2)(Fields(w=3.0)).w == 6.0


def overwrites_second(a, b):
    b["w"] = 5.0
    return a["w"] * a["v"]


def doubles_first(a, b):
    a["w"] = 2 * a["w"]
    return b["w"] ** 2


@pytest.mark.parametrize(("f", "argnums"), [(overwrites_second, 0), (doubles_first, (0, 1))])
def test_a_container_that_is_passed_twice_and_changed_is_refused(f, argnums):
    shared = {"w": 3.0, "v": 1.0}
    with pytest.raises(s2s.UnsupportedError, match="shares memory"):
        s2s.grad(f, argnums)(shared, shared)


def test_a_container_that_is_passed_twice_is_never_read_stale():
    shared = {"w": 3.0}
    with compiler(specialize=False), pytest.raises(s2s.UnsupportedError, match="shares memory"):
        s2s.grad(doubles_first)(shared, shared)


def test_parameters_may_be_stored_where_they_came_from():
    model = types.SimpleNamespace(parameters={"w": X.copy()})

    def loss(p):
        model.parameters["w"] = p["w"].copy()
        return np.sum(model.parameters["w"] * p["w"])

    assert_allclose(s2s.grad(loss)(model.parameters)["w"], 2 * X)


def test_state_that_a_loop_updates_still_compiles(engine):
    def run(m, n):
        for _ in range(n):
            m.w = m.w * 2
        return m.w

    assert s2s.grad(run)(Scale(), 5).w == 32.0
    assert engine or is_static(s2s.grad(run), Scale(), 5)


def test_a_series_as_the_result_counts_as_its_array():
    def squares(x):
        return pd.Series(x) ** 2

    assert_allclose(s2s.elementwise_grad(squares)(X), 2 * X)
    assert_allclose(s2s.jacobian(squares)(X), np.diag(2 * X))
    assert_allclose(s2s.jvp(squares, (X,), (X,))[1], 2 * X**2)


HIDING = [diagonal, lambda x: collections.deque([x**2]), lambda x: (v * v for v in x)]


@pytest.mark.parametrize("f", HIDING)
def test_a_result_that_hides_its_floats_is_not_taken_for_a_constant(f):
    for transform in (s2s.elementwise_grad, s2s.jacobian):
        with pytest.raises(TypeError, match="the result holds a"):
            transform(f)(X)
    with pytest.raises(TypeError, match="the result holds a"):
        s2s.elementwise_grad(lambda x: (x, f(x)))(X)
    _, pullback = s2s.vjp(lambda x: (x**2, f(x)), X)
    assert_allclose(pullback((np.ones(2), None))[0], 2 * X)
    with pytest.raises(TypeError, match="the result holds a"):
        pullback((None, np.ones((2, 2))))


def test_a_constant_object_in_the_result_is_ignored():
    assert_allclose(s2s.elementwise_grad(lambda x: (x**2, diagonal(X), f"{x}"))(X), 2 * X)


def test_a_tape_does_not_take_a_series_for_a_constant():
    @s2s.differentiable
    def gradient(x):
        with s2s.GradientTape() as tape:
            y = pd.Series(x) ** 2
        return tape.gradient(y, x)

    with pytest.raises(TypeError, match="the result holds a Series"):
        gradient(X)


def test_ints_that_jvp_is_asked_to_move_are_floats():
    assert s2s.jvp(lambda p: p[0] * p[1], ([1, 2],), ([1.0, 0.0],)) == (2.0, 2.0)
    assert s2s.jvp(np.sin, (0,), (1,)) == (0.0, 1.0)
    assert s2s.jvp(lambda x, n: sum(x for _ in range(n)), (2.0, 3), (1.0, 0)) == (6.0, 3.0)


def test_a_tangent_for_a_constant_is_not_dropped():
    product = s2s.tangent(lambda p: p["a"] * p["b"])
    assert product({"a": 3, "b": 2.0}, tangent={"a": 0.0, "b": 1.0}) == (6.0, 3.0)
    with pytest.raises(TypeError, match=r"tangent\['a'\] would move whole numbers"):
        product({"a": 3, "b": 2.0}, tangent={"a": 1.0, "b": 0.0})
    for primal in (pd.Series(X), np.ma.array(X), diagonal(X)):
        for tangent in (X, 2 * primal):
            with pytest.raises(TypeError, match="holds constant"):
                s2s.jvp(lambda p: p[0].sum(), ([primal],), ([tangent],))
    for primal in (pd.Series(X), diagonal(X)):
        assert s2s.jvp(lambda p: p.sum(), (primal,), (2 * primal,))[1] == pytest.approx(2 * X.sum())


def test_hvp_counts_negative_argnums_without_the_vector():
    product = s2s.hvp(lambda a, x: a * x**4, -1)
    assert product(2.0, 3.0, 5.0) == 2 * 12 * 9 * 5
    assert list(product.__signature__.parameters) == ["a", "x", "v"]
