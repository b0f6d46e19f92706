"""A Parquet file or folder, a batch at a time. Each file's columns keep their own types."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from .._params import ParameterError
from .sites import Batch

#: A batch holds about this many values.
_BATCH_VALUES = 1 << 21
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


def _literal(text: str) -> Any:
    """JSON has no `01`, which pyarrow reads back as a number."""
    return int(text) if re.fullmatch(r"-?[0-9]+", text) else json.loads(text.lower())


def _folder_columns(paths: list[str], root: str | None) -> list[dict[str, Any]]:
    """For each file, the values that folders such as `year=2024` below the root give its rows."""

    def keys_of(path: str) -> dict[str, Any]:
        folders = Path(os.path.relpath(path, root)).parts[:-1] if root else ()
        pairs = (map(unquote, it.split("=", 1)) for it in folders if "=" in it)
        return {name: None if text == _NULL_FOLDER else text for name, text in pairs}

    keys = [keys_of(it) for it in paths]
    for name in {name for own in keys for name in own}:
        texts = {own[name] for own in keys if own.get(name) is not None}
        with suppress(ValueError):
            values = {text: _literal(text) for text in texts}
            if all(isinstance(it, int | float) for it in values.values()):
                for own in keys:
                    own[name] = values.get(own.get(name))
    return keys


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


def _read(file: Any, constants: dict[str, Any], wanted: list[str]) -> Iterator[Any]:
    """A file's rows as tables. A dataset's own scanner reads ahead without bound."""
    with pq.ParquetFile(file.open(), buffer_size=1 << 16, pre_buffer=False) as reader:
        stored = set(reader.schema_arrow.names).intersection(wanted)
        for batch in reader.iter_batches(
            max(_BATCH_VALUES // len(wanted), 1024), columns=[*stored]
        ):
            columns = [
                batch[it] if it in stored else pa.repeat(constants[it], len(batch)) for it in wanted
            ]
            yield pa.table(columns, wanted)


def open_parquet(
    paths: str | list[str], target: Any, columns: Any, weight: Any
) -> Callable[[], Iterator[Batch]]:
    # Given a schema, pyarrow does not try to unify the files' types with the folders'.
    found = ds.dataset(paths, pa.schema([]), "parquet").get_fragments()
    files = [it for it in found if it.metadata.num_rows]
    if not files:
        raise ValueError(f"There is no Parquet file with rows in {paths!r}.")
    constants = _folder_columns(
        [it.path for it in files], paths if isinstance(paths, str) else None
    )
    held = [[*it.physical_schema.names, *own] for it, own in zip(files, constants, strict=True)]
    known = list(dict.fromkeys(name for names in held for name in names))
    targets = _names("target", target, known)
    weights = [] if weight is None else _names("sample_weight", [weight], known)
    if columns is None:
        notes = (it.physical_schema.pandas_metadata or {} for it in files)
        index = [name for it in notes for name in it.get("index_columns", ())]
        columns = [it for it in known if it not in (*targets, *weights, *index)]
    features = _names("columns", columns, known)
    for name in set(features) & set(targets):
        raise ValueError(f"columns lists {name!r}, which is the target.")
    wanted = list(dict.fromkeys([*features, *targets, *weights]))
    for file, names in zip(files, held, strict=True):
        for name in sorted(set(wanted) - set(names)):
            raise ValueError(
                f"{file.path} lacks the column {name!r}, which other files have. "
                "Pass `columns` to choose those that all of them share."
            )

    def start() -> Iterator[Batch]:
        for file, own in zip(files, constants, strict=True):
            first = 0
            for table in _read(file, own, wanted):
                y = table[target] if isinstance(target, str) else table.select(targets)
                place = f"the batch that starts at row {first} of {file.path}"
                yield Batch(table.select(features), y, table[weight] if weights else None, place)
                first += len(table)

    return start
