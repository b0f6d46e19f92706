"""Leave-one-out from a single fit, for the models that allow it."""

import time
from typing import Any

import numpy as np

from .. import _core
from .._linear import LinearRegression, Ridge
from .._neighbors import KNeighborsClassifier, KNeighborsRegressor
from .folds import Fold, Trial


def _linear(trial: Trial, fitted: Any) -> dict[str, Any] | None:
    """Leaving a row out divides its residual by one minus its leverage."""
    data, run = trial.data, fitted._run(1e-6, 10_000)
    samples = fitted._samples(data.X, data.y, data.weights, run)[1]
    n_used, n_targets = samples.targets.shape
    alphas = set(fitted._alphas(n_targets))
    if (
        fitted.positive
        or len(alphas) > 1
        or n_used < 2
        or (alphas == {0} and n_used <= fitted.n_features_in_ + 1)
    ):
        return None
    residuals = _core.leave_one_out(samples, run, list(alphas), "whole rows")[1].reshape(
        n_used, n_targets
    )
    predicted = fitted.predict(data.X).reshape(data.n_rows, n_targets)
    predicted[slice(None) if samples.rows is None else samples.rows] = samples.targets - residuals
    # A row that alone determines a coefficient needs a fit of its own.
    for row in np.flatnonzero(np.isnan(predicted).any(axis=1)).tolist():
        predicted[row] = trial(row).responses["predict"][0]
    return {"predict": predicted.reshape(data.y.shape)}


def _neighbors(trial: Trial, fitted: Any) -> dict[str, Any] | None:
    weights = trial.data.weights
    if getattr(fitted, "class_weight", None) is not None or (
        weights is not None and not weights.all()
    ):
        return None
    if isinstance(fitted, KNeighborsRegressor):
        return {"predict": fitted.predict(None)}
    shares = fitted.predict_proba(None)
    return {"predict": fitted.classes_.take(shares.argmax(axis=1)), "predict_proba": shares}


_SHORTCUTS = {
    LinearRegression: _linear,
    Ridge: _linear,
    KNeighborsClassifier: _neighbors,
    KNeighborsRegressor: _neighbors,
}


def leave_each_out(trial: Trial, fitted: Any, n_jobs: Any, verbose: Any) -> list[Fold]:
    """`trial.run`, or one fold that stands for them all. `fitted` has seen every row."""
    shortcut, start = _SHORTCUTS.get(type(fitted)), time.perf_counter()
    if shortcut and trial.data.groups is None and (responses := shortcut(trial, fitted)):
        return [Fold(np.arange(trial.data.n_rows), responses, 0.0, time.perf_counter() - start)]
    return trial.run(n_jobs, verbose)
