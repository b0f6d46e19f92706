"""Ordinary least squares and ridge regression."""

from typing import Any, Self

import numpy as np

from .. import _core
from .. import _params as check
from .._base import Fitted, extra
from .._input import Samples, Schema, has_target_axis
from .._iteration import Run
from .._types import Floats
from .base import LinearRegressor
from .inference import COVARIANCES, NO_ROWS, Inference, joined, weighting
from .summary import Summary

_SOLVERS = ("auto", "cholesky", "qr", "svd", "gd")
_SOLVER_HINTS = ("lsqr", "sparse_cg", "sag", "saga", "lbfgs")

PARAMETERS = """fit_intercept : bool, default=True
    solver : "auto", "cholesky", "qr", "svd" or "gd", default="auto"
        Where to start: a direct solver moves on to a safer one if conditioning calls for it.
        "gd" is conjugate gradients, which "auto" takes for sparse X of over 2,000 columns,
        and for fewer where it soon reaches the accuracy of a direct solver.
    positive : bool, default=False
        Whether to keep every coefficient from being negative.
    tol : float, default=1e-6
        "gd" stops when the gradient has shrunk by this factor, or by its square if the
        residuals are by then too small for that to be enough.
    max_iter : int or None, default=None
        For "gd" and `positive`. None is 10,000.
    n_jobs : int or None, default=None
    copy_X : bool
        Has no effect: X is never written to."""


class DirectRegressor(LinearRegressor):
    _takes_several_targets = True

    solver_ = extra("solver", "The method that gave the answer.")
    rank_ = extra("rank", "The rank of the centred X with any penalty, if the solver found it.")

    def _solve(
        self,
        read: tuple[Schema, Samples | _core.Products],
        run: Run,
        alphas: list[float],
        solver: str = "auto",
        stream: tuple[_core.LinearModel | None] | None = None,
        kernel: _core.RowProducts | None = None,
        **extras: Any,
    ) -> None:
        schema, samples = read
        model, solver, rank, squares, ending = _core.fit_least_squares(
            samples, run, alphas, solver, stream is not None, stream[0] if stream else None, kernel
        )
        self._check_endings(ending)
        extras.update(solver=solver, rank=rank, residual_squares=squares)
        extras.update(n_iter=max(1, ending[0]), fit_intercept=run.fit_intercept)
        self._state = Fitted(schema, model, None, extras)


