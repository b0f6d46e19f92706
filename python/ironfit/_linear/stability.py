"""Feature selection by the randomised lasso."""

from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags

from .. import _core
from .. import _params as check
from .._base import Fitted, extra
from .._input import Schema, open_source, read_numbers, read_weights, weighted_samples
from .._types import Array, Floats
from .base import LinearSolver


class RandomizedLasso(SelectorMixin, LinearSolver):
    """Stability selection: keeps the features that many perturbed lasso fits choose.

    Each fit sees a random share of the rows, and half of the penalties are raised at random. So the
    members of a group of correlated features take turns, where one lasso would pick just one.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        The penalty on standardised columns. "auto" is the level that noise alone hardly reaches.
    ridge : float, default=1.0
        An L2 penalty, as a multiple of `alpha` for a standardised target. Without it, only one of
        many near copies is chosen at a time, and all score low.
    scaling : float, default=0.5
        A raised penalty is divided by this.
    sample_fraction : float, default=0.5
    n_resampling : int, default=200
    selection_threshold : float, default=0.25
        The least score of a feature that is kept. It may change after `fit`.
    fit_intercept : bool, default=True
    tol : float, default=1e-4
    max_iter : int, default=1000
    random_state : int, generator or None, default=None
    n_jobs : int or None, default=None
    verbose : int, default=0

    Examples
    --------
    >>> import numpy as np
    >>> from ironfit import RandomizedLasso
    >>> X = np.random.default_rng(0).standard_normal((100, 30))
    >>> RandomizedLasso(random_state=0).fit(X, X[:, 3] - X[:, 7]).get_support(indices=True).tolist()
    [3, 7]
    """

    alpha_ = extra("alpha", "The penalty that was used.")
    n_iter_ = extra("n_iter", "The most passes that a fit took.")

    def __init__(
        self,
        alpha: float | str = "auto",
        *,
        ridge: float = 1.0,
        scaling: float = 0.5,
        sample_fraction: float = 0.5,
        n_resampling: int = 200,
        selection_threshold: float = 0.25,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _threshold(self) -> float:
        return check.real("selection_threshold", self.selection_threshold, "[0, 1]")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score each column by the share of perturbed fits that choose it."""
        self._threshold()
        is_auto = isinstance(self.alpha, str) and check.choice(
            "alpha", self.alpha, ["auto"], " or a number"
        )
        alpha = None if is_auto else check.real("alpha", self.alpha, "[0, inf)")
        ridge = check.real("ridge", self.ridge, "[0, inf)")
        draws = (
            check.real("scaling", self.scaling, "(0, 1]"),
            check.real("sample_fraction", self.sample_fraction, "(0, 1]"),
            check.integer("n_resampling", self.n_resampling, 1, 1_000_000),
            check.seed(self.random_state),
        )
        with self._showing(self._run(self.tol, self.max_iter)) as run:
            _, table, n_rows = self._read(X, run, None)
            samples = weighted_samples(
                table, read_numbers(y, n_rows), read_weights(sample_weight, n_rows)
            )
            scores, alpha, ending = _core.select_stable(samples, run, (alpha, ridge), draws)
        self._check_endings(ending)
        # The scores are stored as a model's coefficients, and values must pass through unshifted.
        model, schema = (
            _core.LinearModel(np.r_[0, scores][None], "identity"),
            Schema.outline(open_source(X)),
        )
        self._state = Fitted(schema, model, None, {"alpha": alpha, "n_iter": ending[0]})
        return self

    @property
    def scores_(self) -> Floats:
        """The share of the fits that chose each feature."""
        scores: Floats = self._rows()[1][0]
        return scores

    def _get_support_mask(self) -> Array:
        return self.scores_ >= self._threshold()

    def transform(self, X: Any) -> Any:
        """The chosen columns, which are matched by name if there are names."""
        fitted, table = self._prepare(X)
        # This refuses what `fit` would.
        n_rows = len(fitted.model.raw(table, check.jobs(self.n_jobs)))
        data, chosen = table[0], self.get_support(indices=True)
        if isinstance(data, list):
            return np.column_stack([data[at] for at in chosen] or [np.empty((n_rows, 0))])
        if isinstance(data, tuple):
            kind = scipy.sparse.csr_matrix if scipy.sparse.isspmatrix(X) else scipy.sparse.csr_array
            data = kind(data[:0:-1], shape=(n_rows, data[0]))
        return data[:, chosen]
