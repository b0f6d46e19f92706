"""The rows that models are fitted and judged on."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from .._input import (
    count_rows,
    has_target_axis,
    indexable,
    read_labels,
    read_numbers,
    read_outputs,
    read_weights,
    take_rows,
)
from .._params import ParameterError
from .._types import Array, Floats
from .._wrapper import Wrapper


def kind_of(model: Any, argument: str = "model") -> str | None:
    """ "classifier", "regressor" or something else."""
    if (
        isinstance(model, type)
        or not hasattr(model, "fit")
        or not hasattr(model, "__sklearn_tags__")
    ):
        raise ParameterError.expected(
            argument, "an instance of a scikit-learn-compatible estimator", model
        )
    kind: str | None = get_tags(model).estimator_type
    return kind


def require_kind(model: Any, kind: str, argument: str) -> None:
    if kind_of(model, argument) != kind:
        raise ParameterError.expected(argument, f"a {kind}", model)


def _weight_keys(model: Any, is_needed: bool = True) -> list[str]:
    """The arguments by which `fit` takes weights. In a pipeline, every step that can gets them."""
    if isinstance(model, Pipeline):
        last = len(model.steps) - 1
        return [
            f"{name}__{key}"
            for at, (name, step) in enumerate(model.steps)
            if hasattr(step, "fit")
            for key in _weight_keys(step, is_needed and at == last)
        ]
    passes_on = any(has_fit_parameter(model, it) for it in ("params", "fit_params"))
    if has_fit_parameter(model, "sample_weight") or (is_needed and passes_on):
        return ["sample_weight"]
    if is_needed:
        raise TypeError(f"{type(model).__name__} does not take sample_weight.")
    return []


def _group_keys(model: Any) -> list[str]:
    """The arguments by which `fit` takes groups, if it has folds of its own that can keep them
    apart."""
    if isinstance(model, Pipeline):
        return [f"{model.steps[-1][0]}__{key}" for key in _group_keys(model.steps[-1][1])]
    cv = getattr(model, "cv", None)
    if hasattr(cv, "get_metadata_routing"):
        return ["groups"] * bool(cv.get_metadata_routing().consumes("split", ["groups"]))  # type: ignore[union-attr]
    return ["groups"] * (isinstance(model, Wrapper) and has_fit_parameter(model, "groups"))


def fit_copy(
    model: Any, X: Any, y: Any, weights: Floats | None, groups: Array | None = None
) -> Any:
    copy = clone(model)
    options: dict[str, Any] = {}
    for name, values, keys in (
        ("sample_weight", weights, _weight_keys),
        ("groups", groups, _group_keys),
    ):
        if values is not None:
            is_routed = sklearn.get_config()["enable_metadata_routing"]
            found = [name] if is_routed and name == "sample_weight" else keys(copy)
            options |= dict.fromkeys([name] if is_routed and found else found, values)
    copy.fit(X, y, **options)
    return copy


def _read_groups(groups: Any, n_rows: int) -> Array:
    values = np.asarray(groups)
    if values.dtype.kind == "f":
        return np.unique(read_numbers(groups, n_rows, "groups"), return_inverse=True)[1]
    return read_labels(groups, n_rows, "groups")[1]


@dataclass(frozen=True)
class Data:
    X: Any
    #: An array for a classifier or a regressor, and otherwise as it was given.
    y: Any
    n_rows: int
    weights: Floats | None = None
    #: For a classifier of one target, the labels and each row's index among them.
    classes: Array | None = None
    codes: Array | None = None
    #: As given, and as numbers from zero.
    groups: Any = None
    group_codes: Array | None = None

    @classmethod
    def read(
        cls, kind: str | None, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Data:
        n_rows, classes, codes = count_rows(X), None, None
        if not n_rows:
            raise ValueError("X is empty: found array with 0 sample(s).")
        is_matrix = (
            kind in ("classifier", "regressor")
            and y is not None
            and has_target_axis(y)
            and np.shape(y)[1] > 1
        )
        if kind == "classifier" and not is_matrix:
            classes, codes = read_labels(y, n_rows)
            y = classes[codes]
        elif kind == "regressor":
            y = read_outputs(y, n_rows) if is_matrix else read_numbers(y, n_rows)
        elif y is not None and count_rows(y, "y") != n_rows:
            raise ValueError(f"X has {n_rows} rows, and y has {count_rows(y, 'y')}.")
        weights = read_weights(sample_weight, n_rows)
        return cls(
            indexable(X),
            indexable(y),
            n_rows,
            weights,
            classes,
            codes,
            groups,
            None if groups is None else _read_groups(groups, n_rows),
        )

    @classmethod
    def read_one(cls, kind: str, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Data:
        """For an estimator of one target."""
        data = cls.read(kind, X, y, sample_weight, groups)
        if np.ndim(data.y) != 1:
            raise ValueError(
                f"y should be a 1d array, got an array of shape {np.shape(y)} instead."
            )
        if data.weights is not None and not data.weights.any():
            raise ValueError("Every row's weight is zero. At least one must be positive.")
        return data

    @property
    def is_small(self) -> bool:
        size = (
            self.X.nnz
            if scipy.sparse.issparse(self.X)
            else math.prod(getattr(self.X, "shape", [self.n_rows, 20]))
        )
        return bool(size < 50_000)

    def features(self, model: Any, rows: Array, train: Array) -> Any:
        """Some rows of X. A precomputed kernel keeps only the columns of the training rows."""
        part = take_rows(self.X, rows)
        if (
            getattr(self.X, "shape", None) == (self.n_rows, self.n_rows)
            and get_tags(model).input_tags.pairwise
        ):
            return (part if scipy.sparse.issparse(part) else np.asarray(part))[:, train]
        return part

    def fit(self, model: Any, rows: Array | None = None) -> Any:
        """A copy of the model, fitted on some rows or on all."""
        if rows is None:
            return fit_copy(model, self.X, self.y, self.weights, self.group_codes)
        return fit_copy(
            model,
            self.features(model, rows, rows),
            take_rows(self.y, rows),
            take_rows(self.weights, rows),
            take_rows(self.group_codes, rows),
        )
