"""A fair sample of a stream of unknown length, and the stacking of rows from several batches."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from .._input import Samples
from .._input.schema import matrix_data
from .._types import Array, Floats
from .reader import Reader
from .sites import Site

#: A sample has at most this many rows, and this many values.
SAMPLE_ROWS = 1 << 17
SAMPLE_VALUES = 1 << 23


def _matrix(samples: Samples) -> Any:
    data, rows = samples.table[0], slice(None) if samples.rows is None else samples.rows
    if isinstance(data, list):
        return np.array([column[rows] for column in data]).T
    if isinstance(data, tuple):
        width, starts, columns, values = data
        data = scipy.sparse.csr_array((values, columns, starts), (len(starts) - 1, width))
    return data[rows]


def stack(parts: Sequence[Samples]) -> Samples:
    """A copy of all their rows, in a table that holds no others."""
    matrices = [_matrix(it) for it in parts]
    if any(map(scipy.sparse.issparse, matrices)):
        matrix = scipy.sparse.vstack([scipy.sparse.csr_array(it) for it in matrices], "csr")
    else:
        matrix = np.concatenate(matrices)
    weights = None
    if any(it.weights is not None for it in parts):
        weights = np.concatenate(
            [np.ones(len(it.targets)) if it.weights is None else it.weights for it in parts]
        )
    targets = np.concatenate([it.targets for it in parts])
    return Samples((matrix_data(matrix), parts[0].table[1]), None, targets, weights)


def count_values(samples: Samples) -> int:
    """Of a table that `stack` made."""
    data = samples.table[0]
    return int((data[-1] if isinstance(data, tuple) else data).size)


def shows_order(sample: Samples, classifies: bool) -> bool:
    """Whether neighbours in a sample are alike, as when the rows were sorted by class or by
    time."""
    n_rows, data = len(sample.targets), sample.table[0]
    columns = [] if isinstance(data, tuple) else list(data.T)
    bar = 0.02 + 5 / np.sqrt(n_rows)
    if classifies:
        chance = np.square(np.bincount(sample.targets.astype(np.intp)) / n_rows).sum()
        alike = np.equal(sample.targets[1:], sample.targets[:-1]).sum() / n_rows
        if alike - chance > bar * (1 - chance):
            return True
    else:
        columns += list(sample.targets.reshape(n_rows, -1).T)
    # A column of NaN or infinity is refused by name later.
    with np.errstate(all="ignore"):
        centred = (it - it.mean(dtype=float) for it in columns)
        return any(it[1:] @ it[:-1] > bar * (it @ it) for it in centred)


class _Piece(NamedTuple):
    samples: Samples
    keys: Floats
    classes: Array | None


class Reservoir:
    """Each row draws a key, and the sample is the rows whose keys lie below a falling bar."""

    def __init__(self, site: Site, n_sites: int) -> None:
        self._site, self._most_rows = site, SAMPLE_ROWS // min(n_sites, 16)
        self._bar, self._pieces = 1.0, list[_Piece]()
        self._n_rows = self._n_values = 0
        self._random = self._start_keys()

    def _start_keys(self) -> np.random.Generator:
        return np.random.default_rng(self._site.rank)

    def add(self, samples: Samples, reader: Reader) -> None:
        keys = self._random.random(len(samples.targets))
        if len(keys) * self._bar > 2 * self._most_rows:
            self._bar = 2 * self._most_rows / len(keys)
        self._keep(_Piece(samples, keys, reader.classes))
        if self._excess() > 1.5:
            self._shrink()

    def _keep(self, piece: _Piece) -> None:
        if (chosen := piece.keys < self._bar).any():
            own = stack([piece.samples.take(chosen)])
            self._pieces.append(_Piece(own, piece.keys[chosen], piece.classes))
            self._n_rows += len(own.targets)
            self._n_values += count_values(own)

    def _excess(self) -> float:
        return max(self._n_rows / self._most_rows, self._n_values / SAMPLE_VALUES, 1)

    def _shrink(self) -> None:
        keys = np.concatenate([it.keys for it in self._pieces])
        if (count := max(int(len(keys) / self._excess()), 1)) < len(keys):
            self._bar = min(self._bar, np.partition(keys, count)[count])
        pieces, self._pieces, self._n_rows, self._n_values = self._pieces[::-1], [], 0, 0
        while pieces:
            self._keep(pieces.pop())

    def finish(self, reader: Reader) -> Samples:
        """The sample, in terms of the final classes."""
        self._shrink()
        pieces, self._pieces = self._pieces, []
        return stack([reader.numbered(it.samples, it.classes) for it in pieces])

    def others(self, reader: Reader) -> Iterator[Samples]:
        """A pass over the rows that are not in the sample."""
        random = self._start_keys()
        for samples in reader.later_pass(self._site):
            if (chosen := random.random(len(samples.targets)) >= self._bar).any():
                yield samples.take(chosen)
