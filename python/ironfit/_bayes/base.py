"""The one estimator under all five naive Bayes models."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.utils import Tags

from .. import _core
from .. import _params as check
from .._base import Classifier, Estimator, Fitted
from .._input import (
    ClassedRows,
    Samples,
    Schema,
    Source,
    Table,
    open_source,
    read_floats,
    stream_classes,
)
from .._input.fields import Blank
from .._input.samples import WeightlessError
from .._types import Array, Floats
from .estimates import Smoothing, build_model
from .statistics import Kind, Statistics


class Naive(Classifier, Estimator[_core.BayesModel]):
    _model_class = _core.BayesModel
    #: The distribution of a column of plain numbers.
    _numeric_kind: ClassVar[int]
    _finds_pairs: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _categorical(self, n_columns: int) -> Any:
        return getattr(self, "categorical_features", "from_dtype")

    def _open(self, X: Any) -> Source:
        return open_source(X)

    def _threshold(self) -> float:
        return np.nan

    def _smoothing(self, width: int) -> Smoothing:
        def for_columns(name: str, value: Any, interval: str) -> Array:
            values = np.array(check.reals(name, value, interval))
            if np.ndim(value) and len(values) != width:
                raise check.ParameterError.expected(name, f"one number, or {width}", value)
            return values.reshape(np.shape(value))

        check.flag("force_alpha", getattr(self, "force_alpha", True))
        # Without any, a value that a class never had would rule it out, and could rule out all.
        alpha = np.maximum(for_columns("alpha", getattr(self, "alpha", 1.0), "[0, 1e140]"), 1e-10)
        least = getattr(self, "min_categories", None)
        share = check.real("var_smoothing", getattr(self, "var_smoothing", 1e-9), "[0, 1e140]")
        return Smoothing(
            np.asarray(alpha),
            share,
            for_columns("min_categories", 0 if least is None else least, "[0, inf)"),
            self._finds_pairs,
        )

    def _log_priors(self, weights: Floats) -> Floats:
        name = "priors" if hasattr(self, "priors") else "class_prior"
        given, priors = getattr(self, name), weights / weights.sum()
        if not check.flag("fit_prior", getattr(self, "fit_prior", True)):
            priors = np.full(len(weights), 1 / len(weights))
        if given is not None:
            priors = read_floats(given, name)
            if priors.shape != weights.shape or not (
                priors.min() >= 0 and np.isclose(priors.sum(), 1)
            ):
                raise check.ParameterError.expected(
                    name, f"{len(weights)} shares, one for each class, with a sum of 1", given
                )
        with np.errstate(divide="ignore"):
            # A class without rows has no distribution to be judged by.
            logs: Floats = np.log(priors * (weights > 0))
        return logs

    def _reading(self, schema: Schema) -> tuple[Array, Floats]:
        """Each column's kind, and how the core is to read it before any row has been seen."""
        kinds, reading = (
            np.full(len(schema.fields), self._numeric_kind, np.uint8),
            np.zeros((4, len(schema.fields))),
        )
        for at, field in schema.special().items():
            if not isinstance(field, Blank):
                kinds[at], reading[3, at] = (
                    Kind.LEVEL if field.n_levels else Kind.NORMAL,
                    field.n_levels,
                )
        kinds[(kinds == Kind.LEVEL) & (reading[3] == 0)] = Kind.NORMAL
        reading[1], reading[2] = 1, np.where(kinds == Kind.FLAG, self._threshold(), np.nan)
        reading[:2, kinds == Kind.NORMAL] = np.nan
        return kinds, reading

    def _learn(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        by_class: Any,
        known: Array | None,
        earlier: Fitted[Any] | None,
    ) -> Self:
        source = self._open(X)
        if earlier:
            listed = self._categorical(len(earlier.schema.fields))
            schema = earlier.schema.extended(source, listed, self)
            table = schema.encode(source, self)
        else:
            schema, table = Schema.learn(source, self._categorical(source.shape[1]))
        try:
            rows = ClassedRows(table, source.shape[0], y, sample_weight, by_class, known)
        except WeightlessError:
            if earlier:
                return self
            raise
        before = (earlier.schema, Statistics(**earlier.extras["statistics"])) if earlier else None
        found = self._gather(schema, rows.samples, len(rows.classes), before)
        self._keep(schema, rows.classes, found)
        return self

    def _gather(
        self,
        schema: Schema,
        samples: Samples,
        n_classes: int,
        earlier: tuple[Schema, Statistics] | None,
    ) -> Statistics:
        """The statistics of these rows and of any earlier ones."""
        (kinds, reading), n_jobs = self._reading(schema), check.jobs(self.n_jobs)
        if earlier is None:
            return Statistics.gather(samples, kinds, reading, n_classes, n_jobs)
        before = earlier[1].moved(earlier[0], schema, kinds, reading)
        return before.plus(Statistics.gather(samples, kinds, before.reading, n_classes, n_jobs))

    def _keep(self, schema: Schema, classes: Array, found: Statistics) -> None:
        smoothing = self._smoothing(len(schema.fields))
        self._check(found, schema)
        log_priors = self._log_priors(found.classes)
        extras = {"statistics": vars(found), "log_priors": log_priors, "smoothing": list(smoothing)}
        self._state = Fitted(schema, build_model(found, smoothing, log_priors), classes, extras)

    def _check(self, found: Statistics, schema: Schema) -> None:
        for at in np.flatnonzero((found.kinds == Kind.COUNT) & (found.lows < 0))[:1].tolist():
            raise ValueError(
                f"Negative values in data passed to {type(self).__name__}: column "
                f"{schema.name(at)!r} of X is no count. Use NaiveBayes for measurements."
            )
        is_huge = ~(np.abs(found.sums) + found.squares < 1e290).all(axis=0)
        for at in np.flatnonzero(is_huge & (found.kinds != Kind.LEVEL))[:1].tolist():
            raise ValueError(
                f"Column {schema.name(at)!r} of X spans too many orders of magnitude. "
                "Rescale it, or take logarithms."
            )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count each class's rows, and estimate each column's distribution in it."""
        return self._learn(X, y, sample_weight, self.class_weight, None, None)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. The model is that of `fit` on all so far. The first call must list
        `classes`."""
        earlier = self._earlier(True)
        known, by_class = stream_classes(
            classes, earlier.classes if earlier else None, self.class_weight
        )
        return self._learn(X, y, sample_weight, by_class, known, earlier)

    def _prepare(self, X: Any) -> tuple[Fitted[_core.BayesModel], Table]:
        fitted = self._fitted
        if getattr(self, "binarize", 0) is None or type(X) is not np.ndarray:
            return fitted, fitted.schema.encode(self._open(X), self)
        return fitted, fitted.schema.read(X, self)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """The logarithm of each class's prior times its likelihood."""
        return self._raw(X)

    def predict_log_proba(self, X: Any) -> Floats:
        logs: Floats = log_softmax(self._raw(X), axis=1)
        return logs

    @property
    def _estimate(self) -> tuple[Statistics, Smoothing]:
        extras = self._fitted.extras
        return Statistics(**extras["statistics"]), Smoothing(*extras["smoothing"])

    @property
    def class_count_(self) -> Floats:
        return self._estimate[0].classes.copy()

    @property
    def class_log_prior_(self) -> Floats:
        return np.array(self._fitted.extras["log_priors"])

    @property
    def class_prior_(self) -> Floats:
        return np.exp(self.class_log_prior_)
