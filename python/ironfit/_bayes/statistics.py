"""What naive Bayes keeps of its rows: sums, to which those of more rows are simply added."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .. import _core
from .._input import Samples, Schema
from .._input.fields import Category
from .._types import Array, Floats


class Kind:
    """A column's distribution. Saved models and the core hold these numbers.

    It is no enum, since NumPy takes three times as long to compare an array with a member of one.
    """

    NORMAL = 0
    COUNT = 1
    FLAG = 2
    LEVEL = 3
    #: Two that only a model has: a column with just two values, and one that tells nothing.
    PAIR = 4
    NOTHING = 5


#: The sums, and the axis of each that is for the classes.
_CLASS_AXES = {"classes": 0, "sums": 0, "squares": 0, "absent": 0, "counts": 1}


@dataclass(frozen=True)
class Statistics:
    kinds: Array
    #: Rows of origins, scales, thresholds and numbers of levels. A normal column's sums are of
    #: `(value - origin) * scale`; both are NaN until it has had a value.
    reading: Floats
    #: The weight of each class.
    classes: Floats
    #: By class and column. `absent` is the weight of the rows without a value.
    sums: Floats
    squares: Floats
    absent: Floats
    #: By level, of one categorical column after another, and class.
    counts: Floats
    lows: Floats
    highs: Floats

    @classmethod
    def gather(
        cls, samples: Samples, kinds: Array, reading: Floats, n_classes: int, n_jobs: int | None
    ) -> Self:
        reading, shape = reading.copy(), (n_classes, len(kinds))
        unscaled = np.flatnonzero(np.isnan(reading[0])).tolist()
        for column, *found in _core.find_column_scales(samples, unscaled) if unscaled else ():
            reading[:2, column] = found
        skips_zeros = bool(
            (kinds == kinds[0]).all()
            and (kinds[0] == Kind.COUNT or (kinds[0] == Kind.FLAG and reading[2, 0] >= 0))
        )
        parts, unit = _core.tally_classes(samples, n_classes, reading, skips_zeros, n_jobs)
        # What overflows here is refused by name later.
        with np.errstate(over="ignore"):
            classes, sums, squares, absent, counts = (
                parts[:5] if unit == 1 else (it * unit for it in parts[:5])
            )
        # One zero stands for them all, and is all that is saved.
        squares, absent = (
            it.reshape(shape) if it.any() else np.zeros((1, 1))
            for it in (squares[: len(squares) * (Kind.NORMAL in kinds)], absent)
        )
        return cls(
            kinds,
            reading,
            classes,
            sums.reshape(shape),
            squares,
            absent,
            counts.reshape(-1, n_classes),
            *parts[5:],
        )

    def plus(self, later: Self) -> Self:
        """`later` must have the same classes and schema."""
        later = later._counted_as(self.reading)
        sums = {name: getattr(self, name) + getattr(later, name) for name in _CLASS_AXES}
        return replace(
            later,
            **sums,
            lows=np.minimum(self.lows, later.lows),
            highs=np.maximum(self.highs, later.highs),
        )

    def _counted_as(self, reading: Floats) -> Self:
        """With the origins and scales of another reading, where that has any."""
        if np.array_equal(reading, self.reading, equal_nan=True):
            return self
        reading = np.where(np.isnan(reading), self.reading, reading)
        # A value read as v is now read as `ratio * v + offset`.
        ratio = np.nan_to_num(reading[1] / self.reading[1], nan=1)
        offset = np.nan_to_num((self.reading[0] - reading[0]) * reading[1])
        if (ratio == 1).all() and not offset.any():
            return replace(self, reading=reading)
        with np.errstate(over="ignore", invalid="ignore"):
            sums = ratio * self.sums + offset * self.present
            squares = ratio * ratio * self.squares + offset * (ratio * self.sums + sums)
        return replace(self, reading=reading, sums=sums, squares=squares)

    def _by_class(self, change: Callable[[Floats], Floats]) -> Self:
        """Changes each array of sums, with its classes on the first axis."""
        changed = {}
        for name, axis in _CLASS_AXES.items():
            values = getattr(self, name)
            if values.shape != (1, 1) or values.any() or name in ("sums", "counts"):
                changed[name] = change(values.swapaxes(0, axis)).swapaxes(0, axis)
        return replace(self, **changed)

    def among(self, places: Array, n_classes: int) -> Self:
        """With its classes at these places among more."""

        def spread(values: Floats) -> Floats:
            wider = np.zeros((n_classes, *values.shape[1:]))
            wider[places] = values
            return wider

        return self if n_classes == len(places) else self._by_class(spread)

    def weighted(self, by_class: Floats) -> Self:
        return self._by_class(lambda values: (values.T * by_class).T)

    @property
    def present(self) -> Floats:
        """By class and column, the weight of the rows with a value."""
        weights = self.classes[:, None] - self.absent
        return np.broadcast_to(
            np.where(weights > 1e-12 * self.classes[:, None], weights, 0), self.sums.shape
        )

    def level_counts(self) -> list[Floats]:
        """For each categorical column, the weights by level and class."""
        return np.split(
            self.counts, np.cumsum(self.reading[3, self.kinds == Kind.LEVEL].astype(int))
        )[:-1]

    def moved(self, old: Schema, new: Schema, kinds: Array, reading: Floats) -> Self:
        """For a schema in which categories have more levels, or blank columns have a type."""
        earlier, parts = (
            dict(
                zip(
                    np.flatnonzero(self.kinds == Kind.LEVEL).tolist(),
                    self.level_counts(),
                    strict=True,
                )
            ),
            [self.counts[:0]],
        )
        for column in np.flatnonzero(kinds == Kind.LEVEL).tolist():
            before, after = old.fields[column], new.fields[column]
            parts.append(np.zeros((after.n_levels, len(self.classes))))
            if isinstance(before, Category) and isinstance(after, Category) and before.levels:
                parts[-1][after.places_of(before)] = earlier[column]
        reading = reading.copy()
        reading[:2] = np.where(kinds == self.kinds, self.reading[:2], reading[:2])
        return replace(self, kinds=kinds, reading=reading, counts=np.concatenate(parts))
