"""The private names of statsmodels that rules use."""

from s2s.libraries.private_names import Private

HAND_OVER = Private(
    "statsmodels.tsa.statespace.representation:Representation._initialize_representation"
)
"""It gives the system matrices to compiled code."""
