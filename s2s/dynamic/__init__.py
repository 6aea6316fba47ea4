"""Dynamic calls: differentiate what cannot be resolved at compile time.

The function's source is rewritten so that each operation is a call on a `Level`. The level looks
at the actual callee and arguments, and runs a fragment of generated derivative code that the static
compiler made for them: a whole function or loop where it can, and else a single operation.
"""

from s2s.dynamic import builtins as builtins  # registers the handlers
from s2s.dynamic import texts as texts
