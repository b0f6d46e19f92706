"""What every estimator inherits: its fitted state, and how that is pickled."""

import inspect
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Protocol

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from . import _params as check
from ._input import Schema, Source, Table, read_labels, read_weights
from ._types import Array, Columns, Floats

#: Covers saved files, pickles and the core's bytes inside them.
FORMAT_VERSION = 3


def check_format(version: object) -> None:
    if type(version) is not int or version < 1:
        raise ValueError("The saved model is damaged: it has no format version.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format {version}, but this release of ironfit reads up to "
            f"format {FORMAT_VERSION}. Upgrade ironfit to open it."
        )


#: What Python raises on meeting a value of the wrong type or size in saved state.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, SyntaxError, TypeError)


class CoreModel(Protocol):
    def to_bytes(self) -> bytes: ...
    @property
    def columns(self) -> Columns: ...
    @property
    def n_responses(self) -> int: ...


@cache
def default_parameters(kind: type) -> dict[str, Any]:
    """What a saved model takes for the parameters that are newer than it."""
    parameters = inspect.signature(kind).parameters.values()
    return {it.name: it.default for it in parameters if it.default is not it.empty}


@dataclass(frozen=True, slots=True)
class Fitted[Model: CoreModel]:
    """All that a fit learns. It is stored in one step, so a failed fit changes nothing."""

    schema: Schema
    model: Model
    classes: Array | None = None
    #: Further results, which are saved.
    extras: dict[str, Any] = field(default_factory=dict)
    #: What was derived from the rest, and is not saved.
    cache: dict[str, Any] = field(default_factory=dict)


class Estimator[Model: CoreModel](BaseEstimator):
    #: The class in `_core` whose `from_bytes` restores the model.
    _model_class: ClassVar[Any]
    #: Parameters that may hold a function that only `fit` needs.
    _training_callables: ClassVar[tuple[str, ...]] = ()

    _state: Fitted[Model]

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """Reading a signature anew for every `clone` takes as long as a small fit."""
        names: list[str] = super()._get_param_names()
        return names

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep the arguments of `__init__`, unchanged, as scikit-learn asks."""
        self.__dict__.update({name: it for name, it in arguments.items() if name != "self"})

    def _learners(self) -> list[Any]:
        """The models among its parameters."""
        return [it for it in vars(self).values() if hasattr(it, "fit")]

    def _input_names(self, given: Any) -> list[str]:
        """The columns' names, for a transformer that is asked for those of its outputs."""
        schema = self._fitted.schema
        if given is None:
            return [
                it if isinstance(it, str) else f"x{it}"
                for it in map(schema.name, range(len(schema.fields)))
            ]
        if schema.has_text_names and list(given) != schema.names:
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(given) != len(schema.fields):
            raise ValueError(
                f"input_features should have length equal to the {len(schema.fields)} features."
            )
        return list(given)

    def _unsaved_callables(self) -> tuple[str, ...]:
        return self._training_callables

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in self.__dict__

    @property
    def _fitted(self) -> Fitted[Model]:
        try:
            return self._state
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            ) from None

    def _prepare(self, X: Any) -> tuple[Fitted[Model], Table]:
        """The fitted state, and X in the core's form."""
        fitted = self._fitted
        return fitted, fitted.schema.read(X, self)

    def _earlier(self, continues: bool | None = None) -> Fitted[Model] | None:
        """The fit to go on from, if there is one. By default `warm_start` says whether to."""
        if continues is None:
            continues = check.flag("warm_start", getattr(self, "warm_start", False))
        return self._fitted if continues and self.__sklearn_is_fitted__() else None

    def _raw(self: Estimator[Any], X: Any) -> Floats:
        """The scores of a model that has them, before any link."""
        fitted, table = self._prepare(X)
        scores: Floats = fitted.model.raw(table, check.jobs(self.n_jobs))
        return scores

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return len(self._fitted.schema.fields)

    @property
    def feature_names_in_(self) -> Array:
        """The names of those columns, if all of them were text."""
        if not self._fitted.schema.has_text_names:
            raise AttributeError(f"{type(self).__name__} was fitted without feature names.")
        return self._fitted.schema.feature_names()

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(self.__dict__)
        fitted = attributes.pop("_state", None)
        state = {"format": FORMAT_VERSION, "attributes": attributes, "fitted": None}
        if fitted is not None:
            model, schema = fitted.model.to_bytes(), fitted.schema.state()
            state["fitted"] = {
                "model": model,
                "schema": schema,
                "classes": fitted.classes,
                "extras": fitted.extras,
            }
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        try:
            check_format(state.get("format"))
            kind: type = type(self)
            self.__dict__.update(default_parameters(kind) | state["attributes"])
            if state["fitted"] is not None:
                self._restore(state["fitted"])
        except MALFORMED as error:
            raise ValueError(f"The saved model is damaged: {error}") from error

    def _restore(self, fitted: dict[str, Any]) -> None:
        """Check a saved fit, and make it this estimator's."""
        model, classes = self._model_class.from_bytes(fitted["model"]), fitted["classes"]
        is_consistent = (
            isinstance(classes, np.ndarray) and classes.shape == (model.n_responses,)
            if isinstance(self, ClassifierMixin)
            else classes is None
            and (model.n_responses == 1 or self.__sklearn_tags__().target_tags.multi_output)
        )
        if not is_consistent:
            raise ValueError("The saved model is damaged: its classes do not match its outputs.")
        schema = Schema.from_state(fitted["schema"], model.columns)
        self._state = Fitted(schema, model, classes, dict(fitted["extras"]))


