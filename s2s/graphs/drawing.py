"""A graph as text, DOT and Mermaid. Whatever a label holds, it stays one label."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from s2s.driver import structure
from s2s.graphs.parts import Cluster, Reading, Vertex

Labeller = Callable[[Vertex], list[str]]
"""Gives the lines of a node's label."""

_WIDEST = 60
_DOT_STYLES = {
    "input": ', shape=ellipse, fillcolor="#dbeafe"',
    "global": ', shape=ellipse, fillcolor="#f3f4f6"',
    "test": ", shape=hexagon",
    "write": ', fillcolor="#fef3c7"',
    "output": ', fillcolor="#dcfce7"',
}
_MERMAID_SHAPES = {"input": "([])", "global": "([])", "test": "{{}}", "output": "[[]]"}


def _short(line: str) -> str:
    line = line if len(line) <= _WIDEST else line[: _WIDEST - 3] + "..."
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def _shown(value: Any, depth: int = 0) -> str:
    if isinstance(value, np.ndarray | np.generic):
        if value.size > 6:
            first = ", ".join(map(_shown, value.flat[:3]))
            return f"[{first}, ...] of shape {value.shape}"
        value = value.tolist()
    if isinstance(value, float | complex):
        return f"{value:.6g}"
    parts = structure.children(value) if depth < 4 else None
    if parts is None:
        is_plain = isinstance(value, int | str | range | slice | None)
        return repr(value) if is_plain else f"<{type(value).__name__}>"
    items = [(key, _shown(parts[key], depth + 1)) for key in list(parts)[:_WIDEST]]
    if isinstance(value, list | tuple):
        return f"[{', '.join(text for _, text in items)}]"
    return "{" + ", ".join(f"{key}: {text}" for key, text in items) + "}"


def label(vertex: Vertex, kind: str, reading: Reading | None) -> list[str]:
    if vertex.role in ("input", "global"):
        head = f"{vertex.name}: {kind}" if kind else vertex.name
    elif vertex.role == "operation":
        head = f"{vertex.name} = {vertex.text}"
    elif vertex.role == "output" and not vertex.text.startswith("(yield"):
        head = f"return {vertex.text}"
    else:
        head = vertex.text
    lines = [head]
    if reading is not None:
        for word, found in zip(("value", "tangent", "adjoint"), reading, strict=False):
            if found is not None:
                lines.append(f"{word} {_shown(found)}")
        if reading.passes > 1:
            lines.append(f"last of {reading.passes} passes")
    return list(map(_short, lines))


def _outline(root: Cluster, indent: str = "    ") -> Iterator[tuple[str, Vertex | Cluster | None]]:
    """The members in order, each with its indentation. None ends a cluster."""
    for member in root.members:
        yield indent, member
        if isinstance(member, Cluster):
            yield from _outline(member, indent + "    ")
            yield indent, None


def as_text(root: Cluster, labeller: Labeller) -> str:
    rows = [(f"{_short(root.title)}:", "")]
    for indent, member in _outline(root):
        if isinstance(member, Cluster):
            rows.append((f"{indent}{_short(member.title)}:", ""))
        elif member is not None:
            head, *rest = labeller(member)
            rows.append((indent + head, ", ".join(rest)))
    width = max((len(head) for head, rest in rows if rest), default=0)
    return "\n".join(f"{head:{width}}  {rest}".rstrip() for head, rest in rows)


def _dot_string(*lines: str) -> str:
    # Graphviz reads entities, and escapes such as \N, inside quotes.
    escaped = (re.sub(r'["\\]', r"\\\g<0>", line).replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'


def as_dot(root: Cluster, edges: list[tuple[int, int]], labeller: Labeller) -> str:
    lines = [
        f"digraph {_dot_string(_short(root.title))} {{",
        '    graph [fontname="monospace", fontsize=11, labeljust=l, style=rounded, color=gray];',
        '    node [fontname="monospace", fontsize=11, shape=box, style=filled, fillcolor=white];',
    ]
    for indent, member in _outline(root):
        if isinstance(member, Cluster):
            lines.append(f"{indent}subgraph cluster_{len(lines)} {{")
            lines.append(f"{indent}    label={_dot_string(_short(member.title))};")
        elif member is None:
            lines.append(f"{indent}}}")
        else:
            text, style = _dot_string(*labeller(member)), _DOT_STYLES.get(member.role, "")
            lines.append(f"{indent}n{member.number} [label={text}{style}];")
    carried = " [style=dashed, constraint=false]"
    lines += [f"    n{a} -> n{b}{carried if a >= b else ''};" for a, b in edges]
    return "\n".join([*lines, "}\n"])


def _mermaid_string(*lines: str) -> str:
    # Labels are read as HTML and Markdown, so all but harmless characters become entities.
    escaped = (
        re.sub(r"[^\w ,.=+\-/()\[\]]|\b_|_\b", lambda c: f"#{ord(c[0])};", line) for line in lines
    )
    return '"' + "<br/>".join(escaped) + '"'


def as_mermaid(root: Cluster, edges: list[tuple[int, int]], labeller: Labeller) -> str:
    lines = ["flowchart TD"]
    for indent, member in _outline(root):
        if isinstance(member, Cluster):
            title = _mermaid_string(_short(member.title))
            lines.append(f"{indent}subgraph cluster_{len(lines)} [{title}]")
        elif member is None:
            lines.append(f"{indent}end")
        else:
            shape, text = _MERMAID_SHAPES.get(member.role, "[]"), _mermaid_string(*labeller(member))
            half = len(shape) // 2
            lines.append(f"{indent}n{member.number}{shape[:half]}{text}{shape[half:]}")
    lines += [f"    n{a} {'-.->' if a >= b else '-->'} n{b}" for a, b in edges]
    return "\n".join(lines) + "\n"
