"""What a fitted model says of some rows, asked for once however many metrics need it."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags

from .._input.targets import encode_labels
from .._types import Array
from .parallel import is_own

METHODS = ("predict", "predict_proba", "decision_function")


class Responses(BaseEstimator):
    """Stands in for a model before a scorer. It answers only for its own X."""

    def __init__(
        self, model: Any, X: Any, known: dict[str, Any] | None = None, classes: Array | None = None
    ) -> None:
        """With `known` responses, and the `classes` of their columns, the model need not be
        fitted."""
        self.model, self.X, self.known, self.is_live = model, X, dict(known or {}), known is None
        self.classes = getattr(model, "classes_", None) if self.is_live else classes

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)

    def offers(self, method: str) -> bool:
        return hasattr(self.model, method) if self.is_live else method in self.known

    def get(self, method: str) -> Any:
        if method not in self.known:
            if (
                method == "predict"
                and self.classes is not None
                and is_own(self.model)
                and self.offers("predict_proba")
            ):
                self.known[method] = self.classes.take(self.get("predict_proba").argmax(axis=1))
            else:
                self.known[method] = getattr(self.model, method)(self.X)
        return self.known[method]

    def __getattr__(self, name: str) -> Any:
        if name == "classes_" and self.classes is not None:
            return self.classes
        if name not in METHODS or not self.offers(name):
            what = "" if self.__dict__.get("is_live") else ", when its predictions are pooled"
            raise AttributeError(
                f"{type(self.__dict__.get('model')).__name__} has no {name}{what}."
            )

        def respond(X: Any) -> Any:
            if X is not self.X:
                raise TypeError(
                    "This scorer needs pooled predictions of other rows than X. Use folds as cv."
                )
            return self.get(name)

        respond.__name__ = name
        return respond

    def aligned(self, method: str, classes: Array | None) -> Any:
        """A response with a column for each of `classes`, or None if that cannot be had."""
        values = self.get(method)
        if (
            method == "predict"
            or classes is None
            or self.classes is None
            or len(self.classes) == len(classes)
        ):
            return values
        if method == "decision_function":
            return None
        full = np.zeros((len(values), len(classes)))
        full[:, encode_labels(classes, self.classes, np.arange(len(self.classes)), "classes_")] = (
            values
        )
        return full
