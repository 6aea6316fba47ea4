"""`eval` and `exec` of text give the derivative of what the text computes."""

import numpy as np
import pytest
from checking import check

import s2s

X = np.array([0.7, -0.4, 1.3])


def reads_a_local(x):
    hidden = x[0] * x[1]  # noqa: F841
    return eval("np.sin(hidden)") * x[2]


def stores_in_a_container(x):
    case = {"bus": x}
    exec(f"case[{'copy'!r}] = case['bus'].copy() ** 2")
    return case["copy"] @ x


def keeps_locals_apart(x):
    outer, own = {"k": x[0], "x": x}, {}
    exec("k = k * 2\nsum = sum(x * x)", outer, own)
    return own["k"] * own["sum"] + outer["k"]


def assigns_before_it_raises(x):
    own = {"x": x, "y": 0.0}
    try:
        exec("y = x @ x\nx[5]", {}, own)
    except IndexError:
        return own["y"]


def loops_over_globals(x):
    return eval(" sum([v * k for v in x])", {"x": x, "k": x[1]})


@pytest.mark.parametrize(
    "f",
    [
        reads_a_local,
        stores_in_a_container,
        keeps_locals_apart,
        assigns_before_it_raises,
        loops_over_globals,
    ],
)
def test_text(f):
    check(f, X)


def test_text_that_defines_a_function_is_refused():
    def loss(x):
        exec("def f(): return x @ x\ny = f()", scope := {"x": x})
        return scope["y"]

    with pytest.raises(s2s.UnsupportedError, match="exec"):
        s2s.grad(loss)(X)
