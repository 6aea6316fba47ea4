"""What the printer writes parses back to the tree that it was given."""

import ast
import math
import pathlib

import hypothesis
import pytest
from hypothesis import strategies

import s2s
from s2s.backends.python.idioms import polish
from s2s.backends.python.printer import Comment, unparse, with_short_lines

SOURCES = [
    *sorted(pathlib.Path(__file__).parent.with_name("programs").glob("*.py")),
    *sorted(pathlib.Path(s2s.__file__).with_name("dynamic").glob("*.py")),
]
FORMS = [
    *(f"({{}}) {op} ({{}})" for op in "+ - * / // % ** @ << & | ^ < == in is and or".split()),
    *("-({})", "~({})", "not ({})", "({}).a", "({})({})", "f(*({}), k=({}), **({}))"),
    *("({})[{}]", "a[({}):, None, ::({})]", "a[({}),]", "a[()]", "a[*({}), ...]"),
    *("({}) if ({}) else ({})", "({}) < ({}) < ({})", "lambda p, q=({}): ({})", "(p := ({}))"),
    *("(({}),)", "[({}), *({})]", "{{({}): ({}), **({})}}", "[({}) for p in ({}) if ({})]"),
    *("f(({}) for p, q in ({}))", "f'{{a!r:>{{b}}}}{{{{'", "(yield ({}))"),
]
EXPRESSIONS = strategies.recursive(
    strategies.sampled_from(["a", "1", "2.5", "1e999", "3j", "'\\n\"'", "b'\\x00'", "None", "..."]),
    lambda inner: strategies.builds(
        str.format, strategies.sampled_from(FORMS), inner, inner, inner
    ),
)


def assert_round_trip(text):
    want = ast.dump(ast.parse(text))
    assert ast.dump(ast.parse(unparse(ast.parse(text)))) == want


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.name)
def test_files(path):
    assert_round_trip(path.read_text())


@hypothesis.settings(max_examples=300, derandomize=True, database=None, deadline=None)
@hypothesis.given(EXPRESSIONS, strategies.sampled_from(["y = ({})", "return ({})", "y += ({})"]))
def test_expressions(expression, statement):
    assert_round_trip(statement.format(expression))


@pytest.mark.parametrize("value", [-2, -2.5, -0.0, math.inf, -math.inf, math.nan, 1 - 2j])
@pytest.mark.parametrize("form", ["c", "c ** 2", "c.real", "1 - c", "-c"])
def test_constants_that_no_literal_spells(value, form):
    class Filled(ast.NodeTransformer):
        def visit_Name(self, node):
            return ast.Constant(value)

    def outcome(text):
        try:
            return repr(eval(text, {"c": value}))
        except OverflowError:
            return "overflow"

    assert outcome(unparse(Filled().visit(ast.parse(form)))) == outcome(form)


@pytest.mark.parametrize("text", ["a\nb = 1", "a\rb = 1", "a\\", "a\x00", "\f\nb = 1"])
def test_text_stays_inside_a_comment(text):
    printed = unparse(ast.Module([Comment(text), ast.Pass()], []))
    assert ast.dump(ast.parse(printed)) == ast.dump(ast.parse("pass"))


@pytest.mark.parametrize("head", ["for k in range(3)", "with manager"])
def test_a_body_that_polishing_empties_stays_valid(head):
    function = ast.parse(f"def f(x):\n    {head}:\n        x = x\n    return x").body[0]
    function.body[0].body[0].targets[0].ctx = ast.Load()  # as the backend makes them
    polish(function)
    assert unparse(function) == f"def f(x):\n    {head}:\n        pass\n    return x\n"


def test_a_name_that_is_longer_than_a_line_stays_whole():
    text = f"if a:\n    tape.append((a, b, {'e' * 120}))\n"
    assert with_short_lines(text) != text
    assert ast.dump(ast.parse(with_short_lines(text))) == ast.dump(ast.parse(text))
