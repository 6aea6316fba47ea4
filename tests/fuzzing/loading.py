"""Load a random program with fresh state, and make its arguments."""

import functools
import itertools
import linecache
import pathlib
import shutil
import sys
import tempfile
import types

import numpy as np

from fuzzing.grammar import PRELUDE

_HELPERS = pathlib.Path(__file__).with_name("helpers.py")
_serial = itertools.count()


@functools.cache
def _temporary_folder():
    return tempfile.TemporaryDirectory()  # removed at exit


@functools.cache
def _helpers(is_installed):
    file = _HELPERS
    if is_installed:
        # The folder's name is all that tells s2s that a file is a library's.
        folder = pathlib.Path(_temporary_folder().name, "site-packages")
        folder.mkdir()
        file = shutil.copy(_HELPERS, folder)
    return compile(_HELPERS.read_text(encoding="utf-8"), str(file), "exec")


@functools.lru_cache(maxsize=1)
def _program(function):
    text, file = PRELUDE + function, f"<random program {next(_serial)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    return compile(text, file, "exec")


def load(case):
    lib = sys.modules["fuzzed_lib"] = types.ModuleType("fuzzed_lib")
    code = _helpers(case.is_installed)
    lib.__file__ = code.co_filename
    exec(code, vars(lib))
    module = types.ModuleType(__name__)
    exec(_program(case.function), vars(module))
    return module


def arguments(point, is_strided=False):
    x, y = np.array(point[:3]), np.array(point[3:12]).reshape(3, 3)
    if is_strided:
        x, y = np.repeat(x[::-1], 2)[::-2], np.asfortranarray(y)
    return x, y, float(point[12])
