"""What a hidden Markov model is given: a table of steps, lengths, and any known states."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from .._input import Schema, Table, open_source, read_numbers
from .._input.sources import as_array
from .._types import Array


class Observations(NamedTuple):
    table: Table
    lengths: Array


def as_table(X: Any) -> Any:
    """A flat list, array or series is one column."""
    if hasattr(X, "to_frame"):
        return X.to_frame()
    if hasattr(X, "columns") or scipy.sparse.issparse(X) or hasattr(X, "collect"):
        return X
    X = as_array(X, "X")
    return X[:, None] if X.ndim == 1 else X


def _whole_numbers(values: Any, count: int, argument: str, low: int, high: int) -> Array:
    numbers = read_numbers(values, count, argument)
    is_bad = (numbers < low) | (numbers > high) | (numbers != np.floor(numbers))
    if is_bad.any():
        raise ValueError(
            f"{argument} must hold whole numbers from {low} to {high}, but item "
            f"{is_bad.argmax()} is {numbers[is_bad.argmax()]:g}."
        )
    return numbers


def read_lengths(lengths: Any, n_rows: int) -> Array:
    if lengths is None:
        return np.array([n_rows], np.uintp)
    if not hasattr(lengths, "__len__") or not np.ndim(lengths) or not len(lengths):
        raise ValueError(f"lengths must list the rows of each sequence, but it is {lengths!r}.")
    numbers = _whole_numbers(lengths, len(lengths), "lengths", 0, n_rows)
    if numbers.sum() != n_rows:
        raise ValueError(f"lengths add up to {numbers.sum():.0f}, but X has {n_rows} rows.")
    return numbers.astype(np.uintp)


def read_states(states: Any, n_rows: int, n_states: int) -> Array:
    if states is None:
        return np.empty(0, np.int32)
    return _whole_numbers(states, n_rows, "states", -1, n_states - 1).astype(np.int32)


def read_observations(X: Any, lengths: Any, schema: Schema, owner: object) -> Observations:
    source = open_source(as_table(X))
    return Observations(schema.encode(source, owner), read_lengths(lengths, source.shape[0]))
