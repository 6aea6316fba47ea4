"""The private names of scikit-learn that rules use."""

from __future__ import annotations

from typing import Any

from s2s.libraries.private_names import Private, field

_LAYER, _CHECKS = "sklearn.utils._array_api", "sklearn.utils.validation"
NUMPY_LAYER = Private(f"{_LAYER}:np_compat", since=(1, 9))
INSPECTORS = [
    Private("sklearn.utils._param_validation:validate_parameter_constraints"),
    Private(f"{_LAYER}:get_namespace"),
    Private(f"{_LAYER}:get_namespace_and_device"),
    Private(f"{_LAYER}:array_device", f"{_LAYER}:device"),
    Private(f"{_LAYER}:_find_matching_floating_dtype"),
    Private(f"{_LAYER}:check_same_namespace", since=(1, 9)),
    Private(f"{_CHECKS}:_assert_all_finite"),
    Private(f"{_CHECKS}:_get_feature_names"),
    Private(f"{_CHECKS}:_is_arraylike"),
    Private(f"{_CHECKS}:_is_fitted"),
    Private(f"{_CHECKS}:_num_features"),
    Private(f"{_CHECKS}:_num_samples"),
]

# All support vector machines inherit these two.
DECISIONS = Private("sklearn.svm:SVR._dense_decision_function")
PREDICTIONS = Private("sklearn.svm:SVR._dense_predict")


def kernel_width(model: Any) -> Any:
    """The number that `gamma="scale"` has come to."""
    return field(model, "_gamma")


def dual_solution(model: Any) -> tuple[Any, Any]:
    """The weights and intercepts that predictions use. The public ones are copies."""
    return field(model, "_dual_coef_"), field(model, "_intercept_")


def kernel_input(model: Any, x: Any) -> Any:
    """`x`, or its kernel with the training data if the kernel is a function."""
    return field(model, "_compute_kernel")(x)
