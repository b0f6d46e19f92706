"""One column from any library, as numbers, times or labels."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._types import Array
from .scalars import Kind, classify, in_ticks

EXACT_INTEGERS = 2**53


@dataclass(slots=True)
class Labels:
    """Row `i` holds `values[codes[i]]`, and is missing where its code is -1."""

    codes: Array
    values: list[Any]
    #: Whether the column's own type says that it is categorical.
    declared: bool = False

    def as_labels(self) -> Labels:
        return self

    def counts(self) -> Array:
        """How many rows hold each value."""
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), minlength=len(self.values) + 1)[1:]


@dataclass(slots=True)
class Numbers:
    values: Array
    missing: Array | None = None

    def as_labels(self) -> Labels:
        distinct, codes = _distinct(self.values, self.missing)
        return Labels(codes, distinct.tolist())


@dataclass(slots=True)
class Times:
    kind: Kind
    #: datetime64, in UTC if the kind is "instant", or timedelta64.
    values: Array

    def as_labels(self) -> Labels:
        distinct, codes = _distinct(self.values, np.isnat(self.values))
        values = list(distinct)
        if self.kind == "instant":
            values = [it.replace(tzinfo=dt.UTC) for it in distinct.astype("M8[us]").tolist()]
        return Labels(codes, values)

    def seconds(self) -> tuple[Array, Array]:
        """Whole seconds, and the nanoseconds beyond them."""
        ticks, per_second = in_ticks(self.values)
        whole, rest = np.divmod(ticks, per_second)
        return whole, rest * (10**9 // per_second)


Column = Labels | Numbers | Times


def _distinct(values: Array, missing: Array | None) -> tuple[Array, Array]:
    values = np.ascontiguousarray(values)
    if (
        missing is None
        and values.dtype.kind in "biuf"
        and 0 <= float(values.min()) <= float(values.max()) < 2**16
    ):
        # Counting is several times faster than sorting or hashing.
        indices = values.astype(np.intp, copy=False)
        if values.dtype.kind != "f" or (indices == values).all():
            is_present = np.bincount(indices) > 0
            distinct = is_present.nonzero()[0].astype(values.dtype)
            if len(distinct) == len(is_present):
                return distinct, indices
            return distinct, (is_present.cumsum() - 1)[indices]
    distinct = np.unique(values if missing is None else values[~missing])
    codes = np.searchsorted(distinct, values)
    return distinct, codes if missing is None else np.where(missing, -1, codes)


def from_numpy(values: Array) -> Column:
    kind = values.dtype.kind
    if isinstance(values, np.ma.MaskedArray):
        if kind in "biuf":
            return Numbers(values.filled(0), np.ma.getmaskarray(values))
        return _from_objects(values.tolist())
    if kind in "biuf":
        return Numbers(values)
    if kind in "Mm":
        return Times("datetime" if kind == "M" else "duration", values)
    return _from_objects(values.tolist())


def _from_objects(values: list[Any]) -> Column:
    types = set(map(type, values))
    if float in types and types <= {float, int, type(None)}:
        numbers = np.array(values, dtype=np.float64)
        if int not in types or not (np.abs(numbers) >= EXACT_INTEGERS).any():
            return Numbers(numbers)
    try:
        distinct = list(dict.fromkeys(values))
    except TypeError:
        # Something cannot be hashed, and this says what it is.
        for value in values:
            classify(value)
        raise
    index = dict(zip(distinct, range(len(distinct)), strict=True))
    return Labels(np.fromiter(map(index.__getitem__, values), np.intp, len(values)), distinct)


def from_pandas(series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_numpy(series.values)
    array = series.array
    if hasattr(dtype, "categories"):
        return Labels(array.codes, dtype.categories.tolist(), declared=True)
    if dtype.kind in "biuf":
        plain = dtype.numpy_dtype if hasattr(dtype, "numpy_dtype") else dtype.subtype
        return Numbers(
            array.to_numpy(dtype=plain, na_value=plain.type(0)), np.asarray(array.isna())
        )
    if hasattr(dtype, "tz"):
        return Times("instant", array.tz_convert(None).to_numpy())
    if hasattr(dtype, "pyarrow_dtype"):
        return from_narwhals(nw.from_native(array.__arrow_array__(), series_only=True))
    codes, values = array.factorize()
    return Labels(codes, values.tolist())


def from_narwhals(series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype == nw.Boolean:
        if not series.null_count():
            return Numbers(series.to_numpy())
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return Numbers(filled.to_numpy(), series.is_null().to_numpy())
    if dtype.is_float():
        return Numbers(series.to_numpy())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Times("instant", in_utc.to_numpy())
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return from_numpy(series.to_numpy())
    declared = dtype in (nw.Categorical, nw.Enum)
    if dtype == nw.String or declared:
        values = series.unique().drop_nulls().to_list()
        if values and isinstance(values[0], str):
            codes = series.cast(nw.String).replace_strict(
                values, range(len(values)), return_dtype=nw.Int32
            )
            return Labels(codes.fill_null(-1).to_numpy(), values, declared)
    column = _from_objects(series.to_list())
    if declared:
        column = column.as_labels()
        column.declared = True
    return column
