"""What the AdaBoost classifier and regressor share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from .. import _core
from .. import _params as check
from .._base import Classifier, Estimator, Fitted
from .._input import (
    Samples,
    Schema,
    indexable,
    open_source,
    read_labels,
    read_numbers,
    take_rows,
)
from .._input.targets import encode_labels
from .._messages import progress_bar
from .._tree.base import members_of
from .._tree.decision import DecisionTreeClassifier, DecisionTreeRegressor
from .._types import Array, Floats


@dataclass(frozen=True, slots=True)
class AdaBoostSettings:
    n_estimators: int
    learning_rate: float
    #: Zero for regression.
    n_classes: int
    loss: str
    resamples: bool
    seed: int


def _decisions(member: Any, X: Any, n_rows: int, classes: Array | None) -> Floats:
    """Another library's predictions, as class indices or numbers."""
    argument = f"the prediction of {type(member).__name__}"
    if classes is None:
        return read_numbers(member.predict(X), n_rows, argument)
    return encode_labels(
        classes, *read_labels(member.predict(X), n_rows, argument), argument
    ).astype(float)


class AdaBoost(Estimator[_core.AdaBoostModel]):
    _model_class = _core.AdaBoostModel

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        base = get_tags(self._base()).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = base.allow_nan, base.sparse
        return tags

    def _base(self) -> Any:
        if self.estimator is None:
            return self._default_base()
        kind = "classifier" if isinstance(self, Classifier) else "regressor"
        if (
            not hasattr(self.estimator, "__sklearn_tags__")
            or get_tags(self.estimator).estimator_type != kind
        ):
            raise check.ParameterError.expected("estimator", f"a {kind} or None", self.estimator)
        return self.estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to whatever the base estimator takes. Our trees take a table as it is."""
        base, source = self._base(), open_source(X)
        is_native = (
            type(base) in (DecisionTreeClassifier, DecisionTreeRegressor)
            and getattr(base, "class_weight", None) is None
        )
        if is_native:
            schema, table = Schema.learn(source, base.categorical_features)
        else:
            schema, table = Schema.outline(source), (None, None)
        samples, classes = self._samples(table, source.shape[0], y, sample_weight)
        settings = AdaBoostSettings(
            n_estimators=check.integer("n_estimators", self.n_estimators, 1),
            learning_rate=check.real("learning_rate", self.learning_rate, "(0, 1e6]"),
            n_classes=0 if classes is None else len(classes),
            loss=check.choice(
                "loss", getattr(self, "loss", "linear"), ("linear", "square", "exponential")
            ),
            resamples=classes is None or not has_fit_parameter(base, "sample_weight"),
            seed=check.seed(self.random_state),
        )
        n_jobs, members = check.jobs(self.n_jobs), list[Any]()
        with progress_bar(check.verbosity(self.verbose), type(self).__name__, "round") as progress:
            if is_native:
                tree = base._tree_settings(schema, len(samples.targets), max(1, settings.n_classes))
                model = _core.boost_trees(
                    settings, tree, samples, schema.levels(), n_jobs, progress
                )
            else:
                learner = _learner(base, X, samples, classes, settings.resamples, members)
                model = _core.boost_learner(
                    settings, learner, samples.targets, samples.weights, schema.levels(), progress
                )
        self._state = Fitted(schema, model, classes, {"members": members[: len(model.weights)]})
        return self

    def _combiner(self, X: Any) -> Callable[[int, int], Floats]:
        """A function that combines the members from a start up to a stop."""
        fitted, source = self._fitted, open_source(X)
        model, n_jobs = fitted.model, check.jobs(self.n_jobs)
        if model.n_trees:
            table = fitted.schema.encode(source, self)
            return lambda start, stop: model.combined(table, n_jobs, start, stop)
        members = fitted.extras["members"]
        decisions = np.array([_decisions(it, X, source.shape[0], fitted.classes) for it in members])
        return lambda start, stop: model.combine(decisions[start:stop], start)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield `score` after each round."""
        return (self._score(predicted, y, sample_weight) for predicted in self.staged_predict(X))

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        if self._fitted.model.n_trees:
            base, default = self._base(), self._default_base()
            return members_of(self._fitted, clone(base) if type(base) is type(default) else default)
        return list(self._fitted.extras["members"])

    @property
    def estimator_weights_(self) -> Floats:
        """Each member's say."""
        return self._fitted.model.weights

    @property
    def estimator_errors_(self) -> Floats:
        """Each member's weighted error when it was fitted."""
        return self._fitted.model.errors

    @property
    def feature_importances_(self) -> Floats:
        """The members' importances, averaged by their say."""
        if self._fitted.model.n_trees:
            return self._fitted.model.importances
        importances = [member.feature_importances_ for member in self.estimators_]
        return np.asarray(np.average(importances, axis=0, weights=self.estimator_weights_))


def _learner(
    base: Any, X: Any, samples: Samples, classes: Array | None, resamples: bool, members: list[Any]
) -> Callable[[Floats, int], Floats]:
    """Fits one copy of `base` for each call, and adds it to `members`."""
    X = indexable(X) if samples.rows is None else take_rows(indexable(X), samples.rows)
    y = samples.targets if classes is None else classes[samples.targets.astype(np.intp)]

    def learn(weights: Floats, seed: int) -> Floats:
        member = clone(base)
        seeded = [
            name for name in member.get_params() if name.rpartition("__")[2] == "random_state"
        ]
        member.set_params(**{name: (seed + at) % 2**31 for at, name in enumerate(seeded)})
        if resamples:
            rows = np.repeat(np.arange(len(y)), weights.astype(np.intp))
            member.fit(take_rows(X, rows), y[rows])
        else:
            member.fit(X, y, sample_weight=weights)
        members.append(member)
        return _decisions(member, X, len(y), classes)

    return learn
