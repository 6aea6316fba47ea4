"""A quick slice of the random programs. `python tests/fuzzing/run.py` is the long run."""

import random

import pytest
from fuzzing.grammar import Writer
from fuzzing.judge import LAYOUTS, judge


@pytest.mark.parametrize("seed", range(12))
def test_random_program(seed):
    function = Writer(random.Random(seed).choice).function()
    switches = ({}, {"optimize": False}, {"specialize": False})
    judge(function, LAYOUTS[seed % 2], second=seed % 4 == 0, switches=switches)
