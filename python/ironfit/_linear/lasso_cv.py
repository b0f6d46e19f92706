"""The lasso and the elastic net with a penalty chosen by cross-validation."""

from typing import Any, Self

import numpy as np

from .. import _core
from .. import _params as check
from .._base import Fitted, extra
from .._input import open_source
from .folds import split_rows
from .lasso import PARAMETERS, SparseRegressor, read_grid, read_terms

SEARCH = """alphas : int or list of floats, default=100
        The penalties, or how many to space from where all coefficients are zero down to `eps`
        times that.
    eps : float, default=1e-3
    cv : int, splitter, list of splits or None, default=None
        None is five folds of consecutive rows."""


class TunedRegressor(SparseRegressor):
    alpha_ = extra("alpha", "The penalty of least mean squared error over the folds.")
    alphas_ = extra("alphas", "The penalties tried, from the largest down.")
    mse_path_ = extra("mse_path", "For each l1_ratio if there are several, penalty and fold.")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` goes to the splitter."""
        ratios = check.reals("l1_ratio", self.l1_ratio, "[0, 1]")
        grid = read_grid(100 if self.alphas is None else self.alphas, self.eps, ratios)
        with self._showing(self._run(self.tol, self.max_iter)) as run:
            schema, samples = self._samples(X, y, sample_weight, run)
            terms = read_terms(schema, self.penalty_factor, self.positive)
            folds = split_rows(self.cv, samples, open_source(X).shape[0], None, groups)
            alphas, errors, best, row, gap, n_iter, ending = _core.tune_lasso(
                samples, run, terms, grid, ratios, folds
            )
        self._check_endings(ending)
        errors = np.moveaxis(errors.reshape(len(folds), len(ratios), -1), 0, -1)
        extras = {
            "alpha": alphas[best[0]][best[1]],
            "l1_ratio": ratios[best[0]],
            "alphas": np.array(
                alphas if len(ratios) > 1 and isinstance(grid, tuple) else alphas[0]
            ),
            "mse_path": errors if len(ratios) > 1 else errors[0],
            "dual_gap": gap,
            "n_iter": n_iter,
        }
        self._state = Fitted(schema, _core.LinearModel(row[None], "identity"), None, extras)
        return self


class LassoCV(TunedRegressor):
    __doc__ = f"""`Lasso` with the penalty of least cross-validated error along a path.

    Parameters
    ----------
    {SEARCH}
    {PARAMETERS}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import LassoCV
    >>> model = LassoCV().fit(*load_diabetes(return_X_y=True))
    >>> model.mse_path_.shape, model.alpha_ in model.alphas_
    ((100, 5), True)
    """

    l1_ratio = 1.0

    def __init__(
        self,
        *,
        alphas: Any = 100,
        eps: float = 1e-3,
        cv: Any = None,
        fit_intercept: bool = True,
        positive: bool = False,
        penalty_factor: Any = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        verbose: int = 0,
        precompute: Any = "auto",
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
    ) -> None:
        self._store(locals())


class ElasticNetCV(TunedRegressor):
    __doc__ = f"""`ElasticNet` with the penalty of least cross-validated error along paths.

    Parameters
    ----------
    l1_ratio : float or list of floats, default=0.5
    {SEARCH}
    {PARAMETERS}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import ElasticNetCV
    >>> model = ElasticNetCV(l1_ratio=[0.1, 1.0]).fit(*load_diabetes(return_X_y=True))
    >>> float(model.l1_ratio_)
    1.0
    """

    l1_ratio_ = extra("l1_ratio", "The chosen share of the L1 term.")

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        alphas: Any = 100,
        eps: float = 1e-3,
        cv: Any = None,
        fit_intercept: bool = True,
        positive: bool = False,
        penalty_factor: Any = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        verbose: int = 0,
        precompute: Any = "auto",
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
    ) -> None:
        self._store(locals())
