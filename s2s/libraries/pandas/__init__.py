"""Rules for pandas."""

from s2s.extend.audit import accounts_for_its_floats

# A table holds constant columns beside those that vary, and `provenance` tells them apart.
accounts_for_its_floats(__name__)
