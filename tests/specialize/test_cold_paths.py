"""What cannot be compiled costs nothing until it runs, and is right when it does."""

import heapq
import warnings

import numpy as np
import pytest
from checking import check, is_static
from numpy.testing import assert_allclose

import s2s

X = np.array([0.7, 0.4, 1.3])


def with_a_rare_arm(x):
    if x[0] > 10:
        return heapq.nsmallest(1, list(x))[0] ** 2
    return x @ x


def with_a_message(x):
    if np.any(x < 0):
        raise ValueError("negative: {}".format(", ".join(sorted(map(str, x)))))
    return np.sum(np.sqrt(x))


def with_a_handler(x):
    try:
        return np.sum(np.linalg.cholesky(np.diag(x)))
    except np.linalg.LinAlgError:
        return np.sum(x**3)


def test_an_arm_that_is_not_taken_leaves_the_rest_compiled(monkeypatch):
    monkeypatch.setattr("s2s.specialize.cold_paths._taken", set())  # other tests call `nsmallest`
    gradient = s2s.grad(with_a_rare_arm)
    assert_allclose(gradient(X), 2 * X)
    assert not gradient.explain(X).dynamic
    assert_allclose(gradient(np.array([11.0, 3.0, 4.0])), [0, 6, 0])
    assert_allclose(gradient(X), 2 * X)


def test_an_error_keeps_its_message():
    gradient = s2s.grad(with_a_message)
    assert is_static(gradient, X)
    with pytest.raises(ValueError, match="negative: -0.4, -0.7, -1.3"):
        gradient(-X)


def test_a_handler_runs_when_something_raises():
    gradient = s2s.grad(with_a_handler)
    assert is_static(gradient, X)
    assert_allclose([gradient(X), gradient(-X)], [0.5 / np.sqrt(X), 3 * X**2])


def test_effects_before_a_rare_arm_happen_once(capsys):
    def noisy(x):
        print("called")
        return with_a_rare_arm(x)

    assert_allclose(s2s.grad(noisy)(np.array([11.0, 3.0, 4.0])), [0, 6, 0])
    assert capsys.readouterr().out == "called\n"


def test_a_custom_rule_in_a_loop_is_compiled():
    @s2s.custom_jvp
    def softplus(x):
        return np.log1p(np.exp(x))

    softplus.defjvp(lambda x, d_x: (softplus(*x), d_x[0] / (1 + np.exp(-x[0]))))

    def repeated(x):
        for _ in range(5):
            x = softplus(x) - 0.5
        return x

    check(repeated, X, static=True)


def test_a_root_in_a_loop_is_compiled():
    optimize = pytest.importorskip("scipy.optimize")

    def cube_roots(x):
        total = 0.0
        for a in x:
            total += optimize.brentq(lambda r, a=a: r**3 - a, 0.0, 2.0, xtol=1e-14)
        return total

    assert_allclose(s2s.grad(cube_roots)(X), X ** (-2 / 3) / 3)
    assert not s2s.grad(cube_roots).explain(X).dynamic


def test_a_wrapper_that_a_package_makes_with_exec(installed):
    package = installed(
        """
        def _wrapped(function):
            scope = {"function": function}
            text = "def wrapper(x, scale=2.0):\\n    return function(x, scale)"
            exec(text, scope)
            scope["wrapper"].__source__ = text
            return scope["wrapper"]

        @_wrapped
        def energy(x, scale):
            return scale * (x @ x)
        """
    )
    assert_allclose(s2s.grad(lambda x: package.energy(x))(X), 4 * X)


def test_a_formatted_message_needs_no_cold_path():
    def doubled(x):
        if len(x) != 3:
            raise ValueError("{} entries, not {wanted:02d}".format(len(x), wanted=3))  # noqa: UP032
        x *= 2  # so the code cannot start afresh
        return x @ x

    gradient = s2s.grad(doubled)
    assert is_static(gradient, X.copy())
    assert_allclose(gradient(X.copy()), 8 * X)
    with pytest.raises(ValueError, match="4 entries, not 03"):
        gradient(np.ones(4))


