"""A quick slice of the random programs. `python tests/fuzzing/run.py` is the long run."""

from fuzzing.search import search


def test_both_modes():
    assert search(20, seed=1, switches=({}, {"optimize": False}, {"specialize": False})) >= 20


def test_second_order():
    assert search(5, seed=2, second=True, switches=()) >= 5
