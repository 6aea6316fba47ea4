"""The public transforms.

Each is written once, in `modes`, against an `Engine`. One engine emits SSA, so that a derivative
compiles to a single function, also inside another. The other makes dynamic calls.
"""
