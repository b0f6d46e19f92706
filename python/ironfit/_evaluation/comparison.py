"""Several models on the same splits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import average_precision_score, make_scorer

from .._docstrings import documenting
from .._input import count_rows
from .._params import ParameterError
from .._tables import Tabular, frame
from .._types import Array, Floats
from .data import Data, kind_of
from .evaluate import PARAMETERS, needs_pooling, run_plan
from .metrics import is_several, read_metrics
from .result import Evaluation, show
from .splits import make_plan

BASELINE = "baseline"
#: A class is rare if the commonest has more than this many times its weight.
_RARITY = 3


class Mean(RegressorMixin, BaseEstimator):
    def fit(self, X: Any, y: Floats, sample_weight: Floats | None = None) -> Self:
        self.mean_ = np.average(y, axis=0, weights=sample_weight)
        return self

    def predict(self, X: Any) -> Floats:
        return np.full((count_rows(X), *self.mean_.shape), self.mean_)


class Commonest(ClassifierMixin, BaseEstimator):
    """The classes' shares in the training rows, or else the fixed `totals`."""

    def __init__(self, classes: Array, totals: Floats | None) -> None:
        self.classes, self.totals = classes, totals

    def fit(self, X: Any, y: Array, sample_weight: Floats | None = None) -> Self:
        own = np.bincount(np.searchsorted(self.classes, y), sample_weight, len(self.classes))
        self.classes_, self.totals_ = self.classes, own if self.totals is None else self.totals
        return self

    def predict_proba(self, X: Any) -> Floats:
        return np.tile(self.totals_ / self.totals_.sum(), (count_rows(X), 1))

    def predict(self, X: Any) -> Array:
        return self.classes_[np.full(count_rows(X), self.totals_.argmax())]


def _default_scoring(kind: str | None, data: Data, models: list[Any]) -> Any:
    if kind == "regressor":
        return ["r2", "neg_root_mean_squared_error"]
    if data.classes is None or data.codes is None:
        return None
    totals = np.bincount(data.codes, data.weights)
    if totals.max() <= _RARITY * totals.min():
        return ["accuracy"]
    methods, scoring = ("predict_proba", "decision_function"), {}
    if all(any(hasattr(model, it) for it in methods) for model in models):
        options = {"pos_label": data.classes[totals.argmin()]} if len(totals) == 2 else {}
        scoring["average_precision"] = make_scorer(
            average_precision_score, response_method=methods, **options
        )
    return scoring | {name: name for name in ("balanced_accuracy", "accuracy")}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Tabular):
    """The result of `compare`. It prints as a table, and `result[name]` is a model's `Evaluation`.

    Attributes
    ----------
    results : dict of Evaluation
        From the best down, by the first metric.
    best, metric : str
    p_values : dict
        Of the paired test that a model is as good as the best, adjusted for the number of models.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import LinearRegression, compare
    >>> result = compare({"line": LinearRegression()}, *load_diabetes(return_X_y=True))
    >>> list(result.results), result.p_values["baseline"] < 0.05
    (['line', 'baseline'], True)
    """

    results: dict[str, Evaluation]

    def __getitem__(self, name: str) -> Evaluation:
        return self.results[name]

    @property
    def best(self) -> str:
        return next(iter(self.results))

    @property
    def metric(self) -> str:
        return self[self.best].metric

    @property
    def p_values(self) -> dict[str, float]:
        best, *others = (it._measures[0] for it in self.results.values())
        raw = np.array([it.p_value(best) for it in others])
        # Holm's (1979) step-down adjustment.
        order, adjusted = np.argsort(raw), np.empty(len(raw))
        adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
        return dict(zip(self.results, [1.0, *np.minimum(adjusted, 1).tolist()], strict=True))

    def _columns(self) -> dict[str, list[float]]:
        rows = []
        for result, p_value in zip(self.results.values(), self.p_values.values(), strict=True):
            first, *others = result._measures
            row = {
                first.name: first.mean,
                "2.5%": first.interval[0],
                "97.5%": first.interval[1],
                "p vs best": p_value,
            }
            times = {"fit s": result.fit_times.mean(), "score s": result.score_times.mean()}
            rows.append(
                row
                | {"train": first.train_scores.mean()}
                | {it.name: it.mean for it in others}
                | times
            )
        return {name: [row[name] for row in rows] for name in rows[0]}

    def to_frame(self) -> Any:
        """The table as a pandas data frame, with a row for each model."""
        return frame(self._columns(), list(self.results))

    def _layout(self) -> tuple[str, list[list[str]], list[str]]:
        columns = {
            name: [
                f"{it:.2g}" if name in ("p vs best", "fit s", "score s") else show(it)
                for it in values
            ]
            for name, values in self._columns().items()
        }
        columns["p vs best"][0] = ""
        rows = [
            [str(name), *cells]
            for name, *cells in zip(self.results, *columns.values(), strict=True)
        ]
        note = "Where p is above 0.05, these rows cannot tell a model from the best."
        return f"Ranked by {self.metric}, {self[self.best].scheme}", [["", *columns], *rows], [note]


@documenting(PARAMETERS)
def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    cv: Any = 5,
    scoring: Any = None,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    test_size: float = 0.25,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Comparison:
    """`evaluate` each model on the same splits, and rank them with a baseline that ignores X.

    Parameters
    ----------
    models : dict of models by name
        One that is named "baseline" replaces the mean, or the commonest class.
    X, y : table, and its target
    scoring : str, scorer, a list or dict of them, or None, default=None
        The first ranks. None is R² and RMSE, or accuracy; if a class is rare, average precision
        and balanced accuracy come first.
    {SHARED}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import DecisionTreeRegressor, LinearRegression, compare
    >>> models = {"tree": DecisionTreeRegressor(), "line": LinearRegression()}
    >>> compare(models, *load_diabetes(return_X_y=True)).best
    'line'
    """
    if not isinstance(models, Mapping) or not models:
        raise ParameterError.expected("models", "a dict of models by name", models)
    kind, *others = {kind_of(model, "models") for model in models.values()}
    if others:
        raise ValueError("The models must be all classifiers or all regressors.")
    data, entrants = Data.read(kind, X, y, sample_weight, groups), dict(models)
    scoring = _default_scoring(kind, data, list(models.values())) if scoring is None else scoring
    plan, results = make_plan(cv, data, random_state, test_size), {}
    if kind == "regressor":
        entrants.setdefault(BASELINE, Mean())
    elif data.classes is not None and data.codes is not None and BASELINE not in entrants:
        entrants[BASELINE] = baseline = Commonest(data.classes, None)
        # A fit's own shares run against the rows that it left out, so that, pooled, they would
        # rank worse than chance.
        if needs_pooling(data, plan, read_metrics(scoring, baseline)):
            baseline.totals = np.bincount(data.codes, data.weights).astype(float)
    for name, model in entrants.items():
        jobs = 1 if isinstance(model, Mean | Commonest) else n_jobs
        results[name] = run_plan(
            model,
            data,
            plan,
            read_metrics(scoring, model),
            jobs,
            verbose,
            is_several(scoring) and len(scoring) > 1,
        )
    return Comparison(dict(sorted(results.items(), key=lambda it: -it[1]._measures[0].mean)))
