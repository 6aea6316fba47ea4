"""The private names that rules use are where they were, and a missing name costs one rule."""

import ast
import importlib
import inspect
import pathlib
import re
import sys
import types

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, interpolate, sparse, spatial, stats
from sklearn.svm import SVR

import s2s
from s2s.libraries.pandas import private as of_pandas
from s2s.libraries.private_names import Private
from s2s.libraries.scipy import private as of_scipy
from s2s.libraries.sklearn import private as of_sklearn
from s2s.libraries.statsmodels import private as of_statsmodels
from s2s.rules import registry
from s2s.runtime import grid_splines
from s2s.runtime import sparse as products

FILES = (of_scipy, of_pandas, of_sklearn, of_statsmodels)
NAMES = [
    name
    for module in FILES
    for value in vars(module).values()
    for name in (value if isinstance(value, list) else [value])
    if isinstance(name, Private)
]
X = np.linspace(0.0, 1.0, 6)
POINTS = np.column_stack([X, X**2])


def table():
    return pd.DataFrame({"key": X > 0.5, "x": X})


def spline():
    return interpolate.UnivariateSpline(X, X**2, s=0)


def replace_generator(set_generator):
    frozen = stats.dirichlet([1, 1])
    set_generator(frozen, types.SimpleNamespace(mean=lambda alpha: "replaced"))
    assert frozen.mean() == "replaced"


USES = {
    "ode_parts": lambda f: f(integrate.ode(max).set_initial_value(X))[0].rwork,
    "set_ode_state": lambda f: f(integrate.ode(max), X),
    "set_hull_points": lambda f: f(spatial.ConvexHull(POINTS), POINTS),
    "support_test": lambda f: f(stats.norm)(X),
    "has_open_support": lambda f: f(stats.lognorm),
    "takes_moments": lambda f: f(stats.norm),
    "set_generator": replace_generator,
    "value_layout": lambda f: f(interpolate.interp1d(X, X)),
    "holder_of": lambda f: f(interpolate.CubicSpline(X, X)).c,
    "behind_property": lambda f: hasattr(interpolate.PPoly, "c") and read_behind(f),
    "grid_spline": lambda f: f(interpolate.RegularGridInterpolator((X,), X, "cubic")).c,
    "spline_parts": lambda f: interpolate.splev(0.5, f(spline())),
    "fit_state": lambda f: np.testing.assert_equal(f(s := spline())[8][3:-3], s.get_knots()),
    "set_spline": lambda f: f(s := spline(), X, X, of_scipy.fit_state(s)),
    "dok_entries": lambda f: f(sparse.dok_array(POINTS))[1, 1],
    "set_dok_entries": lambda f: f(sparse.dok_array(POINTS), {}),
    "own_values": lambda f: f(table().x),
    "columns_of": lambda f: f(table()),
    "blocks_of": lambda f: f(table())[0].values,
    "columns_in": lambda f: f(of_pandas.blocks_of(table())[0]),
    "take_over": lambda f: f(table(), table()),
    "keys_of": lambda f: f(table().groupby("key")),
    "without_keys": lambda f: f(table().groupby("key")).x,
    "selection_of": lambda f: f(table().rolling(2)),
    "clear_selection": lambda f: f(table().groupby("key")),
    "centre_of_mass": lambda f: f(table().ewm(span=3)),
    "kernel_width": lambda f: f(SVR().fit(POINTS, X)),
    "dual_solution": lambda f: f(SVR().fit(POINTS, X)),
    "kernel_input": lambda f: f(SVR().fit(POINTS, X), POINTS),
}
ACCESSORS = {
    name: function
    for module in FILES
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__
}


def read_behind(read):
    if isinstance(interpolate.PPoly.c, property):
        assert read(curve := interpolate.CubicSpline(X, X), "c") is curve.c


@pytest.mark.parametrize("name", NAMES, ids=lambda name: name.paths[0])
def test_a_private_name_is_in_its_place(name):
    importlib.import_module(name.library)
    assert name.find() is not None or not name.is_expected()


