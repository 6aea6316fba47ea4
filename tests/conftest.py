import numpy as np
import pytest

from s2s.settings import settings

# Check the SSA after every pass, and let no fault of the compiler hide behind dynamic calls.
settings.verify = True


@pytest.fixture
def rng():
    return np.random.default_rng(0)
