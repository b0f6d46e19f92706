"""The five naive Bayes models, which differ in what they make of a column of numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import Tags

from .. import _core
from .. import _params as check
from .._input import Schema, Source, open_source
from .._types import Floats
from .base import Naive
from .estimates import count_logs, final_kinds, is_varied, level_logs, levelled, moments, share_logs
from .statistics import Kind

SHARED = """class_weight : dict, "balanced" or None, default=None
    n_jobs : int or None, default=None"""
NORMAL = """priors : array-like or None, default=None
    var_smoothing : float, default=1e-9
        The share of each column's own variance that is added to each class's."""
DISCRETE = """alpha : float, or one for each column, default=1.0
        What is added to every count. It is at least 1e-10.
    force_alpha : bool, default=True
        Has no effect.
    fit_prior : bool, default=True
    class_prior : array-like or None, default=None"""


class Normal(Naive):
    _numeric_kind = Kind.NORMAL

    def _moment(self, at: int) -> Floats:
        statistics, smoothing = self._estimate
        return np.where(
            statistics.kinds == Kind.NORMAL, moments(statistics, smoothing.variance)[at], np.nan
        )

    @property
    def theta_(self) -> Floats:
        """Each class's mean of each column, or NaN for a category."""
        origins, scales = self._estimate[0].reading[:2]
        means: Floats = self._moment(0) / scales + origins + self._fitted.schema.origins()
        return means

    @property
    def var_(self) -> Floats:
        """And its smoothed variance."""
        variances: Floats = self._moment(1) / self._estimate[0].reading[1] ** 2
        return variances


class GaussianNB(Normal):
    __doc__ = f"""Naive Bayes in which each column of numbers is normal within a class.

    Parameters
    ----------
    {NORMAL}
    {SHARED}

    Examples
    --------
    >>> from ironfit import GaussianNB
    >>> model = GaussianNB().fit([[1, 5], [2, None], [8, 6], [9, 7]], list("aabb"))
    >>> model.predict([[7, None]]).tolist()
    ['b']
    """

    def __init__(
        self,
        *,
        priors: Any = None,
        var_smoothing: float = 1e-9,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())


class NaiveBayes(Normal):
    __doc__ = f"""Naive Bayes for a mixed table, with a distribution to suit each column.

    Text, categories, and numbers with only two values are categorical. Other numbers and dates are
    normal.

    Parameters
    ----------
    alpha : float, or one for each column, default=1.0
        What is added to each category's count.
    {NORMAL}
    categorical_features : "from_dtype", None, mask or list, default="from_dtype"
        Further columns to treat as categories, such as numeric codes.
    {SHARED}

    Examples
    --------
    >>> from ironfit import NaiveBayes
    >>> X = [["sun", 25.0, 0], ["sun", 28.0, 1], ["rain", 12.0, 1], [None, 14.0, 1]]
    >>> NaiveBayes().fit(X, ["out", "out", "in", "in"]).distributions_
    ['categorical', 'normal', 'categorical']
    """

    _finds_pairs = True

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        priors: Any = None,
        var_smoothing: float = 1e-9,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def distributions_(self) -> list[str]:
        """For each column, "normal", "categorical" or "constant"."""
        names = {Kind.NORMAL: "normal", Kind.NOTHING: "constant"}
        return [names.get(it, "categorical") for it in final_kinds(*self._estimate).tolist()]


class Counting(Naive):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # They are not meant for the measurements that scikit-learn's checks give them.
        tags.classifier_tags.poor_score = True
        tags.input_tags.positive_only = self._numeric_kind == Kind.COUNT
        return tags

    @property
    def feature_count_(self) -> Floats:
        """Each class's weighted sum of each column of numbers."""
        statistics = self._estimate[0]
        return statistics.sums[:, statistics.kinds == self._numeric_kind]


class MultinomialNB(Counting):
    __doc__ = f"""Naive Bayes for counts, such as those of words.

    Parameters
    ----------
    {DISCRETE}
    {SHARED}

    Examples
    --------
    >>> from ironfit import MultinomialNB
    >>> MultinomialNB().fit([[3, 0], [0, 2]], ["spam", "ham"]).predict([[2, 1]]).tolist()
    ['spam']
    """

    _numeric_kind = Kind.COUNT

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def feature_log_prob_(self) -> Floats:
        statistics, smoothing = self._estimate
        varies = is_varied(statistics, Kind.COUNT)
        return levelled(count_logs(statistics, smoothing, varies), varies)


class BernoulliNB(Counting):
    __doc__ = f"""Naive Bayes for whether each number exceeds a threshold.

    Parameters
    ----------
    {DISCRETE}
    binarize : float or None, default=0.0
        The threshold. None is for columns of zeros and ones.
    {SHARED}

    Examples
    --------
    >>> from ironfit import BernoulliNB
    >>> BernoulliNB().fit([[3, 0], [0, 2]], ["spam", "ham"]).predict([[0, 9]]).tolist()
    ['ham']
    """

    _numeric_kind = Kind.FLAG

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _open(self, X: Any) -> Source:
        source = open_source(X)
        if self.binarize is None:
            values = Schema.learn(source, numbers_only=True)[1][0]
            for part in (
                values
                if isinstance(values, list)
                else [values[-1] if isinstance(values, tuple) else values]
            ):
                if not ((part == 0) | (part == 1) | (part != part)).all():
                    raise ValueError(
                        "With binarize=None, X must hold only zeros and ones. Give a threshold."
                    )
        return source

    def _threshold(self) -> float:
        return (
            0.0 if self.binarize is None else check.real("binarize", self.binarize, "(-inf, inf)")
        )

    @property
    def feature_log_prob_(self) -> Floats:
        statistics, smoothing = self._estimate
        hits = share_logs(statistics.sums, statistics.present, smoothing.alpha)[1]
        return levelled(hits[:, statistics.kinds == Kind.FLAG], is_varied(statistics, Kind.FLAG))


class CategoricalNB(Naive):
    __doc__ = f"""Naive Bayes in which every column is a category, of any type.

    Parameters
    ----------
    {DISCRETE}
    min_categories : int, one for each column, or None, default=None
        Smooths as if a column had at least this many. One that no row had still counts as missing.
    {SHARED}

    Examples
    --------
    >>> from ironfit import CategoricalNB
    >>> model = CategoricalNB().fit([["sun", 1], ["rain", 2]], ["out", "in"])
    >>> model.predict([["snow", 2]]).tolist()
    ['in']
    """

    _numeric_kind = Kind.LEVEL

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _categorical(self, n_columns: int) -> Any:
        return [True] * n_columns

    def _open(self, X: Any) -> Source:
        """Every zero of a sparse matrix is a category too."""
        if scipy.sparse.issparse(X):
            X = _core.gappy_rows(Schema.learn(open_source(X))[1], check.jobs(self.n_jobs))
        return open_source(X)

    @property
    def category_count_(self) -> list[Floats]:
        """For each column, the weights by class and sorted category."""
        return [it.T.copy() for it in self._estimate[0].level_counts()]

    @property
    def n_categories_(self) -> Any:
        return np.array(self._fitted.schema.levels())

    @property
    def feature_log_prob_(self) -> list[Floats]:
        statistics, smoothing = self._estimate
        logs = replace(statistics, counts=level_logs(statistics, smoothing))
        return [it.T for it in logs.level_counts()]
