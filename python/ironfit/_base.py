"""What every estimator inherits: its fitted state, and how that is pickled."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError

from ._input import Schema, Table, open_source
from ._types import Array

#: Covers saved files, pickles and the core's bytes inside them.
FORMAT_VERSION = 1


def check_format(version: object) -> None:
    if type(version) is not int or version < 1:
        raise ValueError("The saved model is damaged: it has no format version.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format {version}, but this release of ironfit reads up to "
            f"format {FORMAT_VERSION}. Upgrade ironfit to open it."
        )


class CoreModel(Protocol):
    def to_bytes(self) -> bytes: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def n_responses(self) -> int: ...


Model = TypeVar("Model", bound=CoreModel)


@dataclass(frozen=True, slots=True)
class Fitted(Generic[Model]):
    """All that a fit learns. It is stored in one step, so a failed fit changes nothing."""

    schema: Schema
    model: Model
    classes: Array | None = None


class Estimator(BaseEstimator, Generic[Model]):
    #: The class in `_core` whose `from_bytes` restores the model.
    _model_class: ClassVar[Any]
    #: Parameters that may hold a function that only `fit` needs.
    _training_callables: ClassVar[tuple[str, ...]] = ()

    _state: Fitted[Model]

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep the arguments of `__init__`, unchanged, as scikit-learn asks."""
        self.__dict__.update({name: it for name, it in arguments.items() if name != "self"})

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
        return fitted, fitted.schema.encode(open_source(X), self)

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
            state["fitted"] = {"model": model, "schema": schema, "classes": fitted.classes}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state.get("format"))
        self.__dict__.update(state["attributes"])
        if (fitted := state["fitted"]) is None:
            return
        model, classes = self._model_class.from_bytes(fitted["model"]), fitted["classes"]
        if is_classifier(self):
            is_consistent = isinstance(classes, np.ndarray) and classes.shape == (
                model.n_responses,
            )
        else:
            is_consistent = classes is None and model.n_responses == 1
        if not is_consistent:
            raise ValueError("The saved model is damaged: its classes do not match its outputs.")
        self._state = Fitted(Schema.from_state(fitted["schema"], model.levels), model, classes)
