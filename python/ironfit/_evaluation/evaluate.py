"""Cross-validation."""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, check_cv, cross_validate
from sklearn.pipeline import Pipeline

from .. import _params as check
from .._base import Classifier
from .._input import read_labels
from .._types import Floats


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """The result of `evaluate`.

    Attributes
    ----------
    model : str
        The name of the model's class.
    metric : str
    scores : ndarray
        The score on each test fold. Higher is better.
    """

    model: str
    metric: str
    scores: Floats

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def std(self) -> float:
        """The standard deviation of the scores."""
        return float(self.scores.std())

    def __repr__(self) -> str:
        folds = np.array2string(
            self.scores,
            threshold=10,
            separator=", ",
            formatter={"all": "{:#.4g}".format},
            max_line_width=200,
        )
        return (
            f"{self.model}, {len(self.scores)} folds\n"
            f"{self.metric}: {self.mean:#.4g} (std {self.std:#.2g})\n"
            f"scores: {folds}"
        )

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    scoring: Any = None,
    *,
    groups: Any = None,
    random_state: int | None = 0,
) -> Evaluation:
    """Cross-validate a copy of any scikit-learn-compatible model. A fold that fails raises.

    Parameters
    ----------
    cv : int, splitter or iterable of splits, default=5
        A number means shuffled folds, stratified for a classifier.
    scoring : str, callable or None, default=None
        A scikit-learn scorer. None is the model's own score: accuracy or R².
    groups : array-like or None, default=None
        Passed to a splitter that takes groups, such as `GroupKFold`.
    random_state : int or None, default=0
        Seeds the shuffle.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ironfit import GradientBoostingClassifier, evaluate
    >>> evaluate(GradientBoostingClassifier(), *load_wine(return_X_y=True)).mean > 0.9
    True
    """
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise check.ParameterError.expected(
            "scoring", "one metric's name, a scorer or None", scoring
        )
    if check.is_integer(cv):
        if groups is not None:
            raise ValueError("A number of folds ignores groups. Pass cv=GroupKFold(...) with them.")
        n_folds = check.integer("cv", cv, 2)
        if is_classifier(model) and y is not None and np.ndim(y) == 1:
            classes, codes = read_labels(y, len(y))
            # scikit-learn's metrics refuse numbers and booleans that are held as objects.
            y = classes[codes]
            cv = StratifiedKFold(n_folds, shuffle=True, random_state=random_state).split(
                codes, codes
            )
        else:
            cv = KFold(n_folds, shuffle=True, random_state=random_state)
    elif cv is None:
        raise check.ParameterError.expected("cv", "a number of folds or a splitter", cv)
    results = cross_validate(
        model, X, y, cv=check_cv(cv), scoring=scoring, groups=groups, error_score="raise"
    )
    scores, metric = results["test_score"], _metric_name(model, scoring)
    if np.isnan(scores).any():
        raise ValueError(
            f"{metric} is undefined on fold {np.isnan(scores).argmax()}, which may have too few "
            "rows or only one class. Use fewer folds or another metric."
        )
    return Evaluation(type(model).__name__, metric, scores)


def _metric_name(model: Any, scoring: Any) -> str:
    if scoring is not None:
        return scoring if isinstance(scoring, str) else getattr(scoring, "__name__", repr(scoring))
    if isinstance(model, Pipeline):
        return _metric_name(model[-1], None)
    names = {
        Classifier.score: "accuracy",
        ClassifierMixin.score: "accuracy",
        RegressorMixin.score: "r2",
    }
    return names.get(getattr(type(model), "score", None), "score")
