"""Rules for libraries. None is loaded before the program has imported its library."""

from s2s.rules.registry import load_with

RULES_OF = {
    "bottleneck": "bottleneck",
    "collections": "standard.containers",
    "copy": "standard.copy",
    "io": "standard.escapes",
    "numba": "numba",
    "numexpr": "numexpr",
    "numpy": "numpy",
    "numpy.polynomial": "numpy.polynomial",
    "pandas": "pandas",
    "scipy": "scipy.array_api",
    "scipy.cluster.vq": "scipy.cluster",
    "scipy.fft": "scipy.fft",
    "scipy.fftpack": "scipy.fftpack",
    "scipy.integrate": "scipy.integrate",
    "scipy.interpolate": "scipy.interpolate",
    "scipy.linalg": "scipy.linalg",
    "scipy.ndimage": "scipy.ndimage",
    "scipy.optimize": "scipy.optimize",
    "scipy.signal": "scipy.signal",
    "scipy.sparse": "scipy.sparse",
    "scipy.sparse.csgraph": "scipy.sparse.csgraph",
    "scipy.sparse.linalg": "scipy.sparse.linalg",
    "scipy.spatial": "scipy.spatial",
    "scipy.special": "scipy.special",
    "scipy.stats": "scipy.stats",
    "sklearn": "sklearn.validation",
    "sklearn.metrics": "sklearn.metrics",
    "sklearn.svm": "sklearn.svm",
    "statistics": "standard.statistics",
    "statsmodels.tsa.statespace": "statsmodels.statespace",
}
"""For each library, the module or the package of modules under this one that has its rules."""

for _library, _rules in RULES_OF.items():
    load_with(_library, f"{__name__}.{_rules}")
