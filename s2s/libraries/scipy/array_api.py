"""The helpers with which SciPy's functions convert their arguments, as they act on NumPy's."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.libraries.array_api import define_layer, inspectors
from s2s.libraries.scipy import private
from s2s.rules.registry import Array, composite

define_layer(private.NUMPY_LAYER.find())
inspectors(*(name.find() for name in private.INSPECTORS))


def _converted(arg: Any) -> Any:
    is_ready = arg is None or isinstance(arg, int | float | complex | np.generic | np.dtype | type)
    return arg if is_ready else np.asanyarray(arg)


@composite(private.RESULT_TYPE.find())
def result_type(*args: Any, force_floating: bool = False, xp: Any) -> Any:
    given = [_converted(arg) for arg in args if arg is not None]
    return np.result_type(*given, 1.0) if force_floating else np.result_type(*given)


@composite(private.PROMOTE.find())
def promote(*args: Any, broadcast: bool = False, force_floating: bool = False, xp: Any) -> Array:
    if not args:
        return args
    given = [_converted(arg) for arg in args]
    dtype = result_type(*given, force_floating=force_floating, xp=xp)
    arrays = [None if arg is None else np.asanyarray(arg, dtype) for arg in given]
    if broadcast:
        shape = np.broadcast_shapes(*[np.shape(a) for a in arrays if a is not None])
        arrays = [
            a if a is None or np.shape(a) == shape else np.broadcast_to(a, shape) for a in arrays
        ]
    return arrays[0] if len(arrays) == 1 else tuple(arrays)
