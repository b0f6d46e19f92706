"""Quantile regression."""

from typing import Any, Self

from .. import _core
from .. import _params as check
from .._base import Fitted, extra
from .base import LinearRegressor

_SOLVERS = ("auto", "highs", "highs-ds", "highs-ipm", "interior-point", "revised simplex")


class QuantileRegressor(LinearRegressor):
    """A linear model of a quantile. By default, least absolute deviations.

    It minimises the mean pinball loss plus `alpha` times the L1 norm of the coefficients.

    Parameters
    ----------
    quantile : float, default=0.5
    alpha : float, default=0.0
    fit_intercept : bool, default=True
    tol : float, default=1e-5
        A fit stops at a relative duality gap of tol / 10, and at most 1e-10 on up to 2,000 columns
        or, with a penalty, rows.
    max_iter : int, default=500
    n_jobs : int or None, default=None
    verbose : int, default=0
    solver, solver_options
        Have no effect. scikit-learn's names are accepted.

    Examples
    --------
    >>> from ironfit import QuantileRegressor
    >>> model = QuantileRegressor().fit([[0], [1], [2], [3], [4]], [0, 2, 400, 6, 8])
    >>> model.coef_.round(6).tolist()
    [2.0]
    """

    _slow_cause = "Columns may be almost dependent."

    n_iter_ = extra("n_iter")

    def __init__(
        self,
        *,
        quantile: float = 0.5,
        alpha: float = 0.0,
        fit_intercept: bool = True,
        tol: float = 1e-5,
        max_iter: int = 500,
        n_jobs: int | None = None,
        verbose: int = 0,
        solver: str = "auto",
        solver_options: Any = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        check.choice("solver", self.solver, _SOLVERS)
        level, alpha = (
            check.real("quantile", self.quantile, "(0, 1)"),
            check.real("alpha", self.alpha, "[0, inf)"),
        )
        with self._showing(self._run(self.tol, self.max_iter)) as run:
            schema, samples = self._samples(X, y, sample_weight, run)
            row, ending = _core.fit_quantile(samples, run, level, alpha)
        self._check_endings(ending)
        self._state = Fitted(
            schema, _core.LinearModel(row[None], "identity"), None, {"n_iter": max(1, ending[0])}
        )
        return self
