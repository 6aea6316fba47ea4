"""`scipy.spatial.transform`: SciPy's Python versions stand in for its compiled ones."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from s2s.extend.audit import accounted_for
from s2s.extend.tracking import Level, replaces
from s2s.ir.primitive import Function
from s2s.libraries.scipy import private
from s2s.rules.confirming import confirmed, is_extreme, refuse
from s2s.rules.registry import Array, composite, optional

_ROTATIONS = private.ROTATIONS.find()
_canonical = private.CANONICAL_QUATERNION.find()
_as_rotvec = optional(_ROTATIONS, "as_rotvec")
_SMALL = 1e-4
"""A squared angle below which the series are exact to rounding."""


_PYTHON_VERSIONS = {
    compiled: function
    for python, cython in [
        (_ROTATIONS, private.COMPILED_ROTATIONS.find()),
        (private.RIGID_MOTIONS.find(), private.COMPILED_RIGID_MOTIONS.find()),
    ]
    for name, function in inspect.getmembers(python, inspect.isfunction)
    if (compiled := optional(cython, name)) not in (None, function)
}


@replaces(*_PYTHON_VERSIONS)
def in_python(level: Level, compiled: Function, /, *args: Any, **kwargs: Any) -> Any:
    if is_extreme(*[arg for arg in args if type(arg) is np.ndarray]):
        compiled(*args, **kwargs)  # it has checks that the Python version lacks
    return accounted_for(level.call(_PYTHON_VERSIONS[compiled], *args, **kwargs))


@composite(optional(_ROTATIONS, "from_rotvec"))
def from_rotvec(rotvec: Array, degrees: bool = False) -> Array:
    """In terms of the squared angle, which unlike the angle is smooth at the identity."""
    if np.shape(rotvec)[-1] != 3:
        raise ValueError("Expected `rot_vec` to have shape (..., 3)")
    if np.iscomplexobj(rotvec):
        refuse("a rotation vector must be real.")
    half = 0.5 * (np.deg2rad(rotvec) if degrees else rotvec)
    square = np.sum(half * half, axis=-1, keepdims=True)
    is_small = square < _SMALL
    angle = np.sqrt(np.where(is_small, 1.0, square))
    sinc = 1.0 - square / 6.0 * (1.0 - square / 20.0 * (1.0 - square / 42.0))
    cosine = 1.0 - square / 2.0 * (1.0 - square / 12.0 * (1.0 - square / 30.0))
    vector = half * np.where(is_small, sinc, np.sin(angle) / angle)
    return np.concatenate([vector, np.where(is_small, cosine, np.cos(angle))], axis=-1)


@composite(_canonical and _as_rotvec)
def as_rotvec(quat: Array, degrees: bool = False) -> Array:
    canonical = _canonical(quat)
    vector, cosine = canonical[..., :3], canonical[..., 3:]
    square = np.sum(vector * vector, axis=-1, keepdims=True)
    is_small = square < _SMALL * cosine * cosine
    sine, near = np.sqrt(np.where(is_small, 1.0, square)), np.where(is_small, cosine, 1.0)
    ratio = square / (near * near)
    series = (1.0 - ratio * (1.0 / 3.0 - ratio * (0.2 - ratio / 7.0))) / near
    rotvec = (
        2.0
        * vector
        * np.sqrt(square + cosine * cosine)
        * np.where(is_small, series, np.arctan2(sine, cosine) / sine)
    )
    rotvec = np.rad2deg(rotvec) if degrees else rotvec
    return confirmed(rotvec, _as_rotvec, quat, degrees) if is_extreme(rotvec) else rotvec
