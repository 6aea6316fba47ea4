"""The forms that random programs are made of.

Every program declares the same variables, each of one kind, and a statement sets any others that
it uses. So any statement is valid anywhere, and a failing program shrinks by losing statements.
Each list begins with its simplest choices.
"""

PRELUDE = """\
import dataclasses
import math

import fuzzed_lib as lib
import numpy as np
import scipy.special

Single = np.float32
SCALE = 1.5
WEIGHTS = np.array([0.5, -0.7, 0.9])
WORK = np.zeros(3)


@dataclasses.dataclass
class Body:
    w: np.ndarray
    k: float

    def push(self, v):
        self.w += 0.3 * np.sin(v) * self.k
        return self.w

    @property
    def size(self):
        return np.tanh(self.w @ self.w)

    def __add__(self, other):
        return Body(0.5 * (self.w + other.w), np.sin(self.k * other.k))


def damp(v, by=0.5):
    v *= by
    return v[1]


def either(first, second, test):
    if test:
        return first
    return second


def running(v):
    total = 0.3
    for entry in v:
        total = np.sin(total + entry)
        yield total


def risky(v, test):
    v[0] = np.cos(v[1])
    if test:
        raise ValueError(v[0] * 0.5)
    v[2] = np.sin(v[0])


def nest(v, depth):
    return v if depth <= 0 else np.sin(nest(v, depth - 1)) + 0.1 * v


"""
# The declarations, by the names that they set. A program has those that it uses.
HEAD = {
    "s|t|i|j|maybe": "s, t, i, j, maybe = z, 0.4, 0, 1, None",
    "a|b|c": "a, b, c = x, np.cos(x), np.ones(3)",
    "m|n": "m, n = y, np.eye(3)",
    "items|rows|table": "items, rows, table = [z, 0.2], [x * z], {'u': x[0], 'v': 0.6}",
    "p|q": "p, q = Body(x * 0.5, z), Body(np.ones(3), 0.3)",
    "WORK": "WORK[:] = 0.1",
}
RESULTS = [
    "s", "t", "a @ WEIGHTS", "b @ WEIGHTS", "c.sum()", "np.sum(m * WEIGHTS)", "n[0] @ n[:, 1]",
    "sum(items)", "rows[-1][1] + rows[0][0]", "table['u'] * table['v']", "p.size + p.k",
    "q.w[0] * q.k", "WORK[1]", "(0.0 if maybe is None else maybe)", "x[1] + y[1, 2]",
]  # fmt: skip

# Pairs of the forms that end an expression and the forms that nest.
EXPRESSIONS = {
    "scalar": (
        ["s", "t", "z", "0.7", "2", "<array>[<index>]", "<matrix>[<index>, <index>]", "items[-1]",
         "items[i % len(items)]", "table[<key>]", "<body>.k", "<body>.size", "i"],
        ["np.sin(<scalar>)", "(<scalar> + <scalar>)", "(<scalar> * <scalar>)", "(-<scalar>)",
         "math.tanh(<scalar> - <scalar>)", "(<scalar> / (2 + <scalar> ** 2))", "np.mean(<vector>)",
         "np.tanh(<vector> @ <vector>)", "(<scalar> if <test> else <scalar>)", "float(<scalar>)",
         "max(<scalar>, <scalar>)", "abs(<scalar>)", "<vector>.max()", "damp(<array>)",
         "np.sin(sum(running(<vector>)))", "sum(0.3 * v * <scalar> for v in <vector>)",
         "(lambda v, k=<scalar>: np.sin(v * k))(<scalar>)", "Single(<scalar>)",
         "(maybe if maybe is not None else <scalar>)", "np.mean(<vector>[:j])",
         "abs(<scalar> + 1j * <scalar> + 3)", "np.mean(<anything>)", "np.mean(items)"],
    ),
    "vector": (
        ["a", "b", "c", "x", "<array>", "WEIGHTS.copy()", "np.zeros(3)"],
        ["np.sin(<vector>)", "(<vector> + <vector>)", "(<vector> * <scalar>)", "(<vector> * 1.0)",
         "np.tanh(<vector> * <vector>)", "np.tanh(<square> @ <vector>)", "<vector>.copy()",
         "<square>.mean(axis=<axis>)", "np.array([<scalar>, <scalar>, 0.5])", "<vector>[[2, 0, 0]]",
         "np.where(<vector> > 0.123, <vector>, <scalar>)", "either(<vector>, <vector>, <test>)",
         "np.concatenate([<vector>[j:], <vector>[:j]])", "<vector>.astype(Single)",
         "np.array([np.sin(v) for v in <vector>])", "nest(<vector>, <depth>)",
         "np.asarray(<vector>)",
         "<body>.push(<vector>)", "(<vector> - <vector>[:1])", "np.full(3, 1.0 * <scalar>)",
         "np.cos(np.arange(3) * <scalar>)", "np.mean(rows, axis=0)"],
    ),
    "square": (
        ["m", "n", "y", "<matrix>"],
        ["np.sin(<square>)", "(<square> * <vector>)", "(<vector>[:, None] - <vector>)",
         "np.tanh(<square> @ <square>)", "np.stack([<vector>, <vector>, <vector>])",
         "<square>.reshape(-1).reshape(3, 3)", "(<square> - <square>.mean(<axis>, keepdims=True))"],
    ),
    "anything": (
        ["<scalar>", "<vector>", "<square>", "<vector>[:j]", "<square>[:j, :1]"],
        ["(<scalar> if <test> else <vector>)", "np.sin(<anything> * <scalar>)",
         "(<vector>[:1] if <test> else <vector>) * <square>"],
    ),
    "test": (
        ["s > 0.123", "i % 2 == 0", "x[0] < 5", "x[0] > 5", "maybe is None", "len(items) > 2"],
        ["<scalar> > 0.123", "(<test> and <test>)", "(<test> or <test>)", "(not <test>)"],
    ),
    "array": (
        ["a", "b", "c", "x", "<body>.w", "rows[-1]", "rows[0]", "WORK", "<matrix>[<index>]",
         "<matrix>[:, <index>]", "a[::-1]", "b[::-1]"],
        [],
    ),
    "matrix": (["m", "n", "y", "m.T", "n[::-1]"], []),
    "body": (["p", "q"], []),
    "index": (["0", "1", "-1", "i % 3", "j"], []),
    "key": (["'u'", "'v'"], []),
    "axis": (["0", "1", "-1"], []),
    "depth": (["2", "j"], []),
    "s": (["s", "t"], []),
    "a": (["a", "b", "c"], []),
}  # fmt: skip

