"""A classifier that resamples its own training rows."""

from typing import Any, Self

import numpy as np

from .. import _params as check
from .._base import Labeller
from .._evaluation.data import Data, fit_copy, require_kind
from .._input import take_rows
from .._types import Array, Floats
from .._wrapper import Wrapper, offered_by
from .smote import SMOTE, STRATEGY, target_sizes


class Balanced(Labeller, Wrapper):
    __doc__ = f"""Fits a classifier on resampled rows. Only `fit` resamples, so no test row can
    leak.

    Its probabilities are those of the balanced classes, and are not corrected back: that would undo
    the gain in recall. `CalibratedClassifierCV` gives probabilities for the real shares.

    Parameters
    ----------
    estimator : classifier
    method : "smote", "over" or "under", default="smote"
        "over" repeats rows of the smaller classes, and "under" drops rows of the larger.
    {STRATEGY}
    k_neighbors, categorical_features
        As in `SMOTE`. A column of whole numbers stays whole, whatever its type.
    random_state : int, generator or None, default=None
    n_jobs : int or None, default=None

    Examples
    --------
    >>> from ironfit import Balanced, LogisticRegression
    >>> X, y = [[at] for at in range(20)], [0] * 17 + [1] * 3
    >>> Balanced(LogisticRegression(C=0.01), "over").fit(X, y).predict([[17]]).tolist()
    [1]
    """

    def __init__(
        self,
        estimator: Any,
        method: str = "smote",
        *,
        sampling_strategy: Any = "auto",
        k_neighbors: int = 5,
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _draw(self, classes: Array, codes: Array, grows: bool) -> Array:
        random, sizes = np.random.default_rng(check.seed(self.random_state)), np.bincount(codes)
        parts = []
        for code, size in enumerate(target_sizes(self.sampling_strategy, classes, sizes, grows)):
            # Every row is taken once before any is taken again.
            parts.append(np.resize(random.permutation(np.flatnonzero(codes == code)), size))
        return (
            random.permutation(np.concatenate(parts)) if grows else np.sort(np.concatenate(parts))
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Classes are balanced by their numbers of rows. A new row has its parent's weight."""
        method = check.choice("method", self.method, ("smote", "over", "under"))
        require_kind(self.estimator, "classifier", "estimator")
        data = Data.read_one("classifier", X, y, sample_weight)
        if data.weights is not None and not data.weights.all():
            kept = np.flatnonzero(data.weights)
            data = Data.read(
                "classifier", take_rows(data.X, kept), data.y[kept], data.weights[kept]
            )
        assert data.classes is not None
        assert data.codes is not None
        if method == "smote":
            smote = SMOTE(**{name: getattr(self, name) for name in SMOTE().get_params()})
            rows, parents = smote._resample(data.X, data.classes, data.codes, False)
        else:
            parents = self._draw(data.classes, data.codes, method == "over")
            rows = take_rows(data.X, parents)
        fitted = fit_copy(self.estimator, rows, data.y[parents], take_rows(data.weights, parents))
        self._keep(X, np.asarray(fitted.classes_), members=[fitted])
        return self

    @property
    def estimator_(self) -> Any:
        return self._fitted.extras["members"][0]

    def predict(self, X: Any) -> Array:
        return np.asarray(self.estimator_.predict(X))

    @offered_by(lambda self: self.estimator)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`, for each row."""
        return np.asarray(self.estimator_.predict_proba(X))

    @offered_by(lambda self: self.estimator)
    def decision_function(self, X: Any) -> Floats:
        """The score of each class, or of the second of two, for each row."""
        return np.asarray(self.estimator_.decision_function(X))