@pytest.mark.parametrize("name", ACCESSORS)
def test_a_private_field_is_in_its_place(name):
    USES[name](ACCESSORS[name])


def test_the_fields_that_rules_name_are_in_their_places():
    matrix, groups = sparse.dok_array(POINTS), table().groupby("key")
    assert {of_scipy.SHAPE_FIELD, of_scipy.ENTRIES_FIELD} <= vars(matrix).keys()
    assert getattr(matrix, of_scipy.COUNT_METHOD)() == matrix.nnz
    of_pandas.without_keys(groups)
    assert of_pandas.CACHE_FIELD in vars(groups)


def test_those_of_generated_code_are_in_their_places():
    kernels = set(re.findall(r"_sparsetools\.(\w+)", inspect.getsource(products)))
    assert kernels <= set(dir(products._sparsetools))
    assert grid_splines.grid_spline_coefficients(X, (X,), X, "cubic").shape == X.shape


FOR_SUBCLASSES = """_argcheck _cdf _entropy _get_support _isf _logcdf _logpdf _logpmf _logsf _munp
_pdf _pmf _ppf _sf _stats _make _replace"""


def private_names_in(tree):
    """Attributes, imports and strings with one leading underscore that the file does not define."""
    nodes = list(ast.walk(tree))
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    used |= {node.value for node in nodes if isinstance(node, ast.Constant)}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and not node.module.startswith("s2s"):
            used |= {*node.module.split("."), *(alias.name for alias in node.names)}
    used -= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    for cls in (node for node in nodes if isinstance(node, ast.ClassDef)):
        fields = [node for node in ast.walk(cls) if isinstance(node, ast.Attribute)]
        used -= {node.attr for node in fields if isinstance(node.ctx, ast.Store)}
    return {name for name in used if isinstance(name, str) and re.fullmatch(r"_[a-zA-Z]\w*", name)}


@pytest.mark.parametrize("module", FILES, ids=lambda module: module.__package__)
def test_no_other_file_has_private_names(module):
    own = pathlib.Path(module.__file__)
    allowed = {*FOR_SUBCLASSES.split(), "_legacy"}  # the last is how a method's name ends
    texts = {path.name: path.read_text() for path in own.parent.rglob("*.py") if path != own}
    suspects = {
        name: text for name, text in texts.items() if re.search(r'(\.|"|t )_[a-zA-Z]', text)
    }
    found = {name: private_names_in(ast.parse(text)) - allowed for name, text in suspects.items()}
    assert {name: names for name, names in found.items() if names} == {}


def test_a_private_name_that_has_moved_is_reported():
    with pytest.warns(RuntimeWarning, match="scipy: it has no `scipy.special._moved`"):
        assert Private("scipy.special:_moved").find() is None


def test_a_private_field_that_has_moved_is_refused(monkeypatch):
    monkeypatch.delattr(pd.DataFrame, "_iter_column_arrays")
    with pytest.raises(s2s.UnsupportedError, match="_iter_column_arrays"):
        s2s.grad(lambda x: pd.DataFrame({"x": x}).shift().x.sum())(X)


RULES = """
import shrunk
from s2s.rules.registry import constant

constant(shrunk.first, shrunk.gone)
constant(shrunk.last)
"""


@pytest.mark.parametrize("expires", [False, True])
def test_a_missing_public_name_costs_only_its_rule(expires, tmp_path, monkeypatch):
    library = types.ModuleType("shrunk")
    library.first, library.last = lambda: 1, lambda: 2
    if expires:
        exec("def __getattr__(name): raise AttributeError('expired', name=None)", vars(library))
    (tmp_path / f"rules_{expires}.py").write_text(RULES)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "shrunk", library)
    registry.load()
    monkeypatch.setattr(registry, "PRIMITIVES", dict(registry.PRIMITIVES))
    registry.load_with("shrunk", f"rules_{expires}")
    with pytest.warns(RuntimeWarning, match="shrunk: it has no `shrunk.gone`"):
        registry.load()
    assert registry.has_rule(library.first) and registry.has_rule(library.last)
    assert not hasattr(library, "gone")
