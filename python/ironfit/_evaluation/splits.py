"""Which rows each fit learns from, and which it is judged on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn import model_selection as selection

from .. import _params as check
from .._input import count_rows, read_labels
from .._types import Array
from .data import Data

Split = tuple[Array, Array]


class Bootstrap(selection.BaseCrossValidator):
    """A splitter that trains on rows drawn with replacement, and tests on those never drawn.

    With groups, it draws whole groups.

    Parameters
    ----------
    n_splits : int, default=100
    stratify : bool, default=False
        Whether to draw within each class, so that every training set has them all.
    random_state : int, generator or None, default=None

    Examples
    --------
    >>> from ironfit import Bootstrap
    >>> train, test = next(Bootstrap(random_state=0).split(range(100)))
    >>> len(train), set(train) & set(test)
    (100, set())
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(
        self, n_splits: int = 100, *, stratify: bool = False, random_state: Any = None
    ) -> None:
        self.n_splits, self.stratify, self.random_state = n_splits, stratify, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return check.integer("n_splits", self.n_splits, 1)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        n_rows, random = count_rows(X), np.random.default_rng(check.seed(self.random_state))
        rows = np.arange(n_rows)
        units = rows if groups is None else Data.read(None, X, None, groups=groups).group_codes
        assert units is not None
        is_stratified = check.flag("stratify", self.stratify) and groups is None
        strata = read_labels(y, n_rows)[1] if is_stratified else np.zeros(units.max() + 1, int)
        sizes, order = np.bincount(strata), np.argsort(strata, kind="stable")
        if sizes.max() < 2:
            raise ValueError("A bootstrap needs at least two rows or groups to draw from.")
        starts, n_done = (np.cumsum(sizes) - sizes)[strata], 0
        while n_done < self.get_n_splits():
            drawn = order[starts + random.integers(sizes[strata])]
            counts = np.bincount(drawn, minlength=len(strata))[units]
            if not counts.all():
                n_done += 1
                yield np.repeat(rows, counts), np.flatnonzero(counts == 0)


@dataclass(frozen=True)
class Plan:
    scheme: Literal["folds", "holdout", "loo", "bootstrap"]
    #: None if each row or group is left out in turn, since those would take n² memory.
    listed: list[Split] | None
    #: For leaving out, each row's unit.
    units: Array | None = None

    @property
    def count(self) -> int:
        return int(self.units.max()) + 1 if self.units is not None else len(self.listed or ())

    def split(self, at: int) -> Split:
        if self.listed is None:
            return np.flatnonzero(self.units != at), np.flatnonzero(self.units == at)
        return self.listed[at]

    def overlap(self) -> float:
        """The ratio of test rows to distinct training rows."""
        if self.listed is None:
            return 1 / (self.count - 1)
        n_test = sum(len(test) for _, test in self.listed)
        return n_test / sum(int(np.count_nonzero(np.bincount(train))) for train, _ in self.listed)


def _folds(data: Data, count: int, seed: int) -> list[Split]:
    """Shuffled, and keeping each class's share and each group's rows together."""
    is_classed, is_grouped = data.codes is not None, data.groups is not None
    kinds = [
        [selection.KFold, selection.GroupKFold],
        [selection.StratifiedKFold, selection.StratifiedGroupKFold],
    ]
    splitter = kinds[is_classed][is_grouped](count, shuffle=True, random_state=seed)
    return list(splitter.split(np.empty((data.n_rows, 0)), data.codes, data.group_codes))


def _holdout(data: Data, test_size: Any, seed: int) -> list[Split]:
    kind = (
        selection.GroupShuffleSplit
        if data.groups is not None
        else selection.ShuffleSplit
        if data.codes is None or np.bincount(data.codes).min() < 2
        else selection.StratifiedShuffleSplit
    )
    size = (
        check.integer("test_size", test_size, 1)
        if check.is_integer(test_size)
        else check.real("test_size", test_size, "(0, 1)")
    )
    return list(
        kind(1, test_size=size, random_state=seed).split(
            np.empty((data.n_rows, 0)), data.codes, data.group_codes
        )
    )


def _checked(data: Data, split: Any, at: int) -> Split:
    rows = np.arange(data.n_rows)
    train, test = (rows[np.asarray(it)] if len(it) else rows[:0] for it in split)
    if not (len(train) and len(test)):
        raise ValueError(f"Split {at} of cv has no training rows or no test rows.")
    units = rows if data.group_codes is None else data.group_codes
    is_trained = np.zeros(data.n_rows, bool)
    is_trained[units[train]] = True
    if is_trained[units[test]].any():
        what = "row" if data.groups is None else "group"
        remedy = (
            ""
            if data.groups is None
            else " Pass a number of folds, or a splitter such as GroupKFold."
        )
        raise ValueError(f"Split {at} of cv has a {what} on both sides.{remedy}")
    return train, test


def make_plan(cv: Any, data: Data, random_state: Any, test_size: Any = 0.25) -> Plan:
    seed, name = check.seed(random_state) % 2**32, cv if isinstance(cv, str) else None
    if check.is_integer(cv):
        return Plan("folds", _folds(data, check.integer("cv", cv, 2), seed))
    if name == "holdout":
        return Plan("holdout", _holdout(data, test_size, seed))
    if name == "loo" or isinstance(cv, selection.LeaveOneOut):
        units = np.arange(data.n_rows) if data.group_codes is None else data.group_codes
        if not units.max():
            raise ValueError("Leaving one out needs two rows or groups, but n_samples=1.")
        return Plan("loo", None, units)
    if name == "bootstrap":
        cv = Bootstrap(stratify=data.codes is not None, random_state=seed)
    elif name is not None or not (hasattr(cv, "split") or np.iterable(cv)):
        raise check.ParameterError.expected(
            "cv", "a number of folds, 'holdout', 'loo', 'bootstrap' or a splitter", cv
        )
    splits = cv.split(data.X, data.y, data.groups) if hasattr(cv, "split") else cv
    listed = [_checked(data, split, at) for at, split in enumerate(splits)]
    if not listed:
        raise ValueError("cv gave no splits. A generator can be used only once.")
    return Plan(
        "bootstrap" if isinstance(cv, Bootstrap) else "folds" if len(listed) > 1 else "holdout",
        listed,
    )
