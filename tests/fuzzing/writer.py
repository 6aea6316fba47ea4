"""Write a random program, and the calls to make of it."""

import dataclasses
import itertools
import random
import re
import textwrap

from fuzzing import grammar
from fuzzing.kinds import CHANGES, JUMPS, KINDS, KINKS, OPERANDS

EVERY_KIND = ("general", *KINDS, "kinks", "mixed")
_ENTRIES = [[0.0], [1.0], [0.7], [0.0, 1.0], [0.0, 0.0, 1.0, 1.0, 0.5, -1.0, 2.0]]


@dataclasses.dataclass(frozen=True)
class Call:
    of: str
    """`"f"` or `"derivative"`."""
    point: tuple
    """The 13 numbers in `x`, `y` and `z`."""

    def __str__(self):
        x, y, z = self.point[:3], self.point[3:12], self.point[12]
        return f"{self.of}(np.array({x}), np.reshape({y}, (3, 3)), {z})"


@dataclasses.dataclass(frozen=True)
class Case:
    function: str
    steps: tuple
    """In order: calls, and statements that change the program's state."""
    reverse: str = "value_and_grad"
    is_strided: bool = False
    is_installed: bool = False
    may_refuse: bool = False

    def __str__(self):
        place = "installed" if self.is_installed else "the user's"
        layout = "strided" if self.is_strided else "contiguous"
        note = f"# `lib` is {place}, and the arguments are {layout}."
        return "\n".join([self.function, note, *map(str, self.steps)])


class Writer:
    """Writes one case. Its parts are numbered, and those in `omitted` give way to the simplest."""

    def __init__(self, kind, seed, omitted=()):
        self.kind, self.seed, self.random = kind, seed, random.Random(f"{kind} {seed}")
        self.choose, self.omitted = self.random.choice, omitted
        self.parts, self.serial = 0, itertools.count(1)
        self.is_general = kind == "general"
        self.kinds = self.random.sample(list(KINDS), 3) if kind == "mixed" else [kind]
        # A program that uses few forms makes them meet, and more often compiles as one piece.
        count = self.choose([4, 8, 16] if self.is_general else [1, 2, 4])
        self.simple = self.random.choices(self.usable(grammar.SIMPLE), k=count)
        self.special = [self.choose(KINDS[k]) for k in self.kinds * 2 if k in KINDS]
        self.simple += self.special
        self.compound = grammar.COMPOUND + self.choose([[], [], [], grammar.HANDLERS])
        self.nesting = 2 if self.is_general else self.choose([0, 1])

    def usable(self, forms):
        rough = () if self.is_general else grammar.ROUGH
        return [form for form in forms if not any(word in form for word in rough)]

    def part(self, make, simplest):
        number = self.parts
        self.parts += 1
        made = make()  # even if omitted, so that all later choices stay the same
        return simplest if number in self.omitted else made

    def filled(self, template, depth):
        return re.sub(r"<(\w+)>", lambda found: self.expression(found[1], depth), template)

    def expression(self, kind, depth):
        ends, nested = OPERANDS.get(kind) or grammar.EXPRESSIONS[kind]
        if nested and depth > 0 and self.choose([False, True]):
            form = self.choose(self.usable(nested))
            return self.part(lambda: self.filled(form, depth - 1), self.filled(ends[0], 0))
        return self.filled(self.choose(ends), depth - 1)

    def statement(self, depth, exits, template=None):
        kinds = [self.simple] * 4 + [self.compound] * depth + [exits] * (depth < 3)
        template = template or self.choose(self.choose(kinds))
        inner = {
            "<block>": exits,
            "<loop>": grammar.EXITS + grammar.LOOP_EXITS,
            "<function>": grammar.EXITS,
        }
        lines = template.replace("<n>", str(next(self.serial))).splitlines()
        written = (
            self.block(depth - 1, inner[line]) if line in inner else self.filled(line, self.nesting)
            for line in lines
        )
        return self.part(lambda: "\n".join(written), "")

    def statements(self, depth, exits, longest):
        return [self.statement(depth, exits) for _ in range(self.random.randint(1, longest))]

    def block(self, depth, exits):
        lines = filter(None, self.statements(depth, exits, 3))
        return textwrap.indent("\n".join(lines) or "pass", "    ")

    def rough_function(self):
        """The name of a function in `lib` with a real kink or jump, or None."""
        if self.kind == "kinks":
            return self.choose(KINKS + JUMPS)
        # Beside a real kink, it is open whether the conventions hold for kinks that cancel too.
        if self.kind == "mixed" and "cancelling" not in self.kinds:
            return self.choose([None, None, self.choose(KINKS)])
        return None

    def function(self):
        if self.is_general:
            lines = self.statements(3, grammar.EXITS, 6)
            terms = self.choose([self.random.choices(grammar.RESULTS, k=3), grammar.RESULTS])
        else:
            lines = self.statements(2, grammar.EXITS, 3)
            for template in self.special[: len(self.kinds)]:
                place = self.random.randint(0, len(lines))
                lines.insert(place, self.statement(0, grammar.EXITS, template))
            terms = ["s", "t", "(a + b + c) @ WEIGHTS", self.choose(grammar.RESULTS)]
        terms = [self.part(lambda term=term: term, "") for term in terms]
        if rough := self.rough_function():
            lines.insert(0, self.filled(f"fee = lib.{rough}(<inputs>)", 0))
            terms.append("fee")
        lines.append(f"return {' + '.join(filter(None, terms)) or 'z'}")
        body = "\n".join(filter(None, lines))
        head = [line for names, line in grammar.HEAD.items() if re.search(rf"\b({names})\b", body)]
        return "def f(x, y, z):\n" + textwrap.indent("\n".join([*head, body]), "    ") + "\n"

    def point(self):
        if self.is_general:
            return tuple(self.random.uniform(-1, 1) for _ in range(13))
        return tuple(self.random.choices(self.choose(_ENTRIES), k=13))

    def steps(self, function):
        here, there = self.point(), self.point()
        plain, derivative = Call("f", here), Call("derivative", here)
        if self.is_general:
            return (derivative,)
        steps = self.choose([[], [plain], [plain], [derivative]]) + [derivative]
        if "state" in self.kinds:
            changes = [line for word in CHANGES if word in function for line in CHANGES[word]]
            for line in self.random.choices(changes, k=3):
                steps += [line, derivative]
        # The last plain call shows whether the derivatives left the caches sound.
        steps += [Call("derivative", there), Call("f", self.choose([here, there]))]
        return tuple(filter(None, [self.part(lambda step=step: step, None) for step in steps]))

    def case(self):
        function = self.function()
        # Changes are chosen for the whole program, so that shrinking leaves them as they were.
        whole = Writer(self.kind, self.seed).function() if self.omitted else function
        return Case(
            function,
            self.steps(whole),
            reverse=self.choose(["value_and_grad", "value_and_grad", "grad"]),
            is_strided=self.choose([False, True]),
            is_installed=self.choose([False, True]),
            may_refuse="singularities" in self.kinds,
        )
