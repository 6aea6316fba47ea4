"""An expression of numexpr as a NumPy function, written from numexpr's own typed tree."""

from __future__ import annotations

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from numexpr import necompiler

from s2s.frontend import synthetic
from s2s.ir.primitive import Function

_DTYPES = {"bool": "bool_", "int": "int32", "long": "int64"}
_DTYPES |= {"float": "float32", "double": "float64", "complex": "complex128"}
_OPERATORS = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "mod": "%", "pow": "**"},
    **{"gt": ">", "ge": ">=", "eq": "==", "ne": "!="},
    **{"and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>"},
}
_BRANCHED = "sqrt log log1p log2 log10 arcsin arccos arctan arcsinh arccosh arctanh".split()
_FUNCTIONS = """sin cos tan sinh cosh tanh exp expm1 arctan2 hypot fmod nextafter copysign maximum
minimum absolute conjugate real imag ceil floor round trunc sign copy ones_like invert where isnan
isfinite isinf signbit sum prod min max""".split()
_FORMS = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in _OPERATORS.items()},
    **{name: f"np.{name}({{all}})" for name in _BRANCHED + _FUNCTIONS},
    **{"neg": "-{0}", "complex": "{0} + 1j * {1}"},
}
_numbers = itertools.count()


class Translation(NamedTuple):
    function: Function
    has_branches: bool
    """It has a complex function with branches, of which numexpr may take another."""


@functools.lru_cache(maxsize=256)
def names_in(text: str, sanitize: bool) -> list[str]:
    return list(necompiler.getExprNames(text, {}, sanitize)[0])


def translated(text: str, operands: dict[str, Any]) -> Translation:
    """A function of the operands, in their order. numexpr must have accepted the text."""
    return _translated(text, tuple((k, necompiler.getType(a)) for k, a in operands.items()))


@functools.lru_cache(maxsize=256)
def _translated(text: str, types: tuple[tuple[str, type], ...]) -> Translation:
    parameters = {name: f"x{k}" for k, (name, _) in enumerate(types)}
    lines, on_complex = list[str](), set()

    def written(node: Any) -> str:
        if node.astType == "raw":  # the axis of a reduction
            return "None" if node.value == 255 else str(node.value)
        if node.astKind not in _DTYPES or (node.astType == "op" and node.value not in _FORMS):
            raise NotImplementedError(f"its rule does not cover `{node.value}` in `{text}`")
        if node.astType == "constant":
            scope[name := f"c{len(scope)}"] = getattr(np, _DTYPES[node.astKind])(node.value)
            return name
        if node.astType == "variable":
            value = parameters[node.value]
        else:
            parts = [written(child) for child in node.children]
            value = _FORMS[node.value].format(*parts, all=", ".join(parts))
            on_complex.add(node.astKind == "complex" and node.value)
        lines.append(f"t{len(lines)} = np.asarray({value}, np.{_DTYPES[node.astKind]})")
        return f"t{len(lines) - 1}"

    scope: dict[str, Any] = {"np": np, "__name__": "numexpr_expression"}
    # Optimised, `x**1.5` would be `x * sqrt(x)`, which has no slope at 0.
    tree = necompiler.stringToExpression(text, dict(types), {"optimization": "none"}, False)
    result = written(tree)
    head = f"def expression({', '.join(parameters.values())}):"
    file = f"<numexpr {next(_numbers)}: {' '.join(text.split())}>"
    synthetic.define("\n    ".join([head, *lines, f"return {result}\n"]), file, scope)
    synthetic.forget_with(scope["expression"], file)
    return Translation(scope["expression"], not on_complex.isdisjoint([*_BRANCHED, "pow"]))
