"""The y of one curve, with its uncertainty."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from .. import _core
from .._input import read_floats
from .._types import Floats
from .callback import Callback, read_jacobian, real_values, rounding_of
from .model import Model
from .predictors import spread
from .result import failure
from .settings import Settings


def read_factors(sigma: Any, shape: tuple[int, ...], y: Floats) -> Floats:
    """One over each standard deviation. An absent point's does not matter."""
    deviations = spread(np.abs(read_floats(sigma, "sigma")), shape, "sigma")
    if not ((deviations > 0) | np.isnan(y)).all():
        raise ValueError("sigma must not be zero or NaN for any point that is present.")
    with np.errstate(all="ignore"):
        return 1 / deviations


class Observations(NamedTuple):
    #: NaN where a point is absent.
    y: Floats
    #: What each residual is multiplied by.
    factors: Floats | None = None
    #: The Cholesky factor of the errors' covariance, if they are correlated.
    root: Floats | None = None

    @classmethod
    def read(cls, y: Floats, sigma: Any) -> Observations:
        if sigma is None:
            return cls(y)
        if y.ndim > 1 or np.ndim(sigma) < 2:
            factors = read_factors(sigma, y.shape, y)
            return cls(y if factors.all() else np.where(factors == 0, np.nan, y), factors)
        present, covariance = ~np.isnan(y), read_floats(sigma, "sigma")
        if covariance.shape != (y.size, y.size):
            raise ValueError(f"sigma has shape {covariance.shape}, but y has {y.size} points.")
        try:
            return cls(
                y, None, scipy.linalg.cholesky(covariance[np.ix_(present, present)], lower=True)
            )
        except ValueError as error:
            raise ValueError(
                "sigma is a covariance matrix, so it must be finite and positive definite."
            ) from error

    def fit_by_calls(
        self, model: Model, x: Any, start: Floats, settings: Settings, jac: Any = None
    ) -> tuple[Floats, Floats]:
        """The core's figures and costs, for a model that is evaluated through Python."""
        shape, flat, root = self.y.shape, self.y.ravel(), self.root
        present = flat == flat
        n_present = np.count_nonzero(present)
        if n_present < max(1, sum(low < high for low, high in settings.bounds)):
            return failure("too few points", len(start)), np.empty(0)
        rows = slice(None) if n_present == flat.size else present
        targets, factors = flat[rows], None if self.factors is None else self.factors.ravel()[rows]

        def whiten(values: Floats) -> Floats:
            if root is not None:
                values = scipy.linalg.solve_triangular(root, values, lower=True, check_finite=False)
            return values if factors is None else (values.T * factors).T

        def values(at: Floats) -> Floats:
            if model.function is None:
                return spread(model.evaluate(x, at, False)[..., 0], shape, "x")
            return model.values(x, at, shape)

        def residuals(at: Floats) -> Floats:
            return whiten(values(at).ravel()[rows] - targets)

        def derivatives(at: Floats) -> Floats:
            if jac is None:
                matrix = model.evaluate(x, at, True)[..., :-1].reshape(flat.size, len(at))
            else:
                matrix = read_jacobian(model.call(x, at, jac), (flat.size, len(at)))
            return whiten(matrix[rows]).T.ravel()

        function, is_unweighted = model.function, root is None and factors is None
        is_plain = (
            bool(function)
            and model.is_in_order
            and type(x) is np.ndarray
            and is_unweighted
            and targets.shape == shape
        )
        is_exact = jac is not None or bool(model.paths)
        level = math.sqrt(np.square(whiten(targets)).sum())
        first = model.call(x.copy(), start) if is_plain else values(start)
        is_plain = (
            is_plain and type(first) is np.ndarray and first.shape == shape and first.dtype == float
        )
        callback = Callback(
            # The usual case, with nothing around the call.
            (lambda at: function(x.copy(), *at) - targets) if is_plain else residuals,
            derivatives if is_exact else None,
            len(targets),
            rounding_of(real_values(first)),
            level,
        )
        return _core.minimise_residuals(callback, start.tolist(), settings)
