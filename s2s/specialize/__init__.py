"""Lower Python to typed SSA, for the kinds of the arguments at hand.

This is a partial evaluator. It runs the syntax tree on stand-ins: numbers and arrays become SSA
values, while calls, closures, containers and objects are resolved on the spot and leave nothing
behind. What it cannot resolve raises `NotStatic`, and is left to dynamic calls.
"""

from s2s.specialize import builtins as builtins  # registers the intrinsics
from s2s.specialize import collections as collections
from s2s.specialize import methods as methods
from s2s.specialize import sets as sets
