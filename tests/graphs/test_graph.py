import functools
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

X = np.array([0.3, -0.2, 0.9])
WEIGHTS = np.array([1.0, 2.0, 3.0])
RNG = np.random.default_rng(0)


def textbook(x):
    square = x**2
    product = np.log(square) * np.sin(x)
    return product + 1 / x


def energy(position, stiffness):
    stretch = np.zeros(len(position) - 1)
    for i in range(len(stretch)):
        stretch[i] = position[i + 1] - position[i]
    if stiffness > 1:
        scale = stiffness
    elif stiffness < 0:
        raise ValueError("negative")
    else:
        scale = 1.0
    return 0.5 * scale * np.sum(stretch**2)


def names_before(graph, name):
    """The names of the nodes that the last node called `name` depends on, at any distance."""
    nodes = graph.nodes
    pending = [[n.number for n in nodes if name in (n.name, n.role)][-1]]
    for number in pending:
        pending += [a for a, b in graph.edges if b == number and a not in pending]
    return {nodes[number].name for number in pending[1:]}


def test_the_listing_has_the_users_names():
    assert repr(s2s.graph(textbook, 2.0)).split("\n    ") == [
        "textbook:",
        "x: float",
        "square = x ** 2",
        "v1 = np.log(square)",
        "v2 = np.sin(x)",
        "product = v1 * v2",
        "v3 = 1 / x",
        "return product + v3",
    ]
    edges = {(0, 1), (1, 2), (0, 3), (2, 4), (3, 4), (0, 5), (4, 6), (5, 6)}
    assert set(s2s.graph(textbook).edges) == edges


def test_values_tangents_and_adjoints():
    graph, slope = s2s.graph(textbook, 2).evaluated(), s2s.grad(textbook)(2.0)
    assert_allclose(graph["x"][:3], (2, 1, slope))
    assert_allclose(graph["square"][:3], (4, 4, np.sin(2) / 4))
    assert_allclose(graph["v2"][:3], (np.sin(2), np.cos(2), np.log(4)))
    assert_allclose(graph["return"][:3], (textbook(2.0), slope, 1))
    assert "value 4\\ntangent 4\\nadjoint 0.227324" in graph.to_dot()


def test_loops_and_branches_are_clusters():
    graph = s2s.graph(energy)
    titles = ["for i in range(len(stretch))", "if stiffness > 1", "elif stiffness < 0", "else"]
    assert re.findall(r'subgraph cluster_\d+ \{\s+label="(.*)"', graph.to_dot()) == titles
    assert graph.to_mermaid().count("subgraph") == graph.to_mermaid().count(" end\n") == 4
    assert graph.to_dot().count("dashed") == graph.to_mermaid().count("-.->") == 1


def test_writes_and_chosen_directions():
    graph = s2s.graph(energy, X, 3.0).evaluated((0, 1), tangent=(WEIGHTS, 0.0), cotangent=2.0)
    assert_allclose(graph["stretch"].tangent, np.diff(WEIGHTS))
    assert_allclose(graph["stretch"].adjoint, 6 * np.diff(X))
    assert graph["stretch"].passes == 2
    assert_allclose(graph["position"].adjoint, 2 * s2s.grad(energy)(X, 3.0))
    assert_allclose(graph["scale"].adjoint, np.sum(np.diff(X) ** 2))


def test_an_alias_has_its_own_adjoint():
    def f(x):
        tail, first = x[1:], x[0]
        same = first
        return np.sum(3 * tail + x[:-1]) + 5 * same + first

    graph = s2s.graph(f, X).evaluated()
    assert_allclose(graph["tail"].adjoint, [3, 3])
    assert_allclose([graph["same"].adjoint, graph["first"].adjoint], [5, 6])
    assert_allclose(graph["x"].adjoint, [7, 4, 3])


def through_a_view(x, y):
    grid = np.zeros((2, 3))
    row = grid[0]
    row[:] = x
    np.add.at(grid, 1, y)
    return np.sum(grid**2)


def through_a_helper(x, y):
    def fill(target):
        target += x * y

    total = np.ones(3)
    fill(total)
    np.multiply(total, x, out=total)
    return total.sum()


def through_containers(x, y):
    parts = []
    first, *rest = x
    parts.append({"a": first * y[0]})
    while len(parts) < 9:
        parts.append({"a": parts[-1]["a"] * rest[1]})
        if len(parts) == 2:
            continue
        elif len(parts) > 3:
            break
    return sum(part["a"] * w for part, w in zip(parts, WEIGHTS, strict=False) if w > 1)


