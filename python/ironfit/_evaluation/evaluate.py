"""How well a model does on rows that it has not seen."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._docstrings import documenting
from .._input import take_rows
from .._input.targets import encode_labels
from .._types import Array, Floats
from .data import Data, kind_of
from .folds import Fold, Trial, jackknife, score, stacked, training_sample
from .leave_one_out import leave_each_out
from .metrics import Metric, is_several, read_metrics
from .responses import METHODS, Responses
from .result import Evaluation, Measure
from .splits import Plan, make_plan

PARAMETERS = """cv : int, "holdout", "loo", "bootstrap", splitter or iterable of splits, default=5
        A number means shuffled folds. Classes keep their shares, except in leave-one-out.
    groups : array-like or None, default=None
        No group is ever on both sides of a split.
    sample_weight : array-like or None, default=None
        For the fits and the scores.
    test_size : float or int, default=0.25
        For "holdout".
    random_state : int, generator or None, default=0
    n_jobs : int or None, default=None
    verbose : int, default=0"""


def _pooled(folds: list[Fold], data: Data, method: str) -> Any:
    """One response for each tested row: the mean, or the commonest class, of those it got."""
    values, rows = stacked(folds, method), np.concatenate([fold.test for fold in folds])
    if values is None:
        return None
    counts = np.bincount(rows)
    if method == "predict" and data.classes is not None and counts.max() > 1:
        votes = np.zeros((len(counts), len(data.classes)), np.int32)
        labels, codes = np.unique(values, return_inverse=True)
        np.add.at(votes, (rows, encode_labels(data.classes, labels, codes, "A prediction")), 1)
        return data.classes[votes[counts > 0].argmax(axis=1)]
    if counts.max() == 1 or not (isinstance(values, np.ndarray) and values.dtype.kind == "f"):
        place = np.empty(len(counts), np.intp)
        place[rows] = np.arange(len(rows))
        return take_rows(values, place[counts > 0])
    sums = np.zeros((len(counts), *values.shape[1:]))
    np.add.at(sums, rows, values)
    return (sums[counts > 0].T / counts[counts > 0]).T


def needs_pooling(data: Data, plan: Plan, metrics: list[Metric]) -> bool:
    """Whether test sets are too small to score one by one, as those that lack a class are."""
    if (
        plan.scheme != "folds"
        or data.codes is None
        or any(it.needs_model for it in metrics)
        or all(it.name == "accuracy" for it in metrics)
    ):
        return plan.scheme == "loo"
    tests = [test for _, test in plan.listed or ()]
    n_classes = {len(np.unique(data.codes[test])) for test in [*tests, np.concatenate(tests)]}
    return len(n_classes) > 1 and np.bincount(np.concatenate(tests)).max() == 1


def _tested(folds: list[Fold]) -> Array:
    return np.flatnonzero(np.bincount(np.concatenate([fold.test for fold in folds])))


def _score_pooled(trial: Trial, n_jobs: Any, verbose: Any) -> tuple[list[Fold], Fold]:
    """The folds, and one that has the scores of their pooled responses."""
    data, metrics, start, everything = (
        trial.data,
        trial.metrics,
        time.perf_counter(),
        np.arange(trial.data.n_rows),
    )
    if any(it.scorer is None for it in metrics):
        raise ValueError(
            "Leave-one-out pools predictions, which this model's own score cannot take. "
            "Give scoring."
        )
    fitted, trial = data.fit(trial.model), replace(trial, methods=METHODS, metrics=())
    fit_time = time.perf_counter() - start
    folds = (
        leave_each_out(trial, fitted, n_jobs, verbose)
        if trial.plan.scheme == "loo"
        else trial.run(n_jobs, verbose)
    )
    folds[0].fit_time, rows = folds[0].fit_time or fit_time, _tested(folds)
    known = {
        method: values for method in METHODS if (values := _pooled(folds, data, method)) is not None
    }
    responses, seen = (
        Responses(fitted, take_rows(data.X, rows), known, data.classes),
        training_sample(data, everything),
    )
    whole = Fold(rows, known, scores=score(metrics, responses, data, rows))
    whole.train_scores = score(
        metrics, Responses(fitted, data.features(fitted, seen, everything)), data, seen
    )
    whole.pseudo_values = jackknife(metrics, responses, data, rows, whole.scores)
    return folds, whole


def _support(data: Data, rows: Array, metric: Metric) -> int:
    if data.codes is None:
        return (
            sum(len(data.y[it]) for it in rows)
            if metric.name == "accuracy" and isinstance(data.y, list)
            else len(rows)
        )
    return (
        len(rows)
        if metric.name == "accuracy"
        else int(np.unique(data.codes[rows], return_counts=True)[1].min())
    )


def _bootstrap_estimates(trial: Trial, out_of_bag: Floats) -> list[dict[str, float]]:
    """From Efron and Tibshirani (1997), "Improvements on cross-validation: the .632+ bootstrap"."""
    data, rows, random = trial.data, np.arange(trial.data.n_rows), np.random.default_rng(0)
    responses, found = Responses(data.fit(trial.model), data.X), []
    apparent = score(trial.metrics, responses, data, rows)
    if not isinstance(data.y, np.ndarray):
        # Sentences cannot swap their tags, so there is no score by chance.
        return [
            {"oob": oob, ".632": 0.368 * best + 0.632 * oob}
            for oob, best in zip(out_of_bag.tolist(), apparent, strict=True)
        ]
    # What the same predictions score when they tell nothing about the targets.
    n_shuffles = min(50, 2 + 20_000 // data.n_rows)
    chance = np.mean(
        [
            score(trial.metrics, responses, data, random.permutation(rows))
            for _ in range(n_shuffles)
        ],
        axis=0,
    )
    for oob, best, worst in zip(out_of_bag.tolist(), apparent, chance.tolist(), strict=True):
        plain, floored = 0.368 * best + 0.632 * oob, max(oob, worst)
        overfit = (best - floored) / (best - worst) if best > floored else 0.0
        plus = plain + (floored - best) * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
        found.append({"oob": oob, ".632": plain, ".632+": plus})
    return found


def name_of(model: Any) -> str:
    return (
        f"Pipeline of {name_of(model.steps[-1][1])}"
        if isinstance(model, Pipeline)
        else type(model).__name__
    )


def run_plan(
    model: Any,
    data: Data,
    plan: Plan,
    metrics: list[Metric],
    n_jobs: Any,
    verbose: Any,
    are_several: bool = False,
) -> Evaluation:
    trial = Trial(model, data, plan, ["predict"], metrics)
    if is_pooled := needs_pooling(data, plan, metrics):
        folds, whole = _score_pooled(trial, n_jobs, verbose)
        scored = [whole]
    else:
        scored = folds = trial.run(n_jobs, verbose)
    scores, train_scores = (
        np.array([getattr(fold, name) for fold in scored]).T for name in ("scores", "train_scores")
    )
    for metric, at in np.argwhere(~np.isfinite(scores))[:1]:
        raise ValueError(
            f"{metrics[metric].name} is undefined on fold {at}, which may have too few rows "
            "or only one class, or predictions that are not finite. Use fewer folds, "
            "cv='loo' or another metric."
        )
    replicates = scores if scored[0].pseudo_values is None else scored[0].pseudo_values
    # Training sets overlap, so the scores are not independent (Nadeau and Bengio 2003).
    inflation = (1 + plan.count * plan.overlap()) / max(1, replicates.shape[1])
    rows = _tested(folds)
    estimates = (
        _bootstrap_estimates(trial, scores.mean(axis=1))
        if plan.scheme == "bootstrap"
        else [{} for _ in metrics]
    )
    measures = [
        Measure(
            it.name,
            it.limits,
            scores[at],
            train_scores[at],
            replicates[at],
            inflation,
            _support(data, rows, it),
            estimates[at],
        )
        for at, it in enumerate(metrics)
    ]
    schemes = {
        "folds": f"{plan.count} folds" + ", pooled" * bool(is_pooled),
        "holdout": "holdout",
        "loo": "leave-one-out",
        "bootstrap": f"{plan.count} bootstrap samples",
    }
    fit_times, score_times = np.array([(fold.fit_time, fold.score_time) for fold in folds]).T
    predictions, probabilities = (
        _pooled(folds, data, method) for method in ("predict", "predict_proba")
    )
    return Evaluation(
        name_of(model),
        schemes[plan.scheme],
        fit_times,
        score_times,
        rows,
        predictions,
        probabilities,
        measures,
        are_several,
    )


@documenting(PARAMETERS)
def evaluate(
    model: Any,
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
) -> Evaluation:
    """Estimate the score of any scikit-learn-compatible model on new rows. A fit that fails raises.

    Parameters
    ----------
    model : estimator
    X, y : table, and its target
    scoring : str, scorer, a list or dict of them, or None, default=None
        None is the model's own score: accuracy or R².
    {SHARED}

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ironfit import GradientBoostingClassifier, evaluate
    >>> low, high = evaluate(GradientBoostingClassifier(), *load_wine(return_X_y=True)).interval
    >>> 0.85 < low < high <= 1
    True
    """
    data, metrics = (
        Data.read(kind_of(model), X, y, sample_weight, groups),
        read_metrics(scoring, model),
    )
    return run_plan(
        model,
        data,
        make_plan(cv, data, random_state, test_size),
        metrics,
        n_jobs,
        verbose,
        is_several(scoring),
    )
