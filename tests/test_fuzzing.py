"""A quick slice of the random programs. `python tests/fuzzing/run.py` is the long run."""

import dataclasses

import pytest
from fuzzing.judge import Verdict, judge
from fuzzing.reference import DIRECTION, Unfit, expectations
from fuzzing.shrinking import shrunk
from fuzzing.writer import EVERY_KIND, Call, Case, Writer

SLICE = [("general", seed) for seed in range(12)]
SLICE += [(kind, seed) for kind in EVERY_KIND if kind != "general" for seed in range(2)]
ZEROS = (0.0,) * 13


def at_zero(result, **options):
    steps = Call("f", ZEROS), Call("derivative", ZEROS)
    return Case(f"def f(x, y, z):\n    return {result}\n", steps, **options)


@pytest.mark.parametrize(("kind", "seed"), SLICE)
def test_random_program(kind, seed):
    case = Writer(kind, seed).case()
    verdict = judge(case, second=seed % 4 == 0)
    assert verdict.outcome in ("right", "refused"), f"{verdict.reason}\n{case}"


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_reference_can_judge_each_kind(kind):
    assert any(expectations(Writer(kind, 0).case()))


@pytest.mark.parametrize(
    ("result", "slope", "curvature"),
    [
        ("lib.growth(z)", 1 / 2, 1 / 3),
        ("lib.softplus(z)", 1 / 2, 1 / 4),
        ("lib.by_halving(z)", 1, 0),
        ("lib.by_hash(np.array([z, 0.0, 0.0]))", 1, 0),
        ("z + z * abs(z)", 1, None),
        ("lib.hinge(np.array([z]))", 1 / 2, None),
        ("lib.bonus(np.array([z]))", 3, None),
    ],
)
def test_reference_at_a_tie(result, slope, curvature):
    found, step = expectations(at_zero(result))[-1], DIRECTION[-1]
    assert found.slope == pytest.approx(slope * step)
    if curvature is None:
        assert found.curvature is None
    else:
        assert found.curvature == pytest.approx(curvature * step**2, abs=1e-5)


@pytest.mark.parametrize("result", ["abs(z)", "np.sign(z)", "float(z == 0)", "abs(z - 1e-5)"])
def test_reference_declines_a_kink_or_jump_that_it_does_not_know(result):
    with pytest.raises(Unfit):
        expectations(at_zero(result))


def test_judge_tells_outcomes_apart():
    def outcome(result, imports, **options):
        case = at_zero(result, **options)
        return judge(dataclasses.replace(case, function=f"{imports}\n{case.function}")).outcome

    opaque = "struct.unpack('d', struct.pack('d', z))[0]"
    assert outcome("s2s.stop_gradient(z)", "import s2s") == "wrong"
    assert outcome(opaque, "import struct") == "wrongly refused"
    assert outcome(opaque, "import struct", may_refuse=True) == "refused"


def test_shrinking_keeps_only_what_fails():
    def fails_with_a_loop(case):
        return Verdict("wrong" if "range(" in case.function else "right")

    case, verdict = shrunk("aliases", 0, fails_with_a_loop)
    assert verdict.outcome == "wrong" and case.function.endswith("return z\n") and not case.steps
