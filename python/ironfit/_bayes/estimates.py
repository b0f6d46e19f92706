"""From statistics to each column's distribution, and to the core's table of them."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._types import Array, Floats
from .statistics import Kind, Statistics

#: The rows that each kind of column has in the table, but for categories.
_ROWS = np.array([3, 1, 2, 0, 2, 0])


class Smoothing(NamedTuple):
    alpha: Floats
    variance: float
    #: The least number of levels of each categorical column.
    least_levels: Array
    #: Whether a numeric column with two values counts as a category.
    finds_pairs: bool


def _pick(values: Floats, columns: Array) -> Floats:
    return values if columns.all() else values[..., columns]


def _alpha(smoothing: Smoothing, columns: Array) -> Floats:
    return _pick(smoothing.alpha, columns) if smoothing.alpha.ndim else smoothing.alpha


def _pooled(sums: Floats, present: Floats) -> Floats:
    """Each column's mean. Values whose weight was lost to rounding are left out with it."""
    totals = sums.sum(axis=0, where=present > 0)
    means: Floats = totals / np.maximum(present.sum(axis=0), 1e-300)
    return means


def _pooled_moments(it: Statistics, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and variance over all classes, given the weights that are present."""
    mean = _pooled(it.sums, weights)
    squares = _pooled(np.broadcast_to(it.squares, it.sums.shape), weights)
    return mean, np.maximum(squares - mean**2, 0)


def moments(it: Statistics, share: float) -> tuple[Floats, Floats]:
    """Of the scaled values: the classes' means and smoothed variances.

    A class without a value in a column has the pooled moments there.
    """
    weights = it.present
    mean, variance = _pooled_moments(it, weights)
    with np.errstate(all="ignore"):
        means = np.where(weights > 0, it.sums / weights, mean)
        variances = np.where(weights > 0, np.maximum(it.squares / weights - means**2, 0), variance)
    return means, variances + max(share, 1e-15) * variance


def is_varied(it: Statistics, kind: int) -> Array:
    """For each column of counts or flags, whether it has a say. One that never varied has none."""
    columns = it.kinds == kind
    sums = _pick(it.sums, columns)
    varies: Array = np.asarray(sums.any(axis=0))
    if kind == Kind.FLAG:
        # The two are sums of the same weights, in another order.
        varies &= (sums < (1 - 1e-12) * _pick(it.present, columns)).any(axis=0)
    return varies


def _muted(logs: Floats, varies: Array) -> Floats:
    return logs if varies.all() else logs * varies


def levelled(logs: Floats, varies: Array) -> Floats:
    """With a column that has no say made the same in every class."""
    return np.where(varies, logs, logs.mean(axis=0))


def count_logs(it: Statistics, smoothing: Smoothing, varies: Array) -> Floats:
    columns = it.kinds == Kind.COUNT
    sums = it.sums
    if it.absent.any():
        # A missing count is taken to be like those of its class, or failing that, of all.
        present = it.present
        pooled = _pooled(sums, present)
        sums = (
            np.where(present > 0, sums / np.where(present > 0, present, 1), pooled)
            * it.classes[:, None]
        )
    smoothed = _pick(sums, columns) + _alpha(smoothing, columns)
    totals = (_muted(smoothed, varies) if varies.any() else smoothed).sum(axis=1, keepdims=True)
    logs: Floats = np.log(smoothed) - np.log(totals)
    return logs


def _count_rows(it: Statistics, smoothing: Smoothing) -> Floats:
    varies = is_varied(it, Kind.COUNT)
    return _muted(count_logs(it, smoothing, varies), varies)


def share_logs(hits: Floats, present: Floats, alpha: Floats) -> tuple[Floats, Floats]:
    """The logarithms of the smoothed shares of misses and of hits."""
    whole = np.log(present + 2 * alpha)
    return np.log(np.maximum(present - hits, 0) + alpha) - whole, np.log(
        np.maximum(hits, 0) + alpha
    ) - whole


def level_logs(it: Statistics, smoothing: Smoothing) -> Floats:
    """By level, of one column after another, and class.

    A level that no row had is zero, and so counts as missing. So is a column's only level.
    """
    columns = it.kinds == Kind.LEVEL
    sizes = it.reading[3, columns].astype(int)
    starts, is_seen = np.cumsum(sizes) - sizes, it.counts.any(axis=1)
    alphas, least = (
        np.broadcast_to(each, columns.shape)[columns]
        for each in (smoothing.alpha, smoothing.least_levels)
    )
    n_seen = np.add.reduceat(is_seen, starts, dtype=int)
    totals = (
        np.add.reduceat(it.counts, starts) + (alphas * np.maximum(n_seen, least).clip(1))[:, None]
    )
    logs = np.log(it.counts + alphas.repeat(sizes)[:, None]) - np.log(totals).repeat(sizes, axis=0)
    return _muted(logs.T, is_seen & (n_seen > 1).repeat(sizes)).T


def final_kinds(it: Statistics, smoothing: Smoothing) -> Array:
    kinds, is_normal = it.kinds.copy(), it.kinds == Kind.NORMAL
    if is_normal.any():
        mean, variance = _pooled_moments(it, it.present)
        with np.errstate(all="ignore"):
            low, high = (np.array([it.lows, it.highs]) - it.reading[0]) * it.reading[1]
            # Only values that all lie at the two ends have this much variance.
            is_pair = variance >= (1 - 1e-12) * (mean - low) * (high - mean)
        kinds[is_normal & is_pair & smoothing.finds_pairs] = Kind.PAIR
        # Origins and scales bring the first values near to one, so less than this is rounding.
        kinds[is_normal & ~(variance > 1e-31)] = Kind.NOTHING
    return kinds


def build_model(it: Statistics, smoothing: Smoothing, log_priors: Floats) -> _core.BayesModel:
    kinds, n_classes, details = (
        final_kinds(it, smoothing),
        len(it.classes),
        np.zeros((len(it.kinds), 2)),
    )
    if (kinds == Kind.COUNT).all():
        return _core.BayesModel(
            log_priors.tolist(), kinds, details, _count_rows(it, smoothing).T.ravel()
        )
    sizes = _ROWS[kinds] + it.reading[3].astype(int)
    starts, table = np.cumsum(sizes) - sizes, np.zeros((sizes.sum(), n_classes))

    def put(columns: Array, *rows: Floats) -> None:
        for at, values in enumerate(rows):
            table[starts[columns] + at] = values.T

    if (columns := kinds == Kind.NORMAL).any():
        means, variances = (_pick(each, columns) for each in moments(it, smoothing.variance))
        details[columns] = it.reading[:2, columns].T
        put(
            columns,
            means,
            np.sqrt(0.5 / variances),
            np.log(details[columns, 1]) - 0.5 * np.log(2 * np.pi * variances),
        )
    if (columns := kinds == Kind.COUNT).any():
        put(columns, _count_rows(it, smoothing))
    if (columns := kinds == Kind.FLAG).any():
        misses, hits = share_logs(
            _pick(it.sums, columns), _pick(it.present, columns), _alpha(smoothing, columns)
        )
        varies = is_varied(it, Kind.FLAG)
        misses, hits = _muted(misses, varies), _muted(hits, varies)
        details[columns, 0], log_priors = it.reading[2, columns], log_priors + misses.sum(axis=1)
        put(columns, hits - misses, -misses)
    if (columns := kinds == Kind.PAIR).any():
        details[columns] = np.c_[it.lows, it.highs][columns]
        (origin, scale), present = it.reading[:2, columns], _pick(it.present, columns)
        low, high = details[columns].T * scale - origin * scale
        put(
            columns,
            *share_logs(
                (_pick(it.sums, columns) - low * present) / (high - low),
                present,
                _alpha(smoothing, columns),
            ),
        )
    if (columns := kinds == Kind.LEVEL).any():
        table[columns.repeat(sizes)], details[columns, 0] = (
            level_logs(it, smoothing),
            sizes[columns],
        )
    return _core.BayesModel(log_priors.tolist(), kinds, details, table.ravel())
