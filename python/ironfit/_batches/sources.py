"""The batches of a Parquet set, or of a user's function."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from .._params import ParameterError
from .sites import Batch

#: A batch from Parquet holds about this many values.
_BATCH_VALUES = 1 << 21


def open_batches(
    batches: Any, target: Any, columns: Any, sample_weight: Any
) -> Callable[[], Iterator[Batch]]:
    """A function that starts a pass."""
    if isinstance(batches, str | os.PathLike):
        return _parquet(os.fspath(batches), target, columns, sample_weight)
    if not callable(batches):
        raise TypeError(
            "batches must be the path of a Parquet file or folder, or a function that returns a "
            f"fresh iterator of (X, y), but is a {type(batches).__name__}. "
            "For a list, pass `lambda: batches`."
        )
    if any(it is not None for it in (target, columns, sample_weight)):
        raise ValueError(
            "target, columns and sample_weight name the columns of a Parquet set. "
            "A function yields (X, y) or (X, y, sample_weight) instead."
        )
    return lambda: map(_as_batch, batches())


def _as_batch(item: Any) -> Batch:
    if not isinstance(item, tuple | list) or len(item) not in (2, 3):
        raise TypeError(
            "Each batch must be a tuple (X, y) or (X, y, sample_weight), but one is a "
            f"{type(item).__name__}."
        )
    return Batch(*item)


def _names(argument: str, given: Any, known: list[str]) -> list[str]:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not names:
        raise ParameterError.expected(argument, "the name of a column, or a list of names", given)
    for name in names:
        if name not in known:
            raise ValueError(
                f"{argument} names {name!r}, which is not a column of the Parquet set."
            )
    return list(names)


def _parquet(path: str, target: Any, columns: Any, weight: Any) -> Callable[[], Iterator[Batch]]:
    import pyarrow as pa
    import pyarrow.dataset as ds

    found = ds.dataset(path, format="parquet", partitioning="hive")
    files = list(found.get_fragments())
    if not files:
        raise ValueError(f"There is no Parquet file in {path!r}.")
    # The first file may hold only nulls, or whole numbers, in a column that has more later.
    schemas = [found.schema, *(it.physical_schema for it in files)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    targets = _names("target", target, schema.names)
    weights = [] if weight is None else _names("sample_weight", [weight], schema.names)
    if columns is None:
        index = [
            it for one in schemas for it in (one.pandas_metadata or {}).get("index_columns", ())
        ]
        columns = [it for it in schema.names if it not in (*targets, *weights, *index)]
    features = _names("columns", columns, schema.names)
    for name in set(features) & set(targets):
        raise ValueError(f"columns lists {name!r}, which is the target.")
    wanted = list(dict.fromkeys([*features, *targets, *weights]))

    def start() -> Iterator[Batch]:
        for file in files:
            for table in _read(file, schema, wanted):
                y = table[target] if isinstance(target, str) else table.select(targets)
                yield Batch(table.select(features), y, table[weight] if weights else None)

    return start


def _read(file: Any, schema: Any, wanted: list[str]) -> Iterator[Any]:
    """A file's rows as tables. A dataset's own scanner reads ahead without bound."""
    import pyarrow as pa
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    constants = ds.get_partition_keys(file.partition_expression)
    stored = [it for it in wanted if it in file.physical_schema.names]
    with pq.ParquetFile(file.open(), buffer_size=1 << 16, pre_buffer=False) as reader:
        for batch in reader.iter_batches(max(_BATCH_VALUES // len(wanted), 1024), columns=stored):
            yield pa.table(
                {
                    name: batch[name]
                    if name in stored
                    else pa.repeat(
                        pa.scalar(constants.get(name), schema.field(name).type), len(batch)
                    )
                    for name in wanted
                }
            )
