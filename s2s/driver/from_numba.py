"""Let `numba.njit` code call a derivative.

The call goes back through Python, so that the guard sees changed globals and ties are judged.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.extending import overload

from s2s.driver import sources
from s2s.driver.evaluator import Evaluator
from s2s.driver.example_calls import any_array, any_scalar
from s2s.errors import NotStatic, S2SError
from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number
from s2s.specialize.compilation import Attempts
from s2s.specialize.options import Options

_PYTHON = {numba.float64: float, numba.int64: int, numba.boolean: bool, numba.complex128: complex}


def _example(kind: Any) -> Any:
    kind = numba.types.unliteral(kind)
    if isinstance(kind, numba.types.BaseTuple):
        return tuple(map(_example, kind))
    if isinstance(kind, numba.types.Array):
        return any_array(str(kind.dtype), kind.ndim)
    if isinstance(kind, numba.types.Number | numba.types.Boolean):
        return any_scalar(_PYTHON.get(kind) or np.dtype(str(kind)).type)
    raise NotStatic(f"an argument is a {kind}, and not a number, an array or a tuple")


def _numba_type(result: Tree) -> Any:
    if type(result) is tuple:
        return numba.types.BaseTuple.from_types(list(map(_numba_type, result)))
    if not isinstance(result, Value) or not isinstance(result.type, Number):
        raise NotStatic("its result is not made of numbers, arrays and tuples")
    scalar = numba.from_dtype(result.type.dtype)
    if result.type.rank is None:
        raise NotStatic("the rank of its result is known only at run time")
    return numba.types.Array(scalar, result.type.rank, "A") if result.type.is_array else scalar


def _result_type(derivative: Evaluator, kinds: Any) -> Any:
    if derivative.request.backend != "numba":
        raise NotStatic('it was not made with backend="numba"')
    attempts = Attempts(Options(is_only_version=True))
    program = sources.program_for(derivative, _example(kinds), {}, attempts)
    for place in program.compiled.placements:
        if not place.kernel:
            failure = NotStatic(place.reason)
            failure.position = place.position
            raise failure
    return _numba_type(attempts.cx.builder.block.ops[-1].args[0])


def callable_type(derivative: Evaluator) -> Any:
    def stand_in(*args: Any) -> Any:
        return derivative(*args)

    def implementation(*kinds: Any) -> Any:
        is_packed = len(kinds) == 1 and isinstance(
            kinds[0], numba.types.StarArgTuple | numba.types.StarArgUniTuple
        )
        try:
            result_type = _result_type(
                derivative, kinds[0] if is_packed else numba.types.Tuple(kinds)
            )
        except (NotStatic, S2SError, TypeError, ValueError) as failure:
            why = sources.why_dynamic(failure) if isinstance(failure, NotStatic) else failure
            raise TypingError(f"`{derivative.__name__}` is not native code: {why}") from None

        def call(*kinds: Any) -> Any:
            with numba.objmode(result=result_type):
                result = stand_in(*kinds)
            return result

        return call

    overload(stand_in, strict=False)(implementation)
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(stand_in)
