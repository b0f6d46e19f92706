"""Targets and weights: one value for each row."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from sklearn.exceptions import DataConversionWarning

from .._messages import warn
from .._params import ParameterError, real
from .._types import Array, Floats
from .columns import Column, Numbers, from_narwhals, from_numpy, from_pandas
from .fields import PLAIN, has_large_integers
from .scalars import classify
from .sources import as_array, is_pandas, open_source

#: Squares of larger targets, summed over the rows, would overflow.
LARGEST_VALUE = 1e140


def _read_column(values: Any, n_rows: int, argument: str) -> Column:
    if values is None:
        raise ValueError(
            f"This estimator requires {argument} to be passed, but the target {argument} is None."
        )
    if scipy.sparse.issparse(values):
        raise ValueError(f"{argument} is sparse. Pass a dense array with one value for each row.")
    if not hasattr(values, "shape") and not hasattr(values, "chunks"):
        values = as_array(values, argument)
    shape = tuple(values.shape) if hasattr(values, "shape") else (len(values),)
    if shape[1:] not in ((), (1,)) or not shape:
        raise ValueError(f"{argument} should be a 1d array, got an array of shape {shape} instead.")
    if shape[0] != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows, "
            f"and {argument} has {shape[0]}."
        )
    if len(shape) == 2:
        warn(
            f"A column-vector {argument} was passed when a 1d array was expected. "
            "Change its shape to (n_samples,), for example with ravel().",
            DataConversionWarning,
        )
        source = open_source(values, argument)
        return source.read(next(source.columns()))
    if is_pandas(values, "Series"):
        return from_pandas(values)
    series = (
        None
        if isinstance(values, np.ndarray)
        else nw.from_native(values, series_only=True, pass_through=True)
    )
    return (
        from_narwhals(series)
        if isinstance(series, nw.Series)
        else from_numpy(as_array(values, argument))
    )


def _reject_missing(missing: Array, argument: str) -> None:
    if missing.any():
        raise ValueError(
            f"Input {argument} contains NaN: {missing.sum()} of its values are missing, the first "
            f"at row {missing.argmax()}. Drop those rows or fill them in."
        )


def _as_floats(column: Column, argument: str) -> Floats:
    try:
        return np.ascontiguousarray(PLAIN.encode(column, None), np.float64)
    except (TypeError, OverflowError) as error:
        raise ValueError(f"Input {argument}: {error}") from error


def too_large(what: str) -> ValueError:
    return ValueError(
        f"{what} holds integers too large for float64 to keep apart. Subtract an origin from them."
    )


def _as_exact_floats(column: Column, argument: str) -> Floats:
    if isinstance(column, Numbers) and has_large_integers(column.values):
        raise too_large(argument)
    return _as_floats(column, argument)


def read_floats(values: Any, argument: str) -> Floats:
    """Numbers in any container and of any shape, with NaN for those that are missing."""
    if type(values) is np.ndarray and values.dtype.kind == "f":
        return values.astype(np.float64, order="C", copy=False)
    if hasattr(values, "columns"):
        source = open_source(values, argument)
        if not isinstance(values := source.matrix(), np.ndarray):
            return np.column_stack(
                [_as_exact_floats(source.read(it), argument) for it in source.columns()]
            )
    if scipy.sparse.issparse(values):
        raise ValueError(f"{argument} is sparse. Pass a dense array.")
    if not hasattr(values, "shape") and not hasattr(values, "chunks"):
        values = as_array(values, argument)
    shape = values.shape if hasattr(values, "shape") else (len(values),)
    flat = values if len(shape) == 1 else as_array(values, argument).ravel()
    if not len(flat):
        return np.zeros(shape)
    return _as_exact_floats(_read_column(flat, len(flat), argument), argument).reshape(shape)


def read_numbers(values: Any, n_rows: int, argument: str = "y") -> Floats:
    numbers = _as_floats(_read_column(values, n_rows, argument), argument)
    if not max(numbers.max(), -numbers.min()) <= LARGEST_VALUE:
        _reject_missing(np.isnan(numbers), argument)
        raise ValueError(f"Input {argument} contains infinity or a value beyond {LARGEST_VALUE:g}.")
    return numbers


def read_outputs(values: Any, n_rows: int) -> Floats:
    """One or more numbers for each row, as a matrix."""
    if values is not None and not hasattr(values, "shape") and not hasattr(values, "chunks"):
        values = as_array(values, "y")
    if len(getattr(values, "shape", ())) != 2 or scipy.sparse.issparse(values):
        return read_numbers(values, n_rows)[:, None]
    source = open_source(values, "y")
    columns = (
        column.to_native() if isinstance(column, nw.Series) else column
        for column in source.columns()
    )
    return np.column_stack([read_numbers(column, n_rows) for column in columns])


def has_target_axis(y: Any) -> bool:
    return len((y if hasattr(y, "shape") else np.asarray(y)).shape) == 2


def read_weights(weights: Any, n_rows: int, argument: str = "sample_weight") -> Floats | None:
    if weights is None:
        return None
    if isinstance(weights, Real):
        weights = np.full(n_rows, float(weights))
    numbers = read_numbers(weights, n_rows, argument)
    if numbers.min() < 0:
        raise ValueError(
            f"Negative values in {argument}, the first at row {(numbers < 0).argmax()}."
        )
    # Such numbers have lost digits, and a penalty set against their total overflows.
    if numbers[0] < 1e-300 and 0 < numbers.max() < 1e-300:
        raise ValueError(f"{argument} holds only values below 1e-300. Rescale it.")
    return numbers


def read_labels(labels: Any, n_rows: int, argument: str = "y") -> tuple[Array, Array]:
    """The sorted classes, and the index of each row's."""
    column = _read_column(labels, n_rows, argument)
    found = column.as_labels()
    used: list[int] = np.flatnonzero(found.counts()).tolist()
    scalars = {code: classify(found.values[code]) for code in used}
    is_missing = np.ones(len(found.values) + 1, bool)
    is_missing[[code for code, scalar in scalars.items() if scalar is not None]] = False
    if is_missing[used].any() or found.codes.min() < 0:
        _reject_missing(is_missing[found.codes], argument)
    if any(it and isinstance(it[1], float) and not it[1].is_integer() for it in scalars.values()):
        raise ValueError(
            f"Unknown label type: continuous. {argument} contains fractions or infinity, but a "
            "classifier needs classes. Use a regressor, or turn the values into classes."
        )
    try:
        order = sorted(scalars, key=found.values.__getitem__)
    except TypeError as error:
        raise TypeError(
            f"The labels in {argument} cannot be sorted ({error}). Give them one type."
        ) from error
    values = [found.values[code] for code in order]
    if isinstance(column, Numbers) or (
        isinstance(labels, np.ndarray) and labels.dtype.kind in "SU"
    ):
        classes = np.array(values, (column.values if isinstance(column, Numbers) else labels).dtype)
    elif all(isinstance(value, int | float | np.generic) for value in values):
        classes = np.array(values)
    else:
        classes = np.fromiter(values, object, len(values))
    rank = np.zeros(len(found.values), np.intp)
    rank[order] = np.arange(len(order))
    return classes, rank[found.codes]


