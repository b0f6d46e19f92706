"""scikit-learn's scorers, by name, applied to recorded responses."""

import inspect
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from .._base import Labeller
from .._params import ParameterError
from .._sequence.tagging import Tagger
from .._types import Floats
from .responses import Responses

_SHARES = (
    "accuracy",
    "balanced_accuracy",
    "roc_auc",
    "average_precision",
    "f1",
    "precision",
    "recall",
    "jaccard",
    "top_k",
)

#: For each, the power of the residuals that is averaged, and the power of that mean.
_ERRORS = {
    "neg_mean_absolute_error": (1, 1),
    "neg_mean_squared_error": (2, 1),
    "neg_root_mean_squared_error": (2, 0.5),
}


@dataclass(frozen=True)
class Metric:
    name: str
    #: A scorer, or the name of a plain one, or None for the model's own `score`.
    scorer: Callable[..., float] | str | None

    @property
    def limits(self) -> tuple[float, float]:
        """What it can be, as far as its standard name says."""
        if self.name in _SHARES or self.name.startswith(tuple(f"{it}_" for it in _SHARES)):
            return 0.0, 1.0
        return -math.inf, 0.0 if self.name.startswith(
            "neg_"
        ) else 1.0 if self.name == "r2" else math.inf

    @property
    def needs_model(self) -> bool:
        """A user's own function may look inside the model."""
        return not (
            isinstance(self.scorer, str) or type(self.scorer).__module__.startswith("sklearn.")
        )

    def __call__(self, responses: Responses, y: Any, weights: Floats | None) -> float:
        scorer, options = self.scorer, {} if weights is None else {"sample_weight": weights}
        if isinstance(scorer, str):
            if isinstance(_final_step(responses.model), Tagger):
                lengths = list(map(len, y))
                predicted, y = (
                    np.array([*chain.from_iterable(it)], object)
                    for it in (responses.get("predict"), y)
                )
                if list(map(len, responses.get("predict"))) != lengths:
                    raise ValueError("A sentence's tags differ in number from its tokens.")
                return _plain_score(
                    scorer, predicted, y, None if weights is None else np.repeat(weights, lengths)
                )
            if (
                isinstance(y, np.ndarray)
                and y.ndim == 1
                and (scorer not in _ERRORS or y.dtype == float)
            ):
                return _plain_score(scorer, np.ravel(responses.get("predict")), y, weights)
            scorer = get_scorer(scorer)
        if scorer is None:
            return float(responses.model.score(responses.X, y, **options))
        needs_model = responses.is_live and self.needs_model
        return float(
            scorer(responses.model if needs_model else responses, responses.X, y, **options)
        )

    def attempt(self, responses: Responses, y: Any, weights: Floats | None) -> float:
        """The score, or NaN if these rows do not define it."""
        with warnings.catch_warnings(action="ignore"):
            try:
                return self(responses, y, weights)
            except ValueError:
                return math.nan


def _mean(values: Any, weights: Floats | None) -> float:
    """Without weights, `np.average` spends most of its time on its arguments."""
    return float(values.sum() / len(values) if weights is None else np.average(values, 0, weights))


def _plain_score(name: str, predicted: Any, y: Any, weights: Floats | None) -> float:
    """The commonest metrics. scikit-learn's checks of their input take longer than a small
    fit."""
    if name == "accuracy":
        return _mean(predicted == y, weights)
    if name in _ERRORS:
        inner, outer = _ERRORS[name]
        mean = _mean(np.abs(y - predicted) ** inner, weights)
        return -math.pow(mean, outer) if math.isfinite(mean) else math.nan
    error = _mean((y - predicted) ** 2, weights)
    spread = _mean((y - _mean(y, weights)) ** 2, weights)
    return (
        math.nan
        if len(y) < 2 or not np.isfinite(error)
        else float(1 - error / spread if spread else error == 0)
    )


def _final_step(model: Any) -> Any:
    """What a pipeline, or a search without a scoring of its own, leaves `score` to."""
    if isinstance(model, Pipeline):
        return _final_step(model.steps[-1][1])
    is_search = isinstance(model, GridSearchCV | RandomizedSearchCV) and model.scoring is None
    return _final_step(model.estimator) if is_search else model


def _own_metric(model: Any) -> Metric:
    model = _final_step(model)
    names = {
        Labeller.score: "accuracy",
        Tagger.score: "accuracy",
        ClassifierMixin.score: "accuracy",
        RegressorMixin.score: "r2",
    }
    name = names.get(getattr(type(model), "score", None))
    return Metric(name or "score", name)


def _metric(scoring: Any, name: str | None = None) -> Metric:
    if isinstance(scoring, str):
        return Metric(
            name or scoring,
            scoring if scoring in ("accuracy", "r2", *_ERRORS) else get_scorer(scoring),
        )
    if not callable(scoring):
        raise ParameterError.expected(
            "scoring", "a metric's name, a scorer, a list or dict of them, or None", scoring
        )
    if inspect.isfunction(scoring) and "y_true" in inspect.signature(scoring).parameters:
        raise ParameterError(
            f"scoring is the metric {scoring.__name__}, not a scorer. Wrap it in make_scorer."
        )
    return Metric(name or getattr(scoring, "__name__", repr(scoring)), scoring)


def read_metrics(scoring: Any, model: Any) -> list[Metric]:
    if scoring is None:
        return [_own_metric(model)]
    if isinstance(scoring, Mapping):
        metrics = [_metric(it, str(name)) for name, it in scoring.items()]
    else:
        metrics = [_metric(it) for it in (scoring if is_several(scoring) else [scoring])]
    if len({it.name for it in metrics}) < max(1, len(metrics)):
        raise ParameterError.expected("scoring", "one or more metrics with distinct names", scoring)
    return metrics


def is_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | Mapping)
