"""Predicting from neighbours."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .. import _params as check
from .._base import Classifier
from .._input import ClassedRows, has_target_axis, read_outputs, read_weights, weighted_samples
from .._types import Array, Floats
from .search import PARAMETERS, NeighborSearch

WEIGHTS = """weights : "uniform", "distance" or callable, default="uniform"
        "distance" is its inverse, and neighbours at distance zero have all the say. A function
        turns a matrix of distances into one of weights. Row weights multiply these."""

#: How many distances a function of them is given at once.
_BATCH = 2**20


class NeighborVote(NeighborSearch):
    def _is_by_distance(self) -> bool:
        if self.weights is None or callable(self.weights):
            return False
        return (
            check.choice("weights", self.weights, ("uniform", "distance"), " or a function")
            == "distance"
        )

    def _called(self, X: Any) -> Iterator[Floats]:
        """The responses, a batch at a time, with the weights of the user's function."""
        model, table, count = self._fitted.model, self._queries(X), self._count()
        step, start = max(1, _BATCH // count), 0
        while True:
            _, distances, rows = model.find(
                table, (start, start + step), count, 0, check.jobs(self.n_jobs)
            )
            if len(rows):
                distances = distances.reshape(-1, count)
                weights = np.asarray(self.weights(distances), float)
                if weights.shape != distances.shape or not (
                    np.isfinite(weights).all() and weights.min() >= 0 and weights.any(axis=1).all()
                ):
                    raise ValueError(
                        "weights must give a finite weight that is not negative for each "
                        "distance, and a positive one in each row."
                    )
                yield model.tally(rows.reshape(-1, count), weights)
            if table is None or len(rows) < step * count:
                return
            start += step

    def _responses(self, X: Any) -> Floats:
        if callable(self.weights):
            return np.concatenate(list(self._called(X)))
        poll = self._queries(X), self._count(), self._is_by_distance()
        return self._fitted.model.responses(*poll, check.jobs(self.n_jobs))


class KNeighborsClassifier(Classifier, NeighborVote):
    __doc__ = f"""The vote of the exact nearest rows. A tied vote goes to the first class.

    With X=None, each training row is predicted from the others.

    Parameters
    ----------
    {PARAMETERS}
    {WEIGHTS}
    class_weight : dict, "balanced" or None, default=None

    Examples
    --------
    >>> from ironfit import KNeighborsClassifier
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> model.predict([[1.9]]).tolist()
    ['a']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        metric: str = "minkowski",
        p: float = 2,
        class_weight: Any = None,
        algorithm: str = "auto",
        n_jobs: int | None = None,
        metric_params: None = None,
        leaf_size: int = 30,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Keep the rows of X with their classes, and index them."""
        self._is_by_distance()
        schema, table, n_rows = self._read(X)
        rows = ClassedRows(table, n_rows, y, sample_weight, self.class_weight)
        self._index(schema, rows.samples, n_rows, len(rows.classes), rows.classes)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the vote."""
        return self._responses(X)

    def predict(self, X: Any) -> Array:
        if callable(self.weights):
            codes = np.concatenate([shares.argmax(axis=1) for shares in self._called(X)])
        else:
            poll = self._queries(X), self._count(), self._is_by_distance()
            codes = self._fitted.model.classes(*poll, check.jobs(self.n_jobs))
        labels: Array = self.classes_[codes]
        return labels


class KNeighborsRegressor(RegressorMixin, NeighborVote):
    __doc__ = f"""The mean of one or more targets over the exact nearest rows.

    With X=None, each training row is predicted from the others.

    Parameters
    ----------
    {PARAMETERS}
    {WEIGHTS}

    Examples
    --------
    >>> from ironfit import KNeighborsRegressor
    >>> KNeighborsRegressor(2).fit([[0], [1], [9]], [2, 4, 50]).predict([[0.3]]).tolist()
    [3.0]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        metric: str = "minkowski",
        p: float = 2,
        algorithm: str = "auto",
        n_jobs: int | None = None,
        metric_params: None = None,
        leaf_size: int = 30,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Keep the rows of X with their targets, and index them."""
        self._is_by_distance()
        schema, table, n_rows = self._read(X)
        samples = weighted_samples(
            table, read_outputs(y, n_rows), read_weights(sample_weight, n_rows)
        )
        self._index(schema, samples, n_rows, 0, had_target_axis=has_target_axis(y))
        return self

    def predict(self, X: Any) -> Floats:
        """The predicted target of each row."""
        means = self._responses(X)
        return means if self._fitted.extras["had_target_axis"] else means[:, 0]
