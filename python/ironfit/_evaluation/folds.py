"""Fits a model on each split, and gathers what it says of the rows that it did not see."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._input import take_rows
from .._types import Array, Floats
from .data import Data
from .metrics import Metric
from .parallel import is_own, run_all
from .responses import Responses
from .splits import Plan

#: A training score is taken on about this many rows at most, since predicting can cost more than
#: fitting.
_TRAINING_ROWS = 2_000
#: How many parts of the test rows the jackknife leaves out in turn.
_PARTS = 20


@dataclass
class Fold:
    test: Array
    #: By method. None if the fit lacked a class, and the method cannot allow for that.
    responses: dict[str, Any]
    fit_time: float = 0.0
    score_time: float = 0.0
    #: For each metric.
    scores: list[float] = field(default_factory=list)
    train_scores: list[float] = field(default_factory=list)
    #: For each metric and part of the test rows, if this is the only fold.
    pseudo_values: Floats | None = None


def score(
    metrics: Sequence[Metric], responses: Responses, data: Data, rows: Array, may_fail: bool = False
) -> list[float]:
    y, weights = take_rows(data.y, rows), take_rows(data.weights, rows)
    if metrics and weights is not None and not weights.any():
        if may_fail:
            return [np.nan] * len(metrics)
        raise ValueError("Every test row's weight is zero. Use fewer folds.")
    return [(it.attempt if may_fail else it)(responses, y, weights) for it in metrics]


def jackknife(
    metrics: Sequence[Metric], responses: Responses, data: Data, rows: Array, whole: list[float]
) -> Floats:
    """Pseudo-values, which vary as the scores of separate test sets would (Tukey 1958)."""
    units = (
        np.arange(len(rows))
        if data.group_codes is None
        else np.unique(data.group_codes[rows], return_inverse=True)[1]
    )
    count = min(_PARTS, int(units.max()) + 1)
    parts, without = (np.random.default_rng(0).permutation(units.max() + 1) % count)[units], []
    for part in range(count if count > 1 else 0):
        kept = np.flatnonzero(parts != part)
        rest = Responses(
            responses.model,
            take_rows(responses.X, kept),
            {name: take_rows(it, kept) for name, it in responses.known.items()},
            responses.classes,
        )
        rest.is_live = responses.is_live
        without.append(score(metrics, rest, data, rows[kept], True))
    values: Floats = (
        count * np.array(whole)[:, None] - (count - 1) * np.reshape(without, (-1, len(metrics))).T
    )
    return values


def training_sample(data: Data, train: Array) -> Array:
    if len(train) <= _TRAINING_ROWS:
        return train
    sample = np.random.default_rng(0).choice(
        len(train), _TRAINING_ROWS, replace=False, shuffle=False
    )
    if data.codes is not None:
        member = np.full(data.codes.max() + 1, sample[0])
        member[data.codes[train]] = np.arange(len(train))
        sample = np.union1d(sample, member)
    return train[sample]


@dataclass(frozen=True)
class Trial:
    """One model on every split. Calling it runs one split."""

    model: Any
    data: Data
    plan: Plan
    #: The responses to gather besides those that the metrics ask for, if the model has them.
    methods: Sequence[str]
    metrics: Sequence[Metric] = ()

    def __call__(self, at: int) -> Fold:
        try:
            return self._run(*self.plan.split(at))
        except Exception as error:
            error.add_note(
                f"This happened on split {at} of {type(self.model).__name__}. Any row or "
                "sentence number counts within that split."
            )
            raise

    def _run(self, train: Array, test: Array) -> Fold:
        data, metrics, start = self.data, self.metrics, time.perf_counter()
        fitted = data.fit(self.model, train)
        fold = Fold(test, {}, time.perf_counter() - start)
        responses = Responses(fitted, data.features(fitted, test, train))
        for method in filter(responses.offers, self.methods):
            responses.get(method)
        fold.scores = score(metrics, responses, data, test)
        fold.score_time = time.perf_counter() - start - fold.fit_time
        fold.responses = {
            method: responses.aligned(method, data.classes) for method in responses.known
        }
        if metrics:
            seen = training_sample(data, train)
            fold.train_scores = score(
                metrics, Responses(fitted, data.features(fitted, seen, train)), data, seen
            )
        if metrics and self.plan.scheme == "holdout":
            fold.pseudo_values = jackknife(metrics, responses, data, test, fold.scores)
        return fold

    def run(self, n_jobs: Any, verbose: Any = 0) -> list[Fold]:
        return run_all(
            self, self.plan.count, is_own(self.model), self.data.is_small, n_jobs, verbose
        )


def stacked(folds: list[Fold], method: str) -> Any:
    """A response to the test rows of one fold after another, or None if a fold lacks it."""
    parts: list[Any] = [fold.responses.get(method) for fold in folds]
    if any(part is None for part in parts):
        return None
    return (
        [it for part in parts for it in part or ()]
        if isinstance(parts[0], list)
        else np.concatenate(parts)
    )
