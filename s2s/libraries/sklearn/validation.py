"""scikit-learn's input validation, which runs as it is. Its mathematics is compiled from source."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import multiclass, validation

from s2s.dynamic.functions import run_rewritten
from s2s.extend.tracking import Level, replaces
from s2s.ir.primitive import Function
from s2s.libraries.array_api import define_layer, inspectors
from s2s.libraries.sklearn import private

define_layer(private.NUMPY_LAYER.find())
inspectors(*(name.find() for name in private.INSPECTORS))
inspectors(multiclass.type_of_target, multiclass.check_classification_targets)
inspectors(multiclass.is_multilabel, validation.check_non_negative, validation.check_is_fitted)
inspectors(validation.assert_all_finite, validation.check_consistent_length)


@replaces(validation.check_array)
def check_array(level: Level, function: Function, /, array: Any, *args: Any, **kwargs: Any) -> Any:
    """The checks run plainly, and then any copy that they made is made again with a derivative."""
    if type(array) not in (np.ndarray, list, tuple):
        return run_rewritten(level, function, (array, *args), kwargs)
    checked = level.run(function, array, *args, **kwargs)
    if checked is array:
        return array
    order = "C" if checked.flags.c_contiguous else "F"
    return level.call(np.array, array, checked.dtype, order=order)
