"""AdaBoost."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .._base import Classifier
from .._input import ClassedRows, Samples, Table, read_numbers, read_weights, weighted_samples
from .._tree import DecisionTreeClassifier, DecisionTreeRegressor
from .._types import Array, Floats
from .adaboost_base import AdaBoost

_PARAMETERS = """n_estimators : int, default=50
        The most rounds. Boosting ends early if a member is perfect, or no better than a guess.
    learning_rate : float, default=1.0
        The factor on each member's say.
    random_state : int, RandomState, Generator or None, default=None
        Also seeds the members.
    n_jobs : int or None, default=None
        For our trees. None is every available core.
    verbose : bool or int, default=0
        Whether to show a progress bar."""


class AdaBoostClassifier(Classifier, AdaBoost):
    __doc__ = f"""SAMME: a vote of classifiers, each with more weight on earlier mistakes.

    Parameters
    ----------
    estimator : classifier or None, default=None
        None is a stump. One that takes no `sample_weight` is fitted on rows drawn by weight.
    class_weight : dict, "balanced" or None, default=None
    {_PARAMETERS}

    Examples
    --------
    >>> from ironfit import AdaBoostClassifier
    >>> X, y = [[1], [2], [3], [4], [5]], ["a", "a", "b", "b", "a"]
    >>> AdaBoostClassifier().fit(X, y).predict(X).tolist()
    ['a', 'a', 'b', 'b', 'a']
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def _default_base(self) -> DecisionTreeClassifier:
        return DecisionTreeClassifier(max_depth=1)

    def _samples(
        self, table: Table, n_rows: int, y: Any, sample_weight: Any
    ) -> tuple[Samples, Array]:
        rows = ClassedRows(table, n_rows, y, sample_weight, self.class_weight)
        return rows.samples, rows.classes

    def _score(self, predicted: Array, y: Any, sample_weight: Any) -> float:
        return self._accuracy(predicted, y, sample_weight)

    def _shares(self, X: Any) -> Floats:
        """Each class's share of the vote."""
        says = self.estimator_weights_
        shares: Floats = self._combiner(X)(0, len(says)) / says.sum()
        return shares

    def _staged_shares(self, X: Any) -> Iterator[Floats]:
        combine, says, votes = self._combiner(X), self.estimator_weights_, np.zeros(1)
        for member in range(len(says)):
            votes = votes + combine(member, member + 1)
            yield votes / says[: member + 1].sum()

    def _classes(self, shares: Floats) -> Array:
        labels: Array = self.classes_.take(_probabilities(shares).argmax(axis=1))
        return labels

    def predict(self, X: Any) -> Array:
        """The class with the largest vote, for each row."""
        return self._classes(self._shares(X))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`, for each row."""
        return _probabilities(self._shares(X))

    def decision_function(self, X: Any) -> Floats:
        """The lead of the second class, or a column of margins for each of three or more."""
        return _decision(self._shares(X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield `predict` after each round."""
        return map(self._classes, self._staged_shares(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Yield `predict_proba` after each round."""
        return map(_probabilities, self._staged_shares(X))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Yield `decision_function` after each round."""
        return map(_decision, self._staged_shares(X))


def _margins(shares: Floats) -> Floats:
    """A member gives its class 1, and each of the K - 1 others -1 / (K - 1)."""
    margins: Floats = (shares.shape[1] * shares - 1) / (shares.shape[1] - 1)
    return margins


def _decision(shares: Floats) -> Floats:
    margins = _margins(shares)
    return margins[:, 1] - margins[:, 0] if shares.shape[1] == 2 else margins


def _probabilities(shares: Floats) -> Floats:
    return np.asarray(softmax(_margins(shares) / (shares.shape[1] - 1), axis=1))


class AdaBoostRegressor(RegressorMixin, AdaBoost):
    __doc__ = f"""R2: the weighted median of regressors, each on rows drawn by earlier errors.

    Parameters
    ----------
    estimator : regressor or None, default=None
        None is a tree of depth 3.
    loss : "linear", "square" or "exponential", default="linear"
        How a residual, as a share of the largest, raises its row's weight.
    {_PARAMETERS}

    Examples
    --------
    >>> from ironfit import AdaBoostRegressor
    >>> X, y = [["flat"], ["house"]] * 50, [100, 300] * 50
    >>> AdaBoostRegressor().fit(X, y).predict([["house"]]).tolist()
    [300.0]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def _default_base(self) -> DecisionTreeRegressor:
        return DecisionTreeRegressor(max_depth=3)

    def _samples(
        self, table: Table, n_rows: int, y: Any, sample_weight: Any
    ) -> tuple[Samples, None]:
        return weighted_samples(
            table, read_numbers(y, n_rows), read_weights(sample_weight, n_rows)
        ), None

    def _score(self, predicted: Array, y: Any, sample_weight: Any) -> float:
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def predict(self, X: Any) -> Floats:
        """The weighted median of the members' predictions, for each row."""
        return self._combiner(X)(0, len(self.estimator_weights_)).ravel()

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """Yield `predict` after each round."""
        combine = self._combiner(X)
        return (combine(0, stop + 1).ravel() for stop in range(len(self.estimator_weights_)))
