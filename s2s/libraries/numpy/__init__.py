"""NumPy's functions whose rules need dynamic calls."""

from s2s.extend.audit import accounts_for_its_floats

# Results are computed again under the level. NumPy's own only say how long a series is.
accounts_for_its_floats(__name__)
