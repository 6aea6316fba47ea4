"""Rules for `scipy.sparse`."""

from s2s.extend.audit import accounts_for_its_floats

# Entries may be constants beside others that vary, and `provenance` tells them apart.
accounts_for_its_floats(__name__)
