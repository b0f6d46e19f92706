"""Any table as a standardised matrix."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from .. import _core
from .. import _params as check
from .._base import Estimator, Fitted
from .._input import Samples, Schema, open_source, read_weights, weighted_samples
from .._input.fields import Category, Field, Quantity
from .._input.scalars import show_scalar
from .._types import Array, Floats

_DAY = 86_400
#: In seconds.
_CYCLES = {"year": 31_556_952, "week": 7 * _DAY, "day": _DAY}


def _cycles(
    field: Field, samples: Samples, position: int, span: float
) -> dict[str, tuple[int, int]]:
    """The period and phase of each cycle that a date column goes through twice, and varies in."""
    if not isinstance(field, Quantity) or field.kind not in ("datetime", "instant"):
        return {}
    seconds = samples.table[0][position][slice(None) if samples.rows is None else samples.rows]
    seconds = seconds[~np.isnan(seconds)]
    if len(seconds) > 5_000:
        seconds = np.random.default_rng(0).choice(seconds, 5_000)

    def goes_round(period: int) -> bool:
        """At one or two phases, a wave would be a constant plus the jitter of the calendar."""
        angles = seconds * (2 * np.pi / period)
        return bool(np.linalg.eigvalsh(np.cov(np.sin(angles), np.cos(angles), bias=True))[0] > 0.01)

    return {
        name: (period, field.origin % period)
        for name, period in _CYCLES.items()
        if span >= 2 * period and goes_round(period)
    }


class TableEncoder(TransformerMixin, Estimator[_core.EncoderModel]):
    """Turns any table into the matrix of finite numbers that linear models need.

    Numbers and booleans are standardised, and their gaps get the mean and an indicator. Text and
    categories are one-hot encoded, with rare levels pooled. A date becomes a standardised trend and
    a sine and cosine for the year, week and day. An unseen category counts as missing.

    Parameters
    ----------
    min_frequency : int, float or "auto", default="auto"
        Levels in fewer rows than this, or a smaller share of them, are pooled. "auto" is 10 rows
        or 1%, whichever is less.
    max_categories : int or None, default=100
        The most outputs for a column's levels, the pool included.
    drop : None, "first" or "if_binary", default=None
        Whether to leave out a column's first level, so that an unpenalised model has one answer.
    categorical_features : "from_dtype", None, mask or list, default="from_dtype"
        Further columns to treat as categories, such as numeric codes.
    n_jobs : int or None, default=None

    Examples
    --------
    >>> from ironfit import TableEncoder
    >>> encoder = TableEncoder().fit([["a", 1.0], ["b", 3.0], ["a", None]])
    >>> encoder.get_feature_names_out().tolist()
    ['x0_a', 'x0_b', 'x1', 'x1_missing']
    >>> encoder.transform([["b", 4.0]]).tolist()
    [[0.0, 1.0, 2.0, 0.0]]
    """

    _model_class = _core.EncoderModel

    def __init__(
        self,
        *,
        min_frequency: int | float | str = "auto",
        max_categories: int | None = 100,
        drop: str | None = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _least_weight(self, total: float) -> float:
        if isinstance(self.min_frequency, str):
            check.choice("min_frequency", self.min_frequency, ["auto"], ", a count or a share")
            return min(10, 0.01 * total)
        if check.is_integer(self.min_frequency):
            return check.integer("min_frequency", self.min_frequency, 0)
        return check.real("min_frequency", self.min_frequency, "[0, 1]") * total

    def _one_hot(
        self, field: Category, weights: Floats, has_gaps: bool, least: float
    ) -> tuple[tuple[Any, ...], list[str]]:
        seen = np.flatnonzero(weights)
        kept = seen[weights[seen] >= least]
        if len(kept) + 1 == len(seen):
            # A pool of one level is that level.
            kept = seen
        if self.max_categories and len(kept) + (len(kept) < len(seen)) > self.max_categories:
            kept = np.sort(
                kept[np.argsort(-weights[kept], kind="stable")[: self.max_categories - 1]]
            )
        groups = [(f"_{show_scalar(field.levels[level])}", [level]) for level in kept]
        if len(kept) < len(seen):
            groups.append(("_infrequent", np.setdiff1d(seen, kept).tolist()))
        drops = self.drop == "first" or (self.drop == "if_binary" and len(groups) == 2)
        if has_gaps:
            groups.append(("_missing", [*np.flatnonzero(weights == 0), len(weights)]))
        groups = groups[drops and len(groups) > 1 :]
        places: list[int | None] = [None] * (len(weights) + 1)
        for place, (_, levels) in enumerate(groups):
            for level in levels:
                places[level] = place
        return (places, len(groups)), [suffix for suffix, _ in groups]

    def _fit(self, X: Any, sample_weight: Any) -> Samples:
        check.optional_integer("max_categories", self.max_categories, 1)
        if self.drop is not None:
            check.choice("drop", self.drop, ("first", "if_binary"), " or None")
        source = open_source(X)
        schema, table = Schema.learn(source, self.categorical_features)
        samples = weighted_samples(
            table, np.zeros(source.shape[0]), read_weights(sample_weight, source.shape[0])
        )
        total, surveys = _core.survey_columns(samples, schema.levels(), check.jobs(self.n_jobs))
        least, encodings, suffixes = self._least_weight(total), [], {}
        marked = np.zeros(len(surveys), bool)
        for at, (field, survey) in enumerate(zip(schema.fields, surveys, strict=True)):
            missing, mean, deviation, span, weights = survey
            if isinstance(field, Category):
                encoding, suffixes[at] = self._one_hot(field, np.array(weights), missing > 0, least)
            else:
                cycles = _cycles(field, samples, at, span)
                marked[at] = marks = 0 < missing < total * (1 - 1e-12)
                encoding = mean, deviation, list(cycles.values()), marks
                if waves := [f"_{name}_{wave}" for name in cycles for wave in ("sin", "cos")]:
                    suffixes[at] = ["", *waves]
            encodings.append(encoding)
        extras = {"suffixes": suffixes, "marked": marked}
        self._state = Fitted(schema, _core.EncoderModel(encodings), None, extras)
        return samples

    def _restore(self, fitted: dict[str, Any]) -> None:
        # Formats 1 and 2 list the suffixes of every column, with those that mark a missing value.
        if isinstance(suffixes := fitted["extras"]["suffixes"], list):
            extras = {
                "suffixes": dict(enumerate(suffixes)),
                "marked": np.zeros(len(suffixes), bool),
            }
            fitted = fitted | {"extras": extras}
        super()._restore(fitted)
        saved = self._state.extras
        if saved["marked"].shape != (self.n_features_in_,) or not all(
            isinstance(it, list) for it in saved["suffixes"].values()
        ):
            raise ValueError("The saved model is damaged: its names do not match its columns.")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each column's kind, scale and levels. y is ignored."""
        self._fit(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Floats:
        table = self._fit(X, sample_weight).table
        return self._fitted.model.transform(table, check.jobs(self.n_jobs))

    def transform(self, X: Any) -> Floats:
        """The rows as a dense matrix of finite numbers."""
        fitted, table = self._prepare(X)
        return fitted.model.transform(table, check.jobs(self.n_jobs))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The name of each output. One that would repeat another gets a number."""
        inputs, extras = self._input_names(input_features), self._fitted.extras
        repeats: dict[str, int] = {}
        for name in (
            f"{name}{suffix}"
            for at, (name, marks) in enumerate(zip(inputs, extras["marked"].tolist(), strict=True))
            for suffix in extras["suffixes"].get(at, [""]) + ["_missing"] * marks
        ):
            unique = name
            while unique in repeats:
                repeats[name] += 1
                unique = f"{name}_{repeats[name]}"
            repeats[unique] = 1
        return np.array(list(repeats), dtype=object)
