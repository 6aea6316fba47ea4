"""Carry out a call of a derivative.

Each transform is written once, in `modes`, against an `Engine`. The `Emitter` emits SSA, so that a
derivative compiles to a single function, also inside another. The `Runner` makes dynamic calls.
"""