class LeastSquares(DirectRegressor):
    n_iter_ = extra("n_iter", "The iterations taken, which is one for a direct solver.")

    def _alphas(self, n_targets: int) -> list[float]:
        return [0.0] * n_targets

    def _plan(self) -> tuple[Run, str]:
        run = self._run(self.tol, 10_000 if self.max_iter is None else self.max_iter)
        solver = check.choice("solver", self.solver, _SOLVERS + _SOLVER_HINTS)
        if check.flag("positive", self.positive):
            return run, "cd"
        return run, solver if solver in _SOLVERS else "auto"

    def _fit(self, X: Any, y: Any, sample_weight: Any, streams: bool) -> Self:
        run, solver = self._plan()
        earlier = self._earlier(streams)
        if earlier and not earlier.model.has_memory:
            raise ValueError(
                "partial_fit cannot continue a fit by solver='gd' or to more columns than rows, "
                "which keeps no factor. Give all the rows to partial_fit."
            )
        if earlier and earlier.extras["fit_intercept"] != run.fit_intercept:
            raise ValueError("fit_intercept cannot change between calls to partial_fit.")
        read = self._samples(X, y, sample_weight, run, earlier)
        alphas, stream = (
            self._alphas(read[1].targets.shape[1]),
            (earlier.model if earlier else None,),
        )
        # Older saved models lack it, and go on counting weights as rows.
        before = earlier.extras.get("weighting") if earlier else NO_ROWS
        self._solve(
            read,
            run,
            alphas,
            solver,
            stream if streams else None,
            had_target_axis=has_target_axis(y),
            weighting=before and joined(before, weighting(read[1])),
        )
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        return self._fit(X, y, sample_weight, False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The model is that of `fit` on all rows so far, from a QR factor of them."""
        return self._fit(X, y, sample_weight, True)


class LinearRegression(LeastSquares):
    __doc__ = f"""Ordinary least squares for one or more targets, right in any units.

    Dependent columns, or more columns than rows, get the coefficients of least norm.

    Parameters
    ----------
    {PARAMETERS}

    Examples
    --------
    >>> from ironfit import LinearRegression
    >>> model = LinearRegression().fit([[0], [1], [2], [3]], [1.1, 2.9, 4.9, 7.1])
    >>> model.coef_.round(6).tolist(), model.summary().std_err.round(3).tolist()
    ([2.0], [0.118, 0.063])
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        solver: str = "auto",
        positive: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        n_jobs: int | None = None,
        copy_X: bool = True,
    ) -> None:
        self._store(locals())

    def _is_flat(self) -> bool:
        return not self._fitted.extras["had_target_axis"]

    def _inference(self) -> Inference:
        cache = self._fitted.cache
        if "inference" not in cache:
            cache["inference"] = Inference(self._fitted, check.jobs(self.n_jobs))
        inference: Inference = cache["inference"]
        return inference

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        cov_type: str | None = None,
        level: float = 0.95,
        target: int | None = None,
        feature_names: Any = None,
    ) -> Summary:
        """Standard errors, t tests and intervals, with R² and the F test.

        `cov_type` is "classical", or "HC0" to "HC3", which are robust to unequal variances and need
        the training rows again. The default is "HC3" if those are given, and otherwise "classical".
        `target` chooses among several.
        """
        cov_type = ("classical" if X is None else "HC3") if cov_type is None else cov_type
        inference, samples = self._inference(), None
        if check.choice("cov_type", cov_type, COVARIANCES) != "classical":
            if X is None:
                raise ValueError(
                    f"The model keeps no rows. Call summary(X, y, cov_type={cov_type!r})."
                )
            samples = self._samples(X, y, sample_weight, self._run(0, 1), self._fitted)[1]
            if samples.targets.shape[1] != self._fitted.model.n_responses:
                raise ValueError("y must have all the targets of the fit.")
        return inference.summary(
            samples, target, cov_type, check.real("level", level, "(0, 1)"), feature_names
        )

    def predict_interval(self, X: Any, level: float = 0.95, kind: str = "prediction") -> Floats:
        """The low and high end, on the last axis, of an interval for each row.

        `kind` is "prediction" for a new observation, or "mean" for the expected value.
        """
        is_for_mean = check.choice("kind", kind, ("prediction", "mean")) == "mean"
        fitted, table = self._prepare(X)
        middle = fitted.model.raw(table, check.jobs(self.n_jobs))
        reach = self._inference().reach(table, check.real("level", level, "(0, 1)"), is_for_mean)
        ends = np.stack([middle - reach, middle + reach], axis=-1)
        return ends[:, 0] if self._is_flat() else ends


class Ridge(LeastSquares):
    __doc__ = f"""Least squares plus `alpha` times the squared norm of the coefficients.

    Parameters
    ----------
    alpha : float, or one for each target, default=1.0
    {PARAMETERS}
    random_state
        Has no effect: no solver is random.

    Examples
    --------
    >>> from ironfit import Ridge
    >>> Ridge(alpha=2).fit([[0], [1], [2]], [0, 2, 4]).coef_.round(6).tolist()
    [1.0]
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        solver: str = "auto",
        positive: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        n_jobs: int | None = None,
        copy_X: bool = True,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def _alphas(self, n_targets: int) -> list[float]:
        alphas = check.reals("alpha", self.alpha, "[0, inf)")
        if len(alphas) not in (1, n_targets):
            raise check.ParameterError.expected("alpha", f"one number, or {n_targets}", self.alpha)
        return alphas * (n_targets // len(alphas))