@pytest.mark.parametrize("is_undone", [True, False])
def test_a_filter_of_warnings_is_an_effect_only_if_it_lasts(is_undone):
    def quietly(x):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return with_a_handler(x)

    def silencing(x):
        warnings.simplefilter("ignore")
        return with_a_handler(x)

    gradient = s2s.grad(quietly if is_undone else silencing)
    assert is_static(gradient, X) == is_undone
    assert_allclose(gradient(X), 0.5 / np.sqrt(X))
    assert_allclose(gradient(-X), 3 * X**2)


def test_an_arm_that_stores_a_message_and_gives_up_is_cold():
    def roots(x, report):
        if x[0] < 0:
            report["error"] = "{:.1f} is negative".format(x[0])  # noqa: UP032
            return None
        return np.sqrt(x)

    def total(x):
        found = roots(x, report := {"error": 0})
        return np.sum(x * x) if report["error"] else np.sum(found)

    gradient = s2s.grad(total)
    assert is_static(gradient, X)
    assert_allclose(gradient(X), 0.5 / np.sqrt(X))
    assert_allclose(gradient(-X), -2 * X)


def strictly(x):
    with np.errstate(invalid="raise"):
        _checked = np.log(x)
    return x[0] ** 2


def as_errors(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        _checked = np.log(x)
    return x[0] ** 2


@pytest.mark.parametrize(("f", "error"), [(strictly, FloatingPointError), (as_errors, Warning)])
def test_an_unused_result_is_computed_where_its_warning_is_an_error(f, error):
    for gradient in s2s.grad(f), s2s.grad(lambda x: heapq.heapify([]) or f(x)):
        assert_allclose(gradient(X), [1.4, 0, 0])
        with pytest.raises(error):
            gradient(-X)


def test_recorded_warnings_are_those_of_the_plain_call():
    def counting(x):
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            _checked = np.log(x)
        return x[1] * (1 + len(heard))

    assert_allclose(s2s.grad(counting)(-X), [0, 2, 0])


def test_a_trial_leaves_the_filters_of_warnings_as_they_were():
    def clipped_roots(x):
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("error", DeprecationWarning)
            total = np.sum(np.sqrt(np.maximum(x, 0)))
        return total * (1 + len(heard))

    before = list(warnings.filters)
    assert_allclose(s2s.grad(clipped_roots)(np.array([-1.0, 4.0])), [0, 0.25])
    assert warnings.filters == before


def test_a_key_that_cannot_be_hashed_goes_to_its_handler():
    def loss(x):
        try:
            return x[0] * ([1] in {"a": 1})
        except TypeError:
            return x @ x

    check(loss, X, static=True)


def overwrites_a_placeholder(x, times, controls):
    last = "nothing"
    for time, control in zip(times * x[0], controls, strict=False):
        last = np.sin(time) * x if control is None else control
    return x[1] if isinstance(last, str) else np.sum(last)


def test_a_loop_that_overwrites_a_placeholder_compiles():
    times, controls = np.linspace(0, 1, 300), [None] * 200
    gradient = s2s.grad(overwrites_a_placeholder)
    angle = times[199] * X[0]
    expected = np.sin(angle) + np.array([np.cos(angle) * times[199] * X.sum(), 0, 0])
    assert_allclose(gradient(X, times, controls), expected)
    assert gradient.source(X, times, controls).count("np.sin") == 1
    assert not gradient.explain(X, times, controls).dynamic
    assert_allclose(gradient(X, times[:0], controls), [0, 1, 0])


def test_a_list_of_none_that_is_filled_while_it_is_looped_over():
    def loss(x):
        items, total = [None] * 5, 0.0
        for k, item in enumerate(items):
            total = total + (x[0] if item is None else item * x[1])
            if k < 4:
                items[4] = total
        return total

    check(loss, X)


def test_source_where_only_a_cold_path_returns_a_number():
    def loss(x):
        if x > 0:
            return heapq.nlargest(2, [x * x, -1.0])[0]

    assert "def " in s2s.grad(loss).source(3.0)
    assert s2s.grad(loss)(3.0) == 6.0
