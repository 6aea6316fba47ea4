"""What a user reads when a derivative cannot be had, or when their own code fails."""

import struct
import traceback

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

X = np.array([0.7, -0.4, 1.3])
MODES = [s2s.grad, s2s.jacfwd, s2s.hessian, lambda f: lambda x: s2s.jvp(f, (x,), (x,))[1]]


def packed(value):
    return struct.unpack("d", struct.pack("d", value))[0]


def model(weights):
    return weights[0] * packed(weights[1])


def refusal(derivative, *args):
    with pytest.raises(s2s.UnsupportedError) as caught:
        derivative(*args)
    return str(caught.value)


@pytest.mark.parametrize("mode", MODES)
def test_it_shows_the_calls_the_line_and_the_way_out(mode):
    text = refusal(mode(model), X)
    assert text.startswith("no derivative is known for `struct.pack`")
    assert f'File "{__file__}", line {packed.__code__.co_firstlineno + 1}, in packed' in text
    assert text.index("in model") < text.index("in packed")
    assert f'struct.pack("d", value))[0]\n{" " * 30}{"^" * 23}\n' in text
    assert "`value` depends on" in text and "register_jvp" in text and "stop_gradient" in text


def test_it_names_the_input():
    assert "depends on `weights`" in refusal(s2s.grad(model), X)


def test_it_lists_every_blocker():
    def f(x):
        a = packed(x[0])
        b = float(str(x[1]))
        return a * b

    text = refusal(s2s.grad(f), X)
    assert "struct.pack" in text and "float(str(x[1]))" in text


def test_a_keyword_that_a_rule_lacks_is_named():
    assert "`signature=`" in refusal(s2s.grad(lambda t: np.sin(t, signature="d->d")), 1.0)


@pytest.mark.parametrize("mode", MODES)
def test_the_users_handler_does_not_swallow_it(mode):
    def f(x):
        try:
            return model(x)
        except BaseException:
            return x[0]

    assert "struct.pack" in refusal(mode(f), X)


def never_taken(x):
    return packed(x[0]) if x[0] > 100 else x @ x


def only_tested(x):
    return x @ x if packed(x[0]) > 0 else 0.0


def only_shown(x):
    print(f"{packed(x[0]):.2f}", str(x))
    return x @ x


def overwritten(x):
    y = packed(x[0])
    y = x @ x
    return y


def given_a_constant(x):
    return x @ x * packed(1.0)


def gives_an_int(x):
    return x @ x * round(packed(x[0]))


@pytest.mark.parametrize(
    "f", [never_taken, only_tested, only_shown, overwritten, given_a_constant, gives_an_int]
)
def test_code_that_no_derivative_passes_through_just_runs(f):
    assert_allclose(s2s.grad(f)(X), 2 * X)
    assert_allclose(s2s.hessian(f)(X), 2 * np.eye(3))


def test_aux_and_other_arguments_need_no_derivative():
    gradient, aux = s2s.grad(lambda x, t: (x @ x * packed(t), model(x)), has_aux=True)(X, 2.0)
    assert_allclose([*gradient, aux], [*(4 * X), model(X)])


def test_a_refusal_does_not_affect_other_functions():
    refusal(s2s.grad(lambda x: np.cumsum(np.array([x[0], x[1], None])[:2])[1]), X)
    assert_allclose(s2s.grad(only_tested)(X), 2 * X)


def test_a_write_to_inputs_that_overlap_is_refused():
    def f(a, b):
        a[0] = 0.0
        return a @ b

    x = X.copy()
    assert "Pass a copy" in refusal(s2s.grad(f, (0, 1)), x, x)


def checked(x):
    if x[0] > 0:
        raise ArithmeticError("too large", x[0])  # here
    return x[0]


def out_of_range(x):
    return x[0] * x[len(x)]  # here


def divides_by_zero(x):
    return float(x[0]) / (len(x) - 3)  # here


def shapes_differ(x):
    return np.sum(x + np.ones(len(x) + 1))  # here


def key_is_missing(x):
    return {"a": x[0]}["b"]  # here


def name_is_missing(x):
    return x[0] * nowhere  # noqa: F821  # here


