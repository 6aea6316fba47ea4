"""scikit-learn's input validation, which runs as it is. Its mathematics is compiled from source."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import _array_api, _param_validation, multiclass, validation

from s2s.dynamic.functions import run_rewritten
from s2s.extend.tracking import Level, replaces
from s2s.ir.primitive import Function
from s2s.libraries.array_api import define_layer, inspectors

if hasattr(_array_api, "np_compat"):
    define_layer(_array_api.np_compat)
inspectors(_param_validation, "validate_parameter_constraints")
inspectors(multiclass, "type_of_target check_classification_targets is_multilabel")
inspectors(
    _array_api,
    "get_namespace get_namespace_and_device device _find_matching_floating_dtype "
    "check_same_namespace",
)
inspectors(
    validation,
    "_assert_all_finite assert_all_finite check_consistent_length check_is_fitted _is_fitted "
    "check_non_negative _num_samples _num_features _get_feature_names _is_arraylike",
)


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
