"""Prediction intervals for any regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from .. import _params as check
from .._input import read_numbers
from .._messages import warn
from .._types import Floats
from .._wrapper import Wrapper
from .data import Data, require_kind
from .folds import Trial, stacked
from .splits import make_plan


class ConformalRegressor(RegressorMixin, Wrapper):
    """A regressor whose intervals reach as far as its errors on held-out rows did.

    They hold their level on average over new rows that are like the training rows, and have the
    same width for all of them.

    Parameters
    ----------
    estimator : regressor
    cv : as in `evaluate`, or "prefit", default=5
        With "prefit", the estimator is already fitted, and `fit` must be given other rows.
    random_state : int, generator or None, default=0
    n_jobs : int or None, default=None
    verbose : int, default=0

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import ConformalRegressor, LinearRegression
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalRegressor(LinearRegression()).fit(X[:300], y[:300])
    >>> low, high = model.predict_interval(X[300:], 0.9).T
    >>> bool(0.85 < ((low < y[300:]) & (y[300:] < high)).mean() < 0.95)
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        cv: Any = 5,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the regressor, and keep its errors on held-out rows."""
        data = Data.read_one("regressor", X, y, sample_weight, groups)
        require_kind(self.estimator, "regressor", "estimator")
        if isinstance(self.cv, str) and self.cv == "prefit":
            fitted, rows = self.estimator, np.arange(data.n_rows)
            predicted = fitted.predict(X)
        else:
            fitted = data.fit(self.estimator)
            folds = Trial(
                self.estimator, data, make_plan(self.cv, data, self.random_state), ["predict"]
            ).run(self.n_jobs, self.verbose)
            rows, predicted = (
                np.concatenate([fold.test for fold in folds]),
                stacked(folds, "predict"),
            )
        errors = np.abs(data.y[rows] - read_numbers(np.ravel(predicted), len(rows), "A prediction"))
        weights, order = (
            np.ones(len(rows)) if data.weights is None else data.weights[rows],
            np.argsort(errors),
        )
        # A new row is one more among those tested, and may have the largest error of all.
        n_tested = len(np.unique(rows[weights > 0]))
        levels = np.cumsum(weights[order]) / weights.sum() * n_tested / (n_tested + 1)
        self._keep(X, None, members=[fitted], errors=errors[order], levels=levels)
        return self

    @property
    def estimator_(self) -> Any:
        """The regressor, fitted on all the rows."""
        return self._fitted.extras["members"][0]

    def predict(self, X: Any) -> Floats:
        """The predicted target of each row."""
        return np.ravel(self.estimator_.predict(X))

    def predict_interval(self, X: Any, level: float = 0.95) -> Floats:
        """The low and high end for each row. They are infinite if too few rows were tested."""
        extras = self._fitted.extras
        at = np.searchsorted(extras["levels"], check.real("level", level, "(0, 1)") * (1 - 1e-12))
        reach = extras["errors"][at] if at < len(extras["errors"]) else np.inf
        if np.isinf(reach):
            warn(
                f"The intervals are infinite, since too few rows were held out for level={level}. "
                "Lower it, or fit on more rows."
            )
        ends: Floats = self.predict(X)[:, None] + [-reach, reach]
        return ends