def attribute_is_missing(x):
    return x.nothing  # here


def variable_is_unset(x):
    if x[0] < 0:
        y = x[1]
    return y  # here


def value_is_none(x):
    scale = x[1] if x[0] < 0 else None
    return x[0] * scale  # here


def arguments_do_not_fit(x):
    return checked(x, 2)  # here


def too_many_to_unpack(x):
    a, b = x  # here
    return a * b


def matrix_is_singular(x):
    return np.linalg.solve(np.outer(x, np.zeros(3)), x)[0]  # here


def writes_what_is_read_only(x):
    np.broadcast_to(x, (2, 3))[0] = 1.0  # here
    return x[0]


def iterator_is_empty(x):
    return next(v for v in x if v > 5)  # here


@pytest.mark.parametrize("mode", [s2s.value_and_grad, MODES[-1]])
@pytest.mark.parametrize(
    "f",
    [
        checked,
        out_of_range,
        divides_by_zero,
        shapes_differ,
        key_is_missing,
        name_is_missing,
        attribute_is_missing,
        variable_is_unset,
        value_is_none,
        arguments_do_not_fit,
        too_many_to_unpack,
        matrix_is_singular,
        writes_what_is_read_only,
        iterator_is_empty,
    ],
)
def test_the_users_exception_keeps_its_type_and_leads_to_their_line(mode, f):
    with pytest.raises(Exception) as plain:
        f(X.copy())
    with pytest.raises(plain.type) as caught:
        mode(f)(X.copy())
    frames = traceback.extract_tb(caught.tb)
    assert [frame for frame in frames if frame.filename == __file__][-1].line.endswith("# here")


def test_an_exception_keeps_its_arguments():
    with pytest.raises(ArithmeticError) as caught:
        s2s.grad(checked)(X)
    assert caught.value.args == ("too large", 0.7)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: s2s.grad(np.sin)(X), TypeError, "scalar.*`jacobian`.*`elementwise_grad`"),
        (lambda: s2s.grad(lambda t: t * 1j)(1.0), TypeError, "real result"),
        (lambda: s2s.grad(lambda t: None)(1.0), TypeError, "scalar result"),
        (lambda: s2s.grad(3.0), TypeError, "needs a function"),
        (lambda: s2s.grad(lambda label: 1.0)("a"), TypeError, "`label`, a str"),
        (lambda: s2s.grad(model, argnums=1)(X), TypeError, "argnums"),
        (lambda: s2s.grad(model, argnames="bias")(X), (TypeError, ValueError), "argnames"),
        (lambda: s2s.grad(model, argnums=(0, 0))(X), ValueError, "twice"),
        (lambda: s2s.grad(model, backend="cuda"), ValueError, "backend"),
        (lambda: s2s.grad(np.sum, has_aux=True)(X), TypeError, "pair"),
        (lambda: s2s.tangent(np.sin)(X), TypeError, "`tangent=`"),
        (lambda: s2s.tangent(np.sin)(X, tangent=X[:2]), ValueError, "tangent.*shape"),
        (lambda: s2s.adjoint(np.sin)(X, cotangent=X[:2]), ValueError, "cotangent.*shape"),
        (lambda: s2s.jvp(np.sin, X, X), TypeError, "tuple"),
        (lambda: s2s.jvp(len, ({"a": X},), ({"b": X},)), ValueError, "structure"),
        (lambda: s2s.hvp(np.sum)(X), TypeError, "vector"),
    ],
)
def test_wrong_use_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_value_that_is_sent_into_an_older_generator():
    def doubler():
        y = 0.0
        while True:
            y = 2 * (yield y)

    next(running := doubler())
    with pytest.raises(s2s.UnsupportedError, match="generator.send"):
        s2s.grad(lambda x: running.send(x) * x)(0.3)


def test_a_call_over_several_lines_is_shown_by_its_first():
    def f(x):
        return np.frombuffer(
            x.tobytes(),
            count=len(
                x.tobytes(),
            )
            // 8,
        ).sum()

    with pytest.raises(s2s.UnsupportedError, match=r"return np.frombuffer\("):
        s2s.grad(f)(np.ones(2))