def encode_labels(classes: Array, found: Array, codes: Array, argument: str) -> Array:
    """Renumbers `codes` from the classes `found` to the model's `classes`."""
    index = {label: code for code, label in enumerate(classes)}
    renumbered: Array = np.array([index.get(label, -1) for label in found])[codes]
    if renumbered.min(initial=0) < 0:
        label = found[[codes[renumbered.argmin()]]].tolist()[0]
        raise ValueError(
            f"{argument} contains the class {label!r}, which the model was not fitted on."
        )
    return renumbered


def class_weights(
    class_weight: Any, classes: Array, codes: Array, weights: Floats | None
) -> Floats | None:
    """The weight of each class, or None if `class_weight` is."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights, len(classes))
        parts = np.count_nonzero(totals) * totals
        return np.where(parts > 0, totals.sum() / np.where(parts > 0, parts, 1), 0)
    if not isinstance(class_weight, Mapping):
        raise ParameterError.expected("class_weight", "None, 'balanced' or a dict", class_weight)
    labels = set(classes)
    strangers = [label for label in class_weight if label not in labels]
    # A fold may lack a class, so extra keys are fine once every class has one.
    if strangers and not labels <= set(class_weight):
        raise ParameterError(f"class_weight has keys that are not classes of y: {strangers}.")
    return np.array(
        [real("class_weight", class_weight.get(label, 1.0), "[0, 1e140]") for label in classes]
    )
