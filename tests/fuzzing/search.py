"""Search for a program whose derivative is wrong, and shrink it."""

import hypothesis
from hypothesis import strategies

from fuzzing.grammar import Writer
from fuzzing.judge import LAYOUTS, Unfit, judge


@strategies.composite
def functions(draw):
    return Writer(lambda options: draw(strategies.sampled_from(options))).function()


def search(count, seed, **options):
    """Judge `count` programs. Returns how many were fit to judge, or raises the least failure."""
    judged = set()

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(functions(), strategies.sampled_from(LAYOUTS))
    def agrees(function, layout):
        hypothesis.note(function)
        hypothesis.assume((function, layout) not in judged)
        try:
            judge(function, layout, **options)
        except Unfit:
            hypothesis.reject()
        judged.add((function, layout))

    agrees()
    return len(judged)
