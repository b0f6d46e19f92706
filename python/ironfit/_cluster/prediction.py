"""A model's predictions for each partition, as a lazy collection."""

import copy
from functools import partial
from typing import Any

import dask
import numpy as np
from distributed import get_client

from .. import _core
from .._input import count_rows
from .._types import Array
from .partitions import by_rows, cut, is_array


def _threads(n_partitions: int) -> int:
    """A task has one of its worker's threads, unless there are too few tasks to use them all."""
    try:
        threads = list(get_client().nthreads().values()) or [1]
    except ValueError:
        threads = [_core.DEFAULT_THREADS]
    return int(np.clip(sum(threads) // n_partitions, 1, min(threads)))


def _apply(X: Any, model: Any, method: str, threads: int, empty: Array) -> Any:
    values = empty
    if count_rows(X):
        values = _core.Crew(threads).run(partial(getattr(model, method), X), threads)
    if not hasattr(X, "iloc"):
        return values
    import pandas

    if values.ndim == 1:
        return pandas.Series(values, X.index, name=method)
    classes = getattr(model, "classes_", None)
    is_by_class = classes is not None and len(classes) == values.shape[1]
    return pandas.DataFrame(values, X.index, classes if is_by_class else None)


def predict_lazily(model: Any, X: Any, method: str) -> Any:
    X = by_rows(X, "X")
    # Only a real row can tell the shape and type of any model's results.
    rows = (dask.delayed(cut)(it, 0, 1).compute() for it in np.ravel(X.to_delayed()))
    if (row := next(filter(count_rows, rows), None)) is None:
        raise ValueError("X is empty: none of its partitions has a row.")
    empty = np.asarray(getattr(model, method)(row))[:0]
    if empty.ndim > 2:
        raise ValueError(f"{method} must give a value, or a row of values, for each row of X.")
    # The copy is safe from a later fit, and travels once to each worker.
    shared = dask.delayed(copy.deepcopy(model), traverse=False)
    task = partial(_apply, method=method, threads=_threads(X.npartitions), empty=empty)
    if not is_array(X):
        meta = task(row.iloc[:0], model)
        return X.map_partitions(task, shared, meta=meta, enforce_metadata=False)
    chunks = (X.chunks[0], *((size,) for size in empty.shape[1:]))
    return X.map_blocks(task, shared, chunks=chunks, drop_axis=[1] * (empty.ndim == 1), meta=empty)