def through_syntax(x, y):
    """Statements of every other kind."""
    scale: float = 2.0
    try:
        with np.errstate(all="raise"):
            x = x / (norm := np.sum(x * x))
    except FloatingPointError:
        norm = 1.0
    finally:
        print(f"{scale!r:>5}", end="")
    match y[0], scale:
        case (head, 2.0) if head > 0:
            a = b = head * norm
        case _:
            a = b = 0.0
    a, b = b * 2, a
    return (lambda t: t * a)(x[0]) if b else {k: v for k, v in enumerate(x)}[0]


def into_the_argument(x, y):
    x[1:] *= y[:-1]
    return x @ x


@pytest.mark.parametrize(
    "f", [through_a_view, through_a_helper, through_containers, through_syntax, into_the_argument]
)
def test_dependence_is_followed(f):
    x = X.copy()
    graph = s2s.graph(f, x, WEIGHTS).evaluated((0, 1))
    assert_allclose(x, X)
    assert {"x", "y"} <= names_before(graph, "output")
    gradients = s2s.grad(f, (0, 1))(x, WEIGHTS)
    assert_allclose(graph["y"].adjoint, gradients[1])
    assert_allclose(graph["return"].tangent, np.sum(gradients))


def test_what_is_overwritten_is_not_depended_on():
    def f(x, y):
        z = y
        z = x * WEIGHTS
        return z

    assert names_before(s2s.graph(f), "output") == {"x", "z", "WEIGHTS"}


class Spring:
    k = 3.0

    def __call__(self, x):
        return self.k * x * x


@pytest.mark.parametrize(
    "f",
    [
        Spring(),
        Spring().__call__,
        functools.partial(lambda k, x: k * x * x, 3.0),
        s2s.differentiable(lambda x: 3 * x * x),
        s2s.grad(lambda x: x**3),
    ],
)
def test_any_callable(f):
    assert_allclose(s2s.graph(f, 2.0).evaluated()["return"][:2], (12, 12))


def test_random_numbers_are_the_same_in_both_directions():
    def noisy(x, rng):
        return x * rng.normal() * np.random.normal()

    graph = s2s.graph(noisy, 1.0, np.random.default_rng(1)).evaluated()
    assert_allclose(graph["x"].adjoint, graph["return"].tangent)
    with pytest.raises(ValueError, match="gave two results"):
        s2s.graph(lambda x: x * RNG.normal(), 1.0).evaluated()


def test_misuse():
    with pytest.raises(TypeError, match="written in Python"):
        s2s.graph(np.sin)
    with pytest.raises(TypeError, match="do not fit `textbook`"):
        s2s.graph(textbook, 1, 2)
    with pytest.raises(TypeError, match="needs every argument"):
        s2s.graph(textbook).evaluated()
    with pytest.raises(s2s.UnsupportedError, match="leaves out a decorator"):
        s2s.graph(functools.wraps(textbook)(lambda x: 2 * textbook(x)), 1.0).evaluated()
    with pytest.raises(KeyError, match="evaluated"):
        s2s.graph(textbook)["x"]
    with pytest.raises(s2s.UnsupportedError, match="no source"):
        s2s.graph(eval("lambda x: x if x else -x"))


def test_blocks_are_drawn_but_not_evaluated():
    @s2s.differentiable
    def slope(x):
        with s2s.GradientTape() as tape:
            y = x**3
        return tape.gradient(y, x)

    assert {"x", "y"} <= names_before(s2s.graph(slope), "output")
    with pytest.raises(s2s.UnsupportedError, match="blocks cannot be evaluated"):
        s2s.graph(slope, 2.0).evaluated()


def quoting(x, word):
    if word == '"]; a -> b <i>&lt;\\N`':
        x = x * len("\n}\u2028%%{init}%% #9; \\")
    return x


def test_text_stays_inside_its_label():
    graph = s2s.graph(quoting, 1.0, '"\n</svg>').evaluated()
    dot = re.sub(r'"(\\.|[^"\\\n])*"', "", graph.to_dot())
    assert dot.count("->") == len(graph.edges) and dot.count("}") == 2 and '"' not in dot
    for line in graph.to_mermaid().splitlines():
        assert line.count('"') in (0, 2)
        text = re.sub(r"<br/>|#\d+;", "", "".join(line.split('"')[1:2]))
        assert not set(text) & set("<>&`%#;\\")


@pytest.mark.skipif(shutil.which("dot") is None, reason="Graphviz is not installed")
def test_graphviz_draws_the_text_as_it_is():
    graph = s2s.graph(quoting, 1.0, "a")
    picture = ElementTree.fromstring(graph._repr_mimebundle_()["image/svg+xml"])
    assert r"""if word == '"]; a -> b <i>&lt;\\N`'""" in picture.itertext()
    dot = s2s.graph(through_syntax, X, X).evaluated().to_dot()
    assert subprocess.run(["dot"], input=dot, text=True, capture_output=True).stderr == ""
