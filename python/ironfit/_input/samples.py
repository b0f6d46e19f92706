"""Which rows of a table to learn from. The table itself is never copied."""

from typing import NamedTuple

import numpy as np

from .._types import Array, Floats
from .schema import Table


class Samples(NamedTuple):
    table: Table
    #: None for all rows.
    rows: Array | None
    targets: Floats
    weights: Floats | None

    def take(self, chosen: Array) -> "Samples":
        """The samples for which `chosen` is true."""
        rows = np.flatnonzero(chosen).astype(np.uint32) if self.rows is None else self.rows[chosen]
        weights = None if self.weights is None else self.weights[chosen]
        return Samples(self.table, rows, self.targets[chosen], weights)


def weighted_samples(table: Table, targets: Array, weights: Floats | None) -> Samples:
    """Leaves out the rows of weight zero."""
    samples = Samples(table, None, np.ascontiguousarray(targets, np.float64), weights)
    if weights is None or weights.all():
        return samples
    if not weights.any():
        raise ValueError("Every row's weight is zero. At least one must be positive.")
    return samples.take(weights > 0)


def hold_out(samples: Samples, share: float, stratify: bool, seed: int) -> tuple[Samples, Samples]:
    """Training and validation samples. Every class keeps a row for training."""
    n_rows = len(samples.targets)
    groups = samples.targets.astype(np.intp) if stratify else np.zeros(n_rows, np.intp)
    sizes = np.bincount(groups)
    order = np.random.default_rng(seed).permutation(n_rows)
    # Small integers are sorted by radix.
    order = order[np.argsort(groups[order].astype(np.min_scalar_type(len(sizes))), kind="stable")]
    held_sizes = np.minimum(np.maximum(np.round(share * sizes), 1), sizes - 1)
    held = np.zeros(n_rows, bool)
    held[order] = np.arange(n_rows) < np.repeat(np.cumsum(sizes) - sizes + held_sizes, sizes)
    if not held.any():
        raise ValueError(f"Early stopping cannot spare validation rows from n_samples={n_rows}.")
    return samples.take(~held), samples.take(held)
