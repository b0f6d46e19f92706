"""Which rows of a table to learn from. The table itself is never copied."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Floats
from .schema import Table
from .targets import class_weights, encode_labels, read_labels, read_weights


class WeightlessError(ValueError):
    """No row has weight. To a fit that goes on from another, that is no error."""


class Samples(NamedTuple):
    table: Table
    #: None for all rows.
    rows: Array | None
    #: A value, or a row of values, for each row.
    targets: Floats
    weights: Floats | None

    def take(self, chosen: Array) -> Samples:
        """The samples for which `chosen` is true."""
        rows = np.flatnonzero(chosen).astype(np.uint32) if self.rows is None else self.rows[chosen]
        weights = None if self.weights is None else self.weights[chosen]
        return Samples(self.table, rows, self.targets[chosen], weights)

    def positive(self) -> Samples:
        """Leaves out the rows of weight zero."""
        if self.weights is None or self.weights.all():
            return self
        if not self.weights.any():
            raise WeightlessError("Every row's weight is zero. At least one must be positive.")
        return self.take(self.weights > 0)


#: A function that starts a pass over batches, each with whether it is held out from training.
Stream = Callable[[], Iterator[tuple[Samples, bool]]]


def weighted_samples(table: Table, targets: Array, weights: Floats | None) -> Samples:
    return Samples(table, None, np.ascontiguousarray(targets, np.float64), weights).positive()


def held_sizes(sizes: Array, share: float) -> Array:
    """How many rows to hold out of each group, which keeps one for training."""
    held: Array = np.minimum(np.maximum(np.round(share * sizes), 1), np.maximum(sizes - 1, 0))
    return held.astype(np.int64)


def draw_from_groups(groups: Array, counts: Array, random: np.random.Generator) -> Array:
    """A mask of so many rows of each group."""
    sizes, order = np.bincount(groups, minlength=len(counts)), random.permutation(len(groups))
    # Small integers are sorted by radix.
    order = order[np.argsort(groups[order].astype(np.min_scalar_type(len(sizes))), kind="stable")]
    drawn = np.zeros(len(groups), bool)
    drawn[order] = np.arange(len(groups)) < np.repeat(np.cumsum(sizes) - sizes + counts, sizes)
    return drawn


def no_rows_to_spare(n_rows: int) -> ValueError:
    return ValueError(f"Early stopping cannot spare validation rows from n_samples={n_rows}.")


def hold_out(samples: Samples, share: float, stratify: bool, seed: int) -> tuple[Samples, Samples]:
    """Training and validation samples."""
    n_rows = len(samples.targets)
    groups = samples.targets.astype(np.intp) if stratify else np.zeros(n_rows, np.intp)
    counts = held_sizes(np.bincount(groups), share)
    held = draw_from_groups(groups, counts, np.random.default_rng(seed))
    if not held.any():
        raise no_rows_to_spare(n_rows)
    return samples.take(~held), samples.take(held)


def weigh_classes(samples: Samples, by_class: Floats | None) -> Samples:
    if by_class is None:
        return samples
    weights = by_class[samples.targets.astype(np.intp)]
    return samples._replace(
        weights=weights if samples.weights is None else weights * samples.weights
    )


def require_two_classes(classes: Array) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}, among the rows with positive "
            "weight. A classifier needs at least two."
        )


class ClassedRows:
    """A classifier's training rows. A class with no weight is as good as absent."""

    def __init__(
        self,
        table: Table,
        n_rows: int,
        y: Any,
        sample_weight: Any,
        class_weight: Any = None,
        known: Array | None = None,
    ) -> None:
        """`known` has the classes of a model that is being continued."""
        labels, codes = read_labels(y, n_rows)
        weights = read_weights(sample_weight, n_rows)
        self._labels, self._by_class = labels, class_weights(class_weight, labels, codes, weights)
        self.samples = self._weigh(weighted_samples(table, codes, weights))
        is_present = np.bincount(self.samples.targets.astype(np.intp), minlength=len(labels)) > 0
        self.classes: Array = labels[is_present] if known is None else known
        require_two_classes(self.classes)
        if known is not None or not is_present.all():
            self.samples = renumber(self.samples, labels, self.classes, "y")

    def validation(self, table: Table, n_rows: int, y: Any, sample_weight: Any) -> Samples:
        """Further rows, numbered and weighted in the same way."""
        labels, codes = read_labels(y, n_rows, "y_val")
        samples = weighted_samples(
            table, codes, read_weights(sample_weight, n_rows, "sample_weight_val")
        )
        samples = self._weigh(renumber(samples, labels, self._labels, "y_val"))
        return renumber(samples, self._labels, self.classes, "y_val")

    def _weigh(self, samples: Samples) -> Samples:
        return weigh_classes(samples, self._by_class).positive()


def stream_classes(classes: Any, known: Array | None, by_class: Any) -> tuple[Array, Any]:
    """For a call of `partial_fit`, all the classes and their `class_weight`."""
    if classes is not None:
        listed = read_labels(classes, len(classes), "classes")[0]
        if known is not None and not np.array_equal(known, listed):
            raise ValueError(
                f"classes={listed.tolist()} differs from the earlier {known.tolist()}."
            )
        known = listed
    if known is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    if isinstance(by_class, str) and by_class == "balanced":
        raise ValueError(
            "class_weight='balanced' needs all the rows at once. Give partial_fit a dict, "
            "such as one from sklearn.utils.class_weight.compute_class_weight."
        )
    return known, dict.fromkeys(known, 1.0) | by_class if isinstance(by_class, dict) else by_class


def renumber(samples: Samples, labels: Array, classes: Array, argument: str) -> Samples:
    codes = encode_labels(classes, labels, samples.targets.astype(np.intp), argument)
    return samples._replace(targets=codes.astype(np.float64))
