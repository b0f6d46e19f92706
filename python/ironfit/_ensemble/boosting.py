"""Gradient boosting on histogram trees."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from sklearn.base import RegressorMixin

from .._base import Classifier
from .._input import (
    ClassedRows,
    Samples,
    Table,
    open_source,
    read_numbers,
    read_weights,
    weighted_samples,
)
from .._params import jobs
from .._shapes import squeeze_outputs
from .._types import Array, Floats
from .boosting_base import Booster

_PARAMETERS = """learning_rate : float, default=0.1
        The factor on each tree's values.
    n_estimators : int, default=100
        The number of rounds, or the most if early stopping is on.
    max_leaf_nodes : int or None, default=31
    max_depth : int or None, default=None
    min_samples_split : int or float, default=2
    min_samples_leaf : int, float or "auto", default="auto"
        "auto" is a twentieth of the rows, from 1 up to 20. A float is a share of the rows.
    l2_regularization : float or "auto", default="auto"
        Added to each leaf's Hessian. "auto" is 5 up to 1,000 rows, and fades beyond.
    max_bins : int, default=255
        The most bins for a numeric column, up to 255. Categories are not limited by it.
    subsample : float, default=1.0
        The chance that a row is used in a round.
    max_features : int, float, "sqrt", "log2" or None, default=None
        How many columns each split may choose from.
    categorical_features : "from_dtype", None, or names, positions or a mask
        Text columns are categorical in any case.
    monotonic_cst : sequence or dict, default=None
        1 (increasing), -1 (decreasing) or 0 for each column.
    early_stopping : bool or "auto", default="auto"
        "auto" is on if `n_iter_no_change` or `X_val` is given. The best round is the last kept.
    n_iter_no_change : int or None, default=None
        How many rounds may pass without progress. None is 10 if early stopping is on.
    validation_fraction : float, int or None, default=0.1
        The rows to hold out if there is no `X_val`. None watches the training loss.
    tol : float, default=1e-7
        The share of the best loss by which a round must beat it.
    warm_start : bool, default=False
        Whether `fit` adds rounds to the model it has.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int or None, default=None
        None is every available core.
    verbose : bool or int, default=0
        Whether to show a progress bar."""


class GradientBoostingClassifier(Classifier, Booster):
    __doc__ = f"""Boosted histogram trees that minimise the log loss.

    Takes text, category, boolean and date columns, missing values and sparse matrices as they are.

    Parameters
    ----------
    loss : "log_loss" or callable, default="log_loss"
        A callable takes class indices and raw predictions, and returns the gradient or a tuple of
        gradient and Hessian.
    class_weight : dict, "balanced" or None, default=None
    {_PARAMETERS}

    Examples
    --------
    >>> from ironfit import GradientBoostingClassifier
    >>> X, y = [["red", 1.0], ["blue", None]] * 5, ["yes", "no"] * 5
    >>> GradientBoostingClassifier().fit(X, y).predict([["red", 1.0]]).tolist()
    ['yes']
    """

    _losses = ("log_loss",)

    def __init__(
        self,
        *,
        loss: str | Callable[..., Any] = "log_loss",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float | str = "auto",
        l2_regularization: float | str = "auto",
        max_bins: int = 255,
        subsample: float = 1.0,
        max_features: int | float | str | None = None,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        class_weight: Any = None,
        early_stopping: bool | str = "auto",
        n_iter_no_change: int | None = None,
        validation_fraction: int | float | None = 0.1,
        tol: float = 1e-7,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit to a table as it is. Validation rows, if given, decide when to stop."""
        source = open_source(X)
        schema, table = self._read_training(source)
        known = self.classes_ if self._earlier() else None
        rows = ClassedRows(table, source.shape[0], y, sample_weight, self.class_weight, known)
        validation = None
        if held := self._open_validation(X_val, y_val, sample_weight_val):
            validation = rows.validation(
                schema.encode(held, self), held.shape[0], y_val, sample_weight_val
            )
        self._boost(schema, rows.samples, validation, rows.classes)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class, or a column of raw scores for each of three or more."""
        fitted, table = self._prepare(X)
        return squeeze_outputs(fitted.model.raw(table, jobs(self.n_jobs)))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield `predict` after each round."""
        return (self.classes_.take(it.argmax(axis=1)) for it in self._staged_responses(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Yield `predict_proba` after each round."""
        return self._staged_responses(X)

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Yield `decision_function` after each round."""
        return (squeeze_outputs(raw.T) for raw in self._staged_raw(X))


class GradientBoostingRegressor(RegressorMixin, Booster):
    __doc__ = f"""Boosted histogram trees that minimise a regression loss.

    Takes text, category, boolean and date columns, missing values and sparse matrices as they are.

    Parameters
    ----------
    loss : str or callable, default="squared_error"
        "squared_error", "absolute_error", "huber", "quantile", "poisson" or "gamma". A callable
        takes targets and predictions, and returns the gradient or a tuple of gradient and Hessian.
    alpha : float, default=0.9
        The level of the quantile loss, or the share of residuals in Huber's quadratic zone.
    {_PARAMETERS}

    Examples
    --------
    >>> from ironfit import GradientBoostingRegressor
    >>> X, y = [["flat"], ["house"]] * 50, [100, 300] * 50
    >>> GradientBoostingRegressor().fit(X, y).predict([["house"]]).round().tolist()
    [300.0]
    """

    _losses = ("squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma")

    def __init__(
        self,
        *,
        loss: str | Callable[..., Any] = "squared_error",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float | str = "auto",
        l2_regularization: float | str = "auto",
        max_bins: int = 255,
        subsample: float = 1.0,
        max_features: int | float | str | None = None,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        alpha: float = 0.9,
        early_stopping: bool | str = "auto",
        n_iter_no_change: int | None = None,
        validation_fraction: int | float | None = 0.1,
        tol: float = 1e-7,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit to a table as it is. Validation rows, if given, decide when to stop."""
        source = open_source(X)
        schema, table = self._read_training(source)
        training = self._samples(table, source.shape[0], y, sample_weight, "")
        self._check_variety(bool(training.targets.any()))
        validation = None
        if held := self._open_validation(X_val, y_val, sample_weight_val):
            table = schema.encode(held, self)
            validation = self._samples(table, held.shape[0], y_val, sample_weight_val, "_val")
        self._boost(schema, training, validation)
        return self

    def _samples(self, table: Table, n_rows: int, y: Any, weights: Any, suffix: str) -> Samples:
        targets = read_numbers(y, n_rows, f"y{suffix}")
        samples = weighted_samples(
            table, targets, read_weights(weights, n_rows, f"sample_weight{suffix}")
        )
        self._check_targets(samples.targets, f"y{suffix}")
        return samples

    def predict(self, X: Any) -> Floats:
        """The predicted value of each row."""
        fitted, table = self._prepare(X)
        return fitted.model.responses(table, jobs(self.n_jobs)).ravel()

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """Yield `predict` after each round."""
        return (responses.ravel() for responses in self._staged_responses(X))
