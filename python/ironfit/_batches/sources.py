"""The batches that a user's argument stands for."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from .sites import Batch


def open_batches(
    batches: Any, target: Any, columns: Any, sample_weight: Any
) -> Callable[[], Iterator[Batch]]:
    """A function that starts a pass."""
    listed = batches if isinstance(batches, list | tuple) and batches else [batches]
    if all(isinstance(it, str | os.PathLike) for it in listed):
        # pyarrow is optional.
        from .parquet import open_parquet

        paths = [os.fspath(it) for it in listed]
        return open_parquet(
            paths if listed is batches else paths[0], target, columns, sample_weight
        )
    if not callable(batches):
        raise TypeError(
            "batches must be a Parquet file, folder or list of files, or a function that returns a "
            f"fresh iterator of (X, y), but is a {type(batches).__name__}. "
            "For a list of batches, pass `lambda: batches`."
        )
    if any(it is not None for it in (target, columns, sample_weight)):
        raise ValueError(
            "target, columns and sample_weight name the columns of a Parquet set. "
            "A function yields (X, y) or (X, y, sample_weight) instead."
        )

    def start() -> Iterator[Batch]:
        if (items := batches()) is None:
            raise TypeError("The function gave no batches. It must yield them, or return them.")
        for at, item in enumerate(items):
            if not isinstance(item, tuple | list) or len(item) not in (2, 3):
                raise TypeError(
                    "Each batch must be a tuple (X, y) or (X, y, sample_weight), but one is a "
                    f"{type(item).__name__}."
                )
            yield Batch(*item)._replace(place=f"batch {at}")

    return start
