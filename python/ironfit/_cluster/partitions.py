"""The partitions of X, each with the same rows of y and of the weights."""

from bisect import bisect_right
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
from distributed import Client, Future

from .._batches.sites import Batch
from .._input import count_rows, indexable
from .._input.sources import as_array
from .._types import Array
from .waiting import wait_for

#: A partition of X, then the pieces of y and of the weights that go with it, or their columns.
Partition = tuple[Any, Any, Any]


class _Columns:
    """A column of X, or a list of them. Dask could take a bare name for the key of a task."""

    def __init__(self, key: str | list[str]) -> None:
        self.key, self.names = key, [key] if isinstance(key, str) else key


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
        # Dask can hang if it has to find a sorted frame's divisions while it is computing it.
        for name in names:
            getattr(collections[name], "divisions", None)
        persisted = dask.persist(*(collections[name] for name in names), scheduler=client)
        for name, collection in zip(names, persisted, strict=True):
            parts = collection.to_delayed(optimize_graph=False)
            futures[name] = client.compute(list(parts.ravel() if kind else parts))
    return futures


def cut(values: Any, start: int, stop: int) -> Any:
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
            pieces.append(parts[at] if is_whole else client.submit(cut, parts[at], first, last))
            start += last - first
        aligned.append(pieces)
    return aligned


def _describe(part: Any) -> tuple[int, Array | None]:
    """Its length, and a hash of each label of a pandas index, summed plainly and by position."""
    if not hasattr(part, "iloc"):
        return count_rows(part), None
    import pandas

    hashes = pandas.util.hash_pandas_object(part.index).to_numpy()
    return len(part), np.array([hashes.sum(), hashes @ np.arange(len(part), dtype=np.uint64)])


def _index_hashes(parts: list[tuple[int, Array | None]]) -> tuple[int, int] | None:
    """One of the whole index that ignores its order, and one that does not."""
    plain = ordered = start = 0
    for length, hashes in parts:
        if hashes is None:
            return None
        plain, ordered = plain + int(hashes[0]), ordered + int(hashes[1]) + start * int(hashes[0])
        start += length
    return plain % 2**64, ordered % 2**64


def _check_order(described: dict[str, list[tuple[int, Array | None]]]) -> None:
    own = _index_hashes(described["X"])
    for name, parts in described.items():
        if own and (other := _index_hashes(parts)) and own[0] == other[0] and own[1] != other[1]:
            raise ValueError(
                f"X and {name} have the same index in different orders, so their rows may not "
                f"match. Keep {name} in the frame, and pass the name of its column."
            )


def _as_columns(X: Any, values: Any, argument: str) -> _Columns | None:
    known = getattr(X, "columns", ())
    if isinstance(values, str) and values not in known:
        raise ValueError(f"{argument} names {values!r}, which is not a column of X.")
    is_listed = isinstance(values, list) and 0 < len(values) <= len(known)
    is_named = isinstance(values, str) or (
        is_listed and all(isinstance(it, str) and it in known for it in values)
    )
    return _Columns(values) if is_named else None


def find_partitions(client: Client, X: Any, y: Any, sample_weight: Any) -> list[Partition]:
    """Computes them on the workers, and leaves out those without rows."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    given, lazy, futures = {"y": y, "sample_weight": sample_weight}, {"X": by_rows(X, "X")}, {}
    columns = {name: _as_columns(X, values, name) for name, values in given.items()}
    for name, values in given.items():
        if dask.is_dask_collection(values):
            lazy[name] = by_rows(values, name)
        elif values is not None and not columns[name]:
            count_rows(values, name)
            held = values if hasattr(values, "iloc") else as_array(indexable(values), name)
            futures[name] = client.scatter([held], hash=False)
    futures |= _compute(client, lazy)
    describing = {name: client.map(_describe, parts, pure=False) for name, parts in futures.items()}
    described = {name: wait_for(client, parts) for name, parts in describing.items()}
    _check_order(described)
    lengths = {name: [length for length, _ in parts] for name, parts in described.items()}
    aligned = [
        _align(client, futures[name], lengths[name], lengths["X"], name)
        if name in futures
        else [columns[name]] * len(lengths["X"])
        for name in given
    ]
    partitions = zip(futures["X"], *aligned, strict=True)
    return [it for it, length in zip(partitions, lengths["X"], strict=True) if length]


def _join(X: Any, pieces: list[Any] | _Columns | None) -> Any:
    if not isinstance(pieces, list):
        return pieces and X[pieces.key]
    if len(pieces) == 1 or not hasattr(pieces[0], "iloc"):
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
    import pandas

    return pandas.concat(pieces)


def assemble(X: Any, y: Any, weights: Any) -> Batch:
    """A partition's batch, on the worker that holds it."""
    named = [name for it in (y, weights) if isinstance(it, _Columns) for name in it.names]
    return Batch(X.drop(columns=named) if named else X, _join(X, y), _join(X, weights))
