"""The result of an evaluation."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from .._linear.summary import critical_value
from .._tables import Tabular, frame
from .._types import Array, Floats

LEVEL = 0.95


@dataclass(frozen=True)
class Measure:
    """One metric's results."""

    name: str
    limits: tuple[float, float]
    scores: Floats
    train_scores: Floats
    #: The scores, or pseudo-values if there is only one.
    replicates: Floats
    #: What turns their variance into that of the mean score.
    inflation: float
    #: How many distinct rows the score rests on: all that were tested, or those of the rarest
    #: class.
    n_tested: int
    estimates: dict[str, float] = field(default_factory=dict)

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    def _error(self, replicates: Floats) -> float:
        is_known = len(replicates) > 1 and np.isfinite(replicates).all()
        return math.sqrt(self.inflation * replicates.var(ddof=1)) if is_known else math.inf

    @property
    def interval(self) -> tuple[float, float]:
        reach = critical_value(LEVEL, max(1, len(self.replicates) - 1)) * self._error(
            self.replicates
        )
        low, high = self.mean - reach, self.mean + reach
        if self.limits == (0, 1) and 0 <= self.mean <= 1:
            # Folds can agree by chance, but a share is never surer than its count allows (Wilson
            # 1927).
            pull = critical_value(LEVEL, None) ** 2 / self.n_tested
            reach = math.sqrt(pull * self.mean * (1 - self.mean) + pull**2 / 4)
            low, high = (
                min(low, (self.mean + pull / 2 - reach) / (1 + pull)),
                max(high, (self.mean + pull / 2 + reach) / (1 + pull)),
            )
        return float(max(low, min(self.limits[0], self.mean))), float(
            min(high, max(self.limits[1], self.mean))
        )

    def p_value(self, other: Measure) -> float:
        """Of the two-sided paired test that both have the same expected score."""
        difference, error = (
            abs(self.mean - other.mean),
            self._error(self.replicates - other.replicates),
        )
        if not (difference and error):
            return float(not difference)
        return float(2 * special.stdtr(max(1, len(self.replicates) - 1), -difference / error))


def show(value: float) -> str:
    return (
        f"{value:#.4g}"
        if abs(value) < 1e3 or abs(value) >= 1e9 or math.isnan(value)
        else f"{value:,.0f}"
    )


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Tabular):
    """The result of `evaluate`. It prints as a table.

    With several metrics, `scores`, `mean`, `std`, `interval`, `train_scores` and `estimates` are
    dicts by the metric's name. Higher scores are better.

    Attributes
    ----------
    model, scheme : str
    metric : str
        The first one's name.
    scores, train_scores : arrays
        For each split. Leave-one-out has one score, of the pooled predictions.
    mean, std : float
    interval : (low, high)
        A 95% interval for the model's score on new rows.
    estimates : dict
        For a bootstrap, the "oob", ".632" and ".632+" estimates.
    fit_times, score_times : arrays
    rows : array
        The rows that were tested, in order.
    predictions, probabilities : arrays or None
        For those rows, by fits that did not see them. Repeated tests are averaged, or voted on.
        `probabilities` is for ironfit's classifiers, and for others if a metric needed it.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import LinearRegression, evaluate
    >>> result = evaluate(LinearRegression(), *load_diabetes(return_X_y=True))
    >>> result.scores.shape, round(result.mean, 1)
    ((5,), 0.5)
    """

    model: str
    scheme: str
    fit_times: Floats
    score_times: Floats
    rows: Array
    predictions: Any
    probabilities: Floats | None
    _measures: list[Measure]
    _is_several: bool

    def _each(self, read: Any) -> Any:
        return (
            {it.name: read(it) for it in self._measures}
            if self._is_several
            else read(self._measures[0])
        )

    @property
    def metric(self) -> str:
        return self._measures[0].name

    @property
    def scores(self) -> Any:
        return self._each(lambda it: it.scores)

    @property
    def train_scores(self) -> Any:
        return self._each(lambda it: it.train_scores)

    @property
    def mean(self) -> Any:
        return self._each(lambda it: it.mean)

    @property
    def std(self) -> Any:
        return self._each(lambda it: float(it.scores.std()))

    @property
    def interval(self) -> Any:
        return self._each(lambda it: it.interval)

    @property
    def estimates(self) -> Any:
        return self._each(lambda it: it.estimates)

    def _columns(self) -> dict[str, list[float]]:
        rows = [
            {
                "mean": it.mean,
                "std": it.scores.std(),
                "2.5%": it.interval[0],
                "97.5%": it.interval[1],
                "train": it.train_scores.mean(),
            }
            | {name: value for name, value in it.estimates.items() if name != "oob"}
            for it in self._measures
        ]
        return {name: [row[name] for row in rows] for name in rows[0]}

    def to_frame(self) -> Any:
        """The table as a pandas data frame, with a row for each metric."""
        return frame(self._columns(), [it.name for it in self._measures])

    def _layout(self) -> tuple[str, list[list[str]], list[str]]:
        columns = self._columns()
        rows = [
            [it.name, *map(show, values)]
            for it, *values in zip(self._measures, *columns.values(), strict=True)
        ]
        times = (
            f"Seconds for a fit: {self.fit_times.mean():.2g}; to score it: "
            f"{self.score_times.mean():.2g}"
        )
        return f"{self.model}, {self.scheme}", [["", *columns], *rows], [times]
