"""How many rows there are of each class, where any batch may bring a new one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._input import Samples, read_labels
from .._input.targets import encode_labels
from .._types import Array, Floats


@dataclass(frozen=True)
class Census:
    #: Sorted, and with those that have no weight. A regression has the one label 0.
    labels: Array
    #: For each label, its rows of positive weight, and their weight.
    rows: Array
    weights: Floats

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0), np.empty(0, int), np.empty(0))

    @classmethod
    def of(cls, samples: Samples, labels: Array | None) -> Self:
        if labels is None:
            n_rows, weights = len(samples.targets), samples.weights
            weight = n_rows if weights is None else weights.sum()
            return cls(np.zeros(1, int), np.array([n_rows]), np.array([weight], float))
        codes = samples.targets.astype(np.intp)
        rows = np.bincount(codes, None, len(labels))
        totals = (
            rows if samples.weights is None else np.bincount(codes, samples.weights, len(labels))
        )
        return cls(labels, rows, totals.astype(float))

    @property
    def classes(self) -> Array:
        classes: Array = self.labels[self.rows > 0]
        return classes

    def plus(self, other: Census) -> Census:
        if not len(self.labels) or not len(other.labels):
            return self if len(self.labels) else other
        # NumPy would turn numbers into text.
        are_alike = len({it.labels.dtype.kind in "biuf" for it in (self, other)}) == 1
        both = np.concatenate([self.labels, other.labels], dtype=None if are_alike else object)
        labels, codes = read_labels(both, len(both))
        rows = np.bincount(codes, np.r_[self.rows, other.rows]).astype(np.int64)
        weights = np.bincount(codes, np.r_[self.weights, other.weights]).astype(float)
        return Census(labels, rows, weights)

    def rows_of(self, classes: Array) -> Array:
        """The number of rows for each of some classes, which include its own."""
        rows = np.zeros(len(classes), np.int64)
        rows[places(self.classes, classes)] = self.rows[self.rows > 0]
        return rows


def places(some: Array, classes: Array) -> Array:
    """Where some of the classes stand among all."""
    return encode_labels(classes, some, np.arange(len(some)), "y")
