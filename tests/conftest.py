import gc
import importlib.util
import textwrap

import numpy as np
import pytest

from s2s.settings import settings

# Check the SSA after every pass, and let no fault of the compiler hide behind dynamic calls.
settings.verify = True
# With so many libraries loaded, collections at the usual rate take a tenth of the time.
gc.set_threshold(100_000, 10, 100)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def installed(tmp_path):
    """Imports a module's text from where packages are installed."""

    def load(text):
        path = tmp_path / "site-packages" / "package.py"
        path.parent.mkdir()
        path.write_text(textwrap.dedent(text))
        spec = importlib.util.spec_from_file_location("package", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module

    return load


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("S2S_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
