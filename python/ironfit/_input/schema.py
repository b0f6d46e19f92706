"""The columns that a model was fitted on, and the matching of later tables to them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import scipy.sparse

from .._core import LevelRecoder
from .._messages import warn
from .._params import ParameterError, is_integer, jobs
from .._types import Array, Columns
from .columns import Labels, Numbers
from .fields import (
    PLAIN,
    Blank,
    Category,
    Field,
    Quantity,
    field_from_state,
    has_large_integers,
    join_fields,
    learn_field,
    readable,
    require_numbers,
)
from .sources import Source, open_source

#: What the core reads: a matrix, a list of columns or the parts of a CSR matrix, then the
#: columns' names for its error messages.
Table = tuple[Any, Sequence[Any] | None]

#: Up to this many rows of a frame are read as Python values.
_FEW_ROWS = 8
#: From this many columns, asking whether they form one matrix costs less than that.
_MANY_COLUMNS = 100
#: What reading a value can raise.
_VALUE_ERRORS = (TypeError, ValueError, OverflowError)


def _in_column(error: Exception, name: Any, argument: str) -> Exception:
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(f"Column {name!r} of {argument}: {error}")


def matrix_data(matrix: Any) -> Any:
    if isinstance(matrix, np.ndarray):
        return readable(matrix)
    if matrix.shape[1] >= 2**31:
        raise ValueError(f"X has {matrix.shape[1]} columns, and the limit is {2**31 - 1}.")
    csr = matrix.tocsr()
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    starts = np.ascontiguousarray(csr.indptr, np.int64)
    columns = np.ascontiguousarray(csr.indices[: csr.nnz], np.int32)
    return csr.shape[1], starts, columns, readable(csr.data[: csr.nnz])


def reordered(n_columns: int, starts: Array, columns: Array, values: Array) -> Any:
    """For the core to call, if it finds that a sparse matrix was wrongly marked as in order."""
    shape = (len(starts) - 1, n_columns)
    return matrix_data(scipy.sparse.csr_array((values, columns, starts), shape))


def _all_numbers(source: Source, by_column: bool) -> Array | list[Array] | None:
    """The table as one array of numbers, or if `by_column` allows, as one for each column."""
    if (matrix := source.matrix()) is not None:
        return readable(matrix) if isinstance(matrix, np.ndarray) else None
    if not by_column:
        return None
    arrays = []
    for native in source.columns():
        # Any other column may be slow to read, or fail without its name.
        if not source.is_numeric(native):
            return None
        column = source.read(native)
        if not isinstance(column, Numbers) or column.missing is not None:
            return None
        arrays.append(readable(column.values))
    return arrays


def _plain_names(source: Source) -> list[str | int] | None:
    """Names that can be saved. Those that are neither text nor integers go by their text."""
    if source.names is None:
        return None
    return [int(name) if is_integer(name) else str(name) for name in source.names]


def _reject_repeats(names: list[Any], needed: Sequence[Any]) -> None:
    counts = Counter(names)
    repeated = [name for name in dict.fromkeys(needed) if counts[name] > 1]
    if repeated:
        raise ValueError(
            f"X has more than one column named {_some(repeated)}. Rename or drop them."
        )


def _is_from_dtype(listed: Any) -> bool:
    return isinstance(listed, str) and listed == "from_dtype"


def _some(names: list[Any]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more


class Schema:
    __slots__ = (
        "_bare_shape",
        "_has_times",
        "_is_plain",
        "_recoder",
        "_special",
        "fields",
        "has_text_names",
        "names",
    )

    def __init__(
        self,
        names: list[str | int] | None,
        fields: list[Field],
        special: dict[int, Field] | None = None,
    ) -> None:
        """`special` spares the search for the fields that are not plain."""
        self.names = names
        self.fields = fields
        self.has_text_names = names is not None and all(isinstance(name, str) for name in names)
        if special is None:
            listed = () if fields.count(PLAIN) == len(fields) else fields
            special = {at: it for at, it in enumerate(listed) if it is not PLAIN}
        self._special = special
        self._is_plain = not special or all(isinstance(it, Blank) for it in special.values())
        self._has_times = not self._is_plain and any(it.has_times for it in special.values())
        #: That of a row, if an array can be read as it is.
        self._bare_shape = (len(fields),) if names is None and self._is_plain else None
        #: False until it is first needed.
        self._recoder: LevelRecoder | Literal[False] | None = False

    @classmethod
    def learn(
        cls,
        source: Source,
        categorical_features: Any = "from_dtype",
        numbers_only: bool = False,
        is_whole: bool = True,
    ) -> tuple[Self, Table]:
        """The schema of a training table, or of its first part, and the table in the core's
        form."""
        plain = cls.outline(source)
        names = plain.names
        if names is not None:
            _reject_repeats(names, names)
        from_dtype = _is_from_dtype(categorical_features)
        listed = set() if from_dtype else plain._categorical(categorical_features)
        matrix = None if listed else source.matrix()
        if matrix is not None and not (
            isinstance(matrix, np.ndarray) and has_large_integers(matrix)
        ):
            return plain, (matrix_data(matrix), names)
        fields, arrays = [], []
        for position, native in enumerate(source.columns()):
            name = plain.name(position)
            try:
                column = source.read(native)
                if numbers_only:
                    require_numbers(column)
                declared = from_dtype and isinstance(column, Labels) and column.declared
                if position in listed:
                    column = column.as_labels()
                is_listed = declared or position in listed
                fields.append(learn_field(column, name if is_whole else None, is_listed))
                arrays.append(fields[-1].encode(column, None))
            except _VALUE_ERRORS as error:
                raise _in_column(error, name, source.argument) from error
        return cls(names, fields), (arrays, names)

    def open_fields(self) -> dict[int, Field]:
        """The columns to which further rows could add levels, or give a type."""
        return {at: it for at, it in self.special().items() if isinstance(it, Category | Blank)}

    def extended(self, source: Source, categorical_features: Any, owner: object) -> Schema:
        """With the levels, and the types of blank columns, that these rows are the first to
        show."""
        if not (open_fields := self.open_fields()) or self._recode(source, owner):
            return self
        from_dtype = _is_from_dtype(categorical_features)
        listed = set() if from_dtype else self._categorical(categorical_features)
        fields, natives, positions = (
            list(self.fields),
            list(source.columns()),
            self.positions(source, owner),
        )
        for at, field in open_fields.items():
            try:
                column = source.read(natives[positions[at]])
                declared = from_dtype and isinstance(column, Labels) and column.declared
                is_listed = declared or at in listed or isinstance(field, Category)
                fields[at] = learn_field(
                    column.as_labels() if is_listed else column, None, is_listed
                )
            except _VALUE_ERRORS as error:
                raise _in_column(error, self.name(at), source.argument) from error
        return self.joined(Schema(self.names, fields))

    def joined(self, later: Schema) -> Schema:
        """That of the rows of both. It is this very one if `later` adds nothing."""
        fields = list(self.fields)
        for at, field in self.open_fields().items():
            try:
                fields[at] = join_fields(field, later.fields[at])
            except _VALUE_ERRORS as error:
                raise _in_column(error, self.name(at), "X") from error
        return self if fields == self.fields else Schema(self.names, fields)

    def places_of(self, earlier: Schema) -> dict[int, list[int]]:
        """For each category that has gained levels since, the new numbers of the old ones."""
        pairs = ((at, it, self.fields[at]) for at, it in earlier.special().items())
        return {
            at: new.places_of(old)
            for at, old, new in pairs
            if old is not new and isinstance(old, Category) and isinstance(new, Category)
        }

    def warn_of_identifiers(self, n_rows: int) -> None:
        for at, field in self.special().items():
            if isinstance(field, Category):
                field.warn_if_identifier(self.name(at), n_rows)

    @classmethod
    def outline(cls, source: Source) -> Self:
        """The columns' names and number alone, for a model that does not read their values."""
        return cls(_plain_names(source), [PLAIN] * source.shape[1], {})

    def read(self, X: Any, owner: object) -> Table:
        """`encode`, with a short cut for a bare array, which is a quarter of a one-row call."""
        is_bare = type(X) is np.ndarray and X.shape[1:] == self._bare_shape
        if is_bare and X.dtype.kind in "fiub" and len(X):
            return readable(X), None
        return self.encode(open_source(X), owner)

    def _recode(self, source: Source, owner: object) -> Table | None:
        """`encode` all at once, for a matrix whose categories are all known numbers or missing."""
        if self._recoder is False:
            levels = [
                it.numbers() if isinstance(it, Category) else [] if it is PLAIN else None
                for it in self.fields
            ]
            known = [it for it in levels if it is not None]
            self._recoder = LevelRecoder(known) if len(known) == len(levels) else None
        if self._recoder is None or source.names != self.names:
            return None
        # The result is a copy, which a frame's plain columns would otherwise be spared.
        numbers = _all_numbers(source, by_column=len(self._special) == len(self.fields))
        if numbers is None or source.shape[1] != len(self.fields):
            return None
        found = self._recoder.apply((numbers, None), jobs(getattr(owner, "n_jobs", None)))
        return None if found is None else (found, self.names)

    def encode(self, source: Source, owner: object) -> Table:
        """A later table in the core's form. `owner` is the estimator, for messages."""
        positions = self._match(source, type(owner).__name__)
        is_few = source.shape[0] <= _FEW_ROWS and not self._has_times
        is_small_frame = is_few and source.names and source.shape[1] < _MANY_COLUMNS
        if self._is_plain and positions is None and not is_small_frame:
            matrix = source.matrix()
            if matrix is not None:
                return matrix_data(matrix), self.names
        elif not (self._is_plain or is_small_frame) and (table := self._recode(source, owner)):
            return table
        positions = positions or range(len(self.fields))
        if is_few:
            rows = source.rows() if self._is_plain else source.labelled_rows()
            return np.array([self._encode_row(row, positions, source) for row in rows]), self.names
        natives, arrays = list(source.columns()), []
        for index, (field, position) in enumerate(zip(self.fields, positions, strict=True)):
            try:
                arrays.append(field.encode(source.read(natives[position]), self.name(index)))
            except _VALUE_ERRORS as error:
                raise _in_column(error, self.name(index), source.argument) from error
        return arrays, self.names

    def _encode_row(
        self, row: Sequence[Any], positions: Sequence[int], source: Source
    ) -> list[float]:
        encoded: list[float] = []
        try:
            for field, position in zip(self.fields, positions, strict=True):
                encoded.append(field.encode_value(row[position]))
        except _VALUE_ERRORS as error:
            raise _in_column(error, self.name(len(encoded)), source.argument) from error
        return encoded

    def _match(self, source: Source, owner: str) -> Sequence[int] | None:
        """Where each of the model's columns is in `source`, or None if they go by position."""
        if source.names == self.names and source.shape[1] == len(self.fields):
            return None
        names = _plain_names(source)
        has_text_names = names is not None and any(isinstance(name, str) for name in names)
        if names is not None and self.names is not None:
            place = {name: position for position, name in enumerate(names)}
            absent = [name for name in self.names if name not in place]
            if not absent:
                if len(place) < len(names):
                    _reject_repeats(names, self.names)
                return [place[name] for name in self.names]
            # A frame that numbers its columns from zero has no names of its own.
            if not any(it == list(range(len(it))) for it in (names, self.names)):
                raise ValueError(
                    f"{source.argument} lacks columns that {owner} was fitted on: {_some(absent)}."
                )
        if source.shape[1] != len(self.fields):
            raise ValueError(
                f"{source.argument} has {source.shape[1]} features, but {owner} is expecting "
                f"{len(self.fields)} features as input."
            )
        if self.has_text_names:
            warn(f"X does not have valid feature names, but {owner} was fitted with feature names")
        elif has_text_names:
            warn(f"X has feature names, but {owner} was fitted without feature names")
        return None

    def positions(self, source: Source, owner: object) -> Sequence[int]:
        """Where each column is in a later table."""
        return self._match(source, type(owner).__name__) or range(len(self.fields))

    def special(self) -> dict[int, Field]:
        """The columns that are not plain numbers, by position."""
        return self._special

    def name(self, position: int) -> str | int:
        return position if self.names is None else self.names[position]

    def position(self, column: Any, parameter: str) -> int:
        """The position of a column that a parameter gives by name or by position."""
        is_name = (isinstance(column, str) or is_integer(column)) and column in (self.names or ())
        places = {(self.names or []).index(column)} if is_name else set()
        if is_integer(column) and 0 <= column < len(self.fields):
            places.add(int(column))
        if len(places) > 1:
            raise ParameterError(
                f"{parameter} lists {column!r}, which is the name of one column and the position "
                "of another. Give an item for every column, or rename the columns to text."
            )
        if not places:
            raise ParameterError(f"{parameter} lists {column!r}, which is not a column of X.")
        return places.pop()

    def check_categorical(self, listed: Any) -> None:
        """Fails if `categorical_features` lists a column that is numeric here."""
        if not _is_from_dtype(listed):
            for position in self._categorical(listed):
                if isinstance(self.fields[position], Quantity):
                    raise ParameterError(
                        f"categorical_features lists {self.name(position)!r}, but a warm start "
                        "keeps it numeric, as in the first fit."
                    )

    def _categorical(self, listed: Any) -> set[int]:
        if listed is None:
            return set()
        if isinstance(listed, str) or not np.iterable(listed):
            what = "'from_dtype', None, a boolean mask, or a list of names or positions"
            raise ParameterError.expected("categorical_features", what, listed)
        items = list(listed)
        if items and all(isinstance(item, bool | np.bool_) for item in items):
            if len(items) != len(self.fields):
                what = f"a mask with an item for each of the {len(self.fields)} columns"
                raise ParameterError.expected("categorical_features", what, listed)
            items = np.flatnonzero(items).tolist()
        return {self.position(item, "categorical_features") for item in items}

    def levels(self) -> list[int]:
        """Each column's number of levels, zero if it is not categorical."""
        return [0] * len(self.fields) if self._is_plain else [it.n_levels for it in self.fields]

    def origins(self) -> Array:
        """What the core's values are counted from, in each column."""
        return np.array([getattr(field, "origin", 0) for field in self.fields], np.float64)

    def feature_names(self) -> Array:
        return np.array(self.names, dtype=object)

    def columns(self) -> Columns:
        levels = [(at, count) for at, it in self._special.items() if (count := it.n_levels)]
        return len(self.fields), levels

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(), self.columns())

    def state(self) -> dict[str, Any]:
        special = [[at, *field.state()] for at, field in self._special.items()]
        return {"names": self.names, "special": special}

    @classmethod
    def from_state(cls, state: dict[str, Any], columns: Columns) -> Self:
        """Restores the schema of a model that has these `columns`."""
        count, names = columns[0], state["names"]
        fields: list[Field] = [PLAIN] * count
        for position, kind, detail in state["special"]:
            fields[position] = field_from_state(kind, detail)
        schema = cls(
            None if names is None else list(names), fields, None if state["special"] else {}
        )
        if schema.columns() != columns or (names is not None and len(set(names)) != count):
            raise ValueError("its columns do not match its model")
        return schema


def read_numeric(X: Any, may_shift: bool, owner: object) -> tuple[Schema, Table, int]:
    """The schema of a training table of numbers, the table and its number of rows.

    `may_shift` says whether the model is the same for columns counted from another origin.
    """
    source = open_source(X)
    schema, table = Schema.learn(source, numbers_only=True)
    if not may_shift and isinstance(table[0], list) and schema.origins().any():
        schema = Schema.outline(source)
        table = schema.encode(source, owner)
    return schema, table, source.shape[0]
