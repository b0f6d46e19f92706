"""What naive Bayes keeps of its rows: sums, to which those of more rows are simply added."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from .. import _core
from .._input import Samples, Schema
from .._input.fields import Category
from .._types import Array, Floats


class Kind(IntEnum):
    """A column's distribution. Saved models and the core hold these numbers."""

    NORMAL = 0
    COUNT = 1
    FLAG = 2
    LEVEL = 3
    #: Two that only a model has: a column with just two values, and one that tells nothing.
    PAIR = 4
    NOTHING = 5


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
        """`later` must have been gathered with this one's reading."""
        sums = {
            name: getattr(self, name) + getattr(later, name)
            for name in ("classes", "sums", "squares", "absent", "counts")
        }
        return replace(
            later,
            **sums,
            lows=np.minimum(self.lows, later.lows),
            highs=np.maximum(self.highs, later.highs),
        )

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
                places = {level: at for at, level in enumerate(after.levels)}
                parts[-1][[places[it] for it in before.levels]] = earlier[column]
        reading = reading.copy()
        reading[:2] = np.where(kinds == self.kinds, self.reading[:2], reading[:2])
        return replace(self, kinds=kinds, reading=reading, counts=np.concatenate(parts))