def extra(name: str, doc: str | None = None) -> Any:
    """A fitted attribute that is kept among the extras."""

    def read(self: Estimator[Any]) -> Any:
        try:
            return self._fitted.extras[name]
        except KeyError:
            raise AttributeError(f"This fit of {type(self).__name__} has no {name}_.") from None

    return property(read, doc=doc)


class TableEstimator[Model: CoreModel](Estimator[Model]):
    """An estimator that takes raw tables, and may continue an earlier fit."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _categorical(self, n_columns: int) -> Any:
        return self.categorical_features

    def _read_training(self, source: Source) -> tuple[Schema, Table]:
        if earlier := self._earlier():
            earlier.schema.check_categorical(self.categorical_features)
            return earlier.schema, earlier.schema.encode(source, self)
        return Schema.learn(source, self.categorical_features)

    def _check_growth(self, wanted: int, present: int) -> None:
        if wanted < present:
            raise ValueError(
                f"n_estimators={wanted} must be at least the {present} already fitted "
                "when warm_start=True."
            )

    @property
    def is_categorical_(self) -> Array | None:
        """Which columns are categorical, or None if none is."""
        levels = np.array(self._fitted.schema.levels())
        return levels > 0 if levels.any() else None


class Labeller(ClassifierMixin):
    """For an `Estimator` whose model gives `classes`."""

    @property
    def classes_(self) -> Array:
        """The sorted labels."""
        classes: Array = self._fitted.classes
        return classes

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        fitted, table = self._prepare(X)
        labels: Array = fitted.classes[fitted.model.classes(table, check.jobs(self.n_jobs))]
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows whose class is predicted."""
        return self._accuracy(self.predict(X), y, sample_weight)

    def _accuracy(self, predicted: Array, y: Any, sample_weight: Any) -> float:
        labels, codes = read_labels(y, len(predicted))
        if len({isinstance(it[0], str) for it in (labels, predicted)}) > 1:
            raise ValueError("y and the model's classes mix text and numbers. Give them one type.")
        return float(
            np.average(labels[codes] == predicted, weights=read_weights(sample_weight, len(codes)))
        )


class Classifier(Labeller):
    """For an `Estimator` whose model also gives the classes' probabilities as `responses`."""

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`, for each row."""
        fitted, table = self._prepare(X)
        probabilities: Floats = fitted.model.responses(table, check.jobs(self.n_jobs))
        return probabilities

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))
