"""A table from any library, behind one small interface."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from operator import methodcaller
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from .._types import Array
from .columns import EXACT_INTEGERS, Column, Numbers, from_narwhals, from_numpy, from_pandas

_POLARS_FLOATS = ("Float32", "Float64")
_NUMPY_NUMBERS = frozenset(np.dtype(code).type for code in "?bBhHiIlLqQefd")


class Source(ABC):
    __slots__ = ("argument", "data", "names", "shape")

    def __init__(self, data: Any, names: list[Any] | None = None) -> None:
        self.data = data
        self.names = names
        #: What the caller calls this table.
        self.argument = "X"
        self.shape: tuple[int, int] = data.shape

    def matrix(self) -> Any:
        """The table as one NumPy or SciPy matrix of numbers, if that is how it is held."""
        return None

    def is_numeric(self, column: Any) -> bool:
        """Whether a column's type says that it holds numbers."""
        return isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"

    @abstractmethod
    def columns(self) -> Iterator[Any]:
        """Every column, in its library's form."""

    @abstractmethod
    def read(self, column: Any) -> Column: ...

    @abstractmethod
    def rows(self) -> Sequence[Sequence[Any]]:
        """Python values, which is the quickest way to read a few rows."""

    def labelled_rows(self) -> Sequence[Sequence[Any]]:
        """`rows`, where some columns are likely to be categorical."""
        return self.rows()


class MatrixSource(Source):
    __slots__ = ()

    def matrix(self) -> Any:
        is_plain = self.data.dtype.kind in "biuf" and not isinstance(self.data, np.ma.MaskedArray)
        return self.data if is_plain else None

    def columns(self) -> Iterator[Any]:
        if scipy.sparse.issparse(self.data):
            raise ValueError(
                "X is sparse, but the model has categorical, date or very large integer columns. "
                "Pass a dense array or a data frame."
            )
        yield from self.data.T

    def read(self, column: Array) -> Column:
        return from_numpy(column)

    def rows(self) -> Sequence[Sequence[Any]]:
        # `tolist` would turn nanosecond times into plain integers.
        convert = list if self.data.dtype.kind in "Mm" else methodcaller("tolist")
        return list(zip(*map(convert, self.columns()), strict=True))


class PandasSource(Source):
    __slots__ = ()

    def matrix(self) -> Any:
        # Below this width, reading the columns one by one costs less than asking for their types.
        if self.shape[1] < 12:
            return None
        dtypes = self.data.dtypes.tolist()
        first = dtypes[0]
        if isinstance(first, np.dtype):
            is_uniform = first.kind in "biuf" and all(dtype is first for dtype in dtypes)
            return self.data.to_numpy() if is_uniform else None
        if all(
            getattr(dtype, "fill_value", None) in (0,) and dtype.kind in "biuf" for dtype in dtypes
        ):
            return self.data.sparse.to_coo()
        return None

    def columns(self) -> Iterator[Any]:
        return (series for _, series in self.data.items())

    def read(self, column: Any) -> Column:
        return from_pandas(column)

    def rows(self) -> Sequence[Sequence[Any]]:
        rows: list[list[Any]] = self.data.to_numpy(dtype=object).tolist()
        return rows

    def labelled_rows(self) -> Sequence[Sequence[Any]]:
        # Converting a categorical column, however short, takes as long as reading ten cells.
        kinds = [type(it).__name__ for it in self.data.dtypes.tolist()]
        # A sparse column's cells skip the rounding of its fill value.
        if 10 * kinds.count("CategoricalDtype") < self.data.size or "SparseDtype" in kinds:
            return self.rows()
        cells, (n_rows, width) = self.data.iat, self.shape
        rows = ((cells[row, column] for column in range(width)) for row in range(n_rows))
        return [[it.item() if type(it) in _NUMPY_NUMBERS else it for it in row] for row in rows]


class NarwhalsSource(Source):
    __slots__ = ()

    def columns(self) -> Iterator[Any]:
        yield from self.data.iter_columns()

    def is_numeric(self, column: Any) -> bool:
        return bool(column.dtype.is_numeric())

    def read(self, column: Any) -> Column:
        return from_narwhals(column)

    def rows(self) -> Sequence[Sequence[Any]]:
        rows: list[tuple[Any, ...]] = self.data.rows()
        return rows


class PolarsSource(NarwhalsSource):
    """Floats are read directly, which is several times quicker than through narwhals."""

    __slots__ = ()

    def matrix(self) -> Any:
        # It is a copy, which for short columns costs less than asking for each.
        if self.shape[0] <= 2_048 and len(kinds := set(map(type, self.data.dtypes))) == 1:
            return self.data.to_numpy() if kinds.pop().__name__ in _POLARS_FLOATS else None
        return None

    def read(self, column: Any) -> Column:
        if type(column.dtype).__name__ in _POLARS_FLOATS:
            return Numbers(column.to_numpy())
        return from_narwhals(nw.from_native(column, series_only=True))


def is_pandas(value: object, class_name: str) -> bool:
    """Whether a value is of one of pandas' classes, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, class_name))


def as_array(data: Any, argument: str) -> Array:
    """An array in which no number has been turned into text, or rounded."""
    if isinstance(data, np.ndarray):
        return data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(
            f"{argument} is ragged: its rows must all have the same length."
        ) from error
    is_rounded = array.dtype.kind == "f" and (np.abs(array) >= EXACT_INTEGERS).any()
    return np.asarray(data, dtype=object) if is_rounded or array.dtype.kind in "SU" else array


def open_source(X: Any, argument: str = "X") -> Source:
    source = _open(X, argument)
    source.argument = argument
    if 0 in source.shape:
        what = "sample" if source.shape[0] == 0 else "feature"
        raise ValueError(
            f"{argument} is empty: found array with 0 {what}(s) (shape={source.shape}) "
            "while a minimum of 1 is required."
        )
    return source


def _open(X: Any, argument: str) -> Source:
    if type(X) is not np.ndarray:
        if is_pandas(X, "DataFrame"):
            return PandasSource(X, X.columns.tolist())
        if (polars := sys.modules.get("polars")) and isinstance(X, polars.DataFrame):
            return PolarsSource(X, X.columns)
        if not scipy.sparse.issparse(X):
            frame = nw.from_native(X, pass_through=True)
            if isinstance(frame, nw.DataFrame):
                return NarwhalsSource(frame, frame.columns)
            if isinstance(frame, nw.LazyFrame):
                raise TypeError(f"{argument} is a lazy frame. Collect it into memory first.")
            X = as_array(X, argument)
    if X.ndim != 2:
        raise ValueError(
            f"{argument} must be a table of rows and columns. Expected 2D array, got {X.ndim}D "
            "array instead. Reshape your data with reshape(-1, 1) for one column, or "
            "reshape(1, -1) for one row. Put records or dicts in a data frame, and take one row "
            "of a frame with iloc[[0]]."
        )
    if X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {argument}.")
    return MatrixSource(X)
