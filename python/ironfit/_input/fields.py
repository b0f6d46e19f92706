"""How one column's values become the numbers that the core reads."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from .._core import MAX_LEVELS
from .._messages import warn
from .._types import Array
from .columns import EXACT_INTEGERS, Column, Labels, Numbers, Times
from .scalars import KIND_NAMES, NANOSECONDS, Kind, Scalar, classify, show_number, show_scalar

#: The element types that the core reads in place.
_BORROWED = frozenset(map(np.dtype, ["f8", "f4", "i8", "i4", "u1"]))
#: Fewer rows than this say little about a column.
_TELLING_ROWS = 50


def readable(values: Array) -> Array:
    """The same numbers in a form that the core reads, without a copy if possible."""
    if values.dtype in _BORROWED and values.flags.aligned:
        return values
    exact = np.float32 if values.dtype.itemsize <= 2 else np.float64
    return values.astype(np.uint8 if values.dtype.kind == "b" else exact)


def has_large_integers(values: Array) -> bool:
    """Whether a cast to float64 could merge distinct values."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8 or not values.size:
        return False
    return max(int(values.max()), -int(values.min())) > EXACT_INTEGERS


def _single(value: float) -> float:
    return float(np.float32(value))


def _mismatch(value: Any, found: Kind, expected: list[Kind]) -> TypeError:
    wanted = " or ".join(KIND_NAMES[kind] for kind in expected)
    return TypeError(f"expected {wanted}, but found {KIND_NAMES[found]}, such as {value!r}.")


class Quantity:
    """Numbers or times, counted from an origin so that float64 keeps large values apart."""

    __slots__ = ("kind", "origin")
    n_levels = 0

    def __init__(self, kind: Kind = "number", origin: int = 0) -> None:
        self.kind = kind
        #: In seconds for times.
        self.origin = origin

    @property
    def has_times(self) -> bool:
        return self.kind != "number"

    def state(self) -> list[Any]:
        return [self.kind, self.origin]

    def describe(self, threshold: float, decimals: int) -> str:
        """A threshold in the column's own terms."""
        if self.has_times:
            return show_scalar(
                (self.kind, self.origin * NANOSECONDS + round(threshold * NANOSECONDS))
            )
        return (
            str(self.origin + math.floor(threshold))
            if self.origin
            else show_number(threshold, decimals)
        )

    def encode_value(self, value: Any) -> float:
        if type(value) in (float, int) and self.kind == "number":
            return float(value - self.origin)
        scalar = classify(value)
        if scalar is None:
            return math.nan
        kind, plain = scalar
        if kind != self.kind:
            raise _mismatch(value, kind, [self.kind])
        if kind == "number":
            return float(plain - self.origin)
        seconds, rest = divmod(plain, NANOSECONDS)
        return float(seconds - self.origin + rest / NANOSECONDS)

    def encode(self, column: Column, name: Any) -> Array:
        if isinstance(column, Numbers) and self.kind == "number":
            values = self._from_origin(column.values) if self.origin else readable(column.values)
            return values if column.missing is None else np.where(column.missing, np.nan, values)
        if isinstance(column, Times) and self.kind == column.kind:
            seconds, rest = column.seconds()
            elapsed: Array = seconds - self.origin + rest / NANOSECONDS
            return np.where(np.isnat(column.values), np.nan, elapsed)
        labels = column.as_labels()
        return np.array([*map(self.encode_value, labels.values), math.nan])[labels.codes]

    def _from_origin(self, values: Array) -> Array:
        if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
            return values.astype(np.float64) - float(self.origin)
        # Each half is exact in float64, and neither can overflow.
        high = (values >> 32).astype(np.float64) - float(self.origin >> 32)
        low = (values & 0xFFFFFFFF).astype(np.float64) - float(self.origin & 0xFFFFFFFF)
        return high * 2.0**32 + low


