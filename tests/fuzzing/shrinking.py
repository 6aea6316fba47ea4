"""Make a failing case smaller."""

from fuzzing.writer import Writer


def shrunk(kind, seed, judge):
    """Omit each part that the outcome does not need. Returns the case and its verdict."""
    whole = Writer(kind, seed)
    case, omitted = whole.case(), set()
    verdict = judge(case)
    for part in range(whole.parts):
        smaller = Writer(kind, seed, omitted | {part}).case()
        if smaller != case and (found := judge(smaller)).outcome == verdict.outcome:
            case, verdict = smaller, found
            omitted.add(part)
    return case, verdict
