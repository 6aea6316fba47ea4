"""Callbacks for the tests of solvers."""


class Counted:
    """It counts its calls, and so is not compiled."""

    def __init__(self, f):
        self.f, self.calls = f, 0

    def __call__(self, *args):
        self.calls += 1
        return self.f(*args)