class Category:
    """Levels, matched by value. Any other value counts as missing."""

    def __init__(self, levels: list[Scalar]) -> None:
        self.levels = levels
        self._kinds = sorted({kind for kind, _ in levels})
        self._by_scalar = dict(zip(levels, map(float, range(len(levels))), strict=True))

    @cached_property
    def _by_value(self) -> dict[Any, float]:
        pairs = self._by_scalar.items()
        return {value: code for (kind, value), code in pairs if kind in ("text", "number")}

    @cached_property
    def _by_single(self) -> dict[float, list[float]]:
        """The levels with fractions, by what float32 makes of them."""
        alike: dict[float, list[float]] = {}
        for _, value in self.levels:
            if type(value) is float and not value.is_integer():
                alike.setdefault(_single(value), []).append(value)
        return alike

    def numbers(self) -> list[float] | None:
        """The levels, if all are numbers that float64 keeps apart."""
        is_exact = self._kinds == ["number"] and all(
            abs(it) < EXACT_INTEGERS for it in self._by_value
        )
        return list(self._by_value) if is_exact else None

    @property
    def n_levels(self) -> int:
        """At least one, since zero tells the core that a column is numeric."""
        return max(1, len(self.levels))

    @property
    def has_times(self) -> bool:
        return not set(self._kinds) <= {"number", "text"}

    def warn_if_identifier(self, name: Any, n_rows: int) -> None:
        if self._kinds == ["text"] and len(self.levels) >= max(_TELLING_ROWS, 0.9 * n_rows):
            warn(
                f"Column {name!r} has {len(self.levels)} distinct values in {n_rows} rows, so it "
                "teaches little as a category. Drop it if it is an identifier, or convert it if it "
                "holds numbers or dates."
            )

    def places_of(self, earlier: Category) -> list[int]:
        """The numbers here of the levels of one that this grew from."""
        return [int(self._by_scalar[level]) for level in earlier.levels]

    def state(self) -> list[Any]:
        return ["category", [list(level) for level in self.levels]]

    def encode_value(self, value: Any) -> float:
        if type(value) in (str, int) and value in self._by_value:
            return self._by_value[value]
        scalar = classify(value)
        if scalar is None:
            return math.nan
        if self._kinds and scalar[0] not in self._kinds:
            raise _mismatch(value, scalar[0], self._kinds)
        code = self._by_scalar.get(scalar)
        return self._match_rounded(scalar[1]) if code is None else code

    def _match_rounded(self, value: Any) -> float:
        """The one level that is this value in float32, or that float32 turns into this value."""
        if type(value) is float and abs(value) < EXACT_INTEGERS:
            alike = self._by_single.get(single := _single(value), ())
            if len(alike) == 1 and single in (value, alike[0]):
                return self._by_value[alike[0]]
        return math.nan

    def encode(self, column: Column, name: Any) -> Array:
        labels = column.as_labels()
        codes = [*map(self.encode_value, labels.values), math.nan]
        encoded: Array = np.array(codes, dtype=np.float32).take(labels.codes, mode="wrap")
        if name is not None and len(encoded) >= _TELLING_ROWS and math.isnan(sum(codes[:-1])):
            counts = labels.counts() * [classify(value) is not None for value in labels.values]
            unseen = counts[np.isnan(codes[:-1])].sum()
            if 2 * unseen > max(counts.sum(), _TELLING_ROWS // 2):
                warn(
                    f"{unseen} of the {counts.sum()} values in column {name!r} were not seen in "
                    "training, and count as missing. Check their spelling and case."
                )
        return encoded


class Blank:
    """A column with no value in training. Its type is unknown, and no model can use it."""

    __slots__ = ()
    n_levels = 0
    has_times = False

    def state(self) -> list[Any]:
        return ["blank", None]

    def encode_value(self, value: Any) -> float:
        return math.nan

    def encode(self, column: Column, name: Any) -> Array:
        n_rows = len(column.codes if isinstance(column, Labels) else column.values)
        return np.broadcast_to(np.nan, n_rows)


Field = Quantity | Category | Blank
PLAIN = Quantity()


def field_from_state(kind: Any, detail: Any) -> Field:
    if kind == "blank":
        return Blank()
    if kind == "category":
        levels = [(kind, value) for kind, value in detail]
        if all(kind in KIND_NAMES for kind, _ in levels):
            return Category(levels)
    elif kind in KIND_NAMES and kind != "text" and type(detail) is int:
        return PLAIN if (kind, detail) == ("number", 0) else Quantity(kind, detail)
    raise ValueError("a column is of an unknown kind")


def require_numbers(column: Column) -> None:
    """Fails, with the remedy, for a column that a model of plain numbers cannot use."""
    found = KIND_NAMES[column.kind] if isinstance(column, Times) else None
    if isinstance(column, Labels):
        scalars = ((value, classify(value)) for value in column.values)
        others = (
            f"{KIND_NAMES[it[0]]}, such as {v!r}" for v, it in scalars if it and it[0] != "number"
        )
        found = "categories" if column.declared else next(others, None)
    if found:
        raise ValueError(
            f"it holds {found}, but this model takes only numbers. "
            "Use make_pipeline(TableEncoder(), model)."
        )


def learn_field(column: Column, name: Any, categorical: bool) -> Field:
    """The field for a training column. Text is categorical whatever `categorical` says.

    `name` is for warnings, and None keeps them back.
    """
    if isinstance(column, Numbers) and not categorical:
        present = column.values if column.missing is None else column.values[~column.missing]
        if has_large_integers(present):
            return Quantity("number", int(np.median(present)))
        # The first value nearly always settles it.
        is_blank = all(np.isnan(part).all() for part in (present[:1], present))
        return Blank() if is_blank else PLAIN
    if isinstance(column, Times) and not categorical:
        seconds = column.seconds()[0][~np.isnat(column.values)]
        return Quantity(column.kind, int(np.median(seconds))) if len(seconds) else Blank()

    labels = column.as_labels()
    counts = labels.counts()
    scalars = {classify(value) for value, count in zip(labels.values, counts, strict=True) if count}
    levels = sorted(scalar for scalar in scalars if scalar is not None)
    if not levels:
        return Blank()
    (kind, first), (last_kind, last) = levels[0], levels[-1]
    if kind != last_kind and not categorical:
        raise TypeError(
            f"it mixes {KIND_NAMES[kind]} and {KIND_NAMES[last_kind]}, such as {first!r} and "
            f"{last!r}. Convert it to one type, or list it in categorical_features."
        )
    if kind != "text" and not categorical:
        middle = levels[len(levels) // 2][1]
        if kind != "number":
            return Quantity(kind, middle // NANOSECONDS)
        is_large = any(type(end) is int and abs(end) > EXACT_INTEGERS for end in (first, last))
        return Quantity(kind, int(float(middle))) if is_large else PLAIN
    if ("number", math.inf) in scalars or ("number", -math.inf) in scalars:
        raise ValueError("it contains infinity. Replace that with NaN (missing) or a finite value.")
    field = _category(levels)
    if name is not None:
        field.warn_if_identifier(name, int(counts.sum()))
    return field


def _category(levels: list[Scalar]) -> Category:
    if len(levels) > MAX_LEVELS:
        raise ValueError(f"it has {len(levels)} categories, and the limit is {MAX_LEVELS}.")
    return Category(levels)


def join_fields(first: Field, later: Field) -> Field:
    """The field of a column whose parts have these. It is `first` if `later` adds nothing."""
    if isinstance(first, Blank):
        return first if isinstance(later, Blank) else later
    if isinstance(later, Blank):
        return first
    if isinstance(first, Quantity) and isinstance(later, Quantity) and first.kind == later.kind:
        return first
    if isinstance(first, Quantity) or isinstance(later, Quantity):
        raise TypeError("its type differs from one part of the rows to another.")
    added = [level for level in later.levels if level not in first._by_scalar]
    for kind, value in added:
        if first._kinds and kind not in first._kinds:
            raise _mismatch(value, kind, first._kinds)
    return _category(sorted(first.levels + added)) if added else first
