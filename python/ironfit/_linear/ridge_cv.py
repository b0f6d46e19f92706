"""Ridge regression that chooses its penalty."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV

from .. import _core
from .. import _params as check
from .._base import extra
from .._input import Samples, has_target_axis
from .._iteration import Run
from .._types import Floats
from .least_squares import DirectRegressor, Ridge


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


class RidgeCV(DirectRegressor):
    """Ridge regression with the penalty of least exact leave-one-out error.

    One factorisation serves all the penalties, so trying many costs little.

    Parameters
    ----------
    alphas : list of positive floats, default=(0.1, 1.0, 10.0)
    fit_intercept : bool, default=True
    scoring : str, callable or None, default=None
        None is the negative mean squared error, or R² if `cv` is given.
    cv : int, splitter or None, default=None
        None leaves out one row at a time. Anything else is a grid search over `Ridge`.
    store_cv_results : bool, default=False
        Whether to keep each row's squared error, or its prediction if there is a `scoring`.
    alpha_per_target : bool, default=False
    n_jobs : int or None, default=None
    gcv_mode
        Has no effect: the shape of X decides.

    Examples
    --------
    >>> from ironfit import RidgeCV
    >>> RidgeCV().fit([[0], [1], [2], [3]], [0.0, 1.1, 1.9, 3.0]).alpha_
    0.1
    """

    _training_callables = ("scoring",)

    alpha_ = extra("alpha", "The chosen penalty, or one for each target.")
    best_score_ = extra("best_score")
    cv_results_ = extra("cv_results", "For each row, target if there are several, and penalty.")

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        n_jobs: int | None = None,
        gcv_mode: str | None = None,
    ) -> None:
        self._store(locals())

    def _leave_out(
        self, samples: Samples, run: Run, alphas: list[float]
    ) -> tuple[Floats, Floats, _core.RowProducts | None]:
        """The scores, with a row for each target if they choose apart, the rows' results, and what
        the last fit can use again."""
        n_rows, n_targets = samples.targets.shape
        if n_rows < 2:
            raise ValueError("Leaving a row out needs two, but n_samples=1.")
        scorer = None if self.scoring is None else check_scoring(self, self.scoring)
        errors, residuals, kernel = _core.leave_one_out(
            samples, run, alphas, "residuals" if scorer or self.store_cv_results else "errors"
        )
        residuals = residuals.reshape(-1, n_targets, len(alphas))
        if scorer is None:
            scores = -errors.reshape(n_targets, -1)
            return (
                scores if self.alpha_per_target else scores.mean(0, keepdims=True),
                residuals**2,
                kernel,
            )
        predictions = samples.targets[:, :, None] - residuals
        weights = {} if samples.weights is None else {"sample_weight": samples.weights}
        parts: Any = range(n_targets) if self.alpha_per_target or n_targets == 1 else [slice(None)]
        return (
            np.array(
                [
                    [
                        scorer(
                            _Echo(), predictions[:, part, at], samples.targets[:, part], **weights
                        )
                        for at in range(len(alphas))
                    ]
                    for part in parts
                ]
            ),
            predictions,
            kernel,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        run, extras = self._run(1e-6, 10_000), dict[str, Any]()
        alphas = check.reals("alphas", self.alphas, "(0, inf)" if self.cv is None else "[0, inf)")
        stores = check.flag("store_cv_results", self.store_cv_results)
        are_apart = check.flag("alpha_per_target", self.alpha_per_target)
        read = self._samples(X, y, sample_weight, run)
        n_targets, kernel = read[1].targets.shape[1], None
        if self.cv is None:
            scores, results, kernel = self._leave_out(read[1], run, alphas)
            if stores:
                extras["cv_results"] = results[:, 0] if n_targets == 1 else results
        elif stores or are_apart:
            raise ValueError("store_cv_results and alpha_per_target need cv=None.")
        else:
            ridge = Ridge(fit_intercept=run.fit_intercept, n_jobs=run.n_jobs)
            search = GridSearchCV(
                ridge,
                {"alpha": alphas},
                scoring=self.scoring,
                cv=self.cv,
                refit=False,
                error_score="raise",
            )
            weights = {} if sample_weight is None else {"sample_weight": sample_weight}
            scores = search.fit(X, y, groups=groups, **weights).cv_results_["mean_test_score"][None]
        if np.isnan(scores).all(axis=1).any():
            raise ValueError("scoring gave NaN for every alpha. A fold may be too small for it.")
        best, best_scores = np.take(alphas, np.nanargmax(scores, axis=1)), np.nanmax(scores, axis=1)
        extras["alpha"], extras["best_score"] = (
            it if len(it) > 1 else it.item() for it in (best, best_scores)
        )
        extras["had_target_axis"] = has_target_axis(y)
        chosen = np.broadcast_to(best, n_targets).tolist()
        self._solve(read, run, chosen, "auto", None, kernel, **extras)
        return self
