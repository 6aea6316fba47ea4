import contextlib

import pytest

from s2s.cli.arguments import parse_kinds
from s2s.cli.dumps import describe
from s2s.cli.errors import WrongUse

hypothesis = pytest.importorskip("hypothesis")
st = hypothesis.strategies
quick = hypothesis.settings(max_examples=200, deadline=None, derandomize=True, database=None)

TOKENS = [
    *"()[]{}:,=*-.#'\"\\\n\0 ",
    "float64",
    "int",
    "np",
    "...",
    "None",
    "1",
    "x",
    "lambda",
    "é",
]
SIMPLE = ["float", "int", "complex", "bool", "float32", "float64[:]", "int32[:, :]", "None", "'a'"]
KINDS = st.recursive(
    st.sampled_from([*SIMPLE, "float64[...]", "complex64[()]", "True", "-3"]),
    lambda inner: (
        st.lists(inner, min_size=2, max_size=3).map(lambda items: f"({', '.join(items)})")
        | inner.map("{{'w': {}}}".format)
    ),
    max_leaves=5,
)


@quick
@hypothesis.given(st.text(max_size=20) | st.lists(st.sampled_from(TOKENS)).map("".join))
def test_any_text_is_parsed_or_refused(text):
    with contextlib.suppress(WrongUse):
        args, kwargs = parse_kinds(text)
        assert type(args) is tuple and all(name.isidentifier() for name in kwargs)


@quick
@hypothesis.given(KINDS)
def test_kinds_print_as_they_are_written(text):
    (kind,), named = parse_kinds(f"{text}, n={text}")
    assert describe(kind) == describe(named["n"]) == text


@pytest.mark.parametrize(
    "text",
    [
        "open('made', 'w')",
        "float)(open('made', 'w')",
        "float64[open('made', 'w')]",
        'f\'{open("made", "w")}\'',
        "float64[3]",
        "**{}",
        "a=int, a=int",
        "(" * 5000,
        "-" * 9000 + "1",
        "float64[" + ":," * 100 + "]",
        "9" * 5000,
    ],
    ids=lambda text: text[:20],
)
def test_nothing_is_run(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(WrongUse):
        parse_kinds(text)
    assert not list(tmp_path.iterdir())
