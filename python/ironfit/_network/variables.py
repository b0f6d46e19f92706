"""The columns of a network and their states, in the user's own values."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._core import MAX_NETWORK_STATES
from .._input import Schema, Source, Table, open_source
from .._input.columns import Column, from_numpy
from .._input.fields import Category
from .._input.scalars import Scalar, classify
from .._input.sources import MatrixSource, as_array
from .._messages import warn
from .._types import Array
from .structure import is_list

#: More fractional values than this are taken for measurements.
_FEW_FRACTIONS = 20


class _NamedColumns(Source):
    """A dict of columns, such as `sample` returns."""

    __slots__ = ()

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        self.data = [as_array(column, "X") for column in columns.values()]
        shape, *others = {column.shape for column in self.data} or {()}
        if others or len(shape) != 1 or not shape[0]:
            raise ValueError("X must map each name to a list of values, all of one nonzero length.")
        self.names, self.argument, self.shape = list(columns), "X", (shape[0], len(columns))

    def columns(self) -> Iterator[Any]:
        yield from self.data

    def read(self, column: Array) -> Column:
        return from_numpy(column)

    def rows(self) -> Sequence[Sequence[Any]]:
        columns = (MatrixSource(column[:, None]).rows() for column in self.data)
        return [[value for (value,) in row] for row in zip(*columns, strict=True)]


def open_rows(X: Any) -> Source:
    return _NamedColumns(X) if isinstance(X, Mapping) else open_source(X)


def _check_count(name: Any, count: int) -> None:
    if not 1 <= count <= MAX_NETWORK_STATES:
        raise ValueError(
            f"Variable {name!r} has {count} states, but needs from 1 to {MAX_NETWORK_STATES}. "
            "Drop it, or bin it."
        )


def learn_schema(source: Source) -> tuple[Schema, Table]:
    """Every column's distinct values are its states."""
    schema, table = Schema.learn(source, [True] * source.shape[1])
    for at, field in enumerate(schema.fields):
        levels = field.levels if isinstance(field, Category) else []
        _check_count(schema.name(at), len(levels))
        if sum(kind == "number" and value % 1 != 0 for kind, value in levels) > _FEW_FRACTIONS:
            warn(
                f"Column {schema.name(at)!r} looks continuous, but each of its {len(levels)} "
                "values becomes a state. Bin it first."
            )
    return schema, table


def without_absent_states(schema: Schema, table: Table, rows: Array) -> tuple[Schema, Table]:
    """Keeps the states that occur in `rows`, since the prior would give the others a share."""
    known, fields, columns = Variables(schema), [], []
    for name, states, codes in zip(known.names, known.states, table[0], strict=True):
        present = np.unique(codes[rows])
        present = present[~np.isnan(present)]
        fields.append(given_field(name, [states[int(code)] for code in present]))
        columns.append(np.where(np.isnan(codes), codes, np.searchsorted(present, codes)))
    return Schema(schema.names, [*fields]), (columns, table[1])


def given_field(name: Any, states: Any) -> Category:
    is_ordered = is_list(states) and not isinstance(states, set | frozenset)
    scalars = [classify(state) for state in states] if is_ordered else [None]
    levels = [scalar for scalar in scalars if scalar is not None]
    if len(set(levels)) < len(scalars):
        raise ValueError(f"The states of {name!r} must be a list of distinct values, none missing.")
    _check_count(name, len(levels))
    return Category(levels)


def _value(level: Scalar) -> Any:
    kind, plain = level
    if kind in ("text", "number"):
        return int(plain) if isinstance(plain, float) and plain.is_integer() else plain
    if kind == "instant":
        return dt.datetime.fromtimestamp(0, dt.UTC) + dt.timedelta(microseconds=plain // 1000)
    time: Any = np.datetime64 if kind == "datetime" else np.timedelta64
    return time(plain, "ns") if plain % 1000 else time(plain // 1000, "us")


def column_names(schema: Schema) -> list[Any]:
    return list(map(schema.name, range(len(schema.fields))))


class Variables:
    """A schema of categories, arranged for looking up names and states."""

    def __init__(self, schema: Schema) -> None:
        self.names = column_names(schema)
        self.places = {name: at for at, name in enumerate(self.names)}
        self._fields = [field for field in schema.fields if isinstance(field, Category)]
        self.states = [tuple(map(_value, field.levels)) for field in self._fields]

    def code(self, variable: int, state: Any) -> int | None:
        """The number of a state, or None for a missing value."""
        try:
            code = self._fields[variable].encode_value(state)
            return None if code != code and classify(state) is None else int(code)
        except TypeError, ValueError:
            states = self.states[variable]
            shown = ", ".join(map(repr, states[:10])) + ", ..." * (len(states) > 10)
            raise ValueError(
                f"{state!r} is not a state of {self.names[variable]!r}, which has {shown}."
            ) from None

    def values(self, variable: int, codes: Array) -> Array:
        states = self.states[variable]
        is_plain = len(set(map(type, states))) == 1 and not isinstance(states[0], str)
        values = as_array(states, "states") if is_plain else np.array(states, dtype=object)
        return values.take(codes)
