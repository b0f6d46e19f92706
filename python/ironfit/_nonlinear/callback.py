"""Residuals that the core gets by calling Python."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from .._types import Array, Floats


class Callback(NamedTuple):
    """Each function takes the parameters and gives a flat array of float64."""

    residuals: Callable[[Floats], Floats]
    #: One parameter's after another.
    derivatives: Callable[[Floats], Floats] | None
    count: int  # type: ignore[assignment]
    #: The relative precision of what the residuals are made from.
    rounding: float
    #: The length of what is subtracted to make them, or zero if that is unknown.
    level: float


def real_values(result: Any) -> Array:
    """What a user's function returned, in its own precision."""
    values = np.asarray(result)
    if values.dtype.kind not in "biuf":
        found = "None" if result is None else f"values of type {values.dtype}"
        raise TypeError(f"The function returned {found}, but must return real numbers.")
    return values


def rounding_of(values: Array) -> float:
    return 2.0**-23 if values.dtype.kind == "f" and values.dtype.itemsize < 8 else 2.0**-52


def read_jacobian(result: Any, shape: tuple[int, int]) -> Floats:
    matrix = real_values(result.toarray() if scipy.sparse.issparse(result) else result)
    if matrix.shape != shape and (matrix.size != shape[0] * shape[1] or 1 not in shape):
        raise ValueError(
            f"jac returned shape {matrix.shape}, but must return {shape}: a row for each residual."
        )
    return matrix.astype(float, copy=False).reshape(shape)


def user_jacobian(jac: Any) -> Any:
    """The function, or None for SciPy's names of finite differences."""
    if callable(jac):
        return jac
    if jac is not None and jac not in ("2-point", "3-point", "cs"):
        raise ValueError(f"jac must be a function or None. Got {jac!r} instead.")
    return None
