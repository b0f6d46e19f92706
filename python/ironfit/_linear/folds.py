"""The folds of a cross-validation, as the core takes them."""

from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from .. import _params as check
from .._input import Samples
from .._types import Array


def split_rows(
    cv: Any, samples: Samples, n_rows: int, labels: Array | None, groups: Any
) -> list[tuple[Array, Array]]:
    """Positions among `samples`, which may lack some of the table's rows. `labels` stratify."""
    if isinstance(cv, str):
        raise check.ParameterError.expected(
            "cv", "None, a number of folds, a splitter or a list of splits", cv
        )
    splitter = check_cv(cv, labels, classifier=labels is not None)
    position = np.arange(n_rows)
    if samples.rows is not None:
        position = np.full(n_rows, -1)
        position[samples.rows] = np.arange(len(samples.rows))
    folds = []
    for split in splitter.split(np.empty((n_rows, 0)), labels, groups):
        try:
            train, test = (position[np.asarray(rows)] for rows in split)
        except IndexError as error:
            raise ValueError(
                f"cv gave a split that does not fit the {n_rows} rows of X."
            ) from error
        if samples.rows is not None:
            train, test = train[train >= 0], test[test >= 0]
        if len(train) and len(test):
            folds.append((train.astype(np.uint32), test.astype(np.uint32)))
    if not folds:
        raise ValueError("cv gave no split with weighted rows on both sides.")
    return folds