SIMPLE = [
    "<s> = <scalar>", "<a> = <vector>", "<s> += <scalar>", "<s> *= np.cos(<scalar>)",
    "<array>[<index>] = <scalar>", "<array>[<index>] += <scalar>", "<array>[:] = <vector>",
    "<a> += <vector>", "<a> *= np.cos(<vector>)", "<array>[1:] -= <vector>[:-1]",
    "<array>[:j] = <scalar>", "<array>[[0, 0, 2]] = <vector>", "<array>[<vector> > 0.123] *= 0.5",
    "np.add.at(<array>, [1, 1, 0], <vector>)", "np.sin(<vector>, out=<array>)",
    "m = <square>", "n = <square>", "n += <vector>", "<matrix>[<index>, <index>] = <scalar>",
    "a, b = b, a", "a, b, c = b, c, <vector>", "s, t = t, <scalar>", "j = 3 - j", "i += 1",
    "items.append(<scalar>)", "items[<axis>] = <scalar>", "items = [np.sin(v) for v in items]",
    "items = [<scalar>, <scalar>]", "if len(items) > 2: <s> = items.pop()",
    "rows.append(<vector>)", "rows[-1] = <vector>", "table[<key>] = <scalar>",
    "table = {key: np.sin(value * <s>) for key, value in table.items()}",
    "<body>.k = <scalar>", "<body>.w = <vector>", "<body>.push(<vector>)", "<body> = p + q",
    "<body> = Body(<vector>, <scalar>)", "p, q = q, p", "maybe = <scalar>", "maybe = None",
    "if maybe is not None: <s> = <scalar> * maybe", "s, t, _ = <vector>",
    "old<n> = <s>; <s> = <scalar>; <s> = old<n> + <scalar>",
    "old<n> = <a>; <a> = <vector>; <a> = old<n>", "old<n> = s, a; s = <scalar>; t, b = old<n>",
    "old<n> = [<scalar>, <s>]; <s> = <scalar>; old<n>[<axis>] *= <s>; <s> = sum(old<n>)",
    "old<n> = <body>; <body> = p + q; <s> = old<n>.k", "maybe = maybe or <scalar>",
    "old<n> = np.append(<vector>[:j], <scalar>); <s> = old<n> @ np.sin(old<n>)",
    "<s> = next((v for v in <vector> if v > 0.123), <scalar>)", "items += [<scalar>]",
]  # fmt: skip
COMPOUND = [
    "if <test>:\n<block>",
    "if <test>:\n<block>\nelse:\n<block>",
    "for i in range(4):\n<loop>",
    "for i in range(len(x)):\n<loop>",
    "for i in range(j - 1, -1, -1):\n<loop>",
    "for i in range(j - 1):\n<loop>\nelse:\n<block>",
    "for <s> in <vector>:\n<loop>",
    "for <a> in <square>:\n<loop>",
    "for i, <s> in enumerate(running(<vector>)):\n<loop>",
    "for <body> in (p, q):\n<loop>",
    "count<n> = 0\nwhile count<n> < 3 and <test>:\n    count<n> += 1\n<loop>",
    "def inner<n>():\n    nonlocal s, t, i, j, maybe, a, b, c, m, n, items, table, p, q\n"
    "<function>\n    return <scalar>\n<s> = inner<n>()\n<s> += inner<n>()",
    "for i in range(5):\n    last<n> = <s>\n<loop>\n<s> = last<n>",
    "for i in range(5):\n    last<n> = <vector>\n<loop>\n<a> = last<n>",
    "grown<n> = x[:1]\nfor i in range(4):\n    grown<n> = np.append(np.sin(grown<n>), <scalar>)\n"
    "<loop>\n<s> = np.mean(grown<n>)",
    "path<n> = []\nfor i in range(len(x) + j):\n    path<n>.append((<scalar>, <vector>))\n"
    "<loop>\n<s> = sum(np.sin(u * v[0]) for u, v in path<n>)",
    "with np.errstate(all='ignore'):\n<block>",
]
HANDLERS = [
    "try:\n    risky(<array>, <test>)\n<block>\nexcept ValueError as error:\n"
    "    <s> = error.args[0]\n<block>",
    "try:\n<block>\nfinally:\n    <s> = <scalar>",
]
EXITS = ["if <test>: return <scalar> + s"]
LOOP_EXITS = ["if <test>: break", "if <test>: continue"]
# Forms that have a kink or a jump at round numbers, or whose rounding makes ties of its own.
ROUGH = ("Single", "max(", "abs(<scalar>)", "maybe or")
