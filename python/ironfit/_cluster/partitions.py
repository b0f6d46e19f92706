"""The partitions of X, each with the same rows of y and of the weights."""

from bisect import bisect_right
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
from distributed import Client, Future

from .._batches.sites import Batch
from .._input import count_rows, indexable
from .._input.sources import as_array, is_pandas
from .waiting import wait_for

#: A partition of X, then the pieces of y and of the weights that go with it, or their columns.
Partition = tuple[Any, Any, Any]


class _Column:
    """A column of X. Dask could take a bare name for the key of a task."""

    def __init__(self, name: str) -> None:
        self.name = name


def is_array(collection: Any) -> bool:
    return hasattr(collection, "numblocks")


def by_rows(collection: Any, argument: str) -> Any:
    """The same, with every partition made of whole rows."""
    if not is_array(collection) and not hasattr(collection, "map_partitions"):
        raise TypeError(
            f"{argument} must be a Dask array or data frame, but is a {type(collection).__name__}."
        )
    if argument == "X" and getattr(collection, "ndim", 0) != 2:
        raise ValueError("X must be a table of rows and columns.")
    is_cut = is_array(collection) and max(collection.numblocks[1:], default=1) > 1
    return (
        collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1)) if is_cut else collection
    )


def _compute(client: Client, collections: dict[str, Any]) -> dict[str, list[Future]]:
    """Those of a kind are computed as one, so that a shuffle that they share runs once."""
    futures = {}
    for kind in (False, True):
        names = [name for name, it in collections.items() if is_array(it) == kind]
        persisted = dask.persist(*(collections[name] for name in names), scheduler=client)
        for name, collection in zip(names, persisted, strict=True):
            parts = collection.to_delayed(optimize_graph=False)
            futures[name] = client.compute(list(parts.ravel() if kind else parts))
    return futures


def _cut(values: Any, start: int, stop: int) -> Any:
    return getattr(values, "iloc", values)[start:stop]


def _align(
    client: Client, parts: list[Future], lengths: list[int], wanted: list[int], argument: str
) -> list[list[Future]]:
    """For each wanted length, the pieces of `parts` that make up the next so many rows."""
    edges, aligned = [0, *accumulate(lengths)], []
    if edges[-1] != sum(wanted):
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {sum(wanted)} "
            f"rows, and {argument} has {edges[-1]}."
        )
    for start, stop in pairwise([0, *accumulate(wanted)]):
        pieces = []
        while start < stop:
            at = bisect_right(edges, start) - 1
            first, last = start - edges[at], min(stop, edges[at + 1]) - edges[at]
            is_whole = last - first == lengths[at]
            pieces.append(parts[at] if is_whole else client.submit(_cut, parts[at], first, last))
            start += last - first
        aligned.append(pieces)
    return aligned


def find_partitions(client: Client, X: Any, y: Any, sample_weight: Any) -> list[Partition]:
    """Computes them on the workers, and leaves out those without rows."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    given, lazy, futures = {"y": y, "sample_weight": sample_weight}, {"X": by_rows(X, "X")}, {}
    for name, values in given.items():
        if isinstance(values, str):
            if values not in getattr(X, "columns", ()):
                raise ValueError(f"{name} names {values!r}, which is not a column of X.")
        elif dask.is_dask_collection(values):
            lazy[name] = by_rows(values, name)
        elif values is not None:
            count_rows(values, name)
            futures[name] = client.scatter([as_array(indexable(values), name)], hash=False)
    futures |= _compute(client, lazy)
    counting = {name: client.map(count_rows, parts, pure=False) for name, parts in futures.items()}
    lengths = {name: wait_for(client, counts) for name, counts in counting.items()}
    aligned = [
        _align(client, futures[name], lengths[name], lengths["X"], name)
        if name in futures
        else [None if values is None else _Column(values)] * len(lengths["X"])
        for name, values in given.items()
    ]
    partitions = zip(futures["X"], *aligned, strict=True)
    return [it for it, length in zip(partitions, lengths["X"], strict=True) if length]


def _join(X: Any, pieces: list[Any], argument: str) -> Any:
    if not hasattr(pieces[0], "iloc"):
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
    import pandas

    values = pieces[0] if len(pieces) == 1 else pandas.concat(pieces)
    if (
        is_pandas(X, "DataFrame")
        and not X.index.equals(values.index)
        and X.index.sort_values().equals(values.index.sort_values())
    ):
        raise ValueError(
            f"X and {argument} have the same index in different orders, so their rows may not "
            f"match. Keep {argument} in the frame, and pass the name of its column."
        )
    return values


def assemble(X: Any, y: Any, weights: Any) -> Batch:
    """A partition's batch, on the worker that holds it. One that has no y is a batch already."""
    if y is None:
        return Batch(*X)
    named = [it.name for it in (y, weights) if isinstance(it, _Column)]
    y, weights = (
        X[it.name] if isinstance(it, _Column) else it and _join(X, it, argument)
        for argument, it in (("y", y), ("sample_weight", weights))
    )
    return Batch(X.drop(columns=named) if named else X, y, weights)
